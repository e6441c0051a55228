from itertools import product

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp, norm
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from fairtwin.mitigation import CalibratedOdds, GroupThresholds, RejectOption, ScoreRepair
from fairtwin.replication import published_pipeline, published_study

EVENTS = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "equalized_odds": [(0,), (1,)],
}


def gap(constraint, decisions, y, s):
    return max(
        np.ptp([decisions[(s == group) & np.isin(y, event)].mean() for group in np.unique(s)])
        for event in EVENTS[constraint]
    )


@st.composite
def small_problems(draw):
    """Two or three groups with both outcomes, and scores with many ties."""
    rows = [
        (group, outcome, score / 8)
        for group in range(draw(st.integers(2, 3)))
        for outcome in (0, 1)
        for score in draw(st.lists(st.integers(1, 7), min_size=1, max_size=4))
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


@pytest.mark.filterwarnings("ignore:The fitted rule gives")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(small_problems(), st.sampled_from(list(EVENTS)), st.sampled_from([0, 0.1, 0.25, 1 / 3, 1]))
def test_no_thresholds_within_the_tolerance_are_more_accurate(problem, constraint, tolerance):
    s, y, scores = problem
    options = [[0, *np.unique(scores[s == group])] for group in np.unique(s)]
    rules = (scores > np.array(thresholds)[s] for thresholds in product(*options))
    best = max((d == y).mean() for d in rules if gap(constraint, d, y, s) <= tolerance + 1e-12)

    model = GroupThresholds("precomputed", constraint, tolerance).fit(
        scores, y, sensitive_features=s
    )
    decisions = model.predict(scores, sensitive_features=s)
    assert (decisions == y).mean() == pytest.approx(best)
    assert model.gap_ == pytest.approx(gap(constraint, decisions, y, s))
    assert model.gap_ <= tolerance + 1e-12

    model.set_params(randomized=True).fit(scores, y, sensitive_features=s)
    chances = model.predict_proba(scores, sensitive_features=s)[:, 1]
    assert gap(constraint, chances, y, s) <= tolerance + 1e-9
    assert 1 - abs(chances - y).mean() >= best - 1e-9


@pytest.mark.parametrize("constraint", EVENTS)
@pytest.mark.parametrize("tolerance", [0.0005, 0.002, 0.05])
def test_the_search_equals_trying_every_pair_of_thresholds(constraint, tolerance, people):
    scores, y, s = people.chance.to_numpy(), people.y.to_numpy(), people.s.to_numpy()
    correct, rates = [], []
    for group in "ab":
        own, truth = scores[s == group], y[s == group]
        decisions = own > np.append(own, 0)[:, None]
        correct.append((decisions == truth).sum(axis=1))
        rates.append(
            [decisions[:, np.isin(truth, event)].mean(axis=1) for event in EVENTS[constraint]]
        )
    gaps = np.max([abs(a[:, None] - b) for a, b in zip(*rates, strict=True)], axis=0)
    best = np.add.outer(*correct)[gaps <= tolerance + 1e-13].max()
    model = GroupThresholds("precomputed", constraint, tolerance).fit(
        scores, y, sensitive_features=s
    )
    assert (model.predict(scores, sensitive_features=s) == y).sum() == best


@pytest.mark.parametrize(
    "constraint", ["demographic_parity", "equal_opportunity", "equalized_odds"]
)
def test_the_exact_randomised_rule_matches_fairlearn(constraint, people):
    base = LogisticRegression().fit(people.X, people.y)
    given = {"X": people.X, "sensitive_features": people.s}
    spelt = constraint.replace("equal_opportunity", "true_positive_rate_parity")
    theirs = ThresholdOptimizer(estimator=base, constraints=spelt, prefit=True)
    ours = GroupThresholds(FrozenEstimator(base), constraint, 0, randomized=True)
    their_chances = theirs.fit(y=people.y, **given)._pmf_predict(**given)[:, 1]
    our_chances = ours.fit(y=people.y, **given).predict_proba(**given)[:, 1]
    saved = abs(their_chances - people.y).mean() - abs(our_chances - people.y).mean()
    assert -1e-9 <= saved < 1e-3  # fairlearn searches a grid, so it can only do slightly worse.
    assert ours.gap_ < 1e-9


def test_draws_follow_the_decision_probabilities_even_among_equal_scores():
    s = pd.Series(np.repeat(["a", "b"], 10_000))
    y = pd.Series(np.r_[np.arange(10_000) < 3000, np.arange(10_000) < 8000])
    model = GroupThresholds("precomputed", tolerance=0.2, randomized=True)
    model.fit(y * 1.0, y, sensitive_features=s)
    rates = pd.Series(model.predict(y * 1.0, sensitive_features=s)).groupby(s).mean()
    assert rates["b"] - rates["a"] == pytest.approx(0.2, abs=0.015)
    other = model.predict(y * 1.0, sensitive_features=s)
    assert (model.set_params(random_state=1).predict(y * 1.0, sensitive_features=s) != other).any()


def test_tolerance_zero_on_six_rows_is_met_and_a_constant_rule_is_announced():
    scores, y = np.array([0.9, 0.6, 0.2, 0.8, 0.4, 0.1]), np.array([1, 1, 0, 1, 0, 0])
    s = np.array(list("aaabbb"))
    for estimator, X in [("precomputed", scores), (LogisticRegression(), scores[:, None])]:
        model = GroupThresholds(estimator, tolerance=0).fit(X, y, sensitive_features=s)
        assert gap("demographic_parity", model.predict(X, sensitive_features=s), y, s) == 0
    with pytest.warns(UserWarning, match="same decision.*randomized=True"):
        GroupThresholds("precomputed", tolerance=0).fit(scores[1:], y[1:], sensitive_features=s[1:])


def test_scores_one_float_apart_are_told_apart():
    scores, y, s = [0.3, np.nextafter(0.3, 1)] * 2, [0, 1] * 2, list("aabb")
    model = GroupThresholds("precomputed").fit(scores, y, sensitive_features=s)
    assert model.predict(scores, sensitive_features=s).tolist() == y


@pytest.mark.parametrize("method", [GroupThresholds, RejectOption])
def test_an_undefined_rate_and_a_misspelt_constraint_are_named(method):
    rows = {"X": [0.9, 0.1, 0.2, 0.3], "y": [1, 0, 0, 0], "sensitive_features": list("aabb")}
    with pytest.raises(ValueError, match="group 'b' has no row with the outcome 1"):
        method("precomputed", "equal_opportunity").fit(**rows)
    with pytest.raises(ValueError, match="Did you mean 'demographic_parity'"):
        method("precomputed", "demographic parity").fit(**rows)


@pytest.mark.parametrize("method", [GroupThresholds, RejectOption])
def test_each_objective_wins_on_its_own_measure(method, people):
    y = people.y * (people.X.index % 2)
    given = {"X": people.chance / 2, "sensitive_features": people.s}
    plain, balanced = (
        method("precomputed", objective=objective).fit(y=y, **given).predict(**given)
        for objective in ("accuracy", "balanced_accuracy")
    )
    assert (plain == y).mean() > (balanced == y).mean()
    assert balanced_accuracy_score(y, balanced) > balanced_accuracy_score(y, plain)


def test_adult_accuracy_with_a_boosted_model():
    study = published_study("adult")
    base = published_pipeline(HistGradientBoostingClassifier(random_state=0)).fit(
        study.train.X, study.train.y
    )
    rows = study.validation
    for constraint, tolerance, accuracy in [
        ("demographic_parity", 0.02, 0.845),
        ("equalized_odds", 0.03, 0.863),
    ]:
        model = GroupThresholds(FrozenEstimator(base), constraint, tolerance)
        model.fit(rows.X, rows.y, sensitive_features=rows.groups)
        found = study.test.measure(
            model.predict(study.test.X, sensitive_features=study.test.groups)
        )
        assert found["accuracy"] >= accuracy
        assert found[constraint] < 2 * tolerance


@pytest.mark.parametrize("constraint", EVENTS)
def test_reject_option_changes_only_close_calls_and_only_one_way(constraint, people):
    scores, y, s = people.chance.to_numpy(), people.y.to_numpy(), people.s.to_numpy()
    model = RejectOption("precomputed", constraint, 0.05, threshold=0.5)
    decisions = model.fit(scores, y, sensitive_features=s).predict(scores, sensitive_features=s)
    close = abs(scores - 0.5) < model.margin_
    assert close.any()
    np.testing.assert_array_equal(decisions, np.where(close, s == "a", scores > 0.5))
    assert model.gap_ == pytest.approx(gap(constraint, decisions, y, s))
    assert model.gap_ <= 0.05

    def accuracy(rule):
        return rule.fit(scores, y, sensitive_features=s).score(scores, y, sensitive_features=s)

    free, best = (
        accuracy(kind("precomputed", constraint, 0.05)) for kind in (RejectOption, GroupThresholds)
    )
    assert accuracy(model) <= free <= best < free + 0.005


def test_reject_option_gives_the_smallest_reachable_gap():
    scores, y = [0.9, 0.6, 0.3, 0.8, 0.4, 0.1], [1, 1, 0, 1, 0, 0]
    with pytest.raises(ValueError, match=r"smallest reachable gap is 0\.1667"):
        RejectOption("precomputed", tolerance=0, threshold=0.5).fit(
            scores[1:], y[1:], sensitive_features=list("aabbb")
        )


@pytest.mark.parametrize("groups", ["ab", "abc"])
@pytest.mark.parametrize(("costs", "tolerance"), [((1, 2), 0), ((1, 3), 0), ((0, 1), 0.1)])
def test_withholding_equalises_the_cost_and_keeps_calibration(
    groups, costs, tolerance, make_people
):
    data = make_people(100_000, groups)
    model = CalibratedOdds(
        "precomputed",
        false_positive_cost=costs[0],
        false_negative_cost=costs[1],
        tolerance=tolerance,
    ).fit(data.chance, data.y, sensitive_features=data.s)
    after = pd.Series(
        model.predict_proba(data.chance, sensitive_features=data.s)[:, 1], data.y.index
    )
    cost = abs(after - data.y).groupby([data.s, data.y]).mean().unstack() @ costs / sum(costs)
    assert np.ptp(model.costs_) > tolerance + 0.03
    assert np.ptp(cost) == pytest.approx(tolerance, abs=0.005)
    assert model.gap_ == pytest.approx(tolerance)
    assert model.withheld_["a"] == 0
    errors = (after - data.y).groupby([data.s, (after * 4).astype(int)])
    assert (errors.mean().abs() < 4 * errors.sem()).all()


def test_withholding_that_cannot_suffice_gives_the_smallest_reachable_gap():
    # Group a costs 0.7. Even with every score withheld, group b costs one less its base rate, 0.5.
    rows = {
        "X": [0.1, 0.1, 0.1, 0.3, 0.1, 0.9],
        "y": [0, 0, 0, 1, 0, 1],
        "sensitive_features": list("aaaabb"),
    }
    with pytest.raises(ValueError, match=r"group 'b'.*smallest reachable gap is 0\.2\b"):
        CalibratedOdds("precomputed").fit(**rows)
    assert CalibratedOdds("precomputed", tolerance=0.2).fit(**rows).withheld_["b"] == pytest.approx(
        1
    )
    with pytest.raises(ValueError, match="Both costs are 0"):
        CalibratedOdds("precomputed", false_negative_cost=0).fit(**rows)


@pytest.mark.parametrize(("target", "centre"), [("barycenter", 0.55), ("median", 0.5)])
def test_score_repair_finds_the_gaussian_barycentre(target, centre):
    z = [norm.ppf((np.arange(n) + 0.5) / n) for n in (1000, 3000)]
    scores, s = np.r_[0.4 + 0.05 * z[0], 0.6 + 0.05 * z[1]], np.repeat([0, 1], [1000, 3000])
    model = ScoreRepair("precomputed", target=target).fit(
        scores, scores > 0.5, sensitive_features=s
    )
    repaired = model.predict_proba([0.45, 0.65], sensitive_features=[0, 1])[:, 1]
    np.testing.assert_allclose(repaired, centre + 0.05, atol=1e-4)


def test_score_repair_equalises_tied_scores(strangers):
    scores, s = strangers.chance.round(1), strangers.s
    model = ScoreRepair("precomputed").fit(scores, strangers.y, sensitive_features=s)
    after = model.predict_proba(scores, sensitive_features=s)[:, 1]
    assert ks_2samp(after[s == "a"], after[s == "b"]).statistic < 0.02
