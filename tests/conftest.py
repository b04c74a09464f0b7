# SPDX-License-Identifier: MIT
"""pytest looks for options here, but in tests/system only if the command line names it."""

import pytest

from tickwire_vm.kernel import SERIES


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--machine",
        action="append",
        choices=[series + suffix for series in SERIES for suffix in ("", "-iommu")],
        help="run the tests of the `guest` fixture on this machine only; may be repeated",
    )
