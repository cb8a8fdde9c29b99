"""The figures and words of the terminal, `status` and report.json are true after trouble too.

tests/dashboard has the same for the page, and checks the terminal where one job serves both.
"""

import contextlib
import fcntl
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import data, processes
from harness.cues import pause_before
from harness.events import EventLog
from harness.sandbox import JOB
from harness.terminal import Terminal
from harness.waiting import until
from harness.web import Ui, data_in

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
EARLY_STOPPERS = {
    "gbdt": ["--trees", 500],
    "mlp": ["--epochs", 500, "--l2", 0, "--learning-rate", 0.05],
    "fm": ["--epochs", 500, "--tolerance", 0],
}


def test_rows_that_are_only_set_aside_have_not_spilled(box):
    table = data.write_table(box.folder / "rows.csv", 30_000)
    app = ["gbdt", "--input", table, "--label", "label", "--holdout", 0.2, "--partitions", 1]
    job = box.start([*app, "--trees", 100_000], workers=1, memory="64GiB")
    worker = job.await_event("joined")["pid"]
    until(lambda: str(box.scratch) in " ".join(processes.open_files(worker)), "a scratch file")
    step = box.status()["step"]
    job.await_step(step + 200)
    job.process.terminate()
    job.exits(75)
    status = box.status()
    assert status["spilled_bytes"] == 0 and "spill" not in job.stderr


@pytest.mark.parametrize("app", EARLY_STOPPERS)
def test_the_metrics_are_those_of_the_saved_model(box, app):
    table = data.write_table(box.folder / "rows.csv", 200)
    words = [app, "--input", table, "--label", "label", "--holdout", 0.5, "--early-stopping", 5]
    job = box.start([*words, *EARLY_STOPPERS[app]]).exits(0)
    result = job.read_json("result.json")
    assert result["stopped"] == "early"
    losses = {
        each["step"]: each["metrics"]["validation_logloss"]
        for each in job.events.named("committed", metrics=lambda m: "validation_logloss" in m)
    }
    counter, best = (
        ("trees", result["rounds"]) if app == "gbdt" else ("epoch", result["epochs"] - 5)
    )
    for status in (box.status(), data_in((job.output / "report.html").read_text())["status"]):
        assert status["metrics"]["validation_logloss"] == result["validation"]["logloss"]
        assert status["metrics"][counter] == best
        assert status["saved_step"] == min(losses, key=losses.get)
    said = box.command("status", JOB).exits(0).stdout
    assert f"(the saved model, from step {status['saved_step']})" in said


@pytest.mark.parametrize("app", [data.puppet_on, data.courtiers_on])
def test_the_seconds_of_the_report_add_up(box, table, proxy, app):
    job = box.start(app(table), pause_before(10), commit="each", zk=proxy.address + box.chroot)
    job.await_pause(10)
    proxy.cut()
    job.release()
    until(lambda: "commits are stuck" in job.stderr, "the stall to show", 0.1)
    proxy.mend()
    seconds = job.exits(0).report["seconds"]
    assert seconds["commit"] >= 2 and re.search(r", commits \S+ s", job.stderr)
    assert seconds.pop("total") == pytest.approx(sum(seconds.values()))


def test_right_to_left_text_keeps_its_place_on_a_terminal(box):
    (box.folder / "rows.csv").write_text("גיל,a\u202eb\n1,2\n3,4\n")
    stats = ["stats", "--input", "rows.csv"]
    piped = box.start(stats).exits(0).stdout
    assert "גיל  " in piped and not re.search("[\u202e\u200e]", piped)
    with contextlib.closing(Terminal()) as terminal:
        box.start(stats, under=terminal.under).exits(0)
        screen = terminal.await_text(re.compile("finished already")).string
    assert re.search("^גיל\u200e +2 +0 +2 ", screen, re.M) and "\u202e" not in screen


@pytest.mark.parametrize("stream", ["2>", "--events "])
def test_a_job_does_not_wait_for_the_reader_of_its_progress(box, stream):
    pipe = box.folder / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        under = ["sh", "-c", f'exec "$@" {stream}{pipe}', "sh"]
        job = box.start(["allreduce", "--steps", 300], under=under, commit="each", verbose=True)
        log = EventLog(box.job_folder() / "events.jsonl")
        until(lambda: log.named("finished"), "the end, while nobody reads")
        assert job.is_running() and not log.named("lost")
        os.set_blocking(reader.fileno(), True)
        text = reader.read()
    job.exits(0)
    assert "300 steps done" in text + job.stderr
    assert len(re.findall(r'committed |"committed"', text)) == 300


@pytest.mark.parametrize(
    "given, advice",
    [
        ("--max-depth 3", "did you mean --depth?"),
        ("--learning_rate=0.1", "did you mean --learning-rate?"),
        ("--lable y", "did you mean --label?"),
        ("--colour red", "see `bsp-run gbdt --help`"),
    ],
)
def test_an_unknown_option_is_named_with_the_one_that_was_meant(box, given, advice):
    name = re.split("[ =]", given)[0]
    box.command("gbdt", *given.split()).exits(2, f"there is no option {name}; {advice}")


def test_a_job_that_the_release_has_logged_still_shows(box):
    shutil.copytree(RELEASED / "jobs/ranks", box.job_folder("ranks"))
    events = EventLog(box.job_folder("ranks") / "events.jsonl").all()
    status = Ui(box).json("/api/job", job="ranks")["status"]
    assert status["state"] == "done" and "resumed_step" not in status
    assert [each["kind"] for each in status["incidents"]] == ["rolled_back", "lost"]
    assert status["seconds"]["elapsed"] == pytest.approx(events[-1]["time"] - events[0]["time"])
    assert json.loads(box.command("status", "ranks", "--json").exits(0).stdout)["step"] > 0
