"""The fleetgate console, driven as an operator would."""

import os
import re
import signal
from pathlib import Path
from typing import Any, Sequence

from .machine import Machine
from .terminal import Terminal, Text, contains
from .waiting import TIMEOUT

KEY = re.compile(r"\[(\w+|\?)\]")
CHUNK_FLAGS = 7
PREVIOUS_CHUNK_IN_USE = 1


class Console(Terminal):
    def __init__(self, machine: Machine, arguments: Sequence[str], user: str, **options: Any) -> None:
        self.argv = ["fleetgate", *arguments]
        self._started_at = 0
        super().__init__(machine, self.argv, user, **options)

    def wait_ready(self) -> None:
        def is_ready() -> bool:
            return re.search(rb"(?<![a-ln-z])ready", self.raw[self._started_at:]) is not None

        self.until(lambda: is_ready() or self.process.poll() is not None, "ready")
        if not is_ready():
            raise RuntimeError(f"the console exited {self.wait_exit()}:\n{self.text()}")

    def keys(self) -> set[str]:
        """The keys that the prompt on screen offers, in lower case; none if there is no prompt."""
        offered = {key.lower() for line in self.text().splitlines()[-4:] for key in KEY.findall(line)}
        return offered if offered & {"y", "n", "space"} else set()

    def prompt(self, text: Text = "", timeout: float = TIMEOUT) -> str:
        """Wait for a prompt, with text on the screen if given, and return the screen."""
        return self.until(lambda: self.text() if self.keys() and contains(self.text(), text) else None,
                          f"a prompt with {text!r}", timeout)

    def answer(self, key: str) -> str:
        """Press a key, wait until the console has reacted, and return the screen that the key was for."""
        before = self.press(key)
        self.until(lambda: self.text() != before, f"a reaction to {key!r}")
        return before

    def approve(self, text: Text = "", key: str = "y") -> str:
        """Wait for a prompt, page until [y] is offered, press key, and return all the pages."""
        self.prompt(text)
        pages = []
        # Each page is read once it stands still, since a first glimpse may be half drawn.
        while "y" not in self.keys():
            pages.append(self.answer(" "))
            self.prompt()
        if key not in self.keys():
            raise AssertionError(f"the prompt does not offer [{key}]:\n{self.text()}")
        return "\n".join([*pages, self.answer(key)])

    def grant(self, text: Text = "") -> str:
        return self.approve(text, "a")

    def deny(self, text: Text = "") -> str:
        shown = self.prompt(text)
        self.answer("n")
        return shown

    def type_line(self, after: Text, line: str) -> None:
        """Wait for text such as `sudo password`, then type a line and Enter."""
        self.wait_for(after)
        self.press(line[:1])
        self.send(line[1:] + "\r")

    def memory_mib(self, field: str = "VmRSS") -> float:
        """The router's memory now, or with VmHWM, at its peak."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def heap_mib(self) -> float:
        """What the router has allocated and not freed, by walking glibc's chunks. Its resident size counts gaps too."""
        process = Path(f"/proc/{self.process.pid}")
        spans = re.findall(r"^(\w+)-(\w+) .*\[heap\]$", (process / "maps").read_text(), re.MULTILINE)
        start, end = int(spans[0][0], 16), int(spans[-1][1], 16)
        with (process / "mem").open("rb") as memory:
            words = memoryview(os.pread(memory.fileno(), end - start, start)).cast("L")
        offset = used = size = 0
        while offset < words.nbytes:
            header = words[offset // words.itemsize + 1]
            used += size * (header & PREVIOUS_CHUNK_IN_USE)
            size = header & ~CHUNK_FLAGS
            if size == 0:
                raise RuntimeError("the router's heap is not a row of glibc's chunks")
            offset += size
        return used / 2**20

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.wait_exit()

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        """End the console and start another, with the same arguments, on the same terminal."""
        self.stop(how)
        self.screen.reset()
        self._started_at = len(self.raw)
        self.start(self.argv)
        self.wait_ready()
