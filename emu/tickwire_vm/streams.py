# SPDX-License-Identifier: MIT
"""Joins emu/vm's own standard streams to the commands that it runs."""

import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .agent import INPUT_CHUNK, AgentGoneError, Job


def write(fd: int, data: bytes) -> None:
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(fd, left) :]
        except BlockingIOError:
            select.select([], [fd], [])


def pass_through(stream: int, data: bytes) -> None:
    """If nobody reads us any more, end the run as SIGPIPE would have ended the command."""
    try:
        write(stream, data)
    except OSError:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGPIPE)


def show_line(stream: int, line: bytes) -> None:
    # The terminal may be raw, and then needs the carriage return.
    raw = os.isatty(stream) and not termios.tcgetattr(stream)[1] & termios.OPOST
    with suppress(OSError):
        write(stream, line + (b"\r\n" if raw else b"\n"))


def show_kernel_line(line: str) -> None:
    show_line(2, f"kernel: {line}".encode())


def show_card_line(line: str) -> None:
    show_line(2, f"card: {line}".encode())


class MarkedLines:
    """A sink that shows a far end's output line by line."""

    def __init__(self) -> None:
        self._unfinished = {1: b"", 2: b""}

    def __call__(self, stream: int, data: bytes) -> None:
        if not data and self._unfinished[stream]:
            data = b"\n"
        *lines, self._unfinished[stream] = (self._unfinished[stream] + data).split(b"\n")
        for line in lines:
            show_line(stream, b"peer: " + line)


def feed_input(job: Job) -> None:
    def copy() -> None:
        # In the background, reading the terminal then fails instead of stopping the run.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
        with suppress(AgentGoneError):
            with suppress(OSError):
                while select.select([0], [], []) and (data := os.read(0, INPUT_CHUNK)):
                    job.write(data)
            job.close_input()

    threading.Thread(target=copy, daemon=True).start()


@contextmanager
def raw_terminal(job: Job) -> Iterator[None]:
    """Leaves echo, editing and Ctrl-C to the guest's terminal."""

    def resize(*_: object) -> None:
        job.resize(os.get_terminal_size(0))

    settings = termios.tcgetattr(0)
    resize()
    signal.signal(signal.SIGWINCH, resize)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
