# SPDX-License-Identifier: MIT
"""A small kernel with KASAN, UBSAN, lockdep and kmemleak, built from Debian's source.

Its directory is laid out as kernel.py describes. The tree stays, since modules are built against
it, so a change to debug_kernel.config compiles only what it touches.
"""

import re
import shutil
from pathlib import Path

from . import apt, host
from .host import VmError

PACKAGE = "linux-source-6.12"
WANTED = Path(__file__).with_suffix(".config")
TOOLS = {"cc": "build-essential", "bc": "bc", "bison": "bison", "flex": "flex", "xz": "xz-utils"}
UNPACK = 'dpkg-deb --fsys-tarfile "$1" | tar -xO "./usr/src/$2.tar.xz" | tar -xJ --no-same-owner'
# In the tree, so that this directory is what nvme_source.py would have made.
NVME_SOURCE = "drivers/nvme/host"


def fetch(directory: Path) -> Path:
    if not _is_current(directory):
        with host.locked(directory.name):
            if not _is_current(directory):
                _make(directory)
    return directory


def _is_current(directory: Path) -> bool:
    """The copy of the configuration is written last."""
    copy = directory / "config"
    return copy.exists() and copy.read_text() == WANTED.read_text()


def _make(directory: Path) -> None:
    for name, package in TOOLS.items():
        host.tool(name, package)
    if not Path("/usr/include/gelf.h").exists():
        raise host.missing("the header gelf.h", "libelf-dev")
    tree = directory / "build"
    if not tree.exists():
        _unpack(directory)
    _keep_only(tree)
    # With these, the headers name Debian's version, which kernel/nvme-tcp/prepare checks.
    version = (tree / NVME_SOURCE / "version").read_text().strip()
    debian = (
        "DISTRIBUTION_OFFICIAL_BUILD=1",
        "DISTRIBUTOR=Debian",
        f"DISTRIBUTION_VERSION={version}",
    )

    def make(*words: str) -> str:
        return host.run([host.tool("make", "make"), "-s", *debian, *words], cwd=tree)

    make("allnoconfig", f"KCONFIG_ALLCONFIG={WANTED}")
    _check_configuration(tree)
    host.progress("building the debug kernel, once: about 10 minutes on two cores")
    make(f"-j{host.JOBS}", "vmlinux", "modules")
    release = make("kernelrelease").strip()
    make("modules_install", f"INSTALL_MOD_PATH={directory}/root", "DEPMOD=true")
    host.run([host.tool("depmod", "kmod"), "-b", directory / "root", release])
    (directory / "modules").symlink_to(f"root/lib/modules/{release}")
    (directory / "vmlinux").symlink_to("build/vmlinux")
    (directory / "nvme-source").symlink_to(f"build/{NVME_SOURCE}")
    (directory / "release").write_text(f"{release}\n")
    shutil.copy(WANTED, directory / "config")


def _unpack(directory: Path) -> None:
    work = host.fresh_directory(directory / "download")
    with apt.session() as debian:
        (archive,) = debian.download([PACKAGE], work)
    host.run(["sh", "-c", UNPACK, "sh", archive, PACKAGE], cwd=work)
    version = host.run(["dpkg-deb", "--field", archive, "Version"])
    (work / PACKAGE / NVME_SOURCE / "version").write_text(version)
    (work / PACKAGE).rename(directory / "build")


def _keep_only(tree: Path) -> None:
    """All else in the directory was made from the last build."""
    for path in set(tree.parent.iterdir()) - {tree}:
        if path.is_symlink() or path.is_file():
            path.unlink()
        else:
            shutil.rmtree(path)


def _check_configuration(tree: Path) -> None:
    """Kconfig drops an option whose dependencies are not met, and says nothing."""
    got = (tree / ".config").read_text().splitlines()
    wanted = re.findall(r"^CONFIG_.*", WANTED.read_text(), re.MULTILINE)
    if dropped := [line for line in wanted if line not in got]:
        raise VmError(f"Kconfig dropped {', '.join(dropped)}: add what each depends on to {WANTED}")
