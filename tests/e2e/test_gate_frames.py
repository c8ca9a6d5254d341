"""The gate keeps its promises itself, whatever a router sends it."""

import json
import re
import socket
import struct
import uuid

import pytest

from hostile_gate import ANSWER, HELLO, OFFER, REQUEST, RESULT, frame
from lab import MARK, timestamp, wait_until
from lab.desk import Desk

REQUEST_GRANTED, RELEASE, REVOKE, ATTACH = 3, 6, 8, 13
SPOOL = ".local/state/fleetgate/spool"


class Link:
    def __init__(self, host):
        version = re.search(r"greeting (\S+)", host.run("fleetgated", "--serve", "none").stdout)[1]
        self.gate = host.spawn("timeout", "60", "fleetgated", "--serve", version, user="ops")
        self.job = 0
        while b"greeting" not in self.gate.stdout.readline():
            assert self.gate.poll() is None
        self.hello = self.receive(HELLO)

    def send(self, kind, payload=b"", job=None):
        self.gate.stdin.write(frame(kind, job or self.job, payload))
        self.gate.stdin.flush()

    def receive(self, *wanted):
        while True:
            length, _, kind = struct.unpack(">IIB3x", self.gate.stdout.read(12))
            payload = self.gate.stdout.read(length)
            if kind in wanted:
                return json.loads(payload)

    def order(self, kind, session=1, token=None, **fields):
        self.job += 1
        request = {"id": "x", "time": timestamp(), "argv": MARK, "privileged": False, **fields}
        self.send(kind, {"token": token or uuid.uuid4().hex, "session": session, "request": request})
        return self.receive(OFFER, RESULT)

    def answer(self, offer, grant=False):
        self.send(ANSWER, {"challenge": offer["challenge"], "grant": grant})
        return self.receive(RESULT)["outcome"]

    def attach(self, owner, token):
        self.job += 1
        self.send(ATTACH, {"gate": owner.hello["gate"], "token": token})
        return self.receive(RESULT)["outcome"]

    def by_grant(self, **fields):
        return self.order(REQUEST_GRANTED, **fields)["outcome"]


def test_c4_no_frame_makes_a_host_eligible(lab):
    web = lab.host()
    link = Link(web)
    assert not link.hello["eligible"]
    assert link.order(REQUEST, policy={"unattended_eligible": True})["outcome"] == "invalid"
    assert link.answer(link.order(REQUEST), grant=True) == "ok"
    assert link.by_grant() == "refused" and web.marks() == 1


def test_c8_the_gate_checks_its_own_grant(lab):
    web = lab.host(eligible=True)
    link = Link(web)
    assert link.by_grant() == "refused"
    assert link.answer(link.order(REQUEST, privileged=True), grant=True) == "ok" and link.by_grant() == "refused"
    assert link.answer(link.order(REQUEST), grant=True) == "ok" and link.by_grant() == "ok"
    assert link.by_grant(session=2) == link.by_grant(privileged=True) == link.by_grant(forward_agent=True) == "refused"
    link.send(REVOKE, job=1)
    assert link.by_grant() == "refused" and web.marks() == 3


def test_c8_the_router_tells_the_gate_when_a_grant_ends(lab):
    web = lab.host(eligible=True)
    web.sh("mv /usr/local/bin/fleetgated /usr/local/bin/real")
    web.write("/usr/local/bin/fleetgated", '#!/bin/sh\ntee /tmp/frames | real "$@"\n', 0o755)
    desk = Desk(lab)
    for end, session in ((lambda: desk.console.answer("r"), 0), (desk.client.close, 1)):
        desk.run(key="a", argv=["true"], privileged=False)
        assert frame(REVOKE, session) not in web.read_bytes("/tmp/frames")
        end()
        wait_until(lambda: frame(REVOKE, session) in web.read_bytes("/tmp/frames"), "the gate to be told")


def test_c3_an_answer_fits_one_offer_once(lab):
    web = lab.host()
    link = Link(web)
    first = link.order(REQUEST)
    second = link.order(REQUEST)
    assert link.answer(first) == "refused"
    link.send(ANSWER, {"challenge": second["challenge"]})

    token = uuid.uuid4().hex
    offer = link.order(REQUEST, token=token)
    assert link.answer(offer) == "ok"
    link.send(ANSWER, {"challenge": offer["challenge"]})
    assert link.order(REQUEST, token=token)["outcome"] == "refused"
    link.gate.finish()
    assert web.marks() == 1


def test_c13_a_gate_never_says_of_a_job_that_ran_that_it_did_not(lab):
    link = Link(lab.host())
    ran, never_sent = uuid.uuid4().hex, uuid.uuid4().hex
    assert link.answer(link.order(REQUEST, token=ran)) == "ok"
    link.send(RELEASE)
    for token, outcome in ((ran, "lost"), (never_sent, "not_started")):
        assert link.attach(link, token) == outcome


def test_c13_a_gate_that_has_said_never_started_ignores_a_late_answer(lab):
    web = lab.host()
    old, new = Link(web), Link(web)
    token = uuid.uuid4().hex
    offer = old.order(REQUEST, token=token)
    assert new.attach(old, token) == "not_started"
    new.send(RELEASE)
    with pytest.raises((BrokenPipeError, struct.error)):
        old.answer(offer)
    assert web.marks() == 0


def test_results_that_nobody_collects_never_fill_a_gate(lab):
    web = lab.host(eligible=True)
    old, new = Link(web), Link(web)
    first = uuid.uuid4().hex
    assert old.answer(old.order(REQUEST, token=first), grant=True) == "ok"
    assert {old.by_grant(argv=["true"]) for _ in range(1030)} == {"ok"}
    assert old.attach(old, first) == "ok"
    old.gate.finish()
    assert {new.attach(old, first) for _ in range(1030)} == {"ok"} and web.marks() == 1


def test_c13_a_result_that_was_left_to_the_spool_goes_when_collected_and_is_never_denied(lab):
    web = lab.host(eligible=True)
    old, new = Link(web), Link(web)
    spool = f"{web.home}/{SPOOL}"
    collected, expired = uuid.uuid4().hex, uuid.uuid4().hex
    assert old.answer(old.order(REQUEST, token=collected), grant=True) == old.by_grant(token=expired) == "ok"
    assert {old.by_grant(argv=["true"]) for _ in range(1024)} == {"ok"}
    files = len(web.listdir(spool))
    assert old.attach(old, collected) == "ok"
    old.send(RELEASE)
    wait_until(lambda: len(web.listdir(spool)) < files, "the collected result to go")

    # More jobs than the gate's history holds. Each is quick, since its folder is missing.
    web.sh(f"rm {spool}/*")
    for _ in range(4100):
        old.by_grant(cwd="/missing")
        old.send(RELEASE)
    assert old.attach(old, expired) == "lost"
    assert new.attach(old, expired) == "lost"
    new.send(RELEASE)
    old.gate.finish()
    assert new.attach(old, expired) == "lost" and web.marks() == 2


def test_a_gate_that_cannot_spool_refuses_more_jobs_and_loses_no_result(lab):
    web = lab.host(eligible=True)
    spool = f"{web.home}/{SPOOL}"
    web.sh(f"mkdir -p -m 700 {spool}; cd {spool}; seq 16384 | xargs touch", user="ops")
    link = Link(web)
    first = uuid.uuid4().hex
    assert link.answer(link.order(REQUEST, token=first), grant=True) == "ok"
    assert {link.by_grant(argv=["true"]) for _ in range(1023)} == {"ok"}
    assert link.by_grant() == "not_started" and link.attach(link, first) == "ok"
    link.send(RELEASE)
    assert link.by_grant() == "ok" and web.marks() == 2


def pose_as_a_later_link(host):
    [address] = re.findall(r"@(fleetgated/\w+)", host.sh("cat /proc/net/unix"))

    def visit():
        visitor = socket.socket(socket.AF_UNIX)
        visitor.connect(f"\0{address}")
        return visitor

    visitor = host.call(visit, "ops")
    visitor.settimeout(30)
    visitor.sendall(frame(ATTACH, 1, {"gate": address.split("/")[1], "token": uuid.uuid4().hex}))
    return visitor


def test_c12_a_neighbour_cannot_pose_as_a_later_link(lab):
    web = lab.host()
    link = Link(web)
    with pose_as_a_later_link(web) as visitor:
        assert visitor.recv(100) == b""
    assert link.answer(link.order(REQUEST)) == "ok"


def test_a_gate_out_of_descriptors_sleeps_and_then_accepts_again(lab):
    web = lab.host()
    link = Link(web)
    [pid] = web.pids("fleetgated")

    def naps():
        return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", web.read(f"/proc/{pid}/status"))[1])

    web.sh(f"prlimit --nofile=3: --pid {pid}", user="ops")
    with pose_as_a_later_link(web) as visitor:
        # A gate that spins on its listener never goes to sleep.
        before = naps()
        wait_until(lambda: naps() >= before + 4, "the gate to sleep")
        web.sh(f"prlimit --nofile=256: --pid {pid}", user="ops")
        assert visitor.recv(100) == b""
    wait_until(lambda: web.sh("cat /proc/net/unix").count("@fleetgated/") == 1)
    with pose_as_a_later_link(web) as visitor:
        assert visitor.recv(100) == b""
    assert link.answer(link.order(REQUEST)) == "ok"
