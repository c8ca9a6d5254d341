"""The root file system of a lab machine: the real one, read-only, under layers that live in memory."""

import os
import platform
import shutil
import stat
import subprocess
from pathlib import Path
from typing import Sequence, Union

from . import kernel

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / os.environ.get("FLEETGATE_BUILD", "build")
SANITIZED = any(b"__asan_init" in program.read_bytes() for program in BUILD.glob("fleetgated"))
OPENSSH = os.environ.get("FLEETGATE_TEST_OPENSSH")  # See scripts/test-openssh.

# In the lab's own mount namespace this is a new tmpfs.
STORE = Path("/dev/shm")
REPORTS = "/var/log/sanitizer"  # As in sanitizer_hooks.c.
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

EMPTIED = {
    "home": 0o755, "root": 0o700, "tmp": 0o1777, "var/tmp": 0o1777, "var/log": 0o755, "srv": 0o755,
    "etc/ssh": 0o755, "etc/sudoers.d": 0o755, "etc/update-motd.d": 0o755,
    # The rest of /usr/local and /opt stays, since GCC and the libraries of Node.js and the sanitizers may be there.
    "usr/local/bin": 0o755, "usr/local/share": 0o755,
}
HIDDEN = ["etc/fleetgate", "usr/local/sbin", "usr/local/libexec/fleetgate", "usr/local/libexec/fleetgate-broker"]
FILES = {
    "etc/nsswitch.conf": "".join(f"{name}: files\n" for name in ("passwd", "group", "shadow", "hosts", "services")),
    "etc/resolv.conf": "",
    "etc/environment": "",
    "etc/motd": "",
    "opt/node": "",
    "etc/pam.d/common-auth": "auth required pam_unix.so nodelay\n",
    "etc/pam.d/common-account": "account required pam_unix.so\n",
    "etc/pam.d/common-session": "session required pam_unix.so\n",
    "etc/pam.d/common-session-noninteractive": "session required pam_unix.so\n",
    "etc/pam.d/sshd": "@include common-auth\n@include common-account\n@include common-session\n",
}
LAYERS = {
    "gate": {"fleetgated": "bin/fleetgated"},
    "broker": {"fleetgate-broker": "libexec/fleetgate-broker"},
    "operator": {"fleetgate": "bin/fleetgate",
                 "fleetgated-static": f"libexec/fleetgate/fleetgated-{platform.machine()}"},
}
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0),
           "ptmx": (5, 2)}


def put(path: Path, content: Union[str, bytes], mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)


def system_accounts(database: str) -> str:
    lines = Path("/etc", database).read_text().splitlines(keepends=True)
    return "".join(line for line in lines if not 1000 <= int(line.split(":")[2]) < 65534)


def lend_compiler(base: Path) -> None:
    compiler = Path(shutil.which("cc") or "cc").resolve()
    if compiler.is_relative_to("/usr/local/bin"):
        shutil.copy(compiler, base / "usr/local/bin/cc")
    else:
        (base / "usr/local/bin/cc").symlink_to(compiler)


def make_base(base: Path) -> None:
    for name, mode in EMPTIED.items():
        (base / name).mkdir(parents=True)
        (base / name).chmod(mode)
        os.setxattr(base / name, "trusted.overlay.opaque", b"y")
    for name in ("usr/local/libexec", "var/log/nginx", "opt/checkout", REPORTS[1:]):
        (base / name).mkdir(parents=True)
    (base / REPORTS[1:]).chmod(0o1777)
    for name, text in FILES.items():
        put(base / name, text)
    for name in HIDDEN:
        os.mknod(base / name, stat.S_IFCHR, 0)  # A whiteout: hides the real machine's policy and programs.
    lend_compiler(base)
    passwd = system_accounts("passwd")
    put(base / "etc/passwd", passwd)
    put(base / "etc/group", system_accounts("group"))
    put(base / "etc/shadow", "".join(f"{line.split(':')[0]}:*:19000::::::\n" for line in passwd.splitlines()), 0o600)
    put(base / "usr/sbin/reboot", "#!/bin/sh\nkill -USR1 1\n", 0o755)
    if OPENSSH:
        for name in ("opt/openssh", "usr/bin", "var/empty"):
            (base / name).mkdir()
        for name in ("bin/ssh", "bin/ssh-add", "bin/ssh-agent", "bin/ssh-keygen", "sbin/sshd"):
            (base / "usr" / name).symlink_to(f"/opt/openssh/bin/{Path(name).name}")
    if SANITIZED:
        hooks = "/usr/local/libexec/sanitizer_hooks.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", f"{base}{hooks}",
                        Path(__file__).with_name("sanitizer_hooks.c")], check=True)
        put(base / "etc/ld.so.preload", hooks + "\n")


def make_layers() -> None:
    """Copy the build into the store, since other accounts may be unable to enter the checkout."""
    kernel.mount("lab", str(STORE), "tmpfs", options="mode=755")
    make_base(STORE / "base")
    for layer, programs in LAYERS.items():
        (STORE / layer).mkdir()
        for built, installed in programs.items():
            if (BUILD / built).exists():
                unreadable = built == "fleetgated" and not SANITIZED  # As installed; a sanitizer reads its program.
                put(STORE / layer / "usr/local" / installed, (BUILD / built).read_bytes(),
                    0o711 if unreadable else 0o755)


def make_dev(dev: Path) -> None:
    kernel.mount("dev", str(dev), "tmpfs", options="mode=755")
    for name, number in DEVICES.items():
        os.mknod(dev / name, stat.S_IFCHR, os.makedev(*number))
        (dev / name).chmod(0o666)
    for name, target in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
        (dev / name).symlink_to("/proc/self/fd" + target)
    (dev / "shm").mkdir()
    (dev / "shm").chmod(0o1777)
    (dev / "pts").mkdir()
    kernel.mount("devpts", str(dev / "pts"), "devpts", options="gid=5,mode=620")


def enter_new_root(name: str, layers: Sequence[str]) -> None:
    """Make the root of a new machine and move into it. The caller is in a mount namespace of its own."""
    disk = STORE / "disks" / name
    for part in ("upper", "work", "root"):
        (disk / part).mkdir(parents=True)
    root = disk / "root"
    lower = ":".join(str(STORE / layer) for layer in [*layers, "base"])
    kernel.mount("disk", str(root), "overlay", options=f"lowerdir={lower}:/,upperdir={disk}/upper,workdir={disk}/work")
    make_dev(root / "dev")
    kernel.mount("sysfs", str(root / "sys"), "sysfs", kernel.MS_RDONLY)
    if OPENSSH:
        kernel.bind_read_only(OPENSSH, str(root / "opt/openssh"))
    if "operator" in layers:
        kernel.bind_read_only(str(CHECKOUT), str(root / "opt/checkout"))
        node = shutil.which(os.environ.get("NODE", "node"))
        if node:
            kernel.bind_read_only(node, str(root / "opt/node"))
    kernel.pivot_root(str(root))
