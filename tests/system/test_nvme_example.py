# SPDX-License-Identifier: MIT
"""The offload from a process: examples/nvme-read against Linux's target, and the options' guards.

The example's own figures must agree with the driver's counters.
"""

import hashlib
import random
import re
import signal
import subprocess

import pytest

from harness import BUILD, scaled
from harness.nvme import BACKING, NQN, OFFLOAD, ROUNDS, TARGET, set_flag

KIB, MIB = 1 << 10, 1 << 20
OFFSET = 3 * MIB
WITHOUT_PRIVILEGE = "setpriv --bounding-set=-net_admin"


def fill(storage, size):
    """Puts new bytes on the disk at OFFSET, behind the target's back."""
    data = random.randbytes(size)
    (storage.guest.shared / "disk").write_bytes(data)
    storage.run(
        f"dd if={storage.guest.shared}/disk of={BACKING} bs=1M seek={OFFSET // MIB} oflag=direct"
    )
    return data


def example(storage, options, prefix=""):
    """Returns what it did, its figures by name, and how the counters changed."""
    before = storage.counters()
    result = storage.guest.run(f"{prefix} nvme-read --offset {OFFSET} {TARGET} {NQN} {options}")
    figures = re.findall(r"(\d+) (\w+)", result.stderr.splitlines()[-1])
    return result, {name: int(value) for value, name in figures}, storage.counters() - before


def read(storage, data, options, prefix=""):
    output = storage.guest.shared / "output"
    result, figures, change = example(storage, f"--bytes {len(data)} {options} {output}", prefix)
    assert hashlib.sha256(output.read_bytes()).digest() == hashlib.sha256(data).digest()
    assert figures["placed"] + figures["copied"] == figures["bytes"] == len(data)
    assert figures["placed"] == change["skipped_bytes"]
    return result.stderr, figures, change


@pytest.mark.parametrize(
    ("options", "commands"),
    [("--digests", 9), ("--size 24k --depth 127", 43)],
    ids=["digests", "deep"],
)
def test_reads_are_placed(storage, options, commands):
    data = fill(storage, MIB + 512)
    _, figures, change = read(storage, data, options)
    assert figures["placed"] == change["bytes"] == len(data)
    assert change["setup"] == change["teardown"] == commands
    assert figures["hashed"] == figures["software"] == 0
    assert figures["card"] == (commands if "--digests" in options else 0)


def test_placement_resumes_after_loss(storage):
    data = fill(storage, 512 * KIB)
    storage.guest.card.set("loss", 0.01)
    before, hashed = storage.counters(), 0
    for rounds in range(1, ROUNDS):
        hashed += read(storage, data, "--digests --size 8k --depth 32")[1]["hashed"]
        change = storage.counters() - before
        if change["resync_confirmed"] and hashed and rounds >= scaled(1, 20):
            break
    assert change["resync"] >= change["resync_confirmed"] > 0
    assert change["skipped_bytes"] > 0
    assert hashed > 0, "the card cannot check a PDU with a hole in it"


def test_the_card_makes_the_digests_of_writes(storage):
    data = random.randbytes(MIB + 512)
    (source := storage.guest.shared / "input").write_bytes(data)
    _, figures, change = example(storage, f"--write --digests {source}")
    assert figures == {"bytes": len(data), "hashed": 0, "card": 9, "software": 0}
    assert change["tx_digests"] == 9
    disk = f"dd if={BACKING} bs=1M skip={OFFSET // MIB} count=2 iflag=direct"
    storage.run(f"{disk} | cmp --bytes {len(data)} - {source}")


def test_it_works_without_the_offload_and_says_why(storage):
    data = fill(storage, 256 * KIB)

    def check(reason, prefix=""):
        said, figures, change = read(storage, data, "--digests", prefix)
        assert re.search(f"without the offload: .*{reason}", said)
        assert figures["copied"] == figures["hashed"] == len(data)
        assert change["sk_add"] == 0

    check("CAP_NET_ADMIN", WITHOUT_PRIVILEGE)
    storage.change(set_flag(OFFLOAD, "off"), set_flag(OFFLOAD, "on"))
    check(OFFLOAD)


def test_what_the_target_cannot_do_is_explained(storage):
    for words, cure in (
        (f"{NQN}x", "check the NQN"),
        (f"{NQN} --namespace 2", "check --namespace"),
        (f"{NQN} --offset 1g", "lower --offset"),
        (f"{NQN} --bytes 1000", "multiples of the block size"),
    ):
        result = storage.guest.run(f"nvme-read {TARGET} {words}", check=False)
        assert result.returncode
        assert cure in result.stderr
        assert not result.stdout_bytes


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "usage:"),
        (["target", NQN], "not an IPv4 address"),
        (["--depth", "0"], "--depth takes a number from 1 to 127"),
        (["--size", "5m"], "--size takes"),
        (["--offset", "-1"], "--offset takes"),
        (["--bytes", "4kb"], "--bytes takes"),
    ],
)
def test_bad_arguments_are_explained(words, complaint):
    command = [BUILD / "examples/nvme-read", *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 2
    assert complaint in result.stderr


# The cases of tests/guest/nvme-options.c, with the counters that show what each really did.
CASES = {
    "attaching": {"sk_add": 1, "setup": 0},
    "lengths": {"sk_add": 1, "setup": 0},
    "bad_buffers": {"setup": 1, "setup_fail": 8},
    "most_buffers": {"setup": 1025, "setup_fail": 1, "bytes": 6000},
    "most_digests": {"sk_add": 1, "tx_digests": 0},
    "placing": {"setup": 4, "bytes": 12000, "skipped_bytes": 6000},
    "remapping": {"setup": 1, "bytes": 6000, "skipped_bytes": 0},
    "being_killed": {"setup": 3, "bytes": 3000},
    "reading": {"setup": 2, "bytes": 6100, "skipped_bytes": 6100},
}


def test_the_socket_options_guard_themselves(storage):
    before, faults = storage.counters(), []
    for case, expected in CASES.items():
        result = storage.guest.run(["nvme-options", case], check=False)
        after = storage.counters()
        change, before = after - before, after
        if result.returncode != (-signal.SIGKILL if case == "being_killed" else 0):
            faults.append(f"{case}: {result.stdout}{result.stderr}")
        elif (seen := {name: change[name] for name in expected}) != expected:
            faults.append(f"{case}: the counters say {seen}")
        assert change["teardown"] == change["setup"], case
    assert not faults, "\n".join(faults)
