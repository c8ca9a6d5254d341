"""Where a name leads: the table of names in docs/ssh.md."""

from lab import MARK, stdout

SSH_DIR = "/home/op/.ssh"


def unprivileged(client, name):
    return client.request(host=name, argv=MARK, privileged=False)


def assert_local(client, *names):
    for name in names:
        reply = unprivileged(client, name)
        assert reply.get("cause") == "refused" and "shell" in reply["message"], (name, reply)


def assert_ambiguous(client, *names):
    for name in names:
        reply = client.request(host=name, argv=MARK)
        assert reply.get("cause") == "invalid" and "a name of its own" in reply["message"], (name, reply)


def serve_ssh_on_the_operators_machine(lab, port):
    """Start an sshd on `desk` that admits the operator, and return its key."""
    desk = lab.operator
    desk.write(f"{SSH_DIR}/authorized_keys", lab.public_key + "\n", 0o600, "op")
    desk.sh("ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/desk_key")
    desk.sh(f"/usr/sbin/sshd -f /dev/null -h /etc/ssh/desk_key -p {port} -o UsePAM=yes")
    return desk.read("/etc/ssh/desk_key.pub")


def test_c9_every_name_for_this_machine_is_local(lab):
    desk = lab.operator
    lab.trust("* " + serve_ssh_on_the_operators_machine(lab, 22))
    desk.append("/etc/hosts", f"{desk.address} by-dns\n")
    lab.ssh_config("Host by-config\n  HostName 127.0.0.1\nHost by-name\n  HostName desk\n  User other")
    lab.hosts_json(hosts={"by-json": {"address": desk.address6}})
    lab.console()
    assert_local(
        lab.connect(), "", "localhost", "LocalHost.", "app.localhost", "op@localhost", "localhost:22", "desk", "DESK.",
        "desk.lab", "Desk.Lab.", "127.0.0.1", "127.0.0.1.", "127.9.8.7", "127.1", "0x7f000001", "2130706433",
        "0177.0.0.1", "0.0.0.0", "0", "::1", "[::1]", "[0:0:0:0:0:0:0:1]:22", "::", "::ffff:127.0.0.1", desk.address,
        desk.address6, f"::ffff:{desk.address}", "ip6-localhost", "by-dns", "by-config", "by-name", "by-json")
    assert desk.marks() == 0
    assert not any("sshd" in line and "127.0.0.1" in line for line in desk.syslog)
    assert not any("Accepted" in line for line in desk.syslog)


def test_c9_local_names_need_no_working_ssh(lab):
    lab.ssh_config("NoSuchOption yes")
    console = lab.console()
    client = lab.connect()
    assert_local(client, "localhost", "desk.lab")
    assert_ambiguous(client, "root@desk.lab")
    assert client.request(host="desk.example.org", argv=MARK)["cause"] == "unreachable"
    assert "nosuchoption" in client.request(host="web01", argv=MARK)["message"].lower()
    lab.operator.remove("/usr/bin/ssh")
    assert "openssh-client" in client.request(host="web01", argv=MARK)["message"]
    job = client.send(host="desk", argv=["id", "-u"])
    console.approve()
    assert stdout(client.reply(job)) == "0\n"


def test_c9_a_local_name_that_leads_elsewhere_is_refused(lab):
    web = lab.host("web01")
    lab.ssh_config(f"Host far.localhost desk.lab\n  HostName {web.address}\n  User ops\n"
                   "Host vm.localhost\n  Port 2222\n"
                   "Host jumped.localhost\n  ProxyJump web01\n"
                   "Host piped.localhost\n  ProxyCommand touch /tmp/proxied")
    lab.hosts_json(hosts={"json.localhost": {"address": web.address}, "user.localhost": {"user": "ops"}})
    lab.console()
    assert_ambiguous(lab.connect(), "root@localhost", "localhost:2222", "agent@desk", "[::1]:2200", "127.1:23",
                     "far.localhost", "desk.lab", "vm.localhost", "jumped.localhost", "piped.localhost",
                     "json.localhost", "user.localhost")
    assert (web.logins(), lab.operator.marks(), lab.operator.exists("/tmp/proxied")) == (0, 0, False)


def test_c9_names_that_only_look_local_are_remote(lab):
    web = lab.host("web01")
    lab.aliases(web, ["desk.example.org", "localhost.example.org", "notlocalhost"])
    lab.ssh_config("Host inside\n  HostName 127.0.0.1\n  User ops\n  HostKeyAlias web01\n  ProxyJump web01")
    console = lab.console()
    client = lab.connect()
    names = ["desk.example.org", "localhost.example.org", "notlocalhost", "inside"]
    job = client.send(hosts=names, argv=["hostname"], privileged=False)
    console.approve()
    results = client.reply(job)["results"]
    assert {name: stdout(result) for name, result in results.items()} == dict.fromkeys(names, "web01\n")


def test_c10_an_alias_for_another_loopback_port_is_remote_and_the_prompt_says_where_it_leads(lab):
    lab.trust("[127.0.0.1]:2222 " + serve_ssh_on_the_operators_machine(lab, 2222))
    lab.ssh_config("Host vm\n  HostName 127.0.0.1\n  Port 2222")
    console = lab.console()
    client = lab.connect()
    job = client.send(host="vm", argv=MARK, privileged=False)
    assert "this machine" in console.prompt()
    assert "a" not in console.keys() and lab.operator.marks() == 0
    console.approve()
    assert client.reply(job)["status"] == "ok"
    assert any("Accepted publickey" in line for line in lab.operator.syslog)


def test_names_reach_ssh_config_as_spelled(lab):
    web = lab.host("web01", port=2222)
    lab.aliases(web, ["first", "second", "third"])
    lab.ssh_config("Host mybox\n  HostName nowhere.invalid\n"
                   "Host MyBox\n  HostName first\nHost my_host\n  HostName second\n"
                   "Host MyBox my_host\n  User ops\n  Port 2222")
    lab.hosts_json(hosts={"db1": {"address": "third", "user": "ops", "port": 2222}})
    lab.console()
    names = [f"ops@[{web.address6}]:2222", "my_host", "MyBox", "db1"]
    reply = lab.connect().request(action="start", hosts=names)
    assert reply["status"] == "ok" and len(reply["results"]) == 4, reply
    assert web.logins() == 4


def test_names_that_ssh_or_a_shell_would_misread_are_refused(lab):
    lab.ssh_config("Host *\n  ProxyCommand echo %h %r >/tmp/proxied")
    lab.console()
    client = lab.connect()
    for name in ["-oProxyCommand=id", "a;id", "$(id)", "a b", "`id`@web", "-l@web", "web%h", "web:0", "web:65536"]:
        assert client.request(host=name, argv=MARK).get("cause") == "invalid", name
    assert not lab.operator.exists("/tmp/proxied")


def test_two_names_for_one_endpoint_share_a_link(lab):
    web = lab.host("web01")
    lab.ssh_config("Host again\n  HostName web01")
    lab.console()
    assert lab.connect().request(action="start", hosts=["web01", "ops@again", "ops@web01"])["status"] == "ok"
    assert web.logins() == 1


def test_c11_a_name_cannot_borrow_another_names_trust_or_login(lab):
    web = lab.host("web01")
    lab.trust(f"changed {lab.public_key}\n")
    lab.ssh_config("Host stranger\n  HostKeyAlias unlisted\nHost changed\n  HostKeyAlias changed\n"
                   "Host blank\n  UserKnownHostsFile /dev/null\n"
                   "Host keyless\n  IdentityFile /nowhere\n  IdentitiesOnly yes\n"
                   "Host picky\n  KexAlgorithms ecdh-sha2-nistp521\n"
                   "Host stranger changed blank keyless picky\n  HostName web01\n  User ops")
    console, client = lab.console(), lab.connect()
    for runs in (1, 2):  # With no link yet, and beside a warm one.
        job = client.send(hosts=[f"stranger,web01,changed,blank,keyless,picky,ops@{web.address}"], argv=MARK)
        console.approve()
        assert {name: result.get("cause") for name, result in client.reply(job)["results"].items()} == {
            "stranger": "host_key", "web01": None, "changed": "host_key", "blank": "host_key",
            "keyless": "unreachable", "picky": "unreachable", f"ops@{web.address}": None}
        assert web.marks() == runs
    lab.ssh_config("Host stranger\n  HostKeyAlias web01")
    assert client.request(action="start", host="stranger")["status"] == "ok"
    assert [link["state"] for link in client.request(action="status")["links"] if link["host"] == "stranger"] == ["up"]


def test_every_address_of_a_name_is_tried(lab):
    web, silent, closed = lab.hosts(3)
    silent.freeze()
    closed.stop_sshd()
    lab.operator.write("/etc/host.conf", "multi on\n")
    lab.operator.append("/etc/hosts", f"{silent.address6} many\n{closed.address6} many\n{web.address} many\n")
    lab.trust(web.known_hosts_line("many"))
    lab.console()
    client = lab.connect()
    assert client.request(action="start", host="ops@many")["status"] == "ok"
    reply = client.request(action="start", host="nowhere.invalid")
    assert reply["cause"] == "unreachable" and "HostName" in reply["message"]
