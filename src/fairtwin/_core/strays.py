"""Find values that lie absurdly far from all the others, such as 999999 for "unknown"."""

import numpy as np

_REACH = 20  # A stray is this many times the range of the others away from them.


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value that is not a stray.

    Distinct values are counted once, so a code that many rows hold is still a stray.

    Examples
    --------
    >>> usual_range(np.array([8, 9, 10, 11, 12, 13, 999999, 999999]))
    (8.0, 13.0)
    """
    distinct = np.unique(values)
    if len(distinct) >= 5:
        trimmed = 1 + len(distinct) // 50
        low, high = distinct[trimmed], distinct[-1 - trimmed]
        reach = _REACH * (high - low)
        distinct = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    return float(distinct[0]), float(distinct[-1])


def bounds(values: np.ndarray) -> tuple[float, float]:
    """Return limits to clip to, which bring strays near the other values but keep them apart."""
    low, high = usual_range(values)
    margin = (high - low) / 4
    return max(values.min(), low - margin), min(values.max(), high + margin)
