"""The figures of the chapter that retraces the published tables."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fairtwin.chapter.comparisons import titled
from fairtwin.chapter.exhibits import show_figure
from fairtwin.chapter.setups import DATA_NAMES
from fairtwin.plots import GROUP_COLOURS, PALETTE
from fairtwin.replication import published_table

#: Each verdict's sign, fill and ink.
VERDICTS: dict[str, tuple[str, Any, str]] = {
    "reproduced": ("=", to_rgba(PALETTE["naive"], 0.12), PALETTE["ink"]),
    "within noise": ("≈", to_rgba(GROUP_COLOURS[3], 0.55), PALETTE["ink"]),
    "different": ("≠", GROUP_COLOURS[2], "white"),
}


def show_cells(name: str, cells: pd.DataFrame, caption: str) -> None:
    """Show one data set's printed figures beside ours, as ``compare_cells`` judged them."""
    figure, panels = plt.subplots(2, figsize=(6.8, 5.6), sharex=True)
    colours = ListedColormap([fill for _, fill, _ in VERDICTS.values()])
    for ax, kind in zip(panels, ["aware", "unaware"], strict=True):
        layout = published_table(name, kind)
        grid = np.full(layout.shape, np.nan)
        for (metric, column), cell in cells.loc[kind].iterrows():
            y, x = layout.index.get_loc(metric), layout.columns.get_loc(column)
            grid[y, x] = list(VERDICTS).index(cell["verdict"])
            sign, _, ink = VERDICTS[cell["verdict"]]
            spec = "z.0f" if metric == "n" else "z.2f"
            text = f"{cell['printed']:{spec}} {sign} {cell['ours']:{spec}}"
            place = {"ha": "center", "va": "center", "size": 7.5}
            ax.text(x + 0.5, y + 0.5, text, color=ink, **place)
        ax.pcolormesh(grid, cmap=colours, vmin=0, vmax=2, ec="white")
        rows, heads = titled(layout).axes
        heads = heads.str.replace(" ", "\n")
        ax.set_xticks(np.arange(len(heads)) + 0.5, heads, size=9)
        ax.set_yticks(np.arange(len(rows)) + 0.5, rows, size=9)
        ax.tick_params(length=0)
        ax.set(title=f"{DATA_NAMES[name]}, {kind} model", frame_on=False)
        ax.invert_yaxis()
    keys = [
        Patch(color=fill, label=f"printed {sign} ours: {verdict}")
        for verdict, (sign, fill, _) in VERDICTS.items()
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, fontsize=8.5)
    counts = cells["verdict"].value_counts()
    tally = ", ".join(f"{n} {verdict}" for verdict, n in counts.items())
    alt = f"Two grids of printed figures beside ours. Cells: {tally}."
    show_figure(figure, f"fig-replication-{name}", caption, alt)


def draw_rules(
    parity: Mapping[str, pd.DataFrame], cells: pd.DataFrame, labels: list[str]
) -> Figure:
    """Draw the mean change in score under each change of rule, beside the printed figure."""
    figure, panels = plt.subplots(1, 3, figsize=(6.8, 3.8), sharey=True)
    for ax, (name, runs) in zip(panels, parity.items(), strict=True):
        figure_printed = cells["printed"][
            name, "aware", "demographic_parity", "sequential_transport"
        ]
        ax.axvspan(
            figure_printed - 0.005,
            figure_printed + 0.005,
            color=PALETTE["naive"],
            alpha=0.3,
            lw=0,
            label="Printed, with its rounding",
        )
        ax.axvline(
            runs["gap"].mean(),
            color=PALETTE["reference"],
            ls="--",
            label="Gap between the real groups",
        )
        ax.hlines(
            labels, runs[labels].min(), runs[labels].max(), color=PALETTE["sequential_transport"]
        )
        ax.plot(runs[labels].mean(), labels, "o", color=PALETTE["sequential_transport"])
        ax.set_title(DATA_NAMES[name])
        ax.grid(axis="y")
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Mean change in score")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
