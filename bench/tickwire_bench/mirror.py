# SPDX-License-Identifier: MIT
"""`tickwire mirror --out` beside tcpflow, on a generated capture."""

import hashlib
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from tickwire_vm import host

from . import on_host
from .report import Report, at_least, at_most

ROUNDS = 7
OURS, THEIRS = "tickwire mirror", "tcpflow"


@dataclass(frozen=True)
class Shape:
    connections: int
    most_segments: int


SHORT = Shape(5000, 100)
SHAPES = {"short streams": SHORT, "long streams": Shape(256, 2000)}
TENFOLD = Shape(10 * SHORT.connections, SHORT.most_segments)


@dataclass(frozen=True)
class Cost:
    seconds: float
    user: float
    system: float
    kilobytes: float

    @property
    def cpu(self) -> float:
        return self.user + self.system


def generate(path: Path, shape: Shape) -> int:
    """Returns the number of bytes in the capture's streams."""
    command: list[host.Word] = [host.BUILD / "bench/mirror-capture", *map(str, astuple(shape))]
    with path.open("wb") as capture:
        done = subprocess.run(command, stdout=capture, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        raise host.VmError(f"cannot write {path}: is the disk full?")
    return int(done.stderr)


def command_of(subject: str, capture: Path, out: Path) -> list[host.Word]:
    if subject == OURS:
        return [host.BUILD / "bin/tickwire", "mirror", "--pcap", capture, "--out", out]
    # Its quickest: no report, no warnings, and a descriptor for each stream that is open.
    return ["tcpflow", "-q", "-S", "enable_report=NO", "-f", "1000", "-r", capture, "-o", out]


def _measure(subject: str, capture: Path, out: Path) -> Cost:
    """Through time(1), since wait4() would count the memory of the Python that forked it."""
    report = capture.with_suffix(".time")
    out.mkdir()
    start = time.perf_counter()
    host.run(["time", "-f", "%U %S %M", "-o", report, *command_of(subject, capture, out)])
    return Cost(time.perf_counter() - start, *map(float, report.read_text().split()))


def contents(directory: Path) -> dict[tuple[int, ...], tuple[int, bytes]]:
    """Each file's size and digest, by the numbers in its name, which tcpflow pads."""
    return {
        tuple(map(int, re.findall(r"\d+", path.name))): (
            path.stat().st_size,
            hashlib.sha256(path.read_bytes()).digest(),
        )
        for path in directory.iterdir()
    }


def _check_and_empty(out: Path, shape: Shape, size: int) -> None:
    """The files stay, because ext4 is slow to create files where some have just been removed."""
    sizes = [path.stat().st_size for path in out.iterdir()]
    if (len(sizes), sum(sizes)) != (2 * shape.connections, size):
        raise host.VmError(f"{out.name}: {sum(sizes)} bytes in {len(sizes)} files, not {size}")
    for path in out.iterdir():
        os.truncate(path, 0)


def _median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def _contest(capture: Path, shape: Shape) -> dict[str, Cost]:
    size = generate(capture, shape)
    os.sync()
    costs: dict[str, list[Cost]] = {OURS: [], THEIRS: []}
    written = {}
    for turn in range(ROUNDS):
        for subject in costs:
            out = capture.with_name(f"{capture.name}, {subject} {turn}")
            costs[subject].append(_measure(subject, capture, out))
            if not turn:
                written[subject] = contents(out)
            _check_and_empty(out, shape, size)
    if written[OURS] != written[THEIRS]:
        raise host.VmError("tickwire mirror and tcpflow wrote different streams")
    return {subject: _median(found) for subject, found in costs.items()}


def _tenfold(capture: Path) -> Cost:
    size, out = generate(capture, TENFOLD), capture.with_suffix(".out")
    cost = _measure(OURS, capture, out)
    _check_and_empty(out, TENFOLD, size)
    return cost


def _row(capture: Path, subject: str, cost: Cost) -> list[str]:
    seconds = [f"{value:.2f}" for value in (cost.seconds, cost.cpu, cost.user, cost.system)]
    megabytes = f"{capture.stat().st_size / 1e6:,.0f}"
    return [f"{capture.name}: {subject}", megabytes, *seconds, f"{cost.kilobytes / 1024:.1f}"]


def run() -> Report:
    if missing := [tool for tool in ("tcpflow", "time") if not shutil.which(tool)]:
        raise host.VmError(f"there is no {missing[0]}: run `make deps`")
    with tempfile.TemporaryDirectory(dir=host.BUILD) as work:
        costs = {name: _contest(Path(work, name), shape) for name, shape in SHAPES.items()}
        costs["ten times"] = {OURS: _tenfold(Path(work, "ten times"))}
        rows = [_row(Path(work, name), *each) for name in costs for each in costs[name].items()]
    speeds = {name: costs[name][THEIRS].seconds / costs[name][OURS].seconds for name in SHAPES}
    growth = costs["ten times"][OURS].kilobytes / costs["short streams"][OURS].kilobytes
    return Report(
        title="Reassembly into files, on the host",
        note=f"Medians of {ROUNDS} alternating runs. 256 connections are open at a time, with late "
        "and repeated segments. Both wrote the same bytes to the same file system. Only tickwire "
        "verifies checksums, and it writes from a second thread, so it needs two free cores. The "
        f"load average is {os.getloadavg()[0]:.1f}, on {on_host.processor()}.",
        table=[["", "MB", "elapsed, s", "CPU, s", "user", "system", "peak, MiB"], *rows],
        targets=[
            *(at_least(f"{name}, times as fast as tcpflow", speeds[name], 2) for name in SHAPES),
            at_most("memory at ten times the bytes and connections, as a multiple", growth, 1.1),
        ],
        figures={name: {key: asdict(costs[name][key]) for key in costs[name]} for name in costs},
    )
