# SPDX-License-Identifier: MIT
"""The module on its own: as Linux's network driver, and against a stack played by hand."""

import json
import os
import re
import socket

import pytest

from harness import BUILD, scaled, wait_until
from harness.debug_kernel import PATIENCE
from harness.evidence import stacks
from harness.wire import interrupts_off

OURS = ("10.10.0.50", "10.10.1.51")
THEIRS = ("10.10.0.100", "10.10.1.101")
KEEPER = "/sys/module/tickwire/parameters/keeper"
MULTICAST = "03:00:00:00:00:01"
DRIVER = "/sys/bus/pci/drivers/tickwire"


def counters(guest, port=0):
    text = guest.run(f"ethtool -S tw{port}").stdout
    return {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", text)}


def ping(guest, port=0, options=""):
    guest.run(f"ping -c 1 -W 20 {options} {THEIRS[port]}")


def has_carrier(guest, port=0):
    return guest.run(f"cat /sys/class/net/tw{port}/carrier").stdout == "1\n"


def echo(guest, size):
    """Sends random bytes through Linux in the guest and back, and checks them."""
    payload = os.urandom(size)
    listener = guest.peer.socket()
    listener.bind((THEIRS[0], port := guest.unused_port()))
    listener.listen()
    (source := guest.shared / f"payload-{port}").write_bytes(payload)
    client = guest.spawn(f"nc -N {THEIRS[0]} {port} <{source}")
    connection, _ = listener.accept()
    received = b"".join(iter(lambda: connection.recv(65536), b""))
    assert received == payload
    connection.sendall(received)
    connection.close()
    assert client.finish().stdout_bytes == payload


def send_frames(guest, destination, count, size=300):
    """Frames of an experimental EtherType, which Linux counts and drops."""
    raw = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
    raw.bind(("peer0", 0))
    for _ in range(count):
        raw.send(bytes.fromhex(destination.replace(":", "") + "020000000001 88b5") + bytes(size))


def remove_driver(guest):
    """A keeper from an earlier test may still be on its way out."""
    wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0)


def device_of(guest):
    return guest.run("readlink /sys/class/net/tw0/device").stdout.strip().rsplit("/")[-1]


def test_both_ports_carry_frames_of_every_shape(guest):
    # The FCS ends a slot, straddles two, and has one to itself; then a full frame, and fragments.
    sizes = "0 74 75 78 1472 20000"
    for theirs in THEIRS:
        guest.run(f"for s in {sizes}; do ping -c 1 -W 20 -s $s {theirs} || exit; done")


def test_jumbo_frames(guest):
    assert guest.run("ip link set tw0 mtu 9001", check=False).returncode
    guest.run("ip link set tw0 mtu 9000")
    guest.peer.run("ip link set peer0 mtu 9000")
    guest.card.set("late-completion", True)
    ping(guest, options="-M do -s 8972")
    echo(guest, 200_000)
    guest.peer.run("ip link set peer0 mtu 1500")
    guest.run("ip link set tw0 mtu 1500")


def test_a_stream_costs_no_register_reads(guest):
    frames, reads = counters(guest)["rx_to_linux"], guest.card.get("register-reads")
    echo(guest, scaled(1_000_000, 50_000_000))
    reads = guest.card.get("register-reads") - reads
    # Each port's link is still polled once a second.
    assert reads < (counters(guest)["rx_to_linux"] - frames) / 10


def test_iperf3_in_both_directions(guest):
    port = guest.unused_port()
    guest.peer.spawn(f"iperf3 --forceflush -s -p {port}").expect("listening")
    report = guest.run(f"iperf3 -J --bidir -t 1 -c {THEIRS[1]} -p {port}").stdout
    totals = json.loads(report)["end"]
    assert totals["sum_received"]["bytes"] > 100_000
    assert totals["sum_received_bidir_reverse"]["bytes"] > 100_000


def test_ethtool_describes_the_port(guest):
    info = guest.run("ethtool -i tw1; ethtool tw1").stdout
    for line in "driver: tickwire", f"bus-info: {device_of(guest)}", "10000Mb/s", "detected: yes":
        assert line in info
    before = counters(guest, 1)
    ping(guest, 1)
    after = counters(guest, 1)
    for name in "card_tx_frames", "card_rx_frames", "tx_from_linux", "rx_to_linux":
        assert after[name] > before[name]


def test_bypass_only_leaves_linux_nothing_but_arp(guest):
    before = counters(guest)["rx_withheld"]
    guest.run("ethtool --set-priv-flags tw0 bypass_only on; ip neigh flush dev tw0")
    assert guest.run(f"ping -c 1 -W 0.5 {THEIRS[0]}", check=False).returncode
    wait_until(lambda: counters(guest)["rx_withheld"] > before)
    guest.run("ethtool --set-priv-flags tw0 bypass_only off")
    ping(guest)


def test_loopback_returns_what_is_sent(guest):
    guest.run("ethtool --set-priv-flags tw0 loopback on")
    assert re.search(r"loopback\s*: on", guest.run("ethtool --show-priv-flags tw0").stdout)
    before = counters(guest)["rx_to_linux"]
    guest.run("ping -b -c 1 -W 0.1 10.10.0.255", check=False)
    assert counters(guest)["rx_to_linux"] > before
    guest.run("ethtool --set-priv-flags tw0 loopback off")
    ping(guest)


def test_the_address_filter_follows_linux(guest):
    own, other = guest.run("cat /sys/class/net/tw0/address").stdout.strip(), "02:00:00:00:00:77"
    for change, counter in [
        ("promisc off", "card_rx_ignored"),
        ("promisc on", "rx_to_linux"),
        (f"promisc off address {other}", "rx_to_linux"),
    ]:
        guest.run(f"ip link set tw0 {change}")
        goal = counters(guest)[counter] + 20
        send_frames(guest, other, 20)
        wait_until(lambda counter=counter, goal=goal: counters(guest)[counter] >= goal)
    guest.run(f"ip link set tw0 address {own}")
    guest.peer.run("ip neigh flush all")
    ping(guest)


def test_carrier_follows_the_cable(guest):
    guest.card.set("link-down", 1)
    wait_until(lambda: not has_carrier(guest, 0))
    assert has_carrier(guest, 1)
    guest.card.set("link-down", 0)
    wait_until(lambda: has_carrier(guest, 0))
    ping(guest)


def test_a_port_restarts(guest):
    guest.run("ip link set tw0 down")
    ping(guest, 1)
    guest.run("ip link set tw0 up")
    ping(guest)


def test_frames_that_arrive_slot_by_slot(guest):
    before = counters(guest)["rx_partial"]
    guest.card.set("slot-by-slot", True)
    guest.card.set("slot-delay-ns", 200_000)
    echo(guest, 30_000)
    assert counters(guest)["rx_partial"] > before


def test_late_completions_stall_the_queue_and_spoil_nothing(guest):
    stalls, bad = counters(guest)["tx_stalls"], guest.card.get("bad-records")
    checksum_errors = guest.peer.snmp()["Tcp"]["InCsumErrors"]
    guest.card.set("late-completion", True)
    guest.card.set("completion-delay-ns", 10_000_000 * PATIENCE)
    echo(guest, 300_000)
    assert counters(guest)["tx_stalls"] > stalls
    assert guest.card.get("bad-records") == bad
    assert guest.peer.snmp()["Tcp"]["InCsumErrors"] == checksum_errors


@pytest.mark.parametrize(
    ("error", "counter"),
    [("aborted", "rx_aborted"), ("bad-fcs", "rx_bad_fcs"), ("overflow", "rx_overflows")],
)
def test_damaged_frames_are_counted_and_dropped(guest, error, counter):
    guest.card.set("rx-error", error)
    before = counters(guest)
    send_frames(guest, MULTICAST, 20)
    wait_until(lambda: counters(guest)[counter] >= before[counter] + 20)
    assert counters(guest)["rx_to_linux"] == before["rx_to_linux"]
    guest.card.set("rx-error", "none")
    ping(guest)


def test_the_driver_rejoins_a_ring_that_has_lapped_it(guest):
    """With MSI turned off, the driver sleeps through more than a ring of frames."""
    before = counters(guest)
    with interrupts_off(guest):
        while counters(guest)["card_rx_frames"] < before["card_rx_frames"] + 1300:
            send_frames(guest, MULTICAST, 450, size=1500)
    # The card's one interrupt makes the driver look at every port.
    ping(guest, 1)
    assert counters(guest)["rx_lapped"] > before["rx_lapped"]
    ping(guest, 0)


def test_the_module_reloads(guest):
    for _ in range(scaled(1, 30)):
        remove_driver(guest)
        guest.run("modprobe tickwire")
    remove_driver(guest)
    guest.load_driver()
    ping(guest, 0)
    ping(guest, 1)


def test_the_driver_polls_when_it_cannot_have_an_interrupt(guest):
    device = device_of(guest)
    for allowed in 0, 1:
        guest.run(f"echo {allowed} >{DRIVER}/{device}/msi_bus")
        guest.run(f"echo {device} >{DRIVER}/unbind && echo {device} >{DRIVER}/bind")
        guest.load_driver()
        interrupts = guest.card.get("interrupts")
        ping(guest)
        assert (guest.card.get("interrupts") > interrupts) == allowed


@pytest.fixture
def by_hand(guest):
    """The guest, with a keeper that leaves the stack to module_check."""
    guest.run(f"printf %s {BUILD}/tests/guest/module_check >{KEEPER}")
    yield guest
    guest.run(f"printf %s {BUILD}/bin/tickwire-keeper >{KEEPER}")
    # Such a keeper finishes no socket, so its stack would never end.
    guest.run("pkill -KILL -x module_check", check=False)
    wait_until(lambda: all(stack["program"] != "module_check" for stack in stacks(guest)))


def step(check, action):
    check.expect("ready")
    action()
    check.stdin.write("\n")


@pytest.mark.parametrize(
    "name", ["mappings", "connection", "listener", "ate-ids", "alerts", "watch", "keeper-death"]
)
def test_the_contract_with_a_stack(by_hand, name):
    by_hand.run(f"module_check {name}")


@pytest.mark.parametrize("keeper", ["/nonexistent", "/bin/false"])
def test_no_stack_is_made_without_a_keeper(by_hand, keeper):
    by_hand.run(f"echo {keeper} >{KEEPER} && module_check no-keeper")


def test_a_claimed_datagram_goes_to_the_backlog_and_a_shared_one_to_linux(by_hand):
    sender = by_hand.peer.socket(socket.AF_INET, socket.SOCK_DGRAM)
    before = counters(by_hand)

    def send_claimed():
        sender.sendto(b"claimed", (OURS[0], 700))
        wait_until(lambda: counters(by_hand)["rx_backlogged"] > before["rx_backlogged"])

    check = by_hand.spawn("module_check datagrams")
    step(check, send_claimed)
    step(check, lambda: sender.sendto(b"shared", (OURS[0], 700)))
    check.finish()
    assert counters(by_hand)["rx_claimed"] == before["rx_claimed"] + 1


def test_a_stack_can_send_before_arp_has_answered_and_without_a_loan(by_hand):
    receiver = by_hand.peer.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.bind((THEIRS[0], 701))
    by_hand.run("ip neigh flush dev tw0 && module_check sending")
    assert [receiver.recvfrom(1) for _ in range(2)] == [(b"", (OURS[0], 700))] * 2


def test_hops_go_out_of_date_only_when_they_change(by_hand):
    entry = f"ip neigh replace {THEIRS[0]} dev tw0 nud stale lladdr"
    check = by_hand.spawn("module_check hops")
    step(check, lambda: by_hand.run(f"{entry} 02:00:0a:0a:00:64"))
    step(check, lambda: by_hand.run(f"{entry} 02:00:00:00:00:01"))
    check.finish()
    by_hand.run("ip neigh flush dev tw0")


def test_unbinding_waits_for_no_program_and_unloading_does(by_hand):
    device = device_of(by_hand)

    def unbind():
        assert by_hand.run("rmmod tickwire", check=False).returncode
        by_hand.run(f"echo {device} >{DRIVER}/unbind")

    check = by_hand.spawn("module_check removal")
    step(check, unbind)
    check.finish()
    by_hand.run(f"echo {device} >{DRIVER}/bind")
    by_hand.load_driver()
    ping(by_hand, 0)
    ping(by_hand, 1)
