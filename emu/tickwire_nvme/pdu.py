# SPDX-License-Identifier: MIT
"""NVMe/TCP's PDUs, with no help from the code under test."""

import struct
from dataclasses import dataclass
from functools import lru_cache

IC_REQUEST, IC_RESPONSE, COMMAND, RESPONSE, C2H_DATA = 0, 1, 4, 5, 7
HEADER_DIGEST, DATA_DIGEST, LAST, SUCCESS = 1, 2, 4, 8
COMMON = struct.Struct("<BBBBI")
IC_BYTES = 128
DIGEST_BYTES = 4
MOST_H2C_BYTES = 1 << 17


def _remainder(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_TABLE = [_remainder(byte) for byte in range(256)]


def digest(data: bytes) -> bytes:
    """CRC32C, as it is sent."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[crc & 0xFF ^ byte] ^ crc >> 8
    return (crc ^ 0xFFFFFFFF).to_bytes(DIGEST_BYTES, "little")


# Python hashes some megabytes a second, and a benchmark reads the same blocks again and again.
_data_digest = lru_cache(maxsize=256)(digest)


def ic_response(digests: int) -> bytes:
    common = COMMON.pack(IC_RESPONSE, 0, IC_BYTES, 0, IC_BYTES)
    return (common + struct.pack("<HBBI", 0, 0, digests, MOST_H2C_BYTES)).ljust(IC_BYTES, b"\0")


@dataclass(frozen=True)
class Format:
    """The PDUs of a connection that has agreed on these digests."""

    digests: int

    @property
    def header_bytes(self) -> int:
        """Of any PDU that a target sends, with its digest."""
        return 24 + (DIGEST_BYTES if self.digests & HEADER_DIGEST else 0)

    @property
    def trailer_bytes(self) -> int:
        return DIGEST_BYTES if self.digests & DATA_DIGEST else 0

    def data_header(self, command_id: int, offset: int, length: int, flags: int = 0) -> bytes:
        total = self.header_bytes + length + self.trailer_bytes
        common = COMMON.pack(C2H_DATA, self.digests | flags, 24, self.header_bytes, total)
        return self._sealed(common + struct.pack("<H2xII4x", command_id, offset, length))

    def data(self, command_id: int, offset: int, data: bytes, flags: int = 0) -> bytes:
        trailer = _data_digest(data) if self.trailer_bytes else b""
        return b"".join((self.data_header(command_id, offset, len(data), flags), data, trailer))

    def response(self, completion: bytes) -> bytes:
        common = COMMON.pack(RESPONSE, self.digests & HEADER_DIGEST, 24, 0, self.header_bytes)
        return self._sealed(common + completion)

    def _sealed(self, header: bytes) -> bytes:
        return header + digest(header) if self.digests & HEADER_DIGEST else header
