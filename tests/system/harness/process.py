# SPDX-License-Identifier: MIT
"""A command in the guest or at a far end, as a test sees it."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tickwire_vm.agent import Agent
from tickwire_vm.machine import Deadline

from .debug_kernel import PATIENCE

TIMEOUT = 60 * PATIENCE
SHOWN = 4000
SHELL_SYNTAX = re.compile(
    r"[|&;<>()$`\\\"*?[\]#~!{}\n]|^\s*\w+="
    r"|^\s*(\.|:|cd|command|eval|exec|exit|export|read|set|trap|type|ulimit|umask|wait)(\s|$)"
)
# QEMU translates a program anew for each address that it runs at, which doubles the cost of a short
# command. Those that only arrange or observe a test get fixed addresses; what is tested does not.
UTILITY = re.compile(
    r"(cat|cd|cut|echo|ethtool|ip(?!.* exec )|kill|ln|mktemp|modprobe|ping|pkill|printf|readlink"
    r"|rm|rmmod|set|sleep|ss|tc|tee|test|tickwire stat)( |$)"
)

Command = str | Path | Sequence[object]


class CommandError(AssertionError):
    """A command failed, or ended before it gave the output that was waited for."""


@dataclass(frozen=True)
class Result:
    """`returncode` is negative if a signal ended the command."""

    returncode: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return _text(self.stdout_bytes)


class Input:
    def __init__(self, process: "Process") -> None:
        self._job = process.job

    def write(self, data: str | bytes, timeout: float = TIMEOUT) -> None:
        self._job.write(data.encode() if isinstance(data, str) else data, timeout)

    def flush(self) -> None:
        """Writes are not buffered. This is for code that takes any file."""

    def close(self) -> None:
        self._job.close_input(TIMEOUT)


class Process:
    def __init__(
        self, agent: Agent, command: Command, directory: Path, environment: Mapping[str, str] | None
    ) -> None:
        words = _words(command)
        self._agent = agent
        self._name = shlex.join(words)
        self._output = {1: bytearray(), 2: bytearray()}
        self._lines_end = {1: 0, 2: 0}
        self._ended: set[int] = set()
        fixed = not environment and _only_utilities(command)
        self.job = agent.spawn(
            words, directory, self._take, environment=environment, fixed_addresses=fixed
        )
        self.stdin = Input(self)

    def __str__(self) -> str:
        state = "running" if self.returncode is None else f"status {self.returncode}"
        parts = [f"{self._name} ({self._agent.name}, {state})"]
        for name, stream in (("stdout", 1), ("stderr", 2)):
            if self._output[stream]:
                parts += [f"--- {name}", _text(self._output[stream][-SHOWN:]).rstrip()]
        return "\n".join(parts)

    @property
    def pid(self) -> int:
        self._wait_until(lambda: self.job.pid, TIMEOUT, "start")
        assert self.job.pid is not None
        return self.job.pid

    @property
    def returncode(self) -> int | None:
        return self.job.returncode

    @property
    def stdout(self) -> str:
        """All of it so far, whether or not `readline` has returned it."""
        return _text(self._output[1])

    @property
    def stderr(self) -> str:
        return _text(self._output[2])

    def readline(self, timeout: float = TIMEOUT, *, stderr: bool = False) -> str:
        """Returns the next line without its newline. The end of the output is an error."""
        stream = 2 if stderr else 1
        output, start = self._output[stream], self._lines_end[stream]
        self._wait_until(
            lambda: output.find(b"\n", start) >= 0 or stream in self._ended, timeout, "line"
        )
        if start >= len(output):
            with suppress(TimeoutError):
                self.job.wait(1)
            raise CommandError(f"no more output from {self}")
        end = output.find(b"\n", start)
        end = len(output) if end < 0 else end
        self._lines_end[stream] = end + 1
        return _text(output[start:end])

    def expect(self, pattern: str, timeout: float = TIMEOUT, *, stderr: bool = False) -> re.Match:
        """Reads lines until one has a match for the regular expression."""
        deadline = Deadline(timeout)
        while not (match := re.search(pattern, self.readline(deadline.left(), stderr=stderr))):
            pass
        return match

    def signal(self, number: int) -> None:
        """Signals the command's process group."""
        self.job.signal(number)

    def kill(self) -> None:
        self.job.kill()

    def wait(self, timeout: float = TIMEOUT) -> int:
        self._wait_until(lambda: self.returncode is not None, timeout, "exit")
        return self.job.wait()

    def finish(
        self, input: str | bytes = b"", timeout: float = TIMEOUT, *, check: bool = True
    ) -> Result:
        """Gives the command the last of its input, and waits for its end."""
        with suppress(BrokenPipeError):
            self.stdin.write(input, timeout)
        self.stdin.close()
        returncode = self.wait(timeout)
        if check and returncode:
            raise CommandError(f"failed: {self}")
        return Result(returncode, bytes(self._output[1]), self.stderr)

    def _take(self, stream: int, data: bytes) -> None:
        self._output[stream] += data
        if not data:
            self._ended.add(stream)

    def _wait_until(self, condition: Callable[[], object], timeout: float, what: str) -> None:
        try:
            self._agent.wait_until(condition, timeout)
        except TimeoutError:
            raise TimeoutError(f"no {what} in {timeout:.3g} s from {self}") from None


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


def _only_utilities(command: Command) -> bool:
    text = command if isinstance(command, str) else " ".join(_words(command))
    return all(UTILITY.match(part.strip()) for part in re.split(r"[;&|(`\n]+", text.strip()))


def _words(command: Command) -> list[str]:
    """Uses a shell only where needed, so that signals and the pid are the program's own."""
    if isinstance(command, Path):
        return [str(command)]
    if not isinstance(command, str):
        return [str(word) for word in command]
    if SHELL_SYNTAX.search(re.sub(r"'[^']*'", "x", command)):
        return ["sh", "-c", command]
    return shlex.split(command)
