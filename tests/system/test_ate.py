# SPDX-License-Identifier: MIT
"""The main job: logic in the card sends on a TCP connection that the library keeps."""

import json
import signal
import socket
import time

import pytest

from harness import scaled, wait_until
from harness.actor import SO_EXA_ATE, SO_EXA_NO_ACCEL, SOL_EXASOCK, Actor
from harness.evidence import (
    LinuxWatch,
    keeper_stopped,
    socket_of,
    stack_of,
    stacks,
    wait_for_linux_port,
)
from harness.packets import RST, SYN
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    expect,
    listen,
    pattern,
    receive,
    wait_acknowledged,
    waiting,
)
from harness.trigger import RECORD, Trigger, check_stream
from harness.wire import Tap, assert_orderly_close, lap_ring

two_machines = pytest.mark.machines(*TWO_MACHINES)


def ate_connection(guest, **options):
    actor = Actor(guest)
    return actor, *actor.connected(actor.tcp(ate=0), **options)


def test_the_main_job(guest):
    linux, tap, trigger = LinuxWatch(guest), Tap(guest), Trigger(guest)
    listener = listen(guest)
    port = listener.getsockname()[1]
    from_logic = guest.card.get("ate-logic-segments")
    program = guest.spawn(f"tickwire run ate-connect --close {PEER} {port}")
    peer, _ = listener.accept()
    program.expect("connected to .* with ATE id 0", stderr=True)

    order = trigger.send()
    assert receive(peer, RECORD) == order
    assert guest.card.get("ate-logic-segments") == from_logic + 1
    program.stdin.write(pattern(0, 100))
    expect(peer, 0, 100)
    peer.sendall(b"\x01\xfe")
    assert program.readline(stderr=True) == "01 fe"

    shown = socket_of(guest, program)
    assert (shown["state"], shown["remote"]) == ("ESTABLISHED", f"{PEER}:{port}")
    wanted = {"id": 0, "interface": "tw1", "hardware_bytes": RECORD, "software_bytes": 100}
    assert wanted.items() <= shown["ate"].items()
    assert linux.moved() == {}

    program.finish()
    assert receive(peer) == b""
    peer.close()
    wait_until(lambda: not stacks(guest))
    assert_orderly_close(tap, RECORD + 100)


@pytest.mark.parametrize("loss", [0, 0.05])
def test_software_and_hardware_payloads_interleave(guest, loss):
    linux, trigger = LinuxWatch(guest), Trigger(guest)
    actor, fd, peer = ate_connection(guest)
    guest.card.set("loss", loss)
    records = scaled(150, 5000)
    for i in range(records):
        actor.begin("send", fd, i * RECORD, RECORD)
        trigger.send()
        assert actor.end() == RECORD
    data = receive(peer, records * RECORD)
    assert linux.moved() == {}
    actor.call("close", fd)
    data += receive(peer)

    check_stream(data, records, trigger.fired)
    last_software = data.index(pattern((records - 1) * RECORD, RECORD))
    assert RECORD <= data.index(b"ORDER", RECORD) < last_software


@pytest.mark.parametrize("program", ["sleeping", "stopped"])
def test_lost_orders_are_retransmitted_without_the_program(guest, program):
    linux, trigger = LinuxWatch(guest), Trigger(guest)
    actor, fd, peer = ate_connection(guest)
    guest.card.set("loss", 0.05)
    assert actor.call("send", fd, 0, RECORD) == RECORD
    if program == "stopped":
        actor.process.signal(signal.SIGSTOP)

    def enough():
        for _ in range(50):
            trigger.send()
            time.sleep(0.002)
        retransmits = socket_of(guest, actor.process)["tcp"]["retransmits"]
        return trigger.fired >= scaled(150, 5000) and retransmits >= 3

    wait_until(enough, scaled(60, 600))
    data = b""
    while missing := (1 + trigger.fired) * RECORD - len(data):
        data += receive(peer, missing) or pytest.fail("the stream ended")
    check_stream(data, 1, trigger.fired)
    assert socket_of(guest, actor.process)["ate"]["hardware_bytes"] == trigger.fired * RECORD
    assert linux.moved() == {}


@two_machines
def test_orders_carry_the_current_ack_and_window(guest):
    tap, trigger, actor = Tap(guest), Trigger(guest), Actor(guest)
    fd = actor.tcp(ate=0)
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    _, peer = actor.connected(fd)
    first = next(s.seq for s in tap.segments() if s.flags & SYN and s.source[0] == PEER) + 1

    def order_segment():
        order = trigger.fire()
        assert receive(peer, RECORD) == order
        return next(segment for segment in tap.from_guest() if segment.payload == order)

    sent = 0
    for length in (1, 1460, 3000):
        peer.sendall(pattern(sent, length))
        sent += length
        wait_acknowledged(peer)
        assert order_segment().ack == (first + sent) % 2**32

    peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 18)
    peer.sendall(pattern(sent, 100_000))
    sent += 100_000
    wait_until(lambda: tap.from_guest()[-1].window == 0)
    assert order_segment().window == 0

    assert actor.call("read", fd, 0, sent) == sent
    wait_acknowledged(peer)
    last = order_segment()
    assert last.ack == (first + sent) % 2**32
    assert last.window > 0


@two_machines
def test_the_logic_is_refused_while_the_peers_window_is_shut(guest):
    trigger = Trigger(guest)
    actor, _, peer = ate_connection(guest, peer_buffer=2048)

    def window_is_shut():
        for _ in range(40):
            trigger.send()
            time.sleep(0.001)
        trigger.settle()
        return socket_of(guest, actor.process)["tcp"]["send_window"] < RECORD

    wait_until(window_is_shut)
    fired = trigger.fired
    for _ in range(5):
        trigger.send()
    trigger.settle()
    assert trigger.fired == fired

    check_stream(receive(peer, fired * RECORD), 0, fired)
    order = trigger.fire()
    assert receive(peer, RECORD) == order


@two_machines
def test_bulk_data_goes_through_the_engine(guest):
    linux, before = LinuxWatch(guest), guest.card.get("ate-host-segments")
    actor, fd, peer = ate_connection(guest)
    length = scaled(500_000, 50_000_000)
    actor.begin("write", fd, 0, length)
    expect(peer, 0, length)
    assert actor.end() == length
    assert guest.card.get("ate-host-segments") - before >= length / 1460
    assert linux.moved() == {}


@two_machines
def test_close_ends_with_fin_while_triggers_keep_coming(guest):
    tap, trigger = Tap(guest), Trigger(guest)
    actor, fd, peer = ate_connection(guest)
    for i in range(60):
        if i == 20:
            actor.begin("close", fd)
        trigger.send()
        time.sleep(0.001)
    assert actor.end() == 0
    data = receive(peer)
    trigger.send()
    trigger.settle()
    peer.close()
    wait_until(lambda: not stack_of(guest, actor.process)["sockets"])

    assert trigger.fired and trigger.refused
    check_stream(data, 0, trigger.fired)
    assert_orderly_close(tap, len(data))


@two_machines
def test_a_reflection_outlives_a_lap_of_the_ring(guest):
    trigger = Trigger(guest)
    actor, fd, peer = ate_connection(guest)
    with keeper_stopped(guest, actor.process):
        order = trigger.fire()
        lap_ring(guest)

    assert receive(peer, RECORD) == order
    actor.talk(fd, peer)
    assert socket_of(guest, actor.process)["ate"]["hardware_bytes"] == RECORD
    assert stack_of(guest, actor.process)["counters"]["ate_reflections_lost"] == 0


@two_machines
def test_the_option_refuses_what_it_should(guest):
    actor = Actor(guest)

    def setting(fd, value):
        return actor.error("setsockopt", fd, SOL_EXASOCK, SO_EXA_ATE, value)

    fd = actor.tcp()
    assert actor.call("getsockopt", fd, SOL_EXASOCK, SO_EXA_ATE) == -1
    assert setting(fd, -2) == "EINVAL"
    assert setting(fd, 5) is None
    assert actor.call("getsockopt", fd, SOL_EXASOCK, SO_EXA_ATE) == 5
    assert actor.error("setsockopt", fd, SOL_EXASOCK, 99, 1) == "ENOPROTOOPT"
    assert actor.error("listen", fd) == "EOPNOTSUPP"

    assert setting(actor.call("socket", socket.SOCK_DGRAM), 0) == "EPERM"
    assert setting(actor.connected()[0], 0) == "EPERM"
    assert setting(actor.listening()[0], 0) == "EOPNOTSUPP"
    assert setting(actor.ask("pipe").values[0], 0) == "ENOTSOCK"
    fd = actor.tcp()
    actor.call("setsockopt", fd, SOL_EXASOCK, SO_EXA_NO_ACCEL, 1)
    assert setting(fd, 0) == "EPERM"


@two_machines
def test_connect_refuses_what_it_should(guest):
    actor, _, _ = ate_connection(guest)
    there = listen(guest).getsockname()
    assert actor.error("connect", actor.tcp(ate=0), there) == "EBUSY"
    assert actor.error("connect", actor.tcp(ate=512), there) == "EINVAL"
    assert actor.error("connect", actor.tcp(ate=1), ("127.0.0.1", there[1])) == "EOPNOTSUPP"
    assert actor.error("connect", actor.tcp(ate=1), ("10.10.9.9", there[1])) == "ENETUNREACH"
    assert actor.error("connect", actor.tcp(ate=1), (PEER, guest.unused_port())) == "ECONNREFUSED"
    for free in (1, 511):
        actor.talk(*actor.connected(actor.tcp(ate=free)))

    other = guest.run(f"tickwire run ate-connect {PEER} {there[1]}", check=False)
    assert other.returncode == 1
    assert "Another socket has this id" in other.stderr
    plain = guest.run(f"ate-connect {PEER} {there[1]}", check=False)
    assert plain.returncode == 1
    assert "Protocol not available" in plain.stderr


@two_machines
def test_an_id_can_be_used_again_right_after_close(guest):
    trigger, actor, listener = Trigger(guest), Actor(guest), listen(guest)
    fd, old = actor.connected(actor.tcp(ate=0))
    for i in range(scaled(5, 200)):
        new = actor.tcp(ate=0)
        # All at once, so that the connect follows the close with no pause.
        actor.begin("send", fd, i, 5000)
        actor.begin("close", fd)
        actor.begin("connect", new, listener.getsockname())
        assert [actor.end() for _ in range(3)] == [5000, 0, 0]
        assert receive(old) == pattern(i, 5000)
        old.close()
        fd, old = new, listener.accept()[0]
        order = trigger.send()
        assert receive(old, RECORD) == order


@two_machines
def test_an_id_can_be_used_again_right_after_shutdown(guest):
    actor, fd, old = ate_connection(guest)
    listener, new = listen(guest), actor.tcp(ate=0)
    actor.begin("shutdown", fd, socket.SHUT_WR)
    actor.begin("connect", new, listener.getsockname())
    assert [actor.end(), actor.end()] == [0, 0]
    assert receive(old) == b""
    order = Trigger(guest).fire()
    assert receive(listener.accept()[0], RECORD) == order


@two_machines
def test_writes_through_the_kernel_keep_their_boundaries(guest):
    tap = Tap(guest)
    actor, fd, peer = ate_connection(guest)
    with keeper_stopped(guest, actor.process):
        assert actor.call("raw_writes", fd, 0, 1000, 20) == 20
    expect(peer, 0, 20_000)
    # A tail loss probe can repeat bytes under other boundaries.
    segments, sent = [segment for segment in tap.from_guest() if segment.payload], 0
    for segment in segments:
        offset = (segment.seq - segments[0].seq) % 2**32
        if offset + len(segment.payload) > sent:
            assert (offset, len(segment.payload)) == (sent, 1000)
            sent += 1000
    assert sent == 20_000


@two_machines
def test_an_abortive_close_leaves_no_gap(guest):
    actor = Actor(guest)
    fd = actor.tcp(ate=0)
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    fd, _ = actor.connected(fd)
    tap = Tap(guest)
    actor.call("abortive", fd)
    with keeper_stopped(guest, actor.process):
        assert actor.call("raw_writes", fd, 0, 1000, 120) == 120
        actor.call("close", fd)
    wait_until(lambda: any(segment.flags & RST for segment in tap.from_guest()))
    # A tail loss probe can repeat bytes under other boundaries.
    segments, sent = [segment for segment in tap.from_guest() if segment.payload], 0
    for segment in segments:
        offset = (segment.seq - segments[0].seq) % 2**32
        assert offset <= sent
        assert segment.payload == pattern(offset, len(segment.payload))
        sent = max(sent, offset + len(segment.payload))


@two_machines
def test_a_killed_owners_connection_ends_in_order(guest):
    tap, trigger = Tap(guest), Trigger(guest)
    actor, _, peer = ate_connection(guest)
    order = trigger.fire()
    actor.process.kill()
    assert receive(peer) == order
    trigger.send()
    trigger.settle()
    assert trigger.fired == 1
    assert_orderly_close(tap, RECORD)

    _, _, successor = ate_connection(guest)
    order = trigger.fire()
    assert receive(successor, RECORD) == order


@two_machines
def test_the_gate_shuts_when_the_keeper_dies(guest):
    trigger = Trigger(guest)
    actor, fd, peer = ate_connection(guest)
    guest.run(f"kill -KILL {stack_of(guest, actor.process)['keeper_pid']}")
    assert actor.error("recv", fd, 0, 1)
    trigger.send()
    trigger.settle()
    assert trigger.fired == 0
    assert waiting(peer) == []


def test_linux_keeps_using_both_ports(guest):
    # Before the connection is up, since ARP's broadcast on port 0 is a trigger too.
    guest.run("ping -c 1 10.10.0.100")
    trigger, port = Trigger(guest), guest.unused_port()
    actor, fd, peer = ate_connection(guest)
    guest.peer.spawn(f"iperf3 --server --one-off --port {port}")
    wait_for_linux_port(guest.peer, "tcp", port)
    listener = listen(guest, address="10.10.0.100")
    before = guest.snmp()["Tcp"]["InSegs"]

    iperf = guest.spawn(f"iperf3 --json -c {PEER} -p {port} -B {GUEST} -t 1 -b 20M --bidir")
    pings = [guest.spawn(f"ping -q -c 5 -i 0.2 {address}") for address in ("10.10.0.100", PEER)]
    nc = guest.spawn("nc -N {} {}".format(*listener.getsockname()))
    nc.stdin.write(pattern(0, 50_000))
    nc.stdin.close()
    records = 0
    while any(program.returncode is None for program in (iperf, *pings)):
        trigger.send()
        assert actor.call("send", fd, records * RECORD, RECORD) == RECORD
        records += 1
        time.sleep(0.02)

    assert receive(listener.accept()[0]) == pattern(0, 50_000)
    totals = json.loads(iperf.finish().stdout)["end"]
    assert totals["sum_received"]["bytes"] and totals["sum_received_bidir_reverse"]["bytes"]
    assert all(" 0% packet loss" in ping.finish().stdout for ping in pings)
    assert guest.snmp()["Tcp"]["InSegs"] > before
    actor.call("close", fd)
    check_stream(receive(peer), records, trigger.fired)
    assert trigger.fired
