# SPDX-License-Identifier: MIT
"""As much of a controller as Linux needs to find one read-only namespace."""

import struct
import uuid
from dataclasses import dataclass

from .queue import Command

BLOCK_BYTES = 512
QUEUE_ENTRIES = 128
IDENTIFY, SET_FEATURES, AWAIT_EVENT, KEEP_ALIVE, GET_LOG, FABRICS = 6, 9, 0xC, 0x18, 2, 0x7F
SET_PROPERTY, CONNECT, GET_PROPERTY = 0, 1, 4
CAPABILITIES, VERSION, CONFIGURATION, STATUS = 0, 8, 0x14, 0x1C
NUMBER_OF_QUEUES = 7
CONTROLLER_ID = 1
NVME_1_3 = 0x10300
# Both say "do not retry".
INVALID_OPCODE, INVALID_FIELD = 0x4001, 0x4002


@dataclass(frozen=True)
class Answer:
    result: int = 0
    status: int = 0
    data: bytes = b""


def is_connect(command: Command) -> bool:
    return command.opcode == FABRICS and command.field(4, 1) == CONNECT


class Controller:
    def __init__(self, name: str, disk_bytes: int) -> None:
        self._configuration = 0
        identity = uuid.uuid5(uuid.NAMESPACE_URL, name).bytes
        # By CNS.
        self._pages = {
            0: _namespace(disk_bytes // BLOCK_BYTES),
            1: _controller(name),
            2: _page({0: struct.pack("<I", 1)}),
            3: _page({0: bytes([3, len(identity)]), 4: identity}),
        }

    def answer(self, command: Command) -> Answer:
        if command.opcode == FABRICS:
            return self._fabrics(command)
        if command.opcode == IDENTIFY:
            page = self._pages.get(command.field(40, 1))
            return Answer(data=page) if page else Answer(status=INVALID_FIELD)
        if command.opcode == SET_FEATURES:
            # It grants one I/O queue, so that a script sees one stream.
            known = command.field(40, 1) == NUMBER_OF_QUEUES
            return Answer(status=0 if known else INVALID_FIELD)
        if command.opcode == GET_LOG:
            return Answer(data=bytes(command.field(32, 4)))
        return Answer(status=0 if command.opcode == KEEP_ALIVE else INVALID_OPCODE)

    def _fabrics(self, command: Command) -> Answer:
        kind, register = command.field(4, 1), command.field(44, 4)
        if kind == CONNECT:
            return Answer(CONTROLLER_ID)
        if kind == SET_PROPERTY and register == CONFIGURATION:
            self._configuration = command.field(48, 4)
            return Answer()
        if kind == GET_PROPERTY and register in (registers := self._registers()):
            return Answer(registers[register])
        return Answer(status=INVALID_FIELD)

    def _registers(self) -> dict[int, int]:
        enabled, shut_down = self._configuration & 1, self._configuration >> 14 & 3
        nvm_command_set, half_seconds_to_be_ready = 1 << 37, 15 << 24
        return {
            CAPABILITIES: nvm_command_set | half_seconds_to_be_ready | QUEUE_ENTRIES - 1,
            VERSION: NVME_1_3,
            CONFIGURATION: self._configuration,
            STATUS: enabled | (8 if shut_down else 0),
        }


def _page(fields: dict[int, bytes]) -> bytes:
    page = bytearray(4096)
    for offset, value in fields.items():
        page[offset : offset + len(value)] = value
    return bytes(page)


def _controller(name: str) -> bytes:
    return _page(
        {
            4: b"1".ljust(20) + b"tickwire's scripted target".ljust(40) + b"1".ljust(8),
            78: struct.pack("<HI", CONTROLLER_ID, NVME_1_3),
            320: struct.pack("<H", 10),  # KAS
            512: struct.pack("<BBHI", 0x66, 0x44, QUEUE_ENTRIES, 1),  # SQES, CQES, MAXCMD, NN
            536: struct.pack("<I", 1 | 1 << 20),  # SGLS
            768: name.encode(),
            1792: struct.pack("<II", 4, 1),  # IOCCSZ, IORCSZ
        }
    )


def _namespace(blocks: int) -> bytes:
    return _page(
        {
            0: struct.pack("<QQQ", blocks, blocks, blocks),
            99: b"\1",  # NSATTR: write-protected
            130: bytes([BLOCK_BYTES.bit_length() - 1]),  # LBADS
        }
    )
