#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""layers.py FILE...: checks that each C file includes only what docs/architecture.md allows."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE_PATH = ("include", "lib", "emu")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]')

# What each part stands on. It may include those, and whatever they may.
BENEATH = {
    "include/tickwire": "",
    "include/exanic": "",
    "include/exasock": "",
    "include/card": "include/tickwire",
    "include/uapi": "include/card",
    "kernel": "include/uapi",
    "lib/base": "",
    "lib/wire": "lib/base include/uapi",
    "lib/buf": "lib/base include/uapi",
    "lib/tcp": "lib/wire lib/buf",
    "lib/udp": "lib/wire lib/buf",
    "lib/port": "lib/wire",
    "lib/stack": "lib/tcp lib/udp lib/port",
    "lib/preload": "lib/stack include/exasock",
    "lib/raw": "lib/port",
    "lib/exanic": "lib/raw include/exanic",
    "lib/native": "lib/tcp lib/raw",
    "lib/mirror": "lib/base include/tickwire",
    "lib/fast": "lib/base include/tickwire",
    "lib/feed": "lib/raw",
    "lib/exasock": "include/exasock",
    "lib/trace": "lib/base include/uapi include/exasock",
    "tools": "lib/stack lib/trace",
    "examples": "include/tickwire include/exanic include/exasock",
    "emu/card": "include/card",
    "emu/logic": "include/tickwire",
    "emu/probe": "emu/card",
    "emu/cable": "emu/probe",
    "emu/qemu": "emu/cable emu/logic",
    "emu/guest": "",
}
# These may look into anything.
FREE = ("tests", "bench")


def part_of(file: Path) -> str | None:
    return next((part for part in BENEATH if file.is_relative_to(part)), None)


def reach(part: str) -> set[str]:
    return {part}.union(*map(reach, BENEATH[part].split()))


def headers_of(file: Path) -> Iterator[tuple[int, Path]]:
    """The project's own, each with the number of its line."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if name := INCLUDE.match(line):
            paths = (Path(place, name[1]) for place in (file.parent, *INCLUDE_PATH))
            if header := next(filter(Path.is_file, paths), None):
                yield number, Path(os.path.normpath(header))


def faults_of(file: Path) -> Iterator[str]:
    part = part_of(file)
    if not part:
        yield f"{file}: is in no layer. Add its directory to mk/layers.py"
        return
    allowed = reach(part)
    for number, header in headers_of(file):
        if part_of(header) not in allowed:
            yield f"{file}:{number}: {part} may not include {header}. Move what both need lower"


def main() -> None:
    files = (file for file in map(Path, sys.argv[1:]) if file.parts[0] not in FREE)
    sys.exit("\n".join(fault for file in files for fault in faults_of(file)) or None)


if __name__ == "__main__":
    main()
