# SPDX-License-Identifier: MIT
"""The guests' kernels, in the cache: Debian's stock ones, unpacked, and the debug kernel.

A kernel's directory holds:
    release   what `uname -r` prints
    build     the tree for `make -C build M=... modules`
    modules   what the guest sees as /lib/modules/RELEASE
    vmlinux   the image, unpacked so that the guest need not
"""

import lzma
import os
import re
import struct
from pathlib import Path

from . import apt, debug_kernel, host
from .host import VmError

SERIES = ("6.1", "6.12")
DEBUG = "debug"
NAMES = (*SERIES, DEBUG)


def fetch(series: str) -> Path:
    directory = host.cache() / f"linux-{series}"
    if series == DEBUG:
        return debug_kernel.fetch(directory)
    # The release file is written last.
    if not (directory / "release").exists():
        with host.locked(directory.name):
            if not (directory / "release").exists():
                _unpack(series, directory)
    return directory


def release(directory: Path) -> str:
    return (directory / "release").read_text().strip()


def _unpack(series: str, directory: Path) -> None:
    depmod = host.tool("depmod", "kmod")
    root = host.fresh_directory(directory) / "root"
    with apt.session() as debian:
        name, packages = _newest(debian, series)
        debian.unpack(packages, root)
    host.progress(f"preparing Linux {name}")
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    headers = root / f"usr/src/linux-headers-{name}"
    _relocate(root, headers)
    # Given this file, Kbuild wants pahole, to make type information that no guest reads.
    (headers / "vmlinux").unlink(missing_ok=True)
    (directory / "build").symlink_to(headers.relative_to(directory))
    (directory / "modules").symlink_to(f"root/lib/modules/{name}")
    host.run([depmod, "-b", root, name])
    (directory / "vmlinux").write_bytes(_decompress(root / f"boot/vmlinuz-{name}"))
    (directory / "release.new").write_text(f"{name}\n")
    (directory / "release.new").rename(directory / "release")


def _newest(debian: apt.Apt, series: str) -> tuple[str, list[str]]:
    """Mirrors keep more images than headers, so look for a release that has every part."""
    available = set(debian.names("linux-"))
    pattern = re.compile(rf"linux-headers-({re.escape(series)}\.[\d.+-]+(?:deb\d+-)?amd64)")
    names = [match[1] for package in available if (match := pattern.fullmatch(package))]
    names.sort(key=lambda name: [int(n) for n in re.findall(r"\d+", name)], reverse=True)
    for name in names:
        headers = f"linux-headers-{name}"
        needs = debian.dependencies(headers)
        parts = [part for part in needs if re.search(r"linux-kbuild|linux-headers.*common", part)]
        packages = [f"linux-image-{name}", headers, *parts]
        if available.issuperset(packages):
            return name, packages
    raise VmError(
        f"apt offers no Linux {series} with both image and headers: "
        "add the bookworm-security suite to the machine's apt sources"
    )


def _relocate(root: Path, headers: Path) -> None:
    """The packages refer to each other by absolute paths."""
    for parent in (*(root / "usr/src").iterdir(), root / "usr/src", *root.glob("lib/modules/*")):
        for link in parent.iterdir() if parent.is_dir() else ():
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(f"{root}{target}", parent.resolve()))
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))


def _decompress(image: Path) -> bytes:
    """Finds the payload as Documentation/arch/x86/boot.rst describes."""
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)
    start = (data[0x1F1] + 1) * 512 + offset
    payload = data[start : start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor().decompress(payload)
    packed = image.with_name("vmlinux.zst")
    packed.write_bytes(payload)
    host.run([host.tool("zstd", "zstd"), "-d", "--rm", packed])
    unpacked = packed.with_suffix("")
    data = unpacked.read_bytes()
    unpacked.unlink()
    return data
