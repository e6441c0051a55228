"""Find values that lie absurdly far from all the others, such as 999999 for "unknown"."""

from collections.abc import Hashable

import numpy as np

_REACH = 20  # A stray is this many times the range of the others away from them.


class StrayValueWarning(UserWarning):
    """A column holds a value so far from its others that it is probably a code or a mistake."""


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


def is_stray(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Tell which values, seen in fitting or new, are strays beside a usual range."""
    reach = np.where(high > low, _REACH / 2 * (high - low), np.inf)
    return (values < low - reach) | (values > high + reach)


def bounds(values: np.ndarray) -> tuple[float, float]:
    """Return limits to clip to, which bring strays near the other values but keep them apart."""
    low, high = usual_range(values)
    margin = (high - low) / 4
    return max(values.min(), low - margin), min(values.max(), high + margin)


def name_strays(name: Hashable, values: np.ndarray) -> str:
    """Say in a sentence which strays a column has, or return an empty string."""
    low, high = usual_range(values)
    strays = values[(values < low) | (values > high)]
    if not len(strays):
        return ""
    shown = ", ".join(f"{value:.12g}" for value in np.unique(strays)[:3])
    return (
        f"Column {name!r} has {shown} in {len(strays):,} row(s), far from its other values "
        f"({low:.6g} to {high:.6g}). Correct that if it is a mistake or a code for 'unknown'."
    )
