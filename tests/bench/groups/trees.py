"""gbdt and its scoring, against XGBoost, LightGBM and Spark MLlib."""

import json
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from install import DATA_PACKAGES, PEERS, PYTHON, cached, data
from jobs import Job, zookeeper
from measure import ROOT, Group, run
from report import Row
from training import (
    SPARK_DEBIAN,
    SPARK_PYPI,
    TIMES_SPARK,
    communication,
    compare,
    ours,
    peer,
    spark,
)

SCRIPT = PEERS / "tree_models.py"
SHARED = ROOT.parent / "shared/data"
TREES, DEPTH, RATE = 100, 6, 0.1
# Each library cuts its bins elsewhere, which moves the training loss by about this much.
SAME_LOSS = 1.001
# Each with its label and its delimiter. A label that is a number is a place, from 0.
SMALL_FILES = {
    "tsv/binary.train": ("0", "\t"),
    "libsvm/heart_scale": ("label", "libsvm"),
    "shifu/cancer-judgement/train/part-00": ("0", "|"),
    "csv/titanic.csv": ("Survived", ","),
    "csv/penguins.csv": ("species", ","),
    "csv/digits.csv.gz": ("64", ","),
}


def options(path, trees=TREES, depth=DEPTH):
    label = {"label": "label", "task": "multiclass"} if path.suffix == ".csv" else {}
    return {"input": path, "trees": trees, "depth": depth} | label


def our_run(*shape):
    return partial(ours, "gbdt", lambda result: result["training"]["logloss"], **options(*shape))


def against_both(settings, case, path, trees=TREES, depth=DEPTH, **targets):
    with tempfile.NamedTemporaryFile(suffix=".json") as model:
        peers = {
            name: partial(
                peer, PYTHON, SCRIPT, f"train_{name.lower()}", path, trees, depth, model.name
            )
            for name in ("XGBoost", "LightGBM")
        }
        found = settings.medians({"ours": our_run(path, trees, depth)} | peers)
    case = f"{trees} trees of depth {depth}, {case}"
    for name in peers:
        yield from compare(case, found["ours"], name, found[name], **targets)


def usual(settings):
    rows = settings.rows(1_000_000)
    return f"{rows:,} x 50 CSV", data("dense", rows, 50)


def training(settings):
    targets = {"times": 3, "train_times": 1.5, "memory": 0.5, "quality": SAME_LOSS}
    return against_both(settings, *usual(settings), **targets)


def scoring(settings):
    """Our scoring alone is what the trees add to the same command with a single stump."""
    case, path = usual(settings)

    def score(model):
        with Job("predict", model=model.output, input=path) as job:
            job.finish()
            return {"seconds": job.ended - job.began}

    with (
        Job("gbdt", **options(path)) as model,
        Job("gbdt", **options(path, 1, 1)) as stump,
        tempfile.NamedTemporaryFile() as scores,
    ):
        model.finish()
        stump.finish()
        theirs = (PYTHON, SCRIPT, "predict", path, model.output / "xgboost.json", scores.name)
        found = settings.medians(
            {
                "ours": partial(score, model),
                "stump": partial(score, stump),
                "XGBoost": partial(peer, *theirs),
            }
        )
    us, them = found["ours"]["seconds"], found["XGBoost"]
    yield Row(f"predict, {case}", "seconds", us, "XGBoost", them["seconds"], 1 / 2)
    alone = us - found["stump"]["seconds"]
    yield Row("  scoring alone", "seconds", alone, "XGBoost", them["scoring"], 1 / 2)


def wide_narrow_and_small(settings):
    shapes = ((30_000, settings.pick(1600, 160), 20), (5_000_000, 5, 20), (1000, 50, TREES))
    for rows, columns, trees in shapes:
        path = data("dense", settings.rows(rows), columns)
        yield from against_both(settings, f"{settings.rows(rows):,} x {columns:,}", path, trees)


def classes_depth_and_sparse(settings):
    rows, classes = settings.rows(200_000), 20
    path = data("dense", rows, 50)
    relabel = partial(run, PYTHON, SCRIPT, "relabel", path, classes)
    labelled = cached(f"classes-{rows}.csv", [SCRIPT], relabel)
    yield from against_both(settings, f"{rows:,} x 50, {classes} classes", labelled, 5)
    yield from against_both(settings, f"{rows:,} x 50", path, 10, 14)
    rows = settings.rows(100_000)
    case = f"{rows:,} rows of 50 in 1,000,000"
    yield from against_both(settings, case, data("sparse", rows, 50), 10)


def ten_times_the_rows(settings):
    """The usual rows ten times over: as much work as new ones, which take minutes to make."""
    rows = settings.rows(1_000_000)
    header, body = data("dense", rows, 50).read_bytes().split(b"\n", 1)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        file.writelines([header, b"\n", *[body] * 10])
        file.flush()
        os.fsync(file.fileno())
        yield from against_both(settings, f"{10 * rows:,} x 50", Path(file.name), 10)


def small_files(settings):
    """The mean over ten splits of 1 - AUC, or with more classes of the share that is wrong."""
    if not SHARED.exists():
        print(f"Skipping the small files: there is no {SHARED}", file=sys.stderr)
        return
    count = settings.pick(10, 1)

    def error(folder, number, zk):
        files = {
            "input": folder / f"train-{number}.csv",
            "validation": folder / f"test-{number}.csv",
        }
        with Job("gbdt", label="label", zk=zk, workers=1, masters=1, **files) as job:
            job.finish()
            figures = json.loads(job.result())["validation"]
        return 1 - figures.get("auc", figures["accuracy"])

    means = []
    with tempfile.TemporaryDirectory() as folder, zookeeper() as (zk, _):
        for name, reading in SMALL_FILES.items():
            made = run(PYTHON, SCRIPT, "splits", SHARED / name, *reading, count, folder)
            us = statistics.mean(error(Path(folder), number, zk) for number in range(count))
            means.append((us, statistics.mean(json.loads(made.output))))
            yield Row(f"test error, {name}", "objective", us, "XGBoost", means[-1][1])
    us, them = (statistics.mean(column) for column in zip(*means, strict=True))
    yield Row("test error, their mean", "objective", us, "XGBoost", them, 1)


def against_spark(settings):
    """With fewer trees than usual, since Spark takes seconds for each."""
    case, path = usual(settings)
    trees = settings.pick(20, 2)
    found = settings.medians(
        {"ours": our_run(path, trees), "Spark": partial(spark, "gbdt", path, trees, DEPTH, RATE)}
    )
    case = f"{trees} trees of depth {DEPTH}, {case}"
    return compare(case, found["ours"], "Spark MLlib", found["Spark"], times=TIMES_SPARK)


def over_links(settings):
    case, path = usual(settings)
    return communication(settings, f"gbdt, {case}", "gbdt", **options(path, 20))


PACKAGES = (*DATA_PACKAGES, "xgboost-cpu", "lightgbm", "scikit-learn", "pandas")
GROUPS = {
    "trees": Group("gbdt, against XGBoost and LightGBM", [training], pypi=PACKAGES),
    "trees-predict": Group("its scoring, against XGBoost", [scoring], pypi=PACKAGES),
    "trees-shapes": Group("gbdt: wide, narrow, small", [wide_narrow_and_small], pypi=PACKAGES),
    "trees-kinds": Group("gbdt: classes, depth, sparse", [classes_depth_and_sparse], pypi=PACKAGES),
    "trees-large": Group("gbdt on ten times the rows", [ten_times_the_rows], pypi=PACKAGES),
    "trees-quality": Group("its test error on small files", [small_files], pypi=PACKAGES),
    "trees-mllib": Group(
        "gbdt, against Spark MLlib", [against_spark], SPARK_DEBIAN, (*DATA_PACKAGES, *SPARK_PYPI)
    ),
    "trees-links": Group("its steps over links of 200 Mbit/s", [over_links], pypi=DATA_PACKAGES),
}
