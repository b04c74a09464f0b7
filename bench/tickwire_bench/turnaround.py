# SPDX-License-Identifier: MIT
"""An echo server's turnaround on tickwire, beside Linux's on the same card and driver."""

from collections.abc import Mapping
from dataclasses import dataclass

from .probe import Server, Turnaround, measure_all
from .report import Report, Target

NOTE = (
    "Guest instructions, median / p99, from a 128-byte payload's arrival to the doorbell of its "
    "echo, on the emulated card and Linux 6.1. They leave out caches and PCIe, so they compare "
    "software paths and are not latencies."
)
QUOTED_NOTE = (
    "The quoted figures are not measured in this run: they are of the vendor's software 2.7.6, "
    "taken with the same method on an earlier emulator."
)


@dataclass(frozen=True)
class Row:
    protocol: str
    waiting: str
    options: tuple[str, ...]
    exasock: tuple[int, int] | None = None
    vendor_linux: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.protocol.upper()}, {self.waiting}"

    @property
    def tickwire(self) -> Server:
        return Server(self.protocol, True, self.options)

    @property
    def linux(self) -> Server:
        return Server(self.protocol, False, self.options)


TCP_TARGET = 1728
TCP_BLOCKING = Row("tcp", "blocking", (), (TCP_TARGET, 1809), (16452, 21583))
ROWS = (
    TCP_BLOCKING,
    Row("tcp", "epoll", ("--epoll",), exasock=(1974, 2024)),
    Row("tcp", "spinning", ("--spin",), vendor_linux=(13972, 20221)),
    Row("udp", "blocking", (), (1513, 1571), (14336, 19459)),
    Row("udp", "epoll", ("--epoll",), exasock=(1779, 1830)),
    Row("udp", "spinning", ("--spin",), vendor_linux=(11684, 17061)),
)
HEADING = ("", "tickwire", "Linux", "ratio", "exasock (quoted)", "vendor's Linux (quoted)")

Results = Mapping[Server, Turnaround]


def run() -> Report:
    results = measure_all(server for row in ROWS for server in (row.tickwire, row.linux))
    return Report(
        title="Turnaround of examples/echo-server",
        note=f"{NOTE} {QUOTED_NOTE}",
        table=[HEADING, *(_cells(row, results) for row in ROWS)],
        targets=_targets(results),
        figures={str(row): _figures(row, results) for row in ROWS},
    )


def _cells(row: Row, results: Results) -> list[str]:
    ours, linux = results[row.tickwire], results[row.linux]
    quoted = [f"{q[0]:,} / {q[1]:,}" if q else "" for q in (row.exasock, row.vendor_linux)]
    return [str(row), str(ours), str(linux), f"{linux.p50 / ours.p50:.1f}", *quoted]


def _figures(row: Row, results: Results) -> dict[str, object]:
    return {
        "tickwire": results[row.tickwire].figures(),
        "linux": results[row.linux].figures(),
        "quoted_p50_p99": {"exasock": row.exasock, "vendor_linux": row.vendor_linux},
    }


def _targets(results: Results) -> list[Target]:
    median = results[TCP_BLOCKING.tickwire].p50
    waits = sum(results[row.tickwire].hold_timeouts for row in ROWS)
    return [
        Target(f"{TCP_BLOCKING}: a median under {TCP_TARGET:,} ({median:,})", median < TCP_TARGET),
        Target(f"no echo on tickwire waits for the interrupt ({waits} did)", not waits),
    ]
