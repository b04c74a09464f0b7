# SPDX-License-Identifier: MIT
"""A minimal QEMU without the card, built once from Debian's source and shared by all checkouts."""

import hashlib
import json
import re
import shlex
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

from . import apt, host
from .host import VmError

BINARY = "qemu-system-x86_64"
CONFIGURE = (
    "--target-list=x86_64-softmmu --without-default-features --without-default-devices "
    "--with-devices-x86_64=tickwire --enable-tcg --enable-kvm --enable-fdt=system "
    "--enable-virtfs --enable-attr --enable-cap-ng --disable-docs --disable-tools "
    "--disable-werror --disable-install-blobs --disable-debug-info --disable-qom-cast-debug "
    "--with-git-submodules=ignore --meson=meson"
)
DEVICES = (
    "Q35 VTD PCIE_PORT SERIAL_ISA ISA_DEBUG HPET PVPANIC_ISA "
    "VIRTIO_PCI VIRTIO_9P VIRTIO_NET VIRTIO_SERIAL VIRTIO_BLK"
)
TOOLS = {
    "cc": "build-essential",
    "ninja": "ninja-build",
    "meson": "meson",
    "pkg-config": "pkg-config",
    "dpkg-source": "dpkg-dev",
}
HEADERS = {
    "glib-2.0/glib.h": "libglib2.0-dev",
    "pixman-1/pixman.h": "libpixman-1-dev",
    "libfdt.h": "libfdt-dev",
    "attr/attributes.h": "libattr1-dev",
    "cap-ng.h": "libcap-ng-dev",
    "zlib.h": "zlib1g-dev",
    "expat.h": "libexpat1-dev",
}


@dataclass
class Recipe:
    """The commands of QEMU's own build, to run in its build directory."""

    compile: list[str]
    link: list[str]


def directory() -> Path:
    configuration = hashlib.sha256(f"{CONFIGURE} {DEVICES}".encode()).hexdigest()
    return host.cache() / f"qemu-{configuration[:8]}"


def build_directory() -> Path:
    return directory() / "build"


def firmware() -> list[Path]:
    return [directory() / "firmware/usr/share" / name for name in ("seabios", "qemu")]


def build() -> Recipe:
    """Resumes where an interrupted run stopped. The caller holds the lock."""
    saved = directory() / "recipe.json"
    if not saved.exists():
        _check_prerequisites()
        host.progress(f"building QEMU in {directory()}; this takes a few minutes, once")
        if not (directory() / "configured").exists():
            _configure()
        _compile()
        saved.with_suffix(".new").write_text(json.dumps(asdict(_read_recipe())))
        saved.with_suffix(".new").rename(saved)
    return Recipe(**json.loads(saved.read_text()))


def header_flags() -> list[str]:
    """Names QEMU's headers as system headers, so that a linter does not judge them."""
    with host.locked("qemu"):
        command = " ".join(build().compile)
    places = re.findall(r" (?:-I|-iquote |-isystem )(\S+)", command)
    return [f"-isystem{build_directory() / place}" for place in places]


def _check_prerequisites() -> None:
    for name, package in TOOLS.items():
        host.tool(name, package)
    for header, package in HEADERS.items():
        if not (Path("/usr/include") / header).exists():
            raise host.missing(f"the header {header}, which QEMU needs,", package)


def _configure() -> None:
    source = host.fresh_directory(directory()) / "source"
    with apt.session() as debian:
        debian.unpack_source("qemu", source)
        debian.unpack(["seabios", "qemu-system-data"], directory() / "firmware")
    devices = "".join(f"CONFIG_{name}=y\n" for name in DEVICES.split())
    (source / "configs/devices/x86_64-softmmu/tickwire.mak").write_text(devices)
    host.progress("configuring QEMU")
    build_directory().mkdir()
    host.run([source / "configure", *CONFIGURE.split()], build_directory())
    (directory() / "configured").touch()


def _compile() -> None:
    said: list[str] = []
    shown = -1
    with subprocess.Popen(
        ["ninja", f"-j{host.JOBS}", BINARY],
        cwd=build_directory(),
        env=host.tool_environment() | {"NINJA_STATUS": "[%f/%t] "},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as ninja:
        for line in ninja.stdout or ():
            step = re.match(r"\[(\d+)/(\d+)\]", line)
            if not step:
                said.append(line)
            elif (tenths := 10 * int(step[1]) // int(step[2])) > shown:
                shown = tenths
                host.progress(f"compiling QEMU: {10 * tenths}%")
    if ninja.returncode:
        raise VmError("QEMU failed to build:\n" + "".join(said[-40:]))


def _read_recipe() -> Recipe:
    """The glue is compiled as QEMU's own PCI code is, and linked as the whole is."""
    entries = json.loads((build_directory() / "compile_commands.json").read_text())
    sample = next(entry for entry in entries if entry["file"].endswith("hw/pci/msi.c"))
    compile_words = shlex.split(sample["command"])
    link_line = host.run(["ninja", "-t", "commands", "-s", BINARY], build_directory())
    link_words = shlex.split(link_line)
    output = link_words.index("-o")
    return Recipe(
        compile=compile_words[: compile_words.index("-MD")],
        link=link_words[:output] + link_words[output + 2 :],
    )
