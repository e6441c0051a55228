"""Reduce the groups of each stratum to an extreme, a difference or a ratio, with its limits.

Arrays have one column for each group, followed by one for the overall value. ``low`` and ``high``
are pessimistic and optimistic resampled values, with a row for each resample. A quantile below one
half asks for a lower limit, and one above it for an upper limit.

The range of several noisy estimates is biased upwards, so the percentile interval of a gap never
reaches zero, even between identical groups. It is used only for the upper limit, where it is
conservative. The lower limit comes from simultaneous intervals for all pairs of groups.
"""

from bisect import bisect_left

import numpy as np

GAPS = ("difference", "ratio")
SUMMARIES = ("group_min", "group_max", *GAPS)
#: The critical values that simultaneous intervals may have, in standard deviations.
_WIDTHS = np.arange(1, 2049) / 100


@np.errstate(invalid="ignore", divide="ignore")
def summarise(values: np.ndarray, occupied: np.ndarray, kind: str, to_overall: bool) -> np.ndarray:
    """Give one of ``SUMMARIES`` for each stratum, which is a row of ``values``.

    Only ``occupied`` groups count, and a gap needs two. An undefined value in one gives NaN.
    """
    groups, overall = values[:, :-1], values[:, -1:]

    def least(cells: np.ndarray) -> np.ndarray:
        return cells.min(axis=1, where=occupied, initial=np.inf)

    smallest, largest = least(groups), -least(-groups)
    if kind == "difference":
        result = -least(-np.abs(groups - overall)) if to_overall else largest - smallest
    elif kind == "ratio":
        ratios = groups / overall
        result = (
            least(np.where(ratios > 1, 1 / ratios, ratios)) if to_overall else smallest / largest
        )
    else:
        result = smallest if kind == "group_min" else largest
    return np.where(occupied.sum(axis=1) > (kind in GAPS), result, np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def summary_limit(
    low: np.ndarray, high: np.ndarray, kind: str, to_overall: bool, quantile: float
) -> float:
    """Give a confidence limit for one stratum, from resamples of its non-empty cells."""
    # The median is no limit, and a ratio of values that may be negative has no useful ones.
    if quantile == 0.5 or np.isnan(low).any() or (kind == "ratio" and (low < 0).any()):
        return np.nan
    if kind == "group_max":
        return _maximum_limit(low[:, :-1], high[:, :-1], quantile)
    if kind == "group_min":
        return -_maximum_limit(-high[:, :-1], -low[:, :-1], 1 - quantile)
    if kind == "difference":
        return _gap_limit(low, high, quantile, to_overall)
    return float(np.exp(-_gap_limit(np.log(low), np.log(high), 1 - quantile, to_overall)))


def percentile_limit(low: np.ndarray, high: np.ndarray, quantile: float) -> np.ndarray:
    """Give a percentile limit, at the order statistic on the conservative side."""
    if quantile > 0.5:
        return -percentile_limit(-high, -low, 1 - quantile)
    rank = _misses_allowed(quantile, len(low))
    return np.partition(low, rank, axis=0)[rank]


def _maximum_limit(low: np.ndarray, high: np.ndarray, quantile: float) -> float:
    """Give a limit for the largest of the cells' values."""
    if quantile > 0.5:
        return float(percentile_limit(low.max(axis=1), high.max(axis=1), quantile))
    zero = np.zeros((len(low), 1))
    return float(np.maximum(_simultaneous_limit(low, zero, quantile), low.min()))


def _gap_limit(low: np.ndarray, high: np.ndarray, quantile: float, to_overall: bool) -> float:
    """Give a limit for the largest distance between two groups, or from the overall value."""
    if to_overall:
        low = np.hstack([low[:, :-1] - high[:, -1:], low[:, -1:] - high[:, :-1]])
        widest = -np.fmin.reduce(low, axis=1)
        high = np.zeros((len(low), 1))
    else:
        low, high = low[:, :-1], high[:, :-1]
        widest = high.max(axis=1) - low.min(axis=1)
    if quantile > 0.5:
        return float(percentile_limit(widest, widest, quantile))
    # Each pair is compared in both directions, which spends both tails' share of the error.
    return float(np.fmax(_simultaneous_limit(low, high, 2 * quantile), 0.0))


def _misses_allowed(error: float, n_resamples: int) -> int:
    """Say how many resamples may lie beyond a limit that is wrong with probability ``error``."""
    return max(int(error * (n_resamples + 1) + 1e-9) - 1, 0)


def _simultaneous_limit(low: np.ndarray, high: np.ndarray, error: float) -> float:
    """Give a simultaneous lower limit for the largest difference, ``low`` less ``high``.

    Each cell gets the limits median ± c standard deviations. The critical value c is the smallest
    for which, in all but a share ``error`` of the resamples, every pair of cells differs by at
    least the lower limit of the one less the upper limit of the other.
    """
    centres = np.median(low, axis=0), np.median(high, axis=0)
    below, above = centres[0] - low, high - centres[1]
    # Only the side that matters counts towards a deviation, since small cells are skewed.
    down, up = (np.sqrt(2 * np.mean(side.clip(min=0) ** 2, axis=0)) for side in (below, above))

    def holds(width: float) -> bool:
        excess = np.fmax.reduce(below - width * down, axis=1)
        excess += np.fmax.reduce(above - width * up, axis=1)
        return bool((excess > 0).sum() <= _misses_allowed(error, len(low)))

    width = _WIDTHS[bisect_left(_WIDTHS[:-1], True, key=holds)]
    return float(np.fmax.reduce(centres[0] - width * down) - (centres[1] + width * up).min())
