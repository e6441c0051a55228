"""Check a group's share of flips: its bounds without rank preservation, and a placebo test."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.tree import DecisionTreeRegressor

from fairtwin._core.checks import as_list, require_count
from fairtwin._core.draws import row_keys
from fairtwin._core.kinds import learn_columns
from fairtwin._core.models import Scorer
from fairtwin._core.seeds import Seed
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.cohort import Cohort, warn_of_omitted
from fairtwin.analysis.individuals import CELLS_AT_ONCE
from fairtwin.analysis.resampling import Bootstrap, Refit, Refitter
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_STRATUM_ROWS, _MOST_STRATA, _FOLDS = 50, 30, 5
_COLUMNS = ["accepted", "twins_accepted", "flipped", "least", "most"]
#: The rows that are scored for the bounds and for a placebo, and the most copies of each person.
_ROWS_FOR_BOUNDS, _ROWS_FOR_PLACEBO, _MOST_COPIES = 20_000, 5000, 100
#: The level of a placebo's prediction limit, and the fewest placebos that make it useful.
_PLACEBO_LEVEL, _FEWEST_FOR_LIMIT = 0.975, 5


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
    """Bound the share of each group whose decision flips, however people and twins are paired.

    If a share ``p`` of people is accepted and ``q`` of their twins, between ``|q - p|`` and
    ``min(p + q, 2 - p - q)`` flip. These Fréchet bounds assume the graph, but no rank preservation.
    They are tightened by taking them within strata of the group's non-descendants, which
    cross-fitted trees define. Finer strata might tighten them further, so these are outer bounds.
    Under optimal transport, twins are matched people and never averages.

    The parameters are those of :func:`counterfactual_intervals`. ``n_resamples=0`` gives no limits.

    Returns
    -------
    pandas.DataFrame
        For each moved group: the shares ``accepted`` and ``twins_accepted``, the share ``flipped``
        if ranks are preserved, its bounds ``least`` and ``most``, and their confidence limits
        ``least_low`` and ``most_high``.
    """
    method.require_groups("flip_bounds")
    cohort, scorer = Cohort(method, X, sample_weight, clusters), Scorer(model, pos_label)
    people, groups = cohort.people, cohort.groups[cohort.moved]
    warn_of_omitted(method, scorer, people)
    own = scorer(people)
    threshold = scorer.threshold(threshold, people, own)
    order = np.argsort(cohort.keys[cohort.moved], kind="stable")
    copies = _with_copies(people.take(order), _ROWS_FOR_BOUNDS)
    drawn = scorer(_matching(method).transform(copies)) > threshold
    before, after = own > threshold, drawn.reshape(len(people), -1).mean(axis=1)[order.argsort()]
    weights = cohort.counts[cohort.moved]
    signs = _signs(method, people, before, after, weights)
    codes, parts = np.unique(groups), _shares(before, after, signs)
    means = [np.average(parts, 1, weights * (groups == code)) for code in codes]
    table = pd.DataFrame(np.clip(means, 0, 1), method.groups_.index[codes], _COLUMNS)
    if not n_resamples:
        return table

    def measure(refit: Refit, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        matching = _matching(refit.method)
        same = matching is refit.method
        twins = refit.twins(cohort, rows) if same else matching.transform(people.take(rows))
        shares = _shares(before[rows], 1.0 * (scorer(twins) > threshold), signs[:, rows])
        members = weights * (groups[rows] == codes[:, None])
        totals = members.sum(axis=1, keepdims=True)
        return (members @ shares[-2:].T / np.where(totals, totals, np.nan)).clip(0, 1)

    bootstrap = Bootstrap(Refitter(method, random_state, n_jobs), n_resamples, confidence, cohort)
    draws, bounds = np.array(bootstrap.run(measure)), table[["least", "most"]].to_numpy()
    table[["least_low", "most_high"]] = [
        bootstrap.limits(draws[:, at], bounds[at], group=group).diagonal().clip(0, 1)
        for at, group in enumerate(codes)
    ]
    return table


def _matching(method: TwinMethod) -> TwinMethod:
    """Make optimal transport draw real people. Averages vary less than the reference group."""
    if getattr(method, "twin", None) != "mean":
        return method
    return copy(method).set_params(twin="match")


def _shares(p: np.ndarray, q: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Return each person's term in the mean of each column. Any ``signs`` give valid bounds."""
    return np.array([p, q, np.abs(q - p), signs[0] * (q - p), 1 - signs[1] * (p + q - 1)])


def _signs(
    method: TwinMethod, people: pd.DataFrame, p: np.ndarray, q: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Estimate the signs of ``q - p`` and of ``p + q - 1`` in each person's stratum."""
    fixed = []
    if isinstance(method, GraphWalk):
        sensitive = method.groups_.columns
        others = [*sensitive, *method.graph_.descendants(*sensitive), *as_list(method.outcome)]
        fixed = [name for name in method.graph_.nodes if name not in others and name in people]
        fixed = [name for name in fixed if people[name].notna().any()]
    columns = learn_columns(people, fixed, allow_missing=True)
    roots = [column.encode(people[name]) for name, column in columns.items()]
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
    """Predict ``target`` by cross-fitted trees, or by its mean where a tree makes no split."""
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


def placebo_flips(
    method: TwinMethod,
    model: Model | Mapping[Any, Model],
    X: Frame,
    *,
    sample_weight: Vector | None = None,
    fit_model: Callable[[pd.DataFrame], Model | Mapping[Any, Model]] | None = None,
    threshold: float | None = None,
    pos_label: Label = None,
    n_placebos: int = 8,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Permute the training rows' group labels, refit, and measure the share of flips.

    No fit is exact, so some decisions flip even where the groups are alike. An observed share of
    flips is evidence only if it exceeds this one. The model scores everyone as a member of the
    reference group, so that its direct use of the group is not counted as chance.

    Parameters
    ----------
    method : fitted twin method
        If it was fitted with clusters, whole clusters are permuted.
    fit_model : function, optional
        A function that trains ``model`` on the training rows. If it is given, each placebo trains
        its own model, on the permuted groups.
    n_placebos : int
        How many times to permute: 2 or more.
    model, X, sample_weight, threshold, pos_label, n_jobs, random_state
        As in :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        For each moved group, or each model and group: the mean share of flips, ``placebo``, and
        an upper 97.5% prediction limit for that share, ``placebo_high``. With fewer than five
        placebos, that is their largest share.
    """
    method.require_groups("placebo_flips")
    require_count("n_placebos", n_placebos, 2)
    cohort = Cohort(method, X, sample_weight)
    groups = np.unique(cohort.groups[cohort.moved])
    scorers = {name: Scorer(each, pos_label) for name, each in by_name(model).items()}
    for scorer in scorers.values() if threshold is None else ():
        threshold = scorer.threshold(None, cohort.people, scorer(cohort.people))

    def shares(placebo: TwinMethod, frame: pd.DataFrame, training: pd.DataFrame) -> np.ndarray:
        models, codes = scorers, method.groups_.encode(frame)
        if fit_model:
            trained = by_name(fit_model(training))
            models = {name: Scorer(each, pos_label) for name, each in trained.items()}
        found = np.full((len(groups), len(models)), np.nan)
        for at, group in enumerate(groups):
            rows = np.flatnonzero((codes == group) & (cohort.counts > 0))
            if len(rows := rows[np.argsort(cohort.keys[rows], kind="stable")][:_ROWS_FOR_PLACEBO]):
                own = _with_copies(frame.take(rows), _ROWS_FOR_PLACEBO // len(groups))
                twins = placebo.transform(own)
                own = own if fit_model else method.relabel(own)
                flips = [(m(own) > threshold) != (m(twins) > threshold) for m in models.values()]
                each = np.reshape(flips, (len(models), len(rows), -1)).mean(axis=2)
                found[at] = np.average(each, 1, cohort.counts[rows])
        return found

    draws = np.array(Refitter(method, random_state, n_jobs).placebos(cohort, n_placebos, shares))
    tables = {
        name: _summary(pd.DataFrame(draws[..., at], columns=method.groups_.index[groups]))
        for at, name in enumerate(scorers)
    }
    return pd.concat(tables, names=["model"]) if isinstance(model, Mapping) else tables[""]


def _summary(draws: pd.DataFrame) -> pd.DataFrame:
    """Give each column's mean, and the normal prediction limit for one more draw."""
    count, mean, high = draws.count(), draws.mean(), draws.max()
    margin = stdtrit(count - 1, _PLACEBO_LEVEL) * draws.std() * np.sqrt(1 + 1 / count)
    high = high.where(count < _FEWEST_FOR_LIMIT, np.maximum(high, mean + margin))
    return pd.DataFrame({"placebo": mean, "placebo_high": high.clip(0, 1)})


def _with_copies(people: pd.DataFrame, total: int) -> pd.DataFrame:
    """Repeat the rows, up to about ``total`` in all, so that their twins' draws average out."""
    total = min(total, CELLS_AT_ONCE // people.shape[1])
    rows = np.arange(len(people)).repeat(np.clip(total // len(people), 1, _MOST_COPIES))
    return people.take(rows).reset_index(drop=True)


def by_name(model: Model | Mapping[Any, Model]) -> Mapping[Any, Model]:
    """Return one model or several as a dict. A single one has the empty name."""
    return model if isinstance(model, Mapping) else {"": model}
