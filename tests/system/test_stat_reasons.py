# SPDX-License-Identifier: MIT
"""`tickwire stat` says of each socket whether it is accelerated and, if not, why."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, debug_kernel, scaled, wait_until
from harness.actor import SO_EXA_NO_ACCEL, SOL_EXASOCK, Actor
from harness.evidence import stack_of
from harness.traffic import GUEST, PEER, TWO_MACHINES, listen

pytestmark = pytest.mark.machines(*scaled(["6.12-iommu"], TWO_MACHINES))

HOLDER = ["/usr/bin/python3", "-IS", Path(__file__).parent / "programs/sockets.py"]
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
NO_ACCEL = (SOL_EXASOCK, SO_EXA_NO_ACCEL, 1)
REUSE_PORT = (socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
IP_PKTINFO, UDP_CORK = (socket.SOL_IP, 8, 1), (socket.SOL_UDP, 1, 1)
LISTENER = r"""
    #include <netinet/in.h>
    #include <unistd.h>
    #include "base/syscall.h"
    #ifdef GO
    __attribute__((section(".go.buildinfo"), used)) char mark[] = "\xff Go buildinf:";
    #endif
    int main(void)
    {
        int fd = socket(AF_INET, SOCK_STREAM, 0);

        /* Past libc, as Go does it. */
        return tw_syscall(SYS_listen, fd, 1, 0) || write(1, "\n", 1) != 1 || pause();
    }
"""


def processes(guest, launcher=""):
    report = json.loads(guest.run(f"{launcher} tickwire stat --json").stdout)
    return {process["pid"]: process for process in report["processes"]}


def sockets_of(guest, process, launcher=""):
    return {sock["fd"]: sock for sock in processes(guest, launcher)[process.pid]["sockets"]}


def check_reasons(guest, cases):
    """Each case is a call of programs/sockets.py, its reason, and words of the explanation."""
    holder = guest.spawn(["tickwire", "run", *HOLDER, *(call for call, _, _ in cases)])
    fds = [int(fd) for fd in holder.readline().split()]
    sockets, stack = sockets_of(guest, holder), stack_of(guest, holder)["id"]
    text = guest.run("tickwire stat").stdout.partition(f"process {holder.pid}: python3\n")[2]
    rows = [line.split(maxsplit=4) for line in text.splitlines()]
    assert list(sockets) == fds
    for fd, (call, reason, words) in zip(fds, cases, strict=True):
        sock = sockets[fd]
        assert (sock["reason"], sock["accelerated"]) == (reason, not reason), (call, sock)
        assert sock["stack"] == (None if reason else stack), call
        assert words in sock["detail"] if words else sock["detail"] is None, (call, sock)
        answer = f"no: {sock['detail']}" if reason else f"yes, by stack {stack}"
        answer += f"; {sock['detail']}" if words and not reason else ""
        assert [str(fd), call[:3], sock["local"] or "-", sock["remote"] or "-", answer] in rows
    return holder, list(sockets.values())


def test_reasons_that_lie_in_the_socket(guest):
    listener, port = listen(guest), guest.unused_port
    peer, own, shared = listener.getsockname(), port(), port()
    v6_only = (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    on_loopback = (socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    padded = (socket.SOL_IP, socket.IP_OPTIONS, b"\1\1\1\1")
    _, sockets = check_reasons(
        guest,
        [
            (f"tcp(connect={peer})", None, None),
            (f"tcp(('::', {own}))", None, None),
            (f"tcp(('::1', {own + 10_000}))", "ipv6", "IPv6"),
            (f"tcp(connect={f'::ffff:{PEER}', peer[1]})", None, None),
            (f"udp({GUEST, port()})", None, None),
            (f"udp(connect={peer})", None, None),
            ("tcp()", "unconnected", "not listening or connected"),
            ("udp()", "unconnected", "not bound or connected"),
            (f"tcp({'127.0.0.1', port()})", "loopback", "loopback"),
            (f"tcp(connect={'127.0.0.1', own})", "loopback", "loopback"),
            (f"tcp(connect={GUEST, own})", "loopback", "on this host"),
            (f"udp({'', port()}, {'127.0.0.1', own})", "loopback", "loopback"),
            (f"tcp(connect={'::1', own})", "ipv6", "IPv6"),
            (f"tcp({'', shared}, options=[{REUSE_PORT}])", None, None),
            (f"tcp({'', shared}, options=[{REUSE_PORT}, {NO_ACCEL}])", "no_accel", "NO_ACCEL"),
            (f"tcp({'::', shared}, options=[{v6_only}])", "ipv6", "IPV6_V6ONLY"),
            (f"tcp(connect={peer}, options=[{NO_ACCEL}])", "no_accel", "SO_EXA_NO_ACCEL"),
            (f"tcp({'', port()}, options=[{on_loopback}])", "interface", "bound to lo"),
            (f"tcp(connect={peer}, options=[{padded}])", "option", "IP_OPTIONS"),
            (f"udp({'', port()}, options=[{IP_PKTINFO}])", None, "Linux receives"),
            (f"udp({'', port()}, options=[{UDP_CORK}])", None, "Linux sends"),
            (f"udp({'', port()}, options=[{IP_PKTINFO}, {UDP_CORK}])", "option", "all of it"),
        ],
    )
    client = "{}:{}".format(*listener.accept()[1])
    assert (sockets[0]["local"], sockets[0]["remote"]) == (client, "{}:{}".format(*peer))
    assert [sock["local"] for sock in sockets[1:3]] == [f"[::]:{own}", f"[::1]:{own + 10_000}"]


def test_reasons_that_lie_in_the_network(guest, network):
    network.change(
        guest,
        "ip link add other type dummy && ip address add 10.9.0.1/24 dev other && "
        "ip link set other up && ip route add 10.8.0.0/24 dev other",
        "ip link delete other",
    )
    network.relay(vlan=7)
    port, listener = guest.unused_port, listen(guest)
    holder, _ = check_reasons(
        guest,
        [
            ("udp(connect=('10.8.0.2', 9))", "interface", "leaves by other"),
            ("tcp(connect=('10.9.0.2', 9))", "interface", "leaves by other"),
            (f"tcp({'10.9.0.1', port()})", "interface", "belongs to other"),
            (f"tcp(('10.9.0.1', 0), {listener.getsockname()})", "interface", "belongs to other"),
            ("udp(connect=('10.10.2.102', 9))", None, None),
            (f"tcp({'10.10.2.52', port()}, options=[{NO_ACCEL}])", "no_accel", "NO_ACCEL"),
        ],
    )
    guest.run("ip route delete 10.8.0.0/24")
    assert sockets_of(guest, holder)[3]["reason"] == "no_route"


def test_reasons_that_lie_in_the_process(guest):
    built = guest.shared / "listeners"
    built.mkdir()
    for name, flags in {"plain": [], "1234": ["-static"], "go": ["-DGO"]}.items():
        command = ["cc", "-xc", f"-I{CHECKOUT}/lib", *flags, "-o", built / name, "-"]
        subprocess.run(command, input=LISTENER.encode(), check=True)
    here = guest.run("mktemp -d").stdout.strip()
    guest.run(
        f"mkdir bin lib && cp {BUILD}/bin/tickwire bin && cp {BUILD}/lib/*.so lib && "
        f"cp {built}/* . && cp plain setuid && chown 1 setuid && chmod -R a+rX . && "
        "chmod u+s setuid",
        cwd=here,
    )
    cases = {
        "tickwire run ./1234": ("program", "statically linked"),
        "tickwire run ./setuid": ("program", "setuid"),
        "tickwire run ./go": ("program", "Go program"),
        f"{NOBODY} bin/tickwire run ./plain": ("permission", "may not open /dev/tickwire"),
        f"{NOBODY} env LD_PRELOAD={here}/lib/libtickwire-preload.so ./plain": (
            "permission",
            "may not open /dev/tickwire",
        ),
        "prlimit --as=500000000 tickwire run ./plain": ("no_stack", "address space"),
    }
    running = {command: guest.spawn(command, cwd=here) for command in (*cases, "./plain")}
    for process in running.values():
        process.readline()
    found = processes(guest)
    for command, (reason, words) in cases.items():
        (sock,) = found[running[command].pid]["sockets"]
        assert (sock["reason"], words in sock["detail"]) == (reason, True), (command, sock)
    assert running["./plain"].pid not in found
    assert found[running["tickwire run ./1234"].pid]["program"] == "1234"


def test_an_inherited_socket_and_a_dead_keeper(guest):
    listener = listen(guest)
    script = "exec 3<>/dev/tcp/{}/{}; exec tickwire run cat".format(*listener.getsockname())
    cat = guest.spawn(["bash", "-c", script])
    cat.stdin.write("\n")
    cat.readline()
    assert sockets_of(guest, cat)[3]["reason"] == "other"

    actor = Actor(guest)
    fd, _ = actor.listening()
    # The command gives the same answers when it runs under the library itself.
    assert sockets_of(guest, actor.process, "tickwire run")[fd]["accelerated"]
    guest.run(f"kill -KILL {stack_of(guest, actor.process)['keeper_pid']}")
    wait_until(lambda: sockets_of(guest, actor.process)[fd]["reason"] == "keeper")


@pytest.mark.skipif(debug_kernel.IN_USE, reason="the debug kernel has no Yama")
def test_a_user_sees_only_their_own_and_is_told_what_needs_root(guest, network):
    scope = "/proc/sys/kernel/yama/ptrace_scope"
    network.change(guest, f"echo 1 >{scope}", f"echo 0 >{scope}")
    user = f"{NOBODY} --inh-caps +dac_override --ambient-caps +dac_override"
    roots = Actor(guest)
    roots.listening()
    calls = [f"tcp({'', guest.unused_port()}, options={options})" for options in ([], [NO_ACCEL])]
    holder = guest.spawn([*user.split(), "tickwire", "run", *HOLDER, *calls])
    holder.readline()
    for launcher, pids, reason in (
        (user, {holder.pid}, "unknown"),
        ("", {holder.pid, roots.process.pid}, "no_accel"),
    ):
        found = processes(guest, launcher)
        assert set(found) == pids
        assert [sock["reason"] for sock in found[holder.pid]["sockets"]] == [None, reason]
