# SPDX-License-Identifier: MIT
"""The tap device against Linux, with no card and no module, and what the examples share."""

import os
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress

import pytest

from harness import BUILD
from harness.captures import Flow
from harness.evidence import LinuxWatch
from harness.packets import IPV4
from harness.proxies import (
    TAP,
    TAP_LINUX,
    TAP_OURS,
    Bed,
    Nginx,
    check_curl,
    cpu_seconds,
    stop,
    text,
)
from harness.traffic import GUEST, check_echo, check_echoes

SOL_PACKET, PACKET_AUXDATA, UNFINISHED_CHECKSUM, EVERY_PROTOCOL = 263, 8, 8, 3
LONGEST_FRAME = 1514
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
ECHO = ["native-echo", "--tap", TAP, f"{TAP_OURS}:7"]


def start_echo(runner, command=ECHO):
    process = runner.spawn(command)
    process.expect("^listening on ", stderr=True)
    return process


def echo_once(namespace, length=300_000):
    (sock := namespace.socket()).connect((TAP_OURS, 7))
    check_echo(sock, 0, length)


def offloads_seen(capture):
    """Returns what Linux says was left undone: in the frames that it got, and in those it sent."""
    got, sent = set(), set()
    capture.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            _, ((_, _, facts),), _, (_, _, direction, *_) = capture.recvmsg(1, 100)
            status, length = struct.unpack_from("II", facts)
            seen = sent if direction == socket.PACKET_OUTGOING else got
            seen.add("frames")
            if status & UNFINISHED_CHECKSUM:
                seen.add("checksum")
            if length > LONGEST_FRAME:
                seen.add("segments")
    return got, sent


@pytest.mark.parametrize(
    ("offload", "ours", "linuxs"),
    [
        ("none", set(), set()),
        ("checksum", {"checksum"}, {"checksum"}),
        ("segments", {"checksum", "segments"}, {"checksum"}),
    ],
)
def test_each_offload_is_used_if_asked_for(namespace, tmp_path, offload, ours, linuxs):
    """Linux trusts a checksum that it is to finish, so the client is a cable further on."""
    bed, client = Bed.on_tap(namespace), namespace.nest()
    namespace.run(
        f"ip link add cable type veth peer name cable netns {client.pid} && "
        "ethtool -K cable tx off && ip address add 10.21.0.1/24 dev cable && "
        "ip link set cable up && echo 1 >/proc/sys/net/ipv4/ip_forward"
    )
    client.run(
        "ip address add 10.21.0.2/24 dev cable && ethtool -K cable rx off && "
        "ip link set cable up && ip route add default via 10.21.0.1"
    )
    nginx = Nginx(namespace, bed.server_address(), tmp_path)
    options = "--backend", text(nginx.address), "--gateway", TAP_LINUX, "--offload", offload
    balancer, front = bed.start("balancer", *options)
    capture = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW)
    capture.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    capture.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    capture.bind((TAP, EVERY_PROTOCOL))

    check_curl(client, front)
    assert offloads_seen(capture) == ({"frames", *ours}, {"frames", *linuxs})
    assert client.snmp()["Tcp"]["InCsumErrors"] == namespace.snmp()["Tcp"]["InCsumErrors"] == 0
    stop(balancer)
    assert "tx-checksumming: off" in namespace.run(f"ethtool -k {TAP}").stdout


def test_a_checksum_that_linux_does_not_vouch_for_is_verified(namespace):
    bed, target = Bed.on_tap(namespace), namespace.socket(type=socket.SOCK_DGRAM)
    target.bind(address := bed.server_address())
    _, front = bed.start("udp-forwarder", "--target", text(address))
    namespace.run(f"ping -c 1 {TAP_OURS}")
    mac = namespace.run(f"ip neighbour show {TAP_OURS}").stdout.split()[4]
    header = bytes.fromhex(mac.replace(":", "") + "020000000001") + IPV4
    cable, flow = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW), Flow(TAP_LINUX, 9, *front)
    cable.bind((TAP, 0))
    cable.send(header + flow.udp(b"spoilt").replace(b"spoilt", b"SPOILT"))
    cable.send(header + flow.udp(b"sound"))
    assert target.recv(100) == b"sound"


def test_it_creates_a_tap_that_ends_with_it(namespace):
    echo = start_echo(namespace)
    namespace.run(f"ip address add {TAP_LINUX}/24 dev {TAP}")
    echo_once(namespace, 20_000_000)
    echo.signal(signal.SIGINT)
    assert echo.wait() == 0
    assert TAP not in namespace.run("ip link").stdout


def test_a_user_with_no_privilege_can_attach_but_not_create(namespace):
    refused = namespace.run([*UNPRIVILEGED, *ECHO], check=False)
    assert refused.returncode == 1
    assert f"Have root run `ip tuntap add {TAP} mode tap user $USER`" in refused.stderr
    namespace.add_tap(TAP, TAP_LINUX)
    start_echo(namespace, [*UNPRIVILEGED, *ECHO])
    echo_once(namespace)


def test_a_tap_that_cannot_be_had_is_explained(namespace):
    namespace.add_tap(TAP, TAP_LINUX)
    start_echo(namespace)
    cases = {
        TAP: "is in use",
        "lo": "lo is not a tap",
        "sixteen-letters-": "Use 1 to 15 characters",
        "tap%d": "cannot name a tap",
        "": "cannot name a tap",
    }
    # A user namespace has no second user.
    if os.geteuid() == 0:
        namespace.run("ip tuntap add theirs mode tap user 12345")
        cases["theirs"] = "is not yours"
    for name, complaint in cases.items():
        command = [*UNPRIVILEGED, "native-echo", "--tap", name, "10.20.0.3:7"]
        result = namespace.run(command, check=False)
        assert (result.returncode, complaint in result.stderr) == (1, True), result.stderr
    hidden = f"mount -t tmpfs none /dev/net && {' '.join(ECHO)}"
    result = namespace.run(["unshare", "--mount", "sh", "-c", hidden], check=False)
    assert "there is no /dev/net/tun. Run `modprobe tun`" in result.stderr


def test_it_outlasts_long_frames_and_a_link_that_goes_down(namespace):
    namespace.add_tap(TAP, TAP_LINUX)
    namespace.run(f"ip link set {TAP} mtu 9000")
    start_echo(namespace)
    namespace.run(f"ping -c 1 -s 1472 {TAP_OURS}")
    assert namespace.run(f"ping -c 1 -W 0.2 -s 1473 {TAP_OURS}", check=False).returncode == 1
    (sock := namespace.socket()).connect((TAP_OURS, 7))
    sock.sendall(b"x")
    namespace.run(f"ip link set {TAP} down && ip link set {TAP} up")
    assert sock.recv(1) == b"x"
    check_echo(sock, 0, 300_000)


def test_the_examples_sleep_when_idle_and_end_with_their_taps(namespace):
    commands = [
        "native-echo --tap t0 10.20.0.2:7",
        "balancer --tap t1 --listen 10.20.1.2:80 --backend 10.20.1.1:80",
        "udp-forwarder --tap t2 --listen 10.20.2.2:53 --target 10.20.2.1:53",
        "transparent-proxy --tap t3=10.20.3.2 --server 10.20.3.1:80",
    ]
    programs = [namespace.spawn(command) for command in commands]
    for program in programs:
        program.expect("^listening on ", stderr=program is programs[0])
    before = [cpu_seconds(namespace, program) for program in programs]
    time.sleep(1)
    for number, program in enumerate(programs):
        assert cpu_seconds(namespace, program) - before[number] < 0.1
        namespace.run(f"ip link delete t{number}")
    assert [program.wait() for program in programs] == [1] * 4
    assert "the tap t1 has been deleted" in programs[1].stderr


@pytest.mark.machines("6.1")
def test_the_first_example_runs_on_the_card_too(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    start_echo(guest, ["native-echo", "--card", "tw1", f"{GUEST}:{port}"])
    check_echoes(guest, port)
    assert linux.moved() == {}


def run_example(command):
    program, *words = command.split()
    return subprocess.run([BUILD / "examples" / program, *words], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["native-echo", "balancer", "transparent-proxy", "udp-forwarder"])
def test_help(name):
    asked, unasked = run_example(f"{name} --help"), run_example(name)
    assert (asked.returncode, asked.stdout.startswith(f"Usage: {name} ")) == (0, True)
    assert (unasked.returncode, unasked.stdout, name in unasked.stderr) == (2, "", True)


BALANCER = "balancer --listen 10.20.0.2:80 --backend 10.20.0.1:80"


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("balancer --listen 10.20.0.2:80", "at least one --backend"),
        ("balancer --listen 10.20.0.2", "--listen takes an address and a port"),
        ("balancer --listen nowhere:80", "--listen: "),
        ("balancer --backend :80", "--backend takes an address and a port"),
        (f"{BALANCER} 10.20.0.1:81", "each backend needs its --backend"),
        (f"{BALANCER} --backend 10.20.0.1:80", "is given twice"),
        (BALANCER + "".join(f" --backend 10.20.0.3:{i + 1}" for i in range(64)), "at most 64"),
        (f"{BALANCER} --algorithm round", "takes round-robin|ip-hash|least-connected"),
        (f"{BALANCER} --threads 0", "from 1 to 64"),
        (f"{BALANCER} --threads 2x", "from 1 to 64"),
        (f"{BALANCER} --threads 2 --tap t", "drop --threads or --tap"),
        (f"{BALANCER} --tap t=10.20.0.2/33", "from 1 to 32"),
        (f"{BALANCER} --tap t --tap t", "t is named twice"),
        (BALANCER + "".join(f" --tap t{i}" for i in range(9)), "at most 8 devices"),
        (f"{BALANCER} --offload all", "takes none|checksum|segments"),
        (f"{BALANCER} --gateway 10.20.0.1", "--gateway 10.20.0.1 is in no tap's subnet"),
        (f"{BALANCER} --colour", "unrecognized option"),
        ("transparent-proxy --server 10.20.0.1:80 --tap t", "the tap needs an address"),
        ("transparent-proxy --server 10.20.0.1:80 --server 10.20.0.1:81", "give one --server"),
        ("udp-forwarder --listen :53", "give --listen and --target"),
        ("udp-forwarder --clients -1", "from 1 to 16384"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_arguments_are_explained(command, complaint):
    result = run_example(command)
    assert (result.returncode, complaint in result.stderr) == (2, True), result.stderr
