# SPDX-License-Identifier: MIT
"""emu/vm as a user runs it. A boot takes seconds, so each run checks several things."""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import stat
import struct
import subprocess
import sys
import termios
import time
import uuid
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, wait_until
from tickwire_vm import host

VM = CHECKOUT / "emu/vm"
TIMEOUT = 180
NOBODY = 65534


def vm(*words, cwd, input=b"", **more):
    return subprocess.run(
        [VM, *words], cwd=cwd, input=input, capture_output=True, timeout=TIMEOUT, **more
    )


def output_of(*words, cwd):
    result = vm(*words, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.decode()


def frames_in(capture):
    data, frames, at = capture.read_bytes(), [], 24
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + size])
        at += 16 + size
    return frames


def processes_marked(mark):
    """Everything that a run starts on the host inherits its environment."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if mark.encode() in environment.read_bytes():
                found.append((environment.parent / "comm").read_text().strip())
        except OSError:
            continue
    return found


def test_arguments_streams_status_and_directory_pass_through(tmp_path):
    directory = tmp_path / "a, b"
    directory.mkdir()
    words = ["two words", "", "$HOME;*", "'\"\\", "--", "--kernel", "line\nbreak", b"\xff\xfe"]
    script = 'printf "%s\\0" "$@" >&2; cat; { pwd; id -u; echo "$PATH"; } >kept; : >../lost; exit 9'
    data = os.urandom(300_000)
    result = vm("--", "sh", "-c", script, "sh", *words, cwd=directory, input=data)
    assert result.stderr == b"".join(os.fsencode(word) + b"\0" for word in words)
    assert result.stdout == data
    assert result.returncode == 9
    assert (directory / "kept").read_text().startswith(f"{directory}\n0\n{BUILD}/bin:")
    assert not (tmp_path / "lost").exists()


def test_the_guest_options(tmp_path):
    script = """
        uname -r; nproc; awk '/MemTotal/ { print ($2 < 512 * 1024) }' /proc/meminfo
        ls /sys/class/iommu; cat /sys/kernel/slab/kmalloc-64/poison; ls /sys/class/net
        grep -c tickwire /proc/modules; grep -l 0x1ce4 /sys/bus/pci/devices/*/vendor | wc -l
        kill -TERM $$"""
    options = "--kernel 6.12 --cpus 2 --memory 512 --iommu --slub-debug --no-driver --console"
    result = vm(*options.split(), "--", "sh", "-c", script, cwd=tmp_path)
    release, *rest = result.stdout.decode().split()
    assert release.startswith("6.12.")
    assert rest == ["2", "1", "dmar0", "1", "lo", "0", "1"]
    assert result.returncode == 128 + signal.SIGTERM
    assert re.search(rb"^kernel: .*Linux version 6\.12", result.stderr, re.MULTILINE)


def test_peers_and_capture(tmp_path):
    output = output_of(
        *("--peer", "nc -l 10.10.0.100 7 >received; printf unfinished"),
        *("--peer", "id -u; trap 'echo stopped; exit' TERM; sleep 1000 & wait"),
        *("--pcap", "cable.pcap", "--logic", "trigger"),
        *("--", "sh", "-c", "echo payload | nc -N 10.10.0.100 7"),
        cwd=tmp_path,
    )
    assert output == "peer: 0\npeer: unfinished\npeer: stopped\n"
    assert (tmp_path / "received").read_text() == "payload\n"
    frames = frames_in(tmp_path / "cable.pcap")
    assert sum(b"payload\n" in frame for frame in frames) == 1
    assert {frame[12:14].hex() for frame in frames} == {"0800", "0806"}


def test_traffic_between_split_peers_crosses_the_guest(tmp_path):
    wait_for = "until [ -e {} ]; do sleep 0.1; done".format
    output = output_of(
        "--split-peers",
        *("--peer", f"{wait_for('up')}; ping -c 1 -W 20 10.10.1.101; touch done"),
        *("--peer1", "ip -oneline -4 address"),
        *("--", "sh", "-c", f"touch up; {wait_for('done')}"),
        cwd=tmp_path,
    )
    assert "from 10.10.1.101: icmp_seq=1 ttl=63" in output
    assert "inet 10.10.1.101/24" in output
    assert "inet 10.10.0.100/24" not in output


def test_crossover_joins_the_ports(tmp_path):
    script = """
        ip netns add other; ip link set tw1 netns other
        ip -n other address add 10.10.0.51/24 dev tw1; ip -n other link set tw1 up
        ping -c 1 -w 20 10.10.0.51"""
    assert " 1 received" in output_of("--crossover", "--", "sh", "-ec", script, cwd=tmp_path)


def test_the_card_takes_a_switch_and_logic_from_a_file(tmp_path):
    (tmp_path / "mine.cc").write_text("""
        #include <cstdio>
        #include <tickwire/logic.h>
        static bool on_clock(const tw_logic_io *io)
        {
            if (io->port[1]->rx_sof_net) {
                std::printf("a frame on port 1 of %u\\n", io->ports);
                tw_logic_drive(io->port[0], "x", 1, 0);
            }
            if (io->port[0]->tx_ack_net)
                tw_logic_drive(io->port[0], "x", 1, 4);
            return false;
        }
        const tw_logic tickwire_logic = { .abi = TW_LOGIC_ABI, .clock = on_clock };""")
    build = ["c++", "-shared", "-fPIC", f"-I{CHECKOUT}/include", "mine.cc", "-o", "mine.so"]
    subprocess.run([*build, "-Wall", "-Werror", "-fvisibility=hidden"], cwd=tmp_path, check=True)
    script = "ping -c 1 -W 20 10.10.1.101 >/dev/null; cat /sys/class/net/tw[01]/carrier"
    options = ("--card", "link-down=0x1", "--logic", "mine.so")
    result = vm(*options, "--", "sh", "-c", script, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, b"0\n1\n")
    printed, fault, *_ = result.stderr.decode().splitlines()
    assert printed == "card: a frame on port 1 of 2"
    assert re.match(r"card: port 0, cycle \d+ \(sof \+ 13\): payload_length was 0, but", fault)


def test_faults_strike_one_cable(tmp_path):
    # Bursts, so that frames can overtake. Too short for a timestamp, which ping would believe.
    script = """
        for far_end in 10.10.0.100 10.10.1.101; do
            ping -c 1 -s 8 -i 0.2 -w 60 $far_end
            ping -c 100 -l 100 -s 8 -i 3 $far_end >$far_end
        done
        nstat -as IpInHdrErrors IcmpInCsumErrors >corrupted"""
    faults = "--loss 0.1 --duplicate 0.1 --reorder 0.1 --corrupt 0.1 --seed 7 --fault-port 1"
    output_of(*faults.split(), "--", "sh", "-c", script, cwd=tmp_path)
    clean, faulty = (
        [int(n) for n in re.findall(r"icmp_seq=(\d+) ttl", (tmp_path / name).read_text())]
        for name in ("10.10.0.100", "10.10.1.101")
    )
    assert clean == list(range(1, 101))
    assert 30 < len(set(faulty)) < 95
    assert len(faulty) > len(set(faulty))
    assert faulty != sorted(faulty)
    assert "Errors" in (tmp_path / "corrupted").read_text()


def test_the_probe_counts_an_echo(tmp_path):
    output = output_of(
        *("--probe", "udp:7", "--probe-irq", "--probe-size", "64", "--probe-json", "probe.json"),
        *("--", "socat", "UDP4-LISTEN:7", "PIPE"),
        cwd=tmp_path,
    )
    result = json.loads((tmp_path / "probe.json").read_text())
    assert output == f"turnaround p50={result['p50']} p99={result['p99']}\n"
    assert len(result["samples"]) == 2000
    assert 5_000 < result["p50"] <= result["p99"] < 500_000


def test_a_count_leaves_out_the_wait_for_a_far_end(tmp_path):
    result = vm("--count", "--", "ping", "-c", "2", "-w", "30", "10.10.1.101", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    # The second between the two pings would count for a thousand million.
    assert 10**6 < int(re.search(rb"^instructions=(\d+)$", result.stderr, re.M)[1]) < 2 * 10**8


def test_the_probe_says_when_its_server_has_failed(tmp_path):
    result = vm("--no-driver", "--probe", "tcp:7", "--", "no-such-server", cwd=tmp_path)
    assert result.returncode == 125
    assert b"no-such-server: command not found" in result.stderr
    assert b"status 127" in result.stderr


def test_without_a_command_a_terminal_gets_a_shell(tmp_path):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    settings = termios.tcgetattr(theirs)
    seen = bytearray()

    def type_and_await(keys, answer):
        os.write(ours, keys)
        deadline = time.monotonic() + TIMEOUT
        while answer not in seen:
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], seen
            seen.extend(os.read(ours, 4096))
        seen.clear()

    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    run = subprocess.Popen([VM, "--no-driver"], cwd=tmp_path, **streams)
    try:
        type_and_await(b"", b"tickwire-vm")
        type_and_await(b"sh -c 'stty size; exec sleep 1000'\n", b"31 97")
        type_and_await(b"\x03", b"tickwire-vm")
        os.write(ours, b"exit 5\n")
        assert run.wait(TIMEOUT) == 5
        assert termios.tcgetattr(theirs) == settings
    finally:
        run.kill()
        os.close(ours)
        os.close(theirs)


def test_a_crash_is_shown_and_ends_the_run(tmp_path):
    result = vm("--no-driver", "--", "sh", "-c", "echo c >/proc/sysrq-trigger", cwd=tmp_path)
    assert result.returncode == 125
    assert b"Kernel panic - not syncing: sysrq triggered crash" in result.stderr
    assert result.stderr.endswith(b"emu/vm: the guest's kernel crashed\n")


def test_the_time_out_ends_the_run(tmp_path):
    result = vm("--no-driver", "--timeout", "1", "--", "sleep", "1000", cwd=tmp_path)
    assert result.returncode == 124
    assert b"--timeout 1" in result.stderr


def test_runs_overlap_and_leave_nothing_however_they_end(tmp_path):
    mark = uuid.uuid4().hex
    environment = {**os.environ, "RUN_MARK": mark, "TMPDIR": str(tmp_path)}
    command = [VM, "--no-driver", "--peer", "setsid sleep 1000", "--", "sh", "-c", "echo up; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts background jobs, which these tests may be, with SIGINT ignored.
    command = ["env", "--default-signal=INT", *command]
    interrupted, killed = runs = [
        subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True, **pipes)
        for _ in range(2)
    ]
    try:
        for run in runs:
            assert select.select([run.stdout], [], [], TIMEOUT)[0]
            assert run.stdout.readline() == b"up\n"
        assert processes_marked(mark).count("sleep") == 2
        os.killpg(interrupted.pid, signal.SIGINT)
        assert interrupted.wait(TIMEOUT) == 130
        assert interrupted.stderr.read() == b""
        assert processes_marked(mark).count("sleep") == 1
        killed.kill()
        wait_until(lambda: not processes_marked(mark), 10)
    finally:
        for run in runs:
            run.kill()
            run.communicate()
    assert list(tmp_path.iterdir()) == []
    assert not Path("/sys/class/net/peer0").exists()


@pytest.fixture
def vm_without_root(tmp_path):
    """Runs emu/vm as nobody if we are root, in a view that lets nobody reach checkout and cache."""
    if os.geteuid():
        return lambda *words: vm(*words, cwd=tmp_path)
    (tmp_path / "work").mkdir()
    shutil.chown(tmp_path / "work", NOBODY, NOBODY)
    script = f"""
        exec 3<"$1" 4<"$2" 5<"$3"; shift 3
        mount -t tmpfs tmpfs /mnt; cd /mnt; mkdir checkout tickwire work
        for pair in 3:checkout 4:tickwire 5:work; do
            mount --no-canonicalize --bind "/proc/self/fd/${{pair%:*}}" "${{pair#*:}}"
        done
        cd work
        exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups \\
            env XDG_CACHE_HOME=/mnt PATH=/usr/bin /mnt/checkout/emu/vm "$@" """
    start = ["unshare", "--mount", "sh", "-ec", script, "sh", CHECKOUT, host.cache()]
    return lambda *words: subprocess.run(
        [*start, tmp_path / "work", *words],
        input=b"",
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )


def tun_is_open_without_root():
    if os.geteuid():
        return os.access("/dev/net/tun", os.R_OK | os.W_OK)
    return bool(os.stat("/dev/net/tun").st_mode & stat.S_IWOTH)


def test_a_guest_needs_no_root(vm_without_root, tmp_path):
    result = vm_without_root("--crossover", "--", "sh", "-c", "id -u; ls /sys/class/net >made")
    assert (result.returncode, result.stdout) == (0, b"0\n"), result.stderr
    (made,) = tmp_path.rglob("made")
    assert made.read_text().split() == ["lo", "tw0", "tw1"]
    assert made.stat().st_uid == (os.geteuid() or NOBODY)


def test_far_ends_need_no_root(vm_without_root):
    if not tun_is_open_without_root():
        pytest.skip("this machine lets only root open /dev/net/tun")
    result = vm_without_root("--peer", "id -u", "--", "ping", "-c", "1", "-W", "20", "10.10.0.100")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(b"peer: 0\n")


def test_far_ends_need_no_capability():
    """Root without capabilities owns /dev/net/tun, but needs a user namespace as anybody does."""
    if os.geteuid():
        pytest.skip("only root has capabilities to drop")
    # Linux asks for CAP_SETFCAP of a process that maps the real root into a user namespace.
    drop = ["setpriv", "--inh-caps=-all", "--bounding-set=-all,+setfcap"]
    script = """if True:
        import socket
        from tickwire_vm.far_end import CABLES, FarEnd
        end = FarEnd()
        taps = end.connect(CABLES)
        end.agent.check(["grep", "-Eq", " 0 +1$", "/proc/self/uid_map"], "see the mapping", 30)
        end.socket().bind(("10.10.1.101", 7))
        end.socket(socket.AF_PACKET, socket.SOCK_RAW).bind(("peer0", 3))
        end.close()
        print(len(taps))"""
    command = [*drop, sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=CHECKOUT / "emu", timeout=TIMEOUT) == b"2\n"


def test_a_closed_tun_is_named(vm_without_root):
    if tun_is_open_without_root():
        pytest.skip("this machine lets everybody open /dev/net/tun")
    result = vm_without_root("--", "true")
    assert result.returncode == 125
    assert re.search(rb"may not open /dev/net/tun.*chmod 666", result.stderr)


def test_a_missing_prerequisite_is_named(tmp_path):
    result = vm("--", "true", cwd=tmp_path, env={**os.environ, "PATH": str(tmp_path)})
    assert result.returncode == 125
    assert re.search(rb"'setpriv' is missing: run 'make deps'.*util-linux", result.stderr)


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("ls", 2, "goes after '--'"),
        ("--kernel 5.10", 2, "6.1 or 6.12"),
        ("--cpus 0", 2, "--cpus must be from 1"),
        ("--memory 1", 2, "at least 256"),
        ("--timeout 0", 2, "positive"),
        ("--loss 5", 2, "fraction from 0 to 1"),
        ("--corrupt nan", 2, "fraction from 0 to 1"),
        ("--seed -1", 2, "--seed must be from 0"),
        ("--fault-port 2", 2, "from 0 to 1"),
        ("--ports 1", 2, "--ports must be from 2 to 8"),
        ("--ports 9", 2, "--ports must be from 2 to 8"),
        ("--ate-ports 4", 2, "0 to 0x3, or more --ports"),
        ("--ate-ports all", 2, "not a number"),
        ("--ports 3 --crossover", 2, "even number"),
        ("--vcd file", 2, "add --logic"),
        ("--logic trigger --vcd absent/file", 2, "cannot write absent/file"),
        ("--crossover --peer true", 2, "needs a far end"),
        ("--crossover --split-peers", 2, "needs far ends"),
        ("--logic absent.so", 2, "no file absent.so"),
        ("--pcap absent/file", 2, "cannot write absent/file"),
        ("--card nothing", 2, "not NAME=VALUE"),
        ("--probe sctp:7 -- true", 2, "tcp:PORT or udp:PORT"),
        ("--probe tcp:65536 -- true", 2, "from 1 to 65535"),
        ("--probe tcp:7", 2, "needs a command"),
        ("--probe tcp:7 --cpus 2 -- true", 2, "one CPU"),
        ("--probe tcp:7 --loss 0.1 -- true", 2, "faultless"),
        ("--probe tcp:7 --probe-size 0 -- true", 2, "--probe-size must be from 1"),
        ("--probe tcp:7 --probe-samples 0 -- true", 2, "--probe-samples must be from 1"),
        ("--probe udp:7 --probe-idle 5 -- true", 2, "use --probe tcp:PORT"),
        ("--count --cpus 2 -- true", 2, "one CPU"),
        ("--count --probe tcp:7 -- true", 2, "drop --count"),
        ("--card instructions=0 -- true", 125, "only under emu/vm --count"),
        ("--probe-irq", 2, "need --probe"),
        ("--probe-json file", 2, "needs --probe"),
        ("--logic absent -- true", 125, "status 1: no logic is called 'absent'"),
        ("--card absent=1 -- true", 125, "docs/emulated-card.md"),
    ],
)
def test_bad_options_are_explained(tmp_path, words, status, complaint):
    result = vm(*words.split(), cwd=tmp_path)
    assert result.returncode == status
    assert complaint in result.stderr.decode()
    assert b"Traceback" not in result.stderr
