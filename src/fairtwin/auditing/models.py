"""A user's model, asked for the score of the positive outcome."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.spelling import nearest_spelling
from fairtwin.classifiers import predict_scores


@dataclass(frozen=True)
class Scorer:
    """Call a user's model the way that it expects, and explain in one line when it fails.

    Attributes
    ----------
    model : estimator or callable
        The model.
    positive : value
        The outcome whose score is wanted.
    columns : dict
        The columns to hand over, each with the name by which the model knows it.
    convert : callable, optional
        What turns a pandas frame into the kind of table that the model takes.
    """

    model: Any
    positive: Any
    columns: dict[Hashable, Hashable]
    convert: Callable[[pd.DataFrame], Any] | None = None

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        """Score each row."""
        return predict_scores(self._answer, frame)

    def _answer(self, frame: pd.DataFrame) -> Any:
        rows = frame[list(self.columns)].rename(columns=self.columns)
        model = self.model
        predict = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
        try:
            answer = predict(self.convert(rows) if self.convert else rows)
        except Exception as error:
            raise ValueError(
                f"The model failed on the columns {listing(rows.columns, 12)}: "
                f"{type(error).__name__}: {error}"
            ) from error
        classes = [plain(label) for label in getattr(model, "classes_", [])]
        if not classes:
            return answer
        wanted = nearest_spelling(self.positive, classes)
        if wanted not in classes and set(classes) == {0, 1}:
            wanted = 1
        if len(classes) != 2 or wanted not in classes:
            raise ValueError(
                f"The model predicts {listing(classes)}, but the audit needs two classes, one of "
                f"them {self.positive!r}. Wrap it in a function that returns that score."
            )
        answer = np.asarray(answer)
        return answer[:, classes.index(wanted)] if answer.ndim == 2 else answer == wanted


def model_columns(model: Any) -> list[Hashable] | None:
    """List the columns that a model was fitted on, if it knows their names."""
    if isinstance(model, type) or not (
        callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    ):
        raise ValueError(
            f"`model` must be a fitted estimator or a function, not {model!r:.60}. For a column "
            "of scores, set `scores`."
        )
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else list(names)
