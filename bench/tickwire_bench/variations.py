# SPDX-License-Identifier: MIT
"""The turnaround at other sizes, with the interrupt at once, and with busy polling."""

from .plot import Panel, histograms
from .probe import Server, measure_all
from .report import Report, Target
from .turnaround import UNIT

SIZES = (16, 512, 1460)
NOTE = (
    "Guest instructions, median / p99, for a blocking echo, counted as for the turnaround. "
    "Linux always has its interrupt at once. Where tickwire has it too, the driver runs first on "
    "the only processor, and copies the frame to the stack's backlog. With SO_BUSY_POLL the probe "
    "holds the interrupt back, so that only polling can find the frame."
)
POLLING = Server("tcp", False, ("--busy-poll",), prompt_interrupts=False)


def _sized(protocol: str, size: int) -> tuple[Server, Server]:
    options = ("--probe-size", str(size))
    return Server(protocol, True, vm_options=options), Server(protocol, False, vm_options=options)


def _interrupted(protocol: str) -> tuple[Server, Server]:
    return Server(protocol, True, prompt_interrupts=True), Server(protocol, False)


ROWS = {
    **{f"{p.upper()}, {size:,} bytes": _sized(p, size) for p in ("tcp", "udp") for size in SIZES},
    **{f"{p.upper()}, --probe-irq": _interrupted(p) for p in ("tcp", "udp")},
}


def run() -> Report:
    found = measure_all([POLLING, *(server for pair in ROWS.values() for server in pair)])
    pairs = {name: (found[ours], found[linux]) for name, (ours, linux) in ROWS.items()}
    polled = found[POLLING]
    panels = [Panel(n, {"tickwire": a.samples, "Linux": b.samples}) for n, (a, b) in pairs.items()]
    figures = {n: {"tickwire": a.figures(), "linux": b.figures()} for n, (a, b) in pairs.items()}
    return Report(
        title="Variations on the turnaround",
        note=NOTE,
        table=[
            ["", "tickwire", "Linux", "ratio"],
            *([n, str(a), str(b), f"{b.p50 / a.p50:.1f}"] for n, (a, b) in pairs.items()),
            ["TCP, SO_BUSY_POLL", "", str(polled), ""],
        ],
        targets=[
            Target("tickwire is ahead in every row", all(a.p50 < b.p50 for a, b in pairs.values())),
            Target(
                f"SO_BUSY_POLL needs no interrupt ({polled.hold_timeouts} echoes did)",
                not polled.hold_timeouts,
            ),
        ],
        figures={**figures, "TCP, SO_BUSY_POLL": {"linux": polled.figures()}},
        plots={"variations.svg": histograms(panels, UNIT)},
    )
