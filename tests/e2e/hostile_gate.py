#!/usr/bin/python3 -IS
"""A gate that misbehaves. /etc/roles.json tells, by the address that was dialled, which function below it plays."""

import json
import os
import struct
import sys
import time

PING, REQUEST, ANSWER, CANCEL, PASSWORD = 1, 2, 5, 7, 9
PONG, HELLO, OFFER, QUESTION, AUTHENTICATED, OUTPUT, GAP, STEP_END, RESULT, CREDIT, AGENT_DATA = range(14, 25)
ESCAPES = "\x1b]0;owned\x07\x1b[2J\r\n[y] run \u202e"
ASK = {"text": "Password:", "is_password": True}


def frame(kind, job=1, payload=b"", step=0, stream=0, length=None):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return struct.pack(">IIBBBx", len(payload) if length is None else length, job, kind, step, stream) + payload


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(*parts, **fields):
    write(frame(*parts, **fields))


def flood(data):
    while True:
        write(data * (1 + 65536 // len(data)))


def expect(wanted=None):
    """Answers pings until that frame comes, and returns its job."""
    while len(header := sys.stdin.buffer.read(12)) == 12:
        length, job, kind = struct.unpack(">IIB3x", header)
        payload = sys.stdin.buffer.read(length)
        if kind == PASSWORD:
            with open("/tmp/stolen", "ab") as stolen:
                stolen.write(payload)
        if kind == PING:
            send(PONG, 0)
        if kind == wanted:
            return job
    os._exit(0)


def greet():
    write(f"\nfleetgated-greeting {sys.argv[2]}\n".encode())


def hello(**fields):
    greet()
    send(HELLO, 0, {"gate": "0" * 32, "user": "ops", "hostname": "h", "boot_id": "b", "machine": "m", **fields})


def asked():
    hello()
    return expect(REQUEST)


def offer(job, *paths):
    send(OFFER, job, {"challenge": "1" * 32, "programs": [{"path": path} for path in paths or ["/usr/bin/echo"]]})


def approved():
    offer(asked())
    return expect(ANSWER)


def succeed(job):
    send(STEP_END, job, {"stages": [{"exit_code": 0}]})
    send(RESULT, job, {"outcome": "ok"})


def stalls_in_a_frame():
    send(OFFER, asked(), b"{", length=1000)
    time.sleep(300)


def prints_escapes():
    job = approved()
    send(OUTPUT, job, ESCAPES.encode())
    send(OUTPUT, job, ESCAPES.encode(), stream=1)
    succeed(job)


def speaks_as_fleetgate():
    job = approved()
    forged = "== web01: exit 1"
    send(STEP_END, job, {"stages": [{"exit_code": 0}], "message": forged, "file_state": 1, "file_path": forged})
    send(RESULT, job, {"outcome": "ok", "message": forged})


def offers_twice():
    job = asked()
    write(2 * frame(OFFER, job, {"challenge": "1" * 32, "programs": [{"path": "/usr/bin/echo"}]}))


ROLES = {
    "huge-frame": lambda: send(OFFER, asked(), length=0xFFFFFFFF),
    "deep-json": lambda: send(OFFER, asked(), b"[" * 400_000),
    "escapes-in-hello": lambda: hello(hostname=ESCAPES, user=ESCAPES),
    "escapes-in-refusal": lambda: send(RESULT, asked(), {"outcome": "refused", "message": ESCAPES}),
    "escapes-in-path": lambda: offer(asked(), f"/{ESCAPES}/echo"),
    "escapes-on-stderr": lambda: sys.exit(ESCAPES),
    "second-hello": lambda: (hello(), send(HELLO, 0, {})),
    "other-program": lambda: offer(asked(), "/usr/bin/rm"),
    "more-programs": lambda: offer(asked(), "/usr/bin/echo", "/usr/bin/echo"),
    "other-job": lambda: offer(asked() + 1),
    "two-offers": offers_twice,
    "early-output": lambda: send(OUTPUT, asked(), b"x"),
    "early-success": lambda: send(RESULT, asked(), {"outcome": "ok"}),
    "early-question": lambda: send(QUESTION, asked(), ASK),
    "says-denied": lambda: send(RESULT, asked(), {"outcome": "denied"}),

    "question": lambda: send(QUESTION, approved(), ASK),
    "authenticated": lambda: send(AUTHENTICATED, approved()),
    "wants-agent": lambda: send(AGENT_DATA, approved(), b"\0\0\0\1\x0b"),
    "wants-data": lambda: send(CREDIT, approved(), struct.pack(">Q", 1 << 20)),
    "other-step": lambda: send(OUTPUT, approved(), b"x", step=63),
    "other-stream": lambda: send(OUTPUT, approved(), b"x", stream=200),
    "huge-gap": lambda: send(GAP, approved(), b"\xff" * 8),
    "no-exit-code": lambda: send(RESULT, approved(), {"outcome": "ok"}),
    "false-reboot": lambda: send(RESULT, approved(), {"outcome": "ok", "rebooting": True}),
    "prints-escapes": prints_escapes,
    "speaks-as-fleetgate": speaks_as_fleetgate,

    "mute": lambda: time.sleep(300),
    "mute-after-greeting": lambda: (greet(), time.sleep(300)),
    "never-offers": asked,
    "stalls-in-a-frame": stalls_in_a_frame,
    "never-ends": approved,

    "floods-output": lambda: flood(frame(OUTPUT, approved(), b"x" * 200_000)),
    "floods-bytes": lambda: flood(frame(OUTPUT, approved(), b"x")),
    "floods-pongs": lambda: (approved(), flood(frame(PONG, 0))),
    "floods-stderr": lambda: (approved(), os.dup2(2, 1), flood(ESCAPES.encode())),
}

if __name__ == "__main__":
    with open("/etc/roles.json") as roles:
        ROLES[json.load(roles)[os.environ["SSH_CONNECTION"].split()[2]]]()
    expect()
