"""What the walk over the graph asks of a conditional model."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from fairtwin._core.draws import distinct_rows
from fairtwin.conditionals.arrays import thin

#: Fewer clusters than this cannot fill the folds evenly, so each row counts as a person.
_FEWEST_CLUSTERS = 12
#: A group must keep this many people for any to be held out. They are counted in this many rows.
_FEWEST_TO_SPLIT, _ENOUGH_TO_COUNT = 4, 200
#: The fewest complete rows that can stand for a sample with missing parents.
_FEWEST_COMPLETE = 400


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
        How many of the last parents are flags, which say that another parent has been imputed.
    clusters : ndarray of shape (n_rows,) or None
        A number for each person or household, if some have several rows.
    """

    values: np.ndarray
    parents: np.ndarray
    groups: np.ndarray
    n_groups: int
    n_labels: int
    parent_labels: tuple[int, ...]
    weights: np.ndarray | None = None
    n_flags: int = 0
    clusters: np.ndarray | None = None

    def take(self, rows: Any) -> Self:
        """Keep some rows, given in increasing order."""
        return replace(
            self,
            values=self.values[rows],
            parents=self.parents[rows],
            groups=self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
        )

    def take_or_group(self, marked: np.ndarray, fewest: int) -> Self:
        """Keep the ``marked`` rows, and all rows of a group with fewer than ``fewest`` of them."""
        return self.take(marked | (np.bincount(self.groups, marked) < fewest)[self.groups])

    def by_group(self) -> list[tuple[int, slice]]:
        """List each group's number and rows."""
        ends = np.searchsorted(self.groups, np.arange(self.n_groups + 1)).tolist()
        return [(group, slice(*ends[group : group + 2])) for group in range(self.n_groups)]

    def evaluate(self, function: Callable[[Self, int], np.ndarray]) -> np.ndarray:
        """Stack the results of ``function(rows, group)``. Equal rows are evaluated only once."""
        first, which = distinct_rows([self.groups, self.values, *self.parents.T])
        distinct = self.take(first)
        parts = ((distinct.take(rows), group) for group, rows in distinct.by_group())
        return np.concatenate([function(*part) for part in parts if len(part[0].values)])[which]

    @property
    def counts(self) -> np.ndarray:
        """The rows' weights, or 1 for each."""
        return np.ones(len(self.values)) if self.weights is None else self.weights

    @property
    def size(self) -> int:
        """The effective sample size, which is the number of rows or the sum of their weights."""
        return round(self.counts.sum())

    @property
    def numeric(self) -> list[int]:
        """The positions of the parents that are numbers."""
        return [at for at, count in enumerate(self.parent_labels) if not count]

    @property
    def nominal(self) -> list[int]:
        """The positions of the parents that are labels."""
        return [at for at, count in enumerate(self.parent_labels) if count]

    def people(self) -> np.ndarray:
        """Number the clusters from 0 in order of appearance, or the rows if clusters are few."""
        if self.clusters is not None:
            codes, distinct = pd.factorize(self.clusters)
            if len(distinct) >= _FEWEST_CLUSTERS:
                return codes
        return np.arange(len(self.values))

    def held_out(self, every: int, most: float = np.inf) -> np.ndarray:
        """Mark the rows of one person in ``every``, or of fewer if they would be over ``most``.

        Nobody is marked in a group that would keep too few people.
        """
        people = self.people()
        held = people % max(every, len(people) // most) == 0
        for _, rows in self.by_group():
            if len(pd.unique(people[rows][~held[rows]][:_ENOUGH_TO_COUNT])) < _FEWEST_TO_SPLIT:
                held &= ~np.isin(people, people[rows])
        return held

    def unflagged(self) -> np.ndarray | slice:
        """Select the rows whose parents were all known, or every row if those are too few."""
        if self.n_flags:
            rows = np.flatnonzero(~self.parents[:, -self.n_flags :].any(axis=1))
            if len(rows) >= _FEWEST_COMPLETE and len(np.unique(self.groups[rows])) == self.n_groups:
                return rows
        return slice(None)

    def thinned(self, most: int) -> Self:
        """Keep at most about ``most`` evenly spaced rows, taking first from the largest groups."""
        return self if len(self.values) <= most else self.take(thin(self.groups, most))


class Distribution(Protocol):
    """The distribution of one variable for each of some rows.

    A nominal variable needs only ``probabilities``; any other needs only the methods.
    """

    #: The probability of each label, with one row for each person.
    probabilities: np.ndarray = np.zeros((0, 0))

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""

    def cdf(self, values: np.ndarray) -> np.ndarray:
        """Return the probability of not exceeding each value."""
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
        """Learn the variable's distribution in every group."""
        raise NotImplementedError

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``.

        ``own`` holds the rows' own values when they are about to be ranked, so that a model which
        remembers its training rows can leave each one out.
        """
        raise NotImplementedError

    def twin_law(
        self, parents: np.ndarray, own_parents: np.ndarray, own_group: int, fixed: list[int]
    ) -> Distribution:
        """Return the distribution for twins with ``parents``, in the reference group.

        The other arguments describe their people. ``fixed`` lists the parents that do not move: if
        one is missing, it has the same unknown value for the twin as for the person.
        """
        return self.law(parents, 0)

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample of the training rows. It may keep earlier choices."""
        return clone(self).fit(sample)

    def counterparts(
        self, values: np.ndarray, ranks: np.ndarray, source: Distribution, target: Distribution
    ) -> np.ndarray:
        """Return what ``values``, with ``ranks`` under ``source``, become under ``target``."""
        return target.quantile(ranks)


class Persons(NamedTuple):
    """What is known of the real people behind some rows.

    ``values`` is as ``own`` in :meth:`Conditional.law`. The rest is as in its ``twin_law``.
    """

    values: np.ndarray | None = None
    parents: np.ndarray = np.zeros((0, 0))
    group: int = 0
    fixed: tuple[int, ...] = ()


NOBODY = Persons()


class Fitted:
    """Base of the parts of the built-in models. Each is fitted when it is constructed."""

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Do as :meth:`Conditional.law`."""
        raise NotImplementedError

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample, which keeps this model's choices."""
        other = copy(self)
        other._update(sample)
        return other

    def _update(self, sample: Sample) -> None:
        """Estimate again from ``sample``. Attributes are replaced, as the original shares them."""
        raise NotImplementedError


#: Fits a model to a sample.
Learn = Callable[[Sample], Fitted]
