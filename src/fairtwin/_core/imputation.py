"""Impute a row's missing numbers from its other columns and its group."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin._core.draws import uniform

_MOST_ROWS = 20_000  # Larger tables are thinned.
_MOST_LABELS = 30  # A column with more is not used as a predictor.
_RIDGE = 5
_KNOTS = ndtr(np.linspace(-4, 4, 33))
_STEPS = 8  # Predictions are rounded to eighths of a normal score, to keep equal rows common.


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Tabulate the normal-score transform: some quantiles in row 0, and their scores in row 1."""
    ordered = np.sort(values)
    points = np.unique(ordered[np.r_[0, (_KNOTS * len(ordered)).astype(int), -1]])
    twice = np.searchsorted(ordered, points) + np.searchsorted(ordered, points, "right")
    return np.array([points, ndtri(twice / (2 * len(ordered)))])


class Imputer:
    """A ridge regression of each column's normal scores on the other columns and the group.

    Nothing is fitted for a column until one of its values is wanted. A prediction depends on its
    own row alone.

    Parameters
    ----------
    table : ndarray of shape (n_rows, n_columns)
        The training rows, with NaN for a missing value. Each column needs one that is known.
    labels : sequence of int
        The number of labels of each nominal column, and 0 for the others.
    groups : ndarray
        Each row's group.
    """

    def __init__(self, table: np.ndarray, labels: Sequence[int], groups: np.ndarray) -> None:
        rows = np.arange(0, len(table), 1 + len(table) // _MOST_ROWS)
        if len(rows) < len(table):
            rows = np.union1d(rows, np.isnan(table).argmin(axis=0))
        self._table, self._groups, self._labels = table[rows], groups[rows], list(labels)
        self._n_groups = int(groups.max()) + 1
        self._scales: list[np.ndarray] = []
        self._coefficients: dict[int, np.ndarray] = {}

    def expected(self, table: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Impute each missing number by its prediction. Labels stay missing."""
        filled, missing = table.copy(), np.isnan(table)
        for at in np.flatnonzero(missing.any(axis=0) & np.equal(self._labels, 0)).tolist():
            scores = self._predict(at, table[missing[:, at]], groups[missing[:, at]])
            filled[missing[:, at], at] = np.interp(scores, *self._scales[at][::-1])
        return filled

    def drawn(self, table: np.ndarray, groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Impute from a training row with the same prediction: predictive mean matching."""
        filled, missing = table.copy(), np.isnan(table)
        for at in np.flatnonzero(missing.any(axis=0)).tolist():
            rows, known = missing[:, at], ~np.isnan(self._table[:, at])
            fitted = self._predict(at, self._table[known], self._groups[known])
            order = np.argsort(fitted, kind="stable")
            scores = self._predict(at, table[rows], groups[rows])
            first = (np.searchsorted(fitted[order], scores) - 1).clip(0)
            last = (np.searchsorted(fitted[order], scores, "right") + 1).clip(None, len(order))
            donors = first + (uniform(keys[rows], 0, at) * (last - first)).astype(int)
            filled[rows, at] = self._table[known, at][order[donors]]
        return filled

    def _predict(self, at: int, table: np.ndarray, groups: np.ndarray) -> np.ndarray:
        if not self._scales:
            self._scales = [normal_scores(each[~np.isnan(each)]) for each in self._table.T]
        if at not in self._coefficients:
            known = ~np.isnan(self._table[:, at])
            design = self._design(at, self._table[known], self._groups[known])
            target = np.interp(self._table[known, at], *self._scales[at])
            gram = design.T @ design + _RIDGE * np.eye(design.shape[1])
            self._coefficients[at] = np.linalg.solve(gram, design.T @ target).round(6)
        scores = np.vecdot(self._design(at, table, groups), self._coefficients[at])
        return np.rint(scores * _STEPS) / _STEPS

    def _design(self, target_at: int, table: np.ndarray, groups: np.ndarray) -> np.ndarray:
        parts = [groups[:, None] == np.arange(self._n_groups)]
        for at, (values, count) in enumerate(zip(table.T, self._labels, strict=True)):
            if at != target_at and not count:
                # Each group gets an indicator of missingness, which stands for its own mean.
                unknown = np.isnan(values)
                scores = np.where(unknown, 0, np.interp(values, *self._scales[at]))
                parts += [scores[:, None], parts[0] & unknown[:, None]]
            elif at != target_at and count <= _MOST_LABELS:
                parts.append(values[:, None] == np.arange(count))
        return np.hstack(parts, dtype=float)
