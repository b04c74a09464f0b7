# SPDX-License-Identifier: MIT
"""What Linux, at the far end, knows of a connection."""

import socket
import struct
from dataclasses import dataclass

FEATURE_BITS = {"timestamps": 1, "sack": 2, "scaling": 4, "ecn": 8}
LAYOUT = struct.Struct("=5xB146xI")


@dataclass(frozen=True)
class TcpInfo:
    features: set[str]
    data_segments_in: int


def tcp_info(sock: socket.socket) -> TcpInfo:
    raw = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAYOUT.size)
    options, data_segments_in = LAYOUT.unpack(raw)
    return TcpInfo({name for name, bit in FEATURE_BITS.items() if options & bit}, data_segments_in)
