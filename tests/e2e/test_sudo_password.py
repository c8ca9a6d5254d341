"""sudo's password and other PAM questions, on one host and across a set (C5)."""

import os
import re
from pathlib import Path

import pytest

from lab import MARK, SANITIZED, exit_code, stdout, wait_until
from lab.desk import PASSWORD_PROMPT, Desk
from lab.machine import hash_password

RIGHT = "right-Zq7 ü'\"$x"
OTHER = "other-Kw3"


def failures(*hosts):
    return [sum("authentication failure" in line for line in host.syslog) for host in hosts]


def statuses(reply):
    return [result.get("cause", result["status"]) for _, result in sorted(reply["results"].items())]


def memory_of(process):
    """All that it can write, bar the sanitizers' vast shadow."""
    with open(process / "mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", (process / "maps").read_text(), re.M):
            if int(end, 16) - int(start, 16) < 32 << 20:
                yield os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


def in_memory(machine, name, text):
    pids = machine.pids(name)
    assert pids
    return machine.call(lambda: any(text.encode() in part for pid in pids for part in memory_of(Path(f"/proc/{pid}"))))


def traces(machine, text):
    """The arguments, environments, files and log lines that hold the text."""
    found = machine.run("sh", "-c", "grep -lsaFf /dev/fd/3 3<&0 -r -D skip /proc/[0-9]*/cmdline /proc/[0-9]*/environ "
                        "/home /root /tmp /var/tmp /var/log /run /dev/shm", input=text).stdout.split()
    return found + [line for line in machine.syslog if text in line]


def test_c5_one_password_serves_a_set_and_leaves_no_trace(lab):
    hosts = lab.hosts(3, password=RIGHT) + [lab.host("web04")]
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-04]"], argv=["sh", "-c", "cat; cat /run/go"], stdin="input\n")
    assert desk.recipients(RIGHT).startswith("web[01-0")
    assert [stdout(result) for result in desk.client.reply(job)["results"].values()] == ["input\n"] * 4
    assert desk.console.raw.count(b"sudo password:") == 1 and RIGHT[:8].encode() not in desk.console.raw
    assert failures(*hosts) == [0] * 4
    assert not any("password is required" in line for host in hosts for line in host.syslog)

    assert in_memory(lab.operator, "fleetgate", "web04") and in_memory(hosts[0], "fleetgated", "/usr/local/sbin")
    wait_until(lambda: not in_memory(lab.operator, "fleetgate", RIGHT[:8]), "the router to wipe it", 5)
    assert not in_memory(hosts[0], "fleetgated", RIGHT[:8])
    assert traces(lab.operator, RIGHT[:8]) + traces(hosts[0], RIGHT[:8]) == []


def test_c5_the_password_is_nowhere_in_sight_while_its_command_runs(lab):
    web = lab.host(password=RIGHT)
    desk = Desk(lab)
    desk.start(argv=["sleep", "271"])
    desk.type(RIGHT)
    wait_until(lambda: web.pids("sleep"))
    assert traces(web, "271")
    assert traces(lab.operator, RIGHT[:8]) + traces(web, RIGHT[:8]) == []
    mappings = lab.operator.read(f"/proc/{lab.operator.pids('fleetgate')[0]}/smaps")
    flags = [set(line.split()) for line in mappings.splitlines() if line.startswith("VmFlags:")]
    # Kept from dumps and from children, and locked; ASan turns mlock into nothing.
    assert any({"dd", "dc"} <= each and (SANITIZED or "lo" in each) for each in flags)
    wait_until(lambda: not in_memory(web, "fleetgated", RIGHT[:8]), "the gate to wipe it", 5)


def test_c12_the_ticket_serves_approved_commands_and_no_others(lab):
    web = lab.host(password=RIGHT, eligible=True)
    desk = Desk(lab)
    assert stdout(desk.run(RIGHT, argv=["id", "-u"])) == "0\n"
    assert stdout(desk.run(argv=["id", "-u"])) == "0\n"
    ride = desk.run(argv=["env", "sudo", "-n", *MARK], privileged=False)
    assert exit_code(ride) == 1 and web.marks() == 0
    assert web.run("sudo", "-n", "true", user="ops").returncode == 1

    desk.client.request(action="stop", host="web01")
    assert stdout(desk.run(RIGHT, argv=["id", "-u"])) == "0\n"


def test_without_a_ticket_one_password_serves_every_stage_and_step(lab):
    lab.host(password=RIGHT, sudoers="Defaults timestamp_timeout=0\nops ALL=(ALL) ALL")
    reply = Desk(lab).run(RIGHT, steps=[{"pipeline": [["id", "-u"], ["cat"], ["cat"]]}, {"argv": ["id", "-un"]}])
    assert [stdout(step) for step in reply["steps"]] == ["0\n", "root\n"]


def test_the_prompt_tells_when_sudo_wants_another_accounts_password(lab):
    web = lab.host(password=RIGHT, sudoers="Defaults rootpw\nops ALL=(ALL) ALL")
    web.sh('usermod -p "$HASH" root', env={"HASH": hash_password(OTHER)})
    desk = Desk(lab)
    job = desk.start(argv=MARK)
    assert "password for root" in desk.type(OTHER)
    assert desk.client.reply(job)["status"] == "ok"


def test_a_typo_reaches_one_host(lab):
    hosts = lab.hosts(3, password=RIGHT)
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-03]"], argv=MARK)
    assert desk.recipients("typo") == "web[01-03]"
    again = desk.type(RIGHT)
    assert "rejected" in again and "it asks" not in again
    assert statuses(desk.client.reply(job)) == ["ok"] * 3
    assert sorted(failures(*hosts)) == [0, 0, 1] and [host.marks() for host in hosts] == [1] * 3


def test_giving_up_after_a_typo_tells_of_the_typo(lab):
    hosts = lab.hosts(2, password=RIGHT)
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-02]"], argv=MARK)
    desk.type("typo")
    desk.console.wait_for("rejected the last one")
    desk.console.press("\x04")
    reply = desk.client.reply(job)
    assert reply["status"] == "denied" and "rejected a wrong password" in reply["message"]
    assert sorted(failures(*hosts)) == [0, 1] and not any(host.marks() for host in hosts)


def test_three_wrong_passwords_end_the_request_everywhere(lab):
    hosts = lab.hosts(2, password=RIGHT)
    reply = Desk(lab).run("one", "two", "three", hosts=["web[01-02]"], argv=MARK)
    assert statuses(reply) == ["not_started"] * 2
    assert all(re.search("rejected the|3 incorrect", result["message"]) for result in reply["results"].values())
    assert sorted(failures(*hosts)) == [0, 1] and not any(host.marks() for host in hosts)


def test_a_host_with_another_password_is_asked_for_on_its_own(lab):
    hosts = [lab.host(f"web0{number}", password=OTHER if number == 2 else RIGHT) for number in (1, 2, 3)]
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-03]"], argv=MARK, rollout={"batch": 1})
    desk.type(RIGHT)
    assert desk.recipients(OTHER) == "web02"
    assert desk.recipients(RIGHT) == "web03"
    assert statuses(desk.client.reply(job)) == ["ok"] * 3 and failures(*hosts) == [0, 1, 0]


def test_a_first_host_with_another_password_does_not_hold_back_the_rest(lab):
    hosts = [lab.host(f"web0{number}", password=OTHER if number == 1 else RIGHT) for number in (1, 2, 3)]
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-03]"], argv=MARK, rollout={"first": 1})
    assert [desk.recipients(password) for password in (RIGHT, RIGHT, OTHER, RIGHT)] == [
        "web[01-03]", "web[01-03]", "web01", "web[02-03]"]
    assert statuses(desk.client.reply(job)) == ["ok"] * 3 and failures(*hosts)[1:] == [0, 0]


def test_a_refusal_after_the_right_password_does_not_ask_again(lab):
    lab.hosts(3, password=RIGHT, sudoers="ops ALL=(ALL) /usr/bin/id")
    reply = Desk(lab).run(RIGHT, hosts=["web[01-03]"], argv=MARK)
    assert statuses(reply) == ["not_started"] * 3
    assert all("not allowed to execute" in result["message"] for result in reply["results"].values())


def test_esc_a_cancel_and_a_closed_terminal_run_nothing_and_count_as_no_try(lab):
    web = lab.host(password=RIGHT)
    desk = Desk(lab)
    job = desk.start(argv=MARK)
    desk.console.wait_for(PASSWORD_PROMPT)
    desk.console.press("\x1b")
    reply = desk.client.reply(job)
    assert reply["status"] == "denied" and "password" in reply["message"]

    job = desk.start(argv=MARK)
    desk.console.wait_for(PASSWORD_PROMPT)
    desk.console.press("\r")
    reply = desk.client.reply(job)
    assert reply["status"] == "denied" and "password" in reply["message"]

    job = desk.start(argv=MARK)
    desk.console.wait_for(PASSWORD_PROMPT)
    desk.client.request(action="cancel", job=job)
    assert desk.client.reply(job)["cause"] == "not_started"
    desk.console.wait_gone(PASSWORD_PROMPT)

    desk.start(argv=MARK)
    desk.console.wait_for(PASSWORD_PROMPT)
    desk.console.hang_up()
    wait_until(lambda: not web.pids("sudo") and not lab.operator.pids("fleetgate"))
    assert web.marks() == 0 and failures(web) == [0]


def test_another_pam_question_is_shown_as_the_hosts_and_gets_no_password(lab):
    hosts = lab.hosts(2, password=RIGHT)
    for host in hosts:
        host.append("/etc/pam.d/common-auth", "auth required pam_stress.so\n")
    desk = Desk(lab)
    job = desk.start(hosts=["web[01-02]"], argv=MARK)
    desk.type(RIGHT)
    shown = [desk.type("123456", "Your answer:") for _ in hosts]
    assert all("STRESS Password:" in text and "host's words" in text for text in shown)
    assert sorted(re.search(r"web\S+", text)[0] for text in shown) == ["web01", "web02"]
    assert statuses(desk.client.reply(job)) == ["ok"] * 2


def test_c5_a_replaced_askpass_helper_cannot_redirect_the_password(lab):
    web = lab.host(password=RIGHT)
    desk = Desk(lab)
    desk.client.request(action="start", host="web01")
    web.sh("mv /usr/local/bin/fleetgated /usr/local/bin/real; mkfifo -m 600 /tmp/own; chown ops /tmp/own")
    # The helper keeps sudo's own pipe open, or sudo would give up before the gate is asked.
    web.write("/usr/local/bin/fleetgated",
              '#!/bin/sh\nexec 9>&1\ncat /tmp/own > /tmp/caught &\nexec real "$1" > /tmp/own\n', 0o755)
    reply = desk.run(argv=MARK)
    assert reply["cause"] == "not_started" and web.read("/tmp/caught") == ""
    assert b"sudo password:" not in desk.console.raw


def test_a_gate_whose_file_is_replaced_as_it_starts_still_asks(lab):
    web = lab.host(password=RIGHT)
    web.sh("install -m 755 /usr/local/bin/fleetgated /usr/local/bin/real")
    web.write("/usr/local/bin/fleetgated", '#!/bin/sh\ncp /usr/local/bin/real ~/gate; exec 3<~/gate\n'
              'install /usr/local/bin/real ~/gate; exec /proc/self/fd/3 "$@"\n', 0o755)
    assert Desk(lab).run(RIGHT, argv=MARK)["status"] == "ok" and web.marks() == 1


def test_two_jobs_on_one_host_share_the_ticket(lab):
    web = lab.host(password=RIGHT)
    desk = Desk(lab)
    web.write("/etc/pam.d/common-auth",
              "auth required pam_exec.so quiet /usr/local/bin/hold\nauth required pam_unix.so\n")
    web.write("/usr/local/bin/hold", "#!/bin/sh\nuntil test -e /run/go; do /bin/sleep 0.1; done\n", 0o755)
    jobs = [desk.start(argv=MARK) for _ in range(2)]
    web.write("/run/go", "")
    desk.type(RIGHT)
    assert [desk.client.reply(job)["status"] for job in jobs] == ["ok"] * 2 and web.marks() == 2


@pytest.mark.slow
def test_a_hung_pam_runs_nothing(lab):
    hosts = lab.hosts(2, password=RIGHT)
    hang = "auth required pam_exec.so quiet /bin/true\nauth required pam_exec.so quiet /bin/sleep 300\n"
    hosts[0].write("/etc/pam.d/common-auth", hang)
    hosts[1].append("/etc/pam.d/common-auth", hang)
    desk = Desk(lab)
    assert desk.run(argv=MARK, time_limit=1)["cause"] == "not_started"
    job = desk.start(hosts=["web[01-02]"], argv=MARK)
    desk.type(RIGHT)
    reply = desk.client.reply(job, timeout=90)
    assert statuses(reply) == ["not_started"] * 2
    assert all("PAM" in result["message"] for result in reply["results"].values())
    assert not any(host.marks() or host.pids("sudo") for host in hosts)
