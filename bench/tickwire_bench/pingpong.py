# SPDX-License-Identifier: MIT
"""sockperf's ping-pong from the far end, against four servers in the guest."""

import re
import statistics
import tempfile
from functools import partial
from itertools import chain

from tickwire_vm import host
from tickwire_vm.agent import Job
from tickwire_vm.options import Options

from .commands import STACKS, output, start, stop
from .contest import GUEST, Contest, booted, in_turns, spread
from .plot import Panel, histograms
from .report import Report, Target

ROUNDS = 5
MESSAGE_BYTES = 128
PROTOCOLS = {"tcp": ["--tcp"], "udp": []}
SERVERS = ("tickwire", "Linux, blocking", "Linux, spinning", "Linux, io_uring")
UNIT = "Microseconds for a round trip through the emulator (not a card's latency)"
NOTE = (
    f"Microseconds for a round trip of {MESSAGE_BYTES} bytes: median (least to most) of the "
    f"medians of {ROUNDS} runs of 1 s, taken in turns. The server is sockperf's own, except on "
    "io_uring. Most of the time is the emulator's, so only the order means anything."
)


def _start_server(contest: Contest, protocol: str, server: str, port: str) -> Job:
    if server == "Linux, io_uring":
        command = [str(host.BUILD / "bench/uring-pong"), protocol, port]
        return start(contest.guest, command, "listening")
    command = ["sockperf", "server", "-i", GUEST, "-p", port, *PROTOCOLS[protocol]]
    command += ["--nonblocked"] if server == "Linux, spinning" else []
    return start(contest.guest, [*STACKS.get(server, []), *command], "to block on socket")


def _round_trips(contest: Contest, protocol: str, server: str) -> list[float]:
    port = contest.begin()
    job = _start_server(contest, protocol, server, port)
    client = ["sockperf", "ping-pong", "-i", GUEST, "-p", port, *PROTOCOLS[protocol], "-t", "1"]
    with tempfile.NamedTemporaryFile("r") as log:
        output(contest.peer, [*client, "-m", str(MESSAGE_BYTES), "--full-log", log.name])
        times = re.findall(r"^\d+, ([\d.]+), ([\d.]+)", log.read(), re.M)
    stop(job)
    if not times:
        raise host.VmError(f"sockperf got no answer from the server on {server}")
    contest.check_stack(bypass=server == "tickwire", packets=len(times))
    return [(float(received) - float(sent)) * 1e6 for sent, received in times]


def _target(protocol: str, medians: dict[str, list[float]]) -> Target:
    ours, *others = map(statistics.median, medians.values())
    claim = (
        f"{protocol}: ahead of all three (the best takes {min(others) / ours:.2f} times as long)"
    )
    return Target(claim, ours < min(others))


def run() -> Report:
    with booted(Options(cpus=2)) as contest:
        found = {
            p.upper(): in_turns(p, SERVERS, ROUNDS, partial(_round_trips, contest, p))
            for p in PROTOCOLS
        }
    medians = {
        protocol: {name: list(map(statistics.median, runs)) for name, runs in servers.items()}
        for protocol, servers in found.items()
    }
    panels = [
        Panel(protocol, {name: list(chain(*runs)) for name, runs in servers.items()})
        for protocol, servers in found.items()
    ]
    return Report(
        title="sockperf ping-pong",
        note=NOTE,
        table=[["", *SERVERS], *([p, *map(spread, row.values())] for p, row in medians.items())],
        targets=[_target(*item) for item in medians.items()],
        figures=medians,
        plots={"pingpong.svg": histograms(panels, UNIT)},
    )
