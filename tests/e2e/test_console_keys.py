"""What counts as a key (C2), and typed text."""

import re
import signal
import time

import pytest
from lab import MARK, wait_until

SETTLED = 0.45


@pytest.fixture
def web(lab):
    return lab.host("web01")


def assert_still_asks(console, client, job, web):
    """A denial can only be the reply if nothing before it approved."""
    console.press("m")
    console.wait_for("Message:")
    console.send("not thiss\x7f one\r")
    reply = client.reply(job)
    assert reply["status"] == "denied" and "not this one" in reply["message"]
    assert web.marks() == 0


def test_c2_only_a_lone_late_key_approves(lab, web):
    console = lab.console()
    client = lab.connect()
    console.send("y")
    job = client.send(host="web01", argv=MARK)
    wait_until(lambda: b"[y]" in console.raw)
    console.send("y")
    for keys in ["yy", "y\r", "\x1b[200~y\x1b[201~", "\x1b[?2026;2$y", "\x1bP>|y\x1b\\", "Y", "a", "c"]:
        time.sleep(SETTLED)
        console.send(keys)
    for part in ["\x1b[200~", "y", "\x1b[201~"]:
        time.sleep(0.25)
        console.send(part)
    assert_still_asks(console, client, job, web)


def test_c2_a_held_key_approves_one_prompt(lab, web):
    console = lab.console()
    client = lab.connect()
    first = client.send(host="web01", argv=["true"])
    console.prompt("[y]")
    second = client.send(host="web01", argv=MARK)
    console.prompt("1 waiting")
    console.press("y")
    time.sleep(0.5)
    for _ in range(20):
        console.send("y")
        time.sleep(0.02)
    assert client.reply(first)["status"] == "ok"
    assert_still_asks(console, client, second, web)


def test_c2_a_key_typed_while_the_console_was_stopped_does_not_count(lab, web):
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=MARK)
    console.prompt("[y]")
    console.process.send_signal(signal.SIGSTOP)
    console.press("y")
    console.process.send_signal(signal.SIGCONT)
    assert_still_asks(console, client, job, web)


def test_c2_a_stalled_terminal_blocks_nothing_and_approves_nothing(lab, web):
    console = lab.console()
    client = lab.connect()
    client.request(action="start", host="web01")
    console.press("\x13")
    time.sleep(0.1)
    job = client.send(host="web01", argv=MARK)
    wait_until(lambda: [j for j in client.request(action="status")["jobs"] if j["phase"] == "waiting"])
    for _ in range(2):  # The first may be dropped merely for having lain unread.
        time.sleep(SETTLED)
        console.press("y")
    assert client.request(action="ping")["message"] == "pong"
    assert b"[y]" not in console.raw
    console.send("\x11")
    console.prompt("[y]")
    assert_still_asks(console, client, job, web)


def test_c2_after_a_withdrawal_space_comes_first(lab, web):
    console = lab.console()
    leaver, client = lab.connect(), lab.connect()
    leaver.send(host="web01", argv=["true"])
    console.prompt("[y]")
    job = client.send(host="web01", argv=MARK)
    console.prompt("1 waiting")
    leaver.close()
    assert "[y]" not in console.prompt("Space first")
    assert "withdrawn" in console.history()
    console.press("y")
    console.press(" ")
    console.prompt("[y]")
    assert web.marks() == 0
    time.sleep(0.4)
    console.send("y")
    assert client.reply(job)["status"] == "ok" and web.marks() == 1


@pytest.mark.slow
def test_c2_silence_runs_nothing(lab, web):
    console = lab.console()
    client = lab.connect()
    start = time.monotonic()
    job = client.send(host="web01", argv=MARK)
    console.prompt("[y]")
    client.send(host="web01", argv=["true"])
    assert client.reply(job, timeout=90)["status"] == "timeout"
    assert time.monotonic() - start >= 60 and web.marks() == 0
    assert "[y]" not in console.prompt("Space first")
    assert "missed, timed out" in console.history()


def test_c2_shrinking_the_window_skips_no_row(lab, web):
    console = lab.console(columns=200, rows=30)
    client = lab.connect()
    lines = [f"line-{number}-" + "x" * 30 for number in range(30)]
    job = client.send(host="web01", argv=["cat"], stdin="\n".join(lines))
    shown = console.prompt("page 1/2")
    console.resize(20, 5)
    console.wait_for("Enlarge")
    console.press(" ")
    console.press("z")  # Its pause lets the Space arrive before the window grows.
    console.resize(40, 40)
    shown += console.approve("page 1/")
    assert set(re.findall(r"line-(\d+)-", shown)) == {str(number) for number in range(30)}
    assert client.reply(job)["status"] == "ok"


def test_enter_and_esc_deny_and_help_hides_y(lab, web):
    console = lab.console(columns=80, rows=20)
    client = lab.connect()
    for key in ["\r", "\x1b"]:
        job = client.send(host="web01", argv=MARK)
        console.prompt("[y]")
        console.press(key)
        assert client.reply(job)["status"] == "denied"
        console.wait_gone("[y]")
    job = client.send(host="web01", argv=MARK)
    console.prompt("[y]")
    console.press("?")
    assert "[y]" not in console.wait_for("revoke all grants")
    console.press("y")
    console.prompt("[y]")
    assert_still_asks(console, client, job, web)


def test_x_denies_everything_and_offers_to_kill(lab, web):
    console = lab.console()
    client = lab.connect()
    running = client.send(host="web01", argv=["sleep", "300"], privileged=False)
    console.approve()
    wait_until(lambda: web.pids("sleep"))
    waiting = [client.send(host="web01", argv=MARK) for _ in range(2)]
    console.prompt("1 waiting")
    console.press("x")
    assert [client.reply(job)["status"] for job in waiting] == ["denied", "denied"]
    console.prompt("Kill what still runs?")
    assert web.pids("sleep")
    console.approve()
    assert client.reply(running)["cause"] == "killed" and web.marks() == 0


def test_the_stop_key_works_while_hosts_stream_without_end(lab, web):
    lab.aliases(web, [f"node{number}" for number in range(4)])
    console = lab.console()
    streaming = lab.start("run", "-H", "node[0-3]", "--no-privilege", "--", "yes", "x" * 1000)
    console.approve()
    wait_until(lambda: len(web.pids("yes")) == 4)
    console.send("x")
    console.approve("Kill what still runs?")
    assert streaming.finish().returncode != 0
    wait_until(lambda: not web.pids("yes"))
    console.wait_for("FAILED on 4 of 4 hosts (node[0-3])")


def test_a_password_is_unechoed_and_goes_ahead_of_other_prompts(lab):
    web = lab.host("web01", password="qx-r-yes")
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=MARK)
    console.prompt("[y]")
    client.send(host="web01", argv=["echo", "later"])
    console.approve("1 waiting")
    assert "[y]" not in console.wait_for("sudo password")
    console.press("t")
    console.wait_for("typing")
    console.send("ypo\x15\x1b[200~qx-r-yes\n\x1b[201~\r")
    assert client.reply(job)["status"] == "ok" and web.marks() == 1
    assert "sudo password" not in console.prompt("/usr/bin/echo later")
    assert b"qx-r" not in console.raw and console.raw.count(b"sudo password") == 1


def test_the_rest_of_an_interrupted_secret_is_not_taken_for_keys(lab, web):
    console = lab.console()
    leaver = lab.connect()
    leaver.send(host="web01", argv=["cat"], secret={"label": "sudo password"})
    shown = console.approve("secret")
    assert "sudo password" not in shown and "not on the allowlist of web01" in shown
    console.wait_for("Type the secret")
    console.send("ab")
    console.wait_for("typing")
    leaver.close()
    console.wait_for("withdrawn")
    for key in "q\r":
        console.send(key)
        time.sleep(0.1)
    console.press("?")
    console.wait_for("revoke all grants")
