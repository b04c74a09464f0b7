# SPDX-License-Identifier: MIT
"""One native context on tw1, for tests that do something to its port."""

import socket
import struct

from . import traffic
from .guest import Guest


def abortive(sock: socket.socket) -> socket.socket:
    """For a far end whose FIN nobody would answer, and which would repeat it into later tests."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return sock


class NativeServer:
    """tests/guest/native-card.c"""

    def __init__(self, guest: Guest, ring: str = "", port: int | None = None) -> None:
        self._guest, self.port = guest, port or guest.unused_port()
        self.process = guest.spawn(f"native-card {self.port} 1 {ring}")
        assert self.process.readline() == "ready"

    def connection(self) -> socket.socket:
        sock = abortive(traffic.dial(self._guest, self.port))
        sock.sendall(b"!")
        assert sock.recv(1) == b"!"
        return sock

    def check(self) -> None:
        traffic.check_echo(traffic.dial(self._guest, self.port), 0, 5000)

    def failures(self, count: int) -> set[str]:
        return {self.process.readline() for _ in range(count)}
