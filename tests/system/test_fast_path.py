# SPDX-License-Identifier: MIT
"""What an echo must not cost. `make bench` has the targets for speed."""

import signal

import pytest

from harness import scaled
from harness.evidence import LinuxWatch, stack_of
from harness.traffic import GUEST, TWO_MACHINES, datagram_socket, dial, pattern, receive
from tickwire_bench import calibration

ECHOES = scaled(1000, 50_000)
# What goes by the clock and not by the echo: the driver's look at the links, and a call to the
# keeper after the host has paused the guest.
STRAYS = ECHOES // 50


def echo(peer, count):
    for i in range(count):
        peer.send(pattern(i, 128))
        assert receive(peer, 128) == pattern(i, 128)


def trace_until_mark(strace):
    """The server ignores this signal, but strace shows it in its place among the calls."""
    strace.signal(signal.SIGWINCH)
    lines = []
    while "SIGWINCH" not in (line := strace.readline(stderr=True)):
        lines.append(line)
    return lines


@pytest.mark.machines(*TWO_MACHINES)
@pytest.mark.parametrize("options", ["", "--epoll", "--udp", "--udp --epoll"])
def test_an_echo_needs_no_system_call_and_no_register_read(guest, options):
    linux, port = LinuxWatch(guest), guest.unused_port()
    server = guest.spawn(
        f"strace -D tickwire run echo-server {options} {port}",
        env={"TICKWIRE_SPIN_US": "600000000"},
    )
    server.expect("echoing on", stderr=True)
    if "--udp" in options:
        peer = datagram_socket(guest)
        peer.connect((GUEST, port))
    else:
        peer = dial(guest, port)
    echo(peer, 20)
    assert trace_until_mark(server), "strace shows not even the set-up"

    reads = guest.card.get("register-reads")
    echo(peer, ECHOES)
    reads = guest.card.get("register-reads") - reads
    calls = trace_until_mark(server)
    print(f"{ECHOES} echoes, {reads} register reads, {len(calls)} system calls", *calls[:20])

    assert len(calls) <= STRAYS
    assert reads <= STRAYS
    assert stack_of(guest, server)["counters"]["frames_sent"] >= ECHOES
    assert linux.moved() == {}


def test_the_probe_counts_added_nops_exactly_and_sees_no_register_read():
    figures = calibration.run().figures
    assert figures["padded"]["min"] - figures["plain"]["min"] == calibration.NOPS
    for run in figures.values():
        assert (run["timed_register_reads"], run["hold_timeouts"]) == (0, 0)
