# SPDX-License-Identifier: MIT
"""Random sequences of socket calls give the same results and errno values as on Linux."""

import pytest

from harness import scaled
from harness.cases import segments, start_peer
from harness.debug_kernel import PATIENCE
from harness.traffic import GUEST, PEER, TWO_MACHINES

SEEDS = scaled(30, 500)
STEPS = 100


def traces(guest, prefix, environment, first, port):
    command = f"{prefix} socket-cases --role random_calls {GUEST} {PEER}"
    arguments = f"{first} {first + SEEDS - 1} {STEPS} {port}"
    output = guest.run(
        f"{command} {arguments}", env=environment, timeout=(60 + 5 * SEEDS) * PATIENCE
    ).stdout
    return [trace.splitlines() for trace in output.split("seed ")[1:]]


def first_difference(on_linux, on_tickwire):
    at = next(i for i, line in enumerate(on_linux) if line != on_tickwire[i])
    return "\n".join(["seed " + on_linux[0], *on_linux[1:at]]) + (
        f"\nLinux:    {on_linux[at]}\ntickwire: {on_tickwire[at]}"
    )


@pytest.mark.machines(*TWO_MACHINES)
def test_random_calls_give_what_linux_gives(guest, network, machine):
    network.sysctl(guest.peer, icmp_ratemask=0)
    first = 1 + TWO_MACHINES.index(machine) * SEEDS
    environment = start_peer(guest)
    start = segments(guest)
    wanted = traces(guest, "", environment, first, 10000)
    by_linux = segments(guest) - start
    found = traces(guest, "tickwire run", environment, first, 12000)
    left_to_linux = segments(guest) - start - by_linux

    assert [len(trace) for trace in found] == [len(trace) for trace in wanted]
    assert len(wanted) == SEEDS
    differences = [first_difference(a, b) for a, b in zip(wanted, found, strict=True) if a != b]
    assert not differences, "\n\n".join(differences)
    print(f"Linux handled {by_linux} segments by itself, and {left_to_linux} under tickwire")
    assert left_to_linux < by_linux / 10
