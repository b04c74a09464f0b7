# SPDX-License-Identifier: MIT
"""Reads and builds packets, with no help from the code under test."""

import socket
import struct
from dataclasses import dataclass

from tickwire_feed.frames import ip, summed

from .traffic import Address

IPV4 = b"\x08\x00"
ETHERNET_BYTES = 14
FIN, SYN, RST, ACK, ECE, CWR = 0x01, 0x02, 0x04, 0x10, 0x40, 0x80
ECT, CE = 2, 3
END, NOP, MSS, SCALE, SACK_PERMITTED, SACK, TIMESTAMPS = 0, 1, 2, 3, 4, 5, 8


@dataclass(frozen=True)
class Segment:
    source: Address
    seq: int
    ack: int
    flags: int
    window: int
    options: dict[int, bytes]
    payload: bytes
    ecn: int
    packet: bytes

    @property
    def timestamp(self) -> int:
        return int.from_bytes(self.options[TIMESTAMPS][:4])


def mac_bytes(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def packet_in(frame: bytes, protocol: int) -> bytes | None:
    """Returns the frame's IP packet without padding, if it is of that protocol."""
    packet = frame[ETHERNET_BYTES:]
    if frame[12:ETHERNET_BYTES] != IPV4 or packet[9] != protocol:
        return None
    return packet[: int.from_bytes(packet[2:4])]


def segment_in(frame: bytes) -> Segment | None:
    if not (packet := packet_in(frame, socket.IPPROTO_TCP)):
        return None
    tcp = packet[(packet[0] & 15) * 4 :]
    port, _, seq, ack, offset, flags, window = struct.unpack_from("!HHIIBBH", tcp)
    source, header = (socket.inet_ntoa(packet[12:16]), port), (offset >> 4) * 4
    options = _options(tcp[20:header])
    return Segment(source, seq, ack, flags, window, options, tcp[header:], packet[1] & CE, packet)


def _options(data: bytes) -> dict[int, bytes]:
    options = {}
    while len(data) > 1 and data[0] != END:
        length = 1 if data[0] == NOP else max(2, data[1])
        options[data[0]], data = data[2:length], data[length:]
    options.pop(NOP, None)
    return options


def _icmp_about(packet: bytes, source: str, header: bytes) -> bytes:
    to = socket.inet_ntoa(packet[12:16])
    return ip(source, to, socket.IPPROTO_ICMP, header + packet[:28], 2)


def fragmentation_needed(packet: bytes, router: str, mtu: int) -> bytes:
    return _icmp_about(packet, router, struct.pack("!BB4xH", 3, 4, mtu))


def redirect(packet: bytes, router: str, better: str) -> bytes:
    return _icmp_about(packet, router, struct.pack("!BB2x", 5, 1) + socket.inet_aton(better))


def vlan_tag(number: int, priority: int = 0) -> bytes:
    return struct.pack("!HH", 0x8100, priority << 13 | number)


def marked_congested(frame: bytes) -> bytes:
    header = bytearray(frame[ETHERNET_BYTES : ETHERNET_BYTES + 20])
    header[1] |= CE
    return frame[:ETHERNET_BYTES] + summed(bytes(header), 10) + frame[ETHERNET_BYTES + 20 :]
