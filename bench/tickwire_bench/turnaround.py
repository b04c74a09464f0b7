# SPDX-License-Identifier: MIT
"""An echo server's turnaround on tickwire, beside Linux's on the same card and driver."""

from collections.abc import Mapping
from dataclasses import dataclass

from tickwire_vm import host

from .plot import Panel, histograms
from .probe import Server, Turnaround, measure_all
from .report import Report, Target, at_most

UNIT = "Guest instructions from a payload's arrival to the doorbell of its echo (emulated card)"
METHOD = (
    "Guest instructions, median / p99, from a 128-byte payload's arrival to the doorbell of its "
    "echo, on the emulated card and Linux 6.1. They leave out caches and PCIe, so they compare "
    "software paths and are not latencies."
)
QUOTED = (
    "The quoted figures are not measured in this run: they are of the vendor's software 2.7.6, "
    "taken with the same method on an earlier emulator."
)


@dataclass(frozen=True)
class Row:
    name: str
    protocol: str
    options: tuple[str, ...] = ()
    vm_options: tuple[str, ...] = ()
    exasock: tuple[int, int] | None = None
    vendor_linux: tuple[int, int] | None = None

    def on(self, *, bypass: bool) -> Server:
        return Server(self.protocol, bypass, self.options, vm_options=self.vm_options)


VENDOR_TCP = (16452, 21583)
TCP = Row("TCP, blocking", "tcp", exasock=(1728, 1809), vendor_linux=VENDOR_TCP)
EPOLL = Row("TCP, epoll", "tcp", ("--epoll",), exasock=(1974, 2024))
CROWDED = Row("TCP, epoll, 1,000 idle", "tcp", ("--epoll",), ("--probe-idle", "1000"))
SPINNING = Row("TCP, spinning", "tcp", ("--spin",), vendor_linux=(13972, 20221))
UDP = Row("UDP, blocking", "udp", exasock=(1513, 1571), vendor_linux=(14336, 19459))
ROWS = (
    TCP,
    EPOLL,
    CROWDED,
    SPINNING,
    UDP,
    Row("UDP, epoll", "udp", ("--epoll",), exasock=(1779, 1830)),
    Row("UDP, spinning", "udp", ("--spin",), vendor_linux=(11684, 17061)),
)
NATIVE = Server("tcp", True, ("tw1",), host.BUILD / "bench/native-spin", native=True)
HEADING = ("", "tickwire", "Linux", "ratio", "exasock (quoted)", "vendor's Linux (quoted)")

Results = Mapping[Row, Turnaround]


def run() -> Report:
    found = measure_all(row.on(bypass=bypass) for row in ROWS for bypass in (True, False))
    ours = {row: found[row.on(bypass=True)] for row in ROWS}
    linux = {row: found[row.on(bypass=False)] for row in ROWS}
    panels = {row: _panel(row, ours[row], linux[row]) for row in ROWS}
    return Report(
        title="Turnaround of examples/echo-server",
        note=f"{METHOD} {QUOTED}",
        table=[HEADING, *(_cells(row, ours[row], linux[row]) for row in ROWS)],
        targets=_targets(ours, linux),
        figures={row.name: _figures(row, ours[row], linux[row]) for row in ROWS},
        plots={
            "turnaround.svg": histograms(list(panels.values()), UNIT),
            "headline.svg": histograms([panels[TCP], panels[UDP]], UNIT),
        },
    )


def run_native() -> Report:
    servers = {
        "The native API": NATIVE,
        "tickwire run, spinning": SPINNING.on(bypass=True),
        "Linux, spinning": SPINNING.on(bypass=False),
    }
    found = measure_all(servers.values())
    return Report(
        title="Turnaround of a TCP echo on the native API",
        note=METHOD,
        table=[("", "Instructions"), *((name, str(found[s])) for name, s in servers.items())],
        targets=[at_most("the native API, median", found[NATIVE].p50, 550)],
        figures={name: found[server].figures() for name, server in servers.items()},
    )


def _panel(row: Row, ours: Turnaround, linux: Turnaround) -> Panel:
    marks = {"exasock (quoted)": row.exasock[0]} if row.exasock else {}
    return Panel(row.name, {"tickwire": ours.samples, "Linux": linux.samples}, marks)


def _cells(row: Row, ours: Turnaround, linux: Turnaround) -> list[str]:
    quoted = [f"{q[0]:,} / {q[1]:,}" if q else "" for q in (row.exasock, row.vendor_linux)]
    return [row.name, str(ours), str(linux), f"{linux.p50 / ours.p50:.1f}", *quoted]


def _figures(row: Row, ours: Turnaround, linux: Turnaround) -> dict[str, object]:
    return {
        "tickwire": ours.figures(),
        "linux": linux.figures(),
        "quoted_p50_p99": {"exasock": row.exasock, "vendor_linux": row.vendor_linux},
    }


def _targets(ours: Results, linux: Results) -> list[Target]:
    waits = sum(result.hold_timeouts for result in ours.values())
    return [
        at_most(f"{TCP.name}, median", ours[TCP].p50, 700),
        at_most(f"{TCP.name}, p99 over median", ours[TCP].p99 / ours[TCP].p50, 1.15),
        at_most(f"{EPOLL.name}, median", ours[EPOLL].p50, 900),
        at_most(f"{CROWDED.name}, over none", ours[CROWDED].p50 / ours[EPOLL].p50, 1.1),
        at_most(f"{UDP.name}, median", ours[UDP].p50, 600),
        at_most(f"{TCP.name}, Linux on our driver", linux[TCP].p50, VENDOR_TCP[0]),
        Target(f"no echo on tickwire waits for the interrupt ({waits} did)", not waits),
    ]
