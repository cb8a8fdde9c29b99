"""One superstep over loopback."""

from functools import partial

from allreduce_peers import GLOO_PACKAGES, MPI_METHODS, MPI_PACKAGES, bare_tcp, gloo, mpi
from jobs import allreduce_steps, allreduce_steps_over_tcp
from measure import KIB, MIB, Group, size_name
from report import Row

MPI, GLOO = "Open MPI, TCP", "Gloo"
SPINNING, BLOCKING = "bare TCP, spinning", "bare TCP, blocking"

# By workers, size and peer: the most that our time may be of the peer's.
TARGETS = {
    2: {8: {GLOO: 1 / 4, SPINNING: 2}},
    4: {
        8: {MPI: 1, GLOO: 1 / 4},
        4 * KIB: {MPI: 1},
        MIB: {MPI: 2 / 3, GLOO: 1.2},
        64 * MIB: {MPI: 2 / 3, GLOO: 1.2},
    },
    16: {8: {MPI: 1 / 2, GLOO: 1 / 4}, 4 * KIB: {MPI: 1 / 2}, MIB: {MPI: 1 / 2}},
}


def compare(settings, workers, sizes):
    window = settings.pick(0.4, 0.05)

    def ours(steps, among):
        return {size: steps(workers, size, window)["step"] for size in among}

    small = [size for size in sizes if size < MIB]
    large = [size for size in sizes if size >= MIB]
    over_tcp = [size for size in sizes if size <= MIB]
    found = settings.medians(
        {
            "ours": partial(ours, allreduce_steps, sizes),
            "ours, TCP": partial(ours, allreduce_steps_over_tcp, over_tcp),
            **{method: partial(mpi, workers, sizes, window, method) for method in MPI_METHODS},
            GLOO: partial(gloo, ["local"] * workers, sizes, window),
            SPINNING: partial(bare_tcp, workers, small, window, "spinning"),
            BLOCKING: partial(bare_tcp, workers, large, window, "blocking"),
        }
    )
    found[MPI] = {size: min(found[method][size] for method in MPI_METHODS) for size in sizes}
    for size in sizes:
        case = f"{workers} workers, {size_name(size)}"
        for peer in (MPI, GLOO, SPINNING if size in small else BLOCKING):
            target = TARGETS[workers][size].get(peer)
            yield Row(case, "seconds", found["ours"][size], peer, found[peer][size], target)
        # On one machine we share memory. This is what is left without that, as between hosts.
        if size in over_tcp:
            yield Row(
                f"{case}, TCP only", "seconds", found["ours, TCP"][size], MPI, found[MPI][size]
            )


def supersteps(settings):
    for workers, targets in settings.pick(TARGETS, {4: [8, MIB]}).items():
        yield from compare(settings, workers, list(targets))


GROUP = Group(
    "a superstep, against Open MPI, Gloo and bare TCP", [supersteps], MPI_PACKAGES, GLOO_PACKAGES
)
