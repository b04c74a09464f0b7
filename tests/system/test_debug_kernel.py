# SPDX-License-Identifier: MIT
"""The debug kernel's expected reports must not hide any other."""

import pytest

from harness.debug_kernel import unexpected

POLLING = """\
[ 1.0] BUG: sleeping function called from invalid context at net/core/sock.c:3687
[ 1.0] in_atomic(): 0, irqs_disabled(): 0, non_block: 0, pid: 212, name: fio
[ 1.0] RCU nest depth: 1, expected: 0
[ 1.0]  #1: ffffffff831a04a0 (rcu_read_lock){....}-{1:2}, at: iocb_bio_iopoll+0x28/0x170
[ 1.0] Call Trace:
[ 1.0]  </TASK>
"""
OVERLAP = """\
[ 2.0] ------------[ cut here ]------------
[ 2.0] DMA-API: exceeded 7 overlapping mappings of cacheline 0x000000000036da00
[ 2.0] WARNING: CPU: 1 PID: 176 at kernel/dma/debug.c:463 add_dma_entry+0x494/0x590
[ 2.0] Call Trace:
[ 2.0]  tw_ulp_register+0x1092/0x22b0 [tickwire]
[ 2.0] ---[ end trace 0000000000000000 ]---
"""
OTHERS = {
    "kasan": "[ 3.0] BUG: KASAN: slab-use-after-free in tw_stack_put+0x1/0x2 [tickwire]\n",
    "our-lock": POLLING.replace("iocb_bio_iopoll", "tw_tx_for_stack"),
    "atomic": POLLING.replace("in_atomic(): 0", "in_atomic(): 1"),
    "a-ring": OVERLAP.replace("tw_ulp_register", "tw_rx_start"),
}


def test_expected_reports_pass():
    assert unexpected(POLLING + OVERLAP + POLLING) == ""


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_is_kept(name):
    other = OTHERS[name]
    for log in other, other + POLLING, other + OVERLAP, OVERLAP + other + POLLING:
        assert unexpected(log) == log
