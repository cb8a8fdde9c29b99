"""What a job leaves in its output folder and on the terminal."""

import time

import pytest
from harness import data
from harness.cues import hold, pause_before
from harness.events import EventLog
from harness.job import result_files
from harness.processes import kill
from harness.sandbox import EMBEDDED


def test_the_files_of_the_folder(box, puppet):
    job = box.start(puppet).exits(0)
    parts = [f"part-{number:05}.csv" for number in range(data.PARTITIONS)]
    names = {"result.json", "report.json", "report.html", "events.jsonl", "_SUCCESS", *parts}
    assert {path.name for path in job.output.iterdir()} == names
    # A rename sets the change time.
    published = {name: (job.output / name).stat().st_ctime_ns for name in names}
    assert published["_SUCCESS"] == max(published.values())

    tables = [(job.output / part).read_text().splitlines() for part in parts]
    assert {lines[0] for lines in tables} == {"row,value"}
    rows = [int(line.split(",")[0]) for lines in tables for line in lines[1:]]
    assert rows == list(range(data.ROWS))


def test_nothing_is_published_before_the_end(box, puppet):
    job = box.start(puppet, hold("finish"))
    job.await_held("finish")
    assert [path.name for path in job.output.iterdir()] == ["_bsp"]


@pytest.mark.parametrize(
    "app, fields, stopped",
    [
        ("stats", {"rows", "columns"}, "converged"),
        ("logreg", {"rows", "classes", "features", "weights", "intercept"}, "converged"),
        ("kmeans", {"rows", "centers", "inertia"}, None),
        ("allreduce", {"checksum"}, "limit"),
    ],
)
def test_the_fields_of_the_result(box, table, app, fields, stopped):
    job = box.start(data.apps_on(table)[app]).exits(0)
    result = job.read_json("result.json")
    assert result["format"] == 1 and fields <= result.keys()
    assert result["stopped"] in ([stopped] if stopped else ["converged", "limit"])
    assert result.get("rows", data.ROWS) == data.ROWS
    assert str(table.parent) not in (job.output / "result.json").read_text()


def test_the_fields_of_the_report(box, puppet):
    report = box.start(puppet).exits(0).report
    assert report["steps"] == data.STEPS
    assert (report["failovers"], report["workers_lost"], report["spilled_bytes"]) == (0, 0, 0)
    seconds = report["seconds"]
    assert seconds["load"] > 0 and seconds["steps"] > 0
    assert seconds["total"] >= seconds["load"] + seconds["steps"] + seconds["other"] - 1e-6
    assert min(report["peak_rss_bytes"]["master"], report["peak_rss_bytes"]["worker"]) > 2**20


def test_the_event_log_tells_the_whole_story(box, puppet):
    began = time.time()
    job = box.start(puppet, pause_before(10), zk=EMBEDDED).await_pause(10)
    leader = job.leader()
    kill(leader)
    job.await_events("started", 3, role="master")
    job.ends_with_calm_bytes()

    log = EventLog(job.output / "events.jsonl")
    times = [event["time"] for event in log.all()]
    assert times == sorted(times) and began <= times[0] and times[-1] <= time.time()
    assert (log.all()[-1]["event"], log.all()[-1]["outcome"]) == ("finished", "done")
    roles = sorted(event["role"] for event in log.named("started"))
    assert roles == ["master"] * 3 + ["worker"] * 2 + ["zookeeper"]
    assert [(event["role"], event["pid"]) for event in log.named("lost")] == [("master", leader)]
    first, second = (event["epoch"] for event in log.named("leader"))
    commits = log.named("committed")
    assert first < second
    assert [event["step"] for event in commits] == list(range(1, data.STEPS + 1))
    assert [event["epoch"] for event in commits] == [first] * 9 + [second] * (data.STEPS - 9)
    assert commits[-1]["metrics"] == {"pull": job.read_json("result.json")["pull"]}
    assert job.events.named("finished", outcome="done")


def test_the_summary_goes_to_standard_output_and_progress_to_standard_error(box, puppet):
    job = box.start(puppet).exits(0, "starting job")
    assert f"Read {data.ROWS} rows" in job.stdout and "The puppet bows." in job.stdout
    assert "numbers: a, b, c, label" in job.stdout and "starting job" not in job.stdout


def test_quiet_leaves_only_the_summary(box, puppet):
    job = box.start(puppet, quiet=True).exits(0)
    assert job.stderr == "" and "The puppet bows." in job.stdout


@pytest.mark.parametrize("name", ["two words", 'it\'s "quoted" $HOME \\ `x`', "données 数据 🙂"])
def test_awkward_paths(box, puppet, name):
    place = box.folder / name
    table = data.write_table(place / f"{name}.csv")
    library = place / f"lib{name}.so"
    library.write_bytes(puppet[0].read_bytes())
    box.environment["XDG_STATE_HOME"] = str(place / "state")
    app = [library, *data.puppet_on(table)[1:], "--state", "2MiB"]
    paths = {"output": f"{name}/out {name}", "checkpoints": place / "store", "scratch": place}
    job = box.start(app, zk=EMBEDDED, job=None, **paths).exits(0)
    assert result_files(job.output) == box.calm_result([*puppet, "--state", "2MiB"])
