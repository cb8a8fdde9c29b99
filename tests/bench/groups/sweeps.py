"""Many trials as one job, against as many jobs and against GridSearchCV."""

from functools import partial

from groups.models import PACKAGES, SKLEARN
from install import data
from measure import CORES, Group
from report import Row
from training import ours, peer

STRENGTHS = "1e-7,1e-6,1e-5,1e-4,1e-3,1e-2,1e-1,1"
HOLDOUT = 0.2


def swept(app, name, values, **options):
    return ours(
        app, lambda result: result["sweep"]["best"]["score"], sweep=f"{name}={values}", **options
    )


def one_by_one(app, name, values, **options):
    runs = [ours(app, lambda _: 0, **options, **{name: value}) for value in values.split(",")]
    return {"seconds": sum(r["seconds"] for r in runs), "memory": max(r["memory"] for r in runs)}


def contenders(app, name, values, path):
    options = {"input": path, "label": "label", "holdout": HOLDOUT}
    ways = {"sweep": swept, "runs": one_by_one}
    return {way: partial(run, app, name, values, **options) for way, run in ways.items()}


def against_runs(case, found, most_time=None, most_memory=None):
    us, runs = found["sweep"], found["runs"]
    yield Row(case, "seconds", us["seconds"], "one run each", runs["seconds"], most_time)
    yield Row("  peak memory", "bytes", us["memory"], "one run", runs["memory"], most_memory)


def grid(settings):
    rows = settings.rows(1_000_000)
    path = data("dense", rows, 50)
    # With one job, BLAS has the cores.
    searches = {
        f"GridSearchCV, n_jobs={jobs}": partial(
            peer, *SKLEARN, "grid_search", path, STRENGTHS, HOLDOUT, jobs
        )
        for jobs in (1, CORES)
    }
    found = settings.medians(contenders("logreg", "l2", STRENGTHS, path) | searches)
    case = f"8 logreg trials, {rows:,} x 50 CSV"
    yield from against_runs(case, found, 1 / 3, 1.3)
    best = min(searches, key=lambda name: found[name]["seconds"])
    us, them = found["sweep"], found[best]
    yield Row(case, "seconds", us["seconds"], best, them["seconds"], 1 / 3)
    yield Row(
        "  best log-loss, on each one's split", "objective", us["quality"], best, them["quality"]
    )


def shapes(settings):
    for app, name, values, rows, columns in (
        ("logreg", "l2", STRENGTHS, 1000, 50),
        ("logreg", "l2", STRENGTHS, 30_000, 400),
        ("gbdt", "depth", "2,3,4,5", 200_000, 20),
    ):
        path = data("dense", settings.rows(rows), columns)
        case = f"{values.count(',') + 1} {app} trials, {settings.rows(rows):,} x {columns} CSV"
        yield from against_runs(case, settings.medians(contenders(app, name, values, path)))


GRID = Group("a sweep, against as many runs and GridSearchCV", [grid], pypi=PACKAGES)
SHAPES = Group("sweeps of other sizes and apps", [shapes], pypi=PACKAGES)
