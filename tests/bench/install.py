"""Installs and compiles the peers, and makes the inputs. All of it is kept for the next run."""

import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from measure import HERE, ROOT, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bsp-run-bench"
VENV = CACHE / "venv"
PYTHON = VENV / "bin/python"
SITE_PACKAGES = VENV / f"lib/python3.{sys.version_info.minor}/site-packages"
PEERS = HERE / "peers"
# What make_data.py needs.
DATA_PACKAGES = ("numpy", "pyarrow")


def debian(packages):
    script = 'set -e; source "$1"; shift; install_packages "$@"'
    subprocess.run(["bash", "-c", script, "bash", ROOT / "deploy/setup.sh", *packages], check=True)


def pypi_version(package):
    records = SITE_PACKAGES.glob(f"{package.replace('-', '_')}-*-info")
    return next((record.stem.split("-")[1] for record in records), None)


def pypi(packages):
    missing = [package for package in packages if not pypi_version(package)]
    if not missing:
        return
    if not (VENV / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", *missing], check=True, stdout=sys.stderr)


def versions(groups):
    found = {}
    for group in groups:
        for package in group.debian:
            found[package] = run("dpkg-query", "--show", "-f", "${Version}", package).output
        found |= {package: pypi_version(package) for package in group.pypi}
    return found


def cached(name, sources, make):
    """Calls make(path), unless that was done for these very sources."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sorted(sources)))
    path = CACHE / digest.hexdigest()[:12] / name
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{name}")
        make(unfinished)
        unfinished.rename(path)
    return path


@functools.cache
def compiled_peer(name, compiler="g++"):
    source = PEERS / f"{name}.cc"
    return cached(
        name,
        [source, PEERS / "step_timer.h"],
        lambda path: run(compiler, "-std=c++20", "-O3", source, "-o", path),
    )


@functools.cache
def probe_plugin():
    sources = [HERE / "probe.cc", *(ROOT / "runtime/api").glob("*.cc")]
    include = ROOT / "runtime/include"
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden"]
    flags += [f"-I{include}", f"-I{ROOT}"]
    return cached(
        "libprobe.so",
        [*sources, *include.rglob("*.h")],
        lambda path: run("g++", *flags, *sources, "-lfmt", "-o", path),
    )


def data(kind, rows, columns):
    """An input file of a kind that make_data.py knows, in the page cache."""
    maker = HERE / "make_data.py"
    name = f"{kind}-{rows}x{columns}.{'libsvm' if kind in ('sparse', 'documents') else 'csv'}"
    return in_page_cache(
        cached(name, [maker], lambda path: run(PYTHON, maker, kind, rows, columns, path))
    )


def in_page_cache(path):
    with path.open("rb") as file:
        # A file that was just made would be written back during the measurement.
        os.fsync(file.fileno())
        while file.read(1 << 22):
            pass
    return path
