# SPDX-License-Identifier: MIT
"""TCP's goodput on a lossy cable, on tickwire beside Linux, in one boot."""

import json
import statistics
from dataclasses import dataclass

from tickwire_vm import host
from tickwire_vm.far_end import CABLES
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

from .commands import STACKS, TIMEOUT, output, start, tcp_counters
from .report import Report, Target

LOSS = 0.01
REPEATS = 7
SECONDS = 2
LEAST_RATIO = 0.8
FIRST_PORT = 5201
FULL_SEGMENT = 1448
DIRECTIONS = {"sending": [], "receiving": ["--reverse"]}
NOTE = (
    f"Mbit/s that reached the receiving program: median (least to most) of {REPEATS} runs of "
    f"iperf3 for {SECONDS} s, taken in turns, with CUBIC at both ends. The guest's processor is "
    "emulated and the cable has almost no delay, so only the ratio means anything."
)

Rates = dict[str, list[float]]


@dataclass
class Rig:
    machine: Machine
    port: int = FIRST_PORT

    def measure(self, stack: str, direction: str) -> float:
        """Each run has its own server and port, so a lost goodbye cannot hold up the next."""
        self.port += 1
        common = ["iperf3", "--port", str(self.port)]
        server = [*common, "--server", "--one-off", "--forceflush"]
        start(self.machine.far_ends[1].agent, server, "listening")
        client = [*common, "--client", CABLES[1].address, "--json", "--congestion", "cubic"]
        client += ["--time", str(SECONDS), *DIRECTIONS[direction]]
        before = self._linux_segments()
        report = json.loads(output(self.machine.agent, [*STACKS[stack], *client]))
        if "error" in report:
            raise host.VmError(f"iperf3 on {stack}: {report['error']}")
        received = report["end"]["sum_received"]
        # Linux answers what is still in flight when an accelerated socket has closed.
        by_linux = self._linux_segments() - before > received["bytes"] / FULL_SEGMENT / 4
        if by_linux != (stack == "Linux"):
            raise host.VmError(f"a run that was meant for {stack} took the other stack")
        return float(received["bits_per_second"]) / 1e6

    def _linux_segments(self) -> int:
        counters = tcp_counters(self.machine.agent)
        return counters["InSegs"] + counters["OutSegs"]


def _measure_all() -> dict[str, Rates]:
    rates: dict[str, Rates] = {way: {stack: [] for stack in STACKS} for way in DIRECTIONS}
    with Machine(Options(cpus=2, loss=LOSS), None) as machine:
        machine.start()
        machine.wait_booted(TIMEOUT)
        rig = Rig(machine)
        for repeat in range(REPEATS):
            host.progress(f"goodput, round {repeat + 1} of {REPEATS}")
            for direction in DIRECTIONS:
                for stack in sorted(STACKS, reverse=bool(repeat % 2)):
                    rates[direction][stack].append(rig.measure(stack, direction))
    return rates


def _ratio(rates: Rates) -> float:
    return statistics.median(rates["tickwire"]) / statistics.median(rates["Linux"])


def _cells(direction: str, rates: Rates) -> list[str]:
    spreads = [f"{statistics.median(r):.0f} ({min(r):.0f} to {max(r):.0f})" for r in rates.values()]
    return [f"guest {direction}", *spreads, f"{_ratio(rates):.2f}"]


def _target(direction: str, rates: Rates) -> Target:
    ratio = _ratio(rates)
    claim = f"{direction}: at least {LEAST_RATIO} of Linux's goodput ({ratio:.2f})"
    return Target(claim, ratio >= LEAST_RATIO)


def run() -> Report:
    try:
        rates = _measure_all()
    except TimeoutError as error:
        raise host.VmError(f"the guest or iperf3 did not answer in {TIMEOUT} s") from error
    return Report(
        title=f"TCP goodput with {LOSS:.0%} of frames lost each way",
        note=NOTE,
        table=[["", *STACKS, "ratio"], *(_cells(*item) for item in rates.items())],
        targets=[_target(*item) for item in rates.items()],
        figures=rates,
    )
