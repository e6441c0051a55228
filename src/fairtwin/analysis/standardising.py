"""Estimate a group's mean if, given some columns, it fared as the reference group does.

That is ``E[E(Y | reference, V) | group]``. The estimate is the group's mean fitted value, plus the
reference group's residuals weighted by the odds of belonging to the group. It is right if either
the regression or the odds are: augmented inverse probability weighting, with cross-fitting.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairtwin._core.draws import row_keys
from fairtwin._core.outcomes import effective_size
from fairtwin._core.threads import one_thread
from fairtwin.conditionals import Additive, MeanFit, Sample

_MOST_TRAINING_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Estimand:
    """An estimate, with the share of its error that comes from each row, and from each fold."""

    value: float
    influence: np.ndarray
    leaks: np.ndarray | float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.value + other.value, self.influence + other.influence, self.leaks + other.leaks
        )

    def __sub__(self, other: Self) -> Self:
        return self + other * -1.0

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.value * factor, self.influence * factor, self.leaks * factor)

    @property
    def error(self) -> float:
        """The standard error. Its two parts come from the same rows, so they are summed in full."""
        return float(np.linalg.norm(self.influence) + np.linalg.norm(self.leaks))


class Standardiser:
    """Hold a table, and fit the two nuisance models for any set of its columns.

    Parameters
    ----------
    columns : dict
        Each column's coded values, and the number of its labels if it is nominal.
    y, groups, weights : ndarray
        The outcome, the group (0 for the reference) and the weight of each row.
    linear : bool
        Whether both models are least-squares planes, which gives the Oaxaca-Blinder estimate.
    random_state : int
        Seeds the folds.
    """

    def __init__(
        self,
        columns: Mapping[Hashable, tuple[np.ndarray, int]],
        y: np.ndarray,
        groups: np.ndarray,
        weights: np.ndarray,
        linear: bool,
        random_state: int,
    ) -> None:
        self._columns = dict(sorted(columns.items(), key=lambda item: str(item[0])))
        self._y, self._groups, self._weights, self._linear = y, groups, weights, linear
        self._n_groups = int(groups.max()) + 1
        # Rows are dealt into folds in an order set by their values, and not by the file.
        keys = row_keys([[random_state], *(values for values, _ in self._columns.values()), y])
        self._order = np.lexsort([weights, keys, groups])
        self._n_folds = 5 if np.bincount(groups).min() < 5000 else 3
        self._fold = np.argsort(self._order) % self._n_folds
        self._odds: dict[frozenset, np.ndarray] = {}
        self._known: dict[frozenset, list[Estimand]] = {}

    def observed(self, group: int, values: np.ndarray | None = None) -> Estimand:
        """Estimate a group's own mean of the outcome, or of ``values``."""
        values = self._y if values is None else values
        return self._mean(values, self._weights * (self._groups == group))

    def standardised(self, names: Sequence[Hashable], group: int) -> Estimand:
        """Estimate the reference group's mean, were it like ``group`` in the columns ``names``."""
        if not names:
            return self.observed(0)
        if (key := frozenset(names)) not in self._known:
            with one_thread():
                fits, odds = (
                    self._planes(key) if self._linear else (self._means(key), self.odds(key))
                )
            self._known[key] = [
                self._augmented(fits, odds[each], each) for each in range(len(odds))
            ]
        return self._known[key][group]

    def _augmented(self, fits: np.ndarray, odds: np.ndarray, group: int) -> Estimand:
        """Combine each fold's regression, evaluated at every row, with the odds."""
        fitted = fits[self._fold % len(fits), np.arange(len(self._y))]
        own, home = (
            self._weights * (self._groups == group),
            self._weights * odds * (self._groups == 0),
        )
        found = self._mean(fitted, own) + self._mean(self._y - fitted, home)
        # Odds that are a little off let the regression's own error through: jackknife that.
        leaks = fits @ (own / own.sum() - home / home.sum())
        return replace(found, leaks=(leaks - leaks.mean()) * np.sqrt(1 - 1 / len(fits)))

    def _mean(self, values: np.ndarray, weights: np.ndarray) -> Estimand:
        shares = weights / weights.sum()
        value = float(shares @ values)
        return Estimand(value, shares * (values - value))

    def odds(self, names: frozenset) -> np.ndarray:
        """Estimate, at each row, each group's density of ``names`` over the reference group's."""
        if names not in self._odds:
            table, labels = self._table(names)
            shares = np.empty((self._n_groups, len(table)))
            for train, test in self._folds():
                sample = self._sample(self._groups, self._n_groups, table, labels, train)
                shares[:, test] = Additive().fit(sample).law(table[test], 0).probabilities.T
            sizes = np.bincount(self._groups, self._weights)
            ratios = (shares + 1e-9) / (shares[0] + 1e-9) * sizes[0] / sizes[:, None]
            # No single row may stand for so many that the estimate rests on it.
            self._odds[names] = ratios.clip(None, max(np.sum(self._groups == 0) / 20, 25))
        return self._odds[names]

    def _means(self, names: frozenset) -> np.ndarray:
        table, labels = self._table(names)
        samples = (
            self._sample(self._y, 0, table, labels, train[self._groups[train] == 0])
            for train, _ in self._folds()
        )
        return np.array([MeanFit(sample)(table) for sample in samples])

    def _planes(self, names: frozenset) -> tuple[np.ndarray, np.ndarray]:
        """Fit least squares in the reference group, which amounts to linear odds (Kline, 2011)."""
        table, labels = self._table(names)
        home, parts = self._weights * (self._groups == 0), [np.ones((len(table), 1))]
        for values, count in zip(table.T, labels, strict=True):
            gaps = np.isnan(values)
            scaled = np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))
            parts.append(values[:, None] == np.arange(count) if count else scaled[:, None])
            parts += [gaps[:, None]] * bool(gaps.any())
        design = np.hstack(parts, dtype=float)
        # Centring lets a label that the reference group lacks count as its average.
        design[:, 1:] -= home @ design[:, 1:] / home.sum()
        inverse = np.linalg.pinv(design.T * home @ design / home.sum(), 1e-11, hermitian=True)
        members = self._weights * (self._groups == np.arange(self._n_groups)[:, None])
        means = members @ design / members.sum(axis=1, keepdims=True)
        slopes = inverse @ (home * self._y @ design) / home.sum()
        return (design @ slopes)[None], means @ inverse @ design.T

    def _table(self, names: frozenset) -> tuple[np.ndarray, tuple[int, ...]]:
        values, labels = zip(
            *(v for name, v in self._columns.items() if name in names), strict=True
        )
        return np.column_stack(values), labels

    def _folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        order, folds = self._order, self._fold[self._order]
        stride = 1 + len(order) // _MOST_TRAINING_ROWS
        return [(order[folds != k][::stride], order[folds == k]) for k in range(self._n_folds)]

    def _sample(
        self, values: np.ndarray, n_labels: int, table: np.ndarray, labels: tuple, rows: np.ndarray
    ) -> Sample:
        weights = self._weights[rows]
        weights = weights * effective_size(weights) / weights.sum() if np.ptp(weights) else None
        one_group = np.zeros(len(rows), dtype=np.intp)
        return Sample(1.0 * values[rows], table[rows], one_group, 1, n_labels, labels, weights)
