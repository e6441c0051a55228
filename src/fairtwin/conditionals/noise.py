"""The distribution of the standardised residuals, whose shape may vary with the group."""

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin.conditionals.base import Sample, weighted_quantiles
from fairtwin.conditionals.warp import Warp

_FAR = 8.0  # A normal score beyond this has a rank of 0 or 1 in floating point.
_CHANCE_DISTANCE = 0.15  # A Cramér-von Mises distance that a shared shape seldom exceeds.


def fit_scores(residuals: Sample) -> list[Warp]:
    """Map each group's residuals to standard normal scores.

    A group keeps the pooled shape until its own residuals clearly depart from it. Errors in a
    shared shape cancel in the transport, which applies it once in each direction.
    """
    size = len(residuals.values)
    edge = ndtri(1 - 0.5 / max(size, 2))
    scores = np.linspace(-edge, edge, 3 + 2 * int(size ** (1 / 3)))
    pooled = weighted_quantiles(residuals.values, residuals.weights, ndtr(scores))
    ramp = 1e-9 * scores  # Keeps the pieces strictly increasing when residuals tie.
    warps = []
    for _, rows in residuals.by_group():
        own, points = residuals.take(rows), pooled
        if 20 <= (count := len(own.values)) < size:
            even = (np.arange(count) + 0.5) / count
            found = weighted_quantiles(own.values, own.weights, np.r_[even, ndtr(scores)])
            ranks = ndtr(np.interp(found[:count], pooled + ramp, scores))
            worth = count if own.weights is None else own.weights.sum()
            distance = worth * np.mean((ranks - even) ** 2)
            trust = max(0.0, 1 - _CHANCE_DISTANCE * (1 - count / size) / distance)
            points = pooled + trust * (found[count:] - pooled)
        points = points + ramp
        middle = len(points) // 2
        ends = points[[0, -1]] + 2 * (points[[0, -1]] - points[middle]) * (_FAR / edge - 1)
        warps.append(Warp(np.r_[ends[0], points, ends[1]], np.r_[-_FAR, scores, _FAR]))
    return warps
