"""Output and checkpoints in a store, and the rules for running a job again."""

import json
import re

import pytest
from gateway import HangUp
from harness.cues import Cue, pause_before
from harness.job import result_files
from harness.processes import kill


def events_in(place):
    return [json.loads(line) for line in place.read("out/events.jsonl").splitlines()]


def test_running_again(box, place, puppet):
    out = f"{place.url}/out"
    wide = [*puppet, "--partitions", 12]
    box.start(wide, output=out).exits(0)
    place.holds_result(box.calm_result(wide))
    first = place.contents()
    assert "finished already" in box.start(wide, output=out + "/").exits(0).stdout
    box.start(puppet, output=out).exits(2, "--overwrite")
    assert place.contents() == first

    box.start(puppet, output=out, overwrite=True).exits(0)
    place.holds_result(box.calm_result(puppet))
    place.write("out/notes.txt", b"mine")
    box.start(wide, output=out, overwrite=True).exits(2, "did not write", "notes.txt")


def test_the_log_tells_of_every_master(box, place, puppet):
    job = box.start(puppet, pause_before(10), output=f"{place.url}/out").await_pause(10)
    box.start(puppet, output=f"{place.url}/out", job="other").exits(2, "another job is writing")
    place.await_logged(b'"step":9')
    kill(job.leader())
    job.await_events("leader", 2)
    place.await_logged(b'"lost"')
    job.release()
    job.exits(0)
    place.holds_result(box.calm_result(puppet))
    events = events_in(place)
    names = [event["event"] for event in events]
    assert (names.count("leader"), names.count("lost"), names[-1]) == (2, 1, "finished")
    assert [e["step"] for e in events if e["event"] == "committed"] == job.committed_steps()


def test_a_job_from_another_machine_ends_first(box, place, puppet):
    out = f"{place.url}/out"
    slow = box.start(puppet, pause_before(3), output=out).await_pause(3)
    other = [*puppet, "--seed", 2]
    elsewhere = ["env", f"XDG_STATE_HOME={box.folder}/elsewhere"]
    box.start(other, job="other", output=out, under=elsewhere).exits(0)
    theirs = place.read("out/result.json")
    slow.release()
    slow.exits(75, "another job has put its result")
    assert place.read("out/result.json") == theirs
    box.start(puppet, output=out, overwrite=True).exits(0)
    place.holds_result(box.calm_result(puppet))


def test_a_failed_job_leaves_its_log_and_runs_again(box, place, puppet):
    out = f"{place.url}/out"
    box.start(puppet, Cue("throw", "update", step=20), output=out, commit="each").exits(1)
    assert events_in(place)[-1]["outcome"] == "failed"
    job = box.start(puppet, output=out).exits(0)
    assert job.first_step_led() == 19
    place.holds_result(box.calm_result(puppet))


def test_a_cancelled_job_leaves_only_its_log(box, place, puppet):
    app = [*puppet, "--state", "2MiB"]
    job = box.start(app, pause_before(4), output=f"{place.url}/out", commit="each").await_pause(4)
    box.command("cancel", "job").exits(0)
    job.exits(3)
    assert set(place.files("out")) - {"_bsp", "_bsp/.bsp-folder"} == {"events.jsonl", "report.html"}


def test_a_large_checkpoint_outlives_every_process(box, place, puppet):
    app = [*puppet, "--state", "36MiB", "--steps", 3]
    options = {"checkpoints": f"{place.url}/kept", "keep": 1, "commit": "each"}
    place.write("kept/other", b"")
    job = box.start(app, pause_before(2), **options).await_pause(2)
    job.kill_everything()
    if place.kind == "s3":
        assert place.gateway.seen("partNumber=3")
    else:
        runs = place.server.list(f"{place.root}/kept").values()
        assert [run["permission"] for run in runs if run["type"] == "DIRECTORY"] == ["700"]
    job = box.start(app, **options).ends_with_calm_bytes()
    assert job.first_step_led() == 1
    assert place.files("kept") == ["other"]


def test_the_parts_of_a_killed_upload_are_dropped(box, s3, puppet):
    trap = s3.gateway.trap("partNumber=2")
    app = [*puppet, "--state", "17MiB", "--steps", 3]
    job = box.start(app, checkpoints=f"{s3.url}/kept", commit="each")
    trap.await_sprung(job)
    assert b"<Upload>" in s3.server.call("GET", "", uploads="", prefix=s3.root[1:])
    kill(job.leader())
    job.ends_with_calm_bytes()
    assert b"<Upload>" not in s3.server.call("GET", "", uploads="", prefix=s3.root[1:])


def test_a_saved_checkpoint_starts_another_job(box, place, puppet):
    app = [*puppet, "--state", "2MiB", "--steps", 6]
    saved = f"{place.url}/saved"
    box.start(app, pause_before(4), checkpoints=f"{place.url}/kept", commit="each").await_pause(4)
    box.command("checkpoint", "job", saved).exits(0)
    box.command("checkpoint", "job", saved).exits(2, "is not empty")
    job = box.start(app, job="next", output="next", **{"from": saved}).ends_with_calm_bytes()
    assert job.first_step_led() == 3


@pytest.mark.parametrize("fault", ["overloaded", "reply-lost"])
def test_every_request_fails_the_first_time(box, place, puppet, table, fault):
    out = f"{place.url}/out"
    box.start([*puppet, "--partitions", 9], output=out).exits(0)
    app = [*puppet, "--state", "17MiB", "--steps", 3]
    remote = [place.write("rows.csv", table.read_bytes()) if w == table else w for w in app]
    failed = set()

    def is_new(exchange):
        request = re.sub(r"\?X-Amz.*|\.try-\w+|excludedatanodes=[^&]*&", "", exchange.line)
        # To settle a lost erasure takes seconds, so one is enough.
        is_spared = "?X-Amz" in exchange.line and "_SUCCESS" not in request
        return not is_spared and request not in failed and not failed.add(request)

    def lose_reply(exchange):
        if is_new(exchange):
            raise HangUp

    if fault == "overloaded":
        place.gateway.before = lambda exchange: (503, {}, b"") if is_new(exchange) else None
    else:
        place.gateway.after = lose_reply
    box.start(remote, output=out, overwrite=True, commit="each").exits(0)
    assert len(failed) > 30
    place.holds_result(box.calm_result(app))


def test_an_error_in_the_body_of_a_success(box, s3, puppet):
    errors = [(200, {}, b"<Error><Code>InternalError</Code></Error>"), (200, {}, b" ")]
    s3.gateway.before = lambda exchange: (
        errors.pop()
        if errors and re.search(s3.PUBLISH.format("result.json"), exchange.line)
        else None
    )
    box.start(puppet, output=f"{s3.url}/out").exits(0)
    assert not errors
    s3.holds_result(box.calm_result(puppet))


def test_a_model_is_trained_and_used_there(box, place, table):
    rows = place.write("rows.csv", table.read_bytes())
    for root, source in ((place.url, rows), (box.folder, table)):
        train = ["logreg", "--input", source, "--validation", source, "--label", "label"]
        box.start(train, job=None, output=f"{root}/model").exits(0)
        score = ["predict", "--input", source, "--model", f"{root}/model"]
        box.start(score, job=None, output=f"{root}/out").exits(0)
    place.holds_result(result_files(box.folder / "out"))


def test_a_data_node_carries_out_an_abandoned_write(box, hdfs, puppet):
    staging = hdfs.gateway.trap(hdfs.STAGE.format("result.json"))
    publishing = hdfs.gateway.trap(hdfs.PUBLISH.format("result.json"))
    job = box.start(puppet, output=f"{hdfs.url}/out", give_up_after=9, peer_timeout=2)
    publishing.await_sprung(job)
    staging.caught.body = b"?" * len(staging.caught.body)
    assert staging.release() == 201
    publishing.release()
    job.exits(0)
    hdfs.holds_result(box.calm_result(puppet))


def test_a_sweep_has_folders_for_its_trials(box, place, puppet):
    out = f"{place.url}/out"
    three, two = ([*puppet, "--partitions", 2, "--bags", bags] for bags in (3, 2))
    box.start(three, Cue("crash", "write", scope="once"), output=out).exits(0)
    place.holds_result(box.calm_result(three))
    assert "finished already" in box.start(three, output=out).exits(0).stdout
    box.start(two, output=out, overwrite=True).exits(0)
    place.holds_result(box.calm_result(two))
