# SPDX-License-Identifier: MIT
"""Processes end at random moments, often with the stack's lock held. See tests/guest/kills.c."""

import os
import random

import pytest

from harness import scaled
from harness.evidence import LinuxWatch, counters_of, wait_for_linux_port
from harness.traffic import PEER, TWO_MACHINES, dial, listen, pattern

SEED = int(os.environ.get("TICKWIRE_SEED", "1"))
LONGEST_LIFE_US = 20_000
# How a victim gets its own connection: from its own listener, a shared one, or by connecting.
KINDS = ("listen", "accept", "connect", "ate")


class Rounds:
    def __init__(self, guest):
        self.guest = guest
        self.linux = LinuxWatch(guest)
        self.opens = self._opens_by_linux()
        self.sink = listen(guest)
        self.ports = {"listen": guest.unused_port(), "accept": guest.unused_port()}
        self.received = self.resets = 0
        echo = guest.unused_port()
        guest.peer.spawn(f"socat -t 60 TCP4-LISTEN:{echo},fork,nodelay,backlog=64 PIPE")
        wait_for_linux_port(guest.peer, "tcp", echo)
        ports = (echo, self.sink.getsockname()[1], *self.ports.values())
        self.program = guest.spawn(["tickwire", "run", "kills", PEER, *map(str, ports)])

    def _opens_by_linux(self):
        tcp = self.guest.snmp()["Tcp"]
        return tcp["ActiveOpens"], tcp["PassiveOpens"]

    def play(self, kind, ending, draw):
        order = f"{kind} {ending} {draw.randrange(LONGEST_LIFE_US)} {draw.randrange(2**31)}"
        self.program.stdin.write(order + "\n")
        assert self.program.readline() == "ready"
        own = dial(self.guest, self.ports[kind]) if kind in self.ports else self.sink.accept()[0]
        data, reset = bytearray(), False
        with own:
            try:
                while more := own.recv(65536):
                    data += more
            except ConnectionResetError:
                reset = True
        least, most = map(int, self.program.readline().split())
        right = data == pattern(0, len(data))
        assert right, order
        assert len(data) <= most, order
        # The one last resort that a faultless cable leaves. It is counted, which finish() checks.
        assert kind == "ate" if reset else len(data) >= least, order
        self.resets += reset
        self.received += len(data)

    def finish(self):
        """Returns how many of the victims died holding the lock."""
        counters = counters_of(self.guest, self.program)
        self.program.finish()
        by_linux = sum(self.linux.moved().values())
        print({name: count for name, count in counters.items() if name.startswith("lock_")})
        print(f"{self.received} bytes, {counters['tcp_segments_out']} segments, {by_linux} Linux's")
        assert self.resets == counters["lock_resets"]
        assert self._opens_by_linux() == self.opens
        assert by_linux < counters["tcp_segments_out"] / 10
        return counters["lock_recoveries"]


def play_rounds(guest, endings, count):
    """Goes on beyond `count` if need be, until some deaths have been inside the lock."""
    rounds, draw = Rounds(guest), random.Random(f"{SEED} {guest.options.kernel}")
    for number in range(count):
        rounds.play(draw.choice(KINDS), endings[number % len(endings)], draw)
    for number in range(100):
        if counters_of(guest, rounds.program)["lock_recoveries"]:
            break
        rounds.play(draw.choice(KINDS), endings[number % len(endings)], draw)
    assert rounds.finish()


@pytest.mark.machines(*TWO_MACHINES)
def test_sigkill_at_random_moments(guest, machine):
    """The long run is on the machine that does not have test_churn.py's."""
    play_rounds(guest, ["kill"], scaled(12, 100 if machine == "6.1" else 1000))


@pytest.mark.machines("6.1")
def test_one_thread_ends_the_process_while_another_sends(guest):
    play_rounds(guest, ["exit", "_exit", "exec"], scaled(6, 60))
