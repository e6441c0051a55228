"""Weight the rows so that group and outcome are independent (Kamiran and Calders, 2012)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import Intervention, require_between
from fairtwin.mitigation.people import People


@dataclass(eq=False, repr=False)
class Reweighing(Intervention):
    """Train with weights that give every group the same base rate (Kamiran and Calders, 2012).

    A row of group s with outcome y weighs ``(P(s) P(y) / P(s, y)) ** strength``, scaled to
    average one. This equalises the weighted base rates, which narrows the gap in decisions but does
    not bound it. Predictions need the group only if it is one of the model's features.

    Parameters
    ----------
    estimator : classifier
        The model to train. It, or the last step of a pipeline, must accept ``sample_weight``.
    strength : float
        0 leaves the rows alone, 1 is the paper's weighting, and more goes beyond it.
    sensitive, pos_label : optional
        See :class:`Intervention`.

    Attributes
    ----------
    weights_ : DataFrame
        The weight of each group (rows) and outcome (columns).
    estimator_ : classifier
        The fitted model.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = pd.DataFrame({"s": [0, 0, 0, 1, 1, 1]}), [0, 0, 1, 0, 1, 1]
    >>> Reweighing(LogisticRegression(), sensitive="s").fit(X, y).weights_
          0     1
    s
    0  0.75  1.50
    1  1.50  0.75
    """

    estimator: Estimator
    _: KW_ONLY
    strength: float = 1.0

    _reads_groups = False

    def _fit(self, people: People) -> None:
        require_between("strength", self.strength, 0)
        shares = self._outcome_counts(people, (0, 1)) / people.frequencies.sum()
        weights = (np.outer(shares.sum(axis=1), shares.sum(axis=0)) / shares) ** self.strength
        weights /= (weights * shares).sum()
        self.weights_ = pd.DataFrame(
            weights if self._positive else weights[:, ::-1], self.groups_, self.classes_
        )
        self._train(people.X, people.y, people.frequencies * weights[people.groups, people.y * 1])

    def _scores(self, people: People) -> np.ndarray:
        return self._model.scorer()(people.X)
