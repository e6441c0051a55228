"""Exact transport between two weighted sets of points, at the cost of squared distance.

An optimal plan uses fewer pairs than there are points, so no matrix of all costs is built. The
problem is solved on a short list of likely pairs, and its dual potentials are checked against
every pair, block by block. Pairs that would lower the cost join the list, until there is none:
that proves the plan optimal. This is column generation. The first potentials come from the same
problem on clustered points.

Many plans can be optimal to within the solver's tolerance, and which one it finds depends on the
last bits of its input. Matrix products round differently on each processor, so their results only
choose pairs, or are rounded first. The solver then gets the same bits on every machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from fairtwin._core.rounding import on_grid

_MAX_PIVOTS = 2_000_000_000
_MAX_ROUNDS = 200
#: The most pairs whose costs are held at once. Small blocks stay in the processor's cache.
_BLOCK = 2**17
#: The most pairs for which the first potentials come from a full matrix of costs.
_SMALL = 2**16
#: How many pairs a point may add to the list in one round.
_CANDIDATES = 10
#: How many points are merged into one, on average, for the first potentials.
_COARSENING = 4
#: The first potentials keep this many bits of a typical cost.
_KEPT_BITS = 20
#: Costs that differ by less than this share of a typical one count as equal.
_TIE = 1e-9
_ROUNDING = 64 * np.finfo(float).eps


@dataclass(frozen=True)
class Plan:
    """An optimal plan.

    Attributes
    ----------
    flows : scipy.sparse.csr_array
        The mass that goes from each source to each target, in whole units.
    potentials : ndarray
        The targets' dual potentials. A source sends mass only where cost minus potential is least.
    """

    flows: sparse.csr_array
    potentials: np.ndarray


def solve(source: np.ndarray, target: np.ndarray, supply: np.ndarray, demand: np.ndarray) -> Plan:
    """Find the cheapest plan between points that stand for ``supply`` and ``demand`` people.

    Memory grows with the number of points, and time with the number of pairs.

    Examples
    --------
    >>> one_each = np.array([1, 1])
    >>> plan = solve(np.array([[0.0], [1.0]]), np.array([[3.0], [2.0]]), one_each, one_each)
    >>> plan.flows.indices.tolist()
    [1, 0]
    """
    width, nodes = len(target), len(source) + len(target)
    squares = np.concatenate([_squared_norms(source), _squared_norms(target)])
    grid = 2.0 ** (_KEPT_BITS - np.frexp(np.median(squares))[1])
    u, v = (on_grid(each, grid) for each in _first_potentials(source, target, supply, demand))
    candidates = _candidates(source, target, u, v, np.arange(len(source)), np.arange(width))
    pairs = np.union1d(_sorted_pairs(source, target, supply, demand), candidates)
    violation = np.inf

    for _ in range(_MAX_ROUNDS):
        i, j = np.divmod(pairs, width)
        # Taking off the potentials keeps the optimum, and starts the solver close to it.
        reduced = _costs(source, target, i, j) - u[i] - v[j]
        # Dearer pairs cannot be in an optimal plan, and keeping them would lose precision.
        useful = reduced <= 2 * nodes * violation
        i, j, reduced = i[useful], j[useful], reduced[useful]
        least, span = reduced.min(), np.ptp(reduced) or 1.0
        listed = sparse.coo_array(((reduced - least) / span, (i, j)), (len(source), width))
        flows, du, dv = _network_simplex(supply, demand, listed)
        u, v = u + span * (du + np.median(dv)) + least, v + span * (dv - np.median(dv))

        # Allow for rounding in products of coordinates and, up to a point, in the solver's sums.
        slack = _ROUNDING * squares.max() + min(_ROUNDING * span * nodes, 1e-8 * np.median(squares))
        violations = u - _c_transform(source, target, v)
        violation = violations.max()
        if violation <= slack:
            return Plan(flows, v)
        sources = np.flatnonzero(violations > slack)
        targets = np.flatnonzero(v - _c_transform(target, source, u) > slack)
        pairs = np.union1d(pairs, _candidates(source, target, u, v, sources, targets))
    raise RuntimeError(
        f"Exact transport found no optimum in {_MAX_ROUNDS} rounds. Use SequentialTransport."
    )


def mean_cost(source: np.ndarray, target: np.ndarray, flows: sparse.csr_array) -> float:
    """Return the mean squared distance that some flows travel."""
    return float(np.average(_costs(source, target, *flows.nonzero()), weights=flows.data))


def is_tractable(sources: list[int], targets: int, width: int) -> bool:
    """Tell whether sets of ``sources`` points can all be solved in minutes and about 2 GB."""
    points = sum(sources) + len(sources) * targets
    # Checking a pair costs more in more dimensions, and the solver's own work goes by the points.
    work = sum(sources) * targets * (20 + width) + 300_000 * points
    return work <= 10**11 and (max(sources) + targets) * width <= 4 * 10**7


def _network_simplex(
    supply: np.ndarray, demand: np.ndarray, costs: Any
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Solve with POT, on dense or sparse costs. Return integer flows and both potentials."""
    import ot

    shares = supply / supply.sum(), demand / demand.sum()
    flows, log = ot.emd(*shares, costs, _MAX_PIVOTS, log=True, center_dual=False)
    if log["warning"]:
        raise RuntimeError(f"The transport solver found no optimum: {log['warning']}.")
    flows = (sparse.csr_array(flows) * float(supply.sum() * demand.sum())).rint().astype(np.int64)
    flows.eliminate_zeros()
    return flows, log["u"], log["v"]


def best_targets(
    points: np.ndarray, target: np.ndarray, potentials: np.ndarray
) -> sparse.csr_array:
    """Mark, for each point, the targets at which cost minus potential is least, up to rounding."""
    squares, own = _squared_norms(target), _squared_norms(points)
    tie = _TIE * (own + np.median(squares))
    margin = tie + _ROUNDING * (own + squares.max())
    found = [
        np.flatnonzero(net <= (net.min(axis=1) + margin[rows])[:, None]) + rows.start * len(target)
        for rows, net in _blocks(points, target, potentials)
    ]
    # A matrix product rounds differently in another batch, so settle close calls pair by pair.
    i, j = np.divmod(np.concatenate(found), len(target))
    net = _costs(points, target, i, j) - potentials[j]
    least = np.minimum.reduceat(net, np.searchsorted(i, np.arange(len(points))))
    best = net <= (least + tie)[i]
    return sparse.csr_array((best[best], (i[best], j[best])), (len(points), len(target)))


def _sorted_pairs(
    source: np.ndarray, target: np.ndarray, supply: np.ndarray, demand: np.ndarray
) -> np.ndarray:
    """List the pairs of a feasible plan, which matches the two sets in order along a line."""
    i, j = (np.argsort(points.sum(axis=1), kind="stable") for points in (source, target))
    sent, received = supply[i].cumsum() * demand.sum(), demand[j].cumsum() * supply.sum()
    ends = np.union1d(sent, received)
    return i[np.searchsorted(sent, ends)] * len(target) + j[np.searchsorted(received, ends)]


def _first_potentials(
    source: np.ndarray, target: np.ndarray, supply: np.ndarray, demand: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if len(source) * len(target) <= _SMALL:
        costs = cdist(source, target, "sqeuclidean")
        unit = costs.max() or 1.0
        _, u, v = _network_simplex(supply, demand, costs / unit)
        return (u + v.mean()) * unit, (v - v.mean()) * unit
    size = max(len(source), len(target)) // _COARSENING
    few, supply = _coarsen(source, supply, size)
    others, demand = _coarsen(target, demand, size)
    u = _c_transform(source, others, solve(few, others, supply, demand).potentials)
    return u, _c_transform(target, source, u)


def _coarsen(points: np.ndarray, counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster the points around ``size`` random ones. Return the centroids and their masses."""
    if len(points) <= size:
        return points, counts
    seeds = np.random.default_rng(0).permutation(points)[:size]
    # A point that is equally near two seeds takes the later one, whatever the rounding.
    head_start = _TIE * np.median(_squared_norms(seeds)) * np.arange(size)
    nearest = np.concatenate([net.argmin(axis=1) for _, net in _blocks(points, seeds, head_start)])
    _, cluster = np.unique(nearest, return_inverse=True)
    members = sparse.csr_array((counts, (cluster, np.arange(len(points)))))
    mass = members.sum(axis=1)
    return members @ points / mass[:, None], mass


def _candidates(
    source: np.ndarray,
    target: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """List the pairs that look cheapest to some ``sources`` and ``targets``."""
    forward = sources[:, None] * len(target) + _cheapest(source, target, v, sources)
    backward = _cheapest(target, source, u, targets) * len(target) + targets[:, None]
    return np.concatenate([forward, backward], axis=None)


def _cheapest(
    points: np.ndarray, others: np.ndarray, potentials: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    # A point of the larger set has fewer partners in the plan, and needs fewer candidates.
    count = min(
        _CANDIDATES, len(others), 2 + round(_CANDIDATES * np.sqrt(len(others) / len(points)))
    )
    found = np.empty((len(chosen), count), dtype=np.int64)
    for rows, net in _blocks(points[chosen], others, potentials):
        found[rows] = np.argpartition(net, count - 1, axis=1)[:, :count]
    return found


def _c_transform(points: np.ndarray, others: np.ndarray, potentials: np.ndarray) -> np.ndarray:
    """Return each point's minimum, over ``others``, of the cost minus the potential."""
    least = [net.min(axis=1) for _, net in _blocks(points, others, potentials)]
    return np.concatenate(least) + _squared_norms(points)


def _blocks(
    points: np.ndarray, others: np.ndarray, potentials: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield cost minus potential for blocks of ``points``, leaving out their squared norms."""
    left = np.column_stack([points, np.ones(len(points))])
    right = np.vstack([-2 * others.T, _squared_norms(others) - potentials])
    step = max(_BLOCK // len(others), 16)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, left[rows] @ right


def _costs(source: np.ndarray, target: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    parts = np.array_split(np.arange(len(i)), 1 + len(i) * source.shape[1] // _BLOCK)
    return np.concatenate([_squared_norms(source[i[part]] - target[j[part]]) for part in parts])


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.square(points, order="C").sum(axis=1)
