"""Samples of what the main threads of masters and workers do. sampler.cc takes them."""

import bisect
import contextlib
import functools
import os
import struct
import tempfile
from pathlib import Path
from unittest import mock

from harness.build import BSP_RUN

from install import cached
from measure import HERE, run

SAMPLE = struct.Struct("32P")


@functools.cache
def library():
    source = HERE / "sampler.cc"
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC"]
    return cached("libsampler.so", [source], lambda path: run("g++", *flags, source, "-o", path))


@functools.cache
def functions():
    """Those of bsp-run, as their start, size and name, in order."""
    lines = run("nm", "--demangle", "--numeric-sort", "--print-size", BSP_RUN).output.splitlines()
    rows = (line.split(maxsplit=3) for line in lines)
    return [(int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4 and r[2] in "tTwW"]


def function_at(offset):
    start, size, name = functions()[bisect.bisect(functions(), (offset + 1,)) - 1]
    return name if start <= offset < start + size else None


class Sampler:
    def __init__(self, folder):
        self._folder = Path(folder)

    def count(self, pid):
        return (self._folder / str(pid)).stat().st_size // SAMPLE.size

    def stacks(self, pid, first, end):
        """Of a live process: bsp-run's own functions in each sample, the innermost first."""
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        base = next(int(row.split("-")[0], 16) for row in maps if row.endswith("/bsp-run"))
        data = (self._folder / str(pid)).read_bytes()[first * SAMPLE.size : end * SAMPLE.size]
        return [
            [name for address in sample if (name := function_at(address - base))]
            for sample in SAMPLE.iter_unpack(data)
        ]


@contextlib.contextmanager
def sampling():
    """For the jobs that are started meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"LD_PRELOAD": str(library()), "SAMPLES_FOLDER": folder}
        with mock.patch.dict(os.environ, variables):
            yield Sampler(folder)
