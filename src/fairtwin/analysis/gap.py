"""Split the gap between groups into direct, indirect and spurious effects: mediation analysis."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fairtwin._core.checks import as_frame, as_list, listing, require_columns, suggest
from fairtwin._core.dummies import find_dummies
from fairtwin._core.kinds import Kind, learn_columns
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_binary, as_scores, effective_size
from fairtwin._core.types import Frame, Label, Model, Names, Reference, Vector
from fairtwin.analysis.blocks import as_blocks
from fairtwin.analysis.resampling import as_samples, require_confidence
from fairtwin.analysis.standardising import Estimand, Standardiser
from fairtwin.counterfactuals import Naive
from fairtwin.graph import CausalGraph, GraphLike

#: Someone has no counterpart where the reference group is this many times rarer than their own.
_RARER = 20
_MOST_UNMATCHED, _FEWEST_ROWS = 0.05, 10
Level = Callable[[list[Hashable], int], Estimand]
Tiers = list[dict[Hashable, list[Hashable]]]


class OverlapWarning(UserWarning):
    """Much of a group has no counterpart in the reference group, so effects are extrapolated."""


@dataclass(frozen=True, eq=False, repr=False)
class GapDecomposition:
    """What :func:`decompose_gap` found. Every figure is in the units of the outcome.

    Attributes
    ----------
    effects : pandas.DataFrame
        ``total``, which is the reference group's mean less the others', and its three parts
        ``direct``, ``indirect`` and ``spurious``. Each has an ``estimate``, ``low`` and ``high``.
    paths : pandas.DataFrame
        The same for the part of ``indirect`` that leaves the group through each mediator or block.
        ``if_first`` and ``if_last`` are its estimates at either end of its tier.
    effects_by_group, paths_by_group : pandas.DataFrame
        Both for each other group. The tables above pool the groups by their weight.
    overlap : pandas.DataFrame
        For each other group: the share who are ``unmatched`` in the reference group, the
        ``effective_rows`` of that group that stand in for it, and whether overlap is ``poor``.
    """

    effects: pd.DataFrame
    paths: pd.DataFrame
    effects_by_group: pd.DataFrame
    paths_by_group: pd.DataFrame
    overlap: pd.DataFrame

    def __repr__(self) -> str:
        tables = [self.effects, self.paths, self.overlap[self.overlap["poor"]]]
        return "\n\n".join(table.to_string(float_format="%.4g") for table in tables if len(table))


def decompose_gap(
    data: Frame,
    *,
    graph: GraphLike,
    sensitive: Names,
    reference: Reference,
    outcome: Hashable = None,
    model: Model | None = None,
    pos_label: Label = None,
    blocks: Mapping[Hashable, Sequence[Hashable]] | None = None,
    weights: Hashable | Vector = None,
    kinds: Mapping[Hashable, Kind] | None = None,
    linear: bool = False,
    confidence: float = 0.95,
    random_state: int = 0,
) -> GapDecomposition:
    r"""Split a gap in an outcome, or in a model's scores, by where it comes from.

    Let :math:`Z` be the graph's variables that the group :math:`S` cannot reach, and
    :math:`W_1, \dots, W_K` the mediators in causal order. With 1 for the reference group and

    .. math:: t_k = E\big[E(Y \mid S = 1, Z, W_{\le k}) \mid S = 0\big],

    the direct effect is :math:`t_K - E(Y \mid S = 0)`, the indirect effect :math:`t_0 - t_K`, and
    the spurious effect :math:`E(Y \mid S = 1) - t_0`. They sum to the gap exactly. The paths that
    leave the group through :math:`W_k`, wherever they go next, carry :math:`t_{k-1} - t_k`.

    These are causal effects if nothing unrecorded drives two of the group, the mediators and the
    outcome. "Direct" covers every mediator that the table lacks. Each :math:`t_k` is estimated by
    a doubly robust, cross-fitted method, whose influence function gives the intervals. Time is
    linear in the rows.

    Parameters
    ----------
    data : DataFrame
        People of every group. Values may be missing, apart from the group and the outcome.
    graph : CausalGraph, or anything that it accepts
        The assumed causes. Mediators share a tier if :meth:`~fairtwin.CausalGraph.from_tiers` put
        them in one, or else if they are equally far down the graph.
    sensitive, reference
        The columns that hold the group, and the group with which the others are compared.
    outcome : str, optional
        The column whose gap is split: an amount, or one of two labels.
    model : fitted estimator, pipeline or function, optional
        Split the gap in its scores instead. ``outcome`` then only names a column to leave out.
    pos_label : label, optional
        The positive label of the outcome or of the model, where that is not 1.
    blocks : dict, optional
        Mediators that count as one, under a name for each set. Dummy columns do so anyway.
    weights : str or array-like, optional
        The rows' weights, or their column.
    kinds : dict, optional
        ``"nominal"`` for categories that are coded as numbers.
    linear : bool
        Whether to use plain linear regressions, which gives the Oaxaca-Blinder decomposition.
    confidence : float
        The share of samples in which an interval should cover the truth.
    random_state : int
        Seeds the folds.

    Warns
    -----
    OverlapWarning
        If over 5% of a group lie where the reference group is 20 times rarer.

    References
    ----------
    Plečko and Bareinboim (2024), *Causal Fairness Analysis*. These are their x-specific effects,
    with signs turned so that they add.

    Examples
    --------
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 20_000)
    >>> gap = decompose_gap(
    ...     people.frame, graph=people.graph, sensitive="s", reference=1, outcome="test"
    ... )
    >>> gap.effects["estimate"].round(1).to_dict()
    {'total': 1.3, 'direct': 0.5, 'indirect': 0.8, 'spurious': 0.0}
    """
    require_confidence(confidence)
    if outcome is None and model is None:
        raise ValueError("Set outcome to the column whose gap is to be split, or pass a model.")
    frame = as_frame(data)
    if weights is not None and not pd.api.types.is_list_like(weights):
        require_columns(frame, as_list(weights))
        weights = frame[weights]
    counts = as_samples(frame, weights)[0].counts
    frame, counts = frame[counts > 0], counts[counts > 0]
    naive = Naive(sensitive=sensitive, reference=reference, outcome=outcome).fit(frame)
    groups, labels = naive.groups_.encode(frame), naive.groups_.index
    if (sizes := np.bincount(groups)).min() < _FEWEST_ROWS:
        raise ValueError(
            f"The group {labels.tolist()[sizes.argmin()]!r} has {sizes.min()} rows, and needs "
            f"{_FEWEST_ROWS}. Merge it with another or drop it."
        )
    roots, tiers = _roles(frame, CausalGraph(graph), naive, blocks)
    names = [*roots, *(name for tier in tiers for block in tier.values() for name in block)]
    described = learn_columns(frame, names, kinds, gaps=True)
    columns = {name: (each.encode(frame[name]), each.n_labels) for name, each in described.items()}

    if model is None:
        require_columns(frame, [outcome])
        y, exact = _read_outcome(frame[outcome], pos_label), None
    else:
        y, exact = _read_scores(Scorer(model, pos_label), frame, naive, names)
    table = Standardiser(columns, y, groups, counts, linear, random_state)

    def level(known: list[Hashable], group: int) -> Estimand:
        if exact is not None and len(known) == len(names):
            return table.observed(group, exact)
        return table.standardised(known, group)

    others = range(1, len(labels))
    effects = [_effects(table, level, roots, names, group) for group in others]
    paths = [_paths(level, roots, tiers, group) for group in others]
    totals = np.bincount(groups, counts)[1:]
    freedom = min(effective_size(counts[groups == group]) for group in range(len(labels))) - 1
    reach = stdtrit(max(freedom, 1), (1 + confidence) / 2)

    def tabulate(found: list[dict], name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        pooled = {
            key: [
                reduce(
                    add,
                    (
                        each[key][at] * share
                        for each, share in zip(found, totals / totals.sum(), strict=True)
                    ),
                )
                for at in range(len(found[0][key]))
            ]
            for key in found[0]
        }
        tables = [_with_limits(each, reach, name) for each in (pooled, *found)]
        return tables[0], pd.concat(tables[1:], keys=labels[1:], names=[*labels.names, name])

    (effect, effect_by_group), (path, path_by_group) = (
        tabulate(effects, "effect"),
        tabulate(paths, "path"),
    )
    overlap = _overlap(table, names, groups, counts).set_axis(labels[1:])
    if overlap["poor"].any():
        warnings.warn(
            f"Up to {overlap['unmatched'].max():.0%} of {listing(overlap.index[overlap['poor']])} "
            "have next to no counterpart in the reference group. Their effects are extrapolated, "
            "and the intervals may be too short.",
            OverlapWarning,
            stacklevel=2,
        )
    return GapDecomposition(effect, path, effect_by_group, path_by_group, overlap)


def _roles(
    frame: pd.DataFrame, graph: CausalGraph, naive: Naive, blocks: Mapping | None
) -> tuple[list[Hashable], Tiers]:
    """Return the variables that the group cannot reach, and the mediators' blocks by tier."""
    for name in naive.groups_.columns:
        if name not in graph:
            hint = suggest(name, graph.nodes)
            raise ValueError(f"The sensitive column {name!r} is not in the graph. {hint}")
    held = [name for name in [*naive.groups_.columns, *naive.mirrors_] if name in graph]
    outcome = [name for name in as_list(naive.outcome) if name in graph]
    graph = graph.around(held).around(outcome)
    unread, reached = [*held, *outcome, *graph.descendants(*outcome)], graph.descendants(*held)
    mediators = [name for name in reached if name not in unread]
    require_columns(frame, mediators)
    named = {name for members in (blocks or {}).values() for name in as_list(members)}
    dummies = find_dummies(frame, [name for name in mediators if name not in named])
    automatic: dict = {", ".join(map(str, members)): members for members in dummies}
    gathered = as_blocks(mediators, {**automatic, **(blocks or {})})

    block_of = {name: block for block, members in gathered.items() for name in members}
    peers = {(a, b) for tier in graph.tiers for a in tier for b in tier}
    order = nx.empty_graph(gathered, nx.DiGraph)
    order.add_edges_from(
        (block_of[a], block_of[b])
        for a, b in graph.edges
        if a in block_of and b in block_of and block_of[a] != block_of[b] and (a, b) not in peers
    )
    if not nx.is_directed_acyclic_graph(order):
        raise ValueError(
            f"The blocks {listing(edge[0] for edge in nx.find_cycle(order))} each cause the next, "
            "so they have no order. Put the mediators that lie between into one block."
        )
    tiers = [
        {block: members for block, members in gathered.items() if block in generation}
        for generation in nx.topological_generations(order)
    ]
    return [name for name in graph.nodes if name not in [*unread, *reached]], tiers


def _read_outcome(values: pd.Series, pos_label: Label) -> np.ndarray:
    if pos_label is None and values.infer_objects().dtype.kind in "iuf":
        return as_scores(values, "outcome")
    return 1.0 * as_binary(values, "outcome", pos_label)


def _read_scores(
    scorer: Scorer, frame: pd.DataFrame, naive: Naive, names: list[Hashable]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the scores and, if the model reads only the graph, those in the reference group."""
    scores, probe = scorer(frame), frame.copy(deep=False)
    for name in frame.columns.difference([*names, *naive.groups_.columns, *naive.mirrors_], False):
        probe[name] = frame[name].array.take(np.roll(np.arange(len(frame)), len(frame) // 3))
    exact = np.allclose(scorer(probe), scores, rtol=1e-9, atol=0)
    return scores, scorer(naive.relabel(frame)) if exact else None


def _effects(table: Standardiser, level: Level, roots: list, names: list, group: int) -> dict:
    own, reference = table.observed(group), table.observed(0)
    first, last = level(roots, group), level(names, group)
    return {
        "total": [reference - own],
        "direct": [last - own],
        "indirect": [first - last],
        "spurious": [reference - first],
    }


def _paths(level: Level, roots: list, tiers: Tiers, group: int) -> dict:
    """Give each block's effect where it stands, and were it the first or the last of its tier."""
    paths, known = {}, list(roots)
    for tier in tiers:
        before, after = known, [*known, *(name for members in tier.values() for name in members)]
        for block, members in tier.items():
            starts = (known, before, [name for name in after if name not in members])
            paths[block] = [level(each, group) - level([*each, *members], group) for each in starts]
            known = [*known, *members]
    return paths


def _with_limits(found: dict[Hashable, list[Estimand]], reach: float, name: str) -> pd.DataFrame:
    rows = [
        [main.value, main.value - reach * main.error, main.value + reach * main.error]
        + [each.value for each in others]
        for main, *others in found.values()
    ]
    columns = ["estimate", "low", "high", *["if_first", "if_last"] * (name == "path")]
    return pd.DataFrame(rows, pd.Index(list(found), name=name), columns, dtype=float)


def _overlap(
    table: Standardiser, names: list[Hashable], groups: np.ndarray, counts: np.ndarray
) -> pd.DataFrame:
    n_groups = int(groups.max()) + 1
    odds = table.odds(frozenset(names)) if names else np.ones((n_groups, len(groups)))
    overlap = pd.DataFrame(
        {
            "unmatched": np.average(odds[group] > _RARER, weights=counts * (groups == group)),
            "effective_rows": effective_size((counts * odds[group])[groups == 0]),
        }
        for group in range(1, n_groups)
    )
    return overlap.assign(poor=overlap["unmatched"] > _MOST_UNMATCHED)
