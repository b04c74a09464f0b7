# SPDX-License-Identifier: MIT
"""`make demo-feed`: the card decodes a mirrored feed, and sends an order for each cheap trade.

Everything shown is checked, and anything amiss ends the run with status 1.
"""

import random
import socket
import sys
from contextlib import ExitStack

import demo
from demo import EXCHANGE, FEED, PORT, TIMEOUT, eventually, receive, require, show, step
from tickwire_feed import frames, trades
from tickwire_feed.trades import Trade
from tickwire_vm.agent import Job
from tickwire_vm.host import BUILD, CHECKOUT
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

SECURITY, PRICE, QUANTITY = "600000", 10_000, 100
STREAMS, TRADES_EACH = 4, 1000
AGAIN = 20
SHOWN = 3


def order_for(trade: Trade) -> bytes:
    return f"BUY {QUANTITY} {SECURITY} @ {trade.price} #{trade.number}\n".encode()


def make_feed() -> tuple[list[bytes], list[Trade]]:
    """Returns the frames, and the trades that meet the rule."""
    chance = random.Random(1)
    streams, wanted = [], []
    for number in range(STREAMS):
        made = trades.random_trades(chance, 1 + number * TRADES_EACH, TRADES_EACH)
        data = b"".join(trades.step_frames(chance, made))
        streams.append(frames.disturbed(chance, frames.stream(chance, 40000 + number, data)))
        wanted += [trade for trade in made if trade.security == SECURITY and trade.price <= PRICE]
    again = frames.udp(frames.EXCHANGE, (frames.VENDOR, 40000), trades.step_frame(wanted[:AGAIN]))
    mirrored = frames.interleaved(chance, streams)
    mirrored.insert(len(mirrored) // 2, frames.LINK + again)
    return mirrored, wanted


class Demo(demo.Demo):
    def __init__(self, machine: Machine, sockets: ExitStack) -> None:
        super().__init__(machine, sockets)
        self.said = bytearray()

    def set_rule(self) -> tuple[Job, socket.socket]:
        step(f"A program sets the rule: buy {QUANTITY} of {SECURITY} at {PRICE / 1000:.3f} or less")
        listener = self.listen()
        arguments = f"examples/shanghai.xml {EXCHANGE.address} {PORT} {SECURITY} {PRICE} {QUANTITY}"
        show(f"guest$ tickwire run feed-order {arguments}")
        program = self.machine.agent.spawn(
            ["tickwire", "run", BUILD / "examples/feed-order", *arguments.split()],
            CHECKOUT,
            lambda _, data: self.said.extend(data),
        )
        eventually(lambda: b"\n" in self.said, "feed-order says nothing")
        require(self.said == b"the rule is set\n", self.said.decode(errors="replace"))
        self.said.clear()
        step("The program is stopped, so that it can have no part in what follows")
        show("guest$ pkill -STOP -x feed-order")
        self.output_of("pkill", "-STOP", "-x", "feed-order")
        return program, self.accept(listener)

    def trade(self, connection: socket.socket) -> int:
        mirrored, wanted = make_feed()
        step("Port 0 sees other hosts' TCP connections, as from a switch's mirror port")
        show(
            f"{STREAMS} streams with {STREAMS * TRADES_EACH:,} trades as FAST in STEP frames, in "
            f"{len(mirrored)} Ethernet frames,\nsome late and some repeated. "
            f"{len(wanted)} trades meet the rule, and {AGAIN} of those also come by UDP."
        )
        cable = self.peer_socket(socket.AF_PACKET, socket.SOCK_RAW)
        for frame in mirrored:
            cable.sendto(frame, (FEED.interface, 0))
        step("The card rebuilds and decodes them, and Linux at the far end of port 1 reads")
        expected = sorted(map(order_for, wanted))
        orders = receive(connection, sum(map(len, expected))).splitlines(keepends=True)
        show(b"".join(orders[:SHOWN]).decode() + f"... and {len(orders) - SHOWN} more")
        require(sorted(orders) == expected, "each of those trades should give exactly one order")
        return len(orders)

    def finish(self, program: Job, connection: socket.socket, orders: int) -> None:
        step("The program goes on, and reports the card's counters")
        self.output_of("pkill", "-CONT", "-x", "feed-order")
        program.close_input(TIMEOUT)
        require(connection.recv(1) == b"", "the peer got an order that no trade called for")
        require(program.wait(TIMEOUT) == 0, "feed-order failed")
        show(self.said.decode())
        report = f"{STREAMS * TRADES_EACH + AGAIN} messages, 0 gaps, {orders} orders, 0 refused\n"
        require(self.said.decode() == report, f"it should have said: {report}")


def main_job() -> None:
    step("Booting a guest that has the emulated card, with the logic `price-rule` in it")
    with Machine(Options(logic="price-rule"), None) as machine, ExitStack() as sockets:
        machine.start()
        machine.wait_booted(demo.BOOT_TIMEOUT)
        run = Demo(machine, sockets)
        program, connection = run.set_rule()
        orders = run.trade(connection)
        run.evidence(orders)
        run.finish(program, connection, orders)
        demo.require_quiet_kernel(machine)


if __name__ == "__main__":
    sys.exit(demo.conclude("demo-feed", main_job, "The card is emulated. See docs/feed.md."))
