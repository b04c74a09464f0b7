# SPDX-License-Identifier: MIT
"""What reading over NVMe/TCP costs the initiator, with the offload off and on."""

import hashlib
import random
import re
import statistics
import time
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import PurePath

from tickwire_nvme import initiator
from tickwire_nvme.target import Read, Target, answer_whole
from tickwire_vm import host
from tickwire_vm.card import Card
from tickwire_vm.far_end import CABLES
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

from .commands import linux_counters, output
from .contest import booted
from .report import Report, at_least

MIB = 1 << 20
# It repeats, so that the target has its digests at hand.
PERIOD, PERIODS = 2 * MIB, 40
CHECKED_BYTES = 4 * MIB
READ_BYTES = 128 << 10
DEPTH = 8
WARM_UP_READS = 64
COUNTED_READS = 512
ALL_READS = WARM_UP_READS + COUNTED_READS + DEPTH
# By the fraction of frames lost. A run with loss is slow, and has no target.
ROUNDS = {0: 3, 0.003: 1, 0.01: 1}
LEAST_SAVED_PERCENT = 25
# For the guest to go idle after its last command.
SETTLE_SECONDS = 0.02
NOTE = (
    f"For each MiB that fio reads, {READ_BYTES >> 10}k at a time at depth {DEPTH}, with both "
    f"digests, from the scripted target. A run is {COUNTED_READS * READ_BYTES // MIB} MiB, and "
    f"with no loss a figure is the median of {ROUNDS[0]}. Frames are lost both ways. Bytes copied "
    "are the driver's, out of the ring, and nvme-tcp's. With the offload off, instructions and "
    "packets are those of a queue that was never attached to it. A packet's size includes the "
    "headers of its frames."
)


@dataclass(frozen=True)
class Disk:
    target: Target
    path: str


@dataclass(frozen=True)
class Cost:
    """For each MiB, but for the size of a packet."""

    copied: float
    hashed: float
    instructions: float
    packet_bytes: float


ROWS = {
    "copied": "bytes copied",
    "hashed": "bytes hashed",
    "instructions": "instructions",
    "packet_bytes": "mean packet after GRO",
}


class Meter:
    """A script that counts the instructions of COUNTED_READS, without fio's start and end.

    At both ends it lets the queue fill up, so that the guest is idle and no read is half done.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._answered = 0
        self._held: list[Read] = []
        self._counts: list[int] = []

    def __call__(self, read: Read) -> None:
        self._held.append(read)
        if self._answered in (WARM_UP_READS, WARM_UP_READS + COUNTED_READS):
            if len(self._held) < DEPTH:
                return
            time.sleep(SETTLE_SECONDS)
            self._counts.append(self._card.get("instructions"))
        while self._held:
            answer_whole(self._held.pop(0))
            self._answered += 1

    def instructions(self) -> int:
        if self._answered != ALL_READS:
            raise host.VmError(f"fio's {ALL_READS} reads took {self._answered} commands")
        return self._counts[1] - self._counts[0]


@cache
def _contents() -> bytes:
    return random.Random(0).randbytes(PERIOD) * PERIODS


def _shell(machine: Machine, script: str) -> str:
    return output(machine.agent, ["sh", "-c", script])


def _connect(machine: Machine, targets: ExitStack, *, attached: bool) -> Disk:
    listener = machine.far_ends[1].socket()
    listener.bind((CABLES[1].address, 0))
    target = targets.enter_context(closing(Target(listener, _contents())))
    path = _shell(machine, initiator.connect(target, initiator.DIGESTS, attached=attached)).strip()
    # As for a disk with several queues. Each read is then one command.
    settings = f"/sys/block/{PurePath(path).name}/queue"
    _shell(machine, f"echo none >{settings}/scheduler && echo 2 >{settings}/nomerges")
    return Disk(target, path)


def _counters(machine: Machine) -> dict[str, int]:
    statistic = f"/sys/class/net/{initiator.PORT}/statistics/rx_bytes"
    received, rest = _shell(machine, f"cat {statistic}; {initiator.COUNTERS}").split("\n", 1)
    # Linux's TCP counts what GRO has merged as one segment.
    merged = linux_counters(machine.agent)["Tcp"]["InSegs"]
    return initiator.counters(rest) | {"received": int(received), "merged": merged}


def _fio(disk: Disk) -> list[str]:
    job = f"--rw=read --direct=1 --ioengine=libaio --bs={READ_BYTES} --iodepth={DEPTH}"
    # So that it spends nothing on statistics.
    quiet = "--gtod_reduce=1 --disk_util=0 --eta=never"
    words = f"--filename={disk.path} --size={ALL_READS * READ_BYTES} {job} {quiet}"
    return ["fio", "--name=nvme", "--readonly", "--thread", *words.split()]


def _measure(machine: Machine, disk: Disk) -> Cost:
    disk.target.script = meter = Meter(machine.card)
    before = _counters(machine)
    output(machine.agent, _fio(disk))
    moved = {name: value - before[name] for name, value in _counters(machine).items()}
    disk.target.script = answer_whole
    mebibytes = ALL_READS * READ_BYTES / MIB
    return Cost(
        copied=(moved["received"] - moved["bytes"] + moved["copied_bytes"]) / mebibytes,
        hashed=moved["hashed_bytes"] / mebibytes,
        instructions=meter.instructions() / (COUNTED_READS * READ_BYTES / MIB),
        packet_bytes=moved["received"] / moved["merged"],
    )


def _check_contents(machine: Machine, disk: Disk) -> None:
    read = f"dd if={disk.path} bs={READ_BYTES} count={CHECKED_BYTES} iflag=direct,count_bytes"
    due = hashlib.md5(_contents()[:CHECKED_BYTES]).hexdigest()
    if due not in _shell(machine, f"{read} | md5sum"):
        raise host.VmError(f"{disk.path} did not read as the target's disk")


def _check_crc32c(machine: Machine) -> None:
    """A table-driven baseline would flatter the offload."""
    listed = _shell(machine, "cat /proc/crypto")
    users = re.findall(r"name +: crc32c\ndriver +: (\S+)\n.*\n.*\nrefcnt +: (\d+)", listed)
    if [driver for driver, references in users if int(references) > 1] != ["crc32c-intel"]:
        raise host.VmError(f"nvme-tcp does not use the CRC32 instruction: {users}")


def _median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(getattr(cost, row) for cost in costs) for row in ROWS))


def _compare(machine: Machine, plain: Disk, attached: Disk, loss: float) -> dict[str, Cost]:
    host.progress(f"counting NVMe/TCP reads with {loss:.1%} loss")
    machine.card.set("loss", loss)
    off = []
    _shell(machine, initiator.set_flag(False))
    # Only an attached queue counts what it copies and hashes.
    software = _measure(machine, attached)
    for _ in range(ROUNDS[loss]):
        cost = _measure(machine, plain)
        off.append(Cost(software.copied, software.hashed, cost.instructions, cost.packet_bytes))
    _shell(machine, initiator.set_flag(True))
    _check_contents(machine, attached)
    on = [_measure(machine, attached) for _ in range(ROUNDS[loss])]
    return {"off": _median(off), "on": _median(on)}


def _compare_all() -> dict[float, dict[str, Cost]]:
    with booted(Options(count=True)) as contest, ExitStack() as targets:
        machine = contest.machine
        # The guest has no udev to load it.
        _shell(machine, f"modprobe crc32c-intel && {initiator.set_flag(True)}")
        plain = _connect(machine, targets, attached=False)
        attached = _connect(machine, targets, attached=True)
        _check_crc32c(machine)
        return {loss: _compare(machine, plain, attached, loss) for loss in ROUNDS}


def _table(found: dict[float, dict[str, Cost]]) -> list[list[str]]:
    table = [["", "off", "on", "on / off"]]
    for loss, costs in found.items():
        for row, name in ROWS.items():
            off, on = getattr(costs["off"], row), getattr(costs["on"], row)
            table.append(
                [f"{loss:.1%} loss, {name}", f"{off:,.0f}", f"{on:,.0f}", f"{on / off:.2f}"]
            )
    return table


def run() -> Report:
    found = _compare_all()
    saved = 100 * (1 - found[0]["on"].instructions / found[0]["off"].instructions)
    return Report(
        title="NVMe/TCP reads, with the offload off and on",
        note=NOTE,
        table=_table(found),
        targets=[at_least("% of instructions saved with no loss", saved, LEAST_SAVED_PERCENT)],
        figures={
            str(loss): {column: asdict(cost) for column, cost in costs.items()}
            for loss, costs in found.items()
        },
    )
