#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Made-up trades for examples/shanghai.xml, to try `tickwire fast` and `tickwire mirror` on."""

import argparse
import itertools
import random
import socket
import struct
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "emu"))

from tickwire_feed import frames, trades

TRADES = trades.random_trades(random.Random(1), 1, 5)
PORTS = range(40000, 60000)
PCAP_HEADER = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)


def step() -> bytes:
    return b"".join(trades.step_frame([trade]) for trade in TRADES)


def connection(port: int) -> list[bytes]:
    return frames.stream(random.Random(1), port, step())


def pcap() -> bytes:
    records = (struct.pack("<8xII", len(f), len(f)) + f for f in connection(PORTS[0]))
    return PCAP_HEADER + b"".join(records)


def send(interface: str) -> None:
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as cable:
        cable.bind((interface, 0))
        for port in itertools.cycle(PORTS):
            for frame in connection(port):
                cable.send(frame)
            time.sleep(1)


def main() -> None:
    files = {"fast": lambda: trades.messages(TRADES), "step": step, "pcap": pcap}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_subparsers(dest="form", required=True).add_parser
    add("fast", help="write bare FAST messages")
    add("step", help="write them in STEP frames")
    add("pcap", help="write a capture of a TCP connection that carries those frames")
    sender = add("send", help="send such a connection every second, as a mirror port would")
    sender.add_argument("interface", help="a far end of emu/vm, such as peer0")
    given = parser.parse_args()
    if given.form == "send":
        try:
            send(given.interface)
        except OSError as error:
            sys.exit(f"cannot send on {given.interface}: {error}: run this under `emu/vm --peer`")
    elif sys.stdout.isatty():
        parser.error("the output is binary: send it to a file or a pipe")
    else:
        sys.stdout.buffer.write(files[given.form]())


if __name__ == "__main__":
    main()
