"""What the console shows: C1, C6, and the help that it gives."""

import random
import re

import pytest
from lab import MARK, stdout, wait_until

PIECES = [
    "a", "rm", "-rf", "0", "O", " ", "  ", "\t", "'", '"', "\\", "\\\\", "\\n", "\\x20", "$", "$'", "`", "|", " | ",
    ">", ";", "*", "#", "~", "=", "[y]", "[a]", "ready", "sudo password", "а", "é", "e\u0301", "漢字", "שלום", "مرحبا",
    "😀", "\u00a0", "\u3000", "ｒｍ", "│", "─", "’",
]
ONLY_IN_TEXT = ["\n", "\n\n", " \n", "\r", "\0", "\x1b[2J", "\x7f", "\x9b", "\u202e", "\u200b", "\u2028", "\ufeff"]
ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
WORD = re.compile(r"\$'((?:[^'\\]|\\.)*)'|'([^']*)'|([^ ']+)")
RULE = "──"
BELL = b"\a\x1b]9;fleetgate: a prompt waits for you\a"


def unescape(text):
    assert text.isascii()
    named = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'"}
    return ESCAPE.sub(lambda m: named[m[1]] if len(m[1]) == 1 else chr(int(m[1][1:], 16)), text)


def read_pipeline(text):
    assert text.isascii() and " ".join(m[0] for m in WORD.finditer(text)) == text
    stages = [[]]
    for word in WORD.finditer(text):
        if word[0] == "|":
            stages.append([])
        else:
            stages[-1].append(unescape(word[1]) if word.lastindex == 1 else word[word.lastindex])
    return stages


def body(page):
    """The rows between the prompt's two rules."""
    rows = page.split("\n")
    top, bottom = [i for i, row in enumerate(rows) if row.startswith(RULE)]
    return rows[top + 1:bottom]


def history(console):
    return [row[11:] for row in console.lines() if re.match(r"\d\d:", row)]


def read_request(rows):
    """Read a request back by the rules in docs/console.md."""
    entries = []
    for row in rows:
        label, mark, text = row[:8].strip(), row[9:10], row[11:]
        if mark == ">":
            assert entries[-1][1].endswith("\\")
            entries[-1][1] = entries[-1][1][:-1] + text
        else:
            entries.append([label, text, mark])
    request, lines = {"env": {}}, []
    for label, text, mark in entries:
        if label == "run":
            request["pipeline"] = read_pipeline(text)
        elif label in ("env", "cwd"):
            [[word]] = read_pipeline(text)
            request["env"].update([word.split("=", 1)]) if label == "env" else request.update(cwd=word)
        elif mark == "│" and (label == "stdin" or (lines and not label)):
            lines.append(unescape(text))
    return {**request, "stdin": "\n".join(lines)}


def random_text(rng, pieces=PIECES):
    return "".join(rng.choices(pieces, k=rng.choice([0, 1, 1, 2, 3, 5, 8, 30])))


def random_request(rng):
    return {
        "pipeline": [["/usr/bin/echo", *(random_text(rng) for _ in range(rng.randint(0, 4)))]
                     for _ in range(rng.randint(1, 2))],
        "env": {name: random_text(rng) for name in rng.sample(["TZ", "TERM", "LC_NAME"], rng.randint(0, 2))},
        "cwd": "/" + random_text(rng),
        "stdin": "." + random_text(rng, PIECES + 2 * ONLY_IN_TEXT),
    }


def assert_no_forgery(console):
    """Whatever the request held, the cues and the rules are where the console put them."""
    rows = console.text().split("\n")
    assert [row for row in rows if "[y]" in row] in ([], [row for row in rows[-3:] if row.startswith("[y]")])
    assert not any("[a]" in row or "sudo password" in row for row in rows)
    assert sum(row.startswith(RULE) for row in rows) == 2
    assert console.raw.count(b"\rready") == 1


@pytest.mark.parametrize("columns", [40, 80, 250])
def test_c1_random_requests_read_back_from_the_screen(lab, columns):
    rng = random.Random(columns)
    lab.host("web01")
    console = lab.console(columns=columns, rows=250)
    for number in range(25):
        request = random_request(rng)
        client = lab.connect()
        client.send(host="web01", reason=random_text(rng) + ".", session=f"n{number}.", **request)
        screen = console.prompt(re.compile(rf"n{number}\.\n.*\[\?\] help$", re.S))
        assert read_request(body(screen)) == request
        assert_no_forgery(console)
        client.close()
        console.wait_for("No request waits")


def test_c1_what_the_pages_showed_is_what_runs(lab):
    rng = random.Random(1)
    lab.host("web01")
    console = lab.console(columns=60, rows=24)
    argv = ["/usr/bin/printf", "%s\\0", "", " ", "x" * 1500, *(random_text(rng) for _ in range(8))]
    client = lab.connect()
    job = client.send(host="web01", argv=argv)
    pages = [console.prompt("page 1/")]
    console.press("y")
    while "y" not in console.keys():
        assert b"[y]" not in console.raw
        console.press(" ")
        pages.append(console.prompt(f"page {len(pages) + 1}/"))
    console.answer("y")
    assert len(pages) > 2
    assert read_request([row for page in pages for row in body(page)])["pipeline"] == [argv]
    assert stdout(client.reply(job)).split("\0")[:-1] == argv[2:]


def test_c6_hidden_characters_are_refused_or_escaped(lab):
    lab.host("web01")
    console = lab.console()
    client = lab.connect()
    for hidden in ["\x1b", "\r", "\x7f", "\x9b", "\u202e", "\u200b", "\u2066", "\u00ad", "\U000e0041"]:
        for fields in [{"argv": ["echo", hidden]}, *({"argv": ["id"], name: "/" + hidden}
                                                     for name in ("reason", "session", "requester", "cwd"))]:
            assert client.request(host="web01", **fields)["cause"] == "invalid"
    assert not console.keys()

    text = "\x1b]0;owned\a\x1b[1A\r[y] run\nready\n\x9b2J\u202e"
    job = client.send(host="web01", steps=[{"write": {"path": "/tmp/f", "content": text}},
                                           {"argv": ["cat"], "stdin": text}])
    assert console.prompt("[y]").count("│ \\x1b]0;owned\\x07\\x1b[1A\\r\\x5by] run\n         │ ready\n") == 2
    assert_no_forgery(console)
    console.answer("y")
    assert stdout(client.reply(job)["steps"][1]) == text
    assert not re.search(rb"\x1b\]0;|\xc2\x9b|\xe2\x80\xae", console.raw)


def test_c6_a_hosts_output_stays_text_in_the_trial(lab):
    lab.hosts(2)
    console = lab.console()
    lab.connect().send(hosts=["web[01-02]"], argv=["printf", r"\033[2J\133y] run\n── Run\n"])
    console.approve(key="c")
    assert "output   │ \\x1b[2J(y) run\n         │ ── Run\n" in console.prompt("tried")
    assert_no_forgery(console)
    assert "c" not in console.keys()


def test_a_talkative_trial_still_fits_one_screen(lab):
    lab.hosts(2)
    console = lab.console(columns=80, rows=24)
    lab.connect().send(hosts=["web[01-02]"], argv=["sh", "-c", "seq 5000; printf last; echo broken >&2; exit 3"])
    console.approve(key="c")
    rows = body(console.prompt(re.compile(r"FAILED on web01: exit 3.*\[y\]", re.S)))
    assert [row[11:] for row in rows if row[9:10] == "│"] == ["...", *map(str, range(4996, 5001)), "last", "broken"]


def test_c6_a_clients_names_stay_behind_their_mark(lab):
    lab.host("web01")
    console = lab.console(columns=40)
    name = "\x1b[2J\n[y] run"
    lab.operator.run("ln", "-s", "/usr/local/bin/fleetgate", f"/tmp/{name}")
    lab.operator.spawn(f"/tmp/{name}", "run", "-H", "web01", "--reason", "x" * 16 + " host       db01 " + RULE * 20,
                       "--", "id", user="op")
    rows = body(console.prompt("[y]"))
    assert rows[1].startswith("         │ \\x1b[2J\\n(y) run")
    assert [row for row in rows if row.startswith("host")] == ["host       web01"]
    assert all(row[9] == "│" for row in rows if "db01" in row or RULE in row)
    assert_no_forgery(console)


def test_notes_explain_what_a_reader_might_miss(lab):
    web = lab.host("web01")
    web.write("/tmp/tool", "#!/bin/sh\n", 0o755, web.user)
    console = lab.console(columns=120)
    lab.start("run", "-H", "web01", "--session", "deploy", "--", "env", "bash", "-c", "id")
    screen = console.deny("bash is given inline code")
    assert re.search(r"from +client \d+, user op, pid \d+ │ fleetgate", screen)
    assert "(unverified) session deploy" in screen and "privileged commands always prompt" in screen

    client = lab.connect()
    client.send(host="web01", argv=["/tmp/tool", "/var/log/*.gz"])
    screen = console.deny("on web01 the login user can overwrite this privileged program")
    assert "no shell expands '/var/log/*.gz'" in screen
    client.send(host="web01", argv=["id"], privileged=False)
    assert "[a]" not in console.deny("policy is not unattended_eligible")
    lab.host("db01", policy={"escalation": "pkexec"})
    client.send(hosts=["web01", "db01"], argv=["id"], run_as="other")
    assert "\nuser       other\npkexec     in place of sudo on db01\n" in console.prompt("Run as another user")


def test_lines_and_ticks_leave_the_prompt_alone(lab):
    lab.host("web01", eligible=True)
    console = lab.console(columns=80, rows=24)
    granted, other = lab.connect(), lab.connect()
    granted.send(host="web01", argv=["sleep", "60"], privileged=False)
    console.grant()
    console.wait_for(re.compile(r"granted .*web01\nrunning .*sleep 60"))

    start = len(console.raw)
    job = other.send(host="web01", argv=MARK)
    before = body(console.prompt("1 grant"))
    for number in range(60):
        granted.request(host="web01", argv=["true", str(number)], privileged=False)
    console.until(lambda: re.search(r"unattended.* true 59", console.history()), "the last line")
    console.wait_for(re.compile(r"\b5\d s left"))
    assert len(re.findall(r"unattended.* true \d+", console.history())) == 60
    assert body(console.text()) == before
    assert console.raw[start:].count(b"[y]") == 1

    for _ in range(100):
        granted.send(host="web01", argv=["true"], privileged=False)
    console.send("y")
    assert other.reply(job)["status"] == "ok"
    console.wait_gone("[y]")
    assert re.search(r"approved: client \d+ as root on web01", console.history())


def test_the_bell_rings_for_each_prompt_that_finds_the_console_idle(lab):
    lab.host("web01")
    console = lab.console()
    # The second follows so closely that its bell is put off.
    for number in (1, 2):
        client = lab.connect()
        client.send(host="web01", argv=["echo", "private"])
        console.until(lambda: console.raw.count(BELL) == number, "the bell")
        client.close()
        console.wait_for("No request waits")
    assert history(console) == [f"withdrawn, the client hung up: client {number} as root on web01 │ echo private"
                                for number in (1, 2)]


def test_the_history_says_what_each_key_did(lab):
    lab.host("web01", eligible=True)
    lab.host("web02")
    console = lab.console()
    client = lab.connect()
    job = client.send(hosts=["web02", "web01"], argv=["true"], privileged=False)
    assert "first      web02" in console.approve(key="c")
    console.grant("tried")
    client.reply(job)
    console.wait_for("\ngranted    client 1 on web01")
    console.press("r")
    console.wait_for("revoked")
    job = client.send(hosts=["absent", "web01"], argv=["id"], privileged=False)
    console.prompt("left out")
    console.press("m")
    console.type_line("Message:", "not now")
    client.reply(job)
    console.wait_for("told")
    assert history(console) == [
        "approved: client 1 on web02 │ true",
        "approved: client 1 on web01 │ true",
        "granted: client 1 on web01",
        "ok on web[01-02] │ true",
        "revoked: no grant stands",
        "denied: client 1 on web01 │ id",
        "told client 1 │ not now",
    ]


def test_a_resize_wraps_the_prompt_anew(lab):
    lab.host("web01")
    console = lab.console(columns=250, rows=30)
    client = lab.connect()
    argv = ["/usr/bin/echo", *(f"word {number}" for number in range(20))]
    job = client.send(host="web01", argv=argv)
    console.prompt("[y]")
    for columns in (40, 133, 250, 80):
        console.resize(columns, 30)
        rule = "── Run as ROOT on 1 host ".ljust(columns, "─")
        # Until it is drawn anew, the emulator shows the old rows cut short, without the last word.
        screen = console.prompt(re.compile(rf"\Aready.*\n{rule}\n.*9'\n.*\[\?\] help$", re.S))
        assert read_request(body(screen))["pipeline"] == [argv]
    console.answer("y")
    assert client.reply(job)["status"] == "ok"


def test_no_colour_and_the_c_locale(lab):
    lab.host("web01")
    console = lab.console(env={"NO_COLOR": "1", "LC_ALL": "C"})
    lab.connect().send(host="web01", argv=["echo", "é"], reason="漢")
    screen = console.prompt("[y]")
    assert "ROOT" in screen and "$'\\u00e9'" in screen and "\\u6f22" in screen
    assert console.raw.isascii() and not re.search(rb"\x1b\[[\d;]*m", console.raw)


def test_one_clients_flood_cannot_starve_another(lab):
    lab.host("web01")
    console = lab.console()
    # To the router, the lab's raw connections are all one process.
    flood = [lab.connect() for _ in range(8)]
    for number in range(80):
        flood[number % 8].send(host="web01", argv=["echo", "flood"])
    console.prompt("64 waiting")
    victim = lab.start("run", "-H", "web01", "--", "echo", "victim")
    wait_until(lambda: "queue full" in console.history(), "a request of the flood to make room")
    console.deny("echo flood")
    console.approve("/usr/bin/echo victim")
    assert victim.finish().stdout == "victim\n"
