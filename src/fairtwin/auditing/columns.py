"""Read the columns of a user's frame or file, and tell which can describe a person."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import (
    as_frame,
    as_list,
    listing,
    plain,
    require_choice,
    require_columns,
    suggest,
)
from fairtwin._core.dummies import is_function_of
from fairtwin._core.kinds import KINDS, MAX_LEVELS, holds_amounts
from fairtwin._core.outliers import missing_codes
from fairtwin._core.spelling import fold, is_text, nearest_spelling
from fairtwin.files import Table, read_amounts

_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}"
_WHO = "employee|emp|staff|worker|person|subject|patient|applicant|customer|client|student|member"
#: What a column's name can suggest that it holds, as patterns over the name's words.
_NAME_PATTERNS = {
    "identifier": r"\b(u*id|identifier)\b|\bkey$|^(row )?index( level|$)|^unnamed|^column \d+$",
    "serial number": r" (no|nr|num|number|code|ref)$",
    "code": r" (id|code)$",
    "person": rf"^(p? ?id|(full ?)?name|({_WHO}) ?(id|no|nr|number|code|name)?)$",
}
_MOST_OUTCOME_CODES = 10


class Columns:
    """Read columns by name, alike from a DataFrame and from a file.

    A file's column may be asked for in any case, and keeps the first spelling asked for. Values
    are indexed by the row's position.

    Attributes
    ----------
    table : Table or None
        The file, if there is one.
    names : list
        Every column, as the data spells it, once.
    rows : pandas.Index
        What the user calls each row: its label in a frame, or its number in a file.
    kinds : dict
        The kinds that the user declared.
    notes : list of str
        What was tidied in reading.
    """

    def __init__(self, data: Any) -> None:
        self.table = data if isinstance(data, Table) else None
        self._frame = data.cells if self.table else as_frame(data)
        self._headers: list[Any] = self.table.names if self.table else list(self._frame.columns)
        self.names = list(dict.fromkeys(self._headers))
        self.rows = self._frame.index
        self.kinds: dict[Hashable, Any] = {}
        self.notes: list[str] = []
        self._index = pd.RangeIndex(len(self.rows))
        self._spellings: dict[int, Hashable] = {}
        self._read: dict[Hashable, pd.Series] = {}
        self._orders: dict[Hashable, list[Any]] = {}

    def name(self, name: Hashable) -> Hashable:
        """Check that a column exists, and return the one spelling by which it goes."""
        if self.table is None:
            require_columns(self._frame, [name])
            return name
        return self._spellings.setdefault(self.table.position(name), name)

    def find(self, names: Any) -> list[Hashable]:
        """Do as :meth:`name` for one column, several or ``None``."""
        return [self.name(name) for name in as_list(names)]

    def declare(self, kinds: Mapping[Hashable, Any]) -> None:
        """Note each column's kind, or its labels from lowest to highest."""
        for given, kind in kinds.items():
            name = self.name(given)
            if pd.api.types.is_list_like(kind):
                self._orders[name], kind = list(kind), "ordinal"
            require_choice(f"The kind of {name!r}", kind, KINDS)
            self.kinds[name] = kind

    def read(self, name: Hashable, *, as_labels: bool = False) -> pd.Series:
        """Return a column's values. Unless ``as_labels``, a word among numbers is an error."""
        if name in self._read:
            return self._read[name]
        as_labels = as_labels or self.kinds.get(name) == "nominal" or name in self._orders
        if self.table:
            values, merged = self.table.read(name, as_labels=as_labels)
            self.notes += merged
        else:
            values = self._frame[name].infer_objects()
            if not as_labels and holds_amounts(values):
                values = values.astype(float)
            elif not as_labels and (values.dtype == object or is_text(values)):
                values = read_amounts(values)
        if self.table and is_text(values) and values.eq("?").any():
            self.notes.append(
                f"In {name!r}, '?' was read as a label. If it means unknown, name it in `missing`."
            )
        if is_text(values) and not as_labels and name in self.kinds:
            raise ValueError(
                f"Column {name!r} holds text, so it is {self.kinds[name]} only if `kinds` lists "
                f"its labels from lowest to highest. They are {listing(values.dropna().unique())}."
            )
        if name in self._orders:
            values = _in_order(values, self._orders[name])
        elif self.table and values.dtype == "category" and self.kinds.get(name) in KINDS[:2]:
            values = pd.to_numeric(values.astype(object))
        elif self.table and not self.table.schema and values.dtype == "category" and not as_labels:
            self.notes.append(f"Column {name!r} has leading zeros, so its numbers count as labels.")
        self._read[name] = values.set_axis(self._index)
        return self._read[name]

    def read_leniently(self, name: Hashable) -> pd.Series:
        """Return a column's values, or its original cells if they cannot be parsed."""
        if name in self._read:
            return self._read[name]
        if self.table is not None:
            with suppress(ValueError):
                return self.table.read(name)[0].set_axis(self._index)
        return self.original(name)

    def original(self, name: Hashable) -> pd.Series:
        """Return a column as the user's own frame holds it, or as ``pandas.read_csv`` would."""
        if self.table is None:
            return self._frame[name].set_axis(self._index)
        values = self._read.get(name)
        if values is not None and values.dtype.kind in "iuf" and not values.hasnans:
            return values
        return self.table.original(name).set_axis(self._index)

    def take(self, names: list[Hashable], positions: np.ndarray) -> pd.DataFrame:
        """Gather some rows of some columns. A file's get the types of ``pandas.read_csv``."""
        values = {name: self.read_leniently(name).take(positions) for name in names}
        frame = pd.DataFrame(values, positions).reset_index(drop=True)
        for name, column in frame.items() if self.table else ():
            if column.dtype == "Int64":
                frame[name] = column.astype("float64" if column.hasnans else "int64")
            elif column.dtype == "boolean":
                frame[name] = column.to_numpy(object if column.hasnans else bool, na_value=np.nan)
        return frame

    def unparsed(self, apart_from: list[Hashable]) -> Iterator[pd.Series]:
        """Yield the other columns as they stand, without the cost of parsing them."""
        taken = [self._headers[self.table.position(n)] if self.table else n for n in apart_from]
        for at, name in enumerate(self._headers):
            if name not in taken:
                values = self._frame.iloc[:, at].rename(name).set_axis(self._index)
                yield values.mask(values == "") if is_text(values) else values

    def others(self, apart_from: list[Hashable]) -> Iterator[pd.Series]:
        """Read the other columns one by one. Dates, which are spelt in many ways, come last."""
        dates = []
        for name in sorted(self.names, key=fold):
            with suppress(ValueError):  # A name that several columns share.
                if self.name(name) not in apart_from:
                    if _holds_dates(values := self.read_leniently(name)):
                        dates.append(values)
                    else:
                        yield values
        yield from dates

    def with_few_values(self, most: int) -> list[Hashable]:
        """List the columns whose first rows hold at most ``most`` values."""
        sizes = self._frame.head(1000).astype(str).nunique()
        few = (name for name, size in zip(self._headers, sizes, strict=True) if size <= most)
        return self.find([name for name in few if self._headers.count(name) == 1])

    def require_no_missing_codes(self, frame: pd.DataFrame) -> None:
        """Raise at a number such as 999999 for "unknown", unless the column's kind is declared."""
        for name, values in frame.items():
            is_number = values.dtype.kind in "iuf"
            if is_number and name not in self.kinds and (codes := missing_codes(values)):
                raise ValueError(
                    f"Column {name!r} holds {' and '.join(f'{code:.12g}' for code in codes)}, "
                    "apart from all its other values. If that means unknown, name it in "
                    "`missing`, or in a frame make it NaN. If it is a real value, give the "
                    "column's kind in `kinds`."
                )


def find_label(value: Any, values: pd.Series, role: str) -> Any:
    """Return the label of a column that ``value`` spells."""
    labels = [plain(label) for label in values.dropna().unique()]
    label = nearest_spelling(value, labels)
    if label not in labels:
        # The nearest label can be the opposite one, as "Woman" is to "Man", so show them all.
        hint = suggest(value, labels)
        held = f", which holds {listing(sorted(labels, key=str))}" if hint.endswith("?") else ""
        raise ValueError(f"{role} {value!r} is not in column {values.name!r}{held}. {hint}")
    return labels[labels.index(label)]


def _in_order(values: pd.Series, order: list[Any]) -> pd.Series:
    labels = [plain(label) for label in values.dropna().unique()]
    order = list(dict.fromkeys(nearest_spelling(label, labels) for label in order))
    if absent := [label for label in labels if label not in order]:
        raise ValueError(f"The order of {values.name!r} leaves out {listing(absent)}. Add them.")
    return values.astype(object).astype(pd.CategoricalDtype(order, ordered=True))


def name_suggests(name: Hashable, content: str) -> bool:
    """Tell whether a column's name suggests an identifier, a serial number, a code or a person.

    Examples
    --------
    >>> [name_suggests(name, "code") for name in ("job_code", "JobID", "paid")]
    [True, True, False]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=ID)(?=[A-Z][a-z])|[\W_]+", " ", str(name))
    return bool(re.search(_NAME_PATTERNS[content], fold(spaced)))


def why_no_feature(values: pd.Series, *, chosen: bool) -> str | None:
    """Say why a column cannot describe a person, if it cannot.

    Whole numbers are suspected of being identifiers only if the user has not ``chosen`` them.
    """
    if values.dtype.kind == "f" and values.notna().any():
        return None
    if values.dtype.kind in "iu" and chosen:
        return None
    rows, distinct = values.count(), values.nunique()
    if not rows:
        return "has no values"
    if values.dtype.kind in "iu":
        counts_rows = distinct == rows and int(values.max()) - int(values.min()) < 2 * rows
        serial = distinct > rows / 2 and name_suggests(values.name, "serial number")
        named = name_suggests(values.name, "identifier")
        suspect = distinct > 20 and (counts_rows or serial or named)
        return "looks like an identifier" if suspect else None
    if _holds_dates(values):
        return "holds dates or times, not a number such as days"
    if distinct > max(20, rows / 2):
        return f"looks like an identifier, with {distinct:,} different labels in {rows:,} rows"
    if distinct > MAX_LEVELS:
        return f"has {distinct:,} different labels, and the limit is {MAX_LEVELS}"
    return None


def repeats_outcome(values: pd.Series, outcome: pd.Series) -> bool:
    """Tell whether a column of a few labels determines the outcome, as "reject" does "approve"."""
    known = np.asarray(values.notna() & outcome.notna())
    codes, labels = values[known].factorize()
    return 1 < len(labels) <= _MOST_OUTCOME_CODES and is_function_of(outcome[known], codes)


def _holds_dates(values: pd.Series) -> bool:
    """Tell whether a column holds dates or times, as such or as text."""
    first = values.dropna().head(100).astype("str")
    return values.dtype.kind in "mM" or bool(first.str.fullmatch(_DATE).all())
