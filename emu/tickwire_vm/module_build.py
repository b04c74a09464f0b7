# SPDX-License-Identifier: MIT
"""Our modules for a guest's kernel, built from the sources that are installed with the emulator.

They are kept beside that kernel, under a hash of the sources. A checkout has `make` for this.
"""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from . import host, kernel, modules, nvme_source
from .host import VmError

SOURCES = ("kernel", "include")


@cache
def driver(series: str) -> Path:
    def lay_out(work: Path, _: Path) -> Path:
        for part in SOURCES:
            shutil.copytree(host.CHECKOUT / part, work / part)
        return work / "kernel"

    return _built(series, "tickwire", lay_out)


@cache
def nvme_tcp(series: str) -> Path | None:
    """It is optional, so a failure leaves the guest with Debian's."""

    def lay_out(work: Path, headers: Path) -> Path:
        prepare = host.CHECKOUT / "kernel/nvme-tcp/prepare"
        host.run([prepare, work, headers, nvme_source.fetch(series)])
        return work / "kernel/nvme-tcp"

    try:
        return _built(series, "nvme-tcp", lay_out)
    except VmError as error:
        host.progress(f"going on with the stock nvme-tcp, which has no offload: {error}")
        return None


def _built(series: str, name: str, lay_out: Callable[[Path, Path], Path]) -> Path:
    file = f"{name}.ko"

    def build(linux: Path, directory: Path) -> None:
        make, objcopy = host.tool("make", "make"), host.tool("objcopy", "binutils")
        host.tool("cc", "build-essential")
        place = lay_out(directory / "work", linux / "build")
        host.progress(f"building {file} for Linux {kernel.release(linux)}, once")
        # BTF is left out because it needs pahole.
        words = [f"-j{host.JOBS}", f"M={place}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"]
        host.run([make, "-C", linux / "build", *words])
        host.run([objcopy, "--strip-debug", place / file, directory / file])
        shutil.rmtree(directory / "work")

    return modules.cached(kernel.fetch(series), name, _sources(), build) / file


@cache
def _sources() -> bytes:
    paths = sorted(path for part in SOURCES for path in (host.CHECKOUT / part).rglob("*"))
    return b"\0".join(
        bytes(path.relative_to(host.CHECKOUT)) + b"\0" + path.read_bytes()
        for path in paths
        if path.is_file()
    )
