"""Runs the peers of `bsp-run allreduce`. Each function returns a step's seconds, by size."""

from install import PEERS, PYTHON, compiled_peer
from measure import CORES, run

MPI_PACKAGES = ("openmpi-bin", "libopenmpi-dev")
GLOO_PACKAGES = ("numpy", "torch")
MPI_METHODS = ("allreduce", "reduce-broadcast")


def figures(command, window, cases):
    """Every peer takes the seconds to measure for and its cases, and prints a line for each."""
    lines = run(*command, window, *cases, limit=300).output.split()
    return dict(zip(cases, map(float, lines), strict=True))


def mpi(workers, sizes, window, method, placement=(), **parameters):
    """Open MPI over TCP. Keywords become its MCA parameters."""
    parameters = {
        "pml": "ob1",
        "btl": "tcp,self",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": int(workers > CORES),
    } | parameters
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", workers, *placement]
    for name, value in parameters.items():
        command += ["--mca", name, value]
    return figures([*command, compiled_peer("mpi_allreduce", "mpicxx"), method], window, sizes)


def gloo(hosts, sizes, window):
    """One worker for each host, which is a network namespace's name or `local`."""
    return figures([PYTHON, PEERS / "gloo_allreduce.py", ",".join(hosts)], window, sizes)


def bare_tcp(workers, sizes, window, waiting):
    return figures([compiled_peer("tcp_star"), waiting, workers], window, sizes)
