"""Estimates as dots with their intervals, one in each row."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fairtwin._core.checks import as_list, require_choice, require_columns
from fairtwin.plots.style import (
    PALETTE,
    axes,
    dotted_line,
    draw_grid,
    label_rows,
    legend_above,
    literal,
)

#: The counterfactual metrics' names in figures and tables.
TWIN_METRIC_NAMES = {
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "class_balance_fpr": "Class balance (FPR)",
    "class_balance_fnr": "Class balance (FNR)",
    "equal_treatment": "Equal treatment",
    "mean_absolute_change": "Mean absolute change",
    "flipped_to_positive": "Flipped to positive",
    "flipped_to_negative": "Flipped to negative",
    "net_flips": "Net flips",
}
# Differences of scores or of shares, which can stand on one axis.
_DIFFERENCES = [
    "demographic_parity",
    "equal_opportunity",
    "mean_absolute_change",
    "flipped_to_positive",
    "flipped_to_negative",
]


def plot_estimates(
    table: pd.DataFrame, *, lines: Mapping[float, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each row's ``estimate`` between its ``low`` and ``high``.

    A dot is hollow where the column ``too_small`` is true. ``lines`` maps values to mark to their
    labels.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"estimate": 0.7, "low": 0.6, "high": 0.9}, index=["Women"])
    >>> plot_estimates(table, lines={0.8: "Four fifths"}).get_legend().get_texts()[0].get_text()
    'Four fifths'
    """
    require_columns(table, ["estimate", "low", "high"])
    ax, rows = axes(ax), np.arange(len(table))
    draw_estimates(ax, rows, table, "Few people")
    for (value, label), style in zip((lines or {}).items(), ["--", ":", "-."], strict=False):
        ax.axvline(value, color=PALETTE["fairadapt"], lw=1.1, ls=style, label=literal(label))
    label_rows(ax, rows, table.index)
    draw_grid(ax, "x")
    legend_above(ax)
    return ax


def plot_counterfactual_intervals(
    intervals: pd.DataFrame, metrics: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each metric's estimate and interval, and mark the value that means no change.

    Parameters
    ----------
    intervals : DataFrame
        What :func:`fairtwin.analysis.counterfactual_intervals` returns: the columns ``estimate``,
        ``low`` and ``high``, by metric or by (model, metric).
    metrics : list of str, optional
        Which to draw. By default the differences, as the ratios need another scale.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> import pandas as pd
    >>> row = {"estimate": 0.2, "low": 0.1, "high": 0.3}
    >>> ax = plot_counterfactual_intervals(pd.DataFrame(row, index=["demographic_parity"]))
    >>> ax.get_yticklabels()[0].get_text()
    'Demographic parity'
    """
    require_columns(intervals, ["estimate", "low", "high"])
    known = list(intervals.index.unique(-1))
    shown = as_list(metrics) or [name for name in _DIFFERENCES if name in known] or known
    for name in shown:
        require_choice("metrics", name, known)
    tables = {"": intervals}
    if intervals.index.nlevels > 1:
        tables = {model: intervals.loc[model] for model in intervals.index.unique(0)}

    ax = axes(ax)
    for number, (model, table) in enumerate(tables.items()):
        table = table.reindex(shown)
        rows = np.arange(len(shown)) + (number - (len(tables) - 1) / 2) * 0.6 / len(tables)
        colour = PALETTE["ink" if number % 2 else "sequential_transport"]
        ax.hlines(rows, table["low"], table["high"], color=colour, linewidth=2)
        marker = "osD^v"[number % 5]
        ax.plot(table["estimate"], rows, marker, color=colour, markersize=5, label=literal(model))
        for row in rows[~np.isfinite(table["estimate"].to_numpy())]:
            place = ax.get_yaxis_transform()
            ax.text(0.07, row, "undefined", color=colour, va="center", transform=place)
    for unchanged in {int(name.startswith("class_balance")) for name in shown}:
        dotted_line(ax, unchanged)
    names = [TWIN_METRIC_NAMES.get(name, name) for name in shown]
    label_rows(ax, np.arange(len(shown)), names, margin=0.5)
    ax.set_xlabel("Estimate and interval (dotted: no change)")
    draw_grid(ax, "x")
    if len(tables) > 1:
        legend_above(ax)
    return ax


def draw_estimates(ax: Axes, rows: np.ndarray, table: pd.DataFrame, hollow: str) -> None:
    """Draw the dots and their lines. ``hollow`` says in the legend what a hollow dot means."""
    ink, estimates = PALETTE["ink"], table["estimate"].to_numpy()
    small = np.broadcast_to(table.get("too_small", False), len(rows)) & ~np.isnan(estimates)
    solid = ~small & ~np.isnan(estimates)
    ax.hlines(rows, table["low"], table["high"], color=ink, linewidth=1.4)
    ax.plot(estimates[solid], rows[solid], "o", color=ink, markersize=5.5)
    if small.any():
        ax.plot(estimates[small], rows[small], "o", color=ink, mfc="white", ms=5.5, label=hollow)
