"""The scores of people as they are, of their twins, and of the reference group."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter1d

from fairtwin._core.types import Vector
from fairtwin.plots.style import METHOD_NAMES, PALETTE, axes, dotted_line, draw_grid, literal

_BINS = 400
_DASHED: dict[str, Any] = {"color": PALETTE["reference"], "linestyle": (0, (4, 1.6))}
#: A value is marked as an extrapolation if it is one for more than this share of the people.
_MOST_OUTSIDE = 0.05


def plot_scores(
    score: Vector,
    twin_score: Vector | None = None,
    reference_score: Vector | None = None,
    *,
    method: str = "sequential_transport",
    groups: tuple[Any, Any] = ("Moved group", "Reference group"),
    threshold: float | None = 0.5,
    legend: bool = True,
    swap_colours: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the density of a group's scores, of their twins' and of the reference group's.

    Parameters
    ----------
    score, twin_score, reference_score : array-like
        Scores of the moved group, of their twins, and of the reference group. The last two
        may be left out. If all lie between 0 and 1, so do the curves.
    method : str
        A key of ``METHOD_NAMES``, which sets the twins' colour.
    groups : pair of str
        The names of the moved group and the reference group.
    threshold : float or None
        Where to mark the decision threshold.
    legend : bool
        Whether to name the curves.
    swap_colours : bool
        For the opposite direction of a move, so that each group keeps its usual colour.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> ax = plot_scores([0.1, 0.3], [0.4, 0.6], [0.5, 0.7], groups=("Women", "Men"))
    >>> ax.get_legend_handles_labels()[1]
    ['Women', 'Their twins', 'Men']
    """
    samples = {"score": score, "twin_score": twin_score, "reference_score": reference_score}
    grid, curves = _densities({name: each for name, each in samples.items() if each is not None})
    ax = axes(ax)
    own, other = ("reference", "moved") if swap_colours else ("moved", "reference")
    _draw_density(ax, grid, curves["score"], 0, PALETTE[own], label=literal(groups[0]), lw=1.2)
    if twin_score is not None:
        _draw_density(
            ax, grid, curves["twin_score"], 0, _colour(method), label="Their twins", lw=2.4
        )
    if reference_score is not None:
        look: dict[str, Any] = _DASHED | {"color": PALETTE[other]}
        ax.plot(grid, curves["reference_score"], label=literal(groups[1]), **look)
    ax.set(ylabel="Density", ylim=(0, None))
    if legend:
        ax.legend()
    return _score_axis(ax, grid, threshold)


def plot_scores_by_model(
    score: pd.DataFrame,
    twin_score: pd.DataFrame | None = None,
    reference_score: pd.DataFrame | None = None,
    *,
    ax: Any = None,
    **options: Any,
) -> np.ndarray:
    """Draw :func:`plot_scores` for several models side by side, and return their axes.

    The scores are tables with one column for each model, and ``ax`` holds as many axes.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"aware": [0.1, 0.3], "unaware": [0.2, 0.4]})
    >>> [ax.get_title("left") for ax in plot_scores_by_model(scores)]
    ['Model: aware', 'Model: unaware']
    """
    if ax is None:
        ax = plt.subplots(1, score.shape[1], sharey=True, figsize=(6.8, 3), layout="constrained")[1]
    panels = np.ravel(ax)
    for panel, model in zip(panels, score, strict=True):
        columns = [None if each is None else each[model] for each in (twin_score, reference_score)]
        plot_scores(score[model], *columns, legend=panel is panels[-1], ax=panel, **options)
        panel.set_title(literal(f"Model: {model}"), loc="left")
        panel.label_outer()
    # Shared axes keep the first panel's height, which may cut off a later one.
    panels[0].set_ylim(0, 1.08 * max(panel.dataLim.ymax for panel in panels))
    return panels


def plot_methods(
    score: Vector,
    twin_scores: Mapping[str, Any],
    reference_score: Vector,
    *,
    groups: tuple[Any, Any] = ("Moved group", "Reference group"),
    threshold: float | None = 0.5,
    ax: Axes | None = None,
) -> Axes:
    """Stack the density of scores under each method, each against the reference group's.

    ``twin_scores`` holds the twins' scores by method. Keys of ``METHOD_NAMES`` get their usual
    name and colour. The other parameters are those of :func:`plot_scores`.
    All rows share one scale.

    Examples
    --------
    >>> ax = plot_methods([0.1, 0.3], {"naive": [0.2, 0.4]}, [0.5, 0.7], groups=("Women", "Men"))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['Women', 'Naive']
    """
    rows = {f"twin_scores[{name!r}]": each for name, each in twin_scores.items()}
    grid, curves = _densities({"score": score, **rows, "reference_score": reference_score})
    step = 1.08 * max(curve.max() for curve in curves.values())
    reference = curves.pop("reference_score")
    floors = -step * np.arange(len(curves))
    colours = [PALETTE["moved"], *map(_colour, twin_scores)]
    ax = axes(ax)
    for floor, curve, colour in zip(floors, curves.values(), colours, strict=True):
        _draw_density(ax, grid, curve, floor, colour, lw=1.5)
        ax.plot(grid, floor + reference, lw=1.4, **_DASHED)
    names = [groups[0], *(METHOD_NAMES.get(name, name) for name in twin_scores)]
    ax.set_yticks(floors + step / 4, [literal(name) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(floors[-1], 1.2 * step)
    key = Line2D([], [], label=literal(groups[1]), **_DASHED)
    ax.legend(handles=[key], loc="upper right", borderaxespad=0)
    return _score_axis(ax, grid, threshold)


def plot_score_curve(curve: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw what :func:`fairtwin.analysis.score_curve` returns.

    Crosses mark the values that are extrapolations for more than one person in twenty.
    """
    ax, curve, colour = axes(ax), curve.sort_index(), PALETTE["sequential_transport"]
    ax.plot(curve["twin_score"], color=colour, label="Twins")
    if "low" in curve:
        ax.fill_between(curve.index, curve["low"], curve["high"], color=colour, alpha=0.25, lw=0)
    ax.plot(curve["naive_score"], "--", color=PALETTE["naive"], label="Nothing else changes")
    if len(outside := curve[curve["outside_support"] > _MOST_OUTSIDE]):
        ax.plot(outside["twin_score"], "x", color=PALETTE["ink"], label="Extrapolation")
    ax.set(xlabel=literal(curve.index.name), ylabel="Score")
    draw_grid(ax, "y")
    ax.legend(frameon=True, edgecolor="none", framealpha=1)
    return ax


def _colour(method: str) -> str:
    return PALETTE[method if method in METHOD_NAMES else "ink"]


def _densities(samples: dict[str, Any]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Estimate kernel densities on one grid, in linear time, with reflection at its ends."""
    arrays = {name: np.asarray(each, dtype=float) for name, each in samples.items()}
    for name, values in arrays.items():
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise ValueError(f"{name} must be one finite number for each of at least one person.")
    low = min(values.min() for values in arrays.values())
    high = max(values.max() for values in arrays.values())
    margin = 0.05 * (high - low) or 0.5
    ends = (0.0, 1.0) if low >= 0 and high <= 1 else (low - margin, high + margin)
    edges = np.linspace(ends[0], ends[1], _BINS + 1)
    curves = {}
    for name, values in arrays.items():
        heights = np.histogram(values, _BINS, ends, density=True)[0]
        # Silverman's rule, counted in bins, with a floor for scores that are all equal.
        width = 0.9 * values.std() * values.size**-0.2 / (edges[1] - edges[0])
        curves[name] = gaussian_filter1d(heights, max(width, 4), mode="reflect")
    return (edges[:-1] + edges[1:]) / 2, curves


def _draw_density(
    ax: Axes, grid: np.ndarray, curve: np.ndarray, floor: float, colour: str, **line: Any
) -> None:
    ax.fill_between(grid, floor, floor + curve, color=colour, alpha=0.25, linewidth=0)
    ax.plot(grid, floor + curve, color=colour, **line)


def _score_axis(ax: Axes, grid: np.ndarray, threshold: float | None) -> Axes:
    half = (grid[1] - grid[0]) / 2
    dotted_line(ax, threshold)
    ax.set(xlabel="Score", xlim=(round(grid[0] - half, 12), round(grid[-1] + half, 12)))
    return ax
