# SPDX-License-Identifier: MIT
"""A booted machine, as a test sees it."""

import itertools
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tickwire_vm import initramfs, kernel
from tickwire_vm.agent import Agent, AgentGoneError
from tickwire_vm.card import Card
from tickwire_vm.far_end import FarEnd
from tickwire_vm.host import BUILD, CHECKOUT
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options, Value

from .debug_kernel import FIND_LEAKS, PATIENCE, unexpected
from .process import TIMEOUT, Command, Process, Result

BOOT_TIMEOUT = 180 * PATIENCE
TEST_PATH = f"{BUILD}/tests/guest:{BUILD}/examples"


class Runner:
    """Runs commands as root in the checkout. A string may use the shell's syntax."""

    def __init__(self, agent: Agent) -> None:
        self.processes: list[Process] = []
        self._agent = agent
        agent.environment["PATH"] += f":{TEST_PATH}"

    def spawn(
        self, command: Command, *, env: Mapping[str, str] | None = None, cwd: Path = CHECKOUT
    ) -> Process:
        process = Process(self._agent, command, cwd, env)
        self.processes.append(process)
        return process

    def run(
        self,
        command: Command,
        input: str | bytes = b"",
        timeout: float = TIMEOUT,
        *,
        check: bool = True,
        env: Mapping[str, str] | None = None,
        cwd: Path = CHECKOUT,
    ) -> Result:
        return self.spawn(command, env=env, cwd=cwd).finish(input, timeout, check=check)

    def snmp(self) -> dict[str, dict[str, int]]:
        """Returns Linux's counters, as in snmp()["Tcp"]["InSegs"] or ["TcpExt"]["TCPTimeouts"]."""
        text = self.run("cat /proc/net/snmp /proc/net/netstat").stdout
        rows = [line.split() for line in text.splitlines()]
        counters: dict[str, dict[str, int]] = {}
        for (group, *names), (_, *values) in zip(rows[::2], rows[1::2], strict=True):
            counters.setdefault(group[:-1], {}).update(zip(names, map(int, values), strict=True))
        return counters


class PeerSocket(socket.socket):
    """Hands its time-out, and its end with the test, on to the connections that it accepts."""

    __slots__ = ("siblings",)

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        connection.settimeout(self.gettimeout())
        self.siblings.append(connection)
        return connection, address


class Peer(Runner):
    def __init__(self, end: FarEnd) -> None:
        super().__init__(end.agent)
        self._end = end
        self._sockets: list[socket.socket] = []

    def socket(
        self, family: int = socket.AF_INET, type: int = socket.SOCK_STREAM, proto: int = 0
    ) -> PeerSocket:
        """Returns a socket of the far end's namespace. It has a time-out, so that no test hangs."""
        sock = PeerSocket(family, type, proto, self._end.socket(family, type, proto).detach())
        sock.settimeout(TIMEOUT)
        sock.siblings = self._sockets
        self._sockets.append(sock)
        return sock

    def clean(self) -> None:
        while self._sockets:
            self._sockets.pop().close()
        self._agent.sweep(TIMEOUT)
        self.processes.clear()


class RestoredCard:
    """Remembers how the switches stood before the test."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._before: dict[str, Value] = {}

    def get(self, name: str) -> Any:
        return self._card.get(name)

    def set(self, name: str, value: Value) -> None:
        before = self._card.get(name)
        self._card.set(name, value)
        self._before.setdefault(name, before)

    def restore(self) -> None:
        while self._before:
            self._card.set(*self._before.popitem())


def _boot(options: Options, shared: Path) -> Machine:
    machine = Machine(options, shared)
    try:
        machine.start()
        machine.wait_booted(BOOT_TIMEOUT)
    except BaseException as error:
        machine.close()
        if isinstance(error, AgentGoneError | TimeoutError):
            error.add_note("\n".join(machine.console.lines))
        raise
    return machine


class Guest(Runner):
    """`shared` is a directory that guest, far ends and test can all read and change."""

    def __init__(self, options: Options, shared: Path) -> None:
        self.options = options
        self.shared = shared
        self.reusable = True
        self._lost = False
        self._ports = itertools.count(20000)
        self._machine = machine = _boot(options, shared)
        super().__init__(machine.agent)
        self.card = RestoredCard(machine.card)
        self.cards = machine.cards
        peers = {end: Peer(end) for end in dict.fromkeys(machine.far_ends)}
        self.peers = [peers[end] for end in machine.far_ends]

    @property
    def peer(self) -> Peer:
        return self.peers[0]

    def unused_port(self) -> int:
        """Returns a number that no other test of this boot gets, so no old connection is on it."""
        return next(self._ports)

    def load_driver(self) -> None:
        """Loads the driver and configures its interfaces as at boot, such as after an rmmod."""
        self.run(initramfs.LOAD_DRIVER)

    def discard(self) -> None:
        """Gives the next test a fresh boot."""
        self.reusable = False

    @contextmanager
    def restoring(self) -> Iterator["Guest"]:
        """Stops the test's commands, for a block that undoes its changes or discards the guest."""
        reusable, self.reusable = self.reusable, False
        self.card.restore()
        for process in self.processes:
            if process.returncode is None:
                process.kill()
        yield self
        self.reusable = reusable

    def take_kernel_trouble(self) -> str:
        """For a test that provokes a warning: returns it, so that it does not fail the test."""
        self._machine.sweep(TIMEOUT)
        return self._machine.console.take_trouble()

    def transcript(self) -> str:
        runners = (self, *dict.fromkeys(self.peers))
        return "\n".join(f"$ {process}" for runner in runners for process in runner.processes[-20:])

    def clean(self) -> str:
        """Undoes what a test left, and returns any trouble in the kernel since the last call."""
        self.processes.clear()
        if self._lost:
            return ""
        problem = ""
        try:
            self.card.restore()
            for peer in dict.fromkeys(self.peers):
                peer.clean()
            self._machine.sweep(TIMEOUT)
        except AgentGoneError:
            problem = self._machine.why_stopped()
        except TimeoutError:
            problem = "the guest hangs, or has a process that cannot be killed"
        self._lost = bool(problem)
        trouble = f"{problem}\n{self._machine.console.take_trouble()}".strip()
        if trouble:
            self.discard()
        return trouble if problem else unexpected(trouble)

    def close(self) -> None:
        """On the debug kernel, it fails if any test of this boot has leaked kernel memory."""
        with closing(self._machine):
            if self.options.kernel == kernel.DEBUG and not self._lost:
                self._lost = True
                leaks = self.run(FIND_LEAKS).stdout
                assert not leaks, f"the guest's kernel reports:\n{leaks}"
