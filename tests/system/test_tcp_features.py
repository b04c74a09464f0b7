# SPDX-License-Identifier: MIT
"""TCP's extensions and options, as Linux at the far end sees them."""

import os
import socket
import struct
import time

import pytest

from harness import packets, relay, scaled, wait_until
from harness.actor import Actor
from harness.evidence import (
    LinuxWatch,
    connection_of,
    counters_of,
    far_end_is_silent,
    socket_of,
    stack_of,
)
from harness.packets import ACK, CWR, ECE, FIN, RST, SYN
from harness.tcp_info import tcp_info
from harness.traffic import (
    GUEST,
    TWO_MACHINES,
    dial,
    expect,
    pattern,
    receive,
    wait_acknowledged,
)
from harness.wire import Sender, Tap, guest_mac
from tickwire_feed import frames

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

TCP = socket.IPPROTO_TCP
ALL = {"timestamps", "sack", "scaling", "ecn"}
SYSCTLS = {
    "timestamps": "tcp_timestamps",
    "sack": "tcp_sack",
    "scaling": "tcp_window_scaling",
    "ecn": "tcp_ecn",
}
# With timestamps.
MSS = 1448


def allow(network, runner, features):
    network.sysctl(runner, **{name: int(key in features) for key, name in SYSCTLS.items()})


def data_segment_in(frame):
    segment = packets.segment_in(frame)
    return segment if segment and segment.payload else None


def relayed(guest, network):
    """Returns a relay, an actor and both ends of a connection that has measured its path."""
    router, actor = network.relay(), Actor(guest)
    fd, peer = actor.connected(to=relay.PEER)
    actor.call("setsockopt", fd, TCP, socket.TCP_NODELAY, 1)
    actor.exchange(fd, peer, 30_000)
    wait_until(lambda: socket_of(guest, actor.process)["send_q"] == 0)
    return router, actor, fd, peer


def lose_once(router, offsets):
    """Loses the first sending of the segments that begin so far into the data to come."""
    first, left = [], set(offsets)

    def rule(frame):
        if segment := data_segment_in(frame):
            first.append(segment.seq)
            offset = (segment.seq - first[0]) % 2**32
            if offset in left:
                left.remove(offset)
                return None
        return frame

    router.outward = rule
    return left


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ALL, ALL),
        ({"timestamps", "scaling"}, ALL),
        ({"sack", "ecn"}, ALL),
        (ALL, {"timestamps", "ecn"}),
        (ALL, {"sack", "scaling"}),
    ],
    ids=lambda features: "all" if features == ALL else "+".join(sorted(features)),
)
def test_features_are_used_only_if_both_sides_allow(guest, network, ours, theirs):
    allow(network, guest, ours)
    allow(network, guest.peer, theirs)
    linux, actor, tap = LinuxWatch(guest), Actor(guest), Tap(guest)
    agreed = ours & theirs
    for fd, peer in actor.connected(), actor.accepted():
        actor.exchange(fd, peer, 30_000)
        assert tcp_info(peer).features == agreed
    data = [segment for segment in tap.from_guest() if segment.payload]
    assert {packets.TIMESTAMPS in s.options for s in data} == {"timestamps" in agreed}
    assert any(s.ecn == packets.ECT for s in data) == ("ecn" in agreed)
    assert linux.moved() == {}


def test_by_default_ecn_is_accepted_but_not_asked_for(guest, network):
    network.sysctl(guest.peer, tcp_ecn=1)
    linux, actor = LinuxWatch(guest), Actor(guest)
    assert tcp_info(actor.connected()[1]).features == ALL - {"ecn"}
    assert tcp_info(actor.accepted()[1]).features == ALL
    assert linux.moved() == {}


def test_ate_offers_neither_timestamps_nor_ecn(guest, network):
    network.sysctl(guest, tcp_ecn=1)
    actor, tap = Actor(guest), Tap(guest)
    fd, peer = actor.connected(actor.tcp(ate=0))
    actor.talk(fd, peer)
    syn = tap.from_guest()[0]
    assert syn.flags == SYN
    assert packets.TIMESTAMPS not in syn.options
    assert tcp_info(peer).features == {"sack", "scaling"}
    assert socket_of(guest, actor.process)["ate"]["software_bytes"] > 0


def test_congestion_marks_are_echoed_and_obeyed(guest, network):
    network.sysctl(guest, tcp_ecn=1)
    linux = LinuxWatch(guest)
    router, actor, fd, peer = relayed(guest, network)
    assert not [s for s in router.from_guest()[1:] if s.flags & (ECE | CWR) and not s.flags & SYN]

    def mark(frame):
        segment = packets.segment_in(frame)
        return packets.marked_congested(frame) if segment and segment.ecn else frame

    delivered = guest.peer.snmp()["TcpExt"]["TCPDeliveredCE"]
    unmarked, router.inward = router.inward, mark
    actor.talk(fd, peer)
    wait_acknowledged(peer)
    assert router.from_guest()[-1].flags & ECE
    assert guest.peer.snmp()["TcpExt"]["TCPDeliveredCE"] > delivered

    before = connection_of(guest, actor.process)["cwnd"]
    router.inward, router.outward = unmarked, mark
    actor.exchange(fd, peer, 100_000)
    assert any(segment.flags & CWR and segment.payload for segment in router.from_guest()[1:])
    assert connection_of(guest, actor.process)["cwnd"] < before
    assert linux.moved() == {}


@pytest.mark.parametrize("lost", [(1, 3, 5), (6, 7)], ids=["holes", "tail"])
def test_losses_are_repaired_without_a_time_out(guest, network, lost):
    linux = LinuxWatch(guest)
    router, actor, fd, peer = relayed(guest, network)
    timeouts = counters_of(guest, actor.process)["tcp_timeouts"]
    left = lose_once(router, [number * MSS for number in lost])
    assert actor.call("send", fd, 0, 8 * MSS) == 8 * MSS
    expect(peer, 0, 8 * MSS)
    assert not left
    assert counters_of(guest, actor.process)["tcp_timeouts"] == timeouts
    assert linux.moved() == {}


def test_a_hole_in_what_arrives_is_reported_by_sack(guest, network):
    linux = LinuxWatch(guest)
    router, actor, fd, peer = relayed(guest, network)
    lost = []

    def lose_the_first(frame):
        if not lost and (segment := data_segment_in(frame)):
            lost.append(segment)
            return None
        return frame

    router.inward = lose_the_first
    peer.sendall(pattern(0, 8 * MSS))
    assert actor.call("read", fd, 0, 8 * MSS) == 8 * MSS
    hole = lost[0]
    reports = [s for s in router.from_guest() if packets.SACK in s.options and s.ack == hole.seq]
    starts = {int.from_bytes(report.options[packets.SACK][:4]) for report in reports}
    assert (hole.seq + len(hole.payload)) % 2**32 in starts
    assert linux.moved() == {}


@pytest.mark.parametrize("name", ["reno", "cubic"])
def test_the_congestion_control_is_chosen_and_inherited(guest, name):
    actor = Actor(guest)
    client, (listener, port) = actor.tcp(), actor.listening()
    for fd in client, listener:
        actor.call("congestion", fd, name == "cubic")
    actor.exchange(*actor.connected(client), 50_000)
    peer = dial(guest, port)
    actor.exchange(actor.call("accept", listener), peer, 50_000)
    sockets = stack_of(guest, actor.process)["sockets"]
    assert [sock["tcp"]["congestion"] for sock in sockets if "tcp" in sock] == [name, name]


@pytest.mark.parametrize("cookies", [1, 0])
def test_a_syn_flood_keeps_a_client_out_only_without_cookies(guest, network, cookies):
    forged, syns = ["10.10.1.200", "10.10.1.201"], 300
    network.sysctl(guest, tcp_syncookies=cookies)
    for address in forged:
        # Its SYN-ACKs leave, and nobody takes them, so the handshakes stay half open.
        where = f"{address} dev tw1 lladdr 02:00:0a:0a:01:c8"
        network.change(guest, f"ip neighbour replace {where}", f"ip neighbour delete {where}")
    linux, actor, tap = LinuxWatch(guest), Actor(guest), Tap(guest)
    (listener, port), sender, mac = actor.listening(), Sender(guest, 1), guest_mac(guest)
    for i in range(syns):
        sender.packet(mac, frames.tcp((forged[i % 2], 1024 + i), (GUEST, port), SYN, 1000 * i))

    def answered():
        return len({s.ack for s in tap.from_guest() if s.flags == SYN | ACK})

    def refused():
        return counters_of(guest, actor.process)["drop_listen_queue_full"]

    wait_until(lambda: answered() + refused() >= syns)
    assert len(stack_of(guest, actor.process)["sockets"]) < syns / 2
    if cookies:
        assert answered() == syns
        peer = dial(guest, port)
        actor.exchange(actor.call("accept", listener), peer, 50_000)
        assert tcp_info(peer).features == ALL - {"ecn"}
    else:
        peer = guest.peer.socket()
        peer.settimeout(0.3)
        with pytest.raises(TimeoutError):
            peer.connect((GUEST, port))
    assert linux.moved() == {}


def narrow_path(router, mtu, seq_error=0):
    """Refuses larger packets as a router would, except that it may misquote them."""

    def rule(frame):
        segment = packets.segment_in(frame)
        if not segment or len(segment.packet) <= mtu:
            return frame
        quoted = segment.packet[:24] + struct.pack("!I", (segment.seq + seq_error) % 2**32)
        router.answer(frame, packets.fragmentation_needed(quoted, relay.PEER, mtu))
        return None

    router.outward = rule


def test_fragmentation_needed_counts_only_with_a_sequence_in_flight(guest, network):
    linux = LinuxWatch(guest)
    router, actor, fd, peer = relayed(guest, network)
    before, open_path = connection_of(guest, actor.process)["mss"], router.outward
    narrow_path(router, 1000, seq_error=1_000_000)
    router.frames_from_guest.clear()
    actor.call("send", fd, 0, MSS)
    wait_until(lambda: len([s for s in router.from_guest() if s.payload]) > 1)
    router.outward = open_path
    expect(peer, 0, MSS)
    assert {len(s.packet) for s in router.from_guest() if s.payload} == {1500}
    assert connection_of(guest, actor.process)["mss"] == before

    narrow_path(router, 1000)
    actor.exchange(fd, peer, 30_000)
    assert connection_of(guest, actor.process)["mss"] == before - 500
    assert linux.moved() == {}


def test_keep_alive_probes_a_peer_and_gives_up_on_a_silent_one(guest, network):
    linux = LinuxWatch(guest)
    router, actor, fd, peer = relayed(guest, network)
    wait_acknowledged(peer)
    router.frames_from_guest.clear()
    for name, value in (socket.TCP_KEEPIDLE, 1), (socket.TCP_KEEPINTVL, 1), (socket.TCP_KEEPCNT, 2):
        actor.call("setsockopt", fd, TCP, name, value)
    answers = []
    router.inward = lambda frame: answers.append(frame) or frame
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    answer = wait_until(lambda: [*filter(None, map(packets.segment_in, answers))])[0]
    router.inward = lambda frame: None if packets.segment_in(frame) else frame

    assert actor.error("recv", fd, 0, 1) == "ETIMEDOUT"
    probes = [s for s in router.from_guest() if (s.seq + 1) % 2**32 == answer.ack]
    assert len(probes) == 1 + 2
    with pytest.raises(ConnectionResetError):
        peer.recv(1)
    assert linux.moved() == {}


def test_the_user_time_out_ends_a_connection_with_unacknowledged_data(guest, network):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, _ = actor.connected()
    actor.call("setsockopt", fd, TCP, socket.TCP_USER_TIMEOUT, 700)
    guest.card.set("loss", 1)
    start = time.monotonic()
    actor.call("send", fd, 0, 100)
    assert actor.error("recv", fd, 0, 1) == "ETIMEDOUT"
    assert time.monotonic() - start >= 0.7
    assert linux.moved() == {}


def segments_for(actor, peer, calls):
    """Makes the calls back to back, and returns how many segments brought their bytes to Linux."""
    before = tcp_info(peer).data_segments_in
    for call in calls:
        actor.begin(*call)
    for _ in calls:
        actor.end()
    expect(peer, 0, sum(call[3] for call in calls if call[0] == "send"))
    return tcp_info(peer).data_segments_in - before


def test_small_writes_are_joined_only_when_asked(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    sends = [("send", fd, 10 * i, 10) for i in range(8)]

    def takes(count, calls):
        # What is held back leaves after a while anyway, and a busy host can stall for that long.
        return any(segments_for(actor, peer, calls) == count for _ in range(5))

    def nagle():
        actor.talk(fd, peer)
        peer.setsockopt(TCP, socket.TCP_QUICKACK, 0)
        return segments_for(actor, peer, sends)

    assert any(nagle() == 2 for _ in range(5))
    actor.call("setsockopt", fd, TCP, socket.TCP_NODELAY, 1)
    assert takes(len(sends), sends)
    assert takes(1, [*((*send, socket.MSG_MORE) for send in sends[:-1]), sends[-1]])
    cork, uncork = (("setsockopt", fd, TCP, socket.TCP_CORK, on) for on in (1, 0))
    assert takes(1, [cork, *sends, uncork])

    start = time.monotonic()
    assert takes(1, [cork, *sends])
    assert time.monotonic() - start >= 0.19
    assert linux.moved() == {}


def test_quickack_decides_whether_an_ack_waits(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    delayed = counters_of(guest, actor.process)["tcp_delayed_acks"]
    for quick in 0, 1, 0:
        actor.call("setsockopt", fd, TCP, socket.TCP_QUICKACK, quick)
        actor.begin("recv", fd, 0, 10)
        peer.sendall(pattern(0, 10))
        assert actor.end() == 10
        wait_acknowledged(peer)
        delayed += not quick
        assert counters_of(guest, actor.process)["tcp_delayed_acks"] == delayed
    assert linux.moved() == {}


@pytest.mark.parametrize("size", [8192, 100_000])
def test_buffer_sizes_are_obeyed(guest, size):
    """The size is of payload. Linux reports twice as much, and keeps half for its overhead."""
    linux, actor, tap = LinuxWatch(guest), Actor(guest), Tap(guest)
    fd = actor.tcp()
    for name in socket.SO_SNDBUF, socket.SO_RCVBUF:
        actor.call("setsockopt", fd, socket.SOL_SOCKET, name, size)
    _, peer = actor.connected(fd, peer_buffer=4096)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 212_000)
    offered = peer.send(pattern(0, 3 * size))
    wait_until(lambda: tap.from_guest()[-1].window == 0)

    actor.call("setfl", fd, os.O_NONBLOCK)
    written = actor.call("write", fd, 0, 1_000_000)
    shown = socket_of(guest, actor.process)
    assert shown["send_q"] <= size <= written
    # It may overshoot by a quarter, rather than take back a window that it has offered.
    assert size <= shown["recv_q"] <= 1.25 * size + MSS

    actor.call("setfl", fd, 0)
    expect(peer, 0, written)
    assert actor.call("read", fd, 0, offered) == offered
    assert linux.moved() == {}


def test_time_wait_keeps_the_timestamps_and_yields_to_a_new_connection(guest, network):
    router, actor = network.relay(), Actor(guest)
    listener, port = actor.listening(relay.GUEST)
    peer = dial(guest, port, relay.GUEST)
    fd, name = actor.call("accept", listener), peer.getsockname()
    actor.talk(fd, peer)
    actor.call("close", fd)
    assert receive(peer) == b""

    # The last ACK is lost, so the peer repeats its FIN to whoever keeps TIME-WAIT.
    open_path, router.outward = router.outward, lambda frame: None
    count = len(router.from_guest())
    peer.close()
    wait_until(lambda: router.from_guest()[count:])
    wait_until(lambda: len(stack_of(guest, actor.process)["sockets"]) == 1)
    router.outward = open_path
    wait_until(lambda: far_end_is_silent(guest))
    fin = next(segment for segment in router.from_guest() if segment.flags & FIN)
    last = router.from_guest()[-1]
    assert (last.flags, last.seq) == (ACK, (fin.seq + 1) % 2**32)
    assert (last.timestamp - fin.timestamp) % 2**32 < 60_000

    again = guest.peer.socket()
    again.bind(name)
    again.connect((relay.GUEST, port))
    actor.talk(actor.call("accept", listener), again)
    assert connection_of(guest, actor.process)["bytes_received"] > 0
    assert not [segment for segment in router.from_guest() if segment.flags & RST]
