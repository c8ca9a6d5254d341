"""The limits in docs/protocol.md, at their values and past them, with a cap on the router's memory."""

import base64
import json
import time

import pytest

from lab import MARK, SANITIZED, exit_code, stdout, timestamp, wait_until

MIB = 1 << 20
WEEK = 7 * 24 * 3600
ZEROS = {"privileged": False, "argv": ["head", "/dev/zero", "-c"]}


def capped_console(lab, mib=64):
    """Past the cap the router ends. It is on address space, so it allows for stacks and half-used buffers."""
    console = lab.console()
    if not SANITIZED:
        (pid,) = lab.operator.pids("fleetgate")
        lab.operator.sh(f"prlimit --data={(2 * mib + 100) * MIB} --pid {pid}", user="op")
    return console


def granted(lab, console, hosts):
    client = lab.connect()
    job = client.send(hosts=hosts, argv=["true"], privileged=False)
    console.grant()
    assert client.reply(job)["status"] == "ok"
    return client


def zeros(size):
    return {**ZEROS, "argv": [*ZEROS["argv"], str(size)]}


def assert_refused(reply, limit):
    assert reply["cause"] in ("invalid", "refused") and limit in reply["message"].replace(",", ""), reply


def test_the_size_of_a_request(lab):
    lab.host(eligible=True)
    client = granted(lab, capped_console(lab), ["web01"])
    for size in (MIB, MIB + 1, 10 * MIB):
        request = {"id": f"{size:9}", "time": timestamp(), "host": "web01", "privileged": False, "argv": ["wc", "-c"]}
        text = "x" * (size - len(json.dumps({**request, "stdin": ""})))
        client.send_raw(json.dumps({**request, "stdin": text}).encode() + b"\n")
        if size == MIB:
            assert stdout(client.reply()) == f"{len(text)}\n"
        else:
            assert_refused(client.reply(), "1 MiB")


def test_the_numbers_of_steps_stages_and_seconds(lab):
    web = lab.host(eligible=True)
    client = granted(lab, capped_console(lab), ["web01"])

    def send(**fields):
        return client.request(host="web01", privileged=False, **fields)

    assert [stdout(step) for step in send(steps=[{"argv": ["echo", str(n)]} for n in range(64)])["steps"]] == [
        f"{n}\n" for n in range(64)]
    assert stdout(send(pipeline=[["cat"]] * 32, stdin="through")) == "through"
    assert exit_code(send(argv=["true"], time_limit=WEEK)) == 0
    for past in (lambda limit: limit + 1, lambda limit: limit * 10):
        assert_refused(send(steps=[{"argv": MARK}] * past(64)), "64")
        assert_refused(send(pipeline=[MARK] * past(32)), "32")
        assert_refused(send(argv=MARK, time_limit=past(WEEK)), str(WEEK))
        assert_refused(client.request(hosts=[f"h[1-{past(4096)}]"], argv=MARK), "4096")
        assert_refused(client.request(hosts=[f"h{n}" for n in range(past(4096))], argv=MARK), "4096")
    assert web.marks() == 0


@pytest.mark.long
def test_a_request_for_4096_hosts(lab):
    web = lab.host()
    lab.ssh_config(f"Host h*\n  HostName {web.address}\n  User ops")
    console, client = capped_console(lab), lab.connect()
    job = client.send(hosts=["h[1-4096]"], argv=MARK)
    console.prompt(timeout=200)
    console.approve()
    results = client.reply(job)["results"]
    assert [result["status"] for result in results.values()] == ["ok"] * 4096 and web.marks() == 1


def test_the_queue_behind_the_prompt(lab):
    web = lab.host()
    console, client = capped_console(lab), lab.connect()
    first = client.send(host="web01", argv=MARK)
    console.prompt()
    for _ in range(64):
        client.send(host="web01", argv=MARK)
    wait_until(lambda: [job["phase"] for job in client.request(action="status")["jobs"]] == ["waiting"] * 65)
    for _ in range(576):
        assert_refused(client.request(host="web01", argv=MARK), "64")
    console.approve()
    assert exit_code(client.reply(first)) == 0 and web.marks() == 1


@pytest.mark.long
@pytest.mark.timeout(800)
def test_a_request_is_queued_for_ten_minutes_at_most(lab):
    web = lab.host()
    _, client = capped_console(lab), lab.connect()
    jobs = [client.send(host="web01", argv=MARK) for _ in range(15)]
    # Each has a minute on screen, so without that limit the last would end after 15.
    deadline = time.monotonic() + 11.5 * 60
    assert {client.reply(job, deadline - time.monotonic())["status"] for job in jobs} == {"timeout"}
    assert time.monotonic() > deadline - 100 and web.marks() == 0


def test_the_numbers_of_jobs_and_of_replies_owed(lab):
    web = lab.host(eligible=True)
    console = capped_console(lab)
    first, second = granted(lab, console, ["web01"]), granted(lab, console, ["web01"])
    sleep = {"host": "web01", "privileged": False, "argv": ["sleep", "600"]}
    jobs = [first.send(**sleep) for _ in range(128)]
    assert_refused(first.request(**sleep), "128")

    for _ in range(200 - 128):
        second.send(**sleep)
    wait_until(lambda: len(web.pids("sleep")) == 200)
    reply = second.request(**sleep)
    assert reply["cause"] == "not_started" and "too many jobs" in reply["message"]

    for _ in range(1024 - 128 - 1):
        first.send(action="wait", job=jobs[0])
    assert first.request(action="ping")["message"] == "pong"
    first.send(action="wait", job=jobs[0])
    assert_refused(first.request(action="ping"), "1024")


def test_the_number_of_connections(lab):
    capped_console(lab)
    clients = [lab.connect() for _ in range(512)]
    assert_refused(lab.connect().receive(), "512")
    assert clients[-1].request(action="ping")["message"] == "pong"


def test_the_output_kept_of_one_stream(lab):
    lab.host(eligible=True)
    client = granted(lab, capped_console(lab), ["web01"])
    for size in (16 * MIB, 160 * MIB):
        reply = client.request(host="web01", **zeros(size))
        assert len(base64.b64decode(reply["stdout"])) == 16 * MIB
        assert reply.get("stdout_truncated") == (size > 16 * MIB or None)


@pytest.mark.parametrize("count, size", [(16, 16), (20, 16), pytest.param(160, 16, marks=pytest.mark.long)])
def test_the_output_kept_in_all(lab, count, size):
    names = [f"h{number}" for number in range(count)]
    lab.aliases(lab.host(eligible=True, sshd_config="MaxStartups 200"), names)
    console = capped_console(lab, 256 + 64)
    client = granted(lab, console, names)
    job = client.send(hosts=names, reply={"fold": 100}, **zeros(size * MIB))
    (group,) = client.reply(job, timeout=200)["groups"]
    stream = group["steps"][0]["stdout"]
    assert (group["count"], group["exit_code"], stream["size"]) == (count, 0, size * MIB)
    assert (stream["dropped"] > 0) == (count * size > 256)
    assert 128 * MIB < count * (stream["size"] - stream["dropped"]) <= 256 * MIB
    # Each link that prints holds about a frame and a read beside what is kept.
    assert SANITIZED or console.memory_mib("VmHWM") < 256 + max(64, count / 2)


def test_the_time_to_connect(lab):
    lab.host("quick").freeze()
    lab.host("usual").freeze()
    lab.ssh_config("Host quick\n  ConnectTimeout 1")
    _, client = capped_console(lab), lab.connect()
    jobs = [client.send(host=name, argv=MARK) for name in ("usual", "quick")]
    replies = [client.reply(), client.reply()]
    assert [(reply["id"], reply["cause"]) for reply in replies] == [(job, "unreachable") for job in reversed(jobs)]
    assert " 1 s" in replies[0]["message"] and " 10 s" in replies[1]["message"]
