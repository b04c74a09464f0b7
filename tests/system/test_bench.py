# SPDX-License-Identifier: MIT
"""The benchmarks' own programs and plots work. `make bench` has the targets."""

import json
from xml.etree import ElementTree

import pytest

from tickwire_bench import cycle, on_host
from tickwire_bench.plot import Panel, histograms
from tickwire_vm.host import VmError


@pytest.mark.parametrize("subject", cycle.SUBJECTS.values())
@pytest.mark.parametrize("size", [1, 128, 1460])
def test_each_subject_passes_the_harness_checks(subject, size):
    assert float(on_host.output(f"cycle-{subject}", "time", size)) > 0


def test_a_wrong_size_is_refused():
    with pytest.raises(VmError, match="from 1 to 1460"):
        on_host.output("cycle-floor", "time", 1461)


def test_sums_times_every_routine():
    times = json.loads(on_host.output("sums", 64))["nanoseconds"]["64"]
    assert set(times) == {"sum", "plain_sum", "copy_sum", "plain_copy_sum", "memcpy"}
    assert min(times.values()) > 0


def test_a_histogram_names_its_medians():
    panel = Panel("<TCP>", {"ours": [500, 600, 9000]}, {"quoted": 1728})
    svg = histograms([panel], "instructions")
    texts = {element.text for element in ElementTree.fromstring(svg).iter()}
    assert {"<TCP>", "ours: 600", "quoted: 1,728", "instructions"} <= texts
    assert svg == histograms([panel], "instructions")
