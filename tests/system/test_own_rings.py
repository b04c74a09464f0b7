# SPDX-License-Identifier: MIT
"""SO_REUSEPORT listeners in stacks of their own, each on its own ring. docs/scaling.md explains."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import meanwhile, scaled, wait_until
from harness.evidence import LinuxWatch, far_end_is_silent, stacks
from harness.leases import driver_counters, hog, share_of, unbound
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    check_echo,
    datagram_socket,
    dial,
    expect,
    pattern,
    receive,
)
from harness.wire import wait_for_carrier

pytestmark = pytest.mark.machines(*TWO_MACHINES)
one_kernel = pytest.mark.machines("6.1")

RING_SLOTS = 16384


def ring_of(stack):
    """Port 1's line in the stack's report."""
    return next((ring for ring in stack["rings"] if ring["interface"] == "tw1"), {})


def frames_taken(stack):
    counters = stack["counters"]
    return counters["frames_from_ring"] + counters["frames_from_backlog"]


class Group:
    def __init__(self, guest, address="0.0.0.0"):
        self.guest, self.address, self.port = guest, address, guest.unused_port()

    def start(self, shape, names, **env):
        command = f"tickwire run shards {shape} {self.port} {names} {GUEST}"
        server = self.guest.spawn(command, env=env)
        for _ in names:
            server.expect("ready")
        return server

    def members(self):
        """The stacks that have a listener."""
        return [
            stack
            for stack in stacks(self.guest)
            if any(
                (sock["state"], sock["local"]) == ("LISTEN", f"{self.address}:{self.port}")
                for sock in stack["sockets"]
            )
        ]

    def settle(self, *states):
        """Waits for a stack in each state: whether it has a ring, and why it reads the main one."""
        found = []

        def settled():
            found[:] = self.members()
            rings = [ring_of(stack) for stack in found]
            now = [(bool(ring.get("ring")), ring.get("fallback")) for ring in rings]
            return sorted(now, key=str) == sorted(states, key=str)

        wait_until(settled)
        return found

    def steered(self, count):
        found = self.settle(*[(True, None)] * count)
        assert len({ring_of(stack)["ring"] for stack in found}) == count
        return found

    def keepers(self):
        return " ".join(str(stack["keeper_pid"]) for stack in self.members())

    def call(self):
        """Returns a connection, and the name of the listener that took it."""
        sock = dial(self.guest, self.port)
        return receive(sock, 1).decode(), sock

    def call_all(self, names):
        """Returns a connection to each listener."""
        found = {}
        while len(found) < len(names):
            name, sock = self.call()
            assert name in names
            if found.setdefault(name, sock) is not sock:
                check_echo(sock, 0, 1)
        return found

    def check(self, names):
        for sock in self.call_all(names).values():
            check_echo(sock, 0, 20_000)


def exchange(sock, data):
    sock.sendall(data)
    assert receive(sock, len(data)) == data


def free_now(guest):
    counts = []
    for what in ("rings", "rules"):
        process, count = hog(guest, what)
        process.finish()
        counts.append(count)
    return counts


def test_two_rings_carry_only_their_own_flows(guest):
    linux, group = LinuxWatch(guest), Group(guest)
    group.start("master", "ab")
    before, driver = group.steered(2), driver_counters(guest)
    noise, stop = datagram_socket(guest), threading.Event()
    bystander = guest.unused_port()

    def flood():
        sent = 0
        while sent < 500 or not stop.is_set():
            noise.sendto(bytes(100), (GUEST, bystander))
            sent += 1
            stop.wait(0.001)

    shares, segments = {}, {"a": 0, "b": 0}
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(flood)
        try:
            for _ in range(scaled(16, 1000)):
                name, sock = group.call()
                share = share_of(sock.getsockname()[1], 2)
                assert shares.setdefault(share, name) == name
                segments[name] += 20_000 // 1460
                check_echo(sock, 0, 20_000)
        finally:
            stop.set()
        flooding.result()
    assert driver_counters(guest)["rx_to_linux"] >= driver["rx_to_linux"] + 500
    for name, old, new in zip("ab", before, group.steered(2), strict=True):
        assert frames_taken(new) - frames_taken(old) >= segments[name]
        assert new["counters"]["frames_of_others"] == old["counters"]["frames_of_others"]
        assert new["counters"]["frames_by_detour"] == ring_of(new)["frames_of_others"] == 0
    assert linux.carried() == {}
    text = guest.run("tickwire stat").stdout
    assert all(f"  tw1: ring {ring_of(stack)['ring']}\n" in text for stack in before)


@one_kernel
@pytest.mark.parametrize("shape", ["threads", "children", "master"])
def test_each_worker_has_a_stack_for_its_listener_and_its_own_connections(guest, shape):
    linux, group = LinuxWatch(guest), Group(guest)
    upstream = guest.peer.socket()
    upstream.bind((PEER, group.port))
    upstream.listen()
    group.start(shape, "abc")
    group.steered(3)
    clients, called = group.call_all("abc"), []
    for client in clients.values():
        exchange(client, b"!")
        called.append(upstream.accept()[0])
        exchange(called[-1], pattern(0, 5000))
    for stack in group.settle(*[(True, "other sockets")] * 3):
        assert [sock["remote"] for sock in stack["sockets"]].count(f"{PEER}:{group.port}") == 1
    assert " and main ring (other sockets)\n" in guest.run("tickwire stat").stdout
    for sock in called:
        check_echo(sock, 0, 1)
    group.steered(3)
    assert linux.carried() == {}


@one_kernel
@pytest.mark.parametrize(
    ("shape", "names", "env", "reason"),
    [
        ("master", "a", {}, "no SO_REUSEPORT group"),
        ("epoll", "abc", {}, "group in one stack"),
        ("poll", "ab", {}, "group in one stack"),
        ("mixed", "ab", {}, "group in one stack"),
        ("threads", "ab", {"TICKWIRE_ONE_STACK": "1"}, "group in one stack"),
    ],
)
def test_listeners_that_are_waited_on_together_keep_one_stack(guest, shape, names, env, reason):
    linux, group = LinuxWatch(guest), Group(guest)
    group.start(shape, names, **env)
    (stack,) = group.settle((False, reason))
    assert sum(sock["local"].endswith(f":{group.port}") for sock in stack["sockets"]) == len(names)
    group.check(names)
    assert linux.carried() == {}


@one_kernel
def test_ipv6_listeners_cost_no_stack(guest):
    group = Group(guest)
    group.start("dual", "ab")
    (pid,) = {stack["pid"] for stack in group.steered(2)}
    assert sum(stack["pid"] == pid for stack in stacks(guest)) == 2


@one_kernel
@pytest.mark.parametrize("names", ["abC", "abCD"])
def test_an_address_outranks_the_wildcard_of_other_stacks(guest, names):
    linux, group = LinuxWatch(guest), Group(guest, GUEST)
    exact = "".join(filter(str.isupper, names))
    # A spinning worker sees a SYN on the main ring before the driver does.
    group.start("master", names, TICKWIRE_SPIN_US="100000")
    if len(exact) > 1:
        group.steered(len(exact))
    callers = [group.call() for _ in range(12)]
    assert {name for name, _ in callers} <= set(exact)
    for _, sock in callers:
        check_echo(sock, 0, 1)
    group.check(exact)
    assert linux.carried() == {}


@one_kernel
def test_a_wildcard_serves_an_address_once_its_own_listeners_have_gone(guest):
    linux, group = LinuxWatch(guest), Group(guest)
    group.start("threads", "ab")
    group.steered(2)
    held = group.call_all("ab")
    exact = group.start("threads", "C")
    group.check("C")
    for sock in held.values():
        check_echo(sock, 0, 5000)
    exact.kill()
    group.steered(2)
    group.check("ab")
    assert linux.carried() == {}


@one_kernel
def test_a_false_cursor_does_not_keep_the_driver_busy(guest):
    group = Group(guest)
    server = group.start("children", "ab")
    group.steered(2)
    clients = group.call_all("ab")
    clients["a"].sendall(b"?")
    server.expect("damaged")
    before = driver_counters(guest)
    check_echo(clients["b"], 0, 20_000)
    after = driver_counters(guest)
    for fault in ("rx_lapped", "rx_bad_length", "rx_aborted"):
        assert after[fault] == before[fault]
    guest.run(f"kill -KILL {group.keepers()}")


def test_a_sleeping_worker_is_woken_without_its_keeper_or_an_interrupt(guest):
    group = Group(guest)
    group.start("threads", "ab", TICKWIRE_SPIN_US="0")
    keepers = " ".join(str(stack["keeper_pid"]) for stack in group.steered(2))
    clients = group.call_all("ab")
    before, driver = group.members(), driver_counters(guest)
    # Stopped while it waits for work, so not with the lock.
    wait_until(lambda: guest.run(f"ps -o state= -p '{keepers}'").stdout.split() == ["S", "S"])
    guest.run(f"kill -STOP {keepers}")
    try:
        for _ in range(10):
            for sock in clients.values():
                threading.Event().wait(0.02)
                exchange(sock, b"wake")
    finally:
        guest.run(f"kill -CONT {keepers}")
    for old, new in zip(before, group.steered(2), strict=True):
        assert new["counters"]["frames_from_backlog"] > old["counters"]["frames_from_backlog"]
        assert new["counters"]["frames_by_detour"] == old["counters"]["frames_by_detour"]
    assert driver_counters(guest)["rx_backlogged"] > driver["rx_backlogged"]


@one_kernel
def test_the_drivers_timer_ends_with_the_last_ring(guest):
    def timer_is_set():
        return "tw_rx_lane_timer" in guest.run("cat /proc/timer_list").stdout

    server = Group(guest).start("threads", "ab")
    wait_until(timer_is_set)
    server.kill()
    wait_until(lambda: not stacks(guest))
    assert not timer_is_set()


def test_an_own_ring_wraps(guest):
    group = Group(guest)
    group.start("threads", "ab")
    group.steered(2)
    check_echo(group.call()[1], 0, RING_SLOTS * 128 * scaled(1, 300))
    assert all(stack["counters"]["frames_by_detour"] == 0 for stack in group.steered(2))


def load(socks):
    """Keeps the connections echoing."""

    def work(stop):
        offset = 0
        while socks and not stop.is_set():
            for sock in socks:
                sock.sendall(pattern(offset, 2000))
            for sock in socks:
                expect(sock, offset, 2000)
            offset += 2000

    return meanwhile(work)


def unaccounted(guest, ids):
    """Frames that the card has taken, less those that have reached a socket or Linux."""
    report = json.loads(guest.run("tickwire stat --json").stdout)
    (port,) = (port["counters"] for port in report["ports"] if port["interface"] == "tw1")
    ours = [stack for stack in report["stacks"] if stack["id"] in ids]
    assert len(ours) == len(ids)
    taken = sum(frames_taken(s) - s["counters"]["frames_passed_to_linux"] for s in ours)
    return port["card_rx_frames"] - port["rx_to_linux"] - taken


def steady(measure):
    """Counters are not read at one instant."""
    seen = [measure()]
    wait_until(lambda: seen.append(measure()) or seen[-1] == seen[-2])
    return seen[-1]


def test_members_join_and_leave_under_load(guest):
    wait_until(lambda: far_end_is_silent(guest) and not stacks(guest))
    linux, group, free = LinuxWatch(guest), Group(guest), free_now(guest)
    servers = [group.start("threads", "a")]
    # Whatever the shares become, one of these comes on another stack's ring.
    held = []
    while len({share_of(sock.getsockname()[1], 2) for sock in held}) < 2:
        held.append(group.call()[1])
    first, callers = held[0], {}
    for count, name in enumerate("bc", 2):
        with load(held):
            servers.append(group.start("threads", name))
            group.steered(count)
            callers = group.call_all("abc"[:count])
        held += callers.values()
    members = group.members()
    ids = {stack["id"] for stack in members}
    gap = steady(lambda: unaccounted(guest, ids))
    with load([sock for sock in held if sock not in (first, callers["b"])]):
        exchange(first, b"#")
        group.steered(2)
        exchange(callers["b"], b"#")
        group.settle((False, "no SO_REUSEPORT group"))
        wait_until(lambda: not any(ring_of(stack).get("ring") for stack in stacks(guest)))
    assert steady(lambda: unaccounted(guest, ids)) == gap
    assert members[0]["counters"]["frames_by_detour"] > 0
    assert any(ring_of(stack)["frames_of_others"] for stack in members)
    for sock in held:
        check_echo(sock, 0, 5000)
    group.check("c")
    assert linux.carried() == {}
    wait_until(lambda: free_now(guest) == free)
    for server in servers:
        server.kill()
    wait_until(lambda: not stacks(guest))


@one_kernel
@pytest.mark.parametrize("what", ["rings", "rules", "hashing"])
def test_a_group_falls_back_until_it_can_be_steered(guest, what):
    wait_until(lambda: not stacks(guest))
    linux, group = LinuxWatch(guest), Group(guest)
    reason = what if what == "hashing" else f"{what} used up"
    holder, _ = hog(guest, what)
    group.start("master", "ab")
    group.settle((False, reason), (False, reason))
    assert f"  tw1: main ring ({reason})\n" in guest.run("tickwire stat").stdout
    # Whoever hashes gets all of the port's TCP.
    held = [] if what == "hashing" else list(group.call_all("ab").values())
    with load(held):
        holder.finish()
        group.steered(2)
    group.check("ab")
    assert linux.carried() == {}


@one_kernel
def test_frames_that_are_linuxs_reach_it_from_an_own_ring(guest):
    """A connection that Linux accepted before any stack listened on its port."""
    group = Group(guest)
    plain = guest.spawn(f"shards threads {group.port} x")
    plain.expect("ready")
    _, sock = group.call()
    exchange(sock, b"#")
    group.start("master", "ab")
    group.steered(2)
    check_echo(sock, 0, 100_000)
    assert sum(stack["counters"]["frames_passed_to_linux"] for stack in group.steered(2)) > 50


def test_connections_outlast_a_restart_of_the_port(guest):
    group = Group(guest)
    group.start("threads", "ab")
    group.steered(2)
    held = list(group.call_all("ab").values())
    with load(held):
        guest.run("ip link set tw1 down && ip link set tw1 up")
        wait_for_carrier(guest, True)
        group.steered(2)
    before = group.members()
    for sock in held:
        check_echo(sock, 0, 50_000)
    for old, new in zip(before, group.steered(2), strict=True):
        assert frames_taken(new) - frames_taken(old) >= 50_000 // 1460
        assert new["counters"]["frames_by_detour"] == old["counters"]["frames_by_detour"]


def test_the_card_goes_and_comes_back_without_steering(guest):
    group = Group(guest)
    server = group.start("threads", "ab", TICKWIRE_SPIN_US="100000")
    group.steered(2)
    held = group.call_all("ab")
    guest.card.set("no-steering", True)
    with unbound(guest):
        wait_until(lambda: not any(stack["rings"] for stack in group.members()))
        # The listeners go on through Linux.
        command = f"echo ' lives' | nc -N 127.0.0.1 {group.port}"
        assert guest.run(command).stdout[1:] == " lives\n"
    for sock in held.values():
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([1, 0, 0, 0, 0, 0, 0, 0]))
        sock.close()
    server.kill()
    wait_until(lambda: not stacks(guest))

    group = Group(guest)
    server = group.start("threads", "ab")
    group.settle((False, "no steering"), (False, "no steering"))
    group.check("ab")
    server.kill()
    wait_until(lambda: not stacks(guest))
    guest.card.set("no-steering", False)
    with unbound(guest):
        pass
