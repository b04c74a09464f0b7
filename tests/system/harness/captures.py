# SPDX-License-Identifier: MIT
"""Writes packets and capture files, with no help from libpcap or the code under test."""

import ipaddress
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from .packets import ACK, vlan_tag

ETHERNET, COOKED, COOKED_V2, RAW, BSD_LOOPBACK, OPENBSD_LOOPBACK = 1, 113, 276, 101, 0, 108
TCP, UDP = 6, 17
SECOND = 10**9
START = 1_700_000_000


def folded(data: bytes) -> int:
    return int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF or 0xFFFF


@dataclass(frozen=True)
class Flow:
    source: str = "192.0.2.1"
    source_port: int = 9129
    destination: str = "192.0.2.2"
    destination_port: int = 40000

    @property
    def back(self) -> "Flow":
        return Flow(self.destination, self.destination_port, self.source, self.source_port)

    @property
    def file(self) -> str:
        return f"{self.source}.{self.source_port}-{self.destination}.{self.destination_port}"

    def tcp(self, seq: int, data: bytes = b"", flags: int = ACK, finished: bool = True) -> bytes:
        rest = struct.pack("!IIBBH4x", seq % 2**32, 0, 5 << 4, flags, 65535)
        return self._packet(TCP, rest + data, 16, finished)

    def udp(self, data: bytes) -> bytes:
        return self._packet(UDP, struct.pack("!H2x", 8 + len(data)) + data, 6, True)

    def _packet(self, protocol: int, rest: bytes, field: int, finished: bool) -> bytes:
        ends = b"".join(ipaddress.ip_address(end).packed for end in (self.source, self.destination))
        body = struct.pack("!HH", self.source_port, self.destination_port) + rest
        pseudo = ends + struct.pack("!HH", protocol, len(body))
        checksum = folded(pseudo + body) ^ 0xFFFF if finished else folded(pseudo)
        body = body[:field] + checksum.to_bytes(2) + body[field + 2 :]
        if ":" in self.source:
            return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + ends + body
        start = struct.pack("!BxH4xBB", 0x45, 20 + len(body), 64, protocol)
        return start + (folded(start + ends) ^ 0xFFFF).to_bytes(2) + ends + body


def framed(packet: bytes, link: int = ETHERNET, tags: int = 0) -> bytes:
    six = packet[0] >> 4 == 6
    kind = vlan_tag(7) * tags + (b"\x86\xdd" if six else b"\x08\x00")
    if link == ETHERNET:
        return (bytes(12) + kind + packet).ljust(60, b"#")
    headers = {
        COOKED: bytes(14) + kind,
        COOKED_V2: kind[:2] + bytes(18) + kind[2:],
        RAW: b"",
        BSD_LOOPBACK: struct.pack("<I", 30 if six else 2),
        OPENBSD_LOOPBACK: struct.pack(">I", 24 if six else 2),
    }
    return headers[link] + packet


def pcap(
    frames: Iterable[bytes],
    link: int = ETHERNET,
    *,
    order: str = "<",
    nano: bool = False,
    snap: int = 65535,
    step_ns: int = 1000,
) -> bytes:
    magic = 0xA1B23C4D if nano else 0xA1B2C3D4
    parts = [struct.pack(order + "IHH8xII", magic, 2, 4, snap, link)]
    for index, frame in enumerate(frames):
        seconds, rest = divmod(index * step_ns, SECOND)
        fields = START + seconds, rest if nano else rest // 1000, len(frame[:snap]), len(frame)
        parts += [struct.pack(order + "IIII", *fields), frame[:snap]]
    return b"".join(parts)


def pcapng(
    frames: Iterable[bytes],
    links: tuple[int, ...] = (ETHERNET,),
    order: str = "<",
    *,
    snaps: tuple[int, ...] = (),
    unused: tuple[int, ...] = (),
) -> bytes:
    """The frames come from each interface of `links` in turn, with times in nanoseconds."""

    def block(kind: int, layout: str, *fields: int, data: bytes = b"") -> bytes:
        body = struct.pack(order + layout, *fields) + data + bytes(-len(data) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    parts = [block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)]
    for link, snap in zip_longest(links + unused, snaps, fillvalue=65535):
        parts.append(block(1, "H2xIHHB7x", link, snap, 9, 1, 9))
    parts.append(block(4, "I", 0))  # an empty table of names
    for index, frame in enumerate(frames):
        time = divmod(START * SECOND + index, 2**32)
        parts.append(block(6, "5I", index % len(links), *time, len(frame), len(frame), data=frame))
    return b"".join(parts)
