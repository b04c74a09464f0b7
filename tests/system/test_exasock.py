# SPDX-License-Identifier: MIT
"""What a program written for exasock relies on: its launcher, options and extensions."""

import json
import socket
import subprocess
import time

import pytest

from harness import BUILD, CHECKOUT, relay, scaled, wait_until
from harness.actor import SO_EXA_ATE, SO_EXA_NO_ACCEL, SOL_EXASOCK, Actor
from harness.evidence import LinuxWatch, connection_of, counters_of, socket_of, stacks
from harness.packets import TIMESTAMPS, packet_in
from harness.remote import Remote
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    listen,
    pattern,
    receive,
    wait_acknowledged,
    waiting,
)
from harness.wire import ETH_P_ALL, Tap
from tickwire_vm.far_end import CABLES

pytestmark = pytest.mark.machines(*scaled(["6.1-iommu"], TWO_MACHINES))

MSG_EXA_WARM = 0x100000
GROUP = "239.10.10.7"
# Frames go out through Linux's packet socket, which stands for libexanic or user logic.
EXTENSIONS = """
    import ctypes
    library, size = ctypes.CDLL(None, use_errno=True), ctypes.c_size_t
    wire = socket(AF_PACKET, SOCK_RAW)
    wire.bind(("tw1", 0))

    def call(name, *arguments):
        result = getattr(library, "exasock_tcp_" + name)(*arguments)
        if result < 0:
            raise OSError(ctypes.get_errno(), name)
        return result

    def device(room=16):
        name, port = ctypes.create_string_buffer(16), ctypes.c_int()
        call("get_device", s.fileno(), name, size(room), ctypes.byref(port))
        return name.value, port.value

    def header(room=64, offset=0, flags=0):
        to = ctypes.create_string_buffer(b"?" * 64)
        return call("build_header", s.fileno(), to, size(room), size(offset), flags), to

    def frame(data):
        length, to = header()
        call("set_length", to, size(length), size(len(data)))
        call("calc_checksum", to, size(length), data, size(len(data)))
        return to.raw[:length] + data

    def advance(data):
        return call("send_advance", s.fileno(), data, size(len(data)))

    def delegate(data):
        wire.send(frame(data))
        advance(data)
"""
LISTENING = """
    import struct

    def listen(group, address="0.0.0.0", index=None, name=(0x200, 2)):
        tail = b"" if index is None else struct.pack("i", index)
        s.setsockopt(*name, inet_aton(group) + inet_aton(address) + tail)
"""
LINKED = r"""
    #include <errno.h>
    #include <stdio.h>
    #include <exasock/extensions.h>
    #define SHOW(call) (errno = 0, result = (long)(call), printf("%ld:%d ", result, errno))
    int main(void)
    {
        char header[54] = "";
        long result;
        int port;

        printf("%d %d %s ", exasock_loaded(), exasock_version_code() == EXASOCK_VERSION(2, 7, 6),
               exasock_version_text() ? exasock_version_text() : "none");
        SHOW(exasock_tcp_get_device(0, header, sizeof(header), &port));
        SHOW(exasock_tcp_build_header(0, header, sizeof(header), 0, 0));
        SHOW(exasock_tcp_send_advance(0, header, 1));
        SHOW((print_exasock_latencies(), 0));
        SHOW((clear_latencies(), 0));
        SHOW(exasock_tcp_set_length(header, sizeof(header), 1));
        SHOW(exasock_tcp_calc_checksum(header, sizeof(header), header, 1));
        return 0;
    }
"""


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_a_program_links_with_the_extensions(guest, compiler):
    program = guest.shared / compiler.split()[0]
    flags = f"-pedantic -Wall -Wextra -Werror -I{CHECKOUT}/include - -L{BUILD}/lib -lexasock_ext"
    command = [*compiler.split(), "-o", program, *flags.split()]
    subprocess.run(command, input=LINKED.encode(), check=True)
    refused = ["-1:95"] * 3 + ["0:95"] * 2

    alone = guest.run([program], env={"LD_LIBRARY_PATH": str(BUILD / "lib")}).stdout.split()
    assert alone == ["0", "0", "none", *refused, "-1:95", "-1:95"]
    loaded, current, text, *results = guest.run(["exasock", program]).stdout.split()
    assert (loaded, current, text[:5], results) == ("1", "1", "2.7.6", [*refused, "0:0", "0:0"])


def test_delegated_sends_mix_with_ordinary_ones_and_are_retransmitted(guest):
    linux, remote = LinuxWatch(guest), Remote(guest, "exasock", EXTENSIONS)
    peer = remote.connect("s.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)")
    assert remote("device()") == (b"exanic0", 1)
    errors = guest.peer.snmp()["Tcp"]["InCsumErrors"]
    for length in 1, 7, 1400:
        remote(f"delegate({pattern(0, length)}); s.send(b'plain')")
        assert receive(peer, length + 5) == pattern(0, length) + b"plain"
        peer.sendall(b"answer")
        assert remote("s.recv(9)") == b"answer"
    assert guest.peer.snmp()["Tcp"]["InCsumErrors"] == errors

    # Nothing is sent until the program has advanced, and a frame that it loses is made up for.
    tap = Tap(guest)
    remote("wire.send(frame(b'sent'))")
    assert receive(peer, 4) == b"sent"
    remote("advance(b'sent'); frame(b'lost'); advance(b'lost')")
    assert receive(peer, 4) == b"lost"
    assert [segment.payload for segment in tap.from_guest()].count(b"sent") == 1
    assert counters_of(guest, remote.process)["delegated_sends"] == 5
    assert linux.moved() == {}


def test_the_answer_can_come_before_the_advance(guest):
    remote = Remote(guest, "exasock", EXTENSIONS)
    peer = remote.connect()
    remote("wire.send(frame(b'one two'))")
    assert receive(peer, 7) == b"one two"
    peer.sendall(b"answer")
    assert remote("s.recv(9)") == b"answer"
    wait_acknowledged(peer)
    remote("advance(b'one '); advance(b'two')")
    assert socket_of(guest, remote.process)["send_q"] == 0
    remote("s.send(b'three'); s.close()")
    assert receive(peer) == b"three"


def test_a_close_without_the_advance_still_ends_the_connection(guest):
    remote = Remote(guest, "exasock", EXTENSIONS)
    peer = remote.connect()
    remote("wire.send(frame(b'unreported'))")
    peer.sendall(receive(peer, 10))
    remote("s.recv(10); s.close()")
    assert receive(peer) == b""

    # Here FIN leaves before the peer's ACK can show that its number is taken.
    peer = remote.connect()
    guest.card.set("completion-delay-ns", 100_000_000)
    guest.card.set("late-completion", True)
    remote("wire.send(frame(b'unreported')); s.close()")
    assert receive(peer, 10) == b"unreported"
    with pytest.raises(ConnectionResetError):
        peer.recv(1)


def test_a_header_on_a_vlan_has_its_tag(guest, network):
    network.relay(5)
    remote = Remote(guest, "exasock", EXTENSIONS)
    peer = remote.connect(to=relay.PEER)
    assert remote("length, to = header(); length, to.raw[12:18]") == (58, b"\x81\0\0\5\x08\0")
    remote("wire.send(frame(b'tagged'))")
    assert receive(peer, 6) == b"tagged"


def test_the_extensions_refuse_what_they_should(guest):
    remote = Remote(guest, "exasock", EXTENSIONS)

    def errors():
        return [remote.error(code) for code in ("device()", "header()", "advance(b'')")]

    remote("s = socket()")
    assert errors() == ["EOPNOTSUPP"] * 3
    remote.bind()
    assert errors() == ["EOPNOTSUPP"] * 3
    remote(f"s = socket(); s.bind({GUEST, 0}); s.listen()")
    assert errors() == ["ENOTCONN"] * 3
    remote("s = socket(); s.setblocking(False); s.connect_ex(('10.10.1.9', 7))")
    assert errors() == [None, "EAGAIN", "ENOTCONN"]
    remote.connect("s.setsockopt(0x200, 3, 0)")
    assert errors() == [None, "EOPNOTSUPP", "EOPNOTSUPP"]

    peer = remote.connect()
    assert remote.error("device(7)") == "ERANGE"
    assert remote.error("header(offset=1)") == remote.error("header(flags=1)") == "EINVAL"
    assert remote("length, to = header(20); length, to.raw[20:64]") == (54, b"?" * 44)
    assert remote.error("call('set_length', to, size(39), size(1))") == "EINVAL"
    assert remote.error("call('set_length', to, size(54), size(65496))") == "EINVAL"
    # The header pushes out what is corked, but cannot jump bytes that the window holds back.
    remote("s.send(b'corked', MSG_MORE); delegate(b' then')")
    assert receive(peer, 11) == b"corked then"
    peer = remote.connect()
    guest.card.set("loss", 1)
    remote("s.send(b'Nagle '); s.send(b'would '); header(); s.send(b'wait'); header()[0]")
    guest.card.set("loss", 0)
    assert receive(peer, 16) == b"Nagle would wait"
    remote("s.setblocking(False)")
    wait_until(lambda: remote.error("s.send(bytes(1 << 20))"))
    assert errors() == [None, "EAGAIN", "EINVAL"]
    remote.connect()
    remote("s.shutdown(SHUT_WR)")
    assert errors() == [None, "EPIPE", "EPIPE"]


def test_the_delegated_example(guest):
    linux, tap, listener = LinuxWatch(guest), Tap(guest), listen(guest)
    program = guest.spawn("exasock delegated-send {} {}".format(*listener.getsockname()))
    peer = listener.accept()[0]
    for line in b"buy\n", b"sell 100\n":
        program.stdin.write(line)
        assert receive(peer, len(line)) == line
    wait_until(lambda: counters_of(guest, program)["delegated_sends"] == 2)
    # Its headers have no options, so a peer must not be led to expect timestamps.
    assert not connection_of(guest, program)["timestamps"]
    assert not any(TIMESTAMPS in segment.options for segment in tap.from_guest())
    assert linux.moved() == {}
    program.finish()
    assert receive(peer) == b""


def test_warming_sends_nothing_and_gets_the_first_send_ready(guest):
    remote = Remote(guest, "exasock")
    calls = f"""(s.send(b'warm', {MSG_EXA_WARM}), s.sendmsg([b'wa', b'rm'], [], {MSG_EXA_WARM}),
                 s.sendto(b'warm', {MSG_EXA_WARM}, s.getpeername()))"""
    peer = remote.bind()
    assert remote(calls) == (4, 4, 4)
    assert counters_of(guest, remote.process)["frames_sent"] == 0
    assert remote(f"s.send(bytes(60000), {MSG_EXA_WARM}), s.send(b'real')") == (60000, 4)
    assert peer.recv(9) == b"real"
    for set_up in "", "s.setsockopt(0x200, 3, 0)", "s.setsockopt(0x200, 1, 1)":
        assert "MSG_EXA_WARM" not in remote.process.stderr
        peer = remote.connect(set_up)
        assert remote(calls) == (4, 4, 4)
        remote("s.send(b'real'); s.close()")
        assert receive(peer) == b"real"
    assert remote.process.stderr.count("MSG_EXA_WARM does nothing") == 1
    assert (
        remote.error(f"s = socket(); os.close(s.fileno()); s.send(b'x', {MSG_EXA_WARM})") == "EBADF"
    )


def test_a_group_is_heard_with_no_igmp(guest):
    sniffer = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    linux, remote, port = (
        LinuxWatch(guest),
        Remote(guest, "exasock", LISTENING),
        guest.unused_port(),
    )

    def heard():
        """Returns the ports on which the group gets through."""
        for number, cable in enumerate(CABLES[:2]):
            with guest.peer.socket(type=socket.SOCK_DGRAM) as sender:
                address = socket.inet_aton(cable.address)
                sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, address)
                sender.sendto(bytes([number]), (GROUP, port))
        time.sleep(0.1)
        return sorted(remote("[s.recv(9)[0] for _ in 'abc' if select.select([s], [], [], 0.1)[0]]"))

    remote(f"s = socket(AF_INET, SOCK_DGRAM); listen({GROUP!r}, {GUEST!r}); s.bind(('', {port}))")
    assert heard() == [1]
    remote(f"listen({GROUP!r}, {GUEST!r}, name=(IPPROTO_IP, IP_DROP_MEMBERSHIP))")
    assert heard() == []
    remote(f"listen({GROUP!r}, index=if_nametoindex('tw0'))")
    assert heard() == [0]
    remote(f"listen({GROUP!r})")
    assert heard() == [0, 1]
    remote("s.setsockopt(IPPROTO_IP, 8, 1)")  # IP_PKTINFO, which leaves other datagrams to Linux
    assert heard() == [0, 1]
    assert not any(packet_in(frame, socket.IPPROTO_IGMP) for frame in waiting(sniffer))
    assert linux.moved() == {}

    for arguments in (
        f"{GROUP!r}",
        "'10.0.0.1'",
        "'239.1.1.1', '127.0.0.1'",
        "'239.1.1.1', index=99",
    ):
        assert remote.error(f"listen({arguments})") == "EINVAL"
    assert remote.error("s.setsockopt(0x200, 2, b'short')") == "EINVAL"
    assert remote.error("s.getsockopt(0x200, 2)") == "ENOPROTOOPT"
    assert remote.error("for n in range(19): listen(f'239.2.2.{n}')") == "ENOBUFS"
    for code, error in (
        ("socket()", "EPERM"),
        ("socket(AF_UNIX)", "EPERM"),
        ("socket(AF_INET, SOCK_DGRAM); s.setsockopt(0x200, 1, 1)", "EPERM"),
        (
            "socket(AF_INET, SOCK_DGRAM); listen('239.1.1.1', '127.0.0.1', name=(0, 35))",
            "EOPNOTSUPP",
        ),
    ):
        assert remote.error(f"s = {code}; listen({GROUP!r})") == error


def test_options_take_one_byte_and_any_kind_of_socket(guest):
    remote = Remote(guest, "exasock")
    remote("s = socket(); s.setsockopt(0x200, 3, b'\\7')")
    assert remote("s.getsockopt(0x200, 3), s.getsockopt(0x200, 3, 1)") == (7, b"\7")
    for kind in "", "AF_UNIX", "AF_INET, SOCK_RAW, IPPROTO_TCP":
        assert remote.error(f"s = socket({kind}); s.setsockopt(0x200, 1, b'')") == "EINVAL"
        assert remote.error("s.setsockopt(0x200, 9, 1)") == "ENOPROTOOPT"
        remote("s.setsockopt(0x200, 1, 1)")
        assert remote("s.getsockopt(0x200, 1), s.getsockopt(0x200, 3)") == (1, -1)
        assert remote.error("s.setsockopt(0x200, 3, 0)") == "EPERM"


@pytest.mark.parametrize(
    "launcher", ["exasock --no-auto", "env EXASOCK_DEFAULT_DISABLE= tickwire run"]
)
def test_no_auto_accelerates_only_those_that_ask(guest, launcher):
    wait_until(lambda: not stacks(guest))
    actor = Actor(guest, launcher=launcher)

    def option(verb, fd, *value):
        return actor.call(verb, fd, SOL_EXASOCK, SO_EXA_NO_ACCEL, *value)

    def accelerated():
        report = json.loads(guest.run("tickwire stat --json").stdout)
        (process,) = report["processes"]
        assert {sock["reason"] for sock in process["sockets"]} <= {None, "no_accel"}
        return {sock["fd"] for sock in process["sockets"] if sock["accelerated"]}

    plain, peer = actor.connected()
    actor.talk(plain, peer)
    (late, _), (listener, _) = actor.bound(socket.SOCK_DGRAM), actor.listening()
    assert accelerated() == set()
    wait_until(lambda: not stacks(guest))

    only_read, asking, refusing = actor.tcp(), actor.tcp(), actor.tcp()
    assert option("getsockopt", only_read) == option("getsockopt", plain) == 1
    for fd in asking, late, listener:
        option("setsockopt", fd, 0)
    assert option("getsockopt", asking) == 0
    option("setsockopt", refusing, 1)
    assert actor.error("setsockopt", refusing, SOL_EXASOCK, SO_EXA_NO_ACCEL, 0) == "EPERM"
    assert actor.error("setsockopt", refusing, SOL_EXASOCK, SO_EXA_ATE, 0) == "EPERM"
    engine = actor.tcp(ate=0)
    for fd in only_read, asking, refusing, engine:
        actor.talk(*actor.connected(fd))
    assert accelerated() == {asking, late, listener, engine}
    assert actor.error("setsockopt", asking, SOL_EXASOCK, SO_EXA_NO_ACCEL, 1) == "EPERM"


def test_the_launchers_options_and_variables(guest):
    def stderr(launcher, program="nc -z"):
        with listen(guest) as listener:
            command = f"{launcher} {program} {PEER} {listener.getsockname()[1]}"
            return guest.run(command, check=False).stderr

    assert "tickwire" not in stderr("exasock")
    for launcher in "exasock --debug", "EXASOCK_DEBUG= tickwire run":
        assert "a TCP connection on local port" in stderr(launcher)
    preload = f"LD_PRELOAD={BUILD}/lib/exasock/libexasock_preload.so EXASOCK_DEBUG=0"
    assert "is accelerated" in stderr(preload)
    for launcher in "exasock --trace", "EXASOCK_TRACE= exasock":
        assert "connect(3<accelerated>" in stderr(launcher)
    assert "is accelerated" in stderr(f"EXASOCK_PATH={BUILD}/lib exasock --debug")

    refused = "ate-connect 10.10.1.51 7"
    assert "tickwire: no ATE" in guest.run(f"exasock {refused}", check=False).stderr
    for launcher in "exasock --no-warn", "EXASOCK_NOWARN= tickwire run":
        assert "tickwire" not in guest.run(f"{launcher} {refused}", check=False).stderr
        assert "static" not in guest.run(f"{launcher} /sbin/ldconfig -V").stderr
    assert "static" in guest.run("exasock /sbin/ldconfig -V").stderr

    for command, status, words in (
        ("exasock", 1, "Usage: exasock"),
        ("exasock --fast true", 1, "Usage: exasock"),
        ("EXASOCK_PATH=/nowhere exasock true", 1, "Unset EXASOCK_PATH"),
        ("exasock sh -c 'exit 2'", 2, ""),
        ("exasock /no/such/program", 127, "No such file"),
    ):
        result = guest.run(command, check=False)
        assert (result.returncode, result.stdout) == (status, ""), command
        assert words in result.stderr
    assert "--no-auto" in guest.run("exasock --help").stdout
