"""Runs bsp-run, and follows its events."""

import contextlib
import json
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness.build import BSP_RUN
from harness.events import EventLog

from measure import cpu_seconds

ENDLESS = 10**12
PATIENCE = 300
# Events carry their own times, so to look seldom costs no accuracy and leaves the cores alone.
POLL_INTERVAL = 0.05


class Job:
    """A running launcher. Keywords become its options. Use it in a `with` statement."""

    def __init__(self, app, **options):
        self.folder = Path(tempfile.mkdtemp())
        self.output = self.folder / "output"
        self._log = EventLog(self.folder / "events")
        self.events = self._log.named
        options |= {"output": self.output, "events": self._log.path}
        with (self.folder / "log").open("w") as log:
            self.began = time.time()
            self.launcher = subprocess.Popen(
                [BSP_RUN, app, *flags(options)], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.launcher.terminate()
        self.launcher.wait(PATIENCE)
        shutil.rmtree(self.folder)

    def wait_until(self, look, what):
        """Returns the first true result of look()."""
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            if self.launcher.poll() is not None or time.monotonic() > deadline:
                raise self._failure(f"waited in vain for {what}")
            time.sleep(POLL_INTERVAL)
        return found

    def wait_for(self, name, matches=lambda _: True):
        """The first such event, past or future."""
        return self.wait_until(lambda: next(filter(matches, self.events(name)), None), name)

    def commit_after(self, moment):
        return self.wait_for("committed", lambda commit: commit["time"] >= moment)

    def wait_for_workers(self, count):
        """Returns the time at which the last of them joined."""
        self.wait_until(lambda: len(self.events("joined")) >= count, f"{count} workers")
        return self.events("joined")[count - 1]["time"]

    def pids(self, role):
        """Of the live processes, oldest first."""
        lost = {event["pid"] for event in self.events("lost")}
        started = [event["pid"] for event in self.events("started", role=role)]
        return [pid for pid in started if pid not in lost]

    def leader(self):
        return self.events("leader")[-1]["pid"]

    def finish(self):
        """Waits for the end, and returns report.json."""
        # With a time limit, wait() would poll and so be late: the launcher has limits of its own.
        status = self.launcher.wait()
        self.ended = time.time()
        if status != 0:
            raise self._failure(f"exited with {status}")
        return json.loads((self.output / "report.json").read_text())

    def result(self):
        return (self.output / "result.json").read_text()

    def _failure(self, what):
        command = " ".join(map(str, self.launcher.args))
        return RuntimeError(f"{command}: {what}: {(self.folder / 'log').read_text()[-2000:]}")


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def allreduce(workers, size, **options):
    """The same work as the peers do: one vector, and one thread, in each worker."""
    defaults = {"partitions": workers, "threads": 1, "steps": ENDLESS}
    return Job("allreduce", workers=workers, bytes=size, **(defaults | options))


def seconds_between(first, last):
    """The mean time of the steps between two commits."""
    return (last["time"] - first["time"]) / (last["step"] - first["step"])


def steady_steps(job, workers, window):
    """After a warm-up, returns the time of a step, and the leader's CPU time in one."""
    everyone_joined = job.wait_for_workers(workers)
    first = job.commit_after(job.commit_after(everyone_joined)["time"] + window / 2)
    began, cpu_before = time.time(), cpu_seconds(job.leader())
    time.sleep(window)
    last = job.commit_after(first["time"] + window)
    busy_share = (cpu_seconds(job.leader()) - cpu_before) / (time.time() - began)
    seconds = seconds_between(first, last)
    return {"step": seconds, "leader_cpu": busy_share * seconds}


def allreduce_steps(workers, size, window, **options):
    with allreduce(workers, size, **options) as job:
        return steady_steps(job, workers, window)


def allreduce_steps_over_tcp(workers, size, window):
    """Each worker has a host name and a process table of its own, so it shares no memory."""
    name = f"tcp-{secrets.token_hex(4)}"
    with contextlib.ExitStack() as stack:
        secret = stack.enter_context(tempfile.NamedTemporaryFile("w", buffering=1))
        print(secrets.token_hex(32), file=secret)
        shared = {"job": name, "secret_file": secret.name}
        job = stack.enter_context(allreduce(0, size, partitions=workers, **shared))
        job.wait_for("leader")
        found = status(name)
        shared |= {"run": found["run"], "zk": found["zk"], "host": "127.0.0.1", "threads": 1}
        apart = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
        for number in range(workers):
            script = f'hostname host-{number}; exec "$@"'
            worker = subprocess.Popen([*apart, script, "sh", BSP_RUN, "worker", *flags(shared)])
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        return steady_steps(job, workers, window)


def status(name):
    """Empty until the launcher has made the run."""
    answer = subprocess.run([BSP_RUN, "status", name, "--json"], capture_output=True)
    return json.loads(answer.stdout) if answer.returncode == 0 else {}


@contextlib.contextmanager
def zookeeper(host="127.0.0.1"):
    """A server for --zk. Unlike the tests' own, it syncs its log. Yields its address and pid."""
    port = 2181  # The benchmark's network namespace is its own.
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "zoo.cfg"
        config.write_text(
            f"dataDir={folder}\nclientPortAddress={host}\nclientPort={port}\n"
            "maxClientCnxns=0\nadmin.enableServer=false\n4lw.commands.whitelist=srvr\n"
        )
        jars = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-nop.jar"
        # As for the embedded server: the optimising compiler would use a core for minutes.
        java = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", jars]
        server = subprocess.Popen(
            [*java, "org.apache.zookeeper.server.ZooKeeperServerMain", config]
        )
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_serving(host, port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("ZooKeeper did not start")
                time.sleep(POLL_INTERVAL)
            address = f"{host}:{port}"
            # A server in use has loaded its classes.
            with allreduce(1, 8, zk=address, steps=10) as job:
                job.finish()
            yield address, server.pid
        finally:
            server.kill()
            server.wait()


def is_serving(host, port):
    with contextlib.suppress(OSError), socket.create_connection((host, port), 1) as connection:
        connection.sendall(b"srvr")
        return connection.recv(100).startswith(b"Zookeeper version")
    return False
