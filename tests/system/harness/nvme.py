# SPDX-License-Identifier: MIT
"""Linux's own NVMe/TCP target behind port 1 of a crossover, and our nvme-tcp on port 0."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pytest

from tickwire_vm.agent import AgentGoneError

from . import scaled, wait_until
from .debug_kernel import PATIENCE
from .guest import Guest

# As examples/nvme-target.sh has them.
TARGET = "10.10.0.100"
PORT = 4420
NQN = "nqn.2026-01.org.example:tickwire"
BACKING = "/dev/ram0"
IN_TARGET = "nsenter --net=/run/netns/target"

DISK_MIB = 128
DIGESTS = "--hdr-digest --data-digest"
CONTROLLER = "/sys/class/nvme/nvme*"
LOAD_HOST = "modprobe nvme-tcp ulp_offload=1"
# As for the utilities in process.py, and here for every program: it is the kernel that is tested.
FIX_ADDRESSES = "echo 0 >/proc/sys/kernel/randomize_va_space"
OFFLOAD = "ulp-ddp-offload"
# Without multipath a failed command is retried. With it, a new one takes its place.
WITHOUT_MULTIPATH = {("6.1", True), ("6.12", False)}
COMPLAINT = re.compile(r"digest error|digest flag|fatal error|bad nvme-tcp pdu|unexpected pdu")
ROUNDS = 200

MACHINES = scaled(("6.1-iommu", "6.12-iommu"), ("6.1", "6.1-iommu", "6.12", "6.12-iommu"))
# To save time, `make test` gives some cases to one kernel each. `make soak` runs them everywhere.
quick_on_6_1 = pytest.mark.machines(*scaled(["6.1-iommu"], MACHINES))
quick_on_6_12 = pytest.mark.machines(*scaled(["6.12-iommu"], MACHINES))


def set_flag(name: str, state: str) -> str:
    return f"ethtool --set-priv-flags tw0 {name} {state}"


class Counters(dict[str, int]):
    """Unlike a Counter, it raises for a name that the driver does not have."""

    def __sub__(self, before: "Counters") -> "Counters":
        return Counters({name: value - before[name] for name, value in self.items()})


class Totals(NamedTuple):
    reads: int
    writes: int
    errors: int


class Load:
    """tests/guest/block-load.c, which runs until `finish`."""

    def __init__(self, storage: "Storage", readers: int, writers: int, size: int) -> None:
        command = ["block-load", storage.device, BACKING, readers, writers, size]
        self._process = storage.guest.spawn(command)

    def advance(self, count: int, *, may_fail: bool = False) -> Totals:
        """Waits for so many more I/Os, or until every thread has had an error."""
        self._process.stdin.write(f"{count}\n")
        return self._totals(may_fail)

    def finish(self, *, may_fail: bool = False) -> Totals:
        self._process.finish()
        return self._totals(may_fail)

    def _totals(self, may_fail: bool) -> Totals:
        totals = Totals(*map(int, self._process.readline().split()))
        assert may_fail or not totals.errors
        return totals


class Storage:
    """Tests share the guest, and a connection for as long as they ask for the same options."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.device = ""
        self.queues = 0
        self._options: str | None = None
        self._undoing: list[str] = []
        self.multipath = (guest.options.kernel, guest.options.iommu) not in WITHOUT_MULTIPATH
        guest.run(
            f"set -e; {FIX_ADDRESSES}; modprobe nvme-core multipath={int(self.multipath)};"
            f" {LOAD_HOST}; examples/nvme-target.sh {DISK_MIB}; {set_flag(OFFLOAD, 'on')}"
        )

    def counters(self) -> Counters:
        """Port 0's. rx_nvme_tcp_bytes is "bytes", and tx_nvme_tcp_digests is "tx_digests"."""
        found = re.findall(r"(?:rx_|(tx_))nvme_tcp_(\w+): (\d+)", self.run("ethtool -S tw0"))
        return Counters({side + name: int(value) for side, name, value in found})

    def received_bytes(self) -> int:
        return int(self.run("cat /sys/class/net/tw0/statistics/rx_bytes"))

    def kernel_log(self) -> str:
        """For the report of a failure, which the guest may not have survived."""
        with suppress(AgentGoneError, TimeoutError):
            return self.guest.run("dmesg | tail -n 60", timeout=10).stdout
        return ""

    def run(self, script: str) -> str:
        """Stops at the first command that fails."""
        return self.guest.run(f"set -e; {script}" if ";" in script else script).stdout

    def change(self, script: str, undo: str) -> None:
        """`undo` runs after the test."""
        self.run(script)
        self._undoing.append(undo)

    def connect(self, options: str = DIGESTS) -> None:
        if options == self._options:
            return
        self.disconnect()
        # A busy host must not look like a dead target.
        self.device, count = self.run(
            f"nvme connect -t tcp -a {TARGET} -s {PORT} -n {NQN} {options}"
            " --reconnect-delay=1 --keep-alive-tmo=120 >&2;"
            " until [ -b /dev/nvme*n1 ]; do sleep 0.02; done;"
            f" echo /dev/nvme*n1; cat {CONTROLLER}/queue_count"
        ).split()
        self.queues, self._options = int(count) - 1, options

    def disconnect(self) -> None:
        if self._options is not None:
            self.run(f"for c in {CONTROLLER}; do [ ! -e $c ] || echo 1 >$c/delete_controller; done")
            self.device, self.queues, self._options = "", 0, None

    def is_live(self) -> bool:
        return self.run(f"cat {CONTROLLER}/state") == "live\n"

    def tune(self, setting: str, value: int, default: int) -> None:
        """Changes a setting of the connection's block queue for this test."""
        each = f"for f in {CONTROLLER}/nvme*n1/queue/{setting}; do"
        self.change(
            f"{each} echo {value} >$f; done", f"{each} [ ! -e $f ] || echo {default} >$f; done"
        )

    def set_timeout(self, milliseconds: int) -> None:
        """For commands that start from now on."""
        self.tune("io_timeout", milliseconds, 30_000)

    def load(self, readers: int, writers: int, size: int) -> Load:
        return Load(self, readers, writers, size)

    def measure(
        self,
        readers: int,
        writers: int,
        size: int,
        count: int,
        until: Callable[[Counters], object] | None = None,
    ) -> Counters:
        """Does `count` I/Os, and more until the counters' changes satisfy `until`.

        Returns those changes, with "reads", "writes" and "read_bytes". No queue may reconnect.
        """
        before, load = self.counters(), self.load(readers, writers, size)
        load.advance(count)
        for _ in range(ROUNDS):
            if not until or until(self.counters() - before):
                break
            load.advance(min(count, 24))
        reads, writes, _ = load.finish()
        change = self.counters() - before
        change.update(reads=reads, writes=writes, read_bytes=reads * size)
        assert change["sk_add"] == change["sk_del"] == 0
        return change

    def restore_port(self) -> None:
        """Sets the ports up again, once the driver has been bound or loaded anew."""
        self.guest.load_driver()
        self.run(
            f"ip link set tw1 netns target; {set_flag(OFFLOAD, 'on')}; {IN_TARGET} sh -ec '"
            "echo 1 >/proc/sys/net/ipv6/conf/tw1/disable_ipv6;"
            f" ip address add {TARGET}/24 dev tw1; ip link set tw1 up'"
        )

    def restore(self) -> None:
        """Undoes the test's changes, and checks that it has left nothing in the card."""
        with self.guest.restoring():
            log = self.run("; ".join([*reversed(self._undoing), "dmesg --read-clear"]))
            self._undoing.clear()
            assert not COMPLAINT.search(log), log
            self.wait_idle()

    def wait_idle(self) -> None:
        """No buffer is registered, and no socket is attached but the connection's."""

        def is_idle() -> bool:
            now = self.counters()
            return now["setup"] == now["teardown"] and now["sk_add"] - now["sk_del"] == self.queues

        wait_until(is_idle, 20 * PATIENCE)
