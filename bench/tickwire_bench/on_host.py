# SPDX-License-Identifier: MIT
"""Running the benchmarks' own programs on the host."""

import re
import subprocess
from pathlib import Path

from tickwire_vm import host


def output(program: str, *arguments: object) -> str:
    command = [str(host.BUILD / "bench" / program), *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise host.VmError(f"{program} failed: {finished.stderr.strip()}")
    return finished.stdout


def processor() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return found[1] if found else "an unnamed processor"
