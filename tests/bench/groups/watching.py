"""What it costs to watch a job."""

import contextlib
import math
import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from harness import made_up_logs
from harness.build import BSP_RUN
from harness.web import fetch

from jobs import allreduce
from measure import CORES, KIB, MIB, Group, cpu_seconds, run, size_name
from report import Row
from stacks import sampling

# What a step does for people and not for the job, with all that it calls.
WATCHING = re.compile(
    r"\b(Meter|Timesheet|Accountant|Remarks|Traced|Observers|EventLog)::|Leader::(status|keep_note)"
    r"|StepNote|Counters|(take|is)_usage|note_transfer|Connection::trace"
)
# Their readings of the clock count. Worker::perform needs its own to choose a thread for the work.
TIMEKEEPERS = re.compile(r"\b(Leader::|Worker::(?!perform))")
CLOCK = re.compile(r"::now$")


def is_watching(stack):
    """`stack` starts at the innermost function."""
    # Without their parameters, among which are the names of these classes.
    stack = [name.replace("(anonymous namespace)", "").partition("(")[0] for name in stack]
    if any(map(WATCHING.search, stack)):
        return True
    readings = [depth for depth, function in enumerate(stack[:-1]) if CLOCK.search(function)]
    return bool(readings and TIMEKEEPERS.search(stack[readings[-1] + 1]))


def main_thread_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def cost_in(job, sampler, workers, window):
    """Returns shares of the steps' time.

    What the leader's steps spend on watching counts whole, and the rest is spread over the cores.
    That includes all the CPU time of the launcher and of other threads than the steps', although
    their heartbeats and commits are needed anyway.
    """
    members = [*job.pids("master"), *job.pids("worker")]

    def readings():
        whole = sum(map(cpu_seconds, [job.launcher.pid, *members]))
        return whole, {pid: (main_thread_seconds(pid), sampler.count(pid)) for pid in members}

    whole_before, before = readings()
    time.sleep(window)
    whole_after, after = readings()
    spread = 1 / min(workers, CORES)
    aside = whole = whole_after - whole_before
    cost = variance = 0
    for pid in members:
        seconds = after[pid][0] - before[pid][0]
        aside -= seconds
        stacks = sampler.stacks(pid, before[pid][1], after[pid][1])
        weight = (1 if pid == job.leader() else spread) * seconds / max(len(stacks), 1)
        hits = sum(map(is_watching, stacks))
        cost += weight * hits
        variance += weight**2 * hits
    if cost == 0 and window > 1:
        raise RuntimeError("no sample has a function that is known for watching")
    # No more than the time that has passed, and as much unless others have had the cores.
    steps_seconds = whole / CORES
    cost += spread * aside
    seconds = {"all": cost, "aside": spread * aside, "bound": cost + 1.96 * math.sqrt(variance)}
    shares = {name: each / steps_seconds for name, each in seconds.items()}
    return shares | {"lost": 1 - steps_seconds / window}


def share_of_a_step(settings):
    """Two runs differ by more than this costs, so it samples the stacks within one."""

    def figures(workers, size):
        with sampling() as sampler, allreduce(workers, size) as job:
            job.commit_after(job.wait_for_workers(workers))
            return cost_in(job, sampler, workers, settings.pick(10, 0.2))

    cases = settings.pick([(2, 8), (4, 8), (4, 4 * KIB), (16, 8)], [(2, 8)])
    medians = settings.medians({case: partial(figures, *case) for case in cases})
    for (workers, size), found in medians.items():
        case = f"share of a step, {workers} workers, {size_name(size)}"
        yield Row(case, "share", found["all"], most=0.02)
        yield Row("  of it, the launcher and other threads", "share", found["aside"])
        yield Row("  the upper end of its 95% interval", "share", found["bound"])
        yield Row("  cores that the job did not get, which raises it", "share", found["lost"])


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
)
