"""The columns of a user's data, from a frame or a file, and the mistakes that they can hold."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from fairtwin._core.checks import as_frame, listing, plain, require_choice, require_columns, suggest
from fairtwin._core.kinds import KINDS, holds_amounts
from fairtwin._core.spelling import is_text, nearest_spelling
from fairtwin.files import Table, read_amounts


class Columns:
    """Read columns by name, alike from a DataFrame and from a file.

    A file's column may be asked for in any case, and keeps the first spelling asked for.

    Attributes
    ----------
    table : Table or None
        The file, if there is one.
    names : list
        Every column, as the data spells it, once.
    index : pandas.RangeIndex
        The rows' positions.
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
        self.names: list[Hashable] = list(
            dict.fromkeys(self.table.names if self.table else self._frame.columns)
        )
        self.rows = self._frame.index
        self.index = pd.RangeIndex(len(self.rows))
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
        self._read[name] = values.set_axis(self.index)
        return self._read[name]

    def read_anyhow(self, name: Hashable) -> pd.Series:
        """Return a column that the analysis does not rest on, whatever it holds."""
        if name in self._read:
            return self._read[name]
        if self.table is not None:
            with suppress(ValueError):
                return self.table.read(name)[0].set_axis(self.index)
        return self.original(name)

    def header(self, name: Hashable) -> Hashable:
        """Return a column's name in the user's own frame, or from ``pandas.read_csv``."""
        return self.table.pandas_names[self.table.position(name)] if self.table else name

    def original(self, name: Hashable) -> pd.Series:
        """Return a column as the user's own frame holds it, or as ``pandas.read_csv`` would."""
        if self.table is None:
            return self._frame[name].set_axis(self.index)
        values = self._read.get(name)
        if values is not None and values.dtype.kind in "iuf" and not values.hasnans:
            return values
        return self.table.original(name).set_axis(self.index)

    def cells(self, apart_from: list[Hashable]) -> Iterator[pd.Series]:
        """Yield the other columns as they stand, without the cost of reading them."""
        names = self.table.names if self.table else list(self._frame.columns)
        taken = [names[self.table.position(name)] if self.table else name for name in apart_from]
        for at, name in enumerate(names):
            if name not in taken:
                values = self._frame.iloc[:, at].rename(name).set_axis(self.index)
                yield values.mask(values == "") if is_text(values) else values

    def with_few_values(self, most: int) -> list[Hashable]:
        """List the columns whose first rows hold at most ``most`` values."""
        first = self._frame.head(1000).astype(str)
        names: list[Any] = self.table.names if self.table else self.names
        few = (name for name, size in zip(names, first.nunique(), strict=True) if size <= most)
        return [self.name(name) for name in few if names.count(name) == 1]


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
