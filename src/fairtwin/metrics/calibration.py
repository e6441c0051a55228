"""Whether a score means the same thing in every group."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing
from fairtwin._core.groups import as_cells
from fairtwin._core.outcomes import as_binary, as_scores, as_weights
from fairtwin._core.types import Features, Label, Vector
from fairtwin._core.vectors import check_rows
from fairtwin.metrics.frame import MetricFrame
from fairtwin.metrics.rates import selection_rate
from fairtwin.metrics.undefined import warn_undefined


def calibration_curves(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    n_bins: int = 10,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Tabulate how often the outcome is positive, for each group and band of scores.

    Parameters
    ----------
    y_true, y_score : array-like
        Outcomes, and the predicted probabilities of the positive one.
    sensitive_features : column, table or dict of columns
        The groups.
    n_bins : int
        The number of equal bands between 0 and 1. Each is closed on the left; the last includes 1.
    sample_weight : array-like, optional
        A weight for each row.
    pos_label : optional
        The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.

    Returns
    -------
    DataFrame
        Indexed by group and ``bin``, the band's left edge, for the bands that have rows. It holds
        the mean ``score``, the ``outcome_rate`` with its 95% limits ``low`` and ``high``, the
        number of rows ``n``, and ``too_small``.

    Examples
    --------
    >>> curves = calibration_curves([0, 1], [0.25, 0.75], sensitive_features=["a", "a"], n_bins=1)
    >>> curves[["score", "outcome_rate"]].to_numpy()
    array([[0.5, 0.5]])
    """
    groups, keys, scores, truth, weights = _bin(
        y_true, y_score, sensitive_features, n_bins, sample_weight, pos_label
    )
    rates = MetricFrame(
        metrics=selection_rate,
        y_true=None,
        y_pred=truth,
        sensitive_features=keys,
        sample_params={"sample_weight": None if sample_weight is None else weights},
    )
    table = rates.intervals().droplevel("metric").rename(columns={"estimate": "outcome_rate"})
    used = table.index.to_numpy()
    table.insert(
        0, "score", np.bincount(keys, weights * scores)[used] / np.bincount(keys, weights)[used]
    )
    labels = groups[used // n_bins]
    levels = [labels.get_level_values(level) for level in range(labels.nlevels)]
    bins = pd.Index(used % n_bins / n_bins, name="bin")
    return table.set_axis(pd.MultiIndex.from_arrays([*levels, bins]))


def calibration_difference(
    y_true: Vector,
    y_score: Vector,
    *,
    sensitive_features: Features,
    n_bins: int = 10,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Average, over bands of scores, the gap between groups in the rate of positive outcomes.

    Every band in which at least two groups occur counts equally, whatever its size. Noise in thin
    bands inflates the result, so look at :func:`calibration_curves`, whose arguments these are.

    Examples
    --------
    >>> calibration_difference([1, 0, 1, 1], [0.1, 0.1, 0.9, 0.9], sensitive_features=list("abab"))
    0.5
    """
    groups, keys, _, truth, weights = _bin(
        y_true, y_score, sensitive_features, n_bins, sample_weight, pos_label
    )
    positives, totals = (
        np.bincount(keys, values, minlength=len(groups) * n_bins).reshape(-1, n_bins)
        for values in (weights * truth, weights)
    )
    shared = (totals > 0).sum(axis=0) > 1
    if not shared.any():
        warn_undefined(
            f"calibration_difference is NaN, because no band of scores holds two of the groups "
            f"{listing(groups)}. Use fewer bands or more rows."
        )
        return np.nan
    rates = positives[:, shared] / np.where(totals > 0, totals, np.nan)[:, shared]
    return float((np.nanmax(rates, axis=0) - np.nanmin(rates, axis=0)).mean())


def _bin(
    y_true: Vector,
    y_score: Vector,
    features: Any,
    n_bins: int,
    sample_weight: Vector,
    pos_label: Label,
) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Give the groups, then the group-and-band number, score, outcome and weight of each row."""
    if not isinstance(n_bins, Integral) or n_bins < 1:
        raise ValueError(f"n_bins must be a positive integer, not {n_bins!r}.")
    check_rows(
        y_true=y_true, y_score=y_score, sensitive_features=features, sample_weight=sample_weight
    )
    truth, scores = as_binary(y_true, "y_true", pos_label), as_scores(y_score)
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError(
            f"y_score runs from {scores.min():g} to {scores.max():g}. Calibration needs "
            "probabilities, such as those from predict_proba."
        )
    weights = as_weights(sample_weight)
    cells = as_cells(features)
    # Multiplying finds the band, but for rounding at its edges.
    edges = np.r_[np.arange(n_bins) / n_bins, np.inf]
    band = np.minimum((scores * n_bins).astype(np.intp), n_bins - 1)
    keys = cells.codes * n_bins + band - (scores < edges[band]) + (scores >= edges[band + 1])
    if weights is None:
        return cells.index, keys, scores, truth, np.ones(len(scores))
    kept = weights > 0
    if not kept.any():
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    return cells.index, keys[kept], scores[kept], truth[kept], weights[kept]
