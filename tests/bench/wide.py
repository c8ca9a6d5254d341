"""Rows for the other features, each small and ten times larger."""

import base64
import contextlib
import hmac
import json
import random
from functools import partial
from typing import Any, Callable, Iterator, Union

from lab.audit_chain import Chain, members
from lab.lab import HOME, OPERATOR

from . import probe
from .clients import Exchange, Fleetgate, McpServer
from .peers import SshMcp
from .probe import Run, Tty, require
from .rig import Rig, folded
from .table import IN_PROPORTION, Line


def growth(rig: Rig, work: str, small: int, large: int, side: Callable[[int], float], rounds: int = 5) -> Line:
    """`work` has {} where the size goes."""
    times = rig.compare(rounds, {"small": partial(side, small), "large": partial(side, large)})
    return Line(work.format(f"{large:,}"), times["large"], f"{small:,}", times["small"], IN_PROPORTION)


def mcp_startup(rig: Rig) -> float:
    with contextlib.closing(McpServer(rig.poller, rig.desk, "fleetgate", "mcp")) as server:
        return server.startup


def startup(rig: Rig) -> Iterator[Line]:
    """How long the clients take to start"""
    hosts = rig.hosts(1)

    def ssh_mcp() -> float:
        with SshMcp(rig, hosts) as peer:
            return peer.server.startup

    with rig.fleetgate():
        times = rig.compare(5, {"status": lambda: rig.run("fleetgate", "status").took,
                                "ssh": lambda: rig.run("ssh", "-V").took}, batch=10)
        yield Line("`fleetgate status`, start to exit", times["status"], "`ssh -V`", times["ssh"])
        times = rig.compare(5, {"ours": partial(mcp_startup, rig), "ssh-mcp": ssh_mcp})
        yield Line("`fleetgate mcp`, start to its first reply", times["ours"], "ssh-mcp", times["ssh-mcp"])


def granted_interfaces(gate: Fleetgate, hosts: str) -> dict[str, Callable[..., Exchange]]:
    server, connection = gate.mcp(), gate.connect()

    def through_mcp(key: Any = None, tool: str = "execute", **fields: Any) -> Exchange:
        return gate.call(server, tool, hosts, key, privileged=False, **fields)

    def through_socket(key: Any = None, **fields: Any) -> Exchange:
        return gate.request(connection, hosts, key, privileged=False, **fields)

    through_mcp(b"a", argv=["true"])
    through_socket(b"a", argv=["true"])
    return {"MCP": through_mcp, "the socket": through_socket}


def took_to_print(done: Union[Exchange, Run], line: str) -> float:
    """Requires that line in the output."""
    if isinstance(done, Run):
        printed = done.output.decode()
    elif "result" in done.replies[0]:
        printed = done.text.replace("\n| ", "\n")
    else:
        [result] = done.replies[0]["results"].values()
        printed = base64.b64decode(result.get("steps", [result])[-1]["stdout"]).decode()
    require(f"\n{line}\n" in f"\n{printed}", f"no line {line!r} in {printed[-500:]!r}")
    return done.took


def requests(rig: Rig) -> Iterator[Line]:
    """Many steps, and a large request"""
    host = rig.hosts(1)[0].name

    def steps(count: int) -> list[dict[str, list[str]]]:
        return [{"argv": ["echo", str(number + 1)]} for number in range(count)]

    def text(size: int) -> str:
        return ("x" * 99_999 + "\n") * (size // 100_000)

    def steps_through_run(count: int) -> float:
        rig.desk.write("/tmp/steps.json", json.dumps(steps(count)))
        run = gate.command(host, "run", "-H", host, "--no-privilege", "--steps", "/tmp/steps.json")
        return took_to_print(run, str(count))

    def input_through_run(size: int) -> float:
        """Approving it would take a key for each of its pages, so it is denied."""
        def deny(unless: Callable[[], object]) -> tuple[float, float]:
            return gate.console.wait_for(b"[n]", unless), gate.console.press(b"n")

        rig.desk.write("/tmp/input", text(size))
        gate.console.forget_shown()
        run = probe.run(rig.poller, rig.desk, ["fleetgate", "run", "-H", host, "--stdin-file", "/tmp/input", "wc"],
                        prompted=deny)
        require("denied" in run.errors.lower(), run.errors)
        return run.drawn - run.started

    with rig.fleetgate() as gate:
        for interface, send in granted_interfaces(gate, host).items():
            yield growth(rig, f"{{}} steps, through {interface}", 7, 64,
                         lambda count: took_to_print(send(steps=steps(count)), str(count)), 15)
            yield growth(rig, f"A request with {{}} bytes of input, through {interface}", 100_000, 1_000_000,
                         lambda size: took_to_print(send(argv=["wc", "-c"], stdin=text(size)), str(size)), 15)
        yield growth(rig, "{} steps, through `run`, from the key", 7, 64, steps_through_run, 3)
        yield growth(rig, "A request with {} bytes of input, through `run`, to its prompt", 100_000, 1_000_000,
                     input_through_run, 3)


def files(rig: Rig) -> Iterator[Line]:
    """The read, write and edit steps"""
    host, path = rig.hosts(1)[0], "/home/ops/settings"

    def text(size: int) -> str:
        return "setting = something\n" * (size // 20 - 1) + "last = old\n"

    def on_file(send: Callable[..., Union[Exchange, Run]], kind: str, interface: str, size: int) -> float:
        before = "other\n" if kind == "write" else text(size)
        after = text(size).replace("= old", "= new") if kind == "edit" else text(size)
        kinds: dict[str, dict[str, str]] = {
            "read": {}, "write": {"content": after}, "edit": {"old": "= old", "new": "= new"}}
        fields = {"path": path, **kinds[kind]}
        host.write(path, before, owner=host.user)
        done = (send(tool="read_file" if kind == "read" else "edit_file", **fields) if interface == "MCP"
                else send(steps=[{kind: fields}]))
        require(host.read(path) == after, f"the file is wrong after a {kind} step")
        return took_to_print(done, "last = old") if kind == "read" else done.took

    def through_run(steps: object) -> Run:
        return gate.command(host.name, "run", "-H", host.name, "--no-privilege", "--steps", json.dumps(steps))

    with rig.fleetgate() as gate:
        for interface, send in granted_interfaces(gate, host.name).items():
            for kind in ("read", "write", "edit"):
                yield growth(rig, f"`{kind}` on a file of {{}} bytes, through {interface}", 90_000, 900_000,
                             partial(on_file, send, kind, interface), 7)
        for kind in ("read", "edit"):  # The command line writes with `copy`, which has its own row.
            yield growth(rig, f"`{kind}` on a file of {{}} bytes, through `run`, from the key", 90_000, 900_000,
                         partial(on_file, through_run, kind, "`run`"), 3)


def inventory(rig: Rig) -> Iterator[Line]:
    """A large hosts.json"""
    def write(count: int) -> None:
        names = [f"rack{number % 50}-node{number}.example.org" for number in range(count)]
        rig.lab.hosts_json(hosts={name: {"description": f"Serves {name}", "os": "Debian 12"} for name in names},
                           groups={"most": names[:count * 4 // 5]})

    def listing(count: int) -> float:
        write(count)
        run = rig.run("fleetgate", "hosts", "@most")
        require(run.output.count(b"\n") == count * 4 // 5, "hosts are missing from the list")
        return run.took

    def console(count: int) -> float:
        write(count)
        with rig.fleetgate() as gate:
            return gate.startup

    def mcp(count: int) -> float:
        write(count)
        with rig.fleetgate():
            return mcp_startup(rig)

    try:
        for work, side in (("`fleetgate hosts`", listing), ("The console's start", console), ("MCP's start", mcp)):
            yield growth(rig, f"{work}, with {{}} hosts in hosts.json", 500, 5000, side)
    finally:
        rig.desk.remove(f"{HOME}/.config/fleetgate/hosts.json")


def hashed(name: str, key: str, chance: random.Random) -> str:
    salt = chance.randbytes(20)
    digest = hmac.digest(salt, name.encode(), "sha1")
    return f"|1|{base64.b64encode(salt).decode()}|{base64.b64encode(digest).decode()} {key}\n"


def known_hosts(rig: Rig) -> Iterator[Line]:
    """A large hashed known_hosts"""
    hosts, chance = rig.hosts(20), random.Random(1)

    def connect(count: int) -> float:
        entries = [*((f"other{number}", hosts[0].key) for number in range(count - len(hosts))),
                   *((host.name, host.key) for host in hosts)]
        rig.desk.write("/tmp/known", "".join(hashed(*entry, chance) for entry in entries), 0o600, OPERATOR)
        with rig.fleetgate("--ssh-config", "/tmp/config") as gate:
            return gate.connect().request({"action": "start", "hosts": [folded(len(hosts))]}).took

    rig.desk.write("/tmp/config", "User ops\nUserKnownHostsFile /tmp/known\n", 0o600, OPERATOR)
    yield growth(rig, "Connecting to 20 hosts, with {} hashed known_hosts entries", 500, 5000, connect, 3)


def deploy(rig: Rig) -> Iterator[Line]:
    """Installing the gate"""
    hosts = rig.hosts(100)
    system_gate, own_gate = "/usr/local/bin/fleetgated", "/home/ops/.local/lib/fleetgate/fleetgated"

    def install(count: int) -> float:
        with contextlib.closing(Tty(rig.poller, rig.desk, "fleetgate", "deploy", folded(count))) as terminal:
            drawn, pressed = terminal.answer(b"y")
            exited = terminal.wait_exit()
            require(terminal.process.returncode == 0, terminal.shown.data)
        for host in hosts[:count]:
            require(host.exists(own_gate), f"{host.name} got no gate")
            host.remove(own_gate)
        return drawn - terminal.started + exited - pressed

    for host in hosts:
        host.sh(f"mv {system_gate} {system_gate}.away")
    try:
        yield growth(rig, "`deploy` to {} hosts, less the pause at the prompt", 10, 100, install, 2)
    finally:
        for host in hosts:
            host.sh(f"mv {system_gate}.away {system_gate}")


def audit_log(lines: int) -> Iterator[bytes]:
    """A start, then requests of three lines each. One in a hundred is for db1, and fails."""
    def request(hosts: str, exit_code: int) -> list[str]:
        client = {"number": 1, "pid": 4242, "uid": 1000, "user": "op", "process": "fleetgate, started by node"}
        steps = [{"kind": "command", "privileged": False, "pipeline": [["systemctl", "is-active", "nginx"]]}]
        events: dict[str, dict[str, Any]] = {
            "request": {"client": client, "hosts": hosts, "reason": "Check the service", "steps": steps},
            "answer": {"prompt": "request", "key": "y", "verdict": "approved", "hosts": hosts},
            "result": {"results": [{"hosts": hosts, "outcome": "ok", "exit_code": exit_code}]}}
        return [members(event, {"id": "ID", **fields}, "2027-01-04T12:00:00.000Z") for event, fields in events.items()]

    chain, usual, rare = Chain(), request("web[01-20]", 0), request("db1", 3)
    yield chain.line("start", {})
    for number in range(lines // 3):
        for line in usual if number % 100 else rare:
            yield chain.seal(line.replace("ID", f"{number:036}"))


def audit(rig: Rig) -> Iterator[Line]:
    """`fleetgate audit` on a million lines"""
    sizes = (100_000, 1_000_000)

    def write(lines: int) -> None:
        with open(f"/tmp/audit-{lines}", "wb") as log:
            log.writelines(audit_log(lines))

    def read(arguments: list[str], lines: int) -> float:
        whole = arguments in ([], ["--json"])
        run = rig.run("fleetgate", "audit", *arguments, "--file", f"/tmp/audit-{lines}", keep=not whole)
        require(run.size > 100 * lines if whole else f"chain of {lines} lines".encode() in run.output
                if arguments == ["verify"] else run.output.count(b"exit_code=3") == lines // 300 + 1, run.output)
        return run.took

    for lines in sizes:
        rig.desk.call(partial(write, lines))
    for command in ("audit verify", "audit", "audit --json", "audit --host db1", "audit --outcome failed"):
        yield growth(rig, f"`{command}` on {{}} lines", *sizes, partial(read, command.split()[1:]), 3)
    for lines in sizes:
        rig.desk.remove(f"/tmp/audit-{lines}")
