# SPDX-License-Identifier: MIT
"""The target. A script decides how its reads are answered."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from . import admin, pdu
from .queue import Command, Queue

READ = 2


@dataclass(frozen=True)
class Read:
    """`data` is what the disk holds at `offset`."""

    queue: Queue
    command: Command
    offset: int
    data: bytes

    def part(self, start: int, end: int, flags: int = 0) -> bytes:
        """The PDU for that range of the data."""
        last = pdu.LAST if end >= len(self.data) else 0
        return self.queue.format.data(self.command.id, start, self.data[start:end], flags | last)

    def response(self) -> bytes:
        return self.queue.response(self.command)


def answer_whole(read: Read) -> None:
    """As nvmet does."""
    read.queue.send(read.part(0, len(read.data)) + read.response())


class Target:
    """Serves `disk` until it is closed. `script` is called on the I/O queue's thread."""

    def __init__(self, listener: socket.socket, disk: bytes) -> None:
        self.script: Callable[[Read], None] = answer_whole
        self.address, self.port = listener.getsockname()
        self.name = f"nqn.2026-01.org.example:scripted-{self.port}"
        self._disk = disk
        self._controller = admin.Controller(self.name, len(disk))
        self._listener = listener
        self._served: list[tuple[socket.socket, threading.Thread]] = []
        self._failures: list[Exception] = []
        listener.settimeout(None)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Every host has it, and it does not pace.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        listener.listen()
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def close(self) -> None:
        """Raises the first failure of a script, or of the host to keep to the protocol."""
        _end(self._listener, self._accepting)
        for connection, thread in self._served:
            _end(connection, thread)
        if self._failures:
            raise self._failures[0]

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                thread = threading.Thread(target=self._serve, args=[connection], daemon=True)
                self._served.append((connection, thread))
                thread.start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            queue = Queue(connection)
            while True:
                self._execute(queue, queue.next_command())
        except (EOFError, ConnectionError):
            pass
        except Exception as failure:
            self._failures.append(failure)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _execute(self, queue: Queue, command: Command) -> None:
        if admin.is_connect(command):
            queue.configure(command)
        elif queue.id:
            self._input_output(queue, command)
            return
        if command.opcode != admin.AWAIT_EVENT:
            answer = self._controller.answer(command)
            data = queue.format.data(command.id, 0, answer.data, pdu.LAST) if answer.data else b""
            queue.send(data + queue.response(command, answer.result, answer.status))

    def _input_output(self, queue: Queue, command: Command) -> None:
        if command.opcode != READ:
            queue.send(queue.response(command, status=admin.INVALID_OPCODE))
            return
        offset = command.field(40, 8) * admin.BLOCK_BYTES
        length = (command.field(48, 2) + 1) * admin.BLOCK_BYTES
        self.script(Read(queue, command, offset, self._disk[offset : offset + length]))


def _end(sock: socket.socket, thread: threading.Thread) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
    thread.join()
    sock.close()
