# SPDX-License-Identifier: MIT
"""The offload against a target that sends what nvmet never does.

A connection takes a second or two, so each test takes one through several scenes.
"""

import itertools
import queue
import random
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from harness import TIMEOUT, packets, relay, scaled, traffic, wait_until
from harness.traffic import TWO_MACHINES
from harness.wire import Tap
from tickwire_nvme import initiator, pdu
from tickwire_nvme.target import Target

pytestmark = pytest.mark.machines(*TWO_MACHINES)

DISK = random.Random(0).randbytes(4 << 20)
# As guarded-reads fills it.
MARGIN = b"\xa5" * 512
# Linux would merge reads that touch.
SPACING = 128 << 10
DIGESTS = {"both": initiator.DIGESTS, "none": "", "header": "-g", "data": "-G"}


class Host:
    """Has the guest read, and hands the commands to the test for their answers."""

    def __init__(self, guest, target, path):
        self._guest = guest
        self._commands = queue.SimpleQueue()
        self._offsets = itertools.cycle(range(0, len(DISK), SPACING))
        target.script = self._commands.put
        self.reader = guest.spawn(["guarded-reads", path])
        self._counters = self._read_counters()

    def begin(self, *lengths):
        wanted = [(next(self._offsets), length) for length in lengths]
        self.reader.stdin.write(" ".join(f"{at} {length}" for at, length in wanted) + "\n")
        reads = {read.offset: read for read in (self.next_command() for _ in wanted)}
        return [reads[offset] for offset, _ in wanted]

    def next_command(self):
        return self._commands.get(timeout=TIMEOUT)

    def expect(self, *contents):
        """The reads end with these contents, and with the memory around them as it was."""
        for data in contents:
            result, memory = self.reader.readline().split()
            assert int(result) == len(data)
            pairs = zip(bytes.fromhex(memory), MARGIN + data + MARGIN, strict=True)
            wrong = [at for at, (got, due) in enumerate(pairs, -len(MARGIN)) if got != due]
            assert not wrong, f"{len(wrong)} wrong bytes, from {wrong[0]} to {wrong[-1]}"
        assert self._commands.empty()

    def finish(self, read, *pieces):
        read.queue.send(*pieces)
        self.expect(read.data)

    def read_plainly(self, length):
        (read,) = self.begin(length)
        self.finish(read, whole(read))

    def peek(self):
        """How far the counters have moved since the last call of `moved`."""
        return {name: value - self._counters[name] for name, value in self._read_counters().items()}

    def moved(self):
        """The same, once no read is in flight."""
        moved = self.peek()
        self._counters = {name: value + moved[name] for name, value in self._counters.items()}
        assert moved["setup"] == moved["teardown"]
        return moved

    def _read_counters(self):
        return initiator.counters(self._guest.run(initiator.COUNTERS).stdout)


@contextmanager
def connected(guest, options, address=traffic.PEER):
    """After a failure the next test gets a fresh guest, so only success is tidied up."""
    with closing(Target(traffic.listen(guest, address=address), DISK)) as target:
        script = initiator.connect(target, f"{options} --reconnect-delay=1", attached=True)
        path = guest.run(f"{initiator.set_flag(True)} || exit\n{script}").stdout.strip()
        host = Host(guest, target, path)
        yield host
        host.reader.finish()
        undo = (initiator.disconnect(target), initiator.set_flag(False), initiator.COUNTERS)
        left = initiator.counters(guest.run(" && ".join(undo)).stdout)
        assert left["sk_add"] == left["sk_del"]


def whole(read):
    return read.part(0, len(read.data)) + read.response()


def parts(read, sizes, last_flags=0):
    """The read's data as PDUs of these sizes, over and over."""
    edges = itertools.accumulate(itertools.cycle(sizes), initial=0)
    starts = list(itertools.takewhile(lambda at: at < len(read.data), edges))
    last = read.part(starts[-1], len(read.data), last_flags)
    return [*itertools.starmap(read.part, itertools.pairwise(starts)), last]


def cut(stream, *places):
    return [stream[a:b] for a, b in itertools.pairwise([0, *places, len(stream)]) if a < b]


def flipped(stream, at):
    changed = bytearray(stream)
    changed[at] ^= 1
    return bytes(changed)


def assert_counts(moved, **expected):
    assert {name: moved[name] for name in expected} == expected, str(moved)


def assert_offloaded(moved, length, digests):
    assert_counts(moved, bytes=length, hashed_bytes=0, digests_card=digests, digests_software=0)
    assert_counts(moved, skipped_bytes=length, copied_bytes=0)
    assert_counts(moved, resync=0, out_of_bounds=0, digests_wrong=0, digests_bad=0)


def odd_pdus(host, digested):
    (read,) = host.begin(32768)
    pdus = parts(read, [4097, 333, 1449, 8191, 511])
    host.finish(read, b"".join(pdus) + read.response())
    assert_offloaded(host.moved(), 32768, digested * len(pdus))


def tiny_pdus(host, digested):
    """A frame holds more PDUs than the card can report, so the host copies some."""
    (read,) = host.begin(2048)
    pdus = parts(read, [1, 2, 3, 17, 40])
    host.finish(read, b"".join(pdus) + read.response())
    moved = host.moved()
    assert 0 < moved["skipped_bytes"] <= moved["bytes"] < 2048
    assert moved["skipped_bytes"] + moved["copied_bytes"] == 2048
    assert_counts(moved, digests_card=digested * len(pdus), resync=0, out_of_bounds=0)


def interleaved_commands(host, digested):
    chance, length, count = random.Random(1), 0, 0
    for _ in range(scaled(1, 50)):
        reads = host.begin(512, 4096, 5120, 8192, 12800, 16384)
        waiting = [[*parts(r, [chance.randrange(300, 3000)]), r.response()] for r in reads]
        turns = [pdus for pdus in waiting for _ in pdus]
        chance.shuffle(turns)
        reads[0].queue.send(b"".join(pdus.pop(0) for pdus in turns))
        host.expect(*(read.data for read in reads))
        length += sum(len(read.data) for read in reads)
        count += len(turns) - len(reads)
    assert_offloaded(host.moved(), length, digested * count)


def splits_at_every_offset(host, digested, tap):
    """One read for each offset in its header, in its digest, and in the response."""
    reads = host.begin(*[512] * 32)
    form, lengths = reads[0].queue.format, []
    for at, read in enumerate(reads, 1):
        stream = whole(read)
        pieces = cut(stream, min(at, form.header_bytes), len(stream) - at)
        read.queue.send(*pieces)
        lengths += map(len, pieces)
    host.expect(*(read.data for read in reads))
    sent = [s for s in tap.segments() if s.source[0] == traffic.PEER]
    assert not Counter(lengths) - Counter(len(segment.payload) for segment in sent)

    (read,) = host.begin(512)
    stream = whole(read)
    edges = [*range(1, form.header_bytes + 3), *range(form.header_bytes + 510, len(stream))]
    host.finish(read, *cut(stream, *edges))
    assert_offloaded(host.moved(), 33 * 512, digested * 33)


def success_flag(host, digested):
    """No response follows, so the last byte of the data or of its digest ends the command."""
    reads = host.begin(512, 8192, 4096)
    pdus = [part for read in reads for part in parts(read, [3000], pdu.SUCCESS)]
    reads[0].queue.send(b"".join(pdus))
    host.expect(*(read.data for read in reads))
    moved = host.moved()
    assert_offloaded(moved, 12800, digested * len(pdus))
    assert_counts(moved, teardown=3)


def wrong_offsets(host):
    """Linux appends whatever a PDU's offset says, so the data must still come out right."""
    cases = [
        [4096, 6144],  # both past the end
        [0, 2049],  # over it by a byte
        [2**32 - 512, 1536],  # just before the start, with an end that wraps
        [0, 2**32 - 2048],  # with an end that wraps to 0
        [2048, 0],  # inside, but out of order
        [0, 0],  # inside, but over what has been placed
    ]
    reads = host.begin(*[4096] * len(cases))
    for read, offsets in zip(reads, cases, strict=True):
        halves = zip(offsets, cut(read.data, 2048), [0, pdu.LAST], strict=True)
        pdus = [read.queue.format.data(read.command.id, *half) for half in halves]
        read.queue.send(b"".join(pdus) + read.response())
    host.expect(*(read.data for read in reads))
    # Only the three first halves at offset 0 may be placed.
    moved = host.moved()
    assert_counts(moved, bytes=3 * 2048, skipped_bytes=3 * 2048, copied_bytes=9 * 2048)
    assert_counts(moved, out_of_bounds=5, resync=0)


@pytest.mark.parametrize("digests", scaled(["both", "none"], list(DIGESTS)))
def test_reads_of_any_shape(guest, digests):
    digested = digests in ("both", "data")
    with connected(guest, f"{DIGESTS[digests]} --disable-sqflow") as host:
        odd_pdus(host, digested)
        tiny_pdus(host, digested)
        wrong_offsets(host)
        interleaved_commands(host, digested)
        splits_at_every_offset(host, digested, Tap(guest))
        success_flag(host, digested)


def wrong_data_digests(host):
    """A bit is wrong in the data or in each byte of the digest, which two segments share."""
    for at in (-3000, -4, -3, -2, -1):
        (read,) = host.begin(8192)
        bad = flipped(read.part(0, 4096), at)
        read.queue.send(bad[:-2], bad[-2:] + read.part(4096, 8192) + read.response())
        again = host.next_command()
        assert again.offset == read.offset
        host.finish(again, whole(again))
    assert_counts(host.moved(), digests_wrong=5, digests_bad=5, bytes=5 * 8192, resync=0)


def answer_after_reconnecting(host, read, stream):
    read.queue.send(stream)
    again = host.next_command()
    assert again.queue is not read.queue
    host.finish(again, whole(again))
    moved = host.moved()
    assert_counts(moved, bytes=0, sk_del=1, sk_add=1)
    return moved


def wrong_header_digest(host):
    (read,) = host.begin(4096)
    answer_after_reconnecting(host, read, flipped(whole(read), 24))


def too_much_data(host):
    (read,) = host.begin(4096)
    stream = read.queue.format.data(read.command.id, 0, bytes(4096 + 256), pdu.LAST)
    assert answer_after_reconnecting(host, read, stream)["out_of_bounds"] == 1


def test_a_bad_pdu_costs_only_a_retry(guest):
    with connected(guest, DIGESTS["both"]) as host:
        for scene in (wrong_data_digests, wrong_header_digest, too_much_data):
            scene(host)
            host.read_plainly(8192)
            assert_offloaded(host.moved(), 8192, 1)


class Hole:
    """A relay's rule. It loses the segment `lost` until the segment `last` has gone by."""

    def __init__(self, lost, last):
        self._lost, self._last = lost, last
        self._open = True
        self.losses = 0

    def __call__(self, frame):
        payload = segment.payload if (segment := packets.segment_in(frame)) else b""
        if self._open and payload == self._lost:
            self.losses += 1
            return None
        self._open &= payload != self._last
        return frame


def send_with_hole(cable, read, pieces, lost):
    """There are few pieces, so that the congestion window lets all go before the repair."""
    cable.inward = hole = Hole(pieces[lost], pieces[-1])
    read.queue.send(*pieces)
    return hole


def hole_in_data(host, cable):
    (read,) = host.begin(4096)
    hole = send_with_hole(cable, read, cut(whole(read), 1400, 2400, 3400), lost=1)
    host.expect(read.data)
    assert hole.losses
    moved, hashed = host.moved(), 4096 if read.queue.format.trailer_bytes else 0
    assert_counts(moved, bytes=3096, skipped_bytes=3096, copied_bytes=1000, resync=0)
    assert_counts(moved, hashed_bytes=hashed, digests_card=0)


def data_that_looks_like_headers(host, cable):
    """The real header is lost. The false ones name the command, and follow on from each other.

    A card that believed them would put their data at the start of the buffer. The second is long,
    so nothing but the host's answer can show the card that it is astray.
    """
    (read,) = host.begin(8192)
    form, command = read.queue.format, read.command.id
    false = form.data(command, 0, b"false" * 60) + form.data_header(command, 300, 7000)
    first = (read.data[:200] + false).ljust(1400, b"?")
    stream = form.data(command, 0, first) + read.part(1400, 2400)
    hole = send_with_hole(cable, read, cut(stream, 100, 1400), lost=0)
    wait_until(lambda: host.peek()["resync_refused"])
    assert hole.losses
    assert_counts(host.peek(), resync=1, resync_refused=1, resync_confirmed=0)

    read.queue.send(read.part(2400, 8192) + read.response())
    host.expect(first + read.data[1400:])
    assert_counts(host.moved(), bytes=0, copied_bytes=8192, resync_refused=1, resync_confirmed=1)


@pytest.mark.parametrize("digests", scaled(["both"], ["both", "none"]))
def test_the_offload_recovers_from_holes(guest, network, digests):
    cable = network.relay()
    with connected(guest, DIGESTS[digests], relay.PEER) as host:
        for scene in (data_that_looks_like_headers, hole_in_data):
            scene(host, cable)
            host.read_plainly(8192)
            assert_offloaded(host.moved(), 8192, digests == "both")
