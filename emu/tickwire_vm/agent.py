# SPDX-License-Identifier: MIT
"""Runs commands through the agent, in the guest or at a far end.

emu/guest/protocol.h describes the messages.
"""

import itertools
import os
import socket
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum, auto
from pathlib import Path
from signal import SIGKILL

from .host import VmError, Word

HEADER = struct.Struct("<IIII")
INPUT_CHUNK = 65536

# Takes a stream's number (1 or 2) and its next bytes, which are empty at its end.
Sink = Callable[[int, bytes], None]


class Message(IntEnum):
    SPAWN = 1
    SPAWN_TERMINAL = auto()
    SPAWN_FIXED = auto()
    INPUT = auto()
    SIGNAL = auto()
    RESIZE = auto()
    SWEEP = auto()
    READY = auto()
    STARTED = auto()
    OUTPUT = auto()
    INPUT_TAKEN = auto()
    EXITED = auto()


class AgentGoneError(VmError):
    """The guest or the far end has stopped."""


class Job:
    """A command. Its `returncode` is negative if a signal ended it, as in subprocess."""

    def __init__(self, agent: "Agent", number: int, sink: Sink) -> None:
        self.pid: int | None = None
        self.returncode: int | None = None
        self._agent = agent
        self._number = number
        self._sink = sink
        self._input_result: int | None = 0

    def write(self, data: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(data), INPUT_CHUNK):
            self._give_input(data[start : start + INPUT_CHUNK], timeout)

    def close_input(self, timeout: float | None = None) -> None:
        with suppress(BrokenPipeError):
            self._give_input(b"", timeout)

    def signal(self, number: int) -> None:
        """Signals the command's process group."""
        self._agent.send(Message.SIGNAL, self._number, number)

    def kill(self) -> None:
        self.signal(SIGKILL)

    def resize(self, size: os.terminal_size) -> None:
        self._agent.send(Message.RESIZE, self._number, size.lines << 16 | size.columns)

    def wait(self, timeout: float | None = None) -> int:
        self._agent.wait_until(lambda: self.returncode is not None, timeout)
        assert self.returncode is not None
        return self.returncode

    def _give_input(self, data: bytes, timeout: float | None) -> None:
        self._agent.wait_until(lambda: self._input_result is not None, timeout)
        self._input_result = None
        self._agent.send(Message.INPUT, self._number, 0, data)
        self._agent.wait_until(lambda: self._input_result is not None, timeout)
        if self._input_result:
            raise BrokenPipeError("the command has closed its input")

    def handle(self, kind: int, value: int, data: bytes) -> None:
        if kind == Message.OUTPUT:
            self._sink(value, data)
        elif kind == Message.STARTED:
            self.pid = value
        elif kind == Message.INPUT_TAKEN:
            self._input_result = value
        elif kind == Message.EXITED:
            self.returncode = os.waitstatus_to_exitcode(value)


class Agent:
    """Sinks run on this object's one reader thread, so a sink that blocks holds back all output."""

    def __init__(self, name: str, channel: socket.socket, environment: Mapping[str, str]) -> None:
        self.name = name
        self.environment = dict(environment)
        self.gone = False
        self._channel = channel
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count(1)
        self._ready = False
        self._changed = threading.Condition()
        self._sending = threading.RLock()
        threading.Thread(target=self._read, daemon=True).start()

    def wait_ready(self, timeout: float | None) -> None:
        self.wait_until(lambda: self._ready, timeout)

    def spawn(
        self,
        command: Sequence[Word],
        directory: Path,
        sink: Sink,
        *,
        environment: Mapping[str, str] | None = None,
        terminal: bool = False,
        fixed_addresses: bool = False,
    ) -> Job:
        variables = {**self.environment, "PWD": str(directory), **(environment or {})}
        words = [directory, *command, *(f"{name}={value}" for name, value in variables.items())]
        data = b"".join(os.fsencode(word) + b"\0" for word in words)
        number = next(self._numbers)
        job = self._jobs[number] = Job(self, number, sink)
        kind = Message.SPAWN_FIXED if fixed_addresses else Message.SPAWN
        self.send(Message.SPAWN_TERMINAL if terminal else kind, number, len(command), data)
        return job

    def check(self, command: Sequence[Word], purpose: str, timeout: float | None) -> None:
        """Runs a step of the set-up, whose output matters only if it fails."""
        output = bytearray()
        if self.spawn(command, Path("/"), lambda _, data: output.extend(data)).wait(timeout):
            raise VmError(f"cannot {purpose}: {output.decode(errors='replace').strip()}")

    def sweep(self, timeout: float | None) -> None:
        """Kills every command and all that they started."""
        self._ready = False
        self.send(Message.SWEEP)
        self.wait_ready(timeout)
        self._jobs.clear()

    def send(self, kind: Message, number: int = 0, value: int = 0, data: bytes = b"") -> None:
        try:
            with self._sending:
                header = HEADER.pack(kind, number, value, len(data))
                self._channel.sendall(header + data, socket.MSG_NOSIGNAL)
        except OSError as error:
            raise AgentGoneError(f"{self.name} has stopped") from error

    def wait_until(self, condition: Callable[[], object], timeout: float | None) -> None:
        """Looks at `condition` again after each message."""
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.gone, timeout):
                raise TimeoutError(f"no answer from {self.name} in time")
            if not condition():
                raise AgentGoneError(f"{self.name} has stopped")

    def close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        self._channel.close()

    def _read(self) -> None:
        try:
            with suppress(OSError), self._channel.makefile("rb") as stream:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    kind, number, value, size = HEADER.unpack(header)
                    self._handle(kind, number, value, stream.read(size))
        finally:
            with self._changed:
                self.gone = True
                self._changed.notify_all()

    def _handle(self, kind: int, number: int, value: int, data: bytes) -> None:
        if kind == Message.READY:
            self._ready = True
        elif job := self._jobs.get(number):
            job.handle(kind, value, data)
        with self._changed:
            self._changed.notify_all()
