"""Namespaces and mounts.

Namespaces belong to a thread, so work inside one is done on a short-lived thread and the rest of the process
stays where it is. They are held by descriptors alone, so the kernel removes them when this process dies.
"""

import ctypes
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, TypeVar

T = TypeVar("T")

CLONE_FS = 0x200
CLONE = {"mnt": 0x20000, "uts": 0x4000000, "ipc": 0x8000000, "pid": 0x20000000, "net": 0x40000000}
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 0x20, 0x1000, 0x4000, 0x40000
MNT_DETACH = 2

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int, what: str) -> None:
    if result != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    result = libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode())
    check(result, f"mount {source} on {target}")


def bind_read_only(source: str, target: str) -> None:
    mount(source, target, flags=MS_BIND)
    mount(source, target, flags=MS_BIND | MS_REMOUNT | MS_RDONLY)


def unmount(target: str) -> None:
    check(libc.umount2(target.encode(), MNT_DETACH), f"unmount {target}")


def pivot_root(root: str) -> None:
    os.chdir(root)
    check(libc.pivot_root(b".", b"."), "pivot_root")
    unmount(".")
    os.chdir("/")


def unshare(kind: str) -> None:
    check(libc.unshare(CLONE[kind]), f"unshare {kind} (the lab needs root)")


def become(uid: int) -> None:
    """Give this thread alone another user and group; libc's wrappers would change every thread."""
    setresgid, setresuid = (119, 117) if platform.machine() == "x86_64" else (149, 147)
    check(libc.syscall(setresgid, uid, uid, uid), "setresgid")
    check(libc.syscall(setresuid, uid, uid, uid), "setresuid")


class Namespaces:
    def __init__(self) -> None:
        self.fds: dict[str, int] = {}

    def create(self, *kinds: str) -> None:
        """Move the calling thread, which must be inside call(), into new namespaces, and keep them."""
        for kind in kinds:
            unshare(kind)
            self.fds[kind] = os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)
        if "mnt" in kinds:
            mount("none", "/", flags=MS_REC | MS_PRIVATE)

    def call(self, function: Callable[[], T], only: str = "") -> T:
        """Call function inside these namespaces, or inside only one of them."""
        def enter_and_call() -> T:
            if "closed" in self.fds:
                raise RuntimeError("this lab is closed")
            check(libc.unshare(CLONE_FS), "unshare")
            os.umask(0o022)
            for kind in [only] if only else list(self.fds):
                check(libc.setns(self.fds[kind], CLONE[kind]), f"setns {kind}")
            return function()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_call).result()

    def path(self, kind: str) -> str:
        return f"/proc/{os.getpid()}/fd/{self.fds[kind]}"

    def drop(self, kind: str) -> None:
        os.close(self.fds.pop(kind))

    def close(self) -> None:
        """Let go of the namespaces. Later calls fail, since they would act on the real machine."""
        fds, self.fds = self.fds, {"closed": -1}
        for fd in fds.values():
            if fd >= 0:
                os.close(fd)
