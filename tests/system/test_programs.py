# SPDX-License-Identifier: MIT
"""Unmodified programs under `tickwire run`, with Linux at the other end."""

import json
import re
import socket

import pytest

from harness import scaled
from harness.debug_kernel import PATIENCE
from harness.evidence import LinuxWatch, stack_of, wait_for_linux_port, wait_for_port
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    check_echoes,
    datagram_socket,
    dial,
    expect,
    listen,
    pattern,
    receive,
    resolve_neighbours,
    send,
)

PROTOCOLS = {"tcp": "--tcp", "udp": ""}
GROUP = "239.10.10.1"
CURL_REFUSED = 7

one_machine = pytest.mark.machines(*scaled(["6.1-iommu"], TWO_MACHINES))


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
    options = f"{PROTOCOLS[protocol]} -t {PATIENCE} --data-integrity"
    return f"sockperf ping-pong -i {address} -p {port} {options}"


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


@one_machine
@pytest.mark.parametrize("role", ["server", "client"])
def test_sockperf_with_multicast(guest, role):
    linux, port = LinuxWatch(guest), guest.unused_port()
    resolve_neighbours(guest)

    def through(address):
        return f"--mc-rx-if {address} --mc-tx-if {address}"

    serve, ask = f"sockperf server -i {GROUP} -p {port}", ping_pong(GROUP, port, "udp")
    doorbells = guest.card.get("doorbells")
    if role == "server":
        guest.spawn(f"tickwire run {serve} {through(GUEST)}").expect("to block on socket")
        result = guest.peer.run(f"{ask} {through(PEER)}")
    else:
        guest.peer.spawn(f"{serve} {through(PEER)}").expect("to block on socket")
        result = guest.run(f"tickwire run {ask} {through(GUEST)}")
    assert guest.card.get("doorbells") - doorbells >= messages_echoed(result)
    # The server starts with two datagrams of 65,507 bytes, which Linux has to fragment.
    assert linux.moved() == ({"OutDatagrams": 2} if role == "server" else {})


def iperf3(guest, role, client_options, server_options=""):
    """Returns the client's report. The server's socket is a dual-stack one."""
    port = guest.unused_port()
    ours, theirs = (guest, "tickwire run iperf3"), (guest.peer, "iperf3")
    (server, serve), (client, ask) = (ours, theirs) if role == "server" else (theirs, ours)
    serving = server.spawn(f"{serve} -s -1 --forceflush -p {port} {server_options}")
    serving.expect("Server listening")
    address = GUEST if role == "server" else PEER
    result = client.run(f"{ask} -c {address} -p {port} --json {client_options}")
    assert (serving.wait(), serving.stderr) == (0, "")
    return json.loads(result.stdout)["end"]


@one_machine
@pytest.mark.parametrize("role", ["server", "client"])
def test_iperf3_over_tcp(guest, role):
    linux = LinuxWatch(guest)
    # iperf3 garbles a file after a short write, on Linux too. So this one fits the send buffer.
    data, source, copy = pattern(0, 128 * 1024), guest.shared / "sent", guest.shared / role
    source.write_bytes(data)
    iperf3(guest, role, f"--reverse -w 200K -n {len(data)} -F {copy}", f"-F {source}")
    intact = copy.read_bytes() == data
    assert intact
    assert linux.moved() == {}

    before, length = guest.snmp()["Tcp"], scaled(4, 100) << 20
    end = iperf3(guest, role, f"--zerocopy -P 2 -n {length}")
    assert end["sum_sent"]["bytes"] >= length
    for stream in end["streams"]:
        assert 0 < stream["receiver"]["bytes"] <= stream["sender"]["bytes"]
    assert end["sender_tcp_congestion"]
    # The server closes with data still on its way. That finds no socket, so Linux resets it.
    moved = {name: count - before[name] for name, count in guest.snmp()["Tcp"].items()}
    assert (moved["ActiveOpens"], moved["PassiveOpens"]) == (0, 0)
    assert moved["OutSegs"] == moved["OutRsts"]


@one_machine
@pytest.mark.parametrize("role", ["server", "client"])
def test_iperf3_over_udp(guest, role):
    linux = LinuxWatch(guest)
    resolve_neighbours(guest)
    end = iperf3(guest, role, "-u -b 2M -l 1000 -k 100")
    (stream,) = (stream["udp"] for stream in end["streams"])
    assert (stream["packets"], stream["lost_packets"], stream["out_of_order"]) == (100, 0, 0)
    assert end["sum_received"]["bytes"] > 0
    assert linux.moved() == {}


@one_machine
def test_curl_uploads_and_downloads_on_one_connection(guest):
    linux, listener, length = LinuxWatch(guest), listen(guest), scaled(300_000, 10_000_000)
    url = "http://{}:{}/".format(*listener.getsockname())
    curl = guest.spawn(f"tickwire run curl -sS -H Expect: --data-binary @- {url}a {url}b")
    curl.stdin.write(pattern(0, length))
    curl.stdin.close()
    peer = listener.accept()[0]
    for offset, path in enumerate((b"/a", b"/b")):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += peer.recv(1) or pytest.fail(f"the request ends after {head!r}")
        assert head.startswith(b"POST %s HTTP/1.1\r\n" % path)
        expect(peer, 0, length)
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % length)
        send(peer, 1 + offset * length, length)
    intact = curl.finish().stdout_bytes == pattern(1, 2 * length)
    assert (intact, receive(peer)) == (True, b"")

    listener.close()
    assert guest.run(f"tickwire run curl -sS {url}", check=False).returncode == CURL_REFUSED
    assert linux.moved() == {}


@one_machine
@pytest.mark.parametrize("address", ["EXEC:cat", "EXEC:cat,nofork"])
def test_socat_forks_and_execs_for_each_connection(guest, address):
    linux, port = LinuxWatch(guest), guest.unused_port()
    socat = guest.spawn(f"tickwire run socat -t 60 TCP4-LISTEN:{port},fork {address}")
    wait_for_port(guest, port)
    check_echoes(guest, port)
    assert socat.stderr == ""
    assert linux.moved() == {}


@one_machine
def test_bash_and_its_children_take_turns_on_dev_tcp(guest):
    linux, listener, udp = LinuxWatch(guest), listen(guest), datagram_socket(guest)
    script = """
        set -e
        exec 3<>/dev/tcp/$1/$2
        echo hello >&3
        read -r line <&3
        printf '%s!\\n' "$line" >&3
        head -c 50000 <&3 >&3
        read -r -t 60 line <&3
        exec 4<>/dev/udp/$1/$3 3>&-
        echo "$line" >&4
        head -n 1 <&4
    """
    where = [*listener.getsockname(), udp.getsockname()[1]]
    bash = guest.spawn(["tickwire", "run", "bash", "-c", script, "bash", *where])
    peer = listener.accept()[0]
    assert receive(peer, 6) == b"hello\n"
    peer.sendall(b"first\n" + pattern(0, 50_000) + b"last\n")
    assert receive(peer, 7) == b"first!\n"
    expect(peer, 0, 50_000)
    assert receive(peer) == b""
    data, source = udp.recvfrom(100)
    assert data == b"last\n"
    udp.sendto(b"farewell\n", source)
    assert bash.finish().stdout == "farewell\n"
    # echo writes through stdio, which no preload sees, and the module leaves datagrams to Linux.
    assert linux.moved() == {"OutDatagrams": 1}
