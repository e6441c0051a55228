"""The steps from a person's score to their twin's."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fairtwin.plots.style import PALETTE, axes, literal


def plot_waterfall(
    decomposition: Any,
    person: Hashable = None,
    *,
    labels: Mapping[Hashable, str] | None = None,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a change of score as one step for the group itself and one for each variable.

    Parameters
    ----------
    decomposition : Decomposition
        What :func:`fairtwin.analysis.decompose` returns.
    person : row label, optional
        Whose steps to draw. By default, the mean over everyone who moves.
    labels : dict, optional
        Text to show in place of a term's name.
    threshold : float, optional
        Where to mark the decision threshold.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> from fairtwin import Naive
    >>> from fairtwin.analysis import decompose
    >>> import pandas as pd
    >>> people = pd.DataFrame({"sex": ["F", "M"]})
    >>> method = Naive(sensitive="sex", reference="M").fit(people)
    >>> steps = decompose(method, lambda rows: 0.2 + 0.3 * (rows["sex"] == "M"), people)
    >>> [text.get_text() for text in plot_waterfall(steps, person=0).texts]
    ['0.200', '+0.300', '0.500']
    """
    terms = decomposition.terms
    chosen = np.ones(len(terms), bool) if person is None else terms.index.isin([person])
    if person is not None and chosen.sum() != 1:
        raise ValueError(
            f"{chosen.sum()} of the people who move have the row label {person!r}. "
            "Choose a label that occurs once in decomposition.terms.index."
        )
    if not chosen.any():
        raise ValueError("Nobody moves, so there is no change to draw.")
    weights = getattr(decomposition, "weights", None)
    weights = None if weights is None or person is not None else weights[chosen]
    steps = np.average(terms[chosen], 0, weights)
    levels = np.average(decomposition.score[chosen], 0, weights) + np.r_[0, steps.cumsum()]
    rows = np.arange(len(steps) + 2)

    ax = axes(ax)
    colours = np.where(steps >= 0, PALETTE["sequential_transport"], PALETTE["ink"]).tolist()
    ax.barh(rows[1:-1], steps, left=levels[:-1], height=0.6, color=colours)
    ax.vlines(levels, rows[:-1], rows[1:], color=PALETTE["naive"], linewidth=0.8, zorder=0.9)
    ax.plot(levels[0], rows[0], "o", color=PALETTE["moved"], markersize=9)
    ax.plot(levels[-1], rows[-1], "D", color=PALETTE["sequential_transport"], markersize=8)
    digits = ".3f" if np.abs(levels).max() < 100 else ",.0f"
    texts = [f"{levels[0]:{digits}}", *(f"{step:+z{digits}}" for step in steps)]
    texts.append(f"{levels[-1]:{digits}}")
    ends = [levels[0], *np.maximum(levels[:-1], levels[1:]), levels[-1]]
    for row, end, text in zip(rows, ends, texts, strict=True):
        shown = text.replace("-", "\N{MINUS SIGN}")
        note = ax.annotate(shown, (end, row), (8, 0), textcoords="offset points", va="center")
        note.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 1})  # Covers the threshold.
    if threshold is not None:
        ax.axvline(threshold, color=PALETTE["ink"], linewidth=0.8, linestyle=":")

    wording = {"direct": "Direct effect", **(labels or {})}
    names = ["Own score", *(wording.get(term, term) for term in terms.columns), "Twin's score"]
    ax.set_yticks(rows, [literal(name) for name in names])
    ax.tick_params(axis="y", length=0)
    marks = levels if threshold is None else np.r_[levels, threshold]
    span = np.ptp(marks) or 0.1
    ax.set_xlim(marks.min() - 0.08 * span, marks.max() + 0.28 * span)
    ax.set(xlabel="Mean score" if person is None else "Score", ylim=(rows[-1] + 0.6, -0.6))
    return ax
