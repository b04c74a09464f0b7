# SPDX-License-Identifier: MIT
"""An accelerated socket must not take traffic from the rest of Linux, or slip past its policy."""

import socket

import pytest

from harness.actor import Actor
from harness.traffic import PEER, datagram_socket, pattern, waiting

pytestmark = pytest.mark.machines("6.12-iommu")


def test_a_container_on_a_macvlan_still_hears_broadcasts(guest):
    actor = Actor(guest)
    fd, port = actor.bound(socket.SOCK_DGRAM, "0.0.0.0")
    container = guest.spawn(["unshare", "-n", "sh", "-c", "echo made; exec cat"])
    container.expect("made")
    inside = f"nsenter -t {container.pid} -n"
    guest.run(
        f"ip link add inner link tw1 netns {container.pid} type macvlan && "
        f"{inside} sh -c 'ip addr add 10.10.1.60/24 dev inner && ip link set inner up'"
    )
    try:
        listener = guest.spawn(f"{inside} socat -d -d -u UDP4-RECV:{port} -")
        listener.expect("starting data transfer", stderr=True)
        peer = datagram_socket(guest)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        peer.sendto(pattern(0, 10), ("10.10.1.255", port))
        assert actor.call("recv", fd, 0, 100) == 10
        assert actor.error("recv", fd, 0, 100, socket.MSG_DONTWAIT) == "EAGAIN"
        peer.sendto(b"\nheard\n", ("10.10.1.255", port))
        listener.expect("^heard$")
    finally:
        guest.run(f"{inside} ip link delete inner")


def test_a_rule_that_chooses_by_port_applies_to_each_datagram(guest):
    allowed, barred = datagram_socket(guest), datagram_socket(guest)
    rule = f"ipproto udp dport {barred.getsockname()[1]} prohibit"
    guest.run(f"ping -c 1 {PEER} && ip rule add {rule}")
    try:
        actor = Actor(guest)
        fd, _ = actor.bound(socket.SOCK_DGRAM)
        sent_by_linux = guest.snmp()["Udp"]["OutDatagrams"]
        for _ in range(2):
            assert actor.call("sendto", fd, 0, 10, allowed.getsockname()) == 10
            assert actor.error("sendto", fd, 0, 10, barred.getsockname()) == "EACCES"
            assert allowed.recv(100) == pattern(0, 10)
        assert waiting(barred) == []
        assert guest.snmp()["Udp"]["OutDatagrams"] == sent_by_linux
    finally:
        guest.run(f"ip rule delete {rule}")
