# SPDX-License-Identifier: MIT
"""`tickwire config`, judged by ip and ethtool."""

import json

import pytest

from harness import scaled
from harness.traffic import GUEST, TWO_MACHINES
from harness.wire import wait_for_carrier

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

POWERLESS = "setpriv --bounding-set -net_admin"


def shown(guest, *port):
    return json.loads(guest.run(["tickwire", "config", "--json", *port]).stdout)["cards"]


def by_linux(guest):
    """Port 1, in the command's terms."""
    line, _, *flags = guest.run(
        "ip -json link show tw1; ethtool --show-priv-flags tw1"
    ).stdout.splitlines()
    (link,) = json.loads(line)
    return {
        "up": "UP" in link["flags"],
        "promiscuous": "PROMISC" in link["flags"],
        "mtu": link["mtu"],
        "mac": link["address"],
        **{flag.split(":")[0].strip(): flag.endswith("on") for flag in flags if flag},
    }


def agreed(guest):
    ((port,),) = (card["ports"] for card in shown(guest, "exanic0:1"))
    state = by_linux(guest)
    assert state.items() <= (port | port["offloads"]).items()
    return state


def test_it_shows_the_card_and_its_ports(guest):
    (card,) = shown(guest)
    assert f"bus-info: {card['pci']}\n" in guest.run("ethtool -i tw1").stdout
    assert (card["name"], card["iommu"]) == ("exanic0", guest.options.iommu)
    assert card["sensors"] == {
        "celsius": 40.6,
        "core_volts": 0.85,
        "aux_volts": 1.8,
        "fan_rpm": 0,
        "external_power": True,
    }
    assert [(port["number"], port["interface"], port["addresses"]) for port in card["ports"]] == [
        (0, "tw0", ["10.10.0.50/24"]),
        (1, "tw1", [f"{GUEST}/24"]),
    ]
    text = guest.run(f"{POWERLESS} tickwire config tw1").stdout
    assert f"at {card['pci']}, serial {card['serial']}\n" in text
    assert "port 1: tw1, up, link, 10000 Mbit/s, mtu 1500\n" in text
    assert "32 extra rings, 128 IP and 64 MAC rules" in text
    assert "tw0" not in text


def test_it_changes_each_setting_and_refuses_what_it_cannot_do(guest):
    before = agreed(guest)
    toggles = {name: on for name, on in before.items() if name not in ("up", "mtu", "mac")}
    assert len(toggles) == 7

    def words(invert):
        return " ".join(f"{name} {'on' if on != invert else 'off'}" for name, on in toggles.items())

    for command, complaint in (
        ("tickwire config tw1 loopback on mtu 9001", "takes an mtu from 68 to 9000"),
        (f"{POWERLESS} tickwire config tw1 down", "CAP_NET_ADMIN"),
        ("tickwire config lo down", "'lo' is not a port of the card"),
    ):
        result = guest.run(command, check=False)
        assert result.returncode == 1
        assert complaint in result.stderr
    assert by_linux(guest) == before

    assert guest.run(f"tickwire config tw1 down mtu 9000 {words(invert=True)}").stdout == ""
    inverted = {name: not on for name, on in toggles.items()}
    assert agreed(guest) == before | inverted | {"up": False, "mtu": 9000}
    guest.run(f"tickwire config exanic0:1 {words(invert=False)} mtu 1500 up")
    assert by_linux(guest) == before
    wait_for_carrier(guest, present=True)
    guest.peer.run(f"ping -c 1 {GUEST}")
