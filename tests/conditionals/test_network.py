import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.ensemble import HistGradientBoostingRegressor

from fairtwin.conditionals import Additive, Hybrid, Sample
from fairtwin.conditionals.candidates import ScoreTest
from fairtwin.conditionals.learners import BoostedTrees
from fairtwin.conditionals.mixture import Mixture
from fairtwin.conditionals.support import Support


def sample(values, parent):
    return Sample(values, parent[:, None], np.zeros(len(values), dtype=int), 1, 0, (0,))


def two_humps(rng, size):
    x = rng.uniform(-2, 2, size)
    upper = stats.logistic.cdf(2 * x)
    values = rng.normal(6 * (rng.random(size) < upper))
    return x, values, (1 - upper) * stats.norm.cdf(values) + upper * stats.norm.cdf(values, 6)


@pytest.mark.parametrize("ordered", [True, False])
def test_the_mixture_sums_to_one_and_its_gradient_is_the_numerical_one(ordered):
    rng = np.random.default_rng(0)
    support = Support(np.r_[np.zeros(50), rng.poisson(4, 100)])
    mixture = Mixture(support if ordered else None, support.counts)
    outputs, cells = (
        mixture.start + rng.normal(0, 0.3, len(mixture.start)),
        np.arange(len(mixture.edges) - 1),
    )

    def likelihood(at):
        return mixture.likelihood(np.tile(at[:, None], len(cells)), cells)

    assert np.exp(likelihood(outputs)[0]).sum() == pytest.approx(1)
    numerical = approx_fprime(outputs, lambda at: likelihood(at)[0], 1e-7)
    np.testing.assert_allclose(likelihood(outputs)[1].T, numerical, atol=1e-4)


def test_the_hybrid_follows_humps_that_no_location_and_scale_can():
    rng = np.random.default_rng(0)
    (x, values, _), (new, points, truth) = two_humps(rng, 5000), two_humps(rng, 2000)
    hybrid, additive = (
        np.abs(model.fit(sample(values, x)).law(new[:, None], 0).cdf(points) - truth).mean()
        for model in (Hybrid(), Additive())
    )
    assert hybrid < 0.012 < 0.02 < additive


def test_the_test_of_misfit_stays_quiet_under_the_right_model():
    rng = np.random.default_rng(0)
    rows = [sample(rng.normal(x), x) for x in rng.normal(size=(20, 1000))]
    assert max(ScoreTest(each).misfit(Additive().fit(each)).sum() for each in rows) < 20


def test_refits_of_a_network_vary_about_as_much_as_the_sample_does():
    rng = np.random.default_rng(0)
    x, values, _ = two_humps(rng, 2000)
    model, at = Hybrid().fit(sample(values, x)), np.linspace(-2, 2, 200)[:, None]
    resamples = (rng.integers(2000, size=2000) for _ in range(30))
    shares = [
        model.refit(sample(values[rows], x[rows])).law(at, 0).cdf(np.full(200, 3.0)).mean()
        for rows in resamples
    ]
    upper = stats.logistic.cdf(2 * x)
    assert np.std(shares) == pytest.approx(np.sqrt(np.mean(upper * (1 - upper)) / 2000), rel=0.4)


def test_the_tabulated_trees_predict_as_scikit_learns_do(monkeypatch):
    rng, calls, fit = np.random.default_rng(0), [], HistGradientBoostingRegressor.fit
    monkeypatch.setattr(
        HistGradientBoostingRegressor, "fit", lambda *given: calls.append(given) or fit(*given)
    )
    parents = np.c_[rng.normal(size=(2000, 2)), rng.integers(6, size=2000)]
    values = rng.normal((parents[:, 0] > 0) * parents[:, 1] + parents[:, 2] % 3)
    rows = Sample(values, parents, np.zeros(2000, dtype=int), 1, 0, (0, 0, 6), rng.random(2000))
    trees = BoostedTrees(rows).trained(rows)
    model, bins = calls[0][:2]
    np.testing.assert_allclose(trees(parents, None), model.predict(bins), atol=1e-12)
