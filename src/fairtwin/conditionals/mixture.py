"""A mixture of logistic distributions and point masses, whose parameters a network supplies."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fairtwin.conditionals.base import Distribution, least_reaching
from fairtwin.conditionals.support import Support

_COMPONENTS = 5
_MOST_ATOMS = 24
_LOG_SCALES = (-7.0, 2.0)
_FAR = 1e3


class Mixture:
    """Turn a network's outputs into a distribution over the values of a support.

    The logistic components live on the normal scores of the pooled ranks, where each value owns
    the stretch between its first and its last rank. *Atoms* add mass to single values: the common
    ones, at which people may heap. With labels, or up to three values, every value is an atom
    and the mixture is a softmax.

    The outputs are the log odds of the components and the atoms, then the components' centres,
    then their log scales.
    """

    def __init__(self, support: Support, ordered: bool) -> None:
        components = _COMPONENTS if ordered and len(support.values) > 3 else 0
        self.support, self.components = support, components
        shares = (support.masses if ordered else support.counts) / support.counts.sum()
        self.edges = np.r_[-_FAR, ndtri(shares.cumsum()[:-1]), _FAR]
        self.atoms = np.arange(len(shares))
        if components:
            common = np.argsort(-shares, kind="stable")[:_MOST_ATOMS]
            self.atoms = np.sort(
                common[support.counts[common] >= max(20, support.counts.sum() / 100)]
            )
        self._atom_of = np.full(len(shares), -1)
        self._atom_of[self.atoms] = np.arange(len(self.atoms))
        self.start = np.r_[
            np.full(components, -np.log(max(components, 1))),
            np.log(shares[self.atoms]) - 2.0 * (components > 0),
            ndtri((np.arange(components) + 0.5) / max(components, 1)),
            np.full(components, -1.2),
        ]

    def split(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights of components and atoms, the centres, and the inverse scales."""
        count = self.components + len(self.atoms)
        weights = np.exp(outputs[:count] - outputs[:count].max(axis=0))
        weights /= weights.cumsum(axis=0)[-1]  # Unlike a sum, this rounds alike in any batch.
        centres, log_scales = outputs[count:].reshape(2, self.components, outputs.shape[1])
        return weights, centres, np.exp(-log_scales.clip(*_LOG_SCALES))

    def likelihood(self, outputs: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log probability of each row's cell, and its gradient by the outputs."""
        weights, centres, sharpness = self.split(outputs)
        low, high = ((self.edges[at] - centres) * sharpness for at in (cells, cells + 1))
        above_low, below_high = _logistic(-low), _logistic(high)
        width = np.minimum(high - low, 60)
        # The difference of two logistic functions, in a form that keeps its digits in the tails.
        inside = -np.expm1(-width)
        parts = np.zeros_like(weights)
        parts[: self.components] = above_low * below_high * inside
        held = np.flatnonzero(self._atom_of[cells] >= 0)
        parts[self.components + self._atom_of[cells[held]], held] = 1.0
        parts *= weights
        mass = parts.sum(axis=0) + 1e-300
        parts /= mass
        own = parts[: self.components]
        by_centre = own * sharpness * (below_high - above_low)
        by_scale = low * (1 - above_low) - high * (1 - below_high) - width * (1 - inside) / inside
        by_scale = own * by_scale.clip(-10, 10)
        return np.log(mass), np.concatenate([parts - weights, by_centre, by_scale])


class MixtureDistribution(Distribution):
    """The distribution that each column of a network's ``outputs`` describes."""

    def __init__(self, mixture: Mixture, outputs: np.ndarray) -> None:
        self._mixture = mixture
        weights, self._centres, self._sharpness = mixture.split(outputs)
        self._weights, atoms = np.split(weights, [mixture.components])
        self.probabilities = atoms.T

    @cached_property
    def _atoms_below(self) -> np.ndarray:
        return np.pad(self.probabilities.T.cumsum(axis=0), [(1, 0), (0, 0)])

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        support = self._mixture.support
        first, last = (np.searchsorted(support.values, values, side) for side in ("left", "right"))
        below, upto = self.below(first), self.below(last)
        tied = support.tied[np.minimum(first, len(support.tied) - 1)]
        middle = (below + upto) / 2
        return np.where(tied, below, middle), np.where(tied, upto, middle)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""
        return least_reaching(self._mixture.support.values, self.below, ranks)

    def below(self, cells: np.ndarray) -> np.ndarray:
        """Return each row's probability of the cells before its own."""
        mixture = self._mixture
        total = self._atoms_below[np.searchsorted(mixture.atoms, cells), np.arange(len(cells))]
        shares = _logistic((mixture.edges[cells] - self._centres) * self._sharpness)
        for part in self._weights * shares:
            total += part
        return np.minimum(total, 1.0)


def _logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x.clip(-200, 200)))
