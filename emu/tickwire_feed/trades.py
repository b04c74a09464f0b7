# SPDX-License-Identifier: MIT
"""Trades in template 3201 of examples/shanghai.xml, as FAST in STEP frames."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

TEMPLATE = 3201
SECURITIES = ("600000", "600036", "601398", "60000")
STOP = 0x80


@dataclass(frozen=True)
class Trade:
    number: int
    security: str
    price: int
    quantity: int


def random_trades(chance: random.Random, first: int, count: int) -> list[Trade]:
    return [
        Trade(n, chance.choice(SECURITIES), chance.randint(995, 1030) * 10, chance.randint(1, 9000))
        for n in range(first, first + count)
    ]


def _stopped(groups: Sequence[int]) -> bytes:
    return bytes([*groups[:-1], groups[-1] | STOP])


def _integer(value: int, sign_bits: int = 1) -> bytes:
    """For a value that is not negative."""
    count = max(1, (value.bit_length() + sign_bits + 6) // 7)
    return _stopped([value >> 7 * at & 0x7F for at in reversed(range(count))])


def _message(trade: Trade, before: Trade | None) -> bytes:
    """A field is None where its operator gives the value. An optional number is sent plus one."""
    same_security = before and before.security == trade.security
    fields = [
        None if before else _integer(TEMPLATE, sign_bits=0),
        None,
        None if before and before.number + 1 == trade.number else _integer(trade.number),
        None if before else _integer(1),
        None if same_security else _stopped(trade.security.encode()),
        None if before else _integer(9300000 + 1),
        _integer(trade.price + 1),
        _integer(trade.quantity + 1),
    ]
    bits = sum(1 << 13 - at for at, field in enumerate(fields) if field)
    return _stopped([bits >> 7, bits & 0x7F]) + b"".join(filter(None, fields))


def messages(trades: Sequence[Trade]) -> bytes:
    """For a decoder whose dictionaries are clear."""
    return b"".join(map(_message, trades, [None, *trades]))


def step_frame(trades: Sequence[Trade]) -> bytes:
    data = messages(trades)
    body = b"35=UA3201\x0149=VDE\x0156=VSS\x0134=0\x0195=%d\x0196=%b\x01" % (len(data), data)
    frame = b"8=STEP.1.0.0\x019=%d\x01%b" % (len(body), body)
    return frame + b"10=%03d\x01" % (sum(frame) % 256)


def step_frames(chance: random.Random, trades: Sequence[Trade]) -> Iterator[bytes]:
    while trades:
        count = chance.randint(1, 20)
        yield step_frame(trades[:count])
        trades = trades[count:]
