"""A command may always be run again: it attaches, resumes, finds its output, or refuses."""

import fcntl
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import data
from harness.cues import Cue, hold, pause_before
from harness.job import result_files
from harness.processes import freeze
from harness.sandbox import EMBEDDED
from harness.waiting import until


def snapshot(folder):
    return {f.name: (f.read_bytes(), f.stat().st_mtime_ns) for f in folder.iterdir() if f.is_file()}


def interrupt_after_step_9(box, app, **options):
    job = box.start(app, pause_before(10), **options).await_pause(10)
    job.process.send_signal(signal.SIGINT)
    return job.exits(130)


@pytest.fixture
def own_puppet(box, puppet):
    """With a plugin and an input that the test may change."""
    library = shutil.copy(puppet[0], box.folder / "libown.so")
    return [library, *data.puppet_on(data.write_table(box.folder / "own.csv"))[1:]]


def grow(path, addition):
    before = path.stat()
    path.write_bytes(path.read_bytes() + addition)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


# Each alters the files of own_puppet, or returns more options.
CHANGES = {
    "option": lambda folder: ["--sample", 0.25],
    "seed": lambda folder: ["--seed", 2],
    "partitions": lambda folder: ["--partitions", 5],
    "input-size": lambda folder: grow(folder / "own.csv", b"1,2,3,0\n"),
    "input-time": lambda folder: os.utime(folder / "own.csv", (1, 1)),
    "plugin": lambda folder: grow(folder / "libown.so", b"\0"),
}


def test_finished_output_is_found_and_left_alone(box, puppet):
    before = snapshot(box.start(puppet).exits(0).output)
    again = box.start(puppet, workers=5, threads=2, memory="1GiB", peer_timeout=9).exits(0)
    assert "finished already" in again.stdout and not again.events.named("started")
    assert snapshot(again.output) == before


def test_finished_output_is_found_without_the_users_state(box, puppet):
    box.start(puppet).exits(0)
    shutil.rmtree(box.folder / "state")
    assert "finished already" in box.start(puppet).exits(0).stdout


def test_output_with_a_file_missing_is_made_again(box, puppet):
    (box.start(puppet).exits(0).output / "result.json").unlink()
    box.start(puppet).ends_with_calm_bytes()


def test_workers_threads_memory_and_timeouts_may_differ_on_resuming(box, puppet):
    interrupt_after_step_9(box, puppet, job=None)
    job = box.start(puppet, job=None, workers=5, threads=2, memory="1GiB", peer_timeout=9)
    assert job.ends_with_calm_bytes().first_step_led() == 9
    assert "resuming" in job.stderr


def test_a_failed_job_resumes(box, puppet):
    box.start(puppet, Cue("throw", "compute", 10), commit="each").exits(1)
    assert box.start(puppet).ends_with_calm_bytes().first_step_led() == 9


def test_a_second_launcher_attaches(box, puppet):
    first = box.start(puppet, pause_before(10)).await_pause(10)
    second = box.start(puppet)
    second.await_event("committed", step=9)
    first.ends_with_calm_bytes()
    second.exits(0, "attaching")
    assert second.stdout == first.stdout
    assert second.events.named("started") == first.events.named("started")


def test_an_attached_launcher_takes_over_from_a_killed_one(box, puppet):
    first = box.start(puppet, pause_before(10), zk=EMBEDDED).await_pause(10)
    second = box.start(puppet, zk=EMBEDDED)
    second.await_event("committed", step=9)
    first.process.kill()
    second.ends_with_calm_bytes().exits(0, "attaching", "resuming")


def test_launchers_that_start_at_once_run_the_job_once(box, puppet):
    jobs = [box.start(puppet, pause_before(10)) for _ in range(4)]
    until(lambda: all(job.stderr for job in jobs), "every launcher to say what it does")
    assert sum("starting job" in job.stderr for job in jobs) == 1
    assert sum("attaching" in job.stderr for job in jobs) == 3
    for job in jobs:
        job.release()
    for job in jobs:
        job.exits(0)
    assert result_files(jobs[0].output) == box.calm_result(puppet)


def test_a_running_jobs_name_and_output_are_refused_to_others(box, puppet):
    first = box.start(puppet, pause_before(10)).await_pause(10)
    box.start([*puppet, "--seed", 2], fresh=True, overwrite=True).exits(2, "is running")
    box.start(puppet, job="other").exits(2, "another job is writing")
    first.ends_with_calm_bytes()


@pytest.mark.parametrize("change", CHANGES)
def test_another_fingerprint_never_resumes(box, own_puppet, change):
    interrupt_after_step_9(box, own_puppet)
    changed = own_puppet + (CHANGES[change](box.folder) or [])
    box.start(changed).exits(2, "unfinished", "--fresh")
    box.start(changed, overwrite=True).exits(2, "--fresh")
    assert box.start(changed, fresh=True).ends_with_calm_bytes().first_step_led() == 0


def test_a_refusal_leaves_the_old_state_usable(box, puppet):
    interrupt_after_step_9(box, puppet)
    box.start([*puppet, "--seed", 2]).exits(2)
    assert box.start(puppet).ends_with_calm_bytes().first_step_led() == 9


def test_fresh_starts_the_same_job_over_and_removes_the_old_run(box, puppet):
    interrupt_after_step_9(box, puppet)
    old_run = box.run_path()
    assert box.start(puppet, fresh=True).ends_with_calm_bytes().first_step_led() == 0
    with box.owner() as client:
        assert not client.exists(old_run)


@pytest.mark.parametrize("change", CHANGES)
def test_another_jobs_output_is_replaced_only_with_overwrite(box, own_puppet, change):
    before = snapshot(box.start(own_puppet).exits(0).output)
    changed = own_puppet + (CHANGES[change](box.folder) or [])
    box.start(changed).exits(2, "--overwrite")
    refused = box.start(changed, fresh=True).exits(2, "--overwrite")
    assert snapshot(refused.output) == before
    assert box.start(changed, overwrite=True).ends_with_calm_bytes().first_step_led() == 0


def test_the_old_output_stays_until_the_new_is_wholly_staged(box, puppet):
    before = snapshot(box.start(puppet).exits(0).output)
    other = [*puppet, "--partitions", 3]
    failed = box.start(other, Cue("throw", "finish"), overwrite=True).exits(1)
    assert snapshot(failed.output) == before
    job = box.start(other, hold("finish"), overwrite=True)
    job.await_held("finish")
    assert snapshot(job.output) == before
    job.ends_with_calm_bytes()


@pytest.mark.parametrize(
    "name", ["notes.txt", "result.json", "_SUCCESS", "events.jsonl", "report.html"]
)
def test_a_folder_with_someone_elses_file_is_refused(box, puppet, name):
    output = box.folder / "out"
    output.mkdir()
    (output / name).write_text("mine")
    box.start(puppet, overwrite=True, fresh=True).exits(2, name, "did not write")
    assert {path.name: path.read_text() for path in output.iterdir()} == {name: "mine"}


def test_a_file_put_beside_our_output_is_never_deleted(box, puppet):
    output = box.start(puppet).exits(0).output
    (output / "notes.txt").write_text("mine")
    before = snapshot(output)
    box.start(puppet).exits(0)
    box.start([*puppet, "--seed", 2], overwrite=True).exits(2, "notes.txt")
    assert snapshot(output) == before


def test_a_job_name_is_used_again_with_other_options(box, puppet):
    box.start(puppet).exits(0)
    job = box.start([*puppet, "--sample", 0.25], output="second").ends_with_calm_bytes()
    assert job.first_step_led() == 0


def test_an_edited_result_is_replaced_only_with_overwrite(box, puppet):
    result = box.start(puppet).exits(0).output / "result.json"
    result.write_text("mine now")
    box.start(puppet).exits(2, "result.json", "--overwrite")
    assert result.read_text() == "mine now"
    box.start(puppet, overwrite=True).ends_with_calm_bytes()


def test_a_file_put_in_the_way_of_the_output_is_kept(box, puppet):
    job = box.start(puppet, pause_before(10)).await_pause(10)
    (job.output / "result.json").write_text("mine")
    job.release()
    job.exits(75, "result.json")
    assert (job.output / "result.json").read_text() == "mine"
    (job.output / "result.json").unlink()
    box.start(puppet).ends_with_calm_bytes()


@pytest.mark.parametrize("output_is_removed", [False, True])
def test_a_run_that_was_done_when_its_launcher_died(box, puppet, output_is_removed):
    job = box.start(puppet, hold("finish"))
    job.await_held("finish")
    outcome = f"{box.run_path()}/outcome"
    freeze(job.pid)
    job.release()
    with box.owner() as client:
        until(lambda: client.exists(outcome), "the outcome")
    job.kill_everything()
    if output_is_removed:
        shutil.rmtree(job.output)
    box.start(puppet).ends_with_calm_bytes()


def test_a_command_that_holds_the_job_is_not_taken_for_its_launcher(box, puppet):
    shutil.rmtree(box.start(puppet).exits(0).output)
    with open(box.job_folder() / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        again = box.start(puppet)
        waiter = re.compile(rf"-> FLOCK +\w+ +WRITE +{again.pid} ")
        until(lambda: waiter.search(Path("/proc/locks").read_text()), "the launcher to wait")
    again.ends_with_calm_bytes()


def test_a_glob_that_would_match_the_output_is_refused(box):
    (box.folder / "all").mkdir()
    data.write_table(box.folder / "all/rows.csv")
    box.start(["stats", "--input", "all/*"], output="all/out").exits(2, "inside --input")
    box.start(["stats", "--input", "all/*.csv"], output="all/out").exits(0)


def test_a_job_on_a_shared_zookeeper_outlives_the_loss_of_the_users_state(box, puppet):
    interrupt_after_step_9(box, puppet)
    for night in (2, 3):
        shutil.rmtree(box.folder / "state")
        app = [*puppet, "--seed", night]
        interrupt_after_step_9(box, app, overwrite=True)
        assert box.start(app, overwrite=True).ends_with_calm_bytes().first_step_led() == 9
    with box.owner() as client:
        names = client.get_children(f"{box.chroot}/bsp")
    assert [name for name in names if name.startswith("job")] == ["job"]
