"""gloo_allreduce.py HOST,HOST... WINDOW BYTES...: prints the seconds of a step."""

import ctypes
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist

CLONE_NEWNET = 0x40000000


def enter_namespace(name):
    with open(f"/run/netns/{name}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), f"cannot enter {name}")


def seconds_per_step(rank, size, window):
    """Measures as step_timer.h does."""
    values = torch.empty(size // 8, dtype=torch.float64)

    def time_batch(steps):
        began = time.perf_counter()
        for _ in range(steps):
            # A constant is cheaper than the others' ramp, which torch is slow to make.
            values.fill_(rank)
            dist.all_reduce(values)
        seconds = torch.tensor(time.perf_counter() - began)
        dist.all_reduce(seconds, dist.ReduceOp.MAX)
        return seconds.item()

    time_batch(1)
    steps = 2
    while (seconds := time_batch(steps)) < window:
        steps = 1 + int(steps * min(10, 1.2 * window / seconds))
    return seconds / steps


def work(rank, hosts, folder, window, sizes):
    is_local = hosts[rank] == "local"
    if not is_local:
        enter_namespace(hosts[rank])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if is_local else "eth0"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=len(hosts))
    for size in sizes:
        seconds = seconds_per_step(rank, int(size), window)
        if rank == 0:
            print(seconds, flush=True)
    dist.barrier()
    dist.destroy_process_group()


def main(hosts, window, *sizes):
    hosts = hosts.split(",")
    with tempfile.TemporaryDirectory() as folder:
        # Forked, so that torch is imported only once.
        torch.multiprocessing.start_processes(
            work, (hosts, folder, float(window), sizes), len(hosts), start_method="fork"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
