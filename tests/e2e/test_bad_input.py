"""Bad input gets a message that names its cause. Nothing runs, and everyone else carries on."""

import json
import re
import signal

import pytest

from lab import MARK, SANITIZED, exit_code, stdout, timestamp, wait_until

CONFIG = "/home/op/.config/fleetgate/hosts.json"
STATE = "/home/op/.local/state/fleetgate"


def assert_still_serves(console, client):
    job = client.send(host="web01", argv=["echo", "alive"])
    console.approve("alive")
    assert stdout(client.reply(job)) == "alive\n"


def test_malformed_lines_are_refused_one_by_one(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    good = json.dumps({"time": timestamp(), "host": "web01", "argv": MARK}).encode()
    for line in (b"{", b"hello", b"[]", b"123", b"null", b'"text"', good[:-1], good + b"x", good + b"\0x", good * 2,
                 good[:-1] + b",}", good.replace(b"mark", b"\xff"), good.replace(b"mark", b"\xc0\x80"),
                 b"[" * 100_000, bytes(range(11, 256))):
        client.send_raw(line + b"\n")
        reply = client.reply()
        assert (reply["status"], reply["cause"]) == ("error", "invalid") and reply["message"], line
    assert_still_serves(console, client)
    assert web.marks() == 0


def test_a_bad_field_is_refused_by_name(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    for field, values in {
        "privileged": ["false", 0, []], "argv": ["id", [], [1], [["id"]], [""], ["a\0b"]], "host": [1, ["web01"]],
        "env": [[], {"TZ": 1}], "cwd": ["relative", 1], "stdin": [1], "reason": [1, "a\x1b[2J"], "run_as": [0, "-s"],
        "time_limit": ["5", 0, -1, 1.5, 604801, 10 ** 30], "rollout": [1, {"size": 1}], "forward_agent": ["no"],
        "action": [1, "launch"], "privilege": [False], "secret": ["hunter2"], "reply": [1],
    }.items():
        for value in values:
            reply = client.request(**{"host": "web01", "argv": MARK, field: value})
            assert reply.get("cause") == "invalid" and field in reply["message"], (field, value, reply)
    assert_still_serves(console, client)
    assert web.marks() == 0


def test_a_common_mistake_is_refused_with_the_way_out(lab):
    lab.host()
    lab.console()
    client = lab.connect()
    for request, advice in [
        ({"argv": ["echo", "a\nb"]}, "stdin"),
        ({"argv": ["sudo", "id"], "privileged": False}, "privileged"),
        ({"command": "df -h"}, '["df","-h"]'),
        ({"argv": ["df -h"]}, '["df","-h"]'),
        ({"argv": ["id"], "env": {"LD_PRELOAD": "x"}}, "env"),
    ]:
        reply = client.request(host="web01", **request)
        assert reply["status"] == "error" and advice in reply["message"].replace(" ", ""), reply


def test_a_bad_host_name_reaches_neither_ssh_nor_this_machine(lab):
    lab.ssh_config("Host *\n  ProxyCommand mktemp /tmp/mark.XXXXXX\n")
    lab.console()
    client = lab.connect()
    for name in ("-oProxyCommand=id", "a b", "a;id", "$(id)", "-l@a", "a@-b", "a:0", "a:65536", "a%h", "a" * 5000):
        assert client.request(host=name, argv=MARK)["cause"] == "invalid", name
    for hosts in ([], [""], ["a,!a"]):
        assert client.request(hosts=hosts, argv=MARK)["cause"] == "invalid", hosts
    assert lab.fleetgate("run", "-H", "", "--", *MARK).returncode in (2, 125)
    assert lab.operator.marks() == 0


def test_an_oversized_line_is_refused_before_it_ends(lab):
    lab.host()
    console, client = lab.console(), lab.connect()
    try:
        client.send_raw(b'{"stdin":"' + b"x" * (1 << 20))
    except BrokenPipeError:
        pass
    reply = client.reply()
    assert reply["cause"] == "invalid" and "1 MiB" in reply["message"]
    assert_still_serves(console, lab.connect())


def test_the_tail_of_an_oversized_line_is_no_request(lab):
    lab.console()
    client = lab.connect()
    replies = []
    with pytest.raises((EOFError, BrokenPipeError, ConnectionResetError)):
        client.send_raw(b" " * (2 << 20) + b'{"action":"ping"}\n')
        client.half_close()
        while True:
            replies.append(client.reply())
    assert [reply["status"] for reply in replies] in ([], ["error"])


def test_a_request_may_arrive_a_byte_at_a_time(lab):
    lab.console()
    client, other = lab.connect(), lab.connect()
    for byte in '{"action":"ping","id":"é"}\r\n'.encode():
        assert other.request(action="ping")["message"] == "pong"
        client.send_raw(bytes([byte]))
    assert client.reply("é")["message"] == "pong"


def test_a_client_that_never_reads_holds_up_nobody(lab):
    lab.host()
    console, deaf = lab.console(), lab.connect()
    deaf.send(host="web01", argv=["head", "-c", "8000000", "/dev/zero"])
    console.approve()
    deaf.socket.settimeout(1)
    with pytest.raises((TimeoutError, ConnectionError)):
        for _ in range(2000):
            deaf.send_raw(b'{"action":"ping"}\n' * 1000)
    assert_still_serves(console, lab.connect())
    assert SANITIZED or console.memory_mib("VmHWM") < 128


@pytest.mark.parametrize("text, mode, words", [
    ('{\n "hosts": {\n  "a" 1}}', 0o600, [CONFIG, "line 3"]),
    ('{"policy": {"unattended": true}}', 0o600, [CONFIG, "unattended"]),
    ('{"hosts": {"a": {"unattended_eligible": true}}}', 0o600, ["unattended_eligible", "that host"]),
    ("{}", 0o666, ["chmod", CONFIG]),
])
def test_a_broken_hosts_json_stops_the_console_with_its_cause(lab, text, mode, words):
    lab.operator.write(CONFIG, text, mode, "op")
    console = lab.console(ready=False, columns=250)
    assert console.wait_exit() != 0
    assert all(word in console.text() for word in words), console.text()


def test_hosts_json_as_an_editor_saves_it(lab):
    web = lab.host()
    text = '\ufeff{\r\n// ours\r\n"hosts": {"db": {"address": "%s", "user": "ops", "uid": 5},},\r\n}\r\n' % web.address
    lab.operator.write(CONFIG, text, 0o664, "op")
    console, client = lab.console(), lab.connect()
    job = client.send(host="db", argv=["hostname"])
    console.approve()
    assert stdout(client.reply(job)) == "web01\n"


def test_a_broken_policy_on_one_host_refuses_there_alone(lab):
    lab.host()
    broken = lab.host("broken")
    broken.write("/home/ops/.config/fleetgate/hosts.json", '{"policy": ', 0o600, "ops")
    console, client = lab.console(), lab.connect()
    reply = client.request(host="broken", argv=MARK)
    assert reply["cause"] == "refused" and "/home/ops/.config/fleetgate/hosts.json" in reply["message"]
    assert_still_serves(console, client)
    assert broken.marks() == 0


@pytest.mark.parametrize("gate, cause", [
    (False, "not installed"),
    ("#!/bin/sh\nprintf '\\nfleetgated-greeting 0.0.0/0\\n'; cat >/dev/null\n", "version"),
], ids=["missing", "mismatched"])
def test_a_missing_or_mismatched_gate_is_named_with_its_mend(lab, gate, cause):
    lab.host()
    bad = lab.host("bad", gate=gate)
    console, client = lab.console(), lab.connect()
    job = client.send(host="bad", argv=MARK)
    console.deny(re.compile("install", re.I))
    reply = client.reply(job)
    assert reply["status"] != "ok" and cause in reply["message"] and "deploy" in reply["message"]
    assert_still_serves(console, client)
    assert bad.marks() == 0


GREET = "printf '\\nfleetgated-greeting %s\\n' \"$2\"; "


@pytest.mark.parametrize("script", [
    "exit 1", "yes", GREET + "yes '\033[2J\033]0;owned\007'", GREET + "cat /dev/zero", GREET + "printf abc",
], ids=["exits", "noise", "escapes", "zeros", "half a frame"])
def test_a_gate_that_sends_garbage_is_dropped(lab, script):
    lab.host()
    lab.host("bad", gate=f"#!/bin/sh\n{script}\n")
    console, client = lab.console(), lab.connect()
    reply = client.request(host="bad", argv=MARK)
    assert reply["cause"] == "not_started" and "gate" in reply["message"]
    assert_still_serves(console, client)
    assert b"\033]0;owned" not in console.raw


def test_a_login_that_starts_no_gate_is_quoted(lab):
    lab.host("closed", shell="/usr/sbin/nologin")
    lab.console()
    reply = lab.connect().request(host="closed", argv=MARK)
    assert reply["cause"] == "not_started" and "account is currently not available" in reply["message"]


def test_the_console_does_not_start_without_its_audit_log(lab):
    lab.operator.mkdir(STATE, 0o700, "op")
    lab.operator.write(f"{STATE}/audit.jsonl", "", 0o600, "root")
    console = lab.console(ready=False, columns=250)
    assert console.wait_exit() != 0 and "audit.jsonl" in console.text()


@pytest.mark.parametrize("moment", ["request", "key"])
def test_nothing_runs_while_the_audit_log_cannot_be_written(lab, moment):
    web, desk = lab.host(eligible=True), lab.operator
    desk.mkdir(STATE, 0o700, "op")
    desk.sh(f"mount -t tmpfs -o size=256k,uid=1000,gid=1000,mode=700 small {STATE}")
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=["true"], privileged=False)
    console.grant()
    assert exit_code(client.reply(job)) == 0
    if moment == "key":
        job = client.send(host="web01", argv=MARK)
        console.prompt("mktemp")
    desk.run("sh", "-c", f"cat /dev/zero >{STATE}/filler")
    # The log's last block still has room, which refusals use up.
    for _ in range(60):
        client.request(argv=1)
    if moment == "key":
        console.approve()
    else:
        job = client.send(host="web01", argv=MARK, privileged=False)
    reply = client.reply(job)
    assert reply["status"] == "error" and "audit" in reply["message"]
    desk.remove(f"{STATE}/filler")
    assert_still_serves(console, client)
    assert web.marks() == 0
    assert lab.fleetgate("audit", "verify").returncode == 0


def test_a_second_console_is_refused_and_a_dead_ones_socket_is_reused(lab):
    first = lab.console()
    second = lab.console(ready=False, columns=250)
    assert second.wait_exit() != 0 and "already" in second.text()
    assert lab.connect().request(action="ping")["message"] == "pong"
    first.stop(signal.SIGKILL)
    lab.console()
    assert lab.connect().request(action="ping")["message"] == "pong"


def test_a_file_at_the_sockets_path_is_left_alone(lab):
    lab.operator.write("/home/op/notes", "precious", owner="op")
    console = lab.console("--socket", "/home/op/notes", ready=False)
    assert console.wait_exit() != 0 and "/home/op/notes" in console.text()
    assert lab.operator.read("/home/op/notes") == "precious"


def test_hundreds_of_idle_clients_leave_no_descriptors_behind(lab):
    console = lab.console()
    (pid,) = lab.operator.pids("fleetgate")
    before = len(lab.operator.listdir(f"/proc/{pid}/fd"))
    for client in [lab.connect() for _ in range(200)]:
        client.close()
    wait_until(lambda: len(lab.operator.listdir(f"/proc/{pid}/fd")) == before)
    assert lab.connect().request(action="ping")["message"] == "pong" and console.process.poll() is None
