"""How the gate runs a command and ends it, what it refuses, and what it logs."""

import re

import pytest

from lab import MARK, exit_code, stderr, stdout, wait_until
from lab.desk import Desk

STUBBORN = ["sh", "-c", "trap '' TERM HUP; sleep 300 & wait"]


def granted(lab, **options):
    """A host, a desk whose client holds a grant there, and a function that runs a request under it."""
    web = lab.host(eligible=True, **options)
    desk = Desk(lab)
    assert desk.run(key="a", argv=["true"], privileged=False)["status"] == "ok"
    return web, desk, lambda **request: desk.client.request(host="web01", privileged=False, **request)


@pytest.mark.parametrize("privileged", [False, True])
def test_a_command_starts_from_a_clean_slate(lab, privileged):
    web = lab.host()
    web.write(f"{web.home}/.bashrc", "export LEAK=1 PATH=/tmp:$PATH; umask 0; trap '' INT PIPE; exec 7</etc/passwd\n")
    commands = [["pwd"], ["grep", "-E", "^(Umask|SigBlk|SigIgn)", "/proc/self/status"], ["ls", "/proc/self/fd"],
                ["readlink", "/proc/self/fd/0"], ["cut", "-d", " ", "-f7", "/proc/self/stat"], ["env"]]
    reply = Desk(lab).run(privileged=privileged, steps=[{"argv": argv} for argv in commands])
    cwd, status, descriptors, source, terminal, environment = map(stdout, reply["steps"])
    assert (cwd, source, terminal) == ("/\n", "/dev/null\n", "0\n")
    assert status.split()[1::2] == ["0022", "0" * 16, "0" * 16]
    assert descriptors.split() == ["0", "1", "2", "3"]  # The last is the listing's own.
    assert "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n" in environment
    assert not re.search("LEAK|SSH_|ASKPASS", environment)


def test_programs_pipelines_and_leftover_children(lab):
    web, desk, run = granted(lab)
    missing = run(argv=["no-such-program"])
    assert missing["cause"] == "not_started" and "no-such-program" in missing["message"]
    assert run(argv=["/etc/passwd"])["cause"] == run(argv=["/tmp"])["cause"] == "not_started"
    assert run(pipeline=[MARK, ["no-such-program"]])["cause"] == "not_started" and web.marks() == 0
    assert "/root" in run(argv=["true"], cwd="/root")["message"]
    assert stdout(run(argv=["./pwd"], cwd="/usr/bin")) == "/usr/bin\n"

    web.mkdir("/usr/local/sbin", owner="ops")
    reply = run(steps=[{"argv": ["cp", "/usr/bin/echo", "/usr/local/sbin/fresh"]}, {"argv": ["fresh", "new"]}])
    assert stdout(reply["steps"][1]) == "new\n"

    reply = run(pipeline=[["yes"], ["head", "-1"]])
    assert stdout(reply) == "y\n" and [stage.get("signal") for stage in reply["stages"]] == [13, None]
    assert run(argv=["sh", "-c", "kill -KILL $$"])["stages"][0]["exit_code"] == 137
    text = "line\n" * 100_000
    assert stdout(run(pipeline=[["cat"]] * 32, stdin=text)) == text
    assert exit_code(run(argv=["true"], stdin=text)) == 0

    assert stdout(run(argv=["sh", "-c", "sleep 300 & echo started"])) == "started\n"
    assert stdout(desk.run(argv=["sh", "-c", "sleep 300 & echo started"])) == "started\n"
    desk.client.request(action="stop", host="web01")
    wait_until(lambda: not web.pids("fleetgated"))
    assert len(web.pids("sleep")) == 2


def test_many_commands_at_once_leave_no_descriptor_or_zombie(lab):
    web, desk, run = granted(lab)
    [gate] = web.pids("fleetgated")
    before = web.listdir(f"/proc/{gate}/fd")
    jobs = [desk.client.send(host="web01", privileged=False, pipeline=[["echo", str(n)], ["cat"]]) for n in range(60)]
    assert [stdout(desk.client.reply(job)) for job in jobs] == [f"{n}\n" for n in range(60)]
    wait_until(lambda: web.listdir(f"/proc/{gate}/fd") == before, "its descriptors to close")
    assert not web.sh(f"grep -ls ') Z {gate} ' /proc/[0-9]*/stat || true")


def test_c12_an_unprivileged_command_gains_nothing_and_cannot_reach_the_link(lab):
    web, desk, run = granted(lab)
    web.write("/usr/local/bin/root-id", web.read_bytes("/usr/bin/id"), 0o4755)
    assert web.sh("root-id -u", user="ops") == "0\n"
    assert stdout(run(argv=["root-id", "-u"])) == "1000\n"
    assert exit_code(run(argv=["env", "sudo", "-n", *MARK])) == 1 and web.marks() == 0
    mixed = desk.run(steps=[{"argv": ["id", "-u"]}, {"argv": ["root-id", "-u"], "privileged": False}])
    assert [stdout(step) for step in mixed["steps"]] == ["0\n", "1000\n"]

    [gate] = web.pids("fleetgated")
    link = {web.sh(f"readlink /proc/{gate}/fd/{fd}").strip() for fd in (4, 5)}
    assert all(end.startswith(("pipe:", "socket:")) for end in link)
    reachable = stdout(run(argv=["sh", "-c", "readlink /proc/[0-9]*/fd/*"]))
    assert "pipe:" in reachable and not link & set(reachable.split())
    assert "Permission denied" in stderr(run(argv=["cat", f"/proc/{gate}/mem"]))


def test_c12_a_gate_that_its_account_can_read_still_hides_its_memory(lab):
    web = lab.host()
    web.sh("chmod 755 /usr/local/bin/fleetgated")
    reply = Desk(lab).run(argv=["sh", "-c", "cat /proc/$PPID/comm /proc/$PPID/environ"], privileged=False)
    assert stdout(reply) == "fleetgated\n" and "Permission denied" in stderr(reply)


def test_c12_under_a_root_login_every_command_is_privileged(lab):
    web = lab.host(user="root", eligible=True)
    web.remove("/usr/bin/sudo")
    desk = Desk(lab)
    job = desk.client.send(host="web01", argv=["id", "-u"], privileged=False)
    assert "root" in desk.console.prompt("[y]") and "a" not in desk.console.keys()
    desk.console.approve()
    assert stdout(desk.client.reply(job)) == stdout(desk.run(argv=["id", "-u"])) == "0\n"
    assert b"through sudo" not in desk.console.raw

    lab.host("app")
    desk.client.send(hosts=["web01,app"], argv=["id", "-u"], privileged=False)
    shown = desk.console.deny("Run partly as ROOT on 2 hosts")
    assert "\nfirst " not in shown
    desk.console.wait_for("partly as root on web01,app")


def test_a_cancel_or_the_time_limit_ends_the_whole_group(lab):
    web, desk, run = granted(lab)
    limited = desk.client.send(host="web01", privileged=False, pipeline=[STUBBORN, STUBBORN], time_limit=1)
    jobs = [desk.start(argv=STUBBORN), desk.start(argv=STUBBORN, run_as="other"),
            desk.start(steps=[{"argv": ["sh", "-c", "echo before; sleep 300 & kill -STOP $$"]}, {"argv": MARK}])]
    reply = desk.client.reply(limited)
    assert reply["cause"] == "killed" and "time_limit" in reply["message"]
    wait_until(lambda: len(web.pids("sleep")) == 3)
    for job in jobs:
        desk.client.send(action="cancel", job=job)
    replies = [desk.client.reply(job) for job in jobs]
    assert [reply["cause"] for reply in replies] == ["killed"] * 3
    assert stdout(replies[2]["steps"][0]) == "before\n"
    assert not web.pids("sleep") + web.pids("sudo") and web.marks() == 0


def test_c13_roots_processes_that_cannot_be_killed_are_lost(lab):
    hosts = [lab.host("web01", sudoers="ops ALL=(root) NOPASSWD: /usr/bin/sh"),
             lab.host("web02", password="right", sudoers="Defaults timestamp_timeout=0\nops ALL=(ALL) ALL"),
             lab.host("web03", password="right"),
             lab.host("web04", sudoers="ops ALL=(root) NOPASSWD: /usr/bin/sh, /usr/bin/kill -KILL -- -*")]
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-04]"], argv=STUBBORN)
    desk.type("right")
    wait_until(lambda: all(host.pids("sleep") for host in hosts))
    desk.client.send(action="cancel", job=job)
    results = desk.client.reply(job)["results"]
    assert [(results[host.name]["cause"], bool(host.pids("sleep"))) for host in hosts] == [
        ("lost", True), ("lost", True), ("killed", False), ("killed", False)]


def test_no_shell_refuses_inline_code_before_any_prompt(lab):
    web, desk, run = granted(lab, policy={"no_shell": True})
    code = " ".join(MARK)
    for request in [{"argv": ["sh", "-c", code]}, {"argv": ["/bin/bash", "-eo", "pipefail", "-lc", code]},
                    {"argv": ["env", "A=b", "timeout", "5", "dash", "-c", code]}, {"argv": ["sh"], "stdin": code},
                    {"pipeline": [["echo", code], ["bash"]]}, {"argv": ["python3", "-c", "1"]},
                    {"steps": [{"argv": MARK}, {"argv": ["perl", "-e", "1"], "privileged": True}]},
                    {"steps": [{"write": {"path": "/tmp/f", "content": "", "check": ["sh", "-c", code]}}]}]:
        reply = run(**request)
        assert reply.get("cause") == "refused" and "no_shell" in reply["message"], (request, reply)
    assert web.marks() == 0
    web.write("/srv/script", "echo from a file\n")
    assert stdout(run(argv=["sh", "/srv/script"])) == "from a file\n"
    assert stdout(run(argv=["grep", "-c", "file", "/srv/script"])) == "1\n"


@pytest.mark.parametrize("home", ["full", "ro,noexec"])
def test_an_installed_gate_needs_nothing_of_the_home(lab, home):
    web = lab.host(home="/home/" + "h" * 144)
    web.sh(f"cp -a {web.home}/.ssh /tmp; mount -n -t tmpfs -o size=64k,uid=1000,mode=700 home {web.home};"
           f"cp -a /tmp/.ssh {web.home}; "
           + (f"! cat /dev/zero > {web.home}/big" if home == "full" else f"mount -n -o remount,{home} {web.home}"))
    web.write("/var/tmp/junk", "")
    assert exit_code(Desk(lab).run(argv=["rm", "/var/tmp/junk"])) == 0 and not web.exists("/var/tmp/junk")


def test_the_hosts_syslog_has_each_verdict_and_result_but_no_content(lab):
    web = lab.host(password="Hidden-password", eligible=True)
    desk = Desk(lab)
    desk.run("Hidden-password", id="first", steps=[
        {"argv": ["tr", "a-z", "A-Z"], "stdin": "Hidden-input"},
        {"write": {"path": "/srv/file", "content": "Hidden-content\n"}},
        {"edit": {"path": "/srv/file", "old": "Hidden-content", "new": "Hidden-new"}}, {"read": {"path": "/srv/file"}},
        {"edit": {"path": "/srv/file", "old": "Hidden-absent", "new": "Hidden-other"}}])
    job = desk.start(id="second", argv=["cat"], secret={"label": "token"})
    desk.console.type_line("Type the secret", "Hidden-secret")
    assert desk.client.reply(job)["status"] == "ok"
    desk.client.send(id="third", host="web01", argv=["echo", "é x"])
    desk.console.deny()
    desk.run(id="fourth", key="a", argv=["false"], privileged=False)
    desk.client.request(id="fifth", host="web01", argv=["sleep", "9"], privileged=False, time_limit=1)

    def lines():
        return [line for line in web.syslog if re.match(r"<86>fleetgated\[\d+\]: job=\w{8} ", line)]

    wait_until(lambda: "result=killed" in lines()[-1])
    assert re.findall(r"(?:verdict|result)=(\w+) (?:id|exit_code)=(\w+)", "\n".join(lines())) == [
        ("offered", "first"), ("approved", "first"), ("ok", "1"), ("offered", "second"), ("approved", "second"),
        ("ok", "0"), ("offered", "third"), ("withdrawn", "third"), ("offered", "fourth"),
        ("approved_with_grant", "fourth"), ("ok", "1"), ("granted", "fifth"), ("killed", "143")]
    assert "privileged=yes command=tr a-z A-Z; write /srv/file" in lines()[1]
    assert not re.search("hidden", "\n".join(web.syslog), re.I)
