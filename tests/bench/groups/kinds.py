"""logreg and kmeans on many classes, on documents and on categories; and random forests."""

import tempfile
from functools import partial
from operator import itemgetter

from install import DATA_PACKAGES, PEERS, PYTHON, data
from measure import Group, run
from training import SAME_OBJECTIVE, compare, ours, peer

SKLEARN = (PYTHON, PEERS / "sklearn_kinds.py")
TOPICS, ROUNDS = 20, 20


def documents(settings):
    rows = settings.rows(50_000)
    return f"{rows:,} documents of 100 words", data("documents", rows, 100)


def against_logistic_regression(settings, case, path, **options):
    """The peer's model is scored outside of its time."""
    us = partial(ours, "logreg", itemgetter("objective"), input=path, **options)
    with tempfile.NamedTemporaryFile() as model:
        theirs = partial(peer, *SKLEARN, "logreg", path, model.name)
        found = settings.medians({"ours": us, "peer": theirs})
        found["peer"]["quality"] = float(run(*SKLEARN, "objective", path, model.name).output)
    case = f"logreg, {case}"
    return compare(case, found["ours"], "scikit-learn", found["peer"], quality=SAME_OBJECTIVE)


def many_classes(settings):
    rows = settings.rows(100_000)
    case, path = f"{rows:,} x 64, 100 classes", data("classes", rows, 64)
    return against_logistic_regression(settings, case, path, label="label", task="multiclass")


def topics(settings):
    return against_logistic_regression(settings, *documents(settings))


def categories(settings):
    rows = settings.pick(settings.rows(400_000), 100_000)  # With fewer, a column passes for ids.
    case, path = f"{rows:,} x 16 text columns", data("clicks", rows, 16)
    return against_logistic_regression(settings, case, path, label="label")


def clusters(settings):
    case, path = documents(settings)
    us = partial(ours, "kmeans", itemgetter("inertia"), input=path, k=TOPICS, iterations=ROUNDS)
    theirs = partial(peer, *SKLEARN, "kmeans", path, TOPICS, ROUNDS)
    found = settings.medians({"ours": us, "peer": theirs})
    case = f"kmeans, at most {ROUNDS} rounds, {case}"
    return compare(case, found["ours"], "scikit-learn", found["peer"], quality=SAME_OBJECTIVE)


def forests(settings):
    wide, narrow = settings.rows(30_000), settings.rows(20_000)
    for case, path, task, trees in (
        (f"{wide:,} x 400", data("dense", wide, 400), "binary", 20),
        (f"{narrow:,} x 64, 100 classes", data("classes", narrow, 64), "multiclass", 5),
    ):
        options = {"input": path, "label": "label", "trees": trees, "forest": "true", "task": task}
        us = partial(ours, "gbdt", lambda result: result["training"]["logloss"], **options)
        theirs = partial(peer, *SKLEARN, "forest", path, trees)
        found = settings.medians({"ours": us, "peer": theirs})
        case = f"a forest of {trees} trees, {case}"
        yield from compare(case, found["ours"], "scikit-learn", found["peer"])


GROUP = Group(
    "many classes, documents, categories and forests, against scikit-learn",
    [many_classes, topics, categories, clusters, forests],
    pypi=(*DATA_PACKAGES, "scikit-learn"),
)
