# SPDX-License-Identifier: MIT
"""iperf3 in the guest, on tickwire beside Linux, over a faultless cable and a lossy one."""

import json
from functools import partial

from tickwire_vm import host
from tickwire_vm.far_end import CABLES
from tickwire_vm.options import Options

from .commands import STACKS, output, start
from .contest import TWO_CPUS, Contest, Rates, ahead, booted, in_turns, processors, table
from .report import Report

LOSS = 0.01
ROUNDS = 7
SECONDS = 2
FULL_SEGMENT = 1448
DIRECTIONS = {"sending": [], "receiving": ["--reverse"]}
NOTE = (
    f"Mbit/s that reached the receiving program: median (least to most) of {ROUNDS} runs of "
    f"iperf3 for {SECONDS} s, taken in turns, with CUBIC at both ends. The guest's processors are "
    "emulated and the cable has almost no delay, so only the ratio means anything."
)


def _measure(contest: Contest, direction: str, stack: str) -> float:
    common = ["iperf3", "--port", contest.begin()]
    start(contest.peer, [*common, "--server", "--one-off", "--forceflush"], "listening")
    client = [*common, "--client", CABLES[1].address, "--json", "--congestion", "cubic"]
    client += ["--time", str(SECONDS), *DIRECTIONS[direction]]
    report = json.loads(output(contest.guest, [*STACKS[stack], *client]))
    if "error" in report:
        raise host.VmError(f"iperf3 on {stack}: {report['error']}")
    received = report["end"]["sum_received"]
    # Linux counts what it has merged as one segment.
    contest.check_stack(bypass=stack == "tickwire", packets=received["bytes"] / FULL_SEGMENT / 8)
    return float(received["bits_per_second"]) / 1e6


def _directions(cpus: int, loss: float = 0) -> dict[str, Rates]:
    with booted(Options(cpus=cpus, loss=loss)) as contest:
        return {
            f"{way}, {processors(cpus)}": in_turns(
                way, list(STACKS), ROUNDS, partial(_measure, contest, way)
            )
            for way in DIRECTIONS
        }


def throughput() -> Report:
    judged = _directions(1)
    found = judged | _directions(2)
    return Report("TCP throughput", f"{NOTE} {TWO_CPUS}", table(found), ahead(judged, 1), found)


def goodput() -> Report:
    found = _directions(2, LOSS)
    title = f"TCP goodput with {LOSS:.0%} of frames lost each way"
    return Report(title, NOTE, table(found), ahead(found, 0.8), found)
