"""A secret's way from the console to a command, here and on the fleet."""

import hashlib
import http.server
import re
import stat
import threading
import urllib.parse

from lab import MARK, exit_code, stderr, stdout, wait_until

BROKER = "/usr/local/libexec/fleetgate-broker"
ALLOWLIST = "/etc/fleetgate/allowlist"
SECRET = "corr3ct h0rse/+&é\\'$(x)"
LABEL = {"label": "Token"}
ON_FD = {"label": "Token", "fd": True}
DIGEST = hashlib.sha256(f"{SECRET}\n".encode()).hexdigest()
WARNING = "may show the agent"


def give(console, text="", secret=SECRET):
    """Approves the prompt, types the secret, and returns the prompt."""
    shown = console.approve(text)
    assert "sudo password" not in console.wait_for("Type the secret")
    console.type_line("Type the secret", secret)
    return shown


def traces(machine):
    """The files, logs and command lines that hold the secret."""
    found = machine.run("sh", "-c", "grep -rlsF -f - /home /root /tmp /run /var/log /var/lib/fleetgate "
                        "/proc/[0-9]*/cmdline /proc/[0-9]*/environ", input=SECRET).stdout
    return found.split() + [line for line in machine.syslog if SECRET in line]


def is_red(console, text):
    row = next(y for y, line in enumerate(console.lines()) if text in line)
    return any("red" in cell.fg + cell.bg for cell in console.screen.buffer[row].values())


def test_keepassxc_lists_without_a_warning_but_does_not_show(lab):
    desk = lab.operator
    desk.allow_broker("op")
    desk.write(ALLOWLIST, "/bin/keepassxc-cli ls <db>\n")
    desk.sh("mkdir vault; keepassxc-cli db-create -q -p -t 100 vault/main.kdbx", user="op", input=f"{SECRET}\n" * 2)
    desk.sh("keepassxc-cli add -q vault/main.kdbx mail", user="op", input=f"{SECRET}\n")
    console = lab.console()

    def start(*words):
        return lab.start("secret-run", "--label", "Vault password", "--", "keepassxc-cli", *words,
                         cwd="/home/op/vault")

    run = start("ls", "main.kdbx")
    shown = give(console, "/usr/bin/keepassxc-cli ls main.kdbx")
    assert "with a secret" in shown and "(unverified) Vault password" in shown and "/home/op/vault" in shown
    assert "is on the host's allowlist" in shown and WARNING not in shown and "[a]" not in shown
    listed = run.finish()
    assert (listed.returncode, listed.stdout) == (0, "mail\n")

    run = start("ls", "main.kdbx")
    give(console, "keepassxc-cli ls", "mistyped")
    assert run.finish().returncode == 1

    run = start("show", "-s", "main.kdbx", "mail")
    console.prompt(WARNING)
    assert is_red(console, WARNING)
    console.deny()
    assert run.finish().returncode == 125
    assert SECRET.encode() not in console.raw and traces(desk) == []
    desk.write("/tmp/planted", SECRET)
    assert traces(desk) == ["/tmp/planted"]


def test_curl_sends_a_header_that_its_own_trace_does_not_show(lab):
    desk = lab.operator
    desk.allow_broker("op")
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers["Authorization"], self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    console = lab.console(client=True)
    header = "Authorization: Bearer 9f8e7d6c"
    with desk.call(lambda: http.server.HTTPServer(("127.0.0.1", 0), Handler)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for flags, source, body in (([], "@-", "a=1"), (["--fd", "--stdin", "a=1"], "@/dev/fd/3", "@-")):
            run = lab.start("secret-run", "--label", "Header", *flags, "--", "curl", "-qsv", "-d", body, "-H", source,
                            f"http://127.0.0.1:{server.server_port}/", user="agent", cwd="/tmp")
            give(console, source, header)
            result = run.finish()
            assert result.returncode == 0 and "> [secret]" in result.stderr and "9f8e7d6c" not in result.stderr
        server.shutdown()
    assert received == [("Bearer 9f8e7d6c", b"a=1")] * 2


def test_c14_one_secret_reaches_each_host_and_no_grant_covers_it(lab):
    hosts = lab.hosts(2, broker=True, eligible=True)
    lab.host("web03", eligible=True)
    hosts[0].write(ALLOWLIST, "/usr/bin/sha256sum\n")
    console = lab.console()
    client = lab.connect()
    job = client.send(hosts=["web[01-03]"], argv=["true"], privileged=False)
    console.grant()
    client.reply(job)

    job = client.send(hosts=["web[01-03]"], argv=["sha256sum"], privileged=False, secret=LABEL)
    shown = give(console, "sha256sum")
    assert "not on the allowlist of web02:" in shown and re.search(r"web03.*\s.*broker", shown) and "[a]" not in shown
    results = client.reply(job)["results"]
    assert [stdout(results[host.name]).split()[0] for host in hosts] == [DIGEST] * 2
    assert results["web03"]["cause"] == "refused" and "deploy HOST --broker" in results["web03"]["message"]

    for unlisted in ({"pipeline": [["sha256sum"], ["cat"]]}, {"argv": ["sha256sum"], "env": {"HOME": "/tmp"}},
                     {"argv": ["sha256sum"], "run_as": "other"}):
        job = client.send(host="web01", secret=LABEL, **unlisted)
        assert WARNING in console.deny("sha256sum")
        client.reply(job)
    assert [traces(machine) for machine in (lab.operator, *hosts)] == [[]] * 3


def test_privileged_commands_need_no_broker(lab):
    web = lab.host("web01", password="letmein")
    lab.host("asroot", user="root")
    console = lab.console()
    client = lab.connect()

    job = client.send(hosts=["web01", "asroot"], argv=["sh", "-c", "id -u; sha256sum"], secret=LABEL)
    give(console, "sha256sum")
    console.type_line("sudo password", "letmein")
    assert [stdout(result) for result in client.reply(job)["results"].values()] == [f"0\n{DIGEST}  -\n"] * 2

    both = ["sh", "-c", "id -un; sha256sum /dev/fd/3; cat; env | grep -c 'h[0]rse'; exit 7"]
    for host, fields, user in (("web01", {}, "root"), ("web01", {"run_as": "other", "stdin": "a\nb\n"}, "other"),
                               ("asroot", {"privileged": False}, "root")):
        job = client.send(host=host, argv=both, secret=ON_FD, **fields)
        give(console, "goes to /dev/fd/3")
        reply = client.reply(job)
        assert stdout(reply) == f"{user}\n{DIGEST}  /dev/fd/3\n{fields.get('stdin', '')}0\n" and exit_code(reply) == 7

    own = client.request(host="web01", argv=["cat"], run_as="ops", secret=LABEL)
    assert own["cause"] == "refused" and '"privileged": false' in own["message"]
    assert traces(web) == []


def test_a_brokered_command_is_like_any_other(lab):
    web = lab.host("web01", sudo="none", broker=True)
    console = lab.console()
    client = lab.connect()
    text = "x" * 99 + "\n"
    job = client.send(host="web01", privileged=False, secret=ON_FD, cwd="/tmp", env={"TZ": "UTC", "LANG": "C"}, steps=[
        {"argv": ["sh", "-c", "cat; test -e /dev/fd/3 || echo none"]},
        {"pipeline": [["sh", "-c", "echo $PWD $TZ $LANG $USER; sha256sum </dev/fd/3; cat; echo note >&2"], ["tac"]],
         "stdin": text, "takes_secret": True}])
    give(console)
    before, taker = client.reply(job)["steps"]
    assert stdout(before) == "none\n"
    assert (stdout(taker), stderr(taker)) == (f"{text}{DIGEST}  -\n/tmp UTC C ops\n", "note\n")

    job = client.send(host="web01", privileged=False, secret=LABEL, argv=["sh", "-c", "trap '' TERM; sleep 300 & wait"])
    give(console, "sleep 300")
    wait_until(lambda: web.pids("sleep"))
    client.send(action="cancel", job=job)
    assert client.reply(job)["cause"] == "killed" and not web.pids("sleep")
    assert not any("/kill" in line for line in web.syslog)


def test_c14_an_echo_is_masked_in_replies_spools_and_logs(lab):
    web = lab.host("web01", broker=True)
    web.write("/usr/local/bin/blab", f"""#!/bin/bash
        IFS= read -r s
        while test -e /tmp/hold; do sleep 0.05; done
        printf 'plain %s' "${{s:0:7}}"; sleep 0.1; printf '%s\\n' "${{s:7}}"
        echo "$s" >&2
        printf 'user:%s' "$s" | base64 -w 8
        printf %s "$s" | od -An -tx1
        echo '{urllib.parse.quote_plus(SECRET)}'
        printf 'ends %s' "${{s:0:4}}"
    """, 0o755)
    web.write("/tmp/hold", "")
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=["blab"], privileged=False, secret=LABEL)
    give(console, "blab")
    wait_until(lambda: web.pids("blab"))
    console.stop()
    web.remove("/tmp/hold")
    wait_until(lambda: not web.pids("blab"))
    wait_until(lambda: web.run("grep", "-rqF", "[secret]", web.home).returncode == 0, "the spool")
    assert traces(web) == []

    lab.console()
    reply = lab.connect().request(action="wait", job=job)
    assert re.fullmatch(r"plain \[secret]\ndXNlcjp\[secret]\S{0,3}\n \[secret]\n\[secret]\nends corr", stdout(reply))
    assert stderr(reply) == "[secret]\n" and traces(lab.operator) == []


def test_a_token_is_rotated_across_a_group(lab):
    hosts = lab.hosts(2)
    lab.hosts_json(groups={"web": ["web[01-02]"]})
    for host in hosts:
        host.write("/etc/app.conf", "port=1\ntoken=old\n", 0o640)
    console = lab.console()
    client = lab.connect()
    job = client.send(hosts=["@web"], secret=LABEL, steps=[
        {"edit": {"path": "/etc/app.conf", "old": "token=old", "new": "token={{secret}}"}},
        {"write": {"path": "/etc/app.token", "content": "{{secret}}\n"}},
        {"argv": ["cat", "/etc/app.token"]}])
    assert re.search(r"\+ ?token=\{\{secret}}", give(console, "app.conf"))
    reply = client.reply(job)
    for host in hosts:
        assert stdout(reply["results"][host.name]["steps"][2]) == "[secret]\n"
        assert [(host.read(path), stat.S_IMODE(host.stat(path).st_mode)) for path in (
            "/etc/app.conf", "/etc/app.token")] == [(f"port=1\ntoken={SECRET}\n", 0o640), (f"{SECRET}\n", 0o600)]
    assert [traces(machine) for machine in (lab.operator, *hosts)] == [[]] * 3
    # A digest of the file would let the agent test guesses.
    assert DIGEST not in str(reply) + str(lab.audit())

    job = client.send(host="web01", steps=[{"write": {"path": "/etc/app.token", "content": "{{secret}}\n"}}])
    assert "no secret is asked for" in console.deny("app.token")
    assert "written literally" in client.reply(job)["notes"][0]


def test_sudo_logs_no_secret_where_it_logs_all_input(lab):
    web = lab.host("web01", broker=True)
    web.write("/etc/sudoers.d/logging", "Defaults log_input, log_output, !compress_io\n", 0o440)
    console = lab.console()
    client = lab.connect()

    def run():
        job = client.send(host="web01", argv=["cat"], privileged=False, secret=LABEL)
        give(console, "/usr/bin/cat")
        return client.reply(job)

    logged = run()
    assert logged["cause"] == "not_started" and "install-broker" in logged["message"]
    deploy = lab.terminal("fleetgate", "deploy", "web01", "--broker")
    deploy.wait_for("[y]")
    deploy.send("y")
    assert deploy.wait_exit() == 0
    assert stdout(run()) == "[secret]\n"
    assert web.exists("/var/log/sudo-io") and traces(web) == []


def test_bad_input_is_refused_with_its_mend_and_nothing_starts(lab):
    desk = lab.operator

    def start(*argv):
        return lab.start("secret-run", "--label", "Token", "--", *(argv or MARK))

    def refusal(run):
        result = run.finish()
        assert result.returncode == 125 and desk.marks() == 0, result.stderr
        return result.stderr

    assert "console" in refusal(start())
    assert lab.fleetgate("secret-run", "--", *MARK).returncode == 2
    console = lab.console()
    desk.sh(f"cp -p {BROKER} /root/broker")
    for change, words in [
        (f"rm {BROKER}", "not installed; .*fleetgate install-broker"),
        (f"sed -i 's/broker protocol 1/broker protocol 0/' {BROKER}", "another version.*fleetgate install-broker"),
        (f"chown op {BROKER}", f"chown -h root {BROKER}"),
        (f"mv {BROKER} /tmp/broker; ln -s /tmp/broker {BROKER}", "/tmp is writable"),
        ("chmod o+w /usr/local/libexec", "chmod go-w /usr/local/libexec"),
        (f"mkdir /etc/fleetgate; install -m 666 /dev/null {ALLOWLIST}", f"allowlist.*chmod go-w {ALLOWLIST}"),
        (f"mkdir /etc/fleetgate; printf '#\\ncurl <x>' >{ALLOWLIST}", "allowlist.*line 2: .*absolute path"),
        ("install -o op /dev/null /usr/local/bin/sudo", "sudo cannot be trusted"),
    ]:
        desk.sh(change)
        assert re.search(words, refusal(start())), change
        desk.sh(f"rm -rf {BROKER} /etc/fleetgate /usr/local/bin/sudo; cp -p /root/broker {BROKER};"
                "chmod 755 /usr/local/libexec")
    assert not console.keys()

    for keys in ("\r", "\x1b"):
        run = start()
        console.approve("secret")
        console.wait_for("Type the secret")
        console.press(keys)
        assert "left empty or cancelled" in refusal(run)

    desk.write("/usr/local/bin/orphan", "#!/nonesuch\n", 0o755)
    run = start("orphan")
    give(console, "orphan")
    assert "cannot run /usr/local/bin/orphan: No such file" in refusal(run)

    desk.sh("rm /etc/sudoers.d/*")
    run = start()
    give(console, "secret")
    assert re.search("sudoers rule is missing.*install-broker", refusal(run))


def test_mcp_teaches_secrets_and_can_neither_install_nor_allow(lab):
    lab.host("web01", broker=True)
    console = lab.console()
    mcp = lab.mcp()
    instructions = mcp.invoke("getInstructions")
    assert all(words in instructions for words in ("secret-run", "secret argument", "Short-lived codes need neither"))
    assert not any(re.search("install|allow|deploy", tool["name"]) for tool in mcp.invoke("listTools")["tools"])
    call = mcp.start("execute", host="web01", argv=["sh", "-c", "tee /dev/stderr | sha256sum"], privileged=False,
                     secret=LABEL)
    give(console, "sha256sum")
    text = mcp.result(call).text
    assert DIGEST in text and "[secret]" in text and SECRET not in text
