# SPDX-License-Identifier: MIT
"""What the module says about native contexts, and changes that leave them on the main ring."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .guest import Guest
from .process import Process

DRIVER = "/sys/bus/pci/drivers/tickwire"


def leases(guest: Guest) -> list[dict[str, Any]]:
    return json.loads(guest.run("tickwire stat --json").stdout)["leases"]


def driver_counters(guest: Guest) -> dict[str, int]:
    lines = guest.run("ethtool -S tw1").stdout.splitlines()[1:]
    return {name.strip(): int(value) for name, value in (line.split(":") for line in lines)}


def share_of(port: int, shares: int) -> int:
    """As docs/scaling.md gives it."""
    return port * 49 % 256 * shares // 256


def hog(guest: Guest, what: str) -> tuple[Process, int]:
    """Takes all of port 1's free `rings` or `rules`, or its `hashing`, and returns how many."""
    process = guest.spawn("lease-actor")
    process.stdin.write(f"hog {what}\n")
    return process, int(process.readline())


@contextmanager
def unbound(guest: Guest) -> Iterator[None]:
    """Afterwards the driver probes the card afresh, and reads its switches again."""
    device = guest.run("readlink /sys/class/net/tw1/device").stdout.split("/")[-1]
    guest.run(f"tee {DRIVER}/unbind", device)
    yield
    guest.run(f"tee {DRIVER}/bind", device)
    guest.load_driver()
