"""Find the formulas of its parents that a variable equals, follows closely or never crosses.

A formula is sought among half of the people, and must then hold for the other half.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from fairtwin._core.outliers import bounds
from fairtwin.conditionals.arrays import midpoints
from fairtwin.conditionals.base import Sample
from fairtwin.conditionals.support import Rounding
from fairtwin.conditionals.transformation import extended

#: The most rows that are searched for a formula, for an operation on two parents, and for a table.
_SEARCH_ROWS, _PAIR_ROWS, _TABLE_SEARCH_ROWS = 300, 60, 2000
#: The fewest held-out rows that can confirm an identity.
_FEWEST_HELD_OUT = 6
#: An identity may miss by nearly a step of the rounding, if that is under this share of the spread.
_NEARLY_A_STEP, _FINE = 0.9, 0.02
#: A parent is not searched if its missing values would leave fewer rows than this, or a third.
_FEWEST_COMPLETE = 100
#: A frequent equality needs this many held-out rows, and this share of them.
_EQUAL_ROWS, _EQUAL_SHARE = 5, 0.01
#: It must be this many times as common as the value just above or below the formula's.
_OVER_NEAR_MISSES = 3
#: A ratio to a parent is tried if, to these decimals, this share of the rows has it.
_RATIO_DECIMALS, _RATIO_SHARE = 4, 0.03
#: A fitted sum is tried if it matches this share of the rows searched.
_MOSTLY = 0.8
#: An operation on two parents needs this share, in a variable with more than so many values.
_OFTEN, _FEW_VALUES = 0.5, 3
#: Trimmed least squares takes this many fits, and drops errors over this many times their median.
_TRIMMINGS, _TRIM = 3, 5
#: It is given up if that median exceeds this share of a standard deviation.
_LOOSE = 0.3
#: A table's held-out error must be below this share of a line's, or of the commonest label's.
_TABLE_ERROR = 0.1
#: A table needs this many rows away from the commonest value.
_TABLE_ROWS = 10
#: It is interpolated if that errs by under this share of the steps between its entries.
_SMOOTH = 0.25
#: A bound, or a table of labels, needs this many rows that would break it with another's parent.
_CROSSINGS = 20
#: A bound with a constant needs as many rows on it, with this many values of the parent.
_POINTS_ON_A_LINE = 5
#: A trend is sought in this many rows, and then fitted to this many.
_TREND_SEARCH_ROWS, _TREND_ROWS = 1000, 50_000
#: Its slopes are rounded within about this many standard errors.
_SLOPE_ERRORS = 3
#: The relative rounding error of a few operations in single and in double precision.
_SINGLE, _DOUBLE = 2e-7, 1e-12
#: The relative singular value that counts as zero, and the most digits of a rounded coefficient.
_COLLINEAR, _MOST_DIGITS = 1e-9, 12
_OPERATIONS = (np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum)


@dataclass(frozen=True)
class Equation:
    """A rule, rounded as the variable is.

    Attributes
    ----------
    rule : callable
        A function of the parents and the groups.
    grid : Rounding
        The variable's rounding.
    tolerance : float
        The largest difference that still counts as equal.
    """

    rule: Callable[[np.ndarray, np.ndarray | int], np.ndarray]
    grid: Rounding
    tolerance: float = 0.0

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Evaluate the formula. It is NaN where undefined."""
        return self.grid.nearest(self.unrounded(parents, groups))

    def unrounded(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Evaluate it without the rounding."""
        with np.errstate(all="ignore"):
            values = self.rule(parents, groups)
        return np.where(np.isfinite(values), values, np.nan)

    def holds(self, sample: Sample) -> np.ndarray:
        """Tell which rows equal the formula."""
        return np.abs(sample.values - self(sample.parents, sample.groups)) <= self.tolerance


@dataclass(frozen=True)
class _Pair:
    """One parent, or an operation on two."""

    operation: np.ufunc
    columns: tuple[int, ...]

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        return self.operation(*(parents[:, at] for at in self.columns))


@dataclass(frozen=True)
class Sum:
    """A weighted sum of some parents or, on the log scale, a product of their powers."""

    columns: list[int]
    #: One row for everyone, or for each group, or for each label. The constant comes last.
    coefficients: np.ndarray
    logs: bool = False
    #: The nominal parent that picks the row, if the group does not.
    label: int | None = None

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Evaluate it for each row. It is NaN if a parent is."""
        rows = groups if self.label is None else parents[:, self.label]
        weights = [np.interp(rows, np.arange(len(each)), each) for each in self.coefficients.T]
        total = np.zeros(len(parents)) + weights[-1]
        for at, weight in zip(self.columns, weights, strict=False):
            total += weight * (np.log(parents[:, at]) if self.logs else parents[:, at])
        return np.exp(total) if self.logs else total


@dataclass(frozen=True)
class _Lookup:
    """A table of the variable's value for each value of one parent."""

    column: int
    keys: np.ndarray
    values: np.ndarray
    between: bool  # Whether to interpolate, in place of taking the nearest entry.

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        given = parents[:, self.column]
        if self.between:
            return np.interp(given, self.keys, self.values)
        nearest = np.searchsorted(midpoints(self.keys), given)
        return np.where(np.isnan(given), np.nan, self.values[nearest])


def find_formula(sample: Sample) -> Equation | None:
    """Return the formula that the variable equals always, or else far more often than by chance."""
    sample, search, check = _halves(sample)
    distinct, search = np.unique(sample.values), search.thinned(_SEARCH_ROWS)
    if not sample.parent_labels or len(check.values) < _FEWEST_HELD_OUT or len(distinct) == 1:
        return None
    grid, best = Rounding(distinct), None
    most = max(_EQUAL_ROWS, _EQUAL_SHARE * len(check.values))
    for formula in [] if sample.n_labels else _candidates(search, grid, _tolerance(sample, grid)):
        if formula.holds(sample).all():
            return formula
        # Programs round halves differently, and a fitted coefficient is never quite exact.
        errors = np.abs(sample.values - formula.unrounded(sample.parents, sample.groups))
        if (errors < _NEARLY_A_STEP * grid.step).all() and grid.step < _FINE * distinct.std():
            return replace(formula, tolerance=grid.step / _NEARLY_A_STEP)
        if (count := _exact_matches(formula, check, distinct)) > most:
            best, most = formula, count
    few = sample.thinned(_TABLE_SEARCH_ROWS)
    for parent in range(len(sample.parent_labels)):
        if _table(few, parent) and (table := _table(sample, parent)):
            return Equation(table, grid)
    return best


def find_bounds(sample: Sample) -> tuple[dict[int, float], dict[int, float]]:
    """Find the parents that the variable is never below, and those that it is never above.

    Each comes with a constant, as -18 in "tenure is at most age - 18". It is 0 unless many rows,
    with several values of the parent, lie on such a line.
    """
    floors: dict[int, float] = {}
    caps: dict[int, float] = {}
    for at in [] if sample.n_labels else sample.numeric:
        for sign, found in ((1, floors), (-1, caps)):
            values, parent = sign * sample.values, sign * sample.parents[:, at]
            offset = np.rint(np.fmin.reduce(values - parent))
            on_line = parent[values == parent + offset]
            piled = len(on_line) >= _CROSSINGS and len(np.unique(on_line)) >= _POINTS_ON_A_LINE
            if not piled or (values < parent + offset).any():
                offset = 0.0
            bound = parent + offset
            mismatched = np.roll(bound, len(bound) // 3)
            if not (values < bound).any() and np.sum(values < mismatched) >= _CROSSINGS:
                found[at] = float(sign * offset)
    return floors, caps


def find_trend(sample: Sample, most_left: float) -> Equation | None:
    """Return a linear trend whose held-out residuals have under ``most_left`` of the spread."""
    sample, *halves = _halves(sample)
    search, check = (half.thinned(_TREND_SEARCH_ROWS) for half in halves)
    if not sample.parent_labels or len(check.values) < _FEWEST_HELD_OUT:
        return None
    for label in [None, *sample.nominal]:
        if (trend := _fit_trend(search, label)) is not None:
            shown = label is None or np.isin(check.parents[:, label], search.parents[:, label])
            rows = check.take(np.broadcast_to(shown, len(check.values)))
            residuals = rows.values - trend(rows.parents, rows.groups)
            enough = len(residuals) >= _FEWEST_HELD_OUT
            if enough and robust_sd(residuals) < most_left * robust_sd(rows.values):
                return _fit_trend(sample.thinned(_TREND_ROWS), label)
    return None


def robust_sd(values: np.ndarray) -> float:
    """Return the standard deviation with outliers clipped."""
    return values.clip(*bounds(values)).std()


def _fit_trend(sample: Sample, label: int | None) -> Equation | None:
    """Fit by least squares within the labels. The groups' shifts are fitted, then left out."""
    numeric, groups = sample.numeric, sample.groups[:, None] == np.arange(1, sample.n_groups)
    table = np.c_[sample.parents[:, numeric], groups, sample.values.clip(*bounds(sample.values))]
    codes = np.zeros(len(table), int) if label is None else sample.parents[:, label].astype(int)
    counts = np.bincount(codes, minlength=1 if label is None else sample.parent_labels[label])
    sums = np.column_stack([np.bincount(codes, each, len(counts)) for each in table.T])
    means = np.where(counts[:, None], sums / np.maximum(counts, 1)[:, None], table.mean(axis=0))
    slopes = _rounded_slopes(table - means[codes], _SLOPE_ERRORS / np.sqrt(len(table)))[0]
    levels = means[:, -1] - np.vecdot(means[:, :-1], slopes)
    used = {at: slope for at, slope in zip(numeric, slopes.tolist(), strict=False) if slope}
    if not used and label is None:
        return None
    table = np.c_[np.tile([*used.values()], (len(levels), 1)), levels - np.median(levels)]
    return Equation(Sum([*used], table, label=label), Rounding(sample.values))


def _halves(sample: Sample) -> tuple[Sample, Sample, Sample]:
    """Return the rows that have their parents, the half to search, and the half that is held out.

    A parent whose missing values would leave too few rows is set to 0.
    """
    if (missing := np.isnan(sample.parents)).any():
        rows, fewest = np.ones(len(missing), dtype=bool), min(_FEWEST_COMPLETE, len(missing) // 3)
        for lacking in missing.T[np.argsort(missing.sum(axis=0), kind="stable")]:
            sizes = np.bincount(sample.groups[rows & ~lacking], minlength=sample.n_groups)
            if sizes.sum() >= fewest and sizes.all():
                rows &= ~lacking
        sample = sample.take(rows)
        sample = replace(sample, parents=np.where(missing[rows].any(axis=0), 0, sample.parents))
    held = sample.held_out(2)
    return sample, sample.take(~held), sample.take(held)


def _tolerance(sample: Sample, grid: Rounding) -> float:
    """Return the error that arithmetic leaves, in the precision in which the values were stored."""
    if grid.step:
        return 0.0
    single = (sample.values.astype(np.float32) == sample.values).all()
    return (_SINGLE if single else _DOUBLE) * np.abs(bounds(sample.values)).max()


def _exact_matches(formula: Equation, sample: Sample, distinct: np.ndarray) -> int:
    """Count the rows that equal the formula, or give 0 if near misses are about as common."""
    equal, at = formula.holds(sample), np.searchsorted(distinct, sample.values)
    results = formula(sample.parents, sample.groups)
    if not (np.abs(sample.values - results) > formula.grid.step + formula.grid.step / 2).any():
        return 0  # It misses only by rounding, which a trend and its residual describe.
    # Rows at the commonest value prove nothing: zero often meets zero.
    informative = at != np.bincount(at).argmax()
    misses = (at - np.searchsorted(distinct, results))[informative & ~equal]
    count = int(np.sum(equal & informative))
    near_misses = max(np.sum(misses == 1), np.sum(misses == -1))
    return count if count > _OVER_NEAR_MISSES * near_misses else 0


def _candidates(search: Sample, grid: Rounding, tolerance: float) -> Iterator[Equation]:
    """Yield the formulas that hold in some rows: a parent, a multiple, a pair, a fitted sum."""
    numeric, values = search.numeric, search.values
    for at in numeric:
        if np.sum(values == search.parents[:, at]) >= 2:
            yield Equation(_Pair(np.positive, (at,)), grid)
    for at in numeric:  # A fixed share of a parent, such as the largest loan on a house.
        usable = (values != 0) & (search.parents[:, at] != 0)
        ratios = (values[usable] / search.parents[usable, at]).round(_RATIO_DECIMALS)
        ratios, counts = np.unique(ratios[(ratios != 0) & (ratios != 1)], return_counts=True)
        if counts.max(initial=0) >= max(_EQUAL_ROWS, _RATIO_SHARE * len(values)):
            yield Equation(Sum([at], np.array([[ratios[counts.argmax()], 0.0]])), grid, tolerance)
    if len(np.unique(values)) > _FEW_VALUES and len(numeric) > 1:
        pairs, few = np.array(list(combinations(numeric, 2))), search.thinned(_PAIR_ROWS)
        pairs = np.vstack([pairs, pairs[:, ::-1]])
        for operation in _OPERATIONS:
            with np.errstate(all="ignore"):
                errors = np.abs(operation(*few.parents.T[pairs.T]) - few.values)
            if (shares := np.mean(errors <= grid.step / 2 + tolerance, axis=1)).max() > _OFTEN:
                yield Equation(_Pair(operation, tuple(pairs[shares.argmax()])), grid, tolerance)
    for rule in _fitted_sums(search):
        if rule and (formula := Equation(rule, grid, tolerance)).holds(search).mean() > _MOSTLY:
            yield formula


def _fitted_sums(search: Sample) -> Iterator[Sum | None]:
    """Fit a rate for each label, then linear and log-linear formulas."""
    for at, label in product(search.numeric, search.nominal):
        codes, count = search.parents[:, label].astype(int), search.parent_labels[label]
        if (amounts := np.bincount(codes, search.parents[:, at], count)).all():
            rates = np.bincount(codes, search.values, count) / amounts
            yield Sum([at], np.c_[rates, np.zeros(count)], label=label)
    least = np.minimum(search.parents.min(axis=0), search.values.min())
    positive = [at for at in search.numeric if least[at] > 0]
    for columns, logs in [(search.numeric, False), (positive, True)]:
        for by_group in (False, True)[: search.n_groups if columns else 0]:
            yield _fit_sum(search, columns, by_group, logs)


def _fit_sum(sample: Sample, columns: list[int], by_group: bool, logs: bool) -> Sum | None:
    """Fit a sum to all rows, or to each group's."""
    table = np.column_stack([sample.parents[:, columns], sample.values])
    table, coefficients = np.log(table) if logs else table, []
    for rows in [rows for _, rows in sample.by_group()] if by_group else [slice(None)]:
        if len(table[rows]) < table.shape[1] + _TRIMMINGS:
            return None
        slopes, error = _rounded_slopes(table[rows] - table[rows].mean(axis=0), 1 / 2)
        if not error < _LOOSE * table[rows, -1].std():
            return None
        level = np.median(table[rows, -1] - table[rows, :-1] @ slopes)
        coefficients.append([*slopes, _shortest_decimal(level, error / 2)])
    used = np.flatnonzero(np.any(coefficients, axis=0)[:-1])
    return Sum([columns[at] for at in used], np.array(coefficients)[:, [*used, -1]], logs)


def _rounded_slopes(centred: np.ndarray, slack: float) -> tuple[np.ndarray, float]:
    """Regress the last column on the others, trimming large errors. Also return the median error.

    Each slope gets the fewest digits that change the fit by at most ``slack`` times that error.
    """
    scale = centred.std(axis=0)
    scale[scale == 0] = 1.0
    design, target = np.hsplit(np.c_[np.ones(len(centred)), centred / scale], [-1])
    for _ in range(_TRIMMINGS):
        solution = np.linalg.lstsq(design, target, rcond=_COLLINEAR)[0]
        errors = np.abs(target - design @ solution)[:, 0]
        kept = errors <= _TRIM * (error := np.median(errors) + _DOUBLE)
        if kept.all() or error > _LOOSE:
            break
        design, target = design[kept], target[kept]
    units = scale[-1] / scale[:-1]
    slopes = map(_shortest_decimal, solution[1:, 0] * units, slack * error * units)
    return np.array(list(slopes)), error * scale[-1]


def _shortest_decimal(number: float, error: float) -> float:
    """Return the number with the fewest digits that is within ``error`` of ``number``."""
    options = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1)))
    return next((option for option in options if abs(option - number) <= error), number)


def _table(sample: Sample, parent: int) -> _Lookup | None:
    """Tabulate the variable by one parent, if the table predicts people who are left out of it.

    A person is predicted by anyone else with the same parent, or else by the neighbouring entries.
    """
    given, values = sample.parents[:, parent], sample.values
    keys, first, entry = np.unique(given, return_index=True, return_inverse=True)
    people, entries = sample.people(), values[first]
    if (entries[entry] != values).any():
        return None
    shared = np.bincount(entry, people != people[first][entry]) > 0
    counts = np.unique(values, return_counts=True)[1]
    if len(values) - counts.max() < _TABLE_ROWS or len(keys) < 2:
        return None
    if sample.parent_labels[parent]:
        # A twin's label is always in the table, so it is enough that agreement is no accident.
        agreeing = np.count_nonzero(shared[entry]) - np.count_nonzero(shared)
        confirmed = agreeing * (1 - np.sum((counts / len(values)) ** 2)) > _CROSSINGS
        return _Lookup(parent, keys, entries, between=False) if confirmed else None
    steps = np.abs(np.diff(entries))
    share = (keys[1:-1] - keys[:-2]) / (keys[2:] - keys[:-2])
    errors = np.abs(entries[:-2] + share * (entries[2:] - entries[:-2]) - entries[1:-1])
    if sample.n_labels or len(keys) < _TABLE_ROWS or not errors.sum() < _SMOOTH * steps.sum():
        differs = np.r_[0, steps > 0, 0]
        error = np.mean(((differs[:-1] + differs[1:]) / 2 * ~shared)[entry])
        confirmed = error < _TABLE_ERROR * (1 - counts.max() / len(values))
        return _Lookup(parent, keys, entries, between=False) if confirmed else None
    x, y = given - given.mean(), values - values.mean()
    line = np.median(np.abs(y - x * (x @ y) / (x @ x)))
    if not np.median(np.where(shared[1:-1], 0, errors)) < _TABLE_ERROR * line:
        return None
    curve = extended(keys, entries)
    return _Lookup(parent, curve.points, curve.heights, between=True)
