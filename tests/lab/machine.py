"""One lab machine: its own root, processes, name and network."""

import ctypes
import json
import os
import select
import socket
import subprocess
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, TypeVar, Union

from . import image, kernel
from .network import Network, ipv6
from .waiting import TIMEOUT

T = TypeVar("T")
Content = Union[str, bytes]

# Process 1 ends when its input does, which takes the machine down even if the lab's owner is killed.
INIT = """
mount -n -t proc proc /proc || exit
trap 'sleep 0.2; kill -TERM -1; sleep 0.2; echo reboot' USR1
echo up
read -r
"""

# A command that leaves one new mark each time it runs; Machine.marks() counts them.
MARK = ["mktemp", "/tmp/mark.XXXXXX"]


@dataclass
class Account:
    uid: int
    home: str
    shell: str


@dataclass
class Result:
    """A finished command. `stdout` and `stderr` are text; `output` is standard output as bytes."""
    returncode: int
    output: bytes
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)


class Process(subprocess.Popen[bytes]):
    def finish(self, input: Optional[Content] = None, timeout: float = TIMEOUT) -> Result:
        out, err = self.communicate(input.encode() if isinstance(input, str) else input, timeout)
        out, err = out or b"", err or b""
        return Result(self.returncode, out, out.decode(errors="replace"), err.decode(errors="replace"))


def hash_password(password: str) -> str:
    crypt = ctypes.PyDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return str(crypt(password.encode(), b"$6$rounds=1000$lab").decode())


class Machine:
    def __init__(self, hub: kernel.Namespaces, network: Network, name: str, layers: Sequence[str],
                 address: Optional[str] = None) -> None:
        self.name = name
        self.network = network
        self.accounts = {"root": Account(0, "/root", "/bin/sh")}
        self.syslog: list[str] = []
        self.boot_id = ""
        self.spaces = kernel.Namespaces()
        self._processes: list[Process] = []
        self._power = threading.RLock()
        self._closed = False
        hub.call(lambda: self._assemble(layers))
        self.address = network.plug(self.spaces, address)
        self.address6 = ipv6(self.address)
        self.write("/etc/hostname", name + "\n")
        self.write("/etc/machine-id", uuid.uuid4().hex + "\n")
        self.write("/etc/hosts", f"127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 {name}.lab {name}\n")
        self.write("/etc/sudoers", f'Defaults env_reset, use_pty, secure_path="{image.PATH}"\n'
                   "root ALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n", 0o440)
        self._boot()

    def _assemble(self, layers: Sequence[str]) -> None:
        self.spaces.create("mnt", "net", "uts", "ipc")
        socket.sethostname(self.name)
        image.enter_new_root(uuid.uuid4().hex, layers)
        self._log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._log.bind("/dev/log")
        os.chmod("/dev/log", 0o666)

    def _boot(self) -> None:
        def start_init() -> Process:
            kernel.mount("run", "/run", "tmpfs", options="mode=755")
            for folder in ("/run/sshd", "/run/lock", "/run/user"):
                os.mkdir(folder)
            kernel.unshare("pid")
            init = Process(["/bin/bash", "-c", INIT, "init"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           env={"PATH": image.PATH}, start_new_session=True, bufsize=0)
            if not init.stdout or init.stdout.readline() != b"up\n":
                raise RuntimeError(f"{self.name} did not boot")
            self.spaces.fds["pid"] = os.open("/proc/1/ns/pid", os.O_RDONLY)
            Path("/run/boot_id").write_text(boot_id + "\n")
            kernel.bind_read_only("/run/boot_id", "/proc/sys/kernel/random/boot_id")
            return init

        boot_id = str(uuid.uuid4())
        self._init = self.spaces.call(start_init)
        self.boot_id = boot_id
        self._watcher = threading.Thread(target=self._watch, args=[self._init], daemon=True)
        self._watcher.start()

    def _watch(self, init: Process) -> None:
        """Collect the system log, until process 1 ends or asks for a reboot."""
        assert init.stdout
        poll = select.poll()
        poll.register(self._log, select.POLLIN)
        poll.register(init.stdout, select.POLLIN)
        while self._log.fileno() in dict(poll.poll()):
            self.syslog.append(self._log.recv(65536).decode(errors="replace"))
        if init.stdout.readline():
            threading.Thread(target=self.reboot, daemon=True).start()

    def _halt(self) -> None:
        self._init.kill()
        self._watcher.join()
        # A process namespace lingers until its members are reaped.
        for process in [*self._processes, self._init]:
            process.kill()
            process.wait()
        self._processes = []
        self.spaces.drop("pid")

    def _after_reboot(self) -> None:
        """Start this machine's services again."""

    def reboot(self) -> None:
        """End every process and boot again, with a new boot id, an empty /run and the same disk."""
        with self._power:
            if self._closed:
                return
            self._halt()
            self.spaces.call(lambda: kernel.unmount("/proc"))
            self.spaces.call(lambda: kernel.unmount("/run"))
            self._boot()
            self._after_reboot()

    def close(self) -> None:
        with self._power:
            self._closed = True
            self._halt()
            self._log.close()
            self.spaces.close()

    def call(self, function: Callable[[], T], user: str = "root") -> T:
        """Call a Python function with this machine's files and network, as user."""
        def as_user() -> T:
            kernel.become(self.accounts[user].uid)
            return function()

        with self._power:
            return self.spaces.call(function if user == "root" else as_user)

    def add_account(self, name: str, password: Optional[str] = None, shell: str = "/bin/bash",
                    home: Optional[str] = None) -> Account:
        account = Account(999 + len(self.accounts), home or f"/home/{name}", shell)
        self.accounts[name] = account
        self.append("/etc/passwd", f"{name}:x:{account.uid}:{account.uid}::{account.home}:{shell}\n")
        self.append("/etc/group", f"{name}:x:{account.uid}:\n")
        self.append("/etc/shadow", f"{name}:{hash_password(password) if password else '*'}:19000::::::\n")
        self.mkdir(os.path.dirname(account.home))
        self.mkdir(account.home, 0o700, name)
        return account

    def environment(self, user: str) -> dict[str, str]:
        account = self.accounts[user]
        return {"PATH": image.PATH, "HOME": account.home, "USER": user, "LOGNAME": user, "SHELL": account.shell,
                "LANG": "C.UTF-8"}

    def spawn(self, *argv: str, user: str = "root", env: Optional[Mapping[str, str]] = None,
              cwd: Optional[str] = None, **popen: Any) -> Process:
        """Start a program, with pipes for its three streams unless popen says otherwise."""
        account = self.accounts[user]
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                                   "start_new_session": True, **popen}
        if account.uid != 0:
            options.update(user=account.uid, group=account.uid, extra_groups=[])
        with self._power:
            # A test run started in the background ignores SIGINT, and would pass that on.
            process = self.call(lambda: Process(["env", "--default-signal", *argv], cwd=cwd or account.home,
                                                env={**self.environment(user), **(env or {})}, **options))
            self._processes = [other for other in self._processes if other.returncode is None] + [process]
        return process

    def run(self, *argv: str, input: Optional[Content] = None, timeout: float = TIMEOUT, **options: Any) -> Result:
        """Run a program to its end, whatever its status."""
        return self.spawn(*argv, **options).finish(input, timeout)

    def sh(self, script: str, **options: Any) -> str:
        """Run a shell script that must succeed, and return its output."""
        result = self.run("sh", "-ec", script, **options)
        if result.returncode != 0:
            raise RuntimeError(f"{self.name}: {script!r} exited {result.returncode}: {result.stderr}")
        return result.stdout

    def mkdir(self, path: str, mode: int = 0o755, owner: str = "root") -> None:
        """Make a folder and its missing parents, all owned by owner. Those that exist stay as they are."""
        self.call(lambda: make_folders(Path(path), mode, self.accounts[owner].uid))

    def write(self, path: str, content: Content, mode: int = 0o644, owner: str = "root") -> None:
        def write_file() -> None:
            uid = self.accounts[owner].uid
            make_folders(Path(path).parent, 0o755, uid)
            image.put(Path(path), content, mode)
            os.chown(path, uid, uid)
            os.chmod(path, mode)  # chown clears the set-id bits.

        self.call(write_file)

    def append(self, path: str, text: str) -> None:
        self.call(lambda: Path(path).write_text(Path(path).read_text() + text))

    def read_bytes(self, path: str) -> bytes:
        return self.call(Path(path).read_bytes)

    def read(self, path: str) -> str:
        return self.read_bytes(path).decode()

    def exists(self, path: str) -> bool:
        return self.call(lambda: os.path.lexists(path))

    def stat(self, path: str) -> os.stat_result:
        return self.call(lambda: os.lstat(path))

    def listdir(self, path: str) -> list[str]:
        return sorted(self.call(lambda: os.listdir(path)))

    def remove(self, path: str) -> None:
        self.call(lambda: os.unlink(path))

    def marks(self) -> int:
        return sum(name.startswith("mark.") for name in self.listdir("/tmp"))

    def pids(self, name: str) -> list[int]:
        """Live processes with this name, numbered as the machine sees them."""
        def matches(process: Path) -> bool:
            try:
                head, _, rest = (process / "stat").read_text(errors="replace").rpartition(") ")
            except OSError:
                return False
            return head.partition("(")[2] == name[:15] and not rest.startswith("Z")

        return self.call(lambda: sorted(int(entry.name) for entry in Path("/proc").glob("[0-9]*") if matches(entry)))

    def kill(self, *pids: int, signal: str = "KILL") -> None:
        """Signal processes, numbered as pids() gives them."""
        self.run("sh", "-c", f'kill -{signal} "$@"', "sh", *map(str, pids))

    def set_policy(self, user: str, policy: Mapping[str, Any], **sections: Any) -> None:
        self.write(f"{self.accounts[user].home}/.config/fleetgate/hosts.json",
                   json.dumps({**sections, "policy": policy}, indent=2) + "\n", 0o600, user)

    def allow_broker(self, user: str) -> None:
        self.write("/etc/sudoers.d/zz-broker", f"{user} ALL=(root) NOPASSWD: /usr/local/libexec/fleetgate-broker\n",
                   0o440)

    def sanitizer_reports(self) -> list[str]:
        return [f"{self.name}: {name}\n{self.read(f'{image.REPORTS}/{name}')}" for name in self.listdir(image.REPORTS)]


def make_folders(path: Path, mode: int, uid: int) -> None:
    for folder in [*reversed(path.parents), path]:
        if not folder.exists():
            folder.mkdir()
            folder.chmod(mode if folder == path else 0o755)
            os.chown(folder, uid, uid)
