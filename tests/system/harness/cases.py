# SPDX-License-Identifier: MIT
"""The far end of tests/guest/cases."""

import sys

from tickwire_vm.host import CHECKOUT

from .guest import Guest, Runner
from .traffic import PEER


def start_peer(guest: Guest) -> dict[str, str]:
    """Returns the environment by which `socket-cases` finds it."""
    environment = {"CASES_PORT": str(guest.unused_port())}
    program = CHECKOUT / "tests/system/socket_cases_peer.py"
    guest.peer.spawn([sys.executable, program, PEER], env=environment).expect("ready")
    return environment


def segments(runner: Runner) -> int:
    tcp = runner.snmp()["Tcp"]
    return tcp["InSegs"] + tcp["OutSegs"]
