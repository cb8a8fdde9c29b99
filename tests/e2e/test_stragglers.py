"""Slow and hung app code. These tests assert events and bytes; the benchmarks measure times."""

import time

import pytest
from harness import data
from harness.cues import Cue, hold, pause_before
from harness.job import result_files
from harness.processes import freeze, thaw


def test_a_slow_worker_is_backed_up_and_then_benched(box, puppet):
    slow = Cue("sleep", "compute", scope="first-process", milliseconds=200)
    job = box.start(puppet, pause_before(2), slow, workers=4, threads=1)
    job.await_events("joined", 4)
    job.ends_with_calm_bytes()
    straggler = job.await_event("cue", action="sleep")["pid"]
    assert job.events.named("speculated", pid=straggler)
    assert job.events.named("benched", pid=straggler)
    assert job.report["workers_lost"] == 0


@pytest.mark.parametrize(
    "stuck",
    [hold("compute", 10, 3, "once"), hold("write", partition=3, scope="once")],
    ids=["compute", "write"],
)
def test_the_job_does_not_wait_for_a_stuck_worker(box, puppet, stuck):
    job = box.start(puppet, pause_before(2), stuck, workers=3, threads=1)
    job.await_events("joined", 3)
    job.release()
    job.exits(0).ends_with_calm_bytes()
    assert job.events.named("cue", point=stuck.point, step=lambda step: step != 2)
    assert job.events.named("speculated")


def test_step_timeout_replaces_a_worker_that_hangs_once(box, puppet):
    job = box.start(puppet, hold("compute", 10, 3, "once"), workers=1, step_timeout=1)
    job.exits(0, "--step-timeout").ends_with_calm_bytes()
    assert job.events.named("lost", pid=job.await_held("compute"))


@pytest.mark.parametrize("point", ["load", "compute", "write"])
def test_step_timeout_ends_a_job_that_always_hangs_on_one_partition(box, puppet, point):
    job = box.start([*puppet, "--steps", 3], hold(point, partition=3), step_timeout=0.5)
    assert not job.exits(1, "partition 3", "a longer --step-timeout").pids()


@pytest.mark.parametrize("point", ["update", "finish"])
def test_step_timeout_ends_a_job_that_hangs_on_the_master(box, puppet, point):
    job = box.start(puppet, hold(point), step_timeout=1, peer_timeout=1)
    assert not job.exits(1, "on the master", "a longer --step-timeout").pids()


def test_min_ratio_closes_a_step_and_records_what_it_left_out(box, puppet):
    app = [*puppet, "--min-ratio", 0.5, "--min-wait", "200ms"]
    job = box.start(app, pause_before(2), hold("compute", 10, 7), workers=3, threads=1)
    job.await_events("joined", 3)
    job.release()
    assert job.await_event("committed", step=10)["left_out"].endswith("7")
    job.release()
    job.exits(0)
    assert job.report["partitions_left_out"] > 0 and "--min-ratio left out" in job.stdout
    assert job.read_json("result.json")["rows_counted"] < data.ROWS * data.STEPS


def test_min_ratio_never_applies_to_loading_set_up_or_output(box, puppet):
    app = [*puppet, "--steps", 3]
    slow = [
        Cue("sleep", point, step, partition=7, milliseconds=300)
        for point, step in [("load", 0), ("compute", 1), ("compute", 2), ("write", 0)]
    ]
    job = box.start([*app, "--min-ratio", 0.1, "--min-wait", 0], *slow, workers=3).exits(0)
    assert result_files(job.output) == box.calm_result(app)


def test_step_timeout_is_for_one_call_and_not_for_a_workers_whole_share(box):
    app = ["allreduce", "--compute-ms", 50, "--partitions", 32, "--steps", 1]
    job = box.start(app, workers=1, threads=1, step_timeout=1).exits(0)
    assert not job.events.named("lost")


def test_step_timeout_replaces_a_hung_worker_that_a_backup_has_beaten(box, puppet):
    cues = [pause_before(2), hold("compute", 10, 3, "once"), Cue("hold", "update", 12)]
    job = box.start(puppet, *cues, workers=3, threads=1, step_timeout=1, peer_timeout=60)
    job.await_events("joined", 3)
    job.release()
    job.await_event("lost", pid=job.await_held("compute", step=10))
    assert job.events.named("speculated", step=10)
    job.ends_with_calm_bytes()


def test_step_timeout_does_not_count_the_time_of_a_suspended_machine(box, puppet):
    job = box.start(puppet, pause_before(10), step_timeout=2).await_pause(10)
    everybody = [job.pid, *job.pids()]
    for pid in everybody:
        freeze(pid)
    time.sleep(3)  # The fault itself: well past the timeout.
    for pid in everybody:
        thaw(pid)
    assert not job.ends_with_calm_bytes().events.named("lost")


def test_min_ratio_leaves_out_only_the_slow_partition(box, puppet):
    app = [*puppet, "--min-ratio", 0.5, "--min-wait", "1s"]
    job = box.start(app, hold("compute", 10, 7), workers=1, threads=2)
    assert job.await_event("committed", step=10)["left_out"] == "7"
    job.release()
    job.exits(0)


def test_min_ratio_does_not_apply_to_an_app_that_needs_every_row(box, table):
    app = ["logreg", "--input", table, "--label", "label", "--partitions", 16]
    job = box.start([*app, "--min-ratio", 0.1, "--min-wait", 0], workers=4)
    assert result_files(job.exits(0, "does not apply").output) == box.calm_result(app)
