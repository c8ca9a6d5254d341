"""Installing outside the checkout, inside the lab, and then doing the main job with the source gone."""

import re

import pytest

from lab import image

pytestmark = [pytest.mark.slow, pytest.mark.skipif(image.SANITIZED, reason="installs the plain build")]

BUILD_SECONDS = 280
GRANTS = "find /etc/sudoers /etc/sudoers.d /etc/fleetgate /etc/polkit-1 -type f -exec cksum {} + 2>/dev/null | sort"


def copy_source(desk):
    """Take away the lab's own installation, and copy the working tree to ~/source."""
    desk.sh("rm -r /usr/local/bin/fleetgate* /usr/local/libexec/fleetgate*; install -d -o op /home/op/source;"
            "tar -C /opt/checkout --anchored --exclude ./.git --exclude ./build --exclude ./tests -c . |"
            "setpriv --reuid op --regid op --clear-groups tar -C /home/op/source -x")


def remove_source(desk):
    desk.sh("rm -rf /home/op/source /home/op/clone; umount /opt/checkout")


def do_main_job(lab, host, install, **options):
    console = lab.console(**options)
    run = lab.start("run", "-H", host.name, "--", "id", "-u", **options)
    if install:
        console.approve(re.compile("install", re.I))
    console.approve("/usr/bin/id -u")
    assert run.finish().stdout == "0\n"
    assert host.exists(f"{host.home}/.local/lib/fleetgate/fleetgated") == install
    console.stop()


def assert_manual_and_completions(desk, prefix, zsh_settings=":"):
    """Each program finds them by its own rules."""
    def found(*argv):
        return desk.run(*argv, user="op", env={"PATH": f"{prefix}/bin:{image.PATH}"}).stdout

    pages = found("man", "-w", "fleetgate", "fleetgated", "fleetgate-broker", "hosts.json").split()
    assert len(pages) == 4 and all(page.startswith(f"{prefix}/") for page in pages)
    assert "_fleetgate" in found("bash", "-c", ". /usr/share/bash-completion/bash_completion;"
                                 "_completion_loader fleetgate; complete -p fleetgate")
    assert found("zsh", "-c", f"{zsh_settings}; autoload compinit; compinit -uD; echo $_comps[fleetgate]") \
        == "_fleetgate\n"
    assert found("fish", "-c", "complete -C 'fleetgate doc'").startswith("doctor\t")


def test_a_clone_installs_into_a_home_without_root(lab):
    desk = lab.operator
    copy_source(desk)
    desk.sh("""set -e; cd ~/source; git init -q; git add .
        git -c user.name=test -c user.email=test@localhost commit -qm 'The working tree'
        git clone -q file://$HOME/source ~/clone; cd ~/clone
        make -s -j2 install dist PREFIX='~/.local' CFLAGS=-O0 HARDENING=-fPIE
        tar -C /tmp -xf build/fleetgate-*.tar.gz""", user="op", timeout=BUILD_SECONDS)
    remove_source(desk)
    do_main_job(lab, lab.host(gate=False), install=True, env={"PATH": f"/home/op/.local/bin:{image.PATH}"})

    installed = "cd ~/.local; find . -path ./state -prune -o ! -type d -print"
    assert "./libexec/fleetgate-broker" in desk.sh(installed, user="op").split()
    assert_manual_and_completions(desk, "/home/op/.local", "fpath+=(~/.local/share/zsh/site-functions)")
    desk.sh("make -C /tmp/fleetgate-*.* uninstall PREFIX=$HOME/.local", user="op")
    assert desk.sh(installed, user="op") == ""


def test_the_packages_install_upgrade_and_remove_cleanly(lab):
    desk = lab.operator
    copy_source(desk)
    # The copy is given the finished programs, and told not to make them again.
    build = f"/opt/checkout/{image.BUILD.relative_to(image.CHECKOUT)}"
    desk.sh(f"install -d -o op ~op/source/build; cp {build}/fleetgate* ~op/source/build; chown -R op ~op/source")
    desk.sh("""set -e; cd ~/source; rm -f build/*.deb; mkdir /tmp/old /tmp/new; export MAKE='make -o all'
        $MAKE -s deb VERSION=0.0.1; mv build/*.deb /tmp/old; $MAKE -s deb; mv build/*.deb /tmp/new""",
            user="op", timeout=BUILD_SECONDS)
    remove_source(desk)
    lintian = desk.run("sh", "-c", "lintian --fail-on error,warning /tmp/new/*.deb", user="op", timeout=BUILD_SECONDS)
    assert lintian.returncode == 0, lintian.stdout + lintian.stderr

    packaged = lab.host("packaged", gate=False)
    small = desk.sh("echo /tmp/new/fleetgate-gate_*.deb").strip()
    packaged.write("/tmp/gate.deb", desk.read_bytes(small))
    packaged.write("/tmp/old.deb", desk.read_bytes(desk.sh("echo /tmp/old/fleetgate-gate_*.deb").strip()))
    before = desk.sh(GRANTS), packaged.sh(GRANTS)
    desk.sh("rm -f /etc/dpkg/dpkg.cfg.d/*")  # Container images tell dpkg to leave out man pages.
    desk.sh("dpkg --no-triggers -i /tmp/old/fleetgate_*.deb && dpkg --no-triggers -i /tmp/new/fleetgate_*.deb")
    packaged.sh("dpkg --no-triggers -i /tmp/old.deb && dpkg --no-triggers -i /tmp/gate.deb")
    version = lab.fleetgate("--version").stdout.split()[1]
    assert desk.sh("dpkg-query -W fleetgate") == f"fleetgate\t{version}\n"
    assert packaged.sh("dpkg-query -W fleetgate-gate") == f"fleetgate-gate\t{version}\n"
    assert_manual_and_completions(desk, "/usr")
    assert (desk.sh(GRANTS), packaged.sh(GRANTS)) == before
    assert packaged.sh("find /usr/bin /usr/libexec -name 'fleetgate*' -printf '%m %u %p\\n' | sort").splitlines() == [
        "711 root /usr/bin/fleetgated", "755 root /usr/libexec/fleetgate-broker"]
    assert desk.sh("stat -c %a /usr/bin/fleetgated") == "711\n"

    do_main_job(lab, lab.host("new", gate=False), install=True)
    do_main_job(lab, packaged, install=False)

    for machine, package in ((desk, "fleetgate"), (packaged, "fleetgate-gate")):
        files = [path for path in machine.sh(f"dpkg -L {package}").split() if "fleetgate" in path]
        machine.sh(f"dpkg --no-triggers -r {package}")
        assert files and not any(map(machine.exists, files))
