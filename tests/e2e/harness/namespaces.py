"""Linux namespaces without names, so that they vanish with their last process."""

import os
import subprocess
from pathlib import Path

from . import processes


def why_unavailable():
    if os.geteuid() != 0:
        return "namespaces need root"
    trial = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, text=True)
    return f"namespaces are not allowed here: {trial.stderr}" if trial.returncode else None


class Namespace:
    def __init__(self, *kinds):
        """The kinds are unshare's: net, mount, uts."""
        switches = [f"--{kind}" for kind in kinds]
        self._holder = processes.spawn(
            ["unshare", *switches, "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
        )
        with self._holder.stdout as said:
            # Or what is meant for the namespace would be done to the machine.
            if not said.readline():
                raise RuntimeError(f"unshare {switches} has failed")
        self.pid = self._holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", *switches]

    def run(self, *command, script=None):
        subprocess.run([*self.enter, *map(str, command)], input=script, text=True, check=True)

    def outside_view(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def close(self):
        processes.end(self._holder)
