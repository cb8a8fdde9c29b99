"""Counters, messages, observers and the completion hook under faults, and `bsp-run debug`."""

import re
import shutil
import subprocess

import pytest
from harness import data, processes
from harness.build import plugin
from harness.cues import Cue, hold, pause_before
from harness.job import result_files
from harness.sandbox import EMBEDDED, JOB
from harness.waiting import HANG_SECONDS

STEPS = 6
MESSAGES = [(1, None, "hello"), (1, 1, "loaded"), *((step, 2, "even") for step in (2, 4, 6))]
MESSAGES += [(6, None, f"{name} has seen {data.ROWS} rows") for name in ("inner", "outer")]
MESSAGES += [(6, 0, "written")]
COUNTERS = {"inits": 1, "updates": STEPS, "rows": STEPS * data.ROWS}
COUNTERS |= {"rows loaded": data.ROWS, "rows written": data.ROWS}
for who, count in (("outer", 1), ("inner", 1), ("worker", data.PARTITIONS)):
    for when in ("before", "after"):
        COUNTERS |= {f"{who} {when} job": count, f"{who} {when} step": count * STEPS}


@pytest.fixture
def witness(table):
    return [plugin("witness"), "--input", table, "--partitions", data.PARTITIONS, "--steps", STEPS]


def said(log):
    return [(each["step"], each.get("partition"), each["text"]) for each in log.named("message")]


def assert_all_counts_once(job):
    assert job.report["counters"] == COUNTERS
    assert said(job.events) == MESSAGES
    assert said(type(job.events)(job.output / "events.jsonl")) == MESSAGES
    assert job.stderr.count("even") == 3 and "partition 2, step 4: even" in job.stderr
    assert f"rows: {STEPS * data.ROWS}\n" in job.stdout
    for event in job.events.named("committed", counters=bool):
        assert event["counters"]["rows"] == event["step"] * data.ROWS
    assert job.events.named("committed", step=STEPS, counters=bool)


def test_all_counts_once_through_retries_and_deaths(box, witness):
    cues = [
        Cue("throw", "compute", 1, 1, "once"),
        Cue("crash", "compute", 2, 2, "once"),
        Cue("crash", "update", 1, scope="once"),
        Cue("crash", "update", 4, scope="once"),
        Cue("crash", "write", 0, 0, "once"),
        Cue("crash", "finish", scope="once"),
    ]
    job = box.start(witness, *cues, workers=3).ends_with_calm_bytes()
    assert len(job.events.named("cue")) == len(cues)
    assert_all_counts_once(job)


def test_all_counts_once_when_a_backup_answers_too(box, witness):
    job = box.start(witness, hold("compute", 4, 2, "once"), pause_before(6), workers=3, threads=1)
    job.await_event("speculated", step=4)
    job.await_event("committed", step=5)
    assert_all_counts_once(job.ends_with_calm_bytes())


def test_counters_go_on_where_a_stopped_job_left_them(box, witness):
    first = box.start(witness, pause_before(4)).await_pause(4)
    first.kill_everything()
    assert box.start(witness).exits(0).report["counters"] == COUNTERS


def test_the_completion_hook_runs_again_until_it_has_returned(box, witness):
    log = box.folder / "log"
    app = [*witness, "--log", log]
    job = box.start(app, Cue("throw", "completed"))
    job.exits(1, "the output is complete", "a string has snapped")
    assert (job.output / "_SUCCESS").exists() and "completed" not in log.read_text()

    log.unlink()
    job = box.start(app, Cue("crash", "completed", scope="once")).exits(0)
    steps = [line for line in log.read_text().splitlines() if "job" not in line]
    assert steps == [f"completed {job.read_json('result.json')['total']}"]
    assert "finished already" in box.start(app).exits(0).stdout
    assert log.read_text().count("completed") == 1


def test_a_completion_hook_that_hangs_meets_the_step_timeout(box, witness):
    box.start(witness, hold("completed"), step_timeout=1).exits(1, "completed()", "--step-timeout")


def under_gdb(box, job):
    """Runs the command that the job has printed, in a shell, and then asks for a backtrace."""
    (command,) = re.findall(r"To debug it: gdb (.*)", job.exits(1).stderr)
    command = command.replace(" --args ", " -ex bt --args ", 1)
    finished = subprocess.run(
        f"gdb -nx -batch {command}",
        shell=True,
        cwd=box.folder,
        env=box.environment | {"DEBUGINFOD_URLS": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=HANG_SECONDS,
    )
    return finished.stdout


def test_the_printed_command_repeats_a_crash_under_gdb(box, witness):
    log = box.folder / "it's a $log"
    job = box.start([*witness, "--bug", "compute", "--log", log], zk=EMBEDDED, job=None)
    job.exits(1, "--step 4 --partition 2")
    log.unlink()
    session = under_gdb(box, job)
    assert "starting from step 3" in session and "SIGSEGV" in session
    assert re.search(r"#0 .*weigh_wrongly", session), session
    assert [line for line in log.read_text().splitlines() if line.startswith("partition")] == [
        "partition 2 before job 0",
        "partition 2 before step 4",
    ]


@pytest.mark.parametrize(
    "bug, frames",
    # With line tables, as in a sanitized build, gdb names the file and not the class.
    [
        ("throw", r"#0 .*__cxa_throw.*\n#1 .*(Witness|witness\.cc)"),
        ("update", "#0 .*weigh_wrongly"),
    ],
)
def test_it_also_finds_a_throw_and_a_crash_of_the_master(box, witness, bug, frames):
    session = under_gdb(box, box.start([*witness, "--bug", bug]))
    assert re.search(frames, session), session


def test_a_whole_job_in_one_process_has_the_same_bytes(box, puppet):
    (box.folder / "empty").mkdir()
    without_java = {"PATH": str(box.folder / "empty"), "JAVA_HOME": str(box.folder / "empty")}
    words = ["debug", "--into", "here", *puppet, "--workers", 5]
    assert "The puppet bows." in box.command(*words, variables=without_java).exits(0).stdout
    assert result_files(box.folder / "here") == box.calm_result(puppet)
    box.command(*words).exits(2, "not empty")


def test_debugging_calls_the_completion_hook_only_on_request(box, witness):
    log = box.folder / "log"
    box.command("debug", *witness, "--log", log).exits(0, "partition 2, step 4: even")
    assert "completed" not in log.read_text()
    box.command("debug", "--completed", *witness, "--log", log).exits(0)
    assert "completed" in log.read_text()


def test_a_rebuilt_plugin_goes_on_from_a_commit_or_a_checkpoint(box, puppet):
    library = box.folder / "libmine.so"
    shutil.copy(puppet[0], library)
    app = [library, *puppet[1:], "--state", "2MiB"]
    job = box.start(app, pause_before(8), commit="each").await_pause(8)
    box.command("checkpoint", JOB, "saved").exits(0)
    processes.kill(job.pid, *job.pids())
    with library.open("ab") as file:
        file.write(b"rebuilt")

    box.command("debug", "--into", "a", *app, "--job", JOB).exits(0, "from step 7", "has changed")
    box.command("debug", "--into", "b", *app, "--from", "saved").exits(0)
    calm = box.calm_result([*puppet, "--state", "2MiB"])
    assert result_files(box.folder / "a") == result_files(box.folder / "b") == calm

    box.command("debug", "--step", 7, "--partition", 1, *app, "--job", JOB).exits(0, "from step 6")
    replayed = box.command("debug", "--partition", 1, *app, "--from", "saved").exits(0)
    assert "Partition 1 has answered step 8" in replayed.stdout
    box.command("debug", "--step", 3, *app, "--from", "saved").exits(2, "goes on with step 8")
    box.command("debug", *app, "--from", "saved", "--seed", 2).exits(2, "--seed was 1")
    box.command("debug", "--step", 40, *app).exits(2, "ends with step 30")
