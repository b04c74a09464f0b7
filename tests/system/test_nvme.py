# SPDX-License-Identifier: MIT
"""The NVMe/TCP offload under fio and a file system, against Linux's own target, on a good cable."""

import json
import os
import re

import pytest

from harness import scaled
from harness.nvme import (
    BACKING,
    DIGESTS,
    IN_TARGET,
    OFFLOAD,
    PORT,
    TARGET,
    quick_on_6_1,
    quick_on_6_12,
    set_flag,
)

K = 1024
DEPTH = 128
FIO = "fio --eta=never --output-format=json -"
COMMON = """
    thread direct=1 ioengine=libaio rw=randwrite randrepeat=0 gtod_reduce=1 disk_util=0
    verify=crc32c verify_fatal=1 verify_state_save=0
"""
MORE_QUEUES = "--nr-io-queues=2 --nr-write-queues=2 --nr-poll-queues=2"


def job(size, depth, count):
    return f"bs={size} iodepth={depth} iodepth_batch_submit={depth} size={size * count}"


def on_each_processor(*jobs):
    return [f"{options} cpus_allowed={cpu}" for options in jobs for cpu in (0, 1)]


# The jobs of a stage run together. Writes of up to 16k travel in the capsule.
QUICK = [
    [job(4 * K, 1, 8)],
    [job(512 * K, 1, 1)],
    on_each_processor(job(4 * K, DEPTH, DEPTH), job(64 * K, 4, 4)),
    [
        job(512 * K, 2, 2),
        f"{job(512, 8, 16)} iomem_align=512",
        f"{job(16 * K + 512, 8, 8)} iomem_align=3584",
        "rw=write bsrange=512-96k blockalign=512 iodepth=8 size=384k iomem_align=1536",
        "bs=12k size=384k direct=0 ioengine=psync end_fsync=1",
    ],
]
FULL = [[job(4 * K << n, depth, max(depth, 8))] for n in range(8) for depth in (1, DEPTH)]
POLLED = on_each_processor(f"{job(32 * K, 4, 8)} ioengine=io_uring hipri")


def run_fio(storage, stages, *, merges=False):
    """Writes, reads back and verifies. Returns the counters' changes, and fio's totals."""
    if not merges:
        storage.tune("nomerges", 2, 0)
    lines = ["[global]", f"filename={storage.device}", *COMMON.split()]
    for stage in stages:
        for place, options in enumerate(stage):
            lines += ["[job]", f"offset={2 * place}m", *options.split()]
            lines += [] if place else ["stonewall"]
    before = storage.counters()
    report = storage.guest.run(FIO, "\n".join(lines) + "\n", timeout=600).stdout
    change = storage.counters() - before
    jobs = json.loads(report[report.index("{") :])["jobs"]
    assert len(jobs) == sum(map(len, stages))
    for done in jobs:
        assert done["error"] == 0
        assert done["read"]["io_bytes"] == done["write"]["io_bytes"] > 0
    direct = [done for done in jobs if done["job options"].get("direct") != "0"]
    change["read_bytes"] = sum(done["read"]["io_bytes"] for done in jobs)
    change["reads"] = change["writes"] = sum(done["write"]["total_ios"] for done in direct)
    return change


def check_placed(change):
    assert change["bytes"] >= change["skipped_bytes"] >= 0.99 * change["read_bytes"] > 0
    assert change["copied_bytes"] <= 0.01 * change["read_bytes"]


def check_read_digests(change):
    assert change["hashed_bytes"] == change["digests_software"] == 0
    assert change["digests_card"] >= change["reads"] > 0


def check_write_digests(change, queues):
    """A queue's first write can come before the card has seen the socket send."""
    assert change["tx_digests_software"] <= queues
    assert change["tx_digests"] + change["tx_digests_software"] >= change["writes"] > queues


def check_offloaded(storage, change, digests=True):
    check_placed(change)
    if digests:
        check_read_digests(change)
        check_write_digests(change, storage.queues)
    else:
        assert change["digests_card"] == change["hashed_bytes"] == change["tx_digests"] == 0
    for name in "sk_add", "setup_fail", "resync", "digests_bad", "digests_wrong", "out_of_bounds":
        assert change[name] == 0, name


def busy_queues(storage):
    """Counts the connections that have carried more than the admin queue ever does."""
    sockets = storage.run(f"ss -Htni state established dport = {PORT}")
    moved = re.findall(r"bytes_acked:(\d+) bytes_received:(\d+)", sockets)
    return sum(max(map(int, pair)) >= 200 * K for pair in moved)


def test_64k_reads_are_neither_copied_nor_hashed(storage):
    storage.disconnect()
    storage.connect()
    for depth in 1, 16:
        change = storage.measure(depth, 0, 64 * K, scaled(16, 500))
        print(f"depth {depth}: {change['skipped_bytes'] / change['read_bytes']:.2%} skipped")
        check_placed(change)
        check_read_digests(change)
        assert change["setup"] == change["teardown"] == change["reads"]


def test_fio_verifies_with_digests(storage):
    storage.connect()
    check_offloaded(storage, run_fio(storage, scaled(QUICK, QUICK + FULL)))
    assert busy_queues(storage) == storage.queues == 2


@quick_on_6_1
def test_requests_that_linux_has_merged_are_placed(storage):
    storage.connect()
    change = run_fio(storage, [[f"{job(8 * K, 32, 64)} rw=write"]], merges=True)
    check_placed(change)
    assert 0 < change["digests_card"] == change["setup"] < change["reads"]


def test_a_file_system_survives_a_remount(storage):
    storage.connect()
    (source := storage.guest.shared / "files").mkdir()
    for size in 0, 1, 4095, 4097, 70_000, scaled(600_000, 8 << 20):
        (source / str(size)).write_bytes(os.urandom(size))
    lean = "-b 4096 -N 64 -O ^resize_inode -E nodiscard,lazy_journal_init"
    mount = f"mount -o noinit_itable {storage.device} /mnt"
    storage.run(f"mkfs.ext4 -q -F {lean} {storage.device} {scaled(8, 32)}m")
    storage.run(f"{mount}; cp -r {source} /mnt; umount /mnt")
    before = storage.counters()
    storage.run(f"{mount}; diff -r {source} /mnt/files; umount /mnt")
    change = storage.counters() - before
    change["read_bytes"] = sum(file.stat().st_size for file in source.iterdir())
    check_placed(change)
    assert change["hashed_bytes"] == 0
    storage.run(f"e2fsck -f -n {BACKING}")


@pytest.mark.parametrize("digest", ["rx", "tx"])
@quick_on_6_12
def test_each_digest_can_be_left_to_the_processor(storage, digest):
    storage.connect()
    flag = f"ulp-ddp-{digest}-digest"
    storage.change(set_flag(flag, "off"), set_flag(flag, "on"))
    change = storage.measure(2, 2, 32 * K, scaled(24, 300))
    check_placed(change)
    if digest == "rx":
        assert change["hashed_bytes"] == change["read_bytes"]
        assert change["digests_card"] == 0
        check_write_digests(change, storage.queues)
    else:
        assert change["tx_digests"] == 0 < change["writes"]
        check_read_digests(change)


@pytest.mark.parametrize("switch", ["slot-by-slot", "late-completion"])
@quick_on_6_1
def test_a_card_that_takes_its_time(storage, switch):
    storage.connect()
    storage.guest.card.set(switch, True)
    check_offloaded(storage, storage.measure(2, 2, 32 * K, scaled(24, 300)))


@quick_on_6_1
def test_the_load_notices_wrong_data(storage):
    """The other tests rely on it."""
    storage.connect()
    load = storage.guest.spawn(f"block-load {storage.device} {BACKING} 1 0 4096")
    load.stdin.write("1\n")
    load.readline()
    storage.run(f"dd if=/dev/zero of={BACKING} bs=2M count=1 oflag=direct")
    assert load.wait() == 1
    assert "read wrongly" in load.stderr


def test_fio_verifies_without_digests(storage):
    storage.connect("")
    check_offloaded(storage, run_fio(storage, scaled(QUICK, QUICK + FULL)), digests=False)


@quick_on_6_12
def test_fio_verifies_on_write_and_poll_queues_without_response_capsules(storage):
    storage.connect(f"{DIGESTS} {MORE_QUEUES} --disable-sqflow")
    stages = [on_each_processor(job(4 * K, 32, 32), job(128 * K, 2, 2)), POLLED]
    check_offloaded(storage, run_fio(storage, scaled(stages, stages + QUICK)))
    assert busy_queues(storage) == storage.queues == 6


if scaled(False, True):

    @pytest.mark.parametrize("options", ["--hdr-digest", "--data-digest", "--disable-sqflow"])
    def test_fio_verifies_with_one_option(storage, options):
        storage.connect(options)
        check_offloaded(storage, run_fio(storage, QUICK), digests="data" in options)


@pytest.mark.parametrize(("mtu", "vlan"), scaled([(9000, 5)], [(9000, 5), (9000, None), (1500, 5)]))
@quick_on_6_1
def test_jumbo_frames_and_vlans(storage, mtu, vlan):
    storage.disconnect()
    sizes = f"ip link set tw0 mtu {{0}}; {IN_TARGET} ip link set tw1 mtu {{0}}"
    storage.change(sizes.format(mtu), sizes.format(1500))
    if vlan:
        ours = "ip link add link tw0 name tagged up type vlan id 5"
        theirs = f"{IN_TARGET} ip link add link tw1 name tagged up type vlan id 5"
        storage.change(
            f"{ours}; ip address add 10.10.5.50/24 dev tagged; ip route add {TARGET} dev tagged;"
            f" {theirs}; {IN_TARGET} ip address add 10.10.5.100/24 dev tagged",
            f"ip link delete tagged; {IN_TARGET} ip link delete tagged",
        )
    storage.connect()
    change = storage.measure(2, 2, 128 * K, scaled(16, 200))
    check_offloaded(storage, change)
    assert mtu / 2 < change["bytes"] / change["packets"] < mtu
    if vlan:
        assert int(storage.run("cat /sys/class/net/tagged/statistics/rx_bytes")) > change["bytes"]
    storage.disconnect()


PARAMETER = "/sys/module/nvme_tcp/parameters/ulp_offload"
OFF_AND_ON = {
    "flag": (set_flag(OFFLOAD, "off"), set_flag(OFFLOAD, "on")),
    "parameter": (f"echo 0 >{PARAMETER}", f"echo 1 >{PARAMETER}"),
}


@pytest.mark.parametrize("switch", OFF_AND_ON)
@quick_on_6_12
def test_nothing_is_offloaded_unless_asked_for(storage, switch):
    storage.disconnect()
    storage.change(*OFF_AND_ON[switch])
    before = storage.counters()
    storage.connect()
    change = storage.measure(2, 2, 32 * K, 16)
    assert storage.counters()["sk_add"] == before["sk_add"]
    assert change["setup"] == change["bytes"] == change["tx_digests"] == 0
    storage.disconnect()
