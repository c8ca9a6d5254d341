"""scripts/demo, from its first prompt to its clean-up."""

import re

import pytest

from lab import BUILD, CHECKOUT, wait_until


@pytest.fixture
def checkout(lab):
    """A built copy of the checkout, on a machine where fleetgate is not installed."""
    lab.operator.sh(f"""
        rm -r /usr/local/bin/fleetgate* /usr/local/libexec/fleetgate* /home/op/.ssh
        mkdir -p '/srv/a checkout/build'
        cd /opt/checkout
        cp -a Makefile core hostsdb transport scripts '/srv/a checkout'
        cd {BUILD.relative_to(CHECKOUT)}
        cp -a obj lib*.a fleetgate* '/srv/a checkout/build'
    """)
    return "/srv/a checkout"


@pytest.mark.parametrize("user", ["root", "op"])
def test_the_demo_runs_a_request_and_a_granted_session_then_cleans_up(lab, checkout, user):
    desk = lab.operator
    desk.sh(f"chown -R {user} '{checkout}'; chmod 700 '{checkout}'")
    demo = lab.terminal(f"{checkout}/scripts/demo", user=user, columns=80, rows=24)
    assert "uname -sr" in demo.wait_for("[y]")
    demo.press("y")
    demo.wait_for("The key q ends the demo")
    assert desk.sh("uname -sr").strip() in demo.history() and " mcp --socket" in demo.history()

    client = lab.connect(user, re.search(r"FLEETGATE_SOCKET=(\S+)", demo.history())[1])
    request = {"host": "demo1", "argv": ["true"], "privileged": False}
    job = client.send(**request)
    demo.wait_for("[a]")
    demo.press("a")
    assert client.reply(job)["status"] == client.request(**request)["status"] == "ok"
    links = client.request(action="status")["links"]
    assert {link["host"]: link["eligible"] for link in links} == {"demo1": True, "demo2": False, "demo3": False}

    demo.press("q")
    assert demo.wait_exit() == 0
    wait_until(lambda: not desk.pids("sshd") + desk.pids("fleetgated"))
    assert desk.listdir("/tmp") == desk.listdir(desk.accounts[user].home) == []


def test_the_demo_starts_inside_tmux_and_cleans_up_when_its_window_closes(lab, checkout):
    desk = lab.operator
    demo = lab.terminal("tmux", "-S", "/run/user/1000/tmux", "new-session", f"'{checkout}/scripts/demo'",
                        env={"DISPLAY": ":0"})
    demo.wait_for("[y]")
    desk.sh("tmux -S /run/user/1000/tmux kill-server", user="op")
    wait_until(lambda: not desk.pids("sshd") + desk.pids("fleetgate") + desk.listdir("/tmp"))


def test_the_demo_says_that_it_needs_a_terminal(lab, checkout):
    result = lab.operator.run(f"{checkout}/scripts/demo")
    assert result.returncode == 2 and "terminal" in result.stderr
