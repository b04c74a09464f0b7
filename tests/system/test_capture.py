# SPDX-License-Identifier: MIT
"""`tickwire capture`, judged by tcpdump and by what the cable carried."""

import re
import signal
import socket
import struct
import subprocess

import pytest

from harness import scaled, wait_until
from harness.actor import Actor
from harness.contexts import NativeServer
from harness.evidence import LinuxWatch, counters_of, stacks
from harness.installing import soak_only
from harness.leases import driver_counters, unbound
from harness.packets import segment_in
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    datagram_socket,
    dial,
    pattern,
    receive,
    resolve_neighbours,
)
from harness.trigger import RECORD, Trigger
from harness.wire import Sender, Tap, interrupts_off

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

NOTHING_MISSED = {"dropped": 0, "unseen_in": 0, "unseen_out": 0, "laps": 0}


class Capture:
    def __init__(self, guest, words="-i tw1", first=""):
        self.path = guest.shared / f"{guest.unused_port()}.pcap"
        self.process = guest.spawn(f"{first} exec tickwire capture -w {self.path} {words}")
        self.process.expect("capturing on", stderr=True)

    def end(self, status=0):
        self.process.signal(signal.SIGINT)
        return self.counts(status)

    def counts(self, status):
        """Port 1's, once it has ended."""
        assert self.process.wait() == status
        line = re.search(r"tw1: (written=.*)", self.process.stderr)[1]
        return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line)}

    def frames(self):
        data, frames, at = self.path.read_bytes(), [], 24
        while at + 16 <= len(data):
            (length,) = struct.unpack_from("I", data, at + 8)
            frames.append(data[at + 16 : at + 16 + length])
            at += 16 + length
        return frames

    def segments(self):
        return list(filter(None, map(segment_in, self.frames())))

    def tcpdump(self, *words):
        command = ["tcpdump", "-nr", "-", *words]
        shown = subprocess.run(
            command, input=self.path.read_bytes(), capture_output=True, check=True
        )
        return shown.stdout.decode()


def assert_same_as_the_cable(captured, tap):
    for source in (GUEST, PEER):
        ours, theirs = (
            [segment.packet for segment in segments if segment.source[0] == source]
            for segments in (captured, tap.segments())
        )
        assert theirs
        assert len(ours) == len(theirs)
        assert ours == theirs


def distance(start, seq):
    return (seq - start + 2**31) % 2**32 - 2**31


def unbroken(spans):
    """How far from 0 they reach without a gap."""
    reached = 0
    for start, end in sorted(spans):
        if start <= reached:
            reached = max(reached, end)
    return reached


def test_tcpdump_reads_the_main_job_from_both_ports(guest):
    linux, trigger = LinuxWatch(guest), Trigger(guest)
    capture, tap, actor = Capture(guest, ""), Tap(guest), Actor(guest)
    fd, peer = actor.connected(actor.tcp(ate=0))
    order = trigger.fire()
    assert receive(peer, RECORD) == order
    actor.talk(fd, peer)
    actor.process.finish()
    assert receive(peer) == b""
    peer.close()
    wait_until(lambda: not stacks(guest))
    assert linux.moved() == {}
    guest.peer.run(f"ping -c 1 {GUEST}")

    assert NOTHING_MISSED.items() <= capture.end().items()
    assert_same_as_the_cable(capture.segments(), tap)
    cause, effect = (frame for frame in capture.frames() if order in frame)
    assert (segment_in(cause), segment_in(effect).payload) == (None, order)
    text = capture.tcpdump("-vv")
    assert text.count("(correct)") == len(tap.segments())
    assert (text.count("ICMP echo request"), text.count("ICMP echo reply")) == (1, 1)
    assert capture.path.stat().st_mode & 0o777 == 0o600


def test_a_running_stack_is_captured_and_then_gets_its_memory_back(guest):
    linux, actor = LinuxWatch(guest), Actor(guest, {"TICKWIRE_SPIN_US": "20000"})
    fd, peer = actor.connected()
    actor.talk(fd, peer)
    guest.card.set("late-completion", True)
    capture = Capture(guest, "-i exanic0:1 tcp")
    length = scaled(100_000, 5_000_000)
    actor.exchange(fd, peer, length)
    guest.card.set("late-completion", False)
    assert NOTHING_MISSED.items() <= capture.end().items()

    first, spans = {}, {GUEST: [], PEER: []}
    for segment in capture.segments():
        source = segment.source[0]
        offset = distance(first.setdefault(source, segment.seq), segment.seq)
        spans[source].append((offset, offset + len(segment.payload)))
        if source == GUEST and PEER in first:
            shown = max(end for _, end in spans[PEER][-100:])
            assert distance(first[PEER], segment.ack) <= shown, "an answer before its question"
    assert [unbroken(one) for one in spans.values()] == [length, length]

    before = counters_of(guest, actor.process)
    actor.talk(fd, peer)
    after = counters_of(guest, actor.process)
    assert after["frames_sent"] > before["frames_sent"]
    assert after["frames_sent_by_module"] == before["frames_sent_by_module"] > 0
    assert linux.moved() == {}


def test_frames_that_a_stack_reads_from_its_own_ring_are_captured(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    server = guest.spawn(f"tickwire run --spin 20000 shards master {port} ab {GUEST}")
    server.expect("ready")
    server.expect("ready")
    wait_until(lambda: sum(r["ring"] > 0 for s in stacks(guest) for r in s["rings"]) >= 2)
    capture, sock = Capture(guest), dial(guest, port)
    receive(sock, 1)
    messages = [pattern(100 * i, 100) for i in range(30)]
    for message in messages:
        sock.sendall(message)
        assert receive(sock, 100) == message
    assert NOTHING_MISSED.items() <= capture.end().items()
    payloads = [(s.source[0], s.payload) for s in capture.segments() if len(s.payload) == 100]
    assert list(dict.fromkeys(payloads)) == [(end, m) for m in messages for end in (PEER, GUEST)]
    assert linux.moved() == {}


def test_a_pipe_into_tcpdump_shows_datagrams_and_ends_with_its_reader(guest):
    actor, peer = Actor(guest), datagram_socket(guest)
    fd, port = actor.bound(socket.SOCK_DGRAM)
    linux = LinuxWatch(guest)
    pipe = guest.spawn("(tickwire capture udp; echo status $? >&2) | tcpdump -Z root -c 2 -lnr -")
    pipe.expect("capturing on tw0 tw1", stderr=True)
    assert actor.call("sendto", fd, 0, 200, peer.getsockname()) == 200
    peer.sendto(peer.recv(100), (GUEST, port))
    assert pipe.wait() == 0
    ours, theirs = f"{GUEST}.{port}", f"{PEER}.{peer.getsockname()[1]}"
    assert [line.split(" ", 2)[2] for line in pipe.stdout.splitlines()] == [
        f"{ours} > {theirs}: UDP, length 200",
        f"{theirs} > {ours}: UDP, length 100",
    ]
    assert "status 0" in pipe.stderr
    assert linux.moved() == {}


def test_what_is_missed_is_counted(guest):
    resolve_neighbours(guest)
    capture, sender = Capture(guest, "-i tw1 --buffer 1 ether proto 0x88b5"), Sender(guest, 1)
    guest.run(f"raw-frames tw1 {PEER}")
    capture.process.signal(signal.SIGSTOP)
    start, sent = driver_counters(guest)["rx_to_linux"], 0
    for _ in range(4):
        for _ in range(200):
            sender.broadcast(bytes(1500))
        sent += 200
        wait_until(lambda sent=sent: driver_counters(guest)["rx_to_linux"] >= start + sent)
    capture.process.signal(signal.SIGCONT)
    counts = capture.end(status=3)
    assert (counts["unseen_in"], counts["unseen_out"]) == (0, 1)
    assert counts["dropped"]
    assert len(capture.frames()) == counts["written"] == sent - counts["dropped"]


def test_frames_for_a_native_contexts_ring_are_counted_as_unseen(guest):
    resolve_neighbours(guest)
    server = NativeServer(guest)
    tap, capture = Tap(guest), Capture(guest, "-i tw1 tcp")
    server.connection()
    counts = capture.end(status=3)
    arrived = [segment for segment in tap.segments() if segment.source[0] == PEER]
    assert 0 < counts["unseen_in"] <= len(arrived)
    assert (counts["written"], counts["dropped"], counts["laps"]) == (0, 0, 0)
    assert "rings of their own" in capture.process.stderr


def test_a_ring_that_laps_the_driver_is_counted(guest):
    capture, sender = Capture(guest, "-i tw1 icmp"), Sender(guest, 1)
    # Its requests for the counts would make the driver catch up.
    capture.process.signal(signal.SIGSTOP)
    before = driver_counters(guest)
    with interrupts_off(guest):
        while driver_counters(guest)["card_rx_frames"] < before["card_rx_frames"] + 1300:
            for _ in range(450):
                sender.broadcast(bytes(1500))
    capture.process.signal(signal.SIGCONT)
    guest.peer.run(f"ping -c 1 -w 30 {GUEST}")
    counts = capture.end(status=3)
    assert counts["laps"] == driver_counters(guest)["rx_lapped"] - before["rx_lapped"] > 0
    assert counts["unseen_in"] > 1000
    assert "overtook the driver" in capture.process.stderr


def test_a_file_that_fills_up_ends_with_a_whole_frame(guest):
    capture = Capture(guest, "-i tw1 ether proto 0x88b5", first="ulimit -f 20;")
    sender = Sender(guest, 1)
    for _ in range(30):
        sender.broadcast(bytes(1000))
    written = capture.counts(status=1)["written"]
    assert "File too large" in capture.process.stderr
    assert written == (20 * 512 - 24) // (16 + 1014)
    assert capture.tcpdump().count("0x88b5") == written


def test_signals_in_quick_succession_lose_nothing(guest):
    """timeout(1) sends one to its child, and then one to its group."""
    capture = Capture(guest, "-i tw1 icmp")
    guest.peer.run(f"ping -c 1 {GUEST}")
    guest.run(f"while kill {capture.process.pid}; do :; done")
    assert capture.counts(status=0)["written"] == len(capture.frames()) == 2


@soak_only
def test_a_later_signal_gives_up_on_a_reader_that_is_stuck(guest):
    stuck = "cd $(mktemp -d); mkfifo pipe; exec tickwire capture -i tw1 1<>pipe"
    capture, sender = guest.spawn(stuck), Sender(guest, 1)
    capture.expect("capturing on", stderr=True)
    for _ in range(100):
        sender.broadcast(bytes(1500))
    guest.peer.run(f"ping -c 1 {GUEST}")
    guest.run(f"while kill {capture.pid}; do sleep 0.2; done")
    assert capture.wait() == -signal.SIGTERM


def test_limits_and_refusals(guest):
    capture = Capture(guest, "-c 3 -s 40 icmp")
    guest.peer.run(f"ping -c 3 -i 0.01 {GUEST}")
    assert capture.process.wait() == 0
    assert [len(frame) for frame in capture.frames()] == [40] * 3
    kept = f"-w {capture.path}"
    for command, status, complaint in (
        ("tickwire capture --duration 0.05 port 1", 0, "written=0"),
        (f"tickwire capture {kept} port port", 2, "the filter 'port port' is wrong"),
        (f"tickwire capture {kept} -i lo", 1, "not a port of the card"),
        ("tickwire capture -w /dev/full", 1, "No space left"),
        ("tickwire capture >&-", 1, "Bad file descriptor"),
        (f"setpriv --bounding-set -net_admin tickwire capture {kept}", 1, "CAP_NET_ADMIN"),
    ):
        result = guest.run(command, check=False)
        assert result.returncode == status, command
        assert complaint in result.stderr
    assert len(capture.frames()) == 3


def test_a_capture_ends_with_its_process_or_its_card(guest):
    killed, lasting = Capture(guest), Capture(guest, "icmp")
    killed.process.kill()
    killed.process.wait()
    assert "captures  1," in guest.run("tickwire config tw1").stdout
    lasting.process.signal(signal.SIGSTOP)
    guest.peer.run(f"ping -c 3 -i 0.01 {GUEST}")
    with unbound(guest):
        lasting.process.signal(signal.SIGCONT)
        assert lasting.counts(status=1)["written"] == len(lasting.frames()) == 6
    assert "captures" not in guest.run("tickwire config").stdout
