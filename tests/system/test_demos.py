# SPDX-License-Identifier: MIT
"""The README's demos. Each checks what it shows, by the card's counters and the kernel's."""

import os
import re
import subprocess
import sys

from harness import CHECKOUT


def shown_by(name):
    demo = subprocess.run(
        [sys.executable, f"examples/{name}.py"],
        cwd=CHECKOUT,
        env=os.environ | {"PYTHONPATH": "emu:bench"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    return demo.stdout


def test_the_card_sends_the_order():
    shown = shown_by("demo")
    assert re.search(r"TCP segments from logic +1$", shown, re.M)
    assert re.search(r"Tcp OutSegs +0$", shown, re.M)


def test_the_card_places_what_fio_and_the_example_read():
    shown = shown_by("demo_nvme")
    assert re.search(r"hashed by the CPU\W+[1-9][\d,]+\W+0\b", shown)
    assert re.search(r"^\s*the same$", shown, re.M)


def test_each_qualifying_trade_gives_one_order():
    """The demo checks the orders against trades that it encoded."""
    assert "4020 messages, 0 gaps" in shown_by("demo_feed")
