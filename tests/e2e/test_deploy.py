"""Putting the gate, a policy and the broker on hosts: by `fleetgate deploy`, and by the console's offer."""

import platform
import re
import stat

from lab import stdout

GATE = ".local/lib/fleetgate/fleetgated"
POLICY = ".config/fleetgate/hosts.json"
STATIC_GATE = f"/usr/local/libexec/fleetgate/fleetgated-{platform.machine()}"
BROKER = "/usr/local/libexec/fleetgate-broker"


def start(lab, *arguments):
    return lab.terminal("fleetgate", "deploy", *arguments, columns=400)


def deploy(lab, *arguments, status=0):
    """Returns the plan, and what followed the key."""
    terminal = start(lab, *arguments)
    terminal.wait_for("[y]")
    terminal.send("y")
    assert terminal.wait_exit() == status, terminal.history()
    return terminal.history().split("[y]")


def has_gate(lab, host):
    path = f"{host.home}/{GATE}"
    return host.exists(path) and host.read_bytes(path) == lab.operator.read_bytes(STATIC_GATE)


def test_deploy_installs_under_any_login_shell_and_folds_its_report(lab):
    hosts = [lab.host(f"web{number}", gate=False, shell=shell, home=home) for number, (shell, home) in enumerate(
        [("/bin/bash", "/home/" + "h" * 144), ("/usr/bin/tcsh", None), ("/usr/bin/fish", None),
         ("/bin/dash", "/home/it's $a b")], 1)]
    hosts[0].write(f"{hosts[0].home}/.bashrc", "printf 'gate welcome'", 0o644, "ops")
    plan, report = deploy(lab, "web[1-4]")
    assert "web[1-4] (4 hosts):\n  install the gate" in plan
    assert "web[1-4] (4 hosts):\n  installed" in report and "welcome" not in plan + report
    for host in hosts:
        assert has_gate(lab, host)
        assert host.listdir(f"{host.home}/.local/lib/fleetgate") == ["fleetgated"]

    hosts[1].sh(f"echo another build >>~/{GATE}", user="ops")
    plan, _ = deploy(lab, "web[1-4]")
    assert "web[1,3-4] (3 hosts):\n  the gate is up to date" in plan and has_gate(lab, hosts[1])


def test_c4_deploy_changes_nothing_without_a_fresh_y(lab):
    web = lab.host("web01", gate=False)
    arguments = ("web01", "--unattended-eligible", "yes")
    piped = lab.fleetgate("deploy", *arguments, input="y\n")
    assert piped.returncode == 1 and "/dev/tty" in piped.stderr

    early = start(lab, *arguments)
    early.send("y\n")
    early.wait_for("the plan")
    early.send("y")
    early.wait_for("[y]")
    early.press("n")
    assert early.wait_exit() == 1 and "nothing was changed" in early.text()

    pasted = start(lab, *arguments)
    pasted.wait_for("[y]")
    pasted.send("yum update\n")
    assert pasted.wait_exit() == 1
    assert not web.exists(f"{web.home}/.local") and not web.exists(f"{web.home}/{POLICY}")


def test_a_home_that_cannot_hold_the_gate_names_the_cause(lab):
    causes = {"full": ("size=64k", "No space left"), "readonly": ("ro", "Read-only"), "noexec": ("noexec", "noexec")}
    hosts = {name: lab.host(name, gate=False) for name in [*causes, "good"]}
    for name, (option, _) in causes.items():
        folder = f"{hosts[name].home}/.local/lib/fleetgate"
        hosts[name].sh(f"mkdir -p {folder}; mount -t tmpfs tmpfs {folder}; echo old >{folder}/fleetgated;"
                       f"mount -o remount,{option} {folder}")
    lab.host("stranger", gate=False, known=False)
    plan, report = deploy(lab, "good,full,readonly,noexec,stranger", status=1)
    assert "known_hosts" in plan and "FAILED on 4 of 5" in report and has_gate(lab, hosts["good"])
    for name, (_, cause) in causes.items():
        assert re.search(f"{name}:\n.*{cause}", report)
        assert hosts[name].listdir(f"{hosts[name].home}/.local/lib/fleetgate") == ["fleetgated"]
        assert hosts[name].read(f"{hosts[name].home}/{GATE}") == "old\n"


def test_a_gate_that_arrives_damaged_is_not_installed(lab):
    web = lab.host("web01", gate=False)
    web.write("/usr/local/bin/cat", '#!/bin/sh\n/bin/cat "$@"; printf x\n', 0o755)
    _, report = deploy(lab, "web01", status=1)
    assert "checksum" in report and web.listdir(f"{web.home}/.local/lib/fleetgate") == []


def test_another_architecture_gets_a_supplied_gate(lab):
    hosts = lab.hosts(2, gate=False)
    for host in hosts:
        host.write("/usr/local/bin/uname", "#!/bin/sh\necho m68k\n", 0o755)
    supplied = "/home/op/.config/fleetgate/fleetgated-m68k"
    refused = lab.fleetgate("deploy", "web01")
    assert refused.returncode == 1 and "architecture is m68k" in refused.stdout and supplied in refused.stdout

    lab.operator.write(supplied, "#!/bin/sh\necho fleetgated 0.0.1\n", 0o644, "op")
    assert "0.0.1" in deploy(lab, "web01", status=1)[1]
    program = lab.operator.read_bytes(STATIC_GATE) + b"for m68k"
    lab.operator.write(supplied, program, 0o644, "op")
    deploy(lab, "web01")

    console = lab.console()
    client = lab.connect()
    job = client.send(host="web02", argv=["true"])
    console.approve(re.compile("install", re.I))
    console.approve("/usr/bin/true")
    assert client.reply(job)["status"] == "ok"
    assert [host.read_bytes(f"{host.home}/{GATE}") == program for host in hosts] == [True, True]


def test_eligibility_is_edited_and_nothing_else(lab):
    fresh, kept, linked, broken, ruled = lab.hosts(5)
    text = '\ufeff// ours\r\n{"hosts": {"a": {}},\r\n "policy": {"unattended_eligible": false, /* false */},\r\n}'
    kept.write(f"{kept.home}/{POLICY}", text, 0o640, "ops")
    linked.write(f"{linked.home}/dotfiles/hosts.json", "{}", 0o600, "ops")
    linked.sh(f"mkdir -p ~/.config/fleetgate; ln -s ~/dotfiles/hosts.json ~/{POLICY}", user="ops")
    broken.write(f"{broken.home}/{POLICY}", '{"\x1b[2J": 1}', 0o600, "ops")
    ruled.write("/etc/fleetgate/hosts.json", "{}")

    plan, report = deploy(lab, "web[01-05]", "--unattended-eligible", "yes", status=1)
    assert "set unattended_eligible to true" in plan and "/etc/fleetgate/hosts.json overrides" in plan
    assert "web[01-03] (3 hosts):" in report and "fleetgate disconnect" in report and "stays not eligible" in report
    assert "\\x1b[2J" in report and b"\x1b[2J" not in lab.terminals[-1].raw
    assert kept.read_bytes(f"{kept.home}/{POLICY}") == text.replace("false", "true", 1).encode()
    assert stat.S_IMODE(kept.stat(f"{kept.home}/{POLICY}").st_mode) == 0o640
    assert "true" in linked.read(f"{linked.home}/dotfiles/hosts.json")
    assert broken.read(f"{broken.home}/{POLICY}") == '{"\x1b[2J": 1}'
    assert fresh.run("fleetgated", "--policy", user="ops").json()["unattended_eligible"] is True

    assert "already" in lab.fleetgate("deploy", "web02", "--unattended-eligible", "yes").stdout
    deploy(lab, "web02", "--unattended-eligible", "no")
    assert kept.read_bytes(f"{kept.home}/{POLICY}") == text.encode()


def test_hosts_that_share_a_home_are_all_deployed(lab):
    web = lab.host("web01", gate=False)
    lab.aliases(web, ["late"])
    # One host's turn always comes after the other has written the file.
    web.write(f"{web.home}/.bashrc", f'[[ $SSH_CONNECTION == *" {web.address} "* ]] || sleep 0.5\n', 0o644, "ops")
    _, report = deploy(lab, "web01,late", "--unattended-eligible", "yes")
    assert "OK on 2 hosts" in report and has_gate(lab, web)
    assert web.listdir(f"{web.home}/.config/fleetgate") == ["hosts.json"] and "true" in web.read(f"{web.home}/{POLICY}")


def test_a_file_that_changes_after_the_plan_is_left_alone(lab):
    web = lab.host("web01", policy={})
    terminal = start(lab, "web01", "--unattended-eligible", "yes")
    terminal.wait_for("[y]")
    web.set_policy("ops", {"no_shell": True})
    changed = web.read(f"{web.home}/{POLICY}")
    terminal.send("y")
    assert terminal.wait_exit() == 1 and "has changed" in terminal.text()
    assert web.read(f"{web.home}/{POLICY}") == changed


def test_the_broker_is_deployed_and_a_wrong_password_goes_to_one_host(lab):
    free = lab.host("free")
    guarded = lab.hosts(2, password="open 'sesame\\")
    guarded[1].write("/etc/sudoers.d/forgetful", "Defaults timestamp_timeout=0\n", 0o440)

    def deploy_with(password):
        terminal = start(lab, "free,web[01-02]", "--broker")
        assert "sudoers" in terminal.wait_for("[y]")
        terminal.send("y")
        terminal.wait_for("sudo password for web[01-02]")
        terminal.send(password + "\r")
        status = terminal.wait_exit()
        assert password not in terminal.history()
        return status

    assert deploy_with("mistyped") == 1
    assert [host.exists(BROKER) for host in (free, *guarded)] == [True, False, False]
    assert [sum("authentication failure" in line for line in host.syslog) for host in guarded] == [1, 0]
    assert deploy_with("open 'sesame\\") == 0
    for host in (free, *guarded):
        assert host.read_bytes(BROKER) == lab.operator.read_bytes(BROKER) and host.stat(BROKER).st_uid == 0
        assert host.sh(f"sudo -k -n {BROKER} --version", user="ops").startswith("fleetgate-broker protocol")

    # Every account now has one rule, which is neither a way to root nor a way to run privileged commands.
    free.remove("/etc/sudoers.d/login")
    report = lab.fleetgate("doctor", "free,web01").stdout
    assert re.search(r"free:\n(.*\n)*  FAIL sudo .*\n(.*\n)*web01:\n(.*\n)*.*asks for a password", report), report


def test_the_console_installs_missing_and_stale_gates_with_one_key(lab):
    missing = lab.host("web01", gate=False)
    stale = lab.host("web02", gate=False)
    stale.write(f"{stale.home}/{GATE}", "#!/bin/sh\nprintf '\\nfleetgated-greeting 0.0.1/1\\n'; cat\n", 0o755, "ops")
    ready = lab.host("web03")
    missing.write(f"{missing.home}/.bashrc", "sleep 2\n", 0o644, "ops")  # Slow to log in, yet not to be left out.
    console = lab.console()
    client = lab.connect()
    job = client.send(hosts=["web[01-03]"], argv=["id", "-u"])
    offer = console.approve(re.compile("install", re.I))
    assert re.search(r"no gate +web01\n.*replace +web02 \(another version\)", offer)
    assert "web[01-03]" in console.approve("/usr/bin/id -u")
    assert re.search(rb"client 1: \d of 3 hosts done, installing the gate on \d", console.raw)
    assert [stdout(result) for result in client.reply(job)["results"].values()] == ["0\n"] * 3
    assert [has_gate(lab, host) for host in (missing, stale, ready)] == [True, True, False]


def test_a_denied_offer_installs_nothing(lab):
    web = lab.host("web01", gate=False)
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=["true"])
    console.deny(re.compile("install", re.I))
    assert client.reply(job)["status"] != "ok"
    assert not web.exists(f"{web.home}/.local/lib")
