"""Find extreme outliers, and missing-value codes such as 999999 or -9."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

_FENCE = 20  # An outlier is this many times the range of the others away from them.
_USUAL_SKEW = 5  # That suits a column whose upper half is up to this many times as wide.
_CODE = re.compile(r"9+[6-9]?|77+|88+")  # The digits of 99 or 999.9, and of codes used beside them.
_SPARSE_FENCE = 6  # How many ranges away a code must be, in a column that is mostly zero.
_ABRUPT_SHARE = 0.02  # A scale ends abruptly if its top tenth holds this share of the rows.
_REPEATS = 3  # The rows that must hold a code that is near the other values.
_LONG_SCALE = 10  # Only on a scale that runs this high can -1 be a code although 0 occurs.


class OutlierWarning(UserWarning):
    """A column holds a value so far from its others that it is probably a code or a mistake."""


def usual_range(values: np.ndarray, *, allow_skew: bool = False) -> tuple[float, float]:
    """Return the least and the greatest value that is not an outlier.

    Distinct values are counted once, so a code that many rows hold is still an outlier. With
    ``allow_skew``, the fence of a long upper tail is further out, so that it holds a log-normal's.

    Examples
    --------
    >>> usual_range(np.array([8, 9, 10, 11, 12, 13, 999999, 999999]))
    (8.0, 13.0)
    """
    distinct = np.unique(values)
    if len(distinct) >= 5:
        trimmed = 1 + len(distinct) // 50
        low, high = distinct[trimmed], distinct[-1 - trimmed]
        fence, middle = _FENCE * (high - low), distinct[len(distinct) // 2]
        skew = (high - middle) / (middle - low) if allow_skew else 0
        highest = high + fence * max(skew / _USUAL_SKEW, 1)
        distinct = distinct[(distinct >= low - fence) & (distinct <= highest)]
    return float(distinct[0]), float(distinct[-1])


def is_outlier(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Mark the values that lie far outside a usual range, from ``low`` to ``high``."""
    fence = np.where(high > low, _FENCE / 2 * (high - low), np.inf)
    return (values < low - fence) | (values > high + fence)


def bounds(values: np.ndarray) -> tuple[float, float]:
    """Return limits for winsorising outliers, a quarter of the usual range beyond it."""
    low, high = usual_range(values)
    margin = (high - low) / 4
    return max(values.min(), low - margin), min(values.max(), high + margin)


def describe_outliers(name: Hashable, values: np.ndarray) -> str:
    """Say in a sentence which outliers a column has, or return an empty string."""
    low, high = usual_range(values)
    outliers = values[(values < low) | (values > high)]
    if not len(outliers):
        return ""
    return (
        f"Column {name!r} has {len(outliers):,} row(s) far from its other values. Correct them if "
        "they are mistakes or codes for 'unknown'."
    )


def missing_codes(values: pd.Series) -> list[float]:
    """List a column's likely missing-value codes: nines or negatives apart from its other values.

    Examples
    --------
    >>> missing_codes(pd.Series([8, 12, 16, 98, 99, -9, -9, -9]))
    [-9.0, 98.0, 99.0]
    """
    distinct, rows = np.unique(values.dropna().to_numpy(float), return_counts=True)
    counts = pd.Series(rows, distinct)
    codes = _high_codes(counts[counts.index >= 0])
    counts = counts.drop(codes)
    mirrored = counts.set_axis(-counts.index).iloc[::-1]
    low = _negative_codes(counts) or [-code for code in _high_codes(mirrored)]
    return sorted(low + codes)


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{round(value, 2):.15g}".replace(".", "")))


def _high_codes(counts: pd.Series) -> list[float]:
    """Find codes above a jump that exceeds the range of the rest, or that follows an abrupt end."""
    values, rows = counts.index.to_numpy(), counts.to_numpy()
    first = len(values)
    beside_nine = (7, 8) if values[-1:].tolist() == [9] else ()  # "Refused" and "do not know".
    while first > 2 and (_is_code(values[first - 1]) or values[first - 1] in beside_nine):
        first -= 1
    for at in range(first, len(values)):
        top, width = values[at - 1], values[at - 1] - values[0]
        jump, others = (values[at] - top) / width, rows[:at] / rows[:at].sum()
        far = jump > (_SPARSE_FENCE if counts.get(0, 0) > rows.sum() / 2 else 1)
        abrupt = jump > 1 / 2 and others[values[:at] > top - width / 10].sum() > _ABRUPT_SHARE
        if (far and values[at] > 9) or (abrupt and rows[at:].max() >= _REPEATS):
            return values[at:].tolist()
    return []


def _negative_codes(counts: pd.Series) -> list[float]:
    """Find the only negative values of a column, unless they continue or mirror its scale."""
    below, top = counts[counts.index < 0], counts.index.max()
    codes = below.index.tolist()
    if not codes or not all(code in range(-9, 0) or _is_code(-code) for code in codes):
        return []
    if {-1, 0} <= set(counts.index[: len(codes) + 1]) and codes[0] > -9:
        heaped = counts[-1] > 2 * counts[0] + _REPEATS
        apart = top >= _LONG_SCALE and (heaped or counts.index.intersection([1, 2]).empty)
    else:
        apart = 0 < top != -codes[0]
    return codes if apart and below.iloc[0] >= _REPEATS else []
