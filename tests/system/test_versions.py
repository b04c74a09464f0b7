# SPDX-License-Identifier: MIT
"""Parts of different versions refuse each other. tests/guest/other-version.c makes them differ."""

import re

import pytest

from harness import BUILD, traffic
from harness.evidence import LinuxWatch
from harness.traffic import PEER

pytestmark = pytest.mark.machines("6.1")

KEEPER = "/sys/module/tickwire/parameters/keeper"
PRELOADED = f"env LD_PRELOAD={BUILD}/lib/libtickwire-preload.so"
LIBRARY = "the library and the loaded module are of different versions.*rmmod tickwire"


def assert_runs_on_linux(guest, launcher, warning):
    linux, listener = LinuxWatch(guest), traffic.listen(guest)
    nc = guest.spawn("{} nc -N {} {}".format(launcher, *listener.getsockname()))
    nc.stdin.write("hello")
    with listener.accept()[0] as connection:
        assert traffic.receive(connection, 5) == b"hello"
    (line,) = nc.finish().stderr.splitlines()
    assert re.match(f"tickwire: {warning}", line)
    assert linux.carried() == {"ActiveOpens": 1}


@pytest.mark.parametrize("launcher", ["tickwire run", PRELOADED], ids=["run", "preload"])
def test_the_library(guest, launcher):
    assert_runs_on_linux(guest, f"other-version {launcher}", LIBRARY)


def test_a_library_that_inherits_a_socket_keeps_out_of_its_stack(guest):
    listener = traffic.listen(guest)
    path = "/dev/tcp/{}/{}".format(*listener.getsockname())
    child = f"env -u LD_PRELOAD other-version {PRELOADED} dd bs=5 count=1 status=none"
    shell = guest.spawn(["tickwire", "run", "bash", "-c", f"{child} <{path}"])
    listener.accept()[0].sendall(b"hello")
    result = shell.finish()
    assert result.stdout == "hello"
    (line,) = result.stderr.splitlines()
    assert re.match(f"tickwire: {LIBRARY}", line)


def test_the_keeper(guest):
    own = guest.run(f"cat {KEEPER}").stdout.strip()
    script = f"#!/bin/sh\nexec {BUILD}/tests/guest/other-version {own}\n"
    guest.run(f"cat >/run/keeper && chmod +x /run/keeper && echo /run/keeper >{KEEPER}", script)
    warning = f"the keeper and the loaded module are of different versions.*{KEEPER}"
    assert_runs_on_linux(guest, "tickwire run", warning)
    guest.run(f"printf %s {own} >{KEEPER}")
    said = re.search(
        r"keeper has interface version (\d+), and the module (\d+)", guest.run("dmesg").stdout
    )
    assert int(said[1]) == int(said[2]) + 1


def test_the_command(guest):
    guest.spawn(f"tickwire run echo-server {guest.unused_port()}").expect("echoing", stderr=True)
    result = guest.run("other-version tickwire stat", check=False)
    assert result.returncode == 1
    assert re.search("different versions.*rmmod tickwire", result.stderr)


@pytest.mark.parametrize(
    "command",
    [f"other-version raw-frames tw1 {PEER}", "RAW_KNOWN=1 other-version native-card 7 1"],
    ids=["raw", "native"],
)
def test_a_linked_library_that_needs_a_newer_module(guest, command):
    result = guest.run(command, check=False)
    assert result.returncode == 1
    assert "the loaded driver is older than this program. Load a newer" in result.stderr
