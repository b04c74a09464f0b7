# SPDX-License-Identifier: MIT
"""What an echo must not cost. `make bench` has the targets for speed.

These run under the probe, whose time is the guest's instructions. On the host's clock, each pause
of the guest would look like a program that has stopped polling, and rightly cost a call.
"""

import json
import re
import subprocess
from dataclasses import replace

import pytest

from harness import BUILD, CHECKOUT, scaled
from tickwire_bench import calibration, probe, variations

SERVERS = scaled(["", "--udp --epoll"], ["", "--epoll", "--udp", "--udp --epoll"])
ECHOES = 10_000
# The probe's echoes may add none to the calls that accept it and find its next hop.
SET_UP_CALLS = 20
# The driver's look at each port's link, once a second.
LINK_READS = 2
# A call from the stack or, if the keeper made those, TW_SO_IDENTIFY finding the connection in it.
BY_THE_STACK = re.compile(r"msync\(|getsockopt\(\d+, SOL_IP, 0x7478 .* = 0$")


@pytest.mark.parametrize("options", SERVERS)
def test_an_echo_needs_no_system_call_and_no_register_read(options, tmp_path):
    report = tmp_path / "probe.json"
    probing = f"--timeout 300 --probe {'udp' if '--udp' in options else 'tcp'}:7"
    probing += f" --probe-samples {ECHOES} --probe-json"
    traced = "env TICKWIRE_SPIN_US=600000000 strace -D tickwire run"
    server = [BUILD / "examples/echo-server", *options.split(), "7"]
    finished = subprocess.run(
        [CHECKOUT / "emu/vm", *probing.split(), report, "--", *traced.split(), *server],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    calls = finished.stderr.rpartition("echoing on")[2].splitlines()[2:]
    figures = json.loads(report.read_text())

    assert any(map(BY_THE_STACK.match, calls)), "the stack never ran:\n" + "\n".join(calls)
    assert len(calls) <= SET_UP_CALLS, "\n".join(calls)
    assert len(figures["samples"]) == ECHOES
    assert figures["register_reads"] <= LINK_READS
    assert (figures["timed_register_reads"], figures["hold_timeouts"]) == (0, 0)


def test_the_probe_counts_added_nops_exactly():
    figures = calibration.run().figures
    assert figures["padded"]["min"] - figures["plain"]["min"] == calibration.NOPS


def test_linux_polls_the_driver_for_a_socket_with_so_busy_poll():
    """The probe holds the interrupt back, and counts the echoes that had to wait for it."""
    server = replace(variations.POLLING, vm_options=("--probe-samples", "200"))
    assert probe.measure(server).hold_timeouts == 0
