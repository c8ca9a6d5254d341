"""Rows for one command: on one host, on a fleet, and what that takes in memory."""

import os
import statistics
from functools import partial
from typing import Any, Callable, Iterator

from lab import Host

from . import probe
from .peers import Ssh, SshMcp, require_failure_shows
from .probe import require
from .rig import ROUND_TRIP, Rig, Samples, folded, names
from .table import Better, Line, Under, Within

TRUE = "/bin/true"
PLAIN: dict[str, Any] = {"argv": [TRUE], "privileged": False}


def floor(rig: Rig, *argv: str) -> float:
    """What 100 runs cost by themselves, on every core, with no SSH and no gate."""
    rig.desk.write("/tmp/hundred", "run\n" * 100)
    return rig.run("xargs", "-a", "/tmp/hundred", "-n", "1", "-P", str(2 * len(os.sched_getaffinity(0))), *argv).took


def on_one_host(rig: Rig, host: Host, batch: int) -> Samples:
    with rig.fleetgate() as gate, Ssh(rig, [host]) as peers, SshMcp(rig, [host]) as ssh_mcp:
        server, connection = gate.mcp(), gate.connect()
        gate.call(server, "execute", host.name, b"a", **PLAIN)
        gate.request(connection, host.name, b"a", **PLAIN)
        return rig.compare(5, {
            "MCP": lambda: gate.call(server, "execute", host.name, **PLAIN).took,
            "the socket": lambda: gate.request(connection, host.name, **PLAIN).took,
            "ssh": lambda: peers.ssh(TRUE).took,
            "ssh-mcp": lambda: ssh_mcp.run(TRUE),
        }, batch, warm=[host])


def one(rig: Rig) -> Iterator[Line]:
    """One granted command on one warm host"""
    times = on_one_host(rig, rig.hosts(1)[0], 20)
    work = "One granted `/bin/true`, warm, through"
    yield Line(f"{work} MCP", times["MCP"], "ssh", times["ssh"], Better(5))
    yield Line(f"{work} MCP", times["MCP"], "ssh-mcp", times["ssh-mcp"])
    yield Line(f"{work} the socket", times["the socket"], "ssh", times["ssh"], Better(5))


def far(rig: Rig) -> Iterator[Line]:
    """The same at 50 ms round trip"""
    times = on_one_host(rig, rig.far, 3)
    require(min(times["MCP"]) > ROUND_TRIP, "the relay does not delay")
    work = f"One granted `/bin/true` through MCP, at {ROUND_TRIP} ms round trip"
    yield Line(work, times["MCP"], "one round trip", [ROUND_TRIP], Within(1.2))
    for peer in ("ssh", "ssh-mcp"):
        yield Line(work, times["MCP"], peer, times[peer])


def fleet(rig: Rig) -> Iterator[Line]:
    """100 warm hosts: a granted command, the time to a prompt, and memory"""
    hosts, hosts_text = rig.hosts(100), folded(100)
    with rig.fleetgate() as gate, Ssh(rig, hosts) as peers, SshMcp(rig, hosts) as ssh_mcp:
        granted, asking = gate.mcp(), gate.connect()
        gate.call(granted, "execute", hosts_text, b"a", **PLAIN)
        tools: dict[str, Callable[[str], float]] = {"ssh-mcp": ssh_mcp.run, **peers.fan_outs()}
        for name, tool in tools.items():
            require_failure_shows(name, tool)

        def until_prompt() -> float:
            exchange = gate.request(asking, hosts_text, b"y", **PLAIN)
            return exchange.drawn - exchange.started

        times = rig.compare(5, {"ours": lambda: gate.call(granted, "execute", hosts_text, **PLAIN).took,
                                **{name: partial(tool, TRUE) for name, tool in tools.items()},
                                "floor": partial(floor, rig, TRUE), "prompt": until_prompt}, warm=hosts)
        times |= rig.compare(2, {"Ansible raw": partial(peers.ansible, TRUE)}, warm=hosts)  # Slow, and far behind.
        for name in [*tools, "Ansible raw"]:
            yield Line("100 hosts, warm, granted, through MCP", times["ours"], name, times[name],
                       Better(4 if name == "ssh-mcp" else 8))
        yield Line("100 hosts, warm, granted, through MCP", times["ours"], "100 local runs, no SSH", times["floor"])
        yield Line("100 hosts, warm, from request to drawn prompt", times["prompt"], "parallel-ssh, whole run",
                   times["parallel-ssh"], Better(10))

        rig.poller.rest(1)
        for name, theirs in (("ssh masters", peers.memory()), ("ssh-mcp", ssh_mcp.memory())):
            yield Line("Memory (PSS) for 100 idle links: the console and its MCP server", [gate.memory()], name,
                       [theirs], Better(10), "MiB")
        yield Line("An idle gate's own memory", [
            probe.memory(host, host.pids("fleetgated"), "Private_Clean", "Private_Dirty") for host in hosts
        ], target=Under(1), unit="MiB")


def sudo(rig: Rig) -> Iterator[Line]:
    """100 warm hosts, through sudo"""
    hosts = rig.hosts(100)
    with rig.fleetgate() as gate, Ssh(rig, hosts) as peers, SshMcp(rig, hosts) as ssh_mcp:
        server = gate.mcp()
        sides: dict[str, Callable[[], float]] = {
            "ssh-mcp": partial(ssh_mcp.run, TRUE, "privileged-command"),
            **{name: partial(tool, f"sudo -n {TRUE}") for name, tool in peers.fan_outs().items()}}
        times = rig.compare(4, {"ours": lambda: gate.call(server, "execute", folded(100), b"y", argv=[TRUE]).took,
                                **sides, "floor": partial(floor, rig, "sudo", "-n", TRUE)}, warm=hosts)
    fastest = min(sides, key=lambda name: statistics.median(times[name]))
    work = "100 hosts, warm, through sudo, from key to reply"
    for name in sides:
        yield Line(work, times["ours"], name, times[name], Better(2) if name == fastest else None)
    yield Line(work, times["ours"], "100 local runs, no SSH", times["floor"])


def cold(rig: Rig) -> Iterator[Line]:
    """100 hosts from a cold start"""
    hosts = rig.hosts(100)
    exchange = rig.agreed["algorithm"]

    def ours() -> float:
        with rig.fleetgate() as gate:
            server = gate.mcp()
            call = gate.call(server, "execute", folded(100), b"y", **PLAIN)
            return gate.startup + server.startup + call.took_without_pause

    def theirs(name: str, settings: str) -> float:
        return Ssh(rig, hosts, warm=False, settings=settings).fan_outs()[name](TRUE)

    def ssh_mcp() -> float:
        with SshMcp(rig, hosts) as peer:
            return peer.server.startup + peer.run(TRUE)

    defaults = {f"{name}, default key exchange": partial(theirs, name, "") for name in ("parallel-ssh", "pdsh")}
    alike = {f"{name}, the same": partial(theirs, name, f"KexAlgorithms {exchange}")
             for name in ("parallel-ssh", "pdsh", "clush")}
    times = rig.compare(3, {"ours": ours, **defaults, **alike, "ssh-mcp": ssh_mcp})
    for name in [*defaults, *alike, "ssh-mcp"]:
        yield Line(f"100 hosts, cold ({exchange}), with start-up, less the pause at the prompt", times["ours"], name,
                   times[name], Better(2.5 if name in defaults else 1))


def thousand(rig: Rig) -> Iterator[Line]:
    """1,000 links beside 100, as ten names for each of the 100 hosts"""
    for index, host in enumerate(rig.hosts(100)):
        rig.lab.aliases(host, names(1000, "node")[index::100])

    def per_host(count: int) -> tuple[float, list[float], float, float]:
        hosts = folded(count, "node")
        with rig.fleetgate() as gate:
            server, empty = gate.mcp(), gate.memory()
            connecting = gate.connect().request({"action": "start", "hosts": [hosts]}).took
            gate.call(server, "execute", hosts, b"a", **PLAIN)
            times = [gate.call(server, "execute", hosts, **PLAIN).took / count for _ in range(rig.repeats(7))]
            rig.poller.rest(1)
            return connecting / count, times, (gate.memory() - empty) * 1024 / count, gate.memory()

    (cold_100, warm_100, memory_100, _), (cold_1000, warm_1000, memory_1000, whole) = per_host(100), per_host(1000)
    yield Line("1,000 hosts, warm: time for each", warm_1000, "at 100 hosts", warm_100, Within(1.3))
    yield Line("1,000 hosts, cold: time to connect each", [cold_1000], "at 100 hosts", [cold_100], Within(1.3))
    yield Line("1,000 hosts: memory added for each", [memory_1000], "at 100 hosts", [memory_100], Within(1.3), "KiB")
    yield Line("Memory (PSS) for 1,000 idle links", [whole], target=Under(100), unit="MiB")


def secret(rig: Rig) -> Iterator[Line]:
    """From Enter at a secret to its command's start"""
    rig.desk.allow_broker("op")
    with rig.fleetgate() as gate:
        def type_secret(unless: Callable[[], object]) -> tuple[float, float]:
            drawn, _ = gate.console.answer(b"y", unless)
            gate.console.wait_for(b"[Enter]", unless)
            gate.console.press(b"correct horse")
            return drawn, gate.console.press(b"\r")

        def ours() -> float:
            gate.console.forget_shown()
            run = rig.run("fleetgate", "secret-run", "--label", "bench", "--", "date", "+%s%N", prompted=type_secret)
            return probe.from_wall_clock(int(run.output)) - run.pressed

        def bare() -> float:
            rig.poller.rest(probe.KEY_PAUSE)  # An idle processor is slow to wake, for both sides alike.
            return rig.run("sudo", "-n", "true").took

        times = rig.compare(5, {"ours": ours, "sudo": bare})
    yield Line("A secret, from Enter to the command's start", times["ours"], "`sudo true`", times["sudo"], Within(2))
