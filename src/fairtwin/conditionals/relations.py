"""Keep a variable's exact relations with its parents, whatever model describes the rest."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairtwin.conditionals.anchors import Anchor, find_anchor, find_bounds
from fairtwin.conditionals.base import Distribution, Fitted, Sample, borders, pick

_BELOW, _EQUAL, _ABOVE = range(3)
Learner = Callable[[Sample], Fitted]


def fit_with_relations(sample: Sample, learn: Learner) -> Fitted:
    """Fit a model by ``learn`` to whatever the relations in ``sample`` leave open."""
    anchor = find_anchor(sample)
    if anchor is not None:
        anchors = anchor(sample.parents, sample.groups)
        open_rows = np.isnan(anchors) & np.isnan(sample.parents).any(axis=1)
        if (anchor.matches(sample.values, anchors) | open_rows).all():
            identity = Identity(anchor, sample.n_labels)
            return Partial(identity, learn(_open(sample))) if open_rows.any() else identity
        anchor = None if sample.n_labels else anchor
    floors, caps = find_bounds(sample)
    if anchor is None and not floors and not caps:
        return learn(sample)
    return Related(sample, anchor, floors, caps, learn)


class Identity:
    """A variable that always equals a formula of its parents."""

    def __init__(self, anchor: Anchor, n_labels: int) -> None:
        self.anchor, self._n_labels = anchor, n_labels

    def refit(self, sample: Sample) -> Self:
        """Return this model, which holds in any resample."""
        return self

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> "PointMass":
        """Return a point mass for each row of ``parents``: NaN where the formula is undefined."""
        return PointMass(self.anchor, self.anchor(parents, group), self._n_labels)


class PointMass(Distribution):
    """All the probability on one value for each row."""

    def __init__(self, anchor: Anchor, points: np.ndarray, n_labels: int) -> None:
        self._anchor, self.points = anchor, points
        self.probabilities = 1.0 * (points[:, None] == np.arange(n_labels))

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        equal, above = self._anchor.matches(values, self.points), values > self.points
        return 1.0 * (above & ~equal), 1.0 * (above | equal)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return each row's value."""
        return self.points.copy()


@dataclass(frozen=True)
class Partial:
    """An identity, and a model for the rows that lack a parent which it needs."""

    identity: Identity
    rest: Fitted

    def refit(self, sample: Sample) -> Self:
        """Return a copy with the same identity, fitted to a resample."""
        return replace(self, rest=self.rest.refit(_open(sample)))

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        return _Either(self.identity.law(parents, group), self.rest.law(parents, group, own))


class _Either(Distribution):
    def __init__(self, exact: PointMass, rest: Distribution) -> None:
        self._exact, self._rest, self._open = exact, rest, np.isnan(exact.points)
        if exact.probabilities.shape[1]:
            rows = self._open[:, None]
            self.probabilities = np.where(rows, rest.probabilities, exact.probabilities)

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ends = (law.interval(values) for law in (self._rest, self._exact))
        below, upto = np.where(self._open, *ends)
        return below, upto

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        return np.where(self._open, self._rest.quantile(ranks), self._exact.points)


class Related:
    """A variable that stays between some parents, or that often equals a formula of them.

    One model gives the probabilities of being below the formula, at it and above it. Another,
    fitted to the rows that are not at it, is cut down to each side and to the bounds.
    """

    def __init__(
        self,
        sample: Sample,
        anchor: Anchor | None,
        floors: list[int],
        caps: list[int],
        learn: Learner,
    ) -> None:
        self.anchor, self._floors, self._caps = anchor, floors, caps
        self.values = np.unique(sample.values)
        self._chooser: Fitted | None = None
        if anchor is not None:
            self._seen = np.unique(_sides(anchor, sample))
            # The formula's value is possible beyond the range only if it was never seen to be.
            anchors, (low, high) = anchor(sample.parents, sample.groups), self.values[[0, -1]]
            self._reach = (
                low if (anchors < low).any() else -np.inf,
                high if (anchors > high).any() else np.inf,
            )
            sides, sample = self._split(anchor, sample)
            self._chooser = learn(sides)
        self._rest = learn(sample)

    def refit(self, sample: Sample) -> Self:
        """Return a copy with the same relations, fitted to a resample."""
        other = copy(self)
        if self.anchor is not None and self._chooser is not None:
            sides, sample = self._split(self.anchor, sample)
            other._chooser = self._chooser.refit(sides)
        other._rest = self._rest.refit(sample)
        return other

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        # Each side is a run of the listed values, from one position up to another.
        floor = np.fmax.reduce(parents[:, self._floors], axis=1, initial=-np.inf)
        cap = np.fmin.reduce(parents[:, self._caps], axis=1, initial=np.inf)
        start = np.minimum(np.searchsorted(self.values, floor), len(self.values) - 1)
        stop = np.maximum(np.searchsorted(self.values, cap, "right"), start + 1)
        shares, anchors = np.zeros((len(parents), 3)), np.full(len(parents), np.nan)
        if self.anchor is not None and self._chooser is not None:
            anchors = self.anchor(parents, group)
            side = (
                None
                if own is None
                else np.searchsorted(self._seen, _side(self.anchor, own, anchors))
            )
            shares[:, self._seen] = self._chooser.law(parents, group, side).probabilities
            shares[:, _EQUAL] += 1e-9
            shares[:, _EQUAL] *= (anchors >= self._reach[0]) & (anchors <= self._reach[1])
        inner = [
            np.searchsorted(self.values, anchors, side).clip(start, stop)
            for side in ("left", "right")
        ]
        ends = np.column_stack([start, *inner, stop])
        shares[:, ::2] = (shares[:, ::2] + 1e-12) * (ends[:, 1::2] > ends[:, ::2])
        shares[:, _EQUAL] += ~shares.any(axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        return Sides(self, self._rest.law(parents, group, own), shares, anchors, ends, (floor, cap))

    def _split(self, anchor: Anchor, sample: Sample) -> tuple[Sample, Sample]:
        """Return each row's side as a label, and the rows that are not at the formula."""
        sides = _sides(anchor, sample)
        labels = np.searchsorted(self._seen, sides).astype(float)
        rest = sides != _EQUAL
        # A group that is nearly always at the formula keeps its rows, so that it has some.
        rest |= (np.bincount(sample.groups, rest) < 2)[sample.groups]
        return replace(sample, values=labels, n_labels=len(self._seen)), sample.take(rest)


class Sides(Distribution):
    """A stretch of another distribution, a point mass, and a second stretch.

    Attributes
    ----------
    limits : tuple of ndarray
        The least and the greatest value that each row's parents allow.
    """

    def __init__(
        self,
        model: Related,
        rest: Distribution,
        shares: np.ndarray,
        anchors: np.ndarray,
        ends: np.ndarray,
        limits: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.limits = limits
        self._anchor, self._values, self._rest = model.anchor, model.values, rest
        self.probabilities, self._anchors, self._ends = shares, anchors, ends
        self._before = shares.cumsum(axis=1) - shares
        self._edges = np.column_stack([rest.cdf(each) for each in borders(model.values)[ends.T]])

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        side = np.full(len(values), _BELOW)
        if self._anchor is not None:
            side = _side(self._anchor, values, self._anchors)
        start = pick(self._edges, side)
        width = pick(self._edges, side + 1) - start
        inside = (np.array(self._rest.interval(values)) - start) / np.maximum(width, 1e-300)
        inside = np.where((side == _EQUAL) | (width <= 0), [[0.0], [1.0]], inside.clip(0, 1))
        below, upto = pick(self._before, side) + pick(self.probabilities, side) * inside
        return below, upto

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""
        ranks = ranks.clip(1e-7, 1 - 1e-7)
        side = (self._before[:, 1:] < ranks[:, None]).sum(axis=1)
        inside = ((ranks - pick(self._before, side)) / pick(self.probabilities, side)).clip(0, 1)
        start = pick(self._edges, side)
        points = self._rest.quantile(start + inside * (pick(self._edges, side + 1) - start))
        least, most = (
            self._values.take(pick(self._ends, side + step) - step, mode="clip") for step in (0, 1)
        )
        return np.where(side == _EQUAL, self._anchors, points.clip(least, most))


def _open(sample: Sample) -> Sample:
    """Keep the rows that lack a parent, and all those of a group that has too few such."""
    rows = np.isnan(sample.parents).any(axis=1)
    return sample.take(rows | (np.bincount(sample.groups, rows) < 10)[sample.groups])


def _side(anchor: Anchor, values: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    unequal = np.where(values > anchors, _ABOVE, _BELOW)
    return np.where(anchor.matches(values, anchors), _EQUAL, unequal)


def _sides(anchor: Anchor, sample: Sample) -> np.ndarray:
    return _side(anchor, sample.values, anchor(sample.parents, sample.groups))
