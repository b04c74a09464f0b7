# SPDX-License-Identifier: MIT
"""QEMU's command line."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from . import qemu_base
from .options import FAULTS, Options

# x86-64-v2, which is what a host's programs may assume. Newer features are slow to emulate.
CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdtscp"
# The model decides which copy routines libc and Linux choose, so counts depend on it.
PROBE_CPU = "qemu64"
# Linux's best CRC32C needs PCLMULQDQ too. With ERMS it would copy by `rep movsb`, which counts as
# an instruction a byte.
COUNT_CPU = f"{CPU},+pclmulqdq"

KERNEL_ARGUMENTS = (
    "console=ttyS0,115200",
    "printk.devkmsg=on",
    # An oops ends the run: with -no-reboot, QEMU exits where the guest would restart.
    "oops=panic panic=-1 reboot=t",
    # A busy host makes the emulated clocks look faulty.
    "tsc=reliable no_timer_check",
    "cryptomgr.notests",
    "hostname=tickwire-vm",
)


@dataclass
class Descriptors:
    """All that QEMU and we exchange goes through these, so that no file is left behind."""

    initramfs: int
    console: int
    agent: int
    monitor: int
    probe_result: int
    taps: list[int] = field(default_factory=list)

    def all(self) -> list[int]:
        fixed = [self.initramfs, self.console, self.agent, self.monitor, self.probe_result]
        return fixed + self.taps


def arguments(options: Options, linux: Path, shared: Path | None, fds: Descriptors) -> list[str]:
    words = ["-M", "q35,sata=off,smbus=off,i8042=off,vmport=off", "-m", str(options.memory)]
    words += ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-S"]
    for directory in qemu_base.firmware():
        words += ["-L", str(directory)]
    words += _processor(options)
    words += ["-kernel", str(linux / "vmlinux"), "-initrd", f"/proc/self/fd/{fds.initramfs}"]
    words += ["-append", _kernel_arguments(options)]
    if options.iommu:
        words += ["-device", "intel-iommu,intremap=on"]
    words += _channels(fds)
    words += _export("host", Path("/"), "readonly=on")
    if shared:
        words += _export("shared", shared, "readonly=off")
    for port, tap in enumerate(fds.taps):
        words += ["-netdev", f"tap,id=cable{port},fd={tap}"]
    for unit in range(options.cards):
        if options.cards > 1:
            words += ["-device", f"pcie-root-port,id=slot{unit},chassis={unit + 1}"]
        properties = card(options, unit)
        if options.probe:
            properties["probe-out"] = f"/proc/self/fd/{fds.probe_result}"
        given = (f"{name}={_escape(value)}" for name, value in properties.items())
        words += ["-device", ",".join(["tickwire", *given])]
    return words


def _escape(value: object) -> str:
    return str(value).replace(",", ",,")


def _processor(options: Options) -> list[str]:
    if options.probe:
        return ["-accel", "tcg", "-cpu", PROBE_CPU, "-icount", "shift=0,sleep=off"]
    if options.count:
        # An idle guest's clock keeps to real time, so that it can wait for a far end.
        return ["-accel", "tcg", "-cpu", COUNT_CPU, "-icount", "shift=0,sleep=on"]
    return ["-accel", "tcg,thread=multi", "-cpu", CPU, "-smp", str(options.cpus)]


def _kernel_arguments(options: Options) -> str:
    words = [*KERNEL_ARGUMENTS, f"loglevel={7 if options.console else 5}"]
    if options.iommu:
        # Strict, so that the card faults as soon as it uses a mapping that is gone.
        words += ["intel_iommu=on", "iommu.strict=1"]
    if options.slub_debug:
        words.append("slub_debug=FZP")
    return " ".join(words)


def _channels(fds: Descriptors) -> list[str]:
    words = []
    for name, fd in (("console", fds.console), ("agent", fds.agent), ("monitor", fds.monitor)):
        words += ["-chardev", f"socket,id={name},fd={fd}"]
    words += ["-serial", "chardev:console", "-mon", "monitor,mode=control"]
    # The first virtio device, so that the guest calls the port vport0p1.
    words += ["-device", "virtio-serial-pci,max_ports=2"]
    return [*words, "-device", "virtserialport,chardev=agent,nr=1"]


def _export(tag: str, directory: Path, access: str) -> list[str]:
    source = f"local,id={tag},path={_escape(directory)},security_model=none,multidevs=remap"
    device = f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"
    return ["-fsdev", f"{source},{access}", "-device", device]


def card(options: Options, unit: int) -> dict[str, str]:
    """The properties of one card's device. Each of several has a hot-plug slot."""
    cabled = range(options.ports if options.has_far_ends else 0)
    properties: dict[str, object] = {
        "id": f"card{unit or ''}",
        "unit": unit or None,
        "bus": f"slot{unit}" if options.cards > 1 else None,
        **{f"netdev{port}": f"cable{unit * options.ports + port}" for port in cabled},
        "ports": options.ports,
        "ate-ports": options.ate_ports,
        "vcd": options.vcd and options.vcd.absolute(),
        "crossover": "on" if options.crossover else None,
        "logic": os.path.abspath(str(options.logic)) if options.logic_is_file else options.logic,
        **{name: getattr(options, name) or None for name in FAULTS},
        "seed": options.seed,
        "fault-port": options.fault_port,
        "pcap": options.pcap and options.pcap.absolute(),
        "probe": options.probe,
        "probe-irq": "on" if options.probe_irq else None,
        "probe-size": options.probe_size,
        "probe-samples": options.probe_samples,
        "probe-idle": options.probe_idle,
    }
    return {name: str(value) for name, value in properties.items() if value is not None}
