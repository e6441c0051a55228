"""Constrained training as a sequence of weighted fits (Agarwal et al., 2018)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fairtwin._core.checks import require_count
from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import (
    Intervention,
    UnreachableToleranceError,
    require_between,
    warn_if_constant,
)
from fairtwin.mitigation.constraints import Constraint
from fairtwin.mitigation.learners import require_trainable
from fairtwin.mitigation.people import People

#: The iteration stops just short of its optimum, so the gap may exceed the tolerance by this much.
_OVERSHOOT = 0.002


@dataclass(eq=False, repr=False)
class Reductions(Intervention):
    """Train any classifier under a fairness constraint (Agarwal et al., 2018).

    fairlearn's ``ExponentiatedGradient`` refits the estimator some tens of times, with weights that
    penalise the gap, and returns a randomised mixture of the fits. Here the tolerance is a gap
    between groups, not a distance from their mean, and is checked after fitting. A person always
    draws the same fit. ``predict_proba`` gives the probability of each decision.

    The constraint holds on the training rows. A model that memorises them, such as a forest of
    full depth, meets equalised odds there without becoming any fairer: limit its capacity.

    Parameters
    ----------
    estimator : classifier
        The model to train. It, or the last step of a pipeline, must accept ``sample_weight``.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates to equalise.
    tolerance : float
        The largest expected gap allowed between two groups, to within 0.002.
    max_iter : int
        The maximum number of exponentiated-gradient iterations.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        With a person's index label and values, this seeds their random draw.

    Attributes
    ----------
    estimators_, weights_ : list and ndarray
        The fitted models in the mixture, and their probabilities.
    gap_ : float
        The expected gap on the training rows.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 0, 1, 1]
    >>> model = Reductions(DecisionTreeClassifier(random_state=0), tolerance=0.1)
    >>> round(model.fit(X, y, sensitive_features=list("aaabbb")).gap_, 2)
    0.1
    """

    estimator: Estimator
    constraint: str = "demographic_parity"
    tolerance: float = 0.01
    _: KW_ONLY
    max_iter: int = 50
    random_state: int = 0

    _reads_groups = False
    _takes_weights = False
    _draws_decisions = True

    def _fit(self, people: People) -> None:
        from fairlearn import reductions  # Slow to import, and needed only here.

        require_between("tolerance", self.tolerance, 0, 1)
        require_count("max_iter", self.max_iter)
        require_trainable(self.estimator)
        constraint = Constraint(self.constraint)
        counts = self._outcome_counts(people, constraint.outcomes)
        sizes = constraint.totals(counts.T)
        # fairlearn bounds each group's distance from the overall rate. Of two groups, the smaller
        # lies at the gap times the larger one's share; of more, two may lie on opposite sides.
        bound_per_gap = (
            (sizes.max(axis=1) / sizes.sum(axis=1)).min() if len(self.groups_) == 2 else 0.5
        )
        moment = {
            "demographic_parity": reductions.DemographicParity,
            "equal_opportunity": reductions.TruePositiveRateParity,
            "equalized_odds": reductions.EqualizedOdds,
        }[self.constraint]
        solver = reductions.ExponentiatedGradient(
            self._learner(),
            moment(difference_bound=self.tolerance * bound_per_gap),
            max_iter=self.max_iter,
        )
        solver.fit(people.X, people.y * 1, sensitive_features=people.groups)
        weights = solver.weights_[solver.weights_ > 1e-9]
        self._voters = solver.predictors_[weights.index].tolist()
        self.estimators_ = [getattr(voter, "estimator_", voter) for voter in self._voters]
        self.weights_ = weights.to_numpy() / weights.sum()
        probabilities = self._scores(people)
        self.gap_ = constraint.gap(people.totals(probabilities), counts)
        if self.gap_ > self.tolerance + _OVERSHOOT:
            raise UnreachableToleranceError(
                f"The smallest gap reached is {self.gap_:.4g}, above tolerance={self.tolerance:g}. "
                "Raise the tolerance or max_iter, or use a more flexible estimator."
            )
        warn_if_constant(
            probabilities.mean(), "Raise the tolerance, or use a more flexible estimator."
        )

    def _scores(self, people: People) -> np.ndarray:
        votes = [model.predict(people.X) for model in self._voters]
        return np.round(self.weights_ @ np.array(votes), 12)
