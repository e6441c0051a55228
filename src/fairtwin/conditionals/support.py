"""The values that a numeric variable can take: its rounding, limits, point masses and heaps."""

import numpy as np
from scipy.special import ndtr

from fairtwin.conditionals.arrays import count_below, midpoints

_MOST_DECIMALS = 6
#: A value with this share of the rows, and this many, gets a probability of its own.
_HEAVY_SHARE, _HEAVY_ROWS = 0.08, 5
#: A spike has over this many times the rows of both its neighbours.
_SPIKE_RATIO = 3
#: A continuous variable also has up to four small point masses, with this share and count.
_SMALL_MASSES, _SMALL_SHARE, _SMALL_ROWS = 4, 1 / 300, 8
#: With up to this many values, all are point masses.
_FEW_VALUES = 3
#: The values seen are taken for all possible ones if at most this share of the rows is unique.
_UNIQUE_SHARE = 0.02
#: So are those of a rating scale with up to this many points, each seen twice on average.
_SHORT_SCALE = 11
#: The share of rows in heaps, or in ties that rounding does not explain, that marks heaping.
_HEAPED_SHARE = 0.02
#: A heap has this many times its expected count, and this many standard errors more.
_HEAP_RATIO, _HEAP_ERRORS = 1.5, 3
#: The counts are smoothed by a line through these ranks.
_KNOTS = ndtr(np.linspace(-4, 4, 25))
#: The density at a row is read from this many rows on each side.
_NEIGHBOURS = 8
#: An end is a limit if its nearest rows, this many, lie within this share of the noise's spread.
_CROWD, _CROWDED = 10, 0.3
#: Twice the standard deviation of a normal variable lies between these ranks.
_ONE_DEVIATION = [0.16, 0.84]
#: No twin falls in a gap that is this many times the range of the neighbouring values.
_HOLE = 5
#: No twin crosses one of these unless somebody did.
_NATURAL_LIMITS = np.array([-1.0, 0.0, 1.0, 100.0])


class Rounding:
    """The evenly spaced points to which a variable was rounded, if it was.

    Attributes
    ----------
    step : float
        Their spacing, or 0.
    decimals : int or None
        Their decimal places.

    Examples
    --------
    >>> grid = Rounding(np.array([0.25, 1.0, 2.5]))
    >>> grid.step, grid.nearest(np.array([1.6]))
    (0.25, array([1.5]))
    """

    def __init__(self, values: np.ndarray) -> None:
        self.decimals: int | None = None
        self.step = 0.0
        for places in range(_MOST_DECIMALS + 1):
            if all((part.round(places) == part).all() for part in (values[:_CROWD], values)):
                units = np.rint(values * 10**places)
                if np.abs(units).max() < 2**53:  # Beyond this, every float is a whole number.
                    self.decimals = places
                    self.step = max(int(np.gcd.reduce(units.astype(np.int64))), 1) / 10**places
                break

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Round to the grid."""
        if self.decimals is None:
            return points
        return (np.rint(points / self.step) * self.step).round(self.decimals) + 0.0

    def upwards(self, points: np.ndarray, strictly: bool) -> np.ndarray:
        """Round up to the grid and, if ``strictly``, away from a point that is on it."""
        nearest = self.nearest(points)
        above = self.nearest(nearest + self.step) if self.step else np.nextafter(points, np.inf)
        return np.where(nearest <= points if strictly else nearest < points, above, nearest)


class Support:
    """Say which values a twin may have, and which interval of the line rounds to each.

    The values are cut into ordered classes: each heavy value, and the intervals between them. A
    value is *heavy* if many rows hold it. A heavy spike, like a gain of zero, is a *point mass*.
    The other values form the *body*, which is modelled as a continuous variable that was rounded.
    Each value of the body stands for a *cell*: all that rounds to it.

    Parameters
    ----------
    values : ndarray
        The variable.
    residuals : ndarray, optional
        Its residuals from a trend in the parents. Twins may then take any point of the grid.

    Attributes
    ----------
    values, counts : ndarray
        The distinct values in order, and the number of rows that hold each.
    listed : bool
        Whether these repeat so often that they can be taken for all the possible values.
    heaped : bool
        Whether many of them repeat more often than the rounding explains, as round sums do.
    discrete : bool
        Whether a twin must take one of them. Otherwise it takes any point of ``grid``.
    detrended : bool
        Whether ``residuals`` were given.
    grid : Rounding
        The rounding.
    lows, highs : ndarray
        The least and the greatest value in each class. The outer ones may lie beyond those seen.
    masses : ndarray of bool
        Which classes are point masses.
    cuts : ndarray
        The edges between classes, for the continuous variable behind the body.
    """

    def __init__(self, values: np.ndarray, residuals: np.ndarray | None = None) -> None:
        self.values, self.counts = distinct, counts = np.unique(values, return_counts=True)
        self.grid = Rounding(distinct)
        heavy, mass, self.listed = _heavy_values(counts)
        self.discrete, self.heaped, self.detrended = self.listed, True, residuals is not None
        starts = np.flatnonzero(heavy | np.r_[True, heavy[:-1]])
        self.lows, self.highs = distinct[starts], distinct[np.r_[starts[1:] - 1, -1]]
        self.masses = mass[starts]
        self._body, counts = distinct[~mass], counts[~mass]
        if not len(self._body):
            return
        self.heaped = _has_heaps(self._body, counts, self.grid)
        self.heaped |= not self.listed and _has_excess_ties(self._body, counts, self.grid.step)
        self.discrete = (self.listed or self.heaped) and residuals is None
        inner = middles = midpoints(self._body)
        if self.discrete:
            inner = _cell_edges(self._body, counts) if self.heaped else middles
        else:
            self._holes = _find_holes(self._body) if residuals is None else np.zeros(0)
            limits = _find_limits(values, values if residuals is None else residuals, self.grid)
            self.lows[0] = self.lows[0] if heavy[0] else limits[0]
            self.highs[-1] = self.highs[-1] if heavy[-1] else limits[1]
        self._edges = np.r_[2 * self._body[0] - middles[0], inner, 2 * self._body[-1] - middles[-1]]
        self.cuts = np.r_[-np.inf, inner, np.inf][np.searchsorted(self._body, self.lows[1:])]

    def classify(self, values: np.ndarray) -> np.ndarray:
        """Return the first class that reaches up to each value."""
        return count_below(self.highs[:-1], values)

    def cell(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of each value's cell in the body. They are one array if none is wide."""
        if not self.discrete:
            half = self.grid.step / 2
            return (values - half, values + half) if half else (values, values)
        low = count_below(self._body, values)
        high = low + (self._body.take(low, mode="clip") == values)
        if self.heaped or not self.grid.step:
            return self._edges[low], self._edges[high]
        step = np.where(low < high, self.grid.step, np.inf)
        return self._edges[low].clip(values - step), self._edges[high].clip(None, values + step)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Round points on the line to values of the body."""
        if self.discrete:
            return self._body[count_below(self._edges[1:-1], points)]
        if len(self._holes):
            at = np.searchsorted(self._holes, points)
            ends = self._holes[np.searchsorted(midpoints(self._holes), points)]
            points = np.where(at % 2 == 1, ends, points)
        return self.grid.nearest(points)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Return the possible value that is nearest to each point."""
        if self.discrete:
            return self.values[count_below(midpoints(self.values), points)]
        at = np.searchsorted(midpoints(np.ravel([self.lows, self.highs], "F"))[1::2], points)
        return self.snap(points).clip(self.lows[at], self.highs[at])

    def at_least(self, points: np.ndarray, strictly: bool = False) -> np.ndarray:
        """Return the least possible value from each point upwards, or infinity."""
        if self.discrete:
            at = np.searchsorted(self.values, points, "right" if strictly else "left")
            return np.r_[self.values, np.inf][at]
        found = np.maximum(self.grid.upwards(points, strictly), self.lows[0])
        return np.where(found > self.highs[-1], np.inf, found)

    def at_most(self, points: np.ndarray, strictly: bool = False) -> np.ndarray:
        """Return the greatest possible value from each point downwards, or minus infinity."""
        if self.discrete:
            at = np.searchsorted(self.values, points, "left" if strictly else "right")
            return np.r_[-np.inf, self.values][at]
        found = np.minimum(0.0 - self.grid.upwards(-points, strictly), self.highs[-1])
        return np.where(found < self.lows[0], -np.inf, found)

    def heaviest(self) -> float | None:
        """Return the commonest value, if it is heavy."""
        heavy = self.counts.max() >= max(_HEAVY_SHARE * self.counts.sum(), _HEAVY_ROWS)
        return float(self.values[self.counts.argmax()]) if heavy else None


def _find_holes(values: np.ndarray) -> np.ndarray:
    """List the ends of the gaps that are far wider than the range of the values beside them."""
    padded = np.pad(values, _NEIGHBOURS, constant_values=(-np.inf, np.inf))
    before, after = values - padded[: len(values)], padded[2 * _NEIGHBOURS :] - values
    wide = np.flatnonzero(np.diff(values) > _HOLE * np.minimum(before[:-1], after[1:]))
    return values[np.ravel([wide, wide + 1], "F")]


def _find_limits(values: np.ndarray, noise: np.ndarray, grid: Rounding) -> tuple[float, float]:
    """Return the least and the greatest value that a twin may have.

    At a real limit the last values lie close together, compared with the spread of ``noise``. In a
    thin tail, a twin may pass the last value seen, by up to the range.
    """
    ordered, limits = np.sort(values), []
    spread = np.ptp(np.nanquantile(noise, _ONE_DEVIATION)) / 2
    for sign, side in [(-1, -ordered[::-1]), (1, ordered)]:
        end, natural = side[-1], sign * _NATURAL_LIMITS
        crowded = end - side[-_CROWD:][0] <= _CROWDED * spread
        # A natural limit may itself be impossible, as a wage of 0 is, so twins stop halfway to it.
        room = min([end - side[0], *(natural[natural >= end] - end) / 2])
        limits.append(sign * float(end if crowded else grid.nearest(end + grid.nearest(room))))
    return limits[0], limits[1]


def _heavy_values(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Mark the heavy values and the point masses, and tell whether the values are listed."""
    size, padded = counts.sum(), np.pad(counts, 1)
    heavy = counts >= max(_HEAVY_SHARE * size, _HEAVY_ROWS)
    spikes = counts > _SPIKE_RATIO * np.maximum(padded[:-2], padded[2:])
    # Good and Turing: the share of unique rows is the probability of a value not yet seen.
    listed = bool((counts == 1).sum() <= _UNIQUE_SHARE * counts[~(heavy & spikes)].sum())
    listed |= len(counts) <= min(_SHORT_SCALE, size / 2)
    if not listed:
        largest = np.sort(counts * spikes)[-_SMALL_MASSES:][0]
        heavy |= spikes & (counts >= max(_SMALL_ROWS, _SMALL_SHARE * size, largest))
    mass = heavy & spikes
    if len(counts) <= _FEW_VALUES or (~mass).sum() <= 1:
        return np.ones_like(mass), np.ones_like(mass), True
    return heavy, mass, listed


def _has_excess_ties(values: np.ndarray, counts: np.ndarray, step: float) -> bool:
    """Tell whether values repeat more often than a smooth density, rounded to ``step``, would."""
    if counts.max() == 1:
        return False
    rows, places = values.repeat(counts), np.arange(counts.sum())
    first, last = ((places + side * _NEIGHBOURS).clip(0, len(rows) - 1) for side in (-1, 1))
    span = rows[last] - rows[first] + step
    others = (last - first) * step / np.where(span > 0, span, 1)
    expected = np.sum(-np.expm1(-others))
    excess = counts[counts > 1].sum() - expected
    return bool(excess > _HEAPED_SHARE * len(rows) + _HEAP_ERRORS * np.sqrt(expected + 1))


def _has_heaps(values: np.ndarray, counts: np.ndarray, grid: Rounding) -> bool:
    """Tell whether many rows hold values that stand out from the next points of the grid."""
    adjacent = grid.nearest(np.diff(values)) == grid.step
    beside = np.maximum(np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0])
    return _stand_out(counts, beside, counts.sum())


def _cell_edges(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the edges between ``values``: halfway, unless that leaves some cells too full."""
    middles = midpoints(values)
    smooth = np.diff(np.interp(middles, *_smoothed_ranks(values, counts)))
    too_full = _stand_out(counts[1:-1], smooth, counts.sum())
    return edges_by_count(values, counts) if too_full else middles


def _stand_out(counts: np.ndarray, expected: np.ndarray, n_rows: int) -> bool:
    """Tell whether the counts that clearly exceed their expectation hold many excess rows."""
    heaps = counts > _HEAP_RATIO * expected + _HEAP_ERRORS * np.sqrt(expected + 1)
    return bool((counts - expected)[heaps].sum() >= _HEAPED_SHARE * n_rows + _HEAVY_ROWS)


def edges_by_count(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return edges between ``values`` that make each cell as wide as its count warrants."""
    return np.interp(counts.cumsum()[:-1], *_smoothed_ranks(values, counts)[::-1])


def _smoothed_ranks(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a few of the values, with the number of rows below the middle of each."""
    upto = counts.cumsum()
    knots = np.unique(np.r_[0, np.searchsorted(upto, _KNOTS * upto[-1]), len(values) - 1])
    return values[knots], (upto - counts / 2)[knots]
