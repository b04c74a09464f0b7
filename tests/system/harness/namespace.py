# SPDX-License-Identifier: MIT
"""The host's Linux in a network namespace of a test's own, with no guest, card or module."""

import itertools
from typing import Any

from tickwire_vm import far_end

from .guest import Peer, Runner
from .process import Command, Process


class Namespace(Peer):
    """Raises VmError, with the cause, on a host that has no namespaces or taps to give."""

    def __init__(self) -> None:
        far_end.check_prerequisites()
        super().__init__(far_end.FarEnd())
        self._ports = itertools.count(20000)
        try:
            self._end.connect([])
        except BaseException:
            self._end.close()
            raise

    def unused_port(self) -> int:
        return next(self._ports)

    def add_tap(self, name: str, address: str) -> None:
        """A persistent one, with Linux at `address`."""
        self.run(
            f"ip tuntap add {name} mode tap user 0 && ip address add {address}/24 dev {name} && "
            f"ip link set {name} addrgenmode none; ip link set {name} up"
        )

    def nest(self) -> "Nested":
        return Nested(self)

    def close(self) -> None:
        self.clean()
        self._end.close()


class Nested(Runner):
    """A second Linux host. `ip link set NAME netns PID` gives it an interface."""

    def __init__(self, outer: Namespace) -> None:
        self._outer = outer
        holder = outer.spawn("unshare --net sh -c 'echo ready; exec sleep infinity'")
        holder.expect("ready")
        self.pid = holder.pid

    def spawn(self, command: Command, **options: Any) -> Process:
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return self._outer.spawn(["nsenter", "--net", "--target", self.pid, *words], **options)
