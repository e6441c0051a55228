"""Checks that can show twins to be wrong. None can show them to be right."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from fairtwin._core.association import as_bins, correlation_ratio
from fairtwin._core.checks import as_list
from fairtwin._core.clusters import as_codes
from fairtwin._core.draws import make_unique, row_keys, uniform
from fairtwin._core.kinds import Column, learn_columns
from fairtwin._core.outcomes import effective_size
from fairtwin._core.outliers import bounds
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.types import Frame, Vector
from fairtwin.analysis.cohort import Cohort
from fairtwin.analysis.resampling import Refitter, quietly
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_FOLDS = 3
_MOST_TRAINING_ROWS = 20_000
_FALSE_ALARMS = 0.004  # The error rate of each kind of check, split among its variables.
_COMMON = 30  # A row with fewer copies than this stays in one fold with them.
_TAIL = 0.01
_MOST_MOVED = 0.4  # Twins then keep a correlation of about 0.87 with their people.
_MOST_LABELS = 250  # The classifier takes 255.
_COLUMNS = ["check", "variable", "value", "limit", "against"]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The result of :func:`diagnose`.

    Attributes
    ----------
    table : pandas.DataFrame
        For each check and variable: its ``value``, its ``limit`` and whether it ``passed``.
        ``against`` names the variable that a placebo moves most, or that best predicts the ranks.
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
    """Compare the twins of ``X`` with its reference group, and test the graph on their ranks.

    ``outside support``
        The share of twins with a value beyond the reference group's range, or in a region where
        that group is 20 times rarer than the twins. Their values are extrapolations.
    ``resemblance``
        The cross-validated AUC of a boosted classifier that tells twins from the reference group.
        Rows are first weighted to make the two alike in the columns that do not move.
    ``mean``
        The difference of the twins' mean from the reference group's in a numeric column that moves,
        in that group's standard deviations and with the same weights.
    ``tails``
        The larger difference in their shares beyond that column's 1st and 99th percentiles.
    ``placebo moves``
        How far the method moves people when the group labels are permuted, so that each person
        should be their own twin. For a numeric column it is the mean absolute deviation of the
        moves from their median, in standard deviations. For a nominal one it is the share that
        change. The worst column is reported. A high value means that twins may match the reference
        group, and yet not resemble their own person. Each column's value is capped at that of the
        real twins, and if those are within the limit no placebo is fitted.
    ``uniform ranks``
        The Kolmogorov-Smirnov distance of a variable's ranks from the uniform distribution.
    ``ranks and parents``
        The strongest correlation ratio between a parent and the rank, or the rank's distance from
        one half. A high value means that the conditional model fits badly.
    ``ranks and non-parents``
        The same for variables that the graph calls neither a parent nor a descendant. A high value
        points to a missing arrow or a hidden common cause.

    Each limit is the larger of a small practical size and a Bonferroni-corrected critical value.
    A Markov equivalent graph, or a hidden cause of two adjacent variables, passes every check.
    So does a descendant of the group that the graph does not show as one, since the groups are
    allowed to differ in the columns that do not move.

    A continuous attribute has no reference group. Half of the people then get a new value, drawn
    from its conditional distribution, and their twins should resemble the other half. ``outside
    support`` is then the share of people whom the method's ``outside_support`` flags. If the rows
    of a cluster share their value of the attribute, one row of each cluster is tested.

    Parameters
    ----------
    method : fitted twin method
        The checks of ranks need a causal one.
    X : DataFrame
        People of the reference group and others. Rows held out of ``fit`` give a stricter test.
    sample_weight : array-like, optional
        The rows' weights.
    random_state : int
        Seeds the classifier's folds and the placebo.
    """
    everyone, seed = Cohort(method, X, sample_weight), as_seed(random_state)
    frame, people, counts = everyone.frame, everyone.people, everyone.counts
    moves, moved_counts = method.moves(frame).to_numpy(), counts[everyone.moved]
    clusters = None
    with suppress(ValueError):  # New rows, whose clusters are not known.
        clusters = everyone.clusters
    compared = twins = quietly(method.transform, people)
    if isinstance(method, GraphWalk) and method.is_continuous:
        moves, compared = _redrawn(method, everyone, seed)
        counts = moved_counts = _independent_counts(everyone, clusters, seed)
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
    both = pd.concat([compared[names], reference[names]])
    columns = learn_columns(both, names, allow_missing=True) | {
        name: Column.learn(both[name], "nominal", allow_missing=True)
        for name, column in method.columns_.items()
        if column.kind == "nominal" and name in both
    }
    outside, auc, weights = _classify(both, columns, counts, n_twins, method.variables_, seed)
    if isinstance(method, GraphWalk) and method.is_continuous:
        outside = method.outside_support(people).to_numpy()
    size = effective_size(moved_counts)
    # A cross-validated AUC varies about twice as much as this, which holds for a fixed classifier.
    noise = np.sqrt(sum(1 / effective_size(part) for part in np.split(weights, [n_twins])) / 12)
    share = np.average(outside, weights=everyone.counts[everyone.moved])
    rows: list[tuple] = [
        ("outside support", "all", share, 0.03 + 4 * len(names) / len(reference) + 4 / size, ""),
        ("resemblance", "all", auc, 0.5 + max(0.06, 5 * noise), ""),
    ]
    changed = [name for name in method.variables_ if name in columns]
    numbers = [name for name in changed if columns[name].kind != "nominal"]
    margins = {name: columns[name].encode(both[name]) for name in numbers}
    rows += _margin_checks(margins, weights, n_twins)
    if moving := [method.columns_[name] for name in changed]:
        moved = _placebo_moves(everyone, twins, moving, seed)
        rows.append(("placebo moves", "all", moved.max(), _MOST_MOVED, moving[moved.argmax()].name))
    ranks = pd.DataFrame(index=people.index)
    if isinstance(method, GraphWalk):
        ranks = method.ranks(people)
        units = np.arange(len(frame)) if clusters is None else as_codes(clusters)
        rows += _rank_checks(method, people[names], ranks, moved_counts, units[everyone.moved])
    table = pd.DataFrame(rows, columns=_COLUMNS).set_index(["check", "variable"])
    table.insert(2, "passed", table["value"] <= table["limit"])
    return Diagnostics(table, pd.Series(outside, people.index, name="outside_support"), ranks, auc)


def _redrawn(method: GraphWalk, cohort: Cohort, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Choose half of the people, and return their twins at a redrawn continuous attribute."""
    keys = make_unique(cohort.keys)
    half, ranks = uniform(keys, seed, "half") < 0.5, uniform(keys, seed, "attribute")
    drawn = method.law(method.groups_.columns[0], cohort.frame).quantile(ranks)
    redraw = method.with_reference(lambda rows: rows["_drawn"])
    return half, quietly(redraw.transform, cohort.frame.assign(_drawn=drawn)[half])


def _independent_counts(cohort: Cohort, clusters: np.ndarray | None, seed: int) -> np.ndarray:
    """Give each cluster's weight to one random row, for an attribute that clusters share."""
    attribute = cohort.frame[cohort.method.groups_.columns[0]]
    if clusters is None or attribute.groupby(clusters).nunique().max() > 1:
        return cohort.counts
    draws = pd.Series(uniform(make_unique(cohort.keys), seed, "row")).groupby(clusters)
    totals = pd.Series(cohort.counts).groupby(clusters).transform("sum")
    return np.where(draws.rank(method="first") == 1, totals, 0)


def _classify(
    both: pd.DataFrame,
    columns: dict[Hashable, Column],
    counts: np.ndarray,
    n_twins: int,
    moving: list[Hashable],
    random_state: int,
) -> tuple[np.ndarray, float, np.ndarray]:
    """Run a classifier two-sample test on ``both``, which holds twins and then real people.

    Return which twins are outside the support, the AUC, and each row's overlap weight.
    """
    if not columns:
        return np.zeros(n_twins, dtype=bool), 0.5, counts
    table = np.column_stack([column.encode(both[name]) for name, column in columns.items()])
    nominal = np.array([column.kind == "nominal" for column in columns.values()])
    real = np.arange(len(both)) >= n_twins
    outside, missing = np.zeros(n_twins, dtype=bool), np.isnan(table)
    for values, is_nominal, known in zip(table.T, nominal, ~missing.T, strict=True):
        twins, others = values[:n_twins], values[real & known]
        if is_nominal:
            outside |= ~np.isin(twins, others) & known[:n_twins]
            values[known] = _pool_rare_labels(values[known])
        else:
            outside |= (twins < others.min(initial=np.inf)) | (twins > others.max(initial=-np.inf))

    fixed = np.array([bool(moving) and name not in moving for name in columns])
    # A missing value stays missing, so the groups may differ in missingness too.
    flags = missing[:, missing.any(axis=0) & ~fixed]
    unmoved = np.hstack([table[:, fixed], flags]), np.r_[nominal[fixed], [False] * flags.shape[1]]
    balanced = counts * np.where(real, 0.5 / (counts @ real), 0.5 / (counts @ ~real)) * len(real)
    chance, weights, rarest = np.empty((3, len(real)))
    rng, folds = np.random.default_rng(random_state), _folds(table, real, random_state)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        train = train[rng.random(len(train)) < _MOST_TRAINING_ROWS / len(train)]
        # Overlap weights are learnt afresh in each fold: otherwise they would leak its labels.
        propensity = np.full(len(real), 0.5)
        if unmoved[0].shape[1]:
            propensity = _chance_real(*unmoved, real, balanced, train, slice(None))
        overlap = 2 * balanced * np.where(real, 1 - propensity, propensity)
        chance[test] = _chance_real(table, nominal, real, overlap, train, test)
        weights[test], rarest[test] = overlap[test], np.minimum(propensity[test], chance[test])
    auc = float(roc_auc_score(real, chance, sample_weight=weights))
    return outside | (rarest[:n_twins] < 1 / 21), auc, weights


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


def _folds(table: np.ndarray, real: np.ndarray, random_state: int) -> np.ndarray:
    """Assign the rows to folds, keeping the copies of a rare row together.

    Matched twins repeat a few real people, whom a classifier could otherwise memorise.
    """
    keys = row_keys(table.T)
    _, which, copies = np.unique(keys, return_inverse=True, return_counts=True)
    keys = np.where(copies[which] < _COMMON, keys, make_unique(keys))
    folds = (_FOLDS * uniform(keys, random_state, "folds")).astype(int)
    if len(np.unique(2 * folds + real)) < 2 * _FOLDS:  # Very few rows.
        folds = pd.Series(real).groupby(real).cumcount().to_numpy() % _FOLDS
    return folds


def _pool_rare_labels(codes: np.ndarray) -> np.ndarray:
    """Number labels from the commonest down, with the rarest sharing the last number."""
    places = np.argsort(np.argsort(-np.bincount(codes.astype(int)), kind="stable"))
    return np.minimum(places, _MOST_LABELS)[codes.astype(int)]


def _placebo_moves(
    cohort: Cohort, twins: pd.DataFrame, columns: list[Column], seed: int
) -> np.ndarray:
    """Measure each column's moves under a placebo, unless the real ones are all small."""
    real = np.array([_move_spread(column, cohort.people, twins) for column in columns])
    if real.max() <= _MOST_MOVED:
        return real

    def measure(placebo: TwinMethod, frame: pd.DataFrame, _: pd.DataFrame) -> list[float]:
        people = frame[placebo.moves(frame).to_numpy()]
        moved = placebo.transform(people)
        return [_move_spread(column, people, moved) for column in columns]

    return np.minimum(real, Refitter(cohort.method, seed, None).placebos(cohort, 1, measure)[0])


def _move_spread(column: Column, people: pd.DataFrame, twins: pd.DataFrame) -> float:
    """Measure how much people's moves differ from a common shift, or the share of new labels."""
    before, after = (column.encode(each[column.name]) for each in (people, twins))
    if not (known := ~np.isnan(before)).any():
        return 0.0
    moves = (after - before)[known]
    if column.n_labels:
        return float(np.mean(moves != 0))
    spread = max(each[known].clip(*bounds(each[known])).std() for each in (before, after))
    return np.abs(moves - np.median(moves)).mean() / spread if spread else 0.0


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
            yield "mean", name, abs(contrast @ values) / spread, limit, ""
        if len(np.unique(values)) > 2:
            low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
            gap = max(abs(contrast @ (values < low)), abs(contrast @ (values > high)))
            # The second term, from Bernstein's inequality, allows for tails with few people.
            limit = noise * np.sqrt(_TAIL) + chance**2 / 4 * np.abs(contrast).max()
            tails.append(("tails", name, gap, max(_TAIL * 0.75, limit), ""))
    yield from tails


def _rank_checks(
    method: GraphWalk,
    people: pd.DataFrame,
    ranks: pd.DataFrame,
    counts: np.ndarray,
    clusters: np.ndarray,
) -> Iterator[tuple]:
    """Test that each variable's ranks are uniform, and independent of its non-descendants."""
    bins, known = {name: as_bins(people[name]) for name in people}, {}
    for name in ranks:
        if (rows := ranks[name].notna().to_numpy() & (counts > 0)).any():
            rank, weights = ranks[name].to_numpy()[rows], counts[rows] / counts[rows].sum()
            # The variance of a weighted mean of ranks, over that of one rank, allows for clusters.
            terms = weights * (rank - weights @ rank)
            totals = np.bincount(clusters[rows], terms)
            variance = weights @ weights * max(totals @ totals / (terms @ terms or 1), 1)
            known[name] = rows, rank, weights, variance
            order = np.argsort(rank)
            upto = weights[order].cumsum()
            distance = max((upto - rank[order]).max(), (rank[order] - upto + weights[order]).max())
            chance = stats.kstwobign.isf(_FALSE_ALARMS / ranks.shape[1]) * np.sqrt(variance)
            yield "uniform ranks", name, distance, max(0.03, chance), ""
    for check, wanted in [("ranks and parents", True), ("ranks and non-parents", False)]:
        for name, (rows, rank, weights, variance) in known.items():
            parents, later = method.graph_.parents(name), [name, *method.graph_.descendants(name)]
            others = [v for v in bins if v not in later and (v in parents) == wanted]
            if not others:
                continue
            cells, both = [bins[other][rows] for other in others], (rank, np.abs(rank - 0.5))
            found = [max(correlation_ratio(v, each, weights) for v in both) for each in cells]
            freedom = np.array([max(np.count_nonzero(np.bincount(c)) - 1, 1) for c in cells])
            risk = _FALSE_ALARMS / (2 * len(others) * len(known))
            # The correlation ratio is already net of what independent rows give by chance.
            excess = stats.chi2.isf(risk, freedom) * variance - freedom * (weights @ weights)
            limits = np.sqrt(excess).clip(0.1)
            worst = int(np.argmax(found / limits))
            yield check, name, found[worst], limits[worst], others[worst]
