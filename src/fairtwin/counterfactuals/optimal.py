"""The twin given by the cheapest way of moving a whole group onto the reference group."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from fairtwin._core.checks import as_list, listing, require_choice, require_columns
from fairtwin._core.draws import distinct_rows, row_keys, uniform
from fairtwin._core.imputation import Imputer
from fairtwin._core.kinds import Column, Kind, learn_columns
from fairtwin._core.outliers import OutlierWarning, describe_outliers, is_outlier, usual_range
from fairtwin._core.threads import one_thread
from fairtwin._core.transport import best_targets, is_tractable, mean_cost, solve
from fairtwin._core.types import Names, Reference
from fairtwin.counterfactuals.base import TwinMethod
from fairtwin.counterfactuals.streams import RandomStreams

#: An outlier this many ranges away takes the same partner as any further one, and spares precision.
_FAR = 1000
#: Sources are nudged by this share of a column's range, so that one plan is the cheapest.
_NUDGE = 1e-7
#: Weights are scaled to whole numbers with about this sum, which keeps a plan's shares exact.
_TOTAL_WEIGHT = 10**7
_ONCE = RandomStreams(0)


@dataclass(kw_only=True, eq=False, repr=False)
class OptimalTransport(TwinMethod):
    """Move each group onto the reference group at the least total cost (De Lara et al., 2024).

    The cost of moving one person is the sum of the squared changes in their numbers, each in
    standard deviations of the pooled sample, plus one for each nominal label that changes.
    Ordered labels count as their positions. No graph is used, so every column may move.

    The plan is exact. It shares each fitted person out among a few people of the reference
    group, and a new row with the same values gets the same shares. Any other row ``x`` goes to
    the reference person ``y`` with the least ``cost(x, y) - v(y)``, where ``v`` is the plan's
    dual potential: the rule that every fitted person obeys. Ties share the row.

    An outlier, such as 999999 among hours of work, is named in a warning. It has no part in its
    column's standard deviation and is handed to no twin. Its holder keeps it. A missing value is
    filled in from a similar row for the matching, and stays missing in its holder's twin.

    Memory grows with the distinct rows, and time with the product of the groups' distinct rows.
    ``fit`` refuses at once a problem that would take more than a few minutes, which is about
    100,000 distinct rows: fit on a sample, and transform the rest as new rows.

    Parameters
    ----------
    sensitive : str or list of str
        The column that holds the group, or several whose combinations are the groups.
    reference : value or tuple
        The group that everyone moves into: one value for each sensitive column.
    outcome : str, optional
        A column that is never read or changed.
    columns : list of str, optional
        The columns that enter the cost and move. By default, all but ``sensitive`` and ``outcome``.
    kinds : dict, optional
        ``"continuous"``, ``"ordinal"`` or ``"nominal"`` by column, where the dtype misleads.
    twin : {"mean", "match"}, default "mean"
        ``"mean"`` averages numbers over a person's shares, and takes the combination of labels
        with the largest share. Equal people get equal twins, but integers may turn fractional,
        twins vary less than the reference group, and rare labels get rarer. ``"match"`` draws
        one real person in proportion to the shares, so that twins follow the reference group.
    scale : bool, default True
        Whether to measure numbers in standard deviations. If not, the cost depends on units.
    random_state : int, default 0
        The seed of the draws under ``twin="match"``.

    Attributes
    ----------
    cost_ : float
        The mean cost of moving a person, over all fitted rows outside the reference group.
    costs_ : dict
        The same for each moved group.

    Examples
    --------
    >>> import pandas as pd
    >>> people = pd.DataFrame({"sex": list("FFMMMM"), "hours": [20, 30, 30, 35, 40, 50]})
    >>> method = OptimalTransport(sensitive="sex", reference="M", scale=False).fit(people)
    >>> method.transform(people.head(2))
      sex  hours
    0   M   32.5
    1   M   45.0
    >>> method.cost_
    206.25
    """

    sensitive: Names
    reference: Reference
    outcome: Hashable = None
    columns: Sequence[Hashable] | None = None
    kinds: Mapping[Hashable, Kind] | None = None
    twin: Literal["mean", "match"] = "mean"
    scale: bool = True
    random_state: int = 0

    def _fit(
        self,
        frame: pd.DataFrame,
        groups: np.ndarray,
        weights: np.ndarray | None,
        clusters: np.ndarray | None,
    ) -> None:
        require_choice("twin", self.twin, ["mean", "match"])
        require_choice("scale", self.scale, [True, False])
        self.variables_ = self._choose_columns(frame)
        # Columns and rows are sorted, so their order cannot choose among optimal plans.
        names = sorted(self.variables_, key=str)
        self.columns_ = learn_columns(frame, names, self.kinds, allow_missing=True)
        self._columns = list(self.columns_.values())
        self._labelled = np.array(
            [
                column.levels is not None
                or frame[column.name].dropna().infer_objects().dtype.kind == "b"
                for column in self._columns
            ]
        )
        values = self._encode(frame)
        self._origin = np.nanmedian(values, axis=0)
        order = np.argsort(self._keys(values) + groups.astype(np.uint64))
        labels = [column.n_labels for column in self._columns]
        self._imputer = Imputer(values[order], labels, groups[order])
        values, counts = self._filled(frame, values, groups), _whole_counts(weights, len(frame))
        self._measure(values, counts)

        keys = self._keys(values)
        members = [
            np.flatnonzero((groups == group) & (counts > 0)) for group in range(len(self.groups_))
        ]
        self._require_reach([len(pd.unique(keys[rows])) for rows in members])
        self._targets, self._demand = _merge(values, keys, counts, members[0])
        self._points = self._embed(self._within_reach(self._targets))
        self._plans, self.costs_ = {}, {}
        for group, rows in enumerate(members[1:], start=1):
            sources, supply = _merge(values, keys, counts, rows)
            with one_thread():
                plan = solve(self._nudged(sources), self._points, supply, self._demand)
            self._plans[group] = self._keys(sources), plan
            cost = mean_cost(self._embed(sources), self._embed(self._targets), plan.flows)
            self.costs_[self.groups_.labels[group]] = cost
        sizes = np.bincount(groups, counts)[1:]
        self.cost_ = float(np.average([*self.costs_.values()], weights=sizes))

    def _measure(self, values: np.ndarray, counts: np.ndarray) -> None:
        """Find each column's centre, its unit and the range of its values that are not outliers."""
        order = np.argsort(values, axis=0, kind="stable")
        ordered = np.take_along_axis(values, order, axis=0)
        self._centre = ordered[len(ordered) // 2]
        self._low, self._high = np.transpose([usual_range(each) for each in ordered.T])
        usual = (ordered >= self._low) & (ordered <= self._high)
        average = partial(np.average, axis=0, weights=counts[order] * usual)
        offsets = ordered - self._centre
        spread = np.sqrt(average((offsets - average(offsets)) ** 2))
        self._unit = np.where(spread > 0, spread, 1.0) if self.scale else np.ones_like(spread)
        for at in np.flatnonzero(~usual.all(axis=0)):
            message = describe_outliers(self._columns[at].name, ordered[:, at])
            warnings.warn(message, OutlierWarning, stacklevel=4)

    def _keys(self, values: np.ndarray) -> np.ndarray:
        """Hash rows by their distance from the middle, which keeps its digits far from zero."""
        return row_keys((values - self._origin).T)

    def _within_reach(self, values: np.ndarray) -> np.ndarray:
        margin = _FAR * (self._high - self._low)
        return values.clip(self._low - margin, self._high + margin)

    def _nudged(self, values: np.ndarray) -> np.ndarray:
        """Embed the sources a hair from where they are. Otherwise rounding would settle ties."""
        points, keys = self._embed(self._within_reach(values)), self._keys(values)
        ranges = np.ptp(self._embed(self._targets.clip(self._low, self._high)), axis=0)
        draws = np.column_stack([uniform(keys, 0, at) for at in range(len(ranges))])
        return points + _NUDGE * ranges * (draws - 0.5)

    def _choose_columns(self, frame: pd.DataFrame) -> list[Hashable]:
        fixed = [*self.groups_.columns, *as_list(self.outcome)]
        if self.columns is None:
            # A misspelt outcome would otherwise enter the cost unnoticed.
            require_columns(frame, as_list(self.outcome))
            names = [name for name in frame.columns if name not in [*fixed, self._cluster_column]]
        else:
            names = list(dict.fromkeys(as_list(self.columns)))
        if barred := [name for name in names if name in fixed]:
            raise ValueError(
                f"columns includes {listing(barred)}, but the sensitive columns and the outcome "
                "cannot be transported. Take them out of columns."
            )
        if not (names := [name for name in names if name not in self.mirrors_]):
            raise ValueError("There is no column to transport. Add features, or use Naive.")
        return names

    def _require_reach(self, sizes: list[int]) -> None:
        width = self._embed(self._centre[None]).shape[1]
        if not is_tractable(sizes[1:], sizes[0], width):
            raise ValueError(
                f"Exact transport of {sum(sizes[1:]):,} distinct rows onto {sizes[0]:,} in "
                f"{width:,} dimension(s) would take too long or too much memory. Fit on a sample, "
                "such as X.sample(20_000), which can then transform every row; or use "
                "SequentialTransport, whose time grows only in step with the rows."
            )

    def _move(
        self, frame: pd.DataFrame, groups: np.ndarray, streams: RandomStreams
    ) -> dict[Hashable, np.ndarray]:
        values = self._filled(frame, self._encode(frame), groups, streams)
        keys, targets = self._keys(values), self._targets.clip(self._low, self._high)
        person, twins = streams.repeat(np.arange(len(frame))), streams.repeat(values).copy()
        if matching := self.twin == "match" or streams.n_draws:
            own = keys if streams.n_draws else keys ^ row_keys([frame.index])
            draws = streams.draw(own, "match")
        for group in np.unique(groups):
            people, rows = np.flatnonzero(groups == group), np.flatnonzero(groups[person] == group)
            distinct, first, which = np.unique(keys[people], return_index=True, return_inverse=True)
            shares = self._shares(group, values[people[first]], distinct)
            if matching:
                twins[rows] = targets[_draw(shares, streams.repeat(which), draws[rows])]
            else:
                # Labels are taken together, so that a twin has a combination that somebody showed.
                first, combinations = distinct_rows(
                    [np.zeros(len(targets)), *targets.T[self._labelled]]
                )
                twins[rows] = targets[first[_commonest(shares, combinations)]][which]
                for at in np.flatnonzero(~self._labelled):
                    twins[rows, at] = _mean(shares, targets[:, at])[which]
        if (kept := streams.correlations(len(frame))) is not None:
            free, anyone = streams.draw(keys, "free") > kept, sparse.csr_array(self._demand[None])
            twins[free] = targets[_draw(anyone, np.zeros(free.sum(), dtype=int), draws[free])]
        twins = np.where(is_outlier(values, self._low, self._high)[person], values[person], twins)
        return {column.name: twins[:, at] for at, column in enumerate(self._columns)}

    def _filled(
        self,
        frame: pd.DataFrame,
        values: np.ndarray,
        groups: np.ndarray,
        streams: RandomStreams = _ONCE,
    ) -> np.ndarray:
        if not np.isnan(values).any():
            return values
        return self._imputer.drawn(
            values, groups, streams.keys(frame, [*(values - self._origin).T])
        )

    def _shares(self, group: int, values: np.ndarray, keys: np.ndarray) -> sparse.csr_array:
        """Weigh the reference people for each row, in whole numbers."""
        fitted, plan = self._plans[group]
        at = pd.Index(fitted).get_indexer(keys)
        new = at < 0
        if not new.any():
            return plan.flows[at]
        with one_thread():
            best = best_targets(self._embed(values[new]), self._points, plan.potentials)
        best.data = self._demand[best.indices]
        order = np.argsort(np.argsort(new, kind="stable"))
        return sparse.vstack([plan.flows[at[~new]], best], format="csr")[order]

    def _encode(self, frame: pd.DataFrame) -> np.ndarray:
        values = np.column_stack([column.encode(frame[column.name]) for column in self._columns])
        if (huge := abs(values) > 1e100).any():
            row, at = np.argwhere(huge)[0]
            raise ValueError(
                f"Column {self._columns[at].name!r} has the value {values[row, at]:g}, which is "
                "too large to square. Correct it, or rescale the column."
            )
        return values

    def _embed(self, values: np.ndarray) -> np.ndarray:
        """Place rows in a space where the cost is the squared distance."""
        scaled = (values - self._centre) / self._unit
        return np.column_stack(
            [
                _corners(column, values[:, at]) if column.kind == "nominal" else scaled[:, at]
                for at, column in enumerate(self._columns)
            ]
        )


def _corners(column: Column, codes: np.ndarray) -> np.ndarray:
    """Place labels so that any two are at distance one."""
    assert column.levels is not None
    if len(column.levels) <= 2:
        return codes
    return np.eye(len(column.levels))[codes.astype(np.intp)] * np.sqrt(0.5)


def _whole_counts(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    if weights is None:
        return np.ones(n_rows, dtype=np.int64)
    if (weights % 1).any() or weights.sum() > _TOTAL_WEIGHT:
        weights = np.maximum(np.rint(weights * _TOTAL_WEIGHT / weights.sum()), weights > 0)
    return weights.astype(np.int64)


def _merge(
    values: np.ndarray, keys: np.ndarray, counts: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct ones among ``rows`` in sorted order, and each one's total count."""
    _, first, which = np.unique(keys[rows], return_index=True, return_inverse=True)
    order = np.lexsort(values[rows[first]].T)
    return values[rows[first[order]]], np.bincount(which, counts[rows]).astype(np.int64)[order]


def _mean(shares: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Average as an offset from the first value, so that equal values come back exactly."""
    starts, reached = shares.indptr[:-1], values[shares.indices]
    offsets = reached - np.repeat(reached[starts], np.diff(shares.indptr))
    return reached[starts] + np.add.reduceat(shares.data * offsets, starts) / shares.sum(axis=1)


def _commonest(shares: sparse.csr_array, codes: np.ndarray) -> np.ndarray:
    indicators = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes.astype(int))))
    return (shares @ indicators).sorted_indices().argmax(axis=1)


def _draw(shares: sparse.csr_array, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Pick one column for each of ``rows``. Whole shares keep the running total exact."""
    totals = np.concatenate([[0], shares.data.cumsum()])
    before, after = totals[shares.indptr[rows]], totals[shares.indptr[rows + 1]]
    units = before + (draws * (after - before)).astype(np.int64)
    return shares.indices[np.searchsorted(totals, units, side="right") - 1]
