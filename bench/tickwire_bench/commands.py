# SPDX-License-Identifier: MIT
"""Running commands in a guest or at a far end, for benchmarks that boot a machine themselves."""

import signal

from tickwire_vm import host
from tickwire_vm.agent import Agent, Job

TIMEOUT = 180
STACKS = {"tickwire": ["tickwire", "run"], "Linux": []}


def output(agent: Agent, command: list[str]) -> str:
    streams = {1: bytearray(), 2: bytearray()}
    job = agent.spawn(command, host.CHECKOUT, lambda stream, data: streams[stream].extend(data))
    if job.wait(TIMEOUT):
        said = (streams[2] or streams[1][-500:]).decode(errors="replace").strip()
        raise host.VmError(f"{' '.join(command)} failed: {said}")
    return streams[1].decode()


def start(agent: Agent, command: list[str], word: str) -> Job:
    """Leaves the command running, once it has said `word`."""
    said = bytearray()
    job = agent.spawn(command, host.CHECKOUT, lambda _, data: said.extend(data))
    agent.wait_until(lambda: word.encode() in said or job.returncode is not None, TIMEOUT)
    if word.encode() not in said:
        raise host.VmError(f"{' '.join(command)} failed: {said.decode(errors='replace').strip()}")
    return job


def linux_counters(agent: Agent) -> dict[str, dict[str, int]]:
    """Those of Linux's own stack, by protocol: "Tcp", "Udp" and so on."""
    lines = [line.split() for line in output(agent, ["cat", "/proc/net/snmp"]).splitlines()]
    return {
        names[0].rstrip(":"): dict(zip(names[1:], map(int, values[1:]), strict=True))
        for names, values in zip(lines[::2], lines[1::2], strict=True)
    }


def segments_and_datagrams(agent: Agent) -> int:
    """All that Linux's own TCP and UDP have sent and received."""
    counters = linux_counters(agent)
    tcp, udp = counters["Tcp"], counters["Udp"]
    return tcp["InSegs"] + tcp["OutSegs"] + udp["InDatagrams"] + udp["OutDatagrams"]


def stop(job: Job) -> None:
    job.signal(signal.SIGTERM)
    job.wait(TIMEOUT)
