"""fleetgate's console and its three interfaces, and MCP servers in general."""

import itertools
import json
import os
import socket
import uuid
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, Optional, Sequence

from lab import Lab, Machine, timestamp
from lab.lab import HOME, OPERATOR
from lab.lines import Json

from . import probe
from .probe import Inflow, Poller, Prompted, Run, Tty, now, require

AUDIT_LOG = f"{HOME}/.local/state/fleetgate/audit.jsonl"


@dataclass
class Exchange:
    replies: list[Json]
    started: float
    ended: float
    drawn: float
    pressed: float

    @property
    def took(self) -> float:
        """From the key if there was one, else from the request."""
        return self.ended - (self.pressed or self.started)

    @property
    def took_without_pause(self) -> float:
        """All of it but the operator's time at the prompt."""
        return self.ended - self.started - (self.pressed - self.drawn)

    @property
    def text(self) -> str:
        return "".join(part["text"] for reply in self.replies for part in reply["result"]["content"])


class Lines:
    """JSON lines to one descriptor and from another."""

    def __init__(self, poller: Poller, reader: int, writer: int) -> None:
        self._poller = poller
        self._inflow = Inflow(poller, os.dup(reader))
        self._writer = writer

    def send(self, *messages: Json) -> float:
        data = memoryview(b"".join(json.dumps(message).encode() + b"\n" for message in messages))
        started = now()
        while data:
            data = data[os.write(self._writer, data):]
        return started

    def exchange(self, messages: Sequence[Json], prompted: Optional[Prompted] = None) -> Exchange:
        inflow, count = self._inflow, len(messages)

        def answered() -> bool:
            return inflow.data.endswith(b"\n") and inflow.data.count(b"\n") >= count or inflow.ended

        inflow.data.clear()
        started = self.send(*messages)
        drawn, pressed = prompted(lambda: inflow.data) if prompted else (0, 0)
        ended = self._poller.until(answered, "a reply")
        replies = [json.loads(line) for line in inflow.data.splitlines()]
        require(sorted(reply.get("id") for reply in replies) == sorted(message["id"] for message in messages),
                f"other replies than were asked for: {replies}")
        return Exchange(replies, started, ended, drawn, pressed)

    def close(self) -> None:
        self._inflow.close()


INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
    "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}}


class McpServer:
    """Spoken to directly, since an official client would add its own time to both sides."""

    def __init__(self, poller: Poller, machine: Machine, *argv: str) -> None:
        self.process = machine.spawn("sh", "-c", 'read -r go && exec "$@" 2>/dev/null', "sh", *argv, user=OPERATOR,
                                     bufsize=0)
        assert self.process.stdin and self.process.stdout
        self._ids = itertools.count(1)
        self._lines = Lines(poller, self.process.stdout.fileno(), self.process.stdin.fileno())
        poller.rest(0.02)  # The shell waits, which keeps the lab's own way of starting it out of the figure.
        started = now()
        self.process.stdin.write(b"\n")
        greeting = self._lines.exchange([INITIALIZE])
        require("result" in greeting.replies[0], greeting.replies)
        self.startup = greeting.ended - started
        self._lines.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def call(self, tool: str, *calls: Json, prompted: Optional[Prompted] = None) -> Exchange:
        """Sends all the calls at once, and requires that each succeeds."""
        exchange = self._lines.exchange([{"jsonrpc": "2.0", "id": next(self._ids), "method": "tools/call",
                                          "params": {"name": tool, "arguments": call}} for call in calls], prompted)
        for reply in exchange.replies:
            require("result" in reply and not reply["result"].get("isError"), reply)
        return exchange

    def close(self) -> None:
        self._lines.close()
        self.process.terminate()
        self.process.finish()


class Connection:
    def __init__(self, poller: Poller, lab: Lab) -> None:
        self._socket = lab.operator.call(lambda: socket.socket(socket.AF_UNIX), OPERATOR)
        lab.operator.call(lambda: self._socket.connect(lab.socket), OPERATOR)
        self._lines = Lines(poller, self._socket.fileno(), self._socket.fileno())

    def send(self, fields: Json) -> str:
        """Does not wait for the reply."""
        job = str(uuid.uuid4())
        self._lines.send({"id": job, "time": timestamp(), **fields})
        return job

    def request(self, fields: Json, prompted: Optional[Prompted] = None, status: str = "ok") -> Exchange:
        exchange = self._lines.exchange([{"id": str(uuid.uuid4()), "time": timestamp(), **fields}], prompted)
        require(exchange.replies[0]["status"] == status, exchange.replies)
        return exchange

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


def count_hosts(folded: str) -> int:
    """For the bench's own names, which have one range each."""
    if "[" not in folded:
        return 1
    spans = [span.split("-") for span in folded[folded.index("[") + 1:-1].split(",")]
    return sum(int(span[-1]) - int(span[0]) + 1 for span in spans)


class Fleetgate:
    """A console of its own, with no links yet. Commands are checked against the audit log as well as the reply."""

    def __init__(self, poller: Poller, lab: Lab, *arguments: str) -> None:
        self._poller = poller
        self._lab = lab
        self._clients: list[Callable[[], None]] = []
        self._checked: Json = {}
        self.console = Tty(poller, lab.operator, "fleetgate", *arguments)
        self.startup = self.console.wait_for(b"ready") - self.console.started
        self._pids = lab.operator.pids("fleetgate")

    def mcp(self) -> McpServer:
        server = McpServer(self._poller, self._lab.operator, "fleetgate", "mcp")
        self._clients.append(server.close)
        return server

    def connect(self) -> Connection:
        connection = Connection(self._poller, self._lab)
        self._clients.append(connection.close)
        return connection

    def key(self, key: Optional[bytes]) -> Optional[Prompted]:
        self.console.forget_shown()
        return partial(self.console.answer, key) if key else None

    def call(self, server: McpServer, tool: str, hosts: str, key: Optional[bytes] = None, **arguments: Any) -> Exchange:
        exchange = server.call(tool, {"host": hosts, **arguments}, prompted=self.key(key))
        self.require_success(hosts)
        return exchange

    def request(self, connection: Connection, hosts: str, key: Optional[bytes] = None, **fields: Any) -> Exchange:
        exchange = connection.request({"hosts": [hosts], **fields}, self.key(key))
        self.require_success(hosts)
        return exchange

    def command(self, hosts: str, *arguments: str, keep: bool = True) -> Run:
        """The command line makes a new connection each time, so it always takes a key."""
        run = probe.run(self._poller, self._lab.operator, ["fleetgate", *arguments], keep=keep,
                        prompted=self.key(b"y")).checked()
        self.require_success(hosts)
        return run

    def require_success(self, hosts: str) -> None:
        """The log's last line must be a new result, with exit status 0 on that many hosts."""
        def read_end() -> bytes:
            with open(AUDIT_LOG, "rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - (1 << 15)))
                return log.read().rstrip().rpartition(b"\n")[2]

        line = json.loads(self._lab.operator.call(read_end))
        require(line["event"] == "result" and line != self._checked, f"the log holds no new result: {line}")
        self._checked = line
        succeeded = [each for each in line["results"] if each["outcome"] == "ok" and each["exit_code"] == 0]
        require(sum(count_hosts(each["hosts"]) for each in succeeded) == count_hosts(hosts), line)

    def memory(self) -> float:
        """The proportional share (PSS) of the console and its MCP servers, in MiB."""
        return probe.memory(self._lab.operator, self._lab.operator.pids("fleetgate"), "Pss")

    def peak_memory(self) -> float:
        return probe.memory(self._lab.operator, self._pids, "VmHWM", source="status")

    def __enter__(self) -> "Fleetgate":
        return self

    def __exit__(self, *_: object) -> None:
        for close in self._clients:
            close()
        self.console.close()
