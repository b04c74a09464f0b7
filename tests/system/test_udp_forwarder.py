# SPDX-License-Identifier: MIT
"""examples/proxies/udp-forwarder.c, between Linux's sockets."""

import socket
import time

import pytest

from harness import scaled
from harness.evidence import LinuxWatch
from harness.proxies import Bed, stop, text
from harness.traffic import pattern


class Forwarder:
    def __init__(self, bed, *options):
        self.bed, self.target = bed, bed.linux.socket(type=socket.SOCK_DGRAM)
        self.target.bind(address := bed.server_address())
        self.process, self.front = bed.start("udp-forwarder", "--target", text(address), *options)

    def client(self):
        sock = self.bed.linux.socket(type=socket.SOCK_DGRAM)
        sock.connect(self.front)
        return sock

    def address_of(self, client):
        """Returns what the target takes for that client's address."""
        client.send(b"who am I")
        payload, address = self.target.recvfrom(100)
        assert payload == b"who am I"
        return address


def check_replies_find_their_clients(bed):
    forwarder = Forwarder(bed)
    clients = [forwarder.client() for _ in range(6)]
    addresses = [forwarder.address_of(client) for client in clients]
    assert len(set(addresses)) == len(clients)
    lengths, rounds = [0, 1, 64, 1472], scaled(3, 300)
    for turn in range(rounds):
        asked = [[pattern(turn + i, length) for length in lengths] for i in range(len(clients))]
        for client, payloads in zip(clients, asked, strict=True):
            for payload in payloads:
                client.send(payload)
        heard = [forwarder.target.recvfrom(2000) for _ in range(len(clients) * len(lengths))]
        for payload, address in reversed(heard):
            forwarder.target.sendto(payload[::-1], address)
        for client, address, payloads in zip(clients, addresses, asked, strict=True):
            assert [payload for payload, source in heard if source == address] == payloads
            assert [client.recv(2000)[::-1] for _ in lengths] == payloads[::-1]
    total = rounds * len(clients) * len(lengths)
    assert f"{total + 6} forwarded, {total} returned, 0 dropped\n" in stop(forwarder.process)


def test_replies_find_their_clients_on_a_tap(namespace):
    check_replies_find_their_clients(Bed.on_tap(namespace))


@pytest.mark.machines("6.1")
def test_replies_find_their_clients_on_the_card(guest):
    linux = LinuxWatch(guest)
    check_replies_find_their_clients(Bed.on_card(guest))
    assert linux.moved() == {}


def test_only_the_target_can_reply(namespace):
    forwarder = Forwarder(Bed.on_tap(namespace))
    client = forwarder.client()
    address = forwarder.address_of(client)
    namespace.socket(type=socket.SOCK_DGRAM).sendto(b"a stranger", address)
    forwarder.target.sendto(b"the target", address)
    assert client.recv(100) == b"the target"
    assert "1 forwarded, 1 returned, 1 dropped\n" in stop(forwarder.process)


def test_a_new_client_takes_the_place_of_the_longest_silent(namespace):
    forwarder = Forwarder(Bed.on_tap(namespace), "--clients", 2)
    busy, silent, new = (forwarder.client() for _ in range(3))
    kept, lost = forwarder.address_of(busy), forwarder.address_of(silent)
    assert forwarder.address_of(busy) == kept
    forwarder.address_of(new)
    assert forwarder.address_of(busy) == kept
    assert forwarder.address_of(silent) != lost


def test_a_silent_client_is_forgotten(namespace):
    forwarder = Forwarder(Bed.on_tap(namespace), "--idle", 1)
    client = forwarder.client()
    before = forwarder.address_of(client)
    time.sleep(1.1)
    # This wakes it, if nothing else has.
    forwarder.address_of(forwarder.client())
    assert forwarder.address_of(client) != before
