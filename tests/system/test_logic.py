# SPDX-License-Identifier: MIT
"""The user's own logic in the card, and the card's ports. A boot is slow, so each does much."""

import re
import socket
import struct
import subprocess

import pytest

from harness import CHECKOUT, Guest, Process, wait_until
from harness.evidence import stacks
from harness.plugin import build_plugin
from harness.traffic import listen, receive
from harness.wire import BROADCAST, LOCAL_ETHERTYPE
from tickwire_vm.far_end import cable_of

PAGE = (CHECKOUT / "docs/logic.md").read_text()
TIMEOUT = 180


def first_block(language: str) -> str:
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def broadcast(guest: Guest, port: int, payload: bytes = b"") -> None:
    with guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        sock.bind((cable_of(port).interface, 0))
        sock.send((BROADCAST + bytes(6) + LOCAL_ETHERTYPE + payload).ljust(60, b"\0"))


def adjust(guest: Guest, delay: int = 0, csum_error: int = 0, csum_cycle: int = 9) -> None:
    """Sets logic/adjustable.c, which is clocked only when a frame comes."""
    before = guest.card.get("logic-cycles")
    broadcast(guest, 0, struct.pack("<2x3I", delay, csum_error, csum_cycle))
    wait_until(lambda: guest.card.get("logic-cycles") > before)


def test_the_pages_first_trigger_fires(tmp_path):
    source = (CHECKOUT / "examples/logic/buy.c").read_text()
    assert source.endswith(first_block("c"))
    assert len(source.splitlines()) < 60
    for name in ("build", "emu", "examples", "include"):
        (tmp_path / name).symlink_to(CHECKOUT / name)
    result = subprocess.run(
        ["sh", "-ec", first_block("sh")],
        cwd=tmp_path,
        input="",
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == "peer: BUY 100\n"
    assert "card: " not in result.stderr
    waveform = (tmp_path / "buy.vcd").read_text()
    code = re.search(r"module port1 .*? (\S+) tx_data_net", waveform, re.DOTALL)[1]
    assert f"\nb{int.from_bytes(b'BUY ', 'little'):b} {code}\n" in waveform


@pytest.mark.parametrize(
    ("source", "flags", "complaint"),
    [
        ("int other;", (), "does not export tickwire_logic: include <tickwire/logic.h>"),
        ("const struct tw_logic tickwire_logic = { .app_id = 1 };", (), ".abi = TW_LOGIC_ABI"),
        ("void absent(void); void f(void) { absent(); }", (), "undefined symbol: absent"),
        ("int other;", ("-c",), "build it with `cc -shared -fPIC`"),
        (
            "static void reset(const struct tw_logic_io *io) { __builtin_trap(); }"
            "const struct tw_logic tickwire_logic = { TW_LOGIC_ABI, .reset = reset };",
            (),
            "bad.so runs inside it",
        ),
    ],
    ids=["no symbol", "no abi", "undefined", "not shared", "crash"],
)
def test_a_bad_plugin_is_explained(tmp_path, source, flags, complaint):
    (tmp_path / "bad.c").write_text(f"#include <tickwire/logic.h>\n{source}\n")
    plugin = build_plugin(tmp_path / "bad.c", tmp_path, *flags)
    command = [CHECKOUT / "emu/vm", "--logic", plugin, "--", "true"]
    result = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    assert result.returncode == 125
    assert complaint in result.stderr


def check_ports_and_mask(guest: Guest) -> None:
    addresses = guest.run("ip -oneline -4 address").stdout
    for port in range(8):
        assert re.search(rf"tw{port} +inet 10\.10\.{port}\.{50 + port}/24", addresses)
    guest.peer.run("ping -c 1 10.10.7.57")
    port = listen(guest, address="10.10.4.104").getsockname()[1]
    refused = guest.run(f"tickwire run ate-connect 10.10.4.104 {port}", check=False)
    assert "a port that has ATE" in refused.stderr


def connect(guest: Guest) -> tuple[Process, socket.socket]:
    listener = listen(guest, address="10.10.3.103")
    program = guest.spawn(["tickwire", "run", "ate-connect", *listener.getsockname()])
    program.expect("connected", stderr=True)
    return program, listener.accept()[0]


def check_linux_drops_a_wrong_csum(guest: Guest, report: str, **mistake: int) -> None:
    """The reflection is as bad as the segment, so the stack has nothing to retransmit."""
    program, peer = connect(guest)
    faults = guest.card.get("logic-faults")
    adjust(guest)
    broadcast(guest, 2)
    assert receive(peer, 5) == b"order"
    assert guest.card.get("logic-faults") == guest.peer.snmp()["Tcp"]["InCsumErrors"] == faults

    adjust(guest, **mistake)
    broadcast(guest, 2)
    with pytest.raises(ConnectionResetError):
        peer.recv(1)
    assert guest.card.get("logic-faults") == guest.peer.snmp()["Tcp"]["InCsumErrors"] == faults + 1
    assert re.match(rf"port 3, cycle \d+ {report}", guest.card.get("logic-last-fault"))
    assert program.wait() == 1
    wait_until(lambda: not stacks(guest))


def check_delay_is_measured(guest: Guest) -> None:
    connect(guest)
    guest.run("ethtool --set-priv-flags tw2 loopback on")
    for delay in (0, 38):
        adjust(guest, delay=delay)
        output = guest.run("tickwire measure trigger --send tw2 --answers tw3 -c 20").stdout
        assert set(re.findall(r"([\d.]+) modelled cycles", output)) == {f"{2 + delay}.00"}


def test_a_plugin_on_a_card_with_eight_ports(boot, tmp_path):
    plugin = build_plugin(CHECKOUT / "tests/system/logic/adjustable.c", tmp_path)
    guest = boot(logic=plugin, ports=8, ate_ports=0x8)
    check_ports_and_mask(guest)
    check_linux_drops_a_wrong_csum(guest, r"\(sof \+ 14\): payload_csum was", csum_error=1)
    check_linux_drops_a_wrong_csum(guest, r"\(sof \+ 10\): payload_csum changed", csum_cycle=10)
    check_delay_is_measured(guest)
