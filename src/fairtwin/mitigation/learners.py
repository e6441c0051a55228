"""Fit the estimator that an intervention wraps, on the user's own class labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairtwin._core.model_inputs import library
from fairtwin._core.models import Scorer
from fairtwin._core.types import Label, Matrix, Vector


@dataclass(eq=False, repr=False)
class Learner(BaseEstimator):
    """An adapter that takes a boolean outcome, and trains an estimator on the original labels.

    So the estimator's settings, such as ``class_weight``, work just as they do without the
    intervention. XGBoost takes only 0 and 1, and gets the labels' positions in sorted order.

    Parameters
    ----------
    estimator : classifier
        Any estimator, pipeline or search.
    labels : list or None
        The negative label, then the positive one. With ``None``, the outcome is an amount.
    """

    estimator: BaseEstimator
    labels: list[Label] | None

    def fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Fit a clone, given whether each row's outcome is the positive one."""
        require_trainable(self.estimator)
        labels, params = self._training_labels(y), self._fit_params(sample_weight)
        with config_context(enable_metadata_routing=False):  # So that the weights reach their step.
            self.estimator_ = clone(self.estimator).fit(X, labels, **params)
        return self

    def cross_validated_scores(
        self, X: Matrix, y: Vector, sample_weight: Vector | None, folds: BaseCrossValidator
    ) -> np.ndarray:
        """Score each row with a clone that was fitted on the other folds."""
        labels, params = self._training_labels(y), self._fit_params(sample_weight)
        scorer = self.scorer(margins=True)
        with config_context(enable_metadata_routing=False):
            predictions = cross_val_predict(
                self.estimator, X, labels, cv=folds, method=scorer.method, params=params
            )
        return scorer.read(predictions)

    def scorer(self, *, margins: bool = False) -> Scorer:
        """Return the function that scores the positive label."""
        return Scorer(self.estimator_, self._training_labels([True])[0], margins=margins)

    def predict(self, X: Matrix) -> np.ndarray:
        """Return 1 where the estimator predicts the positive label, and otherwise 0."""
        return 1 * (np.ravel(self.estimator_.predict(X)) == self._training_labels([True])[0])

    def _fit_params(self, weights: Vector | None) -> dict[str, Vector]:
        return {} if weights is None else {_weight_parameter(self.estimator): weights}

    def _training_labels(self, positive: Vector) -> np.ndarray:
        """Return the labels on which the estimator is trained."""
        if self.labels is None:
            return np.asarray(positive)
        labels = np.array(self.labels)
        if library(_innermost(self.estimator)) == "xgboost":
            labels = labels.argsort()
        return labels[np.asarray(positive, dtype=np.intp)]


def require_trainable(estimator: object) -> None:
    """Raise unless ``estimator`` can be refitted."""
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            "This intervention works by retraining, so it cannot change a FrozenEstimator. "
            "Pass the estimator itself, or use a post-processor such as GroupThresholds."
        )
    if not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be a scikit-learn classifier, not {estimator!r}.")


def _weight_parameter(estimator: BaseEstimator) -> str:
    """Name the argument of ``fit`` that weights the rows, through pipelines and searches."""
    require_trainable(estimator)
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if hasattr(estimator, "estimator") and hasattr(estimator, "cv"):
        return _weight_parameter(estimator.estimator)
    raise ValueError(
        f"{type(estimator).__name__}.fit takes no sample_weight, and this intervention works "
        "by weighting rows. Choose an estimator that does, such as LogisticRegression."
    )


def _innermost(estimator: BaseEstimator) -> BaseEstimator:
    """Find the model at the end of any pipelines and searches."""
    inner = (
        estimator[-1] if isinstance(estimator, Pipeline) else getattr(estimator, "estimator", None)
    )
    return estimator if inner is None else _innermost(inner)
