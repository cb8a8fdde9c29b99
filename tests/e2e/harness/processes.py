"""Looking at and signalling the processes that a test has started."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

from .waiting import until

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def spawn(command, **arguments):
    """Starts a process that cannot outlive the suite, even if that is killed."""
    return subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
        **arguments,
    )


def end(process):
    process.kill()
    process.wait()


def thread_states(pid):
    states = set()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                stat = Path(f"/proc/{pid}/task/{thread}/stat").read_text()
                states.add(stat.rpartition(")")[2].split()[0])
    return states


def is_alive(pid):
    # A container's init may never reap an orphan.
    return bool(thread_states(pid) - {"Z", "X"})


def await_death(*pids):
    until(lambda: not any(map(is_alive, pids)), f"the end of processes {pids}")


def kill(*pids):
    for pid in pids:
        # A child may have died with its parent already.
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    await_death(*pids)


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    until(lambda: thread_states(pid) <= {"T", "Z", "X"}, f"process {pid} to stop")


def thaw(pid):
    os.kill(pid, signal.SIGCONT)


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def open_files(pid):
    names = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(descriptor))
    return names


def command_line(pid):
    return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")


def listening(pid):
    """The (address, port) pairs on which a process takes TCP connections."""
    table = subprocess.check_output(["ss", "-Hltnp"], text=True)
    places = [row.split()[3] for row in table.splitlines() if f"pid={pid}," in row]
    return [(place.rpartition(":")[0], int(place.rpartition(":")[2])) for place in places]
