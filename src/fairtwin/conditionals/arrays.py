"""Small operations on arrays that the conditional models share."""

from collections.abc import Callable
from typing import Any

import numpy as np

_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2
_LARGEST_LOG_ODDS, _BYTE = 200, 255


def thin(groups: np.ndarray, most: int) -> np.ndarray:
    """Choose at most about ``most`` evenly spaced positions among rows sorted by group."""
    sizes = np.bincount(groups)
    ordered = np.sort(sizes)
    spent = np.cumsum(ordered) - ordered
    cap = int(np.max((most - spent) / np.arange(len(sizes), 0, -1)))
    groups_kept = zip(np.cumsum(sizes) - sizes, sizes, np.minimum(sizes, cap), strict=True)
    rows = [start + np.arange(kept) * size // max(kept, 1) for start, size, kept in groups_kept]
    return np.concatenate(rows)


def count_below(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Do as ``np.searchsorted``, several times as fast for many values and few edges."""
    if len(edges) > _BYTE or np.size(values) <= _BYTE:
        return np.searchsorted(edges, values)
    not_below = (edges[:, None] >= np.asarray(values)).view(np.uint8)
    return len(edges) - not_below.sum(axis=0, dtype=np.uint8).astype(np.intp)


def bisect(
    low: np.ndarray, high: np.ndarray, reaches: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Find each row's first position from ``low`` that ``reaches`` accepts, or else ``high``."""
    while (searching := low < high).any():
        middle = (low + high) // 2
        reached = reaches(middle) | ~searching
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return low


def midpoints(values: np.ndarray) -> np.ndarray:
    """Return the points halfway between neighbours among sorted ``values``."""
    return (values[1:] + values[:-1]) / 2


def spread_evenly(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Place a point in each interval, by the golden ratio's low-discrepancy sequence."""
    multiples = 0.5 + np.arange(len(low)) * _GOLDEN_RATIO
    return low + (multiples - np.floor(multiples)) * (high - low)


def sigmoid(x: np.ndarray) -> np.ndarray:
    """Apply the logistic function, twice as fast as SciPy's ``expit``."""
    return 1 / (1 + np.exp(np.minimum(-x, _LARGEST_LOG_ODDS)))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn each column of log odds into probabilities, with the same rounding in any batch."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / sum(odds)


def pick(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Take one entry from each row of ``table``, or of stacked tables. One row serves for all."""
    return table[..., np.arange(table.shape[-2]), columns]


def combine(design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Multiply the terms by each set of coefficients, giving one row for each person.

    It takes one dot product at a time, since a matrix product's rounding depends on the batch.
    """
    return np.vecdot(np.ascontiguousarray(design.T)[:, None, :], coefficients)


def quantiles(values: np.ndarray, ranks: Any, weights: np.ndarray | None = None) -> np.ndarray:
    """Interpolate Hazen's quantiles of each column, or of one column that has weights."""
    if weights is not None:
        order = np.argsort(values, kind="stable")
        middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
        return np.interp(ranks, middles, values[order])
    ordered = np.sort(values, axis=0)
    place = (np.asarray(ranks) * len(ordered) - 0.5).clip(0, len(ordered) - 1)
    below = ordered[place.astype(int)]
    return below + ((ordered[np.ceil(place).astype(int)] - below).T * (place - np.floor(place))).T
