"""The policy "escalation": "pkexec", against a real polkit."""

import subprocess

from lab import MARK, exit_code, stdout, wait_until
from lab.desk import Desk

RULE = 'polkit.addRule(function(action, subject) { if (subject.user == "ops") return polkit.Result.%s; });\n'


def polkit_host(lab, result, more_rules=""):
    host = lab.host(password="right", sudo="none", policy={"escalation": "pkexec"})
    host.write("/etc/polkit-1/rules.d/00-lab.rules", RULE % result + more_rules)
    host.mkdir("/run/dbus")
    host.sh("dbus-daemon --system --fork --nopidfile")
    host.spawn("/usr/lib/polkit-1/polkitd", "--no-debug", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: any("Acquired the name" in line for line in host.syslog), "polkitd")
    return host


def test_pkexec_runs_as_asked_and_its_statuses_are_the_commands(lab):
    web = polkit_host(lab, "YES")
    desk = Desk(lab)
    where = ["sh", "-c", 'echo "$(id -un) $(pwd) $DEBIAN_FRONTEND $(tty)"']
    reply = desk.run(steps=[
        {"argv": where}, {"argv": where, "run_as": "other", "cwd": "/var/tmp", "env": {"DEBIAN_FRONTEND": "text"}},
        {"pipeline": [["cat"], ["tr", "a-z", "A-Z"]], "stdin": "input\n"},
        {"argv": ["sh", "-c", "echo Error executing command as another user: Not authorized >&2; exit 127"]}])
    assert [stdout(step) for step in reply["steps"]] == [
        "root /  not a tty\n", "other /var/tmp text not a tty\n", "INPUT\n", ""]
    assert reply["status"] == "ok" and exit_code(reply["steps"][-1]) == 127 and "message" not in reply

    job = desk.start(argv=["sh", "-c", "trap '' TERM; sleep 300 & wait"])
    wait_until(lambda: web.pids("sleep"))
    desk.client.request(action="cancel", job=job)
    assert desk.client.reply(job)["cause"] == "killed" and not web.pids("sleep")


def test_polkits_refusal_or_absence_is_not_started(lab):
    hosts = [polkit_host(lab, "NO"), lab.host("web02", policy={"escalation": "pkexec"})]
    results = Desk(lab).run(hosts=["web[01-02]"], argv=MARK)["results"]
    assert [result["cause"] for result in results.values()] == ["not_started"] * 2
    assert "Not authorized" in results["web01"]["message"] and "authority" in results["web02"]["message"]
    assert not any(host.marks() for host in hosts)


def test_among_polkits_administrators_the_login_user_comes_first(lab):
    admins = 'polkit.addAdminRule(function() { return ["unix-user:other", "unix-user:ops"]; });'
    web = polkit_host(lab, "AUTH_ADMIN", admins)
    assert Desk(lab).run("right", argv=MARK)["status"] == "ok" and web.marks() == 1


def test_polkits_password_is_asked_on_the_console(lab):
    web = polkit_host(lab, "AUTH_SELF")
    desk = Desk(lab)
    job = desk.start(argv=MARK)
    desk.console.wait_for("sudo password: ")
    desk.console.press("\x1b")
    assert desk.client.reply(job)["status"] == "denied" and web.marks() == 0

    job = desk.start(steps=[{"pipeline": [["id", "-u"], ["cat"]]}, {"argv": MARK}])
    desk.type("typo")
    assert "rejected" in desk.type("right")
    assert stdout(desk.client.reply(job)["steps"][0]) == "0\n" and web.marks() == 1
    wait_until(lambda: not web.pids("pkttyagent"))

    assert desk.run("one", "two", "three", argv=MARK)["cause"] == "not_started" and web.marks() == 1

    # Killing root's command would take another password.
    job = desk.start(argv=["sleep", "300"], time_limit=1)
    desk.type("right")
    assert desk.client.reply(job)["cause"] == "lost" and web.pids("sleep")
