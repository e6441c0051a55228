"""The parts of a gap between groups, and their sensitivity to unmeasured confounding."""

from collections.abc import Hashable, Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fairtwin._core.checks import require_choice
from fairtwin._core.wording import number
from fairtwin.plots.style import (
    GROUP_COLOURS,
    PALETTE,
    axes,
    draw_grid,
    label_rows,
    legend_above,
    literal,
    tint,
)

_EFFECTS = {
    "total": PALETTE["ink"],
    "direct": PALETTE["sequential_transport"],
    "indirect": GROUP_COLOURS[2],
    "spurious": PALETTE["naive"],
}
_GRID = 200  # Points along each axis of the contour plot.
_MARGIN = 1.5  # Its axes run this many times as far as the furthest mark,
_LIMITS = (0.02, 0.995)  # but end between these strengths.
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def plot_gap(
    gap: Any,
    *,
    unit: str = "Reference group less the others",
    labels: Mapping[Hashable, str] | None = None,
    paths: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a gap and its parts as bars with intervals, in the units of the outcome.

    The indirect effect's paths are drawn below it. Where paths share a tier, their order is
    unknown, and two small triangles mark each one's estimate when it is put first and last.

    Parameters
    ----------
    gap : GapDecomposition
        What :func:`fairtwin.analysis.decompose_gap` returns.
    unit : str
        The label of the axis.
    labels : dict, optional
        Text to show in place of an effect's or a path's name.
    paths : bool
        Whether to show the paths.
    ax : Axes, optional
        Where to draw. New axes grow with the number of paths.
    """
    labels = labels or {}
    routes = gap.paths if paths and len(gap.paths) > 1 else gap.paths[:0]
    table = pd.concat([gap.effects[:3], routes, gap.effects[3:]])
    is_effect = np.r_[[True] * 3, [False] * len(routes), True]
    rows = np.cumsum(np.where(is_effect | np.roll(is_effect, 1), 1.0, 0.75)) - 1
    ax = axes(ax, height=0.9 + 0.42 * (rows[-1] + 1))
    colours = [
        tint(_EFFECTS[name], 0.55) if effect else tint(_EFFECTS["indirect"], 0.28)
        for name, effect in zip(table.index, is_effect, strict=True)
    ]
    ax.barh(rows, table["estimate"], np.where(is_effect, 0.62, 0.45), color=colours)
    ax.hlines(rows, table["low"], table["high"], color=PALETTE["ink"], linewidth=1.4)
    if (order_matters := (table["if_first"] - table["if_last"]).abs().to_numpy() > 0).any():
        for place, marker, offset in [("first", "v", -0.2), ("last", "^", 0.2)]:
            at = table[f"if_{place}"][order_matters], rows[order_matters] + offset
            ax.plot(*at, marker, color=_EFFECTS["indirect"], ms=5, label=f"If {place} in its tier")
        legend_above(ax)
    titles = [
        labels.get(name, name.capitalize()) if effect else _path_title(name, labels)
        for name, effect in zip(table.index, is_effect, strict=True)
    ]
    label_rows(ax, rows, titles)
    margin, largest = ax.get_yaxis_transform(), table["estimate"].abs().max()
    for row, title, effect, value in zip(
        rows, ax.get_yticklabels(), is_effect, table["estimate"], strict=True
    ):
        font = {"weight": "bold", "size": 10.5} if effect else {"weight": "normal", "size": 9.5}
        text = number(value, beside=largest)
        note = ax.annotate(text, (1, row), (48, 0), margin, "offset points")
        note.set(ha="right", va="center", **font)
        title.set(**font)
    ax.axvline(0, color=PALETTE["ink"], linewidth=0.8)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=6)
    ax.xaxis.set_major_formatter(lambda value, _: _tick_label(value))
    ax.set_xlabel(literal(unit))
    ax.use_sticky_edges = False
    draw_grid(ax, "x")
    return ax


def plot_sensitivity(
    gap: Any,
    effect: str = "direct",
    *,
    benchmarks: Mapping[str, Mapping[str, float]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw contours of an effect's worst-case bound, by strength of unmeasured confounding.

    The thick contour is where the effect could be zero. It crosses the diagonal at the robustness
    value.

    Parameters
    ----------
    gap : GapDecomposition
        What :func:`fairtwin.analysis.decompose_gap` returns.
    effect : {"direct", "indirect"}
        The effect to bound.
    benchmarks : dict, optional
        Strengths to mark under their labels, each as ``gap.benchmark`` returns it.
    ax : Axes, optional
        Where to draw.
    """
    require_choice("effect", effect, gap.sensitivity.index)
    estimate, value, scale = gap.sensitivity.loc[
        effect, ["estimate", "robustness_value", "bias_scale"]
    ]
    if not scale:
        raise ValueError(
            f"No unmeasured confounder can bias this {effect} effect: nothing to draw."
        )
    marks = {
        name: (each["group_r2"], each["outcome_r2"]) for name, each in (benchmarks or {}).items()
    }
    furthest = np.max([(value, value), *marks.values()], axis=0)
    ends = np.minimum(_MARGIN * furthest, (1 + furthest) / 2).clip(*_LIMITS)
    group, outcome = np.meshgrid(*(end * np.linspace(0, 1, _GRID) ** 2 for end in ends))
    bound = estimate - np.copysign(scale, estimate) * np.sqrt(outcome * group / (1 - group))

    ax, red = axes(ax), PALETTE["fairadapt"]
    # Contours run from the estimate to as far on the other side of zero.
    levels = MaxNLocator(8).tick_values(-abs(estimate), abs(estimate))
    levels = levels[np.abs(levels) > 1e-9 * scale]
    lines = ax.contour(group, outcome, bound, levels, colors=PALETTE["naive"], linewidths=0.9)
    # They are furthest apart on the diagonal, so their labels go there.
    along = np.abs(bound.diagonal() - estimate)
    distances = np.sign(estimate) * (estimate - levels)
    distances = distances[(distances > 0) & (distances < along[-1])]
    places = [np.interp(distances, along, each.diagonal()) for each in (group, outcome)]
    ax.clabel(lines, fmt=_tick_label, fontsize=9, manual=np.transpose(places))
    ax.contour(group, outcome, bound, [0], colors=red, linewidths=2.2)
    ax.plot([], [], color=red, linewidth=2.2, label=f"The {effect} effect could be zero")
    ax.plot(value, value, "o", color=red, label=f"Robustness value, {value:.1%}")
    for name, point in marks.items():
        ax.plot(*point, "D", color=PALETTE["ink"], markersize=5, clip_on=False)
        ax.annotate(literal(name), point, (5, 6), textcoords="offset points", bbox=_BACKING)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0 if ends.min() > 0.08 else 1))
    ax.set_xlabel("Confounder's strength for the group (group_r2)")
    ax.set_ylabel("Strength for the outcome (outcome_r2)")
    legend_above(ax)
    return ax


def _tick_label(value: float) -> str:
    return f"{value:z,g}".replace("-", "\N{MINUS SIGN}")


def _path_title(name: Hashable, labels: Mapping[Hashable, str]) -> str:
    """Name a path, or each column of a tier, in at most two short lines."""
    title = labels.get(name) or ", ".join(labels.get(each, each) for each in str(name).split(", "))
    return fill(f"through {title}", 32, max_lines=2, placeholder=" \N{HORIZONTAL ELLIPSIS}")
