"""fleetgate-broker: setting it up, what a caller can and cannot get from it, and C14."""

import contextlib
import os
import stat
import uuid

import pytest

from lab import wait_until

BROKER = "/usr/local/libexec/fleetgate-broker"
RULE = "/etc/sudoers.d/zz-fleetgate-broker"
ALLOWLIST = "/etc/fleetgate/allowlist"
COUNTER = "/var/lib/fleetgate/broker-gid"
NEIGHBOUR = ("/usr/bin/python3", "-B", "/opt/checkout/tests/e2e/neighbour.py")

# Each waits twice: with the secret unread on its input, and with the secret in its memory and environment.
SCRIPT = """#!/bin/sh
if test -n "$HELD"; then cat /tmp/held; exit 0; fi
cat /tmp/unread
read -r line
HELD=$line exec "$0"
"""
BINARY = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words)
{
    char line[100];
    read(open(getenv("HELD") ? "/tmp/held" : "/tmp/unread", O_RDONLY), line, 1);
    return !getenv("HELD") && (setenv("HELD", fgets(line, sizeof line, stdin), 1) || execv(*words, words));
}
"""
# Holds a gate before its main(), where it makes itself non-dumpable.
PAUSE = r"""
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void wait_for_test(int count, char **words)
{
    if (strstr(*words, "/fleetgated"))
        read(open("/tmp/starting", O_RDONLY), &count, 1);
}
"""


def agree(lab, *argv, status=0, **options):
    """Returns the plan, and what followed the key."""
    terminal = lab.terminal(*argv, columns=200, **options)
    terminal.wait_for("[y]")
    terminal.send("y")
    assert terminal.wait_exit() == status, terminal.history()
    return terminal.history().split("[y]")


def call_broker(machine, *words, user="op", before=(), **options):
    return machine.run(*before, *NEIGHBOUR, "broker", *words, user=user, **options)


def entries(machine):
    return [line for line in machine.read(ALLOWLIST).splitlines() if not line.startswith("#")]


def test_install_broker_adds_one_rule_and_an_empty_allowlist(lab):
    desk = lab.operator
    desk.sh(f"mkdir -p /home/op/.local/bin /home/op/.local/libexec; mv {BROKER} /home/op/.local/libexec/;"
            "cp /usr/local/bin/fleetgate /home/op/.local/bin/; chown -R op /home/op/.local")
    install = ("/home/op/.local/bin/fleetgate", "install-broker")
    piped = desk.run(*install, user="op", input="y\n")
    assert piped.returncode == 1 and "/dev/tty" in piped.stderr

    desk.sh("chmod g+w /usr/local")
    assert "others than root can change /usr/local;" in agree(lab, *install, status=1)[1]
    assert not any(map(desk.exists, (BROKER, RULE, ALLOWLIST)))
    desk.sh("chmod g-w /usr/local")

    sudoers = desk.read("/etc/sudoers")
    desk.write("/etc/sudoers", sudoers.replace("@includedir", "op ALL=(ALL) NOPASSWD: ALL\n# "), 0o440)
    assert "@includedir /etc/sudoers.d" in agree(lab, *install, status=1)[1]
    desk.write("/etc/sudoers", sudoers, 0o440)
    assert entries(desk) == [] and "keepassxc-cli ls" in desk.read(ALLOWLIST)

    desk.append(ALLOWLIST, "/usr/bin/true\n")
    plan, _ = agree(lab, *install)
    assert all(line.replace(BROKER, "BROKER") in plan for line in desk.read(RULE).splitlines())
    assert [line for line in desk.read(RULE).splitlines() if not line.startswith("Defaults!")] == [
        f"ALL ALL=(root) NOPASSWD:NOSETENV: {BROKER}"]
    assert entries(desk) == ["/usr/bin/true"] and desk.run("visudo", "-c").returncode == 0
    assert [(desk.stat(path).st_uid, stat.S_IMODE(desk.stat(path).st_mode)) for path in (BROKER, RULE, ALLOWLIST)] == [
        (0, 0o755), (0, 0o440), (0, 0o644)]
    assert call_broker(desk, "1", "stdin", "/usr/bin/id", "-un", user="agent").stdout == "agent\n"

    desk.sh(f"mv {BROKER} /usr/libexec/")
    agree(lab, *install, user="root")
    assert not desk.exists(BROKER) and "NOSETENV: /usr/libexec/fleetgate-broker\n" in desk.read(RULE)


def test_secret_allow_adds_the_real_path_and_the_shape(lab):
    desk = lab.operator
    desk.write(ALLOWLIST, "/usr/bin/true")
    plan, _ = agree(lab, "fleetgate", "secret-allow", "sh", "<script>", "it's", "", "$(touch /tmp/mark.1)", "--help")
    line = """/usr/bin/dash <script> 'it'\\''s' '' '$(touch /tmp/mark.1)' --help"""
    assert line in plan and entries(desk) == ["/usr/bin/true", line] and desk.marks() == 0
    assert stat.S_IMODE(desk.stat(ALLOWLIST).st_mode) == 0o644
    assert "already" in lab.fleetgate("secret-allow", "/bin/true").stdout

    desk.write("/home/op/tool", "#!/bin/sh\n", 0o755, "op")
    for words, cause in {("id",): "/dev/tty", ("./tool",): "/home/op is not owned by root", ("/etc",): "no program",
                         ("nonesuch",): "no program", ("id", "a\n/usr/bin/cat"): "U+000A"}.items():
        refused = lab.fleetgate("secret-allow", *words, input="y\n")
        assert refused.returncode == 1 and cause in refused.stderr
    assert len(entries(desk)) == 2


def test_c14_a_caller_gains_nothing_from_the_broker(lab):
    desk = lab.operator
    agree(lab, "fleetgate", "install-broker")
    uid = desk.accounts["agent"].uid

    def run(*words, **options):
        return call_broker(desk, *words, user="agent", **options)

    status = dict(line.split(":\t") for line in
                  run("1", "stdin", "/usr/bin/cat", "/proc/self/status", env={"SUDO_UID": "0"}).stdout.splitlines())
    assert status["Uid"].split() == [str(uid)] * 4 and status["Groups"].split() == [str(uid)]
    assert len(set(status["Gid"].split())) == 1 and int(status["Gid"].split()[0]) > 2_000_000_000
    assert status["NoNewPrivs"] == "1" and int(status["CapPrm"], 16) == int(status["SigBlk"], 16) == 0
    assert sorted(run("1", "stdin", "TZ=UTC", "/usr/bin/env", env={"LANG": "x", "DISPLAY": ":0"}).stdout.split()) == [
        "HOME=/home/agent", "LOGNAME=agent", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "SHELL=/bin/bash", "TZ=UTC", "USER=agent"]
    assert run("1", "fd", "/bin/sh", "-c", "ls /proc/$$/fd").stdout.split() == ["0", "1", "2", "3"]
    assert run("1", "stdin", "SUDO_UID=0", "/usr/bin/id", "-u").stdout == f"{uid}\n"
    assert call_broker(desk, "1", "stdin", "/usr/bin/sudo", "-n", "true").returncode == 1

    mark = ("/usr/bin/touch", "/tmp/mark.1")
    for refused, cause in [
        (run(), "only fleetgated"), (run("2", "stdin", *mark), "another version"),
        (run("1", "tty", *mark), "stdin or fd"), (run("1", "stdin", "touch", mark[1]), "absolute path"),
        (run("1", "stdin", "A=b"), "absolute path"),
        (desk.run("sudo", "-n", BROKER, "1", "stdin", *mark, user="agent"), "not a gate's socket"),
        (desk.run("sudo", "-n", "SUDO_UID=1000", BROKER, "1", "stdin", *mark, user="op"), "not allowed to set"),
        (desk.run(BROKER, "1", "stdin", *mark, user="agent", env={"SUDO_UID": "1000"}), "through sudo"),
        (call_broker(desk, "1", "stdin", *mark, user="root"), "other than root"),
        (desk.run("prlimit", "--fsize=2", BROKER, "1", "stdin", *mark, env={"SUDO_UID": "1000"}), "too low"),
        (desk.run("prlimit", "--nofile=8", BROKER, "1", "stdin", *mark, env={"SUDO_UID": "1000"}), "too low"),
    ]:
        assert refused.returncode != 0 and cause in refused.stderr, refused.stderr
    assert desk.marks() == 0


def test_c14_a_group_id_is_given_out_once_or_not_at_all(lab):
    desk = lab.operator
    desk.allow_broker("op")
    ask = ("1", "stdin", "/usr/bin/id", "-g")
    callers = [desk.spawn(*NEIGHBOUR, "broker", *ask, user="op") for _ in range(6)]
    gids = [int(caller.finish().stdout) for caller in callers]
    desk.reboot()
    last = int(call_broker(desk, *ask).stdout)
    assert len(set(gids)) == 6 and last > max(gids)

    for change, cause in [(f"echo taken:x:{last + 1}: >>/etc/group", "move it"),
                          (f"echo op:{last}:65536 >>/etc/subgid", "move it"),
                          (f"truncate -s 7 {COUNTER}", "damaged"), (f"chmod o+w {COUNTER}", "only root")]:
        desk.sh(change)
        refused = call_broker(desk, *ask)
        assert (refused.returncode, refused.stdout) == (125, "") and cause in refused.stderr


class Neighbour:
    def __init__(self, machine, through_broker=False):
        self.process = machine.spawn(*NEIGHBOUR, *("broker", "1", "fd", *NEIGHBOUR) * through_broker, user="op")
        self.gid = int(self.process.stdout.readline())

    def attempt(self, way, pid):
        self.process.stdin.write(f"{way} {pid}\n".encode())
        self.process.stdin.flush()
        return self.process.stdout.readline().decode().strip()


def meet_at(machine, fifo):
    """Waits for a reader, which then waits until the returned descriptor is closed."""
    def open_fifo():
        with contextlib.suppress(OSError):
            return machine.call(lambda: os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))

    return wait_until(open_fifo, f"a reader of {fifo}")


def rob(machine, neighbours):
    """What each neighbour gets, in each way, from the command `holder`."""
    loot = {}
    for fifo, ways in (("/tmp/unread", ["descriptors", "pidfd_getfd"]),
                       ("/tmp/held", ["environment", "memory", "ptrace"])):
        holding = meet_at(machine, fifo)
        [pid] = machine.pids("holder")
        robbers = neighbours()
        loot |= {way: {robber.attempt(way, pid) for robber in robbers} for way in ways}
        os.close(holding)
    return loot


@pytest.mark.parametrize("kind", ["binary", "script"])
def test_c14_a_neighbour_steals_the_secret_only_without_the_broker(lab, kind):
    desk = lab.operator
    agree(lab, "fleetgate", "install-broker")
    desk.sh("mkfifo -m 666 /tmp/unread /tmp/held")
    if kind == "binary":
        desk.sh("cc -w -x c -o /usr/local/bin/holder -", input=BINARY)
    else:
        desk.write("/usr/local/bin/holder", SCRIPT, 0o755)
    secret = f"sesame-{uuid.uuid4().hex}"
    plain, earlier = Neighbour(desk), Neighbour(desk, through_broker=True)
    assert earlier.gid != plain.gid

    console = lab.console()
    run = lab.start("secret-run", "--label", "Key", "--", "holder")
    console.approve("holder")
    console.type_line("Type the secret", secret)
    loot = rob(desk, lambda: [plain, earlier, Neighbour(desk, through_broker=True)])
    assert run.finish().returncode == 0
    assert len(loot) == 5 and set.union(*loot.values()) <= {"EACCES", "EPERM"}, loot
    carriers = desk.pids("fleetgate") + desk.pids("fleetgated")
    assert len(carriers) == 2
    assert {plain.attempt(way, pid) for way in loot for pid in carriers} <= {"EACCES", "EPERM"}

    bare = desk.spawn("sh", "-c", '{ echo "$0"; touch /tmp/piped; } | /usr/local/bin/holder', secret, user="op")
    wait_until(lambda: desk.exists("/tmp/piped"), "the secret to be in the pipe")
    assert rob(desk, lambda: [plain]) == dict.fromkeys(loot, {secret})
    assert bare.finish().returncode == 0


@pytest.mark.parametrize("mode, reached", [("711", False), ("755", True)])
def test_c14_an_installed_gate_is_out_of_reach_while_it_starts(lab, mode, reached):
    desk = lab.operator
    desk.sh(f"chmod {mode} /usr/local/bin/fleetgated; mkfifo -m 666 /tmp/starting; cc -w -shared -x c -o /pause.so -",
            input=PAUSE)
    lab.console(env={"LD_PRELOAD": "/pause.so"})
    lab.connect().send(argv=["true"])
    starting = meet_at(desk, "/tmp/starting")
    [gate] = desk.pids("fleetgated")
    assert Neighbour(desk).attempt("ptrace", gate) == ("" if reached else "EPERM")
    os.close(starting)
