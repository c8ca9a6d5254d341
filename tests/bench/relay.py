"""Passes TCP connections from one port to this machine's port 22, and delays each direction.

It runs alone on a lab host: relay.py PORT MILLISECONDS. Its queues have no bound, so only SSH's own windows
limit what is under way. TCP's slow start is not felt.
"""

import contextlib
import queue
import socket
import sys
import threading
import time


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                under_way.put((time.monotonic() + delay, data))
        under_way.put((time.monotonic() + delay, b""))

    threading.Thread(target=receive, daemon=True).start()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while True:
            due, data = under_way.get()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            if not data:
                sink.shutdown(socket.SHUT_WR)
                return
            sink.sendall(data)


def main() -> None:
    listener = socket.create_server(("", int(sys.argv[1])))
    delay = float(sys.argv[2]) / 1000
    print("listening", flush=True)
    while True:
        client, _ = listener.accept()
        server = socket.create_connection(("127.0.0.1", 22))
        for ends in ((client, server), (server, client)):
            threading.Thread(target=carry, args=[*ends, delay], daemon=True).start()


if __name__ == "__main__":
    main()
