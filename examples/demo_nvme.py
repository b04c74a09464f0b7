# SPDX-License-Identifier: MIT
"""`make demo-nvme`: fio on an NVMe/TCP disk with the offload off and on, and then a process.

Everything shown is checked, and anything amiss ends the run with status 1.
"""

import re
import sys
import textwrap

from demo import BOOT_TIMEOUT, conclude, output_of, require, require_quiet_kernel, show, step
from tickwire_bench.report import format_table
from tickwire_vm import product
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

OPTIONS = Options(crossover=True)
# As examples/nvme-target.sh has them.
TARGET = "10.10.0.100"
NQN = "nqn.2026-01.org.example:tickwire"
DISK = "/dev/nvme0n1"
MIB = 8
BYTES = MIB << 20
FIO = (
    f"fio --name=demo --filename={DISK} --direct=1 --ioengine=libaio --iodepth=8 \\\n"
    f"           --rw=write --bs=128k --size={MIB}m --verify=crc32c --verify_state_save=0"
)
PLACED = "rx_nvme_tcp_skipped_bytes"
COPIED = "rx_nvme_tcp_copied_bytes"
HASHED = "rx_nvme_tcp_hashed_bytes"
CHECKED = "rx_nvme_tcp_digests_card"
MADE = "tx_nvme_tcp_digests"
ROWS = {
    PLACED: "bytes read: placed by the card",
    COPIED: "bytes read: copied by the CPU",
    HASHED: "bytes read: hashed by the CPU",
    CHECKED: "digests checked by the card",
    MADE: "digests made by the card",
}


class Demo:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.state = "off"

    def quietly(self, command: str) -> str:
        return output_of(self.machine, "sh", "-c", command)

    def type(self, command: str, only: str = "") -> None:
        """Shows the command, and the lines of its output that match `only`."""
        show(f"guest$ {command}")
        for line in self.quietly(command).splitlines():
            if re.search(only, line):
                show(line)

    def counters(self) -> dict[str, int]:
        found = re.findall(r"(\w+): (\d+)", self.quietly("ethtool -S tw0"))
        return {name: int(value) for name, value in found}

    def count(self, command: str, only: str = "") -> dict[str, int]:
        before = self.counters()
        self.type(command, only)
        return {name: value - before[name] for name, value in self.counters().items()}

    def switch(self, state: str) -> None:
        if state != self.state:
            self.type(f"ethtool --set-priv-flags tw0 ulp-ddp-offload {state}")
        self.state = state

    def connect(self) -> None:
        step("Linux's own target serves a RAM disk on port 1, in a network namespace of its own")
        self.type("examples/nvme-target.sh")
        step("Stock nvme-cli connects through port 0, with header and data digests")
        self.switch("on")
        self.type("modprobe nvme-tcp ulp_offload=1")
        self.type(f"nvme connect -t tcp -a {TARGET} -n {NQN} -g -G")
        # Linux reads the partition table once the disk has appeared, which must not count as fio's.
        self.quietly(f"until [ -b {DISK} ]; do sleep 0.1; done; nvme ns-rescan /dev/nvme0")
        require(self.counters()["rx_nvme_tcp_sk_add"], "no queue was offloaded")

    def fio(self, state: str) -> dict[str, int]:
        step(f"Offload {state}: fio writes {MIB} MiB, reads it back and verifies it")
        self.switch(state)
        return self.count(FIO, r"err=|issued")

    def example(self) -> None:
        step("A process does the same through socket options: examples/nvme-read, on liburing")
        self.type(f"nvme disconnect -n {NQN}")
        self.switch("on")
        change = self.count(
            f"build/examples/nvme-read --digests --bytes {MIB}m {TARGET} {NQN} /tmp/copy"
        )
        self.type(f"cmp --bytes {MIB}M /tmp/copy /dev/ram0 && echo the same")
        require(change[PLACED] >= 0.99 * BYTES, "the example's reads should have been placed")


def compare(off: dict[str, int], on: dict[str, int]) -> None:
    step("Who did the work, by `ethtool -S tw0`")
    rows = [[label, f"{off[name]:,}", f"{on[name]:,}"] for name, label in ROWS.items()]
    table = format_table([["", "offload off", "offload on"], *rows])
    print(f"\n{textwrap.indent(table, ' ')}")
    require(off[COPIED] >= BYTES <= off[HASHED], "when off, the CPU should copy and hash it all")
    require(not (off[PLACED] or off[CHECKED] or off[MADE]), "when off, the card should do nothing")
    require(on[PLACED] >= 0.99 * BYTES, "the card should have placed the data")
    require(not on[HASHED], "the CPU should have hashed nothing")
    require(on[CHECKED] and on[MADE], "the card should have checked and made digests")


def main_job() -> None:
    require(
        product.nvme_tcp(OPTIONS.kernel).exists(),
        "nvme-tcp.ko with the offload was not built: `make` says why",
    )
    step("Booting a guest that has the emulated card, with a cable from port 0 to port 1")
    with Machine(OPTIONS, None) as machine:
        machine.start()
        machine.wait_booted(BOOT_TIMEOUT)
        demo = Demo(machine)
        show(f"Linux {demo.quietly('uname -r').strip()}, with tickwire.ko")
        demo.connect()
        # On first: once the card has missed some of a stream, it needs a PDU to find its place.
        on = demo.fio("on")
        compare(demo.fio("off"), on)
        demo.example()
        require_quiet_kernel(machine)


if __name__ == "__main__":
    caveat = "The card is emulated, so these are counts and not speeds. See docs/nvme.md."
    sys.exit(conclude("demo-nvme", main_job, caveat))
