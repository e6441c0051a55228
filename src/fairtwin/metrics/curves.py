"""How each group fares at every threshold.

A decision is positive when the score is strictly above the threshold.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, suggest
from fairtwin._core.groups import as_cells
from fairtwin._core.outcomes import as_binary, as_scores, as_weights
from fairtwin._core.types import Features, Label, Vector
from fairtwin._core.vectors import check_rows
from fairtwin.metrics.counts import OUTCOMES
from fairtwin.metrics.formulas import RATES, SCORES, recognise
from fairtwin.metrics.rates import true_positive_rate
from fairtwin.metrics.undefined import warn_undefined

_SWEPT = {
    "selection_rate": RATES["selection_rate"],
    "true_positive_rate": RATES["true_positive_rate"],
    "false_positive_rate": RATES["false_positive_rate"],
    "accuracy": SCORES["accuracy_score"],
}


class Match(NamedTuple):
    """A group's threshold, its rate there, and the rate that it was meant to match."""

    threshold: float
    rate: float
    target: float


class _Ranking:
    """One group's distinct scores in order, with the confusion counts on either side of each."""

    def __init__(self, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> None:
        order = np.argsort(scores)
        scores, truth = scores[order], truth[order]
        last = np.append(scores[1:] != scores[:-1], True)
        self.scores = scores[last]
        table = np.zeros((4, len(self.scores) + 1), dtype=int if weights is None else float)
        for row, outcome in [(0, ~truth), (2, truth)]:
            table[row, 1:] = (outcome if weights is None else outcome * weights[order]).cumsum()[
                last
            ]
            table[row + 1] = table[row, -1] - table[row]
        #: The counts when nobody is refused, and then when each score in turn is.
        self.steps = table.T

    def counts(self, thresholds: Any) -> np.ndarray:
        return self.steps[np.searchsorted(self.scores, np.atleast_1d(thresholds), side="right")]


def threshold_sweep(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    thresholds: Any = None,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Tabulate each group's confusion counts and rates over a range of thresholds.

    Parameters
    ----------
    y_true, y_score : array-like
        Outcomes, and scores that are higher for the positive one.
    sensitive_features : column, table or dict of columns
        The groups.
    thresholds : array-like, optional
        By default 101 even steps from 0 to 1, or over the scores' range if they lie outside that.
    sample_weight : array-like, optional
        A weight for each row.
    pos_label : optional
        The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.

    Returns
    -------
    DataFrame
        Indexed by group and ``threshold``, with the columns ``tn``, ``fp``, ``fn``, ``tp``,
        ``selection_rate``, ``true_positive_rate``, ``false_positive_rate`` and ``accuracy``.

    Examples
    --------
    >>> sweep = threshold_sweep([0, 1, 1], [0.2, 0.4, 0.9], sensitive_features=list("aaa"))
    >>> sweep.loc["a", "true_positive_rate"][[0.3, 0.4]].tolist()
    [1.0, 0.5]
    """
    groups, rankings = _rank(y_true, y_score, sensitive_features, sample_weight, pos_label)
    if thresholds is None:
        lowest = min(ranking.scores[0] for ranking in rankings)
        highest = max(ranking.scores[-1] for ranking in rankings)
        grid = np.arange(101) / 100
        if lowest < 0 or highest > 1:
            grid = np.linspace(lowest, highest, 101)
    else:
        grid = np.unique(as_scores(np.atleast_1d(thresholds), "thresholds"))
    return _tabulate(groups, [each.counts(grid) for each in rankings], [grid] * len(rankings))


def roc_curves(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Trace each group's ROC curve, through every threshold at which a decision changes.

    The arguments and the table are those of :func:`threshold_sweep`. Each curve starts at the
    threshold minus infinity, which accepts everybody.

    Examples
    --------
    >>> curves = roc_curves([0, 1, 1], [0.2, 0.4, 0.9], sensitive_features=list("aaa"))
    >>> curves["true_positive_rate"].tolist()
    [1.0, 1.0, 0.5, 0.0]
    """
    groups, rankings = _rank(y_true, y_score, sensitive_features, sample_weight, pos_label)
    steps = [np.append(-np.inf, ranking.scores) for ranking in rankings]
    return _tabulate(groups, [ranking.steps for ranking in rankings], steps)


def matching_threshold(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    group: Label,
    reference: Label,
    metric: Callable[..., Any] = true_positive_rate,
    threshold: float = 0.5,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> Match:
    """Find the threshold at which one group's rate comes closest to another's.

    Every cut between two of the group's scores is tried. Among equally good ones, that nearest to
    ``threshold`` wins. Rates move in steps, so compare the result's ``rate`` with its ``target``.
    Choose a threshold on validation rows, and judge it on others.

    Parameters
    ----------
    y_true, y_score, sensitive_features, sample_weight, pos_label
        As for :func:`threshold_sweep`.
    group, reference
        The group whose threshold moves, and the one that keeps ``threshold``. With several
        sensitive features, each is a tuple.
    metric : callable
        A function of the confusion counts. The default gives equal opportunity.
    threshold : float
        The reference group's threshold.

    Examples
    --------
    >>> scores = [0.125, 0.25, 0.5, 0.25, 0.75, 0.875]
    >>> matching_threshold(
    ...     [1] * 6, scores, sensitive_features=list("aaabbb"), group="a", reference="b"
    ... )
    Match(threshold=0.1875, rate=0.666..., target=0.666...)
    """
    formula = recognise(metric, pos_label)
    if formula is None:
        raise ValueError(
            "metric must be a function of the confusion counts, such as true_positive_rate, "
            f"not {metric!r}."
        )
    if not np.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, not {threshold!r}.")
    groups, rankings = _rank(y_true, y_score, sensitive_features, sample_weight, formula.pos_label)
    by_group = dict(zip(groups, rankings, strict=True))
    for label in (group, reference):
        if label not in by_group:
            raise ValueError(f"There is no group {label!r}. {suggest(label, groups)}")
    own, scores = by_group[group], by_group[group].scores
    # Between neighbouring floats, the midpoint may round up to the higher one.
    between = np.minimum((scores[:-1] + scores[1:]) / 2, np.nextafter(scores[1:], -np.inf))
    cuts = np.r_[threshold, np.nextafter(scores[0], -np.inf), between, scores[-1]]
    rates = np.r_[formula(own.counts(threshold)), formula(own.steps)]
    target = formula(by_group[reference].counts(threshold)).item()
    if np.isnan(target) or np.isnan(rates).all():
        raise ValueError(
            f"The metric is undefined for {reference if np.isnan(target) else group!r}, so no "
            "threshold can match it. Use rows that hold both outcomes for each group."
        )
    misses = np.abs(rates - target).round(12)
    closest = np.flatnonzero(misses == np.nanmin(misses))
    best = closest[np.abs(cuts[closest] - threshold).argmin()]
    return Match(float(cuts[best]), float(rates[best]), target)


def _rank(
    y_true: Vector,
    y_score: Vector,
    sensitive_features: Features,
    sample_weight: Vector,
    pos_label: Label,
) -> tuple[pd.Index, list[_Ranking]]:
    check_rows(
        y_true=y_true,
        y_score=y_score,
        sensitive_features=sensitive_features,
        sample_weight=sample_weight,
    )
    truth, scores = as_binary(y_true, "y_true", pos_label), as_scores(y_score)
    weights = as_weights(sample_weight)
    cells = as_cells(sensitive_features)
    members = cells.members()
    rankings = [
        _Ranking(truth[rows], scores[rows], None if weights is None else weights[rows])
        for rows in members
        if len(rows)
    ]
    return cells.index[[len(rows) > 0 for rows in members]], rankings


def _tabulate(groups: pd.Index, tables: list[np.ndarray], grids: list[np.ndarray]) -> pd.DataFrame:
    counts = np.hstack([table.T for table in tables]).T
    sizes, thresholds = [len(grid) for grid in grids], np.concatenate(grids)
    # Each grid is sorted already, so a merge numbers the thresholds faster than hashing would.
    order = np.argsort(thresholds, kind="stable")
    first = np.append(True, thresholds[order[1:]] != thresholds[order[:-1]])
    codes = np.empty_like(order)
    codes[order] = first.cumsum() - 1
    outer = groups if isinstance(groups, pd.MultiIndex) else pd.MultiIndex.from_arrays([groups])
    index = pd.MultiIndex(
        levels=[*outer.levels, thresholds[order[first]]],
        codes=[*(level.repeat(sizes) for level in outer.codes), codes],
        names=[*outer.names, "threshold"],
        verify_integrity=False,
    )
    columns = dict(zip(OUTCOMES, counts.T, strict=True))
    columns |= {name: formula(counts) for name, formula in _SWEPT.items()}
    table = pd.DataFrame(columns, index=index, copy=False)
    found = [
        f"{name} is undefined for {listing(groups.repeat(sizes)[undefined].unique())}"
        for name in _SWEPT
        if (undefined := table[name].isna().to_numpy()).any()
    ]
    if found:
        warn_undefined(f"{'; '.join(found)}. It is NaN at every threshold.")
    return table
