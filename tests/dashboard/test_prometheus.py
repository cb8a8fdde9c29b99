"""Prometheus' own checker, and a real server that scrapes a job and `bsp-run ui`."""

import contextlib
import json
import subprocess
import urllib.parse

import pytest
from harness import data, processes
from harness.cues import pause_before
from harness.ports import reserve_port
from harness.waiting import until
from harness.web import Ui, fetch, metrics_url


@contextlib.contextmanager
def prometheus(programs, folder, targets):
    """Yields a function that evaluates a query."""
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": targets}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    with reserve_port() as port, open(folder / "prometheus.log", "w") as log:
        address = f"127.0.0.1:{port.getsockname()[1]}"
        command = [programs / "prometheus", "--config.file=prometheus.yml"]
        command += [f"--web.listen-address={address}", "--storage.tsdb.path=tsdb"]
        server = processes.spawn(command, cwd=folder, stderr=log)

        def query(text):
            assert server.poll() is None
            with contextlib.suppress(ConnectionRefusedError):
                status, body = fetch(
                    f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}"
                )
                if status == 200:
                    return [float(each["value"][1]) for each in json.loads(body)["data"]["result"]]
            return []

        try:
            yield query
        finally:
            processes.end(server)


def target(name, url, **settings):
    place = urllib.parse.urlsplit(url).netloc
    return {"job_name": name, "static_configs": [{"targets": [place]}], **settings}


def test_a_job_is_checked_and_scraped(box, puppet, prometheus_programs):
    sweep = [*puppet, "--sweep", "rest=3,4", "--rank-by", "max:pull"]
    box.start(sweep, job="earlier", output="earlier").exits(0)
    job = box.start(puppet, pause_before(10), metrics=0, workers=3).await_pause(10)
    ui = Ui(box)
    targets = [
        target("launcher", metrics_url(job)),
        target("ui", ui.url, authorization={"credentials": ui.token}),
    ]
    with prometheus(prometheus_programs, box.folder, targets) as query:

        def await_values(text, *values):
            # The text format has 16 digits.
            wanted = pytest.approx(list(values), rel=1e-14)
            until(lambda: query(text) == wanted, f"{text} to be {values}", poll_seconds=0.2)

        await_values('bsp_committed_step{bsp_job="job"}', 9, 9)
        await_values('bsp_job_state{bsp_job="earlier",state="done"}', 1)
        await_values('sum(bsp_worker_partitions{job="launcher"})', data.PARTITIONS)
        pull = job.events.named("committed", step=9)[0]["metrics"]["pull"]
        await_values('bsp_app_metric{name="pull",trial=""}', pull, pull)
        await_values('bsp_trial_steps{bsp_job="earlier",trial="trial-001"}', 4)
        # Before the failover, after which the held workers cannot report.
        for url in (metrics_url(job), ui.address("/metrics")):
            until(
                lambda url=url: "bsp_worker_seconds_total{" in fetch(url)[1],
                "the workers' series",
                poll_seconds=0.2,
            )
            check = [prometheus_programs / "promtool", "check", "metrics"]
            text = fetch(url)[1]
            checked = subprocess.run(check, input=text, text=True, capture_output=True, check=False)
            assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
        processes.kill(job.leader())
        await_values('bsp_failovers_total{bsp_job="job"}', 1, 1)

    job.ends_with_calm_bytes()
