"""Map one variable's distribution in each group onto a distribution that all groups share."""

import numpy as np

from fairtwin.mitigation.people import People

Members = dict[int, np.ndarray]


class QuantileAlignment:
    """Map each value to its within-group rank, and then to that quantile of a common target.

    Ranks are interpolated between the training values, and clipped at the group's extremes. Ties
    are broken at random, with a reproducible draw for each person.

    Parameters
    ----------
    values : ndarray
        The training values.
    people : People
        Their groups and weights.
    target : {"median", "barycenter"}
        How the groups' quantiles are combined: their median, or their mean weighted by size.
    """

    def __init__(self, values: np.ndarray, people: People, target: str) -> None:
        weights, self.tables = people.frequencies, []
        # A group's table holds its distinct values, and the first and last rank that each takes.
        sizes, one = np.bincount(people.groups, weights), weights[weights > 0].min()
        for rows, size in zip(people.members.values(), sizes, strict=True):
            rows = rows[weights[rows] > 0]
            seen, counts = np.unique(values[rows], return_counts=True)
            if people.weights is not None:
                counts = np.bincount(seen.searchsorted(values[rows]), weights[rows])
            last = (counts.cumsum() - one / 2) / size
            self.tables.append((seen, last - (counts - one) / size, last))
        knots = [np.column_stack([first, last]).ravel() for _, first, last in self.tables]
        self.ranks = np.unique(np.concatenate(knots))
        quantiles = [
            np.interp(self.ranks, ranks, seen.repeat(2))
            for ranks, (seen, _, _) in zip(knots, self.tables, strict=True)
        ]
        self.quantiles = (
            np.median(quantiles, axis=0)
            if target == "median"
            else np.average(quantiles, axis=0, weights=sizes)
        )

    def move(
        self, values: np.ndarray, members: Members, draws: np.ndarray, strength: float
    ) -> np.ndarray:
        """Move each value a fraction ``strength`` of the way to its target."""
        ranks = np.empty(len(values))
        for group, rows in members.items():
            (seen, first, last), own = self.tables[group], values[rows]
            at = seen[:-1].searchsorted(own)
            rank = first[at] + draws[rows] * (last - first)[at]
            if (new := np.flatnonzero(seen[at] != own)).size:
                knots = np.column_stack([first, last]).ravel()
                rank[new] = np.interp(own[new], seen.repeat(2), knots)
            ranks[rows] = rank
        return (1 - strength) * values + strength * np.interp(ranks, self.ranks, self.quantiles)


class LabelAlignment:
    """Give every group the same distribution of a category, changing as few rows as possible.

    The arguments are those of :class:`QuantileAlignment`, with the labels coded 0, 1, ...
    """

    def __init__(self, values: np.ndarray, people: People, target: str) -> None:
        codes, n_labels = values.astype(np.intp), int(values.max()) + 1
        cells, size = people.groups * n_labels + codes, len(people.members) * n_labels
        counts = np.bincount(cells, people.weights, size).reshape(-1, n_labels)
        self.shares = counts / counts.sum(axis=1, keepdims=True)
        shared = np.median(self.shares, axis=0) if target == "median" else counts.sum(axis=0)
        # With three groups or more, every label's median share can be zero.
        shared = shared if shared.any() else self.shares.mean(axis=0)
        self.shared = shared / shared.sum()

    def move(
        self, values: np.ndarray, members: Members, draws: np.ndarray, strength: float
    ) -> np.ndarray:
        """Relabel people, moving each group's shares a fraction ``strength`` to the target."""
        codes = values.astype(np.intp)
        moved = codes.copy()
        for group, everyone in members.items():
            shares = self.shares[group]
            surplus = np.maximum(shares - self.shared, 0)
            leaving = strength * surplus / np.where(shares > 0, shares, 1)
            rows = everyone[draws[everyone] < leaving[codes[everyone]]]
            wanted = np.maximum(self.shared - shares, 0).cumsum()
            # A draw that fell below its limit is still uniform below it, and picks the new label.
            moved[rows] = wanted.searchsorted(draws[rows] / leaving[codes[rows]] * wanted[-1])
        return moved
