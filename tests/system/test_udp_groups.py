# SPDX-License-Identifier: MIT
"""Broadcast and multicast. Every receiver must get each datagram exactly once."""

import socket
import sys

import pytest

from harness import relay, scaled
from harness.actor import Actor
from harness.evidence import LinuxWatch, counters_of
from harness.traffic import GUEST, PEER, TWO_MACHINES, pattern, waiting
from harness.wire import wait_for_carrier

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

ANY = "0.0.0.0"
GROUP, OTHER_GROUP = "239.10.10.1", "239.10.10.2"
IP_RECVTTL, IP_ADD_SOURCE_MEMBERSHIP, IP_MULTICAST_ALL = 12, 39, 49
BURST = 5


class Receiver:
    def __init__(self, actor, port, address=ANY):
        self.actor, self.fd = actor, actor.call("socket", socket.SOCK_DGRAM)
        actor.call("setsockopt", self.fd, socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        actor.call("bind", self.fd, (address, port))

    def join(self, group=GROUP, interface=GUEST):
        self.actor.call("membership", self.fd, socket.IP_ADD_MEMBERSHIP, group, interface)
        return self

    def leave(self):
        self.actor.call("membership", self.fd, socket.IP_DROP_MEMBERSHIP, GROUP, GUEST)

    def expect(self, sizes):
        assert [self.actor.call("recv", self.fd, size, 65536) for size in sizes] == sizes
        assert self.actor.error("recv", self.fd, 0, 0, socket.MSG_DONTWAIT) == "EAGAIN"


def far_socket(guest, port=0, address=PEER):
    """Sends to groups by that address's interface, and hears all that comes for the port."""
    sock = guest.peer.socket(type=socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(address))
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
    membership = socket.inet_aton(GROUP) + socket.inet_aton(address)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
    sock.bind((ANY if port else address, port))
    return sock


def burst(sender, to, first=100):
    sizes = [*range(first, first + BURST)]
    for size in sizes:
        sender.sendto(pattern(size, size), to)
    return sizes


def check_delivery(sender, to, receivers, first=100):
    sizes = burst(sender, to, first)
    for receiver in receivers:
        receiver.expect(sizes)


def datagrams_in(guest, actor):
    """The evidence where Linux sees the frames too, since it counts the copies that it discards."""
    return counters_of(guest, actor.process)["datagrams_in"]


@pytest.mark.parametrize("address", ["255.255.255.255", "10.10.1.255"])
def test_broadcast_passes_both_ways(guest, address):
    linux, actors, port = LinuxWatch(guest), [Actor(guest), Actor(guest)], guest.unused_port()
    receivers = [Receiver(actors[0], port), Receiver(actors[0], port, address)]
    receivers.append(Receiver(actors[1], port))
    unicast_only = Receiver(actors[1], port, GUEST)
    check_delivery(far_socket(guest), (address, port), receivers)
    unicast_only.expect([])
    assert [datagrams_in(guest, actor) for actor in actors] == [2 * BURST, BURST]
    assert linux.moved() == {}

    # As on Linux, the sender's own host hears a broadcast too.
    actor, peer = actors[0], far_socket(guest, port)
    fd, _ = actor.bound(socket.SOCK_DGRAM)
    assert actor.error("sendto", fd, 50, 50, (address, port)) == "EACCES"
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    actor.call("sendto", fd, 60, 60, (address, port))
    assert peer.recv(100) == pattern(60, 60)
    for receiver in receivers:
        receiver.expect([60])
    assert waiting(peer) == []


def test_receivers_in_several_processes_and_one_on_linux(guest):
    linux, actors, port = LinuxWatch(guest), [Actor(guest), Actor(guest)], guest.unused_port()
    receivers = [Receiver(actor, port, to).join() for actor in actors for to in (ANY, GROUP)]
    stranger = Receiver(actors[0], port, OTHER_GROUP).join(OTHER_GROUP)
    sender = far_socket(guest)
    check_delivery(sender, (GROUP, port), receivers)
    assert linux.moved() == {}

    receivers.append(Receiver(Actor(guest, launcher=""), port).join())
    check_delivery(sender, (GROUP, port), receivers)
    assert [datagrams_in(guest, actor) for actor in actors] == [2 * 2 * BURST] * 2

    # Fragments reach them all by way of Linux.
    check_delivery(sender, (GROUP, port), receivers, 3000)
    stranger.expect([])

    actors[0].process.kill()
    check_delivery(sender, (GROUP, port), receivers[2:])
    assert datagrams_in(guest, actors[1]) == 3 * 2 * BURST


def test_leaving_and_joining_again(guest):
    actor, port = Actor(guest), guest.unused_port()
    fickle, steady = Receiver(actor, port), Receiver(actor, port).join()
    # Otherwise Linux gives it the groups of every other socket.
    actor.call("setsockopt", fickle.fd, socket.IPPROTO_IP, IP_MULTICAST_ALL, 0)
    sender = far_socket(guest)
    for _ in range(2):
        check_delivery(sender, (GROUP, port), [steady])
        fickle.expect([])
        check_delivery(sender, (GROUP, port), [steady, fickle.join()])
        fickle.leave()

    steady.leave()
    burst(sender, (GROUP, port))
    actor.begin("recv", steady.fd, 100, 200)
    assert actor.still_blocked()
    assert datagrams_in(guest, actor) == 2 * 3 * BURST


def test_a_source_specific_membership_hears_only_its_source(guest, network):
    other = "10.10.1.103"
    where = f"{other}/24 dev peer1"
    network.change(guest.peer, f"ip address add {where}", f"ip address delete {where}")
    actor, port = Actor(guest), guest.unused_port()
    choosy, easy = Receiver(actor, port), Receiver(actor, port).join()
    actor.call("membership", choosy.fd, IP_ADD_SOURCE_MEMBERSHIP, GROUP, GUEST, PEER)
    check_delivery(far_socket(guest, address=other), (GROUP, port), [easy], 200)
    check_delivery(far_socket(guest), (GROUP, port), [easy, choosy])
    assert datagrams_in(guest, actor) == 2 * BURST


@pytest.mark.parametrize("loop", [0, 1])
def test_sending_with_and_without_loop_back(guest, loop):
    linux, actor, port = LinuxWatch(guest), Actor(guest), guest.unused_port()
    peer = far_socket(guest, port)
    receivers = [Receiver(each, port).join() for each in (actor, Actor(guest, launcher=""))]
    fd = actor.call("socket", socket.SOCK_DGRAM)
    interface = int.from_bytes(socket.inet_aton(GUEST), sys.byteorder)
    actor.call("setsockopt", fd, socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
    actor.call("setsockopt", fd, socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, loop)
    actor.call("setsockopt", fd, socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 7)
    peer.setsockopt(socket.IPPROTO_IP, IP_RECVTTL, 1)

    sizes = [*range(100, 100 + BURST)]
    for size in sizes:
        actor.call("sendto", fd, size, size, (GROUP, port))
        data, ((_, _, ttl),), _, (source, _) = peer.recvmsg(2000, 64)
        assert (data, int.from_bytes(ttl, sys.byteorder), source) == (pattern(size, size), 7, GUEST)
    for receiver in receivers:
        receiver.expect(sizes if loop else [])
    assert waiting(peer) == []
    if not loop:
        assert counters_of(guest, actor.process)["datagrams_out"] == BURST
        assert linux.moved() == {}


def test_a_membership_is_of_one_interface(guest, network):
    network.relay(vlan=5)
    actor, port = Actor(guest), guest.unused_port()
    plain, tagged = Receiver(actor, port).join(), Receiver(actor, port).join(GROUP, relay.GUEST)
    for receiver in plain, tagged:
        actor.call("setsockopt", receiver.fd, socket.IPPROTO_IP, IP_MULTICAST_ALL, 0)
    check_delivery(far_socket(guest, address=relay.PEER), (GROUP, port), [tagged], 200)
    check_delivery(far_socket(guest), (GROUP, port), [plain])
    tagged.expect([])
    assert datagrams_in(guest, actor) == 2 * BURST


@pytest.mark.parametrize("flap", scaled(["interface"], ["interface", "cable"]))
def test_a_membership_outlives_a_link_flap(guest, flap):
    linux, actor, port = LinuxWatch(guest), Actor(guest), guest.unused_port()
    receiver, sender = Receiver(actor, port).join(), far_socket(guest)
    check_delivery(sender, (GROUP, port), [receiver])
    if flap == "interface":
        guest.run("ip link set tw1 down && ip link set tw1 up")
    else:
        guest.card.set("link-down", 2)
        wait_for_carrier(guest, False)
        guest.card.set("link-down", 0)
    wait_for_carrier(guest, True)
    check_delivery(sender, (GROUP, port), [receiver])
    assert datagrams_in(guest, actor) == 2 * BURST
    assert linux.moved() == {}
