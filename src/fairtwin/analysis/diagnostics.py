"""Checks that can show twins to be wrong. None can show them to be right."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from fairtwin._core.association import as_bins, correlation_ratio
from fairtwin._core.checks import as_list
from fairtwin._core.draws import make_unique, row_keys, uniform
from fairtwin._core.kinds import Column, learn_columns
from fairtwin._core.outcomes import effective_size
from fairtwin._core.outliers import bounds
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.types import Frame, Vector
from fairtwin.analysis.cohort import Cohort
from fairtwin.analysis.placebo import Placebo, run_placebos
from fairtwin.analysis.resampling import Refitter, quietly
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_FOLDS = 3
_MOST_TRAINING_ROWS = 20_000
_FALSE_ALARMS = 0.004  # For each kind of check, shared among its variables.
_COMMON = 30  # Rows that repeat less often than this stay in one fold.
_TAIL = 0.01
_MOST_MOVED = 0.4  # Twins then keep a correlation of about 0.87 with their people.
_MOST_LABELS = 250  # The classifier takes 255.


class _Check(NamedTuple):
    check: str
    variable: Hashable
    value: float
    limit: float
    against: Hashable = ""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The result of :func:`diagnose`.

    Attributes
    ----------
    table : pandas.DataFrame
        For each check and variable: its ``value``, its ``limit`` and whether it ``passed``.
        ``against`` names the variable that a placebo moves most, or that goes most with the ranks.
    outside_support : pandas.Series
        For each moved person, whether the reference group has nobody like their twin.
    ranks : pandas.DataFrame
        The moved people's ranks. It has no columns for a method without a graph.
    auc : float
        How well twins can be told from the reference group: 0.5 if not at all.
    """

    table: pd.DataFrame
    outside_support: pd.Series
    ranks: pd.DataFrame
    auc: float

    def __repr__(self) -> str:
        return self.table.round(3).to_string()


def diagnose(
    method: TwinMethod, X: Frame, *, sample_weight: Vector | None = None, random_state: Seed = 0
) -> Diagnostics:
    """Check the twins of ``X`` against its reference group, and their ranks against the graph.

    ``outside support``
        The share of twins with a value beyond the reference group's range, or in a region where
        that group is 20 times rarer than the twins. Their values are extrapolations.
    ``resemblance``
        The cross-validated AUC of a boosted classifier that tells twins from the reference group.
        Rows are first weighted to make the two alike in the columns that do not move.
    ``mean``
        The gap between the twins' mean and the reference group's in a numeric column that moves,
        in that group's standard deviations and with the same weights.
    ``tails``
        The larger gap between their shares in that column's lowest and highest hundredths.
    ``placebo moves``
        How far twins move from their people where nothing calls for it. The method is fitted again
        with the groups permuted, so that each person should be her own twin. A number's value is
        the mean distance of the moves from their median, in standard deviations. A label's is the
        share that change. The worst column is reported. A high value means that twins may match
        the reference group, and yet have lost their person. No column's value exceeds that of the
        real twins, and if those are within the limit no placebo is fitted.
    ``uniform ranks``
        The Kolmogorov-Smirnov distance of a variable's ranks from the uniform law.
    ``ranks and parents``
        The strongest correlation ratio between a parent and the rank, or the rank's distance from
        one half. A high value means that the conditional model fits badly.
    ``ranks and non-parents``
        The same for variables that the graph calls neither a parent nor a descendant. A high value
        points to a missing arrow or a hidden common cause.

    Each limit is the larger of a small practical size and what chance alone would rarely exceed in
    any of the variables.
    A Markov equivalent graph, or a hidden cause of two joined variables, passes every check.
    So does a variable that the graph wrongly leaves beyond the group's reach, since the groups are
    allowed to differ in what does not move.

    A continuous attribute has no reference group. Half of the people are then given a value drawn
    afresh among people like them, and those twins should resemble the other half. ``outside
    support`` is the share of everyone whose reference is a value that nobody like them has.

    Parameters
    ----------
    method : fitted twin method
        The checks of ranks need a causal one.
    X : DataFrame
        People of the reference group and others. Rows held out of ``fit`` give a sterner test.
    sample_weight : array-like, optional
        The rows' weights.
    random_state : int
        Seeds the classifier's folds and the placebo.
    """
    everyone, seed = Cohort(method, X, sample_weight), as_seed(random_state)
    frame, people, counts = everyone.frame, everyone.people, everyone.counts
    moves, weighing = method.moves(frame).to_numpy(), counts[everyone.moved]
    if isinstance(method, GraphWalk) and method.is_continuous:
        moves, twins = _redrawn(method, everyone, seed)
    else:
        twins = quietly(method.transform, people)
    n_twins, reference = int(moves.sum()), frame[~moves]
    counts = np.r_[counts[moves], counts[~moves]]
    if min(n_twins, len(reference)) < _FOLDS:
        raise ValueError(
            f"Diagnostics need {_FOLDS} or more rows in and out of the reference group."
        )
    known = method.graph_.nodes if isinstance(method, GraphWalk) else method.variables_ or frame
    unread = [*method.groups_.reference, *method.mirrors_, *as_list(method.outcome)]
    names = [name for name in known if name in frame and name not in unread]
    names = [name for name in names if frame[name].notna().any()]
    both = pd.concat([twins[names], reference[names]])
    columns = learn_columns(both, names, allow_missing=True) | {
        name: Column.learn(both[name], "nominal", allow_missing=True)
        for name, column in method.columns_.items()
        if column.kind == "nominal" and name in both
    }
    outside, auc, weights = _compare(both, columns, counts, n_twins, method.variables_, seed)
    if isinstance(method, GraphWalk) and method.is_continuous:
        outside = method.outside_support(people).to_numpy()
        twins = quietly(method.transform, people)
    size = effective_size(weighing)
    # A cross-validated AUC varies about twice as much as this, which holds for a fixed classifier.
    noise = np.sqrt(sum(1 / effective_size(part) for part in np.split(weights, [n_twins])) / 12)
    share = np.average(outside, weights=weighing)
    rows: list[tuple] = [
        ("outside support", "all", share, 0.03 + 4 * len(names) / len(reference) + 4 / size),
        ("resemblance", "all", auc, 0.5 + max(0.06, 5 * noise)),
    ]
    numbers = [
        name for name in method.variables_ if name in both and columns[name].kind != "nominal"
    ]
    margins = {name: columns[name].encode(both[name]) for name in numbers}
    rows += _margin_checks(margins, weights, n_twins)
    if moving := [method.columns_[name] for name in method.variables_ if name in columns]:
        moved = _placebo_moves(everyone, twins, moving, seed)
        rows.append(("placebo moves", "all", moved.max(), _MOST_MOVED, moving[moved.argmax()].name))
    ranks = pd.DataFrame(index=people.index)
    if isinstance(method, GraphWalk):
        ranks = method.ranks(people)
        rows += _rank_checks(method, people[names], ranks, weighing)
    table = pd.DataFrame([_Check(*row) for row in rows]).set_index(["check", "variable"])
    table.insert(2, "passed", table["value"] <= table["limit"])
    return Diagnostics(table, pd.Series(outside, people.index, name="outside_support"), ranks, auc)


def _redrawn(method: GraphWalk, cohort: Cohort, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Mark half of the people, and give their twins at a continuous attribute drawn afresh."""
    keys = make_unique(cohort.keys)
    half, ranks = uniform(keys, seed, "half") < 0.5, uniform(keys, seed, "attribute")
    drawn = method.law(method.groups_.columns[0], cohort.frame).quantile(ranks)
    redraw = method.with_reference(lambda rows: rows["_drawn"])
    return half, quietly(redraw.transform, cohort.frame.assign(_drawn=drawn)[half])


def _compare(
    both: pd.DataFrame,
    columns: dict[Hashable, Column],
    counts: np.ndarray,
    n_twins: int,
    moving: list[Hashable],
    random_state: int,
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the twins outside the support, the AUC, and the weights that balance the rows.

    ``both`` holds twins, then real people.
    """
    if not columns:
        return np.zeros(n_twins, dtype=bool), 0.5, counts
    table = np.column_stack([column.encode(both[name]) for name, column in columns.items()])
    nominal = np.array([column.kind == "nominal" for column in columns.values()])
    real = np.arange(len(both)) >= n_twins
    outside, gaps = np.zeros(n_twins, dtype=bool), np.isnan(table)
    for values, labelled, gap in zip(table.T, nominal, gaps.T, strict=True):
        twins, others = values[:n_twins], values[real & ~gap]
        beyond = (twins < others.min(initial=np.inf)) | (twins > others.max(initial=-np.inf))
        outside |= ~np.isin(twins, others) & ~gap[:n_twins] if labelled else beyond
        if labelled:
            values[~gap] = _lumped(values[~gap])

    fixed = np.array([bool(moving) and name not in moving for name in columns])
    # Who lacks a value does not change either, so the groups may differ in that.
    flags = gaps[:, gaps.any(axis=0) & ~fixed]
    unmoved = np.hstack([table[:, fixed], flags]), np.r_[nominal[fixed], [False] * flags.shape[1]]
    balanced = counts * np.where(real, 0.5 / (counts @ real), 0.5 / (counts @ ~real)) * len(real)
    chance, weights, rarest = np.empty((3, len(real)))
    rng, folds = np.random.default_rng(random_state), _folds(table, real, random_state)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        train = train[rng.random(len(train)) < _MOST_TRAINING_ROWS / len(train)]
        # Overlap weights are learnt afresh in each fold: otherwise they would leak its labels.
        given = np.full(len(real), 0.5)
        if unmoved[0].shape[1]:
            given = _chance_real(*unmoved, real, balanced, train, slice(None))
        overlap = 2 * balanced * np.where(real, 1 - given, given)
        chance[test] = _chance_real(table, nominal, real, overlap, train, test)
        weights[test], rarest[test] = overlap[test], np.minimum(given[test], chance[test])
    auc = float(roc_auc_score(real, chance, sample_weight=weights))
    return outside | (rarest[:n_twins] < 1 / 21), auc, weights


def _folds(table: np.ndarray, real: np.ndarray, random_state: int) -> np.ndarray:
    """Deal the rows into folds, keeping the copies of a rare row together.

    Matched twins repeat a few real people, whom a classifier could otherwise learn by heart.
    """
    keys = row_keys(table.T)
    _, which, copies = np.unique(keys, return_inverse=True, return_counts=True)
    keys = np.where(copies[which] < _COMMON, keys, make_unique(keys))
    folds = (_FOLDS * uniform(keys, random_state, "folds")).astype(int)
    if len(np.unique(2 * folds + real)) < 2 * _FOLDS:  # Very few rows.
        folds = pd.Series(real).groupby(real).cumcount().to_numpy() % _FOLDS
    return folds


def _lumped(codes: np.ndarray) -> np.ndarray:
    """Number labels from the commonest down, with the rarest sharing the last number."""
    places = np.argsort(np.argsort(-np.bincount(codes.astype(int)), kind="stable"))
    return np.minimum(places, _MOST_LABELS)[codes.astype(int)]


def _placebo_moves(
    cohort: Cohort, twins: pd.DataFrame, columns: list[Column], seed: int
) -> np.ndarray:
    """Measure each column's moves under a placebo, unless the real ones are all small."""
    real = _own_moves(cohort.people, twins, columns)
    if real.max() <= _MOST_MOVED:
        return real

    def measure(placebo: Placebo) -> np.ndarray:
        people = placebo.frame[placebo.method.moves(placebo.frame).to_numpy()]
        return _own_moves(people, placebo.method.transform(people), columns)

    refitter = Refitter(cohort.method, seed, None, None)
    return np.minimum(real, run_placebos(refitter, cohort, 1, measure)[0])


def _own_moves(people: pd.DataFrame, twins: pd.DataFrame, columns: list[Column]) -> np.ndarray:
    """Give, for each column, the size of the part of people's moves that they do not share."""
    sizes = np.zeros(len(columns))
    for at, column in enumerate(columns):
        before, after = (column.encode(each[column.name]) for each in (people, twins))
        if not (known := ~np.isnan(before)).any():
            continue
        moves = (after - before)[known]
        if column.n_labels:
            sizes[at] = np.mean(moves != 0)
        elif spread := max(
            each[known].clip(*bounds(each[known])).std() for each in (before, after)
        ):
            sizes[at] = np.abs(moves - np.median(moves)).mean() / spread
    return sizes


def _margin_checks(
    margins: dict[Hashable, np.ndarray], weights: np.ndarray, n_twins: int
) -> Iterator[tuple]:
    """Compare each column's mean and tails between the twins, who come first, and real people."""
    chance, tails = stats.norm.isf(_FALSE_ALARMS / (4 * max(len(margins), 1))), []
    for name, values in margins.items():
        known = ~np.isnan(values)
        twins, real = np.split(weights * known, [n_twins])
        if not (twins.any() and real.any()):
            continue
        contrast = np.r_[twins / twins.sum(), -real / real.sum()][known]
        noise, values = chance * np.linalg.norm(contrast), values[known]
        if spread := values[known[:n_twins].sum() :].std():
            limit = max(0.1, noise * values.std() / spread)
            yield "mean", name, abs(contrast @ values) / spread, limit
        if len(np.unique(values)) > 2:
            low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
            gap = max(abs(contrast @ (values < low)), abs(contrast @ (values > high)))
            # Bernstein's second term allows for tails that hold only a few people.
            limit = noise * np.sqrt(_TAIL) + chance**2 / 4 * np.abs(contrast).max()
            tails.append(("tails", name, gap, max(_TAIL * 0.75, limit)))
    yield from tails


def _chance_real(
    table: np.ndarray,
    nominal: np.ndarray,
    real: np.ndarray,
    weights: np.ndarray,
    train: np.ndarray,
    test: np.ndarray | slice,
) -> np.ndarray:
    """Predict whether each test row is a real member of the reference group."""
    classifier = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.2,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(len(real) // 50, 5, 40)),
        l2_regularization=5.0,
        early_stopping=False,
        categorical_features=nominal.astype(bool),
    )
    table = np.where(np.isnan(table[train]).all(axis=0), 0, table)
    classifier.fit(table[train], real[train], sample_weight=weights[train])
    return classifier.predict_proba(table[test])[:, 1]


def _rank_checks(
    method: GraphWalk, people: pd.DataFrame, ranks: pd.DataFrame, counts: np.ndarray
) -> Iterator[tuple]:
    bins, known = {name: as_bins(people[name]) for name in people}, {}
    for name in ranks:
        if (rows := ranks[name].notna().to_numpy() & (counts > 0)).any():
            rank, weights = ranks[name].to_numpy()[rows], counts[rows] / counts[rows].sum()
            known[name] = rows, rank, weights
            order = np.argsort(rank)
            upto = weights[order].cumsum()
            distance = max((upto - rank[order]).max(), (rank[order] - upto + weights[order]).max())
            chance = stats.kstwobign.isf(_FALSE_ALARMS / ranks.shape[1]) * np.linalg.norm(weights)
            yield "uniform ranks", name, distance, max(0.03, chance)
    for check, wanted in [("ranks and parents", True), ("ranks and non-parents", False)]:
        for name, (rows, rank, weights) in known.items():
            parents, later = method.graph_.parents(name), [name, *method.graph_.descendants(name)]
            others = [v for v in bins if v not in later and (v in parents) == wanted]
            if not others:
                continue
            cells, both = [bins[other][rows] for other in others], (rank, np.abs(rank - 0.5))
            found = [max(correlation_ratio(v, each, weights) for v in both) for each in cells]
            freedom = np.array([max(np.count_nonzero(np.bincount(c)) - 1, 1) for c in cells])
            risk = _FALSE_ALARMS / (2 * len(others) * len(known))
            excess = stats.chi2.isf(risk, freedom) - freedom
            limits = np.sqrt(excess * (weights @ weights)).clip(0.1)
            worst = int(np.argmax(found / limits))
            yield check, name, found[worst], limits[worst], others[worst]
