"""One metric's value in every cell, with resampled values from which intervals are read.

Arrays have one row for each stratum and one column for each group, then a last column for the
whole stratum.

A plain bootstrap of 0 selected out of 5 only ever sees 0. So each resample here admits one more
person, once of the kind that lowers the metric most and once of the kind that raises it most. Lower
limits come from the first set of values and upper limits from the second. For a proportion this
gives the interval of Clopper and Pearson (1934).
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from fairtwin._core.groups import Cells
from fairtwin.metrics.counts import Tally
from fairtwin.metrics.formulas import Formula
from fairtwin.metrics.limits import exact_limit, sampled_limit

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
        self, formula: Formula, counted: Tally, shape: tuple[int, int], n_boot: int, seed: int
    ) -> None:
        self._formula, self._n_boot, self._seed = formula, n_boot, seed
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
        sample weights, the gamma law that has the right mean and variance stands in.
        """
        rng = np.random.default_rng([self._seed, stratum])
        sums = self._sums[:, stratum]
        scales = _divide(self._squares[:, stratum], sums)
        size = (self._n_boot, *sums[:, :-1].shape)
        drawn = rng.standard_gamma(_divide(sums, scales)[:, :-1], size) * scales[:, :-1]
        parts = list(with_totals(drawn).swapaxes(0, 1))
        heaviest = scales.max(axis=0)
        extra = rng.standard_exponential(parts[0].shape) * np.where(heaviest > 0, heaviest, 1)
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


class CalledEstimate(Estimate):
    """Any function of the rows, called once for each cell. Only its results are kept."""

    def __init__(
        self,
        metric: Callable[..., Any],
        arrays: Mapping[str, np.ndarray | None],
        cells: Cells,
        n_boot: int | None,
        seed: int,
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
        draws = np.full((2, n_boot or 1, len(row_sets)), np.nan)
        self.has_intervals = n_boot is not None
        if n_boot is not None:
            rng, corners = np.random.default_rng(seed), _corners(arrays)
            for position in np.flatnonzero(~np.isnan(numbers)).tolist():
                cell = _take(arrays, row_sets[position])
                draws[..., position] = _resample(metric, cell, corners, n_boot, rng)
        self._draws = draws.reshape(2, -1, *shape)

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
    n_boot: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Resample a cell's rows with its worst and with its best extra row: shape (2, n_boot)."""

    def attempt(arrays: dict[str, Any], rows: np.ndarray) -> float:
        try:
            return as_number(_call(metric, arrays, rows))
        except (ValueError, ZeroDivisionError):  # A resample may hold only one class.
            return np.nan

    n_rows = len(cell["y_pred"])
    padded = [_take(cell, np.arange(n_rows + 1) % n_rows) for _ in corners]
    for arrays, corner in zip(padded, corners, strict=True):
        for name, value in corner.items():
            arrays[name][-1] = value
    draws = np.empty((2, n_boot))
    with warnings.catch_warnings(action="ignore"):
        effects = np.array([attempt(arrays, np.arange(n_rows + 1)) for arrays in padded])
        worst, best = padded[np.argsort(effects)[0]], padded[np.argsort(-effects)[0]]
        for draw in range(n_boot):
            rows = rng.integers(n_rows + 1, size=n_rows)
            draws[:, draw] = attempt(worst, rows)
            if rows.max() == n_rows:
                draws[1, draw] = attempt(best, rows)
    # A resample on which the metric has no value counts as the most extreme of the others.
    ends = [[np.fmin.reduce(draws, axis=None)], [np.fmax.reduce(draws, axis=None)]]
    return np.where(np.isnan(draws), ends, draws)
