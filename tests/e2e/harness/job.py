"""One run of a bsp-run command, and what can be seen of it from outside."""

import fcntl
import json

from . import processes
from .events import EventLog
from .waiting import until

_VARYING_FILES = {"report.json", "report.html", "events.jsonl", "_SUCCESS", "_bsp"}


def result_files(output):
    """The files whose bytes nothing may change."""
    files = [*output.iterdir(), *output.glob("trial-*/*")]
    return {
        str(file.relative_to(output)): file.read_bytes()
        for file in files
        if file.name not in _VARYING_FILES and not file.match("trial-???")
    }


class Command:
    """A process whose standard output and error are kept in its own folder."""

    def __init__(self, words, folder, environment, cwd):
        self.words = words
        self.folder = folder
        (folder / "command").write_text(" ".join(map(str, words)) + "\n")
        with open(folder / "stdout", "wb") as out, open(folder / "stderr", "wb") as err:
            self.process = processes.spawn(words, stdout=out, stderr=err, env=environment, cwd=cwd)
        self.pid = self.process.pid

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def is_running(self):
        return self.process.poll() is None

    def wait(self):
        until(lambda: not self.is_running(), f"the end of {self.folder}")
        return self.process.returncode

    def exits(self, status, *phrases):
        """Asserts the exit status, and that standard error holds each phrase."""
        actual = self.wait()
        assert actual == status, f"status {actual}, not {status}: {self.stderr}"
        for phrase in phrases:
            assert str(phrase) in self.stderr, f"no {phrase!r} in: {self.stderr}"
        return self

    def close(self):
        processes.end(self.process)


class Job(Command):
    """A launcher."""

    def __init__(self, words, folder, environment, cwd, *, output, cues, expected):
        self.output = output
        self.events = EventLog(folder / "events")
        self._expected = expected
        self._gates = []
        (folder / "cues").write_text("".join(cue.line() for cue in cues))
        for index, cue in enumerate(cues):
            if cue.action == "hold":
                self._gates.append((folder / f"gate-{index}").open("w"))
                fcntl.flock(self._gates[-1], fcntl.LOCK_EX)
        super().__init__(words, folder, {**environment, "PUPPET_FOLDER": str(folder)}, cwd)

    def await_events(self, name, count, **fields):
        def enough():
            was_running = self.is_running()
            found = self.events.named(name, **fields)
            assert was_running or len(found) >= count, (
                f"the job ended ({self.process.returncode}) before {name} {fields}: {self.stderr}"
            )
            return len(found) >= count and found

        return until(enough, f"{count} of {name} {fields} in {self.events.path}")

    def await_event(self, name, **fields):
        return self.await_events(name, 1, **fields)[0]

    def await_held(self, point, **fields):
        """The process that waits at that hold."""
        return self.await_event("cue", action="hold", point=point, **fields)["pid"]

    def await_pause(self, step):
        self.await_held("compute", step=step)
        self.await_event("committed", step=step - 1)
        return self

    def await_step(self, step):
        """Until that step or a later one is committed. Cheap even when the log is long."""

        def is_reached():
            assert self.is_running(), f"the job ended before step {step}: {self.stderr}"
            commits = (each for each in reversed(self.events.all()) if each["event"] == "committed")
            return next(commits, {"step": 0})["step"] >= step

        until(is_reached, f"step {step} in {self.events.path}")

    def release(self):
        """Opens the first hold that is still closed."""
        self._gates.pop(0).close()

    def pids(self, role=lambda _: True):
        """Those that the launcher has started, and that are alive."""
        started = [event["pid"] for event in self.events.named("started", role=role)]
        return list(filter(processes.is_alive, started))

    def leader(self):
        return self.await_events("leader", 1)[-1]["pid"]

    def committed_steps(self):
        return [event["step"] for event in self.events.named("committed")]

    def first_step_led(self):
        """The committed step from which this command took the job up."""
        return self.await_event("leader")["step"]

    def kill_everything(self):
        processes.kill(self.pid, *self.pids())
        self.wait()

    def read_json(self, name):
        return json.loads((self.output / name).read_text())

    @property
    def report(self):
        return self.read_json("report.json")

    def ends_with_calm_bytes(self):
        """Lets the job go, and asserts that it ends as an undisturbed one does."""
        while self._gates:
            self.release()
        self.exits(0)
        ours, calm = result_files(self.output), self._expected()
        wrong = sorted(name for name in ours | calm if ours.get(name) != calm.get(name))
        assert not wrong, f"in {self.output}, {wrong} differ from those of a calm run"
        assert (self.output / "_SUCCESS").exists(), f"{self.output} has no _SUCCESS"
        assert not (self.output / "_bsp").exists(), f"{self.output} still holds state"
        assert not self.pids(), f"processes {self.pids()} have outlived the job"
        return self

    def close(self):
        # The launcher's children die with it.
        super().close()
        for gate in self._gates:
            gate.close()
