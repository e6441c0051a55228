"""How strongly numbers go with a column of any kind, beyond what chance would give."""

import numpy as np
import pandas as pd

from fairtwin._core.kinds import infer_kind

_BINS = 8


def as_bins(values: pd.Series, nominal: bool = False) -> np.ndarray:
    """Number a column's labels, or its eighths, from 1. A missing value is 0."""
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
    """Return the root of the share of variance that lies between bins, less chance's share.

    Examples
    --------
    >>> round(correlation_ratio(np.arange(100) % 2, np.arange(100) % 2, np.ones(100)), 2)
    0.99
    """
    weights = weights / weights.sum()
    centred, sizes = values - weights @ values, np.bincount(bins, weights)
    sums, used = np.bincount(bins, weights * centred), sizes > 0
    between = np.sum(sums[used] ** 2 / sizes[used]) / max(weights @ centred**2, 1e-12)
    by_chance = np.sum(np.bincount(bins, weights**2)[used] / sizes[used]) - weights @ weights
    return float(np.sqrt(max(between - by_chance, 0)))
