"""Input checks shared by the library. Each error names the column, the value and the remedy."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

#: Whether a shallow copy of a frame is safe to hand out, as it is from pandas 3 on.
COPY_ON_WRITE = not pd.__version__.startswith("2.")


def plain(value: Any) -> Any:
    """Turn a numpy scalar into the Python value that reads well in a message."""
    return value.item() if isinstance(value, np.generic) else value


def listing(values: Iterable[Any], most: int = 8) -> str:
    """List the first few ``values`` for a message."""
    names = [repr(plain(value)) for value in values]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggest(value: Any, choices: Iterable[Any]) -> str:
    """Name the choice nearest to a misspelt ``value``, or else list the choices.

    Examples
    --------
    >>> suggest("whte", ["Black", "White"])
    "Did you mean 'White'?"
    """
    choices = list(choices)
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    nearest = get_close_matches(str(value).casefold(), by_spelling, n=1)
    if nearest:
        return f"Did you mean {plain(by_spelling[nearest[0]])!r}?"
    return f"Choose from {listing(choices)}."


def require_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Raise unless the setting called ``name`` has one of its allowed values."""
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


def require_count(name: str, value: Any, least: int = 1) -> None:
    """Raise unless the setting called ``name`` is a whole number of at least ``least``."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def as_list(names: Any) -> list[Any]:
    """Read one column name, several or ``None`` as a list."""
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas or polars table as a pandas frame with distinct column names."""
    if not isinstance(data, pd.DataFrame):
        if not nw.dependencies.is_into_dataframe(data):
            raise TypeError(
                f"Expected a table with named columns, not {type(data).__name__}. "
                "Pass a pandas or polars DataFrame."
            )
        data = nw.from_native(data, eager_only=True).to_pandas()
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise ValueError(f"More than one column is called {listing(repeated)}. Rename them.")
    return data


def to_backend(frame: pd.DataFrame, backend: Any) -> Any:
    """Turn a pandas frame into the table of another library, such as ``"polars"``."""
    table = nw.from_native(frame.reset_index(drop=True)).to_arrow()
    return nw.from_arrow(table, backend=backend).to_native()


def require_columns(frame: pd.DataFrame, columns: Iterable[Hashable]) -> None:
    """Raise if ``frame`` lacks one of ``columns``."""
    for column in columns:
        if column not in frame.columns:
            raise ValueError(f"There is no column {column!r}. {suggest(column, frame.columns)}")


def require_complete(frame: pd.DataFrame, columns: Iterable[Hashable]) -> None:
    """Raise if one of ``columns`` is absent, or holds a missing or infinite value."""
    columns = list(columns)
    require_columns(frame, columns)
    for column in columns:
        require_known(frame[column])


def require_known(values: pd.Series) -> None:
    """Raise if a column holds a missing or infinite value."""
    bad, what = np.asarray(values.array.isna()), "missing"
    if not bad.any() and values.dtype.kind == "f":
        bad, what = np.isinf(values.to_numpy(dtype=float)), "infinite"
    if bad.any():
        raise ValueError(
            f"Column {values.name!r} has {bad.sum():,} {what} value(s), the first in row "
            f"{plain(values.index[bad.argmax()])!r}. Drop those rows or fill them in."
        )


def require_aligned(**inputs: Any) -> None:
    """Raise unless the inputs have one length, and those from pandas have one index.

    Inputs that are ``None`` are skipped. The keywords name the inputs in the message.
    """
    given = {name: value for name, value in inputs.items() if value is not None}
    lengths = {
        name: value.shape[0] if hasattr(value, "shape") else len(value)
        for name, value in given.items()
    }
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"The inputs need one entry for each row, but {found}.")
    labelled = [
        name for name, value in given.items() if isinstance(value, pd.Series | pd.DataFrame)
    ]
    for name in labelled[1:]:
        if not given[name].index.equals(given[labelled[0]].index):
            raise ValueError(
                f"The indexes of {labelled[0]} and {name} disagree, so their rows cannot be "
                f"paired. Align them with .loc, or pass .to_numpy() to pair by position."
            )
