"""Intervals of group metrics for rows that come in clusters."""

import numpy as np
import pytest

from fairtwin.metrics import MetricFrame, UndefinedMetricWarning, selection_rate


def mean(y_true, y_pred):
    return y_pred.mean()


def rate(y_true, y_pred, sample_weight):
    return np.average(y_pred, weights=sample_weight)


def frame(metric, decisions, groups, **options):
    return MetricFrame(
        metrics=metric, y_true=None, y_pred=decisions, sensitive_features=groups, **options
    )


def widths(found, of="by_group"):
    table = found.intervals(of)
    return (table["high"] - table["low"]).to_numpy()


@pytest.mark.parametrize("metric", [selection_rate, mean])
@pytest.mark.parametrize("people", [200, 6000])
def test_copies_of_a_person_add_nothing(metric, people):
    decisions, person = 1 * (np.random.default_rng(0).random(people) < 0.4), np.arange(people)
    once = frame(selection_rate, decisions, person % 2)
    person = person.repeat(4)
    often = frame(metric, decisions[person], person % 2, clusters=person, n_resamples=600)
    np.testing.assert_allclose(widths(often), widths(once), rtol=0.16)
    assert metric is mean or often.intervals()["n"].sum() == pytest.approx(people, rel=0.1)


def test_needless_clusters_cost_little():
    decisions, rows = 1 * (np.random.default_rng(0).random(4000) < 0.4), np.arange(4000)
    plain, grouped = (
        frame(selection_rate, decisions, rows % 2, clusters=c) for c in (None, rows // 40)
    )
    np.testing.assert_allclose(widths(grouped), widths(plain), rtol=0.2)


def test_chance_between_repeated_people_is_seldom_a_finding():
    person, alarms = np.arange(100).repeat(8), np.zeros(2)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        decisions = 1 * (rng.normal(size=100)[person] + 0.3 * rng.normal(size=800) > 0)
        for at, clusters in enumerate([None, person]):
            found = frame(selection_rate, decisions, person % 2, clusters=clusters, n_resamples=400)
            alarms[at] += found.intervals("difference")["low"].item() > 0
    assert alarms[0] > 15 and alarms[1] <= 5


@pytest.mark.parametrize("metric", [selection_rate, mean])
def test_a_gap_within_clusters_is_sharper_than_either_rate(metric):
    rng, firm = np.random.default_rng(0), np.arange(40).repeat(100)
    groups = np.arange(4000) % 2
    decisions = 1 * (2 * rng.normal(size=40)[firm] + 0.6 * groups + rng.normal(size=4000) > 0)
    found = frame(metric, decisions, groups, clusters=firm, n_resamples=400)
    assert found.intervals("difference")["low"].item() > 0
    assert widths(found, "difference").item() < widths(found).min()


def test_few_clusters_give_no_limits_and_say_so():
    groups = np.repeat(["a", "b"], 100)
    found = frame(selection_rate, np.arange(200) % 2, groups, clusters=np.r_[0:100, [100] * 100])
    with pytest.warns(UndefinedMetricWarning, match="rest on 'b'"):
        assert found.intervals()["low"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="one entry for each row"):
        frame(selection_rate, np.arange(200) % 2, groups, clusters=[1])


@pytest.mark.parametrize("called", [False, True])
def test_clusters_without_weight_do_not_narrow_an_interval(called):
    person = np.arange(400).repeat(5)
    decisions, weights = person % 4 < 2, np.where(person < 16, 1, 1e-9)
    found = [
        frame(
            rate if called else selection_rate,
            decisions[rows],
            person[rows] % 2,
            clusters=person[rows],
            sample_params={"sample_weight": weights[rows]},
            n_resamples=1000,
        ).intervals(confidence=0.5)
        for rows in (slice(None), slice(80))
    ]
    everyone, heavy = ((each["high"] - each["low"]).mean() for each in found)
    assert everyone == pytest.approx(heavy, rel=0.1)


def test_a_weighted_function_gets_the_limits_of_the_weighted_rate():
    weights, groups = np.where(np.arange(200) < 100, 0.01, 1.0), np.arange(200) % 2
    options = {"sample_params": {"sample_weight": weights}, "n_resamples": 2000}
    called, counted = (frame(m, np.zeros(200), groups, **options) for m in (rate, selection_rate))
    np.testing.assert_allclose(widths(called), widths(counted), rtol=0.25)
