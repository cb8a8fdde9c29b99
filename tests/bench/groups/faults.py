"""What a crash, a freeze and a straggler cost."""

import os
import random
import signal
import statistics
import tempfile
import time
from functools import partial
from unittest import mock

from harness import processes

from install import DATA_PACKAGES, data, probe_plugin
from jobs import ENDLESS, Job
from measure import Group
from report import Row

WORKERS = 3
PEER_TIMEOUT = 1


def probe(rows, columns, **options):
    return Job(probe_plugin(), input=data("dense", rows, columns), partitions=64, **options)


def tiny_probe(**options):
    return probe(640, 1, **options)


def seconds_to_progress(job, victim, blow):
    """Until a step is committed that was wholly computed after the blow, and is a new one."""
    struck = time.time()
    os.kill(victim, blow)

    def is_progress(commit):
        if commit["metrics"]["began"] < struck:
            return False
        earlier = (other["step"] for other in job.events("committed") if other["time"] < struck)
        return commit["step"] > max(earlier)

    return job.wait_for("committed", is_progress)["time"] - struck


def recovery_times(job, role, blow, count, rest):
    job.commit_after(job.wait_for_workers(WORKERS))
    times = []
    for _ in range(count):
        # The replacement must be ready, and the blow must not keep time with the commits.
        time.sleep(rest * random.uniform(1, 1.2))
        victim = job.leader() if role == "leader" else job.pids("worker")[0]
        times.append(seconds_to_progress(job, victim, blow))
        processes.kill(victim)
        job.wait_for("lost", lambda event, pid=victim: event["pid"] == pid)
    return times


def recovery_rows(case, times, most_median, most_worst):
    yield Row(f"{case}, median", "seconds", statistics.median(times), most=most_median)
    yield Row(f"{case}, worst of {len(times)}", "seconds", max(times), most=most_worst)


def crashes(settings):
    for role in ("leader", "worker"):
        with tiny_probe(workers=WORKERS, steps=ENDLESS) as job:
            count = settings.pick(10 * settings.repeats, 2)
            times = recovery_times(job, role, signal.SIGKILL, count, rest=0.3)
        yield from recovery_rows(f"{role} killed", times, 0.05, 0.25)


def freezes(settings):
    for role in ("leader", "worker"):
        with tiny_probe(workers=WORKERS, steps=ENDLESS, peer_timeout=PEER_TIMEOUT) as job:
            count = settings.pick(2 * settings.repeats, 1)
            times = recovery_times(job, role, signal.SIGSTOP, count, rest=0.5)
        most = PEER_TIMEOUT + 0.1
        yield from recovery_rows(f"{role} frozen, --peer-timeout {PEER_TIMEOUT}", times, most, most)


def crashes_with_input(settings):
    rows = settings.rows(200_000)
    for role, replicas in (("leader", 1), ("worker", 1), ("worker", 2)):
        with probe(rows, 50, workers=WORKERS, steps=ENDLESS, replicas=replicas) as job:
            count = settings.pick(3 * settings.repeats, 1)
            times = recovery_times(job, role, signal.SIGKILL, count, rest=max(1, settings.size))
        must_load = role == "worker" and replicas == 1
        case = f"{role} killed, {rows:,} x 50 CSV, --replicas {replicas}"
        yield from recovery_rows(case, times, *((None, None) if must_load else (0.05, 0.25)))


def straggler(settings):
    results = set()

    def run_job(is_slowed):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
            if is_slowed:
                os.environ["PROBE_SLOW_CLAIM"] = f"{folder}/claim"
            with tiny_probe(
                workers=8, threads=1, compute_ms=5, steps=settings.pick(100, 10)
            ) as job:
                seconds = job.finish()["seconds"]
                results.add(job.result())
            if is_slowed and not os.listdir(folder):
                raise RuntimeError("no worker was slowed")
        return seconds

    found = settings.medians({"slowed": partial(run_job, True), "calm": partial(run_job, False)})
    slowed, calm = found["slowed"]["steps"], found["calm"]["steps"]
    yield Row("one of 8 workers 10 times slower", "seconds", slowed, "calm job", calm, 1.3)
    yield Row("different result.json files in those runs", "count", len(results), most=1)


GROUP = Group(
    "from a crash or a freeze to the next committed step; a straggler",
    [crashes, freezes, crashes_with_input, straggler],
    pypi=DATA_PACKAGES,
)
