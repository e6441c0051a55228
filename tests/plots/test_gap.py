from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from fairtwin.plots import plot_gap

EFFECTS = pd.DataFrame(
    {"estimate": [4.0, 1.0, 2.0, 1.0], "low": 0.0, "high": 5.0},
    index=["total", "direct", "indirect", "spurious"],
)
PATHS = pd.DataFrame(
    {"estimate": [1.5, 0.5], "low": 0.0, "high": 2.0, "if_first": [1.5, 1], "if_last": [1.5, 0]},
    index=["hours", "job"],
)
GAP = SimpleNamespace(effects=EFFECTS, paths=PATHS)


def test_paths_follow_the_indirect_effect_and_show_where_their_order_matters():
    ax = plot_gap(GAP, labels={"job": "occupation", "total": "Pay gap"})
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "Pay gap",
        "Direct",
        "Indirect",
        "through hours",
        "through occupation",
        "Spurious",
    ]
    assert [bar.get_width() for bar in ax.patches] == [4, 1, 2, 1.5, 0.5, 1]
    assert [line.get_xdata().tolist() for line in ax.lines[:2]] == [[1], [0]]


def test_no_grid_line_crosses_a_bar_in_matplotlibs_own_style():
    with plt.style.context("default"):
        ax = plot_gap(GAP)
        ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    bar = ax.patches[0].get_window_extent()
    across = pixels[int(bar.y0) + 3, int(bar.x0) + 3 : int(bar.x1) - 3]
    assert len(across) > 100 and len(np.unique(across, axis=0)) == 1
