"""Stateful partitions of gigabytes, and with steps of half a minute."""

import os
import signal

from harness import data
from harness.cues import Cue, hold
from harness.processes import kill


def test_shards_past_2_gib_and_letters_past_256_mib_survive_a_loss(box, table):
    sizes = ["--partitions", 2, "--shard", "2100MiB", "--letter", "300MiB"]
    app = [*data.courtiers_on(table), *sizes, "--checkpoint-at", 3, "--steps", 5]
    job = box.start(app, hold("compute", 2), hold("compute", 5), threads=2, memory="6GiB")
    job.await_events("joined", 2)
    job.release()
    job.await_event("committed", step=3)
    kill(job.await_held("compute", step=5))
    assert job.ends_with_calm_bytes().await_event("rolled_back")["step"] == 3
    assert not job.events.named("stalled")


def test_a_stop_outlasts_the_usual_limits_for_a_checkpoint(box, table):
    app = [*data.courtiers_on(table), "--shard", "16MiB", "--steps", 5]
    slow = Cue("sleep", "compute", step=4, partition=0, milliseconds=28_000)
    job = box.start(app, slow, workers=1, threads=2, peer_timeout=40)
    job.await_event("cue", step=4)
    os.killpg(job.pid, signal.SIGINT)
    job.exits(130)
    assert box.start(app).ends_with_calm_bytes().first_step_led() == 4
