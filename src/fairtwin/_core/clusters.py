"""Clusters: rows that were sampled together, such as one person's years or one household."""

from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import require_aligned, require_columns
from fairtwin._core.draws import row_keys
from fairtwin._core.types import Vector
from fairtwin._core.vectors import as_column, factorize

#: A group with fewer independent people, or clusters, gets no interval.
FEWEST_CLUSTERS = 5


def column_or_values(frame: pd.DataFrame, given: Any, name: str) -> Vector | None:
    """Read the argument ``name``, which is a column's name, a value for each row, or ``None``."""
    if given is None:
        return None
    if not pd.api.types.is_list_like(given):
        require_columns(frame, [given])
        return frame[given]
    require_aligned(X=frame, **{name: given})
    return given


def cluster_keys(clusters: Vector) -> np.ndarray:
    """Hash each row's cluster, so that its key depends on no other row. None may be missing."""
    codes, labels = factorize(as_column(clusters, "clusters"))
    # As text, since identifiers can have more digits than a float holds.
    return row_keys([np.array([str(label) for label in labels], dtype=object)])[codes]


def as_codes(keys: np.ndarray) -> np.ndarray:
    """Code the distinct keys from 0 in sorted order, whatever the order of the rows."""
    return np.unique(keys, return_inverse=True)[1]


def codes_by_content(clusters: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Code the clusters by the hashes of their ``rows``, so that renaming them changes nothing."""
    codes = as_codes(clusters)
    contents = np.zeros(codes.max() + 1, dtype=np.uint64)
    np.add.at(contents, codes, rows)
    return np.argsort(np.argsort(contents, kind="stable"))[codes]
