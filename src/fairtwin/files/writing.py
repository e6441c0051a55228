"""Write files whole or not at all, and tables as CSV, TSV, Excel or Parquet."""

import codecs
import csv
import io
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from os import PathLike
from pathlib import Path
from secrets import token_hex
from threading import current_thread, main_thread
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairtwin._core.spelling import STRING
from fairtwin.files.cells import MISSING, matches
from fairtwin.files.table import Table

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_ROWS = 1_048_575  # Below the header.
_EXCEL_CHARACTERS = 32_767
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d .,]*([eE][+-]?\d+)?%?\Z)")

Cell = TypeVar("Cell")


def write_table(table: Table, path: str | PathLike[str]) -> None:
    """Write ``table`` in the format that the name of ``path`` gives.

    A text file that is written as text keeps its separator, decimal mark and cells. Text from a
    file of another kind that a spreadsheet would run as a formula gets a leading apostrophe
    in a text file. In a workbook, text is always stored as text.
    """
    path = require_writable(path, inputs=[table.path], rows=len(table.cells))
    with atomic_write(path) as draft:
        match path.suffix.lower():
            case ".xlsx":
                _write_workbook(table, draft)
            case ".parquet":
                _write_parquet(table, draft)
            case ".tsv":
                _write_text(table, draft, "\t")
            case _:
                _write_text(table, draft, ";" if table.separator == ";" else ",")


def require_writable(
    path: str | PathLike[str],
    suffixes: Iterable[str] | None = None,
    inputs: Iterable[Path | None] = (),
    rows: int = 0,
) -> Path:
    """Check, before any long work, that ``path`` can be written, and return it as a ``Path``.

    Parameters
    ----------
    path : path
        The file to write.
    suffixes : iterable of str, optional
        The endings that its name may have. By default, those that :func:`write_table` takes.
    inputs : iterable of Path
        Files that must not be overwritten.
    rows : int
        The number of rows to be written, which a workbook limits.
    """
    path, suffixes = Path(path), list(suffixes or _TABLE_SUFFIXES)
    for source in filter(None, inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is an input, and is never overwritten. Choose another name.")
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file in it.")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path.name} must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to write {path.name} in. Create it.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"You have no permission to write {path}. Choose another place.")
    if path.suffix.lower() == ".xlsx" and rows > EXCEL_ROWS:
        raise ValueError(f"A workbook holds {EXCEL_ROWS:,} rows, not {rows:,}. Write .csv instead.")
    return path


@contextmanager
def atomic_write(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write, which replaces ``path`` only if the block succeeds.

    No draft is left behind by an error, by Ctrl-C or by a request to terminate (SIGTERM).

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     with atomic_write(Path(folder, "note.txt")) as draft:
    ...         _ = draft.write_text("whole")
    ...     [path.name for path in Path(folder).iterdir()]
    ['note.txt']
    """
    target = Path(path).resolve()
    draft = target.with_name(f".fairtwin-{token_hex(6)}{Path(path).suffix}")
    # SIGTERM becomes SystemExit, so that the draft is removed, unless the program handles it.
    ours = current_thread() is main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)  # A private file stays private.
        yield draft
        draft.replace(target)
    except OSError as error:  # A full disk names no file, or only the draft.
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def escape_formula(value: Cell) -> Cell | str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    Signed numbers, and values that are not text, stay as they are.

    Examples
    --------
    >>> [escape_formula(value) for value in ["=1+1", "-1.5", "-x", 3]]
    ["'=1+1", '-1.5', "'-x", 3]
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_text(table: Table, path: Path, separator: str) -> None:
    header = table.header if table.separator else map(escape_formula, table.header)
    columns = [_as_text(cells, table) for _, cells in table.cells.items()]
    body = pa.table(columns, names=[str(position) for position in table.cells])
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(header)
    # Arrow quotes either no text or all of it, so quotes are used only if some cell needs them.
    awkward = f'["\r\n{separator}]'
    quoted = any(pc.any(pc.match_substring_regex(each, awkward)).as_py() for each in columns)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8 * table.marked + line.getvalue().encode())
        pyarrow.csv.write_csv(body, file, options)


def _as_text(cells: pd.Series, table: Table) -> Any:
    if cells.dtype.kind in "iuf":
        text = pc.cast(pa.array(cells), pa.string())
        return pc.replace_substring(text, ".", ",") if table.decimal == "," else text
    text = pa.array(cells.astype(STRING).array)
    if table.separator is not None:
        return text
    distinct = pc.unique(text)
    escaped = pa.array(map(escape_formula, distinct.to_pylist()), pa.large_string())
    return escaped.take(pc.index_in(text, distinct))


def _typed(cells: pd.Series, table: Table) -> Any:
    """Give a column a type. Text stays text if a number would lose a digit or a leading zero."""
    if table.separator is None or not pd.api.types.is_string_dtype(cells.dtype):
        try:
            return pa.array(cells)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # A workbook's column of mixed types.
            return pa.array(cells.astype(STRING).array)
    filled = cells.where(cells != "")
    numbers = filled.str.replace(",", ".") if table.decimal == "," else filled
    numbers = numbers.mask(numbers.str.strip().str.lower().isin(MISSING))
    known = numbers.dropna()
    if len(known) and matches(known, r"0|-?[1-9]\d{0,14}").all():
        return pc.cast(pa.array(numbers.array), pa.int64())
    floats = r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]\d+)?"
    if len(known) and matches(known, floats).all():
        long = known[known.str.len() > 15].unique()
        if all(
            Decimal(text) in (Decimal(repr(float(text))), Decimal(f"{float(text):.17g}"))
            for text in long
        ):
            return pc.cast(pa.array(numbers.array), pa.float64())
    return pa.array(filled.array)


def _write_parquet(table: Table, path: Path) -> None:
    from pyarrow import parquet

    columns = [_typed(cells, table) for _, cells in table.cells.items()]
    written = pa.table(columns, names=table.header if table.schema else table.names)
    if table.schema and written.schema.types == table.schema.types:
        written = written.replace_schema_metadata(table.schema.metadata)  # Such as pandas' index.
    parquet.write_table(written, path)


def _write_workbook(table: Table, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def storable(value: Any, name: str) -> Any:
        if value is None or value != value:
            return None
        if isinstance(value, int | float) and abs(value) < 1e15:
            return value
        if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
            return value
        text = str(value)
        if ILLEGAL_CHARACTERS_RE.search(text) or len(text) > _EXCEL_CHARACTERS:
            raise ValueError(
                f"A workbook cannot hold {text[:40]!r}, in column {name!r}: it is too long or has "
                "a control character. Write .csv or .parquet instead."
            )
        return text

    def cell(value: Any) -> Any:
        long = isinstance(value, float) and float(f"{value:.16g}") != value
        if not (long or isinstance(value, str)):
            return value
        # Left to itself, openpyxl takes "=1+1" for a formula, and drops a float's last digit.
        typed = WriteOnlyCell(sheet, str(value))
        typed.data_type = "s" if isinstance(value, str) else "n"
        return typed

    columns = []
    for name, (_, cells) in zip(table.header, table.cells.items(), strict=True):
        values = cells.tolist() if cells.dtype == object else _typed(cells, table).to_pylist()
        columns.append([storable(value, name) for value in [name, *values]])
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    for row in zip(*columns, strict=True):
        sheet.append([cell(value) for value in row])
    book.save(path)
