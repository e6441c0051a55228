import pickle

import numpy as np
import pandas as pd
import pytest

from fairtwin import metrics
from fairtwin.metrics import UndefinedMetricWarning, conditional_demographic_parity_difference

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "gap",
    [
        metrics.equal_opportunity_difference,
        metrics.equal_opportunity_ratio,
        metrics.equalized_odds_difference,
        lambda *rows, **groups: metrics.equalized_odds_difference(*rows, **groups, agg="mean"),
    ],
)
def test_a_gap_over_an_undefined_rate_is_nan(gap):
    with pytest.warns(UndefinedMetricWarning, match="true_positive_rate .* 'b'") as caught:
        assert np.isnan(gap([1, 0, 0, 0], [1, 0, 0, 0], sensitive_features=list("aabb")))
    assert len(caught) == 1


def test_an_undefined_rate_alone():
    with pytest.warns(UndefinedMetricWarning, match=r"TP \+ FN is zero"):
        assert np.isnan(metrics.true_positive_rate([0, 0], [0, 1]))


def test_conditional_parity_is_the_unweighted_mean_over_strata():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "group": rng.choice(list("abc"), 500),
            "hours": pd.cut(rng.normal(40, 9, 500), [0, 30, 40, 50, 99, 200]),
            "d": rng.integers(2, size=500),
            "w": rng.random(500),
        }
    )
    sums = rows.assign(wd=rows["w"] * rows["d"]).groupby(["hours", "group"], observed=True).sum()
    expected = (sums["wd"] / sums["w"]).groupby("hours", observed=True).agg(np.ptp).mean()
    found = conditional_demographic_parity_difference(
        None,
        rows["d"],
        sensitive_features=rows["group"],
        control_features=rows["hours"],
        sample_weight=rows["w"],
    )
    assert found == pytest.approx(expected, abs=1e-12)


def test_conditional_parity_skips_empty_strata_but_not_lopsided_ones():
    def gap(groups, **options):
        controls = {"x": [0, 0, 1, 1], "y": [0, 0, 1, 1]}
        return conditional_demographic_parity_difference(
            None, [1, 0, 1, 1], sensitive_features=groups, control_features=controls, **options
        )

    assert gap(list("abab")) == 0.5
    assert gap(list("abab"), method="to_overall") == 0.25
    with pytest.warns(UndefinedMetricWarning, match=r"\(1, 1, 'a'\)"):
        assert np.isnan(gap(list("abaa")))
    with pytest.warns(UndefinedMetricWarning, match=r"\(1, 1, 'a'\)"):
        assert np.isnan(gap(list("abab"), sample_weight=[1, 1, 0, 0]))


def test_bad_aggregation():
    with pytest.raises(ValueError, match="agg cannot be 'max'"):
        metrics.equalized_odds_difference(
            [0, 1] * 2, [0, 1] * 2, sensitive_features=list("aabb"), agg="max"
        )


@pytest.mark.parametrize("name", metrics.__all__)
def test_a_public_name_can_be_pickled_as_a_saved_search_needs(name):
    function = getattr(metrics, name)
    assert function.__name__ == name and pickle.loads(pickle.dumps(function)) is function
