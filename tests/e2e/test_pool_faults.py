"""Any process of a pool may die, and every job still ends with its bytes."""

import os
import signal
from collections import Counter

import pytest
from harness import data
from harness.build import is_sanitized
from harness.cues import Cue, hold, pause_before
from harness.pool import Pool
from harness.processes import await_death, freeze, kill, thaw
from harness.waiting import until


@pytest.fixture
def pool(box):
    return Pool(box)


def test_a_crashing_plugin_harms_no_other_job(pool, puppet):
    (agent,) = pool.add(1, slots=2)
    neighbour = pool.start(puppet, pause_before(5), job="neighbour", workers=1).await_pause(5)
    crasher = pool.start(puppet, Cue("abort", "compute", 3, 2), job="crasher", workers=1)
    crasher.exits(1, "partition 2", "SIGABRT", "the strings are tangled", "libpuppet")
    neighbour.ends_with_calm_bytes()
    assert not neighbour.events.named("lost")
    assert "SIGABRT" in agent.log.named("reservation", action="end", job="crasher")[0]["reason"]
    pool.start(puppet, job="next").ends_with_calm_bytes()


@pytest.mark.parametrize("app_on", [data.puppet_on, data.courtiers_on])
def test_a_dead_agent_is_a_lost_worker(pool, table, app_on):
    pool.add(3)
    # Without the pause, a backup of the held task may finish the job before the agent dies.
    job = pool.start(app_on(table), hold("compute", 5, scope="once"), pause_before(20))
    worker = job.await_held("compute")
    job.await_events("joined", 2)
    victim = pool.agent_of(worker)
    kill(victim.pid)
    await_death(worker)
    assert f"its agent {victim.name}" in job.await_event("lost", pid=worker)["cause"]
    job.await_events("started", 3, role="worker")
    job.ends_with_calm_bytes()
    assert job.report["workers_lost"] == 1


def test_a_frozen_agent_is_left_behind_and_used_again_once_it_thaws(pool, puppet):
    (agent,) = pool.add(1)
    job = pool.start(puppet, pause_before(5), workers=1, peer_timeout=0.5).await_pause(5)
    (worker,) = job.pids("worker")
    freeze(agent.pid)
    job.await_event("lost", pid=worker)
    await_death(worker)
    assert "was silent" in pool.census()[agent.name]["trouble"]
    thaw(agent.pid)
    job.ends_with_calm_bytes()


def test_a_job_outlasts_all_agents_and_its_own_leader(pool, puppet):
    agents = pool.add(2)
    job = pool.start(puppet, pause_before(5)).await_pause(5)
    job.await_events("started", 2, role="master")
    kill(job.leader(), *(agent.pid for agent in agents))
    assert "no agent" in job.await_event("queued")["cause"]
    pool.add(1)
    job.ends_with_calm_bytes()
    assert job.report["failovers"] == 1


def test_an_agent_that_is_stopped_hands_its_work_over(pool, puppet):
    (leaver,) = pool.add(1, grace=60)
    job = pool.start(puppet, pause_before(5), pause_before(20), workers=1).await_pause(5)
    queued = pool.start(puppet, job="queued", workers=1)
    leaver.awaits("enqueue", "queued")
    (stayer,) = pool.add(1, slots=2)
    queued.ends_with_calm_bytes()
    os.kill(leaver.pid, signal.SIGTERM)
    job.await_events("joined", 2)
    assert list(pool.census()) == [stayer.name]
    job.release()
    leaver.command.exits(0)
    job.ends_with_calm_bytes()
    assert not job.events.named("lost") and job.report["workers_lost"] == 0


@pytest.mark.parametrize("fault", [kill, freeze])
def test_a_dead_jobs_reservations_lapse_and_its_command_resumes_it(pool, puppet, fault):
    (agent,) = pool.add(1, lapse_after=2)
    running = pool.start(puppet, pause_before(5), job="running", workers=1).await_pause(5)
    (worker,) = running.pids("worker")
    queued = pool.start(puppet, job="queued", workers=1)
    agent.awaits("enqueue", "queued")
    fault(queued.pid)
    assert "lapsed" in agent.awaits("cancel", "queued")["reason"]
    fault(running.pid)
    assert "lapsed" in agent.awaits("end", "running")["reason"]
    await_death(worker)
    assert pool.census()[agent.name]["free"] == 1

    if fault is freeze:
        thaw(running.pid)
        running.ends_with_calm_bytes()
    else:
        running.wait()
        assert pool.start(puppet, job="running").ends_with_calm_bytes().first_step_led() == 4


def test_an_agent_whose_session_expires_keeps_its_workers_and_registers_again(box, proxy, puppet):
    pool = Pool(box)
    (agent,) = pool.add(1, slots=2, zk=proxy.address + box.chroot)
    job = pool.start(puppet, pause_before(5), workers=1).await_pause(5)
    proxy.cut()
    until(lambda: not pool.census(), "the agent's session to expire", 0.2)
    proxy.mend()
    agent.await_events("registered", 2)
    pool.start(puppet, job="next", workers=1).ends_with_calm_bytes()
    job.ends_with_calm_bytes()
    assert not job.events.named("lost")


@pytest.mark.skipif(is_sanitized(), reason="400 sanitized processes need over 20 GB")
def test_200_jobs_of_4_users_get_equal_turns_while_agents_are_killed(pool, puppet):
    apps = [["allreduce", "--steps", 2, "--partitions", 2, "--bytes", 8 << n] for n in range(3)]
    counts = {"ann": 65, "bob": 45, "cy": 45, "dee": 45}
    # With 200 launchers at once, a slow answer is no sign of death.
    options = {"workers": 1, "masters": 1, "peer_timeout": 30, "start_timeout": 90, "quiet": True}
    alive = pool.add(3, lapse_after=60)
    blocker = pool.start(puppet, pause_before(2), job="blocker", workers=3).await_pause(2)
    blocker.await_events("joined", 3)
    # One user after another, so that first come, first served would be far from equal.
    jobs = [
        pool.start(apps[number % 3], job=f"{user}-{number}", pool_user=user, **options)
        for user, count in counts.items()
        for number in range(count)
    ]
    for job in jobs:
        job.await_event("queued", cause=lambda cause: "other jobs hold" in cause)
    blocker.ends_with_calm_bytes()

    def launches():
        return pool.audit("launch", user=lambda user: user in counts)

    for moment in (30, 70, 110, 170):
        until(lambda moment=moment: len(launches()) >= moment, f"{moment} launches", 0.05)
        alive += pool.add(1, lapse_after=60)
        kill(alive.pop(0).pid)
    for job in jobs:
        job.ends_with_calm_bytes()
    assert any(
        job.events.named("reservation", reason=lambda reason: reason.startswith("its agent"))
        for job in jobs
    )
    # Until then, every user has jobs waiting.
    turns = Counter(launch["user"] for launch in launches()[:160])
    print("turns of the first 160:", dict(turns))
    assert all(36 <= turns[user] <= 44 for user in counts), turns
