"""A model that no one process can hold."""

import filecmp
import random

import pytest
from harness import build, processes
from harness.job import result_files

MIB = 2**20
MEMORY = 24 * MIB
FACTORS = 61
FEATURES = 480_000
# A feature's row has three floats beside its factors, and as many again for AdaGrad.
TABLE = FEATURES * 2 * 4 * (3 + FACTORS)


def write_clicks(path):
    """Every feature occurs once."""
    draw = random.Random(1)
    features = draw.sample(range(1, 2**31), FEATURES)
    with path.open("w") as file:
        for first in range(0, FEATURES, 10):
            print(draw.randrange(2), *(f"{f}:1" for f in features[first : first + 10]), file=file)
    return path


@pytest.mark.skipif(build.is_sanitized(), reason="sanitizers inflate memory")
def test_a_table_of_three_times_the_memory_trains_through_a_loss_and_scores(box):
    clicks = write_clicks(box.folder / "clicks.libsvm")
    app = ["fm", "--input", clicks, "--factors", FACTORS, "--partitions", 96, "--epochs", 1]
    app += ["--batch", 3000]
    job = box.start(app, workers=8, threads=1, memory=MEMORY)
    # Only a worker that the leader knows of counts as lost, and only one with rows is missed.
    job.await_events("joined", 8)
    job.await_event("sample", step=lambda step: step > 5)
    processes.kill(job.events.named("leased", partitions=bool)[-1]["pid"])
    report = job.exits(0).report
    calm = box.start(app, job="calm", output="calm").exits(0)
    names = ["result.json", *(f"part-{part:05}.csv" for part in range(96))]
    assert filecmp.cmpfiles(job.output, calm.output, names, shallow=False)[0] == names
    assert report["workers_lost"] == 1
    assert job.read_json("result.json")["feature_count"] == FEATURES
    assert report["peak_rss_bytes"]["worker"] < TABLE / 3
    assert report["peak_rss_bytes"]["master"] < TABLE / 6

    few = box.folder / "few.libsvm"
    few.write_text("".join(clicks.read_text().splitlines(keepends=True)[:100]))
    scoring = ["predict", "--model", job.output, "--input", few]
    scored = box.start(scoring, job="scoring", output="scored", workers=1, memory=MEMORY).exits(0)
    assert result_files(scored.output) == box.calm_result(scoring)
    assert scored.read_json("result.json")["auc"] > 0.99
    assert max(scored.report["peak_rss_bytes"].values()) < MEMORY
    for part in box.folder.glob("*/part-*.csv"):
        part.unlink()


def test_rows_and_shards_past_the_budget_go_to_disk_once_and_not_in_every_step(box):
    clicks = write_clicks(box.folder / "clicks.libsvm")
    app = ["fm", "--input", clicks, "--factors", 5, "--partitions", 2, "--epochs", 1]
    job = box.start([*app, "--batch", 300], workers=1, threads=1, memory="4MiB")
    report = job.ends_with_calm_bytes().report
    table, rows = FEATURES * (2 * 4 * (3 + 5) + 24), FEATURES * 14
    assert report["steps"] > 200
    assert table / 2 < report["spilled_bytes"] < 10 * (table + rows)
