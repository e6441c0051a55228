"""Read one value for each row from lists, numpy, pandas or polars.

Call :func:`check_rows` on the inputs as they were given, then convert each of them.
"""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin._core.checks import as_frame, require_aligned, require_known


def check_rows(**inputs: Any) -> None:
    """Raise unless the inputs describe the same rows, and at least one. ``None`` is skipped."""
    columns: dict[str, Any] = {}
    for name, values in inputs.items():
        if isinstance(values, Mapping):
            columns |= {f"{name}[{key!r}]": column for key, column in values.items()}
        elif values is not None:
            columns[name] = values
    for name, values in columns.items():
        _require_sequence(values, name)
    require_aligned(**columns)
    for name, values in columns.items():
        if len(values) == 0:
            raise ValueError(f"{name} is empty. A metric needs at least one row.")


def as_column(values: Any, name: str) -> pd.Series:
    """Read one value for each row. The result keeps its own name, or else is called ``name``."""
    _require_sequence(values, name)
    if nw.dependencies.is_into_dataframe(values) or getattr(values, "ndim", 1) > 1:
        columns = _columns(values, name)
        if len(columns) != 1:
            raise ValueError(f"{name} must be one column, but it has {len(columns)}. Choose one.")
        column = columns[0]
    elif isinstance(values, pd.Series):
        column = values
    elif nw.dependencies.is_into_series(values):
        column = nw.from_native(values, series_only=True).to_pandas()
    elif isinstance(values, np.ndarray) and values.dtype.kind == "U":
        column = _from_fixed_width(values)
    elif isinstance(values, np.ndarray | list) and isinstance(next(iter(values), None), str):
        # Strings are hashed as they are: converting them to pandas' text would double the cost.
        column = pd.Series(values, dtype=object, copy=False)
    else:
        column = pd.Series(values, copy=False)
    return column.rename(name) if column.name is None or column.name == "" else column


def as_array(values: Any, name: str) -> np.ndarray:
    """Read any input of a metric as an array with no missing value. It may have several columns."""
    if isinstance(values, list | tuple) and isinstance(values[0], list | tuple | np.ndarray):
        values = np.asarray(values)
    if getattr(values, "shape", ())[1:] not in ((), (1,)):
        table = np.asarray(values)
        for part in table.reshape(len(table), -1).T:
            require_known(pd.Series(part, name=name))
        return table
    column = as_column(values, name)
    require_known(column)
    return np.asarray(column.infer_objects() if column.dtype == object else column)


def as_columns(features: Any, stem: str) -> list[pd.Series]:
    """Read a column, a table or a dictionary of columns. Unnamed ones are ``stem_0`` and so on."""
    if isinstance(features, Mapping):
        columns = [as_column(values, stem).rename(key) for key, values in features.items()]
    else:
        _require_sequence(features, f"{stem}s")
        if isinstance(features, list | tuple) and isinstance(features[0], list | tuple):
            features = np.array(features, dtype=object)
        if nw.dependencies.is_into_dataframe(features) or getattr(features, "ndim", 1) > 1:
            columns = _columns(features, f"{stem}s")
        else:
            columns = [as_column(features, f"{stem}_0")]
    if not columns:
        raise ValueError(f"{stem}s has no columns. Pass at least one.")
    return [
        column.rename(f"{stem}_{position}") if column.name == f"{stem}s" else column
        for position, column in enumerate(columns)
    ]


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Number a column's values in order of appearance. A missing one is an error."""
    try:
        codes, found = column.factorize()
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} must hold one plain value for each row, such as a number or "
            f"a string ({error})."
        ) from None
    if (codes < 0).any() or column.dtype.kind == "f":
        require_known(column)
    return codes, found


def _require_sequence(values: Any, name: str) -> None:
    if isinstance(values, str | bytes | set | Mapping) or not hasattr(values, "__len__"):
        raise TypeError(
            f"{name} must hold one value for each row, not be a {type(values).__name__}. "
            "Pass the column itself, as a list, an array or a Series."
        )


def _from_fixed_width(text: np.ndarray) -> pd.Series:
    """Number numpy's strings by their bytes, without making a Python string for each row."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(text).view(np.uint8))]
    coded = pa.Array.from_buffers(pa.binary(text.itemsize), len(text), buffers).dictionary_encode()
    labels = np.frombuffer(b"".join(coded.dictionary.to_pylist()), dtype=text.dtype)
    return pd.Series(pd.Categorical.from_codes(coded.indices.to_numpy(), pd.Index(labels)))


def _columns(table: Any, name: str) -> list[pd.Series]:
    if nw.dependencies.is_into_dataframe(table):
        return [column for _, column in as_frame(table).items()]
    if table.ndim != 2:
        raise ValueError(f"{name} has {table.ndim} dimensions. Pass rows and columns only.")
    return [as_column(column, name) for column in np.asarray(table).T]
