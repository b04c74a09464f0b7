# SPDX-License-Identifier: MIT
"""UDP between the library and Linux."""

import ipaddress
import select
import signal
import socket
from contextlib import nullcontext

import pytest

from harness import packets, relay, scaled, wait_until
from harness.actor import Actor
from harness.evidence import LinuxWatch, counters_of, keeper_stopped, socket_of, stack_of, stacks
from harness.traffic import GUEST, PEER, TWO_MACHINES, datagram_socket, pattern, waiting
from harness.wire import lap_ring

pytestmark = pytest.mark.machines(*TWO_MACHINES)

one_machine = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

LARGEST = 1472
BURST = 20


def pair(guest, address=GUEST):
    """Returns an actor, its bound socket, and a far end that is connected to that."""
    actor, peer = Actor(guest), datagram_socket(guest)
    fd, port = actor.bound(socket.SOCK_DGRAM, address)
    peer.connect((GUEST, port))
    return actor, fd, peer


def echo_server(guest):
    port, peer = guest.unused_port(), datagram_socket(guest)
    server = guest.spawn(f"tickwire run echo-server --udp {port}")
    server.expect("echoing", stderr=True)
    peer.connect((GUEST, port))
    return server, peer


@pytest.mark.parametrize("switch", [None, "slot-by-slot", "late-completion"])
def test_datagrams_of_all_sizes_pass_both_ways(guest, switch):
    linux = LinuxWatch(guest)
    server, peer = echo_server(guest)
    if switch:
        guest.card.set(switch, True)
    # All that end in the first two slots, where the checksum's tail and the FCS move about.
    some = [*range(1, 200), *range(200, LARGEST, 13), LARGEST]
    sizes = scaled(some, [*range(1, LARGEST + 1)] * 10)
    for start in range(0, len(sizes), BURST):
        burst = [pattern(size, size) for size in sizes[start : start + BURST]]
        for datagram in burst:
            peer.send(datagram)
        assert [peer.recv(2000) for _ in burst] == burst

    counters = stack_of(guest, server)["counters"]
    assert counters["datagrams_in"] == counters["datagrams_out"] == len(sizes)
    assert linux.moved() == {}


def test_an_empty_datagram_is_echoed_in_its_turn(guest):
    server, peer = echo_server(guest)
    burst = [b"before", b"", b"after"]
    for datagram in burst:
        peer.send(datagram)
    assert [peer.recv(100) for _ in burst] == burst
    assert stack_of(guest, server)["counters"]["datagrams_in"] == len(burst)


@pytest.mark.parametrize("fault", ["loss", "corrupt"])
def test_a_bad_cable_costs_only_the_datagrams_that_it_strikes(guest, fault):
    server, peer = echo_server(guest)
    counter = {"loss": "cable-lost", "corrupt": "cable-corrupted"}[fault]
    before, sent, echoed = guest.card.get(counter), [], []

    def all_accounted_for():
        echoed.extend(waiting(peer))
        return len(echoed) + guest.card.get(counter) - before >= len(sent)

    guest.card.set(fault, 0.1)
    for _ in range(scaled(10, 500)):
        for _ in range(BURST):
            sent.append(pattern(len(sent), 300))
            peer.send(sent[-1])
        wait_until(all_accounted_for)

    assert len(sent) / 2 < len(echoed) < len(sent)
    assert echoed == [datagram for datagram in sent if datagram in echoed]
    assert stack_of(guest, server)["counters"]["datagrams_in"] > len(echoed)


def test_sendto_binds_and_recvfrom_names_the_sender(guest):
    linux, actor, peer = LinuxWatch(guest), Actor(guest), datagram_socket(guest)
    fd = actor.call("socket", socket.SOCK_DGRAM)
    assert actor.call("sendto", fd, 3, 200, peer.getsockname()) == 200
    data, source = peer.recvfrom(2000)
    assert (data, source[0]) == (pattern(3, 200), GUEST)
    peer.sendto(pattern(9, 50), source)
    answer = actor.ask("recvfrom", fd, 9, 2000)
    assert answer.result == 50
    assert answer.values == [int(ipaddress.IPv4Address(PEER)), peer.getsockname()[1]]
    assert linux.moved() == {}


def test_a_connected_socket_hears_only_its_peer(guest):
    actor, fd, peer = pair(guest)
    actor.call("connect", fd, peer.getsockname())
    datagram_socket(guest).sendto(b"from a stranger", peer.getpeername())
    peer.send(pattern(0, 10))
    assert actor.call("recv", fd, 0, 100) == 10
    assert actor.error("recv", fd, 0, 100, socket.MSG_DONTWAIT) == "EAGAIN"
    assert socket_of(guest, actor.process)["state"] == "CONNECTED"


def test_a_closed_port_at_the_peer_refuses(guest):
    actor = Actor(guest)
    fd = actor.call("socket", socket.SOCK_DGRAM)
    actor.call("connect", fd, (PEER, guest.unused_port()))
    actor.call("send", fd, 0, 10)
    assert actor.error("recv", fd, 0, 10) == "ECONNREFUSED"
    assert stack_of(guest, actor.process)["counters"]["datagrams_out"] == 1


def test_a_datagram_with_no_route_or_of_too_many_bytes_fails(guest):
    actor, fd, peer = pair(guest)
    assert actor.error("sendto", fd, 0, 10, ("10.10.9.9", 7)) == "ENETUNREACH"
    assert actor.error("sendto", fd, 0, 65508, peer.getsockname()) == "EMSGSIZE"


def test_datagrams_wait_for_a_sleeping_receiver(guest):
    linux = LinuxWatch(guest)
    actor, fd, peer = pair(guest)
    for i in range(BURST):
        peer.send(pattern(i, 100 + i))
    wait_until(lambda: stack_of(guest, actor.process)["counters"]["datagrams_in"] == BURST)
    assert [actor.call("recv", fd, i, 2000) for i in range(BURST)] == [*range(100, 100 + BURST)]
    assert linux.moved() == {}


def test_a_wildcard_socket_also_serves_loopback(guest):
    actor, fd, peer = pair(guest, "0.0.0.0")
    actor.begin("recv", fd, 0, 2000)
    assert actor.still_blocked()
    guest.run(f"socat -u - UDP4:127.0.0.1:{peer.getpeername()[1]}", pattern(0, 500))
    assert actor.end() == 500
    peer.send(pattern(1, 600))
    assert actor.call("recv", fd, 1, 2000) == 600
    assert stack_of(guest, actor.process)["counters"]["datagrams_in"] == 1


def test_the_port_returns_to_linux_when_the_program_is_killed(guest):
    actor, _, peer = pair(guest)
    actor.process.kill()
    wait_until(lambda: not stacks(guest))
    peer.send(b"anybody there?")
    with pytest.raises(ConnectionRefusedError):
        peer.recv(100)


@pytest.mark.parametrize("keeper", ["running", "stopped"])
def test_datagrams_outlive_a_lap_of_the_ring_while_the_program_is_stopped(guest, keeper):
    linux = LinuxWatch(guest)
    actor, fd, peer = pair(guest)
    with keeper_stopped(guest, actor.process) if keeper == "stopped" else nullcontext():
        actor.process.signal(signal.SIGSTOP)
        for i in range(BURST):
            if i == BURST // 2:
                lap_ring(guest)
            peer.send(pattern(i, 1000))
        actor.process.signal(signal.SIGCONT)
        assert [actor.call("recv", fd, i, 2000) for i in range(BURST)] == [1000] * BURST

    assert actor.error("recv", fd, 0, 2000, socket.MSG_DONTWAIT) == "EAGAIN"
    assert linux.moved() == {}


@one_machine
def test_datagrams_from_empty_to_the_largest_pass_both_ways(guest):
    linux = LinuxWatch(guest)
    actor, fd, peer = pair(guest)
    whole, fragmented = [0, 1, LARGEST], [LARGEST + 1, 2952, 2953, 9000, 32768, 65507]
    for size in whole + fragmented:
        peer.send(pattern(size, size))
        assert actor.call("recv", fd, size, 65536) == size
        assert actor.call("sendto", fd, size + 1, size, peer.getsockname()) == size
        assert peer.recv(65536) == pattern(size + 1, size)

    counters = counters_of(guest, actor.process)
    assert counters["datagrams_in"] == counters["datagrams_out"] == len(whole)
    assert linux.moved() == {"InDatagrams": len(fragmented), "OutDatagrams": len(fragmented)}


@one_machine
def test_port_unreachable_is_told_once_and_only_to_a_connected_socket(guest):
    actor, fd, peer = pair(guest)
    closed = (PEER, guest.unused_port())
    actor.call("sendto", fd, 0, 10, closed)
    # The far end has refused by the time that it has the next datagram.
    actor.call("sendto", fd, 0, 10, peer.getsockname())
    peer.send(peer.recv(100))
    assert actor.call("recv", fd, 0, 100) == 10

    actor.call("connect", fd, closed)
    actor.call("send", fd, 0, 10)
    assert actor.ask("poll", -1, select.POLLIN, fd).values == [select.POLLERR]
    assert actor.error("send", fd, 0, 10) == "ECONNREFUSED"
    assert actor.call("getsockopt", fd, socket.SOL_SOCKET, socket.SO_ERROR) == 0
    assert counters_of(guest, actor.process)["datagrams_out"] == 3


@one_machine
def test_a_full_receive_queue_counts_what_it_drops(guest):
    linux, sent = LinuxWatch(guest), 100
    actor, fd, peer = pair(guest)
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
    for i in range(sent):
        peer.send(pattern(i, 1000))

    def kept():
        counters = counters_of(guest, actor.process)
        settled = counters["datagrams_in"] + counters["drop_udp_queue_full"] == sent
        return settled and counters["datagrams_in"]

    count = wait_until(kept)
    # Linux doubles the size that is asked for, and lets one datagram cross the limit.
    assert 8 <= count <= 17
    assert [actor.call("recv", fd, i, 2000) for i in range(count)] == [1000] * count
    peer.send(pattern(0, 10))
    assert actor.call("recv", fd, 0, 2000) == 10
    assert linux.moved() == {}


@one_machine
def test_fragmentation_needed_lowers_the_path_mtu(guest, network):
    router, actor = network.relay(), Actor(guest)
    peer = datagram_socket(guest, relay.PEER, relay.GUEST)
    fd = actor.call("socket", socket.SOCK_DGRAM)
    actor.call("connect", fd, peer.getsockname())
    actor.call("send", fd, 0, 1400)
    assert peer.recv(2000) == pattern(0, 1400)
    frame = router.frames_from_guest[-1]
    router.answer(frame, packets.fragmentation_needed(frame[14:], relay.PEER, 1000))
    assert actor.error("recv", fd, 0, 10) == "EMSGSIZE"

    router.frames_from_guest.clear()
    for size in 1400, 972:
        actor.call("send", fd, 0, size)
        assert peer.recv(2000) == pattern(0, size)
    assert max(map(len, router.frames_from_guest)) == 14 + 1000
    assert counters_of(guest, actor.process)["datagrams_out"] == 2


@one_machine
def test_a_redirect_changes_the_gateway(guest, network):
    router, actor, distant, better = network.relay(), Actor(guest), "10.10.7.7", "10.10.2.103"
    addresses = f"ip address {{0}} {distant}/32 dev lo && ip address {{0}} {better}/32 dev peer1"
    network.change(guest.peer, addresses.format("add"), addresses.format("delete"))
    # Linux follows a redirect only to a neighbour that it already knows.
    guest.run(f"ip route add {distant} via {relay.PEER} && ping -c 1 {better}")
    peer = datagram_socket(guest, distant, relay.GUEST)
    fd = actor.call("socket", socket.SOCK_DGRAM)
    actor.call("connect", fd, peer.getsockname())

    def passes_the_router():
        router.frames_from_guest.clear()
        actor.call("send", fd, 0, 100)
        assert peer.recv(2000) == pattern(0, 100)
        return [f for f in router.frames_from_guest if packets.packet_in(f, socket.IPPROTO_UDP)]

    (frame,) = passes_the_router()
    router.answer(frame, packets.redirect(frame[14:], relay.PEER, better))
    wait_until(lambda: not passes_the_router(), 10)
    linux = LinuxWatch(guest)
    assert not passes_the_router()
    assert linux.moved() == {}
