# SPDX-License-Identifier: MIT
"""TCP against Linux, on a cable that loses, reorders, duplicates and corrupts all at once."""

import pytest

from harness import scaled, wait_until
from harness.actor import Actor
from harness.evidence import LinuxWatch, connection_of, socket_of
from harness.traffic import receive
from harness.trigger import RECORD, Trigger, check_stream

FAULTS = {"loss": 0.03, "reorder": 0.03, "duplicate": 0.01, "corrupt": 0.01}
STRIKES = ("cable-lost", "cable-reordered", "cable-duplicated", "cable-corrupted")
ROLES = {"client": Actor.connected, "server": Actor.accepted}


def spoil_cable(guest):
    for name, fraction in FAULTS.items():
        guest.card.set(name, fraction)


def check_transfer(guest, role, length):
    linux, actor = LinuxWatch(guest), Actor(guest)
    before = {name: guest.card.get(name) for name in STRIKES}
    fd, peer = ROLES[role](actor)
    actor.exchange(fd, peer, length)

    shown = connection_of(guest, actor.process)
    assert shown["bytes_received"] == length
    assert shown["retransmits"] > 0
    assert all(guest.card.get(name) > before[name] for name in STRIKES)
    assert linux.moved() == {}
    actor.call("close", fd)
    assert receive(peer) == b""


@pytest.mark.machines("6.1")
@pytest.mark.parametrize("role", ROLES)
def test_data_arrives_intact(guest, role):
    spoil_cable(guest)
    check_transfer(guest, role, 1 << 20)


# The seed is an option of the boot, so each costs one.
if scaled(False, True):

    @pytest.mark.machines("6.1", "6.12-iommu")
    @pytest.mark.parametrize("role", ROLES)
    @pytest.mark.parametrize("seed", range(1, 6))
    def test_16_megabytes_arrive_intact(boot, machine, seed, role):
        check_transfer(boot(seed=seed, **FAULTS), role, 16 << 20)


@pytest.mark.machines("6.12-iommu")
def test_an_ate_connection_arrives_intact(boot, machine):
    # Triggers come by port 0. One that was spoilt there would rightly send a spoilt order.
    guest = boot(fault_port=1, **FAULTS)
    linux, actor, trigger = LinuxWatch(guest), Actor(guest), Trigger(guest)
    fd, peer = actor.connected(actor.tcp(ate=0))
    actor.exchange(fd, peer, scaled(200_000, 4 << 20))

    records = scaled(150, 5000)
    for i in range(records):
        trigger.send()
        assert actor.call("send", fd, i * RECORD, RECORD) == RECORD
    wait_until(lambda: socket_of(guest, actor.process)["send_q"] == 0)
    shown = socket_of(guest, actor.process)
    assert shown["ate"]["hardware_bytes"] == trigger.fired * RECORD > 0
    assert shown["tcp"]["retransmits"] > 0
    assert linux.moved() == {}

    actor.call("close", fd)
    check_stream(receive(peer), records, trigger.fired)
