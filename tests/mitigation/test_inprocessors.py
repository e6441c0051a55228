from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import scale

from fairtwin import metrics
from fairtwin.mitigation import (
    AdversarialDebiasing,
    FairRepresentation,
    PrejudiceRemover,
    Reductions,
)
from fairtwin.mitigation.adversarial import adversary_loss
from fairtwin.mitigation.mlp import MLP
from fairtwin.mitigation.prejudice import prejudice_loss

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:fairlearn")


def test_prejudice_gradient(check_gradient):
    rng = np.random.default_rng(0)
    blocks = [rng.normal(size=(n, 3)) + 1 for n in (20, 30, 40)]
    labels = [rng.random(len(block)) < 0.4 for block in blocks]
    counts = [rng.uniform(0.5, 2, len(block)) for block in blocks]
    loss = partial(
        prejudice_loss, blocks=blocks, labels=labels, strength=7, ridge=0.1, counts=counts
    )
    check_gradient(loss, rng.normal(size=(3, 3)))


def test_without_its_penalty_the_prejudice_remover_is_a_regression_for_each_group(people):
    model = PrejudiceRemover(strength=0, C=0.05, sensitive="group").fit(people.X, people.y)
    features = scale(people.X[["test", "interview"]])
    for group in (0, 1):
        rows = people.X["group"] == group
        alone = LogisticRegression(C=0.05, tol=1e-10).fit(features[rows], people.y[rows])
        np.testing.assert_allclose(
            model.coef_.loc[group], [*alone.intercept_, *alone.coef_[0]], atol=1e-4
        )


def test_the_prejudice_is_the_mutual_information_and_falls_with_strength(people):
    found = []
    for strength in (0, 1, 100):
        model = PrejudiceRemover(strength=strength, sensitive="group").fit(people.X, people.y)
        joint = pd.DataFrame(model.predict_proba(people.X), people.s).groupby(level=0).sum()
        expected = mutual_info_score(None, None, contingency=(joint.to_numpy() * 1e5).astype(int))
        assert model.information_ == pytest.approx(expected, abs=1e-7)
        found.append(model.information_)
    assert found[0] > 2 * found[1] > 100 * found[2]


@pytest.mark.parametrize("kind", [PrejudiceRemover, FairRepresentation])
def test_a_fit_that_stops_early_raises(kind, people):
    with pytest.raises(RuntimeError, match="max_iter"):
        kind(max_iter=2, sensitive="group").fit(people.X, people.y)


def test_own_models_read_labels_ignore_units_and_name_bad_values(people):
    X = people.X.assign(job=np.where(people.X["interview"] > 0, "x", "y"))
    model = PrejudiceRemover(sensitive="group").fit(X, people.y)
    rescaled = X.assign(test=1e6 * X["test"] + 1e9)
    other = PrejudiceRemover(sensitive="group").fit(rescaled, people.y)
    np.testing.assert_allclose(other.predict_proba(rescaled), model.predict_proba(X), atol=1e-4)
    with pytest.raises(ValueError, match="'job' has the value 'z'"):
        model.predict(X.assign(job="z"))
    with pytest.raises(ValueError, match="'test' has 2,000 missing"):
        model.predict(X.assign(test=np.nan))


@pytest.mark.parametrize("hidden", [[], [5, 4]])
def test_the_gradient_through_network_and_adversary(hidden, check_gradient):
    rng = np.random.default_rng(0)
    X, network = rng.normal(size=(40, 3)), MLP([3, *hidden, 1], rng)
    rows = rng.integers(3, size=40), rng.integers(2, size=40), rng.random(40)
    adversary, logits = rng.normal(size=(2, 3, 2)), rng.normal(size=40) / 10

    def through_network(weights):
        network.weights = weights
        outputs = network.forward(X)
        value, _, d_logits = adversary_loss(adversary, outputs[-1][:, 0], *rows)
        return value, network.backward(outputs, d_logits)

    network.weights[-1] -= network.forward(X)[-1].mean()  # Where the adversary sees a slope.
    check_gradient(through_network, network.weights.copy())
    check_gradient(lambda point: adversary_loss(point, logits, *rows)[:2], adversary)


def test_the_adversarys_weight_is_ramped_up(people):
    model = AdversarialDebiasing(strength=4, n_steps=100, ramp=0.4, sensitive="group")
    weights = model.fit(people.X, people.y).history_["weight"]
    np.testing.assert_allclose(weights, np.minimum(np.arange(100) / 10, 4))


@pytest.mark.parametrize(
    ("constraint", "measure"),
    [
        ("equalized_odds", metrics.equalized_odds_difference),
        ("equal_opportunity", metrics.equal_opportunity_difference),
    ],
)
@pytest.mark.parametrize(
    "kind", [partial(AdversarialDebiasing, n_steps=600), partial(Reductions, LogisticRegression())]
)
def test_error_rates_are_equalised_without_forcing_parity(
    kind, constraint, measure, people, strangers
):
    model = kind(constraint, sensitive="group").fit(people.X, people.y)
    given = {"y_true": strangers.y, "sensitive_features": strangers.s}
    decisions = model.predict(strangers.X)
    assert (
        measure(y_pred=decisions, **given)
        < 0.07
        < 0.15
        < measure(y_pred=strangers.chance > 0.5, **given)
    )
    assert metrics.demographic_parity_difference(y_pred=decisions, **given) > 0.12


def test_conditional_parity_keeps_the_gap_that_the_control_explains(people, strangers):
    def banded(data):
        return data.X.assign(band=data.X["test"] > 0.7)

    model = AdversarialDebiasing(
        "conditional_demographic_parity", control="band", n_steps=600, sensitive="group"
    )
    decisions = model.fit(banded(people), people.y).predict(banded(strangers))
    given = {"y_true": None, "sensitive_features": strangers.s}
    within = partial(
        metrics.conditional_demographic_parity_difference,
        control_features=banded(strangers)["band"],
        **given,
    )
    assert within(y_pred=decisions) < 0.06 < 0.15 < within(y_pred=strangers.chance > 0.5)
    assert metrics.demographic_parity_difference(y_pred=decisions, **given) > 0.15


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constraint": "conditional_demographic_parity"}, "control_features="),
        ({"constraint": "conditional_demographic_parity", "control": "test"}, "pandas.cut"),
        ({"constraint": "conditional_parity"}, "Did you mean 'conditional_demographic_parity'"),
        ({"control": "test"}, "need constraint="),
    ],
)
def test_control_features_are_checked(settings, message, people):
    with pytest.raises(ValueError, match=message):
        AdversarialDebiasing(sensitive="group", **settings).fit(people.X, people.y)


def test_reductions_is_fairlearns_game_with_the_tolerance_as_a_gap(people):
    model = Reductions(LogisticRegression(), tolerance=0.1, sensitive="group").fit(
        people.X, people.y
    )
    chances = model.predict_proba(people.X)[:, 1]
    assert np.ptp(pd.Series(chances, people.s).groupby(level=0).mean()) == pytest.approx(0.1)
    assert model.gap_ == pytest.approx(0.1)
    bound = DemographicParity(difference_bound=0.1 * people.s.value_counts(normalize=True).max())
    theirs = ExponentiatedGradient(LogisticRegression(), bound)
    theirs.fit(people.X, people.y, sensitive_features=people.s)
    np.testing.assert_allclose(chances, theirs._pmf_predict(people.X)[:, 1], atol=1e-8)


def test_reductions_that_miss_their_tolerance_say_so(people):
    with pytest.raises(ValueError, match="smallest gap reached"):
        Reductions(LogisticRegression(), max_iter=1, sensitive="group").fit(people.X, people.y)
