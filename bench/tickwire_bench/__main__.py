# SPDX-License-Identifier: MIT
"""Runs the benchmarks, prints their tables and saves them under build/bench."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Callable

from tickwire_vm.host import BUILD, CHECKOUT, VmError

from . import (
    bulk,
    calibration,
    cycle,
    fast,
    footprint,
    iperf,
    mirror,
    nvme,
    pingpong,
    servers,
    sums,
    turnaround,
    variations,
)
from .report import Report, markdown_table

RESULTS = BUILD / "bench"
BENCHMARKS: dict[str, Callable[[], Report]] = {
    "calibration": calibration.run,
    "turnaround": turnaround.run,
    "native": turnaround.run_native,
    "variations": variations.run,
    "cycle": cycle.run,
    "bulk-tcp": bulk.connections,
    "bulk-udp": bulk.datagrams,
    "bulk-cores": bulk.cores,
    "bulk-idle": bulk.idle,
    "sums": sums.run,
    "fast": fast.run,
    "throughput": iperf.throughput,
    "goodput": iperf.goodput,
    "servers": servers.run,
    "pingpong": pingpong.run,
    "footprint": footprint.run,
    "nvme": nvme.run,
    "mirror": mirror.run,
}
GROUPS = {"bulk": [name for name in BENCHMARKS if name.startswith("bulk-")]}


def run(name: str) -> bool:
    path = RESULTS / f"{name}.json"
    table = path.with_suffix(".md")
    # A run that fails must not leave an older result looking like its own.
    path.unlink(missing_ok=True)
    table.unlink(missing_ok=True)
    try:
        report = BENCHMARKS[name]()
    except VmError as error:
        print(f"make bench: {name}: {error}", file=sys.stderr)
        return False
    RESULTS.mkdir(parents=True, exist_ok=True)
    fields = dataclasses.asdict(report) | {"plots": list(report.plots)}
    path.write_text(json.dumps(fields, indent=2) + "\n")
    table.write_text(markdown_table(report.table))
    for plot, svg in report.plots.items():
        (RESULTS / plot).write_text(svg)
    saved = ", ".join([path.name, table.name, *report.plots])
    print(f"\n{report}\nSaved in {RESULTS.relative_to(CHECKOUT)}: {saved}\n", flush=True)
    return all(target.met for target in report.targets)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    known = [*BENCHMARKS, *GROUPS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=" or ".join(known))
    asked = parser.parse_args().names or list(BENCHMARKS)
    names = [name for group in asked for name in GROUPS.get(group, [group])]
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}: choose from {', '.join(known)}")
    failed = [name for name in names if not run(name)]
    if failed:
        print(f"make bench: failed or missed a target: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
