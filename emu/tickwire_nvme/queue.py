# SPDX-License-Identifier: MIT
"""The target's end of one connection: commands come in, and whatever it is given goes out."""

import socket
import struct
import threading
from dataclasses import dataclass

from . import pdu

COMMAND_HEADER_BYTES = 72
NO_FLOW_CONTROL = 0xFFFF


class ProtocolError(Exception):
    """The host has sent what no host should."""


@dataclass(frozen=True)
class Command:
    entry: bytes
    data: bytes

    @property
    def opcode(self) -> int:
        return self.entry[0]

    @property
    def id(self) -> int:
        return self.field(2, 2)

    def field(self, offset: int, length: int) -> int:
        return int.from_bytes(self.entry[offset : offset + length], "little")


class Queue:
    def __init__(self, connection: socket.socket) -> None:
        """Agrees to whichever digests the host asks for."""
        self._socket = connection
        self._sending = threading.Lock()
        self._commands = 0
        self._entries = 1
        self._flow_control = True
        self.id = 0
        request = self._receive(pdu.IC_BYTES)
        _require(request[0] == pdu.IC_REQUEST, "the first PDU is not an ICReq")
        self.format = pdu.Format(request[11])
        self.send(pdu.ic_response(self.format.digests))

    def configure(self, connect: Command) -> None:
        self.id = connect.field(42, 2)
        self._entries = connect.field(44, 2) + 1
        self._flow_control = not connect.field(46, 1) & 4

    def next_command(self) -> Command:
        """Raises EOFError once the host has closed the connection."""
        header = self._receive(COMMAND_HEADER_BYTES)
        kind, _, _, data_start, total = pdu.COMMON.unpack_from(header)
        _require(kind == pdu.COMMAND, f"a PDU of type {kind} is not a command")
        if self.format.digests & pdu.HEADER_DIGEST:
            self._check_digest(header)
        data = b""
        if data_start:
            data = self._receive(total - data_start - self.format.trailer_bytes)
            if self.format.trailer_bytes:
                self._check_digest(data)
        self._commands += 1
        return Command(header[pdu.COMMON.size :], data)

    def response(self, command: Command, result: int = 0, status: int = 0) -> bytes:
        head = self._commands % self._entries if self._flow_control else NO_FLOW_CONTROL
        completion = struct.pack("<QHHHH", result, head, self.id, command.id, status << 1)
        return self.format.response(completion)

    def send(self, *pieces: bytes) -> None:
        """Each piece ends a segment: Linux adds nothing to one that has MSG_EOR."""
        with self._sending:
            for piece in pieces:
                self._socket.sendall(piece, socket.MSG_EOR | socket.MSG_NOSIGNAL)

    def _check_digest(self, covered: bytes) -> None:
        _require(self._receive(pdu.DIGEST_BYTES) == pdu.digest(covered), "a digest is wrong")

    def _receive(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            if not (more := self._socket.recv(length - len(data))):
                raise EOFError
            data += more
        return data


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ProtocolError(complaint)
