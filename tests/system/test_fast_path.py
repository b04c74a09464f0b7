# SPDX-License-Identifier: MIT
"""What an echo must not cost. `make bench` has the targets for speed.

These run under the probe, whose time is the guest's instructions. On the host's clock, each pause
of the guest would look like a program that has stopped polling, and rightly cost a call.
"""

import json
import signal
import subprocess
from dataclasses import replace

import pytest

from harness import BUILD, CHECKOUT, scaled
from tickwire_bench import calibration, probe, variations

SERVERS = scaled(["", "--udp --epoll"], ["", "--epoll", "--udp", "--udp --epoll"])
ECHOES = 10_000
# Once a second the driver looks at each port's link and at the clock. The echoes take 1.1 s.
HOUSEKEEPING_READS = 2 * 3
ATTEMPTS = 6


def run_sealed(vm_options, launcher, options):
    """The server is killed if it makes a system call after its 100th echo."""
    protocol = "udp" if "--udp" in options else "tcp"
    probing = f"--timeout 300 --probe {protocol}:7 --probe-samples {ECHOES}"
    server = [*launcher, BUILD / "tests/guest/sealed-echo", *options.split(), "7"]
    return subprocess.run(
        [CHECKOUT / "emu/vm", *probing.split(), *vm_options, "--", *server],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("options", SERVERS)
def test_an_echo_needs_no_system_call_and_no_register_read(options, tmp_path):
    """By chance the driver's housekeeping can pre-empt an echo. The library's reads would recur."""
    report = tmp_path / "probe.json"
    for _ in range(ATTEMPTS):
        finished = run_sealed(["--probe-json", report], ["tickwire", "run"], options)
        assert finished.returncode == 0, finished.stderr
        figures = json.loads(report.read_text())
        assert (len(figures["samples"]), figures["hold_timeouts"]) == (ECHOES, 0)
        assert figures["register_reads"] <= HOUSEKEEPING_READS
        if not figures["timed_register_reads"]:
            break
    assert figures["timed_register_reads"] == 0


def test_on_linux_that_server_is_killed():
    finished = run_sealed(["--probe-irq"], [], "--udp")
    assert f"status {128 + signal.SIGSYS}" in finished.stderr


def test_the_probe_counts_added_nops_exactly():
    assert calibration.run().figures["added"] == calibration.NOPS


def test_linux_polls_the_driver_for_a_socket_with_so_busy_poll():
    """The probe holds the interrupt back, and counts the echoes that had to wait for it."""
    server = replace(variations.POLLING, vm_options=("--probe-samples", "200"))
    assert probe.measure(server).hold_timeouts == 0
