# SPDX-License-Identifier: MIT
"""The parts of tickwire that a guest needs. They are built if missing, never merely if stale."""

import subprocess
import sys
from pathlib import Path

from . import host
from .host import VmError

BIN = host.BUILD / "bin"
AGENT = host.BUILD / "emu/agent"
KEEPER = BIN / "tickwire-keeper"
COMMAND = BIN / "tickwire"


def module(series: str) -> Path:
    return host.BUILD / "modules" / series / "tickwire.ko"


def nvme_tcp(series: str) -> Path:
    """`make` may have skipped it."""
    return module(series).with_name("nvme-tcp.ko")


def require(path: Path) -> None:
    if not path.exists() and not _make(str(path.relative_to(host.CHECKOUT))):
        raise VmError(f"cannot build {path}: run 'make deps' and 'make' in {host.CHECKOUT}")


def want_user_space() -> None:
    """A guest is of use without the library and tools, so their failure to build is not fatal."""
    if not (KEEPER.exists() and COMMAND.exists()) and not _make("--keep-going", "all"):
        host.progress("going on without the parts that did not build")


def _make(*words: str) -> bool:
    make = host.tool("make", "make")
    host.tool("cc", "build-essential")
    host.progress(f"running 'make {words[-1]}' in {host.CHECKOUT}")
    with host.locked("make"):
        result = subprocess.run(
            [make, "--silent", f"-j{host.JOBS}", *words],
            cwd=host.CHECKOUT,
            env=host.tool_environment(),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            check=False,
        )
    return result.returncode == 0
