# SPDX-License-Identifier: MIT
"""The event loops of Python, node and Java, under `tickwire run`.

Each program in programs/ takes PORT PEER PEER_PORT FILE GROUP INTERFACE_ADDRESS. It echoes TCP and
UDP on PORT, having joined GROUP. It then connects to the peer, sends FILE, and echoes there too.
"""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import scaled
from harness.evidence import LinuxWatch
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    check_echo,
    check_echoes,
    datagram_socket,
    expect,
    listen,
    pattern,
)

pytestmark = pytest.mark.machines(*scaled(["6.1-iommu"], TWO_MACHINES))

PROGRAMS = Path(__file__).parent / "programs"
GROUP = "239.10.10.1"


def needs(program, package):
    reason = f"there is no {program}: install the package {package}"
    return pytest.mark.skipif(not shutil.which(program), reason=reason)


def check_program(guest, *command):
    linux, listener, udp = LinuxWatch(guest), listen(guest), datagram_socket(guest)
    port, length = guest.unused_port(), scaled(300_000, 10_000_000)
    file = guest.shared / f"file{port}"
    file.write_bytes(pattern(3, length))
    arguments = [port, *listener.getsockname(), file, GROUP, GUEST]
    program = guest.spawn(["tickwire", "run", *command, *arguments])

    peer = listener.accept()[0]
    expect(peer, 3, length)
    check_echo(peer, 7, length)
    check_echoes(guest, port)
    udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(PEER))
    for address in GUEST, GROUP:
        for size in 1, 500, 1472:
            udp.sendto(pattern(size, size), (address, port))
            assert udp.recvfrom(2000) == (pattern(size, size), (GUEST, port))
    assert (program.returncode, program.stderr) == (None, "")
    assert linux.moved() == {}


def test_python_asyncio(guest):
    check_program(guest, "/usr/bin/python3", "-I", "-S", PROGRAMS / "echo.py")


@needs("node", "nodejs")
def test_node(guest):
    check_program(guest, shutil.which("node"), PROGRAMS / "echo.js")


@needs("javac", "default-jdk-headless")
def test_java_nio(guest):
    javac = Path(shutil.which("javac")).resolve()
    subprocess.run([javac, "-d", guest.shared, PROGRAMS / "Echo.java"], check=True)
    # Compiling takes an emulated processor longer than it saves.
    check_program(guest, javac.with_name("java"), "-Xint", "-cp", guest.shared, "Echo")
