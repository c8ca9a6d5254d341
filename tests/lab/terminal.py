"""A program on a real pseudo-terminal, and what a terminal emulator shows of it."""

import os
import re
import termios
import threading
import time
from typing import Any, Callable, Mapping, Optional, Pattern, Sequence, TypeVar, Union

import pexpect
import pyte
from pexpect.fdpexpect import fdspawn

from .machine import Machine
from .waiting import TIMEOUT, wait_until

T = TypeVar("T")
Text = Union[str, Pattern[str]]


class Screen(pyte.Screen):  # type: ignore[misc]
    """Keeps the lines that scroll off the top."""

    def __init__(self, columns: int, rows: int) -> None:
        super().__init__(columns, rows)
        self.scrolled: list[str] = []

    def row(self, y: int) -> str:
        cells = self.buffer[y]
        return "".join(cells[x].data for x in range(min(max(cells, default=-1) + 1, self.columns))).rstrip()

    def index(self) -> None:
        if self.cursor.y == (self.margins.bottom if self.margins else self.lines - 1):
            self.scrolled.append(self.row(0))
        super().index()


def contains(haystack: str, text: Text) -> bool:
    return bool(re.search(re.escape(text) if isinstance(text, str) else text, haystack))


class Terminal:
    def __init__(self, machine: Machine, argv: Sequence[str], user: str, columns: int = 100, rows: int = 40,
                 env: Optional[Mapping[str, str]] = None, cwd: Optional[str] = None) -> None:
        self.machine = machine
        self.screen = Screen(columns, rows)
        self.raw = bytearray()
        self._stream = pyte.ByteStream(self.screen)
        self._fed = 0
        self._open = True
        master, self.slave = machine.call(os.openpty)
        self.tty = machine.call(lambda: os.ttyname(self.slave))
        os.fchown(self.slave, machine.accounts[user].uid, -1)
        termios.tcsetwinsize(self.slave, (rows, columns))
        self._pty = fdspawn(master, use_poll=True)
        self._options: dict[str, Any] = {"user": user, "env": {"TERM": "xterm-256color", **(env or {})}, "cwd": cwd}
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.start(argv)

    def start(self, argv: Sequence[str]) -> None:
        """Start a program on this terminal; the one before it must have ended."""
        self.process = self.machine.spawn("setsid", "--ctty", *argv, stdin=self.slave, stdout=self.slave,
                                          stderr=self.slave, start_new_session=False, **self._options)

    def _read(self) -> None:
        while self._open:
            try:
                self.raw += self._pty.read_nonblocking(65536, 0.1)
            except pexpect.TIMEOUT:
                pass
            except pexpect.EOF:
                return

    def lines(self) -> list[str]:
        """The rows of the screen. Emulation is slow, so it is done here, on demand."""
        fresh = bytes(self.raw[self._fed:])
        self._fed += len(fresh)
        self._stream.feed(fresh)
        return [self.screen.row(y) for y in range(self.screen.lines)]

    def text(self) -> str:
        return "\n".join(self.lines()).rstrip()

    def history(self) -> str:
        """What has scrolled off, and then the screen."""
        text = self.text()
        return "\n".join([*self.screen.scrolled, text])

    def until(self, condition: Callable[[], Optional[T]], what: str, timeout: float = TIMEOUT) -> T:
        try:
            return wait_until(condition, what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error} (exit status {self.process.poll()}); the screen:\n{self.text()}") from None

    def wait_for(self, text: Text, timeout: float = TIMEOUT) -> str:
        """Wait until a string or compiled pattern is on the screen, and return the screen."""
        return self.until(lambda: shown if contains(shown := self.text(), text) else None, repr(text), timeout)

    def wait_gone(self, text: Text, timeout: float = TIMEOUT) -> None:
        self.until(lambda: not contains(self.text(), text), f"{text!r} to go", timeout)

    def send(self, keys: Union[str, bytes]) -> None:
        """Type at once, in one write."""
        self._pty.send(keys)

    def press(self, key: str) -> str:
        """Press a key as a person does: alone, once the screen has stood still for over 400 ms.

        Numbers may tick meanwhile, and a screen that never rests gets its key after 3 s. Returns that screen.
        """
        start = changed = time.monotonic()
        seen = None
        while time.monotonic() < min(changed + 0.55, start + 3):
            time.sleep(0.03)
            shown = re.sub(r"[\d ]+", "", self.text())
            if shown != seen:
                seen, changed = shown, time.monotonic()
        before = self.text()
        self.send(key)
        return before

    def resize(self, columns: int, rows: int) -> None:
        self.lines()
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self.slave, (rows, columns))

    def wait_exit(self, timeout: float = TIMEOUT) -> int:
        """Wait for the program to end and its output to arrive, and return its status."""
        self.until(lambda: self.process.poll() is not None, "the program to end", timeout)
        if self._open:
            # The terminal keeps order, so this no-op arrives after all that the program wrote.
            start = len(self.raw)
            os.write(self.slave, b"\0")
            self.until(lambda: self.raw[start:].endswith(b"\0"), "the last output")
            self.lines()
            del self.raw[-1]
            self._fed -= 1
        return self.process.returncode

    def hang_up(self) -> None:
        """Close the terminal, as closing its window would."""
        if self._open:
            self._open = False
            self._reader.join()
            os.close(self.slave)
            self._pty.close()
