"""Intervals match closed forms, and hold the truth as often as they say."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as skm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from fairtwin.metrics import MetricFrame, UndefinedMetricWarning, mean_prediction, selection_rate

pytestmark = pytest.mark.filterwarnings("error")


def selected(hits, sizes, **options):
    counts = pd.DataFrame({"tn": np.subtract(sizes, hits), "fp": 0, "fn": 0, "tp": hits})
    return MetricFrame.from_counts(counts, metrics=selection_rate, **options)


def limits(frame, *arguments, **options):
    return frame.intervals(*arguments, **options)[["low", "high"]].to_numpy().squeeze()


def one_group(metric, y_true, y_pred, **options):
    groups = np.zeros(len(y_pred))
    return MetricFrame(
        metrics=metric, y_true=y_true, y_pred=y_pred, sensitive_features=groups, **options
    )


@settings(max_examples=30)
@given(st.integers(0, 40), st.integers(1, 40), st.sampled_from([0.8, 0.95, 0.99]))
def test_proportions_have_the_exact_interval(hits, misses, confidence):
    expected = binomtest(hits, hits + misses).proportion_ci(confidence)
    found = limits(selected([hits], [hits + misses]), confidence=confidence)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("metric", "weights"),
    [(selection_rate, None), (selection_rate, [7] * 5), (lambda y, d: d.mean(), None)],
)
def test_none_of_five_reaches_about_a_half(metric, weights):
    frame = one_group(
        metric,
        [0] * 5,
        [0] * 5,
        sample_params={"sample_weight": weights},
        n_resamples=1000,
        ci_quantiles=[0.025, 0.975],
    )
    low, high = frame.by_group_ci
    assert low.item() == 0 and 0.4 <= high.item() <= 0.6
    assert 0.4 <= frame.overall_ci[1] <= 0.6


@pytest.mark.parametrize(("tp", "wrong"), [(0, 4), (3, 0), (20, 11)])
def test_resampled_f1_matches_its_closed_form(tp, wrong):
    # F1 = 2J / (1 + J), and the Jaccard score J is a proportion.
    frame = one_group(skm.f1_score, [1] * (tp + wrong), [1] * tp + [0] * wrong, n_resamples=40_000)
    jaccard = np.array(binomtest(tp, tp + wrong).proportion_ci())
    np.testing.assert_allclose(limits(frame), 2 * jaccard / (1 + jaccard), atol=0.01)


def test_two_large_groups_match_the_normal_interval():
    frame = selected([3000, 8000], [10_000, 20_000], n_resamples=20_000)
    margin = 1.96 * np.sqrt(0.3 * 0.7 / 10_000 + 0.4 * 0.6 / 20_000)
    np.testing.assert_allclose(
        limits(frame, "difference"), 0.1 + np.array([-1, 1]) * margin, atol=2e-3
    )
    margin = 1.96 * np.sqrt(0.7 / 3000 + 0.6 / 8000)
    np.testing.assert_allclose(limits(frame, "ratio"), 0.75 * np.exp([-margin, margin]), atol=5e-3)


def test_resampled_rows_match_the_normal_interval():
    scores = np.random.default_rng(0).normal(size=2000)
    frame = one_group(lambda y, s: s.mean(), None, scores, n_resamples=1000)
    margin = 1.96 * scores.std() / np.sqrt(2000)
    np.testing.assert_allclose(limits(frame) - scores.mean(), [-margin, margin], rtol=0.15)


@pytest.mark.parametrize(
    ("sizes", "rates"),
    [
        ([400, 400], [0.3, 0.4]),
        ([5, 500], [0.1, 0.3]),
        ([300] * 12, [0.3] * 12),
        ([8, 30, 300, 3000] * 2, np.linspace(0.05, 0.4, 8)),
    ],
)
def test_summaries_cover_the_truth(sizes, rates):
    rng, rates = np.random.default_rng(0), np.array(rates)
    overall = np.average(rates, weights=sizes)
    truths = [
        rates.min(),
        rates.max(),
        np.ptp(rates),
        np.abs(rates - overall).max(),
        rates.min() / rates.max(),
        np.minimum(rates / overall, overall / rates).min(),
    ]
    covered = []
    for seed in range(100):
        frame = selected(rng.binomial(sizes, rates), sizes, n_resamples=500, random_state=seed)
        low, high = np.transpose(
            [
                frame.group_min_ci(),
                frame.group_max_ci(),
                frame.difference_ci(),
                frame.difference_ci("to_overall"),
                frame.ratio_ci(),
                frame.ratio_ci("to_overall"),
            ]
        )
        covered.append((low - 1e-9 <= truths) & (truths <= high + 1e-9))
    assert np.mean(covered, axis=0).min() >= 0.89  # Three standard errors below 95%.


def test_weighted_intervals_cover_the_truth_and_are_wider():
    rng, covered, widths = np.random.default_rng(0), [], []
    for seed in range(100):
        decisions = rng.random(200) < 0.2
        weights = {"sample_weight": rng.exponential(size=200) * np.where(decisions, 4, 1)}
        frame = one_group(
            selection_rate,
            None,
            decisions,
            sample_params=weights,
            n_resamples=500,
            random_state=seed,
        )
        low, high = frame.overall_ci
        covered.append(low <= 0.5 <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.89
    assert np.ptp(limits(selected([100], [200]))) < np.mean(widths) < 0.35


def test_a_tiny_group_neither_makes_nor_hides_a_gap():
    assert limits(selected([0, 300], [3, 1000]), "difference")[0] == 0
    assert limits(selected([0, 300, 500], [3, 1000, 1000]), "difference")[0] > 0.1


def test_groups_with_no_selection_leave_the_ratio_open():
    assert limits(selected([0, 0, 1], [10, 10, 10]), "ratio").tolist() == [0, 1]


def test_settings_of_the_resampling():
    def gap(**options):
        return limits(selected([30, 60], [100, 100], **options), "difference").tolist()

    assert gap() == gap() != gap(random_state=1)
    assert gap(n_resamples=50) != gap()
    assert gap(ci_quantiles=[0.25, 0.75])[0] > gap()[0]
    assert gap(random_state=np.random.RandomState(0)) == gap(random_state=np.random.RandomState(0))
    frame = selected([30, 60], [100, 100], random_state=None, ci_quantiles=[0.1, 0.5])
    assert frame.difference_ci() == frame.difference_ci()
    assert frame.difference_ci()[1] == frame.difference()


def test_resamples_on_which_a_function_fails():
    scores = [0.2, 0.6, 0.4, 0.9]
    for metric in (skm.roc_auc_score, partial(skm.log_loss)):
        low, high = limits(one_group(metric, [0, 0, 1, 1], scores, n_resamples=30))
        assert low < metric([0, 0, 1, 1], scores) < high


def test_a_function_of_rows_needs_n_resamples():
    frame = MetricFrame(
        metrics={"mean": mean_prediction, "rate": selection_rate},
        y_true=None,
        y_pred=[0, 1],
        sensitive_features=["a", "b"],
    )
    for result in ("by_group", "difference", "group_min"):
        with pytest.warns(UndefinedMetricWarning, match=r"'mean' are NaN.*n_resamples"):
            table = frame.intervals(result)[["low", "high"]]
        assert table.loc[["mean"]].isna().all(axis=None)
        assert table.loc[["rate"]].notna().all(axis=None)
