"""The page in a real browser, on real jobs: the cause of each trouble is in its first words."""

import shutil

from harness.cues import Cue, hold, pause_before
from harness.processes import freeze, kill
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

EVEN_WORK = Cue("sleep", "compute", milliseconds=2)


def test_a_frozen_worker(box, puppet, browser):
    cues = EVEN_WORK, hold("compute", 15, partition=5, scope="once"), pause_before(25)
    # With its only worker frozen, the job waits for as long as the browser needs.
    job = box.start(puppet, *cues, workers=1, peer_timeout=600)
    frozen = job.await_held("compute", step=15)
    freeze(frozen)
    browser.open(Ui(box, JOB).url)
    browser.await_verdict("stuck", f"orker {frozen} is frozen")
    assert browser.texts("svg text.name.stuck") == [f"worker {frozen}"]


def test_the_report_of_a_job_that_got_over_a_frozen_worker_and_a_failover(box, puppet, browser):
    cues = EVEN_WORK, pause_before(10), pause_before(20)
    job = box.start(puppet, *cues, workers=3, peer_timeout=2).await_pause(10)
    frozen = job.await_events("joined", 3)[0]["pid"]
    freeze(frozen)
    job.await_event("dropped", pid=frozen)
    job.release()
    kill(job.await_pause(20).leader())
    job.await_events("leader", 2)
    browser.open(job.ends_with_calm_bytes().output / "report.html")
    assert "leads from step" in browser.verdict()
    assert any(f"orker {frozen} " in row and "frozen" in row for row in browser.texts("tr"))
    assert browser.run("return document.querySelector('.silences').getBBox().width") > 0
    assert browser.texts(".metric .marks") and len(browser.texts(".marks")) > len(
        browser.texts(".metric .marks")
    )
    assert any("leads" in row for row in browser.texts("tr"))


def test_a_skewed_partition(box, puppet, table, browser):
    heavy = Cue("sleep", "compute", partition=5, milliseconds=60)
    job = box.start(puppet, EVEN_WORK, heavy, workers=3).exits(0)
    browser.open(job.output / "report.html")
    assert "slow" in browser.verdict() and "artition 5" in browser.texts(".verdict h2")[0]
    assert table.name in browser.verdict() and "partition 5" in browser.texts("td .toned.slow")


def test_a_crashing_plugin(box, puppet, browser):
    job = box.start(puppet, EVEN_WORK, Cue("crash", "compute", 20, partition=5), workers=3).exits(1)
    browser.open(job.output / "report.html")
    [headline] = browser.texts(".verdict.failed h2")
    assert "artition 5" in headline and "SIGSEGV" in headline
    browser.open(Ui(box).url)
    assert "SIGSEGV" in browser.texts("tbody tr")[0]


def test_a_job_that_fails_before_its_first_step(box, browser):
    (box.folder / "bad.csv").write_text("a,b\n" + "1,2\n" * 100 + "1,2,3\n")
    job = box.start(["stats", "--input", "bad.csv"]).exits(2)
    browser.open(job.output / "report.html")
    assert "bad.csv" in browser.verdict() and "102" in browser.verdict()


def test_the_page_keeps_up_with_a_job_and_says_when_its_server_is_gone(box, puppet, browser):
    ui = Ui(box)
    job = box.start(puppet, pause_before(10)).await_pause(10)
    browser.open(ui.url)
    browser.run("document.querySelector('tbody a').click()")
    until(lambda: browser.texts(".tile b")[:1] == ["9"], "step 9 on the page", poll_seconds=0.1)
    job.ends_with_calm_bytes()
    until(lambda: browser.texts(".pill") == ["Done"], "the end on the page", poll_seconds=0.1)
    assert "The puppet bows.\n" in browser.texts("pre")[0] and not browser.errors()
    ui.command.close()
    browser.await_verdict("does not answer")
    browser.driver.get("about:blank")
    assert all("ERR_CONNECTION" in error or "ERR_EMPTY" in error for error in browser.errors())


def test_a_report_stands_alone_and_answers_the_pointer(box, puppet, browser):
    job = box.start(puppet, EVEN_WORK).exits(0)
    browser.open(shutil.copy(job.output / "report.html", box.folder / "copy.html"))
    assert browser.run("return performance.getEntriesByType('resource').length") == 0
    assert "--sample 0.5" in browser.texts(".options div")
    curve = browser.driver.find_element(By.CSS_SELECTOR, ".metric svg > .plot")
    ActionChains(browser.driver).move_to_element(curve).perform()
    assert browser.texts("#tip div")[0].startswith("Step ")

    def ticks():
        return browser.texts(".timeline svg > text")

    whole = ticks()
    plot = browser.driver.find_element(By.CSS_SELECTOR, ".timeline svg > .plot")
    ActionChains(browser.driver).drag_and_drop_by_offset(plot, 100, 0).perform()
    until(lambda: ticks() not in ([], whole), "the zoom")
    browser.driver.find_element(By.XPATH, "//button[.='Show all']").click()
    until(lambda: ticks() == whole, "the whole timeline")


def test_users_text_stays_text(box, browser):
    text = "<!--<script><b id=made>&amp;'\u2028é"
    closing = "</script><b id=made>"
    source = box.folder / f"{text}.csv"
    source.write_text(f"{closing},{text}\n1,2\n3,4\n")
    job = box.start(["stats", "--input", source], output=text).exits(0)
    for address in (job.output / "report.html", Ui(box, JOB).url):
        browser.open(address)
        assert not browser.texts("#made") and closing in browser.texts("pre")[0]
        assert f"--input {source}" in browser.texts(".options div")
        assert text in browser.texts("header")[0]
