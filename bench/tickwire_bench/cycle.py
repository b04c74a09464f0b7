# SPDX-License-Identifier: MIT
"""The whole cycle of a TCP echo on the host's processor, beside lwIP and a floor."""

from . import on_host
from .report import Report, at_least, at_most

SUBJECTS = {"tickwire": "tickwire", "lwIP": "lwip", "floor": "floor"}
SIZES = (16, 128, 512, 1460)
JUDGED = 128
ROUNDS = 15
NOTE = (
    "From a frame in memory to its echo handed to the harness, with all deferred work done. "
    "tickwire runs through recv() and send() on a port in plain memory, and lwIP through its raw "
    "API. The floor only copies and sums. The client offers no TCP option but MSS. Instructions "
    "are counted by single steps. A time is the median of one run: the quickest of "
    f"{ROUNDS} taken in turns, since a busy neighbour can halve a virtual core's speed. "
    "They are from "
)


def _measure(size: int) -> dict[str, dict[str, float]]:
    def run_one(subject: str, how: str) -> float:
        return float(on_host.output(f"cycle-{SUBJECTS[subject]}", how, size))

    rounds = [{subject: run_one(subject, "time") for subject in SUBJECTS} for _ in range(ROUNDS)]
    return {
        "instructions": {subject: run_one(subject, "count") for subject in SUBJECTS},
        "nanoseconds": {s: min(times[s] for times in rounds) for s in SUBJECTS},
    }


def _speed(times: dict[str, float]) -> float:
    return times["lwIP"] / times["tickwire"]


def run() -> Report:
    found = {size: _measure(size) for size in SIZES}
    rows = [
        [
            f"{size:,} bytes, {unit}",
            *(f"{v:,.0f}" for v in values.values()),
            f"{_speed(values):.2f}",
        ]
        for size, units in found.items()
        for unit, values in units.items()
    ]
    return Report(
        title="The whole cycle of a TCP echo, on the host",
        note=f"{NOTE}{on_host.processor()}.",
        table=[["", *SUBJECTS, "lwIP / tickwire"], *rows],
        targets=[
            at_least("times as fast as lwIP", _speed(found[JUDGED]["nanoseconds"]), 4),
            at_most("instructions", found[JUDGED]["instructions"]["tickwire"], 1100),
        ],
        figures={str(size): figures for size, figures in found.items()},
    )
