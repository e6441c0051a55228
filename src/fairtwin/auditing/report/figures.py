"""The book's plots, drawn narrow enough for a phone and embedded in the page."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairtwin import plots
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.words import capital

_WIDTH = 4.5
_MOST_IN_GRAPH = 30
# Text stays text in the SVG, so the reader's own fonts draw any script.
_STYLE: Any = plots.STYLE | {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairtwin",
    "text.usetex": False,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def of_groups(found: Evidence) -> str:
    """Draw each group's rate or mean, in the outcome's own name and unit."""
    words, is_rate = found.words, found.words.is_rate(found.subject)
    table = found.measures[found.subject].shown().dropna(subset="estimate")
    table = table.sort_values("estimate", ascending=False, kind="stable")
    title = f"Share for whom {words.event}" if is_rate else capital(f"mean {words.amount}")

    def plot(ax: Axes) -> None:
        plots.plot_estimates(table.rename(_wrap), ax=ax)
        for row, (value, high) in enumerate(table[["estimate", "high"]].to_numpy()):
            at, text = (max(value, high), row), words.value(found.subject)(value)
            ax.annotate(text, at, (6, 0), textcoords="offset points", va="center")
        low, high = ax.get_xlim()
        low = 0 if is_rate or words.has_ratios else low
        ax.set_xlim(low, high + 0.2 * (high - low))
        ax.set_xlabel(_wrap(title, 40).replace("$", r"\$"))
        ax.locator_params(axis="x", nbins=4)
        ax.xaxis.set_major_formatter(
            lambda x, _: f"{100 * x:g}%" * int(x <= 1) if is_rate else f"{x:,.10g}"
        )

    lines = max(_wrap(label).count("\n") + 1 for label in table.index)
    return _draw(plot, 1.2 + (0.22 + 0.14 * lines) * len(table))


def of_calibration(calibration: pd.DataFrame, found: Evidence) -> str | None:
    """Draw what a score means in each group."""
    if calibration.empty:
        return None
    curves, first = calibration.droplevel("model"), found.study.reference_group
    reference = _wrap(first, 24) if first in curves.index.unique(0) else None
    curves = curves.rename(partial(_wrap, width=24), level=0)
    return _draw(partial(plots.plot_calibration_curves, curves, reference=reference), 3.9)


def of_graph(found: Evidence) -> str | None:
    """Draw the assumed causes, if there are few enough to see. Tiers are listed instead."""
    study, graph = found.study, found.study.graph
    if graph is None or graph.tiers or (size := len(graph.nodes)) > _MOST_IN_GRAPH:
        return None
    roles = {name: getattr(study, name) for name in ("sensitive", "outcome", "resolving")}
    plot = partial(plots.plot_graph, graph, **roles)
    return _draw(plot, 2.9 if size <= 5 else 0.6 + 0.55 * size, width=5.8)


def _draw(plot: Callable[..., Any], height: float, width: float = _WIDTH) -> str:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure, svg = Figure(figsize=(width, height)), io.StringIO()
        plot(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    data = base64.b64encode(_NOT_XML.sub("", svg.getvalue()).encode()).decode()
    return f"data:image/svg+xml;base64,{data}"


def _wrap(label: str, width: int = 18) -> str:
    return textwrap.fill(label, width, max_lines=4, placeholder="\N{HORIZONTAL ELLIPSIS}")
