# SPDX-License-Identifier: MIT
"""`ip link` under live users of a port. test_network_changes.py has the MTU, and down and up."""

import errno
import json
import re
import signal
import socket

import pytest

from harness import scaled, traffic, wait_until
from harness.actor import Actor
from harness.contexts import NativeServer
from harness.evidence import LinuxWatch, stacks
from harness.leases import hog, leases
from harness.traffic import GUEST, PEER, TWO_MACHINES
from harness.wire import Sender, guest_mac, wait_for_carrier

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

OTHER_MAC = "02:00:00:00:00:77"


def test_statistics_count_frames_and_bytes(guest):
    def statistics():
        return json.loads(guest.run("ip -j -s link show tw1").stdout)[0]["stats64"]

    guest.run(f"ping -c 1 {PEER}")
    before = statistics()
    guest.run(f"ping -f -c 50 -s 958 {PEER}")
    after = statistics()
    for way in "rx", "tx":
        packets, size = (after[way][name] - before[way][name] for name in ("packets", "bytes"))
        # Any others are ARP, which arrives padded.
        assert 50 <= packets < 60
        assert size == 50 * 1000 + (packets - 50) * (60 if way == "rx" else 42)
    Sender(guest, 1).frames([bytes.fromhex("030000000001 020000000001 88b5") + bytes(50)])
    wait_until(lambda: statistics()["rx"]["multicast"] == after["rx"]["multicast"] + 1)


def test_sockets_follow_a_new_mac_address(guest):
    own, linux, actor = guest_mac(guest).hex(":"), LinuxWatch(guest), Actor(guest)
    connections = [actor.connected(actor.tcp(ate)) for ate in (None, 0)]
    cable = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
    cable.bind(("peer1", 0x0800))
    for mac in OTHER_MAC, own:
        guest.run(f"ip link set tw1 address {mac}")
        guest.peer.run("ip neigh flush dev peer1")
        for connection in connections:
            actor.talk(*connection)
            with_data = [frame for frame in traffic.waiting(cable) if len(frame) > 1000]
            assert with_data[-1][6:12].hex(":") == mac
    assert linux.moved() == {}


def test_a_native_context_holds_the_mac_address(guest):
    server = NativeServer(guest)
    assert "busy" in guest.run(f"ip link set tw1 address {OTHER_MAC}", check=False).stderr
    assert "native contexts use the MAC address" in guest.run("dmesg").stdout
    server.check()


def test_renaming_and_promiscuous_mode_disturb_nobody(guest):
    linux, actor, server = LinuxWatch(guest), Actor(guest), NativeServer(guest)
    connection = actor.connected()
    guest.run("ip link set tw1 down && ip link set tw1 name fast promisc on up")
    wait_until(lambda: "LOWER_UP" in guest.run("ip link show fast").stdout)
    actor.talk(*connection)
    server.check()
    assert [lease["interface"] for lease in leases(guest)] == ["fast"]
    guest.run(f"raw-frames fast {PEER}")
    guest.run("ip link set fast down && ip link set fast name tw1 promisc off up")
    wait_for_carrier(guest, True)
    assert linux.moved() == {}


class Elsewhere:
    """A network namespace that takes tw1, with its address."""

    def __init__(self, guest):
        self._guest = guest
        self._holder = guest.spawn("unshare --net sh -c 'echo ready; exec sleep infinity'")
        self._holder.expect("ready")
        self.enter = f"nsenter --net --target {self._holder.pid}"
        guest.run(
            f"ip link set tw1 netns {self._holder.pid} && {self.enter} sh -ec '"
            "echo 1 >/proc/sys/net/ipv6/conf/tw1/disable_ipv6; "
            f"ip address add {GUEST}/24 dev tw1; ip link set tw1 up'"
        )

    def give_back(self):
        """A stack that lingered here would hold transmit memory where no later test can see it."""
        wait_until(lambda: not stacks(self._guest, self.enter))
        self._guest.run(f"{self.enter} ip link set tw1 netns 1")
        self._guest.load_driver()

    def assert_linux_hears(self, port):
        receiver = self._guest.spawn(f"{self.enter} socat -u UDP4-RECV:{port} -")
        sender = traffic.datagram_socket(self._guest)
        wait_until(lambda: sender.sendto(b"mine\n", (GUEST, port)) and receiver.stdout)
        receiver.kill()


def captures(guest, enter=""):
    shown = guest.run(f"{enter} tickwire config --json").stdout
    return sum(map(int, re.findall(r'"captures": *(\d+)', shown)))


@pytest.mark.parametrize("ring", scaled([""], ["", "main"]))
def test_a_port_takes_no_claim_or_capture_to_another_namespace(guest, ring):
    actor, server = Actor(guest), NativeServer(guest, ring)
    connection, (fd, port) = actor.connected(), actor.bound(socket.SOCK_DGRAM)
    server.connection()
    capture = guest.spawn("tickwire capture -i tw1 -w /dev/null")
    capture.expect("capturing on", stderr=True)
    capture.signal(signal.SIGSTOP)
    assert captures(guest) == 1

    elsewhere = Elsewhere(guest)
    assert captures(guest, elsewhere.enter) == 0
    assert server.failures(3) == {"connection ECONNABORTED", "listener ENODEV", "udp ENODEV"}
    assert [lease["claims"] for lease in leases(guest)] == [[]]
    elsewhere.assert_linux_hears(server.port)
    elsewhere.assert_linux_hears(port)
    assert actor.error("recv", fd, 0, 100, socket.MSG_DONTWAIT) == "EAGAIN"
    visitor = Actor(guest, launcher=f"{elsewhere.enter} tickwire run")
    visit, far_end = visitor.connected()
    visitor.talk(visit, far_end)
    (stack,) = stacks(guest, elsewhere.enter)
    assert stack["counters"]["frames_sent"]
    far_end.close()
    visitor.process.finish()

    elsewhere.give_back()
    actor.talk(*connection)
    NativeServer(guest, port=server.port).check()


def test_raw_users_lose_a_port_that_goes_to_another_namespace(guest):
    holder = guest.spawn("lease-actor")
    holder.stdin.write("open tw1 main\n")
    holder.readline()
    hog(guest, "hashing")

    elsewhere = Elsewhere(guest)
    elsewhere.assert_linux_hears(guest.unused_port())
    holder.stdin.write("frames main\n")
    assert holder.readline().startswith(f"error {errno.ENETDOWN} ")

    elsewhere.give_back()
    holder.stdin.write(f"frames main\nclaim 0 17 {GUEST} 0 0 1\n")
    assert holder.readline().startswith(f"error {errno.ENETDOWN} ")
    assert "or the port moved" in holder.readline()
