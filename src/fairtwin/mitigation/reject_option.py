"""Give close calls to the disadvantaged group (Kamiran, Karim and Zhang, 2012)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fairtwin._core.types import Estimator
from fairtwin.mitigation.base import UnreachableToleranceError, require_between, warn_if_constant
from fairtwin.mitigation.constraints import SLACK, Constraint
from fairtwin.mitigation.cuts import curves_by_group, gain_weights
from fairtwin.mitigation.people import People
from fairtwin.mitigation.postprocessor import PostProcessor

#: Margins are tried in steps of one over this.
_STEPS = 1000


@dataclass(eq=False, repr=False)
class RejectOption(PostProcessor):
    """Decide close calls in favour of the disadvantaged (Kamiran, Karim and Zhang, 2012).

    Within ``margin_`` of the threshold, the group with the lowest rates gets the positive
    decision, and that with the highest the negative one. Everyone else keeps theirs.
    Of the margins that meet the tolerance, in steps of 0.001, the most accurate is chosen. If none
    does, the error gives the smallest gap. Any group in between gets a part of the margin in
    proportion to its rates; :class:`GroupThresholds` can bring such groups closer.

    Parameters
    ----------
    estimator : estimator, FrozenEstimator or "precomputed"
        The source of the probabilities, as for :class:`GroupThresholds`.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates to equalise.
    tolerance : float
        The largest gap allowed between two groups.
    threshold : float, optional
        The centre of the band, which is 0.5 in the paper. By default it is searched for too,
        from 0.01 to 0.99.
    objective : {"accuracy", "balanced_accuracy"}
        What to maximise.
    sensitive, pos_label : optional
        See :class:`Intervention`.

    Attributes
    ----------
    threshold_, margin_ : float
        The band's centre and half its width.
    thresholds_ : Series
        The score that each group must exceed as a result.
    gap_ : float
        The gap reached on the scores that the rule was learnt from.

    Examples
    --------
    >>> scores, y = [0.1, 0.2, 0.45, 0.8, 0.3, 0.55, 0.7, 0.9], [0, 0, 1, 1, 0, 0, 1, 1]
    >>> groups = list("aaaabbbb")
    >>> rule = RejectOption("precomputed", threshold=0.5).fit(scores, y, sensitive_features=groups)
    >>> rule.predict([0.48, 0.52], sensitive_features=["a", "b"])
    array([1, 0])
    """

    estimator: Estimator
    constraint: str = "demographic_parity"
    tolerance: float = 0.01
    _: KW_ONLY
    threshold: float | None = None
    objective: str = "accuracy"

    def _fit(self, people: People) -> None:
        require_between("tolerance", self.tolerance, 0, 1)
        centres = np.arange(1, 100) / 100
        if self.threshold is not None:
            require_between("threshold", self.threshold, 0, 1)
            centres = np.array([self.threshold])
        # Of equally good rules the first is kept: the narrowest band, then the nearest to 0.5.
        centres = centres[np.argsort(abs(centres - 0.5), kind="stable")]
        margins = np.arange(_STEPS // 2 + 1)[:, None] / _STEPS
        constraint = Constraint(self.constraint)
        counts = self._outcome_counts(people, constraint.outcomes)
        utilities = gain_weights(self.objective, counts)
        scores = self._require_probabilities(self._training_scores(people))
        curves = curves_by_group(scores, people)

        pairs = list(zip(curves, counts, strict=True))
        # At each centre, a group's side runs from -1 (lowest rates) to 1 (highest rates).
        levels = np.array([constraint.rates(each.above(centres), n).mean(0) for each, n in pairs])
        spread = np.ptp(levels, axis=0)
        sides = (2 * (levels - levels.min(axis=0)) - spread) / np.where(spread > 0, spread, 1)
        least, most, total = np.inf, -np.inf, np.zeros((2, len(margins), len(centres)))
        for (each, n), side in zip(pairs, sides, strict=True):
            selected = each.above(centres + side * margins)
            rates = constraint.rates(selected, n)
            least, most = np.minimum(least, rates), np.maximum(most, rates)
            total += selected
        gaps = np.max(most - least, axis=0)
        if gaps.min() > self.tolerance + SLACK:
            raise UnreachableToleranceError(
                f"No margin meets tolerance={self.tolerance:g}: the smallest reachable gap is "
                f"{gaps.min():.4g}. Raise the tolerance, or use GroupThresholds."
            )
        gains = np.where(gaps <= self.tolerance + SLACK, np.tensordot(utilities, total, 1), -np.inf)
        margin, centre = np.unravel_index(gains.argmax(), gains.shape)
        self.threshold_, self.margin_ = float(centres[centre]), float(margins[margin, 0])
        thresholds = self.threshold_ + sides[:, centre] * self.margin_
        self.thresholds_ = self._by_group(thresholds, "threshold")
        self.gap_ = float(gaps[margin, centre])
        warn_if_constant(
            total[:, margin, centre].sum() / counts.sum(),
            "No other margin within the tolerance does better. Raise the tolerance, or use "
            "GroupThresholds with randomized=True.",
        )

    def _scores(self, people: People) -> np.ndarray:
        scores = self._require_probabilities(self._base_scores(people))
        return (scores > self.thresholds_.to_numpy()[people.groups]).astype(float)
