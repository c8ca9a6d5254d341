"""The timed paths. Between two readings of the clock there are only writes, a poll and reads.

Input is encoded beforehand and output is decoded afterwards. A terminal is drained, and not emulated.
"""

import os
import select
import shutil
import signal
import termios
import time
from dataclasses import dataclass
from typing import Callable, Mapping, Optional, Sequence

from lab import Machine, Process
from lab.image import PATH
from lab.lab import OPERATOR

PATIENCE = 120
# The console counts a key 400 ms after its prompt, and suspects a held key if the same one came within 750 ms.
KEY_PAUSE = 0.8


class Failed(Exception):
    """A run did not do its work, so its time means nothing."""


def require(holds: object, what: object) -> None:
    if not holds:
        raise Failed(f"{what!s:.1500}")


def now() -> float:
    return time.perf_counter() * 1000


def from_wall_clock(nanoseconds: int) -> float:
    return now() - (time.time_ns() - nanoseconds) / 1e6


class Poller:
    """Calls each descriptor's handler when it can be read, until a condition holds."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], None]] = {}

    def watch(self, fd: int, handler: Callable[[], None]) -> None:
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def _step(self, milliseconds: float) -> None:
        for fd, _ in self._poll.poll(max(milliseconds, 0)):
            self._handlers[fd]()

    def until(self, done: Callable[[], object], what: str) -> float:
        """Returns the time at which it came true."""
        deadline = now() + PATIENCE * 1000
        while not done():
            if now() > deadline:
                raise Failed(f"waited {PATIENCE} s for {what}")
            self._step(deadline - now())
        return now()

    def rest(self, seconds: float) -> None:
        deadline = now() + seconds * 1000
        while now() < deadline:
            self._step(deadline - now())


class Inflow:
    """What arrives on a descriptor. Without `keep`, the kernel throws it away, and only its size is known."""

    def __init__(self, poller: Poller, fd: int, keep: bool = True) -> None:
        self.data = bytearray()
        self.size = 0
        self.ended = False
        self.fd = fd
        self._poller = poller
        self._sink = None if keep else os.open(os.devnull, os.O_WRONLY)
        poller.watch(fd, self._read)

    def _read(self) -> None:
        if self._sink is None:
            chunk = os.read(self.fd, 1 << 16)
            self.data += chunk
            size = len(chunk)
        else:
            size = os.splice(self.fd, self._sink, 1 << 20)  # type: ignore[attr-defined]
        self.size += size
        if size == 0:
            self.ended = True
            self._poller.forget(self.fd)

    def close(self) -> None:
        self._poller.forget(self.fd)
        os.close(self.fd)
        if self._sink is not None:
            os.close(self._sink)


class Tty:
    """A program on a pseudo-terminal."""

    def __init__(self, poller: Poller, machine: Machine, *argv: str) -> None:
        self._poller = poller
        master, self._slave = machine.call(os.openpty)
        os.fchown(self._slave, machine.accounts[OPERATOR].uid, -1)
        termios.tcsetwinsize(self._slave, (120, 120))
        self.shown = Inflow(poller, master)
        self.process: Process = machine.spawn(
            "setsid", "--ctty", *argv, user=OPERATOR, env={"TERM": "xterm-256color"},
            stdin=self._slave, stdout=self._slave, stderr=self._slave, start_new_session=False)
        self.started = now()
        self.exited = False
        self._exit = os.pidfd_open(self.process.pid)
        poller.watch(self._exit, self._on_exit)

    def _on_exit(self) -> None:
        self.exited = True
        self._poller.forget(self._exit)

    def forget_shown(self) -> None:
        self.shown.data.clear()

    def wait_for(self, text: bytes, unless: Callable[[], object] = lambda: False) -> float:
        shown_at = self._poller.until(lambda: text in self.shown.data or self.exited or unless(), repr(text))
        require(text in self.shown.data, f"no {text!r} on the terminal: {unless() or self.shown.data[-1000:]}")
        return shown_at

    def press(self, keys: bytes) -> float:
        """Waits as long as a key must to count, types, and returns the time of that."""
        self._poller.rest(KEY_PAUSE)
        self.forget_shown()
        pressed = now()
        os.write(self.shown.fd, keys)
        return pressed

    def answer(self, key: bytes, unless: Callable[[], object] = lambda: False) -> tuple[float, float]:
        """Waits for a prompt, pages to its end and presses the key. Returns when it was drawn, and pressed."""
        drawn = self.wait_for(b"[n]", unless)
        self._poller.rest(0.01)
        while b"[y]" not in self.shown.data:
            self.press(b" ")
            self.wait_for(b"[n]", unless)
            self._poller.rest(0.01)
        return drawn, self.press(key)

    def wait_exit(self) -> float:
        exited = self._poller.until(lambda: self.exited, "the program on the terminal to end")
        self.process.wait()
        self._poller.rest(0.01)
        return exited

    def close(self) -> None:
        self.process.terminate()
        self.wait_exit()
        self.shown.close()
        os.close(self._slave)
        os.close(self._exit)


@dataclass
class Run:
    status: int
    output: bytes
    size: int
    errors: str
    started: float
    ended: float
    drawn: float = 0
    pressed: float = 0

    def checked(self) -> "Run":
        require(self.status == 0, f"exit status {self.status}: {self.errors[-700:]} {self.output[-700:]!r}")
        return self

    @property
    def took(self) -> float:
        """From the key if there was one, else from the start."""
        return self.ended - (self.pressed or self.started)


Prompted = Callable[[Callable[[], object]], tuple[float, float]]


def run(poller: Poller, machine: Machine, argv: Sequence[str], env: Optional[Mapping[str, str]] = None,
        keep: bool = True, prompted: Optional[Prompted] = None) -> Run:
    """Runs a program as the operator, from posix_spawn until it has exited and its output is read."""
    environment = {**machine.environment(OPERATOR), **(env or {})}

    def inside() -> Run:
        program = shutil.which(argv[0], path=PATH) or argv[0]
        reader, writer = os.pipe()
        errors = os.memfd_create("errors")
        output = Inflow(poller, reader, keep)
        actions = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, writer, 1),
                   (os.POSIX_SPAWN_DUP2, errors, 2)]
        try:
            started = now()
            pid = os.posix_spawn(program, list(argv), environment, file_actions=actions, setsid=True,
                                 setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
            os.close(writer)
            try:
                drawn, pressed = prompted(lambda: output.ended and os.pread(errors, 1000, 0)) if prompted else (0, 0)
                poller.until(lambda: output.ended, f"{argv[0]} to end")
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
            finally:
                _, status = os.waitpid(pid, 0)
                ended = now()
            return Run(os.waitstatus_to_exitcode(status), bytes(output.data), output.size,
                       os.pread(errors, 1 << 16, 0).decode(errors="replace"), started, ended, drawn, pressed)
        finally:
            output.close()
            os.close(errors)

    return machine.call(inside, OPERATOR)


def memory(machine: Machine, pids: Sequence[int], *fields: str, source: str = "smaps_rollup") -> float:
    """The sum of these fields over these processes, in MiB."""
    require(pids, "no process to measure")
    lines = [line.split() for pid in pids for line in machine.read(f"/proc/{pid}/{source}").splitlines()]
    return sum(int(words[1]) for words in lines if words and words[0].rstrip(":") in fields) / 1024
