"""The base of the post-processors, which supplies scores that are not overfitted."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from fairtwin._core.checks import as_list
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_scores
from fairtwin.mitigation.base import Intervention
from fairtwin.mitigation.people import People

_FOLDS = 5
#: A model overfits if its AUC or R² is this much higher on training rows than on held-out ones.
_OVERFITTED = 0.01


class PostProcessor(Intervention):
    """Base of the interventions that adjust the scores of ``estimator``.

    A ``FrozenEstimator`` is used as it is, so give ``fit`` rows that it was not trained on.
    With ``"precomputed"``, ``X`` is the scores. Any other estimator is cloned and fitted. If it
    overfits, as a forest does, its AUC is higher on its training rows than on held-out ones. Its
    training scores would then mislead, so the rule is learnt from five-fold cross-validated scores.

    Attributes
    ----------
    estimator_ : estimator or "precomputed"
        The model whose scores are adjusted.
    cross_fitted_ : bool
        Whether the rule was learnt from held-out folds.
    """

    def _training_scores(self, people: People) -> np.ndarray:
        """Fit the estimator if it needs it, and return the scores to learn the rule from."""
        self.estimator_, self.cross_fitted_ = self.estimator, False
        if isinstance(self.estimator, FrozenEstimator) or self.estimator == "precomputed":
            return self._base_scores(people)
        y, amounts = people.y, self._predicts_amounts()
        self._train(people.X, y, people.weights)
        in_sample = self._base_scores(people)
        if (len(y) if amounts else np.bincount(y).min()) < _FOLDS:
            return in_sample
        folds = (KFold if amounts else StratifiedKFold)(_FOLDS, shuffle=True, random_state=0)
        held_out = self._model.cross_validated_scores(people.X, y, people.weights, folds)
        skill = r2_score if amounts else roc_auc_score
        self.cross_fitted_ = bool(skill(y, in_sample) - skill(y, held_out) > _OVERFITTED)
        return held_out if self.cross_fitted_ else in_sample

    def _base_scorer(self) -> Scorer | None:
        """Return the estimator as a function of the rows. Precomputed scores have none."""
        if isinstance(self.estimator_, FrozenEstimator):
            positive = None if self._predicts_amounts() else self._labels()[1]
            return Scorer(self.estimator_.estimator, positive, margins=True)
        return None if isinstance(self.estimator_, str) else self._model.scorer(margins=True)

    def _base_scores(self, people: People) -> np.ndarray:
        """Return the estimator's scores, before any adjustment."""
        if scorer := self._base_scorer():
            return scorer(people.X)
        X = people.X if self.sensitive is None else people.without(as_list(self.sensitive))
        return as_scores(X, "X")

    def _require_probabilities(self, scores: np.ndarray) -> np.ndarray:
        if scores.min() < 0 or scores.max() > 1:
            raise ValueError(
                f"{type(self).__name__} needs probabilities, but the scores run from "
                f"{scores.min():g} to {scores.max():g}. Wrap the estimator in "
                "CalibratedClassifierCV, or use GroupThresholds, which takes any score."
            )
        return scores

    def _by_group(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, index=self.groups_, name=name)
