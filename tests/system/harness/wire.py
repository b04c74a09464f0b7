# SPDX-License-Identifier: MIT
"""Raw frames at the far ends of the cables."""

import socket
import struct
from dataclasses import dataclass

from tickwire_vm.far_end import CABLES

from . import traffic
from .guest import Guest

FIN, SYN, RST = 1, 2, 4
ETH_P_ALL = 3
BROADCAST = b"\xff" * 6
LOCAL_ETHERTYPE = b"\x88\xb5"


@dataclass(frozen=True)
class Segment:
    from_guest: bool
    seq: int
    ack: int
    flags: int
    window: int
    payload: bytes


class Tap:
    """Records the TCP segments on port 1's cable, from now on."""

    def __init__(self, guest: Guest) -> None:
        self._socket = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._socket.bind((CABLES[1].interface, ETH_P_ALL))
        self._segments: list[Segment] = []

    def segments(self) -> list[Segment]:
        frames = traffic.waiting(self._socket)
        self._segments += [_parse(f[14:]) for f in frames if f[12:14] == b"\x08\0" and f[23] == 6]
        return self._segments

    def from_guest(self) -> list[Segment]:
        return [segment for segment in self.segments() if segment.from_guest]


def _parse(packet: bytes) -> Segment:
    tcp = packet[(packet[0] & 15) * 4 : int.from_bytes(packet[2:4])]
    seq, ack, offset, flags, window = struct.unpack_from("!IIBBH", tcp, 4)
    from_guest = socket.inet_ntoa(packet[12:16]) == traffic.GUEST
    return Segment(from_guest, seq, ack, flags, window, tcp[(offset >> 4) * 4 :])


class Sender:
    """Sends frames of no protocol into one of the card's ports."""

    def __init__(self, guest: Guest, port: int) -> None:
        self._socket = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.bind((CABLES[port].interface, 0))
        self._source = bytes.fromhex(CABLES[port].mac.replace(":", ""))

    def broadcast(self, payload: bytes) -> None:
        self._socket.send(BROADCAST + self._source + LOCAL_ETHERTYPE + payload)


def lap_ring(guest: Guest) -> None:
    """Fills port 1's ring more than once, in bursts small enough for the driver to follow."""
    ring_slots, slots_a_frame, burst = 16384, 13, 300
    sender = Sender(guest, 1)

    def received() -> int:
        return int(guest.run("cat /sys/class/net/tw1/statistics/rx_packets").stdout)

    start = count = received()
    for _ in range(100):
        for _ in range(burst):
            sender.broadcast(bytes(1500))
        count = received()
        if (count - start) * slots_a_frame > 1.2 * ring_slots:
            return
    raise AssertionError(f"the driver saw only {count - start} frames")
