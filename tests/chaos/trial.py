"""Jobs of several kinds, one after another, until they have taken enough faults."""

import contextlib
import itertools
import random
import shutil
import time
from collections import Counter

from cluster import Cluster
from faults import Saboteur
from harness import data
from harness.sandbox import Sandbox
from harness.zookeeper import Ensemble, Server
from network import Network

# So that a short trial sees every kind of job.
LEAST_JOBS = 20
# These jobs take no fault until they send from worker to worker, so that the faults meet that path.
ROUTES = {"large arrays": {"chain", "slices"}, "large sums in order": {"slices"}}


def jobs_on(table):
    """By name: the app's words, and --commit. They are short, so that faults meet their ends."""
    puppet = data.puppet_on(table)
    apps = data.apps_on(table)
    allreduce = ["allreduce", "--partitions", 11]
    kmeans = ["kmeans", "--input", table, "--partitions", 13, "--k", 200, "--iterations", 60]
    gbdt = ["gbdt", "--input", table, "--partitions", 11, "--label", "label", "--trees", 10]
    graph = data.graph_apps_on(data.write_graph(table.with_name("edges.txt"), edges=20_000))
    two_at_once = ["--trials-at-once", 2]
    pruning = ["--sweep", "learning-rate=0.3,0.2,0.01,0.5", "--folds", 2, "--prune-after", 2]
    return {
        "small state": ([*puppet, "--steps", 600], "trailing"),
        "large arrays": ([*allreduce, "--bytes", "4MiB", "--steps", 40], "each"),
        "large sums in order": ([*puppet, "--steps", 60, "--array", "1MiB"], "each"),
        "state in chunks": ([*puppet, "--steps", 80, "--state", "200KiB"], "each"),
        "no input": ([*allreduce, "--compute-ms", 0.5, "--steps", 400], "trailing"),
        "state in files": ([*puppet, "--steps", 50, "--state", "2MiB"], "each"),
        "kmeans": (kmeans, "each"),
        "mail": ([*data.courtiers_on(table), "--steps", 80, "--letter", "100KiB"], "each"),
        "shards": ([*data.courtiers_on(table), "--steps", 400, "--shard", "256KiB"], "trailing"),
        "fm": ([*apps["fm"], "--batch", 1000, "--early-stopping", 3], "each"),
        **{app: (apps[app], "each") for app in ("stats", "linreg", "logreg", "mlp", "gbdt")},
        "pagerank": ([*graph["pagerank"], "--iterations", 300], "trailing"),
        "sssp": (graph["sssp"], "each"),
        "sweep": ([*puppet, "--steps", 40, "--sweep", "seed=1..5", *two_at_once], "each"),
        "pruned sweep": ([*gbdt, *pruning, *two_at_once], "trailing"),
        "stateful sweep": (
            [*graph["pagerank"], "--sweep", "damping=0.5,0.7,0.85", *two_at_once],
            "each",
        ),
    }


class Trial:
    def __init__(self, folder, seed):
        self._folder = folder
        self._draw = random.Random(seed)
        self.dealt = Counter()
        self.jobs = 0

    def run(self, faults):
        with contextlib.ExitStack() as stack:
            network = stack.enter_context(contextlib.closing(Network()))
            servers = [
                Server(self._folder / host.name, host.address, (2181, 2888, 3888), host.enter)
                for host in network.add_hosts("zk", 3)
            ]
            hosts = network.add_hosts("master", 3), network.add_hosts("worker", 3)
            ensemble = stack.enter_context(Ensemble(servers))
            saboteur = Saboteur(self._draw, network, ensemble, self._log)
            jobs = jobs_on(data.write_table(self._folder / "rows.csv", rows=20_000))
            share = max(1, faults // LEAST_JOBS)
            for name in itertools.cycle(jobs):
                if self.dealt.total() >= faults:
                    return
                ensemble.await_serving()
                box = Sandbox(self._folder / f"job-{self.jobs + 1}", ensemble)
                self._log(f"{box.folder.name}: {name}")
                with contextlib.closing(box):
                    saboteur.cluster = Cluster(box, *jobs[name], *hosts)
                    saboteur.cluster.await_routes(ROUTES.get(name, set()))
                    self._torment(saboteur, min(faults, self.dealt.total() + share))
                shutil.rmtree(box.folder)
                self.jobs += 1
                print(
                    f"job {self.jobs} ({name}): the same bytes after "
                    f"{saboteur.cluster.terms()} election(s); {self.dealt.total()} faults so far"
                )

    def _torment(self, saboteur, until_total):
        cluster = saboteur.cluster
        # Half of the jobs take their first fault while they start and load.
        if self._draw.random() < 0.5:
            cluster.await_progress()
        while self.dealt.total() < until_total and not cluster.is_over():
            self.dealt.update(saboteur.strike())
            cluster.await_progress()
            self._log(f"  healed; at step {cluster.step()}")
        cluster.await_end()
        self._log("the launcher has ended")
        cluster.assert_ended_well()

    def _log(self, line):
        with open(self._folder / "faults.log", "a") as log:
            print(f"{time.time():.3f} {line}", file=log)
