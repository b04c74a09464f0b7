# SPDX-License-Identifier: MIT
"""A server that accepts and closes connections for a long time must not grow."""

import re

import pytest

from harness import TIMEOUT, scaled, wait_until
from harness.debug_kernel import COUNTS_OBJECTS
from harness.evidence import LinuxWatch, stack_of
from harness.traffic import GUEST, TWO_MACHINES

WARM_UP = scaled(120, 2400)
# For more connections at one moment than in the warm-up, and for the last pages of each chunk.
SLACK_KIB = 256
# For what the measuring leaves in the kernel's caches. A leak in one way of closing is far more.
SLACK_OBJECTS = 100


def kib(text, field):
    return int(re.search(rf"^{field}:\s+(\d+) kB", text, re.MULTILINE)[1])


def memory_of(guest, pid):
    """In KiB. The rest of a stack's mapping is of a fixed size."""
    wanted = "^RssAnon|^VmPTE|rw-s 00000000 .*tickwire"
    text = guest.run(["grep", "-EhA4", wanted, f"/proc/{pid}/status", f"/proc/{pid}/smaps"]).stdout
    return {"arena": kib(text, "Rss"), "own": kib(text, "RssAnon") + kib(text, "VmPTE")}


def kernel_objects(guest):
    """TIME-WAIT is Linux's, which bounds it. With slub_debug no caches are merged or per-CPU."""
    if not COUNTS_OBJECTS:
        return {}
    rows = map(str.split, guest.run("cat /proc/slabinfo").stdout.splitlines()[2:])
    return {name: int(active) for name, active, *_ in rows if name != "tw_sock_TCP"}


def growth(before, after, slack):
    return {name: now - before[name] for name, now in after.items() if now > before[name] + slack}


@pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))
def test_memory_stays_flat(guest, machine, network):
    count = scaled(600, 100_000 if machine == "6.1" else 6_000)
    linux, port = LinuxWatch(guest), guest.unused_port()
    network.sysctl(guest.peer, tcp_tw_reuse=1)
    server = guest.spawn(f"tickwire run crowd serve {port}")
    server.expect("listening")
    pids = {"server": server.pid, "keeper": stack_of(guest, server)["keeper_pid"]}

    def churn(connections):
        guest.peer.run(
            f"crowd churn {GUEST} {port} {connections}", timeout=TIMEOUT + connections / 50
        )
        wait_until(lambda: len(stack_of(guest, server)["sockets"]) == 1)
        return {
            f"{who}, {what}": size
            for who, pid in pids.items()
            for what, size in memory_of(guest, pid).items()
        }

    warm, objects = churn(WARM_UP), kernel_objects(guest)
    used = churn(count)
    print(f"KiB before and after {count} connections: {warm}, {used}")
    assert not growth(warm, used, SLACK_KIB)
    try:
        # The kernel frees much of it after a grace period.
        wait_until(lambda: not growth(objects, kernel_objects(guest), SLACK_OBJECTS), timeout=30)
    finally:
        print(f"more objects in the kernel: {growth(objects, kernel_objects(guest), 10)}")
    stack = stack_of(guest, server)
    assert stack["buffer_bytes"] == 0
    assert stack["counters"]["tcp_established"] == WARM_UP + count
    assert sum(linux.moved().values()) < stack["counters"]["tcp_segments_in"] / 10
