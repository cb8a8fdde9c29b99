"""A job never writes where it reads, and knows when what it has read or written has changed."""

import os
import shutil
import signal

import pytest
from harness import data
from harness.build import plugin
from harness.cues import pause_before

GBDT = ["gbdt", "--input", "in/rows.csv", "--label", "label", "--trees", 2]
STATS = ["stats", "--input", "in/rows.csv"]


def contents(folder):
    files = (path for path in folder.rglob("*") if "command-" not in str(path))
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.fixture
def rows(box):
    return data.write_table(box.folder / "in/rows.csv", 200)


@pytest.mark.parametrize(
    "words, phrase",
    [
        ([*STATS, "--trace", "in/rows.csv"], "which the job reads"),
        ([*STATS, "--events", "in/rows.csv"], "which the job reads"),
        ([*STATS, "--events", "link/rows.csv"], "which the job reads"),
        (["stats", "--input", "in", "--trace", "hard.csv"], "which the job reads"),
        (["stats", "--input", "in", "--events", "in/log"], "inside --input"),
        ([*STATS, "--header", "names", "--trace", "names"], "--header"),
        ([*STATS, "--secret-file", "names", "--events", "names"], "--secret-file"),
        ([*STATS, "--config", "job.toml", "--events", "job.toml"], "--config"),
        ([*STATS, "--config", "job.toml", "--trace", "./job.toml"], "--config"),
        ([*STATS, "--trace", "log", "--events", "log"], "both name"),
        ([*STATS, "--events", "out/log"], "inside --output"),
        (["stats", "--input", "in", "--events", "dangling"], "inside --input"),
        (["stats", "--input", "nest", "--output", "empty"], "replace what it reads"),
        (["stats", "--input", "loop"], "symbolic links"),
        ([*STATS, "--output", "x" * 300], "too long"),
        ([*STATS, "--checkpoints", "out/state"], "inside --output"),
        (["stats", "--input", "in", "--checkpoints", "in/state"], "inside --input"),
        (["stats", "--input", "link", "--output", "in/out"], "inside --input"),
        (["stats", "--input", "in", "--output", "link/out"], "inside --input"),
        (["stats", "--input", "nest", "--output", "in/out"], "inside --input"),
        ([*GBDT, "--validation", "nest", "--output", "nest/out"], "inside --validation"),
        ([*STATS, "--output", "in"], "replace what it reads"),
        ([plugin("counter"), "--reads", "in", "--output", "in/out"], "inside --reads"),
        ([plugin("counter"), "--reads", "names", "--writes", "names"], "which the job reads"),
    ],
)
def test_paths_that_clash_are_refused_before_anything_is_written(box, rows, words, phrase):
    (box.folder / "link").symlink_to("in")
    (box.folder / "nest").mkdir()
    (box.folder / "nest/link").symlink_to("../in")
    (box.folder / "empty").mkdir()
    (box.folder / "nest/empty").symlink_to("../empty")
    (box.folder / "dangling").symlink_to("in/new.csv")
    (box.folder / "loop").symlink_to("loop")
    os.link(rows, box.folder / "hard.csv")
    (box.folder / "names").write_text("a,b,c,label\n")
    (box.folder / "job.toml").write_text("workers = 1\n")
    before = contents(box.folder)
    box.command(words[0], "--output", "out", *words[1:]).exits(2, phrase)
    assert contents(box.folder) == before


def test_a_trace_with_its_default_name_is_checked_too(box, rows):
    words = ["stats", "--input", ".", "--output", "../out", "--trace"]
    box.command(*words, under=["env", "-C", "in"]).exits(2, ".trace.json is inside --input")


def test_the_state_folder_may_not_be_inside_the_input(box, rows):
    under = ["env", f"XDG_STATE_HOME={rows.parent}/state"]
    box.command("stats", "--input", "in", "--output", "out", under=under).exits(2, "XDG_STATE_HOME")


def test_what_the_reader_passes_over_may_be_inside_the_input(box, rows):
    options = {"output": "in/_out", "checkpoints": "in/.state", "trace": "in/_trace.json"}
    box.start(["stats", "--input", "in"], **options).exits(0)
    assert "finished already" in box.start(["stats", "--input", "in"], **options).exits(0).stdout


def test_a_model_is_not_written_over_by_a_job_that_reads_it(box, rows):
    before = contents(box.start(GBDT).exits(0).output)
    predict = ["predict", "--model", "out", "--input", rows]
    for app in ([*GBDT, "--model", "out"], predict):
        box.start(app, overwrite=True).exits(2, "--model", "replace what it reads")
    box.start(predict, output="scores", trace="out/result.json").exits(2, "a file of --model")
    assert contents(box.folder / "out") == before


@pytest.mark.parametrize("named", ["words/first", "words"])
def test_a_file_that_an_option_names_is_in_the_fingerprint(box, named):
    (box.folder / "words").mkdir()
    (box.folder / "words/first").write_text("one")
    app = [plugin("counter"), "--reads", named, "--writes", "written"]
    box.start(app).exits(0)
    assert "finished already" in box.start(app).exits(0).stdout
    (box.folder / "words/first").write_text("three")
    box.start(app).exits(2, "--overwrite")
    result = box.start(app, overwrite=True).exits(0).read_json("result.json")
    assert result["word"] == ("three" if named == "words/first" else "")


def test_unfinished_work_is_found_after_such_a_file_has_changed(box):
    (box.folder / "words").write_text("one")
    app = [plugin("counter"), "--reads", "words"]
    job = box.start(app, pause_before(2), job=None).await_pause(2)
    job.kill_everything()
    (box.folder / "words").write_text("three")
    box.start(app, job=None).exits(2, "the files of --reads have changed")


@pytest.mark.parametrize(
    "shell, phrase",
    [
        ('"$@" --input <(cat in/rows.csv)', "--input"),
        ('cat in/rows.csv | "$@" --input /dev/stdin', "--input"),
        ('"$@" --input /dev/stdin < in/rows.csv', "--input"),
        ('mkfifo in/pipe; "$@" --input in', "in/pipe"),
        ('"$@" --input in --header <(echo a,b,c,label)', "--header"),
        ('"$@" --input in --secret-file <(echo abcdefghijkl)', "--secret-file"),
        ('"$@" --input in --secret-file in', "--secret-file"),
    ],
)
def test_a_pipe_is_bad_input_and_no_reason_to_retry(box, rows, shell, phrase):
    under = ["bash", "-c", shell, "bash"]
    box.command("stats", "--output", "out", under=under).exits(2, phrase, "regular file")


def test_checkpoints_below_a_file_are_bad_usage(box, rows):
    (box.folder / "file").touch()
    box.start(STATS, checkpoints="file/state").exits(2, "--checkpoints")


def test_an_output_is_the_next_input(box, rows):
    box.start(GBDT, output="model").exits(0)
    scores = box.start(["predict", "--model", "model", "--input", rows, "--partitions", 3]).exits(0)
    stats = ["stats", "--input", "out"]
    assert box.start(stats, output="stats").exits(0).read_json("result.json")["rows"] == 200
    everything = box.start(["stats", "--input", "out/*"], output="all").exits(0)
    assert everything.read_json("result.json")["rows"] == 200
    box.start(["stats", "--input", "model"], output="more").exits(2, "wrote no rows")
    (scores.output / "part-00001.csv").unlink()
    box.start(stats, output="more").exits(2, "lacks part-00001.csv")


def test_one_trial_of_a_sweep_is_an_input(box, rows):
    box.start([*data.puppet_on(rows), "--sweep", "rest=4,5"]).exits(0)
    box.start(["stats", "--input", "out"], output="stats").exits(2, "folder of one trial")
    job = box.start(["stats", "--input", "out/trial-001"], output="stats").exits(0)
    assert job.read_json("result.json")["rows"] == 200


def test_a_folder_with_the_marker_of_another_program_is_read_whole(box, rows):
    (rows.parent / "_SUCCESS").touch()
    assert box.start(["stats", "--input", "in"]).exits(0).read_json("result.json")["rows"] == 200


@pytest.mark.parametrize(
    "name, more",
    [
        ("result.json", []),
        ("part-00001.csv", []),
        ("trial-001/part-00001.csv", ["--sweep", "rest=4,5"]),
    ],
)
def test_an_edit_that_keeps_the_size_is_seen(box, puppet, name, more):
    app = puppet + more
    output = box.start(app).exits(0).output
    shutil.copytree(output, box.folder / "copy", copy_function=shutil.copy)
    assert "finished already" in box.start(app, output="copy").exits(0).stdout
    edited = (output / name).read_bytes()[::-1]
    (output / name).write_bytes(edited)
    box.start(app).exits(2, name, "--overwrite")
    (output / "report.html").unlink()
    box.start(app).exits(2, name, "--overwrite")
    assert (output / name).read_bytes() == edited
    box.start(app, overwrite=True).ends_with_calm_bytes()


def stop(job):
    job.await_pause(10).process.send_signal(signal.SIGINT)
    job.exits(130)


def test_a_resumed_job_keeps_its_checkpoint_folder(box, puppet):
    app = [*puppet, "--state", "2MiB"]
    stop(box.start(app, pause_before(10), checkpoints="first", commit="each"))
    box.start(app, checkpoints="second").exits(2, f"--checkpoints {box.folder}/first")
    job = box.start(app).ends_with_calm_bytes()
    assert job.first_step_led() == 9
    assert job.await_event("job")["options"]["checkpoints"] == f"{box.folder}/first"


def test_a_checkpoint_is_not_saved_into_the_output(box, puppet):
    stop(box.start(puppet, pause_before(10), job="kept", commit="each"))
    box.command("checkpoint", "kept", "out/saved").exits(2, "inside --output")
    box.start(puppet, job="kept").ends_with_calm_bytes()


def test_a_run_that_nobody_can_resume_leaves_no_files(box, puppet):
    stop(box.start(puppet, pause_before(10), job="lost"))
    shutil.rmtree(box.folder / "state")
    box.start(puppet).ends_with_calm_bytes()


def test_the_files_of_another_stopped_job_stay(box, puppet):
    other = [*puppet, "--state", "2MiB"]
    stop(box.start(other, pause_before(10), job="other", commit="each"))
    box.start(puppet).exits(0)
    assert (
        box.start(other, job="other", overwrite=True).ends_with_calm_bytes().first_step_led() == 9
    )
