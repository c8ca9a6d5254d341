"""The audit log as a console writes it, and `fleetgate audit` on logs that are known line by line."""

import json
import os
import random
import re
import signal
import socket
import subprocess

import pytest

from lab import BUILD, MARK, stdout, wait_until
from lab.audit_chain import Chain

FOLDER = "/home/op/.local/state/fleetgate"
LOG = f"{FOLDER}/audit.jsonl"
HOSTILE = 'a"},\\\x1b[2J\n2027 answer key=y\u202e\x9b\x7f\U000e0041é\\'


def granted(lab):
    web, console, client = lab.host("web01", eligible=True), lab.console(), lab.connect()
    job = client.send(host="web01", argv=["true"], privileged=False)
    console.grant()
    assert client.reply(job)["status"] == "ok"
    return web, console, client


def mark(client):
    return client.request(host="web01", argv=MARK, privileged=False)


def test_log_tells_who_asked_what_was_shown_which_key_and_what_result(lab):
    lab.hosts(2)
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-02]"], argv=["grep", "-c", "absent"], stdin="private text", reason="look")
    console.approve()
    client.reply(job)
    denied = client.send(host="web02", argv=["id"])
    console.deny("/usr/bin/id")
    client.reply(denied)
    client.request(host="web01", argv=["id"], colour="red")

    request, answer, result = (line for line in lab.audit() if line.get("id") == job)
    assert (request["client"]["user"], request["hosts"], request["reason"]) == ("op", "web[01-02]", "look")
    assert request["steps"][0]["pipeline"] == [["grep", "-c", "absent"]]
    assert (answer["key"], answer["verdict"], answer["programs"][0]["paths"]) == ("y", "approved", ["/usr/bin/grep"])
    assert [(each["hosts"], each["exit_code"]) for each in result["results"]] == [("web[01-02]", 1)]
    assert "private text" not in lab.operator.read(LOG)
    assert lab.operator.stat(LOG).st_mode & 0o777 == 0o600

    def ids(*filters):
        return {json.loads(line).get("id") for line in lab.fleetgate("audit", "--json", *filters).stdout.splitlines()}

    assert ids("--outcome", "denied") == {denied}
    assert ids("--outcome", "failed", "-H", "web01") == {job}
    assert "colour" in lab.fleetgate("audit", "--outcome", "invalid").stdout
    assert "$ grep -c absent" in lab.fleetgate("audit", "--since", "1h").stdout

    chain = Chain()
    for line in lab.operator.read_bytes(LOG).splitlines(keepends=True):
        assert chain.seal(re.fullmatch(rb'{"v":1,"seq":\d+,(.*),"prev":.*\n', line)[1].decode()) == line


def test_nothing_runs_while_the_log_cannot_be_written(lab):
    lab.operator.mkdir(FOLDER, 0o700, "op")
    lab.operator.sh(f"mount -t tmpfs -o size=256k,uid=1000,mode=700 small {FOLDER}")
    web, _, client = granted(lab)
    lab.operator.sh(f"chmod 400 {LOG}")
    assert "audit log" in mark(client)["message"]
    assert web.marks() == 0

    lab.operator.sh(f"chmod 600 {LOG}; cat /dev/zero > {FOLDER}/filler || true")
    reply = client.request(host="web01", argv=MARK, privileged=False, reason="x" * 4096)
    assert "No space left" in reply["message"]
    assert web.marks() == 0

    lab.operator.remove(f"{FOLDER}/filler")
    assert "/tmp/mark." in stdout(mark(client))
    assert lab.fleetgate("audit", "verify").returncode == 0


def test_log_removed_under_a_console_shows_as_a_gap(lab):
    _, _, client = granted(lab)
    lab.operator.remove(LOG)
    assert mark(client)["status"] == "ok"
    assert [line["event"] for line in lab.audit()] == ["gap", "request", "answer", "result"]
    verified = lab.fleetgate("audit", "verify")
    assert verified.returncode == 1 and "removed here, entries 1 to" in verified.stdout


def test_log_is_whole_after_a_crash_and_with_two_consoles(lab):
    console = lab.console()
    lab.console("--socket", "/run/fleetgate/second")
    lab.operator.append(LOG, '{"v":1,"seq":3,"time":"20')
    assert "unfinished line" in lab.fleetgate("audit", "verify").stdout
    console.restart(signal.SIGKILL)
    for client in [lab.connect(), lab.connect(path="/run/fleetgate/second")] * 2:
        client.request(argv=[])
    assert [line["event"] for line in lab.audit()] == ["start", "start", "torn", "start"] + ["refusal"] * 4
    verified = lab.fleetgate("audit", "verify")
    assert verified.returncode == 0 and "1 torn line" in verified.stdout


def test_head_in_syslog_exposes_a_cut_end(lab):
    console = lab.console()
    wait_until(lambda: any("audit head 1:" in line for line in lab.operator.syslog), "the first head")
    console.stop()
    head = f"2:{lab.audit()[1]['hash']}"
    wait_until(lambda: any(f"audit head {head}" in line for line in lab.operator.syslog), "the last head")
    assert lab.fleetgate("audit", "verify", "--head", head).returncode == 0
    lab.operator.sh(f"sed -i '$d' {LOG}")
    assert lab.fleetgate("audit", "verify").returncode == 0
    assert "removed from its end" in lab.fleetgate("audit", "verify", "--head", head).stdout


def test_stalled_syslog_does_not_hold_the_console(lab):
    def stall():
        os.unlink("/dev/log")
        daemon = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        daemon.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        with pytest.raises(BlockingIOError):
            for _ in range(100_000):
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto(b"x", socket.MSG_DONTWAIT, "/dev/log")
        return daemon

    with lab.operator.call(stall):
        console = lab.console()
        assert lab.connect().request(argv=[])["cause"] == "invalid"
        console.stop()
    assert lab.audit()[-1]["event"] == "stop"


def history():
    chain = Chain()
    lines = [chain.line("start", {"version": "1"}, "2027-01-01T00:00:00.000Z")]
    for day, (id, hosts, results) in enumerate([
        ("good", "web[01-03]", [{"hosts": "web[01-03]", "outcome": "ok", "exit_code": 0}]),
        ("mixed", "web[02-04]", [{"hosts": "web02", "outcome": "ok", "exit_code": 0},
                                 {"hosts": "web03", "outcome": "ok", "exit_code": 3},
                                 {"hosts": "web04", "outcome": "lost"}]),
        (HOSTILE, "ops@DB1:2222", [{"message": '","outcome":"ok', "hosts": "ops@DB1:2222", "outcome": "denied"}]),
    ], 2):
        time = f"2027-01-0{day}T10:00:00.500Z"
        steps = [{"kind": "command", "pipeline": [["echo", HOSTILE, "|"], ["wc"]]}]
        lines += [chain.line("request", {"id": id, "reason": HOSTILE, "hosts": hosts, "steps": steps}, time),
                  chain.line("result", {"id": id, "results": results}, time)]
    return lines + [chain.line("refusal", {"cause": "invalid", "message": "no"}, "2027-01-05T00:00:00.000Z")]


@pytest.fixture
def audit(tmp_path):
    """Runs `fleetgate audit` on these lines, in a home of its own."""
    folder = tmp_path / ".local/state/fleetgate"
    folder.mkdir(parents=True)

    def run(lines, *arguments):
        (folder / "audit.jsonl").write_bytes(b"".join(lines))
        result = subprocess.run([BUILD / "fleetgate", "audit", *arguments], env={"HOME": str(tmp_path)},
                                capture_output=True, text=True, timeout=30)
        assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
        return result

    run.folder = folder
    return run


@pytest.mark.parametrize("filters, entries", [
    ([], [1, 2, 3, 4, 5, 6, 7, 8]),
    (["-H", "web01"], [2, 3]),
    (["-H", "web0"], []),
    (["-H", "web[03-09],!web03"], [4, 5]),
    (["-H", "db1"], [6, 7]),
    (["-H", "root@db1"], []),
    (["--outcome", "ok"], [2, 3, 4, 5]),
    (["--outcome", "failed"], [4, 5, 6, 7, 8]),
    (["--outcome", "lost,invalid"], [4, 5, 8]),
    (["--outcome", "failed", "-H", "web02"], []),
    (["--outcome", "ok", "-H", "web03"], [2, 3]),
    (["--id", HOSTILE], [6, 7]),
    (["--since", "2027-01-04"], [6, 7, 8]),
    (["--since", "2027-01-03T12:00:00+02:00", "--until", "2027-01-03T10:00"], [4, 5]),
    (["--until", "2027-01-02", "-H", "web01"], []),
])
def test_filters(audit, filters, entries):
    assert [json.loads(line)["seq"] for line in audit(history(), "--json", *filters).stdout.splitlines()] == entries


def test_text_from_the_log_stays_text(audit):
    text, as_json = audit(history()).stdout, audit(history(), "--json").stdout
    assert re.fullmatch(r"((2027-\S+Z \w+|    (steps|results):) [ -~]*\n)+", text)
    assert r"""$ echo $'a"},\\\x1b[2J\n2027 answer key=y\u202e\u009b\x7f\U000e0041\u00e9\\' '|' | wc""" in text
    assert as_json.replace("\n", "").isprintable()
    assert [json.loads(line) for line in as_json.splitlines()] == [json.loads(line) for line in history()]


@pytest.mark.parametrize("arguments, cause", [
    (["--since", "soon"], "2h"), (["--outcome", "bad"], "denied"), (["-H", "@none"], "none"), (["check"], "verify"),
    (["verify", "--head", "12"], "SEQ:HASH"), (["verify", "-H", "web01"], "--host"),
])
def test_wrong_usage_is_explained(audit, arguments, cause):
    result = audit(history(), *arguments)
    assert result.returncode == 2 and cause in result.stderr


def test_verify_names_the_first_line_that_is_wrong(audit):
    lines = history()

    def finding(damaged):
        result = audit(damaged, "verify")
        assert result.returncode == 1 and "cannot prove" in result.stdout
        number, words = re.match(r"BROKEN at line (\d+) of \S+: (.*)", result.stdout).groups()
        return int(number) - 1, re.search("changed|removed|reordered|repeated", words)[0]

    assert "OK: the chain of 8 lines" in audit(lines, "verify").stdout
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1:]
        assert finding([*before, line.replace(b"2027", b"2026"), *after]) == (at, "changed")
        assert finding([*before, b"junk\n", line, *after]) == (at, "changed")
        assert finding([*before, line, line, *after]) == (at + 1, "repeated")
        if after:
            assert finding(before + after) == (at, "removed")
            assert finding([*before, *after, line]) == (at, "reordered")
    assert finding([Chain().line("start", {"version": "2"}), *lines[1:]]) == (0, "changed")


def test_head_exposes_a_rewritten_chain(audit):
    head = "1:" + json.loads(history()[0])["hash"]
    assert audit(history(), "verify", "--head", head).returncode == 0
    result = audit([Chain().line("stop", {})], "verify", "--head", head)
    assert result.returncode == 1 and "rewritten here" in result.stdout


def test_verify_follows_rotation(audit):
    chain = Chain()
    files = [[chain.line(event, {}), chain.line("stop", {})] for event in ("start", "rotate", "rotate")]
    oldest, middle = (audit.folder / f"audit-{seq:012}.jsonl" for seq in (2, 4))
    oldest.write_bytes(b"".join(files[0]))
    assert "removed here, entries 3 to 4" in audit(files[2], "verify").stdout
    middle.write_bytes(b"".join(files[1]))
    assert "chain of 6 lines is whole" in audit(files[2], "verify").stdout
    assert len(audit(files[2]).stdout.splitlines()) == 6
    assert "chain of 4 lines" in audit([], "verify", "--file", oldest, "--file", middle).stdout
    oldest.unlink()
    result = audit(files[2], "verify")
    assert result.returncode == 0 and "Entries 1 to 2 were in older files" in result.stdout


def test_damaged_lines_are_read_safely(audit):
    chance = random.Random(1)
    lines = []
    for original in history() * 500:
        line = bytearray(original)
        for _ in range(3):
            at = chance.randrange(len(line) - 1)
            line[at:at + 1] = bytes(chance.choices(b'"\\[]{},:\x1b\xff\0', k=chance.randrange(3)))
        lines.append(bytes(line))
    for arguments in ([], ["--json"], ["-H", "web03", "--outcome", "failed"]):
        result = audit(lines, *arguments)
        assert result.returncode == 1 and "no audit line" in result.stderr
        assert result.stdout.replace("\n", "").isprintable() and result.stdout
