# SPDX-License-Identifier: MIT
"""`tickwire stat`'s filters, and --watch."""

import json
import socket
from datetime import datetime

import pytest

from harness import scaled, wait_until
from harness.actor import Actor
from harness.evidence import stacks
from harness.traffic import GUEST, PEER, TWO_MACHINES

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))


def ports_in(owners):
    return {int(sock["local"].split(":")[-1]) for owner in owners for sock in owner["sockets"]}


def test_each_filter_picks_its_sockets(guest):
    wait_until(lambda: not stacks(guest))
    actor, other = Actor(guest), Actor(guest)
    listener, udp = actor.listening()[1], actor.bound(socket.SOCK_DGRAM)[1]
    linuxs, others = actor.listening("127.0.0.1")[1], other.listening()[1]
    ate_peer, closing_peer = actor.connected(actor.tcp(ate=3))[1], actor.connected()[1]
    ate, closing = ate_peer.getpeername()[1], closing_peer.getpeername()[1]
    closing_peer.shutdown(socket.SHUT_WR)
    wait_until(lambda: not guest.run("tickwire stat -q --state close-wait", check=False).returncode)
    far = ate_peer.getsockname()[1]
    wanted = {
        "-u": {udp},
        "-tl": {listener, linuxs, others},
        "-c": {ate, closing},
        "--state Established,bound": {ate, udp},
        "--ate": {ate},
        f"--port {far}": {ate},
        f"--sport {far}": set(),
        f"--dport {far} --sport {ate}": {ate},
        "--address 127.0.0.0/8": {linuxs},
        f"--dst {PEER}/31 --src {GUEST}": {ate, closing},
        f"--src {PEER}": set(),
        f"--pid {other.process.pid}": {others},
    }
    script = "\n".join(f"tickwire stat --json --watch --count 1 {words}" for words in wanted)
    for line, (words, ports) in zip(
        guest.run(script).stdout.splitlines(), wanted.items(), strict=True
    ):
        report = json.loads(line)
        assert ports_in(report["processes"]) == ports, words
        assert ports_in(report["stacks"]) == ports - {linuxs}, words

    text = guest.run("tickwire stat --ate --info").stdout
    assert "ATE id 3 on tw1" in text
    assert " mss=1460 " in text
    assert "LISTEN" not in text
    quiet = guest.run("tickwire stat --quiet --udp --connected", check=False)
    assert (quiet.returncode, quiet.stdout) == (3, "")


def test_watch_follows_a_change(guest):
    actor = Actor(guest)
    watch = guest.spawn(f"tickwire stat --json --watch 0.2 --pid {actor.process.pid}")
    first = json.loads(watch.readline())
    assert first["stacks"] == []
    _, port = actor.listening()
    later = json.loads(watch.expect(f'.*"local":"{GUEST}:{port}".*"accelerated":true.*')[0])
    assert later["stacks"][0]["sockets"][0]["pids"] == [actor.process.pid]
    assert datetime.fromisoformat(later["time"]) > datetime.fromisoformat(first["time"])
    text = guest.run("tickwire stat --watch=0.01 --count 3 --port 1").stdout.splitlines()
    assert [line[:6] for line in text] == ["--- 20", "No soc"] * 3
