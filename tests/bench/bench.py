"""Measures bsp-run beside its peers. Run it as `tests/run bench [GROUP...]`."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from harness.build import BUILD

import install
import report
from groups import (
    checkpoints,
    faults,
    graphs,
    job_store,
    kinds,
    kmeans,
    links,
    load,
    mlp,
    models,
    overhead,
    pool,
    scale,
    spark,
    step,
    stores,
    sweeps,
    tables,
    trees,
    watching,
)
from measure import Settings

GROUPS = {
    "train": models.TRAIN,
    "shapes": models.SHAPES,
    "sparse": models.SPARSE,
    "mllib": models.MLLIB,
    "train-links": models.LINKS,
    "sweep": sweeps.GRID,
    "sweep-shapes": sweeps.SHAPES,
    "kmeans": kmeans.TRAIN,
    "kmeans-shapes": kmeans.SHAPES,
    "kmeans-mllib": kmeans.MLLIB,
    "kmeans-links": kmeans.LINKS,
    "mlp": mlp.TRAIN,
    "mlp-shapes": mlp.SHAPES,
    "mlp-error": mlp.ERROR,
    "mlp-mllib": mlp.MLLIB,
    "mlp-links": mlp.LINKS,
    "kinds": kinds.GROUP,
    "scale": scale.GROUP,
    **trees.GROUPS,
    "tables": tables.GROUP,
    **graphs.GROUPS,
    "checkpoints": checkpoints.GROUP,
    "step": step.GROUP,
    "spark": spark.GROUP,
    "links": links.GROUP,
    "overhead": overhead.GROUP,
    "watching": watching.GROUP,
    "pool": pool.GROUP,
    "faults": faults.GROUP,
    "load": load.GROUP,
    "stores": stores.GROUP,
    "job-store": job_store.GROUP,
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="tests/run bench",
        description="Measures bsp-run beside its peers. BSP_BUILD selects the build. A missed "
        "target shows in the table; only a measurement that fails makes the exit status 1.",
        epilog="groups:\n" + "\n".join(f"  {n:14}{group.about}" for n, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="default: all")
    add("--repeats", type=int, help="runs behind each median (default 3)")
    add("--size", type=float, help="multiplies the rows of every input, such as 10")
    add("--quick", action="store_true", help="tiny runs, which show only that all works")
    add("--json", type=Path, default=BUILD / "bench.json", help="default: %(default)s")
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group '{name}'; the groups are {', '.join(GROUPS)}")
    if any(number is not None and number <= 0 for number in (arguments.repeats, arguments.size)):
        parser.error("--repeats and --size must be positive")
    return arguments


def restart_isolated():
    """Peers listen on every interface, so give them only loopback. No process outlives us."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    namespaces = ["--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    os.execvp("unshare", ["unshare", *as_root, *namespaces, *sys.orig_argv, "--isolated"])


def settle_in(scratch):
    # The first process of a namespace gets only the signals that it handles.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.environ["XDG_STATE_HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
    # Where these are set, they hold NumPy to slower kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["hostname", "localhost"], check=True)


def run_group(name, settings):
    rows, failures = [], []
    for section in GROUPS[name].sections:
        print(f"Measuring {name}: {section.__name__.replace('_', ' ')}", file=sys.stderr)
        try:
            for row in section(settings):
                rows.append(row)
        except Exception as error:
            traceback.print_exc()
            failures.append(f"{section.__name__}: {error!r:.300}")
    print(report.table(f"{name}: {GROUPS[name].about}", rows, failures), flush=True)
    return {"rows": [row.as_json() for row in rows], "failures": failures}


def main():
    arguments = parse_arguments()
    names = arguments.groups or list(GROUPS)
    if not arguments.isolated:
        for name in names:
            install.debian(GROUPS[name].debian)
            install.pypi(GROUPS[name].pypi)
            for fetch in GROUPS[name].fetch:
                fetch()
        restart_isolated()

    settings = Settings(
        repeats=arguments.repeats or (1 if arguments.quick else 3),
        size=arguments.size or (0.01 if arguments.quick else 1),
        quick=arguments.quick,
    )
    results = {
        "machine": report.machine(),
        "versions": install.versions(GROUPS[name] for name in names),
        "settings": vars(settings),
    }
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as scratch:
        settle_in(scratch)
        results["groups"] = groups = {name: run_group(name, settings) for name in names}
    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    print(f"Wrote {arguments.json}", file=sys.stderr)
    return int(any(group["failures"] for group in groups.values()))


if __name__ == "__main__":
    sys.exit(main())
