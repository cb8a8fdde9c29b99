"""Workers come and go, and a job is stopped and taken up again, with the same bytes."""

import os
import signal

import pytest
from harness import data
from harness.cues import Cue, hold, pause_before
from harness.processes import await_death, kill
from harness.sandbox import EMBEDDED, JOB
from harness.waiting import until


def scale(box, workers):
    box.command("scale", JOB, workers).exits(0)


def test_scale_up_and_down(box, puppet):
    job = box.start(puppet, *map(pause_before, (5, 15, 25)), workers=1).await_pause(5)
    scale(box, 4)
    joined = {event["pid"] for event in job.await_events("joined", 4)}
    job.release()
    for pid in joined:
        job.await_event("leased", pid=pid)
    job.await_pause(15)
    scale(box, 2)
    job.release()
    job.await_pause(25).release()
    job.ends_with_calm_bytes()
    assert not job.events.named("lost") and job.report["workers_lost"] == 0


def test_scale_down_to_none_and_back(box, puppet, proxy):
    # A commit that does not arrive holds the job, and leaves the workers free to go.
    proxy.trap("create .*/steps/10", "request", hang_up=False)
    options = {"zk": proxy.address + box.chroot, "commit": "each", "peer_timeout": 60}
    job = box.start(puppet, hold("compute", 20, scope="once"), **options)
    until(proxy.sprung.is_set, "the commit of step 10")
    workers = [event["pid"] for event in job.await_events("joined", 2)]
    scale(box, 0)
    await_death(*workers)
    proxy.cut()
    proxy.mend()
    job.await_event("committed", step=10)
    assert not job.pids("worker")
    scale(box, 3)
    assert job.await_held("compute") not in workers
    job.ends_with_calm_bytes()
    assert not job.events.named("lost") and job.report["workers_lost"] == 0


def test_a_job_starts_with_whichever_worker_arrives_first(box, puppet):
    job = box.start(puppet, workers=0)
    worker = box.join("worker", job)
    job.ends_with_calm_bytes()
    worker.exits(0)
    assert {event["pid"] for event in job.events.named("joined")} == {worker.pid}


def test_sigterm_makes_a_worker_hand_over(box, puppet):
    # The steps take long enough for the signal to arrive before the last.
    cues = pause_before(5), Cue("sleep", "compute", milliseconds=2), hold("update", data.STEPS)
    job = box.start(puppet, *cues).await_pause(5)
    job.await_events("joined", 2)
    worker = job.await_held("compute")
    os.kill(worker, signal.SIGTERM)
    job.release()
    await_death(worker)
    assert job.ends_with_calm_bytes().report["workers_lost"] == 0


def test_sigterm_makes_the_leader_hand_over(box, puppet):
    job = box.start(puppet, pause_before(10), peer_timeout="10m").await_pause(10)
    leader = job.leader()
    os.kill(leader, signal.SIGTERM)
    await_death(leader)
    assert job.await_events("leader", 2)[1]["step"] == 9
    assert job.ends_with_calm_bytes().report["failovers"] == 0


@pytest.mark.parametrize(
    "number, status, outcome",
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 75, "stopped")],
)
def test_a_signal_to_the_launcher_commits_and_stops(box, puppet, number, status, outcome):
    # Large state makes the commits trail far behind, so step 19 is committed only on request.
    app = [*puppet, "--state", "8MiB"]
    job = box.start(app, pause_before(20), zk=EMBEDDED)
    job.await_held("compute")
    # To the whole group, as a terminal sends Ctrl-C.
    os.killpg(job.pid, number)
    job.exits(status, "resumes")
    assert job.events.named("finished", outcome=outcome)
    assert not job.pids() and not (job.output / "_SUCCESS").exists()
    assert box.start(app, zk=EMBEDDED, workers=3).ends_with_calm_bytes().first_step_led() == 19


def test_a_deadline_stops_resumably(box, puppet):
    job = box.start(puppet, pause_before(10), deadline="1s").exits(75, "--deadline", "resumes")
    assert not job.pids()
    resumed = box.start(puppet, workers=3).ends_with_calm_bytes()
    assert resumed.first_step_led() == max(job.committed_steps(), default=0)


@pytest.mark.parametrize("state", ["8", "200KiB", "2MiB"])
def test_a_saved_checkpoint_starts_a_job_on_another_zookeeper(box, puppet, state):
    app = [*puppet, "--state", state]
    job = box.start(app, pause_before(10)).await_pause(10)
    assert "step 9" in box.command("checkpoint", JOB, "saved").exits(0).stdout
    box.command("cancel", JOB).exits(0)
    job.exits(3)
    copy = box.start(app, job="copy", output="copy", zk=EMBEDDED, **{"from": "saved"})
    assert copy.ends_with_calm_bytes().first_step_led() == 9


def test_a_stopped_job_can_be_saved_and_only_its_own_command_can_use_that(box, puppet):
    box.start(puppet, pause_before(10), zk=EMBEDDED).await_pause(10).kill_everything()
    box.command("checkpoint", JOB, "saved").exits(0)
    box.command("checkpoint", JOB, "saved").exits(2, "not empty")
    options = {"job": "copy", "output": "copy", "from": "saved"}
    box.start([*puppet, "--seed", 2], **options).exits(2, "--seed was 1")
    assert box.start(puppet, **options).ends_with_calm_bytes().first_step_led() == 9


def test_with_replicas_a_survivor_has_nothing_to_load(box, puppet):
    cues = pause_before(3), hold("update", 20), Cue("sleep", "load")
    job = box.start(puppet, *cues, workers=2, replicas=2)
    victim, survivor = (event["pid"] for event in job.await_events("joined", 2))
    job.release()

    def loads():
        return [event["partition"] for event in job.events.named("cue", point="load", pid=survivor)]

    until(lambda: len(set(loads())) == data.PARTITIONS, "every partition to be loaded twice")
    job.await_held("update")
    kill(victim)
    job.ends_with_calm_bytes()
    assert sorted(loads()) == list(range(data.PARTITIONS))


def test_a_worker_that_outlives_its_launcher_takes_up_the_new_timeout(box):
    # Its first heartbeats are further apart than the second timeout, and so is a step long.
    app = ["allreduce", "--partitions", 1, "--steps", 3, "--compute-ms", 1200]
    first = box.start(app, workers=0, peer_timeout=60)
    worker = box.join("worker", first)
    first.await_event("joined")
    first.process.send_signal(signal.SIGINT)
    first.exits(130)
    second = box.start(app, workers=0, peer_timeout=1).exits(0)
    assert not second.events.named("dropped")
    worker.exits(0)
