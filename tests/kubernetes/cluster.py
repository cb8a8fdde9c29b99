"""A namespace of the suite's own, under the restricted Pod Security Standard."""

import json
import subprocess
import time
import uuid
from pathlib import Path

from harness.image import SOURCE
from harness.waiting import Hang

MANIFESTS = SOURCE / "deploy/kubernetes"
NO_RIGHTS = "no-rights"  # A context.
_HANG_SECONDS = 240


def eventually(condition, what):
    """Like waiting.until, for conditions that cost a call of kubectl."""
    deadline = time.monotonic() + _HANG_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Hang(f"waited {_HANG_SECONDS} s for {what}")
        time.sleep(1)
    return value


def resource(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


class Cluster:
    def __init__(self, context, image, host_folder=None):
        """With `host_folder`, the cluster has no storage class, and volumes are made there."""
        self.context = context
        self.image = image
        self.namespace = f"bsp-test-{uuid.uuid4().hex[:8]}"
        self._host_folder = host_folder

    def __enter__(self):
        self.kubectl("create", "namespace", self.namespace)
        enforce = "pod-security.kubernetes.io/enforce=restricted"
        self.kubectl("label", "namespace", self.namespace, enforce)
        return self

    def __exit__(self, *_):
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")

    def attempt(self, *words, stdin=b""):
        place = [f"--context={self.context}", f"--namespace={self.namespace}"]
        command = ["kubectl", *place, *map(str, words)]
        return subprocess.run(command, input=stdin, capture_output=True)

    def kubectl(self, *words, stdin=b""):
        done = self.attempt(*words, stdin=stdin)
        assert done.returncode == 0, f"kubectl {words}: {done.stderr.decode()}"
        return done.stdout

    def create(self, *resources):
        items = {"apiVersion": "v1", "kind": "List", "items": resources}
        self.kubectl("create", "-f", "-", stdin=json.dumps(items).encode())

    def get(self, kinds, *words):
        return json.loads(self.kubectl("get", kinds, *words, "-o", "json"))

    def apply_shipped(self, name):
        text = (MANIFESTS / name).read_text().replace("image: bsp-run\n", f"image: {self.image}\n")
        self.kubectl("apply", "-f", "-", stdin=text.encode())

    def write_launchers_config(self, path):
        """With only the shipped Role's rights, and a current context that has none."""
        self.apply_shipped("launcher-role.yaml")
        self.create(resource("ServiceAccount", "launcher"))
        binding = ["--role=bsp-run-launcher", f"--serviceaccount={self.namespace}:launcher"]
        self.kubectl("create", "rolebinding", "launcher", *binding)
        token = self.kubectl("create", "token", "launcher", "--duration=6h").decode().strip()
        config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
        server = {"cluster": config["clusters"][0]["name"], "namespace": self.namespace}
        tokens = {self.context: token, NO_RIGHTS: "none"}
        config["users"] = [{"name": name, "user": {"token": tokens[name]}} for name in tokens]
        config["contexts"] = [{"name": name, "context": server | {"user": name}} for name in tokens]
        path.write_text(json.dumps(config | {"current-context": NO_RIGHTS}))
        return path

    def provide_volume(self, claim):
        """What a storage class would do for that claim."""
        if not self._host_folder:
            return
        folder = Path(self._host_folder, claim)
        folder.mkdir()
        folder.chmod(0o777)
        spec = {
            "capacity": {"storage": "20Gi"},
            "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
            "hostPath": {"path": str(folder)},
            "claimRef": {"namespace": self.namespace, "name": claim},
        }
        self.create(resource("PersistentVolume", f"{self.namespace}-{claim}", spec=spec))

    def start_zookeeper(self):
        for server in range(3):
            self.provide_volume(f"data-zookeeper-{server}")
        self.apply_shipped("zookeeper.yaml")

    def await_zookeeper(self):
        def ready():
            return self.get("statefulset", "zookeeper")["status"].get("readyReplicas") == 3

        eventually(ready, "three ZooKeeper servers")

    def evict(self, pod):
        """As a drain does. False if a disruption budget forbids it."""
        eviction = json.dumps(resource("Eviction", pod, "policy/v1")).encode()
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        done = self.attempt("create", "--raw", path, "-f", "-", stdin=eviction)
        assert done.returncode == 0 or b"disruption budget" in done.stderr, done.stderr
        return done.returncode == 0

    def objects_of(self, job, kinds="jobs,pods,secrets"):
        return self.get(kinds, "-l", f"bsp-run/job={job}")["items"]

    def running(self, job, role):
        """The names of those pods."""
        pods = self.get("pods", "-l", f"bsp-run/job={job},bsp-run/role={role}")["items"]
        return [
            pod["metadata"]["name"]
            for pod in pods
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]

    def logs_of(self, job):
        """A pod's status lags behind its process, and kubectl refuses while it says Pending."""

        def all_started():
            return all(pod["status"]["phase"] != "Pending" for pod in self.objects_of(job, "pods"))

        eventually(all_started, "every pod to start")
        return self.kubectl("logs", "--tail=-1", "-l", f"bsp-run/job={job}").decode()


class Volume:
    """A claim that is mounted at /data, and that only pods see."""

    def __init__(self, cluster, claim, exists=False):
        self._cluster = cluster
        self._pod = f"shell-{claim}"
        if not exists:
            cluster.provide_volume(claim)
            wish = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
            cluster.create(resource("PersistentVolumeClaim", claim, spec=wish))
        container = {
            "name": "shell",
            "image": cluster.image,
            "command": ["sleep", "infinity"],
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }
        pod = {
            "terminationGracePeriodSeconds": 1,
            "securityContext": {
                "runAsNonRoot": True,
                "fsGroup": 65532,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        }
        eventually(lambda: cluster.get("serviceaccounts")["items"], "the default service account")
        cluster.create(resource("Pod", self._pod, spec=pod))
        cluster.kubectl("wait", "--for=condition=Ready", f"pod/{self._pod}", "--timeout=240s")

    def sh(self, script, *words, stdin=b""):
        command = ["exec", "-i", self._pod, "--", "sh", "-ec", script, "sh", *words]
        return self._cluster.kubectl(*command, stdin=stdin)

    def write(self, path, content):
        self.sh('mkdir -p "${1%/*}"; cat >"$1"', path, stdin=content)

    def read(self, path):
        return self.sh('cat "$1"', path)

    def names(self, folder):
        return set(self.sh('[ ! -d "$1" ] || ls -A "$1"', folder).decode().splitlines())
