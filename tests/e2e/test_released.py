"""What release 0.1.0 wrote still opens, and the plugins written for it still run."""

import hashlib
import shutil

import pytest
from harness.build import plugin
from harness.released import JOBS, RELEASE, assert_same_result


@pytest.fixture
def release(box):
    """A sandbox in which the release's commands can be given as they were."""
    for name in ("inputs", "models", "example-results"):
        shutil.copytree(RELEASE / name, box.folder / name)
    return box


def run_in_process(box, *words):
    box.command("debug", "--into", "out", *words).exits(0)
    return box.folder / "out"


def test_the_fixtures_are_as_the_release_wrote_them():
    lines = (RELEASE / "SHA256SUMS").read_text().splitlines()
    assert {name: digest for digest, name in map(str.split, lines)} == {
        str(file.relative_to(RELEASE)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in RELEASE.rglob("*")
        if file.is_file() and file.name != "SHA256SUMS"
    }


@pytest.mark.parametrize("model", JOBS["scores"])
def test_a_model_scores_as_it_did(release, model):
    assert_same_result(run_in_process(release, *JOBS["scores"][model]), RELEASE / "scores" / model)


@pytest.mark.parametrize("name", JOBS["examples"])
def test_an_example_plugin_gives_what_it_did(release, name):
    output = run_in_process(release, plugin(f"released_{name}"), *JOBS["examples"][name])
    assert_same_result(output, RELEASE / "example-results" / name)


def test_a_plugin_scores_its_model_as_it_did(release):
    words = ["predict", "--model", "example-results/mixture", "--input", "inputs/new-plain.csv"]
    output = run_in_process(release, *words, "--plugin", plugin("released_mixture"))
    assert_same_result(output, RELEASE / "scores/mixture")


def test_a_jobs_event_log_is_still_read(box):
    shutil.copytree(RELEASE / "jobs/ranks", box.job_folder("ranks"), copy_function=shutil.copy)
    status = box.status("ranks")
    expected = {"state": "done", "app": "pagerank", "committed_step": 45, "workers_lost": 1}
    assert {name: status[name] for name in expected} == expected
    assert {each["kind"] for each in status["incidents"]} >= {"lost", "rolled_back"}
    assert status["options"]["iterations"] == "40"
