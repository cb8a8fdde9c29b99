"""Every view of a sweep says of its trials what its result does."""

import contextlib
import re

import pytest
from harness import data
from harness.build import plugin
from harness.cues import hold
from harness.sandbox import JOB
from harness.terminal import Terminal
from harness.waiting import until
from harness.web import data_in, fetch, metrics_url

SWEEPS = {
    # Its trials sit out each other's steps.
    "gbdt": "--prune-after 2 --sweep learning-rate=0.3,0.2,0.01 --sweep depth=2,3 --folds 2",
    # What they are ranked by changes once a trial validates.
    "linreg": "--rank-by rmse --sweep holdout=0,0.3 --trials-at-once 1",
}


@pytest.mark.parametrize("name", SWEEPS)
def test_status_and_the_report_agree_with_the_result(box, table, name):
    app = {"gbdt": ["--label", "label", "--trees", 10], "linreg": ["--label", "a"]}[name]
    job = box.start([name, "--input", table, *app, *SWEEPS[name].split()]).exits(0)
    result = job.read_json("result.json")["sweep"]
    report = data_in((job.output / "report.html").read_text())
    for status in (box.status(), report["status"]):
        assert status["ranking"] == result["ranked_by"]
        shown = {each["trial"]: each for each in status["trials"]}
        for trial in result["trials"]:
            ours = shown[trial["name"]]
            assert (ours["state"], ours["options"]) == (trial["state"], trial["options"])
            assert ours.get("score") == trial.get("score")
        ranked = [each["trials"] for each in result["settings"] if "score" in each]
        assert [(each["rank"], each["trial"]) for each in status["trials"] if "rank" in each] == [
            (rank, trial) for rank, trials in enumerate(ranked, 1) for trial in trials
        ]
    best = result["best"]["trials"][0]
    assert re.search(rf"^ +1 +{best} +done", box.command("status", JOB).exits(0).stdout, re.M)
    charts = {chart["name"]: chart["trials"] for chart in report["past"]["trial_curves"]}
    metric = {"gbdt": "trees", "linreg": "rmse"}[name]
    assert charts[metric][best][-1] == [shown[best]["steps"], shown[best]["metrics"][metric]]
    assert all(curves[t][-1][0] <= shown[t]["steps"] for curves in charts.values() for t in curves)


def test_a_running_sweep_is_compared_live_in_a_log_and_by_its_metrics(box, table):
    sweep = [*data.puppet_on(table), "--sweep", "rest=5,20,21,22", "--rank-by", "max:pull"]
    job = box.start(sweep, hold("compute", 10), metrics=0, trials_at_once=2)
    job.await_event("trial", trial="trial-000", state="done")
    counts = "4 trials: 1 done, 2 running, 1 waiting"
    line = rf"\(\d\d%\).*; {counts}; the best is trial-000 \(rest=5\) with pull "
    until(lambda: re.search(line, job.stderr), "a line of progress", 0.1)
    with contextlib.closing(Terminal(columns=80)) as terminal:
        box.start(sweep, under=terminal.under, trials_at_once=2)
        screen = terminal.await_text(re.compile(r"trial-001 +running +9 +\S+ +20\n")).string
    assert counts in screen and re.search(r"^ +1 +trial-000 +done +5 ", screen, re.M)
    text = fetch(metrics_url(job))[1]
    assert 'bsp_trial_rank{bsp_job="job",trial="trial-000"} 1\n' in text
    assert 'bsp_trial_steps{bsp_job="job",trial="trial-001"} 9\n' in text
    assert 'bsp_app_metric{bsp_job="job",name="pull",trial="trial-002"}' in text


def test_a_trial_that_crashes_is_named_with_its_own_step_and_the_signal(box, table):
    sweep = [plugin("witness"), "--input", table, "--partitions", 4, "--steps", 6]
    job = box.start([*sweep, "--sweep", "bug=none,compute"], trials_at_once=1).exits(0)
    words = r"trial-001 \(bug=compute\) has failed: partition 2 .* in step 4; .* killed by SIG"
    assert re.search(words, job.stderr)
    assert re.search(words, box.command("status", JOB).exits(0).stdout)
