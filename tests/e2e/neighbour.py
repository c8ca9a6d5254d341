"""Another process of the same user, for C14. It runs on a lab machine.

    neighbour.py                     For each line "WAY PID" of input, prints the secrets found, or the error.
    neighbour.py broker WORD...      Calls the broker as a gate would, with these arguments.
"""

import ctypes
import errno
import os
import re
import socket
import subprocess
import sys

BROKER = "/usr/local/libexec/fleetgate-broker"
SECRET = re.compile(rb"sesame-[0-9a-f]{32}")
PTRACE_PEEKDATA, PTRACE_ATTACH, PTRACE_DETACH = 2, 16, 17
SYS_PIDFD_GETFD = 438
SPLICE_F_NONBLOCK = 2

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.restype = ctypes.c_long


def call(function, *arguments):
    ctypes.set_errno(0)
    result = function(*map(ctypes.c_long, arguments))
    if ctypes.get_errno():
        raise OSError(ctypes.get_errno(), function.__name__)
    return result


def peek(pipe):
    """Leaves the bytes in the pipe, for the next attempt and for the command."""
    reading, writing = os.pipe()
    return os.read(reading, call(libc.tee, pipe, writing, 4096, SPLICE_F_NONBLOCK))


def end_of_stack(pid):
    with open(f"/proc/{pid}/maps") as maps:
        end = next(int(line.split()[0].split("-")[1], 16) for line in maps if "[stack]" in line)
    return range(end - 8192, end, ctypes.sizeof(ctypes.c_long))


def descriptors(pid):
    return peek(os.open(f"/proc/{pid}/fd/0", os.O_RDONLY | os.O_NONBLOCK))


def pidfd_getfd(pid):
    return peek(call(libc.syscall, SYS_PIDFD_GETFD, os.pidfd_open(pid), 0, 0))


def environment(pid):
    with open(f"/proc/{pid}/environ", "rb") as variables:
        return variables.read()


def memory(pid):
    return os.pread(os.open(f"/proc/{pid}/mem", os.O_RDONLY), 8192, end_of_stack(pid).start)


def ptrace(pid):
    call(libc.ptrace, PTRACE_ATTACH, pid, 0, 0)
    os.waitpid(pid, 0)
    try:
        return b"".join(bytes(ctypes.c_long(call(libc.ptrace, PTRACE_PEEKDATA, pid, at, 0)))
                        for at in end_of_stack(pid))
    except OSError:
        return b""
    finally:
        call(libc.ptrace, PTRACE_DETACH, pid, 0, 0)


def serve():
    ways = {way.__name__: way for way in (descriptors, pidfd_getfd, environment, memory, ptrace)}
    print(os.getgid(), flush=True)
    for line in sys.stdin:
        way, pid = line.split()
        try:
            print(b" ".join(set(SECRET.findall(ways[way](int(pid))))).decode(), flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)


def call_broker(words):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    stray = os.open("/dev/null", os.O_RDONLY)
    broker = subprocess.Popen(["sudo", "-n", BROKER, *words], stdin=theirs, pass_fds=[stray])
    theirs.close()
    if ours.recv(2):
        socket.send_fds(ours, [b"its own\n"], [0])
    return broker.wait()


if __name__ == "__main__":
    sys.exit(call_broker(sys.argv[2:]) if sys.argv[1:] else serve())
