"""Choose the scale on which a variable is closest to a centre plus a spread times noise."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr, ndtri

from fairtwin.conditionals.arrays import pick, quantiles, spread_evenly, thin
from fairtwin.conditionals.base import Sample
from fairtwin.conditionals.basis import Term

#: The lower and the upper ends of the interval that rounds to each value.
Cells = tuple[np.ndarray, np.ndarray]

#: A transformation is tabulated at the values with these ranks.
_RANKS = ndtr(np.linspace(-4.5, 4.5, 181))
#: These quantiles of the tabulated values give their centre and their unit.
_MIDDLE = [0.35, 0.5, 0.65]
#: A logarithm starts from zero if the least value is below this share of the median.
_NEAR_ZERO = 0.6
#: Otherwise it starts beyond the end, by half the distance to the value this many places inside.
_NEAR = 3
#: A milder logarithm starts further out, by this share of the way to the median.
_SHIFT = 1 / 3
#: The line tries a logarithm that raises the correlation with normal scores by this much.
_MORE_NORMAL = 0.01
#: The gain in log likelihood that a formula needs to displace the identity.
_COST = 12.0
#: Normal scores are tried through this many knots, and cost this much for each.
_KNOTS, _COST_OF_A_KNOT = (10, 150), 3.6

#: The rough fit uses this many rows, and this many lines that differ by group.
_TRIAL_ROWS, _MOST_OWN_LINES = 2500, 60
#: Its ridge penalties for the constant, lines and other terms.
_PENALTIES = [1e-6, 0.3, 2.0]
#: It starts from values within these ranks, and clips residuals at this many times their median.
_START, _HUBER = [0.02, 0.98], 3
#: It updates the centre this often before the spread, and this often after.
_UPDATES_BEFORE, _UPDATES_AFTER = 3, 2
#: This share of the clipping limit keeps log residuals finite. Spreads stay within these ranks.
_FLOOR, _SPREADS = 0.05, [0.005, 0.995]
#: The entropy uses this many spacings plus this power of the rows, up to this normal score.
_SPACINGS, _SPACINGS_POWER, _LAST_SCORE = 9, 0.4, 4
_TINY = 1e-12


@dataclass(frozen=True)
class Transformation:
    """An increasing function, which is piecewise linear through (``points``, ``heights``)."""

    points: np.ndarray
    heights: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Apply the function, which is constant beyond its ends."""
        return np.interp(values, self.points, self.heights)

    def inverse(self, heights: np.ndarray) -> np.ndarray:
        """Undo the function."""
        return np.interp(heights, self.heights, self.points)

    def dequantise(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Apply the function to rounded values, spreading equal ones evenly over their cell."""
        return self(low) if high is low else spread_evenly(self(low), self(high))

    def log_slope(self, low: np.ndarray, high: np.ndarray) -> float:
        """Sum the logarithm of the slope over some cells: the Jacobian of a likelihood."""
        slopes = np.diff(self.heights) / np.diff(self.points)
        return np.log(slopes)[np.searchsorted(self.points[1:-1], (low + high) / 2)].sum()


def identity_scale(cells: Cells) -> Transformation:
    """Return the linear transformation that standardises a variable with these cells."""
    points = _tabulated(cells)[0]
    return extended(points[[0, -1]], _standardised(points)[[0, -1]])


def log_scale(cells: Cells) -> Transformation | None:
    """Return the logarithm, if the variable is positive and looks clearly more normal under it."""
    points, scores = _tabulated(cells)
    if points[0] <= 0:
        return None
    plain, logged = np.corrcoef([scores, points, np.log(points)])[0, 1:]
    clearly = logged > plain + _MORE_NORMAL
    return extended(points, _standardised(np.log(points))) if clearly else None


def _tabulated(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return the values at which a scale is tabulated, and their normal scores."""
    ordered = np.sort(cells[0])
    points = np.unique(np.r_[ordered[(_RANKS * len(ordered)).astype(int)], cells[1].max()])
    points = points if len(points) > 1 else points + np.array([0, 1])
    return points, ndtri((np.searchsorted(ordered, points) + 0.5) / (len(ordered) + 1))


def _scales(cells: Cells) -> list[tuple[Transformation, float]]:
    """List the scales worth trying, the identity first, each with its cost in log likelihood."""
    points, scores = _tabulated(cells)
    bottom, top = points[[0, -1]]
    first, median, third = quantiles(points, _MIDDLE)
    near = min(len(points) - 1, _NEAR)
    above = (points - bottom) + (points[near] - bottom) / 2
    below = (top - points) + (top - points[-1 - near]) / 2
    if 0 < bottom < _NEAR_ZERO * median:
        above = points
    formulas = [
        np.sqrt(above),
        np.log(above),
        np.log(above + _SHIFT * (median - bottom)),
        -np.log(below),
        np.log(above / below),
        np.arcsinh((points - median) / (third - first)),
    ]
    options = [(points, 0.0), *((heights, _COST) for heights in formulas)]
    for count in _KNOTS:
        knots = np.searchsorted(scores, np.linspace(scores[0], scores[-1], count)[:-1])
        knots = np.unique(np.r_[knots, len(points) - 1])
        options.append((np.interp(points, points[knots], scores[knots]), count * _COST_OF_A_KNOT))
    # Where values span many orders of magnitude, rounding can leave a formula flat in places.
    rising = [(heights, cost) for heights, cost in options if (np.diff(heights) > 0).all()]
    scales = [(extended(points, _standardised(heights)), cost) for heights, cost in rising]
    return scales[:1] + [each for each in scales[1:] if (np.diff(each[0].heights) > 0).all()]


def choose_scale(
    cells: Cells, design: np.ndarray, terms: np.ndarray, sample: Sample
) -> tuple[Transformation, np.ndarray, np.ndarray]:
    """Pick a scale by the likelihood of a rough, robust fit to some of the rows.

    Returns the scale, and that fit's centre and log spread for every row, to start from.
    """
    options, (low, high), rows = _scales(cells), cells, thin(sample.groups, _TRIAL_ROWS)
    cells = (low[rows],) * 2 if high is low else (low[rows], high[rows])
    heights = np.column_stack([scale.dequantise(*cells) for scale, _ in options])
    trial, groups = design.take(rows, axis=1).T, sample.groups[rows]
    centre = _Ridge(trial, terms, groups, sample.n_groups, Term.PRODUCT)
    spread = _Ridge(trial, terms, groups, sample.n_groups, Term.TRANSFORMED)
    fitted, width = centre.smooth(heights.clip(*quantiles(heights, _START))), 1.0
    for step in range(_UPDATES_BEFORE + 1 + _UPDATES_AFTER):
        residuals = (heights - fitted) / width
        limit = _HUBER * quantiles(np.abs(residuals), 0.5) + _TINY
        if step == _UPDATES_BEFORE:
            log_width = spread.smooth(np.log(np.abs(residuals) + _FLOOR * limit))
            limits = quantiles(log_width, _SPREADS)
            width = np.exp(log_width.clip(*limits))
        else:
            fitted = centre.smooth(fitted + width * residuals.clip(-limit, limit))
    likelihood = -_entropy((heights - fitted) / width) - np.log(width).sum(axis=0)
    likelihood += [scale.log_slope(*cells) for scale, _ in options]
    likelihood *= sample.size / len(sample.values)
    best = int(np.argmax(likelihood - [cost for _, cost in options]))
    log_width = spread.predict(design, sample.groups, best).clip(*limits[:, best])
    return options[best][0], centre.predict(design, sample.groups, best), log_width


class _Ridge:
    """A ridge regression of several targets, with each group's own slopes if those are few."""

    def __init__(
        self, design: np.ndarray, terms: np.ndarray, groups: np.ndarray, n_groups: int, most: Term
    ) -> None:
        few = (terms <= Term.LINE).sum() * (n_groups - 1) <= _MOST_OWN_LINES
        # The first row marks the common terms, and the others each later group's departures.
        own = terms <= (Term.LINE if few else Term.CONSTANT)
        self._used = np.array([terms <= most, *[own] * (n_groups - 1)])
        departures = (design[:, own] * (groups == g)[:, None] for g in range(1, n_groups))
        self._design = np.hstack([design[:, self._used[0]], *departures])
        penalty = np.take(_PENALTIES, terms[self._used.nonzero()[1]], mode="clip")
        self._factor = cho_factor(self._design.T @ self._design + np.diag(penalty))

    def smooth(self, targets: np.ndarray) -> np.ndarray:
        self._solution = cho_solve(self._factor, self._design.T @ targets, check_finite=False)
        return self._design @ self._solution

    def predict(self, design: np.ndarray, groups: np.ndarray, target: int) -> np.ndarray:
        coefficients = np.zeros(self._used.shape)
        coefficients[self._used] = self._solution[:, target]
        coefficients[1:] += coefficients[0]
        return pick((coefficients @ design).T, groups)


def _entropy(residuals: np.ndarray) -> np.ndarray:
    """Estimate each column's total entropy from the spacing of its order statistics."""
    size = len(residuals)
    ranks = ndtr(np.linspace(-_LAST_SCORE, _LAST_SCORE, _SPACINGS + int(size**_SPACINGS_POWER)))
    at = np.unique(((size - 1) * ranks).round().astype(int))
    spacings = np.diff(np.sort(residuals, axis=0)[at], axis=0) + _TINY
    return np.diff(at) @ np.log(spacings)


def _standardised(heights: np.ndarray) -> np.ndarray:
    first, median, third = quantiles(heights, _MIDDLE)
    return (heights - median) / (third - first)


def extended(points: np.ndarray, heights: np.ndarray) -> Transformation:
    """Interpolate the points, and extrapolate linearly by their range at each end."""
    span = np.ptp(points)
    slopes = (np.diff(heights) / np.diff(points))[[0, -1]]
    return Transformation(
        np.r_[points[0] - span, points, points[-1] + span],
        np.r_[heights[0] - span * slopes[0], heights, heights[-1] + span * slopes[1]],
    )
