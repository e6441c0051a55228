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

from fairtwin._core.checks import require_count
from fairtwin._core.clusters import FEWEST_CLUSTERS, as_codes, cluster_keys
from fairtwin._core.groups import Cells
from fairtwin._core.outcomes import as_weights, exact_limit
from fairtwin.metrics.counts import Tally
from fairtwin.metrics.formulas import Formula, proportion
from fairtwin.metrics.summaries import percentile_limit

Draws = tuple[np.ndarray, np.ndarray]
#: By default, a value that rests on fewer rows is flagged as too small.
MIN_SIZE = 30
#: The default number of resamples for a metric of the confusion counts.
_RESAMPLES = 2000
#: More clusters are pooled at random into this many. That keeps variances, and bounds the work.
_MOST_CLUSTERS = 2000
#: The quantile at which a bootstrap of few clusters is widened to match Student's t.
_LEVEL = 0.975


class Resampling:
    """How the rows of some ``cells`` are resampled. The arguments are those of MetricFrame.

    Attributes
    ----------
    clusters : ndarray or None
        Each row's cluster, numbered from 0.
    too_few : ndarray
        Whether each cell has too few clusters for an interval.
    """

    def __init__(
        self, cells: Cells, n_resamples: int | None, random_state: Any, clusters: Any = None
    ) -> None:
        if n_resamples is not None:
            require_count("n_resamples", n_resamples)
        if isinstance(random_state, np.random.RandomState):  # As fairlearn takes.
            random_state = random_state.randint(2**31)
        self.cells, self.n_resamples = cells, n_resamples
        self.seed = int(np.random.default_rng(random_state).integers(2**63))
        self.shape = cells.shape[0], cells.shape[1] + 1
        self.clusters: Any = None
        self.too_few = np.zeros(self.shape, dtype=bool)
        if clusters is not None:
            self.clusters = as_codes(cluster_keys(clusters)) % _MOST_CLUSTERS
            self.too_few = self.sum_by_cell(self.cluster_totals(None) > 0) < FEWEST_CLUSTERS

    def cluster_totals(self, values: np.ndarray | None) -> Any:
        """Sum ``values``, or count rows, in a sparse table of cells by clusters."""
        from scipy.sparse import csr_array  # The metrics import scipy only on use.

        values = np.ones(len(self.clusters)) if values is None else values
        strata, groups = np.divmod(self.cells.codes, self.cells.shape[1])
        # Each row counts twice: in its group's cell, and in that of its whole stratum.
        cells = np.r_[strata * self.shape[1] + groups, (strata + 1) * self.shape[1] - 1]
        shape = np.prod(self.shape), self.clusters.max() + 1
        return csr_array((np.tile(values, 2), (cells, np.tile(self.clusters, 2))), shape)

    def sum_by_cell(self, totals: Any) -> np.ndarray:
        """Sum a table like that of :meth:`cluster_totals` over the clusters."""
        return totals.sum(axis=1).reshape(self.shape)

    def inflation(self, weights: np.ndarray | None) -> np.ndarray:
        """Give the factor that widens each cell's bootstrap of clusters to match Student's t."""
        from scipy.special import ndtri, stdtrit

        totals = self.cluster_totals(weights)
        effective = _divide(self.sum_by_cell(totals) ** 2, self.sum_by_cell(totals**2))
        freedom = np.maximum(effective - 1, 1)
        return stdtrit(freedom, _LEVEL) / ndtri(_LEVEL) * np.sqrt(1 + 2 / freedom)


class Estimate:
    """Values that are known exactly, such as the number of rows.

    Attributes
    ----------
    values : ndarray
        The metric. It holds objects if the metric does not return numbers.
    numbers : ndarray
        The same as floats, with NaN for such objects.
    sizes : ndarray
        The number of rows on which each value rests.
    has_intervals : bool
        Whether there are resamples.
    """

    has_intervals = True

    def __init__(self, values: np.ndarray, sizes: np.ndarray) -> None:
        self.values, self.numbers, self.sizes = values, values.astype(float), sizes

    def draws(self, stratum: int) -> Draws:
        """Give pessimistic and optimistic resampled values, each of shape (resamples, columns)."""
        return self.values[None, stratum], self.values[None, stratum]

    def limits(self, quantiles: Sequence[float]) -> np.ndarray:
        """Give confidence limits, of shape (quantiles, strata, columns)."""
        strata = map(self.draws, range(len(self.values)))
        limits = [[percentile_limit(low, high, q) for q in quantiles] for low, high in strata]
        return np.array(limits, dtype=float).swapaxes(0, 1)


class CountedEstimate(Estimate):
    """A formula on the confusion counts, evaluated in all cells at once."""

    def __init__(self, formula: Formula, counted: Tally, resampling: Resampling) -> None:
        self._formula, self._seed, shape = formula, resampling.seed, resampling.cells.shape
        self._n_resamples = resampling.n_resamples or _RESAMPLES
        self._sums, self._squares = (
            with_totals(np.array(formula.parts_of(counts.T), float).reshape(-1, *shape))
            for counts in (counted.sums, counted.squares)
        )
        self._exact = formula.function is proportion and np.array_equal(self._sums, self._squares)
        occupied = with_totals(counted.rows.reshape(shape)) > 0
        # Kish's effective size, which is the number of rows when the weights are equal.
        sizes = _divide(self._sums.sum(axis=0) ** 2, self._squares.sum(axis=0))
        super().__init__(np.where(occupied, formula.of_parts(self._sums), np.nan), sizes)

    def limits(self, quantiles: Sequence[float]) -> np.ndarray:
        """Give confidence limits. Those of an unweighted proportion need no resampling."""
        if not self._exact:
            return super().limits(quantiles)
        hits, misses = self._sums
        return np.array([exact_limit(hits, misses, quantile) for quantile in quantiles])

    def draws(self, stratum: int) -> Draws:
        """Resample the counts, and add the extra row that most lowers or raises the metric."""
        rng = np.random.default_rng([self._seed, stratum])
        parts, weight = self._resample(stratum, rng)
        extra = rng.standard_exponential(parts[0].shape) * np.where(weight > 0, weight, 1)
        placed = [
            self._formula.of_parts([*parts[:i], part + extra, *parts[i + 1 :]])
            for i, part in enumerate(parts)
        ]
        return np.min(placed, axis=0), np.max(placed, axis=0)

    def _resample(self, stratum: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the Bayesian bootstrap (Rubin, 1981) of the counts, and the extra row's weight.

        It gives each row an exponential weight, so that a count becomes a gamma variable. With
        sample weights, a gamma distribution with matching mean and variance approximates it.
        """
        sums = self._sums[:, stratum]
        scales = _divide(self._squares[:, stratum], sums)
        size = (self._n_resamples, *sums[:, :-1].shape)
        drawn = rng.standard_gamma(_divide(sums, scales)[:, :-1], size) * scales[:, :-1]
        return with_totals(drawn).swapaxes(0, 1), scales.max(axis=0)


class ClusteredEstimate(CountedEstimate):
    """A formula on the confusion counts, resampled by giving each cluster an exponential weight.

    A cell's size, and the weight of its extra row, allow for the design effect: the
    variance of its proportions divided by their variance with independent rows.
    """

    def __init__(self, formula: Formula, counted: Tally, resampling: Resampling) -> None:
        super().__init__(formula, counted, resampling)
        weights = 1 if counted.weights is None else counted.weights
        in_part = [part[counted.keys % 4] for part in formula.parts_of(np.eye(4))]
        self._parts = [resampling.cluster_totals(rows * weights) for rows in in_part]
        whole, totals = sum(self._parts[1:], self._parts[0]), self._sums.sum(axis=0)
        # Where a cell has one outcome only, its clusters may be wholly alike.
        alike = _divide(resampling.sum_by_cell(whole**2), totals)
        self._weight = _divide(self._squares.sum(axis=0), totals)
        for part, share in zip(self._parts, _divide(self._sums, totals), strict=True):
            spread = resampling.sum_by_cell((part - whole * share.reshape(-1, 1)) ** 2)
            found = np.where(share == 1, alike, _divide(spread, totals * share * (1 - share)))
            self._weight = np.maximum(self._weight, found)
        self.sizes, self._exact = _divide(totals, self._weight), False
        self._too_few, self._inflation = resampling.too_few, resampling.inflation(counted.weights)

    def draws(self, stratum: int) -> Draws:
        """Give resampled values, which are NaN in a cell with too few clusters."""
        low, high = np.where(self._too_few[stratum], np.nan, super().draws(stratum))
        return low, high

    def _resample(self, stratum: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Give every cell the same weights for the clusters, so that gaps are resampled rightly."""
        sums = self._sums[:, stratum, None]
        cells = slice(stratum * sums.shape[-1], (stratum + 1) * sums.shape[-1])
        size = self._parts[0].shape[1], self._n_resamples
        weights = np.random.default_rng(self._seed).standard_exponential(size)
        drawn = np.array([(part[cells] @ weights).T for part in self._parts])
        return sums * _divide(drawn, sums) ** self._inflation[stratum], self._weight[stratum]


class CalledEstimate(Estimate):
    """Any function of the rows, called once for each cell. Only its results are kept."""

    def __init__(
        self, metric: Callable[..., Any], arrays: Mapping[str, Any], resampling: Resampling
    ) -> None:
        members, n_groups = resampling.cells.members(), resampling.cells.shape[1]
        row_sets: list[np.ndarray] = []
        for start in range(0, len(members), n_groups):
            groups = members[start : start + n_groups]
            row_sets += [*groups, np.sort(np.concatenate(groups))]
        values = np.full(len(row_sets), np.nan, dtype=object)
        with warnings.catch_warnings():
            # The frame gives one warning of its own, which names the groups.
            warnings.filterwarnings("ignore", r"\w+ is NaN, because|Only one class is present")
            for position, rows in enumerate(row_sets):
                if len(rows):
                    values[position] = _call(metric, arrays, rows)
        numbers = np.reshape([_as_number(value) for value in values], resampling.shape)
        super().__init__(numbers, np.reshape([len(rows) for rows in row_sets], numbers.shape))
        if not all(map(_is_number, values)):
            self.values = values.reshape(numbers.shape)

        draws = np.full((2, resampling.n_resamples or 1, len(row_sets)), np.nan)
        self.has_intervals = resampling.n_resamples is not None
        if (count := resampling.n_resamples) is not None:
            rng, corners = np.random.default_rng(resampling.seed), _corners(arrays)
            if (clusters := resampling.clusters) is not None:
                times = rng.poisson(size=(count, clusters.max() + 1))  # Alike for every cell.
            for position in np.flatnonzero(~np.isnan(numbers)).tolist():
                rows = row_sets[position]
                if clusters is None:
                    samples = (rng.integers(len(rows) + 1, size=len(rows)) for _ in range(count))
                else:
                    codes, places = clusters[rows], np.arange(len(rows) + 1)
                    samples = (places.repeat(np.r_[each[codes], rng.poisson()]) for each in times)
                draws[..., position] = _bootstrap(metric, _take(arrays, rows), corners, samples)
        self._draws = draws.reshape(2, -1, *numbers.shape)
        if resampling.clusters is not None:
            inflation = resampling.inflation(as_weights(arrays.get("sample_weight")))
            centre = np.where(resampling.too_few, np.nan, numbers)
            self._draws = centre + (self._draws - centre) * inflation

    def draws(self, stratum: int) -> Draws:
        """Give the values on rows resampled within each cell."""
        return self._draws[0, :, stratum], self._draws[1, :, stratum]


def is_small(sizes: np.ndarray, least: int) -> np.ndarray:
    """Tell which effective sizes are below ``least``, or unknown."""
    return ~(sizes.round(6) >= least)


def with_totals(cells: np.ndarray) -> np.ndarray:
    """Append to the last axis its sum."""
    return np.concatenate([cells, cells.sum(axis=-1, keepdims=True)], axis=-1)


def _is_number(value: Any) -> bool:
    """Say whether a metric's result is one real number."""
    scalar = isinstance(value, int | float | np.generic | np.ndarray) and np.ndim(value) == 0
    return scalar and np.asarray(value).dtype.kind in "biuf"


def _as_number(value: Any) -> float:
    """Read a metric's result as a float, which is NaN if it is no number."""
    return float(value) if _is_number(value) else np.nan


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


def _bootstrap(
    metric: Callable[..., Any],
    cell: dict[str, Any],
    corners: list[dict[str, Any]],
    samples: Iterable[np.ndarray],
) -> np.ndarray:
    """Evaluate samples of a cell's rows with its worst and its best extra row: shape (2, n)."""

    def attempt(arrays: dict[str, Any], rows: np.ndarray) -> float:
        try:
            return _as_number(_call(metric, arrays, rows))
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
