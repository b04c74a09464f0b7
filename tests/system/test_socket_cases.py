# SPDX-License-Identifier: MIT
"""The cases of tests/guest/cases: what programs rely on in Linux's sockets."""

import re

import pytest

from harness import CHECKOUT, scaled
from harness.cases import segments, start_peer
from harness.debug_kernel import PATIENCE
from harness.evidence import LinuxWatch
from harness.traffic import GUEST, PEER, TWO_MACHINES

# Each case, and those of Linux's counters that it may move.
CASES = {
    name: set(counters.split())
    for source in sorted((CHECKOUT / "tests/guest/cases").glob("*.c"))
    for name, counters in re.findall(r"^CASE\((\w+),?([^)]*)\)", source.read_text(), re.M)
}


def run_cases(guest, prefix, names):
    environment = start_peer(guest)
    command = f"{prefix} socket-cases {GUEST} {PEER} {' '.join(names)}"
    result = guest.run(
        command, env=environment, timeout=(60 + 5 * len(names)) * PATIENCE, check=False
    )
    wanted = "".join(f"ok {name}\n" for name in names) + f"{len(names)} passed, 0 failed\n"
    assert (result.stdout, result.stderr) == (wanted, "")


@pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))
@pytest.mark.parametrize("case", CASES)
def test_case(guest, case):
    linux = LinuxWatch(guest)
    run_cases(guest, "tickwire run", [case])
    assert set(linux.moved() | linux.carried()) <= CASES[case]


@pytest.mark.machines(*scaled(["6.1-iommu"], ["6.1-iommu", "6.12"]))
def test_the_cases_together_leave_little_to_linux(guest):
    ours, theirs = segments(guest), segments(guest.peer)
    run_cases(guest, "tickwire run", CASES)
    ours, theirs = segments(guest) - ours, segments(guest.peer) - theirs
    print(f"Linux in the guest handled {ours} segments, and the peer {theirs}")
    assert ours < theirs / 10


if scaled(False, True):

    @pytest.mark.machines(*TWO_MACHINES)
    def test_the_cases_say_what_linux_does(guest):
        run_cases(guest, "", CASES)
