"""Figures that compare groups: their metrics, confusion matrices and curves."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from fairtwin._core.checks import as_list, listing, require_choice, require_columns
from fairtwin._core.types import Label
from fairtwin.metrics import MetricFrame
from fairtwin.plots.estimates import draw_estimates
from fairtwin.plots.style import (
    GROUP_COLOURS,
    PALETTE,
    axes,
    draw_grid,
    label_rows,
    legend_above,
    literal,
)

_MATRICES_IN_A_ROW = 3
_OUTCOMES = {
    "tn": "true negatives",
    "fp": "false positives",
    "fn": "false negatives",
    "tp": "true positives",
}
Thresholds = float | Mapping[Any, float] | None
_RATES = {"selected": "Selected", "tpr": "True\npositive", "fpr": "False\npositive"}


def plot_metric_frame(
    frame: MetricFrame, metric: Hashable = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a metric for each group as a dot with its interval.

    A hollow dot rests on too few rows to judge. A dotted line marks the overall value, or that of
    each stratum, and the right-hand margin gives each dot's sample size.

    Parameters
    ----------
    frame : MetricFrame
        The results.
    metric : str, optional
        Which of the frame's metrics to draw, if it has several.
    ax : Axes, optional
        Where to draw. New axes grow with the number of groups.

    Examples
    --------
    >>> from fairtwin.metrics import MetricFrame
    >>> from fairtwin.metrics import selection_rate
    >>> frame = MetricFrame(
    ...     metrics=selection_rate, y_true=None, y_pred=[0, 1], sensitive_features=["a", "b"]
    ... )
    >>> plot_metric_frame(frame).get_xlabel()
    'Selection rate'
    """
    table = frame.intervals()
    names = list(table.index.unique("metric"))
    if metric is None and len(names) > 1:
        raise ValueError(f"The frame has several metrics. Name one of {listing(names)}.")
    metric = names[0] if metric is None else metric
    require_choice("metric", metric, names)
    table = table.xs(metric)
    overall = frame.overall[metric] if isinstance(frame.by_group, pd.DataFrame) else frame.overall
    overall = pd.to_numeric(np.ravel(overall), errors="coerce")
    n_groups = len(table) // len(overall)
    rows = np.arange(len(table)) + 0.6 * (np.arange(len(table)) // n_groups)

    ax = axes(ax, height=min(1.1 + 0.27 * (rows[-1] + 1), 40))
    ink = PALETTE["ink"]
    ax.plot([], [], ":", color=ink, linewidth=0.9, label="Overall")
    draw_estimates(ax, rows, table, f"Fewer than {frame.min_size} rows")
    spans = rows.reshape(-1, n_groups)
    ax.vlines(overall, spans[:, 0] - 0.5, spans[:, -1] + 0.5, color=ink, lw=0.9, ls=":")
    known = table["estimate"].notna()
    margin: dict[str, Any] = {
        "transform": ax.get_yaxis_transform(),
        "color": GROUP_COLOURS[-1],
        "fontsize": 9,
        "va": "center",
    }
    for row, size, members, found in zip(rows, table["n"], frame.sizes, known, strict=True):
        ax.text(1.01, row, f"n = {size:,.0f}", **margin)
        if not found:
            ax.text(0.07, row, "undefined" if members else "nobody", style="italic", **margin)
    label_rows(ax, rows, map(_group_name, table.index))
    ax.set_xlabel(_metric_label(metric))
    draw_grid(ax, "x")
    legend_above(ax)
    return ax


def plot_confusion_matrices(
    counts: pd.DataFrame, *, reference: Label = None, ax: Axes | None = None
) -> Axes:
    """Draw each group's confusion matrix, with each count's share of its true outcome.

    The shares in the right-hand column are thus the false and the true positive rate.

    Parameters
    ----------
    counts : DataFrame
        What :func:`fairtwin.metrics.confusion_counts` returns.
    reference : optional
        The group to draw in the reference group's colour.
    ax : Axes, optional
        Where to draw. New axes grow with the number of groups.

    Examples
    --------
    >>> from fairtwin.metrics import confusion_counts
    >>> counts = confusion_counts([0, 1], [1, 1], sensitive_features=["a", "b"])
    >>> len(plot_confusion_matrices(counts).patches)
    8
    """
    require_columns(counts, _OUTCOMES)
    colours = _group_colours(counts.index, reference)
    n_columns = min(len(counts), _MATRICES_IN_A_ROW)
    n_rows = ceil(len(counts) / n_columns)
    ax = axes(ax, height=0.6 + 2.2 * n_rows)
    matrices = counts[list(_OUTCOMES)].to_numpy(dtype=float).reshape(-1, 2, 2)
    lefts, tops = 2.2 * np.arange(n_columns), 2.5 * np.arange(n_rows)
    for number, (group, matrix) in enumerate(zip(counts.index, matrices, strict=True)):
        left, top = lefts[number % n_columns], tops[number // n_columns]
        ax.text(left + 1, top - 0.08, literal(_group_name(group)), ha="center", weight="bold")
        for (truth, decision), value in np.ndenumerate(matrix):
            share = value / matrix[truth].sum() if matrix[truth].any() else np.nan
            x, y = left + decision, top + truth
            shade = to_rgba(colours[group], 0.06 + 0.55 * np.nan_to_num(share))
            ax.add_patch(Rectangle((x, y), 1, 1, facecolor=shade, edgecolor="white", linewidth=2))
            amount = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
            rate = "undefined" if np.isnan(share) else f"{share:.1%}"
            name = list(_OUTCOMES.values())[2 * truth + decision]
            if n_columns == _MATRICES_IN_A_ROW:
                name = name.replace(" ", "\n")
            ax.text(x + 0.5, y + 0.5, f"{rate}\n{amount}\n{name}", ha="center", va="center", size=9)
    ax.set_xticks(np.add.outer(lefts, [0.5, 1.5]).ravel(), ["Negative", "Positive"] * n_columns)
    ax.set_yticks(np.add.outer(tops, [0.5, 1.5]).ravel(), ["Negative", "Positive"] * n_rows)
    ax.set(xlim=(0, lefts[-1] + 2), ylim=(tops[-1] + 2, -0.3), xlabel="Decision", ylabel="Outcome")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def plot_roc_curves(
    curves: pd.DataFrame,
    *,
    thresholds: Thresholds = None,
    reference: Label = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's true positive rate against its false positive rate.

    Parameters
    ----------
    curves : DataFrame
        What :func:`fairtwin.metrics.roc_curves` returns.
    thresholds : float or dict, optional
        A threshold to mark on every curve, or one for each group named.
    reference : optional
        The group to draw in the reference group's colour.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> from fairtwin.metrics import roc_curves
    >>> curves = roc_curves([0, 1], [0.2, 0.7], sensitive_features=["a", "a"])
    >>> plot_roc_curves(curves).get_legend().get_texts()[0].get_text()
    'a (area 1.00)'
    """
    rates = ["false_positive_rate", "true_positive_rate"]
    require_columns(curves, rates)
    ax = _unit_square(ax)
    for label, curve, style, threshold in _by_group(curves, reference, thresholds):
        x, y = curve[rates].to_numpy().T
        area = -np.trapezoid(y, x)
        note = "undefined" if np.isnan(area) else f"area {area + 0:.2f}"
        ax.plot(x, y, label=f"{label} ({note})", **style)
        if threshold is not None:
            step = max(curve.index.searchsorted(threshold, side="right") - 1, 0)
            _mark(ax, x[step], y[step], style)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    ax.legend(loc="lower right")
    return ax


def plot_calibration_curves(
    curves: pd.DataFrame, *, reference: Label = None, ax: Axes | None = None
) -> Axes:
    """Draw each group's rate of positive outcomes against the score, with intervals.

    A calibrated score follows the diagonal. A hollow dot rests on too few rows to judge.

    Parameters
    ----------
    curves : DataFrame
        What :func:`fairtwin.metrics.calibration_curves` returns.
    reference, ax
        As for :func:`plot_roc_curves`.

    Examples
    --------
    >>> from fairtwin.metrics import calibration_curves
    >>> curves = calibration_curves([0, 1], [0.2, 0.7], sensitive_features=["a", "a"])
    >>> plot_calibration_curves(curves).get_xlabel()
    'Score'
    """
    require_columns(curves, ["score", "outcome_rate", "low", "high", "too_small"])
    ax = _unit_square(ax)
    for label, curve, style, _ in _by_group(curves, reference, None):
        x, y, colour = curve["score"], curve["outcome_rate"], style["color"]
        ax.plot(x, y, label=label, **style)
        ax.vlines(x, curve["low"], curve["high"], color=colour, linewidth=1)
        fills = np.where(curve["too_small"], "white", colour).tolist()
        ax.scatter(x, y, s=16, facecolors=fills, edgecolors=colour, zorder=3)
    ax.set(xlabel="Score", ylabel="Share with a positive outcome")
    ax.legend(loc="best")
    return ax


def plot_threshold_sweep(
    sweep: pd.DataFrame,
    metric: str = "true_positive_rate",
    *,
    thresholds: Thresholds = None,
    reference: Label = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one of each group's rates against the threshold.

    Parameters
    ----------
    sweep : DataFrame
        What :func:`fairtwin.metrics.threshold_sweep` returns.
    metric : str
        The column to draw.
    thresholds, reference, ax
        As for :func:`plot_roc_curves`.

    Examples
    --------
    >>> from fairtwin.metrics import threshold_sweep
    >>> sweep = threshold_sweep([0, 1], [0.2, 0.7], sensitive_features=["a", "a"])
    >>> plot_threshold_sweep(sweep, "accuracy").get_ylabel()
    'Accuracy'
    """
    require_columns(sweep, [metric])
    ax = axes(ax)
    for label, curve, style, threshold in _by_group(sweep, reference, thresholds):
        note = " (undefined)" if curve[metric].isna().all() else ""
        ax.plot(curve.index, curve[metric], label=label + note, **style)
        if threshold is not None:
            _mark(ax, threshold, np.interp(threshold, curve.index, curve[metric]), style)
    ax.set(xlabel="Threshold", ylabel=_metric_label(metric))
    draw_grid(ax, "both")
    ax.legend(loc="best")
    return ax


def plot_before_after(rates: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each group's rates before an intervention (hollow) and after it (filled).

    Parameters
    ----------
    rates : DataFrame
        Tables of ``MetricFrame.intervals()``, stacked under the keys "before" and "after".
    ax : Axes, optional
        Where to draw.
    """
    ax = axes(ax)
    names, groups = rates.index.unique(1), rates.index.unique(2)
    handles = []
    for number, (group, colour) in enumerate(_group_colours(groups).items()):
        look: dict[str, Any] = {"color": colour, "marker": "os^Dv"[number % 5]}
        handles.append(Line2D([], [], linestyle="", label=literal(group), **look))
        for row, name in enumerate(names):
            y = row + 0.6 * ((number + 0.5) / len(groups) - 0.5)
            before, after = (rates.loc[stage, name, group] for stage in ("before", "after"))
            ax.plot([before["estimate"], after["estimate"]], [y, y], ":", color=colour, lw=1.2)
            ends = [after["low"], after["high"]]
            ax.plot(ends, [y, y], color=colour, lw=5, alpha=0.3, solid_capstyle="butt")
            ax.plot(before["estimate"], y, markerfacecolor="white", **look)
            ax.plot(after["estimate"], y, **look)
    ax.set_yticks(range(len(names)), [_RATES.get(name, literal(name)) for name in names])
    ax.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.5, -0.5), xlabel="Rate")
    draw_grid(ax, "x")
    ax.legend(handles=handles, loc="lower right", handletextpad=0.1)
    return ax


def plot_before_after_panels(rates: Mapping[str, pd.DataFrame]) -> Figure:
    """Put several plots of :func:`plot_before_after` side by side, each under its title."""
    figure, panels = plt.subplots(
        1, len(rates), figsize=(6.8, 2.7), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (title, table) in zip(panels[0], rates.items(), strict=True):
        plot_before_after(table, ax).set_title(literal(title))
    return figure


def _group_name(group: Label) -> str:
    """Spell out a group, or a combination of groups."""
    return ", ".join(map(str, as_list(group)))


def _metric_label(metric: Hashable) -> str:
    """Turn a name such as ``selection_rate`` into an axis label."""
    words = str(metric).replace("_", " ").strip()
    return literal(words[:1].upper() + words[1:])


def _group_colours(groups: pd.Index, reference: Label = None) -> dict[Any, str]:
    """Give each group a colour, keeping the reference group's for ``reference``."""
    order = list(groups)
    if reference is not None:
        require_choice("reference", reference, order)
        order.insert(1, order.pop(order.index(reference)))
    return {group: GROUP_COLOURS[order.index(group) % len(GROUP_COLOURS)] for group in groups}


def _by_group(
    table: pd.DataFrame, reference: Label, thresholds: Thresholds
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], float | None]]:
    """Yield each group's label, its rows, the style of its line and its threshold."""
    groups = table.index.droplevel(-1).unique()
    marked = thresholds if isinstance(thresholds, Mapping) else dict.fromkeys(groups, thresholds)
    for group in marked:
        require_choice("A group in thresholds", group, groups)
    colours = _group_colours(groups, reference)
    for group, dashes in zip(groups, cycle(["-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1))])):
        style = {"color": colours[group], "ls": dashes}
        yield literal(_group_name(group)), table.xs(group), style, marked.get(group)


def _unit_square(ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=PALETTE["naive"], linewidth=0.8)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def _mark(ax: Axes, x: float, y: float, style: dict[str, Any]) -> None:
    ax.plot(x, y, "o", color=style["color"], markeredgecolor=PALETTE["ink"], zorder=4)
