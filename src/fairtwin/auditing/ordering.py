"""Number rows by what they hold, so that no result depends on their order in a file."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from fairtwin._core.draws import row_keys
from fairtwin._core.spelling import fold


def number_rows(
    frame: pd.DataFrame, last: list[Hashable], other_cells: Callable[[np.ndarray], pd.DataFrame]
) -> pd.Index:
    """Give the rows the numbers 0, 1, ... in an order that looks random.

    It is set by the features, whatever their spelling or order. Ties go by the columns ``last``,
    and then by ``other_cells`` of the tied positions, such as an identifier.
    """
    names = sorted(frame.columns.drop(last), key=fold)
    keys = [_keys(frame, part) for part in (last, names)]
    tied = np.flatnonzero(pd.Series(keys[0] + keys[1]).duplicated(keep=False))
    rest = np.zeros(len(frame), dtype=np.uint64)
    for _, cells in other_cells(tied).items() if len(tied) else ():
        rest[tied] += row_keys([cells.astype(str)])
    return pd.Index(np.argsort(np.lexsort([rest, *keys])))


def _keys(frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    return row_keys([np.zeros(len(frame)), *(_plain(frame[name]) for name in names)])


def _plain(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=float, na_value=np.nan)
    try:
        codes, labels = values.factorize()
    except (TypeError, NotImplementedError):  # Cells that hold lists.
        codes, labels = values.astype(str).factorize()
    folded = row_keys([np.array(["", *map(fold, labels)], dtype=object)])
    return (folded >> np.uint64(11))[codes + 1]
