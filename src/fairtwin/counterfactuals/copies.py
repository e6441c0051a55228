"""Detect duplicate rows and panels, so that models do not take them for independent rows."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from fairtwin._core.association import ties_stay_within
from fairtwin._core.clusters import as_codes
from fairtwin._core.draws import distinct_rows, row_keys
from fairtwin._core.kinds import Column
from fairtwin.counterfactuals.base import TrainingSet

#: Each column's values as numbers, under its name.
Encoded = dict[Hashable, np.ndarray]

#: Equal rows are duplicates if their expected count, with independent columns, is below this.
_BY_CHANCE = 0.05
#: A row that repeats more than this many times as often as the median row is a point mass,
#: unless it has this many non-zero values that no other row has. Its weight is then capped.
_MOST_COPIES, _OWN_VALUES = 10, 2
#: A panel has at least this many people, of whom the median one has at most this many rows.
_FEWEST_PERSONS, _LONGEST_PANEL = 40, 30
#: In a group with fewer rows than this, no rows are merged.
_SMALL_GROUP = 20
#: A constant may seem to vary for this share of people, because two people were taken for one.
_MISTAKEN = 0.05


class FittingRows:
    """The training rows with a positive weight, in a canonical order.

    With ``merge``, duplicates are merged. If ``fit`` got no clusters, rows are one person's if they
    agree in the numeric columns whose ties stay within a group, as a starting salary's do.

    Attributes
    ----------
    rows : ndarray
        Their positions, in a pseudo-random order. It depends only on the ranks of their values, so
        shuffling the rows or changing a column's units leaves it alone.
    groups, weights, clusters : ndarray or None
        These have an entry for every training row. A merged row has the weight of all its copies.
    """

    def __init__(
        self, given: TrainingSet, columns: Mapping[Hashable, Column], values: Encoded, merge: bool
    ) -> None:
        groups, weights = given.groups, given.weights
        clusters = None if given.clusters is None else as_codes(given.clusters)
        ranks = {name: as_codes(values[name]) for name in columns}
        keys = row_keys([as_codes(groups), *ranks.values()])
        rows = np.lexsort([each for each in (clusters, weights, keys) if each is not None])
        rows = rows if weights is None else rows[weights[rows] > 0]
        if merge and (duplicate := _duplicates(rows, keys, groups, ranks, values)).any():
            which = np.cumsum(~duplicate) - 1
            counts = np.bincount(which)
            totals = counts if weights is None else np.bincount(which, weights[rows])
            rows, weights = rows[~duplicate], np.zeros(len(groups))
            weights[rows] = totals * np.minimum(_MOST_COPIES * np.median(counts) / counts, 1)
        if clusters is None:
            numeric = (ranks[name][rows] for name in columns if columns[name].levels is None)
            identifying = [each for each in numeric if ties_stay_within(each, groups[rows])]
            if (people := _panel_members(identifying, groups[rows])) is not None:
                clusters = np.zeros(len(groups), dtype=int)
                clusters[rows] = people
        self.rows, self.groups, self.weights, self.clusters = rows, groups, weights, clusters
        self._merge = merge

    def observing(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the rows in which a variable is not missing, and their weights.

        If it is constant within clusters, each has one row, with the weight of them all.
        """
        rows = self.rows[~np.isnan(values)[self.rows]]
        weights = None if self.weights is None else self.weights[rows]
        if self._merge and self.clusters is not None:
            person = [self.clusters[rows], self.groups[rows]]
            first, which = distinct_rows([*person, values[rows]])
            if len(first) <= (1 + _MISTAKEN) * len(distinct_rows(person)[0]):
                return rows[first], 1.0 * np.bincount(which, weights)
        return rows, weights


def _duplicates(
    rows: np.ndarray, keys: np.ndarray, groups: np.ndarray, ranks: Encoded, values: Encoded
) -> np.ndarray:
    """Flag each of ``rows``, sorted by key, that equals the one before and not by chance."""
    repeats = np.r_[False, np.diff(keys[rows]) == 0]
    if not repeats.any():
        return repeats
    counts = np.bincount(which := np.cumsum(~repeats) - 1)
    group_sizes = np.bincount(groups[rows])[groups[rows]]
    expected, own_values = group_sizes.astype(float), np.zeros(len(rows))
    for name, codes in ranks.items():
        sharing = np.bincount(codes[rows])[codes[rows]]
        expected *= sharing / len(rows)
        own_values += (sharing == counts[which]) & (np.abs(values[name][rows]) > 0)
    few = counts[which] <= _MOST_COPIES * np.median(counts)
    unlikely = np.where(few, expected < _BY_CHANCE, own_values >= _OWN_VALUES)
    return repeats & unlikely & (group_sizes >= _SMALL_GROUP)


def _panel_members(columns: list[np.ndarray], groups: np.ndarray) -> np.ndarray | None:
    """Number the sets of rows that agree in all ``columns``, if those look like people in a panel.

    One such column, or a few large sets, is more likely a pay scale that differs by group.
    """
    if len(columns) < 2:
        return None
    people = pd.factorize(row_keys([groups, *columns]))[0]
    counts = np.bincount(people)
    if len(counts) < _FEWEST_PERSONS or np.median(counts) > _LONGEST_PANEL:
        return None
    alone = counts[people] > _MOST_COPIES * np.median(counts)
    return np.where(alone, len(people) + np.arange(len(people)), people)
