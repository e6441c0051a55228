"""Quantile regression forests (Meinshausen, 2006), as fairadapt uses them."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from fairtwin._core.draws import row_keys
from fairtwin.conditionals.base import Conditional, Distribution, Sample, pick, spans

_MOST_BINS = 256


class Forest(Conditional):
    """One forest for each group: a row's law is that of the people who share its leaves.

    A training row is ranked by the trees that did not see it. Every value drawn is one that the
    group really showed. A variable with many values is cut into 256 bins of equal size, and
    within a bin the law is taken not to depend on the parents.

    Parameters
    ----------
    n_estimators : int
        The trees in each forest.
    min_samples_leaf : int
        The fewest people in a leaf.
    random_state : int
        Seeds the forests.
    """

    def __init__(
        self, *, n_estimators: int = 100, min_samples_leaf: int = 20, random_state: int = 0
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, sample: Sample) -> Self:
        """Grow a forest in every group."""
        self.forests_ = [
            _GroupForest(sample.take(rows), self.get_params())
            for rows in spans(sample.groups, sample.n_groups)
        ]
        return self

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the law in ``group`` for each row of ``parents``."""
        forest = self.forests_[group]
        return _Binned(forest.chances(parents, own), forest.ordered, forest.ends)


class _GroupForest:
    def __init__(self, sample: Sample, settings: dict[str, Any]) -> None:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        self._labels, self.ordered = sample.parent_labels, np.sort(sample.values)
        size = len(self.ordered)
        tops = np.unique(self.ordered)
        if len(tops) > _MOST_BINS:
            tops = np.unique(self.ordered[np.arange(1, _MOST_BINS + 1) * size // _MOST_BINS - 1])
            # A value that fills a bin has it to itself, so that a point mass stays one.
            counts = np.searchsorted(self.ordered, tops, "right") - np.searchsorted(
                self.ordered, tops
            )
            below = np.searchsorted(self.ordered, tops[counts > size / _MOST_BINS]) - 1
            tops = np.union1d(tops, self.ordered[below[below >= 0]])
        if sample.n_labels:
            tops = np.arange(sample.n_labels, dtype=float)
        self.ends = np.r_[0, np.searchsorted(self.ordered, tops, "right")]
        bins = np.searchsorted(tops, sample.values)
        self._marginal = np.diff(self.ends) / size
        self._forest = None
        if not self._labels:
            return
        # Trees work in single precision, which loses small differences between large numbers.
        self._origin = np.median(sample.parents, axis=0)
        features = self._features(sample.parents)
        grow = RandomForestClassifier if sample.n_labels else RandomForestRegressor
        target = bins if sample.n_labels else sample.values - np.median(sample.values)
        self._forest = grow(max_features=0.6 if features.shape[1] > 2 else 1.0, **settings)
        self._forest.fit(features, target / (1 if sample.n_labels else target.std() or 1))
        self._starts = np.cumsum([0, *(tree.tree_.node_count for tree in self._forest)])
        drawn = np.array(
            [np.bincount(rows, minlength=size) for rows in self._forest.estimators_samples_]
        ).T
        leaves = self._leaves(features)
        weights = drawn / np.bincount(leaves.ravel(), drawn.ravel())[leaves]
        self._by_leaf = sparse.csr_array(
            (weights.ravel(), (leaves.ravel(), np.repeat(bins, leaves.shape[1]))),
            shape=(self._starts[-1], len(tops)),
        )
        self._by_leaf.eliminate_zeros()
        self._keys, first = np.unique(
            row_keys([sample.values, *sample.parents.T]), return_index=True
        )
        self._unseen_by = drawn[first] == 0

    def chances(self, parents: np.ndarray, own: np.ndarray | None) -> np.ndarray:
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


class _Binned(Distribution):
    """Chances for bins of a group's ordered values, spread evenly over the people in each."""

    def __init__(self, probabilities: np.ndarray, ordered: np.ndarray, ends: np.ndarray) -> None:
        self.probabilities, self._ordered, self._ends = probabilities, ordered, ends

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = self.probabilities.cumsum(axis=1)

        def share(people: np.ndarray) -> np.ndarray:
            at = np.searchsorted(self._ends[1:-1], people)
            beyond = (self._ends[at + 1] - people) / (self._ends[at + 1] - self._ends[at])
            return (pick(totals, at) - beyond * pick(self.probabilities, at)).clip(0, 1)

        below, upto = (np.searchsorted(self._ordered, values, side) for side in ("left", "right"))
        return share(below), share(upto)

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        totals = self.probabilities.cumsum(axis=1)
        ranks = ranks.clip(1e-12, 1 - 1e-12)
        at = (totals[:, :-1] < ranks[:, None]).sum(axis=1)
        beyond = (pick(totals, at) - ranks) / pick(self.probabilities, at)
        first, last = self._ends[at], self._ends[at + 1] - 1
        return self._ordered[np.maximum(last - (beyond * (last - first + 1)).astype(int), first)]
