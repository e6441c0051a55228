"""Names for the kinds of argument that recur throughout the library."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from narwhals.typing import IntoDataFrame, IntoSeries

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


#: A table with named columns, from pandas or polars.
Frame: TypeAlias = pd.DataFrame | IntoDataFrame
#: One value for each row.
Vector: TypeAlias = np.ndarray | pd.Series | IntoSeries | Sequence[Any]
#: A table, or an array with one column for each feature.
Matrix: TypeAlias = Frame | np.ndarray
#: One column's name, or several.
Names: TypeAlias = Hashable | Sequence[Hashable]
#: A value of a column of labels, such as a group or an outcome.
Label: TypeAlias = Hashable
#: Sensitive or control features: a column, a table or a dictionary of columns.
Features: TypeAlias = Vector | Frame | Mapping[Any, Vector]
#: A function of outcomes and predictions, or several under their names.
Metrics: TypeAlias = Callable[..., Any] | Mapping[Any, Callable[..., Any]]
#: A group: its label, or with several sensitive columns one label for each.
Reference: TypeAlias = Label | Sequence[Label] | Mapping[Any, Label]


class Predictor(Protocol):
    """A fitted estimator, pipeline or booster."""

    def predict(self, X: Any, /) -> Any:
        """Return one prediction for each row."""


#: A scikit-learn estimator, fitted or not. Post-processors also take ``"precomputed"``.
Estimator: TypeAlias = "BaseEstimator"
#: Whatever gives scores: a fitted estimator, or a function of a table.
Model: TypeAlias = Predictor | Callable[[Any], Vector]
