"""Search for the most accurate thresholds whose rates lie within a tolerance of each other.

A cut is a point on a group's ROC curve: cut ``k`` selects its ``k`` highest distinct scores.
"""

import numpy as np
from scipy.optimize import isotonic_regression, linprog

from fairtwin._core.checks import require_choice
from fairtwin._core.roc import RocCurve
from fairtwin.mitigation.constraints import SLACK
from fairtwin.mitigation.people import People


def hull(curve: RocCurve) -> np.ndarray:
    """Return the cuts (candidate thresholds) at the vertices of an ROC curve's convex hull."""
    negatives, positives = np.diff(curve.selected)
    sizes = negatives + positives
    sides = [
        isotonic_regression(positives / sizes, weights=sizes, increasing=rising).blocks
        for rising in (False, True)
    ]
    return np.union1d(*sides)


def best_cuts(rates: list[np.ndarray], gains: list[np.ndarray], tolerance: float) -> np.ndarray:
    """Choose one cut for each group, exactly maximising the sum of ``gains``.

    This is branch and bound. A node gives each group a range of cuts, and its upper bound is the
    sum of their best gains. If those cuts violate the tolerance in some rate, the node branches:
    all groups' rates must lie below one level, or all above another. Rates are monotone in the cut,
    so each branch is again a set of ranges.

    Parameters
    ----------
    rates : list of ndarray
        For each group, the rates (rows) of each cut (columns).
    gains : list of ndarray
        For each group, the gain of each cut.
    tolerance : float
        The largest difference allowed between two groups in any rate.
    """
    tolerance += SLACK
    if tolerance * min(map(len, gains)) > 1:
        return _branch(rates, gains, tolerance)
    # A tolerance finer than the steps between cuts is rarely met, so bounds prune nothing. Most
    # cuts are then too far from every cut of the next group, and can be ruled out first.
    kept = [
        np.flatnonzero(_has_partner(own, other, tolerance))
        for own, other in zip(rates, [*rates[1:], rates[0]], strict=True)
    ]
    best = _branch(
        [rate[:, at] for rate, at in zip(rates, kept, strict=True)],
        [gain[at] for gain, at in zip(gains, kept, strict=True)],
        tolerance,
    )
    return np.array([at[cut] for at, cut in zip(kept, best, strict=True)])


def _has_partner(own: np.ndarray, other: np.ndarray, tolerance: float) -> np.ndarray:
    """Tell which cuts of one group have a cut of another within the tolerance in every rate."""
    pairs = list(zip(own, other, strict=True))
    first = np.max([theirs.searchsorted(ours - tolerance) for ours, theirs in pairs], axis=0)
    end = np.min([theirs.searchsorted(ours + tolerance, "right") for ours, theirs in pairs], axis=0)
    return first < end


def _branch(rates: list[np.ndarray], gains: list[np.ndarray], tolerance: float) -> np.ndarray:
    trees = [_SegmentTree(gain) for gain in gains]
    # Selecting nobody always meets the tolerance.
    best, best_gain = np.zeros(len(gains), dtype=np.intp), sum(gain[0] for gain in gains)
    low, high = best[:, None], np.array([[len(gain)] for gain in gains])
    while low.size:
        cuts = np.array([tree.within(*span) for tree, *span in zip(trees, low, high, strict=True)])
        bounds = sum(gain[cut] for gain, cut in zip(gains, cuts, strict=True))
        reached = np.array([rate[:, cut] for rate, cut in zip(rates, cuts, strict=True)])
        least, most = reached.min(axis=0), reached.max(axis=0)
        met = np.where((most - least).max(axis=0) <= tolerance, bounds, -np.inf)
        if met.max() > best_gain:
            best, best_gain = cuts[:, met.argmax()], met.max()
        live = np.flatnonzero(bounds > best_gain)
        worst = (most - least)[:, live].argmax(axis=0)
        least, most = least[worst, live], most[worst, live]
        # Rounding must not let either extreme survive in both children.
        floor = np.maximum((least + most - tolerance) / 2, least)
        ceiling = np.minimum(floor + tolerance, np.nextafter(most, 0))
        low, high = low[:, live], high[:, live]
        low, high = (
            np.hstack([low, np.maximum(low, _first_above(rates, worst, floor))]),
            np.hstack([np.minimum(high, _first_above(rates, worst, ceiling)), high]),
        )
        possible = (low < high).all(axis=0)
        low, high = low[:, possible], high[:, possible]
    return best


def best_mixtures(
    rates: list[np.ndarray], gains: list[np.ndarray], tolerance: float
) -> list[np.ndarray]:
    """Weight each group's cuts to maximise the expected gain, by linear programming.

    The arguments are those of :func:`best_cuts`. The unknowns are the weights and, for each rate,
    the lower end of a window of width ``tolerance`` that holds every group.
    """
    n_groups, n_rates = len(rates), len(rates[0])
    sizes = [len(gain) for gain in gains]
    member = np.repeat(np.eye(n_groups), sizes, axis=1)
    offsets = np.hstack(
        [
            (member[:, None] * np.hstack(rates)).reshape(n_groups * n_rates, -1),
            -np.tile(np.eye(n_rates), (n_groups, 1)),
        ]
    )
    result = linprog(
        np.append(-np.concatenate(gains), np.zeros(n_rates)),
        A_ub=np.vstack([offsets, -offsets]),
        b_ub=np.repeat([tolerance, 0], len(offsets)),
        A_eq=np.pad(member, [(0, 0), (0, n_rates)]),
        b_eq=np.ones(n_groups),
        method="highs-ds",
        options={"primal_feasibility_tolerance": 1e-10},
    )
    if not result.success:
        raise RuntimeError(f"The search for thresholds failed: {result.message}")
    weights = np.split(np.where(result.x > 1e-12, result.x, 0), np.cumsum(sizes))[:-1]
    return [weight / weight.sum() for weight in weights]


def _first_above(rates: list[np.ndarray], which: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Find, for each group and node, the first cut whose rate ``which`` exceeds the level."""
    return np.array(
        [np.choose(which, [row.searchsorted(levels, "right") for row in rate]) for rate in rates]
    )


class _SegmentTree:
    """Locate the largest value in many ranges of one array at once, with a segment tree."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.levels = [np.arange(len(values))]
        while len(values) > 1:
            end, at = len(values) // 2 * 2, self.levels[-1]
            left, right = values[:end:2], values[1:end:2]
            self.levels.append(at[np.arange(0, end, 2) + (right > left)])
            values = np.maximum(left, right)

    def within(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return the position of a maximum in each range ``low <= position < high``."""
        best = low
        for level in self.levels:
            if not (inside := low < high).any():
                break
            for end, odd in ((low, low & 1), (high - 1, high & 1)):
                at = level.take(end, mode="clip")
                best = np.where(
                    inside & (odd > 0) & (self.values[at] > self.values[best]), at, best
                )
            low, high = (low + 1) >> 1, high >> 1
        return best


def curves_by_group(scores: np.ndarray, people: People) -> list[RocCurve]:
    """Trace each group's ROC curve, on the rows that have a positive weight."""
    weights = people.weights
    members = (at if weights is None else at[weights[at] > 0] for at in people.members.values())
    return [RocCurve.of(rows, scores, people.y, weights) for rows in members]


def gain_weights(objective: str, counts: np.ndarray) -> np.ndarray:
    """Return the change in the objective, up to scale, from selecting a negative or a positive."""
    require_choice("objective", objective, ["accuracy", "balanced_accuracy"])
    negatives, positives = counts.sum(axis=0)
    return np.array([-1.0, 1.0 if objective == "accuracy" else negatives / positives])
