"""What all interventions share: reading the inputs, and turning scores into decisions."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import as_frame, plain, require_columns
from fairtwin._core.draws import uniform
from fairtwin._core.groups import Groups
from fairtwin._core.outcomes import as_binary, as_scores, as_weights
from fairtwin._core.storage import Storable
from fairtwin._core.types import Estimator, Features, Label, Matrix, Names, Vector
from fairtwin._core.vectors import as_column
from fairtwin.mitigation.learners import Learner
from fairtwin.mitigation.people import People, sensitive_columns


class UnreachableToleranceError(ValueError):
    """The problem is infeasible: no rule of this intervention's form meets the tolerance."""


@dataclass(eq=False, repr=False, kw_only=True)
class Intervention(Storable, ClassifierMixin, BaseEstimator):
    """Base of the binary classifiers that narrow a gap between groups.

    Parameters
    ----------
    sensitive : str or list of str, optional
        The columns of ``X`` that hold the group. They are read where a call has no
        ``sensitive_features``, which metadata routing delivers without further set-up.
    pos_label : label, optional
        The positive outcome. It is needed unless the labels are booleans, 0 and 1, or -1 and 1.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    groups_ : Index
        The groups seen in ``fit``.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    __metadata_request__predict: ClassVar = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}
    __metadata_request__score: ClassVar = {"sensitive_features": True}

    # The first two become parameters only in the interventions that declare them again.
    estimator: Estimator = field(init=False)
    random_state: int = field(init=False)
    sensitive: Names = None
    pos_label: Label = None

    #: Whether a decision depends on the person's group.
    _reads_groups = True
    #: Whether ``fit`` can use weights.
    _takes_weights = True
    #: Whether a score is the probability with which a positive decision is drawn.
    _draws_decisions = False
    #: Otherwise, the score above which a decision is positive.
    _cutoff = 0.5
    #: Columns of ``X`` that need not be there to predict.
    _unread: tuple[Hashable, ...] = field(default=(), init=False)

    def fit(
        self,
        X: Matrix,
        y: Vector | None = None,
        *,
        sensitive_features: Features | None = None,
        sample_weight: Vector | None = None,
    ) -> Self:
        """Learn a rule that narrows the gap between the groups.

        Parameters
        ----------
        X : DataFrame or array
            The features.
        y : array-like
            The outcome, with two labels. ``TwinRegressor`` takes an amount, and ``ScoreRepair``
            takes either. ``FeatureRepair`` needs it only to train an estimator.
        sensitive_features : column, table or dict of columns, optional
            Each row's group. Several columns give their intersections.
        sample_weight : array-like, optional
            The rows' weights. An intervention that cannot use them raises an error.
        """
        people = self._start(X, y, sensitive_features, sample_weight)
        self._fit(people)
        return self._finish(people)

    def predict(self, X: Matrix, *, sensitive_features: Features | None = None) -> np.ndarray:
        """Predict each row's class, or its amount. The result does not depend on the batch."""
        people = self._read(X, sensitive_features)
        scores = self._scores(people)
        if self._predicts_amounts():
            return scores
        positive = self._draw(people, scores) if self._draws_decisions else scores > self._cutoff
        return self.classes_[(positive == bool(self._positive)).astype(np.intp)]

    @available_if(lambda self: not self._predicts_amounts())
    def predict_proba(self, X: Matrix, *, sensitive_features: Features | None = None) -> np.ndarray:
        """Score each row, with one column for each of ``classes_``.

        A method that yields only decisions returns the probability of making each one.
        """
        scores = self._scores(self._read(X, sensitive_features))
        return np.column_stack([1 - scores, scores] if self._positive else [scores, 1 - scores])

    def score(
        self,
        X: Matrix,
        y: Vector,
        sample_weight: Vector | None = None,
        *,
        sensitive_features: Features | None = None,
    ) -> float:
        """Return the accuracy of the decisions, or the R² of the amounts."""
        People.read(X, y=y, sample_weight=sample_weight)
        decisions = self.predict(X, sensitive_features=sensitive_features)
        measure = r2_score if self._predicts_amounts() else accuracy_score
        return float(measure(y, decisions, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if self._predicts_amounts():
            tags.estimator_type, tags.classifier_tags = "regressor", None
            tags.regressor_tags = RegressorTags()
        return tags

    def _predicts_amounts(self) -> bool:
        return False

    def _fit(self, people: People) -> None:
        raise NotImplementedError

    def _scores(self, people: People) -> np.ndarray:
        """Return each row's score for the positive label."""
        raise NotImplementedError

    def _learner(self) -> Learner:
        """Wrap ``estimator``, so that it can be fitted to a boolean outcome."""
        return Learner(self.estimator, None if self._predicts_amounts() else self._labels())

    def _labels(self) -> list[Label]:
        """List the negative label, then the positive one."""
        return self.classes_[[1 - self._positive, self._positive]].tolist()

    def _train(self, X: Matrix, y: np.ndarray, weights: np.ndarray | None) -> None:
        """Fit the wrapped estimator, and keep it as ``estimator_``."""
        self._model = self._learner().fit(X, y, weights)
        self.estimator_ = self._model.estimator_

    def _draw(self, people: People, probabilities: np.ndarray) -> np.ndarray:
        """Draw a Bernoulli variable for each person, which is the same in any batch."""
        drawn = probabilities >= 1
        rows = np.flatnonzero((probabilities > 0) & ~drawn)
        drawn[rows] = (
            uniform(people.keys(rows), self.random_state, "decision") < probabilities[rows]
        )
        return drawn

    def _start(
        self, X: Matrix, y: Vector, sensitive_features: Features, sample_weight: Vector | None
    ) -> People:
        """Forget any earlier fit, and read the training rows, their groups and their outcomes."""
        for name in ("n_features_in_", "feature_names_in_", "_unread", "classes_"):
            self.__dict__.pop(name, None)
        people = People.read(
            X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        if sample_weight is not None and not self._takes_weights:
            raise ValueError(
                f"{type(self).__name__} cannot use sample_weight. Fit it on rows drawn in "
                "proportion to their weights, or use Reweighing or GroupThresholds, which can."
            )
        groups, people.groups = Groups.learn(self._sensitive_features(people, sensitive_features))
        self.groups_ = groups.index
        people.weights = as_weights(sample_weight)
        if not (totals := np.bincount(people.groups, people.weights)).all():
            raise ValueError(f"The group {plain(self.groups_[totals.argmin()])!r} has no weight.")
        self._read_outcome(people, y)
        return people

    def _read_outcome(self, people: People, y: Vector) -> None:
        """Set ``people.y``, ``classes_`` and the position of the positive label among them."""
        if self._predicts_amounts():
            people.y = as_scores(y, "y")
            return
        column = as_column(y, "y")
        people.y = as_binary(column, "y", self.pos_label)
        labels = np.asarray(column.iloc[[people.y.argmin(), people.y.argmax()]].infer_objects())
        if labels[0] == labels[1]:
            raise ValueError(
                f"Column {column.name!r} holds only one label, {plain(labels[0])!r}. Use rows with "
                "both outcomes."
            )
        self.classes_, self._positive = np.sort(labels), int(labels[1] > labels[0])

    def _finish(self, people: People) -> Self:
        """Record the features, which marks the estimator as fitted."""
        if isinstance(people.X, pd.DataFrame):
            self.feature_names_in_ = people.X.columns.to_numpy(dtype=object)
        self.n_features_in_ = people.n_features
        return self

    def _read(self, X: Matrix, sensitive_features: Features) -> People:
        """Read new rows, with their columns in the order of ``fit``."""
        check_is_fitted(self)
        people = People.read(X, sensitive_features=sensitive_features)
        if hasattr(self, "feature_names_in_"):
            table, names = as_frame(people.X), self.feature_names_in_
            require_columns(table, [name for name in names if name not in self._unread])
            people.X = table[[name for name in names if name in table.columns]]
        elif (width := people.n_features) != self.n_features_in_:
            raise ValueError(f"X has {width} column(s), but had {self.n_features_in_} in fit.")
        elif isinstance(people.X, pd.DataFrame):
            people.X = people.X.to_numpy()
        if self._reads_groups:
            given = self._sensitive_features(people, sensitive_features)
            people.groups = Groups(self.groups_).find(given)
        return people

    def _sensitive_features(self, people: People, sensitive_features: Features) -> Any:
        if sensitive_features is not None:
            return sensitive_features
        if self.sensitive is None:
            raise ValueError(
                f"{type(self).__name__} needs each row's group. Pass sensitive_features=, or name "
                "its column of X with the parameter sensitive=, which also serves scorers and "
                "other callers that pass X alone."
            )
        return sensitive_columns(people.X, self.sensitive)

    def _outcome_counts(self, people: People, outcomes: tuple[int, ...] = ()) -> np.ndarray:
        """Count each group's negatives and positives. Each must have the ``outcomes``."""
        counts = people.totals(people.weights)
        for outcome in outcomes:
            if not counts[:, outcome].all():
                raise ValueError(
                    f"The group {plain(self.groups_[counts[:, outcome].argmin()])!r} has no row "
                    f"with the outcome {self._labels()[outcome]!r}, which {type(self).__name__} "
                    "needs here. Fit on more rows, or merge the group with another."
                )
        return counts


class Preprocessor(TransformerMixin, Intervention):
    """Base of the interventions whose new features can also feed a later step of a pipeline."""

    __metadata_request__transform: ClassVar = {"sensitive_features": True}

    def transform(self, X: Matrix, *, sensitive_features: Features | None = None) -> Any:
        """Return the new features: a pandas frame for a table, and an array for an array."""
        return self._transform(self._read(X, sensitive_features))

    def fit_transform(
        self,
        X: Matrix,
        y: Vector | None = None,
        *,
        sensitive_features: Features | None = None,
        sample_weight: Vector | None = None,
    ) -> Any:
        """Fit, then transform the same rows."""
        self.fit(X, y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        return self.transform(X, sensitive_features=sensitive_features)

    def _transform(self, people: People) -> Any:
        raise NotImplementedError


def require_between(name: str, value: Any, low: float, high: float = np.inf) -> None:
    """Raise unless a setting is a finite number from ``low`` to ``high``."""
    if not (isinstance(value, Real) and low <= float(value) <= high and np.isfinite(float(value))):
        span = f"from {low:g} to {high:g}" if np.isfinite(high) else f"of at least {low:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}.")


def warn_if_constant(selected: float, remedy: str) -> None:
    """Warn of a rule that is fair only because it gives everyone the same decision."""
    if selected in (0, 1):
        warnings.warn(
            f"The fitted rule gives every training row the same decision. {remedy}", stacklevel=4
        )
