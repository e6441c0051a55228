"""Hide the group, and optionally its proxies, from the model."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import Intervention, require_between
from fairtwin.mitigation.people import People


@dataclass(eq=False, repr=False)
class Unawareness(Intervention):
    """Train without the sensitive attribute, and without its closest proxies if asked.

    The attribute is recognised by its values, so copies and one-hot codings of it are dropped too.
    Predictions do not need the group. The remaining features may still reveal it together.

    Parameters
    ----------
    estimator : classifier
        The model to train. It must not ask for a dropped column by name.
    tolerance : float
        Columns whose association with the group is at least this are dropped. At 1, those are
        the columns that the group determines completely.
    sensitive, pos_label : optional
        See :class:`Intervention`.

    Attributes
    ----------
    associations_ : Series
        Each column's correlation ratio with the group: the square root of the share of its variance
        between groups. For a number and two groups, this is the absolute correlation.
    dropped_ : list
        The columns that the model does not see.
    estimator_ : classifier
        The fitted model.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pd.DataFrame({"sex": list("FFMM"), "male": [0, 0, 1, 1], "hours": [30, 45, 35, 50]})
    >>> Unawareness(LogisticRegression(), sensitive="sex").fit(X, [0, 1, 0, 1]).dropped_
    ['sex', 'male']
    """

    estimator: Estimator
    _: KW_ONLY
    tolerance: float = 1.0

    _reads_groups = False

    def _fit(self, people: People) -> None:
        require_between("tolerance", self.tolerance, 0, 1)
        self.associations_ = people.associations()
        self.dropped_ = self.associations_.index[self.associations_ >= self.tolerance].tolist()
        if len(self.dropped_) == len(self.associations_):
            raise ValueError(
                f"tolerance={self.tolerance:g} drops every column: the weakest association with "
                f"the group is {self.associations_.min():.3g}. Raise it, or add other features."
            )
        self._unread = tuple(self.dropped_)
        self._train(people.without(self.dropped_), people.y, people.weights)

    def _scores(self, people: People) -> np.ndarray:
        return self._model.scorer()(people.without(self.dropped_))
