"""One palette and one look for every figure."""

from collections.abc import Iterable
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

#: Groups and methods keep these colours throughout.
PALETTE = {
    "moved": "#00A08A",
    "reference": "#F2AD00",
    "naive": "#8C8C8C",
    "optimal_transport": "#0072B2",
    "fairadapt": "#D55E00",
    "sequential_transport": "#CC79A7",
    "ink": "#222222",
}

#: Colours for groups in general: the moved group, the reference group, then any others.
GROUP_COLOURS = [PALETTE["moved"], PALETTE["reference"], "#5B4B8A", "#56B4E9", "#8C510A", "#555555"]

#: The methods' names in legends and tables.
METHOD_NAMES = {
    "naive": "Naive",
    "optimal_transport": "Optimal transport",
    "fairadapt": "fairadapt",
    "sequential_transport": "Sequential transport",
}

#: Matplotlib settings, for ``matplotlib.rc_context`` or ``rcParams.update``.
STYLE: dict[Any, Any] = {
    "figure.figsize": (6.8, 3.6),
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "font.size": 10.5,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=GROUP_COLOURS),
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "lines.linewidth": 1.8,
    "pdf.fonttype": 42,
}


def axes(ax: Axes | None, height: float | None = None) -> Axes:
    """Return ``ax``, or when it is ``None`` the axes of a new figure, ``height`` inches tall."""
    if ax is not None:
        return ax
    width, usual = plt.rcParams["figure.figsize"]
    return plt.subplots(figsize=(width, height or usual), layout="constrained")[1]


def label_rows(ax: Axes, rows: Any, names: Iterable[Any], margin: float = 0.6) -> None:
    """Name the rows of a plot, which run from the top down."""
    ax.set_yticks(rows, [literal(name) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(np.max(rows, initial=0) + margin, -margin)


def draw_grid(ax: Axes, axis: Literal["both", "x", "y"]) -> None:
    """Draw a pale grid behind everything else, whatever style is in force."""
    ax.set_axisbelow(True)
    ax.grid(axis=axis, color=STYLE["grid.color"])


def dotted_line(ax: Axes, x: float | None, label: str | None = None) -> None:
    """Mark a value such as the decision threshold, unless it is ``None``."""
    if x is not None:
        ax.axvline(x, color=PALETTE["ink"], linewidth=0.8, linestyle=":", label=label)


def legend_above(ax: Axes) -> None:
    """Set the legend in one line above the axes, if anything has a label."""
    if keys := ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(keys), borderaxespad=0)


def tint(colour: str, strength: float) -> tuple[float, ...]:
    """Mix a colour with white. Unlike a transparent colour, it hides what lies behind it."""
    return tuple(1 - strength + strength * part for part in to_rgb(colour))


def literal(text: Any) -> str:
    """Make a column name or value safe as a label: not read as mathematics, nor left out.

    Matplotlib typesets whatever stands between dollar signs, and drops from legends any label
    that starts with an underscore.
    """
    label = str(text).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label
