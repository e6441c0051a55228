"""What the walk over the graph asks of a conditional model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, clone


@dataclass(frozen=True)
class Sample:
    """One variable and its parents as numbers, with the rows sorted by group.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
        The variable. Labels are coded 0, 1, ...
    parents : ndarray of shape (n_rows, n_parents)
        Its parents other than the sensitive attribute, coded likewise. A missing one is NaN.
    groups : ndarray of shape (n_rows,)
        Each row's group, from 0 to ``n_groups - 1``.
    n_groups : int
        The number of groups. It is 1 where the sensitive attribute is not a parent.
    n_labels : int
        The number of labels of a nominal variable, and 0 for any other.
    parent_labels : tuple of int
        The same for each parent.
    weights : ndarray of shape (n_rows,) or None
        The rows' weights, if any. In each group they sum to its effective size.
    n_flags : int
        How many of the last parents only say that another was missing, and has been filled in.
    """

    values: np.ndarray
    parents: np.ndarray
    groups: np.ndarray
    n_groups: int
    n_labels: int
    parent_labels: tuple[int, ...]
    weights: np.ndarray | None = None
    n_flags: int = 0

    def take(self, rows: Any) -> Self:
        """Keep some rows, given in increasing order."""
        return replace(
            self,
            values=self.values[rows],
            parents=self.parents[rows],
            groups=self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def by_group(self) -> list[tuple[int, slice]]:
        """List each group's number and rows."""
        return list(enumerate(spans(self.groups, self.n_groups)))

    def unflagged(self, fewest: int = 400) -> np.ndarray | slice:
        """Select the rows whose parents were all known, or every row if those are too few."""
        if self.n_flags:
            rows = np.flatnonzero(~self.parents[:, -self.n_flags :].any(axis=1))
            if len(rows) >= fewest and len(np.unique(self.groups[rows])) == self.n_groups:
                return rows
        return slice(None)

    def thinned(self, most: int) -> Self:
        """Keep at most about ``most`` evenly spaced rows, taking first from the largest groups."""
        return self if len(self.values) <= most else self.take(thin(self.groups, most))


class Distribution(Protocol):
    """The distribution of one variable for each of some rows.

    A nominal variable needs only ``probabilities``; any other needs only the methods.
    """

    #: The chance of each label, with one row for each person.
    probabilities: np.ndarray

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the chance of falling below each value, and of not exceeding it."""

    def cdf(self, values: np.ndarray) -> np.ndarray:
        """Return the chance of not exceeding each value."""
        return self.interval(values)[1]

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""


class Conditional(BaseEstimator):
    """Base of the models of one variable given its parents and the group.

    Subclass it to plug a model of your own into a causal method, through ``conditional=``.

    Attributes
    ----------
    takes_missing, takes_weights : bool
        Whether the model allows for missing parents, and for weights. If not, they are errors.
    """

    takes_missing = takes_weights = False

    def fit(self, sample: Sample) -> Self:
        """Learn the variable's law in every group."""
        raise NotImplementedError

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the law in ``group`` for each row of ``parents``.

        ``own`` holds the rows' own values when they are about to be ranked, so that a model which
        remembers its training rows can leave each one out.
        """
        raise NotImplementedError

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample of the training rows. It may keep earlier choices."""
        return clone(self).fit(sample)

    def counterparts(
        self, values: np.ndarray, ranks: np.ndarray, source: Distribution, target: Distribution
    ) -> np.ndarray:
        """Return what ``values``, with ``ranks`` under ``source``, become under ``target``."""
        return target.quantile(ranks)


class Fitted(Protocol):
    """A model that has been fitted to one sample."""

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Do as :meth:`Conditional.law`."""

    def refit(self, sample: Sample) -> "Fitted":
        """Do as :meth:`Conditional.refit`."""


def thin(groups: np.ndarray, most: int) -> np.ndarray:
    """Choose at most about ``most`` evenly spaced positions among rows sorted by group."""
    sizes = np.bincount(groups)
    ordered = np.sort(sizes)
    spent = np.cumsum(ordered) - ordered
    cap = int(np.max((most - spent) / np.arange(len(sizes), 0, -1)))
    starts = np.cumsum(sizes) - sizes
    kept = np.minimum(sizes, cap)
    return np.concatenate(
        [
            start + np.arange(keep) * size // max(keep, 1)
            for start, size, keep in zip(starts, sizes, kept, strict=True)
        ]
    )


def spans(groups: np.ndarray, n_groups: int) -> list[slice]:
    """Locate each group among rows sorted by group."""
    ends = np.searchsorted(groups, np.arange(n_groups + 1)).tolist()
    return [slice(ends[group], ends[group + 1]) for group in range(n_groups)]


def least_reaching(
    values: np.ndarray, below: Callable[[np.ndarray], np.ndarray], ranks: np.ndarray
) -> np.ndarray:
    """Find each row's quantile among sorted ``values``, by bisection.

    ``below`` takes a position for each row, and gives the probability of the values before it.
    """
    at = np.zeros(len(ranks), dtype=np.intp)
    for bit in reversed(range((len(values) - 1).bit_length())):
        trial = np.minimum(at + (1 << bit), len(values) - 1)
        at = np.where(below(trial) < ranks, trial, at)
    return values[at]


def borders(values: np.ndarray) -> np.ndarray:
    """Return the ends of the cells around sorted ``values``. The outer ones are infinite."""
    return np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]


def evenly(count: int) -> np.ndarray:
    """Fill (0, 1) evenly in any stretch of rows, with the golden ratio's multiples."""
    return (0.5 + np.arange(count) * 0.6180339887498949) % 1


def pick(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Take one entry from each row of ``table``."""
    return table[np.arange(len(table)), columns]


def weighted_quantiles(values: np.ndarray, weights: np.ndarray | None, ranks: Any) -> np.ndarray:
    """Interpolate Hazen's quantiles of unsorted values, which may have weights."""
    if weights is None:
        return quantiles(np.sort(values), ranks)
    order = np.argsort(values)
    middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    return np.interp(ranks, middles, values[order])


def quantiles(ordered: np.ndarray, ranks: Any) -> np.ndarray:
    """Interpolate Hazen's quantiles down the first axis of sorted values, without sorting again."""
    place = (np.asarray(ranks) * len(ordered) - 0.5).clip(0, len(ordered) - 1)
    below = ordered[place.astype(int)]
    return below + ((ordered[np.ceil(place).astype(int)] - below).T * (place % 1)).T
