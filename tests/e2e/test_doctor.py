"""fleetgate doctor: each finding, its mend, and that it changes nothing."""

import re


def doctor(lab, *arguments, status):
    """Returns the report of each group of hosts, in the order printed."""
    result = lab.fleetgate("doctor", *arguments)
    assert result.returncode == status, result.stdout + result.stderr
    return dict(re.findall(r"^(\S+?)(?: \(\d+ hosts\))?:\n((?:  .*\n)+)", result.stdout, re.M))


def test_healthy_hosts_are_folded_and_left_as_they_were(lab):
    hosts = lab.hosts(2, password="secret")
    lab.host("open", eligible=True)
    lab.host("asroot", user="root")
    lab.hosts_json(groups={"mine": ["web[01-02]", "open", "asroot"]})
    files = "find /home /etc /usr/local /run/sudo/ts -type f -exec cksum {} + 2>/dev/null | sort"
    before = hosts[0].sh(files)
    reports = doctor(lab, status=0)
    assert list(reports) == ["web[01-02]", "open", "asroot"]
    for finding in ("trusted", "not eligible", "asks for a password", "only the sudo password guards root", "--client"):
        assert finding in reports["web[01-02]"]
    assert "eligible: the key a" in reports["open"] and "as root: no sudo password" in reports["open"]
    assert "as root: it is the login user" in reports["asroot"]
    assert hosts[0].sh(files) == before
    assert not any("authentication failure" in line for line in hosts[0].syslog)


def test_sudo_rs_wanting_a_password_is_no_fault(lab):
    lab.host().write("/usr/bin/sudo", "#!/bin/sh\necho 'sudo: interactive authentication is required' >&2; exit 1\n",
                     0o755)
    assert "asks for a password" in doctor(lab, "web01", status=0)["web01"]


def test_each_fault_is_named_with_its_mend_and_comes_first(lab):
    lab.host("good")
    stranger = lab.host("stranger", known=False)
    locked = lab.host("locked")
    locked.remove(f"{locked.home}/.ssh/authorized_keys")
    lab.host("noshell", shell="/usr/sbin/nologin")
    lab.host("bare", gate=False, sudo="none")
    lab.host("stale", gate="#!/bin/sh\nprintf 'fleetgated 0.0.1\\033[2J\\nFAIL forged'\n")
    lab.host("typo", policy={"noshell": True}, sudoers="Defaults requiretty\nops ALL=(ALL) NOPASSWD: ALL")
    reports = doctor(lab, "good,stranger,locked,noshell,bare,stale,typo", status=1)
    assert list(reports)[-1] == "good" and "FAIL" not in reports["good"]
    for name, patterns in {
        "stranger": ["FAIL host key .*known_hosts"],
        "locked": ["FAIL login"],
        "noshell": ["FAIL login .*/bin/sh"],
        "bare": ["FAIL gate +not installed\n.*fleetgate deploy", "FAIL sudo .*\n.*visudo"],
        "stale": [r"FAIL gate .*0\.0\.1\\x1b\[2J FAIL forged\n.*fleetgate deploy"],
        "typo": ["FAIL policy .*noshell", "FAIL sudo .*tty"],
    }.items():
        for pattern in patterns:
            assert re.search(pattern, reports[name]), reports[name]
    assert stranger.logins() == 0


def test_without_hosts_it_checks_this_machine(lab):
    report = doctor(lab, status=0)["localhost"]
    assert "this machine" in report and "/usr/local/bin/fleetgated" in report


def test_it_honours_other_configuration_files(lab):
    web = lab.host("web01")
    lab.operator.write("/home/op/ssh.conf", "Host web01\n  User ops\n", 0o600, "op")
    lab.ssh_config("Host *\n  User nobody")
    lab.operator.write("/home/op/fleet.json", '{"groups": {"g": ["web01"]}}', 0o600, "op")
    doctor(lab, "@g", "--config", "/home/op/fleet.json", "--ssh-config", "/home/op/ssh.conf", status=0)
    assert web.logins() == 1
    listed = lab.fleetgate("--config", "/home/op/fleet.json", "--ssh-config=/home/op/ssh.conf", "hosts", "@g")
    assert listed.stdout == "web01\n"


def test_a_terminal_gets_whole_words_under_their_heading(lab):
    lab.host("web01")
    terminal = lab.terminal("fleetgate", "doctor", "web01", columns=60)
    assert terminal.wait_exit() == 0
    piped = lab.fleetgate("doctor", "web01").stdout
    assert terminal.text().split() == piped.split() and len(terminal.text().splitlines()) > len(piped.splitlines())
    assert all(line.startswith("  ") for line in terminal.text().splitlines()[1:-1])
