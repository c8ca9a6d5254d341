"""hosts.json and host sets, as `fleetgate hosts` and the gate read them from disk."""

import json

FOLDER = "/home/op/.config/fleetgate"
FILE = f"{FOLDER}/hosts.json"
SYSTEM = "/etc/fleetgate/hosts.json"


def hosts(lab, *arguments, **options):
    result = lab.fleetgate("hosts", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def refusal(lab, *arguments):
    result = lab.fleetgate("hosts", *arguments)
    assert result.returncode != 0 and result.stdout == ""
    return result.stderr


def gate_policy(lab):
    return lab.operator.run("fleetgated", "--policy", user="op")


def test_sets_are_printed_or_refused_by_name(lab):
    assert hosts(lab, "web[1-2],ops@[2001:db8::1]:2222,my_host,MyBox") == [
        "web1", "web2", "ops@[2001:db8::1]:2222", "my_host", "MyBox"]
    lab.hosts_json(hosts={"db1": {}}, groups={"web": ["web[01-03]"], "prod": ["@web", "db1"], "loop": ["@loop"]})
    assert hosts(lab, "@prod,!web02") == ["web01", "web03", "db1"]
    assert hosts(lab) == hosts(lab, "@all") == ["db1", "web01", "web02", "web03"]
    assert hosts(lab, "--fold", "@prod") == ["web[01-03],db1"]
    for text in ("@nope", "@loop", "web[3-1]", "web[1-999999999]", "db1,!db1"):
        assert text in refusal(lab, text)
    assert "empty" in refusal(lab, "")


def test_the_file_is_found_and_the_example_is_valid(lab):
    example = lab.operator.read("/opt/checkout/hosts.json.example")
    lab.operator.write("/home/op/xdg/fleetgate/hosts.json", example, 0o600, "op")
    assert len(hosts(lab, "@prod", env={"XDG_CONFIG_HOME": "/home/op/xdg"})) == 20
    assert hosts(lab, "--config", "/home/op/xdg/fleetgate/hosts.json")[:2] == ["db1", "vault"]
    assert "/home/op/none.json" in refusal(lab, "--config", "/home/op/none.json", "a")


def test_windows_and_hand_written_files_read_as_the_clean_one(lab):
    lab.operator.write(FILE, '\ufeff{\r\n// ours\r\n"groups": {"g": ["a", "b",],}, /* end */\r\n}\r\n', 0o644, "op")
    assert hosts(lab, "@g") == ["a", "b"]
    lab.operator.write(FILE, '{\n"groups": {\n"g": ["a"]\n"h": []}}', 0o644, "op")
    assert f"{FILE}: line 4: broken JSON" in refusal(lab, "a")


def test_five_thousand_entries(lab):
    names = [f"node{number:04}" for number in range(5000)]
    lab.hosts_json(hosts={name: {"description": "x", "port": 22} for name in names})
    assert hosts(lab) == names
    assert hosts(lab, "@all,!node[4096-4999]") == names[:4096]
    assert "4096" in refusal(lab, "@all")


def test_c4_a_file_that_another_account_can_write_is_refused(lab):
    desk = lab.operator
    lab.hosts_json(policy={"unattended_eligible": True})

    def assert_refused(mend):
        assert mend in refusal(lab, "a")
        gate = gate_policy(lab)
        assert gate.returncode != 0 and mend in gate.stdout + gate.stderr
        desk.sh(mend)
        assert hosts(lab, "a") == ["a"] and gate_policy(lab).json()["unattended_eligible"] is True

    desk.sh(f"chmod 664 {FILE}")
    assert hosts(lab, "a") == ["a"] and gate_policy(lab).returncode == 0
    desk.sh(f"chmod 666 {FILE}")
    assert_refused(f"chmod go-w {FILE}")
    desk.sh(f"chmod 777 {FOLDER}")
    assert_refused(f"chmod go-w {FOLDER}")
    desk.sh(f"chown agent {FILE}")
    assert_refused(f"chown 1000 {FILE}")
    desk.sh(f"setfacl -m u:agent:rw {FILE}")
    assert_refused(f"chmod go-w {FILE}")
    desk.sh(f"setfacl -b {FILE}; chgrp agent {FILE}; chmod 664 {FILE}")
    assert_refused(f"chmod go-w {FILE}")
    desk.sh(f"chgrp op {FILE}; chmod 664 {FILE}; sed -i '/^op:/s/$/agent/' /etc/group")
    assert_refused(f"chmod go-w {FILE}")


def test_c4_the_system_policy_never_gives_way_to_the_users(lab):
    lab.hosts_json(policy={"unattended_eligible": True})
    strict = json.dumps({"policy": {"no_shell": True}})
    lab.operator.write(SYSTEM, strict)
    policy = gate_policy(lab).json()
    assert policy["no_shell"] is True and policy["unattended_eligible"] is False
    for damage in (f"chmod 600 {SYSTEM}", f"chown op {SYSTEM}", f": >{SYSTEM}", f"ln -sf /gone {SYSTEM}",
                   "chmod 700 /etc/fleetgate"):
        lab.operator.remove(SYSTEM)
        lab.operator.write(SYSTEM, strict)
        lab.operator.sh(damage)
        result = gate_policy(lab)
        assert result.returncode != 0 and SYSTEM in result.stdout + result.stderr, damage
