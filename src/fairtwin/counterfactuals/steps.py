"""Move one variable: from its conditional distribution for a person to that for their twin."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin._core.kinds import Column
from fairtwin._core.outcomes import effective_size
from fairtwin.conditionals import Conditional, Distribution, Sample
from fairtwin.counterfactuals.base import RandomStreams
from fairtwin.counterfactuals.compositions import Remainder
from fairtwin.counterfactuals.copies import Encoded, FittingRows
from fairtwin.counterfactuals.thresholds import Threshold

#: A variable's distribution for a person (the source), and for their twin (the target).
Laws = tuple[Distribution, Distribution]

_ROWS_AT_ONCE = 16_384
#: Ranks are kept this far from 0 and 1, so that their normal scores are finite.
_SMALLEST_RANK = 1e-6


@dataclass
class Step:
    """One variable of a causal method, with the model of it given its parents.

    Attributes
    ----------
    column : Column
        Its name, kind and labels. A set of dummies is one nominal column, named by their tuple.
    parents : list of Column
        Its parents, apart from the columns that hold the group.
    model : Conditional
        The fitted model.
    laws : ndarray
        For each group, the number of its conditional distribution. Groups that agree on the
        variable's sensitive parents share one. The reference group's is 0.
    unaffected : ndarray
        For each group, whether it agrees with the reference group on those parents.
    fixed : list of int
        The positions of the parents that never move.
    dummies : tuple
        The 0/1 columns that encode it, if any.
    thresholds : tuple of Threshold
        The values of a continuous attribute at which it jumps. Each is one more parent.
    remainder : Remainder or None
        If it is a part of a total, what the earlier parts leave. That is one more parent.
    """

    column: Column
    parents: list[Column]
    model: Conditional
    laws: np.ndarray
    unaffected: np.ndarray
    fixed: list[int]
    dummies: tuple[Hashable, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    remainder: Remainder | None = None

    def inputs(self, values: Encoded, rows: np.ndarray) -> np.ndarray:
        """Return the parents' values in some rows, with a column for each parent."""
        columns = [values[parent.name].take(rows) for parent in self.parents]
        columns += [threshold(values, rows) for threshold in self.thresholds]
        if self.remainder is not None:
            columns.append(self.remainder(values, rows))
        return np.array(columns, dtype=float).reshape(len(columns), len(rows)).T

    def sample(self, values: Encoded, fitting: FittingRows) -> Sample:
        """Return the rows to fit the model on."""
        rows, weights = fitting.observing(values[self.column.name])
        order = np.argsort(self.laws[fitting.groups[rows]], kind="stable")
        rows, labels = rows[order], [parent.n_labels for parent in self.parents]
        labels += [2] * len(self.thresholds)
        laws = self.laws[fitting.groups[rows]].astype(np.intp)
        weights = None if weights is None else _scaled_to_effective_size(weights[order], laws)
        if weights is not None and not self.model.takes_weights:
            raise ValueError(f"{type(self.model).__name__} cannot use sample_weight.")
        return Sample(
            values=values[self.column.name][rows],
            parents=self.inputs(values, rows),
            groups=laws,
            n_groups=int(self.laws.max()) + 1,
            n_labels=self.column.n_labels,
            parent_labels=tuple(labels if self.remainder is None else [*labels, 0]),
            weights=weights,
            clusters=None if fitting.clusters is None else fitting.clusters[rows],
        )

    def ranks(self, people: Encoded, groups: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return each person's conditional rank, with ties broken by the uniform ``draws``."""
        values, ranks = people[self.column.name], np.full(len(groups), np.nan)
        for law, rows in self._batches(groups, values):
            source = self.model.law(self.inputs(people, rows), law, values[rows])
            ranks[rows] = _rank(source, values[rows], draws[rows])
        return ranks

    def move(
        self,
        people: Encoded,
        twins: Encoded,
        groups: np.ndarray,
        streams: RandomStreams,
        keys: np.ndarray,
    ) -> np.ndarray:
        """Return the twins' values of the variable, given their values of its parents."""
        column, correlations = self.column, streams.correlations
        moved, names = people[column.name].copy(), [column.name]
        if column.n_labels or correlations is not None:
            names.append(f"{column.name}/new")
        draws = np.array([streams.draw(keys, name) for name in names])
        carry = _change_labels if column.n_labels else self._match_quantiles
        for law, rows in self._batches(groups, people[column.name]):
            own, before, after = moved[rows], self.inputs(people, rows), self.inputs(twins, rows)
            laws = (
                self.model.law(before, law, own),
                self.model.twin_law(after, before, law, self.fixed),
            )
            strengths = None if correlations is None else correlations[rows]
            new = carry(own, laws, draws[:, rows], strengths)
            if column.levels is not None:
                new = new.clip(0, len(column.levels) - 1)
            if self.remainder is not None:
                new = np.fmin(new, after[:, -1])
            # The same distribution and the same parents give exactly the same value.
            same = ((before == after) | (np.isnan(before) & (law == 0))).all(axis=1)
            moved[rows] = np.where(same & self.unaffected[groups[rows]], own, new)
        return moved

    def _match_quantiles(
        self, values: np.ndarray, laws: Laws, draws: np.ndarray, correlations: np.ndarray | None
    ) -> np.ndarray:
        """Return the target's quantile at the rank that each value has in the source."""
        source, target = laws
        ranks = _rank(source, values, draws[0])
        if correlations is not None:
            # Redraw the rank from a Gaussian copula, and move a peer who has that rank.
            scores = correlations * ndtri(ranks.clip(_SMALLEST_RANK, 1 - _SMALLEST_RANK))
            scores += np.sqrt(1 - correlations**2) * ndtri(draws[1])
            ranks = np.where(correlations == 1, ranks, ndtr(scores))
            peers = source.quantile(ranks)
            values = np.where((correlations == 1) | np.isnan(peers), values, peers)
        return self.model.counterparts(values, ranks, source, target)

    def _batches(self, groups: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each distribution's number with its non-missing rows, in bounded batches."""
        laws, most = self.laws[groups], _ROWS_AT_ONCE // (1 + self.column.n_labels // 100)
        for law in np.flatnonzero(np.bincount(laws)):
            rows = np.flatnonzero((laws == law) & ~np.isnan(values))
            for start in range(0, len(rows), most):
                yield int(law), rows[start : start + most]


def _rank(law: Distribution, values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Apply the randomised probability integral transform, in which ``draws`` break ties."""
    below, upto = law.interval(values)
    return below + (upto - below) * draws


def _change_labels(
    values: np.ndarray, laws: Laws, draws: np.ndarray, correlations: np.ndarray | None
) -> np.ndarray:
    """Draw from the maximal coupling, which changes as few labels as the probabilities allow."""
    labels, (before, after) = values.astype(int), (law.probabilities for law in laws)
    held, surplus = (np.arange(len(labels)), labels), np.maximum(after - before, 0)
    coupled = np.ones(len(labels)) if correlations is None else correlations
    stays = draws[0] * before[held] < coupled * after[held]
    if correlations is not None:
        independent = draws[0] > coupled
        stays, surplus = stays & ~independent, np.where(independent[:, None], after, surplus)
    totals = surplus.cumsum(axis=1)
    others = (totals[:, :-1] < (draws[1] * totals[:, -1])[:, None]).sum(axis=1)
    return np.where(stays | (totals[:, -1] == 0), labels, others)


def _scaled_to_effective_size(weights: np.ndarray, laws: np.ndarray) -> np.ndarray | None:
    """Scale each distribution's weights to sum to its effective size. Equal ones give ``None``."""
    scaled = np.empty(len(weights))
    for law in np.unique(laws):
        own = weights[laws == law]
        scaled[laws == law] = own * effective_size(own) / own.sum()
    return None if np.allclose(scaled, 1) else scaled
