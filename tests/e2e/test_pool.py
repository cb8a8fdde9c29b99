"""Jobs on a pool: how they get their slots, and what a user can do and see."""

import json
import os
import signal
import socket
from collections import defaultdict

import pytest
from harness import data
from harness.build import BSP_RUN, plugin
from harness.cues import hold, pause_before
from harness.pool import Pool
from harness.processes import await_death, command_line
from harness.waiting import until
from harness.zookeeper import walk
from kazoo.exceptions import NoAuthError

SHORT = ["allreduce", "--steps", 3]


@pytest.fixture
def pool(box):
    return Pool(box)


def lives_in(events):
    lives = defaultdict(list)
    for event in events:
        lives[event["agent"], event["reservation"]].append(event["action"])
    return sorted(lives.values())


def test_a_job_probes_twice_its_need_and_both_sides_keep_an_audit_log(pool, puppet):
    pool.add(6)
    job = pool.start(puppet, pause_before(5), workers=2).await_pause(5)
    workers = {event["pid"] for event in job.await_events("joined", 2)}
    assert workers == {event["pid"] for event in pool.audit("launch", job="job")}
    secret = (pool.box.job_folder() / "secret").read_text()
    assert not any(secret in word for pid in workers for word in command_line(pid))
    job.ends_with_calm_bytes()

    # It asks more agents only when it has waited, which a busy machine may make it do.
    ours = job.events.named("reservation")
    assert len({event["agent"] for event in ours[:4] if event["action"] == "enqueue"}) == 4
    lives = lives_in(ours)
    assert lives[-2:] == [["enqueue", "launch", "end"]] * 2
    assert all(life == ["enqueue", "cancel"] for life in lives[:-2])

    def theirs():
        return lives_in(event for each in pool.agents for event in each.log.named("reservation"))

    until(lambda: theirs() == lives, "the agents' logs to agree with the job's")
    assert '"action":"launch"' in (job.output / "events.jsonl").read_text()
    for pid in workers:
        assert "following" in (pool.box.job_folder() / f"logs/worker-{pid}.log").read_text()
    assert "following" not in job.stderr
    assert not any(secret in agent.command.stderr for agent in pool.agents)


@pytest.mark.parametrize("name", ["logreg", "large-arrays", "pagerank"])
def test_bundled_apps_give_the_bytes_that_they_give_alone(pool, table, graph_apps, name):
    pool.add(2, slots=2)
    pool.start((data.apps_on(table) | graph_apps)[name], workers=3).ends_with_calm_bytes()


def test_two_jobs_that_want_the_whole_pool_run_on_half_each(pool, puppet):
    held = pool.add(2)
    blocker = pool.start(puppet, pause_before(2), job="blocker", workers=2)
    blocker.await_events("started", 2, role="worker")
    pool.add(2)
    first = pool.start(puppet, pause_before(5), job="first", workers=4)
    first.await_pause(5).await_events("joined", 2)
    second = pool.start(puppet, pause_before(5), job="second", workers=4, pool_user="next")
    for agent in held:
        agent.awaits("enqueue", "first")
        agent.awaits("enqueue", "second")
    blocker.ends_with_calm_bytes()
    second.await_pause(5).await_events("joined", 2)
    assert len(first.pids("worker")) == len(second.pids("worker")) == 2

    first.ends_with_calm_bytes()
    second.await_events("joined", 4)
    second.ends_with_calm_bytes()


def test_an_urgent_job_takes_one_slot_and_the_other_shrinks_and_grows_back(pool, puppet):
    pool.add(3, policy="priority", grace=0.1)
    patient = pool.start(puppet, pause_before(5), job="patient", workers=3).await_pause(5)
    patient.await_events("joined", 3)
    urgent = pool.start(puppet, pause_before(5), job="urgent", workers=1, priority=5)
    urgent.await_pause(5)
    (eviction,) = pool.audit("evict")
    assert eviction["job"] == "patient" and "job urgent of" in eviction["reason"]
    assert len(patient.pids("worker")) == 2
    urgent.ends_with_calm_bytes()
    patient.await_events("joined", 4)
    patient.ends_with_calm_bytes()
    assert len(patient.events.named("reservation", action="evict")) == 1
    assert not patient.events.named("lost")


@pytest.mark.parametrize("app_on", [data.puppet_on, data.courtiers_on])
def test_a_job_that_loses_every_slot_waits_beyond_its_own_patience(pool, table, puppet, app_on):
    pool.add(1, policy="priority", grace=0.1)
    options = {"workers": 1, "masters": 1, "peer_timeout": 0.5, "give_up_after": 2}
    patient = pool.start(app_on(table), hold("compute", 5, scope="once"), job="patient", **options)
    patient.await_held("compute")
    (master,) = patient.pids("master")
    urgent = pool.start(puppet, pause_before(5), job="urgent", workers=1, priority=1)
    assert "other jobs hold the slots" in patient.await_event("queued")["cause"]
    await_death(master)
    assert [each["kind"] for each in pool.box.status("patient")["findings"]] == ["queued"]
    urgent.ends_with_calm_bytes()
    patient.ends_with_calm_bytes()


def test_fifo_serves_jobs_in_order_whatever_their_priority(pool, puppet):
    (agent,) = pool.add(1, policy="fifo")
    blocker = pool.start(puppet, pause_before(2), job="blocker", workers=1).await_pause(2)
    jobs = []
    for name, priority in (("a", -1), ("b", 9), ("c", 0)):
        jobs.append(pool.start(SHORT, job=name, workers=1, masters=1, priority=priority))
        agent.awaits("enqueue", name)
    for job in (blocker, *jobs):
        job.ends_with_calm_bytes()
    assert [event["job"] for event in pool.audit("launch")] == ["blocker", "a", "b", "c"]


def test_status_shows_agents_slots_and_queues(pool, puppet):
    (wide,) = pool.add(1, "--label", "ssd", "--label", "zone=a", slots=3, cores=1, memory="3GiB")
    (plain,) = pool.add(1, slots=None)
    options = {"workers": 1, "pool_label": "ssd", "memory": "1GiB"}
    running = pool.start(puppet, pause_before(2), job="running", pool_user="ann", **options)
    running.await_pause(2)
    queued = pool.start(SHORT, job="queued", pool_user="bob", priority=-3, **options)
    wide.awaits("enqueue", "queued")

    census = pool.census()
    assert 1 <= census[plain.name]["cores"] <= len(os.sched_getaffinity(0))
    assert census[plain.name]["free"] == census[plain.name]["slots"] <= census[plain.name]["cores"]
    seen = census[wide.name]
    assert (seen["memory_bytes"], seen["free"], seen["labels"]) == (3 << 30, 1, ["ssd", "zone=a"])
    assert [(each["job"], each["slots"], each["pid"]) for each in seen["workers"]] == [
        ("running", 2, running.pids("worker")[0])
    ]
    assert [(each["user"], each["priority"]) for each in seen["queue"]] == [("bob", -3)]
    rows = [line.split() for line in pool.status().exits(0).stdout.splitlines()]
    assert [wide.name, "1", "3", "GiB", "2", "of", "3", "1", "round-robin", "ssd,zone=a"] in rows
    assert [wide.name, "queued", "bob", "-3", "2", "queued"] in [row[:6] for row in rows]
    listed = json.loads(pool.box.command("status", "--json").exits(0).stdout)
    assert {job["job"]: job["on"] for job in listed} == {"running": "pool", "queued": "pool"}

    pool.box.command("cancel", "queued").exits(0)
    queued.exits(3)
    wide.awaits("cancel", "queued")
    assert not queued.events.named("leader")
    assert not plain.log.named("reservation")


def test_a_job_runs_again_after_the_users_state_is_lost(pool, box, puppet):
    pool.add(1)
    pool.start(puppet, workers=1).exits(0)
    box.environment["XDG_STATE_HOME"] = str(box.folder / "a-new-container")
    job = pool.start([*puppet, "--seed", 2], workers=1, overwrite=True).ends_with_calm_bytes()
    assert "another secret holds the name job" in job.stderr


def test_scale_attach_stop_and_run_again(pool, box, puppet):
    (agent,) = pool.add(1, slots=3)
    job = pool.start(puppet, pause_before(5), pause_before(15), workers=1).await_pause(5)
    box.command("scale", "job", 5).exits(0)
    job.await_events("joined", 3)
    box.command("scale", "job", 2).exits(0)
    job.release()
    agent.awaits("end", "job")
    job.await_pause(15)
    assert len(job.pids("worker")) == 2 and not job.events.named("lost")

    second = pool.start(puppet)
    until(lambda: "attaching" in second.stderr, "the second command to attach")
    os.kill(job.pid, signal.SIGINT)
    job.exits(130)
    second.ends_with_calm_bytes()
    assert "resuming" in second.stderr
    assert "finished already" in pool.start(puppet).exits(0).stdout


def test_only_holders_of_the_secret_use_the_pool(pool, box, zookeeper):
    (agent,) = pool.add(1)
    wrong = box.folder / "wrong.secret"
    wrong.write_text("another secret altogether")
    pool.start(SHORT, pool_secret=wrong).exits(2, "pool default has another secret")
    pool.status(pool_secret=wrong).exits(2, "pool default has another secret")
    pool.start_agent(secret_file=wrong).command.exits(2, "pool default has another secret")
    with zookeeper.client() as stranger, pytest.raises(NoAuthError):
        walk(stranger, f"{box.chroot}/bsp/.pools/default")
    assert not agent.log.named("reservation")
    pool.start(SHORT, pool_secret=None, secret_file=pool.secret).ends_with_calm_bytes()
    assert (box.job_folder() / "secret").read_text() != pool.secret.read_text()
    pool.status(pool="typo").exits(2, "there is no pool typo")


def test_a_job_that_cannot_get_a_slot_says_why(pool, puppet):
    def stops(phrase, **options):
        job = pool.start(SHORT, job=f"j{len(pool.box.commands)}", **options)
        return job, phrase

    pool.add(1, memory="1GiB")
    pool.start(puppet, pause_before(2), job="blocker", workers=1).await_pause(2)
    for job, phrase in [
        stops("pool other has no agents", pool="other", start_timeout=3),
        stops("lacks the label gpu", pool_label="gpu", start_timeout=3),
        stops("has no room for --memory 2 GiB", memory="2GiB", start_timeout=3),
        stops("has no room for --threads 4000", threads=4000, start_timeout=3),
        stops("(--queue-timeout): other jobs hold the slots", queue_timeout=3),
    ]:
        job.exits(75, phrase, "the same command resumes")


def test_a_job_waits_for_the_first_agent(pool):
    job = pool.start(SHORT, start_timeout=80)
    assert "has no agents" in job.await_event("queued")["cause"]
    pool.add(1)
    job.ends_with_calm_bytes()


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"pool_secret": None}, "needs --pool-secret"),
        ({"pool_secret": "absent"}, "there is no secret file"),
        ({"zk": None}, "needs --zk"),
        ({"priority": "high"}, "--priority: 'high' is not a whole number"),
        ({"pool": "../job"}, "--pool: '../job' is not"),
        ({"pool_user": "a\nb"}, "--pool-user"),
        ({"detach": True}, "not for a pool"),
        ({"masters": 0}, "needs one"),
        ({"on": None, "env": None}, "--pool-secret needs --on pool"),
    ],
)
def test_a_wrong_job_is_refused(pool, options, phrase):
    pool.start(SHORT, **options).exits(2, phrase)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"cores": 4000}, "--cores: this agent has only"),
        ({"memory": "900000GiB"}, "--memory: this agent has only"),
        ({"memory": "64MiB", "slots": 8}, "too little for 8 slots"),
        ({"policy": "lottery"}, "--policy"),
        ({"label": "a b"}, "--label: 'a b' is not"),
        ({"ports": "7000-7001", "slots": 2}, "needs 3"),
        ({"scratch": "absent"}, "there is no folder"),
        ({"secret_file": "absent"}, "there is no secret file"),
    ],
)
def test_a_wrong_agent_is_refused(pool, options, phrase):
    pool.start_agent(**options).command.exits(2, phrase)


def hiding(folder):
    """A command under which the folder looks empty."""
    script = 'mount -t tmpfs none "$1" && shift && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", folder]


def test_plugins_travel_but_the_output_must_be_shared(pool, box, table, namespace):
    private = box.folder / "private"
    private.mkdir()
    for source in (plugin("puppet"), BSP_RUN.parents[1] / "lib/bsp/liblogreg.so"):
        (private / source.name).write_bytes(source.read_bytes())
    pool.add(1, slots=2, under=hiding(private))
    own = [private / "libpuppet.so", *data.puppet_on(table)[1:]]
    pool.start(own).ends_with_calm_bytes()
    model = pool.start(data.apps_on(table)["logreg"], job="model").exits(0).output
    scoring = ["predict", "--model", model, "--input", table, "--plugin", private / "liblogreg.so"]
    pool.start(scoring, job="scores").ends_with_calm_bytes()
    pool.start(own, job="unseen", output="private/out").exits(2, "storage that all processes share")


def test_agents_of_another_user_need_a_folder_of_their_group(pool, box, table, namespace):
    # It may read all, since the test's folders are private, but write only what its group may.
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    other = ["setpriv", "--reuid=4242", "--regid=4242", "--clear-groups", *reading]
    shared = box.folder / "shared"
    shared.mkdir()
    os.chown(shared, -1, 4242)
    shared.chmod(0o2770)
    agent = pool.start_agent(under=other, events=None, scratch=shared)
    until(lambda: "registered" in agent.command.stderr, "the agent to register")
    app = data.puppet_on(table)
    pool.start(app, job="private", workers=1).exits(2, "cannot write to", "chmod g+ws")
    job = pool.start(app, output="shared/out", workers=1).ends_with_calm_bytes()
    assert (job.output / "part-00000.csv").stat().st_uid == 4242


def test_agents_that_cannot_run_a_job_leave_it_to_one_that_can(pool, box, puppet, namespace):
    private = box.folder / "private"
    private.mkdir()
    pool.add(1)
    blocker = pool.start(puppet, pause_before(2), job="blocker", workers=1).await_pause(2)
    pool.add(1, under=hiding(private))
    job = pool.start(puppet, workers=1, output="private/out")
    assert "does not see" in job.await_event("lost")["cause"]
    job.await_event("queued")
    blocker.ends_with_calm_bytes()
    job.ends_with_calm_bytes()


def test_an_agent_whose_workers_cannot_start_is_named(pool):
    # Of two ports in a row, the agent takes one and the test has the other.
    for _ in range(100):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            agent = pool.start_agent(ports=f"{port - 1}-{port}")
            until(lambda new=agent: new.log.all() or not new.command.is_running(), "the agent")
            if agent.command.is_running():
                pool.start(SHORT).exits(75, f"no agent can run the job; {agent.name}", "listen on")
                return
    pytest.fail("no two ports in a row are free")
