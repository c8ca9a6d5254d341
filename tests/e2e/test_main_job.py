"""An agent's command runs on a remote host after one key."""

import json

import pytest

from lab import MARK, exit_code, stderr, stdout, wait_until


@pytest.mark.parametrize("flavour", ["legacy", "modern", "sdk"])
def test_an_agents_command_runs_as_root_after_one_key(lab, flavour):
    web = lab.host()
    web.write("/root/note", "only root reads this\n", 0o600)
    console = lab.console()
    agent = lab.mcp(flavour)
    call = agent.start("execute", host="web01", argv=["cat", "/root/note"], description="read the note")
    shown = console.prompt()
    for part in ("web01", "root", "/usr/bin/cat /root/note", "read the note"):
        assert part in shown
    assert not any("COMMAND=" in line for line in web.syslog)
    console.approve()
    result = agent.result(call)
    assert not result.is_error and "only root reads this" in result.text
    wait_until(lambda: any("COMMAND=/usr/bin/cat /root/note" in line for line in web.syslog))


def test_run_passes_on_output_and_status(lab):
    lab.host()
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--no-privilege", "--", "sh", "-c", r"printf 'a\0\377'; id -un >&2; exit 7")
    console.approve()
    result = run.finish()
    assert (result.returncode, result.output) == (7, b"a\0\xff")
    assert "ops\n" in result.stderr


def test_a_denied_command_does_not_run(lab):
    web = lab.host()
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--", *MARK)
    console.deny()
    result = run.finish()
    assert result.returncode == 125 and "denied" in result.stderr
    assert web.marks() == 0


def test_a_pipeline_reports_each_stage(lab):
    lab.host()
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", pipeline=[["sh", "-c", "id -u; echo first >&2; exit 3"], ["tr", "0", "R"]])
    console.approve()
    reply = client.reply(job)
    assert (reply["status"], stdout(reply), stderr(reply)) == ("ok", "R\n", "first\n")
    assert [stage["exit_code"] for stage in reply["stages"]] == [3, 0]
    assert reply["version"]


def test_one_warm_link_carries_a_granted_session(lab):
    web = lab.host(eligible=True)
    console, client = lab.console(), lab.connect()
    first = client.send(host="web01", argv=["true"], privileged=False)
    console.grant()
    assert exit_code(client.reply(first)) == 0
    jobs = {client.send(host="web01", argv=["echo", f"word{n}"], privileged=False): f"word{n}\n" for n in range(20)}
    assert {job: stdout(client.reply(job)) for job in jobs} == jobs
    console.until(lambda: all(f"echo word{n}" in console.history() for n in range(20)), "a line for each command")
    assert web.logins() == 1
    status = lab.fleetgate("status")
    assert status.returncode == 0 and "web01" in status.stdout


def test_a_request_in_sudo_proxys_form_keeps_its_meaning(lab):
    console, client = lab.console(), lab.connect()
    job = client.send(host="", session="old", pipeline=[["id", "-u"]], env={}, reason="", privileged=True,
                      forward_agent=False, version="1.0.0", cwd=None)
    client.half_close()
    console.approve()
    assert stdout(client.reply(job)) == "0\n"


def test_the_audit_log_has_each_request_refusal_answer_and_result(lab):
    lab.host()
    console, client = lab.console(), lab.connect()
    client.send(id="ran", host="web01", argv=["echo", "audited"])
    console.approve()
    client.reply("ran")
    client.send(id="denied", host="web01", argv=["false"])
    console.deny("false")
    client.reply("denied")
    client.request(id="bad", host="web01", argv=["a\nb"])
    events = {id: [line["event"] for line in lab.audit() if line.get("id") == id] for id in ("ran", "denied", "bad")}
    assert events == {"ran": ["request", "answer", "result"], "denied": ["request", "answer", "result"],
                      "bad": ["refusal"]}
    assert "audited" in json.dumps(lab.audit())
    assert lab.operator.stat("/home/op/.local/state/fleetgate").st_mode & 0o077 == 0


def test_q_quits_and_leaves_nothing_behind(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    client.send(host="web01", argv=MARK)
    console.prompt()
    console.press("q")
    assert console.wait_exit() == 0
    wait_until(lambda: not web.pids("fleetgated"))
    assert web.marks() == 0 and not lab.operator.exists(lab.socket)
    result = lab.fleetgate("run", "-H", "web01", "--", "true")
    assert result.returncode == 125 and "console" in result.stderr
