"""What the page and the terminal say of a job that is stopped, frozen or held up."""

import re

import pytest
from harness import data
from harness.cues import Cue, hold, pause_before
from harness.processes import freeze, kill, thaw
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui, data_in
from harness.zookeeper import Ensemble

ENDLESS = ["--steps", 10**9]
SLOW_STEPS = Cue("sleep", "update", milliseconds=20)


def test_why_a_sweep_has_stopped_comes_before_what_was_slow(box, browser):
    puppet = data.puppet_on(data.write_table(box.folder / "rows.csv", 60_000))
    job = box.start([*puppet, *ENDLESS, "--sweep", "sample=0.1,0.9"], SLOW_STEPS, memory="1MiB")
    job.await_event("sample", spilled_bytes=bool)
    job.process.terminate()
    browser.open(job.exits(75).output / "report.html")
    assert browser.texts(".verdict h2") == ["Stopped by SIGTERM"]
    assert "spilled" in browser.verdict() and browser.driver.title.startswith("job: stopped")
    browser.open(Ui(box).url)
    assert "Stopped by SIGTERM" in browser.texts("tbody tr")[0]


@pytest.mark.parametrize("end", ["deadline", "kill"])
def test_a_resumed_job_has_its_whole_time(box, puppet, browser, end):
    ui = Ui(box)
    page = ui.address(job=JOB)
    first = box.start(puppet, pause_before(10), deadline=2 if end == "deadline" else None)
    first.exits(75) if end == "deadline" else first.await_pause(10).kill_everything()
    browser.open(page)
    assert "The same command resumes the job." in browser.verdict()
    stopped = box.status()
    assert "the same command resumes the job" in stopped["cause"]
    earlier = first.events.named("committed", step=stopped["committed_step"]) or first.events.all()
    earlier = earlier[0]["time"] - first.events.all()[0]["time"]

    job = box.start(puppet).ends_with_calm_bytes()
    # Later samples may come after the report has been written.
    whole = earlier + job.events.named("committed")[-1]["time"] - job.events.all()[0]["time"]
    resumed = f"resumed from step {job.first_step_led()}"
    assert re.search(rf"30 steps done in .*, {resumed}", job.stderr) and "leads" not in job.stderr
    assert re.search(r"resumed +from step", box.command("status", JOB).exits(0).stdout)
    report = data_in((job.output / "report.html").read_text())
    for status in (box.status(), report["status"]):
        assert status["seconds"]["elapsed"] > whole - 0.01 and not status["incidents"]
    assert job.report["seconds"]["total"] > whole - 0.01
    for address in (page, job.output / "report.html"):
        browser.open(address)
        assert resumed in browser.verdict() and "recover" not in browser.verdict().lower()


def test_a_worker_that_thaws_was_silent_for_the_whole_time(box, puppet, browser):
    cues = hold("compute", 10, partition=5, scope="once"), pause_before(20)
    job = box.start(puppet, *cues, peer_timeout=2)
    frozen = job.await_held("compute", step=10)
    until(lambda: frozen in [each["pid"] for each in box.status()["workers"]], "its report", 0.1)
    freeze(frozen)
    dropped = job.await_event("dropped", pid=frozen)["time"]
    job.await_event("sample", time=lambda time: time > dropped + 3)
    job.release()
    thaw(frozen)
    job.await_events("joined", 2, pid=frozen)
    job.await_event(
        "sample",
        workers=lambda rows: any(
            sum(w["seconds"].values()) > 5 for w in rows if w["pid"] == frozen
        ),
    )
    browser.open(job.ends_with_calm_bytes().output / "report.html")
    report = data_in((job.output / "report.html").read_text())
    [lane] = [each for each in report["past"]["lanes"] if each["pid"] == frozen]
    assert max(end - begin for begin, end in lane["silences"]) > 4.5
    assert browser.run("return document.querySelector('.silences').getBBox().width") > 0
    [row] = [each["seconds"] for each in report["status"]["workers"] if each["pid"] == frozen]
    assert row["silent"] > 4.5 > row["compute"]
    assert re.search(r"workers: .*, silent \d+%", job.stderr)


def test_commits_are_stuck_while_zookeeper_is_frozen(box, puppet, browser):
    with Ensemble.on_loopback(box.folder) as ensemble:
        job = box.start([*puppet, *ENDLESS], SLOW_STEPS, zk=ensemble.address, peer_timeout=60)
        job.await_step(3)
        browser.open(Ui(box, JOB).url)
        with ensemble.servers[0].frozen():
            browser.await_verdict("stuck", "Commits are stuck", "ZooKeeper")
            until(lambda: "commits are stuck" in job.stderr, "the terminal to say so", 0.1)
            status = box.status()
            assert status["step"] > status["committed_step"] + 1
        until(lambda: "Commits are stuck" not in browser.verdict(), "commits to go on", 0.1)
        job.close()


def test_the_newest_incident_leads(box, puppet, browser):
    job = box.start(puppet, pause_before(10)).await_pause(10)
    job.await_events("joined", 2)
    older, newer = job.pids("worker")
    for pid in (older, newer):
        kill(pid)
        job.await_event("lost", pid=pid)
    browser.open(job.ends_with_calm_bytes().output / "report.html")
    incidents = [each["text"] for each in box.status()["incidents"]]
    assert browser.texts(".verdict h2")[0].lower() == incidents[-1].lower() != incidents[0].lower()
    said = box.command("status", JOB).exits(0).stdout
    assert incidents[-1] in re.search("^recently .*", said, re.M)[0]


def test_the_saved_model_is_marked_and_has_the_figures(box, table, browser):
    gbdt = ["gbdt", "--input", table, "--label", "label", "--holdout", 0.2, "--early-stopping", 20]
    job = box.start(gbdt).exits(0)
    result = job.read_json("result.json")
    assert result["stopped"] == "early"
    browser.open(job.output / "report.html")
    keys = browser.texts(".metric .key")
    assert f"validation {result['validation']['logloss']:.6g}" in keys
    assert f"{result['training']['logloss']:.6g}" in keys and str(result["rounds"]) in keys
    assert len(browser.texts(".metric .saved")) == len(browser.texts(".metric"))

    job = box.start([*gbdt, "--sweep", "depth=3,6"], job="sweep", output="sweep").exits(0)
    browser.open(job.output / "report.html")
    titles = browser.texts(".trials th")
    for trial in box.status("sweep")["trials"]:
        result = job.read_json(f"{trial['trial']}/result.json")
        assert trial["metrics"]["trees"] == result["rounds"]
        assert trial["metrics"]["logloss"] == result["training"]["logloss"]
        row = dict(zip(titles, browser.texts(f"tr[data-key={trial['trial']}] td"), strict=True))
        assert row["validation_accuracy"] == f"{result['validation']['accuracy']:.6g}"
        assert 0 < int(row["Saved at"]) == trial["saved_step"] < trial["steps"]
