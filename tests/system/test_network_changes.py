# SPDX-License-Identifier: MIT
"""VLANs, gateways and jumbo frames, and a network that changes under live sockets."""

import socket
from contextlib import contextmanager

import pytest

from harness import packets, relay, scaled, wait_until
from harness.actor import Actor
from harness.evidence import LinuxWatch, connection_of, counters_of
from harness.traffic import GUEST, PEER, TWO_MACHINES, datagram_socket, expect, pattern, waiting
from harness.wire import Sender, Tap, guest_mac, wait_for_carrier
from tickwire_feed import frames
from tickwire_vm.far_end import CABLES

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

# An address of the far end for which it answers no ARP, so only a gateway leads there.
DISTANT = "10.10.7.7"
VLAN = 5
# A Tap holds no more than the host lets a socket buffer.
BULK = 100_000
PIECE = 10_000


class Live:
    """A connection that has been in use, and must stay accelerated whatever happens."""

    def __init__(self, guest, to=PEER, ate=None):
        self._guest, self._linux, self.actor = guest, LinuxWatch(guest), Actor(guest)
        self.fd, self.peer = self.actor.connected(self.actor.tcp(ate), to=to)
        self._length = 0
        self._exchange()

    def check(self):
        self._exchange()
        assert connection_of(self._guest, self.actor.process)["bytes_received"] == self._length
        assert self._linux.moved() == {}

    @contextmanager
    def cut_off(self):
        """Both ends write, and nothing leaves the guest until the block has mended the path."""
        before = self._resent_by_peer()
        assert self.actor.call("write", self.fd, 3, PIECE) == PIECE
        self.peer.sendall(pattern(4, PIECE))
        self._length += PIECE
        wait_until(lambda: self._resent_by_peer() > before + 1)
        assert waiting(self.peer) == []
        yield
        expect(self.peer, 3, PIECE)
        assert self.actor.call("read", self.fd, 4, PIECE) == PIECE

    def _resent_by_peer(self):
        return self._guest.peer.snmp()["Tcp"]["RetransSegs"]

    def _exchange(self):
        self.actor.exchange(self.fd, self.peer, BULK, self._length)
        self._length += BULK


def add_distant_host(guest, network):
    where = f"{DISTANT}/32 dev lo"
    network.change(guest.peer, f"ip address add {where}", f"ip address delete {where}")
    network.change(guest, f"ip route add {DISTANT} via {PEER}", f"ip route flush {DISTANT}")


def datagram_pair(guest, actor, ours, theirs):
    fd, port = actor.bound(socket.SOCK_DGRAM, ours)
    peer = datagram_socket(guest, theirs, ours)
    peer.connect((ours, port))
    return fd, peer


def pass_datagrams(actor, fd, peer, size):
    peer.send(pattern(1, size))
    assert actor.call("recv", fd, 1, 65536) == size
    assert actor.call("sendto", fd, 2, size, peer.getsockname()) == size
    assert peer.recv(65536) == pattern(2, size)


def test_tcp_and_udp_on_a_vlan(guest, network):
    network.relay(VLAN)
    linux, actor = LinuxWatch(guest), Actor(guest)
    pass_datagrams(actor, *datagram_pair(guest, actor, relay.GUEST, relay.PEER), 1472)
    actor.exchange(*actor.connected(to=relay.PEER), BULK)
    actor.exchange(*actor.accepted(relay.GUEST), BULK)
    counters = counters_of(guest, actor.process)
    assert counters["frames_sent"] > 20 * counters["frames_sent_by_module"]
    assert linux.moved() == {}


def test_a_tag_that_does_not_match_is_not_delivered(guest, network):
    network.relay(VLAN)
    linux, actor, sender, mac = LinuxWatch(guest), Actor(guest), Sender(guest, 1), guest_mac(guest)
    right = {relay.GUEST: packets.vlan_tag(VLAN, priority=3), GUEST: b""}
    for address, source in (relay.GUEST, relay.PEER), (GUEST, PEER):
        fd, port = actor.bound(socket.SOCK_DGRAM, address)
        for size, tag in (10, packets.vlan_tag(VLAN + 1)), (20, right[address]):
            sender.packet(mac, frames.udp((source, 7), (address, port), pattern(0, size)), tag)
        assert actor.call("recv", fd, 0, 100) == 20
        assert actor.error("recv", fd, 0, 100, socket.MSG_DONTWAIT) == "EAGAIN"
    assert counters_of(guest, actor.process)["datagrams_in"] == 2
    assert linux.moved() == {}


def test_jumbo_frames_and_then_a_lower_mtu(guest, network):
    network.change(guest, "ip link set tw1 mtu 9000", "ip link set tw1 mtu 1500")
    network.change(guest.peer, "ip link set peer1 mtu 9000", "ip link set peer1 mtu 1500")
    tap, live = Tap(guest), Live(guest)
    pass_datagrams(live.actor, *datagram_pair(guest, live.actor, GUEST, PEER), 8972)
    assert max(len(segment.packet) for segment in tap.from_guest()) == 9000

    guest.peer.run("ip link set peer1 mtu 1200")
    guest.run("ip link set tw1 mtu 1200")
    tap = Tap(guest)
    live.check()
    assert max(len(segment.packet) for segment in tap.from_guest()) == 1200


def test_a_route_changes_its_gateway(guest, network):
    second = network.relay()
    add_distant_host(guest, network)
    live = Live(guest, DISTANT)
    datagrams = datagram_pair(guest, live.actor, GUEST, DISTANT)
    pass_datagrams(live.actor, *datagrams, 100)
    assert second.from_guest() == []

    guest.run(f"ip route replace {DISTANT} via {relay.PEER}")
    live.check()
    pass_datagrams(live.actor, *datagrams, 100)
    assert sum(len(segment.payload) for segment in second.from_guest()) >= BULK
    assert any(packets.packet_in(frame, socket.IPPROTO_UDP) for frame in second.frames_from_guest)

    # By the other port, while the answers still come by this one.
    tap = Tap(guest, 0)
    guest.run(f"ip route replace {DISTANT} via {CABLES[0].address}")
    live.check()
    assert sum(len(segment.payload) for segment in tap.from_guest()) >= BULK


def test_a_route_is_removed_and_returns(guest, network):
    add_distant_host(guest, network)
    live = Live(guest, DISTANT)
    guest.run(f"ip route delete {DISTANT}")
    with live.cut_off():
        guest.run(f"ip route add {DISTANT} via {PEER}")
    live.check()


def test_the_address_is_removed_and_returns(guest):
    live = Live(guest)
    guest.run(f"ip address delete {GUEST}/24 dev tw1")
    with live.cut_off():
        guest.run(f"ip address add {GUEST}/24 broadcast + dev tw1")
    live.check()


@pytest.mark.parametrize("ate", [None, 0], ids=["plain", "ate"])
def test_the_peer_changes_its_mac(guest, network, ate):
    live = Live(guest, ate=ate)
    # Linux forgets its neighbours with its old address, and its next request announces the new.
    command = "ip link set peer1 address {} && ping -c 1 " + GUEST
    network.change(guest.peer, command.format("02:00:0a:0a:01:99"), command.format(CABLES[1].mac))
    live.check()


@pytest.mark.parametrize("ate", scaled([None], [None, 0]))
def test_the_interface_goes_down_and_up(guest, ate):
    live = Live(guest, ate=ate)
    guest.run("ip link set tw1 down")
    with live.cut_off():
        guest.run("ip link set tw1 up")
    live.check()


@pytest.mark.parametrize("ate", scaled([None], [None, 0]))
def test_the_cable_is_pulled_and_put_back(guest, ate):
    live = Live(guest, ate=ate)
    guest.card.set("link-down", 2)
    wait_for_carrier(guest, False)
    with live.cut_off():
        guest.card.set("link-down", 0)
    live.check()
    wait_for_carrier(guest, True)
