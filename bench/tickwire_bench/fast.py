# SPDX-License-Identifier: MIT
"""FAST decoding on the host's processor, beside OpenFAST and the fastlib crate."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tickwire_vm import host

from . import fast_rivals, on_host
from .report import Report, Target, at_least, at_most

DATA = host.CHECKOUT.parent / "shared/data/fast"
RIVALS = {"OpenFAST": fast_rivals.openfast, "fastlib": fast_rivals.fastlib}
ROUNDS = 2
SECONDS = 3  # of passes in each round, which is ample for Java's compiler
# A trade of template 3201 with its index, channel, security, time, price and quantity.
TRADE = bytes.fromhex("5f c0 19 81 81 81 36 30 30 30 30 b0 04 37 50 a1 00 60 b9 06 0d a1")
TRADES = 500_000
NOTE = (
    "Nanoseconds of the decoding thread's CPU time for each message, in the quickest pass over a "
    f"stream in memory out of {ROUNDS * SECONDS} seconds of passes. Each decoder visits every "
    "value and prints none, and all must agree on the values' count and sum. They are from "
)

Commands = dict[str, list[host.Word]]


@dataclass(frozen=True)
class Stream:
    templates: str
    data: str
    skip: int
    reset: str


STREAMS = {
    "MOEX increments": Stream("moex/templates.xml", "moex/increment_a.dat", 0, "120"),
    "MOEX snapshots": Stream("moex/templates.xml", "moex/snapshot.dat", 0, "120"),
    "mFAST complex30000": Stream("mfast/example.xml", "mfast/complex30000.dat", 4, "message"),
}


def _for_fastlib(xml: str) -> str:
    """It loads an optional decimal's bare <default/> only if the exponent is called optional."""
    bare = r'(presence="optional">\s*<exponent)(>\s*<default/>)'
    return re.sub(bare, r'\1 presence="optional"\2', xml)


def _measure(commands: Commands, stream: Stream) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    tallies = {}
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as adapted:
        adapted.write(_for_fastlib((DATA / stream.templates).read_text()))
        adapted.flush()
        for name in [*commands] * ROUNDS:
            templates = adapted.name if name == "fastlib" else DATA / stream.templates
            arguments = [templates, DATA / stream.data, stream.skip, stream.reset, SECONDS]
            *tally, nanoseconds = host.run([*commands[name], *map(str, arguments)]).split()
            tallies[name] = tuple(tally)
            times[name].append(float(nanoseconds) / int(tally[0]))
    if len(set(tallies.values())) > 1:
        raise host.VmError(f"the decoders disagree on {stream.data}: {tallies}")
    return {name: min(found) for name, found in times.items()}


def _decoders(skipped: dict[str, str]) -> Commands:
    commands: Commands = {"tickwire": [host.BUILD / "bench/fast-tickwire"]}
    for name, prepare in RIVALS.items():
        try:
            commands[name] = prepare()
        except host.VmError as error:
            skipped[name] = " ".join(str(error).split())[:300]
    return commands


def _times(skipped: dict[str, str]) -> dict[str, dict[str, float]]:
    for name, stream in STREAMS.items():
        if not (DATA / stream.data).exists():
            skipped[name] = f"there is no {DATA / stream.data}"
    present = {name: stream for name, stream in STREAMS.items() if name not in skipped}
    commands = _decoders(skipped) if present else {}
    return {name: _measure(commands, stream) for name, stream in present.items()}


def _speed(times: dict[str, float]) -> float | None:
    others = [times[name] for name in RIVALS if name in times]
    return min(others) / times["tickwire"] if others else None


def peak_kilobytes(trades: int) -> int:
    """Of `tickwire fast`. wait4() would count the Python that it was forked from."""
    templates = host.CHECKOUT / "examples/shanghai.xml"
    command: list[host.Word] = [host.BUILD / "bin/tickwire", "fast", "--templates", templates, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        process.stdin.write(TRADE * trades)
        process.stdin.flush()
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    if process.returncode or not peak:
        raise host.VmError("tickwire fast failed")
    return int(peak[1])


def _row(name: str, times: dict[str, float]) -> list[str]:
    cells = [f"{times[who]:,.0f}" if who in times else "skipped" for who in ("tickwire", *RIVALS)]
    speed = _speed(times)
    return [name, *cells, f"{speed:.1f}" if speed else ""]


def run() -> Report:
    skipped: dict[str, str] = {}
    found = _times(skipped)
    # Where the libraries happen to be mapped moves the peak by some percent.
    peaks = {n: min(peak_kilobytes(n) for _ in range(5)) for n in (TRADES, 10 * TRADES)}
    targets: list[Target] = [
        at_least(f"{name}, times as fast as the faster other", speed, 2)
        for name, times in found.items()
        if (speed := _speed(times))
    ]
    growth = peaks[10 * TRADES] / peaks[TRADES]
    memory = " and ".join(f"{peak:,} KB for {count:,} trades" for count, peak in peaks.items())
    reasons = "".join(f" Skipped {name}: {reason}." for name, reason in skipped.items())
    return Report(
        title="FAST decoding, on the host",
        note=f"{NOTE}{on_host.processor()}. `tickwire fast` peaks at {memory}.{reasons}",
        table=[
            ["", "tickwire", *RIVALS, "faster other / tickwire"],
            *(_row(name, found.get(name, {})) for name in STREAMS),
        ],
        targets=[*targets, at_most("growth of memory at ten times the input", growth, 1.1)],
        figures={"nanoseconds": found, "peak_kilobytes": peaks, "skipped": skipped},
    )
