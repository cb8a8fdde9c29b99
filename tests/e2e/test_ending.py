"""Whoever comes next completes the end of a job, wherever it was broken off."""

import pytest
from harness import data
from harness.cues import Cue
from harness.processes import freeze, kill, thaw
from harness.waiting import until

# The write of the leader that is stalled at each point.
POINTS = {
    "staged": ("create .*/ending", "request"),
    "about-to-publish": ("create .*/ending", "reply"),
    "published": ("delete .*/layout", "request"),
    "cleaning-up": ("delete .*/layout", "reply"),
    "cleaned-up": ("create .*/outcome", "request"),
}


@pytest.fixture
def app(puppet):
    return [*puppet, "--state", "2MiB", "--steps", 5]


@pytest.fixture
def options(box, app, proxy):
    """Of a job that replaces an older output, which has more part files."""
    box.start([*app, "--partitions", 12], job="older").exits(0)
    return {"zk": proxy.address + box.chroot, "overwrite": True}


@pytest.mark.parametrize("victim", ["leader", "everything"])
@pytest.mark.parametrize("point", POINTS)
def test_a_death_on_the_way(box, app, proxy, options, point, victim):
    proxy.trap(*POINTS[point], hang_up=False)
    job = box.start(app, **options)
    until(proxy.sprung.is_set, f"the leader to be {point}")
    if victim == "leader":
        kill(job.leader())
    else:
        job.kill_everything()
        job = box.start(app, **options)
    job.ends_with_calm_bytes()
    assert "The puppet bows." in job.stdout
    with box.owner() as client:
        assert not client.get_children(f"{box.run_path()}/steps")


def test_a_new_master_ends_a_job_whose_files_are_removed_already(box, proxy):
    # So many files that their list is itself kept in a file.
    for number in range(600):
        data.write_table(box.folder / f"in/{number:0200}.csv", rows=2)
    proxy.trap(*POINTS["cleaned-up"], hang_up=False)
    app = ["stats", "--input", box.folder / "in"]
    job = box.start(app, zk=proxy.address + box.chroot, masters=1, peer_timeout=1)
    until(proxy.sprung.is_set, "the leader to have cleaned up")
    kill(job.leader())
    job.ends_with_calm_bytes()


@pytest.mark.parametrize("point", ["about-to-publish", "cleaning-up"])
def test_a_leader_that_thaws_after_the_end_touches_nothing(box, app, proxy, options, point):
    proxy.trap(*POINTS[point], hang_up=False)
    job = box.start(app, masters=0, peer_timeout=1, **options)
    old = box.command(*box.join_words("master"), "--zk", options["zk"])
    until(proxy.sprung.is_set, f"the leader to be {point}")
    freeze(old.pid)
    box.command(*box.join_words("master"))
    job.ends_with_calm_bytes()

    newer = box.start([*app, "--seed", 2], job="newer", overwrite=True).exits(0)
    thaw(old.pid)
    old.exits(0)
    newer.ends_with_calm_bytes()


def test_a_successor_is_given_time_for_a_long_finish(box, puppet):
    slow = Cue("sleep", "finish", milliseconds=3000)
    job = box.start(puppet, slow, commit="each", peer_timeout=0.5)
    leader = job.await_event("cue", point="finish")["pid"]
    job.await_event("committed", step=data.STEPS)
    kill(leader)
    assert job.ends_with_calm_bytes().report["failovers"] >= 1
