"""Stands in for kubectl, as far as a launcher needs it for a job that goes well.

Run as a program, it keeps the objects as files. The test itself plays the cluster, and starts the
pods that they describe. tests/kubernetes has a real cluster.
"""

import base64
import json
import os
import signal
import sys
from pathlib import Path

from . import processes
from .build import BSP_RUN
from .waiting import until

ROLE = "bsp-run/role"
# As in a container: a host name of its own, and the pid 1.
APART = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]


class Cluster:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._steward = self._folder / "steward"

    @classmethod
    def install(cls, box):
        folder = box.folder / "cluster"
        folder.mkdir()
        (folder / "kubectl").write_text(
            f"#!/bin/sh\nPYTHONPATH='{Path(__file__).parents[1]}' "
            f"exec '{sys.executable}' -m harness.kubectl '{folder}' \"$@\"\n"
        )
        (folder / "kubectl").chmod(0o700)
        box.environment["PATH"] = f"{folder}:{box.environment['PATH']}"
        return cls(folder)

    def job(self, role):
        path = self._folder / f"{role}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def start_pods(self, box, launcher):
        """Returns them by host name, such as worker-1."""
        until(lambda: self.job("steward") or not launcher.is_running(), "the submission")
        assert self.job("steward"), launcher.stderr
        places = {
            "/run/bsp/secret/secret": self._folder / "secret",
            "/run/bsp/mailbox": self._folder / "mailbox",
            "/scratch": box.scratch,
            "$(POD_IP)": "127.0.0.1",
        }
        pods = {}
        for role in ("steward", "master", "worker"):
            spec = self.job(role)["spec"]
            [container] = spec["template"]["spec"]["containers"]
            for index in range(spec.get("parallelism", 1)):
                pods[f"{role}-{index}"] = box.command(
                    *(places.get(word, word) for word in container["args"]),
                    under=[*APART, f'hostname {role}-{index}; exec "$@"', "sh"],
                    variables={"PUPPET_FOLDER": str(launcher.folder)},
                )
        self._steward.symlink_to(f"{pods['steward-0'].pid}:{pods['steward-0'].folder}/stdout")
        return pods

    def _await_steward(self):
        until(self._steward.is_symlink, "the steward", 0.05)
        pid, log = os.readlink(self._steward).split(":", 1)
        return int(pid), Path(log)

    def _create(self, item):
        if item["kind"] == "Secret":
            if (self._folder / "secret").exists():
                sys.exit("it already exists")
            (self._folder / "secret").write_bytes(base64.b64decode(item["data"]["secret"]))
        elif item["kind"] == "Job":
            item["metadata"]["uid"] = role = item["metadata"]["labels"][ROLE]
            (self._folder / "draft").write_text(json.dumps(item))
            (self._folder / "draft").rename(self._folder / f"{role}.json")
        for each in item.get("items", ()):
            self._create(each)

    def _watch(self, kind):
        def tell(status):
            print(json.dumps({"type": "MODIFIED", "object": job | {"status": status}}), flush=True)

        def pod_status(state):
            return {"containerStatuses": [{"name": "bsp-run", "state": {state: {}}}]}

        job = self.job("steward")
        if not job:
            sys.exit("(NotFound)")
        pid, _ = self._await_steward()
        tell({} if kind == "job" else pod_status("running"))
        until(lambda: not processes.is_alive(pid), "the steward's end", 0.05)
        complete = {"conditions": [{"type": "Complete", "status": "True"}]}
        tell(complete if kind == "job" else pod_status("terminated"))

    def _follow_log(self):
        def has_passed_on_all():
            has_ended = not processes.is_alive(pid)
            sys.stdout.buffer.write(log.read())
            sys.stdout.flush()
            return has_ended

        pid, path = self._await_steward()
        with path.open("rb") as log:
            until(has_passed_on_all, "the steward's end", 0.05)

    def obey(self, words):
        match words:
            case ["create", *_]:
                self._create(json.load(sys.stdin))
            case ["get", kind, *rest] if "--watch" in rest:
                if kind != "events":
                    self._watch(kind)
                signal.pause()
            case ["get", "job", *_] if self.job("steward"):
                print(json.dumps(self.job("steward")))
            case ["get", "jobs", *_]:
                print(json.dumps({"items": list(filter(None, [self.job("steward")]))}))
            case ["get", "secret", *_]:
                sys.stdout.buffer.write((self._folder / "secret").read_bytes())
            case ["logs", *_]:
                self._follow_log()
            case ["exec", *_, name]:
                os.execv(BSP_RUN, [BSP_RUN, "post", self._folder / "mailbox", name])
            case ["delete", "jobs", *_, selector] if "!=" not in selector:
                for path in [*self._folder.glob("*.json"), self._steward]:
                    path.unlink(missing_ok=True)
            case ["delete", "secrets", *_]:
                (self._folder / "secret").unlink(missing_ok=True)


if __name__ == "__main__":
    Cluster(sys.argv[1]).obey(sys.argv[2:])
