"""Reading a file: `bsp-run stats` against the libraries' readers."""

from functools import partial

from install import DATA_PACKAGES, PEERS, PYTHON, data
from jobs import Job
from measure import Group, run
from report import Row

WORKERS = 2
CSV_LIBRARIES = ["pyarrow", "Polars"]
NARROW_ROWS, NARROW_COLUMNS = 4_000_000, 4


def ours(path, rows):
    with Job("stats", input=path, workers=WORKERS) as job:
        report = job.finish()
        if f'"rows": {rows},' not in job.result():
            raise RuntimeError(f"{path} has {rows} rows, but stats found {job.result()[:200]}")
    return {
        "load": report["seconds"]["load"],
        "command": job.ended - job.began,
        "peak": WORKERS * report["peak_rss_bytes"]["worker"],
    }


def theirs(library, path):
    finished = run(PYTHON, PEERS / "read_file.py", library, path)
    load, peak = map(float, finished.output.split())
    return {"load": load, "command": finished.seconds, "peak": peak}


def compare(settings, name, kind, usual_rows, columns):
    rows = settings.rows(usual_rows)
    path = data(kind, rows, columns)
    libraries, most_ratio = (["scikit-learn"], 0.1) if kind == "sparse" else (CSV_LIBRARIES, 0.5)
    peers = {library: partial(theirs, library, path) for library in libraries}
    found = settings.medians({"ours": partial(ours, path, rows)} | peers)
    us = found.pop("ours")
    case = f"{name}, {rows:,} x {columns:,}"
    # Our load is counted from the command's start, and theirs after their imports.
    for figure, target in (("load", most_ratio), ("command", None)):
        for peer, them in found.items():
            yield Row(f"{case}: {figure}", "seconds", us[figure], peer, them[figure], target)
    # A number takes 8 bytes, a category or an index 4, and a row's offset 8.
    row_bytes = {"dense": 8 * (columns + 1), "words": 4 * columns, "sparse": 12 * columns + 16}
    case += ": peak of all workers"
    yield Row(case, "bytes", us["peak"], "the arrays", rows * row_bytes[kind], 1.3)
    for peer, them in found.items():
        yield Row(case, "bytes", us["peak"], peer, them["peak"])


def csv_files(settings):
    yield from compare(settings, "narrow CSV", "dense", NARROW_ROWS, NARROW_COLUMNS)
    yield from compare(settings, "wide CSV", "dense", 15_000, 2000)
    yield from compare(settings, "text CSV", "words", 1_500_000, 12)


def libsvm_files(settings):
    yield from compare(settings, "narrow LIBSVM", "sparse", 1_000_000, 10)
    yield from compare(settings, "wide LIBSVM", "sparse", 5000, 2000)


def ten_times_the_input(settings):
    few = settings.rows(NARROW_ROWS)
    found = settings.medians(
        {rows: partial(ours, data("dense", rows, NARROW_COLUMNS), rows) for rows in (few, 10 * few)}
    )
    case = f"narrow CSV, {10 * few:,} x {NARROW_COLUMNS}: load"
    yield Row(case, "seconds", found[10 * few]["load"], "a tenth of it", found[few]["load"], 11)


GROUP = Group(
    "reading CSV and LIBSVM, against pyarrow, Polars and scikit-learn",
    [csv_files, libsvm_files, ten_times_the_input],
    pypi=(*DATA_PACKAGES, "polars", "scikit-learn"),
)
