"""The distribution of the standardised residuals, whose shape may vary with the group."""

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin.conditionals.base import quantiles
from fairtwin.conditionals.warp import Warp

_FAR = 8.0  # A normal score beyond this has a rank of 0 or 1 in floating point.
_CHANCE_DISTANCE = 0.15  # A Cramér-von Mises distance that a shared shape seldom exceeds.


def fit_scores(residuals: np.ndarray, spans: list[slice]) -> list[Warp]:
    """Map each group's residuals to standard normal scores.

    A group keeps the pooled shape until its own residuals clearly depart from it. Errors in a
    shared shape cancel in the transport, which applies it once in each direction.
    """
    size = len(residuals)
    edge = ndtri(1 - 0.5 / max(size, 2))
    scores = np.linspace(-edge, edge, 3 + 2 * int(size ** (1 / 3)))
    pooled = quantiles(np.sort(residuals), ndtr(scores))
    ramp = 1e-9 * scores  # Keeps the pieces strictly increasing when residuals tie.
    warps = []
    for rows in spans:
        own, points = np.sort(residuals[rows]), pooled
        if 20 <= len(own) < size:
            ranks = ndtr(np.interp(own, pooled + ramp, scores))
            distance = np.sum((ranks - (np.arange(len(own)) + 0.5) / len(own)) ** 2)
            trust = max(0.0, 1 - _CHANCE_DISTANCE * (1 - len(own) / size) / distance)
            points = pooled + trust * (quantiles(own, ndtr(scores)) - pooled)
        points = points + ramp
        middle = len(points) // 2
        ends = points[[0, -1]] + 2 * (points[[0, -1]] - points[middle]) * (_FAR / edge - 1)
        warps.append(Warp(np.r_[ends[0], points, ends[1]], np.r_[-_FAR, scores, _FAR]))
    return warps
