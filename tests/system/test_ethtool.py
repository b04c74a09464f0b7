# SPDX-License-Identifier: MIT
"""ethtool's settings, judged by the card and by Debian's ethtool. test_driver.py has -i and -S."""

import re
import signal

import pytest

from harness import scaled, wait_until
from harness.leases import driver_counters, unbound
from harness.traffic import GUEST, PEER, TWO_MACHINES

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))


def refusal(guest, command):
    result = guest.run(command, check=False)
    assert result.returncode
    return result.stderr


def test_rx_usecs_trades_interrupts_for_a_timer(guest):
    def interrupts_for_a_flood():
        before = guest.card.get("interrupts")
        assert " 0% packet loss" in guest.peer.run(f"ping -f -l 8 -c 400 {GUEST}").stdout
        return guest.card.get("interrupts") - before

    assert re.search(r"^rx-usecs:\s+0$", guest.run("ethtool -c tw1").stdout, re.M)
    assert "within 500" in refusal(guest, "ethtool -C tw1 rx-usecs 501")
    assert "unsupported" in refusal(guest, "ethtool -C tw1 tx-usecs 5")
    prompt = interrupts_for_a_flood()
    shown = guest.run("ethtool -C tw1 rx-usecs 500; ethtool -c tw1; ethtool -c tw0").stdout
    assert re.findall(r"^rx-usecs:\s+(\d+)$", shown, re.M) == ["500", "0"]
    # A busy host can leave gaps in a flood.
    wait_until(lambda: interrupts_for_a_flood() < prompt / 2)
    guest.run(f"ethtool -C tw1 rx-usecs 0; ping -c 1 {PEER}")


def test_each_port_shows_its_own_transceiver(guest):
    for port in 0, 1:
        shown = guest.run(f"ethtool -m tw{port}").stdout
        assert re.search(r"Identifier\s+: 0x0d \(QSFP\+\)", shown)
        assert re.search(r"Vendor PN\s+: EMULATED-QSFP", shown)
        assert re.search(rf"Vendor SN\s+: CAGE{port}", shown)
    assert "no such page" in refusal(guest, "ethtool -m tw1 hex on page 3 offset 128 length 8")
    assert "does not answer" in refusal(guest, "ethtool -m tw1 hex on i2c 0x51 length 8")


def test_the_card_blinks_until_told_and_its_removal_does_not_wait(guest):
    blinking = guest.spawn("ethtool -p tw1")
    wait_until(lambda: guest.card.get("blink"))
    blinking.signal(signal.SIGINT)
    wait_until(lambda: not guest.card.get("blink"))

    blinking = guest.spawn("ethtool -p tw1")
    wait_until(lambda: guest.card.get("blink"))
    with unbound(guest):
        assert "No such device" in blinking.finish(check=False).stderr
        assert not guest.card.get("blink")


def test_link_settings_are_those_that_the_card_offers(guest):
    shown = guest.run("ethtool -s tw1 speed 10000 duplex full autoneg off; ethtool tw1").stdout
    assert re.search(r"Supported link modes:\s+10000baseSR/Full\n\s+Supported pause", shown)
    for setting in "speed 1000", "duplex half", "autoneg on":
        assert "Invalid argument" in guest.run(f"ethtool -s tw1 {setting}", check=False).stderr
    assert guest.run("ethtool tw1").stdout == shown


def test_a_flag_leaves_the_others_and_the_other_port_alone(guest):
    def flags(port):
        shown = guest.run(f"ethtool --show-priv-flags tw{port}").stdout
        return dict(re.findall(r"^(\S+)\s*: (on|off)$", shown, re.M))

    before = flags(1)
    assert list(before)[:4] == ["bypass_only", "loopback", "ate", "ulp-ddp-offload"]
    guest.run("ethtool --set-priv-flags tw1 bypass_only on; ip link set tw1 down")
    guest.run("ip link set tw1 up")
    assert flags(1) == before | {"bypass_only": "on"}
    assert flags(0)["bypass_only"] == "off"
    withheld = driver_counters(guest)["rx_withheld"]
    guest.peer.spawn(f"ping -i 0.1 {GUEST}")
    wait_until(lambda: driver_counters(guest)["rx_withheld"] > withheld)
    guest.run("ethtool --set-priv-flags tw1 bypass_only off")
