# SPDX-License-Identifier: MIT
"""A card that goes from under traffic. The harness fails a test on any warning or DMA fault."""

import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from harness import scaled, traffic, wait_until
from harness.actor import ERRORS, Actor
from harness.contexts import NativeServer, abortive
from harness.evidence import stack_of
from harness.leases import DRIVER, unbound
from harness.traffic import GUEST, PEER
from tickwire_vm.far_end import cable_of

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], ["6.1-iommu", "6.12-iommu"]))

ENDLESS = 1 << 40


class Stream:
    """A program that sends and receives without end, and checks what it gets."""

    def __init__(self, guest, ate=None):
        self.actor, self.received = Actor(guest), 0
        fd, self._peer = self.actor.connected(self.actor.tcp(ate))
        abortive(self._peer)
        self.actor.begin("exchange", fd, 0, ENDLESS)
        self._threads = [threading.Thread(target=job) for job in (self._send, self._receive)]
        for thread in self._threads:
            thread.daemon = True
            thread.start()
        wait_until(lambda: self.received > 50_000)

    def _send(self):
        with suppress(OSError):
            traffic.send(self._peer, 1, ENDLESS)

    def _receive(self):
        with suppress(OSError):
            while data := self._peer.recv(65536):
                self.received += len(data)

    def stop(self):
        with suppress(OSError):
            self._peer.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._peer.close()


def linux_connections(guest):
    counters = guest.snmp()["Tcp"]
    return counters["ActiveOpens"] + counters["PassiveOpens"]


def error_of(actor):
    return ERRORS.get(actor.answer().error)


@contextmanager
def everybody_fails(guest):
    """Every kind of user is busy or asleep on tw1, or stopped, while the block takes its card."""
    before = linux_connections(guest)
    reader, receiver, stopped, server = *(Actor(guest) for _ in range(3)), NativeServer(guest)
    server.connection()
    for actor in reader, stopped:
        fd, peer = actor.connected()
        abortive(peer)
        actor.begin("recv", fd, 0, 100)
    receiver.begin("recv", receiver.bound(socket.SOCK_DGRAM)[0], 0, 100)
    stopped.process.signal(signal.SIGSTOP)
    streams = [Stream(guest, ate) for ate in scaled([0], [None, 0])]
    assert linux_connections(guest) == before
    flood = guest.peer.spawn(f"ping -q -i 0.01 {GUEST}")

    yield reader

    stopped.process.signal(signal.SIGCONT)
    for actor in reader, stopped, *(stream.actor for stream in streams):
        assert error_of(actor) == "ECONNABORTED"
    assert error_of(receiver) == "ENETDOWN"
    assert server.failures(3) == {"connection ECONNABORTED", "listener ENODEV", "udp ENODEV"}
    flood.kill()
    for stream in streams:
        stream.stop()


def assert_accelerated(guest, actor, to=PEER):
    before = linux_connections(guest)
    actor.talk(*actor.connected(to=to))
    assert linux_connections(guest) == before


def test_unbinding(guest):
    with ExitStack() as absence:
        with everybody_fails(guest) as survivor:
            absence.enter_context(unbound(guest))
        assert survivor.error("connect", survivor.tcp(), (PEER, 9)) == "ENETUNREACH"
    assert_accelerated(guest, survivor)
    NativeServer(guest).check()


def test_a_card_that_reads_as_all_ones(guest):
    with everybody_fails(guest) as survivor:
        guest.card.set("unresponsive", True)
        wait_until(lambda: not guest.run("ip link show tw1 up").stdout)
    assert "the card has stopped answering" in guest.run("dmesg").stdout
    assert "No such device" in guest.run("ip link set tw1 up", check=False).stderr
    assert "no transceiver" in guest.run("ethtool -m tw1", check=False).stderr
    guest.run("ethtool tw1 && ethtool -S tw1")
    device = guest.run("readlink /sys/class/net/tw1/device").stdout.split("/")[-1]
    with unbound(guest):
        assert guest.run(f"tee {DRIVER}/bind", device, check=False).returncode
        guest.card.set("unresponsive", False)
    assert_accelerated(guest, survivor)


@pytest.mark.usefixtures("machine")
def test_two_cards_and_hot_unplugging(boot):
    guest = boot(cards=2)
    first, second = guest.cards
    far = cable_of(3)
    assert len(set(guest.run("cat /sys/class/net/tw?/address").stdout.split())) == 4
    assert "is at 2:0:a:a:3:67" in guest.run(f"raw-frames exanic1:1 {far.address}").stdout

    both = Actor(guest)
    doomed, peer = both.connected()
    lasting = both.connected(both.tcp(ate=1), to=far.address)
    both.talk(doomed, peer)
    both.talk(*lasting)
    assert (first.get("ate-host-segments"), second.get("ate-host-segments") > 0) == (0, True)
    stack = stack_of(guest, both.process)["id"]
    both.begin("recv", doomed, 0, 100)

    with everybody_fails(guest):
        first.unplug()
        wait_until(lambda: not first.is_present())
    assert error_of(both) == "ECONNABORTED"
    both.talk(*lasting)
    assert_accelerated(guest, both, far.address)
    assert stack_of(guest, both.process)["id"] == stack

    first.plug()
    wait_until(lambda: guest.run(f"ls -d {DRIVER}/*/net/*").stdout.count("\n") == 4)
    guest.load_driver()
    assert_accelerated(guest, Actor(guest))
    NativeServer(guest).check()
    both.talk(*lasting)
    # Its stack knows only the cards that there were at first.
    both.talk(*both.connected())
