# SPDX-License-Identifier: MIT
"""How calls on accelerated sockets block, wake, time out and yield to signals."""

import errno
import os
import shlex
import socket
import sys
from select import EPOLLET, EPOLLIN, EPOLLONESHOT, POLLERR, POLLHUP, POLLIN, POLLOUT

import pytest

from harness import scaled, wait_until
from harness.actor import Actor
from harness.evidence import LinuxWatch, counters_of
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    datagram_socket,
    dial,
    expect,
    listen,
    pattern,
    wait_acknowledged,
)

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

ADD, DELETE, MODIFY = 1, 2, 3
SA_RESTART = 0x10000000
EPOLL_PWAIT2 = "441"
FOR_EVER = -1
SHORT_MS = 50
# A blocking call has two phases, and each has its own code.
SPIN_US = {"sleeping": "0", "spinning": "600000000"}


@pytest.fixture(params=SPIN_US)
def actor(guest, request):
    linux = LinuxWatch(guest)
    yield Actor(guest, {"TICKWIRE_SPIN_US": SPIN_US[request.param]})
    assert linux.moved() == {}


def udp_pair(actor):
    fd, port = actor.bound(socket.SOCK_DGRAM)
    peer = datagram_socket(actor.guest)
    peer.connect((GUEST, port))
    return fd, peer


def epoll_set(actor, events, *fds):
    epoll = actor.call("epoll_create")
    for fd in fds:
        actor.call("epoll_ctl", epoll, ADD, fd, events)
    return epoll


def events_of(answer):
    assert not answer.error
    return dict(zip(answer.values[::2], answer.values[1::2], strict=True))


def narrow_connection(actor):
    fd = actor.tcp()
    actor.call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    return actor.connected(fd, peer_buffer=8192)


def test_blocking_calls_wait_for_the_peer(guest, actor):
    listener, port = actor.listening()
    actor.begin("accept", listener)
    assert actor.still_blocked()
    peer = dial(guest, port)
    for fd, sender in ((actor.end(), peer), udp_pair(actor)):
        actor.begin("recv", fd, 0, 100)
        assert actor.still_blocked()
        sender.send(pattern(0, 30))
        assert actor.end() == 30

    fd, peer = narrow_connection(actor)
    actor.begin("write", fd, 0, 200_000)
    assert actor.still_blocked()
    expect(peer, 0, 200_000)
    assert actor.end() == 200_000


def test_non_blocking_calls_never_wait(guest, actor):
    listener, port = actor.listening()
    actor.call("setfl", listener, os.O_NONBLOCK)
    assert actor.error("accept", listener) == "EAGAIN"
    dial(guest, port)
    assert actor.ask("poll", FOR_EVER, POLLIN, listener).values == [POLLIN]
    assert actor.error("recv", actor.call("accept", listener, os.O_NONBLOCK), 0, 1) == "EAGAIN"
    assert actor.error("recv", udp_pair(actor)[0], 0, 1, socket.MSG_DONTWAIT) == "EAGAIN"

    fd, peer = narrow_connection(actor)
    actor.call("setfl", fd, os.O_NONBLOCK)
    taken = actor.call("write", fd, 0, 10_000_000)
    assert 0 < taken < 10_000_000
    expect(peer, 0, taken)
    assert actor.ask("select", FOR_EVER, POLLOUT, fd).values == [POLLOUT]


def test_a_non_blocking_connect_reports_its_outcome(guest, actor):
    for there, events, error in (
        (listen(guest).getsockname(), POLLOUT, 0),
        ((PEER, guest.unused_port()), POLLOUT | POLLERR | POLLHUP, errno.ECONNREFUSED),
    ):
        fd = actor.call("socket", socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        assert actor.error("connect", fd, there) == "EINPROGRESS"
        assert actor.ask("poll", FOR_EVER, POLLOUT, fd).values == [events]
        assert actor.call("getsockopt", fd, socket.SOL_SOCKET, socket.SO_ERROR) == error


@pytest.mark.parametrize("call", ["poll", "select", "epoll"])
def test_one_wait_covers_tcp_udp_and_a_pipe(guest, actor, call):
    (tcp, tcp_peer), (udp, udp_peer) = actor.connected(), udp_pair(actor)
    pipe, pipe_input = actor.ask("pipe").values
    fds = (tcp, udp, pipe)
    epoll = epoll_set(actor, EPOLLIN, *fds) if call == "epoll" else None
    writers = {
        tcp: tcp_peer.send,
        udp: udp_peer.send,
        pipe: lambda data: guest.run(f"tee /proc/{actor.process.pid}/fd/{pipe_input}", data),
    }

    def begin(ms):
        actor.begin(*(("epoll_wait", epoll, ms) if epoll else (call, ms, POLLIN, *fds)))

    def ready():
        answer = actor.answer()
        events = events_of(answer) if epoll else dict(zip(fds, answer.values, strict=True))
        found = {fd for fd, bits in events.items() if bits == POLLIN}
        assert answer.result == len(found)
        return found

    for fd, write in writers.items():
        begin(FOR_EVER)
        assert actor.still_blocked()
        write(pattern(0, 1))
        assert ready() == {fd}
        assert actor.call("read", fd, 0, 1) == 1
    begin(0)
    assert ready() == set()

    for fd, write in writers.items():
        write(pattern(0, 1))
        actor.call("poll", FOR_EVER, POLLIN, fd)
    begin(0)
    assert ready() == set(fds)


def test_epoll_is_level_edge_or_one_shot_as_asked(actor):
    fd, peer = actor.connected()
    pipe, pipe_input = actor.ask("pipe").values
    both = {fd: EPOLLIN, pipe: EPOLLIN}

    def arrive():
        peer.send(b"x")
        wait_acknowledged(peer)
        actor.call("write", pipe_input, 0, 1)

    def events():
        return events_of(actor.ask("epoll_wait", epoll, SHORT_MS))

    def change(operation, mode=0):
        for member in both:
            actor.call("epoll_ctl", epoll, operation, member, EPOLLIN | mode)

    epoll = epoll_set(actor, EPOLLIN, *both)
    assert events() == {}
    arrive()
    assert [events(), events()] == [both, both]
    change(MODIFY, EPOLLET)
    assert [events(), events()] == [both, {}]
    arrive()
    assert [events(), events()] == [both, {}]
    change(MODIFY, EPOLLONESHOT)
    assert events() == both
    arrive()
    assert events() == {}
    change(MODIFY)
    assert events() == both
    change(DELETE)
    assert events() == {}


# The parent sleeps. For each line, its child shows the arena's `attended_until`.
WATCHED_SLEEPER = """
import ctypes, os, select, socket, sys
s, events = socket.socket(type=socket.SOCK_DGRAM), select.epoll()
s.bind((sys.argv[1], int(sys.argv[2])))
events.register(s, select.EPOLLIN)
starts = [int(line.split("-")[0], 16) for line in open("/proc/self/maps")]
(arena,) = (start for start in starts if start % 2**31 == 0)
if os.fork():
    events.poll()
while sys.stdin.readline():
    print(ctypes.c_uint64.from_address(arena + 8).value, flush=True)
"""


def test_frames_for_a_stopped_sleeper_hold_off_the_keeper_only_once(guest):
    """Or a steady feed would do so for ever. An emulated cable is too uneven to show that."""
    port, feed = guest.unused_port(), datagram_socket(guest)
    command = f"tickwire run {sys.executable} -ISc {shlex.quote(WATCHED_SLEEPER)} {GUEST} {port}"
    sleeper = guest.spawn(command, env={"TICKWIRE_SPIN_US": "0"})

    def attended_until():
        sleeper.stdin.write("\n")
        return int(sleeper.readline())

    def after_datagram(number):
        feed.sendto(b"tick", (GUEST, port))
        wait_until(lambda: counters_of(guest, sleeper)["datagrams_in"] == number)
        return attended_until()

    def shown(name):
        return guest.run(f"cat /proc/{sleeper.pid}/{name}").stdout.split()

    wait_until(lambda: shown("syscall")[0] == EPOLL_PWAIT2)
    guest.run(f"kill -STOP {sleeper.pid}")
    wait_until(lambda: shown("stat")[2] == "T")
    assert 0 < after_datagram(1) == after_datagram(2)


def blocking_calls(actor, ms):
    """Calls that nothing will satisfy: those on one socket, and those on several."""
    tcp, udp, listener = actor.connected()[0], udp_pair(actor)[0], actor.listening()[0]
    epoll = epoll_set(actor, EPOLLIN, tcp)
    return (
        [("recv", tcp, 0, 1), ("recv", udp, 0, 1), ("accept", listener)],
        [("poll", ms, POLLIN, tcp), ("select", ms, POLLIN, tcp), ("epoll_wait", epoll, ms)],
    )


def test_time_outs_expire_and_never_early(actor):
    on_one, on_several = blocking_calls(actor, SHORT_MS)
    for call in on_several:
        answer = actor.ask(*call)
        assert (answer.result, answer.seconds >= SHORT_MS / 1000) == (0, True), call
    for call in on_one:
        actor.call("timeout", call[1], socket.SO_RCVTIMEO, SHORT_MS)
        answer = actor.ask(*call)
        # Linux counts these in ticks of 4 ms, of which the first may be nearly over.
        assert (answer.error, answer.seconds >= (SHORT_MS - 4) / 1000) == (errno.EAGAIN, True), call

    fd, _ = narrow_connection(actor)
    actor.call("timeout", fd, socket.SO_SNDTIMEO, SHORT_MS)
    assert 0 < actor.call("write", fd, 0, 10_000_000) < 10_000_000


def test_a_handler_interrupts_every_call(actor):
    on_one, on_several = blocking_calls(actor, FOR_EVER)
    actor.call("ticks", 0, 20)
    for call in on_one + on_several:
        assert actor.error(*call) == "EINTR", call


def test_sa_restart_resumes_only_the_calls_that_linux_resumes(guest, actor):
    _, on_several = blocking_calls(actor, FOR_EVER)
    (fd, peer), (listener, port) = actor.connected(), actor.listening()
    actor.call("ticks", SA_RESTART, 20)
    for call in on_several:
        assert actor.error(*call) == "EINTR", call

    before = actor.call("ticks", SA_RESTART, 20)
    actor.begin("recv", fd, 0, 10)
    assert actor.still_blocked()
    peer.send(pattern(0, 10))
    assert actor.end() == 10
    actor.begin("accept", listener)
    assert actor.still_blocked()
    dial(guest, port)
    assert actor.end() > listener
    assert actor.call("ticks", SA_RESTART, 20) > before

    actor.call("timeout", fd, socket.SO_RCVTIMEO, 60_000)
    assert actor.error("recv", fd, 0, 10) == "EINTR"
