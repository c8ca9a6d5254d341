"""Steps, waiting, cancelling, reboots, and results that outlive a link or a console."""

import base64
import re
import signal
import time

import pytest

from lab import MARK, exit_code, stdout, wait_until

HOLD = ["sh", "-c", "echo before; touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.05; done; echo after"]
STATE = ".local/state/fleetgate"


def stored(machine, home):
    """Results and journals, which are to go once a client has had the result."""
    return machine.sh(f"find {home}/{STATE} -mindepth 2 -type f 2>/dev/null || true").split()


def start_held(lab, web, **fields):
    console, client = lab.console(), lab.connect()
    job = client.send(**{"host": web.name, "steps": [{"argv": MARK}, {"argv": HOLD}, {"argv": ["echo", "last"]}],
                         **fields})
    console.approve()
    wait_until(lambda: web.exists("/tmp/held"))
    return console, client, job


def assert_whole(result, web):
    assert result["status"] == "ok"
    assert [stdout(step) for step in result["steps"][1:]] == ["before\nafter\n", "last\n"]
    assert web.marks() == 1


def test_steps_stop_at_the_first_failure_unless_told_to_keep_going(lab):
    web = lab.host("web01")
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", privileged=False, steps=[
        {"argv": ["id", "-un"], "privileged": True}, {"argv": ["false"], "keep_going": True},
        {"pipeline": [["cat"], ["tr", "a-z", "A-Z"]], "stdin": "one\ntwo\n"}, {"argv": ["false"]}, {"argv": MARK}])
    console.approve()
    steps = client.reply(job)["steps"]
    assert [(exit_code(step), stdout(step)) for step in steps] == [(0, "root\n"), (1, ""), (0, "ONE\nTWO\n"), (1, "")]
    assert web.marks() == 0


@pytest.mark.parametrize("step, cause", [({"argv": ["no-such-program"]}, "no-such-program"),
                                         ({"argv": ["true"], "cwd": "/no/such/folder"}, "/no/such/folder")])
def test_c13_a_later_step_that_cannot_start_is_no_claim_that_nothing_ran(lab, step, cause):
    web = lab.host("web01")
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", privileged=False, steps=[{"argv": MARK}, step])
    console.approve()
    reply = client.reply(job)
    assert reply["status"] == "ok" and web.marks() == 1
    assert exit_code(reply["steps"][1]) == 127 and cause in reply["steps"][1]["message"]
    assert [each.get("cause") for each in reply["steps"]] == [None, "not_started"]

    job = client.send(host="web01", privileged=False, steps=[{**step, "keep_going": True}, step])
    console.approve()
    reply = client.reply(job)
    assert reply["cause"] == "not_started" and cause in reply["message"]


def test_wait_gives_the_output_so_far_and_then_the_result(lab):
    web = lab.host("web01")
    _, client, job = start_held(lab, web, reply={"within_ms": 0})
    assert client.reply(job)["status"] == "pending"
    other = lab.connect()

    def so_far():
        return other.request(action="wait", job=job, reply={"within_ms": 50})

    wait_until(lambda: [stdout(step) for step in so_far()["steps"][1:]] == ["before\n"])
    assert so_far()["phase"] == "running"
    web.write("/tmp/go", "")
    assert_whole(other.request(action="wait", job=job), web)
    assert_whole(other.request(action="wait", job=job), web)


def test_cancel_withdraws_a_prompt_or_kills_the_job(lab):
    web = lab.host("web01")
    console, client, job = start_held(lab, web)
    reply = client.request(action="cancel", job=job)
    assert reply["cause"] == client.reply(job)["cause"] == "killed"
    assert stdout(reply["steps"][1]) == "before\n" and len(reply["steps"]) == 2

    job = client.send(host="web01", argv=MARK)
    console.prompt()
    assert client.request(action="cancel", job=job)["cause"] == "not_started"
    wait_until(lambda: not console.keys())
    assert web.marks() == 1


def test_an_unknown_job_and_a_page_past_the_end_are_explained(lab):
    lab.host("web01")
    console, client = lab.console(), lab.connect()
    assert "unknown or has expired" in client.request(action="wait", job="nope")["message"]
    job = client.send(host="web01", steps=[{"argv": ["echo", "one"]}, {"argv": ["echo", "two"]}])
    console.approve()
    client.reply(job)
    page = client.request(action="wait", job=job, page={"offset": 2, "length": 5})
    assert (base64.b64decode(page["data"]), page["size"]) == (b"e\ntwo", 8)
    assert "8 bytes" in client.request(action="wait", job=job, page={"offset": 9})["message"]


def test_long_output_keeps_its_start_and_end(lab):
    lab.host("web01")
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", argv=["seq", "3000000"], privileged=False)
    console.approve()
    reply = client.reply(job)
    whole = "".join(f"{n}\n" for n in range(1, 3000001))
    half = 8 << 20
    assert reply["stdout_truncated"] and stdout(reply) == whole[:half] + whole[-half:]
    page = client.request(action="wait", job=job, page={"offset": half + 1, "length": 9})
    assert (page["offset"], base64.b64decode(page["data"]).decode()) == (len(whole) - half, whole[-half:][:9])


def test_c13_a_job_survives_two_cut_links(lab):
    web = lab.host("web01")
    _, client, job = start_held(lab, web)
    for _ in range(2):
        logins = web.logins()
        web.cut()
        wait_until(lambda: web.logins() > logins and client.request(action="status")["links"][0]["state"] == "up")
    web.write("/tmp/go", "")
    assert_whole(client.reply(job), web)
    wait_until(lambda: not stored(web, web.home) and not stored(lab.operator, "~op"))


@pytest.mark.slow
def test_an_old_gate_does_not_stay_for_a_result_that_nobody_collects(lab):
    web = lab.host("web01")
    _, client, job = start_held(lab, web, reply={"within_ms": 0})
    [old] = web.pids("fleetgated")
    web.cut()
    wait_until(lambda: len(web.pids("fleetgated")) == 2)
    web.write("/tmp/go", "")
    wait_until(lambda: old not in web.pids("fleetgated"), "the old gate to leave", timeout=50)
    assert stored(web, web.home)
    assert_whole(client.request(action="wait", job=job), web)
    wait_until(lambda: not stored(web, web.home))


def test_c13_a_lost_host_gives_its_true_result_once_it_is_back(lab):
    web, later = lab.hosts(2)
    _, client, job = start_held(lab, web, host=None, hosts=["web[01-02]"], rollout={"batch": 1})
    web.stop_sshd()
    web.cut()
    results = client.reply(job)["results"]
    assert (results["web01"]["cause"], results["web02"]["cause"]) == ("lost", "skipped")

    web.write("/tmp/go", "")
    wait_until(lambda: not web.pids("fleetgated"))
    assert [web.stat(path).st_mode & 0o777 for path in stored(web, web.home)] == [0o600]
    web.start_sshd()
    assert_whole(client.request(action="wait", job=job)["results"]["web01"], web)
    assert later.marks() == 0
    wait_until(lambda: not stored(web, web.home) and not stored(lab.operator, "~op"))


def test_c13_a_job_ends_while_the_operators_machine_sleeps(lab):
    web = lab.host("web01")
    console, client, job = start_held(lab, web)
    console.process.send_signal(signal.SIGSTOP)
    web.freeze()
    web.cut()
    web.write("/tmp/go", "")
    wait_until(lambda: not web.pids("fleetgated"))
    web.thaw()
    console.process.send_signal(signal.SIGCONT)
    assert_whole(client.reply(job), web)


def test_the_spool_is_bounded_and_forgets_after_a_week(lab):
    web = lab.host("web01")
    spool = f"{web.home}/{STATE}/spool"
    web.sh(f"mkdir -p -m 700 {spool}; cd {spool}; touch -d '8 days ago' stale;"
           "truncate -s 256M recent; touch -d '6 days ago' recent", user="ops")
    console, _, job = start_held(lab, web)
    console.stop()
    web.write("/tmp/go", "")
    wait_until(lambda: any("is full" in line for line in web.syslog))
    assert web.listdir(spool) == ["recent"]
    lab.console()
    assert_whole(lab.connect().request(action="wait", job=job), web)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_c13_a_restarted_console_learns_how_a_job_ended(lab, how):
    web, later = lab.hosts(2)
    console, _, job = start_held(lab, web, host=None, hosts=["web[01-02]"], rollout={"batch": 1})
    console.stop(how)
    lab.console()
    client = lab.connect()
    assert "already used" in client.request(id=job, host="web01", argv=MARK)["message"]
    waiting = client.send(action="wait", job=job)
    web.write("/tmp/go", "")
    results = client.reply(waiting)["results"]
    assert_whole(results["web01"], web)
    assert results["web02"]["cause"] == "skipped" and later.marks() == 0


def test_cancel_reaches_a_job_from_before_a_restart(lab):
    web = lab.host("web01")
    console, _, job = start_held(lab, web)
    console.restart()
    assert lab.connect().request(action="cancel", job=job)["cause"] == "killed"
    assert web.run("pgrep", "-f", "/tmp/held").returncode == 1


def test_c13_a_killed_gate_leaves_the_end_unknown(lab):
    web = lab.host("web01")
    _, client, job = start_held(lab, web)
    web.kill(*web.pids("fleetgated"))
    assert client.reply(job)["cause"] == "lost"
    assert client.request(action="wait", job=job)["cause"] == "lost" and web.marks() == 1


def test_the_client_account_cannot_see_the_operators_jobs(lab):
    lab.host("web01")
    console = lab.console(client=True)
    operator, agent = lab.connect(), lab.connect("agent")
    job = operator.send(host="web01", argv=["id"])
    console.prompt()
    assert agent.request(action="status")["jobs"] == []
    assert agent.request(action="cancel", job=job)["cause"] == "invalid"
    console.approve()
    assert operator.reply(job)["status"] == "ok"
    assert agent.request(action="wait", job=job)["cause"] == "invalid"


def test_a_host_that_never_comes_back_is_lost_and_stops_the_rollout(lab):
    web, later = lab.hosts(2)
    web.comes_back = False
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-02]"], steps=[{"argv": MARK}, {"reboot": {}}, {"argv": MARK}],
                      rollout={"batch": 1}, time_limit=4)
    console.approve()
    results = client.reply(job)["results"]
    assert (results["web01"]["cause"], results["web02"]["cause"]) == ("lost", "skipped")
    assert re.search("reboot.*refused", results["web01"]["message"])

    web.start_sshd()
    result = client.request(action="wait", job=job)["results"]["web01"]
    assert [exit_code(step) for step in result["steps"]] == [0, 0, 127]
    assert (web.marks(), later.marks()) == (1, 0)


def test_a_reboot_that_does_nothing_lets_no_later_step_run(lab):
    web = lab.host("web01")
    web.write("/usr/local/sbin/reboot", "#!/bin/sh\n", 0o755)
    console, client = lab.console(), lab.connect()
    job = client.send(host="web01", steps=[{"reboot": {}}, {"argv": MARK}], time_limit=1)
    console.approve()
    reply = client.reply(job)
    assert reply["cause"] == "lost" and "old boot id" in reply["message"] and web.marks() == 0


def test_an_agent_finds_what_fills_a_disk_on_three_hosts_with_one_key(lab):
    for host in lab.hosts(3):
        host.sh("mkdir -p /srv/data/logs /srv/data/cache && head -c 1M /dev/zero >/srv/data/cache/usual")
        if host.name == "web02":
            host.sh("head -c 30M /dev/zero >/srv/data/logs/runaway.log")
    console, mcp = lab.console(), lab.mcp("modern")
    call = mcp.start("execute", host="web[01-03]", description="what fills /srv/data", steps=[
        {"pipeline": [["du", "-m", "-d1", "/srv/data"], ["sort", "-rn"]]},
        {"argv": ["find", "/srv/data", "-size", "+10M"]}])
    console.approve()
    result = mcp.result(call)
    assert not result.is_error
    assert result.text.count("/srv/data/logs/runaway.log") == 1 and "web[01,03]" in result.text
    assert [line["key"] for line in lab.audit() if line["event"] == "answer"] == ["y"]


@pytest.mark.slow
def test_a_three_minute_job_outlives_a_link_that_is_cut_halfway(lab):
    web = lab.host("web01")
    console, mcp = lab.console(), lab.mcp("sdk")
    call = mcp.start("execute", host="web01", timeout=5000, steps=[
        {"argv": MARK}, {"argv": ["sh", "-c", "for n in $(seq 18); do sleep 10; echo part$n.; done"]}])
    console.approve()
    halfway = time.monotonic() + 90
    mcp.result(call)
    job = next(line["id"] for line in lab.audit() if line["event"] == "request")
    while time.monotonic() < halfway:
        assert "part18." not in mcp.call("wait", job=job, timeout=10000).text
    web.freeze()
    web.cut()
    time.sleep(16)
    web.thaw()
    text = wait_until(lambda: (text := mcp.call("wait", job=job, timeout=10000).text) and "part18." in text and text,
                      timeout=150)
    assert re.findall(r"part(\d+)\.", text) == [str(n) for n in range(1, 19)]
    assert web.marks() == 1 and web.logins() > 1


def test_a_rollout_with_a_reboot_stops_at_its_first_unhealthy_host(lab):
    hosts = lab.hosts(3, password="tr0ub4dor")
    hosts[1].write("/etc/broken", "")
    boots = [host.boot_id for host in hosts]
    console, mcp = lab.console(), lab.mcp("legacy")
    call = mcp.start("execute", host="web[01-03]", rollout={"batch": 1}, steps=[
        {"argv": MARK}, {"reboot": {}}, {"argv": ["cat", "/proc/sys/kernel/random/boot_id"]},
        {"argv": ["test", "!", "-e", "/etc/broken"]}])
    console.approve("reboot")
    console.type_line("sudo password", "tr0ub4dor")
    result = mcp.result(call)
    assert "FAILED on 1 of 3 hosts, 1 skipped" in result.text
    console.wait_for("FAILED on 1 of 3 hosts (web02), 1 skipped")
    assert [host.boot_id != before for host, before in zip(hosts, boots)] == [True, True, False]
    assert hosts[0].boot_id in result.text and hosts[1].boot_id in result.text
    assert [host.marks() for host in hosts] == [1, 1, 0]
