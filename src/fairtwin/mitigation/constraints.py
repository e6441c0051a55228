"""The criteria of group fairness that an intervention can impose."""

import numpy as np

from fairtwin._core.checks import require_choice

#: Each criterion equalises the groups' selection rates among people with these sets of outcomes.
EVENTS: dict[str, list[tuple[int, ...]]] = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "equalized_odds": [(0,), (1,)],
}
#: Rounding error allowed when a gap is compared with its tolerance.
SLACK = 1e-13


class Constraint:
    """A fairness criterion, defined by the rates that must be equal between groups.

    Examples
    --------
    Select 1 of 4 negatives and 3 of 6 positives:

    >>> Constraint("equalized_odds").rates(np.array([1, 3]), np.array([4, 6]))
    array([0.25, 0.5 ])
    """

    def __init__(self, name: str) -> None:
        require_choice("constraint", name, EVENTS)
        #: The outcomes that every group must have for its rates to be defined.
        self.outcomes = tuple(event[0] for event in EVENTS[name] if len(event) == 1)
        self._events = np.array([np.isin([0, 1], event) for event in EVENTS[name]], dtype=float)

    def totals(self, counts: np.ndarray) -> np.ndarray:
        """Sum negatives and positives, on the first axis, into the denominator of each rate."""
        return np.tensordot(self._events, counts, 1)

    def rates(self, selected: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Turn one group's selected negatives and positives, on the first axis, into rates."""
        return (self.totals(selected).T / self.totals(counts)).T

    def gap(self, selected: np.ndarray, counts: np.ndarray) -> float:
        """Return the largest gap in any rate, from tables of groups (rows) by outcomes."""
        return float(np.ptp(self.totals(selected.T) / self.totals(counts.T), axis=1).max())
