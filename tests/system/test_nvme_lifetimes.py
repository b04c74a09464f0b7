# SPDX-License-Identifier: MIT
"""The NVMe/TCP offload loses its connection, port or card under load.

A write by the card after a teardown is an IOMMU fault, which fails any test, or else it spoils
the load's data or poison. The load also fails on any I/O error.
"""

import pytest

from harness import scaled, wait_until
from harness.debug_kernel import IN_USE, PATIENCE
from harness.nvme import (
    CONTROLLER,
    DIGESTS,
    IN_TARGET,
    LOAD_HOST,
    NQN,
    OFFLOAD,
    quick_on_6_1,
    quick_on_6_12,
    set_flag,
)

SIZE = 32 * 1024
READERS, WRITERS = 6, 2
IN_FLIGHT = READERS + WRITERS
ROUNDS = scaled(1, 2)
TIMEOUT_MS = 700 * PATIENCE
DRIVER = "/sys/bus/pci/drivers/tickwire"
RETRIES = "/sys/module/nvme_core/parameters/max_retries"
SUBSYSTEMS = "/sys/kernel/config/nvmet/ports/1/subsystems"


def start_load(storage, options=DIGESTS):
    storage.connect(options)
    load = storage.load(READERS, WRITERS, SIZE)
    check_offloading(storage, load)
    return load


def change_over_some_io(storage, load):
    before = storage.counters()
    load.advance(3 * IN_FLIGHT)
    return storage.counters() - before


def check_offloading(storage, load):
    def is_offloading():
        change = change_over_some_io(storage, load)
        return change["skipped_bytes"] and change["digests_card"]

    wait_until(is_offloading, 20 * PATIENCE)


def check_not_offloading(storage, load):
    load.advance(2 * IN_FLIGHT)
    change = change_over_some_io(storage, load)
    assert change["bytes"] == change["skipped_bytes"] == change["digests_card"] == 0


def wait_detached(storage, before):
    wait_until(lambda: (storage.counters() - before)["sk_del"] >= storage.queues)


def hold_replies(storage):
    """The target's packets wait in its qdisc, and reach the card long after they are due."""
    tc = f"{IN_TARGET} tc qdisc"
    storage.run(f"{tc} add dev tw1 root plug limit 10000000")

    def release():
        storage.run(f"{tc} change dev tw1 root plug release_indefinite")
        wait_until(lambda: "backlog 0b" in storage.run(f"{IN_TARGET} tc -s qdisc show dev tw1"))
        storage.run(f"{tc} delete dev tw1 root")

    return release


def pull_cable(storage):
    storage.guest.card.set("link-down", 1)
    return lambda: storage.guest.card.set("link-down", 0)


def take_port_down(storage):
    storage.run("ip link set tw0 down")
    return lambda: storage.run("ip link set tw0 up")


def check_outage(storage, cut):
    """It lasts until commands have timed out. Afterwards the offload is back."""
    storage.connect()
    storage.set_timeout(TIMEOUT_MS)
    load = start_load(storage)
    for _ in range(ROUNDS):
        before = storage.counters()
        mend = cut(storage)
        wait_detached(storage, before)
        mend()
        check_offloading(storage, load)
    load.finish()


def test_replies_come_too_late(storage):
    check_outage(storage, hold_replies)


@quick_on_6_1
def test_the_cable_is_pulled(storage):
    check_outage(storage, pull_cable)


@quick_on_6_12
def test_the_port_is_taken_down(storage):
    check_outage(storage, take_port_down)


@quick_on_6_12
def test_a_port_that_restarts_keeps_its_queues(storage):
    load = start_load(storage)
    before = storage.counters()
    for _ in range(ROUNDS):
        storage.run("ip link set tw0 down; ip link set tw0 up")
        check_offloading(storage, load)
    load.finish()
    assert (storage.counters() - before)["sk_del"] == 0
    # Packets were dropped in the host, so these queues leave digests to software for some time.
    storage.disconnect()


def test_data_that_comes_after_its_read_has_failed_is_not_placed(storage):
    """With no reconnection allowed, reads fail as they would without the offload."""
    storage.connect(f"{DIGESTS} --ctrl-loss-tmo=0")
    storage.set_timeout(TIMEOUT_MS)
    load = storage.load(READERS, 0, SIZE)
    check_offloading(storage, load)
    release = hold_replies(storage)
    assert load.advance(1_000_000, may_fail=True).errors == READERS
    before, frames = storage.counters(), storage.received_bytes()
    assert before["setup"] == before["teardown"]
    release()
    wait_until(lambda: storage.received_bytes() > frames + 1000)
    assert (storage.counters() - before)["bytes"] == 0
    load.finish(may_fail=True)
    storage.disconnect()


@quick_on_6_1
def test_duplicates_that_come_after_their_read_has_ended_are_not_placed(storage):
    """Each packet is sent twice, and some of the copies are slower than a whole read."""
    storage.connect()
    tc = f"{IN_TARGET} tc qdisc"
    storage.change(
        f"{tc} add dev tw1 root netem duplicate 100% delay 100ms reorder 90%",
        f"{tc} delete dev tw1 root",
    )
    change = storage.measure(2, 0, 8192, scaled(60, 600))
    assert 0 < change["skipped_bytes"] <= change["bytes"] <= change["read_bytes"]


RECONNECTIONS = {
    "reset": f"for c in {CONTROLLER}; do nvme reset /dev/${{c##*/}}; done",
    "target-hangs-up": f"cd {SUBSYSTEMS}; to=$(readlink -f {NQN}); rm {NQN}; {IN_TARGET} ln -s $to",
}


@pytest.mark.parametrize("cause", RECONNECTIONS)
def test_new_queues_are_offloaded(storage, cause):
    if cause == "target-hangs-up":
        # With no offload too, five retries can all hit the closed socket before recovery starts.
        storage.change(f"echo 255 >{RETRIES}", f"echo 5 >{RETRIES}")
    load = start_load(storage)
    before = storage.counters()
    for _ in range(ROUNDS):
        storage.run(RECONNECTIONS[cause])
        check_offloading(storage, load)
    load.finish()
    assert (storage.counters() - before)["sk_add"] >= ROUNDS * storage.queues


def test_the_flag_is_turned_off_and_on(storage):
    load = start_load(storage)
    before = storage.counters()
    off, on = set_flag(OFFLOAD, "off"), set_flag(OFFLOAD, "on")
    storage.run(f"for i in $(seq {scaled(2, 30)}); do {off}; {on}; done; {off}")
    check_not_offloading(storage, load)
    storage.run(on)
    check_offloading(storage, load)
    load.finish()
    assert (storage.counters() - before)["sk_del"] == 0


def bind_again(storage):
    storage.run(
        f"d=$(basename $(readlink /sys/class/net/tw0/device));"
        f" echo $d >{DRIVER}/unbind; echo $d >{DRIVER}/bind"
    )
    storage.restore_port()


@quick_on_6_1
def test_an_engine_that_stops_answering_is_halted(storage):
    load = start_load(storage)
    before = storage.counters()
    storage.guest.card.set("nvme-stall", True)
    wait_until(lambda: (storage.counters() - before)["halts"] == 1)
    check_not_offloading(storage, load)
    load.finish()
    storage.disconnect()
    storage.wait_idle()
    storage.guest.card.set("nvme-stall", False)
    bind_again(storage)
    start_load(storage).finish()


@quick_on_6_12
def test_the_card_is_unbound(storage):
    storage.connect()
    storage.set_timeout(TIMEOUT_MS)
    load = start_load(storage)
    bind_again(storage)
    load.advance(3 * IN_FLIGHT)
    wait_until(storage.is_live)
    storage.run(RECONNECTIONS["reset"])
    check_offloading(storage, load)
    load.finish()


@pytest.mark.skipif(IN_USE, reason="under lockdep, each of nvme-tcp's sockets holds its module")
def test_both_modules_unload(storage):
    """As with the stock module, a multipath disk does not hold nvme-tcp, and goes with it."""
    load = start_load(storage)
    assert "in use" in storage.guest.run("rmmod tickwire", check=False).stderr
    load.advance(IN_FLIGHT)
    if not storage.multipath:
        load.finish()
    storage.run("rmmod nvme_tcp")
    if storage.multipath:
        assert load.advance(1_000_000, may_fail=True).errors == IN_FLIGHT
        load.finish(may_fail=True)
    storage.disconnect()
    storage.wait_idle()
    wait_until(lambda: storage.guest.run("rmmod tickwire", check=False).returncode == 0)
    storage.run(LOAD_HOST)
    storage.restore_port()
    start_load(storage).finish()
