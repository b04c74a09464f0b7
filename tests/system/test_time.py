# SPDX-License-Identifier: MIT
"""The PTP clock, and each kind of timestamp. Where Linux can run a case, it is run there too."""

import re
import socket
import struct
import time

import pytest

from harness import scaled, wait_until
from harness.evidence import LinuxWatch, counters_of
from harness.remote import Remote
from harness.traffic import GUEST, TWO_MACHINES, dial, receive
from harness.trigger import RECORD, Trigger

pytestmark = pytest.mark.machines(*scaled(["6.12"], TWO_MACHINES))
on_both_kernels = pytest.mark.machines("6.1-iommu", "6.12")

TIMESTAMP, TIMESTAMPNS, TIMESTAMPING = 29, 35, 37
TIMESTAMP_NEW, TIMESTAMPNS_NEW, TIMESTAMPING_NEW = 63, 64, 65
TX_HARDWARE, TX_SOFTWARE, RX_HARDWARE, RX_SOFTWARE, SOFTWARE = 1, 2, 4, 8, 16
RAW_HARDWARE, OPT_ID, TX_SCHED, TX_ACK, TSONLY, BOTH = 64, 128, 256, 512, 2048, 16384
RECEIVING = RX_HARDWARE | RX_SOFTWARE | SOFTWARE | RAW_HARDWARE
SENDING = TX_HARDWARE | TX_SOFTWARE | TX_SCHED | SOFTWARE | RAW_HARDWARE | OPT_ID | TSONLY | BOTH
SENT, SCHEDULED, ACKNOWLEDGED = 0, 1, 2
SECOND = 10**9

PRELUDE = """
    import ctypes, fcntl, struct
    libc = ctypes.CDLL(None, use_errno=True)
    ptp = os.open("/dev/" + os.listdir("/sys/class/net/tw1/device/ptp")[0], os.O_RDWR)
    card = ~ptp << 3 | 3

    def now():
        return time.time_ns(), time.clock_gettime_ns(card)

    def stamping(command, *values):
        config = ctypes.create_string_buffer(struct.pack("3i", 0, *values))
        request = struct.pack("16sP16x", b"tw1", ctypes.addressof(config))
        fcntl.ioctl(socket(AF_UNIX), command, request)
        return struct.unpack("3i", config.raw[:12])[1:]

    def adjust(modes, frequency=0, seconds=0):
        timex = ctypes.create_string_buffer(208)
        struct.pack_into("I12xq48xqq", timex, 0, modes, frequency, seconds, 0)
        if libc.clock_adjtime(card, timex) < 0:
            raise OSError(ctypes.get_errno(), "")

    def report():
        waiting = select.poll()
        waiting.register(s, 0)
        assert waiting.poll(20000)
        return s.recvmsg(2000, 512, MSG_ERRQUEUE)[1]
"""
SET, GET = 0x89B0, 0x89B1


@pytest.fixture
def launcher():
    return "tickwire run"


@pytest.fixture
def remote(guest, launcher):
    """A program for which the card stamps. Its clock is far from the system's."""
    program = Remote(guest, launcher, PRELUDE)
    program(f"time.clock_settime_ns(card, 5000 * {SECOND}); stamping({SET}, 1, 1)")
    yield program
    program(f"time.clock_settime_ns(card, time.time_ns()); stamping({SET}, 0, 0)")


def set_option(name, value):
    return f"s.setsockopt(SOL_SOCKET, {name}, {value})"


def times_in(name, data):
    """Returns the system's and the card's, in nanoseconds."""
    words = struct.unpack(f"{len(data) // 8}q", data)
    unit = 1000 if name in {TIMESTAMP, TIMESTAMP_NEW} else 1
    assert name not in {TIMESTAMPING, TIMESTAMPING_NEW} or words[2:4] == (0, 0)
    return words[0] * SECOND + words[1] * unit, len(words) > 2 and words[4] * SECOND + words[5]


def arrive(remote, peer, payload):
    """Returns both clocks from before the payload was sent, and from before it is read."""
    before = remote("now()")
    peer.send(payload)
    time.sleep(0.02)
    return before, remote("select.select([s], [], [], 20); now()")


def check_arrival(message, before, after):
    level, name, data = message
    software, hardware = times_in(name, data)
    assert level == socket.SOL_SOCKET
    assert before[0] - 1000 <= software <= after[0]
    if name in {TIMESTAMPING, TIMESTAMPING_NEW}:
        assert before[1] <= hardware <= after[1]


def read_reports(remote, count):
    """Returns each as its id, its kind, whether the card made it, and its time."""
    reports = []
    for _ in range(count):
        (_, name, stamps), (_, _, error) = remote("report()")
        _, origin, kind, number = struct.unpack_from("IB3xII", error)
        software, hardware = times_in(name, stamps)
        assert origin == 4 and bool(software) != bool(hardware)
        reports.append((number, kind, bool(hardware), software or hardware))
    assert remote.error("s.recvmsg(0, 512, MSG_ERRQUEUE)") == "EAGAIN"
    return reports


def check_departure(remote, code, number, kinds):
    before = remote(f"before = now(); {code}; before")
    reports, after = read_reports(remote, len(kinds)), remote("now()")
    assert [report[:3] for report in reports] == [(number, *kind) for kind in kinds]
    for _, _, by_card, when in reports:
        assert before[by_card] <= when <= after[by_card]


def test_ethtool_names_the_clock_and_what_it_stamps(guest):
    shown = guest.run("ethtool -T tw1").stdout
    for word in "hardware-transmit", "hardware-receive", "hardware-raw-clock", "software-transmit":
        assert word in shown
    index = re.search(r"PTP Hardware Clock: (\d+)", shown)[1]
    assert guest.run(f"cat /sys/class/ptp/ptp{index}/clock_name").stdout == "tickwire\n"
    assert guest.run("ethtool -T tw0").stdout == shown.replace("tw1", "tw0")


def test_the_clock_is_set_stepped_and_trimmed_and_stamps_are_turned_on(remote):
    assert 5000 <= remote("now()")[1] / SECOND < 5010
    for step, wanted in (86400, 91400), (-90000, 1400):
        remote(f"adjust(0x2100, seconds={step})")
        assert wanted <= remote("now()")[1] / SECOND < wanted + 10
    assert remote.error("adjust(0x2100, seconds=-90000)") in {"ERANGE", "EINVAL"}

    remote("""
        def offset():
            readings = [(time.monotonic_ns(), now()[1], time.monotonic_ns()) for _ in range(30)]
            first, clock, last = min(readings, key=lambda three: three[2] - three[0])
            return clock - (first + last) // 2, first

        def drift(ppm):
            adjust(2, ppm << 16)
            start = offset()
            time.sleep(0.5)
            end = offset()
            return 1e6 * (end[0] - start[0]) / (end[1] - start[1])
    """)
    wait_until(lambda: 3300 < remote("drift(1900) - drift(-1900)") < 4300)
    assert remote.error("adjust(2, 2000 << 16)") == "ERANGE"
    remote("adjust(2, 0)")

    assert remote(f"stamping({SET}, 1, 12)") == remote(f"stamping({GET}, 0, 0)") == (1, 1)
    assert remote.error(f"stamping({SET}, 2, 0)") == "ERANGE"
    assert remote(f"stamping({SET}, 0, 0)") == remote(f"stamping({GET}, 1, 1)") == (0, 0)


@on_both_kernels
@pytest.mark.parametrize("launcher", ["tickwire run", ""], ids=["tickwire", "linux"])
def test_arrivals_are_stamped(guest, remote, launcher):
    linux = LinuxWatch(guest)
    plain = [(name, 1) for name in (TIMESTAMP, TIMESTAMPNS, TIMESTAMP_NEW, TIMESTAMPNS_NEW)]
    # Linux turns its stamping on a moment after the first socket asks.
    remote(f"s = keep = socket(); {set_option(TIMESTAMP, 1)}; time.sleep(0.2)")
    for open_socket in remote.connect, remote.bind:
        peer = open_socket()
        for name, value in *plain, (TIMESTAMPING, RECEIVING), (TIMESTAMPING_NEW, RECEIVING):
            remote(set_option(name, value))
            times = arrive(remote, peer, b"tick")
            peeked, read = remote("s.recvmsg(9, 256, MSG_PEEK), s.recvmsg(9, 256)")
            assert peeked == read
            assert (read[0], [message[1] for message in read[1]], read[2]) == (b"tick", [name], 0)
            check_arrival(read[1][0], *times)
            remote(set_option(name, 0))

        remote(set_option(TIMESTAMPNS, 1) + ";" + set_option(TIMESTAMPING, RECEIVING))
        for room, lengths in (0, []), (24, [8]), (40, [16]), (60, [16, 12]), (96, [16, 48]):
            peer.send(b"x")
            _, messages, flags, _ = remote(f"s.recvmsg(9, {room})")
            assert [len(message[2]) for message in messages] == lengths
            assert flags == (0 if room == 96 else socket.MSG_CTRUNC)

        remote(f"stamping({SET}, 0, 0)")
        peer.send(b"x")
        software, hardware = times_in(*remote("s.recvmsg(9, 256)")[1][1][1:])
        assert software and not hardware
        remote(f"stamping({SET}, 1, 1); held = s")
    assert (linux.moved() == {}) == bool(launcher)


def test_a_read_has_the_stamp_of_its_last_byte(guest, remote):
    linux, port = LinuxWatch(guest), guest.unused_port()
    remote(
        f"s = socket(); {set_option(TIMESTAMPING, RECEIVING)}; s.bind({GUEST, port}); s.listen()"
    )
    peer = dial(guest, port)
    remote("listener = s; s = socket(fileno=s._accept()[0])")
    times = [arrive(remote, peer, b"%d" % i * 10) for i in range(4)]
    for length, piece in (5, 0), (5, 0), (11, 2):
        check_arrival(remote(f"s.recvmsg({length}, 256)")[1][0], *times[piece])
    # With a low-water mark the module serves the read.
    remote("s.setsockopt(SOL_SOCKET, SO_RCVLOWAT, 2)")
    for length, piece in (9, 2), (10, 3):
        check_arrival(remote(f"s.recvmsg({length}, 256)")[1][0], *times[piece])

    # More segments than there are stamps: the oldest keep theirs, and the rest get a later one.
    first = arrive(remote, peer, b"first")
    for _ in range(100):
        peer.send(b"x")
        time.sleep(0.001)
    last = arrive(remote, peer, b"last")
    check_arrival(remote("s.recvmsg(5, 256)")[1][0], *first)
    check_arrival(remote("s.recvmsg(104, 256, MSG_WAITALL)")[1][0], *last)

    remote(set_option(TIMESTAMPING, 0))
    arrive(remote, peer, b"unstamped")
    assert remote(f"{set_option(TIMESTAMPING, RECEIVING)}; s.recvmsg(9, 256)[:2]") == (
        b"unstamped",
        [],
    )
    assert linux.moved() == {}


def test_datagrams_keep_their_own_stamps(guest, remote):
    linux = LinuxWatch(guest)
    peer = remote.bind()
    arrive(remote, peer, b"early")
    before = remote(f"{set_option(TIMESTAMPNS, 1)}; now()")
    times = [arrive(remote, peer, b"%d" % i) for i in range(3)]
    check_arrival(remote("s.recvmsg(9, 256)")[1][0], before, remote("now()"))
    # MSG_TRUNC sends the read to the module.
    for i, flags in enumerate([0, int(socket.MSG_TRUNC), 0]):
        data, messages, _, _ = remote(f"s.recvmsg(9, 256, {flags})")
        assert data == b"%d" % i
        check_arrival(messages[0], *times[i])
    assert linux.moved() == {}

    # SIOCGSTAMPNS asks about the last datagram, which Linux then has to receive.
    remote(f"{set_option(TIMESTAMPNS, 0)}; last = lambda: fcntl.ioctl(s, 0x8907, bytes(16))")
    remote.error("last()")
    times = arrive(remote, peer, b"x")
    check_arrival((socket.SOL_SOCKET, TIMESTAMPNS, remote("s.recv(9); last()")), *times)


@on_both_kernels
@pytest.mark.parametrize("launcher", ["tickwire run", ""], ids=["tickwire", "linux"])
def test_departures_are_stamped(guest, remote, launcher):
    linux = LinuxWatch(guest)
    leaving = [(SCHEDULED, False), (SENT, False), (SENT, True)]
    peer = remote.bind(set_option(TIMESTAMPING, SENDING))
    for number in range(3):
        check_departure(remote, "s.send(b'order')", number, leaving)
        assert peer.recv(9) == b"order"
    remote(set_option(TIMESTAMPING, SENDING & ~BOTH & ~TX_SCHED))
    check_departure(remote, "s.send(b'order')", 3, [(SENT, True)])
    remote(f"stamping({SET}, 0, 0)")
    check_departure(remote, "s.send(b'order')", 4, [(SENT, False)])

    remote(f"stamping({SET}, 1, 1)")
    peer = remote.connect("s.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)")
    remote("s.send(b'before')")
    peer.sendall(receive(peer, 6))
    remote(f"s.recv(9); {set_option(TIMESTAMPING, SENDING | TX_ACK)}")
    written = 0
    for length in 1, 100, *([5000] if launcher else []):
        written += length
        kinds = [*leaving, (ACKNOWLEDGED, False)]
        check_departure(remote, f"s.send(bytes({length}))", written - 1, kinds)
    assert receive(peer, written) == bytes(written)
    assert (linux.moved() == {}) == bool(launcher)


@pytest.mark.parametrize("set_up", ["", "s.setsockopt(0x200, 3, 0)"], ids=["plain", "ate"])
def test_a_write_that_times_out_is_reported(remote, set_up):
    peer = remote.connect(set_up)
    remote(set_option(TIMESTAMPING, TX_SOFTWARE | TX_ACK | SOFTWARE | OPT_ID | TSONLY))
    remote("s.setsockopt(SOL_SOCKET, SO_SNDBUF, 20000)")
    remote("s.setsockopt(SOL_SOCKET, SO_SNDTIMEO, struct.pack('2q', 0, 200000))")
    written = remote("s.send(bytes(1 << 23))")
    assert len(receive(peer, written)) == written < 1 << 23
    reports = [report[:2] for report in read_reports(remote, 2)]
    assert reports == [(written - 1, SENT), (written - 1, ACKNOWLEDGED)]


def test_unread_reports_leave_a_socket_accelerated_and_wake_epoll(guest, remote):
    linux = LinuxWatch(guest)
    peer = remote.bind(set_option(TIMESTAMPING, TX_SOFTWARE | SOFTWARE | OPT_ID | TSONLY))
    remote("events = select.epoll(); events.register(s, select.EPOLLET)")
    for _ in range(3):
        assert remote("s.send(b'order'); [kind for _, kind in events.poll(20)]") == [8]
        peer.send(peer.recv(9))
        assert remote("s.recv(9)") == b"order"
    assert [report[0] for report in read_reports(remote, 3)] == [0, 1, 2]
    assert linux.moved() == {}


def test_the_engine_stamps_the_programs_writes_only(guest, remote):
    linux, trigger = LinuxWatch(guest), Trigger(guest)
    peer = remote.connect("s.setsockopt(0x200, 3, 0)")
    remote(set_option(TIMESTAMPING, SENDING | TX_ACK))
    kinds = [(SCHEDULED, False), (SENT, False), (SENT, True), (ACKNOWLEDGED, False)]
    written = 0
    for length in 10, 3000:
        order = trigger.fire()
        written += length
        check_departure(remote, f"s.send(bytes({length}))", written - 1, kinds)
        assert receive(peer, RECORD + length) == order + bytes(length)
    assert counters_of(guest, remote.process)["stamps_missed"] == 0
    assert linux.moved() == {}


def test_the_example_prints_both_times(guest):
    peer = guest.peer.socket(type=socket.SOCK_DGRAM)
    port = guest.unused_port()
    guest.peer.run(f"ping -c 1 {GUEST}")
    linux, program = LinuxWatch(guest), guest.spawn(f"tickwire run timestamps tw1 {port}")
    program.expect("listening")
    peer.sendto(b"tick", (GUEST, port))
    assert peer.recv(9) == b"tick"
    came, left = program.expect(r"came at ([\d.]+).* left at ([\d.]+)").groups()
    assert 0 < float(left) - float(came) < 10
    assert linux.moved() == {}
