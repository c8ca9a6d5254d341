"""The lab hosts that rows share, started when first needed, and the way that samples are taken."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from lab import Host, Lab

from . import probe
from .clients import Fleetgate
from .probe import Poller, Run, require

# OpenSSH's default key exchanges, which the lab otherwise narrows.
SSHD = "KexAlgorithms +curve25519-sha256\nMaxStartups 2000\n"
ROUND_TRIP = 50

Samples = dict[str, list[float]]


def folded(count: int, prefix: str = "web") -> str:
    return f"{prefix}0001" if count == 1 else f"{prefix}[0001-{count:04}]"


def names(count: int, prefix: str = "web") -> list[str]:
    return [f"{prefix}{number:04}" for number in range(1, count + 1)]


class Rig:
    def __init__(self, lab: Lab, quick: bool) -> None:
        self.lab = lab
        self.desk = lab.operator
        self.poller = Poller()
        self._quick = quick
        self._hosts: list[Host] = []

    def hosts(self, count: int) -> list[Host]:
        """web0001 and so on, each a machine with its own sshd."""
        self._hosts += [self.lab.host(name, eligible=True, sshd_config=SSHD)
                        for name in names(count)[len(self._hosts):]]
        return self._hosts[:count]

    @cached_property
    def far(self) -> Host:
        """A host named `far`, which is reached through a relay that delays."""
        host = self.lab.host("far", eligible=True, sshd_config=SSHD)
        host.write("/opt/relay.py", Path(__file__).with_name("relay.py").read_text())
        relay = host.spawn("/usr/bin/python3", "/opt/relay.py", "2222", str(ROUND_TRIP / 2))
        require(relay.stdout and relay.stdout.readline(), "the relay did not start")
        self.lab.ssh_config("Host far\n  Port 2222\n")
        self.lab.trust(f"[far]:2222 {host.key}\n")
        return host

    @cached_property
    def agreed(self) -> dict[str, str]:
        """The `algorithm` (of key exchange) and `cipher` that fleetgate gets from sshd, as sshd logs them."""
        host = self.lab.host("witness", sshd_config=SSHD + "LogLevel DEBUG1\n")
        with self.fleetgate() as gate:
            gate.connect().request({"action": "start", "host": host.name})
        agreed = dict(re.findall(r"kex: (?:server->client )?(algorithm|cipher): (\S+)", "\n".join(host.syslog)))
        require(len(agreed) == 2, "sshd did not log the key exchange")
        return agreed

    def fleetgate(self, *arguments: str) -> Fleetgate:
        return Fleetgate(self.poller, self.lab, *arguments)

    def run(self, *argv: str, **options: Any) -> Run:
        return probe.run(self.poller, self.desk, argv, **options).checked()

    def repeats(self, count: int) -> int:
        return 1 if self._quick else count

    def compare(self, rounds: int, sides: Mapping[str, Callable[[], float]], batch: int = 1,
                warm: Sequence[Host] = ()) -> Samples:
        """Runs the sides in turn, so that a change in the machine's load meets them all.

        With `warm` hosts, each side first runs once untimed, and nobody may log in to them after that.
        """
        for side in sides.values() if warm else ():
            side()
        logins = sum(host.logins() for host in warm)
        samples: Samples = {name: [] for name in sides}
        for _ in range(self.repeats(rounds)):
            for name, side in sides.items():
                samples[name] += [side() for _ in range(batch)]
        require(sum(host.logins() for host in warm) == logins, "a connection that should be warm was made anew")
        return samples
