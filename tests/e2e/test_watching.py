"""Why a job is slow, stuck or dead is plain from the terminal, from a log, and from `status`."""

import contextlib
import re
import signal
from pathlib import Path

import pytest
from harness import processes
from harness.build import is_sanitized
from harness.cues import Cue, hold, pause_before
from harness.events import EventLog
from harness.sandbox import JOB
from harness.terminal import Terminal
from harness.waiting import until

PATIENT = {"peer_timeout": 60}


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as opened:
        yield opened


def await_status(box, condition, what):
    return until(lambda: condition(status := box.status()) and status, what, 0.1)


def await_said(job, pattern):
    return until(lambda: re.search(pattern, job.stderr), f"{pattern} in {job.folder}", 0.05)


def test_a_frozen_worker_is_named_live_in_a_log_and_by_status(box, puppet, terminal):
    job = box.start(puppet, pause_before(10), **PATIENT).await_pause(10)
    attached = box.start(puppet, under=terminal.under, **PATIENT)
    frozen, healthy = job.pids("worker")
    job.await_events("joined", 2)
    processes.freeze(frozen)

    words = rf"worker {frozen} is frozen or cut off: no heartbeat for \S+ s"
    await_said(job, words)
    terminal.await_text(re.compile(words))
    terminal.await_text(re.compile(rf"^ *{frozen} .* silent", re.M))
    assert re.search(words, box.command("status", JOB).exits(0).stdout)
    ages = {each["pid"]: each["heartbeat_age_seconds"] for each in box.status()["workers"]}
    assert ages[frozen] > max(1, ages[healthy])

    processes.thaw(frozen)
    job.ends_with_calm_bytes()
    attached.exits(0)
    assert "\x1b" not in job.stderr and "\r" not in job.stderr
    # Nothing of the live display stays behind.
    screen = terminal.await_text(re.compile("The puppet bows")).string
    assert "30 steps done in" in screen and "heartbeat" not in screen and "[#" not in screen


def test_a_waiting_step_names_its_partition_and_worker(box, puppet, terminal):
    cue = hold("compute", step=10, partition=5)
    job = box.start(puppet, cue, under=terminal.under, workers=1, threads=1)
    worker = job.await_held("compute")
    words = rf"step 10 has waited \S+ s for partition 5 on worker {worker}"
    screen = terminal.await_text(re.compile(words)).string
    assert re.search(r"\[#+\.+\] step 10 of 30 \(30%\)", screen) and "pull " in screen
    assert "\x1b[" in terminal.text("-e")

    status = box.status()
    assert re.search(words, box.command("status", JOB).exits(0).stdout)
    waiting, (row,) = status["waiting"], status["workers"]
    assert (waiting["partition"], waiting["pid"]) == (5, worker) and waiting["seconds"] >= 2
    assert (status["step"], status["epoch"], status["leader"]["pid"]) == (10, 1, job.leader())
    assert status["last_commit"]["step"] == 9 and status["last_commit"]["bytes"] > 0
    assert (row["partitions"], row["activity"]) == (8, "compute") and row["seconds"]["compute"] > 1
    assert row["memory_bytes"] == pytest.approx(processes.resident_bytes(worker), rel=0.25)
    assert status["options"]["threads"] == "1" and status["options"]["sample"] == "0.5"


def test_a_worker_whose_call_keeps_it_from_a_new_leader_is_named(box, puppet):
    # Steps this short are computed on the loop that would have to join.
    cue = hold("compute", step=10, partition=0)
    job = box.start([*puppet, "--partitions", 1], cue, workers=1, threads=1, **PATIENT)
    worker = job.await_held("compute")
    processes.kill(job.leader())
    job.await_events("leader", 2)
    # Unless the machine has held up step 9, and the call has a thread: then the worker joins.
    await_said(
        job, rf"for (worker {worker}, which cannot join until|partition 0 on worker {worker})"
    )
    waiting = box.status()["waiting"]
    assert (waiting["pid"], waiting["partition"]) == (worker, 0)
    job.ends_with_calm_bytes()


def test_a_master_that_is_held_or_frozen_is_named(box, puppet):
    job = box.start(puppet, hold("update", step=10), **PATIENT)
    leader = job.await_held("update")
    await_said(job, rf"step 10 has waited \S+ s for master {leader}")
    processes.freeze(leader)
    await_said(job, rf"the leader, master {leader}, has not been heard for")


def test_a_skewed_partition_is_named_at_the_end(box, puppet, table):
    job = box.start(puppet, Cue("sleep", "compute", partition=5, milliseconds=40)).exits(0)
    skew = rf"skew: partition 5 \(.*{table.name}.*\) on worker \d+ takes \d+ ms a step"
    assert re.search(skew, job.stderr[job.stderr.index("30 steps done") :])
    last = EventLog(job.output / "events.jsonl").named("sample")[-1]
    assert last["partition_seconds"][5] >= 0.04 > 3 * last["median_partition_seconds"]
    assert sum(worker["seconds"]["compute"] for worker in last["workers"]) >= 29 * 0.04


def test_a_crash_is_reported_with_its_process_stack_and_remedy(box, puppet, terminal):
    cue = Cue("abort", "compute", step=10, partition=5)
    without_colour = ["env", "NO_COLOR=1", *terminal.under]
    job = box.start(puppet, cue, under=without_colour).exits(1)
    screen = terminal.await_text(re.compile("partition 5 .* keeps failing in step 10")).string
    report = screen[screen.index("the job has failed") :]
    assert "\x1b[" not in terminal.text("-e")
    assert (
        re.search(r"first cause +worker \d+ was killed by SIGABRT", report)
        and "libpuppet.so" in report
    )
    assert re.search(r"what to do +The app's code has crashed", report)
    pid = int(re.search(r"its process +worker (\d+)", report)[1])
    assert job.events.named("cue", pid=pid) and f"worker {pid}: the strings are tangled" in screen
    log = Path(re.search(r"its log +(\S+)", report)[1]).read_text()
    assert f"job {JOB} worker {pid} step 10: crashed" in log and "the strings are tangled" in log
    assert "SIGABRT" in box.status()["cause"]


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer would report it as a bug")
@pytest.mark.parametrize("point", ["load", "update"])  # On a pool's thread, and on the main one.
def test_a_stack_that_overflows_is_shown(box, puppet, point):
    report = box.start(puppet, Cue("overflow", point), workers=1).exits(1, "SIGSEGV").stderr
    assert re.search(r"its stack +libpuppet.so", report) and "overflowed the stack" in report


def test_the_log_gives_reasons_and_survives_a_failover(box, puppet):
    endless = [*puppet, "--steps", 10**9]
    job = box.start(endless, Cue("sleep", "update", milliseconds=20), verbose=True)
    job.await_events("joined", 2)
    job.await_step(5)
    box.command("checkpoint", JOB, "saved").exits(0)
    deposed = job.leader()
    job.await_event("sample", epoch=1)
    processes.kill(deposed)
    job.await_events("joined", 2, epoch=2)
    job.await_event("sample", epoch=2)

    def is_shared(status):
        return status["epoch"] == 2 and [each["loaded"] for each in status["workers"]] == [4, 4]

    await_status(box, is_shared, "both workers to have their share")
    box.command("scale", JOB, 1).exits(0)
    job.await_event("moved", reason=lambda reason: "leaving" in reason)
    job.process.send_signal(signal.SIGINT)
    job.exits(130, "leased ", f": master {deposed} hung up")

    log = EventLog(job.output / "events.jsonl")
    assert log.all()[0]["event"] == "job"
    assert [each["verb"] for each in log.named("command")] == ["checkpoint", "scale", "stop"]
    assert {each["epoch"] for each in log.named("sample")} == {1, 2}
    assert log.named("moved", from_pid=bool)
    for name in ("leased", "moved", "speculated", "leader", "command"):
        assert all(each["reason"] for each in log.named(name))
    own = (box.job_folder() / "logs" / f"master-{deposed}.log").read_text().splitlines()
    assert own and all(re.match(rf"\S+Z job {JOB} master {deposed} step \d+: ", x) for x in own)


def test_status_sees_a_leader_that_was_started_by_hand(box, puppet):
    job = box.start(puppet, pause_before(10), masters=0)
    master = box.join("master", job)
    status = await_status(box, lambda status: status["committed_step"] == 9, "step 9")
    assert status["leader"]["pid"] == master.pid and status["workers"]
    assert f"job {JOB} master {master.pid} step" in master.stderr


def test_the_input_cannot_steer_the_terminal_nor_one_folder_end_the_listing(box, puppet):
    (box.folder / "odd.csv").write_text("a\x1b[2J,b\n" + "1,2\n" * 100)
    job = box.start([puppet[0], "--input", "odd.csv", "--steps", 3]).exits(0)
    assert "[2J" in job.stdout and "\x1b" not in job.stdout
    box.job_folder("broken").mkdir()
    (box.job_folder("broken") / "spec").write_bytes(b"\x08\x63")  # Format 99.
    assert re.search(rf"^{JOB} +done", box.command("status").exits(0, "broken").stdout, re.M)
