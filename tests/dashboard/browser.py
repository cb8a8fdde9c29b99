"""Debian's Chromium, without a window, and with no host but this machine."""

import base64
import contextlib

from harness.waiting import until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

WIDTH = 1280


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for argument in [
            "--headless=new",
            "--no-sandbox",  # Which root cannot have.
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--window-size={WIDTH},1000",
        ]:
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def open(self, address):
        """A URL, or the path of a report."""
        self.driver.get(address if isinstance(address, str) else address.as_uri())
        until(lambda: self.texts("h1"), "the page")
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)",
            selector,
        )

    def verdict(self):
        return " ".join(self.texts(".verdict > *"))

    def await_verdict(self, *phrases):
        until(
            lambda: all(str(phrase) in self.verdict() for phrase in phrases),
            f"a verdict with {phrases}",
            poll_seconds=0.1,
        )

    @contextlib.contextmanager
    def _emulating(self, command, settings, undo):
        self.driver.execute_cdp_cmd(f"Emulation.{command}", settings)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd(f"Emulation.{undo}", {})

    def on_a_phone(self):
        phone = {"width": 360, "height": 780, "deviceScaleFactor": 1, "mobile": False}
        return self._emulating("setDeviceMetricsOverride", phone, "clearDeviceMetricsOverride")

    def preferring(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        return self._emulating("setEmulatedMedia", {"features": features}, "setEmulatedMedia")

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def photograph(self, path):
        width, height = self.run("return [innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.driver.execute_cdp_cmd(
            "Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True}
        )
        path.write_bytes(base64.b64decode(shot["data"]))
