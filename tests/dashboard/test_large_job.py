"""A million steps on 256 workers: the page stays small, and loses nothing that stands out."""

import re

from harness.made_up_logs import LOGGED_STEPS, SILENT, STEPS, WORKERS, write_long_job
from harness.sandbox import JOB
from harness.web import Ui, fetch


def test_a_million_steps_on_256_workers(box, browser):
    box.start(["allreduce", "--steps", 3]).exits(0)
    write_long_job(box.job_folder())
    ui = Ui(box, JOB)
    past = ui.json("/api/job", job=JOB)["past"]
    [curve] = past["curves"]
    assert (curve["points"][0][0], curve["points"][-1][0]) == (LOGGED_STEPS[0], STEPS)
    assert max(max(point[1:]) for point in curve["points"]) == 50
    assert len(past["lanes"]) == WORKERS and past["commit_count"] == len(LOGGED_STEPS)

    report = box.folder / "report.html"
    report.write_text(fetch(ui.address("/report.html", job=JOB))[1])
    assert report.stat().st_size < 1 << 20
    browser.open(report)
    assert browser.texts("svg text.name.stuck") == [f"worker {SILENT}"]
    assert browser.run("return document.querySelectorAll('*').length") < 6000


def test_a_log_that_is_skimmed_keeps_its_counts_and_its_course(box, browser):
    box.start(["allreduce", "--steps", 3]).exits(0)
    late = range(1, STEPS + 1, 2)
    write_long_job(box.job_folder(), late_steps=late)
    ui = Ui(box, JOB)
    past = ui.json("/api/job", job=JOB)["past"]
    assert len(past["marks"]) + past["marks_left_out"] == len(late)
    assert (past["marks"][0]["step"], past["marks"][-1]["step"]) == (late[0], late[-1])
    assert past["commit_count"] == len(LOGGED_STEPS)
    assert re.search(rf'event="speculated"\}} {len(late)}\n', fetch(ui.address("/metrics"))[1])
    browser.open(ui.url)
    assert browser.texts("svg text.name.stuck") == [f"worker {SILENT}"]
