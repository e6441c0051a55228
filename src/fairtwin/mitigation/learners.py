"""Fit the estimator that an intervention wraps, and read its scores."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairtwin._core.checks import listing, plain, require_columns


def require_trainable(estimator: Any) -> None:
    """Raise unless ``estimator`` can be fitted afresh."""
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            "This intervention works by retraining, so it cannot change a FrozenEstimator. "
            "Pass the estimator itself, or use a post-processor such as GroupThresholds."
        )
    if not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be a scikit-learn classifier, not {estimator!r}.")


def weight_parameter(estimator: Any) -> str:
    """Name the argument of ``fit`` that weights the rows. In a pipeline it is the last step's."""
    require_trainable(estimator)
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight, and this intervention works "
            "by weighting rows. Choose an estimator that does, such as LogisticRegression."
        )
    return "sample_weight"


def unrouted() -> Any:
    """Switch metadata routing off, so that :func:`weight_parameter` reaches its step."""
    return config_context(enable_metadata_routing=False)


def scoring_method(estimator: Any) -> str:
    """Name the estimator's most informative method."""
    for method in ("predict_proba", "decision_function", "predict"):
        if hasattr(estimator, method):
            return method
    raise TypeError(
        f"estimator must be a scikit-learn estimator or 'precomputed', not {estimator!r}."
    )


def positive_scores(answer: Any, method: str, classes: Any, label: Any) -> np.ndarray:
    """Read the answer of ``method`` as scores that rise with the chance of ``label``."""
    answer = np.asarray(answer)
    if classes is not None:
        classes = list(classes)
        if len(classes) != 2 or label not in classes:
            raise ValueError(
                f"The estimator predicts {listing(classes)}, but y has two labels of which "
                f"{plain(label)!r} is the positive one. Code y as the estimator was trained."
            )
        if method == "predict":
            return (answer == label).astype(float)
        if method == "decision_function":
            return answer.astype(float) * (1 if classes.index(label) else -1)
    if answer.ndim == 2:
        answer = answer[:, -1 if classes is None else classes.index(label)]
    return answer.astype(float)


def scores_of(estimator: Any, X: Any, label: Any = 1, method: str | None = None) -> np.ndarray:
    """Score rows with a fitted estimator, which is handed only the columns that it knows."""
    if isinstance(X, pd.DataFrame) and hasattr(estimator, "feature_names_in_"):
        require_columns(X, estimator.feature_names_in_)
        X = X[list(estimator.feature_names_in_)]
    method = method or scoring_method(estimator)
    classes = getattr(estimator, "classes_", None)
    return positive_scores(getattr(estimator, method)(X), method, classes, label)


def chances_of(estimator: Any, X: Any) -> np.ndarray:
    """Return a classifier's probability of the label 1, or else its decisions."""
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    return scores_of(estimator, X, method=method)
