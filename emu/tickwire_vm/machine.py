# SPDX-License-Identifier: MIT
"""A running guest, with its card and far ends."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from . import far_end, host, initramfs, kernel, product, qemu_build, qemu_command
from .agent import Agent, AgentGoneError
from .card import Card, Monitor
from .console import Console
from .far_end import FarEnd, cable_of
from .host import VmError
from .options import Options
from .qemu_output import QemuOutput

GUEST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
INHERITED = ("TERM", "LANG", "LC_ALL", "TZ")
STOP_TIMEOUT = 5
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)


class Machine:
    """Use it as a context manager: `start`, then `wait_booted`, then run commands on `agent`.

    The guest may change the directory `shared`. Its other changes are thrown away.
    """

    agent: Agent
    cards: list[Card]
    card: Card  # the first
    console: Console
    output: QemuOutput
    _qemu: subprocess.Popen[bytes]
    _probe_result: IO[bytes]

    def __init__(self, options: Options, shared: Path | None) -> None:
        """Fetches and builds whatever is missing, which can take minutes."""
        self.options = options
        self.shared = shared
        # One for each cable. Unless they are split, all are the same.
        self.far_ends: list[FarEnd] = []
        self._resources = ExitStack()
        host.check_platform()
        self._setpriv = host.tool("setpriv", "util-linux")
        host.tool("modprobe", "kmod")
        if options.has_far_ends:
            far_end.check_prerequisites()
        self._binary = _qemu_binary()
        self._linux = kernel.fetch(options.kernel)
        product.require(product.AGENT)
        if options.driver:
            product.require(product.module(options.kernel))
            product.want_user_space()
        self._initramfs = initramfs.build(options, self._linux, shared)

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def start(
        self,
        on_kernel_line: Callable[[str], None] | None = None,
        on_card_line: Callable[[str], None] | None = None,
    ) -> None:
        """QEMU dies with the thread that calls this."""
        with ExitStack() as theirs:
            taps = self._connect_far_ends(theirs)
            console, agent, monitor, output = (_socket_pair(theirs) for _ in range(4))
            archive = theirs.enter_context(_memory_file(self._initramfs))
            self._probe_result = self._resources.enter_context(_memory_file())
            self.output = QemuOutput(output[0], self._binary.name, on_card_line)
            self.console = Console(console[0], on_kernel_line, verbose=self.options.console)
            self.agent = Agent("the guest", agent[0], _guest_environment())
            self._resources.callback(self.agent.close)
            result = self._probe_result.fileno()
            self._start_qemu(
                qemu_command.Descriptors(
                    archive.fileno(), console[1], agent[1], monitor[1], result, taps
                ),
                output[1],
            )
        self._release(Monitor(monitor[0]))

    def wait_booted(self, timeout: float | None) -> None:
        deadline = Deadline(timeout)
        self.agent.wait_ready(deadline.left())
        if not self.options.driver:
            return
        try:
            self.agent.check([initramfs.LOAD_DRIVER], "set up the card", deadline.left())
        except AgentGoneError:
            raise
        except VmError as error:
            self.sweep(STOP_TIMEOUT)
            said = [line for line in self.console.lines if "tickwire" in line]
            raise VmError("\n".join([str(error), *said])) from None
        if self.options.split_peers:
            forward = ["sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"]
            self.agent.check(forward, "turn forwarding on", deadline.left())

    def sweep(self, timeout: float) -> None:
        """Kills the guest's commands, writes out their files and catches up with the console."""
        self.agent.sweep(timeout)
        self.console.wait_swept(STOP_TIMEOUT)

    def why_stopped(self) -> str:
        """Call this once the agent is gone."""
        with suppress(subprocess.TimeoutExpired):
            self._qemu.wait(STOP_TIMEOUT)
        self.console.wait_closed(STOP_TIMEOUT)
        self.output.wait_closed(STOP_TIMEOUT)
        if self._qemu.returncode:
            lines = list(self.output.unshown)
            if -self._qemu.returncode in CRASHES and self.options.logic_is_file:
                lines.append(f"it crashed, and {self.options.logic} runs inside it: look there")
            said = "\n".join(lines)
            return f"QEMU ended with status {self._qemu.returncode}: {said}".removesuffix(": ")
        if any("Kernel panic" in line for line in self.console.lines):
            return "the guest's kernel crashed"
        return "the guest shut down"

    def probe_result(self) -> dict[str, Any] | None:
        """Returns None unless the probe has come to an end."""
        try:
            result: dict[str, Any] = json.loads(_contents(self._probe_result))
        except json.JSONDecodeError:
            return None
        return result

    def _connect_far_ends(self, theirs: ExitStack) -> list[int]:
        if not self.options.has_far_ends:
            return []
        taps = []
        every = tuple(map(cable_of, range(self.options.cards * self.options.ports)))
        for cables in [(cable,) for cable in every] if self.options.split_peers else [every]:
            end = FarEnd()
            self._resources.callback(end.close)
            for tap in end.connect(cables, [cable for cable in every if cable not in cables]):
                theirs.callback(os.close, tap)
                taps.append(tap)
                self.far_ends.append(end)
        return taps

    def _start_qemu(self, fds: qemu_command.Descriptors, output: int) -> None:
        words = qemu_command.arguments(self.options, self._linux, self.shared, fds)
        # In its own session, Ctrl-C reaches it only through us. If we are killed, so is it.
        self._qemu = subprocess.Popen(
            [self._setpriv, "--pdeathsig", "KILL", self._binary, *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=fds.all(),
            start_new_session=True,
        )
        self._resources.callback(self._stop_qemu)

    def _release(self, monitor: Monitor) -> None:
        """QEMU starts paused, so that the switches are set before the guest sees the card."""
        self._resources.callback(monitor.close)
        units = range(self.options.cards)
        self.cards = [Card(monitor, qemu_command.card(self.options, unit)) for unit in units]
        self.card = self.cards[0]
        try:
            monitor.call("qmp_capabilities")
            for name, value in self.options.card.items():
                for card in self.cards:
                    card.set(name, value)
            monitor.call("cont")
        except AgentGoneError:
            raise VmError(self.why_stopped()) from None

    def _stop_qemu(self) -> None:
        """Asks first, so that the card can finish its capture file."""
        try:
            self._qemu.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._qemu.wait(STOP_TIMEOUT)
        finally:
            self._qemu.kill()
            self._qemu.wait()
        self.output.wait_closed(STOP_TIMEOUT)
        self.console.wait_closed(STOP_TIMEOUT)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    def left(self) -> float | None:
        return None if self._end is None else max(0, self._end - time.monotonic())


def _qemu_binary() -> Path:
    chosen = os.environ.get("TICKWIRE_QEMU")
    if not chosen:
        return qemu_build.fetch()
    if not os.access(chosen, os.X_OK):
        raise VmError(f"TICKWIRE_QEMU names {chosen}, which is not a program: unset or correct it")
    return Path(chosen).absolute()


def _guest_environment() -> dict[str, str]:
    # The host's PATH comes last: its version managers' shims are slow under emulation.
    path = f"{product.BIN}:{GUEST_PATH}:{initramfs.TOOLS}:{os.environ.get('PATH', '')}"
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return inherited | {
        "PATH": ":".join(dict.fromkeys(filter(None, path.split(":")))),
        "HOME": "/root",
        "USER": "root",
    }


def _socket_pair(theirs: ExitStack) -> tuple[socket.socket, int]:
    ours, other = socket.socketpair()
    return ours, theirs.enter_context(other).fileno()


def _memory_file(data: bytes = b"") -> IO[bytes]:
    file = os.fdopen(os.memfd_create("tickwire-vm"), "w+b")
    file.write(data)
    file.flush()
    return file


def _contents(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
