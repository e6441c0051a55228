"""How near each check of the twins comes to its limit."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fairtwin.plots.style import PALETTE, axes, label_rows

# What a check gives when nothing is wrong, where that is not zero.
_IDEAL = {"resemblance": 0.5}
_WHOLE = ("outside support", "resemblance", "placebo moves")  # Checks of all variables at once.
_WIDEST = 2.5


def plot_diagnostics(
    diagnostics: Any, *, labels: Mapping[Hashable, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each check on a scale from its ideal value to its limit, so that failures stand out.

    Parameters
    ----------
    diagnostics : Diagnostics
        What :func:`fairtwin.analysis.diagnose` returns.
    labels : dict, optional
        Text to show in place of a variable's name.
    ax : Axes, optional
        Where to draw. By default, a new figure that is tall enough for the checks.

    Examples
    --------
    >>> from fairtwin import Naive
    >>> from fairtwin.analysis import diagnose
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 500).frame
    >>> ax = plot_diagnostics(diagnose(Naive(sensitive="s", reference=1).fit(people), people))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['Outside support', 'Resemblance']
    """
    table = diagnostics.table
    ax = axes(ax, height=0.9 + 0.3 * len(table))
    ideal = np.array([_IDEAL.get(check, 0.0) for check, _ in table.index])
    used = ((table["value"] - ideal) / (table["limit"] - ideal)).clip(0, _WIDEST).to_numpy()
    passed, rows = table["passed"].to_numpy(dtype=bool), np.arange(len(table))

    ax.axvspan(0, 1, color=PALETTE["moved"], alpha=0.1, linewidth=0)
    ax.hlines(rows, 0, used, color=PALETTE["naive"], linewidth=1)
    ax.plot(used[passed], rows[passed], "o", color=PALETTE["moved"], clip_on=False)
    ax.plot(used[~passed], rows[~passed], "X", color=PALETTE["ink"], markersize=9)
    for row, (value, limit, fine) in enumerate(table[["value", "limit", "passed"]].to_numpy()):
        ax.text(
            1.0,
            row,
            f"{value:.3f} {'≤' if fine else '>'} {limit:.3f}",
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
            fontweight="normal" if fine else "bold",
        )
    names = [
        check.capitalize() + ("" if check in _WHOLE else f": {(labels or {}).get(name, name)}")
        for check, name in table.index
    ]
    label_rows(ax, rows, names, margin=0.5)
    ax.tick_params(axis="y", pad=8)
    ax.set_xticks([0, 1], ["Ideal", "Limit"])
    ax.set_xlim(0, max(used.max(), 1) + 0.15)
    return ax
