# SPDX-License-Identifier: MIT
"""The parts of tickwire that a guest needs. They are built if missing, never merely if stale."""

import os
import re
import subprocess
import sys
from pathlib import Path

from . import host, module_build
from .host import VmError

if host.INSTALLED:
    _PREFIX = host.CHECKOUT.parent.parent
    BIN = _PREFIX / "bin"
    AGENT = _PREFIX / "libexec/tickwire/tickwire-vm-agent"
    KEEPER = _PREFIX / "libexec/tickwire/tickwire-keeper"
    DOCS = _PREFIX / "share/doc/tickwire/docs"
else:
    BIN = host.BUILD / "bin"
    AGENT = host.BUILD / "emu/agent"
    KEEPER = BIN / "tickwire-keeper"
    DOCS = Path("docs")
COMMAND = BIN / "tickwire"


def version() -> str:
    text = (host.CHECKOUT / "dkms.conf").read_text()
    return str(re.findall(r'^PACKAGE_VERSION="(.*)"', text, re.MULTILINE)[0])


def module(series: str) -> Path:
    if chosen := _chosen_modules(series):
        return chosen / "tickwire.ko"
    if host.INSTALLED:
        return module_build.driver(series)
    return host.BUILD / "modules" / series / "tickwire.ko"


def nvme_tcp(series: str) -> Path:
    """It may have been skipped, and then there is no such file."""
    built = host.INSTALLED and not _chosen_modules(series) and module_build.nvme_tcp(series)
    return built or module(series).with_name("nvme-tcp.ko")


def _chosen_modules(series: str) -> Path | None:
    chosen = os.environ.get("TICKWIRE_MODULES")
    if not chosen:
        return None
    directory = Path(chosen, series).absolute()
    if not (directory / "tickwire.ko").is_file():
        raise VmError(f"TICKWIRE_MODULES leads to no {directory}/tickwire.ko: unset or correct it")
    return directory


def require(path: Path) -> None:
    if path.exists():
        return
    if host.INSTALLED:
        raise VmError(f"{path} is missing: install tickwire again")
    if not _make(str(path.relative_to(host.CHECKOUT))):
        raise VmError(f"cannot build {path}: run 'make deps' and 'make' in {host.CHECKOUT}")


def want_user_space() -> None:
    """A guest is of use without the library and tools, so their failure to build is not fatal."""
    if host.INSTALLED:
        require(KEEPER)
    elif not (KEEPER.exists() and COMMAND.exists()) and not _make("--keep-going", "all"):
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
