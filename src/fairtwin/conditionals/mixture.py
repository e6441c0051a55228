"""The mixture density network: from the parents and the group to a mixture of logistics."""

import numpy as np
from scipy.special import ndtri

from fairtwin._core.imputation import normal_scores
from fairtwin._core.rounding import on_grid
from fairtwin.conditionals.arrays import bisect, sigmoid, softmax
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Persons, Sample
from fairtwin.conditionals.distributions import Labels
from fairtwin.conditionals.support import Support

_COMPONENTS = 8
#: The most atoms, and the share and the number of rows that each needs.
_MOST_ATOMS, _ATOM_SHARE, _ATOM_ROWS = 32, 0.005, 20
#: Before training, an atom's log odds are its log share plus this. Components have this log scale.
_FIRST_ATOM, _FIRST_LOG_SCALE = -2.0, -1.2
_LOG_SCALES = (-7.0, 2.0)
#: The normal score that stands for infinity, and limits that keep the arithmetic finite.
_FAR, _WIDEST_CELL, _STEEPEST, _TINY = 1e3, 60, 10, 1e-300

# On these grids every product and sum in a layer is exact. So no result depends on the order of a
# sum, which varies with the processor and with a row's place in its batch.
_WEIGHT_GRID, _SIGNAL_GRID = 2.0**16, 2.0**20

#: The units of a hidden layer, and the variance of their first weights times their inputs.
_WIDTH, _FIRST_VARIANCE = 32, 0.5
#: The rows of a batch, which are doubled beyond this many training rows.
_BATCH, _MANY_ROWS = 256, 30_000
#: The learning rate, the momentum, and the damping of each factor of the curvature.
_RATE, _MOMENTUM, _DAMPING = 0.06, 0.8, 0.05
#: The rate falls in the second half of the steps, to this share of itself.
_LAST_RATE = 0.05
#: The largest squared length of a step in the Fisher metric, and a floor for the gradient's.
_LONGEST_STEP, _LEAST_LENGTH = 0.002, 1e-12
_PRIOR_PRECISION = 3.0
#: Step ``t`` gets a share of ``1 / (1 + t * _AVERAGING)`` in the running average of the weights.
_AVERAGING = 0.15
#: The held-out rows are scored at intervals of this many steps, for each this many such rows.
_CHECK_EVERY, _CHECK_ROWS = 10, 700
#: Training stops early at this multiple of its best step so far, plus this many steps.
_PATIENCE_FACTOR, _PATIENCE = 1.5, 80
#: The curvature is updated, and inverted, in the first few steps and then after every so many.
_EARLY_STEPS, _UPDATE_EVERY, _INVERT_EVERY = 3, 5, 10
#: An update has this share in the curvature.
_UPDATE_SHARE = 0.3
#: The curvature of more outputs than this is taken to be diagonal, with this damping.
_WIDEST_FACTOR, _DIAGONAL_DAMPING = 64, 0.005
#: Training takes at most this many steps, plus this multiple of the square root of the rows.
_FIRST_STEPS, _STEPS_A_ROOT = 50, 8
#: A refit takes this many steps, and this many passes over its rows.
_FURTHER_STEPS, _FURTHER_PASSES = 10, 3


class Mixture:
    """Turn a network's outputs into a distribution over the values of a support, or over labels.

    The logistic components are defined on the normal scores of the pooled ranks, where each value
    has the interval between its first and its last rank. *Atoms* add mass to single values: the
    common ones, at which people may heap. With labels, or only point masses, every value is an atom
    and the mixture is a softmax.

    The outputs are the log odds of the components and the atoms, then the components' centres,
    then their log scales.
    """

    def __init__(self, support: Support | None, counts: np.ndarray) -> None:
        self.components = 0
        self.atoms, shares = np.arange(len(counts)), counts / counts.sum()
        if support is not None and not support.masses.all():
            self.components = _COMPONENTS
            common = np.argsort(-shares, kind="stable")[:_MOST_ATOMS]
            enough = counts[common] >= max(_ATOM_ROWS, _ATOM_SHARE * counts.sum())
            self.atoms = np.sort(common[enough])
        self.edges = np.r_[-_FAR, ndtri(shares.cumsum()[:-1]), _FAR]
        self._atom_of = np.full(len(shares), -1)
        self._atom_of[self.atoms] = np.arange(len(self.atoms))
        self.start = np.log(shares[self.atoms])
        if self.components:
            self.start = np.r_[
                np.full(_COMPONENTS, -np.log(_COMPONENTS)),
                self.start + _FIRST_ATOM,
                ndtri((np.arange(_COMPONENTS) + 0.5) / _COMPONENTS),
                np.full(_COMPONENTS, _FIRST_LOG_SCALE),
            ]

    def split(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights of components and atoms, the centres, and the inverse scales."""
        count = self.components + len(self.atoms)
        centres, log_scales = outputs[count:].reshape(2, self.components, outputs.shape[1])
        return softmax(outputs[:count]), centres, np.exp(-log_scales.clip(*_LOG_SCALES))

    def likelihood(self, outputs: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log probability of each row's cell, and its gradient by the outputs."""
        weights, centres, inverse_scales = self.split(outputs)
        low, high = ((self.edges[at] - centres) * inverse_scales for at in (cells, cells + 1))
        above_low, below_high = sigmoid(-low), sigmoid(high)
        width = np.minimum(high - low, _WIDEST_CELL)
        # The difference of two logistic functions, in a form that keeps its digits in the tails.
        inside = -np.expm1(-width)
        parts = np.zeros_like(weights)
        parts[: self.components] = above_low * below_high * inside
        held = np.flatnonzero(self._atom_of[cells] >= 0)
        parts[self.components + self._atom_of[cells[held]], held] = 1.0
        parts *= weights
        mass = parts.sum(axis=0) + _TINY
        parts /= mass
        own = parts[: self.components]
        by_centre = own * inverse_scales * (below_high - above_low)
        by_scale = low * (1 - above_low) - high * (1 - below_high) - width * (1 - inside) / inside
        by_scale = own * by_scale.clip(-_STEEPEST, _STEEPEST)
        return np.log(mass), np.concatenate([parts - weights, by_centre, by_scale])


class MixtureDistribution(Distribution):
    """The distribution that each column of a network's ``outputs`` describes."""

    def __init__(self, mixture: Mixture, support: Support, outputs: np.ndarray) -> None:
        self._mixture, self._support = mixture, support
        weights, self._centres, self._inverse_scales = mixture.split(outputs)
        self._weights, atoms = np.split(weights, [mixture.components])
        self._atoms_below = np.vstack([np.zeros(atoms.shape[1]), atoms.cumsum(axis=0)])

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        support, values = self._support, np.asarray(values)
        order, first = np.argsort(values), np.empty(len(values), dtype=int)
        first[order] = np.searchsorted(support.values, values[order])  # Faster in sorted order.
        last = first + (support.values.take(first, mode="clip") == values)
        below, upto = self._below(first), self._below(last)
        if support.discrete:
            return below, upto
        tied = support.counts.take(first, mode="clip") > 1
        middle = (below + upto) / 2
        return np.where(tied, below, middle), np.where(tied, upto, middle)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""
        values, first = self._support.values, np.zeros(len(ranks), dtype=int)
        found = bisect(first, first + len(values) - 1, lambda at: self._below(at + 1) >= ranks)
        return values[found]

    def _below(self, cells: np.ndarray) -> np.ndarray:
        """Return each row's probability of the cells before its own."""
        mixture = self._mixture
        total = self._atoms_below[np.searchsorted(mixture.atoms, cells), np.arange(len(cells))]
        shares = sigmoid((mixture.edges[cells] - self._centres) * self._inverse_scales)
        return np.minimum(sum(self._weights * shares, total), 1.0)


class Inputs:
    """Describe each row by its group, its parents' labels and its parents' normal scores."""

    def __init__(self, sample: Sample) -> None:
        self._labels = sample.parent_labels
        self._groups = _indicators(sample.groups, sample.n_groups)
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


def _indicators(codes: np.ndarray, count: int) -> np.ndarray:
    """Tabulate centred indicators, with a column for each code. Two codes need only one."""
    shares = np.bincount(codes.astype(int), minlength=count) / len(codes)
    return 2 * (np.eye(count) - shares[:, None])[int(count <= 2) :]


class MixtureNetwork(Fitted):
    """A network from :class:`Inputs` to a :class:`Mixture`, fitted by maximum likelihood.

    It has two hidden layers of SiLU units, and every layer also sees the inputs and a constant.
    Arrays have one column for each row of data.

    Parameters
    ----------
    sample : Sample
        All the rows.
    held : ndarray of bool
        The rows that are held out of the training, for early stopping.
    support : Support or None
        The values of a numeric variable.
    most_steps : float
        A limit on the training, below the one that the number of rows sets.
    """

    def __init__(
        self, sample: Sample, held: np.ndarray, support: Support | None, most_steps: float = np.inf
    ) -> None:
        if support is None:  # One row is added to each label, which the sample may lack.
            self._values = np.arange(sample.n_labels)
            counts = np.bincount(sample.values.astype(int), minlength=sample.n_labels) + 1
        else:
            self._values, counts = support.values, support.counts
        self._support, self._inputs = support, Inputs(sample)
        self._mixture = Mixture(support, counts)
        width = len(self._given(sample.parents[:1], sample.groups[:1]))
        self._weights, self._steps = _first_weights(width, self._mixture.start), 0
        steps = min(_FIRST_STEPS + _STEPS_A_ROOT * np.sqrt(len(held)), most_steps)
        self._train(sample, held, int(steps))

    def _update(self, sample: Sample) -> None:
        """Train on from these weights, for a few passes over the rows."""
        steps = _FURTHER_STEPS + min(_FURTHER_PASSES * len(sample.values) // _BATCH, self._steps)
        self._train(sample, np.zeros(len(sample.values), dtype=bool), steps)

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        outputs = _forward(self._weights, self._given(parents, np.full(len(parents), group)))
        if self._support is None:
            return Labels(softmax(outputs).T)
        return MixtureDistribution(self._mixture, self._support, outputs)

    def _given(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the inputs and the constant."""
        inputs = on_grid(self._inputs(parents, groups), _SIGNAL_GRID)
        return np.vstack([inputs, np.ones(len(parents))])

    def _train(self, sample: Sample, held: np.ndarray, steps: int) -> None:
        """Take at most ``steps`` steps of K-FAC (Martens and Grosse, 2015).

        The weights are averaged over recent steps. The average that best fits the rows that are
        ``held`` out is kept, or the last one if there are no such rows.
        """
        rows, held_out, rng = np.flatnonzero(~held), np.flatnonzero(held), np.random.default_rng(0)
        given = self._given(sample.parents, sample.groups).T.copy()
        cells = np.searchsorted(self._values[:-1], sample.values)
        counts, best_fit = sample.counts / sample.counts.mean(), -np.inf
        layers = [_Layer(weights, _PRIOR_PRECISION / len(rows)) for weights in self._weights]
        size, queue = min(_BATCH * (1 + (len(rows) > _MANY_ROWS)), len(rows)), rows[:0]
        every = _CHECK_EVERY * (1 + len(held_out) // _CHECK_ROWS) if len(held_out) else steps
        for step in range(steps):
            if len(queue) < size:
                queue = rng.permutation(rows)
            batch, queue = queue[:size], queue[size:]
            length = self._backpropagate(layers, given[batch].T, cells[batch], counts[batch], step)
            rate = _RATE * min(1, _LAST_RATE + 2 * (1 - step / steps))
            rate = min(rate, np.sqrt(_LONGEST_STEP / (length + _LEAST_LENGTH)))
            for layer in layers:
                layer.take_step(rate, 1 / (1 + _AVERAGING * step))
            if (step + 1) % every == 0 or step + 1 == steps:
                average = [on_grid(layer.average, _WEIGHT_GRID) for layer in layers]
                outputs = _forward(average, given[held_out].T)
                fit = self._mixture.likelihood(outputs, cells[held_out])[0] @ counts[held_out]
                if fit > best_fit:
                    self._weights, self._steps, best_fit = average, step + 1, fit
                elif step > _PATIENCE_FACTOR * self._steps + _PATIENCE:
                    break

    def _backpropagate(
        self, layers: list, given: np.ndarray, cells: np.ndarray, counts: np.ndarray, step: int
    ) -> float:
        """Find every layer's natural gradient on a batch, and return their squared length."""
        signals, derivatives, length = [given], [], 0.0
        for layer in layers[:-1]:
            sums = layer.weights @ signals[-1]
            gate = sigmoid(sums)
            active = sums * gate
            signals.append(np.concatenate([active, given]))
            derivatives.append(gate + active - active * gate)
        slopes = counts * self._mixture.likelihood(layers[-1].weights @ signals[-1], cells)[1]
        for layer in reversed(layers):
            length += layer.find_direction(signals.pop(), slopes, step)
            if derivatives:
                derivative = derivatives.pop()
                slopes = layer.weights[:, : len(derivative)].T @ slopes * derivative
        return length


def _first_weights(n_given: int, start: np.ndarray) -> list[np.ndarray]:
    """Return random hidden layers, and a last layer whose outputs are ``start`` for any inputs."""
    rng, last = np.random.default_rng(0), np.zeros((len(start), _WIDTH + n_given))
    last[:, -1] = start
    hidden = [
        rng.uniform(-1, 1, (_WIDTH, size)) * np.sqrt(3 * _FIRST_VARIANCE / size)
        for size in (n_given, _WIDTH + n_given)
    ]
    return [on_grid(layer, _WEIGHT_GRID) for layer in (*hidden, last)]


def _forward(weights: list[np.ndarray], given: np.ndarray) -> np.ndarray:
    """Return the network's outputs."""
    signals = given
    for layer in weights[:-1]:
        sums = layer @ signals
        signals = np.vstack([on_grid(sums * sigmoid(sums), _SIGNAL_GRID), given])
    return weights[-1] @ signals


class _Layer:
    """One layer in training, with its curvature as a Kronecker product of two factors."""

    def __init__(self, weights: np.ndarray, decay: float) -> None:
        self.weights, self.average, self._decay = weights, weights, decay
        self._velocity = np.zeros_like(weights)
        self._factors: list[np.ndarray] = []
        self._inverses: list[np.ndarray] = []

    def find_direction(self, signals: np.ndarray, slopes: np.ndarray, step: int) -> float:
        """Find the natural gradient from the inputs and output gradients; return its length."""
        size = signals.shape[1]
        if step < _EARLY_STEPS or step % _UPDATE_EVERY == 0:
            wide = len(slopes) > _WIDEST_FACTOR
            fresh = [signals @ signals.T, (slopes**2).sum(axis=1) if wide else slopes @ slopes.T]
            old = self._factors or [each / size for each in fresh]
            self._factors = [
                a + _UPDATE_SHARE * (b / size - a) for a, b in zip(old, fresh, strict=True)
            ]
        if step < _EARLY_STEPS or step % _INVERT_EVERY == 0:
            self._inverses = [_damped_inverse(factor) for factor in self._factors]
        gradient = slopes @ signals.T / size
        gradient[:, :-1] -= self._decay * self.weights[:, :-1]
        right, left = self._inverses
        self._direction = (left @ gradient if left.ndim > 1 else left[:, None] * gradient) @ right
        return float(np.vdot(self._direction, gradient))

    def take_step(self, rate: float, share: float) -> None:
        """Take the step, and give the new weights ``share`` of the running average."""
        velocity = _MOMENTUM * self._velocity + rate * self._direction
        self._velocity = on_grid(velocity, _WEIGHT_GRID)
        self.weights = self.weights + self._velocity
        self.average = self.average + share * (self.weights - self.average)


def _damped_inverse(factor: np.ndarray) -> np.ndarray:
    if factor.ndim == 1:
        return 1 / (factor + _DIAGONAL_DAMPING)
    return np.linalg.inv(factor + _DAMPING * np.eye(len(factor)))
