# SPDX-License-Identifier: MIT
"""A second Linux host on port 1's cable, whose frames all pass through the test.

So a test can lose or mark chosen frames, and can have a VLAN though the host's kernel has none.
"""

import select
import socket
import struct
import threading
from collections.abc import Callable

from tickwire_vm.far_end import CABLES

from . import packets
from .guest import Guest
from .packets import Segment
from .wire import ETH_P_ALL

GUEST, PEER = "10.10.2.52", "10.10.2.102"
MAC = "02:00:0a:0a:02:66"
SET_UP = f"""set -e
ip link add host type veth peer name relay
echo 1 | tee /proc/sys/net/ipv6/conf/host/disable_ipv6 /proc/sys/net/ipv6/conf/relay/disable_ipv6 ||
    true
echo 1 | tee /proc/sys/net/ipv4/conf/host/arp_ignore /proc/sys/net/ipv4/conf/relay/arp_ignore
ethtool -K host tx off rx off
ip link set relay up
ip link set host address {MAC} up
ip address add {PEER}/24 dev host
"""
TEAR_DOWN = "ip link delete host"

SOL_PACKET, PACKET_AUXDATA, TP_STATUS_VLAN_VALID = 263, 8, 0x10
AUXDATA = struct.Struct("I12xH2x")

# Returns the frame to pass on, or None to lose it.
Rule = Callable[[bytes], bytes | None]


class Relay:
    """`outward` and `inward` are the rules for frames from the guest and for frames to it."""

    def __init__(self, guest: Guest, vlan: int | None) -> None:
        self.outward: Rule = lambda frame: frame
        self.inward: Rule = lambda frame: frame
        self.frames_from_guest: list[bytes] = []
        self._vlan = vlan
        self._cable = _packet_socket(guest, CABLES[1].interface)
        self._host = _packet_socket(guest, "relay")
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def from_guest(self) -> list[Segment]:
        """Lost ones included."""
        return [*filter(None, map(packets.segment_in, self.frames_from_guest))]

    def answer(self, frame: bytes, packet: bytes) -> None:
        """Sends a packet to the sender of a frame."""
        self._to_guest(frame[6:12] + frame[:6] + packets.IPV4 + packet)

    def close(self) -> None:
        self._stopping = True
        self._thread.join()
        self._cable.close()
        self._host.close()

    def _run(self) -> None:
        while not self._stopping:
            for sock in select.select([self._cable, self._host], [], [], 0.05)[0]:
                # Linux takes the tag out of the frame, and reports it beside.
                frame, ((_, _, notes),), _, name = sock.recvmsg(65536, 64)
                status, tag = AUXDATA.unpack(notes)
                if name[2] == socket.PACKET_OUTGOING:
                    continue
                if sock is self._host:
                    self._to_guest(self.inward(frame))
                elif (tag & 0xFFF if status & TP_STATUS_VLAN_VALID else None) == self._vlan:
                    self._from_guest(frame)

    def _to_guest(self, frame: bytes | None) -> None:
        if frame:
            tag = packets.vlan_tag(self._vlan) if self._vlan else b""
            self._cable.send(frame[:12] + tag + frame[12:])

    def _from_guest(self, frame: bytes) -> None:
        if frame[0] & 1 or frame[:6] == packets.mac_bytes(MAC):
            self.frames_from_guest.append(frame)
            if passed := self.outward(frame):
                self._host.send(passed)


def _packet_socket(guest: Guest, interface: str) -> socket.socket:
    """A duplicate, which outlives the test's sockets and so can carry their last segments."""
    with guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        sock.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        sock.bind((interface, ETH_P_ALL))
        return socket.socket(fileno=socket.dup(sock.fileno()))
