"""Choose the scale on which a variable is closest to a centre plus a spread times noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr, ndtri

from fairtwin.conditionals.base import evenly, pick, quantiles, thin
from fairtwin.conditionals.basis import Term

_TRIAL_ROWS, _MOST_OWN_LINES = 2500, 60
_COST = 12.0  # The gain in log likelihood that a scale needs to displace the plain one.


@dataclass(frozen=True)
class Warp:
    """An increasing function, given as straight pieces through (``points``, ``heights``)."""

    points: np.ndarray
    heights: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Apply the function, which is level beyond its ends."""
        return np.interp(values, self.points, self.heights)

    def inverse(self, heights: np.ndarray) -> np.ndarray:
        """Undo the function."""
        return np.interp(heights, self.heights, self.points)

    def spread_over(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Apply the function to rounded values, spreading equal ones evenly over their cell."""
        bottom = self(low)
        if high is low:
            return bottom
        return bottom + evenly(len(low)) * (self(high) - bottom)

    def log_slope(self, low: np.ndarray, high: np.ndarray) -> float:
        """Sum the logarithm of the slope over some cells: the Jacobian of a likelihood."""
        slopes = np.diff(self.heights) / np.diff(self.points)
        return np.log(slopes)[np.searchsorted(self.points[1:-1], (low + high) / 2)].sum()


def candidates(low: np.ndarray, high: np.ndarray) -> list[tuple[Warp, float]]:
    """List the scales worth trying, the plain one first, each with its cost in log likelihood."""
    ordered = np.sort(low)
    size, bottom, top = len(ordered), ordered[0], high.max()
    at = (ndtr(np.linspace(-4.5, 4.5, 181)) * size).astype(int)
    points = np.unique(np.r_[ordered[at], bottom, top])
    first, median, third = quantiles(points, [0.35, 0.5, 0.65])
    # Bounds are put a little beyond the extremes, or at zero where that is close by.
    near = min(len(points) - 1, 3)
    above = points - bottom + (points[near] - bottom) / 2
    below = top - points + (top - points[-1 - near]) / 2
    if 0 < bottom < 0.6 * median:
        above = points
    shapes = [
        np.sqrt(above),
        np.log(above),
        np.log(above + (median - bottom) / 3),
        -np.log(below),
        np.log(above / below),
        np.arcsinh((points - median) / (third - first)),
    ]
    options = [(points, 0.0), *((shape, _COST) for shape in shapes)]
    scores = ndtri((np.searchsorted(ordered, points) + 0.5) / (size + 1))
    knots = np.searchsorted(scores, np.linspace(scores[0], scores[-1], 10)[:-1])
    knots = np.unique(np.r_[knots, len(points) - 1])
    options.append((np.interp(points, points[knots], scores[knots]), 3 * _COST))
    warps = [(Warp(points, _standardised(heights)), cost) for heights, cost in options]
    return [warps[0], *(option for option in warps[1:] if (np.diff(option[0].heights) > 0).all())]


def choose(
    options: list[tuple[Warp, float]],
    low: np.ndarray,
    high: np.ndarray,
    design: np.ndarray,
    terms: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
) -> tuple[Warp, np.ndarray, np.ndarray]:
    """Pick a scale by the likelihood of a rough, robust fit to some of the rows.

    Returns the scale, and that fit's centre and log spread for every row, to start from.
    """
    rows = thin(groups, _TRIAL_ROWS)
    cells = (low[rows],) * 2 if high is low else (low[rows], high[rows])
    heights = np.column_stack([warp.spread_over(*cells) for warp, _ in options])
    trial, member = design.take(rows, axis=1).T, groups[rows]
    centre = _Ridge(trial, terms, member, n_groups, Term.PRODUCT)
    spread = _Ridge(trial, terms, member, n_groups, Term.BENT)
    fitted, width = centre.smooth(heights.clip(*_ranked(heights, [0.02, 0.98]))), 1.0
    for step in range(6):
        residuals = (heights - fitted) / width
        limit = 3 * _ranked(np.abs(residuals[:: 1 + len(rows) // 600]), 0.5) + 1e-9
        if step == 3:
            log_width = spread.smooth(np.log(np.abs(residuals) + 0.05 * limit))
            limits = _ranked(log_width, [0.005, 0.995])
            width = np.exp(log_width.clip(*limits))
        else:
            fitted = centre.smooth(fitted + width * residuals.clip(-limit, limit))
    likelihood = -_entropy((heights - fitted) / width) - np.log(width).sum(axis=0)
    likelihood += [warp.log_slope(*cells) - cost for warp, cost in options]
    best = int(likelihood.argmax())
    log_width = spread.predict(design, groups, best).clip(*limits[:, best])
    return options[best][0], centre.predict(design, groups, best), log_width


class _Ridge:
    """A lightly penalised fit of several targets, with lines that differ by group if few."""

    def __init__(
        self, design: np.ndarray, terms: np.ndarray, groups: np.ndarray, n_groups: int, most: Term
    ) -> None:
        few = (terms <= Term.LINE).sum() * (n_groups - 1) <= _MOST_OWN_LINES
        self._common, self._own = terms <= most, terms <= (Term.LINE if few else Term.CONSTANT)
        own = design[:, self._own]
        self._design = np.hstack(
            [design[:, self._common], *(own * (groups == g)[:, None] for g in range(1, n_groups))]
        )
        kinds = np.r_[terms[self._common], np.tile(terms[self._own], n_groups - 1)]
        penalty = np.choose(np.minimum(kinds, Term.BENT), [1e-6, 0.3, 2.0])
        self._factor = cho_factor(self._design.T @ self._design + np.diag(penalty))

    def smooth(self, targets: np.ndarray) -> np.ndarray:
        self._solution = cho_solve(self._factor, self._design.T @ targets, check_finite=False)
        return self._design @ self._solution

    def predict(self, design: np.ndarray, groups: np.ndarray, target: int) -> np.ndarray:
        common, own = np.split(self._solution[:, target], [self._common.sum()])
        own = own.reshape(-1, self._own.sum())
        coefficients = np.zeros((len(own) + 1, len(design)))
        coefficients[:, self._common] = common
        coefficients[1:, self._own] += own
        return pick((coefficients @ design).T, groups)


def _entropy(residuals: np.ndarray) -> np.ndarray:
    """Estimate each column's total entropy from the spacing of its order statistics."""
    size = len(residuals)
    ranks = ndtr(np.linspace(-4, 4, 9 + int(size**0.4)))
    at = np.unique(((size - 1) * ranks).round().astype(int))
    gaps = np.diff(np.sort(residuals, axis=0)[at], axis=0) + 1e-12
    return np.diff(at) @ np.log(gaps)


def _ranked(columns: np.ndarray, ranks: Any) -> np.ndarray:
    return quantiles(np.sort(columns, axis=0), ranks)


def _standardised(heights: np.ndarray) -> np.ndarray:
    first, median, third = quantiles(heights, [0.35, 0.5, 0.65])
    return (heights - median) / (third - first)
