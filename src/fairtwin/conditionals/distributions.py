"""Distributions that several models give, or that are put together from others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from fairtwin.conditionals.arrays import pick
from fairtwin.conditionals.base import Distribution

#: Ranks stay this far from 0 and 1, so that an end class without probability is never drawn.
_MARGIN = 1e-7
_TINY = 1e-300


class Labels(Distribution):
    """The probability of each label, for each of some rows."""

    def __init__(self, probabilities: np.ndarray) -> None:
        self.probabilities = probabilities

    def interval(self, values: np.ndarray) -> NoReturn:
        """Refuse, since labels have no order."""
        raise ValueError("A nominal variable has no order, so no ranks. Use probabilities.")

    quantile = interval  # type: ignore[assignment]


@dataclass
class Derived(Distribution):
    """A distribution that is given by its two functions."""

    interval: Callable
    quantile: Callable


def either(rows: np.ndarray, first: Distribution, second: Distribution) -> Distribution:
    """Give the marked ``rows`` one distribution, and the others a second."""
    if isinstance(second, Labels):
        return Labels(np.where(rows[:, None], first.probabilities, second.probabilities))
    return Derived(
        lambda values: tuple(np.where(rows, first.interval(values), second.interval(values))),
        lambda ranks: np.where(rows, first.quantile(ranks), second.quantile(ranks)),
    )


@dataclass(frozen=True)
class Pieces(Distribution):
    """Ordered classes, each of which is one value or another distribution, truncated.

    Attributes
    ----------
    shares : ndarray of shape (n_rows, n_classes)
        The probability of each class.
    classify : callable
        Gives the class of each row's value.
    ends, ranks : ndarray of shape (2, n_rows, n_classes)
        The least and the greatest value of each class, and the ranks at which it truncates. One
        row may stand for all.
    within : callable
        Takes each row's class, and gives the distribution that is truncated to it, if any.
    tolerance : float
        How far a value may miss a class of one value.
    limits : tuple
        The least and the greatest value that each row's parents allow.
    """

    shares: np.ndarray
    classify: Callable[[np.ndarray], np.ndarray]
    ends: np.ndarray
    ranks: np.ndarray
    within: Callable[[np.ndarray], Distribution | None]
    tolerance: float = 0.0
    limits: tuple = (-np.inf, np.inf)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.shares.cumsum(axis=1)

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        at = self.classify(values)
        (least, most), (start, stop) = pick(self.ends, at), pick(self.ranks, at)
        inside = 1.0 * np.array([values > most + self.tolerance, values >= most - self.tolerance])
        if (law := self.within(at)) is not None:
            ranks = (np.array(law.interval(values)) - start) / np.maximum(stop - start, _TINY)
            ranks = np.where(stop > start, ranks.clip(0, 1), [[0.0], [1.0]])
            inside = np.where(least == most, inside, ranks)
        below, upto = pick(self._totals, at) + pick(self.shares, at) * (inside - 1)
        return below.clip(0), upto.clip(0)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""
        ranks, totals = ranks.clip(_MARGIN, 1 - _MARGIN), self._totals
        at = (totals[:, :-1] < ranks[:, None]).sum(axis=1)
        (least, most), (start, stop) = pick(self.ends, at), pick(self.ranks, at)
        if (law := self.within(at)) is None:
            return least
        inside = 1 - (pick(totals, at) - ranks) / np.maximum(pick(self.shares, at), _TINY)
        return law.quantile(start + (stop - start) * inside.clip(0, 1)).clip(least, most)
