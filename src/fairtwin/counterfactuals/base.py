"""What the four ways of building a twin share: checks, groups and the frame that comes back."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import (
    COPY_ON_WRITE,
    as_frame,
    as_list,
    require_choice,
    require_columns,
    to_backend,
)
from fairtwin._core.dummies import find_mirrors
from fairtwin._core.groups import Groups
from fairtwin._core.kinds import Column, replace_rows
from fairtwin._core.types import Frame, Names, Reference, Vector


class TwinMethod(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Base of the transformers that move people into the reference group.

    A method supplies ``_fit`` and ``_move``. Both get the frame and each row's group number,
    which is 0 for the reference group.

    Attributes
    ----------
    groups_ : Groups
        The groups seen in ``fit``.
    mirrors_ : dict
        Other columns that hold the group again, such as ``sex_F`` beside ``sex_M``, with the value
        that each has in the reference group. They change with the sensitive columns.
    variables_ : list
        The columns that may change, apart from the sensitive ones, in the order in which they do.
    columns_ : dict
        A description of each column that is read, apart from the sensitive ones.
    """

    sensitive: Names
    reference: Reference
    outcome: Any
    variables_: list[Hashable]
    columns_: dict[Hashable, Column]

    def fit(self, X: Frame, y: Vector | None = None) -> Self:
        """Learn how the groups differ.

        Parameters
        ----------
        X : DataFrame
            People of every group, from pandas or polars.
        y : ignored
            Twins never depend on the outcome.
        """
        frame = as_frame(X)
        if set(as_list(self.outcome)) & set(as_list(self.sensitive)):
            raise ValueError(f"{self.outcome!r} cannot be both the outcome and sensitive.")
        self.groups_, groups = Groups.with_reference(frame, self.sensitive, self.reference)
        others = frame.drop(columns=as_list(self.outcome), errors="ignore")
        self.mirrors_ = find_mirrors(others, self.groups_.reference, groups)
        self.variables_, self.columns_ = [], {}
        self._fit(frame, groups)
        self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        self.n_features_in_ = frame.shape[1]
        return self

    def transform(self, X: Frame) -> pd.DataFrame:
        """Replace each person outside the reference group by their twin.

        Parameters
        ----------
        X : DataFrame
            Any people, seen in ``fit`` or new.

        Returns
        -------
        pandas.DataFrame
            The same index and columns. Rows of the reference group are unchanged.
        """
        check_is_fitted(self, "n_features_in_")
        frame = as_frame(X)
        require_columns(frame, self.needed_columns())
        groups = self.groups_.encode(frame)
        rows = np.flatnonzero(groups)
        twins = frame.copy(deep=not COPY_ON_WRITE)
        if len(rows):
            changes = self._move(
                frame if len(rows) == len(frame) else frame.take(rows), groups[rows]
            )
            for name, value in (self.groups_.reference | self.mirrors_).items():
                if name in frame:
                    changes[name] = np.full(len(rows), value, dtype=object)
            for name, new in changes.items():
                twins[name] = replace_rows(frame[name], rows, new)
        if getattr(self, "_sklearn_output_config", {}).get("transform") == "polars":
            return to_backend(twins, "polars")
        return twins

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose ``"pandas"``, the default, or ``"polars"`` for what ``transform`` returns.

        Columns keep their own names and order. scikit-learn's version would name them by position.
        """
        require_choice("transform", transform, [None, "default", "pandas", "polars"])
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # The name that clone copies.
        return self

    def moves(self, X: Frame) -> pd.Series:
        """Tell which rows of ``X`` are outside the reference group, and so get a twin."""
        check_is_fitted(self, "n_features_in_")
        frame = as_frame(X)
        return pd.Series(self.groups_.encode(frame) > 0, index=frame.index, name="moves")

    def refit(self, X: Frame) -> Self:
        """Return a copy fitted to a resample of the training rows, as a bootstrap needs."""
        return clone(self).fit(X)

    def needed_columns(self) -> list[Hashable]:
        """List the columns without which no row can be moved, apart from the sensitive ones."""
        return self.variables_

    def _fit(self, frame: pd.DataFrame, groups: np.ndarray) -> None:
        raise NotImplementedError

    def _move(self, frame: pd.DataFrame, groups: np.ndarray) -> dict[Hashable, Any]:
        """Return the twins' values of each column in ``variables_``."""
        raise NotImplementedError
