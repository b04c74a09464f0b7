# SPDX-License-Identifier: MIT
"""The harness, and the guest that it and emu/vm provide."""

import os
import signal
import socket

import pytest

from harness import BUILD, CHECKOUT, CommandError, debug_kernel, scaled, wait_until
from tickwire_vm.host import VmError

one_machine = pytest.mark.machines("6.1")
ETH_P_ALL = 3


def test_the_machine_is_the_one_asked_for(guest, machine):
    release = guest.run("uname -r").stdout
    if debug_kernel.IN_USE:
        assert release.endswith("-tickwire-debug\n")
    else:
        assert release.startswith(machine.removesuffix("-iommu") + ".")
        assert guest.run("cat /sys/kernel/slab/kmalloc-64/poison").stdout == "1\n"
    assert guest.run("nproc").stdout == "2\n"
    domain = guest.run("cat /sys/class/net/tw0/device/iommu_group/type", check=False).stdout
    assert domain == ("DMA\n" if machine.endswith("-iommu") else "")


def test_each_port_reaches_its_far_end(guest):
    for port, ours, theirs in (0, "10.10.0.50", "10.10.0.100"), (1, "10.10.1.51", "10.10.1.101"):
        assert f" {ours}/24 " in guest.run(f"ip -brief address show tw{port}").stdout
        assert guest.run(f"cat /sys/class/net/tw{port}/dev_port").stdout == f"{port}\n"
        guest.run(f"ping -c 1 -W 20 -I tw{port} {theirs}")


def test_modprobe_knows_the_driver_and_debians_modules(guest):
    plan = guest.run("modprobe --show-depends tickwire").stdout
    assert "extra/tickwire.ko" in plan
    assert f"{BUILD}/bin/tickwire-keeper" in plan
    guest.run("modprobe veth")
    guest.run("modprobe -r veth")


def test_only_the_shared_directory_keeps_changes(guest, tmp_path):
    (tmp_path / "file").write_text("host\n")
    guest.run(f"echo guest >>{tmp_path}/file; echo guest >{guest.shared}/file")
    assert guest.run(["cat", tmp_path / "file"]).stdout == "host\nguest\n"
    assert (tmp_path / "file").read_text() == "host\n"
    assert (guest.shared / "file").read_text() == "guest\n"
    (guest.shared / "file").write_text("host again\n")
    assert guest.run(["cat", guest.shared / "file"]).stdout == "host again\n"


def test_the_kernels_helpers_see_the_hosts_files(guest):
    assert guest.run("cat /proc/2/root/etc/passwd").stdout == guest.run("cat /etc/passwd").stdout


@one_machine
def test_only_utilities_run_at_fixed_addresses(guest):
    for command, personality in [
        ("cat", "00040000"),
        ("cd /; cat", "00040000"),
        ("tickwire run cat", "00000000"),
        ("cd / && tickwire run cat", "00000000"),
    ]:
        assert guest.run(f"{command} /proc/self/personality").stdout == f"{personality}\n"


def test_streams_are_binary_clean(guest):
    data = os.urandom(1 << 20)
    result = guest.run("cat; echo complaint >&2; exit 7", data, check=False)
    assert (result.returncode, result.stderr) == (7, "complaint\n")
    assert result.stdout_bytes == data


@one_machine
def test_failures_and_time_outs_show_the_output(guest):
    with pytest.raises(CommandError, match=r"(?s)status 127.*command not found"):
        guest.run("no-such-program")
    sleeper = guest.spawn("echo so far; sleep 100")
    assert sleeper.readline() == "so far"
    with pytest.raises(TimeoutError, match="stdout\nso far"):
        sleeper.wait(0.1)


@one_machine
@pytest.mark.parametrize("where", ["guest", "peer"])
def test_commands_run_side_by_side(guest, where):
    runner = guest if where == "guest" else guest.peer
    first, second = runner.spawn("cat"), runner.spawn("cat")
    second.stdin.write("two\n")
    first.stdin.write("one\nlast")
    assert (first.readline(), second.readline()) == ("one", "two")
    assert runner.run("pwd").stdout == f"{CHECKOUT}\n"
    second.signal(signal.SIGTERM)
    assert second.wait() == -signal.SIGTERM
    first.stdin.close()
    assert (first.readline(), first.wait()) == ("last", 0)
    with pytest.raises(CommandError, match="no more output"):
        first.readline()


@one_machine
def test_cleaning_kills_even_daemons(guest):
    for runner in guest, guest.peer:
        daemon = runner.run("setsid sleep 100 & echo $!").stdout.strip()
        runner.run(f"kill -0 {daemon};")
        assert guest.clean() == ""
        assert runner.run(f"kill -0 {daemon};", check=False).returncode == 1


@one_machine
def test_a_peer_socket_lives_at_the_far_end(guest):
    listener = guest.peer.socket()
    listener.bind(("10.10.1.101", 9))
    listener.listen()
    segments = guest.snmp()["Tcp"]["InSegs"]
    client = guest.spawn("nc -N 10.10.1.101 9")
    connection, (address, _) = listener.accept()
    connection.sendall(b"hello\n")
    assert (address, client.readline()) == ("10.10.1.51", "hello")
    assert guest.snmp()["Tcp"]["InSegs"] > segments


@one_machine
def test_the_far_end_verifies_checksums_and_has_no_way_out(guest):
    assert "tx-checksumming: off" in guest.peer.run("ethtool -k peer0").stdout
    assert "inet6" not in guest.peer.run("ip address show peer0").stdout
    routes = guest.peer.run("ip route").stdout.splitlines()
    assert [route.split()[0] for route in routes] == ["10.10.0.0/24", "10.10.1.0/24"]

    # A UDP datagram to the far end's port 9, with a checksum that is wrong.
    datagram = bytes.fromhex("0009 0009 0009 0001") + b"x"
    errors = guest.peer.snmp()["Udp"]["InCsumErrors"]
    guest.run("socat -u - IP4-SENDTO:10.10.0.100:17", datagram)
    wait_until(lambda: guest.peer.snmp()["Udp"]["InCsumErrors"] == errors + 1)


@one_machine
def test_a_packet_socket_sees_the_cable(guest):
    tap = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
    tap.bind(("peer0", ETH_P_ALL))
    guest.run("ping -c 1 -W 20 -p c0ffee 10.10.0.100")
    assert any(bytes.fromhex("c0ffee") * 4 in tap.recv(2048) for _ in range(10))


@one_machine
def test_switches_are_restored(guest):
    before = guest.card.get("loss")
    guest.card.set("loss", 1)
    assert guest.run("ping -c 1 -W 1 10.10.0.100", check=False).returncode == 1
    assert guest.clean() == ""
    assert guest.card.get("loss") == before
    with pytest.raises(VmError, match=r"no-such-switch.*docs/emulated-card.md"):
        guest.card.set("no-such-switch", 1)


@one_machine
def test_a_kernel_warning_is_caught(guest):
    guest.run("echo '<4>WARNING: CPU: 0 PID: 1 at pretend.c:1' >/dev/kmsg")
    assert "pretend.c" in guest.take_kernel_trouble()
    assert guest.take_kernel_trouble() == ""


def test_a_crash_is_reported_and_the_guest_not_used_again(boot):
    guest = boot(driver=False, cpus=1)
    guest.spawn("echo c >/proc/sysrq-trigger")
    with pytest.raises(VmError, match="stopped"):
        guest.run("sleep 100")
    assert "sysrq triggered crash" in guest.clean()
    assert not guest.reusable


@pytest.mark.machines("6.12-iommu")
def test_linux_can_patch_code_that_the_other_processor_runs(guest):
    guest.spawn(["taskset", "2", "sh", "-c", "while :; do cat /proc/self/stat; done >/dev/null"])
    seconds, key = scaled(3, 60), "/proc/sys/kernel/sched_schedstats"
    toggle = f"while ((SECONDS < {seconds})); do echo 1 >{key}; echo 0 >{key}; done; cat {key}"
    assert guest.run(["taskset", "1", "bash", "-c", toggle], timeout=seconds + 60).stdout == "0\n"
