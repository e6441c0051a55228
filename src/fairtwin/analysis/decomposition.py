"""Split the change from a person's score to their twin's into one term for each variable."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import comb
from typing import Literal

import numpy as np
import pandas as pd

from fairtwin._core.checks import require_aligned, require_choice, require_count
from fairtwin._core.draws import row_keys, uniform
from fairtwin._core.models import Scorer
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.blocks import as_blocks
from fairtwin.analysis.cohort import Cohort, warn_of_omitted
from fairtwin.analysis.resampling import Bootstrap, Refit, Refitter
from fairtwin.counterfactuals import TwinMethod

#: The people's scores, their twins' scores, and a term for each person and step.
Split = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Where the change in each moved person's score comes from.

    Attributes
    ----------
    terms : pandas.DataFrame
        One row for each person. The columns, ``direct`` and then the variables in the order in
        which they change, sum to ``twin_score - score``.
    score, twin_score : pandas.Series
        The person's score, and their twin's.
    groups : pandas.DataFrame
        The person's own values of the sensitive columns.
    weights : pandas.Series or None
        The people's weights in the means.
    intervals : pandas.DataFrame or None
        The ``estimate``, ``low`` and ``high`` of each mean term, if refits were asked for.
    """

    terms: pd.DataFrame
    score: pd.Series
    twin_score: pd.Series
    groups: pd.DataFrame
    weights: pd.Series | None = None
    intervals: pd.DataFrame | None = None

    def mean(self) -> pd.Series:
        """Average each term over all the moved people."""
        return pd.Series(np.average(self.terms, 0, self.weights), self.terms.columns)

    def by_group(self) -> pd.DataFrame:
        """Average each term within each moved group."""
        keys = [values for _, values in self.groups.items()]
        weights = pd.Series(1.0, self.terms.index) if self.weights is None else self.weights
        shares = weights / weights.groupby(keys, observed=True).transform("sum")
        return self.terms.mul(shares.to_numpy(), axis=0).groupby(keys, observed=True).sum()

    def largest(self, most: int) -> "Decomposition":
        """Keep the ``most`` terms of the largest mean size, and sum the rest as ``all others``."""
        sizes = self.terms.abs().mean()
        kept = sizes.index.isin(sizes[sizes > 1e-9 * sizes.max()].nlargest(most).index)
        terms, rest = self.terms.loc[:, kept], self.terms.loc[:, ~kept]
        if (sizes[~kept] > 1e-9 * sizes.max()).any() or not kept.any():
            terms = terms.copy()
            terms["all others"] = rest.sum(axis=1)
        return replace(self, terms=terms, intervals=None)

    def __repr__(self) -> str:
        means = self.mean() if self.intervals is None else self.intervals
        return f"Decomposition of {len(self.terms):,} people. Mean terms:\n{means.to_string()}"


def decompose(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    twins: pd.DataFrame | None = None,
    pos_label: Label = None,
    blocks: Mapping[Hashable, Sequence[Hashable]] | None = None,
    split: Literal["steps", "shapley"] = "steps",
    n_orders: int = 64,
    n_resamples: int = 0,
    sample_weight: Vector | None = None,
    clusters: Hashable | Vector = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Decomposition:
    """Change the group, then each variable in turn, and record each change in the score.

    The first step is the direct effect: the model's response to the group itself. The steps sum
    exactly to the whole change. Where the model has interactions, the share of each variable
    depends on the order. That is the causal order for the causal methods, with ties broken by name,
    and merely the order of the columns for optimal transport. Shapley values avoid that choice.

    This says which of the model's inputs carry the change. For the paths by which the group brings
    it about, see :func:`decompose_gap`.

    Parameters
    ----------
    method : fitted twin method
        Any of the four.
    model : fitted estimator, pipeline or function
        Scores a frame, as in :func:`fairtwin.classifiers.predict_scores`.
    X : DataFrame
        People. Those in the reference group are left out of the result.
    twins : DataFrame, optional
        The twins of the moved rows, if they have been computed already.
    pos_label : label, optional
        The class that a classifier scores: by default, its second.
    blocks : dict, optional
        Columns that change in one step, under a name for each set.
    split : {"steps", "shapley"}
        Whether to take the steps in order, or to average over all orders (Shapley values).
    n_orders : int
        The number of random orders for each person's Shapley values. The values are exact instead
        if that takes no more calls of the model, which by default is up to nine terms.
    n_resamples : int
        The number of bootstrap refits for ``intervals``, or 0 for no intervals.
    sample_weight, clusters, confidence, n_jobs, random_state
        As in :func:`counterfactual_intervals`. The seed also draws the random orders.

    Examples
    --------
    >>> from fairtwin import SequentialTransport
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 20_000)
    >>> method = SequentialTransport(graph=people.graph, sensitive="s", reference=1)
    >>> model = lambda rows: 3 * rows["s"] + 2 * rows["grade"]
    >>> decompose(method.fit(people.frame), model, people.frame).mean().round().to_dict()
    {'direct': 3.0, 'grade': 2.0, 'test': 0.0}
    """
    require_choice("split", split, ["steps", "shapley"])
    cohort, seed = Cohort(method, X, sample_weight, clusters), as_seed(random_state)
    people, scorer = cohort.people, Scorer(model, pos_label)
    warn_of_omitted(method, scorer, people)
    require_aligned(moved_rows=people, twins=twins)
    twins, sensitive = method.transform(people) if twins is None else twins, method.groups_.columns
    steps = as_blocks([name for name in method.variables_ if name in people], blocks)
    if "direct" in steps:
        raise ValueError("A column called 'direct' would hide the direct effect. Rename it.")
    steps = {"direct": [*sensitive, *(name for name in method.mirrors_ if name in people)]} | steps
    share_out = _in_order if split == "steps" else partial(_shapley, n_orders=n_orders, seed=seed)
    score, twin_score, terms = share_out(_Mixer(scorer, people, twins, steps))
    weights = cohort.counts[cohort.moved]

    def mean_terms(refit: Refit, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mix = _Mixer(scorer, people.take(rows), refit.twins(cohort, rows), steps)
        return np.average(share_out(mix)[-1], 0, weights)

    intervals = None
    if n_resamples:
        bootstrap = Bootstrap(Refitter(method, seed, n_jobs), n_resamples, confidence, cohort)
        means = np.average(terms, 0, weights)
        low, high = bootstrap.limits(bootstrap.run(mean_terms), means, scorer(cohort.frame))
        intervals = pd.DataFrame({"estimate": means, "low": low, "high": high}, list(steps))
    return Decomposition(
        pd.DataFrame(terms, people.index, list(steps)),
        pd.Series(score, people.index, name="score"),
        pd.Series(twin_score, people.index, name="twin_score"),
        people[sensitive],
        None if cohort.weights is None else pd.Series(weights, people.index),
        intervals,
    )


@dataclass
class _Mixer:
    """Score people who have taken their twins' values in the columns of some steps."""

    score: Scorer
    people: pd.DataFrame
    twins: pd.DataFrame
    steps: Mapping[Hashable, list[Hashable]]
    _stacked: dict[Hashable, pd.Series] = field(default_factory=dict)

    def __call__(self, changed: np.ndarray) -> np.ndarray:
        """Take a flag for each step, or one for each step and person."""
        rows, size = self.people.copy(deep=False), len(self.people)
        for columns, flags in zip(self.steps.values(), changed, strict=True):
            for name in columns if flags.any() else ():
                twin = self.twins[name]
                if flags.all():
                    rows[name] = twin
                    continue
                if name not in self._stacked:
                    self._stacked[name] = pd.concat([self.people[name].astype(twin.dtype), twin])
                rows[name] = self._stacked[name].array.take(np.arange(size) + size * flags)
        return self.score(rows)


def _in_order(mix: _Mixer) -> Split:
    """Take one step after another."""
    order = np.arange(len(mix.steps))
    levels = [mix(order < count) for count in range(len(order) + 1)]
    return levels[0], levels[-1], np.diff(levels, axis=0).T


def _shapley(mix: _Mixer, n_orders: int, seed: int) -> Split:
    """Average over all orders or, if that takes more calls, over ``n_orders`` for each person."""
    require_count("n_orders", n_orders, 2)
    people, steps, size = mix.people, mix.steps, len(mix.steps)
    own, twin = mix(np.zeros(size, dtype=bool)), mix(np.ones(size, dtype=bool))
    terms = np.zeros((size, len(people)))
    if 2**size <= n_orders * size:
        for subset in range(2**size):
            changed = (subset >> np.arange(size)) % 2 == 1
            count = int(changed.sum())
            joined, left = (
                1 / (size * comb(size - 1, at)) if 0 <= at < size else 0
                for at in (count - 1, count)
            )
            terms += np.outer(np.where(changed, joined, -left), mix(changed) - own)
        return own, twin, terms.T
    names = sorted((name for columns in steps.values() for name in columns), key=str)
    keys, everyone = row_keys([people.index, *(people[n] for n in names)]), np.arange(len(people))
    for pair in range(n_orders // 2):
        drawn = np.argsort([uniform(keys, seed, (pair, name)) for name in steps], axis=0)
        for order in (drawn, drawn[::-1]):  # Antithetic orders: exact for pairwise interactions.
            places, before = order.argsort(axis=0), own
            for place, step in enumerate(order):
                after = mix(places <= place) if place < size - 1 else twin
                terms[step, everyone] += after - before
                before = after
    return own, twin, terms.T / (n_orders // 2 * 2)
