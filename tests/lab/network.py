"""Bridges and cables between lab machines. No machine has a route out of the lab."""

import ipaddress
import itertools
import subprocess
from typing import Optional

from .image import PATH
from .kernel import Namespaces


def ip(spaces: Namespaces, *commands: str) -> None:
    spaces.call(lambda: subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True,
                                       env={"PATH": PATH}, check=True), only="net")


class Network:
    """One bridge. Networks at the same depth behind jump hosts use the same addresses."""

    names = itertools.count()

    def __init__(self, hub: Namespaces, depth: int = 0) -> None:
        self.hub = hub
        self.depth = depth
        self.bridge = f"br{next(self.names)}"
        self.addresses = ipaddress.IPv4Network(f"10.{77 + depth}.0.0/16").hosts()
        ip(hub, f"link add {self.bridge} type bridge mcast_snooping 0", f"link set {self.bridge} addrgenmode none up")

    def plug(self, machine: Namespaces, address: Optional[str] = None) -> str:
        address = address or str(next(self.addresses))
        port, device = f"port{next(self.names)}", f"eth{self.depth}"
        ip(machine, "link set lo up",
           f"link add {device} type veth peer name {port} netns {self.hub.path('net')}",
           f"link set {device} addrgenmode none",
           f"address add {address}/16 dev {device}",
           f"address add {ipv6(address)}/64 dev {device} nodad",
           f"link set {device} up")
        ip(self.hub, f"link set {port} addrgenmode none", f"link set {port} master {self.bridge} up")
        return address


def ipv6(address: str) -> str:
    _, net, high, low = address.split(".")
    return str(ipaddress.IPv6Address(f"fd00:{net}::{high}:{low}"))
