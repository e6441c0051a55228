"""Turn a variable's parents into regression terms: lines, curves, labels and their products."""

from copy import copy
from enum import IntEnum
from itertools import combinations, compress
from math import ceil
from typing import Self

import numpy as np
from scipy.special import ndtr

from fairtwin.conditionals.arrays import quantiles
from fairtwin.conditionals.base import Sample

#: The terms are set up from at most this many rows, and evaluated for this many at a time.
_MOST_ROWS, _ROWS_AT_ONCE = 20_000, 4096
#: A parent's highest order of cosine is this multiple of this power of the rows.
_COSINES, _COSINES_POWER = 2.0, 0.21
#: The cosines of all parents take at most this share of the budget.
_COSINES_SHARE = 0.6
#: Cosines up to this order form one block, and the higher ones another. Surfaces use one more.
_LOW_ORDER = 4
#: An indicator is multiplied by this, which makes it about as large as a standardised number.
_INDICATOR = 2.0
#: A value with this share of the rows gets an indicator, in a parent with more than so many values.
_HEAP_SHARE, _HEAP_VALUES = 1 / 8, 12
#: A scale is judged by the correlation of its quantiles with these normal scores.
_SCORES = np.linspace(-2.4, 2.4, 25)
#: The widths of the asinh scales, in interquartile ranges: a nearly linear one, those centred on
#: the median, and those on the least value. The latter must raise the correlation by this much.
_STRAIGHT, _ABOUT_MEDIAN, _ABOUT_LEAST, _LEAST_GAIN = 2.5, (0.8, 0.3), (1.0, 0.3, 0.1, 0.02), 0.01


class Term(IntEnum):
    """Kinds of term, from the simplest to the most flexible."""

    CONSTANT = 0
    LINE = 1  # a label, or a number as it is
    TRANSFORMED = 2  # a skewed or heavy-tailed number on a log-like scale
    CURVE = 3  # a square and the low-order cosines
    PRODUCT = 4
    FINE_CURVE = 5  # the high-order cosines
    SURFACE = 6  # products that involve cosines


class Basis:
    """Regression terms in blocks, each of which is kept or shrunk as a whole.

    Curves are cosines of a parent, on a scale that makes it roughly normal. Their amplitude falls
    with the square of the frequency, so that a ridge penalty acts as a smoothing spline's does.
    Beyond the range seen here a line is extrapolated and a curve stays constant.

    Parameters
    ----------
    sample : Sample
        The training rows, of which only the parents are read.
    budget : int
        About the most terms wanted. Lines and labels are always included.

    Attributes
    ----------
    terms, blocks : ndarray
        The kind of each column, and the block to which it belongs.
    kinds : ndarray
        The kind of each block. Blocks keep their numbers under ``keep``.
    """

    def __init__(self, sample: Sample, budget: int) -> None:
        parents, labels = sample.thinned(_MOST_ROWS).parents, sample.parent_labels
        # Each term is the product of two factors, which are rows of what `_factors` returns.
        self._columns: list[tuple[int, int, float, Term, int]] = [(0, 0, 1.0, Term.CONSTANT, 0)]
        self._indicators = np.zeros((3, 0))  # The parent, the value and the share of each.
        # Each parent's centres and units: for its line, then before its asinh, to map that to
        # [0, 1], and to standardise the result.
        self._scales = np.tile([0.0, 1.0], (4, len(labels), 1))
        numeric = max(1, labels.count(0))
        highest = _COSINES * len(parents) ** _COSINES_POWER
        highest = int(min(highest, _COSINES_SHARE * budget / numeric))
        orders = [
            self._add_labels(at, parents[:, at], count)
            if count
            else self._add_number(at, parents[:, at], highest)
            for at, count in enumerate(labels)
        ]
        self._add_products(list(combinations(orders, 2)), budget)
        self._select(np.ones(len(self._columns), dtype=bool))
        self.kinds = self.terms[np.unique(self.blocks, return_index=True)[1]]

    def __call__(self, parents: np.ndarray) -> np.ndarray:
        """Evaluate the terms, with one column for each row of ``parents``."""
        design = np.empty((len(self.terms), len(parents)))
        for start in range(0, len(parents), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            factors = self._factors(parents[rows].T)
            np.multiply(factors[self._left], self._multipliers, out=design[:, rows])
            design[self._products, rows] *= factors[self._right]
        return design

    def keep(self, marked: np.ndarray) -> Self:
        """Return a basis of the ``marked`` columns."""
        kept = copy(self)
        kept._select(marked)
        return kept

    def in_use(self, table: np.ndarray) -> tuple[Self, np.ndarray]:
        """Keep the lines, and the terms with a coefficient along the last axis of ``table``."""
        used = table.any(axis=(0, 1)) | (self.terms <= Term.LINE)
        return self.keep(used), table.compress(used, axis=2)

    def reopened(self, variances: np.ndarray) -> np.ndarray:
        """Reset the prior variances of the lines that a fit dropped, so a refit can select them."""
        return np.where((self.kinds <= Term.LINE) & (variances == 0), np.nan, variances)

    def _add(self, term: Term, columns: list[tuple[int, int, float]]) -> None:
        """Add a block, given the two factors and the multiplier of each column."""
        block = self._columns[-1][-1] + 1
        self._columns += [(*column, term, block) for column in columns]

    def _indicator(self, at: int, value: float, share: float) -> int:
        """Add a centred indicator to the factors, and return its row, counted from the end."""
        self._indicators = np.c_[[at, value, share], self._indicators]
        return -self._indicators.shape[1]

    def _add_labels(self, at: int, values: np.ndarray, count: int) -> list[list[int]]:
        shares = np.bincount(values.astype(int), minlength=count) / len(values)
        codes = range(count) if count > 2 else range(1, count)
        factors = [self._indicator(at, code, shares[code]) for code in codes]
        self._add(Term.LINE, [(factor, 0, _INDICATOR) for factor in factors])
        return [factors]

    def _add_number(self, at: int, values: np.ndarray, highest: int) -> list[list[int]]:
        """Add a numeric parent's own terms, and return its factors by order, for products."""
        if np.ptp(values) == 0:
            return []
        rows = [1 + at + order * self._scales.shape[1] for order in range(highest + 2)]
        (line, first), self._scales[0, at] = rows[:2], (values.mean(), values.std())
        self._add(Term.LINE, [(line, 0, 1.0)])
        if highest < 2 or np.isin(values, [values.min(), values.max()]).all():
            return [[line]]
        distinct, counts = np.unique(values, return_counts=True)
        if counts.max() > _HEAP_SHARE * len(values) and len(distinct) > _HEAP_VALUES:
            heap = self._indicator(at, distinct[counts.argmax()], counts.max() / len(values))
            self._add(Term.TRANSFORMED, [(heap, 0, _INDICATOR)])
        centre, width, straight = _asinh_scale(values, distinct)
        scaled = np.arcsinh((values - centre) / width)
        unit = (scaled - (low := scaled.min())) / (span := np.ptp(scaled))
        self._scales[1:, at] = (centre, width), (low, span), (unit.mean(), unit.std())
        if not straight:
            self._add(Term.TRANSFORMED, [(first, 0, 1.0)])
        orders = range(2, min(highest + 1, len(distinct)))
        coarse = [(rows[k], 0, (2 / k) ** 2) for k in orders if k <= _LOW_ORDER]
        fine = [(rows[k], 0, ((_LOW_ORDER + 1) / k) ** 2) for k in orders if k > _LOW_ORDER]
        self._add(Term.CURVE, [(first, first, 4 * unit.var()), *coarse])
        self._add(Term.FINE_CURVE, fine)
        in_surfaces = ([rows[k]] for k in orders if k <= _LOW_ORDER + 1)
        return [[line if straight else first], *in_surfaces]

    def _add_products(self, pairs: list[tuple[list, list]], budget: int) -> None:
        """Add each pair's first-order products, then surfaces of the highest order that fits."""

        def products(one: list, other: list, lowest: int, highest: int) -> list[tuple]:
            return [
                (a, b, 1 / ((i + 1) * (j + 1)))
                for i, firsts in enumerate(one)
                for j, seconds in enumerate(other)
                if lowest <= i + j <= highest
                for a in firsts
                for b in seconds
            ]

        def cost(chosen: list[tuple[list, list]], order: int) -> int:
            return sum(len(products(one, other, 0, order)) for one, other in chosen)

        # Where there is no room for all pairs, those with the most terms are left out.
        room, sizes = budget - len(self._columns), [cost([pair], 0) for pair in pairs]
        for largest in sorted(set(sizes), reverse=True):
            chosen = [pair for pair, size in zip(pairs, sizes, strict=True) if size <= largest]
            if cost(chosen, 0) <= room:
                order = max(each for each in range(_LOW_ORDER + 1) if cost(chosen, each) <= room)
                for one, other in chosen:
                    self._add(Term.PRODUCT, products(one, other, 0, 0))
                    self._add(Term.SURFACE, products(one, other, 1, order))
                return

    def _select(self, marked: np.ndarray) -> None:
        self._columns = list(compress(self._columns, marked))
        left, right, multipliers, *about = map(np.array, zip(*self._columns, strict=True))
        (self.terms, self.blocks), self._products = about, np.flatnonzero(right)
        self._left, self._right = left, right[self._products]
        self._multipliers, self._last_row = multipliers[:, None], max(left.max(), right.max())

    def _factors(self, parents: np.ndarray) -> np.ndarray:
        """Return the constant, the parents' lines, asinh scales and cosines, and the indicators."""
        n_orders = ceil(self._last_row / max(len(parents), 1))
        end, (at, values, shares) = 1 + n_orders * len(parents), self._indicators[:, :, None]
        factors = np.empty((end + len(at), parents.shape[1]))
        factors[0], factors[end:] = 1.0, (parents[at[:, 0].astype(int)] == values) - shares
        by_order = factors[1:end].reshape(n_orders, *parents.shape)
        (mean, centre, low, unit_mean), (sd, width, span, unit_sd) = self._scales.T.mT[..., None]
        by_order[:1] = (parents - mean) / sd
        if n_orders > 1:
            unit = ((np.arcsinh((parents - centre) / width) - low) / span).clip(0, 1)
            by_order[1], before, last = (unit - unit_mean) / unit_sd, 1.0, np.cos(np.pi * unit)
            twice = 2 * last
            for cosine in by_order[2:]:  # Chebyshev's recurrence is faster than more cosines.
                before, last = last, np.subtract(last * twice, before, out=cosine)
        return factors


def _asinh_scale(values: np.ndarray, distinct: np.ndarray) -> tuple[float, float, bool]:
    """Choose the scale ``asinh((x - centre) / width)`` on which ``values`` look most normal.

    Returns the centre, the width and whether the scale is close to the original one.
    """
    points = quantiles(values, ndtr(_SCORES))
    spread = np.ptp(quantiles(distinct, [0.25, 0.75]))
    if points[0] == points[-1]:
        return float(points[0]), spread / 2, False
    median = points[len(points) // 2]
    options = [(median, spread * width) for width in (_STRAIGHT, *_ABOUT_MEDIAN)]
    options += [(distinct[0], spread * width) for width in _ABOUT_LEAST]
    centres, widths = np.array(options).T[:, :, None]
    fit = np.corrcoef(_SCORES, np.arcsinh((points - centres) / widths))[0, 1:]
    best = int(fit.argmax()) if fit.max() > fit[0] + _LEAST_GAIN else 0
    return *options[best], best == 0
