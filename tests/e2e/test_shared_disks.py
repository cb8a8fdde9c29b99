"""Files that are open while a job removes them. `tests/run fuse` runs this where that matters."""

from harness.cues import hold
from harness.job import result_files
from harness.processes import freeze, thaw


def test_a_reader_of_the_old_output_does_not_hold_up_the_new(box, puppet):
    old = box.start([*puppet, "--seed", 2], job="older").exits(0).output / "result.json"
    before = old.read_bytes()
    with open(old, "rb") as reader:
        job = box.start(puppet, overwrite=True).exits(0)
        assert reader.read() == before
    assert old.read_bytes() == box.calm_result(puppet)["result.json"] != before
    assert not job.events.named("lost")
    assert "finished already" in box.start(puppet).exits(0).stdout


def test_a_frozen_standby_does_not_keep_the_job_from_ending(box, puppet):
    job = box.start(puppet, hold("finish"), masters=2)
    leader = job.await_held("finish")
    (standby,) = set(job.pids("master")) - {leader}
    freeze(standby)
    job.ends_with_calm_bytes()


def test_nor_does_a_frozen_leader_that_the_launcher_cannot_kill(box, puppet):
    job = box.start(puppet, hold("compute", 10), masters=0, peer_timeout=1)
    old = box.join("master", job)
    job.await_held("compute")
    freeze(old.pid)
    box.join("master", job)
    job.release()
    assert result_files(job.exits(0).output) == box.calm_result(puppet)
    thaw(old.pid)
    old.exits(0)
    assert "finished already" in box.start(puppet).exits(0).stdout
