"""The rows of a mediation analysis as numbers, with their clusters and folds."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from fairtwin._core.clusters import FEWEST_CLUSTERS, as_codes, codes_by_content
from fairtwin._core.draws import row_keys, uniform
from fairtwin.analysis.mediation.influence import Linearised

N_FOLDS = 5
#: The targets: the outcome, a model's score, and that score with the group set to the reference.
OUTCOME, SCORE, RELABELLED = "outcome", "score", "relabelled"
#: With fewer distinct rows, equal ones are different people who happen to be alike.
_FEWEST_DISTINCT = 50
#: A column is continuous if it tells this share of the distinct rows apart. Pairs are copies if
#: this share of all rows are distinct.
_NEARLY_ALL = 0.95
#: Equal rows are copies if independent columns would give fewer such rows than this.
_BY_CHANCE = 0.05
#: A row that repeats more than this many times as often as the median row is a point mass.
_MOST_COPIES = 10


class CodedRows:
    """A table sorted by its values, so that row order plays no part, with copied rows merged.

    Parameters
    ----------
    columns : dict
        Each column's coded values, and the number of its labels, which is 0 unless it is nominal.
    targets : dict
        The values whose gap may be split, such as an outcome and a score.
    groups, weights : ndarray
        Each row's group, which is 0 for the reference, and its weight.
    clusters : ndarray or None
        A key for each row's cluster.
    """

    def __init__(
        self,
        columns: Mapping[Hashable, tuple[np.ndarray, int]],
        targets: Mapping[str, np.ndarray],
        groups: np.ndarray,
        weights: np.ndarray,
        clusters: np.ndarray | None,
    ) -> None:
        names = sorted(columns, key=str)
        features = [columns[name][0] for name in names]
        strata = [groups] if clusters is None else [groups, as_codes(clusters)]
        people = _people(strata, features, targets, weights)
        first, totals = np.unique(people, return_index=True)[1], np.bincount(people, weights)
        keys = row_keys(each[first] for each in [*features, *targets.values()])
        own = np.arange(len(first)) if clusters is None else clusters[first]
        codes = codes_by_content(own, keys + row_keys([groups[first]]))
        order = np.lexsort([totals, codes, keys, groups[first]])
        rows = first[order]
        self.columns = {name: (columns[name][0][rows], columns[name][1]) for name in names}
        self.targets = {name: values[rows] for name, values in targets.items()}
        self.groups, self.weights = groups[rows], totals[order] / totals.mean()
        self.clusters = np.arange(len(rows)) if clusters is None else codes[order]

    def __len__(self) -> int:
        return len(self.groups)

    def folds(self, seed: int, repeat: int) -> np.ndarray:
        """Assign whole clusters to folds at random, stratified by group."""
        clusters = self.clusters
        fewest = min(len(np.unique(clusters[self.groups == g])) for g in np.unique(self.groups))
        if fewest < FEWEST_CLUSTERS:  # Too few to fill the folds. There will be no interval.
            clusters = np.arange(len(self))
        strata = np.zeros(clusters.max() + 1, dtype=int)
        np.maximum.at(strata, clusters, self.groups)
        draws = uniform(row_keys([np.arange(len(strata))]), seed, repeat)
        return np.argsort(np.lexsort([draws, strata]))[clusters] % N_FOLDS

    def weights_in(self, group: int) -> np.ndarray:
        """Give each row's weight, or 0 outside the group."""
        return self.weights * (self.groups == group)

    def shares(self, groups: Sequence[int]) -> np.ndarray:
        """Give each of the ``groups`` its share of their total weight."""
        totals = np.bincount(self.groups, self.weights)[list(groups)]
        return totals / totals.sum()

    def mean(self, values: np.ndarray, weights: np.ndarray) -> Linearised:
        """Estimate a weighted mean."""
        shares = weights / weights.sum()
        mean = np.clip(shares @ values, values.min(), values.max())  # Exact for a constant.
        return Linearised.of(mean, shares * (values - mean), self.clusters)


def _people(
    strata: list[np.ndarray], features: list[np.ndarray], targets: Mapping, weights: np.ndarray
) -> np.ndarray:
    """Number the rows so that copies share a number, and people who are merely alike do not.

    Equal rows are merely alike if all their values are common, so that chance explains them.
    """
    columns = [*strata, *(pd.factorize(each, use_na_sentinel=False)[0] for each in features)]
    coded = {name: pd.factorize(values)[0] for name, values in targets.items()}
    codes = as_codes(row_keys([*columns, *coded.values()]))
    counts, n_rows = np.bincount(codes), len(codes)
    if len(counts) < _FEWEST_DISTINCT:
        return np.arange(n_rows)
    # A score follows from the columns, as may pay on a scale. Neither is evidence of copying.
    alike = as_codes(row_keys(columns))
    follows = alike.max() + 1 == len(counts)
    continuous = max(each.max() + 1 for each in columns) >= _NEARLY_ALL * len(counts)
    if OUTCOME in coded and (continuous or not follows):
        columns.append(coded[OUTCOME])

    times = np.gcd.reduce(counts)  # How often the whole table was repeated.
    rows, repeats = np.argsort(np.lexsort([weights, codes])) // times, counts[codes] // times
    expected = np.full(n_rows, n_rows / times)
    for column in columns:
        expected *= np.bincount(column)[column] / n_rows
    few = counts[codes] <= _MOST_COPIES * np.median(counts)
    copies = few & (expected < _BY_CHANCE)
    # Some rare rows agree by chance. Copies are far more than those, and most of the repeated rows.
    copies &= expected[copies].sum() < _BY_CHANCE * np.sum(repeats[copies] - 1)
    copies &= 2 * np.sum(repeats[copies] > 1) > np.sum(repeats[few] > 1)
    if OUTCOME in coded and _vary_freely(coded[OUTCOME][copies], alike[copies], times):
        copies[:] = False
    if len(counts) * times >= _NEARLY_ALL * n_rows:
        copies |= repeats <= 2
    return as_codes(np.where(copies, -1 - codes, rows))


def _vary_freely(outcomes: np.ndarray, alike: np.ndarray, times: int) -> bool:
    """Tell whether rows that are ``alike`` differ in a binary outcome, as copies would not.

    They do if they disagree more than half as often as two rows that are drawn at random.
    """
    if outcomes.max(initial=0) != 1:
        return False
    sizes, ones = np.bincount(alike) / times, np.bincount(alike, outcomes) / times
    return 2 * ones @ (sizes - ones) > outcomes.var() * sizes @ (sizes - 1)
