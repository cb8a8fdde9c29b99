"""`bsp-run check` passes a sound app, and says where an unsound one first differs."""

import re

import pytest
from harness import data
from harness.cues import Cue


def check(box, app, *cues):
    return box.start(["check", *app], *cues, job=None, output=None)


@pytest.mark.parametrize("app", ["puppet", "logreg", "kmeans"])
def test_a_sound_app_passes_under_real_faults(box, table, app):
    job = check(box, data.apps_on(table)[app]).exits(0)
    assert re.search(r"The same bytes .* through [1-9]\d* crashes", job.stdout)
    assert re.search(r"Optional members found: +Options, ", job.stdout)
    assert job.events.named("lost")
    assert not list(box.scratch.iterdir()) and box.command("status").exits(0).stdout == ""


@pytest.mark.parametrize(
    "cues, place",
    [
        ([Cue("wobble", "compute", 12, 1), Cue("wobble", "compute", 7, 3)], "step 7, partition 3"),
        ([Cue("wobble", "update", 7)], "step 7: all partitions agree"),
        ([Cue("wobble", "finish")], "result.json differs"),
        ([Cue("wobble", "write", partition=2)], "part-00002.csv differs"),
    ],
)
def test_the_first_difference_is_named(box, puppet, cues, place):
    check(box, puppet, *cues).exits(1, place)


def test_an_app_that_fails_calmly_fails_the_check(box, puppet):
    check(box, puppet, Cue("throw", "update", 7)).exits(1, "a string has snapped")
