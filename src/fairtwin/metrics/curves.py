"""Each group's rates as functions of the decision threshold.

A decision is positive when the score is strictly above the threshold.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, suggest
from fairtwin._core.groups import Cells, as_cells
from fairtwin._core.outcomes import as_binary, as_scores, as_weights
from fairtwin._core.roc import RocCurve
from fairtwin._core.types import Features, Label, Vector
from fairtwin._core.undefined import warn_undefined
from fairtwin._core.vectors import check_rows
from fairtwin.metrics.counts import OUTCOMES, tally
from fairtwin.metrics.formulas import recognise
from fairtwin.metrics.rates import true_positive_rate

_RATES = ["selection_rate", "true_positive_rate", "false_positive_rate", "accuracy"]
#: Rates that agree to this many decimals are equally close to a target.
_DIGITS = 12


class Match(NamedTuple):
    """A group's threshold, its rate there, and the rate that it was meant to match."""

    threshold: float
    rate: float
    target: float


class Scored(NamedTuple):
    """The checked arguments that all curves share: groups, scores, outcomes and weights."""

    cells: Cells
    scores: np.ndarray
    truth: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def read(cls, y: Vector, scores: Vector, groups: Features, weights: Any, label: Label) -> Self:
        """Check and convert them. ``label`` is the positive outcome."""
        check_rows(y_true=y, y_score=scores, sensitive_features=groups, sample_weight=weights)
        truth = as_binary(y, "y_true", label)
        return cls(as_cells(groups), as_scores(scores), truth, as_weights(weights))

    def curve(self, rows: np.ndarray) -> RocCurve:
        """Trace the ROC curve of the rows at some positions."""
        return RocCurve.of(rows, self.scores, self.truth, self.weights)

    def curves(self) -> tuple[pd.Index, list[RocCurve]]:
        """Return the groups that have rows, and their ROC curves."""
        members = {code: rows for code, rows in enumerate(self.cells.members()) if len(rows)}
        return self.cells.index[list(members)], list(map(self.curve, members.values()))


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
    rows = Scored.read(y_true, y_score, sensitive_features, sample_weight, pos_label)
    if thresholds is None:
        low, high = rows.scores.min(), rows.scores.max()
        thresholds = np.linspace(low, high, 101) if low < 0 or high > 1 else np.arange(101) / 100
    return _tabulate(*rows.curves(), np.unique(as_scores(np.atleast_1d(thresholds), "thresholds")))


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
    curves = Scored.read(y_true, y_score, sensitive_features, sample_weight, pos_label).curves()
    return _tabulate(*curves)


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
    rows = Scored.read(y_true, y_score, sensitive_features, sample_weight, formula.pos_label)
    cells, decisions = rows.cells, rows.scores > threshold
    counted = tally(cells.codes, len(cells.index), rows.truth, decisions, rows.weights)
    codes = {cells.index[code]: code for code in np.flatnonzero(counted.rows)}
    for label in (group, reference):
        if label not in codes:
            raise ValueError(f"There is no group {label!r}. {suggest(label, codes)}")
    unmoved, target = formula(counted.sums[[codes[group], codes[reference]]].T).tolist()
    curve = rows.curve(np.flatnonzero(cells.codes == codes[group]))
    (fp, tp), (tn, fn) = curve.selected, curve.selected[:, -1:] - curve.selected
    rates = formula([tn, fp, fn, tp])
    misses = np.abs(rates - target).round(_DIGITS)
    if np.isnan(least := np.fmin.reduce(misses)):
        raise ValueError(
            f"The metric is undefined for {reference if np.isnan(target) else group!r}, so no "
            "threshold can match it. Use rows that hold both outcomes for each group."
        )
    if np.round(abs(unmoved - target), _DIGITS) <= least:
        return Match(float(threshold), unmoved, target)
    closest = np.flatnonzero(misses == least)[::-1]
    cuts = curve.thresholds(closest).clip(np.nextafter(curve.scores[-1], -np.inf), curve.scores[0])
    best = np.abs(cuts - threshold).argmin()
    return Match(float(cuts[best]), float(rates[closest[best]]), target)


def _tabulate(
    groups: pd.Index, curves: list[RocCurve], grid: np.ndarray | None = None
) -> pd.DataFrame:
    """Tabulate counts and rates at the thresholds of ``grid``, or else at each group's scores."""
    grids = [np.append(-np.inf, each.scores[::-1]) if grid is None else grid for each in curves]
    ends = np.cumsum([len(each) for each in grids])
    # The columns are filled in place, because temporary arrays would take most of the time.
    counts, rates = np.empty((4, ends[-1]), curves[0].selected.dtype), np.empty((4, ends[-1]))
    for curve, at in zip(curves, map(slice, [0, *ends], ends), strict=True):
        (tn, fp, _, tp), totals = counts[:, at], curve.selected[:, -1:]
        selected = curve.selected[:, ::-1] if grid is None else curve.above(grid)
        counts[1::2, at] = selected
        np.subtract(totals, selected, out=counts[::2, at])
        np.add(tp, fp, out=rates[0, at])
        rates[1, at], rates[2, at] = tp, fp
        np.add(tp, tn, out=rates[3, at])
        with np.errstate(invalid="ignore"):
            rates[:, at] /= np.vstack([totals.sum(), totals[::-1], totals.sum()])
    found = [
        f"{name} is undefined for {listing(groups[undefined])}"
        for name, undefined in zip(_RATES, np.isnan(rates[:, ends - 1]), strict=True)
        if undefined.any()
    ]
    if found:
        warn_undefined(f"{'; '.join(found)}. It is NaN at every threshold.")
    columns = dict(zip([*OUTCOMES, *_RATES], [*counts, *rates], strict=True))
    return pd.DataFrame(columns, index_by_group(groups, grids, "threshold"), copy=False)


def index_by_group(groups: pd.Index, grids: list[np.ndarray], name: str) -> pd.MultiIndex:
    """Index a table by group, and then by a level ``name`` that holds each group's sorted grid."""
    # Each grid is sorted already, so a merge numbers the points faster than hashing would.
    points, sizes = np.concatenate(grids), [len(grid) for grid in grids]
    order = np.argsort(points, kind="stable")
    ordered = points[order]
    first = np.append(True, ordered[1:] != ordered[:-1])
    codes = np.empty(len(order), np.min_scalar_type(-len(order) - 1))
    codes[order] = first.cumsum(dtype=codes.dtype) - 1
    levels, numbers = [groups], [np.arange(len(groups), dtype=np.min_scalar_type(-len(groups)))]
    if isinstance(groups, pd.MultiIndex):
        levels, numbers = groups.levels, groups.codes
    return pd.MultiIndex(
        levels=[*levels, ordered.compress(first)],
        codes=[*(each.repeat(sizes) for each in numbers), codes],
        names=[*groups.names, name],
        verify_integrity=False,
    )
