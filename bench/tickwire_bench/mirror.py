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
from dataclasses import asdict, dataclass
from pathlib import Path

from tickwire_vm import host

from . import native
from .report import Report, at_least, at_most

CONNECTIONS = 5000
ROUNDS = 5
OURS, THEIRS = "tickwire mirror", "tcpflow"


@dataclass(frozen=True)
class Cost:
    seconds: float
    user: float
    system: float
    kilobytes: float

    @property
    def cpu(self) -> float:
        return self.user + self.system


def generate(path: Path, connections: int) -> int:
    """Returns the number of bytes in the capture's streams."""
    command: list[host.Word] = [host.BUILD / "bench/streams", str(connections)]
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
    os.sync()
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


def _check_size(out: Path, connections: int, size: int) -> None:
    sizes = [path.stat().st_size for path in out.iterdir()]
    if (len(sizes), sum(sizes)) != (2 * connections, size):
        raise host.VmError(f"{out.name}: {sum(sizes)} bytes in {len(sizes)} files, not {size}")


def _median(costs: list[Cost]) -> Cost:
    columns = zip(*(asdict(cost).values() for cost in costs), strict=True)
    return Cost(*map(statistics.median, columns))


def _contest(work: Path, capture: Path, size: int) -> dict[str, Cost]:
    """Nothing is removed meanwhile: ext4 is slow to create files where some have just been."""
    costs: dict[str, list[Cost]] = {OURS: [], THEIRS: []}
    for turn in range(ROUNDS):
        for subject in costs:
            out = work / f"{subject} {turn}"
            costs[subject].append(_measure(subject, capture, out))
            _check_size(out, CONNECTIONS, size)
    if contents(work / f"{OURS} 0") != contents(work / f"{THEIRS} 0"):
        raise host.VmError("tickwire mirror and tcpflow wrote different streams")
    return {subject: _median(found) for subject, found in costs.items()}


def _row(name: str, megabytes: float, cost: Cost) -> list[str]:
    seconds = [f"{value:.2f}" for value in (cost.seconds, cost.cpu, cost.user, cost.system)]
    return [name, f"{megabytes:,.0f}", *seconds, f"{cost.kilobytes / 1024:.1f}"]


def run() -> Report:
    if missing := [tool for tool in ("tcpflow", "time") if not shutil.which(tool)]:
        raise host.VmError(f"there is no {missing[0]}: run `make deps`")
    with tempfile.TemporaryDirectory(dir=host.BUILD) as name:
        work = Path(name)
        capture = work / "streams.pcap"
        costs = _contest(work, capture, generate(capture, CONNECTIONS))
        megabytes = capture.stat().st_size / 1e6
        size = generate(capture, 10 * CONNECTIONS)
        tenfold = _measure(OURS, capture, work / "tenfold")
        _check_size(work / "tenfold", 10 * CONNECTIONS, size)
        last_row = _row(f"{OURS}, ten times", capture.stat().st_size / 1e6, tenfold)
    ours, theirs = costs[OURS], costs[THEIRS]
    heading = ["", "capture, MB", "elapsed, s", "CPU, s", "user", "system", "peak, MiB"]
    return Report(
        title="Reassembly into files, on the host",
        note=f"Medians of {ROUNDS} alternating runs over {CONNECTIONS:,} connections, 256 at a "
        "time, with late and repeated segments. Both wrote the same bytes to the same file "
        f"system; only tickwire verifies checksums. They are from {native.processor()}.",
        table=[heading, *(_row(key, megabytes, cost) for key, cost in costs.items()), last_row],
        targets=[
            at_least("times as fast as tcpflow, elapsed", theirs.seconds / ours.seconds, 2),
            at_least("times as fast as tcpflow, in CPU time", theirs.cpu / ours.cpu, 2),
            at_most("growth of memory at ten times", tenfold.kilobytes / ours.kilobytes, 1.1),
        ],
        figures={key: asdict(cost) for key, cost in (costs | {"tenfold": tenfold}).items()},
    )
