"""A pool: how soon a job starts on it, and how well it schedules."""

import contextlib
import json
import secrets
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from harness.build import BSP_RUN, BUILD
from harness.events import EventLog
from harness.waiting import until

from jobs import allreduce, flags, zookeeper
from measure import Group, run
from report import Row

# An idle pool has replaced the processes that the last job took.
IDLE_SECONDS = 0.4


@contextlib.contextmanager
def idle_pool(zk, agents):
    """Yields the options of a job on it."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        secret, log = Path(folder, "secret"), EventLog(Path(folder, "events"))
        secret.write_text(secrets.token_hex(32))
        shared = {"zk": zk, "pool": f"of-{agents}"}
        words = flags(shared | {"secret_file": secret, "events": log.path})
        for _ in range(agents):
            agent = subprocess.Popen([BSP_RUN, "pool", *words], stderr=subprocess.DEVNULL)
            stack.callback(agent.wait)
            stack.callback(agent.terminate)
        until(lambda: len(log.named("registered")) == agents, "the agents to register")
        yield shared | {"on": "pool", "pool_secret": secret}


def start(settings):
    def first_step(**options):
        time.sleep(IDLE_SECONDS)
        with allreduce(2, 8, steps=1, **options) as job:
            job.finish()
            return {"start": job.events("committed")[0]["time"] - job.began}

    with zookeeper() as (zk, _):
        for agents in settings.pick((4, 100), (2,)):
            with idle_pool(zk, agents) as place:
                contenders = {"pool": partial(first_step, **place)}
                contenders["local"] = partial(first_step, zk=zk)
                turns = [settings.medians(contenders) for _ in range(settings.pick(5, 1))]
            pool, local = (
                statistics.median(turn[name]["start"] for turn in turns) for name in contenders
            )
            case = f"command to first commit, {agents} idle agents"
            yield Row(case, "seconds", pool, "--on local --zk", local, most=0.05)


def simulated(settings):
    def simulate(*shape):
        seeds = range(1, settings.repeats + 1)
        runs = [json.loads(run(BUILD / "tests/simulate_pool", s, *shape).output) for s in seeds]
        return {key: statistics.mean(each[key] for each in runs) for key in runs[0]}

    # Sparrow's network, and a switched one on which each job pays for its own connections.
    networks = {"1 ms, open links": (500, "open"), "0.2 ms, dialled": (100, "dial")}
    usual = [(slots, 10, 100, network) for network in networks for slots in (8, 4, 2, 1)]
    others = [(8, 2, 100), (8, 40, 100), (8, 10, 10_000)]
    shapes = usual + [(*shape, "0.2 ms, dialled") for shape in others]
    for slots, workers, milliseconds, network in settings.pick(shapes, shapes[:1]):
        for kind in ("elastic", "tasks"):
            found = simulate(slots, workers, milliseconds, kind, *networks[network])
            case = (
                f"median, {slots} slots, {workers} x {milliseconds} ms, {kind}, {network}"
                f" ({found['probes']:.1f} probes)"
            )
            yield Row(case, "seconds", found["median"], "central", found["ideal_median"], 1.06)


GROUP = Group(
    "a job's start on an idle pool, and 100 simulated agents at 80% load", [start, simulated]
)
