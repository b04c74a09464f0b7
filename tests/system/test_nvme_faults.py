# SPDX-License-Identifier: MIT
"""The NVMe/TCP offload on a bad cable, and in a host that drops or diverts its own packets."""

import re

import pytest

from harness import scaled, wait_until
from harness.nvme import IN_TARGET, TARGET, quick_on_6_1, quick_on_6_12

K = 1024
STRIKES = {
    "loss": "cable-lost",
    "reorder": "cable-reordered",
    "duplicate": "cable-duplicated",
    "corrupt": "cable-corrupted",
}
READS = [("loss", 1), ("loss", 16), ("reorder", 16), ("duplicate", 16), ("corrupt", 16)]
MORE_READS = [("reorder", 1), ("duplicate", 1), ("corrupt", 1), ("loss", 128)]
WRITES = {"in-capsule": 4 * K, "after-r2t": 32 * K}


def check_128k_reads(storage, fault, depth):
    """A duplicate leaves no hole. The others make one over a header, sooner or later."""
    card, holes = storage.guest.card, fault != "duplicate"
    struck = card.get(STRIKES[fault])
    card.set(fault, 0.01)
    until = (lambda change: change["resync_confirmed"]) if holes else None
    change = storage.measure(depth, 0, 128 * K, scaled(32 if holes else 8, 300), until)
    placed, skipped = (change[name] / change["read_bytes"] for name in ("bytes", "skipped_bytes"))
    print(
        f"{fault} at depth {depth}: {placed:.1%} placed, {skipped:.1%} skipped,"
        f" {change['resync']} resyncs in {change['reads']} reads"
    )
    assert card.get(STRIKES[fault]) > struck
    assert 1 >= placed >= skipped >= 0.75
    assert change["skipped_bytes"] + change["copied_bytes"] == change["read_bytes"]
    if holes:
        assert change["resync"] >= change["resync_confirmed"] > 0
    assert change["digests_bad"] == change["out_of_bounds"] == 0
    return change


@pytest.mark.parametrize(("fault", "depth"), scaled(READS, READS + MORE_READS))
def test_most_of_128k_reads_is_placed(storage, fault, depth):
    storage.connect()
    change = check_128k_reads(storage, fault, depth)
    assert change["digests_card"] + change["digests_software"] == change["reads"]


def check_writes_are_digested(change):
    """The fixture looks for the target's complaints, and it hangs up on a wrong digest."""
    assert change["tx_digests"] >= 0.9 * change["writes"]
    assert change["tx_digests_repeated"] > 0


@pytest.mark.parametrize("kind", WRITES)
def test_the_target_accepts_the_cards_digests_under_loss(storage, kind):
    storage.connect()
    storage.guest.card.set("loss", 0.03)
    change = storage.measure(
        0, 16, WRITES[kind], scaled(40, 600), until=lambda change: change["tx_digests_repeated"]
    )
    print(f"{kind}: {change['tx_digests']} digests by the card in {change['writes']} writes")
    check_writes_are_digested(change)


@quick_on_6_12
def test_every_fault_at_once(storage):
    storage.connect()
    for fault in STRIKES:
        storage.guest.card.set(fault, 0.02)
    change = storage.measure(8, 8, 20 * K, scaled(100, 1500))
    assert change["skipped_bytes"] > 0
    assert change["tx_digests"] > 0
    assert change["digests_bad"] == 0


if scaled(False, True):

    def test_most_is_placed_without_digests_too(storage):
        storage.connect("")
        check_128k_reads(storage, "loss", 16)


@pytest.mark.parametrize("fault", scaled(["loss 3%"], ["loss 3%", "delay 1ms reorder 5%"]))
@quick_on_6_12
def test_writes_survive_the_hosts_own_qdisc(storage, fault):
    """The card misses data that it was to hash. Digests already promised must still be right."""
    storage.connect()
    before, load = storage.counters(), storage.load(0, 16, 32 * K)
    load.advance(16)
    storage.change(f"tc qdisc add dev tw0 root netem {fault}", "tc qdisc delete dev tw0 root")
    load.advance(scaled(48, 600))
    load.finish()
    change = storage.counters() - before
    if "loss" in fault:
        assert int(re.search(r"dropped (\d+)", storage.run("tc -s qdisc show dev tw0"))[1]) > 0
    assert change["tx_digests"] > 0
    assert change["sk_add"] == change["sk_del"] == 0
    # These queues would leave digests to software for some time.
    storage.disconnect()


@quick_on_6_1
def test_no_placeholder_leaves_by_another_device(storage):
    storage.connect()
    storage.change(
        "ip link add detour up type veth peer name detour netns target;"
        f" {IN_TARGET} ip link set detour up",
        "ip link delete detour",
    )
    storage.set_timeout(1000)
    before, load = storage.counters(), storage.load(2, 8, 32 * K)
    load.advance(24)
    assert (storage.counters() - before)["tx_digests"] > 0
    storage.run(f"ip route add {TARGET} dev detour src 10.10.0.50")
    sent = "cat /sys/class/net/detour/statistics/tx_bytes"
    wait_until(lambda: load.advance(24) and int(storage.run(sent)) > 16 * 32 * K)
    load.finish()
    storage.disconnect()
