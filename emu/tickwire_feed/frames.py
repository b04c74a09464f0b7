# SPDX-License-Identifier: MIT
"""What a switch's mirror port would show of other hosts' connections."""

import random
import socket
import struct
from collections.abc import Sequence

Address = tuple[str, int]

FIN, SYN, ACK = 0x01, 0x02, 0x10
# Neither address is the card's.
LINK = bytes.fromhex("0200000000aa 0200000000bb 0800")
# RFC 5737 sets these aside for examples.
EXCHANGE = ("192.0.2.1", 9129)
VENDOR = "192.0.2.2"


def summed(data: bytes, field: int, pseudo_header: bytes = b"") -> bytes:
    """Fills in the checksum at that offset."""
    before, after = data[:field], data[field + 2 :]
    words = pseudo_header + before + after + bytes(len(data) % 2)
    return before + (0xFFFF - int.from_bytes(words) % 0xFFFF).to_bytes(2) + after


def ip(source: str, to: str, protocol: int, body: bytes, field: int) -> bytes:
    addresses = socket.inet_aton(source) + socket.inet_aton(to)
    header = struct.pack("!BxH4xBB2x", 0x45, 20 + len(body), 64, protocol) + addresses
    pseudo_header = addresses + struct.pack("!HH", protocol, len(body))
    covered = b"" if protocol == socket.IPPROTO_ICMP else pseudo_header
    return summed(header, 10) + summed(body, field, covered)


def tcp(source: Address, to: Address, flags: int, seq: int, payload: bytes = b"") -> bytes:
    header = struct.pack("!HHIIBBH4x", source[1], to[1], seq % 2**32, 0, 5 << 4, flags, 65535)
    return ip(source[0], to[0], socket.IPPROTO_TCP, header + payload, 16)


def udp(source: Address, to: Address, payload: bytes) -> bytes:
    header = struct.pack("!HHH2x", source[1], to[1], 8 + len(payload))
    return ip(source[0], to[0], socket.IPPROTO_UDP, header + payload, 6)


def stream(chance: random.Random, port: int, data: bytes) -> list[bytes]:
    """From the exchange to that port of the vendor, in order. Its sequence numbers wrap."""
    start = -chance.randint(1, len(data))
    parts = [(SYN | ACK, -1, b"")]
    at = 0
    while at < len(data):
        parts.append((ACK, at, data[at : at + chance.randint(1, 1460)]))
        at += len(parts[-1][2])
    parts.append((FIN | ACK, at, b""))
    to = (VENDOR, port)
    return [LINK + tcp(EXCHANGE, to, flags, start + at, part) for flags, at, part in parts]


def disturbed(chance: random.Random, frames: Sequence[bytes]) -> list[bytes]:
    """Delays a fifth of a stream's frames by up to four places, and repeats a tenth."""
    first, *rest = frames
    timed = [(at + (chance.random() < 0.2) * chance.uniform(1, 5), f) for at, f in enumerate(rest)]
    timed += [(at + chance.uniform(0, 5), f) for at, f in enumerate(rest) if chance.random() < 0.1]
    return [first, *(frame for _, frame in sorted(timed))]


def interleaved(chance: random.Random, streams: Sequence[Sequence[bytes]]) -> list[bytes]:
    """Every stream begins before any goes on."""
    turns = [number for number, frames in enumerate(streams) for _ in frames[1:]]
    chance.shuffle(turns)
    sources = [iter(frames) for frames in streams]
    return [next(sources[number]) for number in [*range(len(streams)), *turns]]
