"""Choose the rows that an audit can use, order them, and see which belong to one person."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.draws import row_keys
from fairtwin._core.spelling import fold
from fairtwin.auditing.columns import Columns, name_suggests

#: An identifier has this many values or more.
_FEWEST_IDENTITIES = 20
#: It repeats so often that chance would keep all repeats in their groups with this probability.
_BY_CHANCE = 1e-6
#: Its repeats change group at most this share as often as strangers would. If its name says what it
#: is, they may change more often, as people who grow older cross an age band.
_MOST_CHANGES, _MOST_CHANGES_IF_NAMED = 0.02, 0.5
_FRACTION = r"-?\d*[.,]\d*[1-9]\d*"


def unusable_rows(
    columns: Columns,
    needed: list[Hashable],
    unscorable: Sequence[Hashable],
    weights: Hashable,
    drop_missing: bool,
) -> tuple[pd.Series, list[str]]:
    """Mark the rows that lack a ``needed`` or ``unscorable`` value, or whose weight is zero.

    Also returns the notes that say so.
    """
    blanks = pd.DataFrame(
        {name: columns.read_leniently(name).isna() for name in [*needed, *unscorable]}
    )
    lost, notes = blanks.any(axis=1), []
    if lost.any():
        share = f"{lost.sum():,} of {len(lost):,} rows"
        counts = ", ".join(f"{n:,} in {name!r}" for name, n in blanks.sum().items() if n)
        why = (
            f" The model cannot score a row that lacks {listing(unscorable)}." if unscorable else ""
        )
        if lost.all():
            raise ValueError(f"Every row lacks a value that is needed ({counts}).{why}")
        if not drop_missing:
            raise ValueError(
                f"A value is missing in {share} ({counts}), first in row "
                f"{plain(columns.rows[lost.argmax()])!r}.{why} Fill them in, or set `drop_missing` "
                "to leave those rows out."
            )
        notes.append(f"{share} were left out because a value is missing ({counts}).")
    if weights is not None and (weightless := ~lost & (columns.read(weights) == 0)).any():
        notes.append(f"{weightless.sum():,} row(s) have a weight of 0, and play no part.")
        lost |= weightless
    if lost.all():
        raise ValueError(f"Every weight in {weights!r} is 0.")
    return lost, notes


def require_valid(frame: pd.DataFrame, columns: Columns, weights: Hashable) -> None:
    """Raise at an empty column, an infinite number, or a weight that is negative or no number."""
    for name, values in frame.items():
        if values.isna().all():
            raise ValueError(f"Column {name!r} has no values. Fill it in, or leave it out.")
        if name == weights and values.dtype.kind not in "iuf":
            raise ValueError(f"The weights in {name!r} must be numbers, not {values.iloc[0]!r}.")
        if values.dtype.kind in "iuf":
            numbers = values.to_numpy(dtype=float, na_value=np.nan)
            for wrong, what in [
                (np.isinf(numbers), "infinite"),
                ((numbers < 0) & (name == weights), "negative"),
            ]:
                if wrong.any():
                    row = plain(columns.rows[wrong.argmax()])
                    raise ValueError(f"Column {name!r} is {what} in row {row!r}. Correct it.")


def find_identifier(columns: Iterable[pd.Series], groups: np.ndarray) -> pd.Series | None:
    """Find a code or a person's name that repeats within one group, as an employee's does.

    Of several, it takes the one with the fewest values, whose clusters are the largest.
    """
    same_by_chance, found = np.sum((np.bincount(groups) / len(groups)) ** 2), {}
    for values in columns:
        codes, labels = _factorize(values)
        repeats = (codes >= 0) & pd.Series(codes).duplicated().to_numpy()
        if len(labels) < _FEWEST_IDENTITIES or same_by_chance ** repeats.sum() > _BY_CHANCE:
            continue
        first = pd.Series(groups).groupby(codes).transform("first").to_numpy()
        changes = np.mean(first[repeats] != groups[repeats]) / (1 - same_by_chance)
        text = labels[:100].astype(str)
        is_code = text.str.contains(r"\d").all() and not text.str.fullmatch(_FRACTION).any()
        is_named = name_suggests(values.name, "person")
        allowed = _MOST_CHANGES_IF_NAMED if is_named else _MOST_CHANGES
        if (is_code or is_named) and changes <= allowed:
            # A row without a value is a cluster of its own.
            clusters = np.where(codes >= 0, codes, -1 - values.index)
            found[len(labels)] = pd.Series(clusters, name=values.name)
    return found[min(found)] if found else None


def order_rows(
    frame: pd.DataFrame, last: list[Hashable], others: Iterable[pd.Series]
) -> np.ndarray:
    """Sort the rows by a hash of their values, so that the file's own order has no effect.

    The hash is of the features, whatever their spelling or order. Ties go by the columns ``last``,
    and then by as many of the ``others`` as it takes, such as an identifier.
    """
    keys = [_hash_rows(frame, sorted(frame.columns.drop(last), key=fold)), _hash_rows(frame, last)]
    together, others = keys[0] + keys[1], iter(others)
    while not pd.Index(together).is_unique and (values := next(others, None)) is not None:
        keys.append(_hash_rows(values.to_frame(0), [0]))
        together = row_keys([together >> np.uint64(11)]) + keys[-1]
    return np.lexsort(keys[::-1])


def _hash_rows(frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    return row_keys([np.zeros(len(frame)), *(_as_numbers(frame[name]) for name in names)])


def _as_numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=float, na_value=np.nan)
    codes, labels = _factorize(values)
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    if numbers.notna().all():  # One format stores an identifier as text, another as a number.
        return np.r_[np.nan, numbers.to_numpy(dtype=float)][codes + 1]
    folded = row_keys([np.array(["", *map(fold, labels)], dtype=object)])
    return (folded >> np.uint64(11))[codes + 1]


def _factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return values.factorize()
    except (TypeError, NotImplementedError):  # Cells that hold lists.
        return values.astype(str).factorize()
