import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import BayesianRidge

from fairtwin.conditionals import Additive, Forest, Hybrid, Linear, Sample
from fairtwin.conditionals.arrays import count_below, quantiles, thin
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.relations import Bounded, Identity
from fairtwin.conditionals.smoother import Prior, Smoother

LAWS = {
    "normal": lambda x: stats.norm(np.sin(2 * x), np.exp(x / 3)),
    "threshold": lambda x: stats.norm(3.0 * (x > 0.3)),
    "cauchy": lambda x: stats.cauchy(x),
    "lognormal": lambda x: stats.lognorm(0.8, scale=np.exp(x)),
    "gamma": lambda x: stats.gamma(np.exp(1 + x)),
    "beta": lambda x: stats.beta(np.exp(x / 2), 0.7),
    "poisson": lambda x: stats.poisson(np.exp(1 + x / 2)),
    "bernoulli": lambda x: stats.bernoulli(1 / (1 + np.exp(-2 * x))),
}


def one_group(values, parents, n_labels=0):
    groups = np.zeros(len(values), dtype=int)
    return Sample(1.0 * values, parents, groups, 1, n_labels, (0,) * parents.shape[1])


@pytest.mark.parametrize("name", LAWS)
def test_the_fitted_cdf_is_near_the_true_one(name):
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-1.5, 1.5, (2, 10_000))
    estimator = Hybrid() if name == "threshold" else Additive()  # A step needs the trees.
    model = estimator.fit(one_group(LAWS[name](x).rvs(random_state=rng), x[:, None]))
    points = 1.0 * LAWS[name](new).rvs(random_state=rng)
    fitted = model.law(new[:, None], 0).cdf(points)
    assert np.abs(fitted - LAWS[name](new).cdf(points)).mean() < (
        0.02 if name == "threshold" else 0.012
    )


def test_the_chances_of_labels_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    truth = softmax(np.column_stack([0 * x[:, 0], x[:, 0], x[:, 0] * x[:, 1], x[:, 1] ** 2 - 2]), 1)
    labels = (truth.cumsum(axis=1) < rng.random((len(x), 1))).sum(axis=1)
    fitted = Additive().fit(one_group(labels, x, n_labels=4)).law(x, 0).probabilities
    assert np.abs(fitted - truth).mean() < 0.01


def test_a_small_point_mass_survives():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    values = np.where(rng.random(5000) < 0.02, 0.25, x + rng.normal(size=5000))
    drawn = (
        Additive().fit(one_group(values, x[:, None])).law(x[:, None], 0).quantile(rng.random(5000))
    )
    assert (drawn == 0.25).mean() == pytest.approx(0.02, abs=0.007)


numbers = st.one_of(
    st.integers(-3, 3).map(float), st.floats(-1e6, 1e6).map(lambda value: round(value, 9))
)


@pytest.mark.parametrize("model", [Hybrid(), Linear(), Forest(n_estimators=3)], ids=repr)
@settings(max_examples=60)
@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=4, max_size=80), st.integers(1, 30))
def test_any_sample_gives_a_proper_law(model, rows, copies):
    table = np.repeat(rows, copies, axis=0)
    values, parents = table[:, 0], table[:, 1:]
    groups = np.sort(np.arange(len(table)) % 2)
    law = model.fit(Sample(values, parents, groups, 2, 0, (0, 0))).law(parents, 1)
    below, upto = law.interval(values)
    assert ((below >= -1e-9) & (below <= upto + 1e-9) & (upto <= 1 + 1e-9)).all()
    drawn = np.array([law.quantile(np.full(len(table), u)) for u in (0, 0.1, 0.5, 0.9, 1)])
    assert (np.diff(drawn, axis=0) >= -1e-6).all()
    if len(np.unique(values)) <= 3 and not isinstance(model.model_, Identity | Bounded):
        assert np.isin(drawn, values).all()


def test_one_block_agrees_with_scikit_learns_evidence_maximisation():
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.normal(size=(300, 30)))
    y = x @ rng.normal(0, 0.15, 30) + rng.normal(size=300)
    theirs = BayesianRidge(tol=1e-9).fit(x, y)
    basis = Basis(one_group(y, x), budget=0)
    basis.blocks, basis.kinds = np.r_[0, [1] * 30], np.r_[Term.CONSTANT, Term.CURVE]
    smoother = Smoother(basis, one_group(y, x))
    ours = smoother.fit(Prior(0, 0, 0), y, theirs.alpha_)
    np.testing.assert_allclose(ours[0][0, 1:], theirs.coef_, atol=0.002)


def test_a_forest_ranks_its_training_rows_out_of_bag():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, 1)), rng.normal(size=1000)
    forest = Forest(n_estimators=30, min_samples_leaf=1).fit(one_group(y, x))

    def own_weight(law):
        return np.mean(law.cdf(y) - law.cdf(y - 0.02))

    assert own_weight(forest.law(x, 0, own=y)) < 0.03 < 0.3 < own_weight(forest.law(x, 0))


def test_thinning_keeps_small_groups_whole():
    groups = np.repeat([0, 1, 2], [10_000, 50, 3000])
    assert np.bincount(groups[thin(groups, 1050)]).tolist() == [500, 50, 500]
    assert len(thin(groups, 10**6)) == len(groups)


def test_quantiles_agree_with_numpy():
    values, ranks = np.random.default_rng(0).normal(size=(37, 2)), [0, 0.3, 0.99]
    expected = np.quantile(values, ranks, axis=0, method="hazen")
    np.testing.assert_allclose(quantiles(values, ranks), expected)


@pytest.mark.parametrize("n_edges", [0, 1, 255, 256])
def test_counting_the_edges_below_agrees_with_numpy(n_edges):
    edges, values = np.arange(float(n_edges)), np.r_[-np.inf, -1:300:0.5, np.inf, np.nan]
    np.testing.assert_array_equal(count_below(edges, values), np.searchsorted(edges, values))
