# SPDX-License-Identifier: MIT
"""Checks the probe itself: 1,000 nops between recv and send must add 1,000."""

from tickwire_vm.host import BUILD

from .probe import Server, measure_all
from .report import Report, Target

NOPS = 1000
PROGRAM = BUILD / "tests/guest/nop-echo"
PLAIN = Server("tcp", True, ("plain",), PROGRAM)
PADDED = Server("tcp", True, ("padded",), PROGRAM)
NOTE = (
    "A sample is the path itself, plus the rest of the polling loop's turn in which the frame "
    "arrived, plus any timer tick. Both additions vary and neither is negative, so the least of "
    "the 2,000 samples is the path alone, and must differ exactly. The medians may differ by a "
    "few instructions more or less."
)


def run() -> Report:
    results = measure_all([PLAIN, PADDED])
    plain, padded = results[PLAIN], results[PADDED]
    added = padded.min - plain.min
    return Report(
        title="Calibration of the probe, in guest instructions",
        note=NOTE,
        table=[
            ["", "least", "median"],
            ["TCP echo on tickwire", f"{plain.min:,}", f"{plain.p50:,}"],
            [f"with {NOPS:,} nops", f"{padded.min:,}", f"{padded.p50:,}"],
            ["difference", f"{added:,}", f"{padded.p50 - plain.p50:,}"],
        ],
        targets=[Target(f"{NOPS:,} nops add {NOPS:,} to the least ({added:,})", added == NOPS)],
        figures={"plain": plain.figures(), "padded": padded.figures()},
    )
