"""Many trials in one job: each gives the bytes that it would alone, whatever befalls the others."""

import csv
import json
import os
import shutil
import signal
import statistics

import pytest
from harness import data
from harness.build import is_sanitized, plugin
from harness.cues import Cue, hold
from harness.job import result_files
from harness.processes import kill

# Options that load() ignores and others, with more trials than lanes.
SWEEPS = {
    "puppet": ["--sweep", "array=0,200KiB", "--sweep", "seed=1,2"],
    "stats": ["--bags", 3],
    "logreg": ["--sweep", "l2=1e-4,1e-1", "--folds", 2],
    "linreg": ["--sweep", "l1=0,0.01", "--sweep", "l2=0,1"],
    "kmeans": ["--sweep", "k=2..4"],
    "mlp": ["--sweep", "hidden=4,3;5", "--sweep", "seed=1,2"],
    "gbdt": ["--sweep", "depth=2,5", "--sweep", "learning-rate=0.1,0.5"],
    "fm": ["--sweep", "epochs=1..3"],
    "allreduce": ["--sweep", "no-combine=false,true"],
    "pagerank": ["--sweep", "damping=0.5,0.85", "--sweep", "undirected=false,true"],
    "sssp": ["--sweep", "source=0,1,8"],
}


def in_one_process(box, words):
    folder = box.folder / f"alone-{len(box.commands)}"
    box.command("debug", "--into", folder, *words).exits(0)
    return folder


def sweep_of(output):
    return json.loads((output / "result.json").read_text())["sweep"]


def states_of(output):
    return [trial["state"] for trial in sweep_of(output)["trials"]]


def assert_trials_are_as_alone(box, app, output):
    for trial in sweep_of(output)["trials"]:
        if trial["state"] != "done":
            assert not (output / trial["name"]).exists()
            continue
        options = [f"--{name}={value}" for name, value in trial["options"].items()]
        alone = result_files(in_one_process(box, [*app, *options]))
        assert result_files(output / trial["name"]) == alone, trial


@pytest.fixture
def logreg(table):
    return data.apps_on(table)["logreg"]


@pytest.fixture
def witness(table):
    return [plugin("witness"), "--input", table, "--partitions", 4, "--steps", 6]


@pytest.mark.parametrize("name", SWEEPS)
def test_each_trial_has_the_bytes_of_a_run_alone(box, table, name):
    apps = data.apps_on(table) | data.graph_apps_on(data.write_graph(box.folder / "edges"))
    job = box.start([*apps[name], *SWEEPS[name], "--trials-at-once", 3], workers=3).exits(0)
    assert set(states_of(job.output)) == {"done"}
    assert_trials_are_as_alone(box, apps[name], job.output)


@pytest.mark.parametrize("app", [data.puppet_on, data.courtiers_on])
def test_trials_outlast_crashes_and_passing_errors(box, table, app):
    cues = [
        Cue("throw", "compute", 3, 1, "once"),
        Cue("crash", "compute", 7, 2, "once"),
        Cue("crash", "update", 12, scope="once"),
        Cue("throw", "write", 0, 3, "once"),
        Cue("crash", "write", 0, 5, "once"),
    ]
    job = box.start([*app(table), "--bags", 3, "--trials-at-once", 2], *cues, workers=3)
    job.ends_with_calm_bytes()
    assert len(job.events.named("cue")) == len(cues)
    assert states_of(job.output) == ["done"] * 3
    assert_trials_are_as_alone(box, app(table), job.output)


@pytest.mark.parametrize("sweep", [["--sweep", "sample=0.1,0.9"], ["--folds", 3]])
def test_data_past_the_budget(box, sweep):
    puppet = [*data.puppet_on(data.write_table(box.folder / "rows.csv", 60_000)), "--steps", 4]
    job = box.start([*puppet, *sweep], workers=1, memory="1MiB").ends_with_calm_bytes()
    assert job.report["spilled_bytes"] > 0


def test_a_trial_that_throws_or_kills_its_workers_fails_alone(box, witness):
    job = box.start([*witness, "--sweep", "bug=throw,none,compute,name,abort"]).exits(0)
    assert states_of(job.output) == ["failed", "done", "failed", "failed", "failed"]
    assert_trials_are_as_alone(box, witness, job.output)
    assert "trial-000 (--bug throw) has failed: no such weight (partition 2, step 4)" in job.stdout
    assert "keeps failing" in job.events.named("trial", trial="trial-002")[-1]["cause"]


@pytest.mark.parametrize("lanes", [1, 2])
@pytest.mark.parametrize("action", ["oom-kill", "bad-alloc"])
def test_a_lack_of_memory_stops_the_job_and_fails_no_trial(box, puppet, action, lanes):
    sweep = [*puppet, "--sweep", "rest=5,20"]
    job = box.start(sweep, Cue(action, "compute", 10, 3), trials_at_once=lanes)
    job.exits(1, "trial-001: ", "SIGKILL" if action == "oom-kill" else "--trials-at-once")
    assert not job.events.named("trial", state="failed")
    box.start(sweep).ends_with_calm_bytes()


def test_nor_does_a_lack_of_memory_on_the_master(box, puppet):
    sweep = [*puppet, "--sweep", "rest=5,20"]
    job = box.start(sweep, Cue("bad-alloc", "update", 10))
    job.exits(1, "trial-001: out of memory", "Memory has probably run out")
    box.start(sweep).ends_with_calm_bytes()


def test_nor_does_a_timeout(box, puppet):
    sweep = [*puppet, "--sweep", "rest=5,20"]
    box.start(sweep, hold("compute", 10, 3), step_timeout=0.3).exits(1, "--step-timeout")
    box.start(sweep).ends_with_calm_bytes()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_nor_do_signals_from_outside(box, puppet, number):
    sweep = [*puppet, "--partitions", 1, "--sweep", "rest=5,20"]
    if number == signal.SIGSEGV and is_sanitized():
        pytest.skip("a sanitizer would report it as a bug")
    job = box.start(sweep, hold("compute", 10), workers=1, under=["prlimit", "--core=0"])
    for count in range(1, 6):
        os.kill(job.await_events("cue", count)[-1]["pid"], number)
    job.exits(1, "trial-001: ", "keeps failing")
    box.start(sweep).ends_with_calm_bytes()


def test_counters_observers_and_hooks_are_each_trials_own(box, witness):
    alone = box.start([*witness, "--log", box.folder / "alone.log"], job="one", output="one")
    counters = alone.exits(0).report["counters"]
    sweep = [*witness, "--log", box.folder / "log", "--sweep", "seed=1..3", "--trials-at-once", 2]
    job = box.start(sweep, workers=1).exits(0)
    assert job.report["counters"] == {name: 3 * count for name, count in counters.items()}
    assert (box.folder / "log").read_text().count("completed") == 3
    assert "trial-002, partition 2: even" in job.stderr


def test_a_sweep_in_which_all_fail_has_the_first_cause(box, logreg):
    job = box.start([*logreg, "--sweep", "early-stopping=1,2"])
    job.exits(2, "no trial has succeeded", "--early-stopping needs rows to judge by")


def test_a_sweep_that_has_lost_every_trial_tries_again(box, puppet):
    sweep = [*puppet, "--sweep", "seed=1,2"]
    job = box.start(sweep, Cue("throw", "compute", 3)).exits(1, "a string has snapped")
    assert len(job.events.named("trial", state="failed")) == 2
    box.start(sweep).ends_with_calm_bytes()


def test_a_resumed_sweep_repeats_no_finished_trial(box, table):
    sweep = [*data.puppet_on(table), "--sweep", "rest=5,20"]
    first = box.start(sweep, hold("compute", 10))
    first.await_event("trial", trial="trial-000", state="done")
    first.await_pause(10)
    box.command("checkpoint", "job", "saved").exits(0)
    first.kill_everything()
    for options in ({"trials_at_once": 1}, {"job": "copy", "output": "copy", "from": "saved"}):
        job = box.start(sweep, Cue("sleep", "finish"), **options).ends_with_calm_bytes()
        assert len(job.events.named("cue")) == 1


def stopped_after_one_trial(box, sweep):
    job = box.start(sweep, hold("compute", 10), commit="each")
    job.await_event("trial", trial="trial-000", state="done")
    job.await_pause(10).kill_everything()
    return job


@pytest.mark.parametrize("app", [data.puppet_on, data.courtiers_on])
def test_a_stopped_sweep_whose_output_is_removed_starts_over(box, table, app):
    sweep = [*app(table), "--sweep", "rest=5,20"]
    shutil.rmtree(stopped_after_one_trial(box, sweep).output)
    job = box.start(sweep).ends_with_calm_bytes()
    assert job.events.named("rolled_back", step=0)
    calm = box.start(sweep, job="calm", output="calm").exits(0)
    assert job.report["counters"] == calm.report["counters"]


def test_one_that_has_finished_no_trial_goes_on(box, puppet):
    sweep = [*puppet, "--sweep", "seed=1,2"]
    job = box.start(sweep, hold("compute", 10)).await_pause(10)
    job.kill_everything()
    shutil.rmtree(job.output)
    assert box.start(sweep).ends_with_calm_bytes().first_step_led() == 9


def test_a_damaged_file_of_a_trial_stops_the_sweep_only_once(box, puppet):
    sweep = [*puppet, "--sweep", "rest=5,20"]
    output = stopped_after_one_trial(box, sweep).output
    next(output.glob("_bsp/*/trials/*")).write_text("damaged")
    box.start(sweep).exits(75, "is damaged")
    box.start(sweep).ends_with_calm_bytes()


def test_a_sweep_replaces_only_its_own_files(box, logreg):
    three, two = ([*logreg, "--sweep", f"seed=1..{count}"] for count in (3, 2))
    output = box.start(three).exits(0).output
    assert "finished already" in box.start(three).exits(0).stdout
    (output / "trial-002/notes.txt").write_text("mine")
    box.start(two, overwrite=True).exits(2, "did not write", "trial-002/notes.txt")
    (output / "trial-002/notes.txt").unlink()
    (output / "trial-002").rename(box.folder / "kept")
    (output / "trial-002").symlink_to(box.folder / "kept")
    box.start(two, overwrite=True).exits(2, "did not write", "trial-002")
    (output / "trial-002").unlink()
    box.start(two, overwrite=True).ends_with_calm_bytes()
    assert not (output / "trial-002").exists()
    box.start(logreg, overwrite=True).ends_with_calm_bytes()
    assert not list(output.glob("trial-*"))


def test_folds_share_out_the_rows(box, table):
    def column(output):
        return json.loads((output / "result.json").read_text())["columns"][0]

    stats = ["stats", "--input", table, "--partitions", 7]
    whole = column(in_one_process(box, stats))
    output = in_one_process(box, [*stats, "--folds", 3])
    folds = [column(output / f"trial-00{number}") for number in range(3)]
    assert sum(fold["count"] for fold in folds) == 2 * data.ROWS
    assert sum(fold["sum"] for fold in folds) == pytest.approx(2 * whole["sum"])


def test_a_sample_counts_its_own_gaps_in_text(box):
    (box.folder / "rows.csv").write_text("town,n\n" + "a,1\n,0\nb,1\n" * 40)
    output = in_one_process(box, ["stats", "--input", "rows.csv", "--bag", 2])
    town, marks = json.loads((output / "result.json").read_text())["columns"]
    assert town["count"] == marks["sum"] != 80 and town["count"] + town["missing"] == 120


def probabilities(box, model, table):
    output = in_one_process(box, ["predict", "--model", model, "--input", table, "--partitions", 1])
    with open(output / "part-00000.csv") as file:
        return [float(row[-1]) for row in list(csv.reader(file))[1:]]


def test_the_best_is_named_and_predicts(box, table, logreg):
    job = box.start([*logreg, "--holdout", 0.3, "--sweep", "l2=10,1e-4,1"]).exits(0)
    sweep = sweep_of(job.output)
    assert [each["options"]["l2"] for each in sweep["settings"]] == ["0.0001", "1", "10"]
    best = json.loads((job.output / "trial-001/result.json").read_text())
    assert sweep["best"]["score"] == best["validation"]["logloss"]
    assert "Best: trial-001, with --l2 0.0001" in job.stdout
    assert probabilities(box, job.output, table) == probabilities(
        box, job.output / "trial-001", table
    )

    worst = [*logreg, "--holdout", 0.3, "--sweep", "l2=10,1e-4", "--rank-by", "max:logloss"]
    assert sweep_of(in_one_process(box, worst))["models"] == ["trial-000"]
    box.command("debug", *worst, "--rank-by", "min:gain").exits(2, "'gain'", "validation_auc")


@pytest.mark.parametrize("lanes", [1, 2])
def test_only_like_scores_are_ranked(box, table, lanes):
    words = ["linreg", "--input", table, "--label", "a", "--rank-by", "rmse"]
    output = in_one_process(box, [*words, "--sweep", "holdout=0,0.3", "--trials-at-once", lanes])
    assert sweep_of(output)["ranked_by"]["metric"] == "validation_rmse"
    assert ["score" in trial for trial in sweep_of(output)["trials"]] == [False, True]


def test_a_fold_of_one_class_does_not_count_for_the_auc(box):
    (box.folder / "rare.csv").write_text("x,y\n" + "1,0\n2,0\n3,0\n" * 20 + "4,1\n5,1\n3,0\n")
    words = ["logreg", "--input", "rare.csv", "--label", "y", "--folds", 3, "--rank-by", "auc"]
    job = box.command("debug", *words, "--sweep", "l2=0.01,1").exits(0)
    assert "2 of the finished trials have no validation_auc" in job.stdout
    assert "Best: the 3 folds" in job.stdout


def test_bags_predict_their_mean(box, table, logreg):
    output = in_one_process(box, [*logreg, "--bags", 3])
    each = [probabilities(box, output / f"trial-00{number}", table) for number in range(3)]
    assert each[0] != each[1]
    assert probabilities(box, output, table) == pytest.approx(
        list(map(statistics.mean, zip(*each, strict=True)))
    )


def test_without_validation_trials_are_only_listed(box, table, logreg):
    output = in_one_process(box, [*logreg, "--sweep", "l2=1,2"])
    assert sweep_of(output)["best"] is None
    box.command("debug", "predict", "--model", output, "--input", table).exits(2, "no best trial")


def test_pruning_does_not_depend_on_who_runs_when(box, table):
    gbdt = [*data.apps_on(table)["gbdt"], "--depth", 2, "--prune-after", 2]
    gbdt += ["--sweep", "learning-rate=0.3,0.2,0.01,0.5,0.02"]
    job = box.start(gbdt, workers=3)
    kill(job.leader())
    assert states_of(job.exits(0).output) == ["done", "done", "pruned", "done", "pruned"]
    for lanes in (1, 3):
        output = in_one_process(box, [*gbdt, "--trials-at-once", lanes])
        assert result_files(output) == result_files(job.output)


def test_a_random_search_follows_the_seed(box, table):
    def drawn(*more):
        words = ["kmeans", "--input", table, "--iterations", 1, "--random-trials", 6, *more]
        words += ["--sweep", "k=2..5", "--sweep", "holdout=log:0.01..0.5"]
        return [trial["options"] for trial in sweep_of(in_one_process(box, words))["trials"]]

    settings = drawn()
    assert len(settings) == 6 and settings == drawn() != drawn("--seed", 2)
    assert all(2 <= int(s["k"]) <= 5 and 0.01 <= float(s["holdout"]) <= 0.5 for s in settings)


def test_a_sweep_may_be_written_in_the_config_file(box, logreg):
    (box.folder / "job.toml").write_text('sweep = ["l2=1,2", "l1=0, 0.5"]\nfolds = 2\n')
    assert len(states_of(in_one_process(box, [*logreg, "--config", "job.toml"]))) == 8


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--sweep", "l2"], "NAME=A,B"),
        (["--sweep", "l2="], "no values"),
        (["--sweep", "workers=1,2"], "'workers' is not one of l2"),
        (["--sweep", "l2=1,-1"], "--l2"),
        (["--sweep", "l2=1,1.0"], "twice"),
        (["--sweep", "l2=1", "--sweep", "l2=2"], "swept twice"),
        (["--sweep", "model=a,b"], "a path cannot be swept"),
        (["--sweep", "l2=0..1"], "--random-trials"),
        (["--sweep", "l2=log:0..1", "--random-trials", 3], "above 0"),
        (["--sweep", "seed=1..9000000000"], "more than 1000"),
        (["--sweep", "seed=1..600", "--folds", 2], "limit of 1000"),
        (["--folds", 2, "--bags", 2], "only one of"),
        (["--folds", 2, "--validation", "rows.csv"], "--validation cannot go with folds"),
        (["--folds", 2, "--holdout", 0.2], "--holdout cannot go with"),
        (["--fold", "4/3"], "--fold"),
        (["--bags", 2, "--rank-by", "gain"], "min:gain or max:gain"),
        (["--prune-after", 2], "needs --sweep"),
    ],
)
def test_refusals(box, logreg, words, cause):
    box.command("debug", *logreg, *words).exits(2, cause)


def test_too_few_rows_for_the_folds(box):
    (box.folder / "rows.csv").write_text("a\n1\n2\n")
    box.start(["stats", "--input", "rows.csv", "--folds", 3]).exits(2, "at least 3 rows")
