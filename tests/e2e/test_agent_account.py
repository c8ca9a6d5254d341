"""--client USER: a second account that can send requests and can do nothing else."""

import json
import re

from lab import MARK, stdout, wait_until
from lab.image import CHECKOUT
from lab.lab import HOME


def test_the_documented_set_up_works_as_typed(lab):
    page = (CHECKOUT / "docs/agent-account.md").read_text()
    set_up, start, request = re.findall(r"```sh\n(.*?)```", page, re.S)
    server = json.loads(re.search(r"```json\n(.*?)```", page, re.S)[1])["mcpServers"]["fleetgate"]
    desk = lab.operator
    lab.host("web01")
    desk.add_account("third")
    uid = desk.accounts["agent"].uid
    desk.sh("userdel -r agent 2>&1")
    # The lab goes on using the uid that it knows.
    desk.sh(set_up.replace("useradd", f"useradd --uid {uid}"), user="op")
    console = lab.terminal("sh", "-c", start)
    console.wait_for("ready")

    shell = lab.terminal("bash", "--norc", "-i")
    become, *commands = request.splitlines()
    shell.send(become + "\r")
    shell.wait_for("agent@desk")
    shell.send("; ".join(commands) + "\r")
    assert "user agent" in console.wait_for("[y]")
    console.press("y")
    shell.wait_for("\nroot\n")

    mcp = lab.mcp("legacy", *server["args"][1:], user="agent")
    assert "web01" in mcp.call("status").text
    assert "may not use" in lab.fleetgate("status", *server["args"][1:], user="third").stderr


def test_c7_a_client_account_has_no_key_no_ssh_key_no_policy_and_no_log(lab):
    web = lab.host("web01")
    desk = lab.operator
    lab.hosts_json(policy={"unattended_eligible": False})
    # Each file must hold on its own, behind a home that anyone can enter.
    desk.sh(f"chmod 755 {HOME}")
    console = lab.console(client=True, env={"DISPLAY": ":0"})
    [pid] = desk.pids("fleetgate")
    run = lab.start("run", "-H", "web01", "--", *MARK, user="agent")
    assert "INJECTABLE" not in console.prompt("user agent")

    key = f"{HOME}/.ssh/id_ed25519"
    for path, redirection in [(console.tty, "<"), (console.tty, ">>"), (key, "<"), (f"/proc/{pid}/mem", "<"),
                              (f"{HOME}/.config/fleetgate/hosts.json", ">>"), (lab.socket + ".new", ">"),
                              (f"{HOME}/.local/state/fleetgate/audit.jsonl", "<")]:
        attempt = desk.run("sh", "-c", f': {redirection} "$0"', path, user="agent")
        assert "Permission denied" in attempt.stderr, path
    login = desk.run("ssh", "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", f"{web.user}@{web.address}",
                     "true", user="agent")
    assert "Permission denied" in login.stderr
    assert "mktemp" in lab.fleetgate("audit").stdout and "mktemp" not in lab.fleetgate("audit", user="agent").stdout

    # The router never reads or runs anything here on the agent's behalf.
    assert "Permission denied" in lab.fleetgate("copy", key, "web01:/tmp/key", user="agent").stderr
    agent = lab.connect("agent")
    for request in [{"argv": ["cat", key]}, {"steps": [{"read": {"path": key}}]}]:
        assert agent.request(privileged=False, **request)["cause"] == "refused"

    assert web.marks() == 0
    console.approve()
    assert run.finish().returncode == 0 and web.marks() == 1


def test_c7_a_client_account_cannot_reach_the_operators_jobs_or_grants(lab):
    web = lab.host("web01", eligible=True)
    console = lab.console(client=True)
    operator, agent = lab.connect(), lab.connect("agent")
    job = operator.send(host="web01", argv=["sh", "-c", "echo private; sleep 300"], privileged=False)
    console.grant()
    wait_until(lambda: web.pids("sleep"))

    assert agent.request(action="status")["jobs"] == []
    for action in ("wait", "cancel"):
        assert agent.request(action=action, job=job)["cause"] == "invalid"
    assert web.pids("sleep")
    own = agent.send(host="web01", argv=["echo", "mine"], privileged=False)
    console.approve("user agent")
    assert stdout(agent.reply(own)) == stdout(agent.request(action="wait", job=own)) == "mine\n"


def test_a_socket_that_the_client_cannot_reach_is_pointed_out(lab):
    assert "cannot reach" not in lab.console(client=True).history()
    lab.operator.mkdir("/home/op/open", 0o755, "op")
    console = lab.console("--client", "agent", "--socket", "/home/op/open/socket", columns=200,
                          env={"XDG_STATE_HOME": "/home/op/open"})
    console.wait_for(re.compile("cannot reach the socket.* /home/op\n"))


def test_the_client_must_be_another_ordinary_account(lab):
    for user, cause in [("op", "other than your own"), ("root", "ordinary account"), ("absent", "no such account")]:
        console = lab.console("--client", user, "--socket", "/run/fleetgate/socket", ready=False, columns=200)
        assert console.wait_exit() != 0 and cause in console.text()
