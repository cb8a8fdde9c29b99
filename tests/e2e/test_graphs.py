"""Graphs whose ids are text take further steps, and those keep the promises too."""

import re

import pytest
from harness import data


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    path = data.write_graph(tmp_path_factory.mktemp("input") / "edges.txt")
    path.write_text(re.sub(r"^(\d+) (\d+)", r"v\1 v\2", path.read_text(), flags=re.M))
    return ["--input", path, "--partitions", 11]


def test_components_of_names_are_the_same_under_faults(box, names):
    job = box.start(["check", "components", *names], job=None, output=None).exits(0)
    assert re.search(r"The same bytes .* through [1-9]\d* crashes", job.stdout)


def test_a_sweep_takes_names_as_sources(box, names):
    job = box.start(["sssp", *names, "--sweep", "source=v0,v1"]).exits(0)
    for trial, source in zip(sorted(job.output.glob("trial-*")), ["v0", "v1"], strict=True):
        lines = [line for part in trial.glob("part-*") for line in part.read_text().splitlines()]
        assert [line for line in lines if line.endswith(",0")] == [f"{source},0"]
