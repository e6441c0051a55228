"""The published recipes for twins by optimal transport."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

from fairtwin._core.checks import require_choice
from fairtwin._core.kinds import replace_rows
from fairtwin._core.transport import whole_flows
from fairtwin.counterfactuals import Naive
from fairtwin.datasets import Dataset

_MAX_PAIRS = 30_000_000


def published_optimal_transport(data: Dataset, recipe: str, random_state: int = 0) -> pd.DataFrame:
    """Build twins as in the OT column of the published tables.

    Numbers stay in their own units and go to their plan-weighted mean. Each label is one-hot
    encoded and standardised within each group apart, and goes to the level with the largest
    plan-weighted standardised dummy, which favours rare levels.

    Parameters
    ----------
    data : Dataset
        The people, in two groups.
    recipe : {"law", "adult", "compas"}
        For ``"law"`` the cost is the squared distance between numbers. For the others it is the
        plain distance, plus one distance for each label. ``"compas"`` counts the outcome among
        the numbers.
    random_state : int, default 0
        Tied rows leave many plans with the same least cost. This seed picks one.

    Returns
    -------
    pandas.DataFrame
        ``data.X`` with each person outside the reference group replaced by their twin.
    """
    require_choice("recipe", recipe, ["law", "adult", "compas"])
    naive = Naive(sensitive=data.sensitive, reference=data.reference).fit(data.X)
    twins, moves = naive.transform(data.X), naive.moves(data.X).to_numpy()
    people = data.frame[[*data.features, data.outcome] if recipe == "compas" else data.features]
    numbers = people.select_dtypes("number")
    dummies = {name: pd.get_dummies(people[name]) for name in people if name not in numbers}

    generator = np.random.default_rng(random_state)
    source, target = (_Side(people, np.flatnonzero(side), generator) for side in (moves, ~moves))
    if len(source.counts) * len(target.counts) > _MAX_PAIRS:
        raise ValueError(
            f"The published recipe needs a cost for each of {len(source.counts):,} by "
            f"{len(target.counts):,} distinct rows. Pass a sample, or use OptimalTransport."
        )
    metric = "sqeuclidean" if recipe == "law" else "euclidean"
    costs = cdist(source.points(numbers), target.points(numbers), metric)
    for block in dummies.values():
        costs += cdist(source.standardised(block), target.standardised(block))
    flows, *_ = whole_flows(source.counts, target.counts, costs)

    def average(values: np.ndarray) -> np.ndarray:
        """Hand each person in turn an equal stretch of the flows, and average over it."""
        mass = np.concatenate([[0], flows.data.cumsum()])
        total = np.concatenate([[0], (flows.data * values[flows.indices]).cumsum()])
        ends = np.linspace(0, mass[-1], len(source.rows) + 1)
        return np.diff(np.interp(ends, mass, total)) / ends[1]

    for name in data.features:
        if name in dummies:
            means = [average(level) for level in target.standardised(dummies[name]).T]
            new = dummies[name].columns[np.argmax(means, axis=0)]
        else:
            new = average(target.points(numbers[name]))
        twins[name] = replace_rows(twins[name], source.rows, new)
    return twins


class _Side:
    """One group in random order, with equal rows next to each other, merged into points."""

    def __init__(self, people: pd.DataFrame, rows: np.ndarray, generator: np.random.Generator):
        rows = generator.permutation(rows)
        kind = (
            people.take(rows)
            .groupby(list(people.columns), sort=False, observed=True)
            .ngroup()
            .to_numpy()
        )
        self.rows, self.counts = rows[np.argsort(kind, kind="stable")], np.bincount(kind)
        self._first = self.counts.cumsum() - self.counts

    def points(self, values: pd.DataFrame | pd.Series) -> np.ndarray:
        return values.to_numpy(dtype=float)[self.rows[self._first]]

    def standardised(self, dummies: pd.DataFrame) -> np.ndarray:
        return scale(dummies.to_numpy(dtype=float)[self.rows])[self._first]
