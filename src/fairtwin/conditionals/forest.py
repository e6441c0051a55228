"""Quantile regression forests (Meinshausen, 2006), as fairadapt uses them."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from fairtwin._core.draws import row_keys
from fairtwin.conditionals.base import Distribution, Sample, pick

# Bins are narrower in the tails, where values lie far apart.
_BIN_RANKS = np.union1d(np.arange(1, 201) / 200, ndtr(np.r_[-3.8:-2:0.07, 2:3.8:0.07]))
_SMALLEST_LEAF, _TRIAL_TREES, _TRIAL_ROWS = 3, 10, 4000
_MOST_TARGETS = 16


class ForestFit:
    """A forest in every group, with the settings of :class:`~fairtwin.conditionals.Forest`.

    Attributes
    ----------
    forests : list
        Each group's forest, whose ``leaf_size`` is the fewest people in a leaf.
    """

    def __init__(self, sample: Sample, min_samples_leaf: int | None, **settings: Any) -> None:
        self._settings = settings
        self.forests = [
            _GroupForest(sample.take(rows), min_samples_leaf, settings)
            for _, rows in sample.by_group()
        ]

    def refit(self, sample: Sample) -> Self:
        """Return a copy grown on a resample, with the same leaf sizes."""
        other = copy(self)
        other.forests = [
            _GroupForest(sample.take(rows), self.forests[group].leaf_size, self._settings)
            for group, rows in sample.by_group()
        ]
        return other

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        forest = self.forests[group]
        return _Binned(forest.probabilities(parents, own), forest.ordered, forest.ends)


class _GroupForest:
    def __init__(self, sample: Sample, leaf_size: int | None, settings: dict[str, Any]) -> None:
        self._labels, self.ordered = sample.parent_labels, np.sort(sample.values)
        size, self.leaf_size = len(self.ordered), leaf_size
        tops = np.arange(float(sample.n_labels)) if sample.n_labels else _bin_tops(self.ordered)
        self.ends = np.r_[0, np.searchsorted(self.ordered, tops, "right")]
        bins = np.searchsorted(tops, sample.values)
        counts = np.ones(size) if sample.weights is None else sample.weights
        self._marginal = np.bincount(bins, counts, len(tops)) / counts.sum()
        self._forest = None
        if not self._labels:
            return
        # Trees work in single precision, which loses small differences between large numbers.
        self._origin = np.median(sample.parents, axis=0)
        features, targets = self._features(sample.parents), _targets(sample, self.ordered)
        self.leaf_size = leaf_size or _best_leaf_size(features, targets, settings["random_state"])
        self._forest, drawn = _grow(features, targets, self.leaf_size, **settings)
        self._starts = np.cumsum([0, *(tree.tree_.node_count for tree in self._forest)])
        leaves = self._leaves(features)
        weights = drawn * counts[:, None]
        weights /= np.bincount(leaves.ravel(), weights.ravel())[leaves]
        self._by_leaf = sparse.csr_array(
            (weights.ravel(), (leaves.ravel(), np.repeat(bins, leaves.shape[1]))),
            shape=(self._starts[-1], len(tops)),
        )
        self._by_leaf.eliminate_zeros()
        self._keys, first = np.unique(
            row_keys([sample.values, *sample.parents.T]), return_index=True
        )
        self._unseen_by = drawn[first] == 0

    def probabilities(self, parents: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        if self._forest is None:
            return np.broadcast_to(self._marginal, (len(parents), len(self._marginal)))
        leaves = self._leaves(self._features(parents))
        votes = np.ones(leaves.shape)
        if own is not None:
            keys = row_keys([own, *parents.T])
            at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            known = (self._keys[at] == keys) & self._unseen_by[at].any(axis=1)
            votes[known] = self._unseen_by[at[known]]
        votes /= votes.sum(axis=1, keepdims=True)
        shape = (len(leaves), self._by_leaf.shape[0])
        rows = np.arange(len(leaves) + 1) * leaves.shape[1]
        return (
            sparse.csr_array((votes.ravel(), leaves.ravel(), rows), shape) @ self._by_leaf
        ).toarray()

    def _features(self, parents: np.ndarray) -> np.ndarray:
        columns = [
            values[:, None] == np.arange(count) if count > 2 else values[:, None] - origin
            for values, count, origin in zip(parents.T, self._labels, self._origin, strict=True)
        ]
        return np.ascontiguousarray(np.hstack(columns), dtype=np.float32)

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        trees = self._forest or []
        leaves = [tree.apply(features, check_input=False) for tree in trees]
        return np.column_stack(leaves) + self._starts[:-1]


def _bin_tops(ordered: np.ndarray) -> np.ndarray:
    """Return the greatest value in each bin. A value that fills a bin has it to itself."""
    if len(tops := np.unique(ordered)) <= len(_BIN_RANKS):
        return tops
    tops = np.unique(ordered[np.ceil(_BIN_RANKS * len(ordered)).astype(int) - 1])
    firsts = np.searchsorted(ordered, tops)
    heavy = np.searchsorted(ordered, tops, "right") - firsts > len(ordered) / len(_BIN_RANKS)
    return np.union1d(tops, ordered[firsts[heavy & (firsts > 0)] - 1])


def _targets(sample: Sample, ordered: np.ndarray) -> np.ndarray:
    """Give the trees whole numbers to predict, which no outlier can dominate.

    Labels become indicators, or random signs if they are many. Numbers become cosines of their
    ranks, whose squared error is close to the ranked probability score.
    """
    if sample.n_labels > _MOST_TARGETS:
        codes = np.random.default_rng(0).choice([-1.0, 1.0], (sample.n_labels, _MOST_TARGETS))
        return codes[sample.values.astype(int)]
    if sample.n_labels:
        return np.eye(sample.n_labels)[sample.values.astype(int)]
    twice = sum(np.searchsorted(ordered, sample.values, side) for side in ("left", "right"))
    orders = np.arange(1, 4)
    return np.rint(1000 * np.cos(np.outer(twice, orders) * np.pi / (2 * len(ordered))) / orders)


def _grow(
    features: np.ndarray, targets: np.ndarray, leaf_size: int, **settings: Any
) -> tuple[Any, np.ndarray]:
    """Return a forest, and how often each of its trees drew each row."""
    from sklearn.ensemble import RandomForestRegressor

    share = 0.6 if features.shape[1] > 2 else 1.0
    forest = RandomForestRegressor(max_features=share, min_samples_leaf=leaf_size, **settings)
    forest.fit(features, targets if targets.shape[1] > 1 else targets[:, 0])
    drawn = [np.bincount(rows, minlength=len(targets)) for rows in forest.estimators_samples_]
    return forest, np.array(drawn).T


def _best_leaf_size(features: np.ndarray, targets: np.ndarray, random_state: int) -> int:
    """Halve the leaves of a small forest for as long as its out-of-bag error falls.

    Two different trees' errors are multiplied, which estimates the squared error of an endless
    forest. Larger samples are thinned, and their leaves grow with the root of the rows.
    """
    stride = 1 + len(targets) // _TRIAL_ROWS
    features, targets = features[::stride], targets[::stride]
    size = best = max(len(targets) // 8, _SMALLEST_LEAF)
    least = np.inf
    while size >= _SMALLEST_LEAF:
        settings = {"n_estimators": _TRIAL_TREES, "random_state": random_state}
        forest, drawn = _grow(features, targets, size, **settings)
        guesses = [tree.predict(features, check_input=False) for tree in forest]
        errors = (np.reshape(guesses, (-1, *targets.shape)) - targets) * (drawn.T == 0)[:, :, None]
        trees = (drawn == 0).sum(axis=1)
        error = np.sum(errors.sum(axis=0) ** 2) - np.sum(errors**2)
        if (error := error / max(trees @ (trees - 1), 1)) < least:
            best, least = size, error
        elif size < best // 2 or error > 1.005 * least:
            break
        size //= 2
    return round(best * stride**0.5)


class _Binned(Distribution):
    """Probabilities for bins of a group's ordered values, spread evenly over the people in each."""

    def __init__(self, probabilities: np.ndarray, ordered: np.ndarray, ends: np.ndarray) -> None:
        self.probabilities, self._ordered, self._ends = probabilities, ordered, ends
        self._totals = probabilities.cumsum(axis=1)

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def share(people: np.ndarray) -> np.ndarray:
            at = np.searchsorted(self._ends[1:-1], people)
            beyond = (self._ends[at + 1] - people) / (self._ends[at + 1] - self._ends[at])
            return (pick(self._totals, at) - beyond * pick(self.probabilities, at)).clip(0, 1)

        below, upto = (np.searchsorted(self._ordered, values, side) for side in ("left", "right"))
        return share(below), share(upto)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        ranks = ranks.clip(1e-12, 1 - 1e-12)
        at = (self._totals[:, :-1] < ranks[:, None]).sum(axis=1)
        beyond = (pick(self._totals, at) - ranks) / pick(self.probabilities, at)
        first, last = self._ends[at], self._ends[at + 1] - 1
        return self._ordered[np.maximum(last - (beyond * (last - first + 1)).astype(int), first)]
