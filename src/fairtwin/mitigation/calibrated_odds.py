"""Equalise error costs by withholding scores (Pleiss et al., 2017)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fairtwin._core.checks import plain
from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import UnreachableToleranceError, require_between
from fairtwin.mitigation.constraints import SLACK
from fairtwin.mitigation.people import People
from fairtwin.mitigation.postprocessor import PostProcessor


@dataclass(eq=False, repr=False)
class CalibratedOdds(PostProcessor):
    """Equalise a cost of errors while keeping calibrated scores calibrated (Pleiss et al., 2017).

    A group's cost is ``false_positive_cost`` times the mean score of its negatives, plus
    ``false_negative_cost`` times the mean of one minus the score of its positives. In each group
    whose cost is below the highest, a random share of scores is withheld: replaced by the group's
    base rate. That raises its cost to match. No group's cost falls.

    The costs concern scores: error rates of the decisions ``score > 0.5`` may still differ. If
    withholding every score in a group is not enough, the error gives the smallest reachable gap.

    Parameters
    ----------
    estimator : estimator, FrozenEstimator or "precomputed"
        The source of the probabilities, as for :class:`GroupThresholds`.
    false_positive_cost, false_negative_cost : float
        The weights of the two errors, which are scaled to sum to one. The default counts only false
        negatives, as equal opportunity does.
    tolerance : float
        The largest gap in cost allowed between two groups.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        With a person's index label and values, this fixes whether their score is withheld.

    Attributes
    ----------
    withheld_, base_rates_, costs_ : Series
        By group: the share of scores withheld, their replacement, and the cost beforehand.
    gap_ : float
        The expected gap in cost afterwards.

    Examples
    --------
    >>> scores, y, groups = [0.3, 0.7, 0.1, 0.9], [0, 1, 0, 1], list("aabb")
    >>> rule = CalibratedOdds("precomputed").fit(scores, y, sensitive_features=groups)
    >>> rule.withheld_.round(2).to_dict()
    {'a': 0.0, 'b': 0.5}
    """

    estimator: Estimator
    _: KW_ONLY
    false_positive_cost: float = 0.0
    false_negative_cost: float = 1.0
    tolerance: float = 0.0
    random_state: int = 0

    def _fit(self, people: People) -> None:
        require_between("tolerance", self.tolerance, 0, 1)
        require_between("false_positive_cost", self.false_positive_cost, 0)
        require_between("false_negative_cost", self.false_negative_cost, 0)
        weights = np.array([self.false_positive_cost, self.false_negative_cost], dtype=float)
        if not weights.any():
            raise ValueError("Both costs are 0. Make at least one of them positive.")
        weights /= weights.sum()
        counts = self._outcome_counts(people, tuple(np.flatnonzero(weights)))
        scores = self._require_probabilities(self._training_scores(people))
        errors = people.totals(people.frequencies * abs(people.y - scores))
        costs = errors / np.where(counts > 0, counts, 1) @ weights
        base_rates = counts[:, 1] / counts.sum(axis=1)
        trivial = np.column_stack([base_rates, 1 - base_rates]) @ weights

        # Each group can reach any cost between its own and that of always predicting its base rate.
        lowest, highest = np.minimum(costs, trivial), np.maximum(costs, trivial)
        if (smallest := lowest.max() - highest.min()) > self.tolerance + SLACK:
            raise UnreachableToleranceError(
                f"Withholding every score in the group {plain(self.groups_[highest.argmin()])!r} "
                f"does not meet tolerance={self.tolerance:g}: the smallest reachable gap is "
                f"{smallest:.4g}. Raise the tolerance, or change the two costs."
            )
        floor = min(costs.max() - self.tolerance, highest.min())
        targets = np.clip(costs, floor, floor + self.tolerance)
        shares = np.divide(
            targets - costs, trivial - costs, out=np.zeros(len(costs)), where=trivial != costs
        )
        self.withheld_ = self._by_group(shares.clip(0, 1), "withheld")
        self.base_rates_ = self._by_group(base_rates, "base_rate")
        self.costs_ = self._by_group(costs, "cost")
        self.gap_ = float(np.ptp(targets))

    def _scores(self, people: People) -> np.ndarray:
        scores = self._require_probabilities(self._base_scores(people))
        withheld = self._draw(people, self.withheld_.to_numpy()[people.groups])
        return np.where(withheld, self.base_rates_.to_numpy()[people.groups], scores)
