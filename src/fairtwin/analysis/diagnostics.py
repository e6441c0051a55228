"""Checks that can show twins to be wrong. None can show them to be right."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from fairtwin._core.checks import as_frame, as_list
from fairtwin._core.kinds import Column, learn_columns
from fairtwin._core.types import Frame
from fairtwin.analysis.decomposition import moved_rows
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_FOLDS = 3
_BINS = 8
_MOST_TRAINING_ROWS = 20_000
_FALSE_ALARMS = 0.001
_TAIL = 0.01
_MOST_LABELS = 250  # The classifier takes 255.


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The result of :func:`diagnose`.

    Attributes
    ----------
    table : pandas.DataFrame
        For each check and variable: its ``value``, its ``limit`` and whether it ``passed``.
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


def diagnose(method: TwinMethod, X: Frame, *, random_state: int = 0) -> Diagnostics:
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
    ``uniform ranks``
        The Kolmogorov-Smirnov distance of a variable's ranks from the uniform law.
    ``ranks and parents``
        The strongest correlation ratio between a parent and the rank, or the rank's distance from
        one half. A high value means that the conditional model fits badly.
    ``ranks and non-parents``
        The same for variables that the graph calls neither a parent nor a descendant. A high value
        points to a missing arrow or a hidden common cause.

    Each limit is the larger of a small practical size and what chance alone would rarely exceed.
    A reversed arrow, or a hidden cause of two variables that an arrow joins, passes every check.
    So does a variable that the graph wrongly leaves beyond the group's reach, since the groups are
    allowed to differ in what does not move.

    Parameters
    ----------
    method : fitted twin method
        The checks of ranks need a causal one.
    X : DataFrame
        People of the reference group and others. Rows held out of ``fit`` give a sterner test.
    random_state : int
        Seeds the classifier's folds.
    """
    frame = as_frame(X)
    people = moved_rows(method, frame)
    reference = frame[~method.moves(frame).to_numpy()]
    if min(len(people), len(reference)) < _FOLDS:
        raise ValueError(
            f"Diagnostics need {_FOLDS} or more rows in and out of the reference group."
        )
    known = method.graph_.nodes if isinstance(method, GraphWalk) else method.variables_ or frame
    unread = [*method.groups_.columns, *method.mirrors_, *as_list(method.outcome)]
    names = [name for name in known if name in frame and name not in unread]
    both = pd.concat([method.transform(people)[names], reference[names]])
    columns = learn_columns(both, names) | {
        name: Column.learn(both[name], "nominal")
        for name, column in method.columns_.items()
        if column.kind == "nominal"
    }
    outside, auc, weights = _compare(both, columns, len(people), method.variables_, random_state)
    noise = np.sqrt((1 / len(people) + 1 / len(reference)) / 12)
    rows = [
        ("outside support", "all", outside.mean(), 0.03 + 4 * len(names) / len(reference)),
        ("resemblance", "all", auc, 0.5 + max(0.06, 3 * noise)),
    ]
    numbers = [
        name for name in method.variables_ if name in both and columns[name].kind != "nominal"
    ]
    margins = {name: columns[name].encode(both[name]) for name in numbers}
    rows += _margin_checks(margins, weights, len(people))
    ranks = pd.DataFrame(index=people.index)
    if isinstance(method, GraphWalk):
        ranks = method.ranks(people)
        rows += _rank_checks(method, people[names], ranks)
    table = pd.DataFrame(rows, columns=["check", "variable", "value", "limit"])
    table = table.set_index(["check", "variable"]).eval("passed = value <= limit")
    return Diagnostics(table, pd.Series(outside, people.index, name="outside_support"), ranks, auc)


def _compare(
    both: pd.DataFrame,
    columns: dict[Hashable, Column],
    n_twins: int,
    moving: list[Hashable],
    random_state: int,
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the twins outside the support, the AUC, and the weights that balance the rows.

    ``both`` holds twins, then real people.
    """
    if not columns:
        return np.zeros(n_twins, dtype=bool), 0.5, np.ones(len(both))
    table = np.column_stack([column.encode(both[name]) for name, column in columns.items()])
    nominal = np.array([column.kind == "nominal" for column in columns.values()])
    real = np.arange(len(both)) >= n_twins
    outside = np.zeros(n_twins, dtype=bool)
    for values, labelled in zip(table.T, nominal, strict=True):
        twins, others = values[:n_twins], values[n_twins:]
        outside |= (
            ~np.isin(twins, others) if labelled else twins != twins.clip(min(others), max(others))
        )
        if labelled:
            values[:] = _lumped(values)
    fixed = np.array([bool(moving) and name not in moving for name in columns])
    balanced = np.where(real, 0.5 / real.mean(), 0.5 / (1 - real.mean()))
    chance, weights, rarest = np.empty((3, len(real)))
    rng = np.random.default_rng(random_state)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=random_state)
    for train, test in folds.split(table, real):
        train = train[rng.random(len(train)) < _MOST_TRAINING_ROWS / len(train)]
        # Overlap weights are learnt afresh in each fold: otherwise they would leak its labels.
        given = np.full(len(real), 0.5)
        if fixed.any():
            given = _chance_real(
                table[:, fixed], nominal[fixed], real, balanced, train, slice(None)
            )
        overlap = 2 * balanced * np.where(real, 1 - given, given)
        chance[test] = _chance_real(table, nominal, real, overlap, train, test)
        weights[test], rarest[test] = overlap[test], np.minimum(given[test], chance[test])
    auc = float(roc_auc_score(real, chance, sample_weight=weights))
    return outside | (rarest[:n_twins] < 1 / 21), auc, weights


def _lumped(codes: np.ndarray) -> np.ndarray:
    """Number labels from the commonest down, with the rarest sharing the last number."""
    places = np.argsort(np.argsort(-np.bincount(codes.astype(int)), kind="stable"))
    return np.minimum(places, _MOST_LABELS)[codes.astype(int)]


def _margin_checks(
    margins: dict[Hashable, np.ndarray], weights: np.ndarray, n_twins: int
) -> Iterator[tuple]:
    """Compare each column's mean and tails between the twins, who come first, and real people."""
    twins, real = (part / part.sum() for part in np.split(weights, [n_twins]))
    contrast = np.r_[twins, -real]
    chance = stats.norm.isf(_FALSE_ALARMS / 4) * np.linalg.norm(contrast)
    for name, values in margins.items():
        if spread := values[n_twins:].std():
            limit = max(0.1, chance * values.std() / spread)
            yield "mean", name, abs(contrast @ values) / spread, limit
    for name, values in margins.items():
        if len(np.unique(values)) > 2:
            low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
            gap = max(abs(contrast @ (values < low)), abs(contrast @ (values > high)))
            yield "tails", name, gap, max(_TAIL * 0.75, chance * np.sqrt(_TAIL))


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
        categorical_features=nominal,
    )
    classifier.fit(table[train], real[train], sample_weight=weights[train])
    return classifier.predict_proba(table[test])[:, 1]


def _rank_checks(method: GraphWalk, people: pd.DataFrame, ranks: pd.DataFrame) -> Iterator[tuple]:
    size = len(people)
    bins = {name: _bins(people[name]) for name in people}
    for name in ranks:
        limit = max(0.03, stats.kstwobign.isf(_FALSE_ALARMS) / np.sqrt(size))
        yield "uniform ranks", name, stats.kstest(ranks[name], "uniform", method="asymp")[0], limit
    for check, wanted in [("ranks and parents", True), ("ranks and non-parents", False)]:
        for name in ranks:
            parents, later = method.graph_.parents(name), [name, *method.graph_.descendants(name)]
            others = [v for v in bins if v not in later and (v in parents) == wanted]
            rank = ranks[name].to_numpy()
            found = [
                _correlation_ratio(values, bins[other])
                for other in others
                for values in (rank, np.abs(rank - 0.5))
            ]
            if found:
                freedom = max(bins[other].max() for other in others) or 1
                excess = stats.chi2.isf(_FALSE_ALARMS, freedom) - freedom
                yield check, name, max(found), max(0.1, np.sqrt(excess / size))


def _bins(values: pd.Series) -> np.ndarray:
    column = Column.learn(values)
    numbers = column.encode(values)
    if column.kind != "nominal":
        numbers = np.searchsorted(np.quantile(numbers, np.linspace(0, 1, _BINS + 1)[1:-1]), numbers)
    return np.unique(numbers, return_inverse=True)[1]


def _correlation_ratio(values: np.ndarray, bins: np.ndarray) -> float:
    """Return the root of the share of variance between bins, less what chance would give."""
    centred = values - values.mean()
    between = np.sum(np.bincount(bins, centred) ** 2 / np.bincount(bins))
    share = between / max(centred @ centred, 1e-12) - bins.max() / len(values)
    return float(np.sqrt(max(share, 0)))
