"""`fleetgate mcp`, reached through the official npm clients."""

import itertools
import json
from dataclasses import dataclass
from typing import Any, Mapping, Optional, Sequence

from .lines import Json, JsonLines
from .machine import Machine

# client 2.x in each era, and the stricter sdk 1.x, which has only the legacy one.
FLAVOURS = ("legacy", "modern", "sdk")
CALL_TIMEOUT = 70.0


class McpError(Exception):
    """The client threw: a protocol error, a timeout or an abort."""

    def __init__(self, code: Any, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@dataclass
class ToolResult:
    text: str
    is_error: bool
    raw: Json


class Mcp:
    def __init__(self, machine: Machine, flavour: str, arguments: Sequence[str], user: str,
                 env: Optional[Mapping[str, str]] = None) -> None:
        assert flavour in FLAVOURS
        uid = str(machine.accounts[user].uid)
        # Node stays root so that it can read the checkout; the server does not.
        self.process = machine.spawn("/opt/node", "/opt/checkout/tests/lab/mcp_bridge.mjs", flavour,
                                     "setpriv", "--reuid", uid, "--regid", uid, "--clear-groups",
                                     "fleetgate", "mcp", *arguments, cwd=machine.accounts[user].home, stderr=None)
        assert self.process.stdout
        self._lines = JsonLines(self.process.stdout.fileno())
        self._ids = itertools.count()
        environment = machine.environment(user)
        del environment["LANG"]
        self.invoke("connect", {**environment, **(env or {})})

    def _order(self, method: str, params: Any) -> int:
        assert self.process.stdin
        id = next(self._ids)
        self.process.stdin.write(json.dumps({"id": id, "method": method, "params": params}).encode() + b"\n")
        self.process.stdin.flush()
        return id

    def _outcome(self, id: int, timeout: float) -> Any:
        outcome = self._lines.take(lambda line: line["id"] == id and "progress" not in line, timeout)
        if "error" in outcome:
            raise McpError(**outcome["error"])
        return outcome["result"]

    def invoke(self, method: str, params: Any = None) -> Any:
        """Call a method of the npm client, such as listTools, readResource or getInstructions."""
        return self._outcome(self._order(method, params), CALL_TIMEOUT)

    def start(self, tool: str, /, **arguments: Any) -> int:
        """Begin a tool call, and return a handle for result(), progress() and abort()."""
        return self._order("callTool", {"name": tool, "arguments": arguments})

    def result(self, call: int, timeout: float = CALL_TIMEOUT) -> ToolResult:
        raw = self._outcome(call, timeout)
        return ToolResult("".join(block["text"] for block in raw["content"]), raw.get("isError", False), raw)

    def call(self, tool: str, /, **arguments: Any) -> ToolResult:
        return self.result(self.start(tool, **arguments))

    def progress(self, call: int, timeout: float = CALL_TIMEOUT) -> Json:
        """The call's next progress notification."""
        return dict(self._lines.take(lambda line: line["id"] == call and "progress" in line, timeout)["progress"])

    def abort(self, call: int) -> None:
        self.invoke("abort", call)

    def close(self) -> None:
        """Shut down as a client does. To vanish without a word, use process.kill()."""
        if self.process.poll() is None:
            self.process.finish()
