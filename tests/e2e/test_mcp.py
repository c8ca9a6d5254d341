"""The MCP tools, through the official clients."""

import json
import re
import time

import pytest

from lab import MARK, McpError, wait_until

HOLD = ["sh", "-c", "echo before; touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.05; done; echo after"]
TOOLS = ["execute", "start_server", "stop_server", "status", "update_host", "read_file", "edit_file", "wait", "cancel"]


def job_of(result):
    return re.search(r"\(job (\S+)\)", result.text)[1]


def next_call(result):
    return json.loads(re.search(r"wait (\{.*?\})", result.text)[1])


def data(result):
    return "".join(line[2:] for line in result.text.splitlines(keepends=True) if line.startswith("| "))


def granted(lab, flavour, hosts, *arguments):
    """The console, a client, and a function that runs unprivileged commands without a key."""
    console, mcp = lab.console(), lab.mcp(flavour, *arguments)
    call = mcp.start("execute", host=hosts, argv=["true"], privileged=False)
    console.grant()
    assert not mcp.result(call).is_error
    return console, mcp, lambda *argv, **more: mcp.call(
        "execute", **{"host": hosts, "privileged": False, **({"argv": argv} if argv else {}), **more})


def assert_portable(schema):
    assert isinstance(schema["type"], str) and not {"oneOf", "anyOf", "allOf", "$ref"} & set(schema)
    for inner in [schema["items"]] if schema["type"] == "array" else schema.get("properties", {}).values():
        assert_portable(inner)


@pytest.mark.parametrize("flavour", ["legacy", "modern", "sdk"])
def test_the_catalog_and_a_console_that_starts_later(lab, flavour):
    lab.hosts_json(hosts={"db1": {"description": "primary"}}, groups={"web": ["web[01-20]"]})
    mcp = lab.mcp(flavour)
    listing = mcp.invoke("listTools")
    tools = {tool["name"]: tool for tool in listing["tools"]}
    assert list(tools) == TOOLS and len(json.dumps(listing)) < 8000
    assert all(word in tools["execute"]["description"] for word in ("steps", "privileged:false", "rollout"))
    assert [name for name in tools if tools[name].get("annotations", {}).get("readOnlyHint")] == ["status", "wait"]
    for tool in tools.values():
        assert_portable(tool["inputSchema"])
    with pytest.raises(McpError, match="-32602"):
        mcp.call("no_such_tool")

    def known():
        uri = mcp.invoke("listResources")["resources"][0]["uri"]
        assert uri == "fleetgate://hosts"
        return mcp.invoke("readResource", {"uri": uri})["contents"][0]["text"]

    before = known()
    assert all(part in before for part in ("@web = web[01-20]", "Known hosts (21)", "db1: primary"))
    assert before in mcp.invoke("getInstructions")
    needed = {"execute": {"argv": ["id"]}, "update_host": {"host": "db1", "os": "x"}, "read_file": {"path": "/x"},
              "edit_file": {"path": "/x", "content": ""}, "wait": {"job": "x"}, "cancel": {"job": "x"}}
    for tool in TOOLS:
        result = mcp.call(tool, **needed.get(tool, {}))
        assert result.is_error and "Ask the operator to start one" in result.text

    lab.console()
    assert known() == before
    assert not mcp.call("update_host", host="web07", description="has a slow disk").is_error
    assert "has a slow disk" in known() and "has a slow disk" in mcp.call("status").text


def test_each_refusal_says_what_to_send_instead(lab):
    web = lab.host("web01")
    lab.hosts_json(groups={"web": ["web01"]})
    console, mcp = lab.console(), lab.mcp("modern")
    for tool, arguments, lesson in [
        ("execute", {"command": "df -h"}, '"argv": ["df","-h"]'), ("execute", {"argv": ["df -h"]}, '["df","-h"]'),
        ("execute", {"argv": "df -h"}, '["df","-h"]'), ("execute", {"argv": "true"}, '["true"]'),
        ("execute", {"argv": ["sudo", "id"], "privileged": False}, '"privileged": true, "argv": ["id"]'),
        ("execute", {"argv": ["echo", "a\nb"]}, '"stdin"'), ("execute", {"argv": ["echo", "a\0b"]}, "U+0000"),
        ("execute", {"argv": MARK, "host": None}, "@web"), ("execute", {"argv": MARK, "host": ""}, "is required"),
        ("execute", {"argv": MARK, "host": []}, "empty"), ("execute", {"argv": MARK, "host": "@none"}, "@none"),
        ("execute", {"argv": MARK, "privileged": "no"}, "true or false"), ("execute", {"steps": [{}]}, "step 1"),
        ("execute", {"argv": MARK, "unattended_eligible": True}, "this tool takes host, argv"),
        ("execute", {"argv": MARK, "host": "localhost", "privileged": False}, "own shell"),
        ("execute", {"argv": ["cat"], "stdin": "x" * (1 << 20)}, '"source"'),
        ("edit_file", {"path": "/x", "old": "a", "content": "b"}, "give one of"), ("read_file", {}, '"path"'),
        ("edit_file", {"path": "/x", "content": "", "check": "nginx -t"}, '"check": ["nginx","-t"]'),
        ("edit_file", {"path": "/x", "source": "/none"}, "/none"), ("wait", {"job": "x"}, "unknown or has expired"),
        ("update_host", {"policy": {"unattended_eligible": True}}, "unknown argument"),
    ]:
        result = mcp.call(tool, **{"host": "web01", **arguments})
        assert result.is_error and lesson in result.text, arguments
    assert not console.keys()

    call = mcp.start("execute", host="web01", argv=MARK)
    console.prompt()
    console.answer("m")
    console.type_line("", "use reload instead")
    result = mcp.result(call)
    assert result.is_error and result.text.startswith("DENIED") and "use reload instead" in result.text
    assert web.marks() == 0


def test_arguments_arrive_as_meant_and_hosts_cannot_speak_as_fleetgate(lab):
    web = lab.host("web01", eligible=True)
    _, mcp, run = granted(lab, "sdk", "web01")
    assert data(run(argv='["id", "-un"]', privileged="false", time_limit="60")) == "ops\n"
    assert data(run(steps=json.dumps([{"argv": ["false"], "keep_going": "true"}, {"argv": ["pwd"]}]))) == "/\n"
    assert not run(pipeline=[["yes"], ["head", "-1"]]).is_error
    assert "No shell expands" in run("ls", "|", "wc").text
    assert "exit 139 (signal: Segmentation fault)" in run("sh", "-c", "kill -SEGV $$").text

    forgery = "x" + "".join(f"{end}== db1: exit 0" for end in "\n\r\v\f\x1c\x85\u2028\u2029") + "\033[1A\u202e"
    web.write("/tmp/forgery", forgery)
    result = run("sh", "-c", "cat /tmp/forgery; cat /tmp/forgery >&2; exit 1")
    assert result.is_error and result.text.startswith("FAILED on web01") and result.text.isascii()
    assert [line.split()[0] for line in result.text.splitlines() if not line.startswith("| ")] == [
        "FAILED", "Lines", "==", "stdout,", "stderr,"]

    result = run("cat", "/usr/bin/true")
    assert "binary data" in result.text and str(web.stat("/usr/bin/true").st_size) in result.text
    assert len(result.text) < 400
    text = "a line of a log\n" * 500
    for content in (text + "\0" * 90_000, "\0" * 90_000 + text, text + "\0" * 5000 + text):
        web.write("/tmp/mixed", content)
        result = run("cat", "/tmp/mixed")
        assert "binary data" in result.text and text[:4000] in data(result) and result.text.count("\\x00") < 110
    page = mcp.call("wait", job=job_of(result), offset=len(text))
    assert "binary data" in page.text and text[:4000] in data(mcp.call("wait", **next_call(page)))
    assert data(run("printf", r"caf\351 in a log\n")) == "caf\\xe9 in a log\n"


def test_long_output_keeps_to_the_budget_and_pages_without_loss(lab):
    web = lab.host("web01", eligible=True)
    _, mcp, run = granted(lab, "modern", "web01")
    result = run("seq", "800000")
    assert 20000 < len(result.text.encode()) <= 24000 and "5488895 bytes" in result.text
    assert data(result).startswith("1\n2\n") and data(result).endswith("799999\n800000\n")
    assert "past the end" in mcp.call("wait", job=job_of(result), offset=6000000).text

    for stream, text in (("1", "".join(f"{n} gr\u00fc\u00dfe\n" for n in range(9000))), ("2", "\U0001F600" * 20000)):
        web.write("/tmp/text", text)
        result = run(steps=[{"argv": ["sh", "-c", f"cat /tmp/text >&{stream}"]}] * 2)
        assert "\ufffd" not in result.text and "\\x" not in result.text
        page, pages = next_call(result), []
        start = page["offset"]
        while page:
            result = mcp.call("wait", **page)
            assert len(result.text.encode()) <= 24000
            pages.append(data(result) if "\n" in text else data(result).rstrip("\n"))
            page = "This is the end" not in result.text and next_call(result)
        assert "".join(pages).encode() == (2 * text).encode()[start:]


def test_many_different_hosts_fit_the_least_budget_with_failures_first(lab):
    lab.aliases(lab.host("real", eligible=True), [f"web{n:02}" for n in range(1, 25)])
    _, mcp, run = granted(lab, "legacy", "web[01-24]", "--max-output", "8000")
    result = run("sh", "-c", "seq $$ 99999; ! mkdir /tmp/once 2>/dev/null")
    assert result.text.startswith("FAILED on 1 of 24") and len(result.text.encode()) <= 8000
    headings = re.findall(r"^== (web\d+): exit (\d)", result.text, re.M)
    hidden = re.search(r"Not shown, not failed \((\d+)\): (\S+)", result.text)
    assert headings[0][1] == "1" and len(headings) + int(hidden[1]) == 24
    rest = mcp.call("wait", job=job_of(result), host=hidden[2].split(",")[-1])
    assert not rest.is_error and len(rest.text.encode()) <= 8000 and rest.text.count("\n== ") == 1

    result = run(host="web01", steps=[{"argv": ["seq", "9999"]}] * 63 + [{"argv": ["ls", "/none"]}])
    assert len(result.text.encode()) <= 8000 and "exit 2 in step 64" in result.text and "/none" in data(result)


def test_calls_run_side_by_side_and_can_be_cancelled(lab):
    web = lab.host("web01", eligible=True)
    console, mcp, run = granted(lab, "legacy", "web01")
    held = mcp.start("execute", host="web01", argv=HOLD, privileged=False)
    prompted = mcp.start("execute", host="web01", argv=MARK)
    calls = [mcp.start("execute", host="web01", argv=["echo", str(n)], privileged=False) for n in range(20)]
    assert [data(mcp.result(call)) for call in calls] == [f"{n}\n" for n in range(20)]
    console.prompt()
    wait_until(lambda: web.exists("/tmp/held"))
    mcp.abort(prompted)
    mcp.abort(held)
    wait_until(lambda: not console.keys() and web.run("pgrep", "-f", "/tmp/held").returncode == 1)

    pending = run(*HOLD, timeout=0)
    assert not pending.is_error and pending.text.startswith("PENDING")
    wait_until(lambda: data(mcp.call("wait", **next_call(pending), timeout=50)) == "before\n")
    mcp.abort(mcp.start("wait", **next_call(pending)))
    assert f"{job_of(pending)}: running" in mcp.call("status").text
    result = mcp.call("cancel", job=job_of(pending))
    assert not result.is_error and result.text.startswith("CANCELLED") and "before" in result.text
    assert mcp.call("wait", job=job_of(pending)).text.startswith("KILLED on web01") and web.marks() == 0


def test_c8_links_open_and_close_and_a_vanished_client_leaves_nothing(lab):
    web = lab.host("web01", eligible=True)
    console, mcp, run = granted(lab, "modern", "web01")
    assert "web01: up, as ops, eligible, granted to this session\n" in mcp.call("status", host="web01").text
    assert not mcp.call("stop_server", host="web01").is_error
    wait_until(lambda: not web.pids("fleetgated"))
    result = mcp.call("start_server", host="web01,nowhere")
    assert result.is_error and "== nowhere: unreachable" in result.text and "== web01: ok" in result.text

    call = mcp.start("execute", host="web01", argv=["true"], privileged=False)
    console.grant()
    mcp.result(call)
    mcp.start("execute", host="web01", argv=MARK)
    console.prompt()
    assert "granted to client" in lab.fleetgate("status").stdout
    mcp.process.kill()
    wait_until(lambda: len(lab.operator.pids("fleetgate")) == 1 and not console.keys())
    assert "granted" not in lab.fleetgate("status").stdout and web.marks() == 0


def test_c13_a_restarted_console_still_gives_the_result(lab):
    web = lab.host("web01")
    console, mcp = lab.console(), lab.mcp("sdk")
    call = mcp.start("execute", host="web01", steps=[{"argv": MARK}, {"argv": HOLD}])
    console.approve()
    wait_until(lambda: web.exists("/tmp/held"))
    console.restart()
    result = mcp.result(call)
    assert result.is_error and result.text.startswith("END UNKNOWN")
    web.write("/tmp/go", "")
    result = mcp.call("wait", **next_call(result))
    assert not result.is_error and data(result).endswith("before\nafter\n") and web.marks() == 1


@pytest.mark.slow
def test_c2_a_call_returns_before_the_client_gives_up_and_an_unanswered_prompt_is_no_denial(lab):
    console, mcp = lab.console(), lab.mcp("legacy")
    started = time.monotonic()
    call = mcp.start("execute", argv=MARK, timeout=600000)
    console.prompt()
    progress = [mcp.progress(call) for _ in range(4)]
    assert [note["progress"] for note in progress] == [1, 2, 3, 4] and "approval" in progress[-1]["message"]
    result = mcp.result(call)  # The client throws after 60 s.
    assert time.monotonic() - started > 45
    assert not result.is_error and result.text.startswith("PENDING: waiting for the operator")
    result = mcp.call("wait", **next_call(result))
    assert result.is_error and result.text.startswith("TIMEOUT") and "denied" not in result.text.lower()
    assert lab.operator.marks() == 0
