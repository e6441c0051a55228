"""The rows handed to an intervention: their features, groups, outcomes and weights."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from fairtwin._core.checks import as_frame, as_list, require_columns
from fairtwin._core.draws import make_unique, row_keys
from fairtwin._core.types import Matrix, Names
from fairtwin._core.vectors import check_rows


@dataclass(eq=False, repr=False)
class People:
    """The validated rows of one call to ``fit`` or ``predict``.

    Attributes
    ----------
    X : DataFrame, array or sparse matrix
        The features, as a wrapped estimator should get them.
    index : Index or None
        The rows' index labels, if ``X`` came from pandas.
    groups : ndarray
        Each row's group number. Not set where the method does not read it.
    y : ndarray
        Whether each row's outcome is the positive one, or else its amount. Set only in ``fit``.
    weights : ndarray or None
        The rows' weights in ``fit``.
    """

    X: Any
    index: pd.Index | None
    groups: np.ndarray = field(init=False)
    y: np.ndarray = field(init=False)
    weights: np.ndarray | None = None

    @classmethod
    def read(cls, X: Any, **others: Any) -> Self:
        """Read the features, and check that the ``others`` have one entry for each row."""
        if sparse.issparse(X):
            check_rows(X=range(X.shape[0]), **others)
            return cls(X.tocsr(), None)
        check_rows(X=X, **others)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        if nw.dependencies.is_into_dataframe(X):
            return cls(as_frame(X), index)
        return cls(X if isinstance(X, pd.Series) else np.asarray(X), index)

    @property
    def n_features(self) -> int:
        """The number of columns. A vector of scores is one column."""
        return self.X.shape[1] if self.X.ndim > 1 else 1

    @property
    def frequencies(self) -> np.ndarray:
        """The weights, or ones if there are none."""
        return np.ones(len(self.groups)) if self.weights is None else self.weights

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The features as a table. An array's columns are named by position."""
        return _table(self.X)

    @cached_property
    def members(self) -> dict[int, np.ndarray]:
        """The positions of the rows of each group that is present."""
        present = np.flatnonzero(np.bincount(self.groups))
        return {group: np.flatnonzero(self.groups == group) for group in present.tolist()}

    def totals(self, values: np.ndarray | None) -> np.ndarray:
        """Sum ``values``, or count the rows, by group (rows) and binary outcome (columns)."""
        n_groups = self.groups.max() + 1
        return np.bincount(2 * self.groups + self.y, values, 2 * n_groups).reshape(n_groups, 2)

    def keys(self, rows: Any = slice(None)) -> np.ndarray:
        """Hash rows, to seed each person's draws. Duplicates are told apart by their order."""
        X = self.X
        table = _table(X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows])
        labels = [] if self.index is None else [self.index[rows]]
        return make_unique(row_keys([*labels, *(column for _, column in table.items())]))

    def without(self, hidden: list[Hashable], frame: pd.DataFrame | None = None) -> Any:
        """Leave columns out of the features, or out of ``frame``. Arrays stay arrays."""
        kept = (self.frame if frame is None else frame).drop(columns=hidden, errors="ignore")
        return kept if isinstance(self.X, pd.DataFrame) else kept.to_numpy()

    def associations(self) -> pd.Series:
        """Measure from 0 to 1 how well the group predicts each column.

        This is the correlation ratio: the square root of the share of variance between groups. For
        two groups it is the absolute correlation. Categories count as their dummy columns.
        """
        sizes, weights = np.bincount(self.groups, self.frequencies), self.frequencies
        shares = {}
        for name, column in self.frame.items():
            if column.dtype.kind in "biuf":
                values = column.to_numpy(dtype=float, na_value=np.nan)
                known = np.isfinite(values)
                # Subtracting one of the values first leaves a constant column at exactly zero.
                values = np.where(known, values - values[known.argmax()], 0)
                values -= known * (weights @ values) / (weights @ known or 1)
                between = (np.bincount(self.groups, weights * values) ** 2 / sizes).sum()
                total = weights @ values**2
            else:
                codes, _ = column.factorize(use_na_sentinel=False)
                counts = np.bincount(codes * len(sizes) + self.groups, weights)
                pooled = (np.bincount(codes, weights) ** 2).sum() / sizes.sum()
                between = (counts**2 / np.resize(sizes, len(counts))).sum() - pooled
                total = sizes.sum() - pooled
            shares[name] = between / total if total > 0 else 0.0
        return pd.Series(shares, dtype=float, name="association").clip(0, 1).round(9) ** 0.5

    def group_columns(self) -> list[Hashable]:
        """Name the columns that the group determines: the sensitive attribute in any coding."""
        associations = self.associations()
        return associations.index[associations == 1].tolist()


def sensitive_columns(X: Matrix, sensitive: Names) -> Any:
    """Take the columns named by ``sensitive`` from a table, or by position from an array."""
    frame = _table(X)
    require_columns(frame, as_list(sensitive))
    return frame[as_list(sensitive)]


def _table(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X, copy=False).infer_objects()
