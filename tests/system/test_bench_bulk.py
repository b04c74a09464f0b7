# SPDX-License-Identifier: MIT
"""bench/bulk's programs run, and pass their own checks of the data. Nothing here is timed."""

import os
import subprocess

import pytest

from tickwire_bench.bulk import Job
from tickwire_bench.report import markdown_table
from tickwire_vm.host import VmError

SUBJECTS = ("tickwire", "lwip", "linux")


def small(subject, work, **settings):
    if subject == "linux" and not any(
        subprocess.run(["unshare", flags, "true"], check=False).returncode == 0
        for flags in ("-n", "-Un")
    ):
        pytest.skip("this user cannot make a network namespace")
    return Job(subject, work, {"warm": 1000, "runs": 1, "ms": 1} | settings)


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("level", [1, 256])
def test_connections_carry_their_messages(subject, level):
    found = small(subject, "connections", open=level).run()
    assert found["per_second"] > 0
    assert subject == "linux" or found["frames"] > 5
    assert subject != "tickwire" or found["time_waits"] > 700


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("work", ["echo", "receive", "send"])
def test_datagrams_arrive_intact(subject, work):
    peers = 1 if subject == "linux" else 256
    assert small(subject, work, peers=peers).run()["per_second"] > 0


@pytest.mark.parametrize("work", ["connections", "echo"])
def test_two_threads_run_with_offload(work):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two cores")
    assert small("tickwire", work, threads=2, offload=1).run()["per_second"] > 0


def test_idle_connections_answer_and_take_memory():
    assert small("tickwire", "idle", peers=20_000).run()["bytes"] > 64


def test_an_echo_counts_for_more_than_receiving():
    echo, receive = (small("tickwire", work).count() for work in ("echo", "receive"))
    assert echo["instructions"] > receive["instructions"] > 10


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (Job("lwip", "idle"), "choose from arithmetic, connections"),
        (Job("lwip", "connections", {"open": 257}), "from 1 to 256"),
        (Job("lwip", "echo", {"burst": 1}), "the settings are"),
        (Job("tickwire", "idle"), "peers=64 or more"),
    ],
)
def test_wrong_arguments_are_explained(job, words):
    with pytest.raises(VmError, match=words):
        job.run()


def test_a_table_is_saved_as_markdown():
    assert markdown_table([["a", "b"], ["c", "1"]]) == "| a | b |\n|---|--:|\n| c | 1 |\n"
