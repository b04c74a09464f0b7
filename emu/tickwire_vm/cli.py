# SPDX-License-Identifier: MIT
"""One run of emu/vm."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from . import arguments, host, initramfs, streams
from .agent import AgentGoneError, Job
from .arguments import Request
from .host import VmError
from .machine import Deadline, Machine

# As in timeout(1).
TIMED_OUT = 124
FAILED = 125

# The host's start-up files can take many seconds under emulation, and would change PATH.
SHELL = ["env", r"PS1=\u@\h:\w\$ ", "bash", "--norc"]

BOOT_TIMEOUT = 300
SWEEP_TIMEOUT = 30
# How long a far end's command has to take in the guest's last frames, and then to obey SIGTERM.
PEER_GRACE = 1
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def main() -> int:
    _open_standard_streams()
    request = arguments.parse(sys.argv[1:])
    for number in ENDING_SIGNALS:
        if number == signal.SIGPIPE or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        return _run(request)
    except TimeoutError:
        return _complain(f"the run took longer than --timeout {request.timeout:g}", TIMED_OUT)
    except (VmError, OSError) as error:
        return _complain(str(error), FAILED)
    except Interrupted as interruption:
        return 128 + interruption.number


def _open_standard_streams() -> None:
    """If one was closed, a socket of ours would take its number."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)


def _interrupt(number: int, _: object) -> None:
    for ending in ENDING_SIGNALS:  # Let nothing cut the clean-up short.
        signal.signal(ending, lambda *_: None)
    raise Interrupted(number)


def _complain(message: str, status: int) -> int:
    streams.show_line(2, os.fsencode(f"{host.NAME}: {message}"))
    return status


def _run(request: Request) -> int:
    directory = Path.cwd()
    shared = directory if initramfs.can_share(directory) else None
    if not shared:
        host.progress(f"the guest needs its own {directory}, so changes there are thrown away")
    with Machine(request.options, shared) as machine:
        deadline = Deadline(request.timeout)
        machine.start(streams.show_kernel_line, streams.show_card_line)
        peers = [
            end.agent.spawn(["sh", "-c", command], directory, streams.MarkedLines())
            for end, commands in zip(machine.far_ends, request.peers, strict=False)
            for command in commands
        ]
        for peer in peers:
            peer.close_input()
        try:
            _boot(machine, request)
            if request.options.probe:
                return _probe(machine, request, directory, deadline)
            with _counted(machine) if request.options.count else nullcontext():
                status = _command(machine, request, directory, deadline)
        except AgentGoneError:
            raise VmError(machine.why_stopped()) from None
        _finish(machine, peers)
        return status


def _boot(machine: Machine, request: Request) -> None:
    try:
        machine.wait_booted(request.timeout or BOOT_TIMEOUT)
    except TimeoutError:
        if request.timeout:
            raise
        raise VmError(f"the guest did not boot in {BOOT_TIMEOUT} s: --console shows why") from None


@contextmanager
def _counted(machine: Machine) -> Iterator[None]:
    before = machine.card.get("instructions")
    yield
    streams.show_line(2, b"instructions=%d" % (machine.card.get("instructions") - before))


def _command(machine: Machine, request: Request, directory: Path, deadline: Deadline) -> int:
    terminal = not request.command and os.isatty(0)
    command = request.command or SHELL
    job = machine.agent.spawn(command, directory, streams.pass_through, terminal=terminal)
    with streams.raw_terminal(job) if terminal else nullcontext():
        streams.feed_input(job)
        return _shell_status(job.wait(deadline.left()))


def _shell_status(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


def _finish(machine: Machine, peers: list[Job]) -> None:
    _wait_for(peers)
    for peer in peers:
        peer.signal(signal.SIGTERM)
    _wait_for(peers)
    try:
        machine.sweep(SWEEP_TIMEOUT)
    except AgentGoneError:
        raise VmError(machine.why_stopped()) from None
    except TimeoutError:
        raise VmError("the command has left a process that the guest cannot kill") from None


def _wait_for(peers: list[Job]) -> None:
    grace = Deadline(PEER_GRACE)
    with suppress(TimeoutError):
        for peer in peers:
            peer.wait(grace.left())


def _probe(machine: Machine, request: Request, directory: Path, deadline: Deadline) -> int:
    """The card ends the run. The server gets no input, which would wake the agent."""
    job = machine.agent.spawn(request.command, directory, streams.pass_through)
    try:
        status = _shell_status(job.wait(deadline.left()))
        # A server may end with its one connection, just before the card does.
        with suppress(TimeoutError, AgentGoneError):
            machine.agent.wait_until(lambda: False, PEER_GRACE)
        cause = f"the command ended with status {status}"
    except AgentGoneError:
        cause = machine.why_stopped()
    result = machine.probe_result()
    if result is None:
        raise VmError(f"{cause} before the probe had finished")
    if request.probe_json:
        request.probe_json.write_text(json.dumps(result) + "\n")
    if "error" in result:
        raise VmError(f"the probe failed: {result['error']}")
    if result["hold_timeouts"]:
        host.progress(
            f"in {result['hold_timeouts']} samples the server waited for the interrupt that the "
            "probe holds back: add --probe-irq, unless the server is meant to poll"
        )
    streams.show_line(1, f"turnaround p50={result['p50']} p99={result['p99']}".encode())
    return 0
