"""A threshold for each group (Hardt, Price and Srebro, 2016)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import require_between, warn_if_constant
from fairtwin.mitigation.constraints import Constraint
from fairtwin.mitigation.cuts import best_cuts, best_mixtures, curves_by_group, gain_weights, hull
from fairtwin.mitigation.people import People
from fairtwin.mitigation.postprocessor import PostProcessor


@dataclass(eq=False, repr=False)
class GroupThresholds(PostProcessor):
    """Give each group its own threshold (Hardt, Price and Srebro, 2016).

    The thresholds maximise accuracy on the scores that they are learnt from, subject to the
    tolerance. The search is exact, for any number of groups, and usually costs little more than
    sorting.

    Under equalised odds a single threshold must equalise two rates, which is costly when the
    groups' ROC curves lie apart. The paper's remedy, ``randomized=True``, draws each person's
    threshold from at most three, and can meet any tolerance in expectation.

    Parameters
    ----------
    estimator : estimator, FrozenEstimator or "precomputed"
        The source of the scores. A frozen one is not refitted; with "precomputed" they are ``X``.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates to equalise: selection, true positive, or true and false positive.
    tolerance : float
        The largest gap allowed between two groups.
    objective : {"accuracy", "balanced_accuracy"}
        What to maximise.
    randomized : bool
        Whether to mix thresholds. ``predict_proba`` then gives each decision's probability.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        With a person's index label and values, this seeds their random draw.

    Attributes
    ----------
    thresholds_ : DataFrame
        By group, each ``threshold`` that a score must exceed, and its ``probability``.
    gap_ : float
        The gap reached on the scores that the rule was learnt from.

    Examples
    --------
    >>> scores, y = [0.1, 0.2, 0.3, 0.4, 0.3, 0.6, 0.7, 0.9], [0, 0, 1, 1, 0, 0, 1, 1]
    >>> groups = list("aaaabbbb")
    >>> GroupThresholds("precomputed").fit(scores, y, sensitive_features=groups).thresholds_
                         threshold  probability
    sensitive_feature_0
    a                         0.25          1.0
    b                         0.65          1.0
    """

    estimator: Estimator
    constraint: str = "demographic_parity"
    tolerance: float = 0.01
    _: KW_ONLY
    objective: str = "accuracy"
    randomized: bool = False
    random_state: int = 0

    _draws_decisions = True

    def _fit(self, people: People) -> None:
        require_between("tolerance", self.tolerance, 0, 1)
        constraint = Constraint(self.constraint)
        counts = self._outcome_counts(people, constraint.outcomes)
        utilities = gain_weights(self.objective, counts)
        curves = curves_by_group(self._training_scores(people), people)
        options = [hull(curve) if self.randomized else slice(None) for curve in curves]
        selected = [curve.selected[:, at] for curve, at in zip(curves, options, strict=True)]
        rates = [constraint.rates(*pair) for pair in zip(selected, counts, strict=True)]
        gains = [utilities @ each for each in selected]
        # A group's rule is some cuts of its curve, and the probability of using each.
        if self.randomized:
            weights = best_mixtures(rates, gains, self.tolerance)
            rules = [(np.r_[at][w > 0], w[w > 0]) for at, w in zip(options, weights, strict=True)]
        else:
            rules = [(np.r_[cut], np.ones(1)) for cut in best_cuts(rates, gains, self.tolerance)]

        rows: list[tuple[float, float]] = []
        reached = np.empty(counts.shape)
        for group, (curve, (cuts, probabilities)) in enumerate(zip(curves, rules, strict=True)):
            rows += zip(curve.thresholds(cuts), probabilities, strict=True)
            reached[group] = curve.selected[:, cuts] @ probabilities
        self._owners = np.repeat(np.arange(len(curves)), [len(cuts) for cuts, _ in rules])
        self.thresholds_ = pd.DataFrame(
            rows, index=self.groups_[self._owners], columns=["threshold", "probability"]
        )
        self.gap_ = constraint.gap(reached, counts)
        warn_if_constant(
            reached.sum() / counts.sum(),
            "No other rule within the tolerance does better. Raise the tolerance, or try "
            "randomized=True or objective='balanced_accuracy'.",
        )

    def _scores(self, people: People) -> np.ndarray:
        scores = self._base_scores(people)
        # One row for each group's first threshold, one for its second, and so on.
        turns = np.arange(len(self._owners)) - np.searchsorted(self._owners, self._owners)
        table = np.zeros((turns.max() + 1, 2, len(self.groups_)))
        table[turns, :, self._owners] = self.thresholds_.to_numpy()
        if len(table) == 1:
            return (scores > table[0, 0][people.groups]).astype(float)
        probabilities = sum(
            (scores > at[people.groups]) * share[people.groups] for at, share in table
        )
        return np.round(probabilities, 12)
