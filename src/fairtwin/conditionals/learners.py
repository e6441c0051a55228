"""Flexible regressions for a variable's centre: a small neural network, and boosted trees."""

from copy import copy
from functools import reduce
from operator import and_
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fairtwin._core.rounding import on_grid
from fairtwin.conditionals.arrays import combine, count_below, quantiles
from fairtwin.conditionals.base import Sample

#: A number is centred and scaled by these quantiles, and its tails are damped beyond these units.
_ONE_DEVIATION, _DAMPED_BEYOND = [0.16, 0.5, 0.84], 4.0
#: The group's indicators are scaled down by this, which shrinks its interactions more.
_GROUP_SCALE = 0.8

_HIDDEN_UNITS = 10
#: Prior precisions of the hidden units' weights, their biases, their outputs and the skip weights.
_WEIGHT_PRECISION, _BIAS_PRECISION, _OUTPUT_PRECISION, _SKIP_PRECISION = 8.0, 1.0, 5.0, 300.0
#: The first three start as normal draws, with about these standard deviations.
_FIRST_WEIGHTS, _FIRST_BIASES, _FIRST_OUTPUTS = 0.5, 0.7, 0.1
#: The steps of a first fit, and of a refit that starts from it.
_STEPS, _FURTHER_STEPS = 20, 8
#: The damping starts at this multiple of the rows, and changes by this factor after each step.
_FIRST_DAMPING, _DAMPING_FACTOR = 0.05, 3.0
#: The curvature is estimated from at most this many rows.
_CURVATURE_ROWS = 2000
#: Weights are rounded to multiples of one over this, so that they agree on all processors.
_WEIGHT_GRID = 2.0**14

#: The leaves of a tree, each of which takes one bit of a byte.
_LEAVES = 8
_TREE_SETTINGS = {
    "learning_rate": 0.2,
    "max_leaf_nodes": _LEAVES,
    "min_samples_leaf": 10,
    "l2_regularization": 5.0,
    "early_stopping": False,
}
#: The number of trees is this many times the fourth root of the rows.
_TREES, _BINS = 4, 255
_NODE_FIELDS = ["is_leaf", "value", "feature_idx", "num_threshold", "left", "right"]


class SmoothNetwork:
    """One layer of tanh units and a skip connection, fitted by Levenberg and Marquardt's method.

    scikit-learn's network would serve, but its result changes with the processor.
    """

    def __init__(self, sample: Sample) -> None:
        self._labels, self._n_groups = sample.parent_labels, sample.n_groups
        low, self._middle, high = quantiles(sample.parents, _ONE_DEVIATION)
        self._spread = np.where(high > low, (high - low) / 2, sample.parents.std(axis=0))
        self._spread[self._spread == 0] = 1.0
        self._weights, self._mean, self._unit = np.zeros(0), 0.0, 1.0

    def trained(self, sample: Sample) -> Self:
        """Return a copy at the posterior mode, starting from any weights that this one has."""
        other, inputs = copy(self), self._inputs(sample.parents, sample.groups)
        steps = _FURTHER_STEPS if len(self._weights) else _STEPS
        if not len(self._weights):
            other._mean, other._unit = sample.values.mean(), sample.values.std() or 1.0
            other._weights = _first_weights(len(inputs))
        target = (sample.values - other._mean) / other._unit
        other._weights = _levenberg_marquardt(other._weights, inputs, target, sample.counts, steps)
        return other

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Predict for each row."""
        signals, outputs = _forward(self._weights, self._inputs(parents, groups))
        return self._mean + self._unit * combine(signals, outputs[None])[:, 0]

    def _inputs(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Standardise on a grid, on which the first layer's sums are exact in any order."""
        scaled = (parents - self._middle) / self._spread
        scaled = _DAMPED_BEYOND * np.arcsinh(scaled / _DAMPED_BEYOND)
        parts = [_GROUP_SCALE * _indicators(groups, self._n_groups)]
        for codes, numbers, count in zip(parents.T, scaled.T, self._labels, strict=True):
            parts.append(_indicators(codes, count) if count else numbers[None])
        return on_grid(np.vstack([*parts, np.ones(len(parents))]))


class BoostedTrees:
    """scikit-learn's boosted trees. They do not see the group, which only shifts their result.

    The fitted trees are kept as plain tables, since skops does not trust scikit-learn's own. Each
    leaf is a bit. A parent's value rules out some leaves, and one remains after all the parents.
    """

    def __init__(self, sample: Sample) -> None:
        # scikit-learn is slow to bin weighted rows, so it is given the bins.
        edges = quantiles(sample.parents, np.arange(1, _BINS) / _BINS)
        self._mean = 0.0
        self._edges = [
            np.arange(count - 1) if count else np.unique(each)
            for each, count in zip(edges.T, sample.parent_labels, strict=True)
        ]

    def trained(self, sample: Sample) -> Self:
        """Return a copy with trees that are grown afresh."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        other, values = copy(self), on_grid(sample.values)
        bins = np.array(list(map(count_below, self._edges, sample.parents.T)))
        places = [np.arange(len(edges) + 1) for edges in self._edges]
        for at in sample.nominal:  # Labels are put in order of their means.
            sums = np.bincount(bins[at], values - values.mean(), len(places[at]))
            means = sums / (np.bincount(bins[at], minlength=len(sums)) + 1)
            places[at] = np.argsort(np.argsort(means, kind="stable"))
            bins[at] = places[at][bins[at]]
        n_trees = round(_TREES * len(values) ** 0.25)
        model = HistGradientBoostingRegressor(max_iter=n_trees, **_TREE_SETTINGS)
        model.fit(bins.T, values, sample.counts if np.ptp(sample.counts) else None)
        other._mean = np.average(values, weights=sample.counts)
        other._tabulate([predictors[0].nodes for predictors in model._predictors], places)
        return other

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Predict for each row."""
        columns = zip(self._splits, np.ascontiguousarray(parents.T), strict=True)
        allowed = (table.take(count_below(edges, x), axis=0) for (edges, table), x in columns)
        leaves = reduce(and_, allowed) + np.arange(0, self._values.size, 2**_LEAVES)
        return self._mean + self._values.take(leaves).sum(axis=1)

    def _tabulate(self, trees: list[np.ndarray], places: list[np.ndarray]) -> None:
        """Note each leaf's value, and the leaves that each parent allows between its splits."""
        tables = np.zeros((len(trees), len(places), _BINS), dtype=np.uint8)
        self._values, self._splits = np.zeros((len(trees), 2**_LEAVES)), []
        for nodes, masks, values in zip(trees, tables, self._values, strict=True):
            leaves, bit = {}, 1
            # In reverse, each node comes after its children.
            for at, node in reversed(list(enumerate(nodes[_NODE_FIELDS].tolist()))):
                is_leaf, value, parent, threshold, left, right = node
                if is_leaf:
                    leaves[at], values[bit], bit = bit, value, 2 * bit
                else:
                    leaves[at], cut = leaves[left] | leaves[right], int(threshold) + 1
                    masks[parent, :cut] |= leaves[right]
                    masks[parent, cut:] |= leaves[left]
            masks ^= leaves[0]  # From the leaves that are ruled out, to those that are allowed.
        for edges, table, place in zip(self._edges, tables.transpose(1, 2, 0), places, strict=True):
            used = np.diff(table[place], axis=0).any(axis=1)
            self._splits.append((edges[used], table[place[np.r_[True, used]]]))


#: A regression on the parents and the group. It is made from a sample, and then trained.
Regressor = SmoothNetwork | BoostedTrees


def _indicators(codes: np.ndarray, count: int) -> np.ndarray:
    """Give a row of centred indicators for each code. Two codes need only one, and one none."""
    return (codes == np.arange(int(count <= 2), count)[:, None]) - 1 / count


def _forward(weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what the output layer reads, the hidden units and the inputs, and its weights."""
    hidden, outputs = np.split(weights, [_HIDDEN_UNITS * len(inputs)])
    return np.vstack([np.tanh(hidden.reshape(_HIDDEN_UNITS, -1) @ inputs), inputs]), outputs


def _first_weights(n_inputs: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    hidden = rng.normal(0, _FIRST_WEIGHTS / np.sqrt(n_inputs), (_HIDDEN_UNITS, n_inputs))
    hidden[:, -1] = rng.normal(0, _FIRST_BIASES, _HIDDEN_UNITS)
    outputs = np.r_[rng.normal(0, _FIRST_OUTPUTS, _HIDDEN_UNITS), np.zeros(n_inputs)]
    return on_grid(np.r_[hidden.ravel(), outputs], _WEIGHT_GRID)


def _levenberg_marquardt(
    weights: np.ndarray, inputs: np.ndarray, target: np.ndarray, counts: np.ndarray, steps: int
) -> np.ndarray:
    """Take damped Gauss-Newton steps on the squared error and the prior."""
    n_inputs, n_rows = inputs.shape
    of_a_unit = [_WEIGHT_PRECISION] * (n_inputs - 1) + [_BIAS_PRECISION]
    of_output = [_OUTPUT_PRECISION] * _HIDDEN_UNITS + [_SKIP_PRECISION] * (n_inputs - 1) + [0.0]
    prior, stride = np.array(of_a_unit * _HIDDEN_UNITS + of_output), 1 + n_rows // _CURVATURE_ROWS
    damping, (signals, outputs) = _FIRST_DAMPING * n_rows, _forward(weights, inputs)
    for _ in range(steps):
        errors = target - outputs @ signals
        precision = counts / (np.average(errors**2, weights=counts) + 1 / _WEIGHT_GRID)
        slopes = outputs[:_HIDDEN_UNITS, None] * (1 - signals[:_HIDDEN_UNITS] ** 2)
        scores = precision * errors
        gradient = np.r_[((slopes * scores) @ inputs.T).ravel(), signals @ scores] - prior * weights
        roots = np.sqrt(stride * precision[::stride])
        products = (slopes[:, None, ::stride] * roots) * inputs[:, ::stride]
        jacobian = np.vstack([products.reshape(-1, len(roots)), signals[:, ::stride] * roots])
        curvature, loss = jacobian @ jacobian.T, scores @ errors + prior @ weights**2
        while damping < _WEIGHT_GRID * n_rows:
            factor = cho_factor(curvature + np.diag(prior + damping), check_finite=False)
            trial = on_grid(weights + cho_solve(factor, gradient), _WEIGHT_GRID)
            tried = _forward(trial, inputs)
            if precision @ (target - tried[1] @ tried[0]) ** 2 + prior @ trial**2 < loss:
                weights, (signals, outputs), damping = trial, tried, damping / _DAMPING_FACTOR
                break
            damping *= _DAMPING_FACTOR**2
    return weights
