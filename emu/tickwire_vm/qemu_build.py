# SPDX-License-Identifier: MIT
"""Links this checkout's card into QEMU.

Objects and binaries are named by a hash of all that went into them, so checkouts share what is
equal and never see what differs.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import host, qemu_base

EMU = host.CHECKOUT / "emu"
GLUE = EMU / "qemu"
PARTS = (
    *(EMU / part for part in ("card", "logic", "probe", "cable", "qemu")),
    *(host.CHECKOUT / "lib" / part for part in ("mirror", "fast", "feed")),
)
HOST_ONLY = host.CHECKOUT / "lib/feed/channel.c"
INCLUDE_PATH = (host.CHECKOUT / "include", EMU, host.CHECKOUT / "lib")
PLAIN_COMPILE = ("cc", "-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIE", "-Wall", "-Wextra")
WRAPPED = ("-Wl,--wrap=helper_pause", "-Wl,--wrap=helper_raise_interrupt")
BINARIES_KEPT = 4
OBJECTS_KEPT = 400
# A run may start QEMU some time after it has asked for the path.
PRUNE_AFTER = 600


def fetch() -> Path:
    """Returns a QEMU that has the card as the sources now stand."""
    keys = _source_keys()
    binary = _binary(keys)
    if binary.exists():
        _mark_used(binary)
        return binary
    with host.locked("qemu"):
        recipe = qemu_base.build()
        # An edit during a build would file an object under the hash of its old text.
        while not (binary := _binary(keys := _source_keys())).exists():
            _build(recipe, keys)
        return binary


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _binary(keys: dict[Path, str]) -> Path:
    key = _digest(key.encode() for key in keys.values())
    return qemu_base.directory() / "bin" / f"qemu-{key}"


def _source_keys() -> dict[Path, str]:
    """Hashes each source with the project's headers that it includes, however indirectly."""
    text = cache(Path.read_bytes)

    @cache
    def includes(file: Path) -> list[Path]:
        names = re.findall(rb'^\s*#\s*include\s*["<](.+?)[">]', text(file), re.MULTILINE)
        places = (file.parent, *INCLUDE_PATH)
        paths = (place / os.fsdecode(name) for name in names for place in places)
        return [path.resolve() for path in paths if path.is_file()]

    def key(source: Path) -> str:
        files = [source]
        for file in files:
            files.extend(header for header in includes(file) if header not in files)
        name = bytes(source.relative_to(host.CHECKOUT))
        return _digest([name, " ".join(PLAIN_COMPILE).encode(), *map(text, files)])

    sources = sorted({source for part in PARTS for source in part.rglob("*.c")} - {HOST_ONLY})
    return {source: key(source) for source in sources}


def _build(recipe: qemu_base.Recipe, keys: dict[Path, str]) -> None:
    store = qemu_base.directory() / "objects"
    store.mkdir(exist_ok=True)
    objects = {source: store / f"{key}.o" for source, key in keys.items()}
    stale = {source: path for source, path in objects.items() if not path.exists()}
    host.progress(f"building the card into QEMU ({len(stale)} of {len(keys)} files to compile)")
    with ThreadPoolExecutor(host.JOBS) as pool:
        built = list(pool.map(lambda source: _compile(recipe, source, stale[source]), stale))
    if keys != _source_keys():
        return
    for path in built:
        path.rename(path.with_suffix(".o"))
    _link(recipe, list(objects.values()), _binary(keys))
    _prune(store, OBJECTS_KEPT)
    _prune(_binary(keys).parent, BINARIES_KEPT)


def _compile(recipe: qemu_base.Recipe, source: Path, path: Path) -> Path:
    command = recipe.compile if source.is_relative_to(GLUE) else PLAIN_COMPILE
    includes = [f"-I{place}" for place in INCLUDE_PATH]
    output = path.with_suffix(".new")
    host.run([*command, *includes, "-g", "-c", source, "-o", output], qemu_base.build_directory())
    return output


def _link(recipe: qemu_base.Recipe, objects: list[Path], binary: Path) -> None:
    for path in objects:
        _mark_used(path)
    binary.parent.mkdir(exist_ok=True)
    output = binary.with_suffix(".new")
    linker, *rest = recipe.link
    libraries = ("-ldl", "-lm", "-lexpat")
    words: list[host.Word] = [*objects, *rest, *libraries, *WRAPPED, "-o", output]
    host.run([linker, *words], qemu_base.build_directory())
    output.rename(binary)


def _mark_used(path: Path) -> None:
    with suppress(OSError):  # A cache that we may only read is still good.
        os.utime(path)


def _prune(store: Path, kept: int) -> None:
    newest_first = sorted(store.iterdir(), key=lambda path: -path.stat().st_mtime)
    for path in newest_first[kept:]:
        if time.time() - path.stat().st_mtime > PRUNE_AFTER:
            path.unlink()
