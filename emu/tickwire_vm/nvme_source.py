# SPDX-License-Identifier: MIT
"""The source of a guest kernel's nvme-tcp, as kernel/nvme-tcp/prepare takes it.

The directory holds FILES, and `version`, which is that of the Debian package that they came from.
It lies in the kernel's directory, so that the two are deleted together.
"""

import re
import shutil
import time
from pathlib import Path

from . import apt, host, kernel
from .host import VmError

FILES = ("tcp.c", "nvme.h", "fabrics.h")
# Every `make` asks for the source while it is missing, and an attempt can cost 150 MB.
RETRY_MINUTES = 30
# The package holds one large archive, which is read only as far as our files and never stored.
UNPACK = """deb=$1 package=$2; shift 2
dpkg-deb --fsys-tarfile "$deb" | tar -xO "./usr/src/$package.tar.xz" |
    tar -xJ --no-same-owner --strip-components 4 --occurrence "$@"
"""


def fetch(series: str) -> Path:
    linux = kernel.fetch(series)
    directory = linux / "nvme-source"
    if not directory.exists():
        with host.locked(f"nvme-source-{series}"):
            if not directory.exists():
                _attempt(f"linux-source-{series}", linux, directory)
    return directory


def _attempt(package: str, linux: Path, directory: Path) -> None:
    failure = directory.with_suffix(".failed")
    if not (failure.exists() and 0 <= time.time() - failure.stat().st_mtime < RETRY_MINUTES * 60):
        partial = host.fresh_directory(directory.with_suffix(".new"))
        try:
            _unpack(package, linux, partial)
        except VmError as error:
            failure.write_text(f"{error}\n")
            shutil.rmtree(partial)
        else:
            failure.unlink(missing_ok=True)
            partial.rename(directory)
            return
    raise VmError(
        f"{failure.read_text()}the next attempt is {RETRY_MINUTES} minutes after the last one, "
        f"or once you delete {failure}"
    )


def _unpack(package: str, linux: Path, directory: Path) -> None:
    host.tool("xz", "xz-utils")
    version = _version(linux)
    with apt.session() as debian:
        if version not in debian.versions(package):
            clean = "" if host.INSTALLED else " and run 'make clean'"
            raise VmError(
                f"apt does not offer {package} {version}, the source of the guest's kernel: "
                f"delete {linux}{clean}, to move to Debian's newest"
            )
        (archive,) = debian.download([f"{package}={version}"], directory)
    members = [f"{package}/drivers/nvme/host/{name}" for name in FILES]
    host.run(["sh", "-c", UNPACK, "sh", archive, package, *members], cwd=directory)
    archive.unlink()
    (directory / "version").write_text(f"{version}\n")


def _version(linux: Path) -> str:
    header = linux / "build/include/generated/package.h"
    match = re.search(r'LINUX_PACKAGE_ID " Debian (\S+)"', header.read_text())
    if not match:
        raise VmError(f"{header} names no Debian version, so the kernel's source cannot be found")
    return match[1]
