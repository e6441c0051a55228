"""One metric's value in every cell, with resampled values from which intervals are read.

Arrays have one row for each stratum and one column for each group, then a last column for the
whole stratum.

A plain bootstrap of 0 selected out of 5 only ever sees 0. So each resample here admits one more
person, once of the kind that lowers the metric most and once of the kind that raises it most. Lower
limits come from the first set of values and upper limits from the second. For a proportion this
gives the interval of Clopper and Pearson (1934). Among weighted rows, that person has the weighted
mean of the weights.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from fairtwin._core.groups import Cells
from fairtwin._core.outcomes import as_weights, exact_limit
from fairtwin.metrics.clustered import Clusters
from fairtwin.metrics.counts import Tally, tally
from fairtwin.metrics.formulas import Formula
from fairtwin.metrics.limits import sampled_limit

Draws = tuple[np.ndarray, np.ndarray]


def with_totals(cells: np.ndarray) -> np.ndarray:
    """Append to the last axis its sum."""
    return np.concatenate([cells, cells.sum(axis=-1, keepdims=True)], axis=-1)


class Estimate:
    """Values that are known exactly, such as the number of rows.

    Attributes
    ----------
    values : ndarray
        The metric. It holds objects if the metric does not return numbers.
    sizes : ndarray
        The number of rows on which each value rests.
    has_intervals : bool
        Whether there are resamples.
    """

    has_intervals = True

    def __init__(self, values: np.ndarray, sizes: np.ndarray) -> None:
        self.values, self.sizes = values, sizes

    def draws(self, stratum: int) -> Draws:
        """Give pessimistic and optimistic resampled values, each of shape (resamples, columns)."""
        return self.values[None, stratum], self.values[None, stratum]

    def limits(self, quantiles: Sequence[float]) -> np.ndarray:
        """Give confidence limits, of shape (quantiles, strata, columns)."""
        limits = np.empty((len(quantiles), *self.values.shape))
        for stratum in range(len(self.values)):
            low, high = self.draws(stratum)
            limits[:, stratum] = [sampled_limit(low, high, quantile) for quantile in quantiles]
        return limits


class CountedEstimate(Estimate):
    """A formula on the confusion counts, evaluated in all cells at once."""

    def __init__(
        self, formula: Formula, counted: Tally, shape: tuple[int, int], n_resamples: int, seed: int
    ) -> None:
        self._formula, self._n_resamples, self._seed = formula, n_resamples, seed
        self._sums, self._squares = (
            with_totals(formula.merge(counts.reshape(*shape, 4)))
            for counts in (counted.sums, counted.squares)
        )
        occupied = with_totals(counted.rows.reshape(shape)) > 0
        # Kish's effective size, which is the number of rows when the weights are equal.
        sizes = _divide(self._sums.sum(axis=0) ** 2, self._squares.sum(axis=0))
        super().__init__(np.where(occupied, formula.of_parts(self._sums), np.nan), sizes)

    def draws(self, stratum: int) -> Draws:
        """Resample the counts by the Bayesian bootstrap (Rubin, 1981).

        It gives each row an exponential weight, so that a count becomes a gamma variable. With
        sample weights, a gamma distribution with matching mean and variance approximates it.
        """
        rng = np.random.default_rng([self._seed, stratum])
        sums = self._sums[:, stratum]
        scales = _divide(self._squares[:, stratum], sums)
        size = (self._n_resamples, *sums[:, :-1].shape)
        drawn = rng.standard_gamma(_divide(sums, scales)[:, :-1], size) * scales[:, :-1]
        return self._with_one_more(list(with_totals(drawn).swapaxes(0, 1)), scales.max(axis=0), rng)

    def _with_one_more(
        self, parts: list[np.ndarray], weight: np.ndarray, rng: np.random.Generator
    ) -> Draws:
        """Add the pseudo-observation that most lowers the metric, and that which most raises it."""
        extra = rng.standard_exponential(parts[0].shape) * np.where(weight > 0, weight, 1)
        placed = [
            self._formula.of_parts([*parts[:i], part + extra, *parts[i + 1 :]])
            for i, part in enumerate(parts)
        ]
        return np.min(placed, axis=0), np.max(placed, axis=0)

    def limits(self, quantiles: Sequence[float]) -> np.ndarray:
        """Give confidence limits. Those of an unweighted proportion need no resampling."""
        if self._formula.is_share and np.array_equal(self._sums, self._squares):
            hits, misses = self._sums
            return np.array([exact_limit(hits, misses, quantile) for quantile in quantiles])
        return super().limits(quantiles)


class ClusteredEstimate(CountedEstimate):
    """A formula on the confusion counts, resampled by giving each cluster an exponential weight.

    A cell's size, and the weight of its pseudo-observation, allow for the design effect: the
    variance of its proportions divided by their variance with independent rows.
    """

    def __init__(
        self,
        formula: Formula,
        clusters: Clusters,
        truth: Any,
        decisions: Any,
        weights: np.ndarray | None,
        n_resamples: int,
    ) -> None:
        cells, self._few = clusters.cells, clusters.few
        counted = tally(cells.codes, len(cells.index), truth, decisions, weights)
        super().__init__(formula, counted, cells.shape, n_resamples, clusters.seed)
        rows = formula.merge(np.eye(4))[:, 2 * np.asarray(truth, int) + np.asarray(decisions, int)]
        self._parts = [clusters.totals(each) for each in rows * (1 if weights is None else weights)]
        whole, totals = sum(self._parts[1:], self._parts[0]), self._sums.sum(axis=0)
        # Where a cell has one outcome only, its clusters may be wholly alike.
        alike = _divide(clusters.by_cell((whole**2).sum(axis=1)), totals)
        self._weight = _divide(self._squares.sum(axis=0), totals)
        for part, share in zip(self._parts, _divide(self._sums, totals), strict=True):
            spread = clusters.by_cell(((part - whole * share.reshape(-1, 1)) ** 2).sum(axis=1))
            found = np.where(share == 1, alike, _divide(spread, totals * share * (1 - share)))
            self._weight = np.maximum(self._weight, found)
        self.sizes, self._inflation = _divide(totals, self._weight), clusters.inflation(weights)

    def draws(self, stratum: int) -> Draws:
        """Give every cell the same weights for the clusters, so that gaps are resampled rightly."""
        few, sums = self._few[stratum], self._sums[:, stratum, None]
        rows = slice(stratum * sums.shape[-1], (stratum + 1) * sums.shape[-1])
        size = self._parts[0].shape[1], self._n_resamples
        weights = np.random.default_rng(self._seed).standard_exponential(size)
        drawn = np.array([(part[rows] @ weights).T for part in self._parts])
        parts = sums * _divide(drawn, sums) ** self._inflation[stratum]
        rng = np.random.default_rng([self._seed, stratum])
        low, high = self._with_one_more(list(parts), self._weight[stratum], rng)
        return np.where(few, np.nan, low), np.where(few, np.nan, high)

    def limits(self, quantiles: Sequence[float]) -> np.ndarray:
        """Give percentile limits, since no exact ones exist."""
        return Estimate.limits(self, quantiles)


class CalledEstimate(Estimate):
    """Any function of the rows, called once for each cell. Only its results are kept."""

    def __init__(
        self,
        metric: Callable[..., Any],
        arrays: Mapping[str, np.ndarray | None],
        cells: Cells,
        n_resamples: int | None,
        seed: int,
        clusters: Clusters | None = None,
    ) -> None:
        n_strata, n_groups = cells.shape
        members = cells.members()
        row_sets: list[np.ndarray] = []
        for stratum in range(n_strata):
            groups = members[stratum * n_groups : (stratum + 1) * n_groups]
            row_sets += [*groups, np.sort(np.concatenate(groups))]
        values = np.full(len(row_sets), np.nan, dtype=object)
        with warnings.catch_warnings():
            # The frame gives one warning of its own, which names the groups.
            warnings.filterwarnings("ignore", r"\w+ is NaN, because|Only one class is present")
            for position, rows in enumerate(row_sets):
                if len(rows):
                    values[position] = _call(metric, arrays, rows)
        numbers = np.array([as_number(value) for value in values])
        shape = (n_strata, n_groups + 1)
        super().__init__(
            (numbers if all(map(is_number, values)) else values).reshape(shape),
            np.reshape([len(rows) for rows in row_sets], shape),
        )
        draws = np.full((2, n_resamples or 1, len(row_sets)), np.nan)
        self.has_intervals = n_resamples is not None
        if n_resamples is not None:
            rng, corners = np.random.default_rng(seed), _corners(arrays)
            if clusters is not None:  # How often each cluster is taken, alike for every cell.
                counts = rng.poisson(size=(n_resamples, clusters.codes.max() + 1))
            for position in np.flatnonzero(~np.isnan(numbers)).tolist():
                rows = row_sets[position]
                if clusters is None:
                    samples = (
                        rng.integers(len(rows) + 1, size=len(rows)) for _ in range(n_resamples)
                    )
                else:
                    codes, places = clusters.codes[rows], np.arange(len(rows) + 1)
                    samples = (places.repeat(np.r_[each[codes], rng.poisson()]) for each in counts)
                draws[..., position] = _resample(metric, _take(arrays, rows), corners, samples)
        self._draws = draws.reshape(2, -1, *shape)
        if clusters is not None:
            inflation = clusters.inflation(as_weights(arrays.get("sample_weight")))
            centre = np.where(clusters.few, np.nan, numbers.reshape(shape))
            self._draws = centre + (self._draws - centre) * inflation

    def draws(self, stratum: int) -> Draws:
        """Give the values on rows resampled within each cell."""
        return self._draws[0, :, stratum], self._draws[1, :, stratum]


def is_number(value: Any) -> bool:
    """Say whether a metric's result is one real number."""
    scalar = isinstance(value, int | float | np.generic | np.ndarray) and np.ndim(value) == 0
    return scalar and np.asarray(value).dtype.kind in "biuf"


def as_number(value: Any) -> float:
    """Read a metric's result as a float, which is NaN if it is no number."""
    return float(value) if is_number(value) else np.nan


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def _take(arrays: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    return {name: None if array is None else array[rows] for name, array in arrays.items()}


def _call(metric: Callable[..., Any], arrays: Mapping[str, Any], rows: Any) -> Any:
    taken = _take(arrays, rows)
    return metric(taken.pop("y_true"), taken.pop("y_pred"), **taken)


def _corners(arrays: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Pair the lowest and highest outcome with the lowest and highest prediction."""
    ends = {}
    for name in ("y_true", "y_pred"):
        array = arrays[name]
        if array is None:
            continue
        if array.ndim == 1 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
            ends[name] = np.array([0, 1], dtype=array.dtype)
        else:
            keys = array.reshape(len(array), -1)[:, -1]
            ends[name] = array[[keys.argmin(), keys.argmax()]]
    return [dict(zip(ends, pair, strict=True)) for pair in product(*ends.values())]


def _resample(
    metric: Callable[..., Any],
    cell: dict[str, Any],
    corners: list[dict[str, Any]],
    samples: Iterable[np.ndarray],
) -> np.ndarray:
    """Evaluate samples of a cell's rows with its worst and its best extra row: shape (2, n)."""

    def attempt(arrays: dict[str, Any], rows: np.ndarray) -> float:
        try:
            return as_number(_call(metric, arrays, rows))
        except (ValueError, ZeroDivisionError):  # A resample may hold only one class.
            return np.nan

    n_rows = len(cell["y_pred"])
    if (weights := cell.get("sample_weight")) is not None and weights.any():
        corners = [each | {"sample_weight": np.average(weights, 0, weights)} for each in corners]
    padded = [_take(cell, np.arange(n_rows + 1) % n_rows) for _ in corners]
    for arrays, corner in zip(padded, corners, strict=True):
        for name, value in corner.items():
            arrays[name][-1] = value
    pairs = []
    with warnings.catch_warnings(action="ignore"):
        effects = np.array([attempt(arrays, np.arange(n_rows + 1)) for arrays in padded])
        worst, best = padded[np.argsort(effects)[0]], padded[np.argsort(-effects)[0]]
        for rows in samples:
            value = attempt(worst, rows) if len(rows) else np.nan
            pairs.append([value, attempt(best, rows) if n_rows in rows else value])
    draws = np.transpose(pairs)
    # A resample on which the metric has no value counts as the most extreme of the others.
    ends = [[np.fmin.reduce(draws, axis=None)], [np.fmax.reduce(draws, axis=None)]]
    return np.where(np.isnan(draws), ends, draws)
