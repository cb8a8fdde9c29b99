"""The Python in the models' pages agrees with `predict`, and later phases survive crashes."""

import csv
import json
import random
import re
import subprocess

import pytest
from harness.outside import python_blocks, python_with


def write_table(path, seed, towns, rows=600):
    draw = random.Random(seed)
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["size", "age", "town", "new", "price", "sold", "grade"])
        for _ in range(rows):
            size, town = draw.gauss(0, 1), draw.choice([*towns, ""])
            age = draw.choice(["", 1e9 + draw.random()])
            new = draw.choice(["true", "false"])
            price = size**2 + (age == "") + (town == towns[0]) + (new == "true") / 2
            out.writerow([size, age, town, new, price, price > 1.5, "abc"[min(int(price), 2)]])
    return path


def add_exported_columns(path, seed):
    """Dates, money and marks for a gap. The second file spells its booleans and codes anew."""
    draw = random.Random(seed)
    header, *rows = csv.reader(path.read_text().splitlines())
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow([*header, "day", "fee", "share", "rooms", "shop"])
        for row in rows:
            row[3] = row[3].title() if seed == 1 else row[3]
            day = f"{draw.randint(1, 28)}/{draw.randint(1, 12)}/2021 {draw.randrange(24)}:30"
            fee = draw.choice(["N/A", f"${1000 + float(row[4]) * 900:,.2f}"])
            rooms = draw.choice(["-9", "-9.0", "unknown", 1, int(float(row[4]))])
            shop = f"{int(float(row[4]) > 1) + 5411}{'' if seed == 1 else '.0'}"
            out.writerow(
                [*row, draw.choice([day, day, ""]), fee, f"{draw.random():.1%}", rooms, shop]
            )


def run_python(box, code):
    command = [python_with("xgboost-cpu==3.2.0", "pandas==3.1.2"), "-c", code]
    ran = subprocess.run(command, cwd=box.folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize(
    ("app", "options", "columns"),
    [
        ("mlp", "--label price --ignore sold,grade --hidden 9,5 --activation tanh", slice(1)),
        ("mlp", "--label sold --ignore price,grade", slice(2, 3)),
        ("mlp", "--label grade --ignore price,sold", slice(1, 4)),
        ("fm", "--label price --ignore sold,grade", slice(1)),
        ("fm", "--label sold --ignore price,grade --partitions 3", slice(2, 3)),
        ("gbdt", "--label price --ignore sold,grade,age --trees 10", slice(1)),
        ("kmeans", "--ignore price,sold,grade,day", slice(1)),
        ("linreg", "--label price --ignore sold,grade", slice(1)),
        ("logreg", "--label sold --ignore price,grade", slice(2, 3)),
        ("logreg", "--label grade --ignore price,sold", slice(1, 4)),
    ],
)
def test_the_python_in_the_docs(box, app, options, columns):
    train = write_table(box.folder / "train.csv", 1, ["Oslo", "Bergen"])
    new = write_table(box.folder / "new.csv", 2, ["Oslo", "Bergen", "unseen"])
    for seed, path in enumerate([train, new], 1):
        add_exported_columns(path, seed)
    reading = ["--missing=-9,unknown", "--categorical", "shop"]
    training = [app, "--input", train, "--steps", 100, *reading, *options.split()]
    model = box.start(training, output="clusters" if app == "kmeans" else "model").exits(0)
    scoring = ["predict", "--model", model.output, "--input", new, "--partitions", 1]
    scored = box.start(scoring, job="scoring", output="scored").exits(0)
    with (scored.output / "part-00000.csv").open() as file:
        ours = [float(cell) for row in list(csv.reader(file))[1:] for cell in row[columns]]

    (shared,) = python_blocks("apps.md")
    frame = f"frame = read('new.csv', json.load(open('{model.output}/result.json')))\n"
    examples = python_blocks(f"apps/{app}.md")
    assert examples and len(set(ours)) > 5
    for example in examples:
        code = f"{shared}{frame}{example}print(predictions.ravel().tolist())"
        assert json.loads(run_python(box, code)) == pytest.approx(ours, abs=1e-5)


def test_the_python_for_stats(box):
    table = write_table(box.folder / "rows.csv", 1, ["Oslo"])
    box.start(["stats", "--input", table], output="out").exits(0)
    (example,) = python_blocks("apps/stats.md")
    check = "print(table.loc['size', 'stddev'] / pd.read_csv('rows.csv')['size'].std())"
    assert float(run_python(box, example + check).split()[-1]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    "job",
    [
        "mlp --label grade --local-steps 4 --dropout 0.1 --epochs 60 --early-stopping 50",
        "fm --label price --staleness 1 --epochs 8 --early-stopping 2 --factor-l2 0",
        "kmeans --k 20 --restarts 5 --weight price",
    ],
)
def test_crashes_change_no_byte(box, job):
    train = write_table(box.folder / "train.csv", 1, ["Oslo", "Bergen"], rows=3000)
    command = ["check", *job.split(), "--input", train, "--holdout", 0.2, "--partitions", 5]
    checked = box.start(command, job=None, output=None).exits(0)
    assert re.search(r"The same bytes .* through [1-9]\d* crashes", checked.stdout)
