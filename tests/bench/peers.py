"""The other tools, over warm ControlMasters, and all but Ansible on every host at once."""

import base64
import hashlib
from typing import Any, Callable, Sequence

from lab import Host
from lab.lab import HOME, OPERATOR

from . import probe
from .clients import McpServer
from .probe import Failed, Run, require
from .rig import Rig

CONFIG = f"{HOME}/peers.conf"
MASTERS = "/run/user/1000/masters"
SSH_MCP = ("/opt/node", "/opt/checkout/tests/bench/node_modules/ssh-mcp/build/index.js")


class Ssh:
    """OpenSSH and the tools that drive it. Masters are opened here, unless `warm` is false."""

    def __init__(self, rig: Rig, hosts: Sequence[Host], warm: bool = True, settings: str = "") -> None:
        self._rig = rig
        self._names = [host.name for host in hosts]
        self._warm = warm
        sharing = f"ControlMaster auto\nControlPersist yes\nControlPath {MASTERS}/%h" if warm else "ControlPath none"
        rig.desk.mkdir(MASTERS, 0o700, OPERATOR)
        rig.desk.write(CONFIG, f"User ops\nBatchMode yes\nConnectTimeout 100\n{sharing}\n{settings}\n"
                       "Host far\n  Port 2222\n", 0o600, OPERATOR)
        if warm:
            self._for_each_host("ssh -F {config} -o KexAlgorithms=curve25519-sha256 -fN {{}} </dev/null >/dev/null")

    def _for_each_host(self, command: str) -> None:
        self._rig.desk.sh(f"xargs -P 4 -I {{}} sh -c '{command.format(config=CONFIG)} 2>&1'", user=OPERATOR,
                          input="\n".join(self._names), timeout=probe.PATIENCE)

    def ssh(self, *command: str, **options: Any) -> Run:
        return self._rig.run("ssh", "-F", CONFIG, self._names[0], *command, **options)

    def scp(self, source: str, target: str) -> float:
        return self._rig.run("scp", "-F", CONFIG, source, f"{self._names[0]}:{target}").took

    def _on_all(self, run: Run, sign: bytes) -> float:
        require(run.output.count(sign) == len(self._names), run.output)
        return run.took

    def _quietly(self, run: Run) -> float:
        require(not run.errors, run.errors)
        return run.took

    def pdsh(self, command: str) -> float:
        return self._quietly(self._rig.run(
            "pdsh", "-S", "-R", "exec", "-f", str(len(self._names)), "-w", ",".join(self._names),
            "ssh", "-F", CONFIG, "%h", command))

    def clush(self, command: str) -> float:
        return self._quietly(self._rig.run(
            "clush", "-S", "-n", "-t", "100", "-f", str(len(self._names)), "-o", f"-F {CONFIG}",
            "-w", ",".join(self._names), command))

    def _pssh(self, program: str, *arguments: str) -> float:
        return self._on_all(self._rig.run(program, "-p", str(len(self._names)), "-x", f"-F {CONFIG}",
                                          "-H", " ".join(self._names), *arguments), b"[SUCCESS]")

    def parallel_ssh(self, command: str) -> float:
        return self._pssh("parallel-ssh", command)

    def parallel_scp(self, source: str, target: str) -> float:
        return self._pssh("parallel-scp", source, target)

    def ansible(self, command: str) -> float:
        return self._on_all(self._rig.run(
            "ansible", "all", "-i", ",".join(self._names) + ",", "-f", "10", "-m", "raw", "-a", command,
            env={"ANSIBLE_SSH_ARGS": f"-F {CONFIG}", "ANSIBLE_SSH_USETTY": "false"}), b"rc=0")

    def fan_outs(self) -> dict[str, Callable[[str], float]]:
        return {"parallel-ssh": self.parallel_ssh, "pdsh": self.pdsh, "clush": self.clush}

    def memory(self) -> float:
        masters = self._rig.desk.pids("ssh")
        require(len(masters) == len(self._names), f"{len(masters)} masters are running")
        return probe.memory(self._rig.desk, masters, "Pss")

    def __enter__(self) -> "Ssh":
        return self

    def __exit__(self, *_: object) -> None:
        if self._warm:
            self._for_each_host("ssh -F {config} -O exit {{}}")


def profile(host: Host) -> str:
    digest = base64.b64encode(hashlib.sha256(base64.b64decode(host.key.split()[1])).digest()).decode().rstrip("=")
    return f"""
[[profiles]]
name = "{host.name}"
host = "{host.address}"
port = {2222 if host.name == "far" else host.port}
user = "{host.user}"
auth = "key"
keyRef = "{HOME}/.ssh/id_ed25519"
trustedHostKey = "SHA256:{digest}"
group = "dev"
role = "admin"
approvalPolicy = "auto"
"""


class SshMcp:
    """The npm package ssh-mcp, which asks nobody here. It takes one call for each host, all sent at once."""

    def __init__(self, rig: Rig, hosts: Sequence[Host]) -> None:
        self._rig = rig
        self._names = [host.name for host in hosts]
        rig.desk.mkdir(f"{HOME}/.config/ssh-mcp", 0o700, OPERATOR)
        rig.desk.write(f"{HOME}/.config/ssh-mcp/config.toml", "".join(map(profile, hosts)), 0o600, OPERATOR)
        self.server = McpServer(rig.poller, rig.desk, *SSH_MCP)

    def run(self, command: str, tool: str = "run-command") -> float:
        return self.server.call(tool, *({"command": command, "profile": name} for name in self._names)).took

    def memory(self) -> float:
        return probe.memory(self._rig.desk, self._rig.desk.pids("node-MainThread"), "Pss")

    def __enter__(self) -> "SshMcp":
        return self

    def __exit__(self, *_: object) -> None:
        self.server.close()


def require_failure_shows(name: str, run: Callable[[str], object]) -> None:
    """A silent command's success is known only from the tool's own word, so that must be worth something."""
    try:
        run("/bin/false")
    except Failed:
        return
    raise Failed(f"{name} reported that /bin/false succeeded")
