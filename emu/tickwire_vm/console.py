# SPDX-License-Identifier: MIT
"""The guest kernel's messages."""

import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

TROUBLE = re.compile(
    r"WARNING:|\bBUG\b|Oops|Call Trace:|Kernel panic|general protection fault|\[ cut here \]"
    r"|\] ={40}|UBSAN:|DMAR: .*(fault|ERROR)|rcu: INFO:|INFO: task .* blocked|Out of memory:"
    r"|unregister_netdevice: waiting|list_(add|del) corruption|^(init|agent): "
)
SWEPT = "tickwire-vm: swept"


class Console:
    """Gives `listener` every line from the first sign of trouble on, or with `verbose` all."""

    def __init__(
        self, channel: socket.socket, listener: Callable[[str], None] | None, *, verbose: bool
    ) -> None:
        self.lines: list[str] = []
        self._listener = listener
        self._verbose = verbose
        self._trouble_starts: int | None = None
        self._sweeps = threading.Semaphore(0)
        self._reader = threading.Thread(target=self._read, args=(channel,), daemon=True)
        self._reader.start()

    def take_trouble(self) -> str:
        """Returns any warning, oops or the like since the last call, and all that followed it."""
        start, self._trouble_starts = self._trouble_starts, None
        return "" if start is None else "\n".join(self.lines[start:])

    def wait_swept(self, timeout: float) -> None:
        self._sweeps.acquire(timeout=timeout)

    def wait_closed(self, timeout: float) -> None:
        self._reader.join(timeout)

    def _read(self, channel: socket.socket) -> None:
        with channel, suppress(OSError), channel.makefile("rb") as stream:
            for raw in stream:
                self._add(raw.decode(errors="replace").rstrip())

    def _add(self, line: str) -> None:
        if line.endswith(SWEPT):
            self._sweeps.release()
            return
        if self._trouble_starts is None and TROUBLE.search(line):
            self._trouble_starts = len(self.lines)
        self.lines.append(line)
        if self._listener and (self._verbose or self._trouble_starts is not None):
            self._listener(line)
