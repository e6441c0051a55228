"""Turn a variable's parents into regression terms: lines, curves, labels and their products."""

from copy import copy
from enum import IntEnum
from itertools import combinations
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtr

from fairtwin.conditionals.base import quantiles

_SCORES = np.linspace(-2.4, 2.4, 25)
_ROWS_AT_ONCE = 4096


class Term(IntEnum):
    """Kinds of term, from the plainest to the most intricate."""

    CONSTANT = 0
    LINE = 1  # a label, or a number as it is
    BENT = 2  # a skewed or heavy-tailed number on a log-like scale
    CURVE = 3
    PRODUCT = 4
    RIPPLE = 5
    SURFACE = 6


class Basis:
    """Regression terms in blocks, each of which is kept or shrunk as a whole.

    Curves are cosines of a parent, on a scale that makes it roughly normal. Their amplitude falls
    with the square of the frequency, so that a ridge penalty acts as a smoothing spline's does.
    Beyond the range seen here a line goes on and a curve stays level.

    Parameters
    ----------
    parents : ndarray of shape (n_rows, n_parents)
        The training rows.
    labels : sequence of int
        The number of labels of each nominal parent, and 0 for the others.
    budget : int
        About the most terms wanted. Lines and labels are always included, and products only if
        there is room for all of them.

    Attributes
    ----------
    terms, blocks : ndarray
        The kind of each column, and the block to which it belongs.
    n_blocks : int
        The number of blocks, which ``keep`` does not change.
    """

    def __init__(self, parents: np.ndarray, labels: tuple[int, ...], budget: int) -> None:
        # Each term is the product of two factors. A factor is a function of one parent.
        self._factors: list[tuple] = [("one", 0, 0.0, 1.0)]
        self._columns: list[tuple[int, int, float, Term, int]] = []
        self._bends = np.tile([0.0, 1.0, 0.0, 1.0], (parents.shape[1], 1))
        self._add(Term.CONSTANT, [(0, 0, 1.0)])
        numeric = max(1, labels.count(0))
        waves = int(min(2.0 * len(parents) ** 0.21, 24, 0.6 * budget / numeric))
        orders = [
            self._add_labels(at, parents[:, at], count)
            if count
            else self._add_number(at, parents[:, at], waves)
            for at, count in enumerate(labels)
        ]
        self._add_products(list(combinations(orders, 2)), budget)
        self.n_blocks = self._columns[-1][-1] + 1
        self._compile()

    def __call__(self, parents: np.ndarray) -> np.ndarray:
        """Evaluate the terms, with one column for each row of ``parents``."""
        design = np.empty((len(self.terms), len(parents)))
        for start in range(0, len(parents), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            factors = self._evaluate(parents[rows].T)
            np.multiply(factors[self._at_left], self._height, out=design[:, rows])
            design[self._products, rows] *= factors[self._at_right]
        return design

    def keep(self, columns: np.ndarray) -> Self:
        """Return a basis of some of the columns."""
        kept = copy(self)
        kept._columns = [self._columns[column] for column in columns]
        kept._compile()
        return kept

    def with_jumps(self, jumps: list[tuple[int, float]]) -> Self:
        """Return a basis with a further term for each (parent, value) at which there is a step."""
        wider = copy(self)
        wider._columns, wider._factors = list(self._columns), list(self._factors)
        for at, value in jumps:
            wider._add(Term.BENT, [(wider._factor("above", at, value, 0.5), 0, 2.0)])
        wider.n_blocks += len(jumps)
        wider._compile()
        return wider

    def _factor(self, *description: object) -> int:
        self._factors.append(description)
        return len(self._factors) - 1

    def _add(self, term: Term, columns: list[tuple[int, int, float]]) -> None:
        block = self._columns[-1][-1] + 1 if self._columns else 0
        self._columns += [(*column, term, block) for column in columns]

    def _add_labels(self, at: int, values: np.ndarray, count: int) -> list[list[int]]:
        shares = np.bincount(values.astype(int), minlength=count) / len(values)
        codes = range(count) if count > 2 else range(1, count)
        factors = [self._factor("equal", at, code, shares[code]) for code in codes]
        self._add(Term.LINE, [(factor, 0, 2.0) for factor in factors])
        return [factors]

    def _add_number(self, at: int, values: np.ndarray, waves: int) -> list[list[int]]:
        """Add a numeric parent's own terms, and return its factors by order, for products."""
        values = np.sort(values)
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) == 1:
            return []
        line = self._factor("line", at, values.mean(), values.std())
        self._add(Term.LINE, [(line, 0, 1.0)])
        waves = min(waves, len(distinct) - 1)
        if waves < 2:
            return [[line]]
        if counts.max() > len(values) / 8 and len(distinct) > 12:
            share = counts.max() / len(values)
            heap = self._factor("equal", at, distinct[counts.argmax()], share)
            self._add(Term.BENT, [(heap, 0, 2.0)])
        centre, width, straight = _bend(values, distinct)
        bent = np.arcsinh((values - centre) / width)
        self._bends[at] = centre, width, bent.min(), np.ptp(bent)
        unit = (bent - bent.min()) / np.ptp(bent)
        first = self._factor("unit", at, unit.mean(), unit.std())
        if not straight:
            self._add(Term.BENT, [(first, 0, 1.0)])
        cosines = {k: self._factor("wave", at, k, 0.0) for k in range(2, waves + 1)}
        low = [(cosines[k], 0, 4 / k**2) for k in cosines if k <= 4]
        self._add(Term.CURVE, [(first, first, 4 * unit.var()), *low])
        self._add(Term.RIPPLE, [(cosines[k], 0, 25 / k**2) for k in cosines if k > 4])
        return [[first if not straight else line], *([cosines[k]] for k in cosines if k <= 5)]

    def _add_products(self, pairs: list[tuple[list, list]], budget: int) -> None:
        """Add plain products of pairs, then surfaces of as high an order as the budget allows."""

        def products(one: list, other: list, lowest: int, highest: int) -> list[tuple]:
            return [
                (a, b, 1 / ((i + 1) * (j + 1)))
                for i, firsts in enumerate(one)
                for j, seconds in enumerate(other)
                if lowest <= i + j <= highest
                for a in firsts
                for b in seconds
            ]

        def cost(order: int) -> int:
            return sum(len(products(one, other, 0, order)) for one, other in pairs)

        room = budget - len(self._columns)
        if cost(0) <= room:
            order = next(order for order in (4, 3, 2, 1, 0) if cost(order) <= room)
            for one, other in pairs:
                self._add(Term.PRODUCT, products(one, other, 0, 0))
                self._add(Term.SURFACE, products(one, other, 1, order))

    def _compile(self) -> None:
        """Gather the factors in use by type, so that each type takes one array operation."""
        left, right, heights, self.terms, self.blocks = map(
            np.array, zip(*self._columns, strict=True)
        )
        used = sorted({*left.tolist(), *right.tolist()} - {0})
        order, self._plan = [0], {}
        for kind in ("line", "equal", "above", "unit", "wave"):
            members = [factor for factor in used if self._factors[factor][0] == kind]
            if members:
                at, a, b = np.array([self._factors[factor][1:] for factor in members]).T
                rows = slice(len(order), len(order) + len(members))
                self._plan[kind] = (rows, at.astype(int), a[:, None], b[:, None])
                order += members
        place = np.zeros(len(self._factors), dtype=int)
        place[order] = np.arange(len(order))
        self._products = np.flatnonzero(right)
        self._at_left, self._at_right = place[left], place[right[self._products]]
        self._size, self._height = len(order), heights[:, None]

    def _evaluate(self, parents: np.ndarray) -> np.ndarray:
        factors = np.empty((self._size, parents.shape[1]))
        factors[0] = 1.0
        if "unit" in self._plan or "wave" in self._plan:
            centre, width, low, span = self._bends.T[:, :, None]
            unit = ((np.arcsinh((parents - centre) / width) - low) / span).clip(0, 1)
        for kind, (rows, at, a, b) in self._plan.items():
            if kind == "equal":
                factors[rows] = (parents[at] == a) - b
            elif kind == "above":
                factors[rows] = (parents[at] > a) - b
            elif kind == "wave":
                orders = a[:, 0].astype(int)  # Chebyshev's recurrence is faster than cosines.
                factors[rows] = chebvander(np.cos(np.pi * unit), orders.max())[at, :, orders]
            else:
                factors[rows] = ((parents if kind == "line" else unit)[at] - a) / b
        return factors


def _bend(values: np.ndarray, distinct: np.ndarray) -> tuple[float, float, bool]:
    """Choose the scale ``asinh((x - centre) / width)`` on which sorted ``values`` look most normal.

    Returns the centre, the width and whether the scale is close to the original one.
    """
    points = quantiles(values, ndtr(_SCORES))
    spread = np.ptp(quantiles(distinct, [0.25, 0.75]))
    if points[0] == points[-1]:
        return float(points[0]), spread / 2, False
    options = [(points[12], 2.5 * spread)]
    options += [(points[12], spread * width) for width in (0.8, 0.3)]
    options += [(distinct[0], spread * width) for width in (1.0, 0.3, 0.1, 0.02)]
    centres, widths = np.array(options).T[:, :, None]
    fit = np.corrcoef(_SCORES, np.arcsinh((points - centres) / widths))[0, 1:]
    best = int(fit.argmax()) if fit.max() > fit[0] + 0.01 else 0
    return *options[best], best == 0
