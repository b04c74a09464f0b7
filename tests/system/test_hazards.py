# SPDX-License-Identifier: MIT
"""Runs the scenarios of tests/guest/hazards.c against an echo server on Linux."""

import re

import pytest

from harness import CHECKOUT
from harness.evidence import wait_for_linux_port
from harness.traffic import PEER, TWO_MACHINES

HAZARDS = re.findall(r"HAZARD\((\w+)\),", (CHECKOUT / "tests/guest/hazards.c").read_text())


@pytest.mark.machines(*TWO_MACHINES)
@pytest.mark.parametrize("name", HAZARDS)
def test_hazard(guest, name):
    port = guest.unused_port()
    guest.peer.spawn(f"socat TCP4-LISTEN:{port},fork EXEC:cat")
    wait_for_linux_port(guest.peer, "tcp", port)
    opened_by_linux = guest.snmp()["Tcp"]["ActiveOpens"]
    guest.run(f"tickwire run hazards {name} {PEER} {port}")
    assert guest.snmp()["Tcp"]["ActiveOpens"] - opened_by_linux == ("loopback" in name)
