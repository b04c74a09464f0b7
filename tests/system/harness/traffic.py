# SPDX-License-Identifier: MIT
"""The far end's half of a conversation, and the bytes that both ends expect."""

import fcntl
import socket
import struct
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tickwire_vm.far_end import CABLES

from . import scaled, wait_until
from .guest import Guest

# Tests talk through port 1, since a broadcast on port 0 fires the trigger.
GUEST = CABLES[1].guest_address
PEER = CABLES[1].address
TWO_MACHINES = ("6.1", "6.12-iommu")
PERIOD = 65521

Address = tuple[str, int]


def _one_period() -> bytes:
    x = 1
    return bytes((x := (x * 1103515245 + 12345) & 0xFFFFFFFF) >> 24 for _ in range(PERIOD))


_TABLE = _one_period()


def pattern(offset: int, length: int) -> bytes:
    """Part of the endless test stream. tests/guest/stream.h makes the same."""
    offset %= PERIOD
    return (_TABLE * ((offset + length) // PERIOD + 1))[offset : offset + length]


def listen(guest: Guest, receive_buffer: int | None = None, address: str = PEER) -> socket.socket:
    listener = guest.peer.socket()
    if receive_buffer:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.bind((address, guest.unused_port()))
    listener.listen()
    return listener


def dial(guest: Guest, port: int, address: str = GUEST) -> socket.socket:
    sock = guest.peer.socket()
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.connect((address, port))
    return sock


def resolve_neighbours(guest: Guest, address: str = GUEST) -> None:
    """Until ARP has answered, the library leaves datagrams to Linux, which can queue them."""
    guest.peer.run(f"ping -c 1 {address}")


def datagram_socket(guest: Guest, address: str = PEER, neighbour: str = GUEST) -> socket.socket:
    resolve_neighbours(guest, neighbour)
    sock = guest.peer.socket(type=socket.SOCK_DGRAM)
    sock.bind((address, guest.unused_port()))
    return sock


def send(sock: socket.socket, offset: int, length: int) -> None:
    """Writes that part of the test stream, in pieces that each get the socket's whole time-out."""
    for done in range(0, length, PERIOD):
        sock.sendall(pattern(offset + done, min(PERIOD, length - done)))


def receive(sock: socket.socket, length: int | None = None) -> bytes:
    """Reads `length` bytes, or to the end of the stream. A reset raises."""
    data = bytearray()
    while len(data) != length:
        more = sock.recv(65536 if length is None else length - len(data))
        if not more:
            break
        data += more
    return bytes(data)


def expect(sock: socket.socket, offset: int, length: int) -> None:
    """Reads that part of the test stream. Unlike a bare assert, it fails without a huge diff."""
    data, wanted = receive(sock, length), pattern(offset, length)
    if data != wanted:
        good = next((i for i, byte in enumerate(data) if byte != wanted[i]), len(data))
        raise AssertionError(f"got {len(data)} of {length} bytes, and the first {good} are right")


def check_echo(sock: socket.socket, offset: int, length: int) -> None:
    """Sends that part of the test stream and ends it, and expects the same back."""
    with sock, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: (send(sock, offset, length), sock.shutdown(socket.SHUT_WR)))
        expect(sock, offset, length)
        sending.result()
        assert receive(sock) == b""


def check_echoes(guest: Guest, port: int) -> None:
    """Has three connections at a time echoed by a server in the guest."""
    lengths = [1, 3000, 200_000] * scaled(1, 30)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda length: check_echo(dial(guest, port), length, length), lengths))


def waiting(sock: socket.socket) -> list[bytes]:
    """Returns the datagrams, frames or pieces of a stream that can be read at once."""
    pieces, timeout = [], sock.gettimeout()
    sock.setblocking(False)
    with suppress(BlockingIOError):
        while piece := sock.recv(65536):
            pieces.append(piece)
    sock.settimeout(timeout)
    return pieces


def wait_acknowledged(sock: socket.socket) -> None:
    wait_until(lambda: fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)) == struct.pack("i", 0))
