# SPDX-License-Identifier: MIT
"""Python in the guest, for calls whose arguments the actor cannot express."""

import ast
import os
import socket
import sys
import textwrap
from typing import Any

from . import traffic
from .actor import ERRORS
from .guest import Guest


class Remote:
    def __init__(self, guest: Guest, launcher: str = "tickwire run", prelude: str = "") -> None:
        self.guest = guest
        program = f"{sys.executable} -I -S tests/system/programs/remote.py"
        self.process = guest.spawn(f"{launcher} {program}")
        self("from _socket import *\nimport _socket, os, select, time\n" + textwrap.dedent(prelude))

    def _ask(self, code: str) -> tuple[int, Any]:
        self.process.stdin.write(repr(textwrap.dedent(code)) + "\n")
        return ast.literal_eval(self.process.readline())

    def __call__(self, code: str) -> Any:
        """Returns the value of the last line, which must print as a literal."""
        error, value = self._ask(code)
        if error:
            raise OSError(error, os.strerror(error))
        return value

    def error(self, code: str) -> str | None:
        return ERRORS.get(self._ask(code)[0])

    def connect(self, set_up: str = "", to: str = traffic.PEER) -> socket.socket:
        """Makes `s` a connection, and returns its far end."""
        with traffic.listen(self.guest, address=to) as listener:
            self(f"s = socket()\n{set_up}\ns.connect({listener.getsockname()})")
            return listener.accept()[0]

    def bind(self, set_up: str = "") -> socket.socket:
        """Makes `s` a UDP socket, and returns one that it is connected to."""
        ours = traffic.GUEST, self.guest.unused_port()
        peer = traffic.datagram_socket(self.guest)
        peer.connect(ours)
        self(f"s = socket(AF_INET, SOCK_DGRAM)\n{set_up}\ns.bind({ours})")
        self(f"s.connect({peer.getsockname()})")
        return peer
