"""The values that a numeric variable can take: those seen, and the point masses among them."""

import numpy as np

_HEAVY = 0.08  # A value that holds this share of the rows gets a probability of its own.
_MOST_SPIKES = 10


class Support:
    """List the values of a variable, so that every twin has one that somebody showed.

    Each value owns a *cell*, the stretch of the line that is closer to it than to any other. The
    values are also cut into ordered classes: each heavy value, and the stretches between them.
    A *spike* is a heavy value that towers over its neighbours, like a capital gain of zero. The
    other values form the *body*, which is modelled as a continuous variable that was rounded.

    Attributes
    ----------
    values, counts : ndarray
        The distinct values in order, and the number of rows that hold each.
    tied : ndarray of bool
        Which values stand for their whole cell, so that a rank within it is drawn.
    lows, highs : ndarray
        The least and the greatest value in each class.
    spikes : ndarray of bool
        Which classes are spikes.
    cuts : ndarray
        The edges between classes, for the continuous variable behind the body.
    """

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.counts = distinct, counts = np.unique(values, return_counts=True)
        heavy = (counts >= _HEAVY * len(values)) & (counts >= 5)
        padded = np.pad(counts, 1)
        towers = counts > 3 * np.maximum(padded[:-2], padded[2:])
        # Values that repeat so often can be taken for all that there are.
        listed = (counts == 1).sum() <= 0.02 * counts[~(heavy & towers)].sum()
        self.tied = (counts > 1) | listed
        if not listed:
            least = max(8, len(values) / 300, np.sort(counts * towers)[-_MOST_SPIKES:][0])
            heavy |= towers & (counts >= least)
        spike = heavy & towers
        if len(distinct) <= 3 or (~spike).sum() <= 1:
            heavy = spike = np.ones(len(distinct), dtype=bool)
        starts = np.flatnonzero(heavy | np.r_[True, heavy[:-1]])
        self.lows, self.highs = distinct[starts], distinct[np.r_[starts[1:] - 1, -1]]
        self.spikes = spike[starts]
        if len(body := distinct[~spike]):
            middles = (body[1:] + body[:-1]) / 2
            self.cuts = np.r_[-np.inf, middles, np.inf][np.searchsorted(body, self.lows[1:])]
            self._body, self._body_tied = body, self.tied[~spike]
            self._edges = np.r_[2 * body[0] - middles[0], middles, 2 * body[-1] - middles[-1]]

    def classify(self, values: np.ndarray) -> np.ndarray:
        """Return the first class that reaches up to each value."""
        return np.minimum(np.searchsorted(self.highs, values), len(self.highs) - 1)

    def cell(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the cell of each tied value of the body, and any other value twice."""
        if not self._body_tied.any():
            return values, values
        at = np.searchsorted(self._edges[1:-1], values)
        wide = (self._body[at] == values) & self._body_tied[at]
        return np.where(wide, self._edges[at], values), np.where(wide, self._edges[at + 1], values)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Round points on the line to values of the body."""
        return self._body[np.searchsorted(self._edges[1:-1], points)]
