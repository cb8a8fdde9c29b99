"""The faults. Each is a context manager: it strikes on entry, and heals on exit."""

import time
from contextlib import contextmanager

from cluster import PEER_TIMEOUT

BOTH_WAYS = ("deaf_to", "mute_to")
WAYS = [BOTH_WAYS, BOTH_WAYS, ("deaf_to",), ("mute_to",)]


class Saboteur:
    def __init__(self, draw, network, ensemble, log):
        self._draw = draw
        self._network = network
        self._ensemble = ensemble
        self._log = log
        self.cluster = None

    def strike(self):
        """Deals one fault, or two at once, and heals. Returns their names."""
        weights = {
            self.kill: 36,
            self.terminate: 5,
            self.kill_all_of_a_role: 4,
            self.kill_everything: 2,
            self.freeze: 16,
            self.isolate: 10,
            self.cut_one_link: 10,
            self.cut_leader_from_workers: 3,
            self.cut_leader_from_zookeeper: 3,
            self.kill_zookeeper: 2,
            self.freeze_zookeeper: 2,
            self.isolate_zookeeper: 2,
        }
        first, second = self._draw.choices(list(weights), list(weights.values()), k=2)
        mode = self._draw.choices(["alone", "pair", "standby"], [80, 16, 4])[0]
        if mode == "standby":
            self.cut_leader_from_standbys()
            return ["cut_leader_from_standbys"]
        with first() as must_be_survived:
            if mode == "pair":
                with second():
                    self._linger()
            elif must_be_survived and self._draw.random() < 0.5:
                self._log("  until the job goes on in spite of it")
                self.cluster.await_progress()
            elif must_be_survived is not None:
                self._linger()
        return [first.__name__, second.__name__] if mode == "pair" else [first.__name__]

    def _linger(self):
        # To either side of the timeout, so that some faults heal just as they are noticed.
        time.sleep(self._draw.uniform(0, 2 * PEER_TIMEOUT))

    def _victim(self, action):
        cluster = self.cluster
        role = self._draw.choice(["leader", "leader", "standby", "worker", "worker"])
        nodes = {"leader": [cluster.leader()], "standby": cluster.standbys()}
        node = self._pick(nodes.get(role, cluster.workers))
        self._log(f"{action} {role} {node.host.name}")
        return node

    def _pick(self, choices):
        # One draw whatever the length, so that a seed's later choices do not depend on timing.
        return choices[int(self._draw.random() * len(choices))]

    def _zookeeper(self, action):
        server = self._draw.choice(self._ensemble.servers)
        self._log(f"{action} ZooKeeper {server.host}")
        return server

    def _other_hosts(self, host):
        return [other for other in self._network.hosts if other is not host]

    def _zookeeper_hosts(self):
        addresses = [server.host for server in self._ensemble.servers]
        return [host for host in self._network.hosts if host.address in addresses]

    @contextmanager
    def _cut(self, host, others, ways=None):
        ways = ways or self._draw.choice(WAYS)
        self._log(f"  {host.name} is {' and '.join(ways)} {[other.name for other in others]}")
        host.cut_from(others, ways)
        yield
        host.mend()

    # A fault that lasts yields whether the job must go on while it does.

    @contextmanager
    def kill(self):
        self._victim("kill").restart()
        yield

    @contextmanager
    def terminate(self):
        self._victim("terminate").terminate()
        yield

    @contextmanager
    def kill_all_of_a_role(self):
        role = self._draw.choice(["masters", "workers"])
        self._log(f"kill all {role}")
        for node in getattr(self.cluster, role):
            node.restart()
        yield

    @contextmanager
    def kill_everything(self):
        self._log("kill the launcher, the masters and the workers")
        for node in self.cluster.nodes:
            node.command.close()
        self.cluster.restart_launcher()
        for node in self.cluster.nodes:
            node.restart()
        yield

    @contextmanager
    def freeze(self):
        node = self._victim("freeze")
        node.freeze()
        yield True
        node.thaw()

    @contextmanager
    def isolate(self):
        host = self._victim("isolate").host
        with self._cut(host, self._other_hosts(host)):
            yield True

    @contextmanager
    def cut_one_link(self):
        host = self._victim("cut one link of").host
        other = self._pick([node.host for node in self.cluster.nodes if node.host is not host])
        with self._cut(host, [other]):
            yield True

    @contextmanager
    def cut_leader_from_workers(self):
        self._log("cut the leader from the workers")
        with self._cut(self.cluster.leader().host, [node.host for node in self.cluster.workers]):
            yield True

    @contextmanager
    def cut_leader_from_zookeeper(self):
        self._log("cut the leader from ZooKeeper")
        with self._cut(self.cluster.leader().host, self._zookeeper_hosts()):
            yield True

    @contextmanager
    def kill_zookeeper(self):
        server = self._zookeeper("kill")
        server.kill()
        server.start()
        yield

    @contextmanager
    def freeze_zookeeper(self):
        with self._zookeeper("freeze").frozen():
            yield False

    @contextmanager
    def isolate_zookeeper(self):
        address = self._zookeeper("isolate").host
        host = next(host for host in self._network.hosts if host.address == address)
        with self._cut(host, self._other_hosts(host)):
            yield False

    def cut_leader_from_standbys(self):
        self._log("cut the leader from the standbys alone")
        self._ensemble.await_serving()
        cluster = self.cluster
        terms = cluster.terms()
        with self._cut(cluster.leader().host, [node.host for node in cluster.standbys()]):
            time.sleep(4 * PEER_TIMEOUT)
            cluster.await_progress()
            # One change may be the late effect of the fault before. In a duel they keep coming.
            assert cluster.terms() - terms <= 1, "the masters have started a duel"
