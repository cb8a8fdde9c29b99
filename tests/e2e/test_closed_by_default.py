"""Without the job's secret, its znodes and its ports give nothing."""

import contextlib
import random
import socket
import stat
import struct

import pytest
from harness.cues import pause_before
from harness.processes import command_line, kill, listening, open_files, resident_bytes
from harness.sandbox import EMBEDDED
from harness.waiting import HANG_SECONDS, until
from harness.zookeeper import credential, reserve_port, walk
from kazoo.exceptions import NoAuthError, NotEmptyError
from kazoo.security import OPEN_ACL_UNSAFE

OTHER_SECRET = b"the secret of another job"


def prefix(header_size, payload_size):
    return struct.pack("<IQ", header_size, payload_size)


CHALLENGE_BYTES = len(prefix(0, 0)) + 32
BAD_FRAMES = {
    "garbage": random.Random(1).randbytes(100_000),
    "http": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "huge header": prefix(2**32 - 1, 0),
    "huge payload": prefix(64, 2**30),
    "size that wraps": prefix(64, 2**64 - 64),
    "empty": prefix(0, 0),
    "no proof": prefix(32, 0) + bytes(32),
    "wrong proof": prefix(64, 0) + bytes(64),
}


def connect(place):
    return socket.create_connection(place, timeout=HANG_SECONDS)


def read_until_dropped(link):
    received = b""
    with link, contextlib.suppress(ConnectionError):
        while chunk := link.recv(4096):
            received += chunk
    return received


@pytest.fixture
def paused(box, puppet):
    job = box.start([*puppet, "--state", "200KiB"], pause_before(10)).await_pause(10)
    job.await_events("joined", 2)
    for master in job.pids("master"):
        until(lambda pid=master: len(listening(pid)) == 2, "a master to listen")
    return job


def ports_of(job):
    return [place for pid in job.pids() for place in listening(pid)]


def assert_undisturbed(job):
    assert not job.ends_with_calm_bytes().events.named("lost")
    assert (job.report["failovers"], job.report["workers_lost"]) == (0, 0)


@pytest.mark.parametrize("digest", [None, credential(OTHER_SECRET)], ids=["none", "another"])
def test_a_stranger_can_read_change_and_delete_no_znode(box, paused, digest):
    root = box.run_path().rpartition("/")[0]
    with box.owner() as owner, box.zookeeper.client(digest) as stranger:
        paths = walk(owner, root)
        assert {"spec", "leader", "layout", "9"} <= {path.split("/")[-1] for path in paths}
        for path in paths:
            for attempt, *arguments in [
                (stranger.get, path),
                (stranger.get_children, path),
                (stranger.set, path, b"changed"),
                (stranger.set_acls, path, OPEN_ACL_UNSAFE),
                (stranger.create, f"{path}/planted"),
            ]:
                with pytest.raises(NoAuthError):
                    attempt(*arguments)
            # Deleting is the parent's to allow, and all jobs share the root's parent.
            with pytest.raises(NotEmptyError if path == root else NoAuthError):
                stranger.delete(path)
    assert_undisturbed(paused)


def test_a_process_or_launcher_with_another_secret_is_refused(box, puppet, paused):
    secret = box.folder / "other-secret"
    secret.write_bytes(OTHER_SECRET)
    for role in ("worker", "master"):
        box.command(*box.join_words(role), "--secret-file", secret).exits(2, "another secret")
    box.environment["XDG_STATE_HOME"] = str(box.folder / "another-user")
    box.start(puppet, output="elsewhere", secret_file=secret).exits(2, "another secret")
    box.environment["XDG_STATE_HOME"] = str(box.folder / "a-third-user")
    assert box.start(puppet, output="beside").ends_with_calm_bytes().first_step_led() == 0
    assert_undisturbed(paused)


def test_the_secret_stays_private(box, puppet):
    secret = box.folder / "secret"
    secret.write_text("correct horse battery\n")
    job = box.start(puppet, pause_before(10), secret_file=secret).await_pause(10)
    with box.zookeeper.client(credential(secret.read_bytes())) as client:
        assert not any(b"horse" in (client.get(p)[0] or b"") for p in walk(client, box.run_path()))
    assert not any("horse" in word for pid in job.pids() for word in command_line(pid))
    assert stat.S_IMODE(box.job_folder().stat().st_mode) == 0o700
    assert stat.S_IMODE((box.job_folder() / "secret").stat().st_mode) == 0o600
    job.ends_with_calm_bytes()
    assert not any(b"horse" in path.read_bytes() for path in job.output.iterdir())


def test_every_process_listens_on_loopback_alone(box, puppet):
    job = box.start(puppet, pause_before(10), zk=EMBEDDED).await_pause(10)
    assert listening(job.leader()) and listening(*job.pids("zookeeper"))
    assert {address for address, _ in ports_of(job) + listening(job.pid)} == {"127.0.0.1"}


def test_ports_are_taken_from_the_given_range(box, puppet):
    with reserve_port() as reservation:
        first = min(reservation.getsockname()[1], 65_000)
    job = box.start(puppet, pause_before(10), ports=f"{first}-{first + 50}").await_pause(10)
    assert listening(job.leader())
    assert all(first <= port <= first + 50 for _, port in ports_of(job))


def test_bad_frames_get_nothing_but_the_challenge(paused):
    for place in ports_of(paused):
        for name, frame in BAD_FRAMES.items():
            link = connect(place)
            with contextlib.suppress(ConnectionError):
                link.sendall(frame)
            assert len(read_until_dropped(link)) <= CHALLENGE_BYTES, name
        for truncated in (prefix(64, 0)[:5], prefix(64, 0) + bytes(10)):
            link = connect(place)
            link.sendall(truncated)
            link.shutdown(socket.SHUT_WR)
            assert len(read_until_dropped(link)) <= CHALLENGE_BYTES
    assert_undisturbed(paused)


def test_idle_connections_cost_little_and_are_dropped(paused):
    leader = paused.leader()
    memory, descriptors = resident_bytes(leader), len(open_files(leader))
    links = [connect(place) for place in listening(leader) for _ in range(400)]
    for link in links[::2]:
        with contextlib.suppress(ConnectionError):
            link.sendall(prefix(64, 0))
    # A process with the secret still gets in.
    kill(paused.pids("worker")[0])
    paused.await_events("joined", 3)
    assert resident_bytes(leader) - memory < 64 * 2**20
    assert all(len(read_until_dropped(link)) <= CHALLENGE_BYTES for link in links)
    until(lambda: len(open_files(leader)) <= descriptors + 2, "the descriptors to be closed")
    assert paused.ends_with_calm_bytes().report["failovers"] == 0


def test_checkpoints_are_private(box, puppet):
    job = box.start(puppet, pause_before(2), checkpoints="kept").await_pause(2)
    folders = [*(job.output / "_bsp").iterdir(), *(box.folder / "kept").iterdir()]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700, 0o700]


def test_a_spec_without_the_secrets_seal_is_not_run(box, puppet):
    job = box.start(puppet, pause_before(2)).await_pause(2)
    spec = f"{box.run_path()}/spec"
    with box.owner() as client:
        client.set(spec, client.get(spec)[0].replace(b"libpuppet", b"libforged"))
    box.join("worker", job).exits(2, "not written with this job's secret")


def test_a_job_znode_that_a_stranger_made_is_not_used(box, puppet):
    with box.zookeeper.client(credential(OTHER_SECRET)) as stranger:
        stranger.create(f"{box.chroot}/bsp/job", acl=OPEN_ACL_UNSAFE, makepath=True)
        (box.folder / "secret").write_text("correct horse battery")
        box.start(puppet, secret_file="secret").exits(2, "belongs to somebody else")
        box.environment["XDG_STATE_HOME"] = str(box.folder / "another-user")
        box.start(puppet).ends_with_calm_bytes()
        assert not stranger.get_children(f"{box.chroot}/bsp/job")
