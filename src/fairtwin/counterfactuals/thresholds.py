"""Find the values of a continuous attribute at which a variable jumps, as work does at 65."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.stats import rankdata

from fairtwin.conditionals import Sample

#: The most rows that are searched, and the most thresholds that are kept.
_SEARCH_ROWS, _MOST_THRESHOLDS = 50_000, 3
#: A jump must be this many cluster-robust standard errors, and have this many rows on each side.
_LEAST_Z, _FEWEST_ROWS = 4.0, 20
#: A jump is measured against a polynomial of this degree in the attribute's ranks.
_DEGREE = 3
#: Only this many of a nominal variable's commonest labels are tested.
_MOST_LABELS = 10
_TINY = 1e-9


@dataclass(frozen=True)
class Threshold:
    """The indicator that the column ``name`` is above ``value``, for use as one more parent."""

    name: Hashable
    value: float

    def __call__(self, values: Mapping[Hashable, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Compute the indicator in some rows."""
        return values[self.name][rows] > self.value


def find_thresholds(sample: Sample, parent: int) -> list[float]:
    """List the values of a numeric parent at which the variable's ranks or labels jump.

    A regression discontinuity is estimated between every two neighbouring values. The one that
    explains most is kept if it is significant, and joins the regression for the next search.
    """
    sample = sample.thinned(_SEARCH_ROWS)
    attribute, size = sample.parents[:, parent], len(sample.values)
    distinct, counts = np.unique(attribute, return_counts=True)
    cuts, below = (distinct[1:] + distinct[:-1]) / 2, counts.cumsum()[:-1]
    usable = np.minimum(below, size - below) >= _FEWEST_ROWS
    cuts, below, order = cuts[usable], below[usable], np.argsort(attribute, kind="stable")

    ranks = np.nan_to_num(rankdata(sample.parents, axis=0, nan_policy="omit") / size - 0.5)
    design = np.c_[np.vander(ranks[:, parent], _DEGREE + 1), ranks[:, sample.numeric]]
    if sample.n_labels:
        commonest = np.argsort(-np.bincount(sample.values.astype(int)), kind="stable")
        outcomes = 1.0 * (sample.values[:, None] == commonest[:_MOST_LABELS])
    else:
        outcomes = rankdata(sample.values)[:, None] / size

    found: list[float] = []
    while len(cuts) and len(found) < _MOST_THRESHOLDS:
        basis = orth(design)
        residuals = outcomes - basis @ (basis.T @ outcomes)
        # Cumulative sums give every step's reduction of the squared error at once.
        sums, projections = (each[order].cumsum(axis=0)[below - 1] for each in (residuals, basis))
        gains = sums**2 / np.maximum(below - np.sum(projections**2, axis=1), _TINY)[:, None]
        best, outcome = np.unravel_index(gains.argmax(), gains.shape)
        step = 1.0 * (attribute > cuts[best])
        scores = (step - basis @ (basis.T @ step)) * residuals[:, outcome]
        error = np.linalg.norm(np.bincount(sample.people(), scores))
        if abs(scores.sum()) <= _LEAST_Z * error + _TINY:
            break
        found.append(float(cuts[best]))
        design = np.c_[design, step]
    return found
