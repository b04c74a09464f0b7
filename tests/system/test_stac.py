# SPDX-License-Identifier: MIT
"""The logic `stac-t0`, and `tickwire measure`."""

import re
import socket
import subprocess
from typing import NamedTuple

import pytest

from harness import BUILD, Guest, scaled, wait_until
from harness.evidence import stacks
from harness.traffic import PEER, listen, receive, waiting
from tickwire_vm.far_end import cable_of

IDS = 512
CYCLES = {"A": 70, "B": 14}
TIMEOUT = 600


class Record(NamedTuple):
    order: int
    index: bytes
    tick: int


def records(output: str, kind: str) -> list[Record]:
    lines = re.findall(rf"^{kind} ([0-9a-f]{{16}}) ([0-9a-f]{{16}}) (\d+)$", output, re.MULTILINE)
    assert f"Dumping {len(lines)} {kind} Packets\n" in output
    return [Record(int(o, 16), bytes.fromhex(i)[::-1], int(t)) for o, i, t in lines]


def cycles(output: str) -> set[float]:
    figures = re.findall(r"^(?:Average:|Percentile .* =) (\S+) modelled cycles", output, re.M)
    assert len(figures) == 12
    return set(map(float, figures))


def fires(index: bytes) -> bool:
    return int.from_bytes(index, "big") % 1024 == 0


def check_run(guest: Guest, peers: list[socket.socket], kind: str, count: int, more: str) -> int:
    """`peers` are the far ends of ids 0 and up. Returns the number of answers."""
    command = f"tickwire measure stac-t0 -M {kind} -c {count} --ids 0-{len(peers) - 1} {more}"
    output = guest.run(command, timeout=TIMEOUT).stdout
    sent, answers = records(output, "TX"), records(output, "RX")
    parts = [int.from_bytes(message.index, "big") * count >> 64 for message in sent]
    assert parts != sorted(parts) == list(range(count))
    firing = [(turn % len(peers), m) for turn, m in enumerate(sent) if fires(m.index)]

    for ate_id, peer in enumerate(peers):
        head = kind.encode() + b"\xff" + ate_id.to_bytes(2, "little")
        wanted = b"".join(head + message.index for to, message in firing if to == ate_id)
        assert receive(peer, len(wanted)) == wanted
        assert not waiting(peer)
    assert [(a.index, a.tick) for a in answers] == [
        (message.index, message.tick + CYCLES[kind] // 2) for _, message in firing
    ]
    assert cycles(output) == {CYCLES[kind]}
    return len(firing)


def open_every_id(guest: Guest) -> list[socket.socket]:
    """The ids connect one after another, so Linux accepts them in that order."""
    listener = listen(guest, address=cable_of(0).address)
    listener.listen(IDS)
    holder = guest.spawn(["tickwire", "run", "ate-ids", IDS, *listener.getsockname()])
    holder.expect("connected", TIMEOUT)
    return [listener.accept()[0] for _ in range(IDS)]


def check_second_pair_of_ports(guest: Guest) -> None:
    listener = listen(guest, address=cable_of(2).address)
    where = "{}:{}".format(*listener.getsockname())
    command = f"tickwire run tickwire measure stac-t0 -p tw3 -P tw2 -H -c 30 --connect {where}"
    unlooped = guest.run(f"{command} --ids 9 --timeout 1", check=False)
    assert unlooped.returncode == 1
    assert "loopback on" in unlooped.stderr
    assert receive(listener.accept()[0]) == b""

    guest.run("ethtool --set-priv-flags tw3 loopback on")
    sent = records(guest.run(f"{command} --ids 510-511").stdout, "TX")
    for first in range(2):
        stream = receive(listener.accept()[0])
        indexes = [stream[at + 4 : at + 12] for at in range(0, len(stream), 12)]
        assert indexes == [message.index for message in sent[first::2]]


def test_each_message_is_answered_on_the_connection_that_it_names(boot):
    guest = boot(logic="stac-t0", ports=4)
    guest.run("ethtool --set-priv-flags tw1 loopback on")
    closed = guest.run("tickwire measure stac-t0 -H -c 3 --timeout 1", check=False)
    assert "3 firing messages got no answer" in closed.stderr
    assert guest.card.get("trigger-refused") == 3

    peers = open_every_id(guest)
    answers = 0
    for seed, kind in enumerate("AB", start=1):
        count = scaled(2 * IDS, 10_000)
        assert check_run(guest, peers, kind, count, f"--seed {seed} --fire-all") == count
        some = check_run(guest, peers, kind, scaled(4000, 10_000), f"--seed {seed}")
        assert 0 < some < 30
        answers += count + some
    assert guest.card.get("trigger-fired") == answers
    assert guest.card.get("trigger-refused") == 3
    assert guest.card.get("logic-faults") == guest.peer.snmp()["Tcp"]["InCsumErrors"] == 0
    check_second_pair_of_ports(guest)


def test_a_crossover_does_in_place_of_a_loop(boot):
    """The peer is the guest's own Linux, behind port 3. Messages and answers both leave port 2."""
    guest = boot(logic="stac-t0", ports=4, crossover=True)
    guest.run("""set -e; ip netns add far; ip link add far0 link tw3 netns far type macvlan
        ip -n far address add 10.10.2.102/24 dev far0; ip -n far link set far0 up
        ping -c 1 -w 20 10.10.2.102""")
    peer = guest.spawn("ip netns exec far nc -v -n -l 7000")
    peer.expect("Listening", stderr=True)
    output = guest.run(
        "tickwire run tickwire measure stac-t0 -M b -H -c 50 -p tw2 -P tw2"
        " --connect 10.10.2.102:7000"
    ).stdout
    # The answer waits for the message itself: 64 bytes, their FCS, the gap and a preamble.
    assert cycles(output) == {(64 + 4 + 20) / 4}
    assert len(peer.finish().stdout_bytes) == 50 * 12


@pytest.mark.machines("6.1")
def test_trigger_is_measured_less_an_offset(guest, network):
    loop = "ethtool --set-priv-flags tw0 loopback"
    network.change(guest, f"{loop} on", f"{loop} off")
    listener = listen(guest)
    command = f"tickwire measure trigger -c 40 --connect {PEER}:{listener.getsockname()[1]}"
    assert "`tickwire run tickwire measure`" in guest.run(command, check=False).stderr

    # It waits for the FCS: 16 words, or 26, less 10 cycles.
    for options in ("", "--size 104 --offset 31.03"):
        output = guest.run(f"tickwire run {command} {options}").stdout
        assert cycles(output) == {16}
        assert "not a card's latency" in output
        with listener.accept()[0] as peer:
            assert receive(peer) == b"".join(
                n.to_bytes(8, "little") + b"\xff" * 8 for n in range(40)
            )
        wait_until(lambda: not stacks(guest))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "stac-t0 or trigger"),
        ("stac-t0 -M C", "A or B"),
        ("stac-t0 -c 0", "--count must be from 1"),
        ("stac-t0 -c", "needs a value"),
        ("stac-t0 --ids 5-4", "FIRST-LAST"),
        ("stac-t0 --ids 512", "0 to 511"),
        ("stac-t0 --seed -1", "--seed must be"),
        ("stac-t0 --size 100", "--size is for trigger"),
        ("trigger -H", "are for stac-t0"),
        ("trigger --size 63", "64 to 1518"),
        ("trigger -O nan", "nanoseconds"),
        ("trigger --connect 10.10.0.100", "must be like"),
        ("trigger --absent", "no option '--absent'"),
        ("trigger -c 5 -Zq", "no option '-Zq'"),
        ("trigger tw0", "not an option"),
    ],
)
def test_bad_options_are_explained(words, complaint):
    command = [BUILD / "bin/tickwire", "measure", *words.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert complaint in result.stderr
