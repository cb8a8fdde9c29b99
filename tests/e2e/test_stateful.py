"""Stateful partitions: their mail, their checkpoints, and going back to one."""

import os
import signal

import pytest
from harness import build, data
from harness.cues import Cue, hold
from harness.processes import await_death, kill
from harness.sandbox import EMBEDDED, JOB

MIB = 2**20


@pytest.fixture
def courtiers(table):
    """Large enough that the job cannot afford any checkpoint but the one that it asks for."""
    return [*data.courtiers_on(table), "--shard", "16MiB", "--checkpoint-at", 6, "--steps", 10]


def held_after_the_checkpoint(box, app, *cues, workers=3, **options):
    """With step 6 committed, and step 9 under way."""
    first, ninth = hold("compute", 2), hold("compute", 9)
    # With one thread the hold could be on the data loop, which has yet to report the checkpoint.
    job = box.start(app, first, ninth, *cues, workers=workers, threads=2, **options)
    job.await_events("joined", workers)
    job.release()
    job.await_event("committed", step=6)
    job.await_held("compute", step=9)
    return job


def shard_files(job, kind):
    return sorted(job.output.glob(f"_bsp/*/e*-{kind}"))


def loads_after(job, event):
    return job.events.named("cue", point="load", time=lambda time: time > event["time"])


@pytest.mark.parametrize("workers, threads", [(2, 1), (3, 2), (11, 1)])
def test_the_same_bytes_on_any_workers(box, table, workers, threads):
    app = [*data.courtiers_on(table), "--letter", "300KiB"]
    job = box.start(app, workers=workers, threads=threads).ends_with_calm_bytes()
    assert job.read_json("result.json")["rows"] == data.ROWS


@pytest.mark.parametrize("role", ["worker", "leader"])
def test_a_loss_goes_back_to_the_checkpoint_and_parses_nothing(box, courtiers, role):
    job = held_after_the_checkpoint(box, courtiers, Cue("sleep", "load"))
    checkpoint = job.await_event("committed", step=6)
    kill(job.leader() if role == "leader" else job.await_held("compute", step=9))
    job.await_event("rolled_back" if role == "worker" else "leader", step=6)
    job.ends_with_calm_bytes()
    assert job.events.named("cue", point="load") and not loads_after(job, checkpoint)


def test_the_same_command_resumes_on_other_workers(box, courtiers):
    held_after_the_checkpoint(box, courtiers).kill_everything()
    assert box.start(courtiers, workers=5).ends_with_calm_bytes().first_step_led() == 6


def test_the_only_worker_is_lost_before_any_shard_is_saved(box, courtiers):
    job = box.start(courtiers, hold("compute", 4, scope="once"), workers=1)
    kill(job.await_held("compute"))
    # The first step leaves only a little mail, so it may have been saved.
    setback = job.ends_with_calm_bytes().await_event("rolled_back")
    assert setback["from"] == 3 and setback["step"] <= 1


def test_a_base_is_written_once_and_old_shards_are_removed(box, table):
    job = box.start(data.courtiers_on(table), hold("compute", 20), workers=1, commit="each")
    job.await_held("compute")
    assert [path.name.split("-")[2] for path in shard_files(job, "bases")] == ["s2"]
    assert [path.name.split("-")[2] for path in shard_files(job, "shards")] == ["s18", "s19"]
    job.ends_with_calm_bytes()


@pytest.mark.parametrize("kind, step", [("shards", 18), ("bases", 0)])
def test_a_damaged_file_falls_back_to_a_whole_checkpoint(box, table, kind, step):
    app = data.courtiers_on(table)
    job = box.start(app, hold("compute", 20), workers=1, commit="each")
    job.await_held("compute")
    job.kill_everything()
    path = shard_files(job, kind)[-1]
    path.write_bytes(path.read_bytes()[:-1])
    job = box.start(app, workers=1).ends_with_calm_bytes()
    assert job.events.named("damaged", commit="steps/19")
    assert job.events.named("rolled_back", step=step)


def test_partitions_move_without_losing_a_step(box, table):
    app = data.courtiers_on(table)
    cues = hold("update", 5), hold("update", 15), Cue("sleep", "compute", milliseconds=2)
    job = box.start(app, *cues, hold("update", data.STEPS), workers=1)
    job.await_held("update", step=5)
    box.command("scale", JOB, 3).exits(0)
    job.await_events("started", 3, role="worker")
    job.release()
    job.await_held("update", step=15)
    leaver = job.await_event("joined")["pid"]
    os.kill(leaver, signal.SIGTERM)
    job.release()
    await_death(leaver)
    job.ends_with_calm_bytes()
    assert job.events.named("moved", from_pid=leaver) and not job.events.named("rolled_back")
    assert job.report["workers_lost"] == 0


def test_a_signal_to_the_launcher_saves_the_step_under_way(box, courtiers):
    slow = Cue("sleep", "compute", step=9, milliseconds=300)
    job = box.start(courtiers, slow, zk=EMBEDDED, workers=1, threads=2, peer_timeout=20)
    job.await_event("cue", step=9)
    os.killpg(job.pid, signal.SIGINT)
    job.exits(130, "resumes")
    assert box.start(courtiers, zk=EMBEDDED).ends_with_calm_bytes().first_step_led() == 9


def test_a_stop_does_not_sit_out_a_step_that_would_save_little(box, courtiers):
    job = held_after_the_checkpoint(box, courtiers, workers=1, peer_timeout=1)
    os.killpg(job.pid, signal.SIGINT)
    job.exits(130, "saving the partitions")
    assert box.start(courtiers).ends_with_calm_bytes().first_step_led() == 6


def test_a_worker_whose_write_hangs_names_the_file_and_is_replaced(box, table):
    options = {"workers": 1, "commit": "each", "peer_timeout": 0.5, "give_up_after": 2}
    job = box.start(data.courtiers_on(table), hold("compute", 5), **options)
    job.await_held("compute")
    newest = shard_files(job, "shards")[-1]
    # To open a pipe that nobody reads takes for ever.
    pipe = newest.with_name(newest.name.replace("-s4-", "-s5-"))
    os.mkfifo(pipe)
    job.ends_with_calm_bytes()
    cause = job.await_event("lost", role="worker")["cause"]
    assert f"cannot open {pipe}: its file system has not answered for 2 s" in cause


def test_a_checkpoint_on_request_starts_another_job(box, table):
    app = [*data.courtiers_on(table), "--shard", "16MiB", "--steps", 12]
    slow = Cue("sleep", "compute", milliseconds=60)
    job = box.start(app, slow, hold("update", 12), workers=1, threads=2)
    job.await_event("cue", step=3)
    box.command("checkpoint", JOB, "saved").exits(0)
    box.command("cancel", JOB).exits(0)
    options = {"job": "copy", "output": "copy", "from": "saved"}
    assert box.start(app, **options).ends_with_calm_bytes().first_step_led() >= 3
    (path,) = (box.folder / "saved").glob("*-bases")
    path.write_bytes(path.read_bytes()[:-1])
    box.start(app, **options | {"job": "third", "output": "third"}).exits(2, "damaged")


@pytest.mark.parametrize("action, cause", [("crash", "SIGSEGV"), ("throw", "a string has snapped")])
def test_a_partition_that_keeps_failing_is_named(box, table, action, cause):
    cue = Cue(action, "compute", 10, partition=5)
    box.start(data.courtiers_on(table), cue, workers=3).exits(1, "partition 5", "step 10", cause)


@pytest.mark.parametrize("point, step", [("compute", 10), ("write", 0)])
@pytest.mark.parametrize("action", ["crash", "throw"])
def test_one_failure_leaves_no_trace(box, table, action, point, step):
    job = box.start(data.courtiers_on(table), Cue(action, point, step, partition=5, scope="once"))
    assert job.ends_with_calm_bytes().events.named("rolled_back")


@pytest.mark.skipif(build.is_sanitized(), reason="sanitizers inflate memory")
def test_mail_and_shards_past_the_budget_spill(box, table):
    # Each worker has 128 MiB of letters in a step, and 64 MiB of shards.
    sizes = ["--partitions", 64, "--letter", "64KiB", "--shard", "2MiB"]
    app = [*data.courtiers_on(table), *sizes, "--steps", 4, "--checkpoint-at", 3]
    report = box.start(app, threads=1, memory="48MiB").ends_with_calm_bytes().report
    assert report["spilled_bytes"] > 512 * MIB
    assert report["peak_rss_bytes"]["worker"] < 96 * MIB


def test_letters_that_travel_in_pieces_arrive_whole_and_are_saved(box, table):
    # With this budget a piece has 1 MiB.
    app = [*data.courtiers_on(table), "--partitions", 3, "--letter", "3500KiB", "--steps", 10]
    job = held_after_the_checkpoint(box, [*app, "--checkpoint-at", 6], memory="16MiB")
    kill(job.await_held("compute", step=9))
    assert job.ends_with_calm_bytes().await_event("rolled_back")["step"] >= 6
