"""A lab machine that runs sshd."""

import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Union

from .kernel import Namespaces
from .machine import Machine, Process
from .network import Network
from .waiting import wait_until

# The first value of a setting holds, so the included file can override any of these.
SSHD_CONFIG = """\
Include /etc/ssh/extra.conf
Port {port}
HostKey /etc/ssh/ssh_host_ed25519_key
KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256
UsePAM yes
PasswordAuthentication no
KbdInteractiveAuthentication no
PrintMotd no
Subsystem sftp /usr/lib/openssh/sftp-server
"""
SUDO = {"nopasswd": "{user} ALL=(ALL:ALL) NOPASSWD: ALL\n", "password": "{user} ALL=(ALL:ALL) ALL\n", "none": ""}
FREEZE = """
table inet frozen {
    chain input { type filter hook input priority 0; iifname != "lo" drop; }
    chain output { type filter hook output priority 0; oifname != "lo" drop; }
}
"""


def make_key(machine: Machine, path: str, user: str = "root") -> str:
    """Make an Ed25519 key on a machine, and return its public half."""
    return machine.sh(f"ssh-keygen -q -t ed25519 -N '' -C '' -f {path}; cat {path}.pub", user=user).strip()


class Host(Machine):
    def __init__(self, hub: Namespaces, network: Network, name: str, authorized_key: str, *,
                 eligible: bool = False, policy: Optional[Mapping[str, Any]] = None,
                 sudo: Optional[str] = None, password: Optional[str] = None, sudoers: Optional[str] = None,
                 user: str = "ops", shell: str = "/bin/bash", home: Optional[str] = None,
                 gate: Union[bool, Path, str, bytes] = True, broker: bool = False,
                 port: int = 22, sshd_config: str = "", address: Optional[str] = None) -> None:
        super().__init__(hub, network, name, ["gate"] * (gate is True) + ["broker"] * broker, address)
        self.user = user
        self.port = port
        self.comes_back = True
        self.inner_network: Optional[Network] = None
        self._sshd: Optional[Process] = None
        if user != "root":
            self.add_account(user, password, shell, home)
        self.add_account("other")
        self.home = self.accounts[user].home
        if sudoers is None:
            sudoers = SUDO[sudo or ("password" if password else "nopasswd")].format(user=user)
        self.write("/etc/sudoers.d/login", sudoers + "\n", 0o440)
        if broker:
            self.allow_broker(user)
        if not isinstance(gate, bool):
            self.write("/usr/local/bin/fleetgated", gate.read_bytes() if isinstance(gate, Path) else gate, 0o755)
        if eligible or policy is not None:
            self.set_policy(user, {"unattended_eligible": eligible, **(policy or {})})
        self.write(f"{self.home}/.ssh/authorized_keys", authorized_key + "\n", 0o600, user)
        self.write("/etc/ssh/sshd_config", SSHD_CONFIG.format(port=port))
        self.write("/etc/ssh/extra.conf", sshd_config + "\n")
        self.key = make_key(self, "/etc/ssh/ssh_host_ed25519_key")
        self.start_sshd()

    def start_sshd(self) -> None:
        sshd = self._sshd = self.spawn("/usr/sbin/sshd", "-D", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.exists("/run/sshd.pid") or sshd.poll() is not None, f"sshd on {self.name}")
        if sshd.returncode is not None:
            raise RuntimeError(f"sshd on {self.name}: {sshd.finish().stderr} {self.syslog[-3:]}")

    def stop_sshd(self) -> None:
        """Stop listening. Sessions that exist carry on."""
        if self._sshd:
            self._sshd.terminate()
            self._sshd.wait()
            self._sshd = None

    def change_key(self) -> None:
        """Restart sshd with a new host key, which the operator does not know."""
        self.stop_sshd()
        self.remove("/etc/ssh/ssh_host_ed25519_key")
        self.key = make_key(self, "/etc/ssh/ssh_host_ed25519_key")
        self.start_sshd()

    def cut(self) -> None:
        """Kill every SSH session. Both ends notice at once."""
        listener = int(self.read("/run/sshd.pid")) if self._sshd else None
        self.kill(*(pid for pid in self.pids("sshd") + self.pids("sshd-session") if pid != listener))

    def freeze(self) -> None:
        """Drop every packet, telling neither end."""
        self.sh("nft -f -", input=FREEZE)

    def thaw(self) -> None:
        self.sh("nft delete table inet frozen")

    def logins(self) -> int:
        """How many SSH logins this host has accepted."""
        return sum("Accepted publickey" in line for line in self.syslog)

    def known_hosts_line(self, *names: str) -> str:
        names = names or (self.name, self.address, self.address6)
        spelled = (name.lower() if self.port == 22 else f"[{name.lower()}]:{self.port}" for name in names)
        return f"{','.join(spelled)} {self.key}\n"

    def _after_reboot(self) -> None:
        self._sshd = None
        if self.comes_back:
            self.start_sshd()
