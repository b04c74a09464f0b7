# SPDX-License-Identifier: MIT
"""The archive that a guest starts from. emu/guest/boot.c reads it.

/init       the agent
/modules/   what it loads to reach the host
/seed       random bytes
/shared     the path of the directory that the guest may change, if any
/upper/     files laid over the host's
"""

import os
import stat
from contextlib import suppress
from pathlib import Path, PurePath

from . import host, kernel, modules, product, servers
from .host import VmError
from .options import Options

TOOLS = Path("/run/tickwire-vm")
LOAD_DRIVER = TOOLS / "tickwire-vm-driver"
MODPROBE_CONFIGURATION = Path("/run/modprobe.d/tickwire.conf")
MODULES = Path("/lib/modules").resolve()
NVME_HOST_ID = b"7469636b-7769-4265-8000-000000000001"


class Archive:
    """cpio's "newc" format, as in Linux's Documentation/driver-api/early-userspace."""

    def __init__(self) -> None:
        self._entries: dict[PurePath, tuple[int, bytes]] = {}

    def file(self, path: PurePath, data: bytes, permissions: int = 0o644) -> None:
        self._add(path, stat.S_IFREG | permissions, data)

    def link(self, path: PurePath, target: PurePath) -> None:
        self._add(path, stat.S_IFLNK | 0o777, bytes(target))

    def _add(self, path: PurePath, mode: int, data: bytes) -> None:
        for parent in reversed(path.parents[:-1]):
            self._entries.setdefault(parent, (stat.S_IFDIR | 0o755, b""))
        self._entries[path] = (mode, data)

    def pack(self) -> bytes:
        packed = bytearray()
        entries = [*self._entries.items(), (PurePath("TRAILER!!!"), (0, b""))]
        for inode, (path, (mode, data)) in enumerate(entries, 1):
            name = bytes(path) + b"\0"
            fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
            for part in (b"070701" + b"%08x" * len(fields) % fields + name, data):
                packed += part
                packed += bytes(-len(packed) % 4)
        return bytes(packed)


def can_share(directory: Path) -> bool:
    """Sharing some directories would hide what the guest keeps there."""
    if directory.is_relative_to("/dev/shm"):
        return True
    hides = any(own.is_relative_to(directory) for own in (TOOLS, MODPROBE_CONFIGURATION, MODULES))
    return not hides and directory.parts[1] not in ("proc", "sys", "dev")


def build(options: Options, linux: Path, shared: Path | None) -> bytes:
    archive = Archive()
    archive.file(_over(LOAD_DRIVER), product.AGENT.read_bytes(), 0o755)
    archive.link(PurePath("init"), _over(LOAD_DRIVER))
    archive.file(PurePath("seed"), os.urandom(32))
    if shared:
        archive.file(PurePath("shared"), bytes(shared))
    for module in modules.for_boot(linux):
        archive.file(PurePath("modules", module.name), module.read_bytes())
    _add_module_tree(archive, options, linux)
    _add_nvme_cli(archive)
    return archive.pack()


def _over(path: Path) -> PurePath:
    return "upper" / path.relative_to("/")


def _add_module_tree(archive: Archive, options: Options, linux: Path) -> None:
    tree = _over(MODULES) / kernel.release(linux)
    index = linux / "modules"
    if options.driver:
        ours = {modules.DRIVER: product.module(options.kernel).read_bytes()}
        with suppress(FileNotFoundError):
            ours[modules.NVME_TCP] = product.nvme_tcp(options.kernel).read_bytes()
        index = modules.index_with(linux, ours)
        for name, module in ours.items():
            archive.file(tree / name, module)
        setting = b'options tickwire keeper="%s"\n' % bytes(product.KEEPER)
        archive.file(_over(MODPROBE_CONFIGURATION), setting)
    for path in (*index.glob("modules.*"), linux / "modules/kernel", linux / "build"):
        archive.link(tree / path.name, path)


def _add_nvme_cli(archive: Archive) -> None:
    """Installing the package would have made the two names."""
    names = _over(Path("/etc/nvme"))
    archive.file(names / "hostid", b"%s\n" % NVME_HOST_ID)
    archive.file(names / "hostnqn", b"nqn.2014-08.org.nvmexpress:uuid:%s\n" % NVME_HOST_ID)
    try:
        archive.link(_over(TOOLS / "nvme"), servers.unpacked("nvme-cli"))
    except VmError as error:
        host.progress(f"going on without nvme-cli: {error}")
