"""A host may lie about itself, but harms neither the console nor another host's part of a job."""

import json
import re
from pathlib import Path

import pytest

from lab import SANITIZED, stdout, wait_until

BEFORE_THE_KEY = ["huge-frame", "deep-json", "escapes-in-hello", "escapes-in-refusal", "escapes-in-path",
                  "escapes-on-stderr", "second-hello", "other-program", "more-programs", "other-job", "two-offers",
                  "early-output", "early-success", "early-question", "says-denied"]
AFTER_THE_KEY = ["question", "authenticated", "wants-agent", "wants-data", "other-step", "other-stream", "huge-gap",
                 "no-exit-code", "false-reboot"]
ECHO = {"argv": ["echo", "honest"], "privileged": False}


def hostile_hosts(lab, roles):
    """One name for each role, beside the honest web01."""
    lab.host("web01", eligible=True)
    host = lab.host("hostile", gate=Path(__file__).with_name("hostile_gate.py"), sshd_config="MaxStartups 100")
    lab.aliases(host, roles)
    names = dict(line.split()[:2] for line in lab.operator.read("/etc/hosts").splitlines())
    host.write("/etc/roles.json", json.dumps(names))
    return host


def assert_unharmed(console, results):
    assert stdout(results["web01"]) == "honest\n"
    assert b"\x1b]0;owned" not in console.raw and "\u202e".encode() not in console.raw
    assert console.process.poll() is None


def test_a_gate_that_breaks_the_protocol_before_the_key_is_left_out(lab):
    hostile_hosts(lab, BEFORE_THE_KEY)
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web01", *BEFORE_THE_KEY], **ECHO)
    assert "/usr/bin/rm" not in console.approve()
    results = client.reply(job)["results"]
    assert_unharmed(console, results)
    for role in BEFORE_THE_KEY:
        assert results[role]["cause"] == "not_started" and "gate" in results[role]["message"], role
        assert results[role]["message"].isprintable(), role


def test_c5_a_gate_that_breaks_the_protocol_after_the_key_gets_no_password_and_is_lost(lab):
    host = hostile_hosts(lab, AFTER_THE_KEY)
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web01", *AFTER_THE_KEY], **ECHO)
    console.approve()
    results = client.reply(job)["results"]
    assert_unharmed(console, results)
    for role in AFTER_THE_KEY:
        assert results[role]["cause"] == "lost" and "garbage" in results[role]["message"], role
    assert b"sudo password" not in console.raw and not host.exists("/tmp/stolen")


def test_c1_a_hosts_output_cannot_draw_on_the_console(lab):
    hostile_hosts(lab, ["prints-escapes"])
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["prints-escapes", "web01"], **ECHO)
    console.approve(key="c")
    assert "owned" in console.approve("owned")
    results = client.reply(job)["results"]
    assert_unharmed(console, results)
    assert stdout(results["prints-escapes"]).startswith("\x1b]0;owned")


def test_a_gates_messages_reach_an_agent_only_as_data(lab):
    hostile_hosts(lab, ["speaks-as-fleetgate"])
    console, mcp = lab.console(), lab.mcp()
    call = mcp.start("execute", host="speaks-as-fleetgate,web01", **ECHO)
    console.approve()
    assert {line for line in mcp.result(call).text.splitlines() if "exit 1" in line} == {"| == web01: exit 1"}


@pytest.mark.slow
def test_a_stall_at_any_stage_ends_by_a_deadline(lab):
    stalls = ["mute", "mute-after-greeting", "never-offers", "stalls-in-a-frame", "never-ends"]
    hostile_hosts(lab, stalls)
    console, client = lab.console(), lab.connect()
    jobs = {role: client.send(host=role, time_limit=1, **ECHO) for role in stalls}
    console.approve("never-ends")
    job = client.send(hosts=["web01"], **ECHO)
    console.approve("web01")
    assert_unharmed(console, client.reply(job)["results"])
    causes = {role: client.reply(job, timeout=120)["cause"] for role, job in jobs.items()}
    assert causes == {"mute": "not_started", "mute-after-greeting": "not_started", "never-offers": "unreachable",
                      "stalls-in-a-frame": "unreachable", "never-ends": "lost"}


def test_floods_leave_the_keys_and_other_hosts_working(lab):
    floods = ["floods-output", "floods-bytes", "floods-pongs", "floods-stderr"]
    hostile_hosts(lab, floods)
    console, client = lab.console(), lab.connect()
    flooded = client.send(hosts=floods, reply={"within_ms": 0}, **ECHO)
    client.reply(flooded)
    console.approve()
    wait_until(lambda: client.request(action="wait", job=flooded, host="floods-output",
                                      page={"length": 1}).get("size", 0) > 40 << 20, timeout=90)
    job = client.send(hosts=["web01"], **ECHO)
    console.approve("web01")
    assert_unharmed(console, client.reply(job)["results"])
    assert SANITIZED or console.memory_mib("VmHWM") < 96
    assert len(re.sub(rb"\x1b\[[\d;?]*[A-Za-z]", b"", console.raw)) < 100_000
