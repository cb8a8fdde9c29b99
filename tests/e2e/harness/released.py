"""What a release has written: see tests/released/README.md."""

import csv
import json
from pathlib import Path

import pytest

RELEASE = Path(__file__).resolve().parents[2] / "released/0.1.0"
JOBS = json.loads((RELEASE / "jobs.json").read_text())


def _value(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def part_cells(output):
    """The cells of all part files, headers included, with numbers as numbers."""
    parts = sorted(output.glob("part-*.csv"))
    rows = (row for part in parts for row in csv.reader(part.read_text().splitlines()))
    return [_value(cell) for row in rows for cell in [*row, "\n"]]


def _leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        at: leaf for key, each in members for at, leaf in _leaves(each, f"{path}/{key}").items()
    }


def assert_same_result(output, released, tolerance=1e-5):
    """Today's result.json may have more members. Other processors round floats differently."""
    ours, theirs = (
        _leaves(json.loads((folder / "result.json").read_text())) for folder in (output, released)
    )
    theirs.pop("/format")
    close = {"rel": tolerance, "abs": tolerance / 100}
    assert {path: ours.get(path) for path in theirs} == pytest.approx(theirs, **close)
    assert part_cells(output) == pytest.approx(part_cells(released), **close)
