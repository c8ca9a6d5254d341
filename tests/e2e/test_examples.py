"""The manual's examples, run as they are written. Those of agent-account.md are in test_agent_account.py."""

import json
import re

import pytest

from lab import CHECKOUT, exit_code, wait_until

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
# Programs that the examples only name. A stand-in succeeds, and notes that it ran.
STAND_INS = "systemctl psql apt-get docker restic keepassxc-cli git nginx dmesg".split()
STAND_IN = '#!/bin/sh\ncat >/dev/null\necho "${0##*/}" >>/tmp/ran\n'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.S)


def commands(page):
    return re.findall(r"^fleetgate [a-z].*", "".join(blocks(page, "sh")), re.M)


def values(page):
    for block in blocks(page, "json"):
        while block.strip():
            value, end = json.JSONDecoder().raw_decode(block.lstrip())
            block = block.lstrip()[end:]
            yield value


class Office:
    """The hosts and files that the examples speak of, and an operator who agrees to everything."""

    def __init__(self, lab):
        self.lab = lab
        self.machines = [lab.operator, *lab.hosts(3), lab.host("db1")]
        lab.hosts_json(hosts={"db1": {}}, groups={"web": ["web[01-03]"]})
        for machine in self.machines:
            for name in STAND_INS:
                machine.write(f"/usr/local/sbin/{name}", STAND_IN, 0o755)
            machine.write("/tmp/ran", "", 0o666)
            machine.sh("mkdir -p /etc/app /etc/nginx; echo 'gzip off;' >/etc/nginx/nginx.conf; seq 9 >/var/log/syslog")
        self.machines[-1].add_account("postgres")
        lab.operator.sh("echo 'select 1;' >report.sql; echo true >backup; ssh-agent -a agent", user="op")
        self.console = lab.console(env={"SSH_AUTH_SOCK": "/home/op/agent"})

    def attend(self):
        if "Type the secret" in self.console.text():
            self.console.type_line("Type the secret", "hunter2")
            self.console.wait_gone("Type the secret")
        elif self.console.keys():
            self.console.approve()

    def run(self, line):
        shell = self.lab.terminal("bash", "-c", line, cwd="/home/op")

        def has_ended():
            self.attend()
            if shell.text().endswith("[n] cancel"):
                shell.press("y")
                shell.wait_for("cancel  yes")
            return shell.process.poll() is not None

        wait_until(has_ended, line, 60)
        assert shell.wait_exit() == 0, f"{line}\n{shell.history()}"
        for name in set(STAND_INS) & set(re.findall(r"[\w-]+", line)) - {"nginx"}:
            assert "secret-allow" in line or any(name in machine.read("/tmp/ran") for machine in self.machines)

    def send(self, request):
        client = self.lab.connect()
        job = client.send(**request)
        self.console.approve()
        if "secret" in request:
            self.console.type_line("Type the secret", "hunter2")
        return client.reply(job)


def test_the_commands_run(lab):
    pages = [page for page in PAGES if commands(page) and page.name != "agent-account.md"]
    assert len(pages) >= 7
    office = Office(lab)
    # The audit log's examples come last, when there is something to find.
    for page in sorted(pages, key=lambda page: page.name == "audit.md"):
        for line in commands(page):
            office.run(line)


def test_the_requests_and_steps_run(lab):
    office = Office(lab)
    requests = [value for page in PAGES for value in values(page) if "steps" in value and "status" not in value]
    assert len(requests) >= 2
    for request in requests:
        results = office.send(request)["results"].values()
        assert [exit_code(step) for result in results for step in result["steps"]] == [0] * 3 * len(request["steps"])

    kinds = {"argv", "pipeline", "read", "write", "edit", "reboot"}
    steps = [value for value in values("docs/protocol.md") if set(value) <= kinds]
    assert {kind for step in steps for kind in step} == kinds
    office.machines[1].append("/etc/sudoers", "Defaults lecture=always\n")
    assert [exit_code(step) for step in office.send({"host": "web01", "steps": steps})["steps"]] == [0] * len(steps)


def test_the_hosts_files_load(lab):
    files = [value for page in PAGES for value in values(page) if set(value) <= {"hosts", "groups", "policy"}]
    assert len(files) >= 2
    for text in [*map(json.dumps, files), (CHECKOUT / "hosts.json.example").read_text()]:
        lab.operator.write("/home/op/hosts.json", text, 0o600, "op")
        assert "db1" in lab.fleetgate("hosts", "--config", "/home/op/hosts.json", "@all").stdout.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
