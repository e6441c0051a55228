"""Bounds on a group's share of flips that hold whoever becomes which twin."""

from collections.abc import Hashable
from copy import copy

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from fairtwin._core.checks import as_list
from fairtwin._core.draws import row_keys
from fairtwin._core.kinds import learn_columns
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import require_threshold
from fairtwin._core.seeds import Seed
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.cohort import Cohort
from fairtwin.analysis.flips import with_copies
from fairtwin.analysis.resampling import Bootstrap, Resample
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_STRATUM_ROWS, _MOST_STRATA, _FOLDS = 50, 30, 5
_COLUMNS = ["accepted", "twins_accepted", "flipped", "least", "most"]


def flip_bounds(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    threshold: float | None = None,
    pos_label: Label = None,
    sample_weight: Vector | None = None,
    clusters: Hashable | Vector = None,
    n_resamples: int = 50,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Bound the share of each group whose decision would change, whoever becomes which twin.

    If a share ``p`` of people is accepted and ``q`` of their twins, between ``|q - p|`` and
    ``min(p + q, 2 - p - q)`` flip: the bounds of Fréchet. They need the graph, but not that ranks
    are kept. They are tightened by taking them within strata of the graph's variables that the
    group cannot reach, which are learnt on other rows. Finer strata might tighten them further, so
    these are outer bounds. Under optimal transport, twins are matched people and never averages.

    The parameters are those of :func:`counterfactual_intervals`. ``n_resamples=0`` gives no limits.

    Returns
    -------
    pandas.DataFrame
        For each moved group: the shares ``accepted`` and ``twins_accepted``, the share ``flipped``
        if ranks are kept, its bounds ``least`` and ``most``, and their confidence limits
        ``least_low`` and ``most_high``.
    """
    method.require_groups("flip_bounds")
    cohort, scorer = Cohort(method, X, sample_weight, clusters), Scorer(model, pos_label)
    people, groups = cohort.people, cohort.groups[cohort.moved]
    own = scorer(people)
    threshold = require_threshold(threshold, own)
    order = np.argsort(cohort.keys[cohort.moved], kind="stable")
    drawn = scorer(_matching(method).transform(with_copies(people.take(order)))) > threshold
    before, after = own > threshold, drawn.reshape(len(people), -1).mean(axis=1)[order.argsort()]
    weights = cohort.counts[cohort.moved]
    signs = _signs(method, people, before, after, weights)
    codes, parts = np.unique(groups), _shares(before, after, signs)
    means = [np.average(parts, 1, weights * (groups == code)) for code in codes]
    table = pd.DataFrame(np.clip(means, 0, 1), method.groups_.index[codes], _COLUMNS)
    if not n_resamples:
        return table

    def measure(resample: Resample) -> np.ndarray:
        rows, matching = resample.rows, _matching(resample.method)
        same = matching is resample.method
        twins = resample.twins() if same else matching.transform(people.take(rows))
        shares = _shares(before[rows], 1.0 * (scorer(twins) > threshold), signs[:, rows])
        members = resample.weights * (groups[rows] == codes[:, None])
        totals = members.sum(axis=1, keepdims=True)
        return (members @ shares[-2:].T / np.where(totals, totals, np.nan)).clip(0, 1)

    bootstrap = Bootstrap(method, cohort, n_resamples, confidence, n_jobs, None, random_state)
    draws, bounds = bootstrap.run(measure), table[["least", "most"]].to_numpy()
    limits = [
        bootstrap.limits(draws[:, at], bounds[at], group=group).diagonal().clip(0, 1)
        for at, group in enumerate(codes)
    ]
    table[["least_low", "most_high"]] = limits
    return table


def _matching(method: TwinMethod) -> TwinMethod:
    """Make optimal transport give real people. Averages vary less than the reference group."""
    if getattr(method, "twin", None) != "mean":
        return method
    return copy(method).set_params(twin="match")


def _shares(p: np.ndarray, q: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Give each person's part in each column. Any ``signs`` give valid bounds."""
    return np.array([p, q, np.abs(q - p), signs[0] * (q - p), 1 - signs[1] * (p + q - 1)])


def _signs(
    method: TwinMethod, people: pd.DataFrame, p: np.ndarray, q: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Say whether ``q - p``, and ``p + q - 1``, are positive in each person's stratum."""
    fixed = []
    if isinstance(method, GraphWalk):
        sensitive = method.groups_.columns
        others = [*sensitive, *method.graph_.descendants(*sensitive), *as_list(method.outcome)]
        fixed = [name for name in method.graph_.nodes if name not in others and name in people]
        fixed = [name for name in fixed if people[name].notna().any()]
    roots = [
        each.encode(people[n])
        for n, each in learn_columns(people, fixed, allow_missing=True).items()
    ]
    features, order = np.transpose(roots), np.argsort(row_keys([p, q, *roots]), kind="stable")
    groups, signs = method.groups_.encode(people), np.empty((2, len(p)))
    for group in np.unique(groups):
        rows = order[groups[order] == group]
        for side, target in enumerate([q - p, p + q - 1]):
            known = features[rows] if roots else None
            signs[side, rows] = np.sign(_held_out_means(known, target[rows], weights[rows]))
    return signs


def _held_out_means(
    features: np.ndarray | None, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Predict ``target`` by trees grown on other folds, or by its mean where they find nothing."""
    target, folds = np.rint(100 * target), np.arange(len(target)) % _FOLDS
    means = np.full(len(target), np.average(target, weights=weights))
    if features is None or len(target) < 2 * _STRATUM_ROWS:
        return means
    tree = DecisionTreeRegressor(
        min_samples_leaf=_STRATUM_ROWS,
        max_leaf_nodes=_MOST_STRATA,
        min_impurity_decrease=target.var() * 2 * np.log(len(target)) / len(target),
        random_state=0,
    )
    for fold in range(_FOLDS):
        rest = folds != fold
        if tree.fit(features[rest], target[rest], weights[rest]).get_n_leaves() > 1:
            means[~rest] = tree.predict(features[~rest])
    return means
