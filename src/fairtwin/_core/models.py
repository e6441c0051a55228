"""The one way to ask a model for scores."""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from fairtwin._core.checks import as_frame, listing, plain, require_aligned, require_columns
from fairtwin._core.model_inputs import exog_names, find_columns, inputs_of, library, prepare
from fairtwin._core.outcomes import implied_threshold, require_threshold
from fairtwin._core.spelling import nearest_spelling
from fairtwin._core.types import Label, Matrix, Model, Vector

_METHODS = ("predict_proba", "decision_function", "predict")


class UnknownClassError(ValueError):
    """The model's classes do not say which of them is the positive outcome."""


class Scorer:
    """A fitted model as a function from rows to scores, which rise with the positive class.

    The model gets what it saw in training: its own columns, in its order, with its categories.
    A scorer is itself a model, so it can stand wherever a function can.

    Parameters
    ----------
    model : estimator, booster or function
        From scikit-learn, LightGBM, XGBoost or CatBoost, or any function of a table.
    pos_label : label, optional
        The class to score: by default, the second. A function gives the score that is meant.
        Any other model without classes cannot score the label 0, and ignores the others.
    margins : bool
        Whether a classifier without probabilities gives its decision function, not its decisions.
    features : list, optional
        The columns to hand over, in order, to an estimator that does not know their names.

    Attributes
    ----------
    method : str or None
        The method that is called; ``None`` for a function.
    classes : list
        The model's two classes, or none for a regressor or a function.
    names : list or None
        The columns that the model was fitted on, if it knows their names.
    width : int or None
        How many there were, if it knows.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> rows = pd.DataFrame({"x": [1, 2], "unread": ["a", "b"]})
    >>> model = DecisionTreeClassifier().fit(rows[["x"]], ["approved", "denied"])
    >>> Scorer(model, "approved")(rows)
    array([1., 0.])
    """

    def __init__(
        self, model: Model, pos_label: Label = None, *, margins: bool = False, features: Any = ()
    ) -> None:
        if getattr(model, "__name__", None) in _METHODS and hasattr(model, "__self__"):
            self.model, self.method = model.__self__, model.__name__  # type: ignore[union-attr]
        else:
            self.model, self.method = model, _scoring_method(model, margins)
        self.names, self.width = inputs_of(self.model)
        formula = hasattr(getattr(self.model, "model", None), "formula")  # It picks its columns.
        self._features = list(features) if self.method and not formula else []
        self.classes = _classes(self.model)
        if len(self.classes) not in (0, 2):
            raise ValueError(
                f"The model predicts {listing(self.classes)}, where two classes are needed. Wrap "
                "it in a function that returns the score of the outcome that matters."
            )
        self._set_positive(pos_label)

    def _set_positive(self, pos_label: Label) -> None:
        self._positive = int(bool(self.classes) or pos_label != 0)
        if self.classes and pos_label is not None:
            wanted = nearest_spelling(plain(pos_label), self.classes)
            if wanted not in self.classes:
                raise UnknownClassError(
                    f"The model predicts {listing(self.classes)}, and {plain(pos_label)!r} is "
                    "neither. Code the outcome as the model was trained."
                )
            self._positive = self.classes.index(wanted)

    @property
    def pos_label(self) -> Label:
        """The class that is scored, or ``None`` if the model has none."""
        return self.classes[self._positive] if self.classes else None

    def for_outcome(self, y: Vector, pos_label: Label, scores: Callable[[], Vector]) -> "Scorer":
        """Score the outcome ``pos_label`` of ``y``, which the model may know by another code.

        A model of 0 and 1 beside an outcome of 1 and 2, or of words, could mean either. Its second
        class is taken for ``pos_label`` only if its ``scores`` of the rows are clearly higher
        for that label. Otherwise this raises :class:`UnknownClassError`.
        """
        outcome = pd.Series(np.asarray(y))
        labels = [plain(label) for label in outcome.unique()]
        spelt = {nearest_spelling(label, self.classes) for label in labels}
        if not self.classes or spelt <= set(self.classes):
            other = copy(self)
            other._set_positive(pos_label)
            return other
        ranks = pd.Series(np.asarray(scores())).rank()
        positive = outcome == nearest_spelling(pos_label, labels)
        with np.errstate(invalid="ignore", divide="ignore"):
            # The rank-sum test, in standard errors.
            if ranks.corr(positive) * np.sqrt(len(ranks) - 1) > 3:
                return self
        raise UnknownClassError(
            f"The model predicts {listing(self.classes)}, but the outcome holds "
            f"{listing(sorted(labels, key=str))}. Which of the model's classes means "
            f"{plain(pos_label)!r}? Code the outcome as the model was trained."
        )

    def __call__(self, X: Matrix) -> np.ndarray:
        """Score each row of a table, an array or a sparse matrix."""
        return self.read(self._ask(X, self.method))

    def decisions(self, X: Matrix) -> np.ndarray | None:
        """Mark the rows to which the model's own ``predict`` gives the positive label.

        That follows any threshold that the model keeps. A regressor, a function, and a model whose
        ``predict`` gives probabilities have no decisions of their own, and give ``None``.
        """
        if not hasattr(self.model, "predict") or (self.method == "predict" and not self.classes):
            return None
        answer, classes = np.asarray(self._ask(X, "predict")), self.classes or [0, 1]
        codes, labels = pd.factorize(answer.ravel(), use_na_sentinel=False)
        meant = [nearest_spelling(label, classes) for label in labels[:3]]
        if answer.size != len(answer) or not set(meant) <= set(classes) or len(labels) > 2:
            return None
        return np.array([label == classes[self._positive] for label in meant], dtype=bool)[codes]

    def own_threshold(self, X: Matrix, scores: np.ndarray) -> float:
        """Give the threshold at which ``predict`` cuts these rows' scores, or else 0.5."""
        if (decisions := self.decisions(X)) is None:
            return 0.5
        untied = ~np.isclose(scores, 0.5)  # A tie goes to the first class, whichever is scored.
        found = implied_threshold(scores[untied], decisions[untied])
        return 0.5 if found is None else found

    def threshold(self, given: float | None, X: Matrix, scores: np.ndarray) -> float:
        """Check a threshold. The default of 0.5 must agree with the model's own decisions."""
        threshold = require_threshold(given, scores)
        if given is None:
            self.require_default_threshold(X, scores)
        return threshold

    def require_default_threshold(self, X: Matrix, scores: np.ndarray) -> None:
        """Raise if the model's own decisions on these rows are those of another threshold."""
        if self.own_threshold(X, scores) != 0.5:
            raise ValueError(
                "The model's own `predict` does not cut its scores at 0.5. Set `threshold` to the "
                "score above which a decision is positive."
            )

    def columns(self, available: Sequence[Hashable]) -> list[Hashable] | None:
        """List the model's columns under a table's names for them, if their names are known."""
        return find_columns(self.names or self._features, available) or None

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take the model's columns from a table, in the model's order."""
        if (columns := self.columns(list(frame.columns))) is not None:
            require_columns(frame, columns)
            frame = frame[columns]
        if self.width not in (None, frame.shape[1]):
            raise ValueError(
                f"The model was fitted on {self.width} columns without names, but the table has "
                f"{frame.shape[1]}. Wrap it in a function that picks them, in the same order."
            )
        return frame

    def labels(self, frame: pd.DataFrame) -> dict[Hashable, list[Label]]:
        """List the labels that the model knows, for each column of which it keeps a list."""
        return prepare(self.model, self.select(frame))[1]

    def read(self, answer: Vector) -> np.ndarray:
        """Turn what :attr:`method` returned into one score for each row."""
        scores = np.asarray(answer)
        if _are_two_probabilities(scores, self.model):
            scores = scores[:, self._positive]
        elif self.classes and self.method == "predict" and hasattr(self.model, "classes_"):
            scores = scores.ravel() == self.classes[self._positive]
        elif not self._positive and self.method:
            if not self.classes:
                raise UnknownClassError(
                    "The model keeps no classes, so it is not known whether it predicts the label "
                    "0. Wrap it in a function that returns the score of that label."
                )
            scores = -scores if self.method == "decision_function" else 1 - scores
        scores = scores[:, 0] if scores.shape[1:] == (1,) else scores
        if scores.ndim != 1 or scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
            raise ValueError(
                "The model must give one finite number for each row. Wrap it in a function that "
                "returns the score of the outcome that matters."
            )
        return scores.astype(float)

    def _ask(self, X: Any, method: str | None) -> Vector:
        """Call a method of the model on the rows, laid out as they were in training."""
        if not nw.dependencies.is_into_dataframe(X):
            return _call(self.model, method, X)
        frame = as_frame(X)
        rows, labels = prepare(self.model, self.select(frame))
        _refuse_other_spellings(rows, labels)
        if self.width is not None:
            rows.columns = self.names or range(self.width)
        answer = _call(self.model, method, rows)
        require_aligned(rows=frame, scores=answer)
        return answer


def with_permuted(frame: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """Give each row another row's values of some columns, to see whether a model reads them."""
    probe, donors = frame.copy(deep=False), np.roll(np.arange(len(frame)), len(frame) // 3)
    for name in names:
        probe[name] = frame[name].array.take(donors)
    return probe


def _call(model: Any, method: str | None, X: Any) -> Vector:
    if library(model) == "xgboost" and not hasattr(model, "fit"):
        from xgboost import DMatrix

        return model.predict(DMatrix(X, enable_categorical=True))
    if library(model) == "catboost" and _classes(model) and not hasattr(model, "predict_proba"):
        return model.predict(X, prediction_type="Probability")
    if "const" in (design := exog_names(model)) and isinstance(X, pd.DataFrame):
        X = X.assign(const=1.0)[design]
    return getattr(model, method or "__call__")(X)


def _are_two_probabilities(answer: np.ndarray, model: Model) -> bool:
    """Tell the probabilities of two classes from two outputs, of which either may be meant."""
    regressor = hasattr(model, "__sklearn_tags__") and is_regressor(model)
    return answer.shape[1:] == (2,) and not regressor and np.allclose(answer.sum(1), 1, atol=1e-3)


def _scoring_method(model: Model, margins: bool) -> str | None:
    """Name the most informative method of an estimator. A function has none."""
    if not isinstance(model, type):
        for method in _METHODS:
            if hasattr(model, method) and (margins or method != "decision_function"):
                return method
        if callable(model):
            return None
    raise TypeError(f"A model is a fitted estimator or a function, not {model!r:.60}.")


def _classes(model: Any) -> list[Label]:
    """List a model's classes. A booster keeps none, but its objective shows if they are 0 and 1."""
    if library(model) and not hasattr(model, "fit"):
        if library(model) == "lightgbm":
            objective = str(model.params.get("objective"))
        else:
            objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        return [0, 1] if objective in ("binary", "binary:logistic", "binary:hinge") else []
    classes: Iterable[Label] | None = getattr(model, "classes_", None)
    return [] if classes is None else [plain(label) for label in classes]


def _refuse_other_spellings(rows: pd.DataFrame, labels: dict[Hashable, list[Label]]) -> None:
    """Raise if a label is one that the model knows by another spelling, and so would ignore."""
    for name, known in labels.items():
        for label in set(rows[name].dropna().unique().tolist()).difference(known):
            if (meant := nearest_spelling(label, known)) != label:
                raise ValueError(
                    f"Column {name!r} holds {label!r}, which the model knows only as {meant!r}. "
                    "Spell it as the model was trained."
                )
