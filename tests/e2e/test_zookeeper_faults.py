"""A job rides out faults of ZooKeeper, and stops resumably if it is gone for good."""

import re

import pytest
from harness import data
from harness.cues import pause_before
from harness.processes import kill
from harness.waiting import until
from harness.zookeeper import Ensemble, Server


def test_an_ensemble_loses_its_leader_and_then_its_quorum(box, puppet):
    with Ensemble.on_loopback(box.folder, size=3) as ensemble:
        app = [*puppet, "--state", "200KiB"]
        job = box.start(app, pause_before(10), pause_before(20), zk=ensemble.address)
        job.await_pause(10)
        first = ensemble.leader()
        job.release()
        first.kill()
        job.await_pause(20)

        second = ensemble.leader()
        second.kill()
        until(lambda: not any(each.mode() for each in ensemble.servers), "the quorum to be lost")
        job.release()
        first.start()
        job.ends_with_calm_bytes()
    assert job.committed_steps() == list(range(1, data.STEPS + 1))
    assert not job.events.named("lost")


def test_every_session_expires(box, puppet, proxy):
    job = box.start(puppet, pause_before(10), pause_before(20), zk=proxy.address + box.chroot)
    job.await_pause(10)
    members = box.run_path() + "/members"
    with box.owner() as client:
        until(lambda: len(client.get_children(members)) == 4, "all processes to register")
        before = set(client.get_children(members))
        proxy.cut()
        job.release()
        until(lambda: not client.get_children(members), "the sessions to expire")
        proxy.mend()
        job.await_pause(20)
        until(lambda: set(client.get_children(members)) == before, "all to register again")
    # The watches are back too, or nobody would find a new leader.
    kill(job.leader())
    job.ends_with_calm_bytes()
    assert len(job.events.named("lost")) == 1


@pytest.mark.parametrize("leg", ["request", "reply"])
@pytest.mark.parametrize(
    "write",
    [
        "create .*/spec",
        "create .*/members/.*",
        "set .*/leader",
        "create .*/layout",
        "create .*/chunks/.*-5-1",
        "create .*/steps/5",
        "create .*/ending",
        "delete .*/layout",
        "create .*/outcome",
    ],
)
def test_a_write_is_lost(box, puppet, proxy, write, leg):
    proxy.trap(write, leg, hang_up=True)
    app = [*puppet, "--state", "100KiB", "--steps", 8]
    job = box.start(app, zk=proxy.address + box.chroot, commit="each").ends_with_calm_bytes()
    assert proxy.sprung.is_set()
    assert job.committed_steps() == list(range(1, 9))
    assert job.report["failovers"] == 0 and not job.events.named("lost")


def test_gone_for_good_every_process_exits_and_the_job_resumes(box, puppet, proxy):
    options = {"zk": proxy.address + box.chroot, "peer_timeout": 0.5, "give_up_after": 2}
    job = box.start(puppet, pause_before(10), **options).await_pause(10)
    words = [*box.join_words("worker"), "--zk", options["zk"]]
    by_hand = box.command(*words)
    job.await_event("joined", pid=by_hand.pid)
    proxy.cut()
    job.exits(75, f"ZooKeeper at {proxy.address}", "resumes")
    # Not "for 60 s", the default: every process must notice the loss, an idle one too.
    assert set(re.findall(r"has not answered for (\S+) s", job.stderr)) == {"2"}
    by_hand.exits(75, "has not answered for 2 s")
    assert not job.pids()
    proxy.mend()
    assert box.start(puppet, **options).ends_with_calm_bytes().first_step_led() == 9


@pytest.fixture
def island(box, namespace):
    """A host with no way out, so no query for a name leaves it, and with its own /etc/hosts."""
    host = namespace("net", "mount")
    host.run("ip", "link", "set", "lo", "up")
    (box.folder / "hosts").write_text("127.0.0.1 localhost\n")
    host.run("mount", "--bind", box.folder / "hosts", "/etc/hosts")
    return host


@pytest.fixture
def island_zookeeper(box, island):
    server = Server(box.folder / "zk", "127.0.0.1", (2181, 0, 0), under=island.enter)
    server.configure(1, peers="")
    server.start()
    yield server
    server.kill()


def start_on(island, box, app, **options):
    return box.start(app, under=island.enter, output=box.folder / "out", **options)


def test_a_name_that_never_resolves_is_reported(box, puppet, island):
    job = start_on(island, box, puppet, zk="zk.invalid", peer_timeout=0.25, give_up_after=1)
    assert not job.exits(75, "zk.invalid").pids()


def test_a_name_that_does_not_resolve_is_passed_over(box, puppet, island, island_zookeeper):
    start_on(island, box, puppet, zk="zk.invalid,127.0.0.1").ends_with_calm_bytes()


def test_a_name_that_resolves_late_is_waited_for(box, puppet, island, island_zookeeper):
    job = start_on(island, box, puppet, zk="zk.invalid")
    job.await_events("started", 4)
    with open(box.folder / "hosts", "a") as hosts:
        hosts.write("127.0.0.1 zk.invalid\n")
    job.ends_with_calm_bytes()


@pytest.mark.parametrize("writer", ["launcher", "leader"])
def test_a_server_that_drops_large_writes_is_named(box, puppet, monkeypatch, writer):
    large = {"launcher": ["--sweep", "seed=1..600", "--steps", 1], "leader": ["--state", "200KiB"]}
    app = [*puppet, *large[writer]]
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Djute.maxbuffer=8000")
    with Ensemble.on_loopback(box.folder) as ensemble:
        job = box.start(app, zk=ensemble.address, commit="each")
        job.exits(75, "jute.maxbuffer")
        if writer == "launcher":
            return
        monkeypatch.delenv("JAVA_TOOL_OPTIONS")
        ensemble.servers[0].kill()
        ensemble.servers[0].start()
        box.start(app, zk=ensemble.address).ends_with_calm_bytes()
