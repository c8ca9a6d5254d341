"""The lab itself, checked with plain ssh: every other test relies on it."""

import os
import subprocess
import sys

import pytest

from lab import CHECKOUT, Lab, image, wait_until


def test_hosts_are_separate_machines_with_real_sudo(lab):
    one, two = lab.hosts(2)
    script = "hostname; sudo touch /etc/mark-$(hostname); cat /etc/machine-id /proc/sys/kernel/random/boot_id"
    first, second = (lab.ssh(host.name, script).stdout.split() for host in (one, two))
    assert (first[0], first[2]) == ("web01", one.boot_id)
    assert len({*first, *second}) == 6
    assert one.stat("/etc/mark-web01").st_uid == 0
    assert not two.exists("/etc/mark-web01") and not os.path.exists("/etc/mark-web01")
    wait_until(lambda: any("COMMAND=/usr/bin/touch" in line for line in one.syslog))
    assert lab.ssh(f"ops@{two.address6}", "hostname").stdout == "web02\n"


def test_host_options(lab):
    lab.host("asks", password="sesame", shell="/usr/bin/tcsh", port=2222)
    lab.host("nosudo", sudo="none")
    lab.host("rooted", user="root")
    lab.host("stranger", known=False)
    assert lab.ssh("asks", "sudo -S id -u", input="wrong\n").stdout == ""
    assert lab.ssh("asks", "sudo -S id -u; echo $shell", input="sesame\n").stdout == "0\n/usr/bin/tcsh\n"
    assert lab.ssh("nosudo", "sudo -n true").returncode == 1
    assert lab.ssh("rooted", "id -u").stdout == "0\n"
    assert "Host key verification failed" in lab.ssh("stranger", "true").stderr


def test_jump_hosts_have_networks_of_their_own(lab):
    east, west = (lab.host(name, jump=lab.host(f"{name}-jump")) for name in ("east", "west"))
    lab.host("deep", jump=west)
    assert east.address == west.address
    assert [lab.ssh(name, "hostname").stdout for name in ("east", "west", "deep")] == ["east\n", "west\n", "deep\n"]


def test_aliases_reach_one_sshd_at_different_addresses(lab):
    lab.aliases(lab.host(), ["a", "b"])
    assert len({lab.ssh(name, "echo $SSH_CONNECTION").stdout.split()[2] for name in ("a", "b", "web01")}) == 3


def test_faults(lab):
    host = lab.host()
    session = lab.operator.spawn("ssh", "web01", "exec sleep 60", user="op")
    wait_until(lambda: host.pids("sleep"))
    host.cut()
    assert session.finish().returncode == 255
    host.freeze()
    assert "timed out" in lab.ssh("-o", "ConnectTimeout=1", "web01", "true").stderr
    host.thaw()
    host.stop_sshd()
    assert "refused" in lab.ssh("web01", "true").stderr
    host.change_key()
    assert "HAS CHANGED" in lab.ssh("web01", "true").stderr
    assert host.logins() == 1


def test_init_reaps_orphans(lab):
    pid = lab.operator.sh("sleep 0.1 >/dev/null & echo $!").strip()
    wait_until(lambda: not lab.operator.exists(f"/proc/{pid}"))


def test_reboot_keeps_the_disk_and_nothing_else(lab):
    host = lab.host()
    before = host.boot_id
    sleeper = host.spawn("sleep", "60")
    assert lab.ssh("web01", "sudo touch /srv/kept /run/gone; sudo reboot").returncode == 0
    wait_until(lambda: host.boot_id != before)
    assert host.exists("/srv/kept") and not host.exists("/run/gone") and sleeper.poll() is not None
    assert lab.ssh("web01", "cat /proc/sys/kernel/random/boot_id").stdout == host.boot_id + "\n"


def test_terminal_is_the_programs_own(lab):
    terminal = lab.terminal("sh", "-c", "stty size </dev/tty; read line <$(tty); echo $(id -un) got $line; exit 3")
    terminal.wait_for("40 100")
    terminal.send("this\r")
    assert terminal.wait_exit() == 3
    assert terminal.text().endswith("op got this")


def test_nothing_outlives_a_killed_owner():
    script = "import lab; print(lab.Lab().host().spawn('sleep', '60').pid, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], cwd=CHECKOUT / "tests", stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as owner:
        namespace = f"/proc/{int(owner.stdout.readline())}/ns/net"
        assert os.path.exists(namespace)
        owner.kill()
    wait_until(lambda: not os.path.exists(namespace))


@pytest.mark.parametrize("fault, report", [
    ("char *p = malloc(1); free(p); return *p;", "heap-use-after-free"),
    ("for (int i = 0; i < 9; i++) malloc(99);", "detected memory leaks"),
    ("volatile int big = 2147483647; return big + 1;", "signed-integer-overflow"),
])
def test_a_sanitizer_report_on_a_host_is_a_failure(monkeypatch, fault, report):
    monkeypatch.setattr(image, "SANITIZED", True)
    source = "#include <stdlib.h>\n#include <sys/prctl.h>\nint main() { prctl(PR_SET_DUMPABLE, 0); %s }" % fault
    with pytest.raises(AssertionError, match=report), Lab() as lab:
        lab.host().sh("cc -w -fsanitize=address,undefined -o /usr/local/bin/faulty -x c -", input=source)
        lab.ssh("web01", "env -i /usr/local/bin/faulty 2>/dev/null")
