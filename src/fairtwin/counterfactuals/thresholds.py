"""Find the values of a continuous attribute at which a variable jumps, as work does at 65."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from fairtwin._core.outliers import bounds
from fairtwin.conditionals import Sample

#: The most rows that are searched, and the most candidates that are tested in one search.
_SEARCH_ROWS, _MOST_CANDIDATES = 50_000, 5
#: A jump needs this many rows on each side. Its place is uncertain by this many.
_FEWEST_ROWS, _DOUBTFUL_ROWS = 20, 5
#: It must be this many standard errors beside a cubic in all rows, and a quadratic near the cut.
_GLOBAL_Z, _LOCAL_Z = 4.0, 3.0
#: Near is within this share of the rows, or this many if fewer, and at least this many values.
_LOCAL_SHARE, _LOCAL_ROWS, _LOCAL_VALUES = 1 / 8, 200, 3
#: Only this many of the commonest labels of a nominal variable or parent are tested.
_MOST_LABELS = 10
#: The commonest value is a point mass if it has this many times the rows of the median one.
_MASS = 20
_TINY = 1e-9


@dataclass(frozen=True)
class Threshold:
    """The indicator that the column ``name`` is above ``value``, for use as one more parent.

    The true threshold may lie anywhere between ``low`` and ``high``.
    """

    name: Hashable
    value: float
    low: float
    high: float

    def __call__(self, values: Mapping[Hashable, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Compute the indicator in some rows."""
        return values[self.name][rows] > self.value


def find_thresholds(sample: Sample, parent: int, name: Hashable) -> tuple[Threshold, ...]:
    """Find the jumps in the parent called ``name``, for everyone and then within each label."""
    sample = sample.thinned(_SEARCH_ROWS)
    found = _search(sample, parent, name, [])
    for labels in sample.parents.T[sample.nominal]:
        for label in _commonest(labels):
            found += _search(sample.take(labels == label), parent, name, found)
    return tuple(found)


def _search(sample: Sample, parent: int, name: Hashable, known: list[Threshold]) -> list[Threshold]:
    """Test for regression discontinuities in the variable's values or labels, beside ``known``."""
    size = len(sample.values)
    if size < 2 * _FEWEST_ROWS:
        return []
    sample = sample.take(np.argsort(sample.parents[:, parent], kind="stable"))
    attribute, people = sample.parents[:, parent], sample.people()
    # A cut is the number of rows below it.
    edges = np.r_[0, 1 + np.flatnonzero(np.diff(attribute)), size]
    cuts = edges[np.minimum(edges, size - edges) >= _FEWEST_ROWS]
    scaled = _standardised(attribute)
    others = [_standardised(values) for values in sample.parents.T[sample.numeric]]
    steps = [attribute > each.value for each in known]
    local = np.column_stack([np.ones(size), scaled**2, *others, *steps])
    overall, outcomes, found = np.c_[local, scaled**3], _outcomes(sample), []
    for _ in range(min(_MOST_CANDIDATES, len(cuts))):
        cut, outcome = _best_step(overall, outcomes, cuts)
        step = 1.0 * (np.arange(size) >= cut)
        if not _is_significant(step, overall, outcome, people, _GLOBAL_Z):
            break
        near = _window(edges, cut)  # A steep curve also passes that test, but not this one.
        if _is_significant(step[near], local[near], outcome[near], people[near], _LOCAL_Z):
            places = [cut - 1, cut - _DOUBTFUL_ROWS, cut + _DOUBTFUL_ROWS - 1]
            found.append(Threshold(name, *attribute[places].tolist()))
            local = np.c_[local, step]
        overall = np.c_[overall, step]
    return found


def _outcomes(sample: Sample) -> np.ndarray:
    """Return what may jump: the labels' indicators, or the values and that of any point mass."""
    if sample.n_labels:
        return 1.0 * (sample.values[:, None] == _commonest(sample.values))
    values, counts = np.unique(sample.values, return_counts=True)
    outcomes = [sample.values]
    if counts.max() >= _MASS * np.median(counts):
        outcomes.append(1.0 * (sample.values == values[counts.argmax()]))
    return np.column_stack([_standardised(each) for each in outcomes])


def _window(edges: np.ndarray, cut: int) -> slice:
    """Select the rows around a cut, as many on each side as ties allow, so curvature cancels."""
    size, at = edges[-1], edges.searchsorted(cut)
    rows = min(np.clip(int(_LOCAL_SHARE * size), _FEWEST_ROWS, _LOCAL_ROWS), cut, size - cut)
    start, stop = edges.take([at - _LOCAL_VALUES, at + _LOCAL_VALUES], mode="clip")
    return slice(min(start, cut - rows), max(stop, cut + rows))


def _best_step(
    design: np.ndarray, outcomes: np.ndarray, cuts: np.ndarray
) -> tuple[int, np.ndarray]:
    """Return the cut whose step most reduces the squared error of an outcome, and that outcome."""
    basis = orth(design)
    residuals = outcomes - basis @ (basis.T @ outcomes)
    sums, projections = (each.cumsum(axis=0)[cuts - 1] for each in (residuals, basis))
    gains = sums**2 / np.maximum(cuts - np.sum(projections**2, axis=1), _TINY**0.5)[:, None]
    best, outcome = np.unravel_index(gains.argmax(), gains.shape)
    return cuts[best], outcomes[:, outcome]


def _is_significant(
    step: np.ndarray, design: np.ndarray, outcome: np.ndarray, people: np.ndarray, least: float
) -> bool:
    """Run a cluster-robust score test for adding ``step`` to a regression."""
    basis, pair = orth(design), np.c_[step, outcome]
    scores = np.prod(pair - basis @ (basis.T @ pair), axis=1)
    return abs(scores.sum()) > least * np.linalg.norm(np.bincount(people, scores)) + _TINY


def _commonest(labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels[~np.isnan(labels)].astype(int))
    return np.argsort(-counts, kind="stable")[:_MOST_LABELS]


def _standardised(values: np.ndarray) -> np.ndarray:
    """Clip outliers, centre and scale. A missing value becomes the mean, 0."""
    if not len(known := values[~np.isnan(values)]):
        return np.zeros(len(values))
    values = values.clip(*bounds(known))
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))
