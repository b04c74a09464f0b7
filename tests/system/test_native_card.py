# SPDX-License-Identifier: MIT
"""The native API on the card, against Linux. The server is tests/guest/native-card.c."""

import signal
import socket

import pytest

from harness import packets, relay, scaled, traffic, wait_until
from harness.evidence import LinuxWatch, wait_for_linux_port, wait_for_port
from harness.leases import driver_counters, hog, leases, share_of, unbound
from harness.traffic import GUEST, PEER, TWO_MACHINES
from harness.wire import wait_for_carrier

# test_lease.py has most of the module's part on both kernels.
pytestmark = pytest.mark.machines("6.1")
on_both_kernels = pytest.mark.machines(*TWO_MACHINES)


class Server:
    def __init__(self, guest, contexts=1, ring="", port=None):
        self.guest, self.port = guest, port or guest.unused_port()
        self.process = guest.spawn(f"native-card {self.port} {contexts} {ring}")
        assert self.process.readline() == "ready"

    def socket(self, kind, port=0):
        sock = self.guest.peer.socket(type=kind)
        sock.bind((PEER, port))
        sock.connect((GUEST, self.port))
        return sock

    def ask(self, text, port=0):
        with self.socket(socket.SOCK_DGRAM, port) as sock:
            sock.send(text.encode())
            return sock.recv(2048).decode()

    def call_back(self, listener):
        self.ask("dial {}:{}".format(*listener.getsockname()))
        return listener.accept()[0]

    def check(self):
        """Accepting, connecting and UDP all work."""
        assert self.ask("x" * 1472) == "x" * 1472
        traffic.check_echo(traffic.dial(self.guest, self.port), 0, 20_000)
        traffic.check_echo(self.call_back(traffic.listen(self.guest)), 0, 20_000)


@on_both_kernels
def test_tcp_and_udp_pass_linux_by(guest):
    watch, server = LinuxWatch(guest), Server(guest)
    server.check()
    traffic.check_echoes(guest, server.port)
    assert watch.moved() == {}
    (lease,) = leases(guest)
    assert lease["ring"]
    assert {claim["ring"] for claim in lease["claims"]} == {lease["ring"]}
    assert lease["counters"]["frames_main_ring"] == 0


def test_two_rings_each_carry_only_their_own_flows(guest):
    watch, server = LinuxWatch(guest), Server(guest, 2)
    neighbour = guest.unused_port()
    guest.spawn(f"tickwire run echo-server {neighbour}")
    wait_for_port(guest, neighbour)
    ports = [guest.unused_port() for _ in range(16)]
    assert [server.ask("who", port)[0] for port in ports] == [str(share_of(p, 2)) for p in ports]
    by_share = [[port for port in ports if share_of(port, 2) == place] for place in range(2)]

    def counters_once(condition):
        """A context writes its figures only now and then."""
        seen = []

        def holds():
            seen[:] = leases(guest)
            return condition([lease["counters"] for lease in seen])

        wait_until(holds)
        assert len({lease["ring"] for lease in seen} - {0}) == 2
        return [lease["counters"] for lease in seen]

    datagrams = [len(own) for own in by_share]
    now = counters_once(lambda both: [one["frames_own_ring"] for one in both] == datagrams)
    for place, own in enumerate(by_share):
        traffic.check_echo(traffic.dial(guest, neighbour), 0, 3000)
        for port in own:
            traffic.check_echo(server.socket(socket.SOCK_STREAM, port), port, 3000)
        ended = {"connections_opened": len(own), "streams": 2}.items()
        before, now = now, counters_once(lambda both, p=place, e=ended: e <= both[p].items())
        assert now[place]["frames_own_ring"] >= before[place]["frames_own_ring"] + 5 * len(own)
        assert now[1 - place] == before[1 - place]
    assert [(one["frames_foreign"], one["frames_main_ring"]) for one in now] == 2 * [(0, 0)]
    assert watch.carried() == {}


def check_fallback(guest, reason, ring=""):
    watch, server = LinuxWatch(guest), Server(guest, 2, ring)
    before = driver_counters(guest)["rx_leased"]
    server.check()
    ports = [guest.unused_port() for _ in range(6)]
    assert [server.ask("who", port)[0] for port in ports] == [str(share_of(p, 2)) for p in ports]
    assert watch.moved() == {}
    assert driver_counters(guest)["rx_leased"] > before + 20
    claims = [claim for lease in leases(guest) for claim in lease["claims"]]
    assert [(claim["ring"], claim["fallback"]) for claim in claims] == 5 * [(0, reason)]
    return server


def test_the_main_ring_can_be_asked_for(guest):
    check_fallback(guest, "asked for", "main")
    assert "on tw1, main ring (asked for)" in guest.run("tickwire stat").stdout


@pytest.mark.machines("6.12-iommu")
@pytest.mark.parametrize("what", ["rings", "rules"])
def test_falls_back_when_they_are_used_up(guest, what):
    hog(guest, what)
    check_fallback(guest, f"{what} used up")


@on_both_kernels
def test_claims_made_during_hashing_work_after_it(guest):
    watch, (hasher, _) = LinuxWatch(guest), hog(guest, "hashing")
    server = Server(guest)
    hasher.finish()
    server.check()
    assert watch.moved() == {}
    (lease,) = leases(guest)
    assert [claim["fallback"] for claim in lease["claims"]] == ["hashing", "hashing", None]


@pytest.mark.parametrize("ring", ["", "main"])
def test_no_system_call_once_the_ports_are_claimed(guest, ring):
    server, listener = Server(guest, 1, ring), traffic.listen(guest)
    traffic.check_echo(server.call_back(listener), 0, 1)
    assert server.ask("seal") == "seal"
    for _ in range(scaled(2, 200)):
        server.check()
    status = guest.run(f"cat /proc/{server.process.pid}/task/*/status").stdout
    assert "Seccomp:\t2" in status
    assert server.process.returncode is None


@pytest.mark.machines("6.12-iommu")
def test_a_port_in_use_is_explained_and_a_kill_frees_it(guest):
    server = Server(guest, 2)
    server.check()
    linux = f"socat -u TCP4-LISTEN:{server.port},reuseaddr -"
    for command in linux, f"tickwire run {linux}", f"native-card {server.port} 1":
        assert "Address already in use" in guest.run(command, check=False).stderr
    server.process.kill()
    server.process.wait()
    wait_until(lambda: not leases(guest))
    guest.spawn(linux)
    wait_for_linux_port(guest, "tcp", server.port)
    refusal = guest.run(f"native-card {server.port} 1", check=False).stderr
    assert f"cannot claim TCP {GUEST}:{server.port} on tw1: it is in use" in refusal


def test_a_gateway_is_found_by_arp(guest, network):
    far, gateway = "10.20.0.1", "10.10.1.7"
    for address in f"{far}/32 dev lo", f"{gateway}/32 dev peer1":
        network.change(guest.peer, f"ip address add {address}", f"ip address delete {address}")
    route = f"10.20.0.0/16 via {gateway}"
    network.change(guest, f"ip route add {route}", f"ip route delete {route}")
    arp = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
    arp.bind(("peer1", 0x0806))
    watch, server = LinuxWatch(guest), Server(guest)
    traffic.check_echo(server.call_back(traffic.listen(guest, address=far)), 0, 3000)
    asked = {socket.inet_ntoa(frame[38:42]) for frame in traffic.waiting(arp) if frame[21] == 1}
    assert gateway in asked
    assert far not in asked
    assert watch.moved() == {}


def test_segments_shrink_to_a_narrow_path(guest, network):
    path, mtu = network.relay(), 1000

    def narrow(frame):
        segment = packets.segment_in(frame)
        if not segment or len(segment.packet) <= mtu:
            return frame
        path.answer(frame, packets.fragmentation_needed(segment.packet, relay.PEER, mtu))
        return None

    path.outward = narrow
    server = Server(guest)
    traffic.check_echo(server.call_back(traffic.listen(guest, address=relay.PEER)), 0, 20_000)
    sizes = [len(segment.packet) for segment in path.from_guest()]
    assert max(sizes) > mtu
    assert mtu in sizes


@on_both_kernels
def test_a_connection_outlasts_its_ports_restart(guest):
    server = Server(guest)
    connection = traffic.dial(guest, server.port)
    connection.sendall(b"!")
    assert connection.recv(1) == b"!"
    guest.run("ip link set tw1 down && ip link set tw1 up")
    wait_for_carrier(guest, True)
    traffic.check_echo(connection, 0, 20_000)
    server.check()


@pytest.mark.machines("6.12-iommu")
def test_the_card_goes_and_comes_back_with_no_steering(guest):
    old = Server(guest)
    old.check()
    with unbound(guest):
        guest.card.set("no-steering", True)
        assert [lease["interface"] for lease in leases(guest)] == [None]
        assert "on a card that has gone" in guest.run("tickwire stat").stdout
    old.process.signal(signal.SIGTERM)
    assert old.process.wait() == -signal.SIGTERM
    wait_until(lambda: not leases(guest))
    server = check_fallback(guest, "no steering")
    server.process.kill()
    with unbound(guest):
        guest.card.set("no-steering", False)
