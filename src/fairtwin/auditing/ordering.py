"""Number rows by what they hold, so that no result depends on their order in a file."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from fairtwin._core.draws import row_keys
from fairtwin._core.spelling import fold


def number_rows(frame: pd.DataFrame, last: list[Hashable], others: Iterable[pd.Series]) -> pd.Index:
    """Give the rows the numbers 0, 1, ... in an order that looks random.

    It is set by the features, whatever their spelling or order. Ties go by the columns ``last``,
    and then by as many of the ``others`` as it takes, such as an identifier.
    """
    keys = [_keys(frame, sorted(frame.columns.drop(last), key=fold)), _keys(frame, last)]
    together, others = keys[0] + keys[1], iter(others)
    while not pd.Index(together).is_unique and (values := next(others, None)) is not None:
        keys.append(_keys(values.to_frame(0), [0]))
        together = row_keys([together >> np.uint64(11)]) + keys[-1]
    return pd.Index(np.argsort(np.lexsort(keys[::-1])))


def _keys(frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    return row_keys([np.zeros(len(frame)), *(_plain(frame[name]) for name in names)])


def _plain(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=float, na_value=np.nan)
    try:
        codes, labels = values.factorize()
    except (TypeError, NotImplementedError):  # Cells that hold lists.
        codes, labels = values.astype(str).factorize()
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    if numbers.notna().all():  # One format stores an identifier as text, another as a number.
        return np.r_[np.nan, numbers.to_numpy(dtype=float)][codes + 1]
    folded = row_keys([np.array(["", *map(fold, labels)], dtype=object)])
    return (folded >> np.uint64(11))[codes + 1]
