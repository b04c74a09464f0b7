# SPDX-License-Identifier: MIT
"""Where things are on the host, and how its tools are run."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# Once installed, this is PREFIX/share/tickwire, which has a checkout's sources and no build.
CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
INSTALLED = not (CHECKOUT / "Makefile").exists()
NAME = "tickwire-vm" if INSTALLED else "emu/vm"
# An ordinary user's PATH lacks these on Debian, and ip, depmod and ethtool live there.
SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/sbin"
JOBS = len(os.sched_getaffinity(0))

Word = str | Path


class VmError(Exception):
    """A failure to show the user as it is. The message names the cause, and the cure if any."""


def progress(message: str) -> None:
    print(f"tickwire: {message}", file=sys.stderr, flush=True)


def missing(what: str, package: str) -> VmError:
    every = "" if INSTALLED else f"run 'make deps' in {CHECKOUT}, or "
    return VmError(f"{what} is missing: {every}install the package {package}")


def tool(name: str, package: str) -> str:
    """Returns the path of a program that Debian ships in `package`."""
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:{SYSTEM_PATH}")
    if path is None:
        raise missing(f"the program '{name}'", package)
    return path


def run(command: Sequence[Word], cwd: Path | None = None) -> str:
    """Returns the command's output, and shows it only on failure."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=tool_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        tail = (result.stdout + result.stderr).splitlines()[-40:]
        raise VmError("\n".join([f"{Path(command[0]).name} failed:", *tail]))
    return result.stdout


def tool_environment() -> dict[str, str]:
    """Leaves out an outer make's settings: its job server's descriptors do not reach us."""
    outer_make = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    return {k: v for k, v in os.environ.items() if k not in outer_make} | {"LC_ALL": "C"}


def check_platform() -> None:
    if platform.machine() != "x86_64":
        raise VmError(
            f"the guest runs the host's own programs on x86-64, and this is {platform.machine()}: "
            "use an x86-64 host"
        )


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    path = (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "tickwire"
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VmError(
            f"cannot make {path} ({error.strerror}): set XDG_CACHE_HOME to a writable directory"
        ) from error
    return path.resolve()


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps overlapping runs from making the same part of the cache."""
    with (cache() / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another run to finish with {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fresh_directory(path: Path) -> Path:
    """Clears whatever an interrupted run left at `path`."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path
