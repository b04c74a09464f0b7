# SPDX-License-Identifier: MIT
"""The module under misuse: the cases and the fuzzer of tests/guest/module. See docs/security.md."""

import os
import re
import signal
import socket
import struct
import time
from collections import Counter
from contextlib import contextmanager

import pytest

import test_ate
from harness import BUILD, CHECKOUT, scaled, wait_until
from harness.actor import Actor
from harness.debug_kernel import unexpected
from harness.evidence import LinuxWatch, counters_of
from harness.leases import unbound
from harness.traffic import GUEST, TWO_MACHINES, expect, pattern, wait_acknowledged
from test_driver_leaks import accounts

PARAMETERS = "/sys/module/tickwire/parameters"
CONTROLLERS = "/sys/fs/cgroup/cgroup.subtree_control"
DEBUGFS = "/sys/kernel/debug"
# By default Linux spares single pages and all that may sleep, and logs a trace for each fault.
INJECTION = {
    "failslab/ignore-gfp-wait": "N",
    "failslab/verbose": 0,
    "fail_page_alloc/ignore-gfp-wait": "N",
    "fail_page_alloc/ignore-gfp-highmem": "N",
    "fail_page_alloc/min-order": 0,
    "fail_page_alloc/verbose": 0,
    "fail_usercopy/verbose": 0,
}
# Linux itself warns if it had no memory for an I2C bus's number, or for a file in /proc/irq.
LINUXS_WARNINGS = re.compile(
    r"^.*\[ cut here \].*\n"
    r".*(couldn't get idr|name '(smp_affinity|affinity_hint|effective_affinity|node|spurious)\w*')"
    r"(?s:.*?)\[ end trace .*$",
    re.M,
)
OWNER = 65534
CASES = [
    name
    for source in sorted((CHECKOUT / "tests/guest/module/cases").glob("*.c"))
    for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.M)
    if name != "nothing_is_held"
]

SEED = int(os.environ.get("TICKWIRE_SEED", "1"))
FUZZ_SECONDS = int(os.environ.get("TICKWIRE_FUZZ_SECONDS", scaled(3, 1200)))
FUZZ_PORTS = 8
# These are nonsense on purpose, and need never succeed.
HOPELESS = {"call-other", "any-ioctl"}
# What a user without the device must get done, on sockets that it was handed, and what never.
STRANGERS_CAN = {"identify", "send", "receive", "set-own-option", "netlink"}
STRANGERS_CANNOT = {
    *("open", "create", "inspect", "card", "ring", "loan", "lease", "feed", "stack-file"),
    "netlink-listed",
    *("adopt-options", "adopt-connect", "adopt-listen", "adopt-datagram"),
}


@contextmanager
def parameter(guest, name, value):
    before = guest.run(f"cat {PARAMETERS}/{name}").stdout.strip()
    guest.run(f"printf %s {value} >{PARAMETERS}/{name}")
    yield
    guest.run(f"printf %s {before} >{PARAMETERS}/{name}")


@contextmanager
def granted(guest, program):
    """OWNER's group has the device, and `program` is the keeper. A failure discards the guest."""
    group, mode = guest.run("stat -c '%g %a' /dev/tickwire").stdout.split()
    guest.run(f"chgrp {OWNER} /dev/tickwire && chmod 660 /dev/tickwire")
    with parameter(guest, "keeper", BUILD / "tests/guest" / program):
        yield
    guest.run(f"chgrp {group} /dev/tickwire && chmod {mode} /dev/tickwire")


def run_case(guest, name, timeout=180, env=None):
    command = f"module-cases {name} {guest.unused_port()}"
    output = guest.run(command, timeout=timeout, env=env).stdout
    print(output, end="")
    return output


def run_cases(guest, names):
    assert names
    with granted(guest, "module-cases"):
        for name in names:
            run_case(guest, name)
        run_case(guest, "nothing_is_held")


one_machine = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))


@one_machine
def test_misuse_is_refused(guest):
    """In one test, since arranging the guest takes longer than most cases."""
    apart = ("quota_", "memory_", "injected_", "stalled_")
    run_cases(guest, [name for name in CASES if not name.startswith(apart)])


@one_machine
def test_a_call_that_linux_has_begun_cannot_take_a_socket_away(guest):
    if guest.run("test -e /proc/sys/vm/unprivileged_userfaultfd", check=False).returncode:
        pytest.skip("this kernel has no CONFIG_USERFAULTFD, with which to stall a call")
    run_cases(guest, [name for name in CASES if name.startswith("stalled_")])


def allow_fault_injection(guest):
    """The settings can stay, since nothing fails until a thread asks."""
    if guest.run("test -e /proc/self/fail-nth", check=False).returncode:
        pytest.skip("this kernel has no CONFIG_FAULT_INJECTION, and so no /proc/self/fail-nth")
    guest.run(f"test -d {DEBUGFS}/failslab || mount -t debugfs none {DEBUGFS}")
    guest.run(" && ".join(f"echo {value} >{DEBUGFS}/{name}" for name, value in INJECTION.items()))


@one_machine
def test_each_allocation_of_a_request_can_fail(guest):
    allow_fault_injection(guest)
    with granted(guest, "module-cases"):
        run_case(guest, "injected_into_requests", timeout=900)


@one_machine
def test_each_allocation_of_probe_can_fail(guest):
    allow_fault_injection(guest)
    device = guest.run("readlink /sys/class/net/tw1/device").stdout.strip().split("/")[-1]
    settings = {"DEVICE": device, "STRIDE": str(scaled(37, 1))}
    with unbound(guest):
        before, _ = accounts(guest)
        output = run_case(guest, "injected_into_probe", scaled(900, 14400), settings)
        assert unexpected(guest.take_kernel_trouble(), LINUXS_WARNINGS) == ""
        wait_until(lambda: accounts(guest)[0] == before)
    # The probe itself allocates more than this, so the faults have reached it.
    assert int(re.match(r"refused (\d+)", output)[1]) > 20
    run_case(guest, "nothing_is_held")
    test_ate.test_the_main_job(guest)


@one_machine
def test_quotas_leave_something_for_other_users(guest):
    assert guest.run(f"cat {PARAMETERS}/quota").stdout == "75\n"
    assert guest.run(f"echo 101 >{PARAMETERS}/quota", check=False).returncode
    with parameter(guest, "quota", 4):
        run_cases(guest, [name for name in CASES if name.startswith("quota_")])


@one_machine
def test_memory_is_charged_to_the_cgroup(guest):
    was_on = "memory" in guest.run(f"cat {CONTROLLERS}").stdout
    guest.run(f"echo +memory >{CONTROLLERS}")
    run_cases(guest, ["memory_is_charged_to_the_cgroup"])
    if not was_on:
        guest.run(f"echo -memory >{CONTROLLERS}")


@one_machine
def test_a_stopped_program_troubles_nobody_and_resumes_quietly(guest):
    """Its keeper sends what it had queued, and acknowledges what comes."""
    linux, stopped, bystander = LinuxWatch(guest), Actor(guest), Actor(guest)
    fd, peer = stopped.connected(peer_buffer=4096)
    other = bystander.connected()
    assert stopped.call("write", fd, 0, 30_000) == 30_000
    stopped.process.signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in guest.run(f"cat /proc/{stopped.process.pid}/stat").stdout)

    bystander.talk(*other)
    expect(peer, 0, 30_000)
    peer.sendall(pattern(0, 5000))
    wait_acknowledged(peer)
    time.sleep(0.5)
    before = counters_of(guest, stopped.process)["tcp_segments_out"]
    stopped.process.signal(signal.SIGCONT)
    assert stopped.call("read", fd, 0, 5000) == 5000
    # At most an ACK that was still due, and a window update.
    assert counters_of(guest, stopped.process)["tcp_segments_out"] - before <= 2
    stopped.talk(fd, peer)
    assert linux.moved() == {}


def pester(guest, ports, process):
    """Datagrams and SYNs reach the fuzzer's claims for as long as it runs."""
    sender = guest.peer.socket(type=socket.SOCK_DGRAM)
    deadline = time.monotonic() + FUZZ_SECONDS + 300
    while process.returncode is None:
        assert time.monotonic() < deadline, "the fuzzer hangs"
        for port in ports:
            sender.sendto(pattern(0, 200), (GUEST, port))
            with guest.peer.socket() as caller:
                caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                caller.setblocking(False)
                caller.connect_ex((GUEST, port))
        time.sleep(0.1)


def fuzz(guest, seed, seconds):
    """Returns how many calls of each kind succeeded, by (user, kind)."""
    ports = [guest.unused_port() for _ in range(FUZZ_PORTS)]
    process = guest.spawn(f"module-fuzz {seed} {seconds} {ports[0]}")
    print(process.readline())
    pester(guest, ports, process)
    output = process.finish().stdout
    print(output)
    succeeded = Counter()
    for user, kind, count in re.findall(r"^(owner|stranger) (\S+) (\d+) of", output, re.M):
        succeeded[user, kind] += int(count)
    return succeeded


def unreached(succeeded):
    """Of all the kinds that the fuzzer's sources name."""
    sources = "".join(
        path.read_text() for path in (CHECKOUT / "tests/guest/module/fuzz").glob("*.c")
    )
    kinds = {*re.findall(r'(?:tally|ASK)\("([a-z-]+)"', sources)}
    kinds |= {*re.findall(r'"((?:call|adopt|[gs]et)-[a-z-]+)"', sources)}
    wanted = {("owner", kind) for kind in kinds - HOPELESS}
    wanted |= {("stranger", kind) for kind in STRANGERS_CAN}
    return sorted(key for key in wanted if not succeeded[key])


@one_machine
def test_the_fuzzer_does_no_harm(guest):
    with granted(guest, "module-fuzz"):
        succeeded = fuzz(guest, SEED, FUZZ_SECONDS)
        # A slow machine gets further rounds, one at a time.
        for extra in range(1, 40):
            if not unreached(succeeded):
                break
            succeeded.update(fuzz(guest, SEED + extra, 0))
    assert unreached(succeeded) == []
    assert [kind for kind in STRANGERS_CANNOT if succeeded["stranger", kind]] == []

    run_case(guest, "nothing_is_held")
    test_ate.test_the_main_job(guest)
    wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0)
    guest.load_driver()
