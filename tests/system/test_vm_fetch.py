# SPDX-License-Identifier: MIT
"""emu/fetch, and the cache that checkouts share."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT
from tickwire_vm.kernel import SERIES


def fetch(checkout, *words):
    command = [checkout / "emu/fetch", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


@pytest.mark.parametrize("series", SERIES)
def test_a_kernel_directory_is_complete(series):
    directory = Path(fetch(CHECKOUT, "kernel", series).stdout.strip())
    release = (directory / "release").read_text().strip()
    assert release.startswith(f"{series}.")
    assert f'"{release}"' in (directory / "build/include/generated/utsrelease.h").read_text()
    assert (directory / "build/scripts/mod/modpost").exists()


def test_each_checkout_gets_the_qemu_of_its_own_sources(tmp_path):
    ours = fetch(CHECKOUT, "qemu").stdout
    for part in "emu", "include", "lib":
        shutil.copytree(CHECKOUT / part, tmp_path / part)
    same = fetch(tmp_path, "qemu")
    assert (same.stdout, same.stderr) == (ours, "")

    (tmp_path / "emu/card/mark.c").write_text('#include "mark.h"\nconst char mark[] = MARK;\n')
    for mark in "the first mark", "the second mark":
        (tmp_path / "include/mark.h").write_text(f'#define MARK "{mark}"\n')
        binary = Path(fetch(tmp_path, "qemu").stdout.strip())
        assert mark.encode() in binary.read_bytes()
        binary.unlink()
    assert fetch(CHECKOUT, "qemu").stdout == ours

    (tmp_path / "include/mark.h").write_text("#error the mark is broken\n")
    broken = fetch(tmp_path, "qemu")
    assert (broken.returncode, broken.stdout) == (1, "")
    assert "the mark is broken" in broken.stderr
