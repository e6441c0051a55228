"""Measures of association between numbers and a column of any kind."""

import numpy as np
import pandas as pd

from fairtwin._core.kinds import infer_kind

_BINS = 8
#: For `ties_stay_within`: the highest ratio of observed to expected pairs that differ in their
#: label, and the smallest expected number on which to judge.
_CROSSING_RATIO = 0.3
_FEWEST_CROSSINGS = 8


def as_bins(values: pd.Series, nominal: bool = False) -> np.ndarray:
    """Code a column's labels, or the octiles of its numbers, from 1. A missing value is 0."""
    if nominal or infer_kind(values.dropna()) == "nominal":
        return values.factorize()[0] + 1
    codes, known = np.zeros(len(values), dtype=int), values.notna().to_numpy()
    if known.any():
        numbers = values.cat.codes if values.dtype == "category" else values
        numbers = numbers[known].to_numpy(dtype=float)
        edges = np.quantile(numbers, np.arange(1, _BINS) / _BINS)
        codes[known] = (
            1 + np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
        )
    return codes


def correlation_ratio(values: np.ndarray, bins: np.ndarray, weights: np.ndarray) -> float:
    """Return the correlation ratio, the root of the share of variance between bins, less its bias.

    Examples
    --------
    >>> round(correlation_ratio(np.arange(100) % 2, np.arange(100) % 2, np.ones(100)), 2)
    0.99
    """
    weights = weights / weights.sum()
    centred, sizes = values - weights @ values, np.bincount(bins, weights)
    sums, used = np.bincount(bins, weights * centred), sizes > 0
    between = np.sum(sums[used] ** 2 / sizes[used]) / max(weights @ centred**2, 1e-12)
    bias = np.sum(np.bincount(bins, weights**2)[used] / sizes[used]) - weights @ weights
    return float(np.sqrt(max(between - bias, 0)))


def ties_stay_within(values: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether tied rows share a label far more often than rows with adjacent values do.

    Examples
    --------
    >>> values = np.arange(100).repeat(2)
    >>> ties_stay_within(values, values % 3), ties_stay_within(values, np.arange(200) % 3)
    (True, False)
    """
    order = np.argsort(values, kind="stable")
    tied, crossing = np.diff(values[order]) == 0, np.diff(labels[order]) != 0
    # Each repeated value gives one pair of rows, so that a common one cannot decide alone.
    first_pairs = tied & ~np.r_[False, tied[:-1]]
    if tied.all():
        return False
    expected = crossing[~tied].mean() * first_pairs.sum()
    return bool(
        expected >= _FEWEST_CROSSINGS and crossing[first_pairs].sum() < _CROSSING_RATIO * expected
    )
