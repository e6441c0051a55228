"""Find the formulas of its parents that a variable equals, always or often, or never crosses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Protocol

import numpy as np

from fairtwin._core.draws import distinct_rows
from fairtwin.conditionals.base import Sample

_TRIAL_ROWS, _FEWEST_ROWS = 300, 12
_MOST_DECIMALS = 6
_PAIRINGS = (np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum)


class Rule(Protocol):
    """A function of the parents, which may differ by group."""

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Evaluate it for each row."""


@dataclass(frozen=True)
class Anchor:
    """A formula, and how closely the variable matches it when it does.

    Attributes
    ----------
    formula : Rule
        The formula.
    decimals : int or None
        The places to which the variable was rounded, if it was.
    tolerance : float
        The largest difference that still counts as equal.
    """

    formula: Rule
    decimals: int | None
    tolerance: float = 0.0

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Evaluate the formula, rounded as the variable is. It is NaN where undefined."""
        with np.errstate(all="ignore"):
            values = self.formula(parents, groups)
        values = np.where(np.isfinite(values), values, np.nan)
        return values if self.decimals is None else values.round(self.decimals)

    def matches(self, values: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Tell which values equal their anchor, to seven digits or within the tolerance."""
        return np.abs(values - anchors) <= np.maximum(
            self.tolerance, 2e-7 * np.abs(values) * (self.tolerance > 0)
        )


@dataclass(frozen=True)
class _Pair:
    """One parent, or an operation on two."""

    operation: np.ufunc
    columns: tuple[int, ...]

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        return self.operation(*(parents[:, at] for at in self.columns))


@dataclass(frozen=True)
class _Sum:
    """A weighted sum of some parents or, on the log scale, a product of their powers."""

    columns: list[int]
    coefficients: np.ndarray  # One row for each group, with the constant last.
    logs: bool

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        weights = self.coefficients[groups].T
        total = np.zeros(len(parents)) + weights[-1]
        for at, weight in zip(self.columns, weights, strict=False):
            total += weight * (np.log(parents[:, at]) if self.logs else parents[:, at])
        return np.exp(total) if self.logs else total


@dataclass(frozen=True)
class _Lookup:
    """Any function of one parent, as a table."""

    column: int
    keys: np.ndarray
    values: np.ndarray
    between: bool  # Whether values between those in the table are possible.

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        given = parents[:, self.column]
        if self.between:
            return np.interp(given, self.keys, self.values)
        nearest = np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, given)
        return np.where(np.isnan(given), np.nan, self.values[nearest])


def find_anchor(sample: Sample) -> Anchor | None:
    """Return the formula that the variable equals in most rows, if that is no coincidence.

    A formula must hold in every row, or in at least 1% of them and three times as often as the
    variable takes the next value above or below it.
    """
    sample = _complete(sample)
    values, trial = sample.values, sample.thinned(_TRIAL_ROWS)
    distinct = np.unique(values)
    if len(values) < _FEWEST_ROWS or len(distinct) == 1 or not sample.parent_labels:
        return None
    places = decimals(distinct)
    candidates = [] if sample.n_labels else list(_arithmetic(trial, distinct, places))
    best, most = None, max(8, len(values) / 100)
    for anchor in candidates:
        anchors = anchor(sample.parents, sample.groups)
        equal = anchor.matches(values, anchors)
        if equal.all():
            return anchor
        # Rows at the commonest value prove nothing: zero often meets zero.
        at = np.searchsorted(distinct, values)
        telling = at != np.bincount(at).argmax()
        steps = (at - np.searchsorted(distinct, anchors))[telling & ~equal]
        count = np.count_nonzero(equal & telling)
        if count > max(most, 3 * np.sum(steps == 1), 3 * np.sum(steps == -1)):
            best, most = anchor, 1.05 * count
    for parent in range(len(sample.parent_labels)):
        if _lookup(trial, parent, sure=False) and (lookup := _lookup(sample, parent, sure=True)):
            return Anchor(lookup, places)
    return best


def find_bounds(sample: Sample) -> tuple[list[int], list[int]]:
    """List the parents that the variable is never below, and those that it is never above.

    A parent counts only if the two would often cross were the rows paired at random.
    """
    floors: list[int] = []
    caps: list[int] = []
    for at, count in enumerate(sample.parent_labels):
        if not count and not sample.n_labels:
            values, parent = sample.values, sample.parents[:, at]
            for sign, found in ((1, floors), (-1, caps)):
                if not (sign * values < sign * parent).any() and (
                    np.sum(sign * values < sign * np.roll(parent, len(parent) // 3)) >= 20
                ):
                    found.append(at)
    return floors, caps


def decimals(distinct: np.ndarray) -> int | None:
    """Count the decimal places to which the values were recorded, if they were rounded."""
    for places in range(_MOST_DECIMALS + 1):
        if all((part.round(places) == part).all() for part in (distinct[:20], distinct)):
            return places
    return None


def _complete(sample: Sample) -> Sample:
    """Keep the rows that have their parents. A parent that would leave too few counts as 0."""
    gaps = np.isnan(sample.parents)
    if not gaps.any():
        return sample
    rows, fewest = np.ones(len(gaps), dtype=bool), min(100, len(gaps) // 3)
    for gap in gaps.T[np.argsort(gaps.sum(axis=0), kind="stable")]:
        sizes = np.bincount(sample.groups[rows & ~gap], minlength=sample.n_groups)
        if sizes.sum() >= fewest and sizes.all():
            rows &= ~gap
    kept = sample.take(rows)
    return replace(kept, parents=np.where(gaps[rows].any(axis=0), 0, kept.parents))


def _arithmetic(trial: Sample, distinct: np.ndarray, places: int | None) -> Iterator[Anchor]:
    """Yield the copies, pairings and fitted sums that hold in some trial rows, simplest first."""
    numeric = [at for at, count in enumerate(trial.parent_labels) if not count]
    spread = distinct[3 * len(distinct) // 4] - distinct[len(distinct) // 4]
    slack = 1e-9 * spread
    # Parts and their total may each have been rounded, if the rounding is fine.
    rounding = 0.0 if places is None or 10.0**-places > spread / 300 else 1.01 * 10.0**-places
    yield from (
        Anchor(_Pair(np.positive, (at,)), places)
        for at in numeric
        if np.sum(trial.values == trial.parents[:, at]) >= 2
    )
    if len(distinct) > 3 and len(numeric) > 1:
        pairs = np.array(list(combinations(numeric, 2)))
        pairs, rows = np.vstack([pairs, pairs[:, ::-1]]), slice(None, None, 5)
        left, right = trial.parents[rows].T[pairs.T]
        for operation in _PAIRINGS:
            with np.errstate(all="ignore"):
                close = np.abs(
                    operation(left, right) - trial.values[rows]
                ) <= rounding / 2 + slack + 2e-7 * np.abs(trial.values[rows])
            if (shares := close.mean(axis=1)).max() > 0.5:
                yield Anchor(_Pair(operation, tuple(pairs[shares.argmax()])), places, slack)
    positive = [at for at in numeric if (trial.parents[:, at] > 0).all()]
    for logs, columns in [(False, numeric), (True, positive if distinct[0] > 0 else [])]:
        for by_group in (False, True)[: min(trial.n_groups, 2) if columns else 0]:
            if (formula := _fit_linear(trial, columns, logs, by_group)) is not None:
                anchor = Anchor(formula, places, rounding + slack)
                if anchor.matches(trial.values, anchor(trial.parents, trial.groups)).mean() > 0.8:
                    yield anchor


def _fit_linear(sample: Sample, columns: list[int], logs: bool, by_group: bool) -> _Sum | None:
    """Fit by least squares, trimming rows that do not fit. Simple coefficients are made exact."""
    table = np.column_stack([sample.parents[:, columns], sample.values])
    table = np.log(table) if logs else table
    coefficients = []
    for rows in [rows for _, rows in sample.by_group()] if by_group else [slice(None)]:
        centre, scale = table[rows].mean(axis=0), table[rows].std(axis=0) + 1e-300
        kept = np.column_stack(
            [((table[rows] - centre) / scale)[:, :-1], np.ones(len(table[rows]))]
        )
        target = (table[rows, -1] - centre[-1]) / scale[-1]
        # Repeated rows prove nothing more than one of them does.
        if len(target) < 2 * kept.shape[1] + 8 or len(distinct_rows(kept.T)[0]) <= kept.shape[1]:
            return None
        for turn in range(3):
            solution = np.linalg.lstsq(kept, target, rcond=1e-9)[0]
            errors = np.abs(target - kept @ solution)
            if np.median(errors) > (0.2, 0.02, 0.01)[turn]:
                return None
            good = errors <= 5 * np.median(errors) + 1e-12
            kept, target = kept[good], target[good]
        slopes = solution[:-1] * scale[-1] / scale[:-1] * (scale[:-1] > 1e-200)
        error = np.median(errors) + 1e-11
        slopes = np.array(
            [
                _tidy(slope, error * scale[-1] / each)
                for slope, each in zip(slopes, scale, strict=False)
            ]
        )
        constant = np.median(table[rows, -1] - table[rows, :-1] @ slopes)
        coefficients.append([*slopes, _tidy(constant, error * scale[-1])])
    used = np.flatnonzero(np.any(coefficients, axis=0)[:-1])
    weights = np.broadcast_to(coefficients, (sample.n_groups, len(columns) + 1))[:, [*used, -1]]
    return _Sum([columns[at] for at in used], weights, logs)


def _tidy(number: float, error: float) -> float:
    """Return the number with the fewest digits that is within ``error`` of ``number``."""
    options = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, 13)))
    return next((option for option in options if abs(option - number) <= error / 2), number)


def _lookup(sample: Sample, at: int, sure: bool) -> _Lookup | None:
    """Tabulate the variable by one parent, if that settles it and, when ``sure``, not by chance."""
    order = np.argsort(sample.parents[:, at])
    keys, values = sample.parents[order, at], sample.values[order]
    new, changes = np.diff(keys) > 0, np.diff(values)
    if changes[~new].any():
        return None
    ordered = not (sample.n_labels or sample.parent_labels[at])
    monotone = ordered and ((changes >= 0).all() or (changes <= 0).all())
    # The chance that so many neighbours would agree if the parent had no bearing.
    shares = np.unique(values, return_counts=True)[1] / len(values)
    others = len(values) * (1 - shares.max())
    if sure and (others < 10 or not (monotone or np.sum(~new) * (1 - shares @ shares) > 30)):
        return None
    first = np.r_[True, new]
    return _Lookup(
        at,
        keys[first],
        values[first],
        bool(monotone and len(shares) > max(0.9 * first.sum(), 20)),
    )
