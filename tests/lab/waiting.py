"""Waiting on a condition, with a deadline."""

import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Generous, since it only ever runs out in a failing test.
TIMEOUT = 30.0


def wait_until(condition: Callable[[], Optional[T]], what: str = "a condition", timeout: float = TIMEOUT) -> T:
    """Return the first true value of condition(), or raise TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
