# SPDX-License-Identifier: MIT
"""emu/vm's command line."""

import argparse
import dataclasses
import threading
from dataclasses import dataclass
from pathlib import Path

from . import host, product
from .options import FAULTS, Options, check_writable


@dataclass(frozen=True)
class Request:
    options: Options
    command: list[str]
    # The shell commands for the far end of each cable.
    peers: tuple[list[str], list[str]]
    timeout: float | None
    probe_json: Path | None


def parse(words: list[str]) -> Request:
    parser = _parser()
    split = words.index("--") if "--" in words else len(words)
    given, unknown = parser.parse_known_args(words[:split])
    if unknown:
        parser.error(f"unknown argument '{unknown[0]}': the guest's command goes after '--'")
    given.card = dict(given.card)
    names = {field.name for field in dataclasses.fields(Options)}
    try:
        options = Options(**{k: v for k, v in vars(given).items() if k in names and v is not None})
        peers = (given.peer, given.peer1)
        request = Request(options, words[split + 1 :], peers, given.timeout, given.probe_json)
        _check(request)
    except ValueError as error:
        parser.error(str(error))
    return request


def _check(request: Request) -> None:
    if request.timeout is not None and not 0 < request.timeout < threading.TIMEOUT_MAX:
        raise ValueError("--timeout must be a positive number of seconds")
    if any(request.peers) and not request.options.has_far_ends:
        raise ValueError("--peer needs a far end, and --crossover and --probe have none: drop one")
    if request.options.probe and not request.command:
        raise ValueError("--probe needs a command, an echo server: add '-- COMMAND'")
    if request.probe_json:
        if not request.options.probe:
            raise ValueError("--probe-json needs --probe")
        check_writable("--probe-json", request.probe_json)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _mask(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number such as 5 or 0x5") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=host.NAME,
        usage="%(prog)s [OPTIONS] [-- COMMAND [ARGS]]",
        description="Boots a guest that has the emulated card, runs the command (or a shell) "
        "there, and returns its output and exit status.",
        epilog="The guest's ports are tw0 10.10.0.50/24 and tw1 10.10.1.51/24, and their far ends "
        f"are 10.10.0.100 and 10.10.1.101. The manual is {product.DOCS}/emulator.md.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tickwire-vm {product.version()}")
    _add_guest_options(parser)
    _add_cable_options(parser)
    _add_card_options(parser)
    return parser


def _add_guest_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the guest").add_argument
    add("--kernel", metavar="6.1|6.12|debug", help="a stock kernel (6.1), or one with KASAN")
    add("--cpus", type=int, metavar="N", help="processors (1)")
    add("--memory", type=int, metavar="MIB", help="memory (1024)")
    add("--iommu", action="store_true", help="put the card behind a translating IOMMU")
    add("--timeout", type=float, metavar="SECONDS", help="end the run, with status 124")
    add("--no-driver", dest="driver", action="store_false", help="load and configure nothing")
    add("--slub-debug", action="store_true", help="check the kernel's heap")
    add("--console", action="store_true", help="show all of the kernel's messages")
    add("--count", action="store_true", help="count the instructions that the command takes")


def _add_cable_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the cables").add_argument
    for option, where in (("--peer", "the far end"), ("--peer1", "port 1's far end")):
        text = f"run a shell command at {where}; may be repeated"
        add(option, action="append", default=[], metavar="COMMAND", help=text)
    add("--split-peers", action="store_true", help="a namespace for each far end")
    add("--crossover", action="store_true", help="cable the ports to each other, in pairs")
    for name, verb in zip(FAULTS, ("lose", "reorder", "duplicate", "corrupt"), strict=True):
        add(f"--{name}", type=float, metavar="P", help=f"{verb} this fraction of the frames")
    add("--seed", type=int, metavar="N", help="seed the faults")
    add("--fault-port", type=int, metavar="N", help="have faults on this port's cable only")
    add("--pcap", type=Path, metavar="FILE", help="record the cables")


def _add_card_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the card").add_argument
    add("--cards", type=int, metavar="N", help="cards, with at most 8 ports in all (1)")
    add("--ports", type=int, metavar="N", help="ports, 2 to 8 (2)")
    add("--ate-ports", type=_mask, metavar="MASK", help="a bit for each port with ATE (all)")
    add("--logic", metavar="NAME|FILE.so", help="trigger, stac-t0, price-rule or your own")
    add("--vcd", type=Path, metavar="FILE", help="write the waveform of the logic's signals")
    text = "set a switch of the card (docs/emulated-card.md); may be repeated"
    add("--card", type=_setting, action="append", default=[], metavar="NAME=VALUE", help=text)
    add("--probe", metavar="tcp:PORT|udp:PORT", help="count an echo server's instructions")
    add("--probe-irq", action="store_true", help="interrupt at once, as Linux's stack needs")
    add("--probe-size", type=int, metavar="BYTES", help="the probe's payload (128)")
    add("--probe-samples", type=int, metavar="N", help="the echoes that it counts (2000)")
    add("--probe-idle", type=int, metavar="N", help="connections that it opens first (0)")
    add("--probe-json", type=Path, metavar="FILE", help="save all that the probe found")
