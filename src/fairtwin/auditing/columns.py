"""The columns of a user's data, from a frame or a file, and the mistakes that they can hold."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_frame, listing, plain, require_choice, require_columns, suggest
from fairtwin._core.kinds import KINDS, MAX_LEVELS
from fairtwin._core.spelling import nearest_spelling
from fairtwin.files import Table
from fairtwin.files.numbers import refuse_stray_words

_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key)$|^unnamed|^__index|^column \d+$)|[a-z](Id|ID)$")


class Columns:
    """Read columns by name, alike from a DataFrame and from a file.

    A file's column may be asked for in any case, and keeps the first spelling asked for.

    Attributes
    ----------
    table : Table or None
        The file, if there is one.
    names : list
        Every column, as the data spells it.
    index : pandas.Index
        A distinct label for each row.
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
        self.names: list[Hashable] = list(self.table.names if self.table else self._frame.columns)
        self.rows = self._frame.index
        # Draws depend on the label, so a file's rows count from 0 wherever its header stands.
        own = self.table is None and self.rows.is_unique and self.rows.nlevels == 1
        self.index = self.rows if own else pd.RangeIndex(len(self.rows))
        self.kinds: dict[Hashable, Any] = {}
        self.notes: list[str] = []
        self._spellings: dict[int, Hashable] = {}
        self._read: dict[Hashable, pd.Series] = {}
        self._orders: dict[Hashable, list[Any]] = {}

    def name(self, name: Hashable) -> Hashable:
        """Check that a column exists, and return the one spelling by which it goes."""
        if self.table is None:
            require_columns(self._frame, [name])
            return name
        return self._spellings.setdefault(self.table.position(name), name)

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
            self.notes += [
                f"In {name!r}, the spellings {each} were read as one." for each in merged
            ]
        else:
            values = self._frame[name].infer_objects()
            if not as_labels and (values.dtype == object or values.dtype == "str"):
                refuse_stray_words(values)
        if values.dtype == "str" and not as_labels and name in self.kinds:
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
        self._read[name] = values.set_axis(self.index)
        return self._read[name]

    def read_anyhow(self, name: Hashable) -> pd.Series:
        """Return a column that the analysis does not rest on, whatever it holds."""
        if self.table is None:
            return self._frame[name].set_axis(self.index)
        try:
            return self.table.read(name)[0].set_axis(self.index)
        except ValueError:
            return self._frame[self.table.position(name)].set_axis(self.index)

    def complete(self, names: list[Hashable], drop_missing: bool) -> np.ndarray:
        """Mark the rows that have a value in each of these columns, which have been read."""
        gaps = {name: self._read[name].isna().to_numpy() for name in names}
        incomplete = np.any(list(gaps.values()), axis=0)
        for name, gap in gaps.items():
            values = self._read[name]
            if gap.all():
                raise ValueError(f"Column {name!r} has no values. Fill it in, or leave it out.")
            if values.dtype.kind == "f" and (endless := values.abs().isin([np.inf])).any():
                row = plain(self.rows[endless.argmax()])
                raise ValueError(f"Column {name!r} is infinite in row {row!r}. Correct it.")
        if not incomplete.any():
            return ~incomplete
        share = f"{incomplete.sum():,} of {len(incomplete):,} rows"
        counts = ", ".join(f"{gap.sum():,} in {name!r}" for name, gap in gaps.items() if gap.any())
        if incomplete.all():
            raise ValueError(f"Every row lacks a value ({counts}). Leave the emptiest columns out.")
        if not drop_missing:
            raise ValueError(
                f"A value is missing in {share} ({counts}), first in row "
                f"{plain(self.rows[incomplete.argmax()])!r}. Fill them in, or set `drop_missing` "
                "to leave those rows out."
            )
        self.notes.append(f"{share} were left out because a value is missing ({counts}).")
        return ~incomplete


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
        suspect = distinct > 20 and (counts_rows or _ID_NAME.search(str(values.name)))
        return "looks like an identifier" if suspect else None
    first = values.dropna().head(100)
    if values.dtype.kind in "mM" or first.astype("str").str.fullmatch(_DATE).all():
        return "holds dates or times, not a number such as days"
    if distinct > max(20, rows / 2):
        return f"looks like an identifier, with {distinct:,} different labels in {rows:,} rows"
    if distinct > MAX_LEVELS:
        return f"has {distinct:,} different labels, and the limit is {MAX_LEVELS}"
    return None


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
