"""Commands under a real sudo: as whom, where and with what, and sudo's refusals."""

import pytest

from lab import MARK, exit_code, stderr, stdout
from lab.desk import Desk

HIDE_PROCESSES = "mount -n -o remount,hidepid=2 /proc"
# Like pam_unix's helper on some systems, this gives sudo a child before any command.
PAM_CHILD = "account required pam_exec.so quiet /bin/true\naccount required pam_unix.so\n"


def assert_not_started(result, *words):
    assert (result["status"], result.get("cause")) == ("error", "not_started"), result
    assert all(word in result["message"] for word in words), result


def test_run_as_cwd_and_env_reach_the_command(lab):
    web = lab.host()
    web.mkdir("/srv/closed", 0o700, "other")
    desk = Desk(lab)
    where = ["sh", "-c", 'echo "$(id -un) $(pwd) $DEBIAN_FRONTEND $HOME" > /dev/stdout']
    reply = desk.run(env={"DEBIAN_FRONTEND": "noninteractive"}, steps=[
        {"argv": where},
        {"argv": where, "run_as": "other", "cwd": "/var/tmp", "env": {"DEBIAN_FRONTEND": "text", "HOME": "/srv"}},
        {"argv": where, "run_as": "other", "cwd": "/srv/closed"},
        {"pipeline": [["cat"], ["tr", "a-z", "A-Z"]], "stdin": "input\n"},
    ])
    assert [stdout(step) for step in reply["steps"]] == [
        "root / noninteractive /root\n", "other /var/tmp text /srv\n", "other /srv/closed noninteractive /home/other\n",
        "INPUT\n"]
    assert desk.shown.count("starts through /usr/bin/env") == sum("COMMAND=/usr/bin/env" in x for x in web.syslog) == 1
    assert sum("COMMAND=/usr/bin/tr a-z A-Z" in line for line in web.syslog) == 1

    assert_not_started(desk.run(argv=MARK, cwd="/srv/none"), "/srv/none")
    assert_not_started(desk.run(argv=MARK, cwd="/srv/closed/none"), "/srv/closed/none")
    assert_not_started(desk.run(argv=MARK, run_as="nobody-here"), "unknown user")
    assert web.marks() == 0


def test_per_command_rules_see_the_real_command(lab):
    web = lab.host(sudoers="ops ALL=(root) NOPASSWD: /usr/bin/pwd, /usr/bin/printenv TZ, /usr/bin/false\n"
                           "ops ALL=(other) NOPASSWD: /usr/bin/id -un\n"
                           "ops ALL=(root) NOPASSWD: !/usr/bin/mktemp\nDefaults !authenticate")
    desk = Desk(lab)
    reply = desk.run(steps=[{"argv": ["pwd"], "cwd": "/var/tmp"}, {"argv": ["printenv", "TZ"], "env": {"TZ": "UTC"}},
                            {"argv": ["id", "-un"], "run_as": "other"}, {"argv": ["false"]}])
    assert [stdout(step) for step in reply["steps"]] == ["/var/tmp\n", "UTC\n", "other\n", ""]
    assert reply["status"] == "ok" and exit_code(reply["steps"][-1]) == 1
    assert_not_started(desk.run(argv=MARK), "not allowed to execute '/usr/bin/mktemp")
    assert_not_started(desk.run(argv=["pwd"], env={"DEBIAN_FRONTEND": "text"}), "DEBIAN_FRONTEND")

    reply = desk.run(pipeline=[["pwd"], MARK, ["false"]])
    assert reply["status"] == "ok" and [stage["exit_code"] for stage in reply["stages"][1:]] == [127, 127]
    assert "not allowed to execute" in stderr(reply) and web.marks() == 0


@pytest.mark.parametrize("setup", ["plain", "pam_child", "hidden_processes"])
def test_c13_sudos_refusal_is_not_started_and_asks_for_nothing(lab, setup):
    hosts = {
        "must have a tty": lab.host("tty", password="right", sudoers="Defaults requiretty\nops ALL=(ALL) ALL"),
        "may not run sudo": lab.host("outsider", sudo="none"),
        "account validation failure": lab.host("expired"),
        "not allowed to execute": lab.host("narrow", sudoers="Defaults !authenticate\nops ALL=(ALL) /usr/bin/id"),
    }
    desk = Desk(lab)
    desk.client.request(action="start", hosts=[host.name for host in hosts.values()])
    for host in hosts.values():
        account = PAM_CHILD if setup == "pam_child" else "account required pam_unix.so\n"
        host.write("/etc/pam.d/sudo", "@include common-auth\n@include common-session\n" + account
                   + "account required pam_deny.so\n" * (host.name == "expired"))
        if setup == "hidden_processes":
            host.sh(HIDE_PROCESSES)
    results = desk.run(hosts=[host.name for host in hosts.values()], argv=MARK)["results"]
    for words, host in hosts.items():
        assert_not_started(results[host.name], words)
        assert host.marks() == 0
    assert b"sudo password" not in desk.console.raw


def test_c13_a_command_that_sounds_like_sudo_still_ran(lab):
    lab.host(password="right", sudoers="Defaults timestamp_timeout=0\nops ALL=(ALL) ALL")
    words = ["sudo: a password is required", "ops is not in the sudoers file.", "sudo: unable to execute /bin/x: No",
             "sudo: sorry, you are not allowed to set the following environment variables: A"] * 3
    steps = [{"argv": ["sh", "-c", 'echo "$0" >&2; exit 1', word], "keep_going": True} for word in words]
    reply = Desk(lab).run("right", steps=steps)
    assert [(exit_code(step), stderr(step)) for step in reply["steps"]] == [(1, word + "\n") for word in words]


def test_a_program_or_sudo_that_cannot_be_executed_is_not_started(lab):
    web = lab.host()
    web.write("/usr/local/bin/broken", "#!/no/such/interpreter\n", 0o755)
    desk = Desk(lab)
    assert_not_started(desk.run(argv=["broken"]), "unable to execute /usr/local/bin/broken")
    assert_not_started(desk.run(argv=["/root/none"]), "/root/none")
    web.remove("/usr/bin/sudo")
    assert_not_started(desk.run(argv=MARK), "sudo is not installed")
