# SPDX-License-Identifier: MIT
"""`tickwire run --trace`."""

import os
import re
import subprocess

import pytest

from harness import BUILD, scaled
from harness.evidence import LinuxWatch
from harness.traffic import GUEST, TWO_MACHINES, dial, listen, receive

in_a_guest = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

PYTHON = ["/usr/bin/python3", "-IS", "-c"]


def calls(trace):
    """The lines without their thread ids."""
    return re.findall(r"^\d+ (.*)$", trace, re.MULTILINE)


def assert_in_order(trace, *patterns):
    """In a pattern, * stands for anything."""
    lines = iter(calls(trace))
    for pattern in patterns:
        wanted = re.escape(pattern).replace(r"\*", ".*")
        assert any(re.fullmatch(wanted, line) for line in lines), f"no {pattern} in\n{trace}"


def on_the_host(option, script, **how):
    """Tracing needs no card."""
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 60} | how
    prelude = "import ctypes, os, resource, select, signal, socket\n"
    command = [BUILD / "bin/tickwire", "run", option, *PYTHON, prelude + script]
    return subprocess.run(command, check=True, **how)


@in_a_guest
def test_a_client_is_traced_and_stays_accelerated(guest):
    linux, listener = LinuxWatch(guest), listen(guest)
    address, port = listener.getsockname()
    nc = guest.spawn(f"tickwire run --trace nc -N {address} {port}")
    nc.stdin.write('a "line"\n')
    peer = listener.accept()[0]
    assert receive(peer, 9) == b'a "line"\n'
    peer.sendall(b"\x1b" + b"z" * 99)
    peer.close()
    result = nc.finish()
    assert result.stdout == "\x1b" + "z" * 99
    for later in (
        r'write(3<accelerated>, "a \x22line\x22\n", 9) = 9',
        rf'read(3<accelerated>, "\x1b{"z" * 31}"..., *) = 100',
        "poll([*3<accelerated> POLLIN*], 4, -1) = *",
        "shutdown(3<accelerated>, SHUT_WR) = 0",
    ):
        assert_in_order(
            result.stderr,
            "socket(AF_INET, SOCK_STREAM|SOCK_NONBLOCK, 6) = 3<linux>",
            f"connect(3<accelerated>, {address}:{port}) = -1 EINPROGRESS",
            "getsockopt(3<accelerated>, SOL_SOCKET, SO_ERROR, [0]) = 0",
            later,
            "close(3<*>) = 0",
        )
    assert not re.search(r"(read|write)\([01]\b", result.stderr)
    assert linux.moved() == {}


@in_a_guest
def test_a_servers_children_trace_to_one_file(guest):
    port, file = guest.unused_port(), "/tmp/socat.trace"
    socat = guest.spawn(
        f"tickwire run --trace={file} socat -d -d TCP4-LISTEN:{port},fork EXEC:cat,nofork"
    )
    socat.expect("listening on", stderr=True)
    peer = dial(guest, port)
    peer.sendall(b"far")
    assert receive(peer, 3) == b"far"
    assert guest.run(f"nc -N 127.0.0.1 {port}", "near").stdout == "near"
    trace = guest.run(f"cat {file}").stdout
    assert_in_order(
        trace,
        f"bind(*<linux>, 0.0.0.0:{port}) = 0",
        "listen(*<accelerated>, 5) = 0",
        "accept(*<accelerated>, {}:{}) = *<accelerated>".format(*peer.getsockname()),
        f"getsockname(*<accelerated>, {GUEST}:{port}) = 0",
        'read(0<accelerated>, "far", *) = 3',
        "accept(*<accelerated>, 127.0.0.1:*) = *<linux>",
        'write(1<linux>, "near", 4) = 4',
    )
    assert len({line.split()[0] for line in trace.splitlines()}) == 3
    assert not calls(socat.stderr)


@in_a_guest
def test_the_trace_library_is_loaded_only_on_request_and_in_front(guest):
    def preloads(command):
        shown = guest.run(f"{command} printenv LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
        return [os.path.basename(path) for path in shown.stdout.strip().split(":")]

    assert preloads("tickwire run") == ["libm.so.6", "libtickwire-preload.so"]
    for outer in "", "tickwire run", "tickwire run --trace":
        assert preloads(f"{outer} tickwire run --trace") == [
            "libm.so.6",
            "libtickwire-trace.so",
            "libtickwire-preload.so",
        ]


def test_arguments_are_decoded():
    script = """
a, b = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
a.bind(("127.0.0.1", 0))
b.sendmsg([b"ab", b"cde"], [], socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL, a.getsockname())
poller = select.epoll()
poller.register(a, select.EPOLLIN | select.EPOLLET)
poller.poll(maxevents=7)
select.select([a], [b], [])
a.recvfrom(100, socket.MSG_PEEK)
a.setblocking(False)
os.dup2(a.fileno(), 9)
ctypes.CDLL(None).syscall(3, 9)
"""
    assert_in_order(
        on_the_host("--trace", script).stderr,
        "socket(AF_INET, SOCK_DGRAM|SOCK_CLOEXEC, 0) = 3<linux>",
        "sendmsg(4<linux>, {name=127.0.0.1:*, lengths=[2, 3], control=0}, "
        "MSG_DONTWAIT|MSG_NOSIGNAL) = 5",
        "epoll_ctl(5, EPOLL_CTL_ADD, 3<linux>, {EPOLLIN|EPOLLET, 0x*3}) = 0",
        "epoll_wait(5, [{EPOLLIN, 0x*3}], 7, -1) = 1",
        "select(5, [3<linux>], [4<linux>], NULL, NULL) = 2",
        'recvfrom(3<linux>, "abcde", 100, MSG_PEEK, 127.0.0.1:*) = 5',
        "ioctl(3<linux>, FIONBIO, [1]) = 0",
        "dup2(3<linux>, 9) = 9<linux>",
        "close(9<linux>) = 0",
    )


def test_bad_pointers_fail_as_they_would_untraced():
    script = """
libc, (a, b) = ctypes.CDLL(None, use_errno=True), socket.socketpair()
for name, *words in (("send", 3, 8, 5, 0), ("sendmsg", 3, 8, 0), ("bind", 3, 8, 16),
                     ("getsockname", 3, 8, 8), ("writev", 3, 8, 2), ("poll", 8, 1, 0),
                     ("select", 9, 8, 0, 0, 0), ("setsockopt", 3, 1, 2, 8, 4)):
    print(getattr(libc, name)(*map(ctypes.c_long, words)), ctypes.get_errno())
"""
    result = on_the_host("--trace", script)
    assert result.stdout.splitlines() == ["-1 14"] * 8
    assert_in_order(result.stderr, "send(3<linux>, 0x8, 5, 0) = -1 EFAULT")


@pytest.mark.parametrize("to_file", [False, True])
def test_the_trace_outlives_its_descriptor_and_keeps_out_of_other_files(tmp_path, to_file):
    script = """
number = int(os.environ["TICKWIRE_TRACE"].split(":")[0])
os.dup2(os.open("data", os.O_WRONLY | os.O_CREAT), number)
os.chdir("/")
socket.socket().listen(41)
os.dup2(number, 2)
socket.socket().listen(42)
"""
    result = on_the_host("--trace=log" if to_file else "--trace", script, cwd=tmp_path)
    trace = (tmp_path / "log").read_text() if to_file else result.stderr
    assert re.findall(r"listen\(4<linux>, (\d+)", trace) == (["41", "42"] if to_file else ["41"])
    assert (tmp_path / "data").read_bytes() == b""


def test_a_trace_that_cannot_be_written_does_not_end_the_program(tmp_path):
    script = """
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
print("ready", flush=True)
input()
socket.socket().close()
print("alive", signal.sigpending(), signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
    for option in f"--trace={tmp_path}/log", "--trace=/dev/full":
        assert on_the_host(option, script, input="\n").stdout == "ready\nalive set() set()\n"

    command = [BUILD / "bin/tickwire", "run", "--trace", *PYTHON]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, f"import resource, signal, socket{script}"], **pipes) as run:
        assert run.stdout.readline() == b"ready\n"
        run.stderr.close()
        assert run.communicate(b"\n", 60)[0] == b"alive set() set()\n"
