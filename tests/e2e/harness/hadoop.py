"""A real HDFS, from Hadoop's own jars. Run it in a network namespace: it has no authentication."""

import contextlib
import functools
import getpass
import hashlib
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from . import processes
from .ports import reserve_port
from .waiting import until

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "bsp-run-tests"
NAME_SERVICE = "cluster"

_HDFS = "org.apache.hadoop.hdfs"
_JVM = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_JVM += ["--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true"]
_LOGGING = """\
log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


@functools.cache
def classpath(pom=POM):
    """Maven fetches the jars the first time, so that call needs the machine's own network."""
    listing = CACHE / f"classpath-{hashlib.sha256(pom.read_bytes()).hexdigest()[:16]}"
    if not listing.exists() or not all(map(os.path.exists, listing.read_text().split(":"))):
        CACHE.mkdir(parents=True, exist_ok=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        subprocess.run(
            ["mvn", "-B", "-q", "-f", pom, goal, f"-Dmdep.outputFile={listing}"], check=True
        )
    return listing.read_text()


def write_site(path, properties):
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path)


class Daemon:
    def __init__(self, command, log):
        self.command = command
        self.log = log
        self.process = None

    def start(self):
        with open(self.log, "ab") as log:
            self.process = processes.spawn(self.command, stdout=log, stderr=subprocess.STDOUT)

    def kill(self):
        if self.process:
            processes.end(self.process)

    def check_alive(self):
        assert self.process.poll() is None, f"it has ended: {self.log.read_text()[-3000:]}"


class Hdfs:
    """One data node, and one name node or a highly available pair of which the last is active."""

    def __init__(self, folder, *, host="127.0.0.1", name_nodes=1, under=(), pom=POM, site=None):
        """`site` adds to core-site.xml. `under` is a command that executes each JVM."""
        self.folder = folder
        self.conf = folder / "conf"
        self.environment = {"HADOOP_CONF_DIR": str(self.conf)}
        self.under = list(under)
        self._host = host
        self._pom = pom
        self._reservations = []
        rpc = [self._address() for _ in range(name_nodes)]
        self.http = [self._address() for _ in range(name_nodes)]
        self.url = f"hdfs://{NAME_SERVICE if name_nodes > 1 else rpc[0]}"
        self.active = name_nodes - 1
        core = {
            f"hadoop.proxyuser.{getpass.getuser()}.groups": "*",
            f"hadoop.proxyuser.{getpass.getuser()}.hosts": "*",
            "dfs.blocksize": 8 << 20,
            "fs.defaultFS": self.url,
            "hadoop.tmp.dir": folder / "tmp",
        }
        write_site(self.conf / "core-site.xml", core | (site or {}))
        write_site(self.conf / "hdfs-site.xml", self._hdfs_site(rpc))
        (self.conf / "log4j.properties").write_text(_LOGGING)
        # The servers want folders for their web pages, which the jars leave out.
        for pages in ("hdfs", "datanode", "static"):
            (self.conf / "webapps" / pages).mkdir(parents=True)
        self.name_nodes = [
            self.daemon(f"name-{n}", f"{_HDFS}.server.namenode.NameNode", options=[f"-Dnode={n}"])
            for n in range(name_nodes)
        ]
        self.data_node = self.daemon("data", f"{_HDFS}.server.datanode.DataNode")

    def _address(self):
        self._reservations.append(reserve_port())
        return f"{self._host}:{self._reservations[-1].getsockname()[1]}"

    def _hdfs_site(self, rpc):
        site = {
            "dfs.namenode.name.dir": f"file://{self.folder}/name-${{node}}",
            "dfs.datanode.data.dir": f"file://{self.folder}/data",
            "dfs.datanode.hostname": self._host,
            "dfs.datanode.address": self._address(),
            "dfs.datanode.http.address": self._address(),
            "dfs.datanode.ipc.address": self._address(),
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.heartbeat.interval": 1,
            "dfs.replication": 1,
            # Small, so that small tests cross pages.
            "dfs.ls.limit": 10,
        }
        if len(rpc) == 1:
            return site | {"dfs.namenode.http-address": self.http[0]}
        provider = f"{_HDFS}.server.namenode.ha.ConfiguredFailoverProxyProvider"
        site["dfs.nameservices"] = NAME_SERVICE
        site[f"dfs.ha.namenodes.{NAME_SERVICE}"] = "nn0,nn1"
        site[f"dfs.client.failover.proxy.provider.{NAME_SERVICE}"] = provider
        site["dfs.ha.namenode.id"] = "nn${node}"
        site["dfs.namenode.shared.edits.dir"] = f"file://{self.folder}/edits"
        for n in (0, 1):
            site[f"dfs.namenode.rpc-address.{NAME_SERVICE}.nn{n}"] = rpc[n]
            site[f"dfs.namenode.http-address.{NAME_SERVICE}.nn{n}"] = self.http[n]
        return site

    def java(self, main, *arguments, options=()):
        """The command of a JVM that has Hadoop and this cluster's configuration."""
        path = f"{self.conf}:{classpath(self._pom)}"
        return [*self.under, "java", *_JVM, *options, "-cp", path, main, *arguments]

    def daemon(self, name, main, *arguments, options=()):
        return Daemon(self.java(main, *arguments, options=options), self.folder / f"{name}.log")

    @contextlib.contextmanager
    def httpfs(self):
        """Runs that gateway in front of the cluster, and gives its HOST:PORT."""
        address = self._address()
        site = {
            "httpfs.http.hostname": self._host,
            "httpfs.http.port": address.rpartition(":")[2],
            "httpfs.hadoop.config.dir": self.conf,
        }
        write_site(self.conf / "httpfs-site.xml", site)
        options = [f"-Dhttpfs.{name}.dir={self.conf}" for name in ("home", "config", "log", "temp")]
        main = "org.apache.hadoop.fs.http.server.HttpFSServerWebServer"
        gateway = self.daemon("httpfs", main, options=options)

        def is_serving():
            gateway.check_alive()
            query = urlencode({"op": "GETFILESTATUS", "user.name": getpass.getuser()})
            return self._curl(f"http://{address}/webhdfs/v1/?{query}").returncode == 0

        gateway.start()
        try:
            until(is_serving, "HttpFS to serve", 0.2)
            yield address
        finally:
            gateway.kill()

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _start(self):
        _run([*self.name_nodes[0].command, "-format", "-nonInteractive"])
        for n in range(1, len(self.name_nodes)):
            _run(["cp", "-r", self.folder / "name-0", self.folder / f"name-{n}"])
        for daemon in (*self.name_nodes, self.data_node):
            daemon.start()
        if len(self.name_nodes) > 1:
            self.activate(self.active)
        self.await_serving()

    def __exit__(self, *_):
        for daemon in (*self.name_nodes, self.data_node):
            daemon.kill()
        for reservation in self._reservations:
            reservation.close()

    def _curl(self, url, *words, body=None):
        command = [*self.under, "curl", "-sSL", "--fail-with-body", "--noproxy", "*", *words, url]
        return subprocess.run(command, input=body, capture_output=True)

    def _state(self, node):
        self.name_nodes[node].check_alive()
        bean = "Hadoop:service=NameNode,name=FSNamesystemState"
        reply = self._curl(f"http://{self.http[node]}/jmx?qry={bean}")
        return next(iter(json.loads(reply.stdout)["beans"]), {}) if reply.returncode == 0 else {}

    def activate(self, node):
        """The other name node must be dead or a standby."""
        until(lambda: self._state(node).get("NumLiveDataNodes"), "the name node to start", 0.2)
        admin = f"{_HDFS}.tools.DFSHAAdmin"
        _run(self.java(admin, "-transitionToActive", "--forceactive", f"nn{node}"))
        self.active = node

    def await_serving(self):
        def is_serving():
            self.data_node.check_alive()
            state = self._state(self.active)
            return state.get("NumLiveDataNodes") and state["FSState"] == "Operational"

        until(is_serving, "HDFS to serve", 0.2)

    def call(self, method, path, operation, body=None, **parameters):
        """One WebHDFS request, as the superuser."""
        query = urlencode({"op": operation, "user.name": getpass.getuser(), **parameters})
        url = f"http://{self.http[self.active]}/webhdfs/v1{quote(path)}?{query}"
        upload = [] if body is None else ["--data-binary", "@-", "-H", "Content-Type: text/csv"]
        reply = self._curl(url, "-X", method, *upload, body=body)
        assert reply.returncode == 0, f"{url}: {reply.stderr} {reply.stdout}"
        return reply.stdout

    def write(self, path, content):
        self.call("PUT", path, "CREATE", content, overwrite="true")

    def upload(self, files, folder):
        for file in files:
            self.write(f"{folder}/{file.name}", file.read_bytes())

    def remove(self, path):
        self.call("DELETE", path, "DELETE")

    def read(self, path):
        return self.call("GET", path, "OPEN")

    def download(self, path, file):
        url = f"http://{self.http[self.active]}/webhdfs/v1{quote(path)}?op=OPEN&buffersize=262144"
        self._curl(url, "--output", file).check_returncode()

    def list(self, path):
        """The FileStatus objects of a folder, by name."""
        statuses = json.loads(self.call("GET", path, "LISTSTATUS"))["FileStatuses"]["FileStatus"]
        return {status["pathSuffix"]: status for status in statuses}


def _run(command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
