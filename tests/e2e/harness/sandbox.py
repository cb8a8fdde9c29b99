"""A folder with its own user state, in which commands are run and afterwards ended."""

import json
import os
import uuid

from .build import BSP_RUN
from .job import Command, Job, result_files
from .waiting import until
from .zookeeper import credential

JOB = "job"
EMBEDDED = None  # As the value of `zk`.

_calm_results = {}


def flags(options):
    """peer_timeout=1 is --peer-timeout 1; True is a switch; None leaves the option out."""
    words = []
    for name, value in options.items():
        if value is not None:
            words += ["--" + name.replace("_", "-")] + ([] if value is True else [value])
    return words


class Sandbox:
    def __init__(self, folder, zookeeper):
        """Jobs use a chroot of their own on `zookeeper`, unless they say otherwise."""
        self.folder = folder
        self.zookeeper = zookeeper
        self.chroot = f"/tests/{uuid.uuid4().hex}"
        self.scratch = folder / "scratch"
        self.scratch.mkdir(parents=True)
        self.environment = {
            **os.environ,
            "XDG_STATE_HOME": str(folder / "state"),
            "TMPDIR": str(self.scratch),
        }
        self.commands = []

    def _new_folder(self):
        folder = self.folder / f"command-{len(self.commands) + 1}"
        folder.mkdir()
        return folder

    def command(self, *words, under=(), variables=None):
        """Starts `bsp-run WORDS`. `under` is a command that sets it up and then executes it."""
        environment = self.environment | (variables or {})
        command = Command([*under, BSP_RUN, *words], self._new_folder(), environment, self.folder)
        self.commands.append(command)
        return command

    def start(self, app, *cues, under=(), **options):
        """`app` is the words that shape the result, and `options` are those that do not."""
        folder = self._new_folder()
        zk = self.zookeeper.address + self.chroot
        options = {"job": JOB, "output": "out", "zk": zk, "events": folder / "events", **options}
        job = Job(
            [*under, BSP_RUN, *app, *flags(options)],
            folder,
            self.environment,
            self.folder,
            output=self.folder / (options["output"] or "out"),
            cues=cues,
            expected=lambda: self.calm_result(app),
        )
        self.commands.append(job)
        return job

    def calm_result(self, app):
        """Computed once for the whole suite, so the paths in `app` must be absolute."""
        key = tuple(map(str, app))
        if key not in _calm_results:
            name = f"calm-{len(self.commands)}"
            job = self.start(app, job=name, output=name, workers=1, masters=1).exits(0)
            _calm_results[key] = result_files(job.output)
        return _calm_results[key]

    def status(self, job=JOB):
        return json.loads(self.command("status", job, "--json").exits(0).stdout)

    def job_folder(self, job=JOB):
        return self.folder / "state/bsp-run/jobs" / job

    def run_path(self, job=JOB):
        """Of the job's znodes."""
        return f"{self.chroot}/bsp/{job}/{self.status(job)['run']}"

    def owner(self, job=JOB):
        """A ZooKeeper client that holds the job's secret."""
        return self.zookeeper.client(credential((self.job_folder(job) / "secret").read_bytes()))

    def join_words(self, role, job=JOB):
        """The command of a process that is started by hand."""
        # Its run is not in ZooKeeper the moment that a launcher starts.
        until(lambda: (self.job_folder(job) / "spec").exists(), "the launcher to admit the job")
        path = self.run_path(job)
        with self.owner(job) as client:
            until(lambda: client.exists(path), "the launcher to make the run")
        options = {
            "job": job,
            "run": path.rpartition("/")[2],
            "zk": self.zookeeper.address + self.chroot,
            "secret_file": self.job_folder(job) / "secret",
        }
        return [role, *flags(options)]

    def join(self, role, launcher):
        """Starts a process by hand, with the launcher's cues."""
        words = self.join_words(role)
        return self.command(*words, variables={"PUPPET_FOLDER": str(launcher.folder)})

    def close(self):
        for command in self.commands:
            command.close()
