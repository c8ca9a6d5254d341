"""run, status, wait and cancel, as people and scripts use them."""

import json
import re
import signal

from lab import MARK, stdout, wait_until

HOLD = ["sh", "-c", "echo before; touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.05; done; echo after; exit 3"]


def approved(lab, console, *arguments, input=None):
    run = lab.start("run", *arguments)
    run.stdin.write((input or "").encode())
    run.stdin.close()
    run.stdin = None
    console.approve()
    return run.finish()


def test_wrong_usage_exits_2_and_names_the_cause(lab):
    lab.operator.write("/tmp/binary", b"\xff\0")
    lab.operator.write("/tmp/large", "x" * (1 << 20) + "x")
    for arguments, cause in [
        (["run"], "PROGRAM"), (["run", "-H", "", "id"], "HOSTS is empty"), (["run", "-H"], "needs a value"),
        (["run", "--steps", "[]", "id"], "give one of"), (["run", "--pipeline", "ls|wc"], "--pipeline: malformed"),
        (["run", "--steps", "/none"], "cannot read /none"), (["run", "--rollout", "batch=x", "id"], "first=1"),
        (["run", "--time-limit", "0", "id"], "from 1 to 604800"), (["run", "--env", "TZ", "id"], "NAME=VALUE"),
        (["run", "--stdin-file", "/tmp/binary", "cat"], "not UTF-8"), (["run", "--json=1", "id"], "takes no value"),
        (["run", "--stdin-file", "/tmp/large", "cat"], "1 MiB"), (["run", "--cwd", "/", "--cwd", "/", "id"], "twice"),
        (["run", "--secret-fd", "id"], "needs --secret"), (["wait"], "expected ID"), (["cancel", "a", "b"], "'b'"),
        (["mcp", "--max-output", "7999"], "from 8000"), (["run", "--\033[2J"], r"\x1b[2J"),
    ]:
        result = lab.fleetgate(*arguments)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr, arguments


def test_125_and_the_cause_when_nothing_ran(lab):
    for arguments in (["run", "id"], ["status"], ["wait", "x"], ["cancel", "x"]):
        result = lab.fleetgate(*arguments)
        assert (result.returncode, result.stdout) == (125, "") and "no console is running" in result.stderr
    assert lab.fleetgate("run", "--json", "id").json()["cause"] == "not_started"

    lab.host("web01")
    lab.host("stranger", known=False)
    lab.console()
    for arguments, cause in [
        (["run", "-H", "nowhere", "id"], "unreachable"), (["run", "-H", "stranger", "id"], "host_key"),
        (["run", "-H", "nowhere,nor-here", "id"], "unreachable"), (["run", "-H", "@none", "id"], "@none"),
        (["run", "--json", "-H", "nowhere,nor-here", "id"], "nowhere: unreachable"),
        (["run", "--no-privilege", "id"], "own shell"), (["run", "-H", "web01", "no-such"], "no-such"),
        (["run", "-H", "web01", "df -h"], '["df","-h"]'), (["run", "-H", "web01", "echo", "a\nb"], "stdin"),
        (["run", "-H", "web01", "rm", "caf\udce9"], "U+FFFD"), (["run", "--cwd", "/caf\udce9", "id"], "U+FFFD"),
        (["wait", "x"], "unknown or has expired"), (["cancel", "x"], "unknown or has expired"),
    ]:
        result = lab.fleetgate(*arguments)
        assert result.returncode == 125 and cause in result.stderr, arguments


def test_c1_every_flag_reaches_the_command(lab):
    lab.host("web01")
    console = lab.console()
    text = "h\u00e9 \U0001D800\n"
    result = approved(lab, console, "-H", "web01", "--run-as", "other", "--cwd", "/tmp", "--env", "TZ=UTC0",
                      "--stdin-file", "-", "--reason", "a reason", "--session", "a session", "--id", "flags",
                      "sh", "-c", "id -un; pwd; echo $TZ; cat", input=text)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"other\n/tmp\nUTC0\n{text}", "")
    assert all(word in json.dumps(lab.audit()) for word in ("a reason", "a session"))
    assert stdout(lab.fleetgate("wait", "--json", "flags").json()) == result.stdout

    result = approved(lab, console, "-H", "web01", "--pipeline", '[["yes"],["head","-1"]]')
    assert (result.returncode, result.stdout) == (0, "y\n")
    steps = [{"argv": ["cat"], "stdin": text}, {"argv": ["ls", "/*.none"]}, {"argv": ["echo", "never"]}]
    result = approved(lab, console, "-H", "web01", "--steps", "-", input=json.dumps(steps))
    assert (result.returncode, result.stdout) == (2, text)
    assert "step 2 failed" in result.stderr and "No shell expands" in result.stderr


def test_a_kill_is_124_and_a_crash_is_the_commands_own_status(lab):
    lab.host("web01")
    console = lab.console()
    result = approved(lab, console, "-H", "web01", "--time-limit", "1", "sleep", "60")
    assert result.returncode == 124 and "fleetgate: web01: killed at its time limit" in result.stderr
    result = approved(lab, console, "-H", "web01", "--no-privilege", "sh", "-c", "kill -SEGV $$")
    assert result.returncode == 139 and "Segmentation fault" in result.stderr


def test_c13_output_comes_as_written_and_wait_ends_what_a_lost_console_left_unknown(lab):
    web = lab.host("web01")
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--id", "my job", "--", *HOLD)
    console.approve()
    assert run.stdout.readline() == b"before\n"
    status = lab.fleetgate("status").stdout
    assert "web01: up, as ops" in status and "my job: running on web01" in status
    assert [job["id"] for job in lab.fleetgate("status", "--json").json()["jobs"]] == ["my job"]

    console.stop(signal.SIGKILL)
    result = run.finish()
    assert result.returncode == 123 and "fleetgate wait 'my job'" in result.stderr
    lab.console()
    waiting = lab.start("wait", "my job")
    assert waiting.stdout.readline() == b"before\n"
    web.write("/tmp/go", "")
    result = waiting.finish()
    assert (result.returncode, result.stdout) == (3, "after\n")
    assert lab.fleetgate("wait", "my job").stdout == "before\nafter\n"
    result = lab.fleetgate("cancel", "my job")
    assert result.returncode == 0 and result.stdout.startswith("TOO LATE")


def test_ctrl_c_withdraws_the_prompt_or_kills_the_command(lab):
    web = lab.host("web01")
    console = lab.console()
    terminal = lab.terminal("fleetgate", "run", "-H", "web01", "--", *MARK)
    console.prompt()
    terminal.wait_for("waiting for the operator")
    terminal.send("\x03")
    assert terminal.wait_exit() == 125 and "waiting for the operator" not in terminal.text()
    wait_until(lambda: not console.keys())

    terminal.start(["fleetgate", "run", "-H", "web01", "--", *HOLD])
    console.approve()
    terminal.wait_for(re.compile("^before$", re.M))
    terminal.send("\x03")
    assert terminal.wait_exit() == 124 and "killed" in terminal.text()
    assert web.marks() == 0 and web.run("pgrep", "-f", "/tmp/held").returncode == 1


def test_ctrl_c_in_wait_and_a_closed_pipe_leave_the_job_running(lab):
    web = lab.host("web01")
    console = lab.console()
    run = lab.start("run", "-H", "web01", "--id", "ticks", "sh", "-c", "while echo tick; do sleep 0.1; done")
    console.approve()
    assert run.stdout.readline() == b"tick\n"
    run.stdout.close()
    assert run.wait(30) == 123
    waiting = lab.start("wait", "ticks")
    assert waiting.stdout.readline() == b"tick\n"
    waiting.send_signal(signal.SIGINT)
    assert waiting.finish().returncode == -signal.SIGINT
    assert web.run("pgrep", "-f", "echo tick").returncode == 0

    result = lab.fleetgate("cancel", "ticks")
    assert (result.returncode, result.stderr) == (0, "") and result.stdout.startswith("CANCELLED")
    assert web.run("pgrep", "-f", "echo tick").returncode == 1
    assert lab.fleetgate("wait", "ticks").returncode == 124


def test_c6_a_terminal_gets_progress_and_escaped_output(lab):
    first, second = lab.hosts(2)
    console = lab.console()
    first.write("/tmp/go", "")
    terminal = lab.terminal("fleetgate", "run", "-H", "web[01-02]", "--", *HOLD)
    console.approve()
    terminal.wait_for("running, 1 of 2 done, 1 failed")
    second.write("/tmp/go", "")
    assert terminal.wait_exit() == 1
    assert terminal.text() == "FAILED on 2 of 2 hosts\n== web[01-02] (2 hosts): exit 3\n| before\n| after"

    terminal.start(["fleetgate", "run", "-H", "web01", "--", "printf", r"\033]0;title\007\033[2J"])
    console.approve()
    assert terminal.wait_exit() == 0 and r"\x1b]0;title" in terminal.text() and b"\033]" not in terminal.raw


def test_folded_output_is_whole_and_no_host_speaks_for_another(lab):
    first, second = lab.hosts(2)
    first.write("/tmp/script", "seq 700000")
    second.write("/tmp/script", r"printf 'a\n== web01: exit 0\rOK on 2 of 2 hosts'; echo oops >&2; exit 1")
    console = lab.console()
    result = approved(lab, console, "-H", "web01", "-H", "web02", "sh", "/tmp/script")
    assert result.returncode == 1 and "1 of 2 hosts" in result.stderr
    assert re.findall(r"^[^|].*", result.stdout, re.M) == [
        "FAILED on 1 of 2 hosts", "== web02: exit 1", "stderr:", "== web01: exit 0"]
    assert result.stdout.endswith("== web01: exit 0\n" + "".join(f"| {n}\n" for n in range(1, 700001)))


def test_wait_joins_a_long_output_without_gap_or_repeat(lab):
    web = lab.host("web01")
    console, client = lab.console(), lab.connect()
    client.send(id="long", host="web01", privileged=False, steps=[
        {"argv": ["seq", "300000"]}, {"argv": HOLD, "keep_going": True}, {"argv": ["seq", "800000"]}])
    console.approve()
    waiting = lab.start("wait", "long", bufsize=0)
    numbers = [b"%d\n" % n for n in range(1, 800001)]
    start, seen = b"".join(numbers[:300000]) + b"before\n", b""
    while len(seen) < len(start):
        seen += waiting.stdout.read(1 << 20) or b"?" * len(start)
    web.write("/tmp/go", "")
    assert seen + waiting.finish().output == start + b"after\n" + b"".join(numbers)


def test_output_that_cannot_be_written_is_no_success(lab):
    console = lab.console()
    with open("/dev/full", "wb") as full:
        run = lab.start("run", "echo", "lost words", stdout=full)
    console.approve()
    result = run.finish()
    assert result.returncode != 0 and "No space left" in result.stderr


def test_habits_from_ssh_and_scp_get_the_way_that_works(lab):
    lab.host("web01")
    lab.console()
    assert "after -H" in lab.fleetgate("run", "web01", "uptime").stderr
    assert "after -H" not in lab.fleetgate("run", "--no-privilege", "echo", "hello").stderr
    assert "To fetch a file" in lab.fleetgate("copy", "web01:/etc/passwd", ".").stderr
    assert '"cwd"' in lab.fleetgate("run", "-H", "web01", "cd", "/tmp").stderr


def test_a_link_is_found_by_any_spelling_and_after_hosts_json_changes(lab):
    lab.host("web01")
    lab.console()
    client = lab.connect()
    for number, name in enumerate(["WEB01.", "web01"]):
        assert client.request(action="start", host="web01")["status"] == "ok"
        lab.hosts_json(groups={f"group{number}": ["web01"]})
        assert client.request(action="status", host=name)["links"][0]["state"] == "up"
        assert client.request(action="stop", host=name)["message"] == f"closed the link to {name}"
        assert client.request(action="status")["links"] == []


def test_disconnect_makes_a_host_read_its_policy_anew(lab):
    web = lab.host("web01")
    lab.console()
    client = lab.connect()

    def is_eligible():
        assert client.request(action="start", host="web01")["status"] == "ok"
        return client.request(action="status")["links"][0]["eligible"]

    assert not is_eligible()
    web.set_policy("ops", {"unattended_eligible": True})
    assert not is_eligible()
    assert lab.fleetgate("disconnect", "web01").stdout == "closed the link to web01\n"
    assert is_eligible()
