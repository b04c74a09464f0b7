# SPDX-License-Identifier: MIT
"""For tests of what is built or installed in other ways than `make` does."""

import subprocess

import pytest

from tickwire_vm import host

from . import CHECKOUT, scaled
from .evidence import LinuxWatch
from .traffic import PEER, listen, receive
from .trigger import RECORD, Trigger

soak_only = pytest.mark.skipif(scaled(True, False), reason="slow: `make soak` runs it")


def output_of(*command, **options):
    options.setdefault("env", host.tool_environment())
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*words, tree=CHECKOUT):
    return output_of("make", "-C", tree, *words)


def check_main_job(guest, program="ate-connect"):
    linux, trigger, listener = LinuxWatch(guest), Trigger(guest), listen(guest)
    process = guest.spawn(f"tickwire run {program} --close {PEER} {listener.getsockname()[1]}")
    peer, _ = listener.accept()
    process.expect("connected to .* with ATE id 0", stderr=True)
    order = trigger.fire()
    assert receive(peer, RECORD) == order
    assert linux.moved() == {}
    process.finish()
    assert receive(peer) == b""
    peer.close()
