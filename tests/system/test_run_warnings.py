# SPDX-License-Identifier: MIT
"""`tickwire run` warns of the programs that no preload reaches, and of no others."""

import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import scaled
from harness.traffic import TWO_MACHINES

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

# It may open the device, and whatever directory the checkout is in.
USER = "setpriv --reuid 65534 --regid 65534 --clear-groups"
USER += " --inh-caps +dac_override --ambient-caps +dac_override"
LOADER = "/lib64/ld-linux-x86-64.so.2"
SOURCE = r"""
    #include <stdio.h>
    #include <string.h>
    #ifdef GO
    __attribute__((section(".go.buildinfo"), used)) char mark[] = "\xff Go buildinf:";
    #endif
    int main(void)
    {
        FILE *maps = fopen("/proc/self/maps", "r");
        char line[4096];
        int found = 0;

        while (fgets(line, sizeof(line), maps))
            found |= !!strstr(line, "libtickwire-preload");
        return puts(found ? "loaded" : "absent") < 0;
    }
"""


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    """Programs that say whether the library is loaded."""
    kinds = {"dynamic": [], "static": ["-static"], "pie": ["-static-pie"], "go": ["-DGO"]}
    directory = tmp_path_factory.mktemp("binaries")
    for name, flags in kinds.items():
        command = ["cc", "-xc", "-s", *flags, "-o", directory / name, "-"]
        subprocess.run(command, input=SOURCE.encode(), check=True)
    return {name: (directory / name).read_bytes() for name in kinds}


def install(guest, files):
    directory = guest.shared / f"programs{guest.unused_port()}"
    directory.mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)
        (directory / name).chmod(0o755)
    return directory


def check(guest, command, *words, **where):
    """With `words`, they must be in one warning, and the loader must bear it out."""
    result = guest.run(command, **where)
    assert result.stdout == ("absent\n" if words else "loaded\n"), command
    assert len(result.stderr.splitlines()) == bool(words), command
    assert all(word in result.stderr for word in words), (command, result.stderr)


def test_a_static_program_is_found_as_exec_finds_it(guest, binaries):
    scripts = {
        "script": b"#! ./static -x\n",
        "outer": b"#!./script",
        "by-env": b"#!/usr/bin/env -S A=b pie -x\n",
        "harmless": b"#!./dynamic\n",
        "odd\n\x1bname": binaries["static"],
    }
    here = install(guest, binaries | scripts)
    shadows = install(guest, {"static": binaries["dynamic"]})
    (shadows / "static").chmod(0o644)
    (shadows / "pie").mkdir()
    run = f"PATH={shadows}::$PATH tickwire run"
    for program, named in (
        ("static", "'static'"),
        ("pie", "'pie'"),
        (f"{here}/static", f"'{here}/static'"),
        ("script", "the interpreter './static'"),
        ("./outer", "the interpreter './static'"),
        ("by-env", "the interpreter 'pie'"),
        ("odd*", r"'odd\x0a\x1bname'"),
    ):
        check(guest, f"{run} {program}", f"{named} is statically linked", "dynamically", cwd=here)
    for program in "dynamic", "harmless", f"{LOADER} ./dynamic":
        check(guest, f"{run} {program}", cwd=here)


def test_privilege_is_reported_only_if_the_exec_gains_it(guest, binaries):
    here = guest.run("mktemp -d").stdout.strip()
    net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    guest.run(
        "chmod 755 . && tee own setuid setgid >capable && echo '#!./capable' >script && "
        "chown 1:1 setuid setgid script && "
        "chmod 755 capable && chmod 4755 own setuid script && chmod 2755 setgid",
        binaries["dynamic"],
        cwd=here,
    )
    setcap = f"import os; os.setxattr('capable', 'security.capability', {net_raw})"
    guest.run(["/usr/bin/python3", "-IS", "-c", setcap], cwd=here)
    check(guest, "tickwire run ./setuid", "is setuid", "as its owner", cwd=here)
    check(guest, "tickwire run ./setgid", "is setgid", "without the setgid bit", cwd=here)
    check(guest, f"{USER} tickwire run ./capable", "has file capabilities", "as root", cwd=here)
    for program in "own", "capable", "script":
        check(guest, f"tickwire run ./{program}", cwd=here)
    check(guest, "setpriv --no-new-privs tickwire run ./setuid", cwd=here)


def test_a_go_program_is_known_by_its_section(guest, binaries):
    result = guest.run(["tickwire", "run", install(guest, binaries) / "go"])
    (warning,) = result.stderr.splitlines()
    assert "is a Go program" in warning


@pytest.mark.skipif(not shutil.which("gofmt"), reason="there is no gofmt: install golang-go")
def test_a_real_go_program_is_reported_and_runs(guest):
    result = guest.run(["tickwire", "run", Path(shutil.which("gofmt")).resolve()], "package  a")
    (warning,) = result.stderr.splitlines()
    assert (result.stdout, "is a Go program" in warning) == ("package a\n", True)


def test_files_that_cannot_run_get_no_warning(guest, binaries):
    """tests/unit/tools/ has more damaged ELF files."""
    files = {"cut": binaries["static"][:100], "loop": b"#!./loop\n", "fed": b"#!/tmp/fifo\n"}
    files["long"] = b"#!" + b"/" * 5000
    result = guest.run(
        "mkfifo -m 777 /tmp/fifo; "
        "for file in cut fed long loop; do tickwire run ./$file; echo $?; done; rm /tmp/fifo",
        cwd=install(guest, files),
    )
    # execvp() gives the shell what the kernel does not know, and to a shell `long` is a comment.
    assert result.stdout.split()[1:] == ["126", "0", "126"]
    assert "Linux's own stack" not in result.stderr
    assert 0 < int(result.stdout.split()[0]) < 128


def test_a_program_for_another_processor_is_reported(guest, binaries):
    arm = binaries["dynamic"][:18] + struct.pack("<H", 183) + binaries["dynamic"][20:]
    result = guest.run("tickwire run ./arm", cwd=install(guest, {"arm": arm}), check=False)
    assert "'./arm' is not an x86-64 program" in result.stderr
