"""The steps read, write and edit, through the socket."""

import base64
import hashlib
import json
import os
import stat

import pytest

from lab import exit_code, stderr, stdout, wait_until

PAUSE = ["sh", "-c", "touch /tmp/paused; while [ -e /tmp/paused ]; do sleep 0.05; done"]


def read(path, **fields):
    return {"read": {"path": path, **fields}}


def write(path, content="new\n", **fields):
    return {"write": {"path": path, "content": content, **fields}}


def edit(path, old="old", new="new", **fields):
    return {"edit": {"path": path, "old": old, "new": new, **fields}}


def states(results):
    return [result["file"]["state"] for result in results]


def mode(host, path):
    return stat.S_IMODE(host.stat(path).st_mode)


class Site:
    def __init__(self, lab, **options):
        self.host = lab.host("web01", **options)
        self.console = lab.console(rows=400)
        self.client = lab.connect()
        self.prompt = ""

    def start(self, *steps, **fields):
        job = self.client.send(host="web01", steps=[{**step, "keep_going": True} for step in steps], **fields)
        self.prompt = self.console.approve()
        return job

    def run(self, *steps, **fields):
        """Every step's result, for one approval."""
        reply = self.client.reply(self.start(*steps, **fields), timeout=120)
        assert len(reply.get("steps", ())) == len(steps), reply
        assert self.leftovers() == ""
        return reply["steps"]

    def refuses(self, *cases, **fields):
        for (step, cause), result in zip(cases, self.run(*(step for step, _ in cases), **fields)):
            assert (exit_code(result), result["file"]["state"], stdout(result)) == (1, "failed", ""), (step, result)
            assert cause in result["message"], (step, result)

    def leftovers(self):
        return self.host.sh("find /srv /home /tmp /etc/sudoers.d -name '.fleetgate-*'")


@pytest.fixture
def site(lab):
    return Site(lab)


def test_files_are_created_changed_or_already_so(lab, site):
    host = site.host
    odd = "/srv/-a 'b' $(c) * é"
    host.write("/srv/bytes", b"\xff\x00one\r\nold\r\nend\x80")
    results = site.run(
        write(odd, "a\x00b"), write(odd, "a\x00b"), write(odd, "a\x00c"), write("/srv/empty", ""),
        write("/srv/empty", ""), edit("/srv/bytes"), edit("/srv/bytes", "new", "new"),
        write("/srv/own", mode="0640", owner="other:ops"), write("/srv/own", mode="0640", owner="other:ops"),
        write("/srv/own", mode="0600"), write("/srv/" + "n" * 255, validate=["test", "-s", "{}"]),
        {**write("/home/ops/mine"), "privileged": False}, {**write("/home/other/theirs"), "run_as": "other"})
    assert states(results) == ["created", "unchanged", "changed", "created", "unchanged", "changed", "unchanged",
                               "created", "unchanged", "changed", "created", "created", "created"]
    assert {exit_code(result) for result in results} == {0}
    assert results[0]["file"] == {"state": "created", "path": odd, "size": 3}
    assert host.read_bytes(odd) == b"a\x00c"
    assert host.read_bytes("/srv/bytes") == b"\xff\x00one\r\nnew\r\nend\x80"
    assert host.sh("stat -c '%a %U:%G' /srv/empty /srv/own /home/ops/mine /home/other/theirs").splitlines() == [
        "644 root:root", "600 other:ops", "644 ops:ops", "644 other:other"]
    assert not [line for line in host.syslog if "COMMAND=" in line and "COMMAND=/bin/sh -s" not in line
                and "COMMAND=/usr/bin/test" not in line]

    log = json.dumps(wait_until(lambda: [line for line in lab.audit() if "files" in json.dumps(line)] and lab.audit()))
    assert hashlib.sha256(b"a\x00b").hexdigest() in log and "/srv/bytes" in log
    assert "u0000" not in log


def test_owner_mode_acl_and_attributes_are_kept(site):
    host = site.host
    host.sh("""cd /srv; mkdir inherits; for f in rich inherits/plain setuid given twice; do echo old > $f; done
        chown other:ops rich setuid given; chmod 640 rich; setfacl -m u:ops:rw rich; setfattr -n user.a -v b rich
        setfacl -d -m u:other:rw inherits; chmod 6755 setuid given; ln twice again
        setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= setuid; touch -d 2001-01-01 rich""")
    kept = "cd /srv; set rich inherits/plain setuid; stat -c '%A %U:%G' $@; getfacl $@; getfattr -d -m - $@"
    before, inode = host.sh(kept), host.stat("/srv/rich").st_ino
    results = site.run(edit("/srv/rich"), write("/srv/inherits/plain"), write("/srv/setuid"),
                       write("/srv/given", owner="root"), edit("/srv/twice"))
    assert states(results) == ["changed"] * 5
    assert host.sh(kept) == before and "user.a" in before and "security.capability" in before
    assert host.stat("/srv/rich").st_ino != inode and host.stat("/srv/rich").st_mtime > 1.1e9
    assert mode(host, "/srv/given") == 0o755
    assert "hard links keep the old" in results[4]["message"]


def test_a_group_that_the_login_user_is_not_in_is_kept_or_given_up_by_name(site):
    site.host.sh("cd /home/ops; for f in a b c; do echo old > $f; chown ops:adm $f; done")
    kept, given_up, by_root = site.run(edit("/home/ops/a"), edit("/home/ops/b", owner=":ops"),
                                       {**edit("/home/ops/c", owner="other"), "privileged": True}, privileged=False)
    assert states([kept, given_up, by_root]) == ["failed", "changed", "changed"] and "ops:adm" in kept["message"]
    assert site.host.sh("cd /home/ops; stat -c %U:%G a b c").split() == ["ops:adm", "ops:ops", "other:adm"]


def test_a_link_stays_a_link(site):
    host = site.host
    host.sh("""cd /srv; mkdir -p real/deep; echo old > real/file; ln -s real/deep down; ln -s down/../file link
        ln -s /srv/link /tmp/link; ln -s real/later dangling""")
    host.sh("echo old > file; ln -s file link", user="ops", cwd="/home/ops")
    results = site.run(edit("/tmp/link"), read("/srv/link"), write("/srv/dangling"),
                       {**edit("/home/ops/link"), "privileged": False})
    assert [result["file"]["path"] for result in results] == [
        "/srv/real/file", "/srv/real/file", "/srv/real/later", "/home/ops/file"]
    assert host.sh("cat /srv/real/file /srv/real/later /home/ops/file") == "new\n" * 3
    host.sh("test -L /srv/link -a -L /tmp/link -a -L /srv/dangling -a -L /home/ops/link")


def test_g1_a_link_that_another_account_controls_steers_nothing(site):
    host = site.host
    host.sh("""cd /srv; mkdir -m 700 vault; echo old > vault/key; mkdir -m 777 open; mkdir acl
        setfacl -m u:other:rwx acl; for d in open acl /home/other; do ln -s /srv/vault/key $d/roots; done
        ln -s /home/ops/file hop; ln vault/key /home/other/hard; ln -s /srv/vault /home/ops/folder""")
    host.sh("ln -s /srv/vault/key file; ln -s /srv/vault/key /tmp/link; ln -s /srv/vault/new absent",
            user="ops", cwd="/home/ops")
    paths = ["/home/ops/file", "/home/ops/folder/key", "/tmp/link", "/srv/open/roots", "/srv/acl/roots",
             "/home/other/roots", "/srv/hop", "/home/other/hard"]
    site.refuses(*((step(path), "less privileged account") for path in paths for step in (read, write)),
                 (write("/home/ops/absent"), "less privileged account"),
                 ({**edit("/tmp/link"), "run_as": "other"}, "less privileged account"))
    assert host.listdir("/srv/vault") == ["key"] and host.read("/srv/vault/key") == "old\n"


SWAPPER = """
import ctypes, os, sys, time
exchange = ctypes.CDLL(None).renameat2
while not os.path.exists("/tmp/enough"):
    exchange(-100, sys.argv[1].encode(), -100, sys.argv[2].encode(), 2)
    time.sleep(0.0007)
"""


@pytest.mark.parametrize("swapped, target", [("folder", "/srv/vault"), ("folder/key", "/srv/vault/key")])
def test_g1_a_link_that_comes_and_goes_steers_nothing(site, swapped, target):
    host = site.host
    host.write("/srv/vault/key", "old and private\n", 0o600)
    host.sh(f"mkdir folder; echo old > folder/key; ln -s {target} link", user="other", cwd="/home/other")
    swapper = host.spawn("python3", "-c", SWAPPER, swapped, "link", user="other", cwd="/home/other")
    path = "/home/other/folder/key"
    steps = [read(path), write(path, owner="other", mode="0666", validate=["cat", "{}"], check=["cat", "{}"])]
    results = site.client.reply(site.start(*(steps[:1] * 3 + steps[1:]) * 10), timeout=120)["steps"]
    host.write("/tmp/enough", "")
    assert swapper.finish().returncode == 0
    assert "failed" in states(results) and site.leftovers() == ""
    assert "private" not in "".join(stdout(result) for result in results)
    assert host.sh("ls -A /srv/vault; stat -c '%a %U' /srv/vault/key; cat /srv/vault/key") == (
        "key\n600 root\nold and private\n")


def test_bad_input_names_its_cause_and_changes_nothing(site):
    host = site.host
    host.sh("""cd /srv; printf 'old\\nnew\\nold aaa\\n' > twice; printf 'a\\r\\nb\\r\\n' > crlf; mkfifo fifo
        ln -s loop loop; mkdir ro full closed; chmod 700 closed; truncate -s 65M huge; touch secret; chmod 600 secret
        mount -t tmpfs -o size=64k full full; echo old > full/file; echo old > ro/file; mount -o bind,ro ro ro
        echo old > /home/ops/roots""")
    site.refuses(
        (edit("/srv/twice", "absent", "x"), "not found"), (edit("/srv/twice"), "more than once, in lines 1 and 3"),
        (edit("/srv/twice", "aa"), "more than once"), (edit("/srv/twice", "gone"), "may have been made before"),
        (edit("/srv/crlf", "a\nb"), r"end with \r\n"), (edit("/srv/huge"), "64 MiB"),
        *((step(path), cause) for step in (read, write) for path, cause in [
            ("/srv", "is a directory"), ("/", "is a directory"), ("/dev/null", "character special"),
            ("/srv/fifo", "is a fifo"), ("/srv/no/file", "/srv/no does not exist"), ("/srv/loop", "loop"),
            ("/srv/twice/", "not a directory")]),
        (write("/proc/1/root/srv/twice"), "into a process"), (write("/proc/sys/kernel/hostname"), "sysctl"),
        (read("/srv/none"), "no such file"), (edit("/srv/none"), "no such file"),
        (write("/srv/ro/file"), "Read-only file system"), (write("/srv/full/file", "x" * 70_000), "No space left"),
        (write("/srv/twice", owner="nobody-here"), "no such user"), (write("/srv/" + "n" * 256), "too long"),
        *(({**step, "privileged": False}, "send it as privileged") for step in [
            read("/srv/secret"), read("/srv/closed/file"), read("/srv/closed/a/b"), write("/srv/twice"),
            edit("/home/ops/roots"), write("/home/ops/new", owner="root")]))
    assert host.sh("cd /srv; cat twice ro/file full/file /home/ops/roots") == "old\nnew\nold aaa\n" + "old\n" * 3
    assert not host.exists("/home/ops/new")


def test_validate_and_check(site):
    host = site.host
    host.sh("cd /srv; for f in a.conf b c; do echo old > $f; done; chown other b; setfattr -n user.a -v b b")
    before = host.stat("/srv/b")
    results = site.run(
        edit("/srv/a.conf", validate=["sh", "-c", "cat {} /srv/a.conf; basename {}; echo bad {} >&2; exit 3"]),
        edit("/srv/b", check=["sh", "-c", "cat /srv/b; exit 4"], mode="0600"),
        write("/srv/fresh", check=["false"]),
        edit("/srv/c", validate=["grep", "new", "{}"], check=["grep", "new", "{}"]),
        {**write("/home/ops/d", check=["grep", "NoNewPrivs", "/proc/self/status"]), "privileged": False},
        write("/etc/sudoers.d/login", "nonsense\n", validate=["visudo", "-cf", "{}"]))
    assert states(results) == ["failed", "restored", "restored", "changed", "created", "failed"]
    assert [exit_code(result) for result in results] == [1, 1, 1, 0, 0, 1]
    assert stdout(results[0]).startswith("new\nold\n") and stdout(results[0]).endswith(".a.conf\n")
    assert (stderr(results[0]), results[0]["message"]) == ("bad /srv/a.conf\n", "validate failed with exit code 3")
    assert (stdout(results[1]), results[1]["message"]) == (
        "new\n", "check failed with exit code 4; the old file was restored")
    assert stdout(results[4]).split() == ["NoNewPrivs:", "1"]
    assert host.sh("cd /srv; cat a.conf b c") == "old\nold\nnew\n" and not host.exists("/srv/fresh")
    after = host.stat("/srv/b")
    assert [after[field] for field in (stat.ST_INO, stat.ST_MODE, stat.ST_UID, stat.ST_NLINK)] == [
        before[field] for field in (stat.ST_INO, stat.ST_MODE, stat.ST_UID, stat.ST_NLINK)]


@pytest.mark.parametrize("trial", ["validate", "check"])
def test_a_cancel_or_a_killed_gate_leaves_the_old_file(site, trial):
    host = site.host
    host.write("/srv/file", "old\n")
    job = site.start(edit("/srv/file", **{trial: PAUSE}))
    wait_until(lambda: host.exists("/tmp/paused"))
    assert host.read("/srv/file") == ("new\n" if trial == "check" else "old\n")
    site.client.send(action="cancel", job=job)
    assert site.client.reply(job)["cause"] == "killed"
    assert (host.read("/srv/file"), site.leftovers()) == ("old\n", "")

    host.remove("/tmp/paused")
    site.start(edit("/srv/file", **{trial: PAUSE}))
    wait_until(lambda: host.exists("/tmp/paused"))
    host.kill(*host.pids("fleetgated"))
    wait_until(lambda: host.listdir("/srv") == ["file"])
    assert host.read("/srv/file") == "old\n"


def test_no_edit_loses_another_change(site):
    host = site.host
    host.write("/srv/file", "one two\n")
    first = site.start(edit("/srv/file", "one", "1", validate=PAUSE))
    wait_until(lambda: host.exists("/tmp/paused"))
    second = site.start(edit("/srv/file", "two", "2"))
    wait_until(lambda: host.pids("flock"))
    host.remove("/tmp/paused")
    assert [states(site.client.reply(job)["steps"]) for job in (first, second)] == [["changed"]] * 2
    assert host.read("/srv/file") == "1 2\n"

    site.refuses((edit("/srv/file", "1", "one", validate=["sh", "-c", "echo 3 >> /srv/file"]), "something else"))
    assert host.read("/srv/file") == "1 2\n3\n"


def test_no_change_is_made_on_top_of_one_that_may_be_undone(site):
    host = site.host
    host.sh("mkdir /srv/elsewhere; echo one two | tee /srv/file /srv/elsewhere/locked")
    host.spawn("flock", "/srv/elsewhere/locked", "sleep", "300", user="other")
    first = site.start(edit("/srv/file", "one", "1", check=[*PAUSE[:2], f"{PAUSE[2]}; false"]))
    wait_until(lambda: host.exists("/tmp/paused"))
    jobs = [site.start(edit(path, "two", "2")) for path in ("/srv/file", "/srv/elsewhere/locked")]
    [second], [unrelated] = (site.client.reply(job)["steps"] for job in jobs)
    assert states([second, unrelated]) == ["failed", "changed"] and "waits for its check" in second["message"]
    host.remove("/tmp/paused")
    assert states(site.client.reply(first)["steps"]) == ["restored"] and host.read("/srv/file") == "one two\n"


def test_read_pages(site):
    content = os.urandom(700_000)
    site.host.write("/srv/large", content)
    whole, page, rest, past, mounts = site.run(
        read("/srv/large"), read("/srv/large", offset=300_001, length=5), read("/srv/large", offset=699_990, length=50),
        read("/srv/large", offset=800_000), read("/proc/mounts"))
    assert [base64.b64decode(result["stdout"]) for result in (whole, page, rest, past)] == [
        content, content[300_001:300_006], content[699_990:], b""]
    assert {result["file"]["size"] for result in (whole, page, rest, past)} == {700_000}
    assert "overlay" in stdout(mounts) and mounts["file"]["size"] == len(stdout(mounts))


def test_c4_policy_files_are_refused_however_they_are_named(lab):
    site = Site(lab, eligible=True)
    host, own = site.host, "/home/ops/.config/fleetgate/hosts.json"
    policy = host.read(own)
    for step in [write(own), read("/etc//fleetgate/./allowlist"), edit("/srv/../etc/fleetgate/hosts.json"),
                 write("/home/other/.config/fleetgate/hosts.json")]:
        reply = site.client.request(host="web01", steps=[{"argv": ["true"]}, step])
        assert reply["cause"] == "refused" and "policy files" in reply["message"]

    host.sh(f"""mkdir /etc/fleetgate /srv/bound; ln -s /srv/list /etc/fleetgate/allowlist; cd /srv
        mount --bind /etc/fleetgate bound; ln -s /etc/fleetgate etc; ln -s {own} soft; ln {own} hard""")
    host.sh(f"ln -s {own} soft; ln -s .config/fleetgate folder", user="ops", cwd="/home/ops")
    site.refuses(
        *((write(f"/srv/{name}"), "policy files") for name in
          ["soft", "hard", "list", "etc/allowlist", "etc/hosts.json", "bound/hosts.json"]),
        (read("/srv/hard"), "policy files"),
        *(({**edit(f"/home/ops/{name}", "true", "false"), "privileged": False}, "policy files") for name in
          ["soft", "folder/hosts.json"]))
    assert host.read(own) == policy and host.listdir("/etc/fleetgate") == ["allowlist"]
    assert not host.exists("/srv/list")


def test_c4_this_machine_protects_the_file_that_config_names(lab):
    lab.operator.write("/home/op/fleet.json", "{}", owner="op")
    lab.operator.write("/srv/file", "old\n")
    console, client = lab.console("--config", "/home/op/fleet.json"), lab.connect()
    job = client.send(steps=[edit("/srv/file"), write("/home/op/fleet.json")])
    console.approve()
    changed, refused = client.reply(job)["steps"]
    assert changed["file"]["state"] == "changed" and "policy files" in refused["message"]
    assert lab.operator.read("/home/op/fleet.json") == "{}"


def test_c1_the_prompt_shows_the_change_and_nothing_is_read_before_the_key(site):
    host = site.host
    host.write("/srv/file", "same\n\tkey = 1 \n")
    host.sh("touch -a -d 2001-01-01 /srv/file")
    job = site.client.send(host="web01", steps=[
        edit("/srv/file", "same\n\tkey = 1 \n", "same\n key = 1\r\n"),
        write("/srv/none/file", "first\n\x1b[2Jsecond", validate=["true"])])
    lines = [line.strip() for line in site.console.prompt().splitlines()]
    assert {"│ same", r"- \tkey = 1\x20", r"+  key = 1\r", r"│ \x1b[2Jsecond"} <= set(lines)
    assert any("validate has no {}" in line for line in lines)
    screen = site.console.screen
    colours = {row[0]: screen.buffer[number][screen.display[number].index("key")].fg
               for number, row in enumerate(map(str.strip, screen.display)) if "key = 1" in row}
    assert colours == {"-": "red", "+": "green"}
    site.console.deny()
    assert site.client.reply(job)["status"] == "denied"
    assert host.stat("/srv/file").st_atime < 1e9 and not any("sudo" in line for line in host.syslog)


def test_g1_a_tool_that_the_login_user_can_write_is_not_run_as_root(site):
    site.host.sh("chown ops /usr/bin/mv")
    reply = site.client.reply(site.start(write("/srv/file")))
    assert reply["cause"] == "not_started" and "/usr/bin/mv" in reply["message"]


def test_the_new_file_is_on_disk_before_the_swap_and_its_name_before_the_reply(site):
    for tool in ("sync", "mv"):
        site.host.sh(f"cp /usr/bin/{tool} /opt")
        site.host.write(f"/usr/bin/{tool}", f'#!/bin/sh\necho {tool} $(realpath -- "$1") >> /tmp/calls\n'
                                            f'exec /opt/{tool} "$@"\n', 0o755)
    site.run(write("/srv/file"))
    first, second, third = site.host.read("/tmp/calls").splitlines()
    assert first.startswith("sync /srv/") and first.endswith(".new")
    assert second.startswith("mv ") and third == "sync /srv"


def test_a_sudo_password_is_asked_for_once_and_bash_serves_as_sh(lab):
    site = Site(lab, password="letmein")
    site.host.sh("ln -sf bash /usr/bin/sh; echo old > /srv/file")
    job = site.start(edit("/srv/file", validate=["test", "-s", "{}"], check=["true"]), write("/home/other/file"),
                     edit("/srv/file", "new", "bad", check=["false"]), read("/srv/file"))
    site.console.type_line("sudo password", "letmein")
    results = site.client.reply(job)["steps"]
    assert states(results) == ["changed", "created", "restored", "read"] and stdout(results[3]) == "new\n"


def test_a_sudoers_rule_without_the_shell_refuses_the_step(lab):
    site = Site(lab, sudoers="ops ALL=(ALL) NOPASSWD: /usr/bin/id\nDefaults !authenticate")
    reply = site.client.reply(site.start(write("/srv/file")))
    assert reply["cause"] == "not_started" and "/bin/sh" in reply["message"]


def test_c14_the_secret_reaches_the_file_and_nothing_else(lab, site):
    host, secret = site.host, "s3cr3t-'$(x)\\t0ken"
    host.write("/srv/conf", "token=old\n# {{secret}}\n", 0o640)
    job = site.start(write("/srv/token", "{{secret}} {{secret}}\n", validate=PAUSE, check=["cat", "{}"]),
                     edit("/srv/conf", "old", "{{secret}}"), read("/srv/conf"), secret={"label": "API token"})
    assert "{{secret}} {{secret}}" in site.prompt
    site.console.type_line("secret", secret)
    wait_until(lambda: host.exists("/tmp/paused"))
    seen = host.run("sh", "-c", "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ").output
    host.remove("/tmp/paused")
    results = site.client.reply(job)["steps"]
    assert states(results) == ["created", "changed", "read"]
    assert host.read("/srv/token") == f"{secret} {secret}\n"
    assert host.read("/srv/conf") == f"token={secret}\n# {{{{secret}}}}\n"
    assert (mode(host, "/srv/token"), mode(host, "/srv/conf")) == (0o600, 0o640)
    assert b"/srv/token" in seen and stdout(results[2]).startswith("token=")
    assert "s3cr3t" not in f"{seen} {[stdout(r) for r in results]} {results} {host.syslog} {lab.audit()}"
    assert b"s3cr3t" not in site.console.raw

    assert states(site.run(write("/srv/plain", "{{secret}}"))) == ["created"]
    assert (host.read("/srv/plain"), mode(host, "/srv/plain")) == ("{{secret}}", 0o644)
