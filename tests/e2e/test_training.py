"""Every trainer keeps its best model through crashes, and `predict` writes each row once."""

import json
import random
import shutil

import pytest
from harness.job import result_files
from harness.processes import kill
from harness.waiting import until

COLUMNS = 40
TRAINERS = {
    "logreg": ["--label", "y", "--l2", 1e-9],
    "linreg": ["--label", "x5", "--early-stopping", 1],
    "gbdt": ["--label", "y", "--depth", 3, "--learning-rate", 0.5],
    "mlp": ["--label", "y", "--hidden", 8],
    "fm": ["--label", "y"],
    "kmeans": ["--label", "y", "--k", 30, "--early-stopping", 1],
}


def write_noisy_rows(path, rows):
    """So few and so noisy that every model soon fits them too well."""
    draw = random.Random(rows)
    lines = [",".join([*(f"x{j}" for j in range(COLUMNS)), "town", "y"])]
    for _ in range(rows):
        cells = [draw.gauss(0, 1) for _ in range(COLUMNS)]
        label = int(cells[0] + draw.gauss(0, 1) > 0)
        lines.append(",".join(map(str, [*cells, draw.choice(["a", "b", ""]), label])))
    path.write_text("\n".join(lines) + "\n")
    return path


def crash_at(box, proxy, words, step, before_the_crash=lambda: None, lone_survivor=False):
    """Kills the leader and the workers once that step is stored, and before they know it.

    With `lone_survivor` there is one worker, which lives on and so keeps every partition.
    """
    proxy.trap(rf"create .*/steps/0*{step}", "reply", hang_up=False)
    workers = 1 if lone_survivor else 2
    job = box.start(words, zk=proxy.address + box.chroot, commit="each", workers=workers)
    until(lambda: proxy.sprung.is_set() or not job.is_running(), f"step {step}")
    assert proxy.sprung.is_set(), job.stderr
    before_the_crash()
    kill(job.leader(), *([] if lone_survivor else job.pids("worker")))
    assert job.exits(0).report["failovers"] >= 1
    return job


@pytest.mark.parametrize("app", TRAINERS)
def test_early_stopping_survives_crashes(box, proxy, app):
    words = [app, "--early-stopping", 3, "--partitions", 5, *TRAINERS[app]]
    # On few rows, the seeding of kmeans leaves no round to go.
    rows = 3000 if app == "kmeans" else 120
    words += ["--input", write_noisy_rows(box.folder / "train.csv", rows)]
    words += ["--validation", write_noisy_rows(box.folder / "test.csv", 300)]
    calm = box.start(words, job="calm", output="calm").exits(0)
    assert calm.read_json("result.json")["stopped"] == "early"
    # By then the best model lies behind, and only State remembers it.
    job = crash_at(box, proxy, words, calm.report["steps"] - 1)
    assert result_files(job.output) == result_files(calm.output)


def test_binned_rows_wait_on_disk_for_a_new_leader(box, proxy):
    table = write_noisy_rows(box.folder / "train.csv", 5000)
    words = ["gbdt", "--input", table, "--label", "y", "--holdout", 0.1, "--partitions", 2]
    words += ["--trees", 4]
    calm = box.start(words, job="calm", output="calm").exits(0)
    assert calm.report["spilled_bytes"] == 0  # They would have fitted in memory.
    job = crash_at(box, proxy, words, 12, before_the_crash=table.unlink, lone_survivor=True)
    assert result_files(job.output) == result_files(calm.output)


# In logreg, steps 1 and 2 are the census and the first gradient, and products follow. kmeans has
# made its first round by step 6.
@pytest.mark.parametrize(
    ("app", "step"), [("logreg", 3), ("linreg", 3), ("kmeans", 6), ("stats", 1)]
)
def test_a_wide_sparse_job_survives_a_crash(box, proxy, app, step):
    draw = random.Random(1)
    with (box.folder / "wide.libsvm").open("w") as file:
        for _ in range(1000):
            indices = sorted({int(400_000 ** draw.random()) for _ in range(20)})
            print(int(1 in indices), *(f"{index}:{draw.random()}" for index in indices), file=file)
    words = [app, "--input", file.name, "--partitions", 13, "--steps", 20]
    calm = box.start(words, job="calm", output="calm", workers=1).exits(0)
    assert result_files(crash_at(box, proxy, words, step).output) == result_files(calm.output)


def test_predict_needs_its_model_only_at_the_start(box, proxy):
    rows = write_noisy_rows(box.folder / "rows.csv", 300)
    box.start(["logreg", "--input", rows, "--label", "y"], job="train", output="model").exits(0)
    words = ["predict", "--model", "model", "--input", rows, "--partitions", 5, "--carry", "x0"]
    calm = box.start(words, job="calm", output="calm").exits(0)
    job = crash_at(box, proxy, words, 1, lambda: shutil.rmtree(box.folder / "model"))
    assert result_files(job.output) == result_files(calm.output)
    parts = sorted(job.output.glob("part-*.csv"))
    ids = [line.split(",")[0] for part in parts for line in part.read_text().splitlines()[1:]]
    assert ids == [line.split(",")[0] for line in rows.read_text().splitlines()[1:]]


def test_a_changed_model_is_another_job(box):
    rows = write_noisy_rows(box.folder / "rows.csv", 100)
    box.start(["linreg", "--input", rows, "--label", "y"], job="train", output="model").exits(0)
    words = ["predict", "--model", "model", "--input", rows]
    box.start(words).exits(0)
    path = box.folder / "model/result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"intercept": 7}))
    box.start(words).exits(2, "--overwrite")
