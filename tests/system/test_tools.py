# SPDX-License-Identifier: MIT
"""`tickwire run`, `tickwire stat`, and the header that programs for exasock include."""

import json
import re
import signal
import socket
import subprocess

import pytest

from harness import BUILD, CHECKOUT, scaled, wait_until
from harness.actor import Actor
from harness.evidence import LinuxWatch, stack_of, stacks
from harness.traffic import GUEST, PEER, TWO_MACHINES, dial, listen, pattern, receive

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

PRELOAD = BUILD / "lib/libtickwire-preload.so"
DRIVER = "/sys/bus/pci/drivers/tickwire"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
# Three programs that each use a socket, and need no port of the card for it.
FAMILY = "sh -c 'nc -l {0} & until echo ran | nc -N 127.0.0.1 {0}; do nc -uz 0 {0}; done; wait'"


def assert_warns_once(guest, launcher, cause, cure):
    result = guest.run(f"{launcher} run {FAMILY.format(guest.unused_port())}", cwd="/")
    assert result.stdout == "ran\n"
    (warning,) = result.stderr.splitlines()
    assert re.fullmatch(f"tickwire: .*{cause}.*Linux's own stack.*{cure}.*", warning)


@pytest.fixture
def public_copy(guest):
    """The checkout may lie where only its owner can reach it."""
    directory = guest.run("mktemp -d").stdout.strip()
    guest.run(
        f"cd {directory} && mkdir bin lib && cp {BUILD}/bin/tickwire bin && cp {PRELOAD} lib"
        " && chmod -R a+rX ."
    )
    return directory


def test_without_permission_the_program_runs_on_linux(guest, public_copy):
    tickwire = f"{NOBODY} {public_copy}/bin/tickwire"
    assert_warns_once(guest, tickwire, "may not open /dev/tickwire", "grant access")

    linux, listener = LinuxWatch(guest), listen(guest)
    nc = guest.spawn("{} run nc -N {} {}".format(tickwire, *listener.getsockname()), cwd="/")
    nc.stdin.write("hello")
    assert receive(listener.accept()[0], 5) == b"hello"
    assert linux.moved()["InSegs"]

    stat = guest.run(f"{tickwire} stat", check=False, cwd="/")
    assert stat.returncode == 1
    assert "may not open" in stat.stderr


def test_without_a_card_or_a_module_the_program_runs_on_linux(guest):
    wait_until(lambda: not stacks(guest))
    guest.run(f"basename {DRIVER}/0000:* >{DRIVER}/unbind")
    assert_warns_once(guest, "tickwire", "no card", "lspci")

    wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0, 10)
    assert_warns_once(guest, "tickwire", "module is not loaded", "modprobe tickwire")
    preloaded = guest.spawn(f"echo-server {guest.unused_port()}", env={"LD_PRELOAD": str(PRELOAD)})
    assert "modprobe tickwire" in preloaded.readline(stderr=True)
    assert "echoing" in preloaded.readline(stderr=True)
    stat = guest.run("tickwire stat", check=False)
    assert stat.returncode == 1
    assert "modprobe tickwire" in stat.stderr

    guest.load_driver()
    actor = Actor(guest)
    actor.talk(*actor.connected())
    assert stack_of(guest, actor.process)["counters"]["tcp_established"] == 1


def test_ld_preload_alone_accelerates(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    server = guest.spawn(f"echo-server {port}", env={"LD_PRELOAD": str(PRELOAD)})
    assert "echoing" in server.readline(stderr=True)
    peer = dial(guest, port)
    peer.sendall(pattern(0, 5000))
    assert receive(peer, 5000) == pattern(0, 5000)
    assert stack_of(guest, server)["program"] == "echo-server"
    assert linux.moved() == {}


def test_run_passes_arguments_streams_and_status_through(guest):
    script = 'cat; printf "[%s]" "$@"; echo complaint >&2; exit 42'
    words = ["--help", "", "two words"]
    result = guest.run(
        ["tickwire", "run", "--", "sh", "-c", script, "sh", *words], "in", check=False
    )
    assert (result.stdout, result.stderr) == ("in[--help][][two words]", "complaint\n")
    assert result.returncode == 42
    assert guest.run("tickwire run sh -c 'kill $$'", check=False).returncode == -signal.SIGTERM


def test_run_keeps_other_preloads(guest):
    shown = guest.run(
        "tickwire run tickwire run printenv LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}
    )
    assert shown.stdout == f"libm.so.6:{PRELOAD}\n"


def test_spin_decides_whether_a_blocked_call_sleeps(guest):
    def state_while_blocked(option, variable):
        server = guest.spawn(
            f"tickwire run {option} echo-server {guest.unused_port()}",
            env={"TICKWIRE_SPIN_US": variable},
        )
        server.expect("echoing", stderr=True)
        state = guest.run(f"sleep 0.3; cut -d ' ' -f 3 /proc/{server.pid}/stat").stdout
        server.kill()
        return state.strip()

    assert state_while_blocked("--spin 600000000", "nonsense") == "R"
    assert state_while_blocked("--spin=0", "600000000") == "S"


def test_mistakes_have_their_own_statuses(guest, public_copy):
    guest.run(f"rm {public_copy}/lib/{PRELOAD.name}")
    for command, status, complaint in (
        ("tickwire", 2, "Usage"),
        ("tickwire walk", 2, "no command 'walk'"),
        ("tickwire run", 2, "name the program"),
        ("tickwire run --fast true", 2, "no option '--fast'"),
        ("tickwire run --spin 1 -x true", 2, "no option '-x'"),
        ("tickwire run --spin", 2, "--spin takes a whole number of microseconds"),
        ("tickwire run --spin true", 2, "--spin takes a whole number of microseconds, not 'true'"),
        ("tickwire run --spin -1 true", 2, "not '-1'"),
        ("tickwire run --spin= true", 2, "not ''"),
        (f"tickwire run --spin {2**64} true", 2, "--spin is too large"),
        ("TICKWIRE_SPIN_US=1ms tickwire run true", 2, "TICKWIRE_SPIN_US takes a whole number"),
        ("tickwire run --trace= true", 2, "name a file"),
        ("tickwire run --trace=/no/such/file true", 125, "cannot write the trace"),
        ("tickwire stat --xml", 2, "no option '--xml'"),
        (f"{public_copy}/bin/tickwire run true", 125, PRELOAD.name),
        ("tickwire run /etc/passwd", 126, "Permission denied"),
        ("tickwire run /no/such/program", 127, "No such file"),
    ):
        result = guest.run(command, check=False)
        assert (result.returncode, result.stdout) == (status, ""), command
        assert complaint in result.stderr


def test_stat_shows_the_same_as_text_and_as_json(guest):
    wait_until(lambda: not stacks(guest))
    assert guest.run("tickwire stat").stdout.startswith(
        "No program is using tickwire.\n\nport tw0\n"
    )
    actor = Actor(guest)
    (_, tcp_port), (_, udp_port) = actor.listening(), actor.bound(socket.SOCK_DGRAM)
    fd, peer = actor.connected(actor.tcp(ate=7))
    actor.talk(fd, peer)
    peer.sendall(bytes(123))
    rows = [
        ["tcp", "LISTEN", 0, 0, f"{GUEST}:{tcp_port}", "0.0.0.0:0"],
        ["udp", "BOUND", 0, 0, f"{GUEST}:{udp_port}", "0.0.0.0:0"],
        ["tcp", "ESTABLISHED", 123, 0, f"{GUEST}:{peer.getpeername()[1]}",
         f"{PEER}:{peer.getsockname()[1]}"],
    ]  # fmt: skip
    columns = ("protocol", "state", "recv_q", "send_q", "local", "remote")
    wait_until(lambda: stack_of(guest, actor.process)["sockets"][-1]["recv_q"] == 123)

    stack = stack_of(guest, actor.process)
    assert [[sock[name] for name in columns] for sock in stack["sockets"]] == rows
    assert (stack["program"], stack["uid"]) == ("actor", 0)
    text = guest.run("tickwire stat").stdout
    assert f"actor (pid {actor.process.pid}), uid 0, keeper {stack['keeper_pid']}" in text
    for row in rows:
        assert [str(cell) for cell in row] in [line.split() for line in text.splitlines()]
    assert "ATE id 7 on tw1, live: " in text
    assert " 0 bytes from hardware, 3000 from software" in text
    assert "tcp_established=1" in text


def test_stat_escapes_an_odd_program_name(guest):
    path = guest.run("mktemp -d").stdout.strip() + '/a "b\\\n\x1b[2Jé'
    guest.run(["cp", BUILD / "examples/echo-server", path])
    server = guest.spawn(["tickwire", "run", path, guest.unused_port()])
    server.expect("echoing", stderr=True)
    escaped = r'a "b\x5c\x0a\x1b[2J\xc3\xa9'
    assert stack_of(guest, server)["program"] == escaped
    text = guest.run("tickwire stat").stdout
    assert f": {escaped} (pid" in text
    assert f"process {server.pid}: {escaped}\n" in text
    (process,) = json.loads(guest.run("tickwire stat --json").stdout)["processes"]
    assert process["program"] == escaped


@pytest.mark.parametrize("compiler", ["cc -xc -std=c89", "c++ -xc++ -std=c++11"])
def test_the_exasock_header_compiles_alone_and_needs_no_library(compiler, tmp_path):
    source = """
        #include <exasock/socket.h>
        int main(void)
        {
            int fd = socket(AF_INET, SOCK_STREAM, 0);

            if (SOL_EXASOCK != 0x200 || SO_EXA_NO_ACCEL != 1 || SO_EXA_MCAST_LISTEN != 2 ||
                SO_EXA_ATE != 3 || MSG_EXA_WARM != 0x100000)
                return 1;
            if (exasock_ate_connect(fd, -1, 0, 0) != -1 || errno != EINVAL)
                return 2;
            return exasock_disable_acceleration(-1) == -1 && errno == EBADF ? 0 : 3;
        }
    """
    flags = ["-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{CHECKOUT}/include"]
    program = tmp_path / "program"
    subprocess.run(
        [*compiler.split(), *flags, "-o", program, "-"], input=source.encode(), check=True
    )
    assert subprocess.run([program], check=False).returncode == 0


def test_stat_shows_what_the_card_drops(guest):
    def bad_frames():
        ports = json.loads(guest.run("tickwire stat --json").stdout)["ports"]
        return {port["interface"]: port["counters"]["rx_bad_fcs"] for port in ports}

    before = bad_frames()
    guest.card.set("rx-error", "bad-fcs")
    guest.peer.run("ping -c 1 -W 0.2 10.10.1.51", check=False)
    after = bad_frames()
    assert after["tw1"] > before["tw1"]
    assert "rx_bad_fcs=" in guest.run("tickwire stat").stdout.partition("port tw1")[2]
