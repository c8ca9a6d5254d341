"""Seeded faults under a stream of requests. Each command leaves a mark, and replies must agree with the marks."""

import collections
import contextlib
import os
import random
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from lab import SANITIZED, stdout, wait_until

SEED = int(os.environ.get("SEED", 1))
CLIENTS = 4
STATE = ".local/state/fleetgate"
DID_NOT_RUN = {"denied", "timeout", "invalid", "refused", "host_key", "unreachable", "not_started", "skipped"}
GONE = (EOFError, ConnectionError, FileNotFoundError)


@dataclass
class Request:
    id: str
    session: object
    hosts: list
    privileged: bool
    replies: list = field(default_factory=list)

    def fields(self, dice):
        mark = {"argv": ["mktemp", f"/marks/{self.id}.XXXXXX"]}
        steps = [mark, {"argv": ["sleep", "0.3"]}] if dice.random() < 0.03 else [mark]
        rollout = {"batch": 2, "max_failures": 1} if dice.random() < 0.1 else None
        return {"id": self.id, "hosts": self.hosts, "steps": steps, "privileged": self.privileged, "rollout": rollout}

    def is_settled(self):
        results = self.replies[-1].get("results", {}).values() if self.replies else None
        return results is not None and self.replies[-1]["status"] != "pending" and not any(
            result.get("cause") == "lost" for result in results)


class Storm:
    def __init__(self, lab, host_count, total):
        self.lab, self.total = lab, total
        self.hosts = {host.name: host for host in [*lab.hosts(host_count - 1, eligible=True), lab.host("strict")]}
        self.eligible = sorted(set(self.hosts) - {"strict"})
        self.disks = {machine: f"{home}/{STATE}" for machine, home in [
            (lab.operator, "/home/op"), *((host, host.home) for host in self.hosts.values())]}
        for machine, folder in self.disks.items():
            machine.mkdir(folder, 0o700, "op" if machine is lab.operator else "ops")
            size = f"{2 + total // 250}m" if machine is lab.operator else "2m"
            machine.sh(f"mount -t tmpfs -o size={size},uid=1000,gid=1000,mode=700 disk {folder}; mkdir -m 1777 /marks")
        self.console = lab.console()
        self.terminal = threading.Lock()
        self.requests = {}
        self.keys = {}
        self.deserted = set()
        self.faults = collections.Counter()
        self.numbers = iter(range(total))
        self.allowed = 0
        self.idle = set()
        self.over = False

    def prompt(self):
        shown = re.findall(r"\$ /usr/bin/mktemp /marks/(r\d+)\.", self.console.text())
        keys = self.console.keys()
        return shown[-1] if shown and keys else None, keys

    def operate(self):
        """Reads each prompt's id off the screen, as the only record of what was approved."""
        dice = random.Random(SEED)
        while not self.over:
            time.sleep(0.05)
            with self.terminal:
                id, keys = self.prompt()
                if not id:
                    continue
                key = " " if "y" not in keys else "n" if dice.random() < 0.1 else "a" if "a" in keys else "y"
                time.sleep(0.42)
                if self.prompt() == (id, keys):
                    self.keys.setdefault(id, set()).add(key)
                    self.console.send(key)

    def choose(self, client, dice, number):
        links = client.request(action="status")["links"]
        granted = sorted(link["host"] for link in links if link.get("granted"))
        rare = dice.random() < 0.005
        if len(granted) < len(self.eligible) / 2 or dice.random() < 0.002:
            hosts = sorted(self.hosts)
        elif rare:
            hosts = dice.sample(sorted(self.hosts), 2)
        else:
            hosts = dice.sample(granted, min(len(granted), dice.choice([1, 1, 2, 5])))
        return Request(f"r{number}", client, hosts, rare and dice.random() < 0.5)

    def converse(self, client, dice):
        for number in self.numbers:
            while number >= self.allowed and not self.over:
                self.idle.add(dice)
                time.sleep(0.005)
            self.idle.discard(dice)
            if self.over:
                return
            request = self.choose(client, dice, number)
            self.requests[request.id] = request
            client.send(**request.fields(dice), reply={"within_ms": 100})
            if self.faults["client"] > len(self.deserted):
                self.deserted.add(request.id)
                time.sleep(dice.random() / 200)
                raise ConnectionAbortedError
            request.replies.append(client.reply(request.id, timeout=120))
            while request.replies[-1].get("phase") == "waiting":
                request.replies.append(client.request(action="wait", job=request.id, reply={"within_ms": 100}))
            # Refusals are so quick that one full disk would use up a hundred requests.
            if request.replies[-1]["status"] in DID_NOT_RUN or all(
                    result.get("cause") == "not_started" for result in request.replies[-1].get("results", {}).values()):
                time.sleep(0.03)

    def ask(self, index):
        dice = random.Random(SEED * 100 + index)
        while not self.over:
            with contextlib.suppress(*GONE), contextlib.closing(self.lab.connect()) as client:
                return self.converse(client, dice)
            time.sleep(0.05)

    def fill_disk(self, machine, seconds):
        machine.run("sh", "-c", f"cat /dev/zero >{self.disks[machine]}/filler")
        yield seconds
        machine.remove(f"{self.disks[machine]}/filler")

    def fault(self, kind, host, dice):
        """Does the harm, yields how long it lasts, and mends it."""
        if kind == "cut":
            host.cut()
        elif kind == "gate":
            host.kill(*host.pids("fleetgated"))
        elif kind == "freeze":
            host.freeze()
            yield dice.choice([0.3, 1, 2, 16 if self.total > 1000 else 1])
            host.thaw()
        elif kind == "sshd":
            host.stop_sshd()
            host.cut()
            yield dice.choice([0.2, 4])
            host.start_sshd()
        elif kind == "host's disk":
            for seconds in self.fill_disk(host, 1):
                host.cut()
                yield seconds
        elif kind == "router's disk":
            yield from self.fill_disk(self.lab.operator, 0.1)
        elif kind == "router":
            with self.terminal:
                self.console.restart(dice.choice([signal.SIGKILL, signal.SIGTERM]))

    def rage(self, until, kinds, clients):
        """Lets the clients send up to that many requests, with a fault among every 20 to 40."""
        dice = random.Random(SEED + until)
        mends, bag = {}, []
        while mends or self.allowed < until:
            for place, (due, rest) in list(mends.items()):
                if time.monotonic() > due:
                    assert next(rest, None) is None
                    del mends[place]
            for client in clients:
                assert not client.done() or client.result() is None
            time.sleep(0.005)
            if self.allowed >= until or max(map(number_of, list(self.requests)), default=0) < self.allowed - 15:
                continue
            self.allowed = min(until, self.allowed + dice.randint(20, 40))
            kind = (bag := bag or dice.sample(kinds, len(kinds))).pop()
            host = self.hosts[dice.choice(sorted(self.hosts))]
            place = "router" if kind.startswith("router") else host
            time.sleep(dice.random() / 50)
            if place in mends:
                bag.append(kind)
                continue
            self.faults[kind] += 1
            rest = self.fault(kind, host, dice)
            if seconds := next(rest, None):
                mends[place] = (time.monotonic() + seconds, rest)

    def settle(self):
        """Collects what is still open, and returns the router's heap and how many descriptors it has."""
        # The count is taken while this client is connected, since the router notices a hang-up a moment later.
        with contextlib.closing(self.lab.connect()) as client:
            for request in list(self.requests.values()):
                if not request.is_settled():
                    request.replies.append(client.reply(client.send(action="wait", job=request.id), timeout=120))
            wait_until(lambda: client.request(action="start", hosts=sorted(self.hosts))["status"] == "ok", timeout=90)
            heap = 0 if SANITIZED else self.console.heap_mib()
            return heap, len(os.listdir(f"/proc/{self.console.process.pid}/fd"))

    def was_allowed(self, request, host):
        if self.keys.get(request.id, set()) & {"y", "a"}:
            return True
        return not request.privileged and host in self.eligible and any(
            "a" in keys and self.requests[id].session is request.session and host in self.requests[id].hosts
            for id, keys in self.keys.items())


def number_of(id):
    return int(id[1:])


def check_marks(storm):
    """Returns how the requests ended, host by host."""
    marks = collections.defaultdict(list)
    for name, host in storm.hosts.items():
        for mark in host.listdir("/marks"):
            marks[mark.partition(".")[0], name].append(f"/marks/{mark}\n")
    logged = {line["id"] for line in storm.lab.audit() if line.get("verdict") == "approved"}
    for (id, name), made in marks.items():
        request = storm.requests[id]
        assert len(made) == 1 and name in request.hosts and storm.was_allowed(request, name) and id in logged, id

    ends = collections.Counter()
    for request in storm.requests.values():
        for name in request.hosts:
            end = "not told"
            for reply in request.replies:
                if "unknown or has expired" in reply.get("message", ""):
                    # Unless a client has had the result, this means that it never started.
                    if end not in ("lost", "pending", "not told") or request.id in storm.deserted:
                        continue
                    reply = {"status": "not_started"}
                result = reply.get("results", {}).get(name, reply)
                end = result.get("cause", result["status"])
                made = marks.get((request.id, name), [])
                assert end != "ok" or made == [stdout(result["steps"][0])], (request, name)
                assert end not in DID_NOT_RUN or not made, (request, name)
            assert end != "pending", (request, name)
            ends[end] += 1
    return ends


@pytest.mark.parametrize("host_count, total", [
    pytest.param(5, 600, marks=pytest.mark.slow),
    pytest.param(20, 10_000, marks=[pytest.mark.long, pytest.mark.timeout(3000)])])
def test_c13_g7_marks_and_replies_agree_through_faults(lab, host_count, total):
    storm = Storm(lab, host_count, total)
    kinds = ["cut", "gate", "freeze", "sshd", "client", "host's disk", "router's disk"]
    with ThreadPoolExecutor(CLIENTS + 1) as threads:
        try:
            operator = threads.submit(storm.operate)
            clients = [threads.submit(storm.ask, index) for index in range(CLIENTS)]
            # The second half has one router, so that growth shows.
            storm.rage(total // 2, [*kinds, "router"], clients)
            storm.rage(total * 2 // 3, kinds, clients)
            wait_until(lambda: len(storm.idle) == CLIENTS, timeout=200)
            heap, descriptors = storm.settle()
            storm.rage(total, kinds, clients)
            for client in clients:
                client.result(timeout=200)
            heap_after, descriptors_after = storm.settle()
        finally:
            storm.over = True
        operator.result()

    ends = check_marks(storm)
    peak = storm.console.memory_mib("VmHWM")
    print(f"seed {SEED}: {len(storm.requests)} requests; faults {dict(storm.faults)}; keys {len(storm.keys)}; "
          f"ends {dict(ends)}; heap {heap:.1f} to {heap_after:.1f} MiB, peak {peak:.1f} MiB; "
          f"descriptors {descriptors} to {descriptors_after}")
    assert len(storm.requests) > total * 0.9 and ends["ok"] > total / 2 and set(storm.faults) >= {*kinds, "router"}
    assert descriptors_after <= descriptors - CLIENTS
    # The resident size follows the longest queue of prompts so far, so growth is judged by the heap.
    assert SANITIZED or (heap_after < heap + 2 and peak < 32)
    assert lab.fleetgate("audit", "verify").returncode == 0
    for machine in lab.machines:
        wait_until(lambda: "Z" not in machine.sh("ps -eo state="), f"no zombies on {machine.name}")
    for host in storm.hosts.values():
        wait_until(lambda: len(host.pids("fleetgated")) == 1, f"one gate on {host.name}", timeout=90)
        assert len(host.listdir(f"/proc/{host.pids('fleetgated')[0]}/fd")) < 20
