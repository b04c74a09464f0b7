# SPDX-License-Identifier: MIT
"""Hooks of pytest's first process, which reads tests/system only if the command line names it."""

import pytest

from tickwire_vm.kernel import SERIES


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--machine",
        action="append",
        choices=[series + suffix for series in SERIES for suffix in ("", "-iommu")],
        help="run the tests of the `guest` fixture on this machine only; may be repeated",
    )


def pytest_unconfigure(config: pytest.Config) -> None:
    """Ends with a line of one form, whereas pytest's own leaves out what is zero."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or not reporter.stats or hasattr(config, "workerinput"):
        return

    def tests(*outcomes: str) -> set[str]:
        return {report.nodeid for name in outcomes for report in reporter.stats.get(name, ())}

    failed = tests("failed", "error")
    passed, skipped = tests("passed") - failed, tests("skipped")
    reporter.write_line(f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped")
