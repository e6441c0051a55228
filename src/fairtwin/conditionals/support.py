"""The values that a numeric variable can take: those seen, and the point masses among them."""

import numpy as np
from scipy.special import ndtr

_HEAVY = 0.08  # A value that holds this share of the rows gets a probability of its own.
_MOST_SPIKES = 4
_HEAPED = 0.02  # The share of rows in heaps at which cells are sized by their counts.
_COMMON = 15  # A count of this many is taken as it is.
_KNOTS = ndtr(np.linspace(-4, 4, 25))


class Support:
    """List the values of a variable, so that every twin has one that somebody showed.

    Each value owns a *cell*, the stretch of the line that is closer to it than to any other. The
    values are also cut into ordered classes: each heavy value, and the stretches between them.
    A *spike* is a heavy value that towers over its neighbours, like a capital gain of zero. The
    other values form the *body*, which is modelled as a continuous variable that was rounded.
    If people heap on some of them, such as round sums, each cell is as wide as its count warrants.

    Attributes
    ----------
    values, counts : ndarray
        The distinct values in order, and the number of rows that hold each.
    masses : ndarray
        The counts less the luck of the sample: rare values share theirs by the room around them.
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
        self.masses = _denoised(distinct, counts)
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
            inner = _heaped_edges(body, self.masses[~spike], middles)
            self._body, self._body_tied, self._heaped = body, self.tied[~spike], inner is not None
            inner = middles if inner is None else inner
            self.cuts = np.r_[-np.inf, inner, np.inf][np.searchsorted(body, self.lows[1:])]
            self._edges = np.r_[2 * body[0] - middles[0], inner, 2 * body[-1] - middles[-1]]

    def classify(self, values: np.ndarray) -> np.ndarray:
        """Return the first class that reaches up to each value."""
        return np.minimum(np.searchsorted(self.highs, values), len(self.highs) - 1)

    def cell(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the cell of each tied value of the body, and any other value twice."""
        if self._heaped:
            low, high = (np.searchsorted(self._body, values, side) for side in ("left", "right"))
            return self._edges[low], self._edges[high]
        if not self._body_tied.any():
            return values, values
        at = np.searchsorted(self._edges[1:-1], values)
        wide = (self._body[at] == values) & self._body_tied[at]
        return np.where(wide, self._edges[at], values), np.where(wide, self._edges[at + 1], values)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Round points on the line to values of the body."""
        return self._body[np.searchsorted(self._edges[1:-1], points)]


def _heaped_edges(values: np.ndarray, counts: np.ndarray, middles: np.ndarray) -> np.ndarray | None:
    """Return edges between ``values`` that flatten their heaps, or ``None`` if there are few."""
    upto = counts.cumsum()
    knots = np.unique(np.r_[0, np.searchsorted(upto, _KNOTS * upto[-1]), len(values) - 1])
    ranks = (upto - counts / 2)[knots]
    smooth, inside = np.diff(np.interp(middles, values[knots], ranks)), counts[1:-1]
    heaps = inside > 1.5 * smooth + 3 * np.sqrt(smooth + 1)
    if (inside - smooth)[heaps].sum() < _HEAPED * upto[-1]:
        return None
    return np.interp(upto[:-1], ranks, values[knots])


def _denoised(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Share the counts of rare values within short runs. Common values and heaps keep theirs."""
    if len(values) < 3 or counts.min() >= _COMMON:
        return counts.astype(float)
    upto, widths = counts.cumsum(), np.gradient(values)
    ends = upto[-1] * ndtr(np.linspace(-4, 4, int(4 * upto[-1] ** (1 / 3))))
    runs = np.searchsorted(ends, upto - counts / 2)
    # A value beside an empty stretch must not claim it.
    widths = np.minimum(
        widths, 6 * np.exp(np.bincount(runs, np.log(widths))[runs] / np.bincount(runs)[runs])
    )
    rare = counts < _COMMON
    for _ in range(3):
        density = np.bincount(runs, counts * rare) / (np.bincount(runs, widths * rare) + 1e-300)
        shared = widths * density[runs]
        masses, rare = (
            np.where(rare, shared, counts),
            rare & (counts <= 1 + shared + 2 * np.sqrt(shared)),
        )
    return masses
