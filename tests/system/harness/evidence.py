# SPDX-License-Identifier: MIT
"""Who really did the work. A library that left every socket to Linux would move the same bytes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import wait_until
from .guest import Guest, Runner
from .process import Process

# As /proc/net/tcp has them: FIN_WAIT2, TIME_WAIT, CLOSE and LISTEN.
SILENT_STATES = {"05", "06", "07", "0A"}


class LinuxWatch:
    """Counts what the guest's own TCP and UDP do from now on. Make it before any connection."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        wait_until(lambda: far_end_is_silent(guest))
        self._start = self._counters()

    def moved(self) -> dict[str, int]:
        """Returns the counters that have changed, and by how much."""
        return self._changes("InSegs", "OutSegs", "InDatagrams", "OutDatagrams")

    def carried(self) -> dict[str, int]:
        """The same, with connections in place of segments.

        For a server that closes many: a segment that comes after the end of one is Linux's.
        """
        return self._changes("ActiveOpens", "PassiveOpens", "InDatagrams", "OutDatagrams")

    def _changes(self, *names: str) -> dict[str, int]:
        now = self._counters()
        return {name: change for name in names if (change := now[name] - self._start[name])}

    def _counters(self) -> dict[str, int]:
        snmp = self._guest.snmp()
        return snmp["Tcp"] | snmp["Udp"]


def far_end_is_silent(guest: Guest) -> bool:
    rows = guest.peer.run("cat /proc/net/tcp").stdout.splitlines()[1:]
    return all(row.split()[3] in SILENT_STATES for row in rows)


def stacks(guest: Guest, enter: str = "") -> list[dict[str, Any]]:
    """`enter` starts a command in another network namespace, whose stacks are then meant."""
    return json.loads(guest.run(f"{enter} tickwire stat --json").stdout)["stacks"]


def stack_of(guest: Guest, process: Process) -> dict[str, Any]:
    """The newest, since `tickwire run` first makes one as a trial."""
    own = [stack for stack in stacks(guest) if stack["pid"] == process.pid]
    assert own, f"no stack belongs to {process}"
    return max(own, key=lambda stack: stack["id"])


@contextmanager
def keeper_stopped(guest: Guest, process: Process) -> Iterator[None]:
    """The harness leaves keepers alone, and one that stayed stopped would never end."""
    keeper = stack_of(guest, process)["keeper_pid"]
    guest.run(f"kill -STOP {keeper}")
    yield
    guest.run(f"kill -CONT {keeper}")


def socket_of(guest: Guest, process: Process) -> dict[str, Any]:
    (only,) = stack_of(guest, process)["sockets"]
    return only


def connection_of(guest: Guest, process: Process) -> dict[str, Any]:
    """The `tcp` object of the only connection, whatever other sockets there are."""
    (only,) = (sock["tcp"] for sock in stack_of(guest, process)["sockets"] if "tcp" in sock)
    return only


def counters_of(guest: Guest, process: Process) -> dict[str, int]:
    return stack_of(guest, process)["counters"]


def wait_for_port(guest: Guest, port: int) -> None:
    """Waits until an accelerated socket has that local port."""
    wait_until(
        lambda: any(
            sock["local"].endswith(f":{port}")
            for stack in stacks(guest)
            for sock in stack["sockets"]
        )
    )


def wait_for_linux_port(runner: Runner, protocol: str, port: int) -> None:
    """Waits until a socket of Linux's own has that port, in a guest or at a far end."""
    tables = f"cat /proc/net/{protocol} /proc/net/{protocol}6"
    wait_until(lambda: f":{port:04X} " in runner.run(tables, check=False).stdout)
