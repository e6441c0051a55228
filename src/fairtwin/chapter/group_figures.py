"""The longer figures of the chapters on group fairness. Each serves one chapter."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from fairtwin.chapter.experiments import NOTIONS, Experiment
from fairtwin.mitigation import Intervention
from fairtwin.plots import PALETTE, plot_frontier

if TYPE_CHECKING:
    import plotly.graph_objects as go

#: The colour and the line of the moved group, and of the reference group.
LOOKS = [(PALETTE["moved"], "-"), (PALETTE["reference"], "--")]
_COLOURS = {"Female": PALETTE["moved"], "Male": PALETTE["reference"]}


def draw_flips(audits: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the shares of people and of twins whom each model alone selects."""
    fig, panels = plt.subplots(1, 2, figsize=(6.8, 4.8), sharey=True)
    for ax, (data, audit) in zip(panels, audits.items(), strict=True):
        ax.barh(
            audit.index,
            audit["twin_only"],
            color=PALETTE["reference"],
            label="Only the twin is selected",
        )
        ax.barh(
            audit.index,
            -audit["person_only"],
            color=PALETTE["moved"],
            label="Only the person is selected",
        )
        ax.axvline(0, color=PALETTE["ink"], linewidth=0.8)
        ax.xaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
        ax.set(
            title=data.capitalize(),
            xlabel="Share of women" if data == "adult" else "Share of Black applicants",
        )
        ax.grid(axis="x")
    panels[0].invert_yaxis()
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, reverse=True)
    return fig


def draw_frontiers(
    tested: Mapping[tuple, pd.DataFrame], baselines: Mapping[tuple, pd.Series]
) -> Figure:
    """Draw accuracy against each gap, with a column for each data set."""
    parity, conditional, *_ = NOTIONS
    fig, panels = plt.subplots(4, 2, figsize=(6.8, 9.4), sharey="col")
    for column, key in zip(panels.T, tested, strict=True):
        for ax, notion in zip(column, NOTIONS, strict=True):
            aimed = ["any", notion, parity if notion == conditional else notion]
            baseline = baselines[key].to_frame().T.assign(intervention="Baseline")
            plot_frontier(
                pd.concat([tested[key][tested[key]["notion"].isin(aimed)], baseline]), notion, ax
            )
            ax.set(
                title=f"{key[0].capitalize()}: {NOTIONS[notion]}",
                xlim=(0, 1.25 * baselines[key][notion]),
                ylim=(0.81 if key[0] == "adult" else 0.785, 0.875),
            )
    fig.legend(
        *panels[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        handletextpad=0.2,
        columnspacing=1,
    )
    return fig


def threshold_slider(sweep: pd.DataFrame) -> "go.Figure":
    """Make bars of both sexes' rates, with a slider for the women's threshold."""
    import plotly.graph_objects as go

    names = {
        "true_positive_rate": "Good customers approved (TPR)",
        "false_positive_rate": "Defaulters approved (FPR)",
        "selection_rate": "All applicants approved",
        "accuracy": "Decisions that are right",
    }
    shown = sweep[list(names)].round(6)
    slider = go.Figure()
    for group, label, offset in [("Female", "Women", -0.12), ("Male", "Men", 0.16)]:
        slider.add_bar(
            x=shown.loc[(group, 0.5)].tolist(),
            y=[row + offset for row in range(len(names))],
            width=0.26,
            name=label,
            orientation="h",
            marker_color=_COLOURS[group],
            texttemplate=label + " %{x:.1%}",
            textposition="auto",
            textfont={"size": 12, "color": "black"},
            constraintext="none",
            hoverinfo="skip",
        )
    for row, name in enumerate(names.values()):
        slider.add_annotation(x=0, y=row - 0.4, text=name, xanchor="left", showarrow=False)
    steps = [
        {"label": f"{t:.2f}", "method": "restyle", "args": [{"x": [values.tolist()]}, [0]]}
        for t, values in shown.loc["Female"].iterrows()
    ]
    slider.update_layout(
        template="simple_white",
        height=460,
        margin={"l": 20, "r": 25, "t": 10, "b": 10},
        font={"size": 13, "color": PALETTE["ink"]},
        showlegend=False,
        barmode="overlay",
        xaxis={"range": [0, 1], "tickformat": ".0%", "fixedrange": True},
        yaxis={"range": [len(names) - 0.6, -0.6], "visible": False, "fixedrange": True},
        sliders=[
            {
                "steps": steps,
                "active": shown.loc["Female"].index.get_loc(0.5),
                "currentvalue": {"prefix": "Threshold for women: "},
                "pad": {"t": 35},
                "minorticklen": 0,
            }
        ],
    )
    return slider


def draw_interest(test: pd.DataFrame) -> Figure:
    """Draw the synthetic feature of the credit data, by sex and outcome."""
    fig, panels = plt.subplots(2, 1, figsize=(6.4, 3.8), sharex=True, sharey=True)
    bins = np.linspace(-6, 8, 43)
    for ax, (group, people) in zip(panels, test.groupby("sex"), strict=True):
        good = people["good_standing"] == 1
        shape = {"bins": bins, "density": True}
        ax.hist(people["Interest"][good], **shape, color=_COLOURS[group], label="Good standing")
        ax.hist(
            people["Interest"][~good], **shape, histtype="step", ec=PALETTE["ink"], label="Default"
        )
        ax.set(title=group, ylabel="Density")
        ax.legend(loc="upper right")
    panels[-1].set_xlabel("Interest (synthetic)")
    return fig


def draw_operating_points(adult: Experiment, fixed: Intervention, mixed: Intervention) -> Figure:
    """Draw each sex's ROC curve, and where three rules put the sexes on or under it."""
    tuning = adult.study.validation
    scores = adult.scores(tuning)
    fig, ax = plt.subplots(figsize=(5.6, 3.4))
    for group, (colour, style) in zip(["Female", "Male"], LOOKS, strict=True):
        own = tuning.groups == group
        ax.plot(
            *roc_curve(tuning.y[own], scores[own])[:2],
            style,
            color=colour,
            label=group,
            linewidth=1.4,
        )
    rules = {
        "Threshold 0.5": (None, "o"),
        "Fixed thresholds": (fixed, "s"),
        "Mixed thresholds": (mixed, "^"),
    }
    for label, (model, marker) in rules.items():
        rates = tuning.frame(adult.decide(model, tuning)).by_group
        face = "white" if model is None else PALETTE["ink"]
        ax.plot(
            rates["fpr"],
            rates["tpr"],
            marker,
            color=PALETTE["ink"],
            markerfacecolor=face,
            label=label,
        )
    ax.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 0.3), ylim=(0, 1))
    ax.legend(loc="lower right")
    return fig
