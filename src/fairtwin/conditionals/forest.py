"""Quantile regression forests (Meinshausen, 2006), as fairadapt uses them."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from fairtwin._core.clusters import as_codes
from fairtwin._core.draws import row_keys
from fairtwin.conditionals.arrays import count_below
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Persons, Sample
from fairtwin.conditionals.distributions import Derived, Labels, Pieces

#: The ranks at which bins end. They are closer in the tails, where values lie far apart.
_BIN_RANKS = np.union1d(np.arange(1, 201) / 200, ndtr(np.r_[-3.8:-2:0.07, 2:3.8:0.07]))
#: Leaf sizes are tried from this share of the rows down to this size.
_LARGEST_LEAF, _SMALLEST_LEAF = 1 / 8, 3
#: Each trial has this many trees and rows, and the search ends if the error rises by this factor.
_TRIAL_TREES, _TRIAL_ROWS, _WORSE = 10, 4000, 1.005
#: The share of the parents among which a split chooses, if there are more than two.
_SPLIT_SHARE = 0.6
#: The trees predict at most this many codes of a label, or these cosines of a rank, times this.
_MOST_TARGETS, _COSINES, _AMPLITUDE = 16, 3, 1000

#: What trees are grown on: the features, the targets and each row's person.
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


class ForestFit(Fitted):
    """A forest in every group. One whose entry in ``leaf_sizes`` is ``None`` chooses its own.

    Attributes
    ----------
    forests : list
        Each group's forest, whose ``leaf_size`` is the fewest people in a leaf.
    """

    def __init__(self, sample: Sample, leaf_sizes: list, n_trees: int, seed: int) -> None:
        self._settings, self._nominal = (n_trees, seed), sample.n_labels > 0
        self._grow(sample, leaf_sizes)

    def _update(self, sample: Sample) -> None:
        self._grow(sample, [forest.leaf_size for forest in self.forests])

    def _grow(self, sample: Sample, leaf_sizes: list) -> None:
        self.forests = [
            _GroupForest(sample.take(rows), leaf_sizes[group], *self._settings)
            for group, rows in sample.by_group()
        ]

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        forest = self.forests[group]
        shares = forest.probabilities(parents, people.values)
        return Labels(shares) if self._nominal else _binned(shares, forest.ordered, forest.ends)


class _GroupForest:
    """One group's trees, with the share of each bin of the variable in each leaf."""

    def __init__(self, sample: Sample, leaf_size: int | None, n_trees: int, seed: int) -> None:
        self._labels, self.ordered = sample.parent_labels, np.sort(sample.values)
        self.leaf_size = leaf_size
        tops = np.arange(float(sample.n_labels)) if sample.n_labels else _bin_tops(self.ordered)
        self.ends = np.r_[0, np.searchsorted(self.ordered, tops, "right")]
        bins, counts = np.searchsorted(tops, sample.values), sample.counts
        self._marginal = np.bincount(bins, counts, len(tops)) / counts.sum()
        self._trees: list = []
        if not self._labels:
            return
        # Trees and hashes work in single precision, which would lose digits far from zero.
        self._origin = np.median(sample.parents, axis=0)
        features = self._features(sample.parents)
        rows = features, _targets(sample, self.ordered), sample.people()
        self.leaf_size = leaf_size or _best_leaf_size(rows, seed)
        self._trees, drawn = _grow(rows, self.leaf_size, n_trees, seed)
        self._starts = np.cumsum([0, *(tree.tree_.node_count for tree in self._trees)])
        leaves = self._leaves(features)
        weights = drawn * counts[:, None]
        weights /= np.bincount(leaves.ravel(), weights.ravel())[leaves]
        self._by_leaf = sparse.csr_array(
            (weights.ravel(), (leaves.ravel(), np.repeat(bins, leaves.shape[1]))),
            shape=(self._starts[-1], len(tops)),
        )
        self._by_leaf.eliminate_zeros()
        self._keys, first = np.unique(self._hash(sample.values, sample.parents), return_index=True)
        self._out_of_bag = drawn[first] == 0

    def probabilities(self, parents: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        if not self._trees:
            return np.broadcast_to(self._marginal, (len(parents), len(self._marginal)))
        leaves = self._leaves(self._features(parents))
        votes = np.ones(leaves.shape)
        if own is not None:
            keys = self._hash(own, parents)
            at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            known = (self._keys[at] == keys) & self._out_of_bag[at].any(axis=1)
            votes[known] = self._out_of_bag[at[known]]
        votes /= votes.sum(axis=1, keepdims=True)
        shape = (len(leaves), self._by_leaf.shape[0])
        rows = np.arange(len(leaves) + 1) * leaves.shape[1]
        by_row = sparse.csr_array((votes.ravel(), leaves.ravel(), rows), shape)
        return (by_row @ self._by_leaf).toarray()

    def _hash(self, values: np.ndarray, parents: np.ndarray) -> np.ndarray:
        return row_keys([values - self.ordered[0], *(parents - self._origin).T])

    def _features(self, parents: np.ndarray) -> np.ndarray:
        columns = [
            values[:, None] == np.arange(count) if count > 2 else values[:, None] - origin
            for values, count, origin in zip(parents.T, self._labels, self._origin, strict=True)
        ]
        return np.ascontiguousarray(np.hstack(columns), dtype=np.float32)

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        leaves = [tree.apply(features, check_input=False) for tree in self._trees]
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
    orders = np.arange(1, _COSINES + 1)
    return np.rint(
        _AMPLITUDE * np.cos(np.outer(twice, orders) * np.pi / (2 * len(ordered))) / orders
    )


def _grow(rows: _Rows, leaf_size: int, n_trees: int, seed: int) -> tuple[list, np.ndarray]:
    """Grow trees on resamples of whole people. Also return how often each tree drew each row."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    features, targets, people = rows
    rng, people = np.random.default_rng(seed), as_codes(people)
    share, count = _SPLIT_SHARE if features.shape[1] > 2 else 1.0, people.max() + 1
    trees, drawn = [], np.empty((n_trees, len(people)))
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for times in drawn:
            times[:] = np.bincount(rng.integers(count, size=count), minlength=count)[people]
            tree = DecisionTreeRegressor(
                max_features=share, min_samples_leaf=leaf_size, random_state=rng.integers(2**31)
            )
            trees.append(tree.fit(features, targets, times, check_input=False))
    return trees, drawn.T


def _best_leaf_size(rows: _Rows, seed: int) -> int:
    """Halve the leaves of a small forest for as long as its out-of-bag error falls.

    Two different trees' errors are multiplied, which estimates the squared error of an infinite
    forest. Larger samples are thinned, and their leaves grow with the square root of the rows.
    """
    stride = 1 + len(rows[0]) // _TRIAL_ROWS
    features, targets, people = (each[::stride].copy() for each in rows)
    size = best = max(int(_LARGEST_LEAF * len(targets)), _SMALLEST_LEAF)
    least = np.inf
    while size >= _SMALLEST_LEAF:
        forest, drawn = _grow((features, targets, people), size, _TRIAL_TREES, seed)
        guesses = [tree.predict(features, check_input=False) for tree in forest]
        errors = (np.reshape(guesses, (-1, *targets.shape)) - targets) * (drawn.T == 0)[:, :, None]
        trees = (drawn == 0).sum(axis=1)
        error = np.sum(errors.sum(axis=0) ** 2) - np.sum(errors**2)
        if (error := error / max(trees @ (trees - 1), 1)) < least:
            best, least = size, error
        elif size < best // 2 or error > _WORSE * least:
            break
        size //= 2
    return round(best * stride**0.5)


def _binned(shares: np.ndarray, ordered: np.ndarray, ends: np.ndarray) -> Distribution:
    """Spread each bin's share evenly over the people in it, whose values are ``ordered``."""
    size, spans = len(ordered), np.array([ends[:-1], ends[1:]])[:, None]
    empirical = Derived(
        lambda values: [np.searchsorted(ordered, values, by) / size for by in ("left", "right")],
        lambda ranks: ordered.take(np.ceil(ranks * size).astype(int) - 1, mode="clip"),
    )
    limits = ordered[np.array([spans[0], spans[1] - 1])]
    classify = partial(count_below, limits[1, 0, :-1])
    return Pieces(shares, classify, limits, spans / size, lambda _: empirical)
