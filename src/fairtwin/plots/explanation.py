"""The steps from a person's score to their twins', and the verdict's sensitivity to ranks."""

from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairtwin.plots.style import PALETTE, axes, dotted_line, draw_grid, label_rows

_TWIN = PALETTE["sequential_transport"]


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
    colours = np.where(steps >= 0, _TWIN, PALETTE["ink"]).tolist()
    ax.barh(rows[1:-1], steps, left=levels[:-1], height=0.6, color=colours)
    ax.vlines(levels, rows[:-1], rows[1:], color=PALETTE["naive"], linewidth=0.8, zorder=0.9)
    ax.plot(levels[0], rows[0], "o", color=PALETTE["moved"], markersize=9)
    ax.plot(levels[-1], rows[-1], "D", color=_TWIN, markersize=8)
    digits = ".3f" if np.abs(levels).max() < 100 else ",.0f"
    texts = [f"{levels[0]:{digits}}", *(f"{step:+z{digits}}" for step in steps)]
    texts.append(f"{levels[-1]:{digits}}")
    ends = [levels[0], *np.maximum(levels[:-1], levels[1:]), levels[-1]]
    for row, end, text in zip(rows, ends, texts, strict=True):
        shown = text.replace("-", "\N{MINUS SIGN}")
        note = ax.annotate(shown, (end, row), (8, 0), textcoords="offset points", va="center")
        note.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 1})  # Covers the threshold.
    dotted_line(ax, threshold)

    wording = {"direct": "Direct effect", **(labels or {})}
    names = ["Own score", *(wording.get(term, term) for term in terms.columns), "Twin's score"]
    label_rows(ax, rows, names)
    marks = levels if threshold is None else np.r_[levels, threshold]
    span = np.ptp(marks) or 0.1
    ax.set_xlim(marks.min() - 0.08 * span, marks.max() + 0.28 * span)
    ax.set_xlabel("Mean score" if person is None else "Score")
    return ax


def plot_explanation(explanation: Any, *, labels: Mapping[Hashable, str] | None = None) -> Figure:
    """Draw what :func:`fairtwin.analysis.explain` returns, in three panels.

    ``labels`` gives text to show in place of a column's name.
    """
    steps = explanation.steps.largest(6)
    heights = [1.0, 0.7 + 0.24 * steps.terms.shape[1], 1.6]
    figure, (twins, path, curve) = plt.subplots(
        3, figsize=(6.4, 2.1 + sum(heights)), height_ratios=heights, layout="constrained"
    )
    person, threshold = steps.terms.index[0], explanation.threshold
    plot_waterfall(steps, person, labels=labels, threshold=threshold, ax=path)
    scores = explanation.twin_scores
    low, high = path.get_xlim()
    ends = min(low, scores.min()), max(high, scores.max())
    shares = np.full(len(scores), 1 / len(scores))
    twins.hist(scores, 50, range=ends, weights=shares, color=_TWIN, label="Twins")
    (own,) = twins.plot(explanation.score, 0, "o", color=PALETTE["moved"], ms=9, label="Own score")
    own.set(clip_on=False, zorder=3)  # It sits on the axis.
    dotted_line(twins, threshold, "Threshold")
    twins.set(title="The twins' scores, if ranks are kept", xlim=ends, ylabel="Share")
    twins.yaxis.set_major_formatter("{x:.0%}")
    twins.legend(loc="best", fontsize=9)
    path.set(title="The steps to their mean", xlim=ends)
    plot_rank_sensitivity(explanation.curve, ax=curve)
    lost = "" if explanation.lost_at is None else f", lost at {explanation.lost_at:g}"
    curve.set_title(f"Verdict: {explanation.verdict}{lost}")
    return figure


def plot_rank_sensitivity(
    curve: pd.DataFrame, *, label: str | None = None, colour: str = _TWIN, ax: Axes | None = None
) -> Axes:
    """Draw the flip probability against the rank correlation, with any confidence limits.

    ``curve`` is the attribute of that name of an :class:`~fairtwin.analysis.Explanation`.
    """
    ax = axes(ax)
    ax.plot(curve.index, curve["flip_probability"], color=colour, label=label, clip_on=False)
    if "flip_probability_low" in curve:
        band = curve["flip_probability_low"], curve["flip_probability_high"]
        ax.fill_between(curve.index, *band, color=colour, alpha=0.25, linewidth=0)
    ax.set(xlim=(1, 0), ylim=(0, 1), ylabel="Probability of\nanother decision")
    ax.set_xlabel("Rank correlation (1: ranks are kept; 0: they mean nothing)")
    ax.yaxis.set_major_formatter("{x:.0%}")
    draw_grid(ax, "y")
    return ax
