"""Nothing grows with the number of steps. `tests/run soak` runs it; BSP_SOAK_STEPS shortens it."""

import contextlib
import os
from collections import defaultdict

import pytest
from harness.processes import open_files, resident_bytes
from harness.sandbox import EMBEDDED

STEPS = int(os.environ.get("BSP_SOAK_STEPS", 1_100_000))
SAMPLES = 20
MIB = 2**20
# A million steps that leak the smallest allocation each take 32 MiB.
MOST_GROWTH = 4 * MIB
MOST_ZOOKEEPER_MEMORY = 256 * MIB
MOST_ZOOKEEPER_DISK = 64 * MIB


def disk_use(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


# With a commit for each step, a quarter as many write more to ZooKeeper than it may keep.
@pytest.mark.parametrize("commit, steps", [("trailing", STEPS), ("each", STEPS // 4)])
def test_memory_descriptors_and_disk_stay_bounded(box, commit, steps):
    # The job would go on for ever, so that every sample finds it running.
    job = box.start(["allreduce", "--steps", 2**62], zk=EMBEDDED, commit=commit)
    job.await_events("joined", 2)
    (zookeeper,) = job.pids("zookeeper")
    ours = [job.pid, *job.pids("master"), *job.pids("worker")]
    memory, descriptors, disk = defaultdict(list), defaultdict(list), []
    for sample in range(1, SAMPLES + 1):
        job.await_step(steps * sample // SAMPLES)
        for pid in (*ours, zookeeper):
            memory[pid].append(resident_bytes(pid))
            descriptors[pid].append(len(open_files(pid)))
        disk.append(disk_use(box.job_folder() / "zookeeper"))
    assert not job.events.named("lost")

    for pid in ours:
        # The first samples are the warm-up.
        assert max(memory[pid]) - max(memory[pid][:2]) < MOST_GROWTH, memory[pid]
    for counts in descriptors.values():
        assert max(counts) - max(counts[:2]) <= 8, counts
    assert max(memory[zookeeper]) < MOST_ZOOKEEPER_MEMORY, memory[zookeeper]
    assert max(disk) < MOST_ZOOKEEPER_DISK, disk
