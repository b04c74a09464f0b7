# SPDX-License-Identifier: MIT
"""Histograms as SVG."""

import io
import statistics
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

BINS = 240
# Text stays text, and the same samples give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "tickwire", "font.size": 9}


@dataclass(frozen=True)
class Panel:
    title: str
    samples: Mapping[str, Sequence[float]]
    marks: Mapping[str, float] = field(default_factory=dict)  # medians that have no samples


def histograms(panels: Sequence[Panel], unit: str) -> str:
    """One above the other, on a shared logarithmic axis that holds every sample."""
    values = [value for p in panels for one in p.samples.values() for value in one]
    values += [value for panel in panels for value in panel.marks.values()]
    low, high = min(values) / 1.2, max(values) * 1.2
    edges = [low * (high / low) ** (i / BINS) for i in range(BINS + 1)]
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(8, 0.6 + 1.5 * len(panels)), layout="constrained")
        rows = figure.subplots(len(panels), sharex=True, squeeze=False)
        for (axes,), panel in zip(rows, panels, strict=True):
            _draw(axes, panel, edges)
        rows[-1][0].set_xlabel(unit)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _draw(axes: Axes, panel: Panel, edges: list[float]) -> None:
    for name, samples in panel.samples.items():
        share = [100 / len(samples)] * len(samples)
        label = f"{name}: {statistics.median_low(samples):,.0f}"
        used = edges[bisect(edges, min(samples)) - 1 : bisect(edges, max(samples)) + 1]
        axes.hist(samples, used, weights=share, histtype="stepfilled", alpha=0.8, label=label)
    for name, value in panel.marks.items():
        axes.axvline(value, color="dimgray", linestyle="--", label=f"{name}: {value:,.0f}")
    axes.set(xscale="log", xlim=(edges[0], edges[-1]), ylabel="% of echoes")
    axes.set_title(panel.title, loc="left")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="Median", frameon=False, loc="upper left", bbox_to_anchor=(1, 1.15))
