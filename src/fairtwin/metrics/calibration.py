"""Calibration by group: whether a score means the same thing in every group."""

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, require_count
from fairtwin._core.groups import Cells
from fairtwin._core.types import Features, Label, Vector
from fairtwin._core.undefined import warn_undefined
from fairtwin.metrics.counts import tally
from fairtwin.metrics.curves import Scored, index_by_group
from fairtwin.metrics.estimates import MIN_SIZE, CountedEstimate, Resampling, is_small
from fairtwin.metrics.formulas import FORMULAS


def calibration_curves(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    n_bins: int = 10,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Tabulate how often the outcome is positive, for each group and bin of scores.

    Parameters
    ----------
    y_true, y_score : array-like
        Outcomes, and the predicted probabilities of the positive one.
    sensitive_features : column, table or dict of columns
        The groups.
    n_bins : int
        The number of equal bins between 0 and 1. Each is closed on the left; the last includes 1.
    sample_weight : array-like, optional
        A weight for each row.
    pos_label : optional
        The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.

    Returns
    -------
    DataFrame
        Indexed by group and ``bin``, its left edge, for the bins that have rows. It holds the mean
        ``score``, the ``outcome_rate`` with its 95% limits ``low`` and ``high``, the number of rows
        ``n``, and ``too_small``.

    Examples
    --------
    >>> curves = calibration_curves([0, 1], [0.25, 0.75], sensitive_features=["a", "a"], n_bins=1)
    >>> curves[["score", "outcome_rate"]].to_numpy()
    array([[0.5, 0.5]])
    """
    rows = Scored.read(y_true, y_score, sensitive_features, sample_weight, pos_label)
    bins, groups, weights = _bins(rows, n_bins), rows.cells.index, rows.weights
    counted = tally(bins, len(groups) * n_bins, False, rows.truth, weights)
    rows.cells.require_groups(counted.rows)
    resampling = Resampling(Cells(bins, pd.RangeIndex(len(counted.rows)), None), None, 0)
    rates = CountedEstimate(FORMULAS["selection_rate"], counted, resampling)
    totals = counted.sums.sum(axis=1)
    scores = np.bincount(bins, rows.scores if weights is None else weights * rows.scores)
    used = np.flatnonzero(totals)
    low, high = rates.limits([0.025, 0.975])[:, 0, used]
    columns = {"score": scores[used] / totals[used], "outcome_rate": rates.values[0, used]}
    columns |= {"low": low, "high": high, "n": rates.sizes[0, used]}
    edges = [np.flatnonzero(each) / n_bins for each in totals.reshape(-1, n_bins)]
    table = pd.DataFrame(columns, index_by_group(groups, edges, "bin"))
    return table.assign(too_small=is_small(columns["n"], MIN_SIZE))


def calibration_difference(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    n_bins: int = 10,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Average, over bins of scores, the gap between groups in the rate of positive outcomes.

    Every bin that holds at least two groups counts equally, whatever its size. Noise in sparse bins
    biases the result upwards, so look at :func:`calibration_curves`, which has the same arguments.

    Examples
    --------
    >>> calibration_difference([1, 0, 1, 1], [0.1, 0.1, 0.9, 0.9], sensitive_features=list("abab"))
    0.5
    """
    rows = Scored.read(y_true, y_score, sensitive_features, sample_weight, pos_label)
    keys, groups = 2 * _bins(rows, n_bins) + rows.truth, rows.cells.index
    counts = np.bincount(keys, rows.weights, 2 * len(groups) * n_bins).reshape(-1, n_bins, 2)
    positives, totals = counts[..., 1], counts.sum(axis=2)
    shared = (totals > 0).sum(axis=0) > 1
    if not shared.any():
        warn_undefined(
            f"calibration_difference is NaN, because no band of scores holds two of the groups "
            f"{listing(groups)}. Use fewer bands or more rows."
        )
        return np.nan
    rates = positives[:, shared] / np.where(totals > 0, totals, np.nan)[:, shared]
    return float((np.nanmax(rates, axis=0) - np.nanmin(rates, axis=0)).mean())


def _bins(rows: Scored, n_bins: int) -> np.ndarray:
    """Number each row's bin, counting on from one group's bins to the next's."""
    require_count("n_bins", n_bins)
    scores = rows.scores
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError(
            f"y_score runs from {scores.min():g} to {scores.max():g}. Calibration needs "
            "probabilities, such as those from predict_proba."
        )
    if rows.weights is not None and not rows.weights.any():
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    # Multiplying finds the nearest edge, and a comparison settles exactly on which side a score is.
    edges = np.rint(scores * n_bins)
    bins = edges.astype(np.intp)
    edges /= n_bins
    bins -= (scores < edges) | (scores == 1)
    bins += rows.cells.codes * n_bins
    return bins
