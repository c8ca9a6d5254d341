"""A raw client of the router's socket."""

import base64
import json
import socket
import uuid
from datetime import datetime, timedelta, timezone
from typing import Any, Optional

from .lines import Json, JsonLines
from .machine import Machine
from .waiting import TIMEOUT


def timestamp(offset: float = 0) -> str:
    return (datetime.now(timezone.utc) + timedelta(seconds=offset)).strftime("%Y-%m-%dT%H:%M:%SZ")


def stdout(result: Json) -> str:
    return base64.b64decode(result["stdout"]).decode()


def stderr(result: Json) -> str:
    return "".join(base64.b64decode(stage.get("stderr", "")).decode() for stage in result["stages"])


def exit_code(result: Json) -> int:
    return int(result["stages"][-1]["exit_code"])


class Client:
    def __init__(self, machine: Machine, path: str, user: str) -> None:
        def connect() -> socket.socket:
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(path)
            return connection

        self.socket = machine.call(connect, user)
        self.socket.settimeout(TIMEOUT)
        self._lines = JsonLines(self.socket.fileno())

    def send_raw(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, **fields: Any) -> str:
        """Send a request, with a new id and the present time unless given, and return its id."""
        request = {"id": str(uuid.uuid4()), "time": timestamp(), **fields}
        self.send_raw(json.dumps(request).encode() + b"\n")
        return str(request["id"])

    def receive(self, timeout: float = TIMEOUT) -> Json:
        """The next line, whatever it is."""
        return self._lines.take(lambda _: True, timeout)

    def reply(self, id: Optional[str] = None, timeout: float = TIMEOUT) -> Json:
        """The next final reply, or the one to the request with this id."""
        return self._lines.take(lambda line: "event" not in line and id in (None, line.get("id")), timeout)

    def request(self, **fields: Any) -> Json:
        """Send a request that needs no key, and return its reply."""
        return self.reply(self.send(**fields))

    def half_close(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.socket.close()
