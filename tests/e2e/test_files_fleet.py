"""`fleetgate copy`, and the MCP tools read_file and edit_file."""

import hashlib
import os

import pytest

from lab import SANITIZED, wait_until

NGINX = """\
pid /run/nginx.pid;
events {}
http {
    include mime.types;
    access_log off;
    server {
        listen 127.0.0.1:8080;
        return 200 "one";
    }
}
"""
CONF = "/etc/nginx/nginx.conf"
SOURCE = "/home/op/source"


def served(host):
    return host.sh("curl -s http://127.0.0.1:8080/")


def test_nginx_is_changed_on_a_group_and_a_broken_edit_stops_at_the_first_host(lab):
    hosts = lab.hosts(3)
    for host in hosts:
        host.write(CONF, NGINX)
        host.sh("nginx </dev/null >/dev/null 2>&1")
    lab.hosts_json(groups={"web": ["web[01-03]"]})
    console, mcp = lab.console(), lab.mcp("modern")

    def call(tool, **arguments):
        started = mcp.start(tool, host="@web", privileged=True, **arguments)
        console.approve()
        return mcp.result(started)

    result = call("execute", rollout={"first": 1}, steps=[
        {"edit": {"path": CONF, "old": '"one"', "new": '"two"', "validate": ["nginx", "-tqc", "{}"]}},
        {"argv": ["nginx", "-t"]}, {"argv": ["nginx", "-s", "reload"]}])
    assert not result.is_error and "changed" in result.text
    wait_until(lambda: [served(host) for host in hosts] == ["two"] * 3)

    stamps = [host.stat(CONF).st_ctime_ns for host in hosts]
    result = call("edit_file", path=CONF, old="return", new="retrun", check=["nginx", "-t"], rollout={"first": 1})
    assert all(words in result.text for words in ("restored", 'unknown directive "retrun"', "web[02-03]", "skipped"))
    assert [host.read(CONF) for host in hosts] == [NGINX.replace("one", "two")] * 3
    assert [host.stat(CONF).st_ctime_ns == stamp for host, stamp in zip(hosts, stamps)] == [False, True, True]

    hosts[1].write(CONF, NGINX)
    result = call("read_file", path=CONF)
    assert result.text.count('"two"') >= 1 and result.text.count("access_log") == 2 and "web[01,03]" in result.text
    place = f"at offset {NGINX.index('        return')}."
    assert f"in line 8, {place}" in result.text and f"web01 {place}" in call("read_file", path=CONF, offset=20).text

    result = call("edit_file", path=CONF, content=NGINX)
    assert not result.is_error and "already so" in result.text and "changed" in result.text.replace("unchanged", "")


def test_mcp_pages_a_large_file_and_copies_a_source_under_a_grant(lab):
    host = lab.host("web01", eligible=True)
    text = "".join(f"line {number:07}\n" for number in range(200_000))
    lab.operator.write(SOURCE, text, owner="op")
    console, mcp = lab.console(), lab.mcp("sdk")
    call = mcp.start("edit_file", host="web01", path="/home/ops/log", source=SOURCE)
    assert hashlib.sha256(text.encode()).hexdigest() in console.grant()
    assert "created" in mcp.result(call).text and host.read("/home/ops/log") == text

    first = mcp.call("read_file", host="web01", path="/home/ops/log").text
    assert "line 0000000" in first and "offset" in first and len(first) < 100_000
    page = mcp.call("read_file", host="web01", path="/home/ops/log", offset=13 * 150_000, length=13).text
    assert "line 0150000" in page and "line 0150001" not in page
    missing = mcp.call("read_file", host="web01", path="/home/ops/none")
    assert missing.is_error and "no such file" in missing.text


def test_files_that_differ_only_in_what_is_not_kept_do_not_fold(lab):
    hosts = lab.hosts(3)
    for host in hosts:
        host.sh("truncate -s 17M /srv/image")
    hosts[1].sh("printf x | dd of=/srv/image bs=1K seek=8704 conv=notrunc")
    console, client = lab.console(), lab.connect()
    job = client.send(hosts=["web[01-03]"], steps=[{"read": {"path": "/srv/image"}}], reply={"fold": 100})
    console.approve()
    assert [group["hosts"] for group in client.reply(job)["groups"]] == ["web[01,03]", "web02"]


def test_copy_to_several_hosts(lab):
    hosts = lab.hosts(3)
    content = os.urandom(1_000_001) * 30
    lab.operator.write(SOURCE, content, owner="op")
    hosts[1].write("/srv/source", content, 0o755)
    hosts[2].write("/srv/source", content[:-1] + bytes([content[-1] ^ 1]))
    console = lab.console()
    copy = lab.start("copy", "--json", "--mode", "0755", "--check", "test -x {}", "source", "web[01-03]:/srv/")
    prompt = console.approve()
    assert all(words in prompt for words in (SOURCE, "30000030 bytes", hashlib.sha256(content).hexdigest()))
    result = copy.finish()
    assert result.returncode == 0
    assert [result.json()["results"][host.name]["steps"][0]["file"]["state"] for host in hosts] == [
        "created", "unchanged", "changed"]
    assert all(host.read_bytes("/srv/source") == content and host.listdir("/srv") == ["source"] for host in hosts)
    assert SANITIZED or console.memory_mib("VmHWM") < 64

    lab.operator.write(SOURCE, "", owner="op")
    copy = lab.start("copy", SOURCE, "web[01-03]:/srv/source")
    console.approve()
    result = copy.finish()
    assert result.returncode == 0 and result.stdout.count("changed") == 1
    assert [host.read("/srv/source") for host in hosts] == [""] * 3


def test_c1_a_source_that_changes_after_the_prompt_does_not_land(lab):
    host, console = lab.host("web01"), lab.console()
    for change, lands, cause in [("echo evil > source", "old\n", "digest"), ("echo x > source", "old\n", "changed"),
                                 ("echo more >> source", "good\n", ""),
                                 ("rm source; echo evil > source", "good\n", "")]:
        host.write("/srv/file", "old\n")
        lab.operator.write(SOURCE, "good\n", owner="op")
        copy = lab.start("copy", SOURCE, "web01:/srv/file")
        console.prompt()
        lab.operator.sh(change, user="op", cwd="/home/op")
        console.approve()
        result = copy.finish()
        assert (result.returncode, host.read("/srv/file")) == (1 if cause else 0, lands)
        assert cause in result.stdout + result.stderr and host.listdir("/srv") == ["file"]


def test_c7_a_client_cannot_send_what_it_cannot_read(lab):
    lab.host("web01")
    lab.operator.write(SOURCE, "private\n", 0o600, "op")
    lab.console(client=True)
    for source, cause in [(SOURCE, "Permission denied"), ("/etc", "not a regular file"), ("/none", "No such file")]:
        result = lab.fleetgate("copy", source, "web01:/srv/file", user="agent")
        assert result.returncode in (2, 125) and cause in result.stderr
    named = {"name": SOURCE, "size": 8, "sha256": hashlib.sha256(b"private\n").hexdigest()}
    for source in (named, SOURCE):
        reply = lab.connect("agent").request(host="web01", steps=[{"write": {"path": "/srv/file", "source": source}}])
        assert reply["cause"] == "invalid"


@pytest.mark.parametrize("mishap", ["link", "gate", "disk"])
def test_a_broken_copy_leaves_the_old_file_and_nothing_else(lab, mishap):
    host, console = lab.host("web01"), lab.console()
    lab.operator.sh("truncate -s 40M source", user="op", cwd="/home/op")
    if mishap == "disk":
        host.sh("mount -t tmpfs -o size=2m small /srv")
    else:  # A disk that stalls after the first megabyte, so that the copy cannot be over too soon.
        host.sh("cp /usr/bin/dd /usr/bin/dd.real")
        host.write("/usr/bin/dd", "#!/bin/sh\nhead -c 1000000 >/dev/null; touch /tmp/paused\n"
                   'while [ -e /tmp/paused ]; do sleep 0.05; done; exec dd.real "$@"\n', 0o755)
    host.write("/srv/file", "old\n")
    copy = lab.terminal("fleetgate", "copy", SOURCE, "web01:/srv/file")
    console.approve()
    if mishap != "disk":
        wait_until(lambda: host.exists("/tmp/paused"))
        copy.wait_for("41.9 MB")
        if mishap == "link":
            host.cut()
        else:
            host.kill(*host.pids("fleetgated"))
        wait_until(lambda: host.logins() == 2)
        host.remove("/tmp/paused")
    assert copy.wait_exit() == (123 if mishap == "gate" else 1)
    assert {"link": "link was lost", "gate": "not known", "disk": "No space left"}[mishap] in copy.text()
    wait_until(lambda: host.listdir("/srv") == ["file"])
    assert host.read("/srv/file") == "old\n"
