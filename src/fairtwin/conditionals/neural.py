"""The flexible model: one network for all groups, from the parents to a mixture."""

from copy import copy
from typing import Self

import numpy as np

from fairtwin._core.imputation import normal_scores
from fairtwin.conditionals.base import Sample
from fairtwin.conditionals.mixture import Mixture, MixtureDistribution
from fairtwin.conditionals.network import BATCH, Likelihood, Network
from fairtwin.conditionals.support import Support

_HELD_OUT_EVERY, _MOST_HELD_OUT = 8, 4000


class Inputs:
    """Describe each row by its group, its parents' labels and its parents' normal scores."""

    def __init__(self, sample: Sample) -> None:
        self._labels, self._groups = (
            sample.parent_labels,
            _indicators(sample.groups, sample.n_groups),
        )
        self._tables = [
            _indicators(values, labels) if labels else normal_scores(values)
            for values, labels in zip(sample.parents.T, sample.parent_labels, strict=True)
        ]

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the inputs, with one column for each row of ``parents``."""
        parts = [
            table[:, values.astype(int)] if labels else np.interp(values, *table)
            for values, labels, table in zip(parents.T, self._labels, self._tables, strict=True)
        ]
        return np.vstack([self._groups[:, groups], *parts])


class NeuralFit:
    """A network from :class:`Inputs` to a :class:`Mixture`, fitted by maximum likelihood.

    Attributes
    ----------
    support : Support
        The variable's values.
    held_out : ndarray
        The rows that took no part in the steps, and chose when to stop.
    """

    def __init__(self, sample: Sample, most_steps: float = np.inf) -> None:
        size = len(sample.values)
        # Every label is listed, even one that these rows lack.
        self.support = Support(np.r_[sample.values, np.arange(sample.n_labels)])
        self._mixture = Mixture(self.support, ordered=not sample.n_labels)
        self._inputs = Inputs(sample)
        held = np.arange(size) % max(_HELD_OUT_EVERY, size // _MOST_HELD_OUT) == 0
        self.held_out = np.flatnonzero(held)
        inputs, likelihood = self._task(sample)
        steps = int(min(50 + 8 * size**0.5, most_steps))
        self._network = Network(len(inputs), self._mixture.start).trained(
            inputs, likelihood, np.flatnonzero(~held), self.held_out, steps
        )

    def refit(self, sample: Sample) -> Self:
        """Return a copy that has trained on from this one, for three passes over a resample."""
        other, rows = copy(self), np.arange(len(sample.values))
        steps = 10 + min(3 * len(rows) // BATCH, self._network.steps)
        other._network = self._network.trained(*self._task(sample), rows, rows[:0], steps)
        return other

    def law(
        self, parents: np.ndarray, group: int, own: np.ndarray | None = None
    ) -> MixtureDistribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        inputs = self._inputs(parents, np.full(len(parents), group))
        return MixtureDistribution(self._mixture, self._network(inputs))

    def _task(self, sample: Sample) -> tuple[np.ndarray, Likelihood]:
        cells = np.searchsorted(self.support.values, sample.values)
        weights = None if sample.weights is None else sample.weights / sample.weights.mean()

        def likelihood(outputs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            fit, slopes = self._mixture.likelihood(outputs, cells[rows])
            return (
                (fit, slopes) if weights is None else (fit * weights[rows], slopes * weights[rows])
            )

        return self._inputs(sample.parents, sample.groups), likelihood


def _indicators(codes: np.ndarray, count: int) -> np.ndarray:
    """Tabulate centred indicators, with a column for each code. Two codes need only one."""
    shares = np.bincount(codes.astype(int), minlength=count) / len(codes)
    return 2 * (np.eye(count) - shares[:, None])[int(count <= 2) :]
