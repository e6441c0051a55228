"""On valid input, every result equals fairlearn's."""

from functools import partial

import fairlearn.metrics as theirs
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as skm
from hypothesis import given, settings
from hypothesis import strategies as st

import fairtwin.metrics as ours

RATES = [
    "selection_rate",
    "true_positive_rate",
    "false_positive_rate",
    "true_negative_rate",
    "false_negative_rate",
    "mean_prediction",
]
GAPS = [
    f"{criterion}_{kind}"
    for criterion in ("demographic_parity", "equal_opportunity", "equalized_odds")
    for kind in ("difference", "ratio")
]
SCORES = {
    "accuracy": skm.accuracy_score,
    "loss": skm.zero_one_loss,
    "precision": skm.precision_score,
    "recall": skm.recall_score,
    "jaccard": skm.jaccard_score,
    "f1": skm.f1_score,
    "fbeta": partial(skm.fbeta_score, beta=0.6),
    "balanced": skm.balanced_accuracy_score,
    "macro": partial(skm.f1_score, average="macro"),
}
METHODS = ["between_groups", "to_overall"]


@st.composite
def samples(draw, most_controls=0):
    """Rows in which each cell is either empty or holds all four outcomes."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pools = {"race": ["w", "b", "o"], "age": [30, 4], "band": ["y", "x"], "big": [True, False]}
    sensitive = ["race", "age"][: draw(st.integers(1, 2))]
    controls = ["band", "big"][: draw(st.integers(0, most_controls))]
    names = sensitive + controls
    cells = pd.MultiIndex.from_product([pools[name] for name in names], names=names)
    cells = cells.to_frame(index=False)
    cells = cells[(cells["race"] != "o") | (rng.random(len(cells)) < 0.6)]
    outcomes = pd.DataFrame({"y": [0, 0, 1, 1], "d": [0, 1, 0, 1]})
    rows = cells.merge(outcomes, how="cross")
    rows = rows.loc[rng.permutation(rows.index.repeat(rng.integers(1, 6, len(rows))))]
    rows = rows.reset_index(drop=True)
    return {
        "y_true": rows["y"],
        "y_pred": rows["d"],
        "sensitive_features": rows[sensitive],
        "control_features": rows[controls] if controls else None,
    }, (rng.uniform(0.1, 3, len(rows)) if draw(st.booleans()) else None)


def assert_same(result, expected):
    options = {"rtol": 0, "atol": 1e-12, "check_dtype": False}
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(result, expected, **options)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(result, expected, **options)
    else:
        assert result == pytest.approx(expected, rel=0, abs=1e-12)


def assert_same_frames(frame, expected):
    for name in ("overall", "by_group"):
        assert_same(getattr(frame, name), getattr(expected, name))
    for name in ("group_min", "group_max"):
        assert_same(getattr(frame, name)(), getattr(expected, name)())
    for method in METHODS:
        assert_same(frame.difference(method=method), expected.difference(method=method))
        assert_same(frame.ratio(method=method), expected.ratio(method=method))
    assert frame.sensitive_levels == expected.sensitive_levels
    assert frame.control_levels == expected.control_levels


@settings(max_examples=8)
@given(samples(most_controls=2))
def test_dictionary_of_metrics(sample):
    data, weights = sample

    def build(library):
        metrics = {name: getattr(library, name) for name in RATES} | SCORES
        params = {name: {"sample_weight": weights} for name in metrics}
        metrics["count"] = library.count
        return library.MetricFrame(metrics=metrics, sample_params=params, **data)

    assert_same_frames(build(ours), build(theirs))


@settings(max_examples=25)
@given(samples(most_controls=2), st.sampled_from([*RATES, "count"]))
def test_one_metric(sample, name):
    data, weights = sample
    params = None if name == "count" else {"sample_weight": weights}
    frame, expected = (
        library.MetricFrame(metrics=getattr(library, name), sample_params=params, **data)
        for library in (ours, theirs)
    )
    assert_same_frames(frame, expected)


@pytest.mark.parametrize("name", GAPS)
@settings(max_examples=8)
@given(samples(), st.sampled_from(METHODS), st.sampled_from(["worst_case", "mean"]))
def test_gaps(name, sample, method, agg):
    data, weights = sample
    data = {key: value for key, value in data.items() if value is not None}
    options = {"method": method, "sample_weight": weights} | (
        {"agg": agg} if "odds" in name else {}
    )
    assert_same(getattr(ours, name)(**data, **options), getattr(theirs, name)(**data, **options))


@pytest.mark.parametrize("name", RATES[:-1])
@settings(max_examples=10)
@given(samples(), st.sampled_from([(0, 1), (-1, 1), (1, 0), ("no", "yes"), (2, 4)]))
def test_rates_with_any_two_labels(name, sample, labels):
    data, weights = sample
    y_true, y_pred = (np.array(labels)[data[key]] for key in ("y_true", "y_pred"))
    options = {"sample_weight": weights} | ({} if labels[1] == 1 else {"pos_label": labels[1]})
    assert_same(*(getattr(lib, name)(y_true, y_pred, **options) for lib in (ours, theirs)))


def test_unnamed_features_get_the_same_names():
    data = {
        "metrics": theirs.selection_rate,
        "y_true": [0, 1, 1, 0],
        "y_pred": [1, 1, 0, 1],
        "sensitive_features": np.array([["a", "x"], ["b", "x"], ["a", "y"], ["b", "y"]]),
        "control_features": ["k"] * 4,
    }
    assert_same_frames(ours.MetricFrame(**data), theirs.MetricFrame(**data))


def test_lists_of_limits_have_the_same_shape_and_agree_on_large_groups():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=3000)
    data = {
        "metrics": {"rate": theirs.selection_rate},
        "y_true": group,
        "y_pred": rng.random(3000) < 0.3 + 0.3 * group,
        "sensitive_features": group,
        "ci_quantiles": [0.1, 0.5, 0.9],
        "random_state": 0,
    }
    frame = ours.MetricFrame(**data, n_resamples=60)
    expected = theirs.MetricFrame(**data, n_boot=60)
    for name in ("overall", "by_group", "group_min", "group_max", "difference", "ratio"):
        found, wanted = (getattr(each, f"{name}_ci") for each in (frame, expected))
        found, wanted = (found(), wanted()) if callable(found) else (found, wanted)
        for limit, reference in zip(found, wanted, strict=True):
            assert limit.index.tolist() == reference.index.tolist()
            np.testing.assert_allclose(limit, reference, atol=0.02)


@pytest.mark.parametrize("labels", [[0, 1, 2], ["a", "b", "c"], ["no", "yes"]])
@pytest.mark.parametrize("name", ["balanced_accuracy_score", "matthews_corrcoef"])
def test_metrics_of_any_number_of_classes(name, labels):
    y_true, y_pred, groups = np.random.default_rng(0).choice(labels, (3, 300))
    given = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": groups}
    frames = (each.MetricFrame(metrics=getattr(skm, name), **given) for each in (ours, theirs))
    np.testing.assert_allclose(*(frame.by_group for frame in frames))
