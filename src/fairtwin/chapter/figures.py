"""The figures that more than one chapter draws."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd

from fairtwin.chapter.exhibits import show_figure
from fairtwin.chapter.experiments import Rehearsal
from fairtwin.chapter.results import record
from fairtwin.mitigation import Intervention
from fairtwin.plots import plot_before_after_panels, plot_methods

_KEY_TO_RATES = (
    "Hollow marks are each group's rates under the baseline. Filled marks are those after the "
    "intervention, with 95% confidence intervals."
)


def show_methods(
    scores: pd.DataFrame,
    twin_scores: Mapping[str, pd.DataFrame],
    groups: tuple[str, str],
    name: str,
    caption: str,
    alt: str,
) -> None:
    """Show the methods' stacked densities as a numbered figure, with a panel for each model.

    ``scores`` is :func:`score_all` of everyone, and ``twin_scores`` that of each method's twins.
    """
    moved = next(iter(twin_scores.values())).index
    figure, panels = plt.subplots(1, scores.shape[1], figsize=(6.8, 4.6))
    for ax, (model, score) in zip(panels, scores.items(), strict=True):
        twins = {method: each[model] for method, each in twin_scores.items()}
        plot_methods(score[moved], twins, score.drop(moved), groups=groups, ax=ax)
        ax.set_title(f"Model: {model}")
        ax.label_outer()
    show_figure(figure, name, caption, alt)


def show_rates(
    rehearsal: Rehearsal, models: Mapping[str, Intervention], name: str, notion: str, caption: str
) -> None:
    """Show each group's rates before and after an intervention, as the figure ``fig-NAME``.

    The caption gains a key to the marks. For each data set it records the gap in ``notion`` as
    ``NAME-DATA``, and the accuracy as ``NAME-DATA-accuracy``.
    """
    figure = plot_before_after_panels(rehearsal.rates(models))
    alt = f"Each group's rates before and after. {caption}"
    show_figure(figure, f"fig-{name}", f"{caption} {_KEY_TO_RATES}", alt)
    for data, found in rehearsal.measure(models).iterrows():
        record(f"{name}-{data}", found[notion])
        record(f"{name}-{data}-accuracy", found["accuracy"])
