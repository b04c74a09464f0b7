# SPDX-License-Identifier: MIT
"""Kernel modules as the guest needs them, prepared once and kept beside their kernel."""

import hashlib
import lzma
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from . import host, kernel

# What init needs to reach the host. Those that a kernel has built in are passed over.
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")
DRIVER = "extra/tickwire.ko"
# depmod prefers what is under updates to the stock module of the same name.
NVME_TCP = "updates/nvme-tcp.ko"


def for_boot(linux: Path) -> list[Path]:
    """Returns them in the order in which to load them."""
    directory = cached(linux, "boot", " ".join(BOOT_MODULES).encode(), _unpack_boot_modules)
    return sorted(directory.iterdir())


def index_with(linux: Path, ours: Mapping[str, bytes]) -> Path:
    """Returns a directory of modules.* files that also list our modules, which are given by path.

    depmod takes seconds, so its result is reused until their dependencies or aliases change.
    """
    tree = Path("lib/modules", kernel.release(linux))

    def run_depmod(linux: Path, root: Path) -> None:
        for path, module in ours.items():
            (root / tree / path).parent.mkdir(parents=True, exist_ok=True)
            (root / tree / path).write_bytes(module)
        for pattern in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
            (root / tree / pattern).symlink_to(linux / "modules" / pattern)
        host.run([host.tool("depmod", "kmod"), "-b", root, tree.name])
        for path in ours:
            (root / tree / path).unlink()

    facts = [
        (path, sorted(re.findall(rb"\0((?:depends|alias|softdep)=[^\0]*)", module)))
        for path, module in ours.items()
    ]
    return cached(linux, "index", repr(facts).encode(), run_depmod) / tree


def cached(linux: Path, name: str, key: bytes, make: Callable[[Path, Path], None]) -> Path:
    directory = linux / f"{name}-{hashlib.sha256(key).hexdigest()[:8]}"
    if not directory.exists():
        with host.locked(linux.name):
            if not directory.exists():
                unfinished = host.fresh_directory(linux / "unfinished")
                make(linux, unfinished)
                unfinished.rename(directory)
    return directory


def _unpack_boot_modules(linux: Path, directory: Path) -> None:
    listing = (linux / "modules/modules.dep").read_text()
    files: list[str] = []
    for name in BOOT_MODULES:
        if entry := re.search(rf"^(\S*/{name}\.ko[.\w]*):(.*)$", listing, re.MULTILINE):
            files += [*reversed(entry[2].split()), entry[1]]
    for position, file in enumerate(dict.fromkeys(files)):
        data = (linux / "modules" / file).read_bytes()
        output = directory / f"{position:02}-{Path(file).name.removesuffix('.xz')}"
        output.write_bytes(lzma.decompress(data) if file.endswith(".xz") else data)
