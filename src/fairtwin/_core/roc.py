"""The points of one group's ROC curve, as counts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class RocCurve:
    """One group's ROC curve. Its points, or cuts, run from selecting nobody to everybody.

    Attributes
    ----------
    scores : ndarray
        The distinct scores, highest first. Cut ``k`` selects the first ``k`` of them.
    selected : ndarray
        The negatives (row 0) and positives (row 1) that each cut selects, or their weights.
    """

    scores: np.ndarray
    selected: np.ndarray

    @classmethod
    def of(
        cls, rows: np.ndarray, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Trace the curve of the people at the positions ``rows``."""
        scores, positive = -scores[rows], positive[rows]
        if weights is not None:
            negated, at = np.unique(scores, return_inverse=True)
            steps = [np.bincount(at, weights[rows] * side) for side in (~positive, positive)]
            return cls(-negated, np.pad(np.cumsum(steps, axis=1), [(0, 0), (1, 0)]))
        # Two plain sorts and a merge are several times faster than one argsort.
        runs = [np.sort(scores.compress(side)) for side in (~positive, positive)]
        negated = np.concatenate(runs)
        order = np.argsort(negated, kind="stable")
        negated = negated[order]
        ends = np.flatnonzero(np.append(negated[1:] != negated[:-1], True))
        selected = np.zeros((2, len(ends) + 1), dtype=int)
        selected[1, 1:] = np.cumsum(order >= len(runs[0]))[ends]
        selected[0, 1:] = ends + 1 - selected[1, 1:]
        return cls(-negated[ends], selected)

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        """Return the score that each cut must exceed: infinite, or halfway between two seen."""
        above, below = (self.scores.take(at, mode="clip") for at in (cuts - 1, cuts))
        # Between neighbouring floats, the midpoint may round up to the higher one.
        between = np.minimum(above / 2 + below / 2, np.nextafter(above, below))
        return np.select([cuts == 0, cuts == len(self.scores)], [np.inf, -np.inf], between)

    def above(self, thresholds: Any) -> np.ndarray:
        """Count the negatives and positives whose score exceeds each threshold."""
        return self.selected[:, np.searchsorted(-self.scores, -thresholds)]
