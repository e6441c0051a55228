"""A user's file as it came, and the columns of it that an analysis reads."""

import io
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairtwin._core.checks import listing, suggest
from fairtwin._core.spelling import STRING, fold
from fairtwin.files.cells import (
    decimal_marks,
    matches,
    read_labels,
    read_money,
    read_numbers,
    whole_if_possible,
)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The cells of a file, untouched, so that they can be written back as they came.

    Attributes
    ----------
    path : Path
        The file.
    header : list of str
        Each column's name as written.
    cells : pandas.DataFrame
        The values, with columns numbered from 0 and rows numbered as a spreadsheet shows them.
    separator : str or None
        What stands between the fields of a text file.
    decimal : str or None
        The decimal mark, if the user named it.
    marked : bool
        Whether a text copy needs a byte-order mark for Excel to read it as it read the original.
    schema : pyarrow.Schema or None
        The types and metadata of a file that has them, such as Parquet.
    missing : frozenset of str
        Further cells that stand for a missing value, normalised by :func:`marker`.
    """

    path: Path
    header: list[str]
    cells: pd.DataFrame
    separator: str | None = None
    decimal: str | None = None
    marked: bool = False
    schema: pa.Schema | None = None
    missing: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, without stray spaces. An unnamed third column is "column 3"."""
        return [
            " ".join(name.split()) or f"column {position + 1}"
            for position, name in enumerate(self.header)
        ]

    @cached_property
    def pandas_names(self) -> list[str]:
        """The names that pandas would give, on which a model may have been fitted."""
        line = pd.DataFrame([self.header]).to_csv(index=False, header=False)
        return self.header if self.schema else list(pd.read_csv(io.StringIO(line), nrows=0))

    def position(self, name: Hashable) -> int:
        """Find the column called ``name``, whatever its case and spacing. Equal copies are one."""
        found = (
            [at for at, each in enumerate(self.names) if each == name]
            or [at for at, each in enumerate(self.pandas_names) if each == name]
            or [at for at, each in enumerate(self.names) if fold(each) == fold(name)]
        )
        if not found:
            raise ValueError(f"{self.path.name} has no column {name!r}. {self._why_absent(name)}")
        if not all(self.cells[at].equals(self.cells[found[0]]) for at in found[1:]):
            raise ValueError(
                f"{self.path.name} has {len(found)} columns called {name!r} (columns "
                f"{listing(at + 1 for at in found)}). They differ, so rename all but one."
            )
        return found[0]

    def read(self, name: Hashable, *, as_labels: bool = False) -> tuple[pd.Series, list[str]]:
        """Read one column as numbers or as labels.

        Parameters
        ----------
        name : str
            The column.
        as_labels : bool
            Accept a mixture of numbers and words, such as 1, 2 and "3 or more".

        Returns
        -------
        values : Series
            Indexed by row number. Codes with leading zeros become categories.
        notes : list of str
            What was tidied, in sentences that quote no cell.
        """
        cells = self._without_missing(self.cells[self.position(name)].rename(name))
        if not _has_any_text(cells):
            return _from_typed_cells(cells), []
        text = cells.astype(STRING).fillna("")
        if self.schema is not None:  # The file has types, so its text is meant as text.
            money = read_money(text, self.decimal)
            return read_labels(text) if money is None else (money, [])
        try:
            numbers = read_numbers(_typed_text(cells), self.decimal, self._guess_decimal)
        except ValueError:
            if not as_labels:
                raise
            numbers = None
        if numbers is None:
            return read_labels(text)
        if cells.dtype == object:
            stored = cells.map(_is_number).astype(bool)
            numbers[stored] = cells[stored].astype(float)
        numbers = whole_if_possible(numbers)
        is_whole = numbers.dtype.kind == "i"
        are_codes = matches(text, r"\s*0\d.*").any() if is_whole else as_labels
        if are_codes and numbers.nunique() < text.str.strip()[numbers.notna()].nunique():
            return read_labels(text)  # 01 and 001 may be different codes, and so may 1.1 and 1.10.
        return numbers.astype("category") if are_codes and is_whole else numbers, []

    def original(self, name: Hashable) -> pd.Series:
        """Read one column as pandas would, with its labels' spaces and capitals as they are."""
        cells = self.cells[self.position(name)].rename(name)
        if self.separator is None:
            return cells.astype(object).where(cells.notna(), np.nan).infer_objects()
        codes, distinct = cells.array.factorize()
        lines = pd.DataFrame({"cell": distinct, "filler": 0}).to_csv(index=False)
        values = pd.read_csv(io.StringIO(lines), low_memory=False)["cell"].take(codes)
        return values.set_axis(cells.index).rename(name)

    def with_values(self, values: pd.DataFrame, before: pd.DataFrame) -> Self:
        """Copy some rows with new values, spelt as this file spells them.

        Parameters
        ----------
        values : DataFrame
            Columns that were read from this table, indexed by position among its rows.
        before : DataFrame
            The same rows and columns, as they were read.
        """
        cells = self.cells if len(values) == len(self.cells) else self.cells.iloc[values.index]
        cells = cells.copy(deep=False)
        for name in values:
            position = self.position(name)
            # A missing value stays missing, under the marker that it had.
            missing = before[name].isna().to_numpy()
            old, new = (each[name].ffill().bfill() for each in (before, values))
            written = cells[position]
            new = self._spell(new, old, written.where(~missing).ffill().bfill())
            new = pd.Series(new, index=cells.index, dtype=new.dtype)
            cells[position] = new.mask(missing, written if new.dtype == written.dtype else None)
        return replace(self, cells=cells, decimal=self.decimal_mark)

    def take(self, positions: Iterable[int], added: pd.DataFrame | None = None) -> Self:
        """Copy the rows at ``positions``, with the columns ``added`` on the right."""
        cells, header = self.cells.iloc[list(positions)], list(self.header)
        for name, values in () if added is None else added.items():
            cells[len(header)] = values.array
            header.append(str(name))
        return replace(self, header=header, cells=cells, decimal=self.decimal_mark)

    @property
    def decimal_mark(self) -> str:
        """The decimal mark with which to write this table."""
        return self.decimal or ("," if self._decimal_marks == {","} else ".")

    def _why_absent(self, name: Hashable) -> str:
        if len(self.names) == 1 and " " in self.names[0]:
            return "Only spaces separate its values. Save it with commas, semicolons or tabs."
        hint = suggest(name, self.names)
        numbers = pd.to_numeric(pd.Series(self.names), errors="coerce").notna()
        if self.schema is None and numbers.any() and not hint.endswith("?"):
            return (
                f"Its first row, {listing(self.names, 4)}, looks like data. If the file has no "
                "header, add a row of column names."
            )
        return hint

    def _without_missing(self, cells: pd.Series) -> pd.Series:
        seen = cells.dropna().unique() if self.missing else []
        marked = [cell for cell in seen if marker(cell) in self.missing]
        return cells.mask(cells.isin(marked), "" if self.separator else None) if marked else cells

    @cached_property
    def _decimal_marks(self) -> set[str]:
        first = (cells for _, cells in self.cells.head(1000).items())
        return decimal_marks(_typed_text(cells) for cells in first if _has_any_text(cells))

    def _guess_decimal(self, mark: str) -> str | None:
        """Infer the decimal mark of an ambiguous column, such as 1.234, from the other columns."""
        if len(self._decimal_marks) == 1:
            return next(iter(self._decimal_marks))
        return "." if mark == "." and not self._decimal_marks and self.separator != ";" else None

    def _spell(self, new: pd.Series, before: pd.Series, cells: pd.Series) -> Any:
        """Turn new values into cells, in the type and format of the ``cells`` that they replace."""
        if new.dtype.kind not in "iuf":
            if pd.api.types.is_string_dtype(new.dtype) and _has_any_text(cells):
                return _in_type_of(cells, new)
            # Booleans and codes take the spelling of a cell that holds the same value.
            first = np.flatnonzero(~before.duplicated())
            found = pd.Index(before.iloc[first].astype(object)).get_indexer(new.astype(object))
            return cells.array.take(first[found])
        if self.separator is None:
            return _in_type_of(cells, new)
        # Only money and the cells that changed are written anew, since printing floats is slow.
        differs = (new.to_numpy() != before.to_numpy()) | ~matches(cells, r"[\d\s.,'eE+-]*")
        text = pc.cast(pa.array(new.to_numpy()[differs]), pa.large_string())
        if self.decimal_mark == ",":
            text = pc.replace_substring(text, ".", ",")
        old = pa.chunked_array(pa.array(cells.array)).combine_chunks().cast(pa.large_string())
        return pd.array(pc.replace_with_mask(old, pa.array(differs), text), dtype=STRING)

    def __repr__(self) -> str:
        return f"Table({self.path.name!r}, {len(self.cells):,} rows, columns {listing(self.names)})"


def marker(cell: object) -> str:
    """Reduce a cell to the form in which ``missing`` lists it: 999.0 is 999."""
    return fold(cell).removesuffix(".0")


def _has_any_text(cells: pd.Series) -> bool:
    if cells.dtype == object:  # From a workbook, where each cell has its own type.
        return any(isinstance(cell, str) for cell in cells)
    return pd.api.types.is_string_dtype(cells.dtype)


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def _typed_text(cells: pd.Series) -> pd.Series:
    """Give the cells as text. A workbook's numeric cells need no parsing, and become "0"."""
    typed = cells.mask(cells.map(_is_number), "0") if cells.dtype == object else cells
    return typed.astype(STRING).fillna("")


def _from_typed_cells(cells: pd.Series) -> pd.Series:
    if cells.dtype == object:
        held = pd.api.types.infer_dtype(cells)
        if held in ("date", "datetime"):
            return pd.to_datetime(cells)
        if held in ("integer", "floating", "mixed-integer-float", "empty"):
            return whole_if_possible(cells.astype(float))
        return cells.astype("boolean" if held == "boolean" else STRING)
    column = pa.chunked_array(pa.array(cells.array))
    if pa.types.is_nested(column.type):
        raise ValueError(f"Column {cells.name!r} holds {column.type}. Leave it out with `ignore`.")
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    nullable = {pa.bool_(): pd.BooleanDtype()}
    values = column.to_pandas(date_as_object=False, types_mapper=nullable.get)
    values = values.set_axis(cells.index).rename(cells.name)
    return whole_if_possible(values) if pa.types.is_integer(column.type) else values


def _in_type_of(cells: pd.Series, new: pd.Series) -> Any:
    """Keep a Parquet column's own type, where the new values fit it."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        with suppress(pa.ArrowException):
            return pd.arrays.ArrowExtensionArray(pa.array(new).cast(cells.dtype.pyarrow_dtype))
    return new.array
