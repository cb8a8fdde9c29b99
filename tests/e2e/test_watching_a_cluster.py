"""`ui`, --metrics and --trace for a job on a cluster, whose processes all have the same pid."""

import json
import re

import pytest
from harness import data
from harness.cues import pause_before
from harness.kubectl import Cluster
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui, fetch, metrics_url

ON_CLUSTER = {"on": "kubernetes", "image": "unused", "threads": 1}


@pytest.fixture
def cluster(box, namespace):
    return Cluster.install(box)


def listed(ui):
    return [(each["job"], each["state"], each["step"]) for each in ui.json("/api/jobs")["jobs"]]


def past_in(ui):
    return ui.json("/api/job", job=JOB)["past"]


def test_a_job_is_watched_while_it_runs_and_after_it_has_left_the_cluster(box, cluster, puppet):
    cues = pause_before(5), pause_before(10)
    job = box.start(puppet, *cues, metrics=0, trace=True, commit="each", **ON_CLUSTER)
    pods = cluster.start_pods(box, job)
    job.await_pause(5).await_events("joined", 2)
    ui = Ui(box)

    def scraped_hosts():
        return set(re.findall(r'worker_partitions\{.*host="(.*?)"', fetch(metrics_url(job))[1]))

    until(lambda: scraped_hosts() == {"worker-0", "worker-1"}, "both workers' metrics", 0.1)
    until(lambda: len(past_in(ui)["lanes"]) == 2, "both workers' lanes", 0.1)
    assert listed(ui) == [(JOB, "running", 4)]
    job.release()
    job.await_pause(10)
    pods["worker-1"].close()
    job.await_event("dropped", host="worker-1")
    job.await_event("lost", host="worker-1")
    job.release()
    job.exits(0, "worker 1 on worker-1 died")
    assert not cluster.job("steward")

    until(lambda: listed(ui) == [(JOB, "done", data.STEPS)], "the job's end", 0.1)
    later = Ui(box, JOB)
    assert listed(later) == listed(ui)
    for past in map(past_in, (ui, later)):
        assert len(past["curves"][0]["points"]) == data.STEPS
        assert [mark["step"] for mark in past["marks"] if mark["tone"] == "failed"] == [10]

    entries = json.loads((box.folder / "job.trace.json").read_text())["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in entries if e["name"] == "process_name"}
    computed = [entry for entry in entries if entry["name"].startswith("compute")]
    assert len({(each["args"]["step"], each["args"]["partition"]) for each in computed}) == (
        data.STEPS * data.PARTITIONS
    )
    assert {"worker 1 on worker-0", "worker 1 on worker-1"} <= set(names.values())
    assert sum(entry["name"] == "step" for entry in entries) == data.STEPS

    # Its name is free for a job on this machine.
    box.start([*puppet, "--steps", 5], overwrite=True).exits(0)
    assert listed(ui) == [(JOB, "done", 5)]


def test_ui_follows_a_job_that_no_launcher_is_attached_to(box, cluster):
    job = box.start(["allreduce", "--steps", 5], detach=True, **ON_CLUSTER)
    ui = Ui(box)
    job.exits(0)
    assert listed(ui) == [(JOB, "submitted", 0)]
    cluster.start_pods(box, job)
    until(lambda: ui.json("/api/job", job=JOB)["status"]["state"] == "done", "the job's end", 0.1)
    assert listed(ui) == [(JOB, "done", 5)]
