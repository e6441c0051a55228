"""What an intervention does to each group's rates, and what it costs in accuracy."""

from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fairtwin.plots.style import GROUP_COLOURS, PALETTE, axes, literal

_RATES = {"selected": "Selected", "tpr": "True\npositive", "fpr": "False\npositive"}
_PRE, _IN, _POST = "#5B4B8A", "#8C510A", "#2F8FC7"

#: Each intervention's name, colour and marker. The colour tells at which stage it acts.
INTERVENTIONS = {
    "unawareness": ("Unawareness", _PRE, "o"),
    "feldman": ("Feature repair", _PRE, "s"),
    "kamiran_calders_reweighing": ("Reweighing", _PRE, "^"),
    "zemel": ("Fair representation", _PRE, "D"),
    "twins": ("Twin classifier", PALETTE["sequential_transport"], "*"),
    "kamishima": ("Prejudice remover", _IN, "v"),
    "zhang": ("Adversarial debiasing", _IN, "P"),
    "agarwal": ("Reductions", _IN, "h"),
    "hardt": ("Group thresholds", _POST, "x"),
    "kamiran_reject_option": ("Reject option", _POST, "+"),
    "feldman_scores": ("Score repair", _POST, "<"),
    "pleiss": ("Calibrated odds", _POST, ">"),
}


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
    for number, group in enumerate(groups):
        look: dict[str, Any] = {
            "color": GROUP_COLOURS[number % len(GROUP_COLOURS)],
            "marker": "os^Dv"[number % 5],
        }
        handles.append(Line2D([], [], linestyle="", label=literal(group), **look))
        for row, name in enumerate(names):
            y = row + 0.6 * ((number + 0.5) / len(groups) - 0.5)
            before, after = (rates.loc[stage, name, group] for stage in ("before", "after"))
            ax.plot(
                [before["estimate"], after["estimate"]], [y, y], ":", color=look["color"], lw=1.2
            )
            ax.plot([after["low"], after["high"]], [y, y], color=look["color"], lw=5, alpha=0.3)
            ax.plot(before["estimate"], y, markerfacecolor="white", **look)
            ax.plot(after["estimate"], y, **look)
    ax.set_yticks(range(len(names)), [_RATES.get(name, literal(name)) for name in names])
    ax.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.5, -0.5), xlabel="Rate")
    ax.grid(axis="x")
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


def plot_frontier(trials: pd.DataFrame, gap: Hashable, ax: Axes | None = None) -> Axes:
    """Draw accuracy against a gap for many fitted models, with the best accuracy at each gap.

    Parameters
    ----------
    trials : DataFrame
        One row for each model, with the columns ``intervention``, ``accuracy`` and ``gap``.
    gap : str
        The column that holds the gap.
    ax : Axes, optional
        Where to draw. Each intervention is labelled, ready for a legend.
    """
    ax = axes(ax)
    ordered = trials.sort_values(gap)
    ax.step(
        ordered[gap],
        ordered["accuracy"].cummax(),
        where="post",
        color="#999999",
        lw=1.2,
        label="Frontier",
    )
    for key, rows in trials.groupby("intervention", sort=False, observed=True):
        name, colour, marker = INTERVENTIONS.get(key, (literal(key), PALETTE["ink"], "X"))
        size = 10 if marker in "*X" else 5.5
        ax.plot(
            rows[gap],
            rows["accuracy"],
            marker,
            color=colour,
            markersize=size,
            alpha=0.8,
            label=name,
        )
    ax.set(xlabel="Gap", ylabel="Accuracy")
    ax.set_xlim(left=0)
    ax.grid()
    return ax
