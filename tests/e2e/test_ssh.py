"""SSH as operators have it: host keys (C11), logins, login shells, jump hosts and links."""

import os
import re
import socket
import time

import pytest

from lab import MARK, stdout, wait_until
from lab.host import make_key

SSH_DIR = "/home/op/.ssh"
KNOWN_HOSTS = f"{SSH_DIR}/known_hosts"
AGENT = {"SSH_AUTH_SOCK": "/run/user/1000/agent"}
CARELESS = ("Host *\n  StrictHostKeyChecking no\n  NoHostAuthenticationForLocalhost yes\n  UpdateHostKeys yes\n"
            "  VerifyHostKeyDNS yes\n  CheckHostIP yes")
POST_QUANTUM = "sntrup761x25519-sha512@openssh.com"
UMAC = "umac-128-etm@openssh.com"
BOTH_CLIENTS = pytest.mark.parametrize("transport", ["libssh", "openssh"])

# A ProxyCommand: relay HOST PORT
RELAY = """#!/bin/bash
exec 3<>"/dev/tcp/$1/$2"
cat <&3 &
exec cat >&3
"""


def start(client, name):
    """Open a new link, which needs no key, and close it again."""
    reply = client.request(action="start", host=name)
    client.request(action="stop", host=name)
    return reply


def assert_connects(client, *names):
    for name in names:
        reply = start(client, name)
        assert reply["status"] == "ok", (name, reply)


def assert_fails(client, name, cause, *words):
    reply = start(client, name)
    assert reply.get("cause") == cause and all(word in reply["message"] for word in words), reply


def use(lab, transport, *names):
    lab.hosts_json(hosts={name: {"transport": transport} for name in names})


def set_known_hosts(lab, text):
    lab.operator.write(KNOWN_HOSTS, text, 0o600, "op")


def as_operator(lab, script):
    return lab.operator.sh(script, user="op", env=AGENT, cwd=SSH_DIR)


def start_agent(lab):
    as_operator(lab, 'ssh-agent -a "$SSH_AUTH_SOCK" >/dev/null')


def run_everywhere(console, client, names, argv):
    job = client.send(hosts=names, argv=argv, privileged=False)
    console.approve()
    return {name: stdout(result) if result["status"] == "ok" else result
            for name, result in client.reply(job)["results"].items()}


def listen_silently(host, port):
    """Accept TCP on this port, and never speak."""
    listener = host.spawn("/usr/bin/python3", "-uc", "import socket, sys\n"
                          f"held = socket.create_server(('', {port}), backlog=128); print(); sys.stdin.read()")
    listener.stdout.readline()


@BOTH_CLIENTS
def test_c11_an_unknown_host_gets_no_connection_whatever_ssh_config_says(lab, transport):
    web = lab.host("web01", known=False, sshd_config="LogLevel VERBOSE")
    lab.ssh_config(f"{CARELESS}\n  KnownHostsCommand /bin/echo web01 {web.key}")
    use(lab, transport, "web01")
    console = lab.console()
    client = lab.connect()
    reply = client.request(host="web01", argv=MARK)
    assert reply["cause"] == "host_key" and "known_hosts" in reply["message"] and "`ssh " in reply["message"]
    assert lab.operator.read(KNOWN_HOSTS) == "" and not console.keys()
    assert not any("Connection from" in line for line in web.syslog)

    lab.trust(web.known_hosts_line())
    assert_connects(client, "web01")
    assert any("Connection from" in line for line in web.syslog)


@BOTH_CLIENTS
def test_c11_a_changed_or_revoked_key_gets_no_login(lab, transport):
    web = lab.host("web01")
    lab.ssh_config(CARELESS)
    use(lab, transport, "web01")
    lab.console()
    client = lab.connect()
    line = web.known_hosts_line()
    stranger = make_key(lab.operator, "/tmp/stranger")
    other_type = as_operator(lab, "ssh-keygen -q -t ecdsa -N '' -C '' -f other; cat other.pub")
    for text, word in [(f"web01 {stranger}\n", "changed"), (f"web01 {other_type}", "changed"),
                       (f"{line}@revoked * {web.key}\n", "revoked"), (f"@revoked {line}{line}", "revoked"),
                       (f"*,!web01 {web.key}\n", "not in known_hosts"), (f"# {line}", "not in known_hosts")]:
        set_known_hosts(lab, text)
        assert_fails(client, "web01", "host_key", word)
        assert lab.operator.read(KNOWN_HOSTS) == text

    set_known_hosts(lab, line)
    lab.operator.write("/etc/ssh/ssh_known_hosts", f"@revoked * {web.key}\n")
    assert_fails(client, "web01", "host_key", "revoked")
    lab.operator.remove("/etc/ssh/ssh_known_hosts")

    config = lab.operator.read(f"{SSH_DIR}/config")
    lab.operator.write("/etc/ssh/ssh_known_hosts2", line)
    for unclear in ["GlobalKnownHostsFile ~op/revoking", "UserKnownHostsFile ~/.ssh/known_hosts revoking"]:
        lab.ssh_config(unclear)
        assert_fails(client, "web01", "host_key", "full path")
        lab.operator.write(f"{SSH_DIR}/config", config, 0o600, "op")

    lab.ssh_config(f"RevokedHostKeys {SSH_DIR}/revoked")
    assert_fails(client, "web01", "host_key", "RevokedHostKeys")
    lab.operator.write(f"{SSH_DIR}/revoked", f"# old keys\n{web.key}\n", 0o600, "op")
    assert_fails(client, "web01", "host_key", "revoked")
    as_operator(lab, "mv revoked list; ssh-keygen -q -k -f revoked list")
    assert_fails(client, "web01", "host_key", "revoked")
    assert web.logins() == 0

    as_operator(lab, "ssh-keygen -q -k -f revoked other.pub")
    assert_connects(client, "web01")


def test_known_hosts_is_read_as_ssh_reads_it(lab):
    web = lab.host("web01", port=2222, sshd_config="HostKey /etc/ssh/rsa\nHostKey /etc/ssh/ecdsa")
    web.sh("ssh-keygen -q -t rsa -b 2048 -N '' -f /etc/ssh/rsa; ssh-keygen -q -t ecdsa -N '' -f /etc/ssh/ecdsa")
    web.stop_sshd()
    web.start_sshd()
    stranger = make_key(lab.operator, "/tmp/stranger")
    lab.console()
    client = lab.connect()
    for text in [f"[web01]:2222\t{web.key}\r\n", f"web01 {web.key}", f"[WEB0?]:*,!db* {web.key}\n",
                 f"[web01]:2222 ssh-future AAAA\n{'x' * 9000} {stranger}\n[web01]:2222 {web.key}\n",
                 f"[web01]:2222 {stranger}\nweb01 {stranger}\n[web01]:2222 {web.key}\n",
                 "[web01]:2222 " + web.read("/etc/ssh/rsa.pub"), "[web01]:2222 " + web.read("/etc/ssh/ecdsa.pub")]:
        set_known_hosts(lab, text)
        assert_connects(client, "web01")

    set_known_hosts(lab, f"[web01]:2222 {stranger}\nweb01 {web.key}\n")
    assert_fails(client, "web01", "host_key", "changed")

    set_known_hosts(lab, "".join(f"h{number} {stranger}\n" for number in range(5000)) + f"shared {web.key}\n")
    as_operator(lab, "ssh-keygen -H -f known_hosts; mv known_hosts 'second file'")
    lab.ssh_config(f'HostKeyAlias Shared\nUserKnownHostsFile ~/.ssh/absent "{SSH_DIR}/second file"')
    assert_connects(client, "web01")


def test_c11_a_host_certificate_is_checked_by_openssh(lab):
    web = lab.host("web01", known=False, sshd_config="HostCertificate /etc/ssh/ssh_host_ed25519_key-cert.pub")
    authority = make_key(web, "/etc/ssh/ca")
    web.sh("ssh-keygen -q -s /etc/ssh/ca -I web -h -n web01 /etc/ssh/ssh_host_ed25519_key.pub")
    web.stop_sshd()
    web.start_sshd()
    lab.ssh_config(CARELESS)
    lab.trust(f"@cert-authority * {authority}\n")
    console = lab.console()
    client = lab.connect()
    assert_fails(client, f"ops@{web.address}", "host_key")
    assert web.logins() == 0
    assert run_everywhere(console, client, ["web01"], ["hostname"]) == {"web01": "web01\n"}
    client.request(action="stop", host="web01")
    lab.trust(f"web01 {make_key(lab.operator, '/tmp/old')}\n")
    assert_connects(client, "web01")
    lab.trust(f"@revoked * {authority}\n")
    assert_fails(client, "web01", "host_key")
    assert web.logins() == 2


def test_c11_openssh_shares_no_master_and_forwards_nothing(lab):
    web = lab.host("web01")
    lab.ssh_config("ControlMaster auto\nControlPath ~/.ssh/master\nControlPersist 60")
    as_operator(lab, "ssh -fN web01 >/dev/null 2>&1")
    lab.ssh_config("ForwardAgent yes\nRemoteForward 7001 localhost:7001\nLocalForward 7002 localhost:22\n"
                   "RequestTTY force\nRemoteCommand false\nPermitLocalCommand yes\nLocalCommand touch /tmp/ran")
    use(lab, "openssh", "web01")
    start_agent(lab)
    lab.console(env=AGENT)
    client = lab.connect()
    assert client.request(action="start", host="web01")["status"] == "ok"
    assert web.logins() == 2
    assert ":7001" not in web.sh("ss -ltn") and ":7002" not in lab.operator.sh("ss -ltn")
    assert "agent" not in web.sh("ss -lx") and not lab.operator.exists("/tmp/ran")
    client.request(action="stop", host="web01")
    web.change_key()
    assert_fails(client, "web01", "host_key", "changed")


def test_c11_an_unknown_jump_host_gets_no_connection(lab):
    outer = lab.host("outer", known=False, sshd_config="LogLevel VERBOSE")
    lab.host("inner", jump=outer)
    lab.console()
    client = lab.connect()
    assert_fails(client, "inner", "host_key", "outer")
    assert not any("Connection from" in line for line in outer.syslog)
    lab.trust(outer.known_hosts_line())
    assert_connects(client, "inner")
    assert any("Connection from" in line for line in outer.syslog)


@pytest.mark.parametrize("way", ["libssh", "openssh", "ProxyCommand"])
def test_c11_holds_at_each_jump_host(lab, way):
    outer = lab.host("outer")
    inner = lab.host("inner", jump=outer)
    deep = lab.host("deep", jump=inner)
    lab.ssh_config(CARELESS)
    if way == "ProxyCommand":
        lab.ssh_config("Host inner\n  ProxyCommand ssh -o StrictHostKeyChecking=no -W %h:%p outer")
    else:
        use(lab, way, "deep")
    lab.console()
    client = lab.connect()
    assert_connects(client, "deep")
    trusted = lab.operator.read(KNOWN_HOSTS)
    stranger = make_key(lab.operator, "/tmp/stranger")
    for jump in (outer, inner):
        logins = jump.logins()
        for text in ["".join(line for line in trusted.splitlines(True) if jump.key not in line),
                     trusted.replace(jump.key, stranger), f"{trusted}@revoked * {jump.key}\n"]:
            set_known_hosts(lab, text)
            assert_fails(client, "deep", "host_key", jump.name)
            assert lab.operator.read(KNOWN_HOSTS) == text
        assert jump.logins() == logins
    assert deep.logins() == 1
    wait_until(lambda: not lab.operator.pids("ssh"))


@BOTH_CLIENTS
def test_c11_holds_for_every_ssh_that_a_proxy_command_starts(lab, transport):
    outer = lab.host("outer")
    inner = lab.host("inner", jump=outer)
    lab.host("deep", jump=inner)
    lab.operator.write("/usr/local/bin/wrapper", '#!/bin/sh\nssh -o StrictHostKeyChecking=no -W "$1" inner\n', 0o755)
    lab.ssh_config(CARELESS)
    use(lab, transport, "deep")
    lab.console()
    client = lab.connect()
    trusted = lab.operator.read(KNOWN_HOSTS)
    without_outer = "".join(line for line in trusted.splitlines(True) if outer.key not in line)
    for logins, command in enumerate(["/usr/bin/ssh -W %h:%p inner", "ssh -J outer -W %h:%p inner", "wrapper %h:%p"]):
        lab.ssh_config(f"Host deep\n  ProxyCommand {command}")
        set_known_hosts(lab, without_outer)
        assert_fails(client, "deep", "host_key", "outer")
        assert (outer.logins(), lab.operator.read(KNOWN_HOSTS)) == (logins, without_outer)
        set_known_hosts(lab, trusted)
        assert_connects(client, "deep")


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
def test_jump_hosts_work_whatever_the_operators_shell(lab, shell):
    lab.host("deep", jump=lab.host("inner", jump=lab.host("outer")))
    lab.ssh_config("Host inner\n  ProxyCommand ssh -W %h:%p outer")
    use(lab, "openssh", "deep")
    lab.console(env={"SHELL": f"/usr/bin/{shell}"})
    assert_connects(lab.connect(), "deep", "inner")


@pytest.mark.parametrize("transport, jumped", [("libssh", False), ("libssh", True), ("openssh", False)])
def test_an_sshd_that_sheds_load_is_tried_again(lab, transport, jumped):
    busy = lab.host("busy", sshd_config="MaxStartups 1")
    name = lab.host("web01", jump=busy).name if jumped else "busy"
    use(lab, transport, name)
    lab.console()
    client = lab.connect()
    with lab.operator.call(lambda: socket.create_connection((busy.address, 22))) as crowd:
        assert crowd.recv(4) == b"SSH-"
        job = client.send(action="start", host=name)
        wait_until(lambda: any("maxstartups" in line.lower() for line in busy.syslog))
    assert client.reply(job)["status"] == "ok"


def test_a_list_of_jump_hosts_is_taken_in_order_and_a_loop_is_refused(lab):
    first = lab.host("first")
    second = lab.host("second", jump=first)
    third = lab.host("third", jump=second)
    lab.host("last", jump=third)
    lab.operator.write("/tmp/it's 100%", "Host last\n  ProxyJump ssh://ops@first:22,second,third\n"
                       "Host second third\n  ProxyJump nowhere\nHost ping\n  ProxyJump pong\n"
                       "Host pong\n  ProxyJump ping\n" + lab.operator.read(f"{SSH_DIR}/config"), 0o600, "op")
    lab.operator.remove(f"{SSH_DIR}/config")
    lab.console("--ssh-config", "/tmp/it's 100%")
    client = lab.connect()
    assert_connects(client, "last")
    assert [host.logins() for host in (first, second, third)] == [1, 1, 1]
    assert_fails(client, "ping", "unreachable", "loop")


@BOTH_CLIENTS
def test_a_jump_host_may_be_an_address_with_any_user_name(lab, transport):
    jump = lab.host("jump")
    lab.host("web01", jump=jump)
    jump.sh("sed -n 's/^ops:/ops@corp:/p' /etc/passwd >/tmp/twin; cat /tmp/twin >>/etc/passwd\n"
            "echo 'ops@corp:*:19000::::::' >>/etc/shadow")
    lab.trust(jump.known_hosts_line(jump.address, jump.address6))
    use(lab, transport, "web01")
    lab.console()
    client = lab.connect()
    for way in (f"ops@{jump.address}", f"ops@corp@{jump.address}:22", f"ops@[{jump.address6}]"):
        lab.ssh_config(f"Host web01\n  ProxyJump {way}")
        assert_connects(client, "web01")
    assert any("Accepted publickey for ops@corp " in line for line in jump.syslog)


def test_one_private_address_behind_two_jump_hosts_is_two_hosts(lab):
    east = lab.host("east", jump=lab.host("jump1"))
    west = lab.host("west", jump=lab.host("jump2"))
    assert east.address == west.address
    console = lab.console()
    assert run_everywhere(console, lab.connect(), ["east", "west"], ["hostname"]) == {
        "east": "east\n", "west": "west\n"}


def test_60_hosts_connect_through_one_jump_host(lab):
    jump = lab.host("jump")
    inner = lab.host("inner", jump=jump, sshd_config="MaxStartups 100\nUsePAM no")
    inner.sh("ip route add local 10.99.0.0/24 dev lo")
    jump.sh(f"ip route add 10.99.0.0/24 via {inner.address}")
    lab.ssh_config("".join(f"Host n{number}\n  HostName 10.99.0.{number}\n" for number in range(1, 61))
                   + "Host n*\n  User ops\n  HostKeyAlias inner\n  ProxyJump jump")
    lab.console()
    client = lab.connect()
    reply = client.reply(client.send(action="start", hosts=["n[1-60]"]), timeout=120)
    assert reply["status"] == "ok" and len(reply["results"]) == 60, reply
    assert inner.logins() == 60
    assert not any("maxstartups" in line.lower() for line in jump.syslog)


def test_silent_hosts_do_not_keep_others_from_their_turn(lab):
    jump = lab.host("jump")
    web = lab.host("web01", jump=jump)
    listen_silently(web, 2200)
    lab.ssh_config(f"Host mute\n  HostName {web.address}\n  Port 2200\n  HostKeyAlias web01\n"
                   "  ProxyJump jump\n  ConnectTimeout 600")
    lab.console()
    client = lab.connect()
    client.send(action="start", hosts=[f"user{number}@mute" for number in range(9)])
    wait_until(lambda: jump.logins() >= 8)
    assert_connects(client, "web01")


def test_a_silent_jump_host_fails_all_behind_it_in_one_deadline(lab):
    jump = lab.host("jump")
    lab.host("web01", jump=jump)
    jump.freeze()
    lab.ssh_config("Host web01\n  ConnectTimeout 2")
    lab.console()
    began = time.monotonic()
    reply = lab.connect().request(action="start", hosts=[f"user{number}@web01" for number in range(48)])
    assert all("jump host" in result["message"] for result in reply["results"].values()), reply
    assert time.monotonic() - began < 10  # Eight at a time would take 12 s.


def test_a_silent_host_delays_the_prompt_once_and_by_its_deadline(lab):
    web = lab.host("web01")
    listen_silently(web, 2200)
    lab.ssh_config("Host mute\n  HostName web01\n  Port 2200\n  ConnectTimeout 3")
    console = lab.console()
    client = lab.connect()
    for most_seconds in (8, 2.5):
        job = client.send(hosts=["mute", "web01"], argv=MARK)
        console.prompt("mute", timeout=most_seconds)
        console.approve()
        results = client.reply(job)["results"]
        assert results["web01"]["status"] == "ok"
        assert results["mute"]["cause"] == "unreachable" and "ConnectTimeout" in results["mute"]["message"]


def test_3_of_20_unknown_hosts_are_left_out_of_one_prompt(lab):
    web = lab.host("base")
    names = [f"web{number:02}" for number in range(1, 21)]
    strangers = ["web04", "web11", "web19"]
    lab.aliases(web, names)
    set_known_hosts(lab, "".join(web.known_hosts_line(name) for name in names if name not in strangers))
    console = lab.console()
    client = lab.connect()
    job = client.send(hosts=["web[01-20]"], argv=MARK, privileged=False)
    shown = console.approve()
    assert "web[04,11,19]" in shown and "17" in shown
    results = client.reply(job)["results"]
    assert [name for name in names if results[name].get("cause") == "host_key"] == strangers
    assert len({results[name]["message"] for name in strangers}) == 1
    assert web.marks() == 17


@pytest.mark.slow
def test_a_silently_cut_link_is_noticed_and_nothing_runs_twice(lab):
    web = lab.host("web01", eligible=True)
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=MARK, privileged=False)
    console.grant()
    client.reply(job)
    web.freeze()
    job = client.send(host="web01", argv=MARK, privileged=False)
    wait_until(lambda: ":22 " not in lab.operator.sh("ss -tn state established"), timeout=17)
    web.thaw()
    first = client.reply(job, timeout=60)
    assert first.get("cause") in ("unreachable", "not_started"), first
    job = client.send(host="web01", argv=["hostname"], privileged=False)
    console.approve("hostname")
    assert stdout(client.reply(job)) == "web01\n"
    assert web.logins() == 2 and web.marks() == 1


def test_a_lost_link_comes_back_unasked_with_back_off_and_without_its_grant(lab):
    web = lab.host("web01", eligible=True)
    console = lab.console()
    client = lab.connect()
    job = client.send(host="web01", argv=MARK, privileged=False)
    console.grant()
    client.reply(job)
    web.stop_sshd()
    web.sh("nft -f -", input="table inet tries { chain input { type filter hook input priority 0; "
                             "tcp dport 22 tcp flags == syn counter; }; }")

    def tries():
        return int(re.search(r"packets (\d+)", web.sh("nft list table inet tries"))[1])

    began = time.monotonic()
    web.cut()
    wait_until(lambda: tries() >= 3)
    assert time.monotonic() - began > 1.5  # 0.25 s, 0.5 s and 1 s
    web.start_sshd()
    wait_until(lambda: web.logins() == 2)
    job = client.send(host="web01", argv=MARK, privileged=False)
    console.deny()
    assert client.reply(job)["status"] == "denied" and (web.marks(), web.logins()) == (1, 2)


@pytest.mark.slow
def test_pings_keep_idle_links_up_and_find_those_that_were_cut(lab):
    hosts = lab.hosts(4)
    use(lab, "openssh", "web02", "web04")
    lab.console()
    client = lab.connect()
    assert client.request(action="start", hosts=["web[01-04]"])["status"] == "ok"
    ends = [re.findall(rf"\S+ +{host.address}:22\b", lab.operator.sh("ss -tn")) for host in hosts]

    def established():
        listing = lab.operator.sh("ss -tn state established")
        return [all(word in listing for word in end.split()) for end, in ends]

    for host in hosts[2:]:
        host.freeze()
    wait_until(lambda: not any(established()[2:]), timeout=17)
    for host in hosts[2:]:
        host.thaw()
    wait_until(lambda: [host.logins() for host in hosts] == [1, 1, 2, 2])
    assert established() == [True, True, False, False]


@BOTH_CLIENTS
def test_a_proxy_command_carries_the_link_and_cannot_reach_the_terminal(lab, transport):
    web = lab.host("web01")
    lab.operator.write("/usr/local/bin/relay", RELAY, 0o755)
    lab.operator.write("/usr/local/bin/noisy", "#!/bin/bash\necho DRAWN >/dev/tty; read -r </dev/tty\n"
                       "printf '\\033[31mno route today\\n' >&2; exit 1\n", 0o755)
    lab.ssh_config("Host web01\n  ProxyCommand relay %h %p\nHost noisy\n  ProxyCommand noisy\n  HostKeyAlias web01")
    use(lab, transport, "web01", "noisy")
    console = lab.console()
    client = lab.connect()
    assert_connects(client, "web01")
    assert web.logins() == 1
    assert_fails(client, "noisy", "unreachable", "no route today")
    assert b"DRAWN" not in console.raw and b"\x1b[31mno route" not in console.raw
    wait_until(lambda: not lab.operator.pids("cat"))


def test_identities_only_picks_the_last_of_10_agent_keys_at_the_first_try(lab):
    web = lab.host("web01", sshd_config="MaxAuthTries 1")
    start_agent(lab)
    as_operator(lab, "for n in 1 2 3 4 5 6 7 8 9; do ssh-keygen -q -t ed25519 -N '' -f key$n; ssh-add -q key$n; done\n"
                     "ssh-add -q id_ed25519; mv id_ed25519.pub last.pub; rm id_ed25519")
    lab.console(env=AGENT)
    client = lab.connect()
    assert_fails(client, "web01", "unreachable", "IdentitiesOnly")
    lab.ssh_config("IdentitiesOnly yes\nIdentityFile ~/.ssh/last.pub")
    assert_connects(client, "web01")
    lab.ssh_config("IdentityAgent none")
    assert_fails(client, "web01", "unreachable", "ssh-add")
    assert web.logins() == 1


@pytest.mark.parametrize("transport, form", [("libssh", "RFC4716"), ("libssh", "PEM"), ("openssh", "RFC4716")])
def test_a_passphrase_is_never_asked_for(lab, transport, form):
    web = lab.host("web01")
    use(lab, transport, "web01")
    public = as_operator(lab, "rm id_ed25519*; ssh-keygen -q -t ecdsa -N '' -f plain; cp plain id_ecdsa\n"
                              "cat plain.pub\n"
                              f"ssh-keygen -q -p -m {form} -a 1 -P '' -N sesame -f id_ecdsa >/dev/null")
    web.append(f"{web.home}/.ssh/authorized_keys", public)
    lab.ssh_config(f"IdentityAgent {AGENT['SSH_AUTH_SOCK']}")
    console = lab.console()
    client = lab.connect()
    assert_fails(client, "web01", "unreachable", "ssh-add")
    assert b"Enter " not in console.raw
    start_agent(lab)
    as_operator(lab, "ssh-add -q plain")
    assert_connects(client, "web01")
    if form == "RFC4716":  # Such a file names its public half without the passphrase.
        lab.ssh_config("IdentitiesOnly yes")
        assert_connects(client, "web01")
    assert "id_ecdsa.pub" not in lab.operator.listdir(SSH_DIR)


@pytest.mark.parametrize("key_type", ["ed25519", "rsa -b 2048"])
def test_user_certificates_work_from_files_and_from_the_agent(lab, key_type):
    web = lab.host("web01", sshd_config="TrustedUserCAKeys /etc/ssh/ca.pub\nAuthorizedKeysFile none")
    web.write("/etc/ssh/ca.pub", make_key(lab.operator, f"{SSH_DIR}/ca", "op") + "\n")
    start_agent(lab)
    as_operator(lab, f"ssh-keygen -q -t {key_type} -N '' -f web01")
    lab.ssh_config("IdentityFile %d/.ssh/%h")
    lab.console(env=AGENT)
    client = lab.connect()
    assert_fails(client, "web01", "unreachable", "permission denied", "ops")
    for change in ["ssh-keygen -q -s ca -I op -n ops web01.pub",
                   "ssh-add -q web01; mv web01 key; mv web01-cert.pub named"]:
        as_operator(lab, change)
        assert_connects(client, "web01")
    as_operator(lab, "ssh-add -qD; ssh-add -q key")
    lab.ssh_config("CertificateFile ~/.ssh/named")
    assert_connects(client, "web01")


def test_a_key_is_found_wherever_ssh_finds_it(lab):
    lab.host("web01")
    as_operator(lab, "mv id_ed25519 moved; rm id_ed25519.pub")
    lab.ssh_config("IdentityFile ~op/.ssh/moved")
    lab.console()
    assert_connects(lab.connect(), "web01")


def test_every_type_of_key_that_ssh_has_serves_for_host_and_user(lab):
    types = [name for name in lab.ssh("-Q", "key-plain").stdout.split() if not name.startswith(("sk-", "ssh-dss"))]
    allowed = "".join(f"{option}Algorithms +{','.join(types)}\n" for option in ("HostKey", "PubkeyAccepted"))
    web = lab.host("web01", sshd_config=allowed)
    lab.ssh_config(f"{allowed}IdentityFile ~/.ssh/typed")
    lab.console()
    client = lab.connect()
    assert "ssh-rsa" in types
    for name in types:
        typed = as_operator(lab, f"rm -f typed; ssh-keygen -q -t {name} -N '' -C '' -f typed; cat typed.pub")
        web.write(f"{web.home}/.ssh/authorized_keys", typed, 0o600, web.user)
        assert_connects(client, "web01")
        web.stop_sshd()
        web.write("/etc/ssh/typed", lab.operator.read(f"{SSH_DIR}/typed"), 0o600)
        web.write("/etc/ssh/extra.conf", f"{allowed}HostKey /etc/ssh/typed\n")
        web.start_sshd()
        set_known_hosts(lab, f"web01 {typed}")
        assert_connects(client, "web01")


def test_key_files_come_after_an_agent_whose_keys_are_wrong_or_will_not_sign(lab):
    web = lab.host("web01", sshd_config="MaxAuthTries 3")
    start_agent(lab)
    as_operator(lab, "for n in 1 2; do ssh-keygen -q -t ed25519 -N '' -f key$n; ssh-add -q key$n; done")
    lab.ssh_config("IdentityFile ~/.ssh/key1\nIdentityFile ~/.ssh/key2\nIdentityFile ~/.ssh/id_ed25519")
    lab.console(env=AGENT)
    client = lab.connect()
    assert_connects(client, "web01")
    as_operator(lab, "ssh-add -qD; ssh-add -qc id_ed25519; rm key1 key2")  # Nobody is there to confirm.
    assert_connects(client, "web01")
    as_operator(lab, "rm id_ed25519")
    assert_fails(client, "web01", "unreachable", "did not sign")
    assert web.logins() == 2


@BOTH_CLIENTS
def test_a_forwarded_agent_signs_for_the_approved_command_and_does_nothing_else(lab, transport):
    web, git = lab.host("web01"), lab.host("git")
    web.write("/etc/ssh/ssh_known_hosts", git.known_hosts_line())
    start_agent(lab)
    as_operator(lab, "ssh-add -q id_ed25519")
    use(lab, transport, "web01")
    console = lab.console(env=AGENT)
    client = lab.connect()
    job = client.send(host="web01", privileged=False, forward_agent=True, argv=[
        "sh", "-c", f"ssh-add -D || echo kept; ssh {git.address} hostname; echo $SSH_AUTH_SOCK >/tmp/socket; "
                    "until test -e /tmp/end; do sleep 0.05; done"])
    console.approve()
    wait_until(lambda: web.exists("/tmp/socket") and web.read("/tmp/socket"))
    path = web.read("/tmp/socket").strip()
    assert web.exists(path)
    bystander = web.run("ssh-add", "-l", user="ops", env={"SSH_AUTH_SOCK": path})
    assert bystander.returncode != 0 and "ED25519" not in bystander.stdout
    web.write("/tmp/end", "")
    assert stdout(client.reply(job)) == "kept\ngit\n"
    wait_until(lambda: not web.exists(os.path.dirname(path)))
    assert "ED25519" in as_operator(lab, "ssh-add -l")


def test_the_forwarded_agent_is_the_one_that_ssh_config_names(lab):
    lab.host("web01")
    for name in ("agent", "identity", "forwarded"):
        as_operator(lab, f"export SSH_AUTH_SOCK=/run/user/1000/{name}; ssh-agent -a $SSH_AUTH_SOCK >/dev/null\n"
                         f"ssh-keygen -q -t ed25519 -N '' -C {name}-key -f {name}; ssh-add -q {name}")
    console = lab.console(env=AGENT)
    client = lab.connect()
    for option, name in [("IdentityAgent", "identity"), ("ForwardAgent", "forwarded")]:
        lab.ssh_config(f"{option} /run/user/1000/{name}")
        job = client.send(host="web01", argv=["ssh-add", "-l"], privileged=False, forward_agent=True)
        console.approve()
        assert f"{name}-key" in stdout(client.reply(job))
        client.request(action="stop", host="web01")


def test_a_frozen_agent_holds_up_only_the_hosts_that_need_it(lab):
    lab.hosts(2)
    start_agent(lab)
    lab.operator.kill(*lab.operator.pids("ssh-agent"), signal="STOP")
    lab.ssh_config("Host web01\n  ConnectTimeout 4\nHost web02\n  IdentityAgent none")
    lab.console(env=AGENT)
    client = lab.connect()
    stuck = client.send(action="start", hosts=[f"user{number}@web01" for number in range(6)])
    free = client.send(action="start", host="web02")
    first = client.reply()
    assert (first["id"], first["status"]) == (free, "ok")
    assert any("SSH agent" in result["message"] for result in client.reply(stuck)["results"].values())


@BOTH_CLIENTS
def test_login_shells_and_banners_make_no_difference(lab, transport):
    shells = {"bash": ".bashrc", "tcsh": ".tcshrc", "fish": ".config/fish/config.fish", "dash": ".profile"}
    for shell, startup in shells.items():
        host = lab.host(shell, shell=f"/usr/bin/{shell}", home="/home/" + "h" * 144, sshd_config="Banner /etc/banner")
        host.write("/etc/banner", "Host key verification failed, says this banner\n")
        host.write(f"{host.home}/{startup}", "printf 'Welcome, with no newline'\n", owner=host.user)
    use(lab, transport, *shells)
    console = lab.console()
    assert run_everywhere(console, lab.connect(), list(shells), ["echo", "a  $b!"]) == dict.fromkeys(
        shells, "a  $b!\n")


def test_ssh_config_limits_the_algorithms_and_gcm_comes_first(lab):
    web = lab.host("web01", sshd_config="LogLevel DEBUG1")
    lab.console()
    client = lab.connect()
    for config, cipher in [("", "aes128-gcm@openssh.com"), ("Ciphers aes256-ctr", "aes256-ctr")]:
        lab.ssh_config(config)
        assert_connects(client, "web01")
        wait_until(lambda: any(f"server->client cipher: {cipher} " in line for line in web.syslog))
    lab.ssh_config("KexAlgorithms ecdh-sha2-nistp521")
    assert_fails(client, "web01", "unreachable", "no matching key exchange")


def test_the_key_exchange_is_post_quantum_where_libssh_has_one(lab):
    web = lab.host("web01", sshd_config=f"LogLevel DEBUG1\nKexAlgorithms {POST_QUANTUM},curve25519-sha256")
    lab.console()
    assert_connects(lab.connect(), "web01")
    wait_until(lambda: web.logins())
    log = "\n".join(web.syslog)
    version = re.search(r"remote software version libssh_(\S+)", log)[1]
    assert version.startswith(os.environ.get("FLEETGATE_TEST_LIBSSH", ""))
    has_one = tuple(map(int, version.split(".")[:2])) >= (0, 12)
    assert f"kex: algorithm: {POST_QUANTUM if has_one else 'curve25519-sha256'}" in log


def test_what_libssh_cannot_do_is_left_to_openssh(lab):
    web = lab.host("web01", sshd_config=f"Ciphers aes128-ctr\nMACs {UMAC}")
    lab.console()
    client = lab.connect()
    assert_connects(client, "web01")
    lab.ssh_config(f"MACs {UMAC}\nStrictHostKeyChecking no")
    assert_connects(client, "web01")
    web.change_key()
    assert_fails(client, "web01", "host_key", "changed")
    assert web.logins() == 2


@pytest.mark.parametrize("asker", ["host", "operator"])
def test_bulk_data_survives_new_keys_in_both_directions(lab, asker):
    web = lab.host("web01", sshd_config="LogLevel DEBUG1\n" + "RekeyLimit 1M" * (asker == "host"))
    lab.ssh_config("RekeyLimit 16K" * (asker == "operator"))
    lab.operator.sh("head -c 12M /dev/urandom >/tmp/data")
    console = lab.console()
    copy = lab.start("copy", "/tmp/data", "web01:/tmp/data")
    console.approve()
    assert copy.finish().returncode == 0
    assert web.read_bytes("/tmp/data") == lab.operator.read_bytes("/tmp/data")
    read = lab.start("run", "-H", "web01", "--", "cat", "/tmp/data")
    console.approve("cat")
    assert read.finish().output == web.read_bytes("/tmp/data")
    assert web.logins() == 1 and sum("SSH2_MSG_NEWKEYS received" in line for line in web.syslog) > 4
