# SPDX-License-Identifier: MIT
"""Runs echo servers under the probe of emu/vm, which counts guest instructions."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tickwire_vm import host

PORT = "7"
ECHO_SERVER = host.BUILD / "examples/echo-server"
TIMEOUT = 600
# Each keeps a core busy. The counts do not depend on the host's load.
AT_ONCE = min(2, host.JOBS)


@dataclass(frozen=True)
class Server:
    """The port is added to the command."""

    protocol: str
    bypass: bool
    options: tuple[str, ...] = ()
    program: Path = ECHO_SERVER
    vm_options: tuple[str, ...] = ()
    # Linux's stack starts from the interrupt, so by default the probe does not hold that back.
    prompt_interrupts: bool | None = None
    native: bool = False  # it bypasses by itself, with no `tickwire run`

    def __str__(self) -> str:
        where = ["on", "tickwire" if self.bypass else "Linux", self.protocol.upper()]
        return " ".join([self.program.name, *self.options, *where, *self.vm_options])

    def vm_arguments(self) -> list[str]:
        launch = ["--", "tickwire", "run"] if self.bypass and not self.native else ["--"]
        if self.prompt_interrupts or (self.prompt_interrupts is None and not self.bypass):
            launch.insert(0, "--probe-irq")
        udp = ["--udp"] if self.protocol == "udp" else []
        program = [str(self.program), *udp, *self.options, PORT]
        return ["--probe", f"{self.protocol}:{PORT}", *self.vm_options, *launch, *program]


@dataclass(frozen=True)
class Turnaround:
    """The probe's report. docs/emulated-card.md explains the fields."""

    p50: int
    p99: int
    min: int
    timed_register_reads: int
    hold_timeouts: int
    retransmissions: int
    samples: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.p50:,} / {self.p99:,}"

    def figures(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if name != "samples"}


@cache
def measure(server: Server) -> Turnaround:
    host.progress(f"probing {server}")
    with tempfile.NamedTemporaryFile() as file:
        options = ["--timeout", str(TIMEOUT), "--probe-json", file.name]
        finished = subprocess.run(
            [host.CHECKOUT / "emu/vm", *options, *server.vm_arguments()],
            cwd=host.CHECKOUT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        # If `tickwire run` has warned, the count is of Linux.
        if finished.returncode or "on Linux's own stack" in finished.stderr:
            raise host.VmError(f"cannot measure {server}:\n{finished.stderr.strip()}")
        report = json.load(file)
    report["samples"] = tuple(report["samples"])
    return Turnaround(**{name: report[name] for name in Turnaround.__annotations__})


def measure_all(servers: Iterable[Server]) -> dict[Server, Turnaround]:
    wanted = list(dict.fromkeys(servers))
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return dict(zip(wanted, pool.map(measure, wanted), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
