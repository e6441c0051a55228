"""The figures of the chapter that measures the methods' accuracy."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from fairtwin.plots import METHOD_NAMES, PALETTE

#: The name of each contestant, from the simplest to the default.
CONTESTANTS = {
    "naive": "Naive",
    "optimal_transport": METHOD_NAMES["optimal_transport"],
    "dowhy": "DoWhy",
    "fairadapt": "Forests",
    "flow": "Flow",
    "linear": "Linear",
    "additive": "Additive",
    "sequential_transport": "Default",
}
_COLOURS = dict.fromkeys(CONTESTANTS, PALETTE["ink"]) | PALETTE
_MARKERS = dict(zip(CONTESTANTS, "s^vDPx+o", strict=True))
_TICKS = [0.01, 0.03, 0.1, 0.3, 1]


def draw_errors(runs: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """Draw each method's mean error, and its range over the seeds, with a panel for each world."""
    figure, panels = plt.subplots(4, 3, sharex=True, sharey=True, figsize=(6.8, 7.2))
    for ax, (world, title) in zip(panels.flat, titles.items(), strict=True):
        errors = runs[runs["population"] == world].groupby("method")["error"]
        for row, method in enumerate(CONTESTANTS):
            own = errors.get_group(method)
            ax.hlines(row, own.min(), own.max(), color=_COLOURS[method], lw=1.2)
            ax.plot(own.mean(), row, "o", color=_COLOURS[method], ms=4)
        ax.set(title=title, xscale="log", ylim=(len(CONTESTANTS) - 0.4, -0.6))
        ax.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS], size="small")
        ax.set_yticks(range(len(CONTESTANTS)), CONTESTANTS.values(), size="small")
        ax.minorticks_off()
        ax.grid(axis="x")
    figure.supxlabel("Error", fontsize="medium")
    return figure


def draw_growth(means: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """Draw mean errors, indexed by world and rows, with a line for each method."""
    figure, panels = plt.subplots(2, 2, sharex=True, sharey=True, figsize=(6.8, 5))
    for ax, (world, title) in zip(panels.flat, titles.items(), strict=True):
        for method, line in means.loc[world].items():
            ours = method == "sequential_transport"
            style: dict[str, Any] = {"marker": _MARKERS[method], "lw": 2.2 if ours else 1}
            style["ls"] = {"linear": ":", "additive": "--"}.get(method, "-")
            ax.loglog(line, color=_COLOURS[method], ms=5, label=CONTESTANTS[method], **style)
        ax.set_xticks(line.index, [f"{size:,}" for size in line.index])
        ax.set_yticks([0.03, 0.1, 0.3], ["0.03", "0.1", "0.3"])
        ax.set(title=title, xlim=(line.index[0] / 1.6, line.index[-1] * 2))
        ax.minorticks_off()
        ax.grid(axis="y")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supxlabel("Rows", fontsize="medium")
    figure.supylabel("Error", fontsize="medium")
    return figure
