"""Work goes on after a limit is changed, a plugin is mended or bsp-run is upgraded."""

import os
import shutil
import signal

import pytest
from harness import data, namespaces
from harness.build import BUILD, plugin
from harness.cues import Cue, hold, pause_before
from harness.released import JOBS, RELEASE, assert_same_result
from harness.sandbox import JOB

COPY = {"job": "copy", "output": "copy", "from": "saved"}


def stop_after_step_9(box, app, **options):
    job = box.start(app, pause_before(10), **options).await_pause(10)
    job.process.send_signal(signal.SIGINT)
    job.exits(130)


def save_step_9(box, app):
    stop_after_step_9(box, app)
    box.command("checkpoint", JOB, "saved").exits(0)


def rebuild(library):
    with library.open("ab") as file:
        file.write(b"rebuilt")


@pytest.mark.parametrize(
    "was, now", [(["--steps", 12], ["--steps", 20]), (["--steps", 12], []), ([], ["--steps", 11])]
)
def test_the_step_limit_may_change(box, puppet, was, now):
    save_step_9(box, puppet + was)
    assert box.start(puppet + now, **COPY).ends_with_calm_bytes().first_step_led() == 9


def test_a_step_limit_that_is_past_is_refused(box, puppet):
    save_step_9(box, puppet)
    box.start([*puppet, "--steps", 9], **COPY).exits(2, "--steps must be at least 11")


def test_a_job_that_failed_at_its_step_limit_goes_past_it(box, puppet):
    box.start([*puppet, "--steps", 9], Cue("throw", "finish")).exits(1)
    box.command("checkpoint", JOB, "saved").exits(0)
    for steps in (9, 15):
        options = COPY | {"output": f"steps-{steps}"}
        job = box.start([*puppet, "--steps", steps], **options).ends_with_calm_bytes()
        assert (job.first_step_led(), job.report["steps"]) == (9, steps)


def test_the_trials_of_a_sweep_all_have_one_limit(box, puppet):
    sweep = [*puppet, "--sweep", "rest=5,20"]
    job = box.start([*sweep, "--steps", 15], hold("compute", 10))
    job.await_event("trial", trial="trial-000", state="done")
    job.await_pause(10)
    box.command("checkpoint", JOB, "saved").exits(0)
    box.start([*sweep, "--steps", 25], **COPY).exits(2, "--steps was 15", "trials have finished")


def test_a_mended_plugin_goes_on_as_the_refusal_says(box, puppet):
    library = box.folder / "libmine.so"
    shutil.copy(puppet[0], library)
    app = [library, *puppet[1:]]
    box.start(app, Cue("throw", "compute", 10), commit="each").exits(1)
    rebuild(library)
    box.start(app).exits(
        2, "plugin has changed", "bsp-run checkpoint job DIR", "--from DIR --fresh"
    )
    box.command("checkpoint", JOB, "saved").exits(0)
    job = box.start(app, fresh=True, **{"from": "saved"}).ends_with_calm_bytes()
    assert job.first_step_led() == 9


def test_a_refusal_says_what_differs(box):
    table = data.write_table(box.folder / "in/a.csv")
    app = data.puppet_on(table.parent)
    save_step_9(box, app)

    def is_refused(words, *phrases):
        assert not box.start(words, **COPY).exits(2, *phrases).output.exists()
        box.start(words).exits(2, "unfinished", "--fresh", *phrases)

    is_refused(["stats", "--input", "in"], "the app was puppet, and is now stats")
    is_refused(
        [*app, "--seed", 2, "--sample", 0.25, "--missing", "x"],
        "--seed was 1, and is now 2",
        "--sample was 0.5, and is now 0.25",
        "--missing was absent, and is now x",
    )
    is_refused([*app, "--sweep", "rest=5,20"], "--sweep was absent, and is now rest=5 rest=20")
    more = data.write_table(box.folder / "in/b.csv")
    is_refused(app, f"{more} is new in the input")
    table.unlink()
    more.rename(table)
    is_refused(app, f"{table} has another size or time")


class TestBuildsOfOnePlugin:
    @pytest.fixture(autouse=True)
    def saved(self, box):
        box.start([plugin("counter"), "--count", 20], Cue("throw", "compute", 10)).exits(1)
        box.command("checkpoint", JOB, "saved").exits(0)

    def test_a_limit_of_the_app_may_only_be_raised(self, box):
        box.start([plugin("counter"), "--count", 5], **COPY).exits(2, "may only be raised")
        job = box.start([plugin("counter"), "--count", 25], **COPY).exits(0)
        assert job.first_step_led() > 0 and job.read_json("result.json")["count"] == 25

    def test_state_may_gain_an_optional_at_its_end(self, box):
        job = box.start([plugin("counter_grown"), "--count", 20], **COPY).exits(0)
        result = job.read_json("result.json")
        assert (result["count"], result["began_here"]) == (20, False)

    def test_another_layout_and_another_default_are_named(self, box):
        box.start([plugin("counter_changed"), "--count", 20], **COPY).exits(
            2, "field 1 of State was uint64, and is now float64", "--stride was 1, and is now 2"
        )


def test_a_stopped_job_of_a_bundled_app_resumes_after_an_upgrade(box, table):
    installed = box.folder / "installed"
    shutil.copytree(BUILD / "lib", installed / "lib", ignore=shutil.ignore_patterns("*.a"))
    shutil.copytree(BUILD / "bin", installed / "bin")
    there = ["sh", "-c", f'shift; exec {installed}/bin/bsp-run "$@"', "sh"]
    app = ["allreduce", "--bytes", 8, "--partitions", 2, "--compute-ms", 1]
    job = box.start([*app, "--steps", 400], under=there, workers=1, commit="each")
    job.await_step(3)
    # With no worker it cannot finish before it is stopped.
    box.command("scale", JOB, 0).exits(0)
    job.process.send_signal(signal.SIGINT)
    job.exits(130)
    rebuild(installed / "lib/bsp/liballreduce.so")
    again = box.start([*app, "--steps", 400], under=there).ends_with_calm_bytes()
    assert again.first_step_led() >= 3 and "another release" in again.stderr


@pytest.fixture
def as_released(box):
    """Runs a command where the release ran, on inputs with the times that they had."""
    if why := namespaces.why_unavailable():
        pytest.skip(why)
    place = box.folder / "mnt"
    shutil.copytree(RELEASE / "inputs", place / "inputs")
    for path in (place / "inputs").iterdir():
        os.utime(path, (JOBS["input_time"], JOBS["input_time"]))
    enter = f'mount --bind {place} /mnt && cd /mnt && exec "$@"'

    def start(name, words, output="out"):
        options = {"from": RELEASE / "checkpoints" / name, "workers": 1, "masters": 1}
        under = ["unshare", "--mount", "sh", "-c", enter, "sh"]
        return box.start(words, under=under, output=box.folder / output, **options)

    return start


@pytest.mark.parametrize("name", JOBS["checkpoints"])
def test_a_released_checkpoint_gives_the_released_result(as_released, name):
    job = as_released(name, JOBS["checkpoints"][name]).exits(0)
    assert job.first_step_led() > 0
    assert_same_result(job.output, RELEASE / "continued" / name)


def test_a_released_checkpoint_takes_another_step_limit(as_released):
    job = as_released("pagerank", [*JOBS["checkpoints"]["pagerank"], "--steps", 40]).exits(0)
    assert job.first_step_led() > 0 and job.report["steps"] == 40


def test_a_released_checkpoint_takes_a_higher_limit_of_the_app(as_released):
    job = as_released("gbdt", [*JOBS["checkpoints"]["gbdt"], "--trees", 23]).exits(0)
    assert job.first_step_led() > 0 and job.read_json("result.json")["rounds"] == 23


def test_a_released_checkpoint_is_refused_to_another_job(box, as_released):
    words = JOBS["checkpoints"]["gbdt"]
    as_released("gbdt", [*words, "--seed", 2]).exits(2, "other options")
    as_released("forest", words).exits(2, "other options")
    os.utime(box.folder / "mnt/inputs/plain.csv")
    as_released("gbdt", words).exits(2, "other input")
