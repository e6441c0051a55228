"""Test the additive model for misfit, and blend a network with it where the test finds some."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from fairtwin.conditionals.additive import AdditiveFit
from fairtwin.conditionals.base import (
    Distribution,
    Fitted,
    Sample,
    borders,
    evenly,
    least_reaching,
    pick,
)
from fairtwin.conditionals.mixture import MixtureDistribution
from fairtwin.conditionals.neural import Inputs, NeuralFit

_FEWEST_ROWS, _MOST_ROWS = 400, 100_000
_BIN_ROWS, _ROWS_AT_ONCE = 16, 1024
_WAVES, _ORDERS = 128, 6
#: The misfit that calls for a network, and the steps of training that each unit of it earns. Labels
#: and rounded values misfit in ways that the test sees only in part, so they need less.
_FOR_MEASURED, _FOR_TIED = (20, 2.5), (8, 15.0)
_WEIGHTS = np.arange(11) / 10


def blend_if_misfit(additive: AdditiveFit, sample: Sample) -> Fitted:
    """Return ``additive``, or its blend with a network if the data show it to misfit."""
    if len(sample.values) < _FEWEST_ROWS or np.ptp(sample.values) == 0:
        return additive
    # A guessed parent always misfits a little, and no network can mend that.
    support, tested = additive.support, sample.take(sample.unflagged()).thinned(_MOST_ROWS)
    tied = support is None or np.average(support.tied, weights=support.counts) > 0.5
    least, steps = _FOR_TIED if tied else _FOR_MEASURED
    if (found := misfit(additive, tested)) < least:
        return additive
    # Rounded up to a power of the root of 2, the steps do not hang on the test's last digits.
    steps *= found * len(sample.values) / len(tested.values)
    network = NeuralFit(sample, 2 ** (np.ceil(2 * np.log2(steps)) / 2))
    ratios = _likelihood_ratios(network, additive, sample)
    # The weight's posterior mean, from a flat prior and the held-out rows.
    counts = 1.0 if sample.weights is None else sample.weights[network.held_out]
    weight = _WEIGHTS @ softmax((counts * np.log1p(np.outer(_WEIGHTS, ratios - 1))).sum(axis=1))
    if weight < 0.15:
        return additive
    return network if weight > 0.9 else Blend(additive, network, round(weight, 2))


def misfit(model: Fitted, sample: Sample) -> float:
    """Estimate the log likelihood that a more flexible model would gain, by a score test.

    Under the right model, cosines of the ranks, or the labels less their
    probabilities, are unrelated to every function of the parents and the group. They are regressed
    on random waves in the network's inputs, and what chance would explain is taken off.
    """
    residuals = np.vstack(
        [
            _residuals(model.law(sample.parents[rows], group), sample.take(rows))
            for group, rows in sample.by_group()
        ]
    )
    if sample.weights is not None:
        residuals *= sample.weights[:, None]
    residuals /= np.sqrt(np.mean(residuals**2, axis=0)) + 1e-9
    inputs = Inputs(sample)(sample.parents, sample.groups).astype(np.float32)
    rng, count = np.random.default_rng(0), min(_WAVES, 2 * 4 ** len(inputs))
    # Each wave runs along about three of the inputs.
    shape = (count, len(inputs))
    directions = np.float32(0.85 * rng.normal(size=shape) * (rng.random(shape) * len(inputs) < 3))
    phases = np.float32(rng.uniform(0, 2 * np.pi, (count, 1)))
    gram, moments = np.zeros((count, count)), np.zeros((count, residuals.shape[1]))
    for start in range(0, len(residuals), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        waves = np.cos(directions @ inputs[:, rows] + phases)
        gram += waves @ waves.T
        moments += waves @ residuals[rows]
    inverse = np.linalg.inv(gram + 1e-4 * len(residuals) * np.eye(count))
    explained, freedom = (moments * (inverse @ moments)).sum(axis=0), np.vdot(inverse, gram)
    return float(np.maximum(explained - freedom - np.sqrt(2 * freedom), 0).sum() / 2)


def _residuals(law: Distribution, sample: Sample) -> np.ndarray:
    if sample.n_labels:
        held = sample.values[:, None] == np.arange(sample.n_labels)
        return (held - law.probabilities).astype(np.float32)
    below, upto = law.interval(sample.values)
    angles = np.pi * (below + evenly(len(below)) * (upto - below))
    return np.cos(np.outer(np.float32(angles), np.arange(1, _ORDERS + 1, dtype=np.float32)))


def _likelihood_ratios(network: NeuralFit, additive: AdditiveFit, sample: Sample) -> np.ndarray:
    """Compare the probabilities that the models give to each held-out row's label, or its bin.

    The network's scale is built from the values' own ranks, which flatters it by ``1 / (2 m)`` in
    log likelihood for a bin of ``m`` rows. So bins hold several rows, and that much is taken off.
    """
    support, held_out, ratios = network.support, sample.take(network.held_out), []
    before = np.r_[0, support.counts.cumsum()]
    heaps = np.flatnonzero(support.counts >= _BIN_ROWS)
    starts = np.searchsorted(before, np.arange(0, before[-1], max(_BIN_ROWS, before[-1] // 128)))
    starts = np.unique(np.r_[starts, heaps, heaps + 1, len(support.values)])
    edges, sizes = borders(support.values)[starts], np.diff(before[starts])
    for group, rows in held_out.by_group():
        laws = [model.law(held_out.parents[rows], group) for model in (network, additive)]
        if sample.n_labels:
            masses = [pick(law.probabilities, held_out.values[rows].astype(int)) for law in laws]
        else:
            at = np.searchsorted(edges[1:-1], held_out.values[rows])
            masses = [law.cdf(edges[at + 1]) - law.cdf(edges[at]) for law in laws]
            masses[0] *= np.exp(-0.5 / sizes[at])
        ratios.append(np.maximum(masses[0], 1e-12) / np.maximum(masses[1], 1e-12))
    return np.concatenate(ratios)


@dataclass(frozen=True)
class Blend:
    """A mixture of the two models, in which the network has ``weight``."""

    additive: AdditiveFit
    network: NeuralFit
    weight: float

    def refit(self, sample: Sample) -> Self:
        """Return a copy with both parts fitted to a resample, and the same weight."""
        return replace(
            self, additive=self.additive.refit(sample), network=self.network.refit(sample)
        )

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        return _Blended(self, self.additive.law(parents, group), self.network.law(parents, group))


class _Blended(Distribution):
    def __init__(self, blend: Blend, simple: Distribution, flexible: MixtureDistribution) -> None:
        self._simple, self._flexible = simple, flexible
        self._weight, self._values = blend.weight, blend.network.support.values
        if blend.additive.support is None:
            self.probabilities = self._mix(simple.probabilities, flexible.probabilities)

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        below, upto = map(self._mix, self._simple.interval(values), self._flexible.interval(values))
        return below, upto

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        edges = borders(self._values)
        return least_reaching(
            self._values,
            lambda cells: self._mix(self._simple.cdf(edges[cells]), self._flexible.below(cells)),
            ranks,
        )

    def _mix(self, simple: np.ndarray, flexible: np.ndarray) -> np.ndarray:
        return simple + self._weight * (flexible - simple)
