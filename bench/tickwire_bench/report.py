# SPDX-License-Identifier: MIT
"""What a benchmark hands back: a table for people, and its figures for programs."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

COLUMNS = 96


@dataclass(frozen=True)
class Target:
    claim: str
    met: bool


def at_most(what: str, figure: float, limit: float) -> Target:
    return Target(f"{what}: {limit:,g} or less ({_shown(figure)})", figure <= limit)


def at_least(what: str, figure: float, limit: float) -> Target:
    return Target(f"{what}: {limit:,g} or more ({_shown(figure)})", figure >= limit)


def _shown(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"


@dataclass(frozen=True)
class Report:
    title: str
    note: str
    table: Sequence[Sequence[str]]
    targets: Sequence[Target]
    figures: Mapping[str, object]
    plots: Mapping[str, str] = field(default_factory=dict)  # SVG, by the file's name

    def __str__(self) -> str:
        verdicts = [f"{'met' if t.met else 'MISSED'}: {t.claim}" for t in self.targets]
        note = textwrap.fill(self.note, COLUMNS)
        return "\n".join([self.title, "", format_table(self.table), "", note, "", *verdicts])


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. The first column holds names, and the others figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    lines.insert(1, "-" * len(lines[0]))
    return "\n".join(f"  {line}".rstrip() for line in lines)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The same, as docs/performance.md has its tables."""
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    lines.insert(1, f"|---|{'--:|' * (len(rows[0]) - 1)}\n")
    return "".join(lines)
