# SPDX-License-Identifier: MIT
"""Restarting a port and reloading the module leave Linux's own accounts as they were.

Slab objects and pages come and go by themselves, so those have a margin. Only the 100 rounds of
`make soak` are enough to show the loss of one small object a round.
"""

import re
from collections import Counter
from contextlib import suppress

import pytest

from harness import scaled, traffic, wait_until
from harness.actor import Actor
from harness.contexts import NativeServer
from harness.debug_kernel import COUNTS_OBJECTS
from harness.evidence import stacks
from harness.traffic import TWO_MACHINES

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

ROUNDS = scaled(2, 100)
SPARE_OBJECTS = 50
SPARE_KIB = 1536  # less than a ring
CACHES = re.compile(r"^(kmalloc-\S+|skbuff_\S+|TCP|UDP|sock_inode_cache|pid) +(\d+)", re.M)
ACCOUNTED = ("MemFree", "Buffers", "Cached", "AnonPages", "Slab", "PageTables", "KernelStack")
SNAPSHOT = (
    "cat /proc/slabinfo /proc/meminfo /proc/zoneinfo /proc/vmallocinfo /proc/iomem /proc/interrupts"
    "; echo /sys/class/ptp/* /sys/bus/i2c/devices/* /sys/class/net/* /sys/class/misc/*"
)


def accounts(guest):
    """Returns what must be just as it was, and what has a margin."""
    text = guest.run(SNAPSHOT).stdout
    exact = Counter(re.findall(r"/sys/\S+|: tickwire$| tickwire$", text, re.M))
    exact["mappings"] = len(re.findall(r"^0x.*(?:\[tickwire\]|ioremap$| user)", text, re.M))
    memory = {name: int(size) for name, size in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}
    in_cpus_lists = 4 * sum(map(int, re.findall(r"^ +count: +(\d+)", text, re.M)))
    loose = {name: int(count) for name, count in CACHES.findall(text)}
    loose["KiB"] = memory["MemTotal"] - sum(memory[name] for name in ACCOUNTED) - in_cpus_lists
    return exact, loose if COUNTS_OBJECTS else {}


class Ledger:
    def __init__(self, guest):
        self._guest = guest
        self._exact, self._loose = accounts(guest)

    def leaks(self):
        exact, loose = accounts(self._guest)
        grown = {name: count - self._loose.get(name, 0) for name, count in loose.items()}
        print({name: more for name, more in grown.items() if more})
        return dict((exact - self._exact) + (self._exact - exact)) | {
            name: more
            for name, more in grown.items()
            if more > (SPARE_KIB if name == "KiB" else SPARE_OBJECTS)
        }

    def assert_balanced(self):
        """Much is freed only after a grace period."""
        with suppress(TimeoutError):
            wait_until(lambda: not self.leaks(), 20)
            return
        assert self.leaks() == {}


def test_down_and_up_under_live_users(guest):
    wait_until(lambda: not stacks(guest))
    actor, server = Actor(guest), NativeServer(guest)
    connection = actor.connected()

    def restart(times):
        for _ in range(times):
            guest.run("ip link set tw1 down && ip link set tw1 up")
        traffic.resolve_neighbours(guest)
        actor.talk(*connection)
        server.check()

    restart(1)
    ledger = Ledger(guest)
    restart(ROUNDS)
    ledger.assert_balanced()


def test_loading_and_unloading(guest):
    def unload():
        wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0)

    def use():
        actor, server = Actor(guest), NativeServer(guest)
        fd, peer = actor.connected()
        actor.talk(fd, peer)
        server.check()
        peer.close()
        actor.process.finish()
        server.process.kill()

    use()
    unload()
    ledger = Ledger(guest)
    for number in range(1, ROUNDS + 1):
        guest.load_driver()
        if number % 10 == 0:
            use()
        unload()
    ledger.assert_balanced()
    guest.load_driver()
    held = ledger.leaks().keys()
    assert held >= {"mappings", ": tickwire", "/sys/class/net/tw1"}
    assert "KiB" in held or not COUNTS_OBJECTS
