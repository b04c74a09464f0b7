# SPDX-License-Identifier: MIT
"""The cases of tests/guest/socket-cases.c: what programs rely on in Linux's sockets."""

import sys
from pathlib import Path

import pytest

from harness import scaled
from harness.evidence import LinuxWatch
from harness.traffic import GUEST, PEER, TWO_MACHINES

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

PEER_PROGRAM = Path(__file__).with_name("socket_cases_peer.py")
TCP, UDP = {"InSegs", "OutSegs"}, {"InDatagrams", "OutDatagrams"}

# Each case, and those of Linux's counters that it may move.
# close_from_another_thread is not here: a blocked call waits on a descriptor's number, so it loses
# its socket when another thread closes that number and uses it again.
CASES = {
    "epoll_edge_rearm": set(),
    "epoll_oneshot": set(),
    "epoll_nested": set(),
    "mixed_descriptors": set(),
    "connect_nonblocking": set(),
    "signal_restart": set(),
    "receive_timeout": set(),
    "peek_waitall_fionread": set(),
    "reset_and_sigpipe": set(),
    "half_close": set(),
    "close_fin_or_reset": set(),
    "data_survives_exit": set(),
    "fork_workers_accept": TCP,  # Linux refuses a connection to the closed port
    "exec_inherits_socket": set(),
    "dup2_shares_and_replaces": set(),
    "close_all_descriptors": set(),
    "pass_socket_drop_root": set(),
    "writev_and_sendfile": set(),
    "stdio_fortify_syscall": set(),
    "zero_window_send": set(),
    "sleeping_receiver": set(),
    "thousand_connections": set(),
    "dual_stack_listener": TCP,  # AF_INET6 sockets stay with Linux
    "bind_conflicts": set(),
    "options_and_names": set(),
    "udp_batches_and_truncation": {"OutDatagrams"},  # so does sendmmsg
    "udp_refused": set(),
    "udp_fragments": UDP,  # so do fragments
    "multicast_two_receivers": {"InDatagrams"},  # and multicast
}


@pytest.mark.parametrize("case", CASES)
def test_case(guest, case):
    linux, port = LinuxWatch(guest), {"CASES_PORT": str(guest.unused_port())}
    guest.peer.spawn([sys.executable, PEER_PROGRAM, PEER], env=port).expect("ready")
    result = guest.run(f"tickwire run socket-cases {GUEST} {PEER} {case}", env=port)
    assert (result.stdout, result.stderr) == (f"ok {case}\n1 passed, 0 failed\n", "")
    assert set(linux.moved()) <= CASES[case]
