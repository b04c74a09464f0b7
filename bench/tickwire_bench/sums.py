# SPDX-License-Identifier: MIT
"""Checksums on the host's processor, beside plain C and memcpy."""

import json

from . import on_host
from .report import Report, at_least

SIZES = (64, 128, 256, 512, 1460, 4096, 9000)
JUDGED = "1460"
ROUTINES = {"sum": "checksum", "copy_sum": "copy with checksum"}
NOTE = (
    "Median nanoseconds a call, from and to unaligned buffers in the cache. Plain C is the "
    "portable code, which adds 64 bits at a time. From 256 bytes on, this processor gets "
)


def _ratio(times: dict[str, float], routine: str) -> float:
    return times[f"plain_{routine}"] / times[routine]


def _cells(times: dict[str, float], routine: str) -> list[str]:
    plain = times[f"plain_{routine}"]
    return [f"{times[routine]:.1f}", f"{plain:.1f}", f"{_ratio(times, routine):.1f}"]


def run() -> Report:
    found = json.loads(on_host.output("sums", *SIZES))
    sizes = found["nanoseconds"]
    rows = [
        [
            f"{int(size):,}",
            *_cells(times, "sum"),
            *_cells(times, "copy_sum"),
            f"{times['memcpy']:.1f}",
        ]
        for size, times in sizes.items()
    ]
    heading = ["bytes", "sum", "plain C", "ratio", "copy and sum", "plain C", "ratio", "memcpy"]
    return Report(
        title="Checksums, on the host",
        note=f"{NOTE}{found['code']}: {on_host.processor()}.",
        table=[heading, *rows],
        targets=[
            at_least(f"{name} of 1,460 bytes, times plain C", _ratio(sizes[JUDGED], routine), 3)
            for routine, name in ROUTINES.items()
        ],
        figures=found,
    )
