# SPDX-License-Identifier: MIT
"""Market data on the card: its engine beside the host, and on through to an order."""

import json
import random
import signal
import threading

import pytest

from harness import CHECKOUT, scaled, wait_until
from harness.evidence import LinuxWatch
from harness.plugin import build_plugin
from harness.traffic import PEER, TWO_MACHINES, listen, receive
from harness.wire import Sender
from tickwire_feed import frames, trades

DECODE = "--templates examples/shanghai.xml --step --json"
two_machines = pytest.mark.machines(*TWO_MACHINES)


class Port:
    """Port 0, as a switch's mirror port."""

    def __init__(self, guest):
        self._guest, self._sender = guest, Sender(guest, 0)

    def _seen(self):
        names = "card_rx_frames:", "card_rx_ignored:"
        words = self._guest.run("ethtool -S tw0").stdout.split()
        return sum(int(words[words.index(name) + 1]) for name in names)

    def send(self, mirrored, burst=800):
        """The cable's tap holds 1,000 frames."""
        wanted = self._seen()
        for at in range(0, len(mirrored), burst):
            self._sender.frames(part := mirrored[at : at + burst])
            wanted += len(part)
            wait_until(lambda wanted=wanted: self._seen() >= wanted)


def start_mirror(guest, options):
    process = guest.spawn(f"exec tickwire mirror -i tw0 {DECODE} {options}")
    process.expect("listening", stderr=True)
    return process


def lines_of(process, count):
    """Waits for so many, and returns all that there are when it has ended."""
    lines = [process.readline() for _ in range(count)]
    process.signal(signal.SIGINT)
    process.wait()
    assert process.stdout.splitlines() == lines
    return lines


def trade_in(line):
    fields = json.loads(line)["fields"]
    return trades.Trade(
        *(fields[n] for n in ("TradeIndex", "SecurityID", "TradePrice", "TradeQty"))
    )


@two_machines
def test_64_streams_give_the_same_messages_in_the_card_as_on_the_host(guest):
    chance, each = random.Random(8), scaled(100, 1500)
    made = [trades.random_trades(chance, 1 + n * each, each) for n in range(64)]
    data = [b"".join(trades.step_frames(chance, some)) for some in made]
    streams = [frames.stream(chance, 40000 + n, stream) for n, stream in enumerate(data)]
    mirrored = frames.interleaved(chance, [frames.disturbed(chance, s) for s in streams])
    assert len(mirrored) > sum(map(len, streams))
    card = start_mirror(guest, "--card --preset paper")
    host = start_mirror(guest, "--preset paper")
    Port(guest).send(mirrored, burst=scaled(800, 200))

    def by_stream(process):
        """Linux's GRO can change the order between streams, but not within one."""
        lines = lines_of(process, 64 * each)
        return sorted(lines, key=lambda line: (trade_in(line).number - 1) // each)

    from_card = by_stream(card)
    assert from_card == by_stream(host)
    assert list(map(trade_in, from_card)) == [trade for some in made for trade in some]
    assert (card.returncode, host.returncode) == (0, 0)


@two_machines
def test_the_card_takes_udp_keeps_to_its_rule_and_goes_on_after_a_gap(guest):
    chance = random.Random(9)
    made = trades.random_trades(chance, 1, 6)
    one, two, three, four, five, stray = (trades.step_frame([trade]) for trade in made)
    to = (frames.VENDOR, 40000)
    damaged = bytearray(frames.tcp(frames.EXCHANGE, to, frames.ACK, len(one), two))
    damaged[-10] ^= 1
    packets = [
        frames.udp(("192.0.2.9", 9129), to, stray),
        frames.tcp(frames.EXCHANGE, to, frames.ACK, 0, one),
        bytes(damaged),
        frames.tcp(frames.EXCHANGE, to, frames.ACK, len(one + two), three),
        frames.udp(frames.EXCHANGE, to, four + five),
    ]
    card = start_mirror(guest, f"--card --from {frames.EXCHANGE[0]} --hole-ms 300")
    watch = guest.snmp()["Ip"]["InReceives"]
    Port(guest).send([frames.LINK + packet for packet in packets])
    assert list(map(trade_in, lines_of(card, 4))) == [made[n] for n in (0, 3, 4, 2)]
    assert f"gap at offset {len(one)}, length {len(two)}" in card.stderr
    assert guest.snmp()["Ip"]["InReceives"] == watch


@two_machines
def test_a_late_reader_loses_nothing_of_more_than_a_ring(guest):
    data = random.Random(10).randbytes(scaled(2_300_000, 30_000_000))
    to = (frames.VENDOR, 40000)
    parts = [(frames.ACK, at, data[at : at + 1460]) for at in range(0, len(data), 1460)]
    parts.append((frames.FIN | frames.ACK, len(data), b""))
    reader = guest.spawn("feed-cases late")
    reader.expect("ready", stderr=True)
    Port(guest).send([frames.LINK + frames.tcp(frames.EXCHANGE, to, *part) for part in parts])
    assert reader.finish().stdout_bytes == data


@two_machines
def test_a_flush_gives_up_on_holes_and_the_channel_goes_on(guest):
    reader, port = guest.spawn("feed-cases flush"), Port(guest)
    reader.expect("ready", stderr=True)
    parts = (frames.SYN | frames.ACK, -1), (frames.ACK, 0, b"before"), (frames.ACK, 9, b"after")
    for to in (frames.VENDOR, 40000), (frames.VENDOR, 40001):
        port.send([frames.LINK + frames.tcp(frames.EXCHANGE, to, *part) for part in parts])
        reader.stdin.write("\n")
        assert reader.readline().strip() == "before [3] after closed"
    reader.finish()


@two_machines
def test_subscriptions_are_checked_and_given_back(guest):
    assert guest.run("feed-cases guards").stderr == ""


def test_logic_has_both_directions_of_an_accelerated_connection(boot, tmp_path):
    guest = boot(logic=build_plugin(CHECKOUT / "examples/logic/shout.c", tmp_path))
    watch, listener = LinuxWatch(guest), listen(guest)
    program = guest.spawn(f"tickwire run feed-cases follow {PEER} {listener.getsockname()[1]}")
    connection, _ = listener.accept()
    program.expect("ready", stderr=True)
    # The engine joins at the first byte that it sees, so that one must not be lost.
    connection.sendall(b"hello")
    assert receive(connection, 5) == b"HELLO"
    for fault in "loss", "reorder", "duplicate":
        guest.card.set(fault, "0.02")
    text = random.Random(11).randbytes(scaled(50_000, 1_000_000)).hex().encode()
    sending = threading.Thread(target=connection.sendall, args=(text,))
    sending.start()
    assert receive(connection, len(text)) == text.upper()
    sending.join()
    guest.card.restore()
    connection.close()
    assert int(program.finish().stdout) == 5 + len(text)
    assert guest.card.get("cable-lost") and guest.card.get("cable-reordered")
    assert guest.card.get("logic-faults") == guest.card.get("logic-past-window") == 0
    assert not watch.carried()
