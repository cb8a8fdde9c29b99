"""From a text file to a model, whole command against whole command."""

import json
import tempfile
from functools import partial
from pathlib import Path

from install import DATA_PACKAGES, PEERS, PYTHON, data
from jobs import Job
from measure import Group, run
from report import Row

SKLEARN = (PYTHON, PEERS / "sklearn_models.py")
CLUSTERS, ROUNDS = 64, 20
SAME_OBJECTIVE = 1 + 1e-6


def ours(app, quality, **options):
    with Job(app, **options) as job:
        job.finish()
        return {"seconds": job.ended - job.began, "quality": json.loads(job.result())[quality]}


def logistic_rows(settings, case, peer, path, train, most_ratio, read_model=None, **options):
    """train(model_path) is the peer's command. Its model is scored outside of its time."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        found = settings.medians(
            {
                "ours": partial(ours, "logreg", "objective", input=path, **options),
                "peer": lambda: {"seconds": run(*train(model)).seconds},
            }
        )
        if read_model:
            model.write_text(json.dumps(read_model(model)))
        objective = float(run(*SKLEARN, "objective", path, model).output)
    us = found["ours"]
    yield Row(case, "seconds", us["seconds"], peer, found["peer"]["seconds"], most_ratio)
    yield Row("its objective", "objective", us["quality"], peer, objective, SAME_OBJECTIVE)


def dense_logistic(settings):
    rows = settings.rows(1_000_000)
    path = data("dense", rows, 50)
    return logistic_rows(
        settings,
        f"logistic, {rows:,} x 50 CSV",
        "scikit-learn, pyarrow",
        path,
        lambda model: [*SKLEARN, "logistic", path, model],
        most_ratio=0.5,
        label="label",
    )


def read_liblinear_model(path):
    """Its weights speak for the label that it met first, and end with the intercept."""
    header, weights = path.read_text().split("\nw\n")
    sign = 1 if "\nlabel 1 " in header else -1
    return [sign * float(weight) for weight in weights.split()]


def sparse_logistic(settings):
    rows = settings.rows(500_000)
    path = data("sparse", rows, 50)
    return logistic_rows(
        settings,
        f"logistic, {rows:,} rows of 50 in 1,000,000",
        "liblinear -s 7",
        path,
        # Its fastest solver here. It penalises the intercept too, which costs it next to nothing.
        lambda model: ["liblinear-train", "-q", "-s", 7, "-c", 1, "-B", 1, path, model],
        most_ratio=None,
        read_model=read_liblinear_model,
    )


def kmeans(settings):
    rows = settings.rows(1_000_000)
    path = data("dense", rows, 50)

    def sklearn(seeding):
        finished = run(*SKLEARN, "kmeans", path, CLUSTERS, ROUNDS, seeding)
        return {"seconds": finished.seconds, "quality": float(finished.output)}

    options = {"input": path, "ignore": "label", "k": CLUSTERS, "iterations": ROUNDS}
    # One seeding is its best, and the other its fastest.
    peers = {f"scikit-learn, {name}": partial(sklearn, name) for name in ("k-means++", "random")}
    found = settings.medians({"ours": partial(ours, "kmeans", "inertia", **options)} | peers)
    case = f"k = {CLUSTERS}, at most {ROUNDS} rounds, {rows:,} x 50 CSV"
    for peer in peers:
        yield Row(case, "seconds", found["ours"]["seconds"], peer, found[peer]["seconds"])
        yield Row(
            "its inertia", "objective", found["ours"]["quality"], peer, found[peer]["quality"]
        )


PACKAGES = (*DATA_PACKAGES, "scikit-learn")
TRAIN = Group("dense logistic regression, against scikit-learn", [dense_logistic], pypi=PACKAGES)
KMEANS = Group("k-means, against scikit-learn", [kmeans], pypi=PACKAGES)
SPARSE = Group(
    "sparse logistic regression, against liblinear",
    [sparse_logistic],
    debian=("liblinear-tools",),
    pypi=PACKAGES,
)
