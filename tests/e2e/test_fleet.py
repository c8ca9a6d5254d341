"""Host sets, folding, rollouts, the keys c and x, and warm links."""

import base64
import socket

import pytest

from lab import MARK, exit_code, stdout, wait_until

HEALTHY = ["test", "!", "-e", "/tmp/broken"]


def outcomes(reply):
    return {name: result.get("cause", result["status"]) for name, result in reply["results"].items()}


def links(client):
    return {link["host"]: link for link in client.request(action="status")["links"]}


def test_one_key_runs_a_set_of_nested_groups(lab):
    hosts = lab.hosts(4)
    lab.hosts_json(groups={"front": ["web[01-02]"], "every": ["@front", "web03", "web04"]})
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["@every", "!web03,WEB01"], argv=MARK)
    assert "web[01-02,04]" in console.approve()
    reply = client.reply(job)
    assert reply["status"] == "ok"
    assert outcomes(reply) == {"web01": "ok", "web02": "ok", "web04": "ok"}
    assert [host.marks() for host in hosts] == [1, 1, 0, 1]


@pytest.mark.parametrize("hosts, cause", [
    (["@nope"], "nope"), (["@a"], "@a"), (["web[9-1]"], "9-1"), (["web[1-999999999]"], "4,?096"),
    (["web01", "!web01"], "empty|no host"), ([""], "empty"),
])
def test_a_bad_set_is_refused_before_any_connection(lab, hosts, cause):
    import re
    lab.hosts_json(groups={"a": ["@b"], "b": ["@a"]} if hosts == ["@a"] else {})
    console = lab.console(ready=False)
    console.until(lambda: b"ready" in console.raw or console.process.poll() is not None, "a start or an exit")
    if console.process.poll() is not None:
        assert hosts == ["@a"] and "@a" in console.text()
        return
    client = lab.connect()
    reply = client.request(hosts=hosts, argv=MARK)
    assert reply["cause"] == "invalid" and re.search(cause, reply["message"])
    assert links(client) == {}


def test_hosts_with_unknown_keys_are_named_and_left_out(lab):
    hosts = [lab.host(f"web{n:02}", known=n not in (3, 4, 17)) for n in range(1, 21)]
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-20]"], argv=MARK)
    shown = console.approve()
    assert "web[01-02,05-16,18-20]" in shown and "known_hosts" in shown and "17" in shown
    reply = client.reply(job)
    assert reply["status"] == "error" and "cause" not in reply
    assert outcomes(reply) == {host.name: "host_key" if host.name[3:] in ("03", "04", "17") else "ok"
                               for host in hosts}
    assert sum(host.marks() for host in hosts) == 17


def test_two_names_of_one_endpoint_run_once_and_clones_twice(lab):
    web, clone = lab.hosts(2)
    clone.write("/etc/machine-id", web.read("/etc/machine-id"))
    lab.ssh_config(f"Host twin\n  HostName {web.address}\n  User ops\n")
    lab.trust(web.known_hosts_line("twin", web.address))
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web01,twin,web02"], steps=[{"argv": MARK}, {"argv": ["hostname"]}])
    assert "twin" in console.approve()
    results = client.reply(job)["results"]
    assert {name: stdout(result["steps"][1]) for name, result in results.items()} == {
        "web01": "web01\n", "twin": "web01\n", "web02": "web02\n"}
    assert (web.marks(), clone.marks()) == (1, 1)


def test_c8_a_grants_only_the_eligible_hosts_of_a_mixed_set(lab):
    eligible, strict = lab.host("web01", eligible=True), lab.host("web02")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-02]"], argv=MARK, privileged=False)
    console.grant()
    assert client.reply(job)["status"] == "ok"
    assert {name: link["granted"] for name, link in links(client).items()} == {"web01": True, "web02": False}
    assert client.request(host="web01", argv=MARK, privileged=False)["status"] == "ok"

    job = client.send(hosts=["web[01-02]"], argv=MARK, privileged=False)
    console.deny()
    assert client.reply(job)["status"] == "denied"
    assert (eligible.marks(), strict.marks()) == (2, 1)


def test_equal_results_fold_with_failures_first(lab):
    hosts = lab.hosts(5)
    for host in hosts:
        host.write("/tmp/state", "odd\n" if host.name == "web02" else "usual\n")
    hosts[3].remove("/tmp/state")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-05]"], argv=["cat", "/tmp/state"], reply={"fold": 4096})
    console.approve()
    reply = client.reply(job)
    assert (reply["total"], reply["failed"]) == (5, 1)
    assert [(group["hosts"], group["exit_code"], base64.b64decode(group["steps"][0]["stdout"]["head"]))
            for group in reply["groups"]] == [("web04", 1, b""), ("web[01,03,05]", 0, b"usual\n"),
                                              ("web02", 0, b"odd\n")]


@pytest.mark.parametrize("rollout, ran", [
    ({"first": 1, "batch": 2}, 3), ({"batch": 2, "max_failures": 1}, 4), ({"batch": 1, "max_failures": 2}, 5),
])
def test_a_rollout_stops_once_failures_pass_the_limit(lab, rollout, ran):
    hosts = lab.hosts(5)
    for host in hosts[1], hosts[3]:
        host.write("/tmp/broken", "")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-05]"], steps=[{"argv": MARK}, {"argv": HEALTHY}], rollout=rollout)
    assert "rollout" in console.approve().lower()
    assert list(outcomes(client.reply(job)).values()) == ["ok"] * ran + ["skipped"] * (5 - ran)
    assert [host.marks() for host in hosts] == [1] * ran + [0] * (5 - ran)


@pytest.mark.parametrize("key, rest", [("y", "ok"), ("n", "denied")])
def test_c_runs_one_host_and_asks_again_for_the_rest(lab, key, rest):
    hosts = lab.hosts(3)
    hosts[0].write("/tmp/word", "canary-sings\n")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-03]"], steps=[{"argv": MARK}, {"argv": ["cat", "/tmp/word"]}])
    console.approve(key="c")
    assert "web[02-03]" in console.prompt("canary-sings")
    assert [host.marks() for host in hosts] == [1, 0, 0]
    console.approve(key=key)
    assert outcomes(client.reply(job)) == {"web01": "ok", "web02": rest, "web03": rest}
    assert [host.marks() for host in hosts] == [1] + [int(key == "y")] * 2


def test_x_stops_a_rollout_and_offers_to_kill_it(lab):
    first, second = lab.hosts(2)
    console, client = lab.console(), lab.connect()
    rollout = client.send(hosts=["web[01-02]"], steps=[{"argv": MARK}, {"argv": ["sleep", "600"]}],
                          rollout={"batch": 1})
    console.approve()
    wait_until(lambda: first.pids("sleep"))
    waiting = client.send(host="web02", argv=MARK)
    console.prompt()
    console.answer("x")
    assert client.reply(waiting)["status"] == "denied"
    assert "0 of 2 hosts done, 1 skipped" in console.approve("ill")
    assert outcomes(client.reply(rollout)) == {"web01": "killed", "web02": "skipped"}
    assert not first.pids("sleep") and second.marks() == 0


def test_c13_quitting_does_not_call_a_running_job_failed(lab):
    hosts = lab.hosts(2)
    console = lab.console()
    lab.connect().send(hosts=["web[01-02]"], argv=["sleep", "600"])
    console.approve()
    wait_until(lambda: all(host.pids("sleep") for host in hosts))
    console.press("q")
    assert console.wait_exit() == 0 and "END UNKNOWN on 2 of 2" in console.text()


def test_c8_r_during_a_rollout_keeps_a_from_granting_later_batches(lab):
    first, _ = lab.hosts(2, eligible=True)
    first.write("/tmp/hold", "")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-02]"], argv=["sh", "-c", "while [ -e /tmp/hold ]; do sleep 0.05; done"],
                      privileged=False, rollout={"batch": 1})
    console.grant()
    wait_until(lambda: links(client)["web01"]["granted"])
    console.press("r")
    wait_until(lambda: not links(client)["web01"]["granted"])
    first.remove("/tmp/hold")
    assert client.reply(job)["status"] == "ok"
    assert not any(link["granted"] for link in links(client).values())


def test_a_repeated_command_says_where_it_already_ran(lab):
    lab.hosts(3)
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-02]"], argv=MARK)
    assert " ago on " not in console.approve()
    client.reply(job)
    client.send(host="web03", argv=MARK)
    assert " ago on web[01-02]" in console.prompt()


def test_a_silent_host_delays_the_others_once(lab):
    lab.host("web01")
    mute = lab.host("mute")
    mute.stop_sshd()
    listener = mute.call(lambda: socket.create_server(("", mute.port)), "root")
    lab.ssh_config("Host mute\n  ConnectTimeout 4\n")
    console, client = lab.console(), lab.connect()
    with listener:
        job = client.send(hosts=["web01,mute"], argv=MARK)
        console.approve("mute")
        assert outcomes(client.reply(job)) == {"web01": "ok", "mute": "unreachable"}

        job = client.send(hosts=["web01,mute"], argv=["id"])
        console.prompt("/usr/bin/id")
        assert links(client)["mute"]["state"] == "connecting"
        console.approve()
        assert outcomes(client.reply(job)) == {"web01": "ok", "mute": "unreachable"}


def test_c8_a_cut_link_comes_back_by_itself_without_its_grant(lab):
    web = lab.host("web01", eligible=True)
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=MARK, privileged=False)
    console.grant()
    client.reply(job)
    web.cut()
    wait_until(lambda: links(client)["web01"].get("granted") is False)
    job = client.send(host="web01", argv=MARK, privileged=False)
    console.deny()
    assert client.reply(job)["status"] == "denied" and web.marks() == 1


@pytest.mark.parametrize("granted", [False, True])
def test_c13_a_request_into_a_silently_cut_link_runs_at_most_once(lab, granted):
    web = lab.host("web01", eligible=True)
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=["true"], privileged=False)
    console.approve(key="a" if granted else "y")
    client.reply(job)
    web.freeze()
    job = client.send(host="web01", argv=MARK, privileged=False)
    wait_until(lambda: links(client)["web01"]["state"] != "up", timeout=30)
    web.thaw()
    if not granted:
        console.approve()
    reply = client.reply(job)
    assert (reply.get("cause", "ok"), web.marks()) in [("ok", 1)] + [("not_started", 0)] * granted


def test_the_agent_is_forwarded_to_the_approved_command_alone(lab):
    lab.host("web01", eligible=True)
    desk = lab.operator
    desk.spawn("ssh-agent", "-D", "-a", "/tmp/agent", user="op")
    wait_until(lambda: desk.exists("/tmp/agent"))
    desk.sh("ssh-keygen -q -t ed25519 -N '' -C forwarded-key -f /tmp/key && SSH_AUTH_SOCK=/tmp/agent ssh-add /tmp/key")
    console, client = lab.console(env={"SSH_AUTH_SOCK": "/tmp/agent"}), lab.connect()
    job = client.send(host="web01", argv=["ssh-add", "-l"], privileged=False)
    console.grant()
    assert exit_code(client.reply(job)) == 2

    job = client.send(host="web01", argv=["sh", "-c", "ssh-add -l && ssh-add -l"], privileged=False,
                      forward_agent=True)
    assert "agent" in console.approve()
    assert stdout(client.reply(job)).count("forwarded-key") == 2
    assert exit_code(client.request(host="web01", argv=["ssh-add", "-l"], privileged=False)) == 2
