"""The terminal itself: which ones are refused, who else can use it, and how it is left."""

import signal
import termios

import pytest
from lab import MARK, SANITIZED, stdout

TMUX = ("tmux", "-f", "/dev/null", "-L", "console-test", "new-session")


def is_cooked(terminal):
    wanted = termios.ECHO | termios.ICANON
    return termios.tcgetattr(terminal.slave)[3] & wanted == wanted


def can_open(lab, terminal):
    return lab.operator.run("sh", "-c", ': < "$0"', terminal.tty, user="op").returncode == 0


def assert_restored(lab, terminal):
    assert is_cooked(terminal) and can_open(lab, terminal) and not terminal.screen.cursor.hidden
    assert terminal.raw.rfind(b"\x1b[?2004l") > terminal.raw.rfind(b"\x1b[?2004h")


def test_tmux_is_refused_even_with_its_variables_unset(lab):
    terminal = lab.terminal(*TMUX, "env -i HOME=/home/op /usr/local/bin/fleetgate; echo status $?; sleep 60",
                            columns=400)
    screen = terminal.wait_for("status ")
    assert "under tmux" in screen and "--client USER" in screen and "--allow-injectable-tty" in screen
    assert "status 0" not in screen and not lab.operator.exists(lab.socket)


def test_in_tmux_the_flag_starts_it_under_a_standing_banner(lab):
    lab.host("web01")
    terminal = lab.terminal(*TMUX, "fleetgate --allow-injectable-tty")
    terminal.wait_for("ready")
    terminal.wait_for("INJECTABLE TERMINAL")
    client = lab.connect()
    job = client.send(host="web01", argv=["id", "-u"])
    assert "INJECTABLE TERMINAL" in terminal.wait_for("[y]")
    terminal.press("y")
    assert stdout(client.reply(job)) == "0\n"


@pytest.mark.parametrize("variable, name", [("DISPLAY", "X11"), ("STY", "screen"), ("WEZTERM_UNIX_SOCKET", "WezTerm")])
def test_other_injectable_terminals_are_refused_by_their_ancestors(lab, variable, name):
    terminal = lab.terminal("sh", "-c", f"env -u {variable} fleetgate; exit $?", env={variable: ":0"})
    assert terminal.wait_exit() != 0
    assert f"under {name}" in terminal.text()


def test_the_operators_own_processes_cannot_open_the_terminal_or_the_memory(lab):
    console = lab.console()
    [pid] = lab.operator.pids("fleetgate")
    assert not can_open(lab, console)
    assert "Permission denied" in lab.operator.run("cat", f"/proc/{pid}/environ", user="op").stderr
    console.press("q")
    assert console.wait_exit() == 0
    assert can_open(lab, console) and is_cooked(console)


def test_the_terminal_is_restored_after_every_exit(lab):
    console = lab.console()
    for how in ["q", "\x03", "\x1c", signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN]:
        assert not is_cooked(console)
        console.send(how) if isinstance(how, str) else console.process.send_signal(how)
        console.wait_exit()
        assert_restored(lab, console)
        console.restart()
    console.stop()
    console.start(["fleetgate", "--socket", "/proc/absent/socket"])
    assert console.wait_exit() != 0
    assert_restored(lab, console)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer reports every abort")
def test_an_abort_restores_the_terminal_and_half_a_password_never_reaches_the_shell(lab):
    web = lab.host("web01", password="pw")
    console = lab.console()
    lab.connect().send(host="web01", argv=MARK)
    console.approve()
    console.wait_for("sudo password")
    console.process.send_signal(signal.SIGSTOP)
    console.press("hunter2\n")
    console.process.send_signal(signal.SIGABRT)
    console.stop(signal.SIGCONT)
    assert_restored(lab, console)
    console.start(["sh", "-c", 'read -r line; echo "got $line."'])
    console.send("fresh\r")
    console.wait_for("got fresh.")
    assert web.marks() == 0


def test_a_console_starts_where_a_killed_one_left_the_terminal_exclusive(lab):
    console = lab.console()
    console.restart(signal.SIGKILL)
    assert lab.connect().request(action="ping")["message"] == "pong"


def test_suspend_gives_the_terminal_back_and_resume_shows_the_prompt_again(lab):
    web = lab.host("web01")
    shell = lab.terminal("bash", "--norc", "--noediting", "-i")
    shell.send("fleetgate\r")
    shell.wait_for("ready")
    client = lab.connect()
    job = client.send(host="web01", argv=MARK)
    shell.wait_for("[y]")
    shell.send("\x1a")
    assert "[y]" not in shell.wait_for("Stopped")
    assert is_cooked(shell) and can_open(lab, shell)
    shell.send("fg\ry")
    shell.wait_for("[y]")
    assert not is_cooked(shell) and not can_open(lab, shell) and web.marks() == 0
    shell.press("y")
    assert client.reply(job)["status"] == "ok" and web.marks() == 1


def test_a_closed_terminal_ends_the_console_and_runs_nothing(lab):
    web = lab.host("web01")
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--", *MARK)
    console.prompt("[y]")
    console.hang_up()
    assert console.wait_exit() == 0
    assert run.finish().returncode == 125 and web.marks() == 0


def test_without_a_terminal_it_says_what_to_do(lab):
    result = lab.operator.run("setsid", "-w", "fleetgate", user="op")
    assert result.returncode != 0 and "needs a terminal" in result.stderr
