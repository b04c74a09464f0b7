# SPDX-License-Identifier: MIT
"""What idle connections cost in memory and processor time, on tickwire beside Linux."""

import re
import time
from dataclasses import asdict, dataclass

from tickwire_vm import host
from tickwire_vm.agent import Agent
from tickwire_vm.far_end import CABLES
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

from .commands import STACKS, TIMEOUT, linux_counters, output, start
from .contest import booted
from .report import Report, Target

CONNECTIONS = 10_000
MOST_BYTES = 8192
MOST_PERCENT = 1
IDLE_SECONDS = 10
# For delayed ACKs, and for what the kernel frees after a grace period.
SETTLE_SECONDS = 6
TICK_MS = 100
PORT = 7000
PAGE_BYTES = 4096
CROWD = str(host.BUILD / "tests/guest/crowd")
NOTE = (
    f"An epoll server has accepted {CONNECTIONS:,} connections and echoed a message on each. "
    "Memory is all that the guest has lost since before the server started, the kernel's and the "
    "keeper's too, apart from cached files. Processor time is that of the server and any keeper "
    f"over {IDLE_SECONDS} s. The processor is emulated, so a real one would need less."
)


@dataclass(frozen=True)
class Footprint:
    bytes_at_start: int
    bytes_each: int
    slab_bytes_each: int
    asleep_percent: float
    ticking_percent: float


@dataclass(frozen=True)
class Memory:
    used: int
    slab: int


def _memory(agent: Agent) -> Memory:
    time.sleep(SETTLE_SECONDS)
    text = output(agent, ["cat", "/proc/meminfo", "/proc/zoneinfo"])
    size = {name: int(kib) * 1024 for name, kib in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}
    # MemFree leaves out the free pages that each processor keeps at hand.
    at_hand = sum(map(int, re.findall(r"^ +count: +(\d+)", text, re.M))) * PAGE_BYTES
    files = size["Cached"] - size["Shmem"]
    return Memory(size["MemTotal"] - size["MemFree"] - at_hand - files, size["Slab"])


def _idle_percent(agent: Agent, processes: int) -> float:
    pids = output(agent, ["pgrep", "^(crowd|tickwire-keeper)$"]).split()
    if len(pids) != processes:
        raise host.VmError(f"{len(pids)} servers and keepers are running, and not {processes}")
    read = f"cut -d' ' -f1 /proc/uptime {' '.join(f'/proc/{pid}/schedstat' for pid in pids)}"
    figures = output(agent, ["sh", "-c", f"{read}; sleep {IDLE_SECONDS}; {read}"]).split()
    before, after = figures[: len(pids) + 1], figures[len(pids) + 1 :]
    seconds, *nanoseconds = (float(b) - float(a) for a, b in zip(before, after, strict=True))
    return 100 * sum(nanoseconds) / 1e9 / seconds


def _measure(stack: str, machine: Machine) -> Footprint:
    guest, far_end = machine.agent, machine.far_ends[1].agent
    processes = 2 if stack == "tickwire" else 1

    # The first server also brings every file that the second needs into the cache.
    start(guest, [*STACKS[stack], CROWD, "serve", str(PORT + 1), str(TICK_MS)], "listening")
    hold = [CROWD, "hold", CABLES[1].guest_address]
    start(far_end, [*hold, str(PORT + 1), "1"], "done")
    time.sleep(1)
    ticking = _idle_percent(guest, processes)
    far_end.sweep(TIMEOUT)
    guest.sweep(TIMEOUT)

    empty = _memory(guest)
    start(guest, [*STACKS[stack], CROWD, "serve", str(PORT)], "listening")
    started = _memory(guest)
    start(far_end, [*hold, str(PORT), str(CONNECTIONS)], "done")
    full = _memory(guest)
    if linux_counters(guest)["Tcp"]["CurrEstab"] != (CONNECTIONS if stack == "Linux" else 0):
        raise host.VmError(f"connections that were meant for {stack} took the other stack")
    return Footprint(
        bytes_at_start=started.used - empty.used,
        bytes_each=round((full.used - empty.used) / CONNECTIONS),
        slab_bytes_each=round((full.slab - empty.slab) / CONNECTIONS),
        asleep_percent=_idle_percent(guest, processes),
        ticking_percent=ticking,
    )


def _boot_and_measure(stack: str) -> Footprint:
    """A boot each, so that neither can use what the other has left in the kernel's caches."""
    host.progress(f"footprint on {stack}")
    with booted(Options(cpus=2)) as contest:
        return _measure(stack, contest.machine)


def _targets(ours: Footprint) -> list[Target]:
    worst = max(ours.asleep_percent, ours.ticking_percent)
    return [
        Target(
            f"an idle connection costs under {MOST_BYTES:,} bytes ({ours.bytes_each:,})",
            ours.bytes_each < MOST_BYTES,
        ),
        Target(
            f"an idle program and its keeper use under {MOST_PERCENT}% of a core ({worst:.2f}%)",
            worst < MOST_PERCENT,
        ),
    ]


def run() -> Report:
    results = {stack: _boot_and_measure(stack) for stack in STACKS}
    both = results.values()
    return Report(
        title="The footprint of an idle server",
        note=NOTE,
        table=[
            ["", *STACKS],
            ["KiB with no connection", *(f"{r.bytes_at_start // 1024:,}" for r in both)],
            ["bytes a connection, with its share of that", *(f"{r.bytes_each:,}" for r in both)],
            ["of which in the kernel's slab", *(f"{r.slab_bytes_each:,}" for r in both)],
            ["% of a core, asleep", *(f"{r.asleep_percent:.2f}" for r in both)],
            [
                f"% of a core, with one connection and a {TICK_MS} ms timer",
                *(f"{r.ticking_percent:.2f}" for r in both),
            ],
        ],
        targets=_targets(results["tickwire"]),
        figures={stack: asdict(result) for stack, result in results.items()},
    )
