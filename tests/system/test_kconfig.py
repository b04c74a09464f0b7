# SPDX-License-Identifier: MIT
"""The module with each of its options turned off."""

import re
import shutil
import subprocess

import pytest

from harness import CHECKOUT
from harness.installing import check_main_job, output_of, soak_only
from tickwire_vm import host, kernel

OPTIONS = re.findall(r"^config TICKWIRE_(\w+)", (CHECKOUT / "kernel/Kconfig").read_text(), re.M)
SERIES = kernel.SERIES[0]
SUBSCRIBE = "exec tickwire mirror -i tw0 --card --templates examples/shanghai.xml --step --json"


def kbuild(directory, *settings):
    for part in "kernel", "include":
        shutil.copytree(CHECKOUT / part, directory / part)
    headers = kernel.fetch(SERIES) / "build"
    strict = "CONFIG_DEBUG_INFO_BTF_MODULES=", "W=1", "KCFLAGS=-Werror"
    return "make", "-C", headers, f"M={directory}/kernel", *strict, *settings, "modules"


def has_nvme(guest):
    taken = guest.run("ethtool --set-priv-flags tw0 ulp-ddp-offload on", check=False)
    there = taken.returncode == 0
    assert ("nvme_tcp" in guest.run("ethtool -S tw0").stdout) == there
    assert ("built without CONFIG_TICKWIRE_NVME" in guest.run("dmesg").stdout) != there
    return there


def has_market(guest):
    said = guest.spawn(SUBSCRIBE).readline(stderr=True)
    assert "listening" in said or "has no market-data engine" in said
    return "listening" in said


def has_ptp(guest):
    shown = guest.run("ethtool -T tw0").stdout
    assert "hardware-receive" in shown
    return "PTP Hardware Clock: none" not in shown


PRESENT = {"NVME": has_nvme, "MARKET": has_market, "PTP": has_ptp}


@pytest.mark.parametrize("option", OPTIONS)
def test_kbuild_knows_each_option_and_refuses_a_bad_value(tmp_path, option):
    command = kbuild(tmp_path, f"CONFIG_TICKWIRE_{option}=off")
    result = subprocess.run(command, capture_output=True, text=True, env=host.tool_environment())
    assert result.returncode
    assert f"CONFIG_TICKWIRE_{option} is 'off': it must be y or n" in result.stderr
    assert option in PRESENT


@soak_only
@pytest.mark.parametrize("off", [*([name] for name in OPTIONS), OPTIONS], ids="+".join)
def test_the_rest_builds_and_works(boot, tmp_path, monkeypatch, off):
    output_of(*kbuild(tmp_path, *(f"CONFIG_TICKWIRE_{name}=n" for name in off)))
    (tmp_path / SERIES).mkdir()
    module = tmp_path / SERIES / "tickwire.ko"
    output_of("objcopy", "--strip-debug", tmp_path / "kernel/tickwire.ko", module)
    monkeypatch.setenv("TICKWIRE_MODULES", str(tmp_path))
    guest = boot(kernel=SERIES)
    guest.run("ping -c 1 10.10.0.100")
    check_main_job(guest)
    assert [name for name in OPTIONS if not PRESENT[name](guest)] == off
