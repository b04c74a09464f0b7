# SPDX-License-Identifier: MIT
"""The native API in bulk on the host's processor, beside lwIP and Linux."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from . import on_host
from .report import Report, Target, at_least, at_most

Key = TypeVar("Key", bound=Hashable)
Figures = dict[str, float]

ROUNDS = 5
LEVELS = (1, 4, 16, 32, 64, 256)  # connections at a time
COUNTED_LEVELS = (1, 16)  # single steps are too slow for more
# Connections before any is measured, so that the client's ports have come round into TIME-WAIT.
WARM = {"tickwire": 150_000, "lwip": 20_000, "linux": 40_000}
FEW, MANY = 1000, 1_000_000
OFFLOADED = "tickwire, checksums offloaded"
PEERS = 256


@dataclass(frozen=True)
class Job:
    """One use of bench/bulk's programs."""

    subject: str
    work: str
    settings: Mapping[str, int] = field(default_factory=dict)

    def given(self, **settings: int) -> "Job":
        return Job(self.subject, self.work, {**self.settings, **settings})

    def run(self, how: str = "time") -> Figures:
        settings = (f"{name}={value}" for name, value in self.settings.items())
        return dict(json.loads(on_host.output(f"bulk-{self.subject}", how, self.work, *settings)))

    def count(self) -> Figures:
        """Single steps do not see into the kernel."""
        return {} if self.subject == "linux" else self.run("count")


def _connections(subject: str, **settings: int) -> Job:
    return Job(subject, "connections", {"warm": WARM[subject], **settings})


def _quickest(jobs: Mapping[Key, Job], rounds: int = ROUNDS) -> dict[Key, Figures]:
    """In turns, since a busy neighbour can halve a virtual core's speed."""
    runs = [{key: job.run() for key, job in jobs.items()} for _ in range(rounds)]
    return {key: max((run[key] for run in runs), key=lambda f: f["per_second"]) for key in jobs}


def _cell(figures: Figures, name: str, form: str = ",.0f") -> str:
    return format(figures[name], form) if name in figures else ""


def _note(text: str) -> str:
    return f"{text} docs/performance.md has the method. Rates are from {on_host.processor()}."


def connections() -> Report:
    jobs = {
        "tickwire": _connections("tickwire"),
        OFFLOADED: _connections("tickwire", offload=1),
        "lwIP": _connections("lwip"),
        "Linux": _connections("linux"),
    }
    rates = _quickest({(name, n): jobs[name].given(open=n) for name in jobs for n in LEVELS})
    found = {}
    for name, job in jobs.items():
        _, level = max((rates[name, n]["per_second"], n) for n in LEVELS)
        counts = (job.given(open=n).count() for n in COUNTED_LEVELS)
        counted = min(counts, key=lambda figures: figures.get("instructions", 0))
        found[name] = counted | rates[name, level] | {"open": level}
    lead = {name: found["tickwire"]["per_second"] / found[name]["per_second"] for name in jobs}
    rows = [
        [
            name,
            *(_cell(figures, column) for column in ("per_second", "open", "instructions")),
            _cell(figures, "frames", ".1f"),
            f"{lead[name]:.2f}" if name in ("lwIP", "Linux") else "",
        ]
        for name, figures in found.items()
    ]
    heading = ["", "A second", "At a time", "Instructions", "Frames", "tickwire's rate over it"]
    levels = {name: {n: rates[name, n]["per_second"] for n in LEVELS} for name in jobs}
    return Report(
        title="Connections on one core, on the host",
        note=_note(
            "Open, 1,024 bytes each way and close, with both ends on the one core. Each has its "
            f"best of {', '.join(map(str, LEVELS))} at a time."
        ),
        table=[heading, *rows],
        targets=[
            at_least("connections a second, times lwIP's", lead["lwIP"], 3),
            at_least("connections a second, times Linux's", lead["Linux"], 5),
        ],
        figures={"best": found, "per_second_by_level": levels},
    )


def datagrams() -> Report:
    works = ("echo", "receive", "send")
    subjects: dict[str, tuple[str, dict[str, int]]] = {
        "tickwire": ("tickwire", {}),
        f"tickwire, {PEERS} peers in turn": ("tickwire", {"peers": PEERS}),
        OFFLOADED: ("tickwire", {"offload": 1}),
        "lwIP": ("lwip", {}),
        "Linux": ("linux", {"warm": 10_000}),
    }
    jobs = {
        (name, work): Job(subject, work, settings)
        for name, (subject, settings) in subjects.items()
        for work in works
    }
    rates = _quickest(jobs, 3)
    found = {
        name: {work: jobs[name, work].count() | rates[name, work] for work in works}
        for name in subjects
    }

    def cells(figures: Figures) -> list[str]:
        return [_cell(figures, "instructions"), f"{figures['per_second'] / 1e6:.2f}"]

    heading = [text for work in works for text in (work.capitalize(), "M/s")]
    rows = [[name, *(c for work in works for c in cells(found[name][work]))] for name in found]
    judged = found["tickwire"]["echo"]["instructions"]
    return Report(
        title="64-byte UDP in bursts of 64, on the host",
        note=_note(
            "Instructions a packet, with the device's, and millions of packets a second. An echo "
            "is one packet in and one out."
        ),
        table=[["", *heading], *rows],
        targets=[at_most("instructions for an echo", judged, 150)],
        figures=found,
    )


def cores() -> Report:
    judged = {
        "tickwire, connections": _connections("tickwire"),
        "tickwire, UDP echoes": Job("tickwire", "echo"),
    }
    jobs = judged | {
        "Linux, connections": _connections("linux", open=16),
        "Linux, UDP echoes": Job("linux", "echo", {"warm": 10_000}),
        "Arithmetic, turns of a loop": Job("tickwire", "arithmetic"),
    }
    rates = _quickest({(name, n): jobs[name].given(threads=n) for name in jobs for n in (1, 2)})
    found = {name: [rates[name, n]["per_second"] for n in (1, 2)] for name in jobs}
    rows = [[name, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.2f}"] for name, (a, b) in found.items()]
    return Report(
        title="One core and two, on the host",
        note=_note(
            "Pinned threads of one process, each with contexts or sockets of its own. If the "
            "arithmetic does not double, the cores are siblings or busy."
        ),
        table=[["A second", "One core", "Two cores", "Ratio"], *rows],
        targets=[
            at_least(f"{name}: two cores over one", found[name][1] / found[name][0], 1.8)
            for name in judged
        ],
        figures=found,
    )


def idle() -> Report:
    jobs = {n: Job("tickwire", "idle", {"peers": n, "runs": 5, "ms": 300}) for n in (FEW, MANY)}
    found = _quickest(jobs, 3)
    for n, job in jobs.items():
        counted = job.count()
        found[n]["instructions"] = counted["instructions"]
        found[n]["nanoseconds"] = 1e9 / found[n]["per_second"]
    columns = ("bytes", "nanoseconds", "instructions")
    size = found[MANY]["bytes"]
    return Report(
        title="Idle connections in one context, on the host",
        note=_note(
            "Resident bytes a connection, and the cost of a 64-byte request, its echo and the ACK "
            "of that, on connections drawn at random from all."
        ),
        table=[
            ["Connections", "Bytes each", "A request, ns", "Instructions"],
            *([f"{n:,}", *(_cell(found[n], column) for column in columns)] for n in found),
        ],
        targets=[
            Target(f"bytes for each of {MANY:,}: under 1,024 ({size:,.0f})", size < 1024),
            at_most(
                f"a request's time among {MANY:,}, over that among {FEW:,}",
                found[MANY]["nanoseconds"] / found[FEW]["nanoseconds"],
                2,
            ),
        ],
        figures={str(n): figures for n, figures in found.items()},
    )
