"""The page of a job on a pool, and of one on a cluster."""

import pytest
from harness.cues import pause_before
from harness.kubectl import Cluster
from harness.namespaces import why_unavailable
from harness.pool import Pool
from harness.processes import kill
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui


def await_lanes(browser, count):
    def names():
        found = browser.texts(".timeline text.name")[1:]
        return len(found) == count and found

    return until(names, f"{count} lanes", 0.1)


def test_a_job_on_a_pool_queues_loses_a_worker_and_ends(box, puppet, browser):
    pool = Pool(box)
    pool.add(2)
    blocker = pool.start(puppet, pause_before(2), job="blocker", workers=2)
    blocker.await_events("started", 2, role="worker")
    job = pool.start(puppet, pause_before(10), workers=2)
    job.await_event("queued")
    browser.open(Ui(box, JOB).url)
    browser.await_verdict("stuck", "Waiting for a slot")
    blocker.release()
    job.await_pause(10)
    lost = job.await_events("joined", 2)[0]["pid"]
    assert any(str(lost) in name for name in await_lanes(browser, 2))
    kill(lost)
    browser.await_verdict(f"orker {lost}", "SIGKILL")
    job.ends_with_calm_bytes()
    browser.await_verdict("Done, after a recovery", "finished 30 steps")
    assert "--on pool" in browser.texts(".options div")


def test_a_job_on_a_cluster_loses_a_pod_and_ends(box, puppet, browser):
    if reason := why_unavailable():
        pytest.skip(reason)
    cluster = Cluster.install(box)
    job = box.start(puppet, pause_before(10), on="kubernetes", image="unused", threads=1)
    pods = cluster.start_pods(box, job)
    job.await_pause(10).await_events("joined", 2)
    ui = Ui(box, JOB)
    with browser.on_a_phone():
        browser.open(ui.url)
        assert [name[-8:] for name in await_lanes(browser, 2)] == ["worker-0", "worker-1"]
    browser.open(ui.url)
    assert await_lanes(browser, 2) == ["worker 1 on worker-0", "worker 1 on worker-1"]
    pods["worker-1"].close()
    browser.await_verdict("orker 1 on worker-1 died")
    job.release()
    job.exits(0)
    browser.await_verdict("Done, after a recovery", "finished 30 steps")
    browser.driver.find_element("link text", "All jobs").click()
    until(lambda: str(job.output) in browser.texts("td"), "its output in the list", 0.1)
