# SPDX-License-Identifier: MIT
"""What a machine is made of. The fields are emu/vm's options."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .kernel import DEBUG, NAMES, SERIES

FAULTS = ("loss", "reorder", "duplicate", "corrupt")
MAX_CPUS = 64
MAX_PORTS = 8
MAX_PROBE_COUNT = 20_000
MAX_PROBE_SIZE = 1460

Value = bool | int | float | str


@dataclass(frozen=True)
class Options:
    kernel: str = SERIES[0]
    cpus: int = 1
    memory: int = 1024
    iommu: bool = False
    slub_debug: bool = False
    console: bool = False
    count: bool = False
    driver: bool = True
    split_peers: bool = False
    crossover: bool = False
    cards: int = 1
    ports: int = 2
    ate_ports: int | None = None
    logic: str | None = None
    vcd: Path | None = None
    card: Mapping[str, Value] = field(default_factory=dict)
    loss: float = 0
    reorder: float = 0
    duplicate: float = 0
    corrupt: float = 0
    seed: int | None = None
    fault_port: int | None = None
    pcap: Path | None = None
    probe: str | None = None
    probe_irq: bool = False
    probe_size: int | None = None
    probe_samples: int | None = None
    probe_idle: int | None = None

    def __post_init__(self) -> None:
        self._check_guest()
        self._check_card()
        self._check_cable()
        self._check_probe()

    @property
    def has_far_ends(self) -> bool:
        return not self.crossover and not self.probe

    @property
    def logic_is_file(self) -> bool:
        return self.logic is not None and (self.logic.endswith(".so") or "/" in self.logic)

    def _check_guest(self) -> None:
        _require(self.kernel in NAMES, f"--kernel must be {' or '.join(SERIES)}, or {DEBUG}")
        _require(1 <= self.cpus <= MAX_CPUS, f"--cpus must be from 1 to {MAX_CPUS}")
        _require(self.memory >= 256, "--memory must be at least 256 (MiB)")
        if self.count:
            _require(self.cpus == 1, "--count counts the instructions of one CPU: drop --cpus")
            _require(not self.probe, "--probe does its own counting: drop --count")

    def _check_card(self) -> None:
        _require(2 <= self.ports <= MAX_PORTS, f"--ports must be from 2 to {MAX_PORTS}")
        _require(
            1 <= self.cards <= MAX_PORTS // self.ports,
            f"--cards must be from 1 to {MAX_PORTS // self.ports}: there are {MAX_PORTS} cables",
        )
        _require(
            self.cards == 1 or not (self.pcap or self.vcd or self.probe),
            "--pcap, --vcd and --probe are for one card: drop --cards",
        )
        every_port = 2**self.ports - 1
        _require(
            0 <= (self.ate_ports or 0) <= every_port,
            f"--ate-ports has a bit for each port: give 0 to {every_port:#x}, or more --ports",
        )
        if self.logic_is_file:
            _require(os.path.isfile(str(self.logic)), f"--logic: there is no file {self.logic}")
        if self.vcd:
            _require(self.logic not in (None, "none"), "--vcd records the logic: add --logic")
            check_writable("--vcd", self.vcd)

    def _check_cable(self) -> None:
        for name in FAULTS:
            _require(
                0 <= getattr(self, name) <= 1,
                f"--{name} must be a fraction from 0 to 1, such as 0.05 for 5%",
            )
        _require(0 <= (self.seed or 0) < 2**64, "--seed must be from 0 to 2^64 - 1")
        _require(
            0 <= (self.fault_port or 0) < self.ports,
            f"--fault-port must be from 0 to {self.ports - 1}",
        )
        _require(
            not self.crossover or self.ports % 2 == 0,
            "--crossover joins the ports in pairs: give an even number of --ports",
        )
        _require(
            self.has_far_ends or not self.split_peers,
            "--split-peers needs far ends, and --crossover and --probe have none: drop one",
        )
        if self.pcap:
            check_writable("--pcap", self.pcap)

    def _check_probe(self) -> None:
        if self.probe is None:
            counts = (self.probe_size, self.probe_samples, self.probe_idle)
            _require(
                not self.probe_irq and all(count is None for count in counts),
                "--probe-irq, --probe-size, --probe-samples and --probe-idle need --probe",
            )
            return
        target = re.fullmatch(r"(?:tcp|udp):([0-9]{1,5})", self.probe)
        _require(
            target is not None and 1 <= int(target[1]) <= 65535,
            "--probe must be tcp:PORT or udp:PORT, with a port from 1 to 65535",
        )
        _require(self.cpus == 1, "--probe counts the instructions of one CPU: drop --cpus")
        _require(not self.crossover, "--probe takes the place of the cable: drop --crossover")
        _require(
            not any(getattr(self, name) for name in FAULTS),
            "--probe needs a faultless cable: drop --loss, --reorder, --duplicate and --corrupt",
        )
        _require(
            self.probe_size is None or 1 <= self.probe_size <= MAX_PROBE_SIZE,
            f"--probe-size must be from 1 to {MAX_PROBE_SIZE}",
        )
        _require(
            self.probe_samples is None or 1 <= self.probe_samples <= MAX_PROBE_COUNT,
            f"--probe-samples must be from 1 to {MAX_PROBE_COUNT}",
        )
        _require(
            0 <= (self.probe_idle or 0) <= MAX_PROBE_COUNT,
            f"--probe-idle must be from 0 to {MAX_PROBE_COUNT}",
        )
        _require(
            not self.probe_idle or self.probe.startswith("tcp"),
            "--probe-idle opens connections: use --probe tcp:PORT",
        )


def check_writable(option: str, path: Path) -> None:
    _require(
        not path.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK),
        f"{option}: cannot write {path}: name a file in a directory that you may write to",
    )


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
