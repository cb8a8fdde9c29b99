"""Tables with dates, exported numbers and rewritten categories, from training to scoring."""

import csv
import datetime
import random

import pytest

START = datetime.datetime(2021, 1, 1)


def write_demand(path, days, spelling="%Y-%m-%d %H:%M:%S"):
    """Demand by the hour, which peaks at 8 and 17 on workdays. The noise has a spread of 5."""
    draw = random.Random(days.start)
    with path.open("w") as file:
        print("when,temperature,demand", file=file)
        for hour in range(24 * days.start, 24 * days.stop):
            when = START + datetime.timedelta(hours=hour)
            demand = 100 + 200 * (when.hour in (8, 17)) + 80 * (when.weekday() < 5)
            print(f"{when:{spelling}},{draw.random():.3f},{draw.gauss(demand, 5):.1f}", file=file)
    return path


def run(box, name, *words, status=0, says=()):
    return box.start(words, job=name, output=name, workers=1, masters=1).exits(status, *says)


def predictions(job):
    with (job.output / "part-00000.csv").open() as file:
        return [float(row["prediction"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("app", ["gbdt", "linreg"])
def test_a_model_of_dates_holds_on_later_days(box, app):
    train = write_demand(box.folder / "train.csv", range(100), "%d/%m/%Y %H:%M")
    later = write_demand(box.folder / "later.csv", range(100, 114), "%b %d %Y %I:%M %p")
    model = run(box, "model", app, "--input", train, "--label", "demand")
    times = {"when": {"notation": "day-first", "parts": ["weekday", "hour"]}}
    assert model.read_json("result.json")["times"] == times
    scores = run(box, "scores", "predict", "--model", model.output, "--input", later)
    assert scores.read_json("result.json")["rmse"] < 7


def test_a_warm_start_on_one_day_keeps_the_parts(box):
    words = ["gbdt", "--label", "demand", "--trees", 5, "--input"]
    model = run(box, "model", *words, write_demand(box.folder / "train.csv", range(30)))
    day = write_demand(box.folder / "day.csv", range(30, 31))
    warm = run(box, "warm", *words, day, "--model", model.output).read_json("result.json")
    assert warm["rounds"] == 10
    assert warm["times"]["when"]["parts"] == ["weekday", "hour"]


def test_stats_gives_the_range_of_dates(box):
    table = write_demand(box.folder / "train.csv", range(30))
    columns = run(box, "stats", "stats", "--input", table).read_json("result.json")["columns"]
    assert [column["name"] for column in columns] == ["when", "temperature", "demand"]
    assert columns[0]["earliest"] == "2021-01-01T00:00:00"
    assert columns[0]["latest"] == "2021-01-30T23:00:00"


def test_categories_are_found_again_or_counted_or_refused(box):
    train, new = box.folder / "train.csv", box.folder / "new.csv"
    train.write_text("shop,y\n" + "1,10.5\n2,50.5\n3,20.5\n" * 40)
    model = run(box, "model", "linreg", "--input", train, "--label", "y", "--categorical", "shop")
    scoring = ["predict", "--model", model.output, "--input", new]
    new.write_text("shop,k\n1.0,1\n2.0,1\n3.0,1\n4.0,1\n")
    scores = run(box, "scores", *scoring)
    assert predictions(scores)[:3] == pytest.approx([10.5, 50.5, 20.5])
    assert scores.read_json("result.json")["unseen_cells"] == {"shop": 1}
    new.write_text("shop,k\n" + "s1,1\n" * 100)
    run(box, "refused", *scoring, status=2, says=["--allow-unseen"])
    assert len(predictions(run(box, "meant", *scoring, "--allow-unseen", "shop"))) == 100


@pytest.mark.parametrize("app", ["fm", "mlp"])
def test_a_warm_start_finds_the_categories_again(box, app):
    words = [app, "--label", "y", "--categorical", "shop", "--epochs", 2, "--input"]
    first, second = box.folder / "first.csv", box.folder / "second.csv"
    first.write_text("shop,y\n" + "1,10.5\n2,50.5\n3,20.5\n" * 40)
    second.write_text("shop,y\n" + "1.0,10.5\n2.0,50.5\n3.0,20.5\n" * 40)
    model = run(box, "model", *words, first)
    warm = run(box, "warm", *words, second, "--model", model.output)
    assert warm.read_json("result.json")["encoding"]["columns"][0]["categories"] == ["1", "2", "3"]
    assert "lacks" not in warm.stdout


def test_the_index_of_sorted_rows_gives_no_label_away(box):
    draw = random.Random(1)
    table = box.folder / "sorted.csv"
    rows = (f"{row},{draw.random()},{int(row >= 1000)}\n" for row in range(2000))
    table.write_text(",noise,y\n" + "".join(rows))
    model = run(box, "model", "logreg", "--input", table, "--label", "y", "--holdout", 0.3)
    result = model.read_json("result.json")
    assert result["features"] == ["noise"]
    assert result["validation"]["auc"] == pytest.approx(0.5, abs=0.08)
