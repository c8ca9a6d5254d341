"""JSON lines from a descriptor."""

import json
import os
import select
import time
from typing import Any, Callable

Json = dict[str, Any]


class JsonLines:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.unclaimed: list[Json] = []
        self._buffer = bytearray()

    def take(self, wanted: Callable[[Json], bool], timeout: float) -> Json:
        """The first message that is wanted; others are kept. Raises TimeoutError or EOFError."""
        deadline = time.monotonic() + timeout
        poll = select.poll()
        poll.register(self.fd, select.POLLIN)
        while True:
            for index, message in enumerate(self.unclaimed):
                if wanted(message):
                    return self.unclaimed.pop(index)
            if not poll.poll(max(0.0, deadline - time.monotonic()) * 1000):
                raise TimeoutError(f"no reply in {timeout:g} s; other messages: {self.unclaimed!r:.1000}")
            try:
                chunk = os.read(self.fd, 1 << 18)
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                raise EOFError(f"the other end hung up; other messages: {self.unclaimed!r:.1000}")
            self._buffer += chunk
            if b"\n" in chunk:
                *lines, self._buffer = self._buffer.split(b"\n")
                self.unclaimed += map(json.loads, lines)
