import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fairtwin._core import transport as plans
from fairtwin._core.transport import best_targets, mean_cost, solve

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=(n, 3)),
    "line": lambda rng, n: rng.gamma(1, size=(n, 1)),
    "lattice": lambda rng, n: rng.integers(5, size=(n, 4)).astype(float),
    "heavy tails": lambda rng, n: rng.standard_cauchy(size=(n, 3)),
    "clusters": lambda rng, n: rng.normal(size=(n, 2)) + 30 * rng.integers(3, size=(n, 2)),
    "unequal units": lambda rng, n: rng.normal(size=(n, 2)) * [1e4, 1],
}


def ones(points):
    return np.ones(len(points), dtype=int)


def assert_balanced(plan, supply, demand):
    assert (plan.flows.sum(axis=1) == supply * demand.sum()).all()
    assert (plan.flows.sum(axis=0) == demand * supply.sum()).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "m"), [(500, 700), (2500, 40), (1, 300)])
def test_the_cost_is_that_of_the_dense_solver(shape, n, m):
    rng = np.random.default_rng(0)
    source, target = SHAPES[shape](rng, n), SHAPES[shape](rng, m) + 1
    supply, demand = rng.integers(1, 9, n), rng.integers(1, 9, m)
    plan = solve(source, target, supply, demand)
    costs = cdist(source, target, "sqeuclidean")
    dense = ot.emd2(supply / supply.sum(), demand / demand.sum(), costs, numItermax=10**8)
    assert mean_cost(source, target, plan.flows) == pytest.approx(dense, rel=1e-9)
    assert_balanced(plan, supply, demand)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_equal_sizes_give_the_optimal_assignment_in_any_unit(unit):
    source, target = np.random.default_rng(1).normal(size=(2, 400, 3))
    plan = solve(source * unit, target * unit, ones(source), ones(target))
    _, partners = linear_sum_assignment(cdist(source, target, "sqeuclidean"))
    assert plan.flows.indices.tolist() == partners.tolist()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(*[st.lists(st.integers(-5, 5), min_size=1, max_size=12)] * 2)
def test_on_a_line_the_plan_matches_quantiles(these, those):
    source, target = (np.array(each, dtype=float)[:, None] for each in (these, those))
    gaps = np.repeat(sorted(these), len(those)) - np.repeat(sorted(those), len(these))
    plan = solve(source, target, ones(source), ones(target))
    assert mean_cost(source, target, plan.flows) == pytest.approx(np.mean(gaps**2))


def test_a_problem_beyond_the_default_pivot_limit_is_solved_to_the_end():
    rng = np.random.default_rng(2)
    source, target = rng.normal(size=(4000, 3)), rng.gamma(2, size=(8000, 3))
    plan = solve(source, target, ones(source), ones(target))
    assert_balanced(plan, ones(source), ones(target))
    # By weak duality no plan costs less than this bound, whatever the potentials.
    least = [
        (cdist(block, target, "sqeuclidean") - plan.potentials).min(axis=1)
        for block in np.split(source, 40)
    ]
    assert mean_cost(source, target, plan.flows) == pytest.approx(
        np.mean(least) + plan.potentials.mean(), rel=1e-9
    )


@pytest.mark.filterwarnings("ignore:numItermax")
@pytest.mark.parametrize(("limit", "value"), [("_MAX_PIVOTS", 5), ("_MAX_ROUNDS", 0)])
def test_a_solver_that_stops_early_raises(monkeypatch, limit, value):
    monkeypatch.setattr(plans, limit, value)
    source, target = np.random.default_rng(3).normal(size=(2, 50, 2))
    with pytest.raises(RuntimeError, match="no optimum"):
        solve(source, target, ones(source), ones(target))


def test_the_rule_for_new_points_finds_every_pair_of_the_plan():
    rng = np.random.default_rng(4)
    source, target = rng.normal(size=(300, 2)), rng.normal(size=(701, 2))
    plan = solve(source, target, ones(source), ones(target))
    best = best_targets(source, target, plan.potentials)
    assert (best.toarray() == (plan.flows.toarray() > 0)).all()
