"""The longer figures of the chapters on twins. Each serves one chapter."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.typing import DataFrameGroupBy

from fairtwin.counterfactuals import GraphWalk, TwinMethod
from fairtwin.datasets import Dataset, Population
from fairtwin.plots import PALETTE

_MARKS = ["UGPA", "LSAT"]


def draw_boundaries(test: Dataset, beta: pd.DataFrame, seed: int) -> Figure:
    """Draw the Law School models' boundaries, from their coefficients, over some students."""
    is_black = test.X["race"] == "Black"
    rng = np.random.default_rng(seed)
    shown = {
        "White": (test.X[~is_black].sample(is_black.sum(), random_state=seed), "reference", "s"),
        "Black": (test.X[is_black], "moved", "o"),
    }
    fig, ax = plt.subplots(figsize=(6.8, 4.2))
    for race, (rows, colour, marker) in shown.items():
        jitter = rng.uniform(-0.04, 0.04, len(rows))
        ax.scatter(
            rows["UGPA"] + jitter,
            rows["LSAT"],
            11,
            PALETTE[colour],
            marker=marker,
            alpha=0.6,
            lw=0,
            label=race,
        )
    grades = np.array([1.7, 4.2])
    for model, s, style, name in [
        ("aware", 0, "-", "Aware, if Black"),
        ("unaware", 0, "--", "Unaware"),
        ("aware", 1, "-", "Aware, if White"),
    ]:
        c = beta[model]
        needed = -(c["Intercept"] + s * c["White"] + c["UGPA"] * grades) / c["LSAT"]
        ax.plot(grades, needed, style, color=PALETTE["ink"], lw=1.3)
        ax.annotate(name, (4.2, needed[1]), (4, -8 * s), textcoords="offset points", va="center")
    ax.plot(3.3, 34, "*", color=PALETTE["ink"], mec="white", ms=16, label="Student 501")
    ax.set(xlabel="UGPA", ylabel="LSAT", xlim=(1.7, 4.2), ylim=(8, 68))
    ax.legend(loc="lower right", ncols=3, columnspacing=0.6, handletextpad=0)
    return fig


def draw_bands(method: GraphWalk, him: pd.DataFrame, his_twin: pd.DataFrame, rank: float) -> Figure:
    """Draw the ranks that each count of prior offences fills, for a man and for his twin."""
    values = np.arange(13)
    fig, ax = plt.subplots(figsize=(6.8, 2.3))
    for row, (person, colour) in enumerate([(him, "moved"), (his_twin, "reference")]):
        given = method.law("priors_count", person.iloc[[0] * len(values)])
        edges = np.r_[0, given.cdf(values.astype(float)), 1]
        for count, (left, width) in enumerate(zip(edges, np.diff(edges), strict=False)):
            own = count == person["priors_count"].item()
            ax.barh(
                row, width, 0.6, left, color=PALETTE[colour], alpha=1 if own else 0.35, ec="white"
            )
            if own or (width > 0.025 and count in values):
                ax.text(
                    left + width / 2,
                    row - 0.35,
                    str(count),
                    ha="center",
                    weight="bold" if own else None,
                )
    ax.vlines(rank, -0.3, 1.6, color=PALETTE["ink"], lw=1.2)
    ax.set_yticks([0, 1], ["Non-White", "White"])
    ax.set(xlabel="Rank among men like him", xlim=(0, 1), ylim=(1.6, -0.7))
    return fig


def draw_marks(by_race: DataFrameGroupBy) -> Figure:
    """Draw each group's histogram of the three Law School marks."""
    bins = {
        "UGPA": np.arange(1.45, 4.3, 0.2),
        "LSAT": np.arange(10.75, 49, 2),
        "ZFYA": np.arange(-3.505, 3.6, 0.35),
    }
    fig, panels = plt.subplots(1, 3, figsize=(6.8, 2.7))
    for ax, (column, edges) in zip(panels, bins.items(), strict=True):
        black, white = (np.histogram(rows[column], edges)[0] / len(rows) for _, rows in by_race)
        ax.stairs(black, edges, fill=True, color=PALETTE["moved"], alpha=0.6, label="Black")
        ax.stairs(white, edges, color=PALETTE["reference"], lw=2, label="White")
        ax.set_xlabel(column)
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.set(ylim=(0, 0.21), yticks=[0, 0.1, 0.2])
        ax.label_outer()
    panels[0].set_ylabel("Share of the group")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return fig


def draw_ageing(people: Population, moved: pd.DataFrame, cheapest: TwinMethod) -> Figure:
    """Draw some people's true moves in age and pay, and those of optimal transport."""
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
    some = moved.head(30)
    ends = {
        "True twins": (people.twins, PALETTE["ink"]),
        "Optimal transport": (cheapest.transform(moved), PALETTE["optimal_transport"]),
    }
    for ax, (title, (end, colour)) in zip(panels, ends.items(), strict=True):
        steps = end.loc[some.index] - some
        ax.scatter(
            "age",
            "pay",
            6,
            PALETTE["reference"],
            marker="s",
            data=people.frame.drop(moved.index),
            alpha=0.4,
            lw=0,
        )
        ax.quiver(
            some["age"],
            some["pay"],
            steps["age"],
            steps["pay"],
            color=colour,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.005,
        )
        ax.plot(some["age"], some["pay"], "o", color=PALETTE["moved"], ms=4)
        ax.set(title=title, xlabel="Age")
    panels[0].set_ylabel("Pay")
    return fig


def draw_pairings(dozen: pd.DataFrame, cost: np.ndarray, best: Sequence[int]) -> Figure:
    """Draw six students' nearest neighbours, and their partners under the ``best`` pairing."""
    six_black, six_white = (rows for _, rows in dozen.groupby("race"))
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
    pairings = {
        "Nearest neighbour": (cost.argmin(axis=1), PALETTE["naive"]),
        "Optimal transport": (list(best), PALETTE["optimal_transport"]),
    }
    for ax, (title, (partners, colour)) in zip(panels, pairings.items(), strict=True):
        draw_moves(ax, six_black, six_white.iloc[partners], colour)
        ax.plot(*six_white[_MARKS].to_numpy().T, "s", color=PALETTE["reference"], label="White")
        ax.set_title(title)
        ax.label_outer()
    fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return fig


def draw_test_bands(
    method: GraphWalk, her: pd.DataFrame, twin: pd.Series, rank: pd.Series
) -> Figure:
    """Draw each group's fitted quantiles of LSAT by grade, and one student's line in both."""
    grades = np.arange(20, 41) / 10
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.5))
    views = [
        ("Black", "moved", her.loc[501], "Student 501"),
        ("White", "reference", twin, "Her twin"),
    ]
    for ax, (race, colour, person, name) in zip(panels, views, strict=True):
        given = method.law("LSAT", pd.DataFrame({"race": race, "UGPA": grades}))
        levels = [0.05, 0.25, 0.75, 0.95, rank["LSAT"]]
        *bands, hers = (given.quantile(np.full(len(grades), u)) for u in levels)
        for low, high in [(0, 3), (1, 2)]:
            ax.fill_between(
                grades, bands[low], bands[high], color=PALETTE[colour], alpha=0.25, lw=0
            )
        ax.plot(grades, hers, color=PALETTE["sequential_transport"])
        place = person["UGPA"], person["LSAT"]
        ax.plot(*place, "*", color=PALETTE["ink"], ms=13)
        ax.annotate(name, place, (0, 9), textcoords="offset points", ha="right")
        ax.set(title=f"{race} students", xlabel="UGPA", xlim=(2, 4))
    panels[0].set_ylabel("LSAT")
    return fig


def draw_moves(ax: Axes, start: pd.DataFrame, end: pd.DataFrame, colour: str) -> None:
    """Draw an arrow from each Law School student to a twin."""
    arrow = {"arrowstyle": "-|>", "color": colour, "lw": 1, "shrinkA": 3, "shrinkB": 3}
    for tail, head in zip(start[_MARKS].to_numpy(), end[_MARKS].to_numpy(), strict=True):
        ax.annotate("", head, tail, arrowprops=arrow)
    ax.plot(*start[_MARKS].to_numpy().T, "o", color=PALETTE["moved"], label="Black")
    ax.set(xlabel="UGPA", ylabel="LSAT")
