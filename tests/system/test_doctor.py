# SPDX-License-Identifier: MIT
"""`tickwire doctor` names each fault that is planted here."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, scaled, wait_until
from harness.actor import Actor
from harness.evidence import stack_of, stacks
from harness.leases import DRIVER
from harness.traffic import GUEST, PEER, TWO_MACHINES
from harness.wire import wait_for_carrier

pytestmark = pytest.mark.machines(*scaled(["6.1"], TWO_MACHINES))

PARAMETER = "/sys/module/tickwire/parameters/keeper"
NOBODY = "setpriv --reuid 65534 --regid 65534"
# These depend on the machine, and on who owns the checkout.
USUAL = {"no_iommu", "keeper_writable"}


def findings(guest, command="tickwire doctor", words=""):
    """Those that are not in order, by code."""
    result = guest.run(f"{command} --json {words}", check=False, cwd="/")
    report = json.loads(result.stdout)
    found = {one["code"]: one for one in report["findings"] if one["status"] != "ok"}
    faulty = any(one["status"] == "fault" for one in found.values())
    assert (result.returncode, report["healthy"]) == (int(faulty), not faulty)
    assert all(one["cure"] for one in found.values())
    return found


def assert_names(found, **wanted):
    """Each code's status, and a part of its detail or cure."""
    assert found.keys() - USUAL == wanted.keys() - USUAL
    for code, (status, words) in wanted.items():
        assert found[code]["status"] == status
        assert words in f"{found[code]['detail']} {found[code]['cure']}"


@contextmanager
def planted(guest, change, undo):
    guest.run(change)
    yield
    guest.run(undo)


def apart(mount, command):
    """The command, in a mount namespace of its own."""
    return f"""unshare --mount sh -c '{mount} && exec "$@"' sh {command}"""


@pytest.fixture
def copy(guest):
    """An installation that a test may damage, and that any user can reach."""
    directory = guest.run("mktemp -d").stdout.strip()
    guest.run(
        f"cd {directory} && mkdir bin lib && cp {BUILD}/bin/tickwire* bin"
        f" && cp {BUILD}/lib/libtickwire-preload.so lib && chmod -R a+rX ."
    )
    return directory


def test_a_sound_machine(guest):
    wait_for_carrier(guest, present=True)
    text = guest.run(f"tickwire doctor {PEER}").stdout
    checks = dict.fromkeys(re.findall(r"^(?:ok|warning) +(\w+)", text, re.MULTILINE))
    assert " ".join(checks) == "module card versions permissions keeper iommu link routes"
    assert f"the route to {PEER} leaves by tw1" in text
    found = findings(guest)
    assert_names(found)
    assert ("no_iommu" in found) != guest.options.iommu
    strict = guest.run("tickwire doctor --strict --quiet", check=False)
    assert (strict.returncode, strict.stdout.count("cure:")) == (int(bool(found)), len(found))


def test_permissions(guest, copy):
    doctor = f"{NOBODY} --clear-groups {copy}/bin/tickwire doctor"
    assert_names(findings(guest, doctor), no_access=("fault", "chgrp tickwire /dev/tickwire"))
    restore = "chgrp root /dev/tickwire; chmod 600 /dev/tickwire"
    with planted(guest, "chgrp staff /dev/tickwire; chmod 660 /dev/tickwire", restore):
        assert_names(findings(guest, doctor), no_access=("fault", "usermod -aG staff nobody"))
        assert_names(findings(guest, doctor.replace("--clear-groups", "--groups staff")))
        joined = f"mount --bind {copy}/group /etc/group"
        guest.run(f"sed '/^staff:/s/[^:]*$/nobody/' /etc/group >{copy}/group")
        assert_names(findings(guest, apart(joined, doctor)), no_access=("fault", "Log in again"))
        guest.run("chmod 666 /dev/tickwire")
        assert_names(findings(guest), open_to_all=("warning", "chmod o="))
    with planted(guest, "mv /dev/tickwire /dev/moved", "mv /dev/moved /dev/tickwire"):
        assert_names(findings(guest), no_device=("fault", "reload the module"))
        assert "there is no /dev/tickwire" in guest.run("tickwire stat", check=False).stderr


def test_in_a_container(guest, copy):
    doctor, keeper = f"{copy}/bin/tickwire doctor", guest.run(f"cat {PARAMETER}").stdout.strip()
    assert_names(findings(guest, apart(f"mount -t tmpfs none {Path(keeper).parent}", doctor)))
    no_devices = apart("mount -o remount,bind,nodev /dev", doctor)
    assert_names(findings(guest, no_devices), no_access=("fault", "Have the container"))
    sandbox = "strace -o /dev/null -e inject=socket:error=EAFNOSUPPORT"
    assert_names(findings(guest, f"{sandbox} {doctor}"), no_answer=("fault", "AF_NETLINK"))
    assert "AF_NETLINK" in guest.run(f"{sandbox} tickwire config", check=False).stderr


def test_the_keeper_and_versions(guest, copy):
    actor = Actor(guest)
    actor.listening()
    guest.run(f"kill -KILL {stack_of(guest, actor.process)['keeper_pid']}")
    wait_until(lambda: stack_of(guest, actor.process)["dead"])
    assert_names(findings(guest), keeper_died=("warning", f"actor (pid {actor.process.pid})"))
    actor.process.finish()

    keeper, right = f"{copy}/bin/tickwire-keeper", guest.run(f"cat {PARAMETER}").stdout.strip()
    guest.run(["tee", PARAMETER], "/no/\x1b[2J")
    assert_names(findings(guest), no_keeper=("fault", r"'/no/\x1b[2J'"))
    guest.run(f"printf /bin/true >{PARAMETER}")
    assert_names(findings(guest), no_stack=("fault", "could not start the keeper"))
    guest.run(f"printf {keeper} >{PARAMETER}; chmod 777 {keeper}")
    assert_names(findings(guest), keeper_writable=("warning", keeper))
    for file in ("lib/libtickwire-preload.so", "bin/tickwire-keeper", "bin/tickwire"):
        guest.run(f"LC_ALL=C sed -i 's/tickwire-abi=[1-9]/tickwire-abi=0/g' {copy}/{file}")
    shown = guest.run(f"{copy}/bin/tickwire doctor --quiet", check=False)
    assert shown.returncode == 1
    named = re.findall(r"^fault +versions +the (\w+) ", shown.stdout, re.MULTILINE)
    assert named == ["command", "keeper", "library"]
    guest.run(f"printf {right} >{PARAMETER}")
    lost = findings(guest, "env EXASOCK_PATH=/no tickwire doctor")
    assert_names(lost, no_library=("fault", "/no/libtickwire-preload.so"))


def test_links(guest):
    guest.card.set("link-down", 2)
    undo = "tickwire config tw0 loopback off bypass_only off"
    with planted(guest, "tickwire config tw0 loopback on bypass_only on", undo):
        assert_names(
            findings(guest),
            no_link=("fault", "tw1 is up, but has no signal"),
            loopback=("warning", "tickwire config tw0 loopback off"),
            bypass_only=("warning", "tickwire config tw0 bypass_only off"),
        )
    guest.card.restore()
    wait_for_carrier(guest, present=True)
    alone = findings(guest, "unshare --net tickwire doctor")
    assert_names(alone, other_namespace=("fault", "netns"))


def test_an_odd_name_stays_text_and_its_cure_can_be_pasted(guest):
    name, escaped = "$(a);'`\"\\\x1b", r"""$(a);'`"\x5c\x1b"""
    rename = ["sh", "-c", 'ip link set "$0" down && ip link set "$0" name "$1"']
    guest.run([*rename, "tw0", name])
    for command in "config", "stat", "doctor":
        text = guest.run(f"tickwire {command}").stdout
        assert (escaped in text, "\x1b" in text) == (True, False)
    (card,) = json.loads(guest.run("tickwire config --json").stdout)["cards"]
    assert card["ports"][0]["interface"] == escaped
    guest.run(["bash", "-c", findings(guest)["down"]["cure"].split("`")[1]])
    assert f"capturing on {escaped} tw1" in guest.run("tickwire capture --duration 0.01").stderr
    guest.run([*rename, name, "tw0"])
    guest.run("ip link set tw0 up")
    wait_until(lambda: "NO-CARRIER" not in guest.run("ip link show tw0").stdout)


def test_routes(guest):
    other = "ip link add other type veth peer name another; ip link set other up"
    with planted(guest, f"{other}; ip route add 10.10.0.0/25 dev other", "ip link delete other"):
        assert_names(findings(guest), other_interface=("warning", "10.10.0.0/24 leaves by other"))
        assert_names(
            findings(guest, words=f"10.10.0.100 10.10.9.9 {GUEST}"),
            other_interface=("fault", "ip route replace 10.10.0.100"),
            no_route=("fault", "ip route add 10.10.9.9"),
            local_route=("fault", GUEST),
        )


def test_from_no_address_to_no_module(guest):
    wait_until(lambda: not stacks(guest))
    guest.run("ip address flush tw0; ip address flush tw1; ip link set tw0 down")
    assert_names(
        findings(guest),
        down=("warning", "tickwire config tw0 up"),
        no_address=("fault", "ip address add"),
    )
    guest.run(f"ip address add {GUEST}/24 dev tw1 label tw1-orders")
    assert_names(findings(guest), down=("warning", "tw0"))
    guest.run("ip address flush tw1; ip link set tw1 down")
    assert findings(guest)["all_down"]["status"] == "fault"
    device = guest.run("readlink /sys/class/net/tw1/device").stdout.strip().split("/")[-1]
    guest.card.set("unresponsive", True)
    assert device in findings(guest)["not_answering"]["cure"]
    settings = "ip link show tw1; ethtool --show-priv-flags tw1"
    before = guest.run(settings).stdout
    assert guest.run("tickwire config tw1 bypass_only on mtu 900 up", check=False).returncode == 1
    assert guest.run(settings).stdout == before
    guest.card.restore()
    guest.run(f"tee {DRIVER}/unbind", device)
    assert_names(findings(guest), unbound=("fault", f"echo {device} >{DRIVER}/bind"))
    wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0, 10)
    unloaded = {"not_loaded": ("fault", "modprobe tickwire")}
    assert_names(findings(guest), **unloaded)
    override = f"/sys/bus/pci/devices/{device}/driver_override"
    stub = (
        f"modprobe pci-stub; echo pci-stub >{override}; echo {device} >/sys/bus/pci/drivers_probe"
    )
    with planted(guest, stub, f"rmmod pci-stub; echo >{override}"):
        assert_names(findings(guest), **unloaded, other_driver=("fault", "pci-stub"))
    hidden = "mount -t tmpfs none /sys/bus/pci/devices"
    with planted(guest, hidden, "umount /sys/bus/pci/devices"):
        assert_names(findings(guest), **unloaded, no_card=("fault", "rescan"))
    guest.load_driver()
