"""The lab: an operator's machine, hosts around it, and ways to reach fleetgate there."""

import contextlib
import ipaddress
import json
import resource
import subprocess
from typing import Any, Optional, Sequence

from . import image
from .client import Client
from .console import Console
from .host import Host, make_key
from .kernel import Namespaces
from .lines import Json
from .machine import Machine, Process, Result
from .mcp import Mcp
from .network import Network, ip
from .terminal import Terminal
from .waiting import wait_until

OPERATOR, AGENT = "op", "agent"
HOME = f"/home/{OPERATOR}"
DEFAULT_SOCKET = "/run/user/1000/fleetgate/socket"
SHARED_SOCKET = "/run/fleetgate/socket"


class Lab:
    def __init__(self) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.socket = DEFAULT_SOCKET
        self.terminals: list[Terminal] = []
        self._clients: list[Client] = []
        self._mcps: list[Mcp] = []
        self._spare_addresses = ipaddress.IPv4Network("10.200.0.0/16").hosts()
        self._hub = Namespaces()
        self._hub.call(lambda: self._hub.create("mnt", "net"))
        self._hub.call(image.make_layers)
        self.network = Network(self._hub)
        self.operator = Machine(self._hub, self.network, "desk", list(image.LAYERS))
        self.machines = [self.operator]
        self._furnish(self.operator)

    def _furnish(self, desk: Machine) -> None:
        for user in (OPERATOR, AGENT):
            uid = desk.add_account(user).uid
            desk.mkdir(f"/run/user/{uid}", 0o700, user)
        desk.mkdir("/run/fleetgate", 0o755, OPERATOR)
        desk.write("/etc/sudoers.d/login", f"{OPERATOR} ALL=(ALL:ALL) NOPASSWD: ALL\n", 0o440)
        desk.mkdir(f"{HOME}/.ssh", 0o700, OPERATOR)
        for name in ("config", "known_hosts"):
            desk.write(f"{HOME}/.ssh/{name}", "", 0o600, OPERATOR)
        self.public_key = make_key(desk, f"{HOME}/.ssh/id_ed25519", OPERATOR)

    def host(self, name: str = "web01", *, known: bool = True, jump: Optional[Host] = None, **options: Any) -> Host:
        """Start a host, and tell the operator's ssh about it. Host has the other options."""
        host = Host(self._hub, self._network_behind(jump) if jump else self.network, name, self.public_key, **options)
        self.machines.append(host)
        config = f"Host {name}\n  User {host.user}\n  Port {host.port}\n"
        if jump:
            config += f"  HostName {host.address}\n  HostKeyAlias {name.lower()}\n  ProxyJump {jump.name}\n"
        else:
            self.operator.append("/etc/hosts", f"{host.address} {name}\n")
        self.operator.append(f"{HOME}/.ssh/config", config)
        if known:
            self.trust(f"{name.lower()} {host.key}\n" if jump else host.known_hosts_line())
        return host

    def hosts(self, count: int, prefix: str = "web", **options: Any) -> list[Host]:
        """Start web01, web02 and so on."""
        return [self.host(f"{prefix}{number:02}", **options) for number in range(1, count + 1)]

    def _network_behind(self, jump: Host) -> Network:
        if not jump.inner_network:
            jump.inner_network = Network(self._hub, jump.network.depth + 1)
            jump.inner_network.plug(jump.spaces)
        return jump.inner_network

    def aliases(self, host: Host, names: Sequence[str]) -> None:
        """Give one sshd more names, each with an address of its own, so that each takes a link of its own."""
        addresses = {name: next(self._spare_addresses) for name in names}
        ip(host.spaces, *(f"route add local {address} dev lo" for address in addresses.values()))
        ip(self.operator.spaces, *(f"route add {address} via {host.address}" for address in addresses.values()))
        self.operator.append("/etc/hosts", "".join(f"{address} {name}\n" for name, address in addresses.items()))
        self.operator.append(f"{HOME}/.ssh/config",
                             "".join(f"Host {name}\n  User {host.user}\n  Port {host.port}\n" for name in names))
        self.trust("".join(map(host.known_hosts_line, names)))

    def trust(self, lines: str) -> None:
        """Add to the operator's known_hosts."""
        self.operator.append(f"{HOME}/.ssh/known_hosts", lines)

    def ssh_config(self, text: str) -> None:
        """Put text at the top of the operator's ssh config, where it wins."""
        path = f"{HOME}/.ssh/config"
        self.operator.write(path, f"{text}\n{self.operator.read(path)}", 0o600, OPERATOR)

    def hosts_json(self, policy: Optional[Json] = None, **sections: Any) -> None:
        """Write the operator's hosts.json: hosts=, groups= and policy=."""
        self.operator.set_policy(OPERATOR, policy or {}, **sections)

    def ssh(self, *arguments: str, **options: Any) -> Result:
        return self.operator.run("ssh", "-o", "BatchMode=yes", *arguments, user=OPERATOR, **options)

    def terminal(self, *argv: str, user: str = OPERATOR, **options: Any) -> Terminal:
        """Start any program on a terminal of the operator's machine."""
        self.terminals.append(Terminal(self.operator, argv, user, **options))
        return self.terminals[-1]

    def console(self, *arguments: str, client: bool = False, ready: bool = True, user: str = OPERATOR,
                **options: Any) -> Console:
        """Start the console. With client, it admits the account `agent`, on a socket that later calls use."""
        if client:
            self.socket = SHARED_SOCKET
            arguments = ("--client", AGENT, "--socket", self.socket, *arguments)
        console = Console(self.operator, arguments, user, **options)
        self.terminals.append(console)
        if ready:
            console.wait_ready()
        return console

    def connect(self, user: str = OPERATOR, path: Optional[str] = None) -> Client:
        self._clients.append(Client(self.operator, path or self.socket, user))
        return self._clients[-1]

    def _socket_environment(self, env: Optional[dict[str, str]]) -> dict[str, str]:
        return {**({} if self.socket == DEFAULT_SOCKET else {"FLEETGATE_SOCKET": self.socket}), **(env or {})}

    def start(self, *arguments: str, user: str = OPERATOR, env: Optional[dict[str, str]] = None,
              **options: Any) -> Process:
        """Start `fleetgate ARGUMENTS`; finish() gives its result."""
        return self.operator.spawn("fleetgate", *arguments, user=user, env=self._socket_environment(env), **options)

    def fleetgate(self, *arguments: str, input: Optional[str] = None, **options: Any) -> Result:
        """Run `fleetgate ARGUMENTS` to its end."""
        return self.start(*arguments, **options).finish(input)

    def mcp(self, flavour: str = "legacy", *arguments: str, user: str = OPERATOR,
            env: Optional[dict[str, str]] = None) -> Mcp:
        self._mcps.append(Mcp(self.operator, flavour, arguments, user, self._socket_environment(env)))
        return self._mcps[-1]

    def audit(self) -> list[Json]:
        return [json.loads(line) for line in self.operator.read_bytes(
            f"{HOME}/.local/state/fleetgate/audit.jsonl").splitlines()]

    def describe(self) -> str:
        """Screens and system logs, to explain a failure."""
        parts = [f"--- terminal\n{terminal.history()[-6000:]}" for terminal in self.terminals]
        parts += [f"--- syslog of {machine.name}\n" + "\n".join(machine.syslog[-12:]) for machine in self.machines[:5]]
        return "\n".join(parts)

    def _let_programs_exit(self) -> None:
        """Leaks are reported only at an orderly exit. A gate with a job, or a frozen link, never gets there."""
        with contextlib.suppress(TimeoutError, subprocess.TimeoutExpired):
            for mcp in self._mcps:
                mcp.close()
            for terminal in self.terminals:
                terminal.process.terminate()
            wait_until(lambda: not self.operator.pids("fleetgate"), timeout=5)
            wait_until(lambda: not any(machine.pids("fleetgated") for machine in self.machines), timeout=2)

    def close(self) -> None:
        """Take the lab down, and raise if any process in it left a sanitizer report."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._hub.close)
            for terminal in self.terminals:
                cleanup.callback(terminal.hang_up)
            for machine in self.machines:
                cleanup.callback(machine.close)
            for client in self._clients:
                client.close()
            if image.SANITIZED:
                self._let_programs_exit()
                reports = [report for machine in self.machines for report in machine.sanitizer_reports()]
                if reports:
                    raise AssertionError("sanitizer reports:\n" + "\n".join(reports))

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
