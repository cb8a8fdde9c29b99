"""Real XGBoost loads gbdt's xgboost.json, and predicts what `predict` does."""

import csv
import json
import random
import struct
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from harness.outside import python_blocks, python_with

ROWS = 1500
ODD_NAMES = ["a[0]", "a_0_", 'größe<"x"\\', "tab\there/😀"]


@pytest.fixture(scope="module")
def python():
    return python_with("xgboost-cpu==3.2.0", "pandas==3.1.2")


def near_one(steps):
    """The float32 so many steps above 1."""
    return struct.unpack("f", struct.pack("I", 0x3F800000 + steps))[0]


def write_table(path, task, seed, colours):
    """Every column bears on the label, each in a way that is easy to export wrongly."""
    draw = random.Random(seed)
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow([*ODD_NAMES, "colour", "town", "y"])
        for _ in range(ROWS):
            smooth, steps = draw.gauss(0, 1), draw.randrange(4)
            gappy = draw.choice(["", draw.random()])
            extreme = draw.choice([-3e38, -1e-40, -0.0, 0.0, 1e-40, 3e38])
            colour, town = draw.choice([*colours, ""]), draw.randrange(draw.choice([9, 400]))
            score = smooth + steps % 2 * 2 + (gappy == "") * 2 + (extreme > 0) + (town % 3 == 0)
            score += 2 * (colour in ("", colours[0])) - 3.5
            label = {"binary": int(score > 0), "multiclass": "pqr"[(score > -1) + (score > 1)]}
            # These doubles lie between two floats.
            fine = draw.choice([0, *[near_one(steps) + draw.uniform(-5e-8, 5e-8)] * 9])
            out.writerow([smooth, fine, gappy, extreme, colour, f"t{town}", label.get(task, score)])
    return path


def write_libsvm(path, seed):
    draw = random.Random(seed)
    with path.open("w") as file:
        for _ in range(ROWS):
            shares = {1: 0.9, 2: 0.5, 3: 0.2, 5: 0.1, 40: 0.1}
            row = {j: draw.gauss(0, 1) for j, share in shares.items() if draw.random() < share}
            label = int(sum(row.values()) + (2 in row) - 0.5 > 0)
            print(label, *(f"{j}:{value}" for j, value in row.items()), file=file)
    return path


def train_and_predict(box, train, test, *options):
    """Returns the model's folder, and each row's probabilities or value."""
    model = box.start(["gbdt", "--input", train, "--trees", 15, *options], output="model").exits(0)
    scoring = ["predict", "--model", model.output, "--input", test]
    scored = box.start(scoring, job="scoring", output="scored").exits(0)
    rows = []
    for part in sorted(scored.output.glob("part-*.csv")):
        with part.open() as file:
            rows += [list(map(float, row[1:] or row)) for row in list(csv.reader(file))[1:]]
    assert len(rows) == ROWS and len(set(map(tuple, rows))) > ROWS / 10
    return model.output, rows


def assert_xgboost_agrees(python, model, test, ours, ways):
    script = Path(__file__).with_name("xgboost_predict.py")
    ran = subprocess.run([python, script, model, test], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    assert set(found) == ways
    for way, theirs in found.items():
        for our_row, their_row in zip(ours, theirs, strict=True):
            assert their_row == pytest.approx(our_row[-len(their_row) :], abs=1e-5), way


@pytest.mark.parametrize(
    ("task", "options", "colour", "ways"),
    [
        ("binary", [], "red", {"coded", "reordered"}),
        ("binary", ["--forest", "--depth", 6], "red", {"coded", "reordered"}),
        ("multiclass", [], "red", {"coded", "reordered"}),
        ("multiclass", ["--forest", "--depth", 8], "red", {"coded", "reordered"}),
        ("regression", ["--learning-rate", 0.3], "grün", {"coded"}),
    ],
)
def test_a_table(box, python, task, options, colour, ways):
    colours = [colour, "blue", "teal"]
    train = write_table(box.folder / "train.csv", task, 1, colours)
    test = write_table(box.folder / "test.csv", task, 2, [*colours, "unseen"])
    model, ours = train_and_predict(box, train, test, "--label", "y", *options)
    used = json.loads((model / "result.json").read_text())["importance"]
    assert {entry["feature"] for entry in used} == {*ODD_NAMES, "colour", "town"}
    assert_xgboost_agrees(python, model, test, ours, ways)


def test_libsvm_where_absent_means_zero(box, python):
    train, test = (write_libsvm(box.folder / f"{seed}.libsvm", seed) for seed in (1, 2))
    model, ours = train_and_predict(box, train, test)
    assert_xgboost_agrees(python, model, test, ours, {"zeros", "absent"})


def write_times(path, seed):
    draw = random.Random(seed)
    times = [1_700_000_000 + draw.randrange(8000) for _ in range(ROWS)]
    rows = (
        f"{time},{draw.random()},{int(time % 4000 > draw.gauss(2000, 1500))}\n" for time in times
    )
    path.write_text("time,noise,y\n" + "".join(rows))
    return path


def run_example(box, python, number):
    """Returns the predictions of all rows, one after the other."""
    (shared,) = python_blocks("apps.md")
    code = shared + python_blocks("apps/gbdt.md")[number] + "print(*np.ravel(predictions))"
    ran = subprocess.run([python, "-c", code], cwd=box.folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return list(map(float, ran.stdout.split()))


def write_dates(path, seed):
    draw = random.Random(seed)
    times = [datetime(2024, 1, 1) + timedelta(minutes=draw.randrange(500_000)) for _ in range(ROWS)]
    rows = (f"{at},{at.hour % 5 + at.weekday() + at.month / 4 + draw.random()}\n" for at in times)
    path.write_text("when,y\n" + "".join(rows))
    return path


def test_dates_and_their_parts(box, python):
    train, test = write_dates(box.folder / "train.csv", 1), write_dates(box.folder / "new.csv", 2)
    model, ours = train_and_predict(box, train, test, "--label", "y")
    used = json.loads((model / "result.json").read_text())["importance"]
    assert {entry["feature"] for entry in used} >= {"when", "when:weekday", "when:hour"}
    for number in (0, 1):
        assert [row[0] for row in ours] == pytest.approx(run_example(box, python, number), abs=1e-5)


def test_there_is_no_export_where_a_threshold_needs_a_double(box, python):
    train, test = write_times(box.folder / "train.csv", 1), write_times(box.folder / "new.csv", 2)
    model, ours = train_and_predict(box, train, test, "--label", "y")
    assert [row[1] for row in ours] == pytest.approx(run_example(box, python, 0), abs=1e-5)
    assert not (model / "xgboost.json").exists()
    assert "split in time;" in json.loads((model / "result.json").read_text())["no_xgboost"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", []),
        ("binary", ["--forest", "--depth", 6]),
        ("multiclass", []),
        ("multiclass", ["--forest", "--l2", 2]),
        ("regression", ["--forest", "--depth", 6]),
    ],
)
def test_the_python_in_the_docs(box, python, task, options):
    train = write_table(box.folder / "train.csv", task, 1, ["None", "true"])
    test = write_table(box.folder / "new.csv", task, 2, ["None", "true", "unseen"])
    _, ours = train_and_predict(box, train, test, "--label", "y", *options)
    ours = [value for row in ours for value in (row[1:] if task == "binary" else row)]
    for number in (0, 1):
        assert ours == pytest.approx(run_example(box, python, number), abs=1e-5)
