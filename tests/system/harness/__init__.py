# SPDX-License-Identifier: MIT
"""What system tests import. docs/system-tests.md is the manual; the fixtures are in conftest.py."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from tickwire_vm.host import BUILD, CHECKOUT

from .guest import Guest, Peer
from .process import TIMEOUT, CommandError, Process, Result

__all__ = [
    "BUILD",
    "CHECKOUT",
    "CommandError",
    "Guest",
    "Peer",
    "Process",
    "Result",
    "meanwhile",
    "scaled",
    "wait_until",
]

T = TypeVar("T")


@contextmanager
def meanwhile(work: Callable[[threading.Event], object]) -> Iterator[None]:
    """Runs `work` on a thread, sets its event at the block's end, and raises what it raised."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, stop)
        try:
            yield
        finally:
            stop.set()
        working.result()


def scaled(small: T, large: T) -> T:
    """Returns `large` under `make soak`, and otherwise `small`."""
    return large if os.environ.get("TICKWIRE_SOAK") == "1" else small


def wait_until(condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was still {value!r} after {timeout:g} s")
        time.sleep(0.05)
    return value
