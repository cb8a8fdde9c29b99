"""A frozen process is replaced, and does no harm when it thaws. A slow one is left alone."""

import time

import pytest
from harness import data
from harness.cues import Cue, hold, pause_before
from harness.processes import freeze, kill, thaw
from harness.sandbox import EMBEDDED
from harness.waiting import until

PEER_TIMEOUT = 0.5


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("state", ["8", "2MiB"])
def test_a_thawed_leader_commits_nothing(box, puppet, state):
    # It is frozen with a finished step in its hands, which it tries to commit as it thaws.
    cues = hold("update", 10, scope="once"), pause_before(20)
    job = box.start([*puppet, "--state", state], *cues, commit="each", peer_timeout=PEER_TIMEOUT)
    old = job.await_held("update")
    old_epoch = job.await_events("leader", 1, pid=old)[-1]["epoch"]
    freeze(old)
    job.release()
    job.await_pause(20)
    run = box.run_path()
    thaw(old)
    # Only a master that has noticed its fall can lead again, and it starts from what is committed.
    successor = job.leader()
    kill(successor)
    third = job.await_event("leader", step=19, pid=lambda pid: pid != successor)
    with box.owner() as client:
        assert sorted(client.get_children(f"{run}/steps")) == ["18", "19"]
    job.ends_with_calm_bytes()
    assert third["epoch"] > old_epoch
    assert max(event["step"] for event in job.events.named("committed", epoch=old_epoch)) == 9


def test_a_thawed_leader_neither_publishes_nor_cleans_up(box, puppet):
    # Started by hand, since a launcher would kill it as the job ends.
    app = [*puppet, "--state", "2MiB"]
    job = box.start(app, hold("finish", scope="once"), masters=0, peer_timeout=PEER_TIMEOUT)
    masters = [box.join("master", job) for _ in range(2)]
    held = job.await_held("finish")
    old = next(master for master in masters if master.pid == held)
    freeze(old.pid)
    job.ends_with_calm_bytes()

    # The folder now goes to another job, whose output and state are there to be harmed.
    other = [*app, "--seed", 2]
    published = contents(job.output)
    second = box.start(other, pause_before(10), job="second", overwrite=True).await_pause(10)
    checkpoints = set(job.output.glob("_bsp/*/e[0-9]*"))
    thaw(old.pid)
    old.exits(0)
    assert {path: path.read_bytes() for path in published} == published
    assert checkpoints and set(job.output.glob("_bsp/*/e[0-9]*")) >= checkpoints
    second.ends_with_calm_bytes()


def test_a_frozen_workers_partitions_move_and_it_may_come_back(box, puppet):
    cues = pause_before(10), pause_before(20)
    job = box.start(puppet, *cues, workers=3, peer_timeout=PEER_TIMEOUT).await_pause(10)
    worker = job.await_held("compute")
    freeze(worker)
    assert "silent" in job.await_event("dropped", pid=worker)["cause"]
    job.release()
    job.await_pause(20)
    joins = len(job.events.named("joined", pid=worker))
    thaw(worker)
    job.await_events("joined", joins + 1, pid=worker)
    job.ends_with_calm_bytes()


def test_a_late_result_that_overlaps_a_backups_is_dropped(box, puppet):
    # The backups answer for all but partition 7. The thawed worker has combined 7 with 6.
    cues = pause_before(9), hold("compute", 10, 7)
    job = box.start(puppet, *cues, workers=3, threads=1, peer_timeout=60)
    job.await_events("joined", 3)
    job.await_pause(9).release()
    worker = job.await_held("compute", step=10)
    freeze(worker)
    job.await_event("speculated", pid=worker, step=10)
    job.await_held("compute", step=10, pid=lambda pid: pid != worker)
    job.release()
    thaw(worker)
    job.ends_with_calm_bytes()
    assert job.read_json("result.json")["rows_counted"] == data.ROWS * data.STEPS


@pytest.mark.parametrize("role", ["master", "worker"])
def test_the_last_process_of_its_role_is_replaced_when_frozen(box, puppet, role):
    job = box.start(puppet, pause_before(10), workers=1, masters=1, peer_timeout=PEER_TIMEOUT)
    (pid,) = job.await_pause(10).pids(role)
    freeze(pid)
    job.ends_with_calm_bytes()
    assert "frozen" in job.events.named("lost", pid=pid)[0]["cause"]


@pytest.mark.parametrize("point", ["compute", "update"])
def test_a_slow_step_causes_no_failover(box, puppet, point):
    slow = Cue("sleep", point, step=5, partition=0, milliseconds=3000)
    job = box.start(puppet, slow, peer_timeout=1).ends_with_calm_bytes()
    assert job.events.named("cue", action="sleep")
    assert (job.report["failovers"], job.report["workers_lost"]) == (0, 0)


def test_a_stall_of_the_whole_machine_causes_no_failover(box, puppet):
    job = box.start(puppet, pause_before(10), pause_before(20), zk=EMBEDDED, peer_timeout=1)
    job.await_events("joined", 2)
    everybody = [job.pid, *job.await_pause(10).pids()]
    for pid in everybody:
        freeze(pid)
    time.sleep(2.5)  # The fault itself: well past the timeout.
    for pid in everybody:
        thaw(pid)
    job.release()
    job.await_pause(20).ends_with_calm_bytes()
    assert (job.report["failovers"], job.report["workers_lost"]) == (0, 0)
    assert not job.events.named("lost")


def test_a_frozen_launcher_holds_nothing_up(box, puppet):
    job = box.start(puppet, pause_before(10)).await_pause(10)
    freeze(job.pid)
    job.release()
    until((job.output / "_SUCCESS").exists, "the output")
    thaw(job.pid)
    job.ends_with_calm_bytes()
