# SPDX-License-Identifier: MIT
"""Leases, with no stack above them: just which frames and ports the module gives to each."""

import errno
import socket
from socket import IPPROTO_TCP as TCP
from socket import IPPROTO_UDP as UDP

import pytest

from harness import packets, scaled, traffic, wait_until
from harness.evidence import LinuxWatch, far_end_is_silent, stacks
from harness.leases import driver_counters, hog, leases, share_of
from harness.traffic import GUEST, PEER, TWO_MACHINES
from harness.wire import Sender, guest_mac
from tickwire_feed import frames

PORT, BLOCK, TO_HOST, FROM_HOST = range(4)
SERVER, CLIENT = "10.10.0.100", "10.10.1.7"
ARP = b"\x08\x06"
NOBODY = 65534

pytestmark = pytest.mark.machines(*TWO_MACHINES)


@pytest.fixture
def _alone(guest):
    """An earlier test's last stack or connection may still have rings, memory or frames."""
    wait_until(lambda: far_end_is_silent(guest) and not stacks(guest))


class Holder:
    """tests/guest/lease-actor.c"""

    def __init__(self, guest, opening="open tw1"):
        self.process = guest.spawn("lease-actor")
        self.facts = self.ask(opening)

    def ask(self, command):
        self.process.stdin.write(command + "\n")
        answer = self.process.readline()
        if answer.startswith("error "):
            _, number, text = answer.split(" ", 2)
            raise OSError(int(number), text)
        return answer.split()

    def claim(self, protocol, port, kind=PORT, address=GUEST, share=(0, 1)):
        """Returns the claim's number, its port, and whether the lease is now on the main ring."""
        command = f"claim {kind} {protocol} {address} {port} {share[0]} {share[1]}"
        return tuple(map(int, self.ask(command)))

    def frames(self, command):
        return [bytes.fromhex(frame) for frame in self.ask(command)]

    def packets(self, command):
        found = (frame for frame in self.frames(command) if frame[12:14] == packets.IPV4)
        return [frame[14 : 14 + int.from_bytes(frame[16:18])] for frame in found]


def refused(number, text, call, *arguments, **keywords):
    with pytest.raises(OSError, match=text) as failure:
        call(*arguments, **keywords)
    assert failure.value.errno == number


def deliver(guest, sent):
    """Returns once the driver has dealt with these packets, since the ping follows them."""
    sender, mac = Sender(guest, 1), guest_mac(guest)
    for packet in sent:
        sender.packet(mac, packet)
    traffic.resolve_neighbours(guest)


def datagram(source_port, port, source=PEER, to=GUEST):
    return frames.udp((source, source_port), (to, port), b"hello")


def syn(source_port, port, source=PEER, to=GUEST):
    return frames.tcp((source, source_port), (to, port), packets.SYN, 1)


@pytest.mark.usefixtures("_alone")
def test_each_ring_gets_its_share_and_nothing_else(guest):
    port, other = guest.unused_port(), guest.unused_port()
    holders = [Holder(guest) for _ in range(3)]
    for place, holder in enumerate(holders):
        assert holder.claim(UDP, port, share=(place, 3)) == (0, port, False)
    sources = range(50000, 50256)
    strays = [syn(1, port), datagram(1, other), datagram(port, 1), datagram(1, port, to=CLIENT)]
    deliver(guest, [*strays, *(datagram(source, port) for source in sources)])
    for place, holder in enumerate(holders):
        own = [datagram(source, port) for source in sources if share_of(source, 3) == place]
        assert holder.packets("frames own") == own
    on_main = holders[0].packets("frames main")
    assert [packet for packet in on_main if packet[9] != socket.IPPROTO_ICMP] == strays
    assert len({holder.facts[0] for holder in holders} - {"0"}) == 3


@pytest.mark.parametrize("opening", ["open tw1", "open tw1 main"])
def test_each_kind_of_claim_is_kept_from_linux(guest, opening):
    port, on_main = guest.unused_port(), opening.endswith("main")
    watch, holder = LinuxWatch(guest), Holder(guest, opening)
    assert holder.claim(TCP, port, share=(1, 2)) == (0, port, on_main)
    _, block, _ = holder.claim(TCP, 0, BLOCK)
    holder.claim(TCP, 80, TO_HOST, SERVER, (1, 2))
    holder.claim(TCP, 81, FROM_HOST, SERVER, (1, 2))
    assert block % 1024 == 0
    mine, theirs = 1028, 1024
    assert (share_of(mine, 2), share_of(theirs, 2)) == (1, 0)
    unlike_ours = ["11.10.1.51", "10.11.1.51", "10.10.2.51", CLIENT]
    claimed = [
        syn(mine, port),
        syn(1, block),
        syn(1, block + 1023),
        syn(mine, 80, CLIENT, SERVER),
        *(syn(81, mine, SERVER, client) for client in unlike_ours),
    ]
    others = [
        syn(theirs, port),
        syn(1, block - 1),
        syn(81, mine, SERVER, GUEST),
        syn(theirs, 80, CLIENT, SERVER),
        syn(mine, 81, CLIENT, SERVER),
        syn(81, theirs, SERVER, CLIENT),
    ]
    before = driver_counters(guest)["rx_leased"]
    deliver(guest, claimed)
    assert watch.moved() == {}
    deliver(guest, others)
    assert driver_counters(guest)["rx_leased"] - before == on_main * len(claimed)
    assert watch.moved()["InSegs"] == 3
    seen = holder.packets("frames main" if on_main else "frames own")
    assert [packet for packet in seen if packet[9] == TCP] == claimed + on_main * others


def linux_can_bind(guest, protocol, port):
    kind = "TCP4-LISTEN" if protocol == TCP else "UDP4-RECV"
    server = guest.spawn(f"socat -d -d -u {kind}:{port},reuseaddr,reuseport -")
    found = server.expect("listening on|starting data transfer|already in use", stderr=True)
    return server if found[0] != "already in use" else None


@pytest.mark.parametrize("protocol", [TCP, UDP], ids=["tcp", "udp"])
def test_a_port_is_linuxs_or_a_leases(guest, protocol):
    port, holder = guest.unused_port(), Holder(guest)
    number, _, _ = holder.claim(protocol, port)
    assert not linux_can_bind(guest, protocol, port)
    holder.ask(f"unclaim {number}")
    assert linux_can_bind(guest, protocol, port)
    refused(errno.EADDRINUSE, f"{GUEST}:{port} on tw1: it is in use", holder.claim, protocol, port)


def test_a_block_goes_round_linuxs_ports_and_holds_its_own(guest):
    assert linux_can_bind(guest, TCP, 65535)
    holder = Holder(guest)
    assert [holder.claim(TCP, 0, BLOCK)[1] for _ in range(2)] == [62 * 1024, 61 * 1024]
    assert not linux_can_bind(guest, TCP, 63 * 1024 - 1)
    assert holder.claim(TCP, 63 * 1024)
    assert holder.claim(TCP, 0)[1] > 1024


def test_which_claims_stand_together(guest):
    port = guest.unused_port()
    first, second, stranger = Holder(guest), Holder(guest), Holder(guest, f"become {NOBODY}")
    refused(errno.EACCES, "no permission for /dev/tickwire", stranger.ask, "open tw1")
    guest.run("chmod 666 /dev/tickwire")
    stranger.ask("open tw1")
    guest.run("chmod 600 /dev/tickwire")
    for kind, address in (PORT, GUEST), (TO_HOST, SERVER):
        first.claim(TCP, port, kind, address, (0, 3))
        for holder, share in (second, (0, 3)), (second, (1, 2)), (stranger, (1, 3)):
            refused(errno.EADDRINUSE, "`shares`", holder.claim, TCP, port, kind, address, share)
        second.claim(TCP, port, kind, address, (1, 3))
    first.claim(TCP, 80, share=(0, 2))
    second.ask(f"become {NOBODY}")
    refused(errno.EACCES, "CAP_NET_BIND_SERVICE", second.claim, TCP, 80, share=(1, 2))
    refused(errno.EACCES, "CAP_NET_BIND_SERVICE", second.claim, TCP, 81)
    first.ask("close")
    assert not linux_can_bind(guest, TCP, port)


def test_bad_requests_are_explained(guest, network):
    holder = Holder(guest)
    refused(errno.EADDRNOTAVAIL, "does not have that", holder.claim, TCP, 9, address="10.10.0.50")
    for address in GUEST, "10.10.0.50", "0.0.0.0", "224.0.0.1", "10.10.1.255":
        refused(errno.EADDRNOTAVAIL, "not another host's", holder.claim, TCP, 9, TO_HOST, address)
    refused(errno.EINVAL, "cannot be 0", holder.claim, TCP, 0, FROM_HOST, SERVER)
    refused(errno.EINVAL, "below `shares`", holder.claim, TCP, 9, share=(2, 2))
    refused(errno.EMEDIUMTYPE, "not a port of a card", holder.ask, "open lo")
    network.change(guest, "ip address flush dev tw0", "ip address add 10.10.0.50/24 dev tw0")
    refused(errno.EADDRNOTAVAIL, "no IPv4 address.*ip address add", holder.ask, "open tw0")
    network.change(guest, "ip link set tw0 down", "ip link set tw0 up")
    refused(errno.ENETDOWN, "ip link set tw0 up", holder.ask, "open tw0")


def test_mail_has_arp_and_errors_about_its_own_ports(guest):
    port, holder = guest.unused_port(), Holder(guest)
    holder.claim(TCP, port)
    about = [syn(local, 80, GUEST, PEER) for local in (port, port + 1)]
    errors = [packets.fragmentation_needed(packet, PEER, 1000) for packet in about]
    guest.peer.run("ip neighbour flush dev peer1")
    deliver(guest, errors)
    mail = holder.frames("mail")
    assert [frame[14:] for frame in mail if frame[12:14] != ARP] == errors[:1]
    assert [frame for frame in mail if frame[12:14] == ARP and socket.inet_aton(GUEST) in frame]
    flood = [b"\xff" * 6 + bytes(5) + b"\2" + ARP + bytes([n]) * (50 + 7 * n) for n in range(200)]
    Sender(guest, 1).frames(flood)
    deliver(guest, [])
    kept = holder.frames("mail")
    assert len(kept) == 63
    # Either Linux may have asked for the other meanwhile.
    flooded = [frame for frame in kept if frame[11] == 2]
    assert flooded == flood[-max(len(flooded), 59) :]


@pytest.mark.machines("6.1")
def test_facts_are_linuxs(guest, network):
    routes = [
        f"default via {PEER} metric 9",
        "default via 10.10.1.9 metric 10",
        "10.1.0.0/16 dev tw1",
        f"10.2.0.0/16 via {SERVER}",
        f"10.3.0.0/16 nexthop via {SERVER} nexthop via 10.10.1.3",
        f"10.4.0.0/16 via {PEER} table 7",
        "blackhole 10.5.0.0/16",
    ]
    add, delete = ("; ".join(f"ip route {verb} {r}" for r in routes) for verb in ("add", "del"))
    network.change(guest, f"set -e; {add}", delete)
    holder = Holder(guest)
    assert holder.facts[1:] == ["0", "1500", "8192", f"{GUEST}/24"]
    assert sorted(holder.ask("routes")) == [
        f"0.0.0.0/0>{PEER}",
        "10.1.0.0/16>0.0.0.0",
        "10.10.1.0/24>0.0.0.0",
        "10.3.0.0/16>10.10.1.3",
    ]


@pytest.mark.machines("6.1")
def test_of_too_many_routes_the_widest_are_kept(guest, network):
    routes = [*(f"10.1.0.{n}/32" for n in range(200)), *(f"10.2.{n}.0/24" for n in range(63))]
    guest.run("ip -batch -", "".join(f"route add {r} dev tw1 proto 99\n" for r in routes))
    network.change(guest, "true", "ip route flush proto 99")
    kept = {route.split(">")[0] for route in Holder(guest).ask("routes")}
    assert kept == {"10.10.1.0/24", *routes[200:]}


@pytest.mark.usefixtures("_alone")
@pytest.mark.machines("6.1")
def test_transmit_memory_goes_round(guest, network):
    network.change(guest, "ip link set tw1 mtu 9000", "ip link set tw1 mtu 1500")
    holder = Holder(guest)
    assert holder.facts[2:4] == ["9000", "12288"]
    holder.ask("close")
    guest.run("ip link set tw1 mtu 1500")
    assert [holder.ask("open tw1")[3] for _ in range(8)] == 3 * ["8192"] + 5 * ["4096"]
    guest.run("ip link set tw1 mtu 9000")
    assert holder.ask("open tw1")[2:4] == ["4072", "4096"]
    refused(errno.ENOSPC, "Use fewer contexts", holder.ask, "open tw1")
    assert len(leases(guest)) == 9


@pytest.mark.usefixtures("_alone")
def test_stat_lists_leases_and_claims(guest):
    port, holder = guest.unused_port(), Holder(guest, 'rename a"\x1b[2J')
    ring = int(holder.ask("open tw1")[0])
    holder.claim(UDP, port, share=(1, 4))
    _, block, _ = holder.claim(TCP, 0, BLOCK)
    holder.ask("publish")
    (lease,) = leases(guest)
    assert (lease["pid"], lease["program"]) == (holder.process.pid, 'a"\\x1b[2J')
    assert (lease["interface"], lease["ring"], lease["fallback"]) == ("tw1", ring, None)
    assert list(lease["counters"].values()) == [1, 2, 3, 4, 5, 6, 7]
    lines = [" ".join(line.split()) for line in guest.run("tickwire stat").stdout.splitlines()]
    assert lines[:4] == [
        f'native context: a"\\x1b[2J (pid {holder.process.pid}), uid 0, on tw1, ring {ring}',
        "Proto Claim Address Ports Share Comes on",
        f"udp port {GUEST} {port} 1/4 ring {ring}",
        f"tcp block {GUEST} {block}-{block + 1023} 0/1 ring {ring}",
    ]


def test_stat_lists_more_claims_than_one_answer_holds(guest):
    ports = range(1, scaled(1200, 4097))
    holders = [Holder(guest, "open tw1 main"), Holder(guest)]
    holders[0].process.stdin.write("".join(f"claim 2 6 {SERVER} {p} 0 1\n" for p in ports))
    holders[0].process.expect(f"^{len(ports) - 1} ")
    many, none = leases(guest)
    assert [claim["port"] for claim in many["claims"]] == [*ports]
    assert none["claims"] == []


@pytest.mark.usefixtures("_alone")
def test_a_lease_ends_with_the_last_process_that_has_it(guest):
    port, holder = guest.unused_port(), Holder(guest)
    holder.claim(TCP, port)
    holder.claim(TCP, 80, FROM_HOST, SERVER)
    (child,) = holder.ask("fork")
    holder.ask("exec")
    assert len(leases(guest)) == 1
    guest.run(f"kill -KILL {child}")
    wait_until(lambda: not leases(guest))
    with pytest.raises(ConnectionRefusedError):
        traffic.dial(guest, port)
    assert linux_can_bind(guest, TCP, port)
    assert (hog(guest, "rules")[1], hog(guest, "rings")[1]) == (128, 31)
