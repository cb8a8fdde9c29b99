"""What it costs to watch a job."""

import contextlib
import math
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from harness import made_up_logs
from harness.build import BSP_RUN
from harness.web import fetch

from jobs import allreduce
from measure import CORES, KIB, MIB, Group, run, size_name
from report import Row

SAMPLE_SECONDS = 1 / 4001
# What a step does for people and not for the job, with all that it calls.
WATCHING = re.compile(
    r"\b(Meter|Timesheet|Accountant|Remarks|Traced|Observers|EventLog)::|Leader::(status|keep_note)"
    r"|StepNote|Counters|take_usage|note_transfer|Connection::trace"
)
# These read the clock to keep accounts, though some readings serve scheduling too.
TIMEKEEPERS = re.compile(r"\b(Worker|Leader)::")
CLOCK = re.compile(r"clock_gettime|::now\b")


def is_watching(stack):
    """`stack` starts at the innermost function."""
    if any(map(WATCHING.search, stack)):
        return True
    readings = [depth for depth, function in enumerate(stack[:-1]) if CLOCK.search(function)]
    return bool(readings and TIMEKEEPERS.search(stack[readings[-1] + 1]))


def profile(pids, seconds):
    """Yields the process, the thread and the stack of each sample."""
    with tempfile.NamedTemporaryFile() as data:
        sampling = ["-e", "cpu-clock", "-c", round(SAMPLE_SECONDS * 1e9), "-m", "32M"]
        targets = ["--call-graph", "dwarf,2048", "-p", ",".join(map(str, pids))]
        run("perf", "record", "-BN", "-o", data.name, *sampling, *targets, "sleep", seconds)
        text = run("perf", "script", "-i", data.name, "--no-inline", "-F", "pid,tid,ip,sym").output
    for sample in text.strip().split("\n\n"):
        who, *frames = sample.splitlines()
        yield *map(int, who.split("/")), [frame.split(maxsplit=1)[1] for frame in frames]


def share_of_a_step(settings):
    """Two runs differ by more than this costs, so it samples the stacks within one.

    What the leader's steps spend on it counts whole. The rest is spread over the cores. That
    includes all that the launcher and the other threads do, although heartbeats and commits are
    needed anyway.
    """
    seconds = settings.pick(2, 0.2)

    def shares(workers, size):
        with allreduce(workers, size) as job:
            job.commit_after(job.wait_for_workers(workers))
            leader, weights = job.leader(), Counter()
            for pid, thread, stack in profile(
                [job.launcher.pid, *job.pids("master"), *job.pids("worker")], seconds
            ):
                if thread != pid or pid == job.launcher.pid or is_watching(stack):
                    weights[1 if thread == leader else 1 / min(workers, CORES)] += 1
        share = sum(weight * count for weight, count in weights.items())
        error = 1.96 * math.sqrt(sum(weight**2 * count for weight, count in weights.items()))
        return {"share": share, "at most": share + error}

    cases = settings.pick([(2, 8), (4, 8), (4, 4 * KIB), (16, 8)], [(2, 8)])
    found = settings.medians({case: partial(shares, *case) for case in cases})
    for (workers, size), samples in found.items():
        case = f"share of a step, {workers} workers, {size_name(size)}"
        share, bound = (samples[key] * SAMPLE_SECONDS / seconds for key in ("share", "at most"))
        yield Row(case, "share", share, most=0.02)
        yield Row("  the upper end of its 95% interval", "share", bound)


@contextlib.contextmanager
def ui():
    """Yields the address of the job's data."""
    command = [BSP_RUN, "ui", "long"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip().replace("/?", "/api/job?")
        finally:
            server.kill()


def a_million_steps_on_256_workers(settings):
    every_step = range(1, made_up_logs.STEPS + 1)
    cases = {
        "as stored": {},
        "a backup in every step": {"late_steps": every_step},
        "every step's metrics": {"logged_steps": every_step},
    }
    folder = Path(os.environ["XDG_STATE_HOME"]) / "bsp-run/jobs/long"

    def wait_for(address):
        began = time.perf_counter()
        status, text = fetch(address)
        if status != 200:
            raise RuntimeError(text)
        return time.perf_counter() - began

    def waits():
        with ui() as address:
            found = {"ui, at first": wait_for(address), "ui, again": wait_for(address)}
        return found | {"status": run(BSP_RUN, "status", "long").seconds}

    for name, shape in settings.pick(cases, {"as stored": {}}).items():
        with allreduce(1, 8, steps=3, job="long", fresh="true") as job:
            job.finish()
        made_up_logs.write_long_job(folder, **shape)
        size = (folder / "events.jsonl").stat().st_size / MIB
        for what, seconds in settings.medians({name: waits})[name].items():
            yield Row(f"{what}: {name}, {size:.0f} MiB", "seconds", seconds, most=2)


GROUP = Group(
    "progress, status and the dashboard",
    [share_of_a_step, a_million_steps_on_256_workers],
    ("linux-perf",),
)
