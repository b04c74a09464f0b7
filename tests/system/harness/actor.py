# SPDX-License-Identifier: MIT
"""Dictates socket calls to a program under `tickwire run`. tests/guest/actor.c lists the verbs."""

import errno
import ipaddress
import os
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from . import traffic
from .guest import Guest
from .process import TIMEOUT
from .traffic import Address

SOL_EXASOCK = 0x200
SO_EXA_NO_ACCEL = 1
SO_EXA_ATE = 3
# Where a number has two names, the one that socket calls document.
ERRORS = errno.errorcode | {errno.EOPNOTSUPP: "EOPNOTSUPP", errno.EAGAIN: "EAGAIN"}

# A string is an address without a port.
Argument = int | str | Address


@dataclass(frozen=True)
class Answer:
    result: int
    error: int
    seconds: float
    values: list[int]


class Actor:
    def __init__(
        self, guest: Guest, env: Mapping[str, str] | None = None, *, launcher: str = "tickwire run"
    ) -> None:
        self.guest = guest
        self.process = guest.spawn(f"{launcher} actor", env=env)

    def begin(self, verb: str, *arguments: Argument) -> None:
        """Starts a call that the test has yet to bring to its end."""
        words = [verb]
        for argument in arguments:
            if isinstance(argument, tuple):
                words += [str(int(ipaddress.IPv4Address(argument[0]))), str(argument[1])]
            elif isinstance(argument, str):
                words.append(str(int(ipaddress.IPv4Address(argument))))
            else:
                words.append(str(int(argument)))
        self.process.stdin.write(" ".join(words) + "\n")

    def answer(self, timeout: float = TIMEOUT) -> Answer:
        result, error, microseconds, *values = map(int, self.process.readline(timeout).split())
        return Answer(result, error, microseconds / 1e6, values)

    def end(self, timeout: float = TIMEOUT) -> int:
        answer = self.answer(timeout)
        if answer.error:
            raise OSError(answer.error, os.strerror(answer.error))
        return answer.result

    def still_blocked(self) -> bool:
        """Waits for long enough that the call has stopped spinning, and sleeps."""
        try:
            self.answer(0.15)
        except TimeoutError:
            return True
        return False

    def ask(self, verb: str, *arguments: Argument) -> Answer:
        self.begin(verb, *arguments)
        return self.answer()

    def call(self, verb: str, *arguments: Argument) -> int:
        self.begin(verb, *arguments)
        return self.end()

    def error(self, verb: str, *arguments: Argument) -> str | None:
        """Returns the name of the call's errno."""
        return ERRORS.get(self.ask(verb, *arguments).error)

    def tcp(self, ate: int | None = None) -> int:
        fd = self.call("socket", socket.SOCK_STREAM)
        if ate is not None:
            self.call("setsockopt", fd, SOL_EXASOCK, SO_EXA_ATE, ate)
        return fd

    def connected(
        self, fd: int | None = None, *, peer_buffer: int | None = None, to: str = traffic.PEER
    ) -> tuple[int, socket.socket]:
        """Returns both ends of a new connection to the peer."""
        fd = self.tcp() if fd is None else fd
        with traffic.listen(self.guest, peer_buffer, to) as listener:
            self.call("connect", fd, listener.getsockname())
            return fd, listener.accept()[0]

    def bound(self, kind: int, address: str = traffic.GUEST) -> tuple[int, int]:
        """Returns a descriptor and its port."""
        fd, port = self.call("socket", kind), self.guest.unused_port()
        self.call("bind", fd, (address, port))
        return fd, port

    def listening(self, address: str = traffic.GUEST) -> tuple[int, int]:
        fd, port = self.bound(socket.SOCK_STREAM, address)
        self.call("listen", fd)
        return fd, port

    def accepted(self, address: str = traffic.GUEST) -> tuple[int, socket.socket]:
        """Returns both ends of a new connection from the peer. The listener stays open."""
        listener, port = self.listening(address)
        peer = traffic.dial(self.guest, port, address)
        return self.call("accept", listener), peer

    def exchange(self, fd: int, peer: socket.socket, length: int, offset: int = 0) -> None:
        """Passes that many bytes each way at the same time, and checks them."""
        self.begin("exchange", fd, offset, length)
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(traffic.send, peer, offset + 1, length)
            traffic.expect(peer, offset, length)
            sending.result()
        assert self.end() == length

    def talk(self, fd: int, peer: socket.socket) -> None:
        """Passes bytes both ways, and checks them."""
        assert self.call("write", fd, 7, 3000) == 3000
        traffic.expect(peer, 7, 3000)
        peer.sendall(traffic.pattern(900, 2000))
        assert self.call("read", fd, 900, 2000) == 2000
