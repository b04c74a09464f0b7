# SPDX-License-Identifier: MIT
"""`make demo`: logic in the emulated card sends a TCP order, and an ordinary Linux peer takes it.

Everything shown is checked, and anything amiss ends the run with status 1.
"""

import json
import socket
import sys
import textwrap
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from tickwire_bench import probe, turnaround
from tickwire_bench.report import COLUMNS, format_table
from tickwire_vm.agent import Job
from tickwire_vm.far_end import CABLES
from tickwire_vm.host import BUILD, CHECKOUT, VmError
from tickwire_vm.machine import Machine
from tickwire_vm.options import Options

FEED, EXCHANGE = CABLES
PORT = 7000
GREETING = b"LOGON from host\n"
ORDER = b"BUY 100 @ 42.17\n"
LOCAL_ETHERTYPE = b"\x88\xb5"
TRIGGER = b"\xff" * 6 + bytes.fromhex(FEED.mac.replace(":", "")) + LOCAL_ETHERTYPE + ORDER
TIMEOUT = 60
BOOT_TIMEOUT = 300


def step(title: str) -> None:
    print(f"\n== {title}", flush=True)


def show(text: str) -> None:
    print(textwrap.indent(text.rstrip(), "   "), flush=True)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise VmError(complaint)


def eventually(condition: Callable[[], object], complaint: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        require(time.monotonic() < deadline, complaint)
        time.sleep(0.05)


def output_of(machine: Machine, *command: str) -> str:
    output = bytearray()
    job = machine.agent.spawn(command, CHECKOUT, lambda _, data: output.extend(data))
    status = job.wait(TIMEOUT)
    require(not status, f"{' '.join(command)} failed: {output.decode(errors='replace')}")
    return output.decode(errors="replace")


def require_quiet_kernel(machine: Machine) -> None:
    machine.sweep(TIMEOUT)
    trouble = machine.console.take_trouble()
    require(not trouble, f"the guest's kernel complained:\n{trouble}")


def hex_dump(data: bytes) -> str:
    lines = []
    for offset in range(0, len(data), 16):
        row = data[offset : offset + 16]
        text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        lines.append(f"{offset:04x}  {row.hex(' '):47}  {text}")
    return "\n".join(lines)


def receive(connection: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count and (more := connection.recv(count - len(data))):
        data += more
    return data


class Demo:
    def __init__(self, machine: Machine, sockets: ExitStack) -> None:
        self.machine = machine
        self.sockets = sockets

    def peer_socket(self, family: int, kind: int) -> socket.socket:
        sock = self.sockets.enter_context(self.machine.far_ends[0].socket(family, kind))
        sock.settimeout(TIMEOUT)
        return sock

    def output_of(self, *command: str) -> str:
        return output_of(self.machine, *command)

    def ate(self) -> dict[str, Any]:
        stacks = json.loads(self.output_of("tickwire", "stat", "--json"))["stacks"]
        found = (sock["ate"] for stack in stacks for sock in stack["sockets"] if "ate" in sock)
        return next(found, {})

    def linux_tcp(self) -> dict[str, str]:
        lines = self.output_of("cat", "/proc/net/snmp").splitlines()
        names, values = (line.split() for line in lines if line.startswith("Tcp:"))
        return dict(zip(names, values, strict=True))

    def listen(self) -> socket.socket:
        listener = self.peer_socket(socket.AF_INET, socket.SOCK_STREAM)
        listener.bind((EXCHANGE.address, PORT))
        listener.listen()
        return listener

    def accept(self, listener: socket.socket) -> socket.socket:
        connection = self.sockets.enter_context(listener.accept()[0])
        connection.settimeout(TIMEOUT)
        return connection

    def connect(self) -> tuple[Job, socket.socket]:
        step("A program in the guest connects to Linux through port 1, with ATE id 0")
        listener = self.listen()
        arguments = ["--close", EXCHANGE.address, str(PORT)]
        show(f"guest$ tickwire run ate-connect {' '.join(arguments)}")
        program = self.machine.agent.spawn(
            ["tickwire", "run", BUILD / "examples/ate-connect", *arguments],
            CHECKOUT,
            lambda _, data: show(data.decode(errors="replace")) if data else None,
        )
        connection = self.accept(listener)
        program.write(GREETING, TIMEOUT)
        greeting = receive(connection, len(GREETING))
        show(f"The program sends a line, and the peer reads {greeting!r}")
        require(greeting == GREETING, f"the program sent {GREETING!r}")
        return program, connection

    def trigger(self, connection: socket.socket) -> None:
        step("A trigger frame arrives on port 0")
        show(hex_dump(TRIGGER))
        self.peer_socket(socket.AF_PACKET, socket.SOCK_RAW).sendto(TRIGGER, (FEED.interface, 0))
        step("Logic in the card sends bytes 14 to 29 on the connection, and the peer reads")
        order = receive(connection, len(ORDER))
        show(hex_dump(order))
        require(order == ORDER, f"the peer should have read {ORDER!r}")

    def stat(self) -> None:
        step("The stack has learnt of the order from the card's reflection of it")
        eventually(
            lambda: self.ate().get("hardware_bytes") == len(ORDER),
            "tickwire stat does not show the order",
        )
        show("guest$ tickwire stat\n" + self.output_of("tickwire", "stat"))

    def evidence(self, orders: int) -> None:
        step("The card did the sending, and the guest's kernel took no part")
        linux = self.linux_tcp()
        for label, value, expected in (
            ("card: triggers that fired", self.machine.card.get("trigger-fired"), orders),
            ("card: TCP segments from logic", self.machine.card.get("ate-logic-segments"), orders),
            ("guest's kernel: Tcp InSegs", int(linux["InSegs"]), 0),
            ("guest's kernel: Tcp OutSegs", int(linux["OutSegs"]), 0),
        ):
            show(f"{label:32}{value}")
            require(value == expected, f"'{label}' should be {expected}")

    def close(self, program: Job, connection: socket.socket) -> None:
        step("The program closes the connection")
        program.close_input(TIMEOUT)
        require(connection.recv(1) == b"", "the peer got bytes that nobody sent")
        require(program.wait(TIMEOUT) == 0, "ate-connect failed")
        show("The peer reads the end of the stream: a FIN, and no reset.")


def main_job() -> None:
    step("Booting a guest that has the emulated card, with the logic `trigger` in it")
    with Machine(Options(cpus=2, logic="trigger"), None) as machine, ExitStack() as sockets:
        machine.start()
        machine.wait_booted(BOOT_TIMEOUT)
        demo = Demo(machine, sockets)
        show(f"Linux {demo.output_of('uname', '-r').strip()}, with tickwire.ko")
        program, connection = demo.connect()
        demo.trigger(connection)
        demo.stat()
        demo.evidence(orders=1)
        demo.close(program, connection)
        require_quiet_kernel(machine)


def compare_turnaround() -> None:
    step("When software answers: an unmodified TCP echo server, on tickwire and on Linux")
    servers = [turnaround.TCP.on(bypass=bypass) for bypass in (True, False)]
    ours, linux = probe.measure_all(servers).values()
    table = [
        ["", "guest instructions"],
        ["tickwire run echo-server", str(ours)],
        ["echo-server, on Linux's stack", str(linux)],
    ]
    print(f"\n{textwrap.indent(format_table(table), ' ')}\n")
    show(textwrap.fill(turnaround.METHOD, COLUMNS))
    require(ours.p50 < linux.p50, "tickwire should need fewer instructions than Linux")


def conclude(target: str, job: Callable[[], None], last_words: str) -> int:
    """Runs a demo, and returns its exit status."""
    try:
        job()
    except (VmError, OSError) as error:
        print(f"\nmake {target}: failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"\nDone. {last_words}")
    return 0


def both_jobs() -> None:
    main_job()
    compare_turnaround()


if __name__ == "__main__":
    more = "`make bench` has more figures, and `emu/vm` gives you a shell in such a guest."
    sys.exit(conclude("demo", both_jobs, more))
