# SPDX-License-Identifier: MIT
"""What changes when the tests run on the debug kernel, as under `make test-debug`."""

import dataclasses
import os
import re
from collections.abc import Sequence

from tickwire_vm import kernel
from tickwire_vm.console import TROUBLE
from tickwire_vm.options import Options

IN_USE = os.environ.get("TICKWIRE_DEBUG_KERNEL") == "1"
# Waits are so many times as long.
PATIENCE = 5 if IN_USE else 1
# KASAN holds freed objects back, so Linux's counts of them mean nothing. kmemleak stands in.
COUNTS_OBJECTS = not IN_USE

# kmemleak reports an object once it is five seconds old and two scans have found it unchanged.
# Lockdep and kmemleak both turn themselves off when they run out of room.
FIND_LEAKS = """set -e; cd /sys/kernel/debug
grep -q 'debug_locks: *1' /proc/lockdep_stats || echo 'lockdep has turned itself off'
echo scan >kmemleak; sleep 5; echo scan >kmemleak; cat kmemleak"""

# Part of one report: it cannot run on into another.
WITHIN = r"(?s:(?!\[ cut here \]|\bBUG\b|\] ={40}).)*?"
# docs/debug-kernel.md says why these are no fault of ours.
EXPECTED = re.compile(
    rf"^.*BUG: sleeping function .* at net/core/sock\.c.*\n.*in_atomic\(\): 0, irqs_disabled\(\): 0"
    rf"{WITHIN}RCU nest depth: 1,{WITHIN}rcu_read_lock.* at: iocb_bio_iopoll\+{WITHIN}</TASK>$"
    rf"|^.*\[ cut here \].*\n.*DMA-API: .*overlapping mappings"
    rf"{WITHIN}\] +tw_ulp_register\+{WITHIN}\[ end trace .*$",
    re.M,
)


def unexpected(trouble: str, expected: re.Pattern[str] = EXPECTED) -> str:
    """Returns all of it, unless every report in it is an expected one."""
    rest, count = expected.subn("", trouble)
    return "" if count and not TROUBLE.search(rest) else trouble


def options_for(stock: Options) -> Options:
    """KASAN takes an eighth of the memory and holds freed objects back. It outdoes slub_debug."""
    return dataclasses.replace(stock, kernel=kernel.DEBUG, memory=2048, slub_debug=False)


def one_of(machines: Sequence[str]) -> str:
    """They differ only in the IOMMU now, and one that has it checks more."""
    return max(machines, key=lambda name: (name.endswith("-iommu"), name))
