# SPDX-License-Identifier: MIT
"""User logic, built as a user would."""

import subprocess
from pathlib import Path

from . import CHECKOUT


def build_plugin(source: Path, directory: Path, *flags: str) -> str:
    plugin = directory / f"{source.stem}.so"
    command = ["cc", "-shared", "-fPIC", f"-I{CHECKOUT}/include", *flags, source, "-o", plugin]
    subprocess.run(command, check=True)
    return str(plugin)
