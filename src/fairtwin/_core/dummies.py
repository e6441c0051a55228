"""Find dummy variables (the one-hot columns of one category), and copies of the group."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.types import Label

#: Significance levels at which mutually exclusive 0/1 columns count as dummies and not as
#: independent flags. The second is for all the columns whose names share a stem.
_ALPHA, _ALPHA_SAME_STEM = 1e-4, 1e-3
_FIRST_ROWS = 200  # These are checked first, since they rule out most columns.
_FEWEST_REPEATS = 10


def find_dummies(frame: pd.DataFrame, names: Iterable[Hashable]) -> list[list[Hashable]]:
    """List the sets of dummies among ``names``: 0/1 columns of which no row has two at 1.

    A set may lack the column of its base label. Rare flags can be exclusive by chance, so a set
    needs evidence: every row has a 1 in it, or independent flags would almost surely overlap.
    The sets do not depend on the order of the columns.

    Examples
    --------
    >>> frame = pd.get_dummies(pd.DataFrame({"job": list("abca"), "paid": [1, 1, 0, 0]}))
    >>> find_dummies(frame, frame.columns)
    [['job_a', 'job_b', 'job_c']]
    """
    flags = {name: flag for name in names if (flag := _as_flag(frame[name])) is not None}
    unassigned = sorted(flags, key=lambda name: (-flags[name].sum(), str(name)))
    sets = []
    while unassigned:
        first = unassigned.pop(0)
        members, significant, covered = [first], [first], flags[first].copy()
        same_stem = [flag for name, flag in flags.items() if _stem(name) == _stem(first)]
        stem_is_set = (
            np.sum(same_stem, axis=0).max() == 1 and _p_exclusive(same_stem) < _ALPHA_SAME_STEM
        )
        for name in sorted(unassigned, key=lambda name: _stem(name) != _stem(first)):
            if not (covered & flags[name]).any():
                p_value = _p_exclusive([covered, flags[name]]) * len(flags)
                if (stem_is_set and _stem(name) == _stem(first)) or p_value < _ALPHA:
                    significant.append(name)
                members.append(name)
                covered |= flags[name]
        complete = covered.all() or (covered | frame[members].isna().any(axis=1)).all()
        if len(members := members if complete else significant) > 1:
            sets.append(sorted(members, key=str))
            unassigned = [name for name in unassigned if name not in members]
    return sets


def dummy_codes(table: np.ndarray, names: Sequence[Hashable], n_labels: int) -> np.ndarray:
    """Return the position of each row's 1, ``len(names)`` for a row of zeros, or NaN if unknown."""
    flags, missing = np.nan_to_num(table), np.isnan(table).any(axis=1)
    n_ones = flags.sum(axis=1)
    wrong = ~np.isin(flags, [0, 1]).all(axis=1) | (n_ones > 1)
    wrong |= ~missing & (n_ones + n_labels <= len(names))
    if wrong.any():
        raise ValueError(
            f"In fit, the columns {listing(names)} together held one label. A row now has "
            f"{table[wrong.argmax()].tolist()} in them. Correct it, or fit on rows that include it."
        )
    return np.where(n_ones, flags.argmax(axis=1), np.where(missing, np.nan, len(names)))


def is_function_of(values: pd.Series, codes: np.ndarray) -> bool:
    """Tell whether the codes determine a column that varies, with enough repeats to show it."""
    for rows in (slice(_FIRST_ROWS), slice(None)):
        try:
            own, found = values.array[rows].factorize(use_na_sentinel=False)
        except (TypeError, NotImplementedError):  # Lists and the like are no labels.
            return False
        table = np.zeros(codes.max() + 1, dtype=own.dtype)
        table[codes[rows]] = own
        if (table[codes[rows]] != own).any():
            return False
    return len(found) > 1 and len(codes) - len(table) >= _FEWEST_REPEATS


def find_mirrors(
    frame: pd.DataFrame, reference: Mapping[Hashable, Label], groups: np.ndarray
) -> dict[Hashable, Label]:
    """Find the "mirrors", columns that duplicate the group, and their values in the reference.

    Those are the columns that the group determines, and the other dummies of a sensitive dummy.

    Examples
    --------
    >>> frame = pd.get_dummies(pd.DataFrame({"sex": list("FM" * 10)}), dtype=int)
    >>> find_mirrors(frame, {"sex_M": 1}, frame["sex_F"].to_numpy())
    {'sex_F': 0}
    """
    first = (groups == 0).argmax()
    mirrors = {
        name: plain(values.iloc[first])
        for name, values in frame.items()
        if name not in reference and is_function_of(values, groups)
    }
    flags = [name for name in reference if _as_flag(frame[name]) is not None]
    for members in find_dummies(frame, frame.columns) if flags else ():
        own = [name for name in members if name in flags]
        rest = [name for name in members if name not in [*own, *mirrors]]
        complete = frame[members].any(axis=1).all()
        if not (own and rest and (complete or len(set(map(_stem, members))) == 1)):
            continue
        if any(reference[name] for name in own):
            mirrors |= {name: plain(frame[name].iloc[first]) for name in rest}
        elif complete:
            raise ValueError(
                f"The columns {listing(members)} hold one label, so leaving {listing(own)} does "
                "not say which of the others a twin takes. Make them all sensitive."
            )
    return mirrors


def _p_exclusive(flags: list[np.ndarray]) -> float:
    """Return the probability that independent flags, as common as these, would never overlap."""
    counts = np.sum(flags, axis=1)
    return float(np.prod((1 - (counts.cumsum() - counts) / len(flags[0])) ** counts))


def _as_flag(values: pd.Series) -> np.ndarray | None:
    """Return where a column of zeros and ones is 1, or ``None`` for any other column."""
    if values.dtype.kind not in "biuf":
        return None
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    if (numbers[:_FIRST_ROWS] > 1).any():
        return None
    ones, zeros = numbers == 1, numbers == 0
    return ones if (ones | zeros | np.isnan(numbers)).all() and ones.any() and zeros.any() else None


def _stem(name: Hashable) -> str:
    """Drop the last word of a name: ``job_sales`` gives ``job``."""
    return re.sub(r"(?<=.)[_=.: -][^_=.: -]*$", "", str(name))
