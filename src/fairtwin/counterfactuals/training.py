"""The training rows that a fitted twin method keeps, so that it can be refitted."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import COPY_ON_WRITE
from fairtwin._core.clusters import cluster_keys, column_or_values
from fairtwin._core.draws import row_keys


@dataclass(eq=False, repr=False)
class TrainingSet:
    """The arguments of ``fit``, and the refits that have been made from them.

    A saved or deep-copied method keeps only the columns that it reads, a hash of the index, and no
    refits.

    Attributes
    ----------
    frame : pandas.DataFrame
        The rows.
    groups, weights, clusters : ndarray or None
        Each row's group number, its weight, and a hash of its cluster.
    cluster_column : hashable or None
        The column that held the clusters, if one did.
    read : list
        The columns that a refit needs.
    refits : dict
        The bootstrap and placebo fits. They are made on first use, and shared by all analyses.
    """

    frame: pd.DataFrame
    groups: np.ndarray
    weights: np.ndarray | None
    clusters: np.ndarray | None = None
    cluster_column: Hashable = None
    read: list[Hashable] = field(default_factory=list)
    refits: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, frame: pd.DataFrame, groups: np.ndarray, weights: np.ndarray | None, clusters: Any
    ) -> Self:
        """Copy the rows and weights, which the caller may change later, and read the clusters."""
        weights = None if weights is None else weights.copy()
        training = cls(frame.copy(deep=not COPY_ON_WRITE), groups, weights)
        if (labels := column_or_values(frame, clusters, "clusters")) is not None:
            training.clusters, name = cluster_keys(labels), getattr(labels, "name", None)
            if name in frame and np.array_equal(frame[name], np.asarray(labels)):
                training.cluster_column = name
        return training

    @cached_property
    def index_keys(self) -> np.ndarray:
        """A hash of each row's index label."""
        return row_keys([self.frame.index])

    def __getstate__(self) -> dict[str, Any]:
        columns = [_pack(self.frame[name]) for name in self.read]
        return vars(self) | {"frame": columns, "index_keys": self.index_keys, "refits": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns = dict(zip(state["read"], map(_unpack, state["frame"]), strict=True))
        vars(self).update(state, frame=pd.DataFrame(columns))


def _pack(column: pd.Series) -> list:
    """Convert a column to numpy arrays and lists, since skops cannot save pandas types."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return [column.to_numpy()]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [column.cat.codes.to_numpy(), column.cat.categories.tolist(), column.cat.ordered]
    codes, labels = column.factorize()
    return [codes, labels.tolist(), None]


def _unpack(packed: list) -> Any:
    if len(packed) == 1:
        return packed[0]
    codes, labels, ordered = packed
    if ordered is None:
        return pd.array(labels).take(codes, allow_fill=True)
    return pd.Categorical.from_codes(codes, labels, ordered)
