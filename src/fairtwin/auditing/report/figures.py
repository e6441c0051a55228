"""The book's plots, drawn narrow enough for a phone and embedded in the page."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairtwin import plots
from fairtwin.auditing.findings import outcome_words
from fairtwin.auditing.group_stage import MIN_BAND
from fairtwin.auditing.impact import FOUR_FIFTHS
from fairtwin.auditing.results import Results

_WIDTH = 4.5
_MOST_IN_GRAPH, _MOST_STEPS = 30, 10
# Text stays text in the SVG, so the reader's own fonts draw any script.
_STYLE: Any = plots.STYLE | {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairtwin",
    "text.usetex": False,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Picture(NamedTuple):
    """A drawing as a data address, with its title and how to read it."""

    source: str
    title: str
    caption: str


def of_impact(result: Results, model: str) -> Picture | None:
    """Draw each group's impact ratio against the four-fifths line."""
    if (impact := result.parts.groups[model].impact) is None:
        return None
    others = impact.drop(index=result.parts.study.groups.cat.categories[0], errors="ignore")

    def plot(ax: Axes) -> None:
        reach = np.nanmax([1.1, *others["estimate"], *others["high"].clip(upper=2)]) * 1.05
        shown = others.assign(high=others["high"].clip(upper=reach))
        plots.plot_estimates(shown, lines={FOUR_FIFTHS: "Four fifths", 1: "Equal"}, ax=ax)
        ax.set(xlim=(0, reach), xlabel="Impact ratio")

    caption = "A dot is the estimate, and its line the plausible range."
    return Picture(_draw(plot, _height(others.index), width=5.4), "Impact ratios", caption)


def of_groups(result: Results, model: str) -> list[Picture]:
    """Draw one model's rates and calibration."""
    results = result.parts.groups[model]
    happened = outcome_words(result.parts.study, result.parts.scoring)
    words = {
        "selection_rate": (
            "Who gets a positive decision",
            "The share of each group. The fewer people, the longer the line of plausible values.",
        ),
        "true_positive_rate": (
            "Who is rightly picked",
            f"The same share among people for whom {happened[0]}.",
        ),
        "false_positive_rate": (
            "Who is wrongly picked",
            f"The same share among people for whom {happened[1]}.",
        ),
        "mean_score": ("The mean prediction", "A line spans the plausible values."),
        "mean_error": ("The mean error", "Above zero, the model predicts more than people have."),
    }
    pictures = [
        Picture(
            _draw(
                partial(plots.plot_estimates, results.rates.loc[metric]),
                _height(results.means.index),
                shares=metric.endswith("rate"),
            ),
            *words[metric],
        )
        for metric in words
        if metric in results.rates.index.unique("metric")
    ]
    if results.calibration is not None and len(results.calibration):
        first = result.parts.study.groups.cat.categories[0]
        reference = first if first in results.calibration.index.unique(0) else None
        plot = partial(plots.plot_calibration_curves, results.calibration, reference=reference)
        caption = (
            "On the diagonal, a score of 0.3 means that the outcome happens for 3 people in 10. "
            "Above it, the outcome is commoner than the scores say. Hollow dots rest on few "
            f"people, and bands of fewer than {MIN_BAND} are left out."
        )
        pictures.append(Picture(_draw(plot, 3.9), "What a score means in each group", caption))
    return pictures


def of_twins(result: Results, model: str) -> list[Picture]:
    """Draw the twins' scores under one model, and where the change comes from."""
    study, scoring, _, twins = result.parts
    if twins is None:
        return []
    score, steps = scoring.scores[model], twins.decompositions[model].largest(_MOST_STEPS)
    moved, reference = study.groups.loc[steps.score.index].unique(), study.groups.cat.categories[0]
    scores = partial(
        plots.plot_methods,
        steps.score,
        twins.scores[model],
        score[study.groups.loc[score.index] == reference],
        groups=(moved[0] if len(moved) == 1 else "Other groups", reference),
        threshold=scoring.threshold,
    )
    return [
        Picture(
            _draw(scores, 1.7 + 0.75 * len(twins.twins)),
            "Scores of people and of their twins",
            "The top row shows people as they are, and each row below shows their twins by one "
            "method. Right of the dotted line, the decision is positive.",
        ),
        Picture(
            _draw(
                partial(plots.plot_waterfall, steps),
                1.5 + _row_height(steps.terms) * steps.terms.shape[1],
            ),
            "Where the change comes from",
            "From the average person's score to the average twin's. The direct effect is what the "
            "model makes of the group itself. Each column's part is averaged over the orders in "
            "which they could change.",
        ),
    ]


def of_graph(result: Results) -> Picture | None:
    """Draw the assumed causes, if there are few enough to see. Tiers are listed instead."""
    study = result.parts.study
    if study.graph is None or study.graph.tiers or len(study.graph.nodes) > _MOST_IN_GRAPH:
        return None
    roles: dict[str, Any] = {
        "sensitive": study.sensitive,
        "outcome": study.outcome,
        "resolving": study.resolving,
    }
    size = len(study.graph.nodes)
    plot = partial(plots.plot_graph, study.graph, **roles)
    return Picture(
        _draw(plot, 2.9 if size <= 5 else 0.6 + 0.55 * size, width=5.8),
        "The assumed causes",
        "An arrow runs from a cause to its effect. The graph was supplied, not learnt from the "
        "data.",
    )


def _draw(
    plot: Callable[..., Any], height: float, shares: bool = False, width: float = _WIDTH
) -> str:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(width, height))
        ax = figure.subplots()
        plot(ax=ax)
        if shares:
            ax.set_xlim(-0.02, 1.02)
            ax.xaxis.set_major_formatter("{x:.0%}")
        labels = [label.get_text() for label in ax.get_yticklabels()]
        if any(len(label) > 14 for label in labels):
            ax.set_yticks(ax.get_yticks(), map(_wrap, labels), linespacing=1)
        legend = ax.get_legend()
        for text in legend.get_texts() if legend else ():
            text.set_text(_wrap(text.get_text(), 24))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    data = base64.b64encode(_NOT_XML.sub("", svg.getvalue()).encode()).decode()
    return f"data:image/svg+xml;base64,{data}"


def _height(labels: pd.Index) -> float:
    return 1.0 + _row_height(labels) * len(labels)


def _row_height(labels: Iterable[Any]) -> float:
    return 0.2 + 0.14 * max(len(_wrap(str(label)).splitlines()) for label in labels)


def _wrap(label: str, width: int = 16) -> str:
    lines = textwrap.wrap(label.replace(r"\$", "$"), width)
    shown = "\n".join(lines[:3]) + "\N{HORIZONTAL ELLIPSIS}" * (len(lines) > 3)
    return shown.replace("$", r"\$")
