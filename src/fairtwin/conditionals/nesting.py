"""Keep values with the label that has them, as a department has jobs and a country round sums."""

from dataclasses import replace

import numpy as np

from fairtwin._core.association import ties_stay_within
from fairtwin.conditionals.arrays import pick, spread_evenly
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Learn, Persons, Sample
from fairtwin.conditionals.distributions import Derived, Labels
from fairtwin.conditionals.support import edges_by_count

#: The prior counts that are tried. The first is so large that it corrects nothing.
_PRIOR_COUNTS = (1e30, 3.0, 0.3, 0.03)
#: The held-out log likelihood that a correction must gain.
_LEAST_GAIN = 5.0
#: Unseen pairs are ruled out if no held-out row has one, though this many shuffled rows do.
_FEWEST_EXPECTED = 8
#: The factor for a pair that is ruled out. It is not 0, so that a new person may keep her own.
_RULED_OUT = 1e-30
#: One person in this many is held out, and at most this many rows are scored.
_HELD_OUT_EVERY, _MOST_SCORED = 3, 3000
_ROWS_AT_ONCE = 4096
#: This is added to a model's probabilities, so that a correction can raise any of them.
_FLOOR = 1e-9
#: A label with fewer distinct numbers than this takes everyone's.
_FEWEST_VALUES = 5


class Nested(Fitted):
    """A model of labels, corrected by its table of observed over expected counts with one parent.

    A prior count is added to both, as in a gamma-Poisson model of the table's cells. If it is
    ``strict``, no twin gets a pair that nobody showed.
    """

    def __init__(
        self, model: Fitted, sample: Sample, parent: int, prior_count: float, strict: bool
    ) -> None:
        self._model, self._parent, self._settings = model, parent, (prior_count, strict)
        self._factors = _factors(_tables(model, sample, [parent])[0], prior_count, strict)

    def _update(self, sample: Sample) -> None:
        self._model = self._model.refit(sample)
        self._factors = _factors(_tables(self._model, sample, [self._parent])[0], *self._settings)

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        before = self._model.law(parents, group, people).probabilities
        return Labels(_corrected(before, self._factors, parents[:, self._parent]))


def with_nesting(model: Fitted, sample: Sample) -> Fitted:
    """Correct ``model`` by the nominal parent whose table best predicts held-out people, if any."""
    nominal, held = sample.nominal, sample.held_out(_HELD_OUT_EVERY)
    if sample.n_labels <= 2 or not nominal:
        return model
    training = sample.take(~held)
    # A label that only held-out people have says nothing about where labels belong.
    held &= np.isin(sample.values, training.values)
    if not held.any():
        return model
    scored = sample.take(held).thinned(_MOST_SCORED)
    before, labels = _probabilities(model, scored), scored.values.astype(int)
    best, most = None, _LEAST_GAIN / 100
    for at, table in zip(nominal, _tables(model, training, nominal), strict=True):
        unseen, parent = _factors(table, 1.0, strict=True) == _RULED_OUT, scored.parents[:, at]
        mismatched = unseen[np.roll(_codes(parent), len(labels) // 3), labels].sum()
        strict = mismatched >= _FEWEST_EXPECTED and not unseen[_codes(parent), labels].any()
        for count in _PRIOR_COUNTS:
            after = _corrected(before, _factors(table, count, strict), parent)
            gain = np.log(pick(after, labels) / (pick(before, labels) + _FLOOR)).sum()
            gain += _LEAST_GAIN * (int(strict) - (count < _PRIOR_COUNTS[0]))
            if gain > most:
                best, most = (at, count, strict), gain
    return model if best is None else Nested(model, sample, *best)


def _probabilities(model: Fitted, sample: Sample) -> np.ndarray:
    def predict(rows: Sample, group: int) -> np.ndarray:
        return model.law(rows.parents, group, Persons(rows.values)).probabilities

    return sample.evaluate(predict)


def _tables(model: Fitted, sample: Sample, parents: list[int]) -> list[np.ndarray]:
    """Count, for each parent, the rows with each pair of labels: as observed, and as expected."""
    tables = [np.zeros((2, sample.parent_labels[at] + 1, sample.n_labels)) for at in parents]
    for start in range(0, len(sample.values), _ROWS_AT_ONCE):
        batch = sample.take(slice(start, start + _ROWS_AT_ONCE))
        expected = (_probabilities(model, batch) + _FLOOR) * batch.counts[:, None]
        for at, table in zip(parents, tables, strict=True):
            rows = _codes(batch.parents[:, at])
            np.add.at(table[0], (rows, batch.values.astype(int)), batch.counts)
            np.add.at(table[1], rows, expected)
    return tables


def _factors(table: np.ndarray, prior_count: float, strict: bool) -> np.ndarray:
    """Give each pair's factor. A parent's label that is missing or unseen corrects nothing."""
    observed, expected = table
    factors = (observed + prior_count) / (expected + prior_count)
    if strict:
        factors[observed == 0] = _RULED_OUT
    factors[-1] = factors[~observed.any(axis=1)] = 1.0
    return factors


def _corrected(probabilities: np.ndarray, factors: np.ndarray, parent: np.ndarray) -> np.ndarray:
    odds = (probabilities + _FLOOR) * factors[_codes(parent)]
    return odds / odds.sum(axis=1, keepdims=True)


def _codes(parent: np.ndarray) -> np.ndarray:
    """Give a missing label the last row of a table."""
    return np.nan_to_num(parent, nan=-1).astype(int)


def fit_heaped(sample: Sample, learn: Learn) -> Fitted:
    """Fit by ``learn``, with each label's own values if equal values tend to share a label."""
    rows = np.unique(sample.people() + 1j * sample.values, return_index=True)[1]
    for at in np.argsort(np.negative(sample.parent_labels), kind="stable").tolist():
        known = rows[~np.isnan(sample.parents[rows, at])]
        if sample.parent_labels[at] and ties_stay_within(
            sample.values[known], sample.parents[known, at]
        ):
            return HeapsByLabel(sample, at, learn)
    return learn(sample)


class HeapsByLabel(Fitted):
    """A variable that takes only the values shown by people with the same label.

    Each such value is spread over a cell as wide as its count warrants. The model is fitted to that
    continuous variable, and its answers are rounded to the label's values.
    """

    def __init__(self, sample: Sample, parent: int, learn: Learn) -> None:
        labels, self._parent = sample.parents[:, parent], parent
        self._cells = {-1: _cells(sample.values)}
        for label in np.unique(labels[~np.isnan(labels)]).astype(int).tolist():
            if len(np.unique(own := sample.values[labels == label])) >= _FEWEST_VALUES:
                self._cells[label] = _cells(own)
        self.model = learn(self._dequantised(sample))

    def _update(self, sample: Sample) -> None:
        self.model = self.model.refit(self._dequantised(sample))

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        continuous, parts = self.model.law(parents, group, people), self._by_label(parents)

        def quantile(ranks: np.ndarray) -> np.ndarray:
            points = continuous.quantile(ranks)
            for rows, values, edges in parts:
                points[rows] = values[np.searchsorted(edges[1:-1], points[rows])]
            return points

        return Derived(lambda values: tuple(map(continuous.cdf, _ends(parts, values))), quantile)

    def _by_label(self, parents: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """List the rows that share some cells, with the cells' values and edges."""
        labels = parents[:, self._parent]
        which = np.where(np.isin(labels, list(self._cells)), labels, -1).astype(int)
        return [(np.flatnonzero(which == at), *self._cells[at]) for at in np.unique(which)]

    def _dequantised(self, sample: Sample) -> Sample:
        low, high = _ends(self._by_label(sample.parents), sample.values)
        return replace(sample, values=spread_evenly(low, high))


def _cells(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values, and the edges of their cells."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, np.r_[distinct[0], edges_by_count(distinct, counts), distinct[-1]]


def _ends(parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], values: np.ndarray) -> np.ndarray:
    """Return the lower and the upper end of each value's cell. An unseen value's has no width."""
    ends = np.empty((2, len(values)))
    for rows, shown, edges in parts:
        ends[0, rows] = edges[np.searchsorted(shown, values[rows], "left")]
        ends[1, rows] = edges[np.searchsorted(shown, values[rows], "right")]
    return ends
