"""Rows for much data: output, copies, folding, paging and floods."""

import re
from functools import partial
from typing import Callable, Iterator, Sequence

from lab import Host
from lab.lab import HOME, OPERATOR

from .clients import Exchange, Fleetgate
from .peers import Ssh
from .probe import PATIENCE, Run, now, require
from .rig import ROUND_TRIP, Rig, Samples, folded
from .table import IN_PROPORTION, Better, Line, Under

MIB = 1 << 20


def stream(rig: Rig, host: Host, size: int, settings: str) -> Samples:
    command = ("head", "-c", str(size), "/dev/zero")

    def whole(run: Run) -> float:
        require(run.size == size, f"{run.size} of {size} bytes arrived")
        return run.took

    with rig.fleetgate() as gate, Ssh(rig, [host], settings=settings) as peers:
        return rig.compare(3, {
            "ours": lambda: whole(gate.command(host.name, "run", "-H", host.name, "--no-privilege", "--", *command,
                                               keep=False)),
            "ssh": lambda: whole(peers.ssh(*command, keep=False)),
        }, warm=[host])


def output(rig: Rig) -> Iterator[Line]:
    """Output through `fleetgate run`"""
    host, cipher = rig.hosts(1)[0], rig.agreed["cipher"]
    work = "512 MiB of output through `run`, from the key"
    times = stream(rig, host, 512 * MIB, "")
    yield Line(work, times["ours"], "ssh, default cipher", times["ssh"], Better(1.2))
    times = stream(rig, host, 512 * MIB, f"Ciphers {cipher}")
    yield Line(work, times["ours"], f"ssh, the same ({cipher})", times["ssh"])
    times = stream(rig, rig.far, 64 * MIB, "")
    yield Line(f"64 MiB of output at {ROUND_TRIP} ms round trip", times["ours"], "ssh", times["ssh"])


def copy_to(rig: Rig, gate: Fleetgate, hosts: Sequence[Host], source: str, cipher: str = "") -> Iterator[Line]:
    """The peer gets this cipher, or else its default."""
    checksum = rig.desk.sh(f"cksum < {source}")
    hosts_text, target = folded(len(hosts)), "/tmp/copied"
    before_prompt: list[float] = []

    def ours() -> float:
        run = gate.command(hosts_text, "copy", "--no-privilege", source, f"{hosts_text}:{target}")
        before_prompt.append(run.drawn - run.started)
        return run.took

    def arrived(side: Callable[[], float]) -> float:
        took = side()
        for host in hosts:
            require(host.sh(f"cksum < {target}; rm {target}") == checksum, f"the copy on {host.name} differs")
        return took

    with Ssh(rig, hosts, settings=cipher and f"Ciphers {cipher}") as peers:
        name, peer = ("scp", peers.scp) if len(hosts) == 1 else ("parallel-scp", peers.parallel_scp)
        times = rig.compare(3, {"ours": partial(arrived, ours), name: partial(arrived, partial(peer, source, target))},
                            warm=hosts)
    work = f"A 200 MB copy to {'one host' if len(hosts) == 1 else f'{len(hosts)} hosts'}"
    if cipher:
        yield Line(f"{work}, from the key", times["ours"], f"{name}, the same ({cipher})", times[name])
        return
    yield Line(f"{work}, from the key", times["ours"], f"{name}, default cipher", times[name], Better(1))
    yield Line(f"{work}, with the digest before the prompt",
               [before + after for before, after in zip(before_prompt[1:], times["ours"])],
               f"{name}, default cipher", times[name])


def copy(rig: Rig) -> Iterator[Line]:
    """`fleetgate copy` to one host and to ten"""
    source = f"{HOME}/large"
    rig.desk.sh(f"head -c 200000000 /dev/urandom > {source}", user=OPERATOR)
    hosts, cipher = rig.hosts(10), rig.agreed["cipher"]
    with rig.fleetgate() as gate:
        yield from copy_to(rig, gate, hosts[:1], source)
        yield from copy_to(rig, gate, hosts[:1], source, cipher)
        yield from copy_to(rig, gate, hosts, source)
        yield Line("The router's peak memory in those copies", [gate.peak_memory()], target=Under(64), unit="MiB")
    rig.desk.remove(source)


def log_text(source: str, size: int) -> str:
    lines = (f"{number:07} {source} served a request without any trouble\n" for number in range(size // 40))
    return "".join(lines)[:size]


def fold(rig: Rig) -> Iterator[Line]:
    """Folding 100 hosts' output, equal and all different"""
    hosts, hosts_text = rig.hosts(100), folded(100)
    equal = log_text("example", 1_000_000)
    for host in hosts:
        host.write("/srv/equal", equal)
        host.write("/srv/different", f"{equal[:99_000]}{host.name}{equal[99_000:]}")  # Late, as the hard case.
    with rig.fleetgate() as gate:
        server, connection = gate.mcp(), gate.connect()
        gate.call(server, "execute", hosts_text, b"a", argv=["true"], privileged=False)
        gate.request(connection, hosts_text, b"a", argv=["true"], privileged=False)

        def through_mcp(argv: list[str], groups: int) -> float:
            exchange = gate.call(server, "execute", hosts_text, argv=argv, privileged=False)
            require((f"== {hosts_text} " in exchange.text) == (groups == 1), "the hosts were folded wrongly")
            return exchange.took

        def through_socket(argv: list[str], groups: int) -> float:
            exchange = gate.request(connection, hosts_text, argv=argv, privileged=False, reply={"fold": 24_000})
            require(len(exchange.replies[0]["groups"]) == groups, "the hosts were folded wrongly")
            return exchange.took

        def through_run(argv: list[str], groups: int) -> float:
            run = gate.command(hosts_text, "run", "-H", hosts_text, "--no-privilege", "--", *argv, keep=False)
            require(run.size >= groups * int(argv[2]), f"only {run.size} bytes were printed")
            return run.took

        for interface, side in (("MCP", through_mcp), ("the socket", through_socket), ("`run`", through_run)):
            for kind, groups in (("equal", 1), ("different", 100)):
                sides = {size: partial(side, ["head", "-c", size, f"/srv/{kind}"], groups)
                         for size in ("100000", "1000000")}
                times = rig.compare(3, sides)
                yield Line(f"100 hosts with 1 MB each, {kind}, through {interface}", times["1000000"], "100 kB each",
                           times["100000"], IN_PROPORTION)


def page(rig: Rig) -> Iterator[Line]:
    """Paging through all of a job's output"""
    host = rig.hosts(1)[0]
    host.write("/srv/paged", log_text("example", 10_000_000))
    with rig.fleetgate() as gate:
        server, connection = gate.mcp(), gate.connect()

        def job_of(size: int) -> str:
            exchange = gate.request(connection, host.name, b"y", argv=["head", "-c", str(size), "/srv/paged"],
                                    privileged=False, reply={"fold": 1000})
            return str(exchange.replies[0]["id"])

        jobs = {size: job_of(size) for size in (1_000_000, 10_000_000)}

        def through_mcp(size: int, offset: int) -> tuple[float, int]:
            exchange = server.call("wait", {"job": jobs[size], "host": host.name, "offset": offset})
            span = re.search(rf"bytes {offset} to (\d+) of {size}\b", exchange.text)
            return exchange.took, int(span[1]) if span else offset

        def through_socket(size: int, offset: int) -> tuple[float, int]:
            exchange = connection.request({"action": "wait", "job": jobs[size], "host": host.name,
                                           "page": {"stream": "stdout", "offset": offset, "length": 65536}})
            return exchange.took, offset + len(exchange.replies[0]["data"].rstrip("=")) * 3 // 4

        def read_all(read_page: Callable[[int, int], tuple[float, int]], size: int) -> float:
            total, offset = 0.0, 0
            while offset < size:
                took, end = read_page(size, offset)
                require(offset < end <= size, f"the page at {offset} ends at {end}")
                total, offset = total + took, end
            return total

        for interface, side in (("MCP", through_mcp), ("the socket", through_socket)):
            small, large = rig.compare(5, {str(size): partial(read_all, side, size) for size in jobs}).values()
            yield Line(f"Paging through 10 MB, through {interface}", large, "1 MB", small, IN_PROPORTION)

        def through_wait(size: int) -> float:
            run = rig.run("fleetgate", "wait", jobs[size], keep=False)
            require(run.size == size, f"{run.size} of {size} bytes were printed")
            return run.took

        small, large = rig.compare(5, {str(size): partial(through_wait, size) for size in jobs}).values()
        yield Line("Printing 10 MB of a job, through `fleetgate wait`", large, "1 MB", small, IN_PROPORTION)


def flood(rig: Rig) -> Iterator[Line]:
    """Keys and memory while 100 hosts print without end"""
    hosts, hosts_text = rig.hosts(100), folded(100)
    with rig.fleetgate() as gate:
        flooding, asking = gate.connect(), gate.connect()
        gate.request(flooding, hosts_text, b"a", argv=["true"], privileged=False)
        job = flooding.send({"hosts": [hosts_text], "argv": ["yes"], "privileged": False, "time_limit": 300})

        shown: list[float] = []

        def deny(unless: Callable[[], object]) -> tuple[float, float]:
            drawn, pressed = gate.console.answer(b"n", unless)
            shown.append(gate.console.wait_for(b"denied") - pressed)
            return drawn, pressed

        def denial() -> Exchange:
            gate.console.forget_shown()
            return asking.request({"host": hosts[0].name, "argv": ["true"]}, deny, "denied")

        def received() -> int:
            reply = asking.request({"action": "wait", "job": job, "reply": {"within_ms": 0, "fold": 1000}},
                                   status="pending").replies[0]
            return sum(group["count"] * step["stdout"]["size"] for group in reply["groups"] for step in group["steps"])

        denials = [denial() for _ in range(rig.repeats(5))]
        deadline = now() + PATIENCE * 1000
        while received() < 1024 * MIB:
            require(now() < deadline, "the hosts printed too little to press on the limit")
            rig.poller.rest(0.5)
        peak = gate.peak_memory()
        asking.request({"action": "cancel", "job": job, "reply": {"fold": 1000}}, status="error")
    work = "While 100 hosts print without end:"
    yield Line(f"{work} from the key `n` to the screen's answer", shown, target=Under(100))
    yield Line(f"{work} from that key to the reply", [each.took for each in denials])
    yield Line(f"{work} from a request to its prompt", [each.drawn - each.started for each in denials])
    yield Line("The router's peak memory after 1 GiB of that", [peak], target=Under(256 + 64), unit="MiB")
