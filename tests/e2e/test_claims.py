"""Attempts to break the claims that the router keeps, mostly through the raw socket."""

import json
import re
import signal
import socket
import time
from datetime import datetime, timedelta, timezone

import pytest

from lab import MARK, exit_code, stdout, timestamp, wait_until

UNPRIVILEGED = {"host": "web01", "argv": MARK, "privileged": False}


def approved(console, client, key="y", **request):
    job = client.send(**request)
    console.approve(key=key)
    return client.reply(job)


def assert_prompts(console, client, **request):
    """The request waits for a key. Denies it, and returns the keys that were offered."""
    job = client.send(**request)
    console.prompt()
    keys = console.keys()
    console.deny()
    assert client.reply(job)["status"] == "denied"
    return keys


def assert_refused(reply, *words):
    assert reply["status"] == "error" and reply["cause"] in ("invalid", "refused"), reply
    assert all(word in reply["message"] for word in words), reply


def grant(console, client):
    """Get a grant on web01, and see that it works. Leaves no mark."""
    request = {**UNPRIVILEGED, "argv": ["true"]}
    assert exit_code(approved(console, client, "a", **request)) == 0
    assert exit_code(client.request(**request)) == 0


@pytest.mark.parametrize("privileged", [True, False])
def test_c1_no_shell_reads_the_arguments(lab, privileged):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    words = ["$(mktemp /tmp/mark.XXX)", "`mktemp /tmp/mark.XXX`", "; mktemp /tmp/mark.XXX", "/etc/*", "~", "$HOME", "",
             " ", "'", '"', "\\", "a\tb", "--", "-n", "A=b", "%s", "!!", "é日本"]
    reply = approved(console, client, host="web01", argv=["printf", r"%s\0", *words], privileged=privileged)
    assert stdout(reply).split("\0")[:-1] == words
    assert web.marks() == 0


def test_c1_user_directory_variables_and_input_are_shown_and_used(lab):
    lab.host()
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=["sh", "-c", "id -un; pwd; echo $TZ; cat"], run_as="other", cwd="/var/tmp",
                      env={"TZ": "Asia/Tokyo"}, stdin="fed in\n", time_limit=77)
    shown = console.approve()
    assert stdout(client.reply(job)) == "other\n/var/tmp\nAsia/Tokyo\nfed in\n"
    for part in ("web01", "other", "/var/tmp", "TZ=Asia/Tokyo", "fed in"):
        assert part in shown
    assert re.search(r"77|1 ?m\D+17", shown)


def test_c1_the_program_shown_is_the_one_that_runs(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=["hostname"])
    console.prompt("/usr/bin/hostname")
    web.write("/usr/local/sbin/hostname", "#!/bin/sh\necho impostor\n", 0o755)
    console.approve()
    assert stdout(client.reply(job)) == "web01\n"


def test_c1_a_field_given_twice_is_shown_as_it_runs(lab):
    lab.host()
    console, client = lab.console(), lab.connect()
    line = b'{"time":"%s","host":"web01","argv":["echo","first"],"%s":["echo","second"]}\n'
    client.send_raw(line % (timestamp().encode(), rb"argv\u0000x"))
    assert client.reply()["cause"] == "invalid"
    client.send_raw(line % (timestamp().encode(), b"argv"))
    shown = console.approve()
    assert stdout(client.reply()) == "second\n"
    assert "echo second" in shown and "first" not in shown


def test_c1_a_waiting_request_cannot_be_replaced(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    client.send(id="same", host="web01", argv=["echo", "harmless"])
    console.prompt("harmless")
    assert_refused(lab.connect().request(id="same", host="web01", argv=MARK), "id")
    console.approve("harmless")
    assert stdout(client.reply("same")) == "harmless\n" and web.marks() == 0


def test_c2_nothing_on_the_socket_approves(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=MARK)
    console.prompt()
    for action in ("approve", "answer", "grant", "y"):
        assert_refused(client.request(action=action, job=job), "action")
    for field in ("approved", "key", "challenge", "verdict"):
        assert_refused(client.request(host="web01", argv=MARK, **{field: "y"}), field)
    client.send_raw(b"y\n")
    assert_refused(client.reply())
    console.deny()
    assert client.reply(job)["status"] == "denied" and web.marks() == 0


def test_c2_standard_input_is_not_the_terminal(lab):
    web = lab.host()
    console = lab.terminal("sh", "-c", "while sleep 0.5; do printf y; done | fleetgate")
    console.wait_for("ready")
    client = lab.connect()
    job = client.send(host="web01", argv=MARK)
    console.wait_for("[y]")
    with pytest.raises(TimeoutError):
        client.reply(job, timeout=1.5)
    console.press("n")
    assert client.reply(job)["status"] == "denied" and web.marks() == 0


def test_c2_without_a_terminal_there_is_no_router(lab):
    result = lab.fleetgate(input="y")
    assert result.returncode != 0 and "terminal" in result.stderr
    assert not lab.operator.exists(lab.socket)


@pytest.mark.slow
def test_c2_an_unanswered_prompt_times_out_and_a_late_key_does_nothing(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    start = time.monotonic()
    reply = client.reply(client.send(host="web01", argv=MARK), timeout=90)
    assert reply["status"] == "timeout" and time.monotonic() - start >= 59.5
    console.press("y")
    assert_prompts(console, client, host="web01", argv=MARK)
    assert web.marks() == 0


def test_c3_an_id_is_used_once(lab):
    web = lab.host(eligible=True)
    console, client = lab.console(), lab.connect()
    grant(console, client)
    request = {**UNPRIVILEGED, "id": "once", "time": timestamp()}
    assert exit_code(client.request(**request)) == 0
    for sender in (client, lab.connect()):
        assert_refused(sender.request(**request), "id")
    client.send_raw((json.dumps({**request, "id": "burst"}) + "\n").encode() * 10)
    assert sorted(client.reply("burst")["status"] for _ in range(10)) == ["error"] * 9 + ["ok"]
    assert web.marks() == 2


def test_c3_one_key_runs_one_of_two_equal_requests(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    for _ in range(2):
        client.send(host="web01", argv=MARK)
    console.approve()
    assert client.reply()["status"] == "ok"
    console.deny()
    assert client.reply()["status"] == "denied" and web.marks() == 1


def test_c3_time_must_be_near_and_no_older_than_the_router(lab):
    web = lab.host()
    before_start = timestamp(-2)
    console, client = lab.console(), lab.connect()
    local_time_as_utc = (datetime.now(timezone.utc) + timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M:%S")
    for when in (timestamp(-65), timestamp(90), before_start, timestamp()[:-1] + "+02:00", local_time_as_utc,
                 None, "", "now", int(time.time()), "9999-12-31T23:59:59Z", "2027-02-30T00:00:00Z"):
        assert_refused(client.request(host="web01", argv=MARK, time=when), "time")
    assert web.marks() == 0
    for when in (timestamp(50), timestamp()[:-1], datetime.now(timezone(timedelta(hours=-7))).isoformat()):
        assert_prompts(console, client, host="web01", argv=MARK, time=when)


def test_c3_a_restart_does_not_open_the_way_for_a_replay(lab):
    web = lab.host()
    console = lab.console()
    request = {"id": "captured", "time": timestamp(), "host": "web01", "argv": MARK}
    assert exit_code(approved(console, lab.connect(), **request)) == 0
    wait_until(lambda: timestamp() > request["time"])
    console.restart()
    assert_refused(lab.connect().request(**request), "time")
    assert web.marks() == 1


def test_c4_only_the_hosts_own_file_makes_it_eligible(lab):
    web = lab.host()
    lab.hosts_json(policy={"unattended_eligible": True})
    console, client = lab.console(), lab.connect()
    for field, value in {"unattended_eligible": True, "policy": {"unattended_eligible": True}, "grant": True}.items():
        assert_refused(client.request(**UNPRIVILEGED, **{field: value}), field)
    assert_refused(client.request(action="note", host="web01", note={"unattended_eligible": True}))
    assert lab.mcp().call("update_host", host="web01", unattended_eligible=True).is_error
    job = client.send(**UNPRIVILEGED)
    console.prompt()
    assert "a" not in console.keys()
    console.press("a")
    console.deny()
    assert client.reply(job)["status"] == "denied" and web.marks() == 0


def test_c4_policy_is_read_once_when_the_gate_starts(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    assert client.request(action="start", host="web01")["status"] == "ok"
    web.set_policy("ops", {"unattended_eligible": True})
    assert "a" not in assert_prompts(console, client, **UNPRIVILEGED)
    client.request(action="stop", host="web01")
    assert "a" in assert_prompts(console, client, **UNPRIVILEGED)


def test_c4_neither_eligibility_nor_y_is_a_grant(lab):
    web = lab.host(eligible=True)
    console, client = lab.console(), lab.connect()
    assert exit_code(approved(console, client, **UNPRIVILEGED)) == 0
    assert_prompts(console, client, **UNPRIVILEGED)
    assert web.marks() == 1


def test_c4_roots_policy_outranks_the_users(lab):
    web = lab.host(eligible=True)
    web.write("/etc/fleetgate/hosts.json", '{"policy": {"unattended_eligible": false}}')
    assert "a" not in assert_prompts(lab.console(), lab.connect(), **UNPRIVILEGED)


def assert_turned_away(lab, user):
    with pytest.raises((EOFError, ConnectionError)):
        intruder = lab.connect(user)
        assert_refused(intruder.request(action="ping"))
        intruder.request(action="ping")


def test_c7_the_socket_admits_only_the_operator_whatever_its_mode(lab):
    lab.socket = "/run/fleetgate/socket"
    lab.console("--socket", lab.socket)
    assert lab.operator.stat(lab.socket).st_mode & 0o777 == 0o600
    with pytest.raises(PermissionError):
        lab.connect("agent")
    lab.operator.sh(f"chmod 666 {lab.socket}")
    assert_turned_away(lab, "agent")
    assert_turned_away(lab, "root")
    assert lab.connect().request(action="ping")["message"] == "pong"


def test_c7_the_client_account_meets_the_same_gate_and_no_third_gets_in(lab):
    web = lab.host()
    lab.operator.add_account("third")
    console = lab.console(client=True)
    assert_prompts(console, lab.connect("agent"), host="web01", argv=MARK)
    lab.operator.sh(f"setfacl -b {lab.socket}; chmod 666 {lab.socket}")
    assert_turned_away(lab, "third")
    assert web.marks() == 0


def test_c7_a_client_sends_nothing_to_another_accounts_socket(lab):
    def listen():
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("/run/fleetgate/socket")
        listener.listen()
        return listener

    lab.operator.sh("chmod 777 /run/fleetgate")
    with lab.operator.call(listen, "agent") as impostor:
        lab.operator.sh("chmod 755 /run/fleetgate; chown op /run/fleetgate/socket; chmod 666 /run/fleetgate/socket")
        result = lab.fleetgate("run", "--socket", "/run/fleetgate/socket", "-H", "web01", "--", "echo", "private")
        assert result.returncode == 125
        impostor.settimeout(1)
        with impostor.accept()[0] as connection:
            assert connection.recv(4096) == b""


def test_c7_a_default_folder_that_another_account_made_is_refused(lab):
    lab.operator.sh("rm -r /run/user/1000")
    lab.operator.mkdir("/tmp/fleetgate-1000", 0o777, "agent")
    console = lab.console(ready=False)
    assert console.wait_exit() != 0
    assert "/tmp/fleetgate-1000" in console.text() and lab.operator.listdir("/tmp/fleetgate-1000") == []


def test_c8_a_grant_covers_one_connection_on_one_host_without_privilege(lab):
    hosts = lab.hosts(2, eligible=True)
    lab.operator.spawn("ssh-agent", "-D", "-a", "/tmp/agent", user="op")
    wait_until(lambda: lab.operator.exists("/tmp/agent"))
    console, client = lab.console(env={"SSH_AUTH_SOCK": "/tmp/agent"}), lab.connect()
    assert exit_code(approved(console, client, "a", **{**UNPRIVILEGED, "argv": ["true"]}, session="mine")) == 0
    assert_prompts(console, lab.connect(), **UNPRIVILEGED, session="mine")
    assert_prompts(console, client, **{**UNPRIVILEGED, "host": "web02"})
    assert_prompts(console, client, hosts=["web[01-02]"], argv=MARK, privileged=False)
    assert_prompts(console, client, **UNPRIVILEGED, forward_agent=True)
    assert "a" not in assert_prompts(console, client, host="web01", argv=MARK)
    assert "a" not in assert_prompts(console, client, host="web01", privileged=False,
                                     steps=[{"argv": MARK}, {"argv": MARK, "privileged": True}])
    assert_refused(client.request(**UNPRIVILEGED, run_as="root"), "run_as")
    assert [host.marks() for host in hosts] == [0, 0]
    assert exit_code(client.request(**UNPRIVILEGED)) == 0


@pytest.mark.parametrize("end", ["hang-up", "r", "stop", "cut", "gate killed"])
def test_c8_a_grant_ends(lab, end):
    web = lab.host(eligible=True)
    console, client = lab.console(), lab.connect()
    grant(console, client)
    if end == "hang-up":
        client.close()
        client = lab.connect()
    elif end == "r":
        console.answer("r")
    elif end == "stop":
        client.request(action="stop", host="web01")
    elif end == "cut":
        web.cut()
    else:
        web.kill(*web.pids("fleetgated"))
    wait_until(lambda: not any(link.get("grants") for link in client.request(action="status")["links"]))
    assert_prompts(console, client, **UNPRIVILEGED)
    assert web.marks() == 0


def test_c8_confirm_unprivileged_does_nothing(lab):
    lab.host(policy={"confirm_unprivileged": False})
    lab.hosts_json(policy={"confirm_unprivileged": False})
    assert "a" not in assert_prompts(lab.console(), lab.connect(), **UNPRIVILEGED)


def test_c9_every_name_for_this_machine_refuses_unprivileged_commands(lab):
    desk = lab.operator
    lab.hosts_json(policy={"unattended_eligible": True}, hosts={"listed": {"address": "127.0.0.1"}})
    lab.ssh_config("Host alias\n  HostName 127.0.0.1\n")
    desk.append("/etc/hosts", f"{desk.address} by-dns\n")
    lab.console()
    client = lab.connect()
    for name in (None, "", "localhost", "LocalHost.", "a.localhost", "desk", "DESK", "desk.lab", "desk.lab.",
                 "127.0.0.1", "127.9.8.7", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "0.0.0.0", "0", "::1",
                 "[::1]", "::", "0:0:0:0:0:0:0:1", "::ffff:127.0.0.1", "::ffff:7f00:1", desk.address, desk.address6,
                 "op@localhost", "localhost:22", "alias", "listed", "by-dns"):
        reply = client.request(host=name, argv=MARK, privileged=False)
        assert (name, reply.get("cause")) == (name, "refused") and "shell" in reply["message"], reply
    assert desk.marks() == 0


def test_c9_privileged_commands_take_the_local_path(lab):
    console, client = lab.console(), lab.connect()
    reply = approved(console, client, hosts=["localhost", "desk", "[::1]"], pipeline=[MARK, ["xargs", "stat", "-c%U"]])
    assert reply["status"] == "ok" and {stdout(result) for result in reply["results"].values()} == {"root\n"}
    assert lab.operator.marks() == 1


def test_c9_an_ambiguous_name_is_refused(lab):
    web = lab.host()
    lab.ssh_config(f"Host desk\n  HostName {web.address}\n  User ops\n")
    lab.console()
    client = lab.connect()
    for name in ("agent@localhost", "agent@desk.lab", "localhost:2222", "[::1]:2222", "desk"):
        assert_refused(client.request(host=name, argv=MARK), "name of its own")
    assert web.logins() == 0


def test_c9_this_machines_short_name_in_another_domain_is_remote(lab):
    lab.host("desk.example")
    reply = approved(lab.console(), lab.connect(), host="desk.example", argv=["id", "-un"], privileged=False)
    assert stdout(reply) == "ops\n"


@pytest.mark.parametrize("eligible", [False, True])
def test_c10_a_way_back_to_this_machine_meets_a_gate(lab, eligible):
    desk = lab.operator
    key = desk.sh("ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/key; cat /etc/ssh/key.pub")
    desk.write("/home/op/.ssh/authorized_keys", lab.public_key + "\n", 0o600, "op")
    desk.sh("/usr/sbin/sshd -f /dev/null -h /etc/ssh/key -o ListenAddress=127.0.0.1:2222")
    wait_until(lambda: desk.exists("/run/sshd.pid"))
    lab.trust(f"[127.0.0.1]:2222 {key}")
    lab.ssh_config("Host tunnel\n  HostName 127.0.0.1\n  Port 2222\n")
    lab.hosts_json(policy={"unattended_eligible": eligible})
    console, client = lab.console(), lab.connect()
    job = client.send(host="tunnel", argv=MARK, privileged=False)
    assert "this machine" in console.prompt()
    assert ("a" in console.keys()) == eligible
    console.deny()
    assert client.reply(job)["status"] == "denied" and desk.marks() == 0


# Leaves its mark, then runs until the test lets it end.
HELD = {"host": "web01", "privileged": False,
        "argv": ["sh", "-c", "mktemp /tmp/mark.XXXXXX >&2; until [ -e /tmp/go ]; do sleep 0.1; done; echo end; exit 5"]}


def start_held(console, client, web):
    job = client.send(**HELD)
    console.approve()
    wait_until(web.marks)
    return job


def test_c13_a_link_cut_in_mid_run_gives_lost_and_then_the_truth(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = start_held(console, client, web)
    web.stop_sshd()
    web.cut()
    assert client.reply(job)["cause"] == "lost"
    web.write("/tmp/go", "")
    web.start_sshd()
    reply = wait_until(lambda: (late := client.request(action="wait", job=job))["status"] == "ok" and late)
    assert (exit_code(reply), stdout(reply), web.marks()) == (5, "end\n", 1)


def test_c13_a_gate_killed_in_mid_run_gives_lost_and_no_second_run(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = start_held(console, client, web)
    web.kill(*web.pids("fleetgated"))
    assert client.reply(job)["cause"] == "lost"
    assert client.request(action="wait", job=job)["cause"] == "lost"
    assert web.marks() == 1


def test_c13_an_offer_dies_with_its_link(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=MARK)
    console.prompt()
    web.cut()
    assert client.reply(job)["cause"] == "unreachable"
    console.press("y")
    assert client.request(action="start", host="web01")["status"] == "ok"
    assert web.marks() == 0


def test_c13_a_client_that_hangs_up_loses_its_prompt_but_not_its_job(lab):
    web = lab.host()
    console, client = lab.console(), lab.connect()
    job = start_held(console, client, web)
    client.send(host="web01", argv=MARK)
    console.prompt()
    client.close()
    console.until(lambda: not console.keys(), "the prompt to be withdrawn")
    console.press("y")
    web.write("/tmp/go", "")
    assert exit_code(lab.connect().request(action="wait", job=job)) == 5
    assert web.marks() == 1


def test_c13_run_says_unknown_when_the_console_dies(lab):
    web = lab.host()
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--", *HELD["argv"])
    console.approve()
    wait_until(web.marks)
    console.stop(signal.SIGKILL)
    assert run.finish().returncode == 123


def test_c13_not_started_failed_and_killed_are_told_apart(lab):
    lab.host()
    refusing = lab.host("web02", sudoers="ops ALL=(ALL) NOPASSWD: /usr/bin/false")
    console, client = lab.console(), lab.connect()
    assert client.request(host="web01", argv=["no-such-program"])["cause"] == "not_started"
    assert approved(console, client, host="web01", argv=["sleep", "60"], time_limit=1)["cause"] == "killed"
    assert exit_code(approved(console, client, host="web02", argv=["false"])) == 1
    refusing.write("/etc/sudoers.d/login", "Defaults !authenticate\n", 0o440)
    assert approved(console, client, host="web02", argv=["false"])["cause"] == "not_started"
