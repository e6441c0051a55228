"""Draw a causal graph, with each variable coloured by what a change of group does to it."""

import textwrap
from collections.abc import Hashable, Mapping
from itertools import pairwise, product
from math import comb
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import BoxStyle, FancyArrowPatch, FancyBboxPatch, Patch, Rectangle
from matplotlib.path import Path

from fairtwin._core.checks import as_list, suggest
from fairtwin._core.types import Names
from fairtwin.graph import CausalGraph, GraphLike
from fairtwin.plots.style import PALETTE, literal, tint

# Up to five variables stand in convex position, so that no straight arrow crosses one.
_CORNERS = {
    1: [(0.5, 0.5)],
    2: [(0.2, 0.5), (0.8, 0.5)],
    3: [(0.17, 0.2), (0.5, 0.85), (0.83, 0.2)],
    4: [(0.14, 0.5), (0.5, 0.9), (0.5, 0.1), (0.86, 0.5)],
    5: [(0.13, 0.55), (0.5, 0.92), (0.28, 0.08), (0.72, 0.08), (0.87, 0.55)],
}
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 13, "color": "#555555", "lw": 1.1}
# The column layout: x in fractions of the width, y in rows.
_HALF_WIDTH, _HALF_HEIGHT, _GAP = 0.17, 0.38, 0.8


def _tinted(colour: str) -> dict[str, Any]:
    return {"facecolor": tint(colour, 0.25), "edgecolor": colour}


_ROLES: dict[str, dict[str, Any]] = {
    "Sensitive": _tinted(PALETTE["moved"]) | {"linewidth": 2.4},
    "May change": _tinted(PALETTE["sequential_transport"]),
    "Stays as it is": {"facecolor": "#F2F2F2", "edgecolor": "#C8C8C8"},
    "Outcome": {"facecolor": "white", "edgecolor": PALETTE["ink"]},
    "Not observed": {"facecolor": "white", "edgecolor": PALETTE["naive"], "linestyle": "--"},
}


def plot_graph(
    graph: GraphLike,
    *,
    sensitive: Names = None,
    outcome: Hashable = None,
    resolving: Names = (),
    hidden: Any = (),
    labels: Mapping[Hashable, str] | None = None,
    order: Names = (),
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a causal graph.

    More than five variables are set in a column, causes above their effects. Those that have
    the same parents and the same children then share a box, and one arrow to or from the box stands
    for an arrow to or from each of them. Tiers are drawn as a chain of boxes.

    Parameters
    ----------
    graph : CausalGraph, or anything that it reads
        The arrows.
    sensitive, outcome, resolving : optional
        As for the twin methods. They set the colours.
    hidden : str or list of str, optional
        Variables to draw as not observed.
    labels : dict, optional
        Text to show in place of a variable's name.
    order : list of str, optional
        The order in which up to five variables take their places, to compare two graphs.
    legend : bool
        Whether to explain the colours, where ``sensitive`` is given.
    ax : Axes, optional
        Where to draw. By default, a new figure that is tall enough for the graph.

    Examples
    --------
    >>> ax = plot_graph([("sex", "hours"), ("age", "hours")], sensitive="sex")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Sensitive', 'May change', 'Stays as it is']
    """
    graph = CausalGraph(graph).around(sensitive)
    if not graph.nodes:
        raise ValueError("The graph has no variable to draw. Give it at least one arrow.")
    roles = _roles(graph, *map(as_list, (sensitive, outcome, resolving, hidden)))
    names = {node: str((labels or {}).get(node, node)) for node in [*as_list(order), *graph.nodes]}
    small = len(graph.nodes) in _CORNERS
    if tiered := not small and graph.tiers and len(graph.edges) == comb(len(names), 2):
        graph = CausalGraph(edge for pair in pairwise(graph.tiers) for edge in product(*pair))
    if ax is None:
        height = 2.7 if small else 0.5 + 0.34 * (len(names) + _GAP * len(_blocks(graph)))
        ax = plt.subplots(figsize=(6.2, height), layout="constrained")[1]
    (_draw_corners if small else _draw_column)(ax, graph, names, roles)
    ax.set_axis_off()
    if tiered:
        ax.set_title("Each variable may affect every later one", loc="center")
    if legend and as_list(sensitive):
        keys = [Patch(label=role, **_ROLES[role]) for role in _ROLES if role in roles.values()]
        ax.legend(
            handles=keys,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=len(keys),
            frameon=False,
            handlelength=1.2,
            columnspacing=1.2,
        )
    return ax


def _roles(
    graph: CausalGraph, sensitive: list, outcome: list, resolving: list, hidden: list
) -> dict[Hashable, str]:
    for node in [*sensitive, *resolving, *hidden]:
        if node not in graph:
            raise ValueError(f"The graph has no variable {node!r}. {suggest(node, graph.nodes)}")
    given = dict.fromkeys(resolving, "Stays as it is") | dict.fromkeys(outcome, "Outcome")
    given |= dict.fromkeys(hidden, "Not observed") | dict.fromkeys(sensitive, "Sensitive")
    roles: dict[Hashable, str] = {}
    for node in graph.nodes:
        reached = any(roles[cause] in ("Sensitive", "May change") for cause in graph.parents(node))
        roles[node] = given.get(node, "May change" if reached else "Stays as it is")
    return roles


def _draw_corners(ax: Axes, graph: CausalGraph, names: dict, roles: dict) -> None:
    places = dict(zip(names, _CORNERS[len(names)], strict=True))
    boxes = {
        node: ax.text(
            *place,
            literal(textwrap.fill(names[node], 16)),
            ha="center",
            va="center",
            bbox={"boxstyle": "round,pad=0.5", **_ROLES[roles[node]]},
        ).get_bbox_patch()
        for node, place in places.items()
    }
    for parent, child in graph.edges:
        ends: dict[str, Any] = {"patchA": boxes[parent], "patchB": boxes[child]}
        # Drawn after the boxes, whose size is known only then.
        ax.add_patch(FancyArrowPatch(places[parent], places[child], zorder=4, **ends, **_ARROW))
    ax.set(xlim=(0, 1), ylim=(-0.05, 1.05))


def _blocks(graph: CausalGraph) -> list[list[Hashable]]:
    """Gather the variables that share their parents and children, causes first."""
    network = graph.to_networkx()
    blocks: dict[tuple, list[Hashable]] = {}
    for node in graph.nodes:
        neighbours = frozenset(network.predecessors(node)), frozenset(network.successors(node))
        blocks.setdefault(neighbours, []).append(node)
    return list(blocks.values())


def _draw_column(ax: Axes, graph: CausalGraph, names: dict, roles: dict) -> None:
    blocks, spans, row = _blocks(graph), [], 0.0
    for block in blocks:
        top = row
        for node in block:
            _draw_box(ax, row, names[node], _ROLES[roles[node]])
            row += 1
        pad = 0.16 if len(block) > 1 else 0.0
        span = _HALF_WIDTH + pad / 12, top - _HALF_HEIGHT - pad, row - 1 + _HALF_HEIGHT + pad
        if pad:
            size = 2 * span[0], span[2] - span[1]
            ax.add_patch(Rectangle((-span[0], span[1]), *size, fill=False, ec="#555555", lw=0.8))
        spans.append(span)
        row += _GAP
    heads = {block[0]: number for number, block in enumerate(blocks)}
    for parent, child in graph.edges:
        if parent in heads and child in heads:
            path = _route(heads[parent], heads[child], spans)
            ax.add_patch(FancyArrowPatch(path=path, **_ARROW))
    ax.set(xlim=(-0.5, 0.5), ylim=(row - _GAP - 0.2, -0.8))


def _draw_box(ax: Axes, row: float, name: str, look: dict) -> None:
    corner, size = (-_HALF_WIDTH, row - _HALF_HEIGHT), (2 * _HALF_WIDTH, 2 * _HALF_HEIGHT)
    shape = BoxStyle("round", pad=0, rounding_size=0.01)
    ax.add_patch(FancyBboxPatch(corner, *size, boxstyle=shape, mutation_aspect=18, **look))
    lines = textwrap.fill(name, 36, max_lines=2, placeholder="…")
    points = 10.5 if len(name) <= 24 else 7
    ax.text(0, row, literal(lines), ha="center", va="center", fontsize=points, linespacing=0.9)


def _route(start: int, end: int, spans: list[tuple[float, float, float]]) -> Path:
    """Join neighbouring blocks by a straight line, and others by an arc beside the column."""
    if end == start + 1:
        return Path([(0, spans[start][2]), (0, spans[end][1])])
    side, length = (1 if start % 2 else -1), (end - start) / (len(spans) - 1)
    # Longer arcs swing wider and meet a block further out, so that arcs nest.
    leave = spans[start][2] + (spans[start][1] - spans[start][2]) * (0.05 + 0.8 * length)
    arrive = spans[end][1] + (spans[end][2] - spans[end][1]) * (0.05 + 0.8 * length)
    wide = side * (_HALF_WIDTH + 0.03 + 0.39 * length)
    points = [(side * spans[start][0], leave), (wide, leave), (wide, arrive)]
    return Path([*points, (side * spans[end][0], arrive)], [Path.MOVETO, *[Path.CURVE4] * 3])
