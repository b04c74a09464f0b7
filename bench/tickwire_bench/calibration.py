# SPDX-License-Identifier: MIT
"""Checks the probe itself: 1,000 nops between recv and send must add 1,000."""

from collections import Counter

from tickwire_vm.host import BUILD

from .probe import Server, Turnaround, measure_all
from .report import Report, Target

NOPS = 1000
PROGRAM = BUILD / "tests/guest/nop-echo"
PLAIN = Server("tcp", True, ("plain",), PROGRAM)
PADDED = Server("tcp", True, ("padded",), PROGRAM)
COMMON = 10
NOTE = (
    "A sample is the path itself, plus the rest of the polling loop's turn in which the frame "
    "arrived, plus any timer tick. Both additions vary and neither is negative, so the least of "
    "the 2,000 samples is the path alone, and must differ exactly. Only a count that occurs "
    f"{COMMON} times or more is taken, since the path saves a store when a timer is nearly due. "
    "The medians may differ by a few instructions more or less."
)


def least(result: Turnaround) -> int:
    return min(sample for sample, times in Counter(result.samples).items() if times >= COMMON)


def run() -> Report:
    plain, padded = measure_all([PLAIN, PADDED]).values()
    added = least(padded) - least(plain)
    return Report(
        title="Calibration of the probe, in guest instructions",
        note=NOTE,
        table=[
            ["", "least", "median"],
            ["TCP echo on tickwire", f"{least(plain):,}", f"{plain.p50:,}"],
            [f"with {NOPS:,} nops", f"{least(padded):,}", f"{padded.p50:,}"],
            ["difference", f"{added:,}", f"{padded.p50 - plain.p50:,}"],
        ],
        targets=[Target(f"{NOPS:,} nops add {NOPS:,} to the least ({added:,})", added == NOPS)],
        figures={"plain": plain.figures(), "padded": padded.figures(), "added": added},
    )
