# SPDX-License-Identifier: MIT
"""Fetches the other FAST decoders, and builds our harnesses for them in the cache."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from tickwire_vm import host

SOURCES = host.CHECKOUT / "bench/fast"
OPENFAST = "org.openfast:openfast:1.1.1"


def _need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise host.VmError(f"{program} is not installed")


def _built(name: str, sources: list[str], build: Callable[[Path], None]) -> Path:
    """Returns a directory in which `build` has been run on these very sources."""
    digest = hashlib.sha256(b"".join((SOURCES / source).read_bytes() for source in sources))
    directory = host.cache() / "bench" / f"{name}-{digest.hexdigest()[:12]}"
    with host.locked(name):
        if not (directory / "done").exists():
            host.progress(f"fetching and building {name}")
            host.fresh_directory(directory)
            for source in sources:
                shutil.copy(SOURCES / source, directory)
            build(directory)
            (directory / "done").touch()
    return directory


def openfast() -> list[host.Word]:
    def build(directory: Path) -> None:
        _need("javac", "mvn")
        fetch = ["dependency:copy", f"-Dartifact={OPENFAST}", f"-DoutputDirectory={directory}"]
        host.run(["mvn", "--batch-mode", "--quiet", *fetch], directory)
        host.run(["javac", "-cp", "*", "OpenFast.java"], directory)

    _need("java")
    directory = _built("openfast", ["OpenFast.java"], build)
    return ["java", "-XX:+UseSerialGC", "-cp", f"{directory}:{directory}/*", "OpenFast"]


def fastlib() -> list[host.Word]:
    def build(directory: Path) -> None:
        _need("cargo")
        host.run(["cargo", "build", "--release", "--target-dir", "target"], directory)
        (directory / "target/release/fast-fastlib").rename(directory / "fast-fastlib")
        shutil.rmtree(directory / "target")

    return [_built("fastlib", ["Cargo.toml", "fastlib.rs"], build) / "fast-fastlib"]
