# SPDX-License-Identifier: MIT
"""Timed runs in one guest, in turns, with Linux at the far end."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from tickwire_vm import host
from tickwire_vm.agent import Agent
from tickwire_vm.far_end import CABLES
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

from .commands import TIMEOUT, segments_and_datagrams
from .report import Target, at_least

GUEST = CABLES[1].guest_address
TWO_CPUS = (
    "The targets are for one vCPU. With two, Linux receives on one while the program runs on the "
    "other, and a small host's emulator soon limits both stacks."
)
Result = TypeVar("Result")
Rates = Mapping[str, Sequence[float]]


@dataclass
class Contest:
    machine: Machine
    port: int = 5200
    moved_before: int = 0

    @property
    def guest(self) -> Agent:
        return self.machine.agent

    @property
    def peer(self) -> Agent:
        return self.machine.far_ends[1].agent

    def begin(self) -> str:
        """Returns a port for one run, so that a lost goodbye cannot hold up the next."""
        self.moved_before = segments_and_datagrams(self.guest)
        self.port += 1
        return str(self.port)

    def check_stack(self, *, bypass: bool, packets: float) -> None:
        """Linux answers what is still in flight when an accelerated socket has closed."""
        by_linux = segments_and_datagrams(self.guest) - self.moved_before > packets / 4
        if by_linux == bypass:
            raise host.VmError(f"a run went {'through' if bypass else 'past'} Linux's own stack")


@contextmanager
def booted(options: Options) -> Iterator[Contest]:
    try:
        with Machine(options, None) as machine:
            machine.start()
            machine.wait_booted(TIMEOUT)
            yield Contest(machine)
    except TimeoutError as error:
        raise host.VmError(f"the guest or a program did not answer in {TIMEOUT} s") from error


def in_turns(
    work: str, entrants: Sequence[str], rounds: int, measure: Callable[[str], Result]
) -> dict[str, list[Result]]:
    """Every other round runs backwards, so that a drift in the host's speed favours nobody."""
    host.progress(f"timing {work}")
    results: dict[str, list[Result]] = {entrant: [] for entrant in entrants}
    for number in range(rounds):
        for entrant in reversed(entrants) if number % 2 else entrants:
            results[entrant].append(measure(entrant))
    return results


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def ratio(rates: Rates) -> float:
    return statistics.median(rates["tickwire"]) / statistics.median(rates["Linux"])


def ahead(found: Mapping[str, Rates], least: float) -> list[Target]:
    return [at_least(f"{name}, times Linux", ratio(rates), least) for name, rates in found.items()]


def processors(cpus: int) -> str:
    return "1 vCPU" if cpus == 1 else f"{cpus} vCPUs"


def table(found: Mapping[str, Rates]) -> list[list[str]]:
    rows = [
        [name, *map(spread, rates.values()), f"{ratio(rates):.2f}"] for name, rates in found.items()
    ]
    return [["", "tickwire", "Linux", "ratio"], *rows]
