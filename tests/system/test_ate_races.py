# SPDX-License-Identifier: MIT
"""The races that docs/card.md lists for the engine, and its two sources under strain."""

import errno
import os
import re
import signal
import socket
import struct
import time
from functools import partial

import pytest

from harness import meanwhile, relay, scaled, wait_until
from harness.actor import Actor
from harness.debug_kernel import PATIENCE
from harness.evidence import LinuxWatch, counters_of, socket_of, stack_of, stacks
from harness.packets import segment_in
from harness.traffic import GUEST, TWO_MACHINES, expect, listen, pattern, receive
from harness.trigger import RECORD, Trigger, check_stream
from harness.wire import Tap, assert_orderly_close
from tickwire_vm.far_end import CABLES

pytestmark = pytest.mark.machines(*scaled(["6.12"], TWO_MACHINES))

MS = 1_000_000
BATCHES_THAT_OVERFILL = 20


class Engine:
    """A connection on the id that `trigger` fires on."""

    def __init__(self, guest, **options):
        self.guest, self.trigger, self.actor = guest, Trigger(guest), Actor(guest)
        self.fd, self.peer = self.actor.connected(self.actor.tcp(ate=0), **options)
        self.written = 0

    def write(self, records=1):
        assert self.actor.call("sends", self.fd, self.written * RECORD, RECORD, records) == records
        self.written += records

    def counter(self, name):
        return counters_of(self.guest, self.actor.process)[name]

    def shown(self):
        return socket_of(self.guest, self.actor.process)["ate"]

    def check(self):
        """Everything has arrived, and `tickwire stat` knows whose it was."""
        wanted = (self.trigger.fired * RECORD, self.written * RECORD)
        check_stream(receive(self.peer, sum(wanted)), self.written, self.trigger.fired)
        wait_until(
            lambda: ((now := self.shown())["hardware_bytes"], now["software_bytes"]) == wanted
        )


def lose_once(network, unlucky):
    """Returns the address of a peer that misses the first copy of that payload."""
    path, lost = network.relay(), []

    def outward(frame):
        segment = segment_in(frame)
        if segment and segment.payload == unlucky and not lost:
            lost.append(frame)
            return None
        return frame

    path.outward = outward
    return relay.PEER


def triggers_pouring(trigger):
    def pour(done):
        while not done.wait(0.0003):
            trigger.send()

    return meanwhile(pour)


def test_every_id_of_both_ports(guest):
    ids = scaled([0, 1, 63, 64, 255, 256, 510, 511], range(512))
    before, linux = guest.card.get("ate-host-segments"), LinuxWatch(guest)
    guest.peer.run(f"ping -c 1 {CABLES[0].guest_address}")  # ARP on port 0 is a trigger
    opened = []
    for cable in CABLES[:2]:
        actor = Actor(guest)
        for number in ids:
            fd, peer = actor.connected(actor.tcp(ate=number), to=cable.address)
            opened.append((actor, fd, peer, 20 + number))
    for actor, fd, peer, length in opened:
        assert actor.call("send", fd, length, length) == length
        expect(peer, length, length)

    shown = [sock["ate"] for stack in stacks(guest) for sock in stack["sockets"] if "ate" in sock]
    assert sorted((ate["interface"], ate["id"], ate["software_bytes"]) for ate in shown) == [
        (name, number, 20 + number) for name in ("tw0", "tw1") for number in ids
    ]
    assert guest.card.get("ate-host-segments") - before >= len(opened)
    assert linux.moved() == {}


def test_mixed_payloads_with_loss_a_closing_window_and_a_stopped_program(guest):
    linux, engine = LinuxWatch(guest), Engine(guest, peer_buffer=8192)
    trigger, process, data = engine.trigger, engine.actor.process, bytearray()
    total, batch, closings, fired_while_stopped = scaled(3000, 100_000), 100, 0, 0
    guest.card.set("loss", 0.02)

    def fire_batch():
        for _ in range(batch):
            trigger.send()
            time.sleep(0.0002)

    def both_batches():
        engine.actor.begin("sends", engine.fd, engine.written * RECORD, RECORD, batch)
        fire_batch()
        engine.written += engine.actor.end()

    def catch_up():
        while missing := (engine.written + trigger.fired) * RECORD - len(data):
            data.extend(receive(engine.peer, missing) or pytest.fail("the stream ended"))

    def zero_windows():
        return guest.peer.snmp()["TcpExt"]["TCPToZeroWindowAdv"]

    def shut_since(before):
        """Linux does not count a window that it shuts for want of memory."""
        return zero_windows() > before or not socket_of(guest, process)["tcp"]["send_window"]

    while engine.written + trigger.fired < total or not fired_while_stopped:
        for _ in range(5):
            both_batches()
            catch_up()
        # The peer stops reading until it has shut its window, which reopens on a stopped program.
        # The program must not fill its own buffer meanwhile, or it would wait for this thread.
        before = zero_windows()
        for _ in range(BATCHES_THAT_OVERFILL):
            if zero_windows() == before:
                both_batches()
                time.sleep(0.02)
        wait_until(partial(shut_since, before))
        closings += 1
        process.signal(signal.SIGSTOP)
        before = trigger.fired
        for _ in range(3):
            catch_up()
            fire_batch()
        catch_up()
        fired_while_stopped += trigger.fired - before
        process.signal(signal.SIGCONT)
    retransmits = engine.shown()["retransmits"]
    assert linux.moved() == {}
    engine.actor.call("close", engine.fd)
    data.extend(receive(engine.peer))

    print(f"{engine.written} written, {trigger.fired} fired ({fired_while_stopped} while stopped),")
    print(f"{trigger.refused} refused, {retransmits} retransmissions, {closings} shut windows")
    check_stream(bytes(data), engine.written, trigger.fired)
    assert retransmits and trigger.fired > total // 10


@pytest.mark.parametrize("end", ["shutdown", "kill"])
def test_an_end_in_the_midst_of_triggers_leaves_a_clean_stream_and_a_free_id(guest, end):
    for _ in range(scaled(2, 25)):
        tap, engine = Tap(guest), Engine(guest)
        with triggers_pouring(engine.trigger):
            wait_until(lambda: engine.trigger.fired > 5)  # noqa: B023
            engine.write(20)
            if end == "kill":
                engine.actor.process.kill()
            else:
                engine.actor.call("shutdown", engine.fd, socket.SHUT_WR)
            data = receive(engine.peer)
            wait_until(lambda: engine.trigger.refused)  # noqa: B023
        engine.trigger.settle()
        check_stream(data, 20, engine.trigger.fired)
        assert_orderly_close(tap, len(data))

        successor = Engine(guest)
        order = successor.trigger.fire()
        assert receive(successor.peer, RECORD) == order
        for old in engine, successor:
            old.peer.close()
            if old.actor.process.returncode is None:
                old.actor.process.kill()
        wait_until(lambda: not stacks(guest))


@pytest.mark.parametrize("reflections", ["all", "none"])
def test_fin_waits_for_payloads_that_the_card_still_holds(guest, reflections):
    tap, engine = Tap(guest), Engine(guest)
    guest.card.set("completion-delay-ns", 40 * MS)
    guest.card.set("late-completion", True)
    guest.card.set("drop-reflections", 0 if reflections == "all" else 1000)
    engine.write(3)
    time.sleep(0.03)
    engine.write(3)
    engine.actor.call("close", engine.fd)
    assert receive(engine.peer) == pattern(0, 6 * RECORD)
    assert_orderly_close(tap, 6 * RECORD)


def test_queued_payloads_do_not_reach_the_next_owner_of_an_id(guest):
    engine, listener = Engine(guest), listen(guest)
    actor, new = engine.actor, engine.actor.tcp(ate=0)
    guest.card.set("completion-delay-ns", 400 * MS)
    guest.card.set("late-completion", True)
    before = guest.card.get("ate-host-segments")
    engine.write(4)
    engine.peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    engine.peer.close()
    assert actor.error("recv", engine.fd, 0, 1) == "ECONNRESET"
    guest.card.set("late-completion", False)
    actor.call("connect", new, listener.getsockname())
    assert guest.card.get("ate-host-segments") >= before + 4

    assert actor.call("send", new, 5000, 100) == 100
    actor.call("close", new)
    assert receive(listener.accept()[0]) == pattern(5000, 100)


def test_a_nonblocking_connect_does_not_wait_for_a_stalled_id(guest):
    engine, listener = Engine(guest, peer_buffer=2048), listen(guest)
    actor, new = engine.actor, engine.actor.tcp(ate=0)
    assert actor.call("write", engine.fd, 0, 50_000) == 50_000
    actor.call("close", engine.fd)
    actor.call("setfl", new, os.O_NONBLOCK)
    answer = actor.ask("connect", new, listener.getsockname())
    assert (answer.error, answer.seconds < 4) == (errno.EBUSY, True)

    assert receive(engine.peer) == pattern(0, 50_000)
    assert actor.error("connect", new, listener.getsockname()) == "EINPROGRESS"


def test_orders_follow_a_new_mac_while_the_program_is_stopped(guest, network):
    engine = Engine(guest)
    engine.actor.process.signal(signal.SIGSTOP)
    command = "ip link set peer1 address {} && ping -c 1 " + GUEST
    network.change(guest.peer, command.format("02:00:0a:0a:01:99"), command.format(CABLES[1].mac))

    def sent_right_first_time():
        before, order = engine.shown()["retransmits"], engine.trigger.fire()
        assert receive(engine.peer, RECORD) == order
        return engine.shown()["retransmits"] == before

    wait_until(sent_right_first_time, 10 * PATIENCE)


@pytest.mark.parametrize("loss", [0, 0.05])
def test_acks_come_ahead_of_their_reflections(guest, loss):
    engine = Engine(guest)
    guest.card.set("reflection-delay-ns", 5 * MS)
    guest.card.set("loss", loss)
    for _ in range(scaled(40, 1000)):
        engine.trigger.send()
        engine.write(2)
    guest.card.set("loss", 0)
    engine.check()
    assert engine.counter("ate_reflections_late")
    engine.actor.talk(engine.fd, engine.peer)


def test_a_reflection_out_of_order_can_still_be_retransmitted(guest, network):
    engine = Engine(guest, to=lose_once(network, b"ORDER %010d" % 1))
    guest.card.set("swap-reflections", 1)
    engine.trigger.send()
    engine.trigger.send()
    engine.trigger.settle()
    engine.check()
    assert engine.shown()["retransmits"]
    assert engine.counter("ate_reflections_late") == 1


@pytest.mark.parametrize("count", [1, 150])
def test_lost_reflections_do_no_harm_if_the_peer_has_the_bytes(guest, count):
    engine = Engine(guest)
    guest.card.set("drop-reflections", 1)
    engine.trigger.fire()
    guest.card.set("drop-reflections", count)
    engine.write(200)
    engine.trigger.fire()
    engine.check()
    wait_until(lambda: engine.counter("ate_reflections_lost"))
    engine.actor.talk(engine.fd, engine.peer)


def test_equal_payloads_around_a_lost_reflection(guest):
    engine = Engine(guest)
    guest.card.set("drop-reflections", 1)
    for _ in range(3):
        engine.actor.begin("send", engine.fd, 0, RECORD)
    assert [engine.actor.end() for _ in range(3)] == [RECORD] * 3
    assert receive(engine.peer, 3 * RECORD) == 3 * pattern(0, RECORD)
    wait_until(lambda: engine.shown()["software_bytes"] == 3 * RECORD)
    assert engine.shown()["hardware_bytes"] == engine.counter("drop_ate_payloads") == 0


@pytest.mark.parametrize("followed", [True, False], ids=["followed", "last"])
def test_bytes_that_are_lost_both_ways_reset_the_connection(guest, network, followed):
    engine = Engine(guest, to=lose_once(network, b"ORDER %010d" % 2))
    first = engine.trigger.fire()
    assert receive(engine.peer, RECORD) == first
    guest.card.set("drop-reflections", 1)
    engine.trigger.fire()
    if followed:
        engine.write()

    assert engine.actor.error("recv", engine.fd, 0, 1) == "ECONNABORTED"
    with pytest.raises(ConnectionResetError):
        engine.peer.recv(1)
    assert engine.counter("ate_reflections_lost") == engine.counter("tcp_abort_unknown_bytes") == 1
    engine.actor.talk(*engine.actor.connected(engine.actor.tcp(ate=0)))


def test_a_vlan_is_refused_with_its_reason(guest, network):
    network.relay(5)
    there = listen(guest, address=relay.PEER).getsockname()
    result = guest.run("tickwire run ate-connect {} {}".format(*there), check=False)
    assert result.returncode == 1
    assert "Operation not supported" in result.stderr
    assert "through a VLAN, and the engine cannot tag frames" in result.stderr


def test_the_private_flag_governs_new_connections_only(guest, network):
    assert re.search(r"^ate +: on", guest.run("ethtool --show-priv-flags tw1").stdout, re.M)
    engine = Engine(guest)
    actor, setting = engine.actor, "ethtool --set-priv-flags tw1 ate "
    network.change(guest, setting + "off", setting + "on")
    refused, listener = actor.tcp(ate=1), listen(guest)
    assert actor.error("connect", refused, listener.getsockname()) == "EOPNOTSUPP"
    actor.process.expect("turned off on this port.*--set-priv-flags", stderr=True)
    engine.trigger.fire()
    engine.write()
    engine.check()
    actor.talk(*actor.connected())

    guest.run(setting + "on")
    actor.talk(*actor.connected(refused))


def test_stat_shows_an_id(guest, network):
    tap = Tap(guest)
    engine = Engine(guest, to=lose_once(network, pattern(0, RECORD)))
    engine.write(3)
    engine.trigger.fire()
    engine.check()
    wait_until(lambda: not socket_of(guest, engine.actor.process)["send_q"])
    ate = stack_of(guest, engine.actor.process)["sockets"][0]["ate"]
    last = [segment for segment in tap.segments() if segment.source[0] == relay.PEER][-1]
    scale = engine.peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[6] >> 4
    assert (ate["next_seq"], ate["window"]) == (last.ack, last.window << scale)
    assert ate["retransmits"]
    assert (
        f"ATE id 0 on tw1, live: sequence {last.ack}, window {ate['window']}\n"
        f"        16 bytes from hardware, 48 from software, {ate['retransmits']} retransmissions\n"
    ) in guest.run("tickwire stat").stdout
