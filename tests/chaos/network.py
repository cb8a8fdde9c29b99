"""Hosts in network namespaces, joined by a bridge, whose links can be cut."""

import ctypes
import os
import subprocess

from harness.namespaces import Namespace

_CLONE_NEWNET = 0x40000000
_SUBNET = "192.0.2"
_RULES = """
table ip chaos {
  set deaf_to { type ipv4_addr; }
  set mute_to { type ipv4_addr; }
  chain inward { type filter hook input priority 0; ip saddr @deaf_to drop; }
  chain outward { type filter hook output priority 0; ip daddr @mute_to drop; }
}
"""


def _ip(script, under=()):
    subprocess.run([*under, "ip", "-batch", "-"], input=script, text=True, check=True)


class Host(Namespace):
    def __init__(self, name, address):
        # bsp-run tells hosts apart by their names.
        super().__init__("net", "uts")
        self.name = name
        self.address = address
        self.run("hostname", name)
        _ip(
            f"link add to-{name} type veth peer name eth0 netns {self.pid}\n"
            f"link set to-{name} master hub up\n"
        )
        _ip(f"address add {address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n", self.enter)
        self.run("nft", "-f", "-", script=_RULES)

    def cut_from(self, others, sets):
        """Drops packets without a word, as a failed switch does."""
        addresses = ", ".join(other.address for other in others)
        self.run("nft", ";".join(f"add element ip chaos {name} {{ {addresses} }}" for name in sets))

    def mend(self):
        self.run("nft", "flush set ip chaos deaf_to; flush set ip chaos mute_to")


class Network:
    """Moves this process into a namespace of its own, so the machine's network is never touched."""

    def __init__(self):
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        # A bridge without an address of its own changes it as hosts are added.
        _ip(
            "link add hub address 02:00:00:00:00:01 type bridge\n"
            f"address add {_SUBNET}.1/24 dev hub\nlink set hub up\nlink set lo up\n"
        )
        self.hosts = []

    def add_hosts(self, name, count):
        for number in range(1, count + 1):
            self.hosts.append(Host(f"{name}{number}", f"{_SUBNET}.{len(self.hosts) + 2}"))
        return self.hosts[-count:]

    def close(self):
        for host in self.hosts:
            host.close()
