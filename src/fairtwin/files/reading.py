"""Find the table in a text file, a workbook, or a file whose columns have types."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fairtwin._core.checks import as_list, listing, require_choice, suggest
from fairtwin._core.spelling import STRING, fold, nearest_spelling
from fairtwin.files.cells import whole_if_possible
from fairtwin.files.table import Table, marker

#: The largest table that is read. Beyond it, sample the rows or use the library with Dask.
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".gz")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARROW = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
_PACKAGES = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_TYPED = _ARROW | _PACKAGES

_TOP = 100  # The header is sought in this many rows.
_SHEET = r"xl/worksheets/[^/]+\.xml"
_FORMULA_WITHOUT_VALUE = (
    rb'<c r="([A-Z]+)(\d+)"(?: s="\d+")?><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_TOTAL_WORDS = ("total", "totals", "subtotal", "sub-total", "grand total", "sum", "average", "mean")
_TOTALS = [
    spelling(word) + end
    for word in _TOTAL_WORDS
    for spelling in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":", " ")
]


def read_table(
    path: str | PathLike[str],
    *,
    expect: Iterable[Hashable] = (),
    encoding: str = "utf-8",
    sheet: str | None = None,
    decimal: str | None = None,
    missing: Iterable[object] = (),
) -> Table:
    r"""Read a file of people, skipping titles above the header and empty rows.

    Parameters
    ----------
    path : path
        A CSV or TSV file, which may be gzipped, or an Excel, OpenDocument, Parquet, Feather,
        Stata, SPSS or SAS file.
    expect : iterable of str
        Names of some columns, by which the header and the sheet are recognised.
    encoding : str
        The encoding of a text file.
    sheet : str, optional
        The sheet of a workbook. It is needed only if several have the expected columns.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only if the file leaves it in doubt.
    missing : iterable
        Further cells that mean "unknown" in any column, such as ``"?"``, ``"Exempt"`` or ``-999``.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "staff.csv")
    ...     _ = path.write_text("Staff in May\n\nsex;pay\nF;10,5\nM;11,25\n")
    ...     table = read_table(path)
    >>> table.read("pay")[0].to_dict()
    {4: 10.5, 5: 11.25}
    """
    path, expected = Path(path), {fold(name) for name in expect}
    require_choice("`decimal`", decimal, [".", ",", None])
    require_file(path)
    if not path.stat().st_size:
        raise ValueError(f"{path.name} is empty. Save or export it again.")
    if (suffix := path.suffix.lower()) in _TEXT:
        table = _trim(_read_text(path, expected, encoding))
    elif suffix in _WORKBOOKS:
        table = _trim(_read_workbook(path, expected, sheet))
    elif suffix in _TYPED:
        typed = _read_typed(path)
        columns = dict(enumerate(map(pd.arrays.ArrowExtensionArray, typed.columns)))
        cells = pd.DataFrame(columns, index=range(1, len(typed) + 1))
        table = Table(path, typed.column_names, cells, schema=typed.schema)
    else:
        raise ValueError(
            f"{path.name} is not a kind of file that fairtwin reads. Save it as .csv, .tsv, "
            ".xlsx or .parquet."
        )
    if table.cells.empty:
        raise ValueError(f"{path.name} has a header but no rows below it.")
    return replace(table, decimal=decimal, missing=frozenset(map(marker, as_list(missing))))


def require_file(path: Path) -> None:
    """Raise unless ``path`` is a file, suggesting a neighbour with a similar name."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name one file.")
    if not path.is_file():
        hint = suggest(path.name, [each.name for each in islice(path.parent.glob("*"), 1000)])
        raise ValueError(f"There is no file {path}." + (f" {hint}" if hint[-1] == "?" else ""))


def _read_text(path: Path, expected: set[str], encoding: str) -> Table:
    try:
        encoding = codecs.lookup(encoding).name
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
            lines = list(islice(file, _TOP))
        marked = encoding != "utf-8" or "".join(lines[:1]).startswith("\ufeff")
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        # Take the separator that reveals the most expected names, and then the most rows of one
        # width. Commas come last, so that they lose a tie to semicolons between decimal commas.
        ways = {
            each: list(csv.reader(lines, delimiter=each, skipinitialspace=True)) for each in "\t;|,"
        }
        separator, rows = max(
            ways.items(),
            key=lambda way: (_count_expected(way[1], expected), _usual_width(way[1])[1]),
        )
        top = _find_header(path, rows, expected)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        header = next(islice(reader, top, None))
        # Spaces after the separator are part of a name for pandas, and so for a user's model.
        spaced = next(csv.reader(lines[reader.line_num - 1 :], delimiter=separator))
        header = spaced if [name.lstrip(" ") for name in spaced] == header else header
        width = max(_usual_width(rows[top + 1 :] or [header])[0], _last_filled(header))
        _require_size(path, 0, width)
        cells = _parse(path, encoding, separator, width, reader.line_num)
    except (LookupError, UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        raise ValueError(
            f"{path.name} cannot be read as {encoding} text ({error}). Set `encoding`: Excel on "
            "Windows saves CSV as cp1252, and Unicode text as utf-16."
        ) from None
    _refuse_swallowed_rows(path, cells, separator)
    if any(_filled(cells[extra]).any() for extra in range(len(header), width)):
        raise ValueError(
            f"{path.name} has {width} fields in a row but {len(header)} in its header. "
            "Give every column a name."
        )
    return Table(path, [*header, *[""] * width][:width], cells, separator, marked=marked)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """Return the commonest number of fields in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and _last_filled(row))
    return widths.most_common(1)[0] if widths else (1, 0)


def _count_expected(rows: Sequence[Sequence[Any]], expected: set[str]) -> int:
    return max((len(expected.intersection(map(fold, row))) for row in rows), default=0)


def _last_filled(row: Sequence[Any]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if str(cell).strip()), default=0)


def _find_header(path: Path, rows: Sequence[Sequence[Any]], expected: set[str]) -> int:
    """Find the fullest row with the most expected names, or else the first well-filled row."""
    filled = [sum(bool(str(cell).strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError(f"{path.name} has no table in its first {_TOP} rows.")
    if _count_expected(rows, expected):
        return max(
            range(len(rows)), key=lambda at: (_count_expected([rows[at]], expected), filled[at])
        )
    return next(at for at, count in enumerate(filled) if count > max(filled) / 2)


def _parse(path: Path, encoding: str, separator: str, width: int, skip: int) -> pd.DataFrame:
    """Read every cell below the header as text, and number the rows as a spreadsheet would."""
    blank: list[int] = []
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            uneven.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    names = [str(position) for position in range(width)]
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    batches, count = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, encoding=encoding, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema),
        ):
            batches.append(batch)
            count += batch.num_rows
            _require_size(path, count, width)
    except pa.ArrowInvalid as error:
        if uneven:
            raise ValueError(
                f"Row {uneven[0].number} of {path.name} has {uneven[0].actual_columns} field(s) "
                f"where the others have {width}: {uneven[0].text[:60]!r}. Delete it if it is a "
                f"note, or put quotes around any value that holds {separator!r}."
            ) from None
        if "UTF8" in str(error):
            raise
        if count or "straddl" in str(error):
            raise ValueError(
                f"{path.name} has a quote that is never closed, below row {skip + count}."
            ) from None
    cells = pa.Table.from_batches(batches, schema).to_pandas(types_mapper=lambda _: STRING)
    cells = cells.set_axis(range(width), axis=1)
    numbers = np.arange(skip + 1, skip + 1 + count + len(blank))
    return cells.set_axis(numbers[~np.isin(numbers, blank)])


def _refuse_swallowed_rows(path: Path, cells: pd.DataFrame, separator: str) -> None:
    """Raise for a stray quote, which merges the rows below it into one cell, yet is valid CSV."""
    for _, column in cells.items():
        spanning = column[column.str.contains("\n", regex=False)].str.rstrip("\r\n")
        inner = spanning.str.count(re.escape(separator))
        swallowed = (inner >= 4) & (inner == spanning.str.count("\n") * (cells.shape[1] - 1))
        if swallowed.any():
            raise ValueError(
                f"Row {swallowed.idxmax()} of {path.name} opens a quote that runs over the rows "
                "below. Close or remove it."
            )


def _read_workbook(path: Path, expected: set[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if sheet is not None:
            names = [str(nearest_spelling(sheet, names))]
            require_choice("`sheet`", names[0], book.sheet_names)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise ValueError(f"{path.name} cannot be read as a workbook ({error}).") from None
    for each in sheets.values():
        _require_size(path, each.height, each.width)
    rating = {
        name: (_count_expected(each.to_python(nrows=_TOP), expected), each.height > 1)
        for name, each in sheets.items()
    }
    best = [name for name in names if rating[name] == max(rating.values())]
    if len(best) > 1 and rating[best[0]][1]:
        raise ValueError(f"{path.name} has the sheets {listing(best)}. Set `sheet` to choose one.")
    rows = sheets[best[0]].to_python(skip_empty_area=False)
    _refuse_uncalculated(path, rows)
    top = _find_header(path, rows[:_TOP], expected)
    body = [[_from_workbook(cell) for cell in row] for row in rows[top + 1 :]]
    header = ["" if cell == "" else str(_from_workbook(cell)) for cell in rows[top]]
    numbers = range(top + 2, len(rows) + 1)
    return Table(path, header, pd.DataFrame(body, numbers, range(len(header)), dtype=object))


def _refuse_uncalculated(path: Path, rows: list[list[Any]]) -> None:
    """Catch formulas that a program saved without their values, which would read as empty."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    from openpyxl.utils import column_index_from_string

    with ZipFile(path) as book:
        sheets = [book.read(name) for name in book.namelist() if re.match(_SHEET, name)]
    for letters, number in (
        found for sheet in sheets for found in re.findall(_FORMULA_WITHOUT_VALUE, sheet)
    ):
        row, column = int(number) - 1, column_index_from_string(letters.decode()) - 1
        if row < len(rows) and rows[row][column : column + 1] == [""]:
            raise ValueError(
                f"Cell {letters.decode()}{row + 1} of {path.name} holds a formula without its "
                "value. Open the workbook in a spreadsheet program, and save it again."
            )


def _from_workbook(cell: Any) -> Any:
    """Convert a whole float to an integer, and an empty string to ``None``."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _read_typed(path: Path) -> pa.Table:
    """Read a Parquet, Feather, Stata, SPSS or SAS file, checking its size first."""
    import pyreadstat
    from pyarrow import dataset

    kind = _TYPED[path.suffix.lower()]
    try:
        if kind in _ARROW.values():
            source = dataset.dataset(path, format=kind.lower())
            _require_size(path, source.count_rows(), len(source.schema))
            return source.to_table()
        read = getattr(pyreadstat, f"read_{kind}")  # It reads declared missing codes as missing.
        about = read(path, metadataonly=True)[1]
        _require_size(path, about.number_rows or 0, about.number_columns)
        frame, about = read(path)
    except (pa.ArrowException, pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"{path.name} cannot be read as {kind} ({error}).") from None
    _require_size(path, *frame.shape)  # Some formats do not count their rows.
    labels = about.variable_value_labels
    columns = {name: _with_value_labels(frame[name], labels.get(name, {})) for name in frame}
    return pa.table(columns)


def _with_value_labels(values: pd.Series, labels: dict) -> pd.Series:
    """Replace codes by their value labels, unless only a few of the values have one."""
    values = whole_if_possible(values)
    words = {code: labels.get(code, str(code)) for code in values.dropna().unique() if labels}
    return values.map(words) if len(words.keys() & labels.keys()) > len(words) / 2 else values


def _require_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(
            f"{path.name} has more than {MAX_ROWS:,} rows, which is the limit. Use a random "
            "sample, or the library with Dask."
        )
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"{path.name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Save a copy "
            "with only those that you need."
        )


def _filled(cells: pd.Series) -> np.ndarray:
    return (cells.astype(STRING).fillna("").str.strip() != "").to_numpy()


def _trim(table: Table) -> Table:
    """Drop empty rows and empty unnamed columns, and refuse a row of totals."""
    path, header, cells = table.path, table.header, table.cells
    kept = [at for at, name in enumerate(header) if name.strip() or _filled(cells[at]).any()]
    cells = cells[kept].set_axis(range(len(kept)), axis=1)
    empty = cells
    for column in cells:
        empty = empty[~_filled(empty[column])]
    cells = cells.drop(index=empty.index) if len(empty) else cells
    for _, values in cells.select_dtypes(STRING).items() if len(cells) > 20 else ():
        totals = values[values.isin(_TOTALS)]
        # Among names or identifiers it may stand anywhere. Among labels, "total" could be one.
        is_last = totals.index.equals(cells.index[-1:])
        if is_last or (len(totals) and values.nunique() > len(values) / 2):
            raise ValueError(
                f"Row {totals.index[0]} of {path.name} says {totals.iloc[0]!r}, so it is not a "
                "person. Delete the rows of totals."
            )
    return replace(table, header=[header[at] for at in kept], cells=cells)
