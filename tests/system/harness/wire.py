# SPDX-License-Identifier: MIT
"""Raw frames at the far ends of the cables."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from tickwire_vm.far_end import CABLES

from . import traffic, wait_until
from .guest import Guest
from .packets import FIN, IPV4, RST, SYN, Segment, mac_bytes, segment_in

ETH_P_ALL = 3
PCI_CAP_ID_MSI = 5
BROADCAST = b"\xff" * 6
LOCAL_ETHERTYPE = b"\x88\xb5"


class Tap:
    """Records the TCP segments on a port's cable, from now on."""

    def __init__(self, guest: Guest, port: int = 1) -> None:
        self._socket = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._socket.bind((CABLES[port].interface, ETH_P_ALL))
        self._segments: list[Segment] = []

    def segments(self) -> list[Segment]:
        frames = traffic.waiting(self._socket)
        self._segments += filter(None, map(segment_in, frames))
        return self._segments

    def from_guest(self) -> list[Segment]:
        return [segment for segment in self.segments() if segment.source[0] == traffic.GUEST]


def assert_orderly_close(tap: Tap, length: int) -> None:
    sent = tap.from_guest()
    (first,) = {segment.seq for segment in sent if segment.flags & SYN}
    fins = {(s.seq + len(s.payload)) % 2**32 for s in sent if s.flags & FIN}
    assert fins == {(first + 1 + length) % 2**32}
    assert not [segment for segment in tap.segments() if segment.flags & RST]


class Sender:
    """Sends frames into one of the card's ports."""

    def __init__(self, guest: Guest, port: int) -> None:
        self._socket = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.bind((CABLES[port].interface, 0))
        self._source = mac_bytes(CABLES[port].mac)

    def broadcast(self, payload: bytes) -> None:
        self._socket.send(BROADCAST + self._source + LOCAL_ETHERTYPE + payload)

    def frames(self, frames: list[bytes]) -> None:
        for frame in frames:
            self._socket.send(frame)

    def packet(self, to: bytes, packet: bytes, tag: bytes = b"") -> None:
        self._socket.send(to + self._source + tag + IPV4 + packet)


def guest_mac(guest: Guest) -> bytes:
    return mac_bytes(guest.run("cat /sys/class/net/tw1/address").stdout)


def wait_for_carrier(guest: Guest, present: bool) -> None:
    wait_until(lambda: int(guest.run("cat /sys/class/net/tw1/carrier").stdout) == present)


@contextmanager
def interrupts_off(guest: Guest) -> Iterator[None]:
    """Turns MSI off behind the driver's back, so that it sleeps through what arrives."""
    config = "/sys/class/net/tw0/device/config"
    space = guest.run(f"cat {config}").stdout_bytes
    msi = space[0x34]
    while space[msi] != PCI_CAP_ID_MSI:
        msi = space[msi + 1]
    write_control = f"dd of={config} bs=1 seek={msi + 2} conv=notrunc"
    guest.run(write_control, input=bytes([space[msi + 2] & ~1]))
    yield
    guest.run(write_control, input=bytes([space[msi + 2]]))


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
