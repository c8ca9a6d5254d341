"""G1: a program that the login user can write runs with privilege only if the prompt said so."""

from lab import exit_code
from lab.desk import Desk

WARNING = "the login user can overwrite this privileged program"
MARKING = "#!/bin/sh\nmktemp /tmp/mark.XXXXXX\n"


def test_g1_the_prompt_warns_of_every_path_that_the_login_user_can_fill(lab):
    web = lab.host()
    web.write("/home/ops/not-executable-yet", MARKING, 0o644, web.user)
    console, client = lab.console(columns=120, rows=70), lab.connect()
    fillable = ["/tmp/absent", "/tmp/absent/tool", "absent/../tool", "/home/ops/not-executable-yet",
                "/proc/self/cwd/bin/ls", "/proc/1/root/tmp/tool"]
    programs = [*fillable, "/usr/bin/absent", "/opt/absent/tool", "absent", "/usr/bin/id"]
    client.send(host="web01", cwd="/tmp", steps=[{"argv": [program], "keep_going": True} for program in programs])
    warned = [row.split()[-1] for row in console.deny("[y]").splitlines() if WARNING in row]
    assert warned == fillable


def test_g1_a_later_program_that_turns_out_writable_does_not_run(lab):
    web = lab.host()
    web.write("/srv/tool", MARKING, 0o755)
    desk = Desk(lab)
    for owner, program in (("root", "first"), (web.user, "second")):
        reply = desk.run(steps=[{"argv": ["install", "-o", owner, "/srv/tool", f"/usr/bin/{program}"]},
                                {"argv": [program]}])
        assert web.marks() == 1
    last = reply["steps"][1]
    assert exit_code(last) != 0 and "login user can overwrite /usr/bin/second" in last["message"]


def test_g1_c1_after_a_reboot_only_the_programs_shown_run(lab):
    hosts = lab.hosts(3)
    for host in hosts:
        host.write("/srv/tool", MARKING, 0o755)
    hosts[0].write("/srv/change", "install /srv/tool /usr/bin/later")
    hosts[1].write("/srv/change", "install -o ops /srv/tool /usr/bin/later")
    hosts[2].write("/srv/change", "install /srv/tool /usr/bin/later; install /srv/tool /usr/local/bin/id")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-03]"],
                      steps=[{"argv": ["sh", "/srv/change"]}, {"reboot": {}}, {"argv": ["id"]}, {"argv": ["later"]}])
    assert WARNING not in console.approve()
    results = client.reply(job)["results"]
    assert [host.marks() for host in hosts] == [1, 0, 0]
    assert all("not the one that was approved" in results[name]["message"] for name in ("web02", "web03"))
