# SPDX-License-Identifier: MIT
"""TCP between the library and Linux, and the keeper that runs it while the program does not."""

import os
import signal
import socket
import time

import pytest

from harness import scaled, wait_until
from harness.actor import Actor
from harness.debug_kernel import PATIENCE
from harness.evidence import LinuxWatch, socket_of, stack_of, stacks
from harness.traffic import (
    PEER,
    TWO_MACHINES,
    dial,
    expect,
    pattern,
    receive,
    wait_acknowledged,
)
from harness.wire import lap_ring

pytestmark = pytest.mark.machines(*TWO_MACHINES)

# The card's switches, and how many bytes to pass each way under them.
CONDITIONS = {
    "clean": ({}, 2_000_000),
    "loss": ({"loss": 0.02}, 200_000),
    "disorder": ({"reorder": 0.05, "duplicate": 0.05, "corrupt": 0.01}, 200_000),
    "slot-by-slot": ({"slot-by-slot": True}, 200_000),
    "late-completion": ({"late-completion": True}, 500_000),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_bulk_data_passes_both_ways(guest, condition):
    switches, length = CONDITIONS[condition]
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    bad_records = guest.card.get("bad-records")
    for name, value in switches.items():
        guest.card.set(name, value)

    for offset in range(0, length * scaled(1, 25), length):
        actor.begin("write", fd, offset, length)
        expect(peer, offset, length)
        assert actor.end() == length
        actor.begin("read", fd, offset + 1, length)
        peer.sendall(pattern(offset + 1, length))
        assert actor.end() == length

    assert socket_of(guest, actor.process)["tcp"]["bytes_received"] == offset + length
    assert guest.card.get("bad-records") == bad_records
    assert linux.moved() == {}


def test_frames_that_the_card_marks_bad_are_not_delivered(guest):
    actor = Actor(guest)
    fd, peer = actor.connected()
    guest.card.set("rx-error", "bad-fcs")
    actor.begin("read", fd, 0, 100)
    peer.sendall(pattern(0, 100))
    assert actor.still_blocked()
    guest.card.set("rx-error", "none")
    assert actor.end() == 100


def test_a_refused_connect_fails(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    assert actor.error("connect", actor.tcp(), (PEER, guest.unused_port())) == "ECONNREFUSED"
    assert linux.moved() == {}


def test_an_unreachable_connect_fails(guest):
    actor = Actor(guest)
    assert actor.error("connect", actor.tcp(), ("10.10.9.9", 7)) == "ENETUNREACH"
    # On the cable's own network, but nobody answers ARP for it.
    assert actor.error("connect", actor.tcp(), ("10.10.1.102", 7)) == "EHOSTUNREACH"
    assert stack_of(guest, actor.process)["counters"]["tcp_active_opens"] == 1


def test_a_listener_opens_only_once_its_stack_is_ready(guest):
    """Or a client that was retrying would get in first, and be served by Linux for good."""
    server = guest.spawn(
        f"strace -D -e trace=listen,open,openat tickwire run echo-server {guest.unused_port()}"
    )
    server.expect("echoing on", stderr=True)
    before, _, after = server.stderr.partition("listen(")
    assert "/dev/tickwire" in before.rpartition("libtickwire-preload.so")[2]
    assert "/dev/tickwire" not in after


def test_a_closed_listener_refuses(guest):
    actor = Actor(guest)
    listener, port = actor.listening()
    actor.call("close", listener)
    with pytest.raises(ConnectionRefusedError):
        dial(guest, port)


def test_the_program_can_read_after_its_half_close(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    actor.call("write", fd, 0, 5000)
    actor.call("shutdown", fd, socket.SHUT_WR)
    assert receive(peer) == pattern(0, 5000)
    assert actor.error("send", fd, 0, 1) == "EPIPE"
    actor.begin("read", fd, 0, 200_000)
    peer.sendall(pattern(0, 100_000))
    peer.close()
    assert actor.end() == 100_000
    assert linux.moved() == {}


def test_the_program_can_write_after_the_peers_half_close(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    peer.sendall(pattern(0, 5000))
    peer.shutdown(socket.SHUT_WR)
    assert actor.call("read", fd, 0, 9000) == 5000
    actor.begin("write", fd, 0, 100_000)
    expect(peer, 0, 100_000)
    assert linux.moved() == {}
    assert actor.end() == 100_000
    actor.call("close", fd)
    assert receive(peer) == b""


@pytest.mark.parametrize("end", ["exit", "SIGKILL"])
def test_queued_data_outlives_the_program_and_then_the_keeper_ends(guest, end):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected(peer_buffer=8192)
    actor.call("setfl", fd, os.O_NONBLOCK)
    length = actor.call("write", fd, 0, 100_000)
    stack = stack_of(guest, actor.process)
    assert stack["sockets"][0]["send_q"] > length / 2
    if end == "exit":
        actor.process.finish()
    else:
        actor.process.kill()
        actor.process.wait()
    assert stack["id"] in [other["id"] for other in stacks(guest)]

    expect(peer, 0, length)
    assert receive(peer) == b""
    assert linux.moved() == {}
    peer.close()
    wait_until(lambda: guest.run(f"test -e /proc/{stack['keeper_pid']}", check=False).returncode)
    assert stacks(guest) == []


def test_handshakes_and_acks_go_on_while_the_program_sleeps(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    listener, port = actor.listening()
    peer = dial(guest, port)
    peer.sendall(pattern(0, 20_000))
    wait_acknowledged(peer)
    assert actor.call("read", actor.call("accept", listener), 0, 20_000) == 20_000
    assert linux.moved() == {}


def test_an_idle_keeper_never_wakes_and_has_no_privilege(guest):
    actor = Actor(guest)
    actor.talk(*actor.connected())
    keeper = stack_of(guest, actor.process)["keeper_pid"]

    def status():
        lines = guest.run(f"cat /proc/{keeper}/status").stdout.splitlines()
        return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}

    def sleeps_through_a_second():
        before = status()
        time.sleep(1)
        return before["State"][0] == "S" and status() == before

    # The last acknowledgement and its timers come first. The status counts context switches.
    wait_until(sleeps_through_a_second, 10 * PATIENCE)
    assert "0" not in status()["Uid"]
    assert int(status()["CapEff"][0], 16) == 0


def test_the_keepers_death_fails_the_sockets(guest):
    actor = Actor(guest)
    fd, _ = actor.connected()
    keeper = stack_of(guest, actor.process)["keeper_pid"]
    actor.begin("recv", fd, 0, 1)
    assert actor.still_blocked()
    guest.run(f"kill -KILL {keeper}")
    assert actor.answer().error
    assert actor.error("send", fd, 0, 1) == "EPIPE"
    assert actor.call("close", fd) == 0

    actor.talk(*actor.connected())
    assert stack_of(guest, actor.process)["keeper_pid"] not in (0, keeper)


def test_a_wildcard_listener_serves_both_ports_and_loopback(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    listener, port = actor.listening("0.0.0.0")
    for address in ("10.10.0.50", "10.10.1.51"):
        peer = dial(guest, port, address)
        actor.talk(actor.call("accept", listener), peer)
    assert linux.moved() == {}

    nc = guest.spawn(f"nc -N 127.0.0.1 {port}")
    fd = actor.call("accept", listener)
    nc.stdin.write(pattern(0, 3000))
    assert actor.call("read", fd, 0, 3000) == 3000
    actor.call("write", fd, 9, 3000)
    actor.call("close", fd)
    assert nc.finish().stdout_bytes == pattern(9, 3000)


def test_more_stacks_than_the_card_has_transmit_pages_for(guest):
    linux, length = LinuxWatch(guest), scaled(30_000, 1_000_000)
    actors = [Actor(guest) for _ in range(scaled(10, 24))]
    connections = [(actor, *actor.connected()) for actor in actors]
    for i, (actor, fd, _) in enumerate(connections):
        actor.begin("write", fd, i, length)
    for i, (actor, _, peer) in enumerate(connections):
        expect(peer, i, length)
        assert actor.end() == length
    for actor, fd, peer in connections:
        actor.talk(fd, peer)

    busy = [stack for stack in stacks(guest) if stack["sockets"]]
    assert sorted(stack["pid"] for stack in busy) == sorted(a.process.pid for a in actors)
    assert linux.moved() == {}


def test_a_child_without_the_preload_uses_an_inherited_socket(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    peer.sendall(pattern(0, 1000))
    assert actor.call("read", fd, 0, 100) == 100
    actor.begin("cat", fd)
    expect(peer, 100, 900)
    for offset in range(1000, 200_000, 40_000):
        peer.sendall(pattern(offset, 40_000))
        expect(peer, offset, 40_000)
    peer.shutdown(socket.SHUT_WR)
    assert actor.end() == 0
    actor.call("write", fd, 0, 100)
    expect(peer, 0, 100)
    assert linux.moved() == {}


def test_a_connection_outlives_a_lap_of_the_ring_while_the_program_is_stopped(guest):
    linux, actor = LinuxWatch(guest), Actor(guest)
    fd, peer = actor.connected()
    actor.process.signal(signal.SIGSTOP)
    peer.sendall(pattern(0, 5000))
    lap_ring(guest)
    peer.sendall(pattern(5000, 5000))
    wait_acknowledged(peer)
    actor.process.signal(signal.SIGCONT)
    assert actor.call("read", fd, 0, 10_000) == 10_000
    actor.talk(fd, peer)
    assert linux.moved() == {}
