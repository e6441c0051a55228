"""Judge everyone as their twin in the reference group (Plečko and Meinshausen, 2020)."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from fairtwin._core.checks import as_frame, as_list
from fairtwin._core.draws import make_unique, row_keys
from fairtwin._core.types import Estimator, Features, Label, Names
from fairtwin.counterfactuals import TwinMethod
from fairtwin.mitigation.base import Intervention, require_between
from fairtwin.mitigation.learners import require_trainable
from fairtwin.mitigation.people import People, sensitive_columns

_TWINS_AT_ONCE = 100_000


@dataclass(eq=False, repr=False)
class TwinClassifier(Intervention):
    """Train on twins and predict for twins, so that a person and their twin score alike.

    If the graph is right and covers every feature that the group affects, this is
    counterfactually fair, and gives demographic parity as a consequence. Resolving variables of
    ``method`` keep their values, and with them their part of the gap. The labels are not changed:
    the model learns the outcome that people with a given twin really had, whatever their group.

    Where a column has ties or labels, a person has many possible twins. Her score is their mean
    score, which depends on her values alone. It differs from the score of any one twin, but is
    unbiased for it. Parity then holds for mean scores, and only roughly for decisions.

    Parameters
    ----------
    estimator : classifier
        The model to train. It does not see the sensitive columns.
    method : SequentialTransport or FairAdapt
        How twins are built, with the graph, the sensitive columns and any resolving variables.
        It is cloned and fitted. ``X`` must be a table that holds its sensitive columns.
    strength : float
        The weight of the model of twins, in an average with an ordinary unaware model.
    n_draws : int
        The number of twins over which a person's score is averaged.
    pos_label : optional
        See :class:`Intervention`.

    Attributes
    ----------
    method_ : TwinMethod
        The fitted method.
    estimator_ : classifier
        The model of twins.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairtwin import CausalGraph, SequentialTransport
    >>> group, talent = np.arange(400) % 2, np.random.default_rng(0).normal(size=400)
    >>> X = pd.DataFrame({"group": group, "test": talent + 2 * group})
    >>> graph = CausalGraph([("group", "test")])
    >>> method = SequentialTransport(graph=graph, sensitive="group", reference=1)
    >>> model = TwinClassifier(LogisticRegression(), method).fit(X, talent > 0)
    >>> model.predict(pd.DataFrame({"group": [0, 1], "test": [1.0, 1.0]}))
    array([ True, False])
    """

    estimator: Estimator
    method: TwinMethod
    _: KW_ONLY
    strength: float = 1.0
    n_draws: int = 32
    sensitive: Names = field(default=None, init=False)

    _reads_groups = False

    def _sensitive_features(self, people: People, sensitive_features: Features) -> Any:
        if not isinstance(self.method, TwinMethod):
            raise TypeError(
                f"method must build twins, as SequentialTransport does, but is {self.method!r}."
            )
        return sensitive_columns(as_frame(people.X), self.method.sensitive)

    def _fit(self, people: People) -> None:
        require_between("strength", self.strength, 0, 1)
        require_trainable(self.estimator)
        self.method_ = clone(self.method).fit(people.X, sample_weight=people.weights)
        outcome = as_list(self.method.outcome)
        self._unread = tuple(outcome)
        self._hidden = [*as_list(self.method.sensitive), *people.group_columns(), *outcome]
        # Each row is trained on as one twin, drawn by its values and outcome and not by its index.
        frame = as_frame(people.X)
        keys = make_unique(row_keys([people.y, *(frame[name] for name in self.method_.columns_)]))
        twins = self.method_.transform(frame.set_axis(keys)).set_axis(frame.index)
        self._train(people.without(self._hidden, twins), people.y, people.weights)
        if self.strength < 1:
            features = people.without(self._hidden)
            self._ordinary = self._learner().fit(features, people.y, people.weights)

    def _mean_scores(self, people: People) -> np.ndarray:
        """Score the reference group as it is, and everyone else by the mean over their twins."""
        frame, score = as_frame(people.X), self._model.scorer()
        moves, scores = self.method_.moves(frame).to_numpy(), np.empty(len(frame))
        if not moves.all():
            scores[~moves] = score(people.without(self._hidden, frame[~moves]))
        moved, step = np.flatnonzero(moves), 1 + _TWINS_AT_ONCE // max(self.n_draws, 1)
        for start in range(0, len(moved), step):
            rows = moved[start : start + step]
            twins = self.method_.sample(frame.take(rows), self.n_draws)
            drawn = score(people.without(self._hidden, twins))
            scores[rows] = drawn.reshape(len(rows), -1).mean(axis=1)
        return scores

    def _scores(self, people: People) -> np.ndarray:
        scores = self._mean_scores(people)
        if self.strength == 1:
            return scores
        ordinary = self._ordinary.scorer()(people.without(self._hidden))
        return self.strength * scores + (1 - self.strength) * ordinary


@dataclass(eq=False, repr=False)
class TwinRegressor(TwinClassifier):
    """The counterpart of :class:`TwinClassifier` for a regressor of an amount, such as pay.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> from fairtwin import SequentialTransport
    >>> group, talent = np.arange(400) % 2, np.random.default_rng(0).normal(size=200).repeat(2)
    >>> X = pd.DataFrame({"group": group, "test": talent + 2 * group})
    >>> method = SequentialTransport(graph=[("group", "test")], sensitive="group", reference=1)
    >>> model = TwinRegressor(LinearRegression(), method).fit(X, 50 + 10 * talent)
    >>> model.predict(pd.DataFrame({"group": [0, 1], "test": [1.0, 1.0]})).round()
    array([60., 40.])
    """

    pos_label: Label = field(default=None, init=False)

    def _predicts_amounts(self) -> bool:
        return True
