# SPDX-License-Identifier: MIT
"""examples/proxies/balancer.c, between Linux's sockets, curl, wrk and nginx."""

import select
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import scaled
from harness.evidence import LinuxWatch
from harness.proxies import (
    TAP,
    Bed,
    Nginx,
    Wrk,
    accept_any,
    check_curl,
    reset,
    start,
    stop,
    text,
)
from harness.traffic import GUEST, PEER, expect, pattern, receive, send

on_one_machine = pytest.mark.machines("6.1")
CONNECTIONS = 8


@pytest.fixture
def tap(namespace):
    return Bed.on_tap(namespace)


def backend_options(addresses):
    return [word for address in addresses for word in ("--backend", text(address))]


class Balancer:
    """With listeners of the test's own as its backends, after any that are `absent`."""

    def __init__(self, bed, count, *options, absent=()):
        self.bed = bed
        self.listeners = [bed.listen() for _ in range(count)]
        self.addresses = [listener.getsockname() for listener in self.listeners]
        backends = backend_options([*absent, *self.addresses])
        self.process, self.front = bed.start("balancer", *backends, *options)

    def connect(self, source=""):
        """Returns the backend's number and both ends. The client speaks before it is known."""
        client = self.bed.dial(self.front, source)
        client.sendall(b"hello")
        live = [listener for listener in self.listeners if listener.fileno() >= 0]
        place, server = accept_any(live)
        assert receive(server, 5) == b"hello"
        return self.listeners.index(live[place]), client, server

    def visit(self, source=""):
        number, client, server = self.connect(source)
        hang_up(client, server)
        return number

    def revive(self, number):
        self.listeners[number] = self.bed.listen(self.addresses[number])
        self.process.expect(f"^{text(self.addresses[number])} is up")
        with self.listeners[number].accept()[0] as probe:
            assert receive(probe) == b""


def hang_up(client, server):
    with client:
        with server:
            client.shutdown(socket.SHUT_WR)
            assert receive(server) == b""
        assert receive(client) == b""


def test_round_robin_takes_turns_among_the_living(tap):
    balancer = Balancer(tap, 3)
    assert [balancer.visit() for _ in range(9)] == [0, 1, 2] * 3
    balancer.listeners[1].close()
    assert {balancer.visit() for _ in range(3)} == {0, 2}
    balancer.process.expect(f"^{text(balancer.addresses[1])} is down: Connection refused")
    assert Counter(balancer.visit() for _ in range(8)) == {0: 4, 2: 4}
    balancer.revive(1)
    assert Counter(balancer.visit() for _ in range(9)) == {0: 3, 1: 3, 2: 3}
    assert f"{text(balancer.addresses[1])} served 6\n" in stop(balancer.process, signal.SIGINT)


def test_ip_hash_moves_only_the_clients_of_a_dead_backend(tap):
    clients = [f"10.20.0.{host}" for host in range(10, 34)]
    tap.linux.run("; ".join(f"ip address add {client}/24 dev {TAP}" for client in clients))
    balancer = Balancer(tap, 3, "--algorithm", "ip-hash")

    def homes(order=clients):
        return {client: balancer.visit(client) for client in order}

    before = homes()
    assert set(before.values()) == {0, 1, 2}
    assert homes(reversed(clients)) == before
    balancer.listeners[0].close()
    during = homes()
    assert {c for c in clients if during[c] != before[c]} == {c for c in clients if before[c] == 0}
    assert homes(reversed(clients)) == during
    balancer.revive(0)
    assert homes() == before


def check_least_connected(bed, *options):
    balancer = Balancer(bed, 3, "--algorithm", "least-connected", *options)
    held = {number: [] for number in range(3)}

    def add():
        fewest = min(map(len, held.values()))
        number, *ends = balancer.connect()
        assert len(held[number]) == fewest
        held[number].append(ends)

    for _ in range(18):
        add()
    for emptied in held:
        while held[emptied]:
            hang_up(*held[emptied].pop())
        # A thread that passes a byte on has finished counting the ends before it.
        for client, server in (ends for pairs in held.values() for ends in pairs):
            client.sendall(b"x")
            assert server.recv(1) == b"x"
        for _ in range(6):
            add()
    return balancer


def test_least_connected_fills_the_emptiest(tap):
    check_least_connected(tap)


@on_one_machine
def test_least_connected_counts_across_threads(guest):
    linux = LinuxWatch(guest)
    balancer = check_least_connected(Bed.on_card(guest), "--threads", 2)
    assert linux.moved() == {}
    stop(balancer.process)


def test_a_client_does_not_notice_backends_that_are_dead(tap):
    refusing, silent = tap.server_address(), ("10.20.0.9", 80)
    absent, unrouted = ("10.20.0.77", 80), ("10.99.0.1", 80)
    # Linux answers ARP for this one, but a rule ahead of its own addresses drops the SYN.
    tap.linux.run(
        f"ip address add {silent[0]}/24 dev {TAP} && ip rule add pref 2 lookup local && "
        f"ip rule del pref 0 && ip rule add pref 1 to {silent[0]} ipproto tcp blackhole"
    )
    dead = [refusing, silent, absent, unrouted]
    balancer = Balancer(tap, 1, "--timeout", 400, "--algorithm", "least-connected", absent=dead)
    clients = [tap.dial(balancer.front) for _ in range(5)]
    for client in clients:
        client.sendall(b"hello")
        client.shutdown(socket.SHUT_WR)
    for _ in clients:
        with balancer.listeners[0].accept()[0] as server:
            server.sendall(receive(server).upper())
    assert [receive(client) for client in clients] == [b"HELLO"] * 5
    said = stop(balancer.process)
    assert f"{text(refusing)} is down: Connection refused\n" in said
    assert f"{text(silent)} is down: Connection timed out\n" in said
    assert f"{text(absent)} is down: " in said
    assert f"{text(unrouted)} is down: Network is unreachable\n" in said


def test_with_every_backend_dead_clients_are_reset_until_one_returns(tap):
    address = tap.server_address()
    _, front = tap.start("balancer", *backend_options([address, tap.server_address()]))
    for _ in range(2):
        with pytest.raises(ConnectionResetError):
            tap.dial(front).recv(1)
    listener = tap.listen(address)
    tap.dial(front).sendall(b"hello")
    # A probe may come first.
    assert b"hello" in (listener.accept()[0].recv(5) for _ in range(2))


@pytest.mark.parametrize("first", ["client", "server"])
def test_a_half_close_passes_and_leaves_the_other_way_open(tap, first):
    _, *ends = Balancer(tap, 1).connect()
    closer, other = ends if first == "client" else reversed(ends)
    with ThreadPoolExecutor(1) as pool:
        for sender, receiver in (closer, other), (other, closer):
            pool.submit(lambda s=sender: (send(s, 0, 2_000_000), s.shutdown(socket.SHUT_WR)))
            expect(receiver, 0, 2_000_000)
            assert receive(receiver) == b""


@pytest.mark.parametrize("first", ["client", "server"])
def test_a_reset_passes(tap, first):
    _, *ends = Balancer(tap, 1).connect()
    resetter, other = ends if first == "client" else reversed(ends)
    resetter.sendall(b"last words")
    reset(resetter)
    assert receive(other, 10) == b"last words"
    with pytest.raises(ConnectionResetError):
        other.recv(1)


def test_the_end_of_the_balancer_resets_what_is_open(tap):
    balancer = Balancer(tap, 1)
    _, *ends = balancer.connect()
    stop(balancer.process)
    for end in ends:
        with pytest.raises(ConnectionResetError):
            end.recv(1)


def resident_bytes(runner, process):
    return int(runner.run(f"cat /proc/{process.pid}/statm").stdout.split()[1]) * 4096


@pytest.mark.parametrize(
    ("options", "buffer", "stalled"),
    [(["--buffer", 65536], 65536, "client"), ([], 3 << 20, "server")],
)
def test_a_stalled_reader_stalls_the_sender_and_nobody_else(tap, options, buffer, stalled):
    linux_buffers = 4 * 65536
    tap.linux.run("echo 4096 65536 65536 | tee /proc/sys/net/ipv4/tcp_[rw]mem")
    balancer = Balancer(tap, 1, *options)
    _, *ends = balancer.connect()
    reader, sender = ends if stalled == "client" else reversed(ends)
    before, sent = resident_bytes(tap.host, balancer.process), 0
    while select.select([], [sender], [], 0.3)[1]:
        sent += sender.send(pattern(sent, 65536))
        assert sent <= 2 * buffer + linux_buffers
    assert resident_bytes(tap.host, balancer.process) - before <= 2 * buffer + (1 << 20)
    balancer.visit()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(send, sender, sent, 8 << 20)
        expect(reader, 0, sent + (8 << 20))


def check_a_kill_under_load(bed, directory, *options):
    """Returns the balancer, still running."""
    survivor, victim = servers = [Nginx(bed.linux, bed.server_address(), directory) for _ in "ab"]
    backends = backend_options(server.address for server in servers)
    balancer, front = bed.start("balancer", *backends, "--timeout", 30000, *options)
    requests, small = scaled(40, 4000), survivor.directory / "small"

    wrk = Wrk(bed.linux, front, small, CONNECTIONS)
    check_curl(bed.linux, front)
    for server in servers:
        server.wait_for_more(requests)
    result = wrk.finish()
    assert (result["wrong"], result["failed"]) == (0, 0)
    assert result["intact"] >= 2 * requests - CONNECTIONS

    wrk = Wrk(bed.linux, front, small, CONNECTIONS, "-H", "Connection: close")
    victim.wait_for_more(requests)
    victim.process.kill()
    balancer.expect(f"^{text(victim.address)} is down")
    check_curl(bed.linux, front)
    survivor.wait_for_more(requests)
    victim.start()
    balancer.expect(f"^{text(victim.address)} is up")
    victim.wait_for_more(requests)
    result = wrk.finish()
    # Each of wrk's connections has one request in flight, which may be on the victim as it dies.
    assert result["failed"] <= CONNECTIONS
    assert result["wrong"] == 0
    assert result["intact"] >= 3 * requests - CONNECTIONS
    return balancer


def test_curl_and_wrk_outlast_a_backend_on_a_tap(tap, tmp_path):
    stop(check_a_kill_under_load(tap, tmp_path))


@on_one_machine
@pytest.mark.parametrize("threads", [1, 2])
def test_curl_and_wrk_outlast_a_backend_on_the_card(guest, tmp_path, threads):
    linux = LinuxWatch(guest)
    balancer = check_a_kill_under_load(Bed.on_card(guest), tmp_path, "--threads", threads)
    assert linux.moved() == {}
    stop(balancer)


def test_a_backend_can_be_behind_a_gateway(tap):
    tap.linux.run("ip address add 10.30.0.1/32 dev lo")
    tap.servers = "10.30.0.1"
    assert Balancer(tap, 1, "--gateway", "10.20.0.1").visit() == 0


@on_one_machine
def test_it_chooses_ports_of_the_card_or_says_why_not(guest):
    bed = Bed.on_card(guest)
    for listen, backend, complaint in [
        ("10.10.9.9:80", f"{PEER}:80", "no port of the card has 10.10.9.9"),
        (f"{GUEST}:80", "127.0.0.1:80", "127.0.0.1:80 is not beyond a port of the card"),
        (f"{GUEST}:80", "10.10.9.9:80", "cannot find the way to 10.10.9.9:80"),
    ]:
        result = guest.run(f"balancer --listen {listen} --backend {backend}", check=False)
        assert (result.returncode, complaint in result.stderr) == (1, True), result.stderr

    linux, listener, port = LinuxWatch(guest), bed.listen(), guest.unused_port()
    start(guest, "balancer", "--listen", f":{port}", "--backend", text(listener.getsockname()))
    for address in "10.10.0.50", GUEST:
        bed.dial((address, port)).sendall(b"hello")
        assert receive(listener.accept()[0], 5) == b"hello"
    assert linux.moved() == {}
