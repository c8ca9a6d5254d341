"""What no official client sends, or lets one see: the lines themselves."""

import json
import signal

import pytest

from lab import MARK, wait_until
from lab.lines import JsonLines

META = "io.modelcontextprotocol/"
MODERN = {"_meta": {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}}


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


class Server:
    def __init__(self, lab):
        self.process = lab.start("mcp")
        self.lines = JsonLines(self.process.stdout.fileno())

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return self.lines.take(lambda _: True, 30)

    def ask(self, message):
        self.send(message)
        return self.receive()


@pytest.fixture
def server(lab):
    started = Server(lab)
    yield started
    result = started.process.finish()
    assert (result.returncode, result.stdout, result.stderr, started.lines.unclaimed) == (0, "", "", [])


def test_each_request_is_answered_in_its_own_era(server):
    for asked in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28", "1999"):
        result = server.ask(request("initialize", protocolVersion=asked, capabilities={}))["result"]
        assert result["protocolVersion"] == (asked if "2024" < asked < "2026" else "2025-11-25")
    assert server.ask(request("ping", id=0)) == {"jsonrpc": "2.0", "id": 0, "result": {}}
    assert server.ask(request("server/discover", id="0", **MODERN))["id"] == "0"
    for method, params in [("tools/list", {}), ("resources/list", {}), ("resources/templates/list", {}),
                           ("resources/read", {"uri": "fleetgate://hosts"}), ("tools/call", {"name": "status"})]:
        legacy, modern = (server.ask(request(method, **params, **era))["result"] for era in ({}, MODERN))
        assert modern.pop("resultType") == "complete"
        assert modern.pop("_meta")[META + "serverInfo"]["name"] == "fleetgate"
        assert modern == (legacy if method == "tools/call" else {**legacy, "ttlMs": 0, "cacheScope": "private"})


def test_bad_messages_get_their_error_and_the_server_lives_on(server):
    for message, code, id in [
        (b"{", -32700, None), (b'{"a":"\xff"}', -32700, None), (b"[" * 999, -32700, None),
        (b'"' + b"x" * (17 << 20), -32700, None), (b"12", -32600, None), ([], -32600, None),
        ({"id": 1, "method": "ping"}, -32600, 1), (request("ping", id=None), -32600, None),
        (request(7), -32600, 1), (request("prompts/list"), -32601, 1), (request("ping", **MODERN), -32601, 1),
        ({**request("ping"), "params": []}, -32602, 1), (request("tools/call"), -32602, 1),
        (request("tools/call", name="status", arguments=[]), -32602, 1), (request("tools/list", cursor="x"), -32602, 1),
        (request("tools/list", _meta={META + "protocolVersion": "2026-07-28"}), -32602, 1),
        (request("resources/read", uri="x:"), -32002, 1), (request("resources/read", uri="x:", **MODERN), -32602, 1),
    ]:
        reply = server.ask(message)
        assert (reply["error"]["code"], reply.get("id", "absent")) == (code, id or "absent"), str(message)[:99]
    error = server.ask(request("tools/list", _meta={META + "protocolVersion": "2099-01-01"}))["error"]
    assert (error["code"], error["data"]) == (-32022, {"supported": ["2026-07-28"], "requested": "2099-01-01"})

    unanswered = [notification("notifications/initialized"), notification("notifications/cancelled", requestId=9),
                  notification("tools/call", name="status"), {"jsonrpc": "2.0", "id": 5, "result": {}}]
    for message in [*unanswered, unanswered, b""]:
        server.send(message)
    batch = server.ask([request("ping", id="a"), *unanswered, request("tools/call", id="b", name="status")])
    assert [reply["id"] for reply in batch] == ["a", "b"]


def test_c1_escaped_text_is_kept_and_a_cancelled_call_gets_no_reply(lab, server):
    console = lab.console()
    server.send(request("tools/call", id=1, name="execute", arguments={"argv": MARK}))
    console.prompt("mktemp")
    server.send(notification("notifications/cancelled", requestId="1"))
    status = server.ask(request("tools/call", id=2, name="status"))
    assert "waiting on localhost" in status["result"]["content"][0]["text"]
    server.send(notification("notifications/cancelled", requestId=1))
    wait_until(lambda: not console.keys())

    text = "".join(chr(plane << 16 | low) for plane in range(1, 17) for low in (0xD800, 0xDFFF))
    call = request("tools/call", id=3, name="execute", arguments={"argv": ["dd", "of=/tmp/kept"], "stdin": text},
                   _meta={"progressToken": 0})
    assert server.ask(call)["params"]["progressToken"] == 0
    console.approve()
    while "id" not in (reply := server.receive()):
        assert reply["method"] == "notifications/progress"
    assert reply["id"] == 3 and lab.operator.read("/tmp/kept") == text and lab.operator.marks() == 0


def test_a_suspended_console_does_not_keep_a_client_from_starting(lab, server):
    console = lab.console()
    console.process.send_signal(signal.SIGSTOP)
    assert server.ask(request("initialize", protocolVersion="2025-11-25"))["result"]["instructions"]
    console.process.send_signal(signal.SIGCONT)
    assert "isError" not in server.ask(request("tools/call", name="status"))["result"]
