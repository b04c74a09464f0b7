# SPDX-License-Identifier: MIT
"""Unmodified programs under `tickwire run`, with Linux at the other end."""

import re
import socket

import pytest

from harness import scaled
from harness.evidence import LinuxWatch, stack_of, wait_for_linux_port, wait_for_port
from harness.traffic import (
    GUEST,
    PEER,
    datagram_socket,
    dial,
    expect,
    listen,
    pattern,
    receive,
    resolve_neighbours,
)

PROTOCOLS = {"tcp": "--tcp", "udp": ""}


def exchange_streams(nc, peer):
    length = scaled(100_000, 1_000_000)
    peer.sendall(pattern(5, length))
    for offset in range(0, length, 50_000):
        nc.stdin.write(pattern(offset, 50_000))
        expect(peer, offset, 50_000)
    nc.stdin.close()
    assert receive(peer) == b""
    peer.shutdown(socket.SHUT_WR)
    assert nc.wait() == 0
    assert nc.finish().stdout_bytes == pattern(5, length)
    assert nc.stderr == ""


def exchange_lines(nc, peer):
    for i in range(5):
        peer.send(b"question %d\n" % i)
        assert nc.readline() == f"question {i}"
        nc.stdin.write(f"answer {i}\n")
        assert peer.recv(100) == b"answer %d\n" % i


def test_nc_as_a_tcp_client(guest):
    linux, listener = LinuxWatch(guest), listen(guest)
    nc = guest.spawn("tickwire run nc -N {} {}".format(*listener.getsockname()))
    exchange_streams(nc, listener.accept()[0])
    assert linux.moved() == {}


def test_nc_as_a_tcp_server(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    nc = guest.spawn(f"tickwire run nc -N -l {port}")
    wait_for_port(guest, port)
    exchange_streams(nc, dial(guest, port))
    assert linux.moved() == {}


def test_nc_as_a_udp_client(guest):
    linux, peer = LinuxWatch(guest), datagram_socket(guest)
    nc = guest.spawn("tickwire run nc -u {} {}".format(*peer.getsockname()))
    nc.stdin.write("hello\n")
    data, source = peer.recvfrom(100)
    assert (data, source[0]) == (b"hello\n", GUEST)
    peer.connect(source)
    exchange_lines(nc, peer)
    assert linux.moved() == {}


def test_nc_as_a_udp_server(guest):
    linux, peer, port = LinuxWatch(guest), datagram_socket(guest), guest.unused_port()
    nc = guest.spawn(f"tickwire run nc -u -l {port}")
    wait_for_port(guest, port)
    peer.connect((GUEST, port))
    exchange_lines(nc, peer)
    assert linux.moved() == {}


def ping_pong(address, port, protocol):
    return f"sockperf ping-pong -i {address} -p {port} {PROTOCOLS[protocol]} -t 1 --data-integrity"


def messages_echoed(result):
    assert "ERROR" not in result.stdout + result.stderr
    assert "dropped messages = 0; # duplicated messages = 0; # out-of-order messages = 0" in (
        result.stdout
    )
    count = int(re.search(r"\[Total Run\].*ReceivedMessages=(\d+)", result.stdout)[1])
    assert count > 0
    return count


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_sockperf_as_a_server(guest, protocol):
    linux, port = LinuxWatch(guest), guest.unused_port()
    server = guest.spawn(f"tickwire run sockperf server -i {GUEST} -p {port} {PROTOCOLS[protocol]}")
    wait_for_port(guest, port)
    count = messages_echoed(guest.peer.run(ping_pong(GUEST, port, protocol)))
    assert stack_of(guest, server)["counters"]["frames_sent"] >= count
    assert linux.moved() == {}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_sockperf_as_a_client(guest, protocol):
    linux, port = LinuxWatch(guest), guest.unused_port()
    guest.peer.spawn(f"sockperf server -i {PEER} -p {port} {PROTOCOLS[protocol]}")
    wait_for_linux_port(guest.peer, protocol, port)
    resolve_neighbours(guest)
    doorbells = guest.card.get("doorbells")
    count = messages_echoed(guest.run(f"tickwire run {ping_pong(PEER, port, protocol)}"))
    assert guest.card.get("doorbells") - doorbells >= count
    assert linux.moved() == {}
