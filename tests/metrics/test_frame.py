import pickle
from functools import partial

import fairlearn.metrics
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as skm

from fairtwin.metrics import (
    MetricFrame,
    UndefinedMetricWarning,
    count,
    false_positive_rate,
    mean_prediction,
    selection_rate,
    true_positive_rate,
)
from fairtwin.metrics.formulas import recognise

pytestmark = pytest.mark.filterwarnings("error")

Y, GROUPS = [1, 0, 0, 0], ["a", "a", "b", "b"]


def build(metrics, y_true=Y, y_pred=Y, groups=GROUPS, **options):
    return MetricFrame(
        metrics=metrics, y_true=y_true, y_pred=y_pred, sensitive_features=groups, **options
    )


@pytest.mark.parametrize(
    "metric",
    [
        true_positive_rate,
        fairlearn.metrics.true_positive_rate,
        skm.recall_score,
        skm.precision_score,
        skm.f1_score,
        skm.balanced_accuracy_score,
        skm.matthews_corrcoef,
        skm.roc_auc_score,
        lambda y, d: true_positive_rate(y, d),
    ],
)
def test_an_undefined_value_is_nan_with_one_warning_and_so_are_its_gaps(metric):
    with pytest.warns(UndefinedMetricWarning, match="undefined for 'b'") as caught:
        frame = build(metric)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(frame.by_group, [1, np.nan])
    gaps = [frame.difference(), frame.ratio(), frame.difference("to_overall")]
    assert np.isnan([*gaps, frame.ratio("to_overall"), frame.group_min(), frame.group_max()]).all()


def test_an_undefined_value_spares_other_metrics():
    with pytest.warns(UndefinedMetricWarning):
        frame = build({"tpr": true_positive_rate, "fpr": false_positive_rate})
    assert frame.difference().isna().tolist() == [True, False]
    assert frame.intervals("difference")["low"].isna().tolist() == [True, False]


@pytest.mark.parametrize("value", [0, 1])
def test_an_explicit_zero_division_is_obeyed_but_says_nothing(value):
    frame = build(partial(skm.precision_score, zero_division=value))
    assert frame.by_group["b"] == value
    assert frame.intervals().iloc[1][["low", "high"]].tolist() == [0, 1]


def test_empty_cells_are_nan_and_passed_over_without_a_warning():
    groups = {"sex": GROUPS, "age": [1, 2, 1, 1]}
    frame = build({"rate": selection_rate, "n": count, "mean": mean_prediction}, groups=groups)
    assert frame.by_group.loc[("b", 2)].isna().all()
    assert frame.sizes.tolist() == [1, 1, 2, 0]
    assert frame.difference().tolist() == [1, 1, 1]


def test_one_group_has_no_gap():
    frame = build(selection_rate, control_features={"band": list("xxxy")})
    with pytest.warns(UndefinedMetricWarning, match=r"no other group .* \('y', 'b'\)"):
        np.testing.assert_array_equal(frame.difference(), [0.5, np.nan])
    assert frame.group_max().tolist() == [0.5, 0]


def test_a_ratio_of_zeros_warns():
    with pytest.warns(UndefinedMetricWarning, match="zero for every group"):
        assert np.isnan(build(selection_rate, y_pred=[0] * 4).ratio())


def test_a_group_with_no_weight_is_undefined():
    for metric in (selection_rate, mean_prediction):
        with pytest.warns(UndefinedMetricWarning, match="'b'") as caught:
            frame = build(metric, sample_params={"sample_weight": [1, 1, 0, 0]})
        assert len(caught) == 1 and np.isnan(frame.difference())


def test_other_functions_run_once_a_cell_on_rows_in_order():
    calls = []

    def spy(y_true, y_pred, tag):
        calls.append(tag.tolist())
        return len(y_true)

    build(spy, groups=list("baba"), sample_params={"tag": list("wxyz")})
    assert calls == [["x", "z"], ["w", "y"], list("wxyz")]


def test_inputs_are_left_untouched():
    def vandal(y_true, y_pred):
        y_pred[:] = 9
        return 0.0

    decisions, groups = np.array(Y), pd.Series([1, 1, 0, 0])
    frame = build(
        {"v": vandal, "rate": selection_rate}, y_pred=decisions, groups=groups, n_resamples=3
    )
    assert decisions.tolist() == Y and groups.tolist() == [1, 1, 0, 0] and groups.name is None
    table = frame.by_group
    table.iloc[:] = 7
    assert frame.by_group["rate"].tolist() == [0, 0.5]


@pytest.mark.parametrize(
    "metric",
    [
        skm.accuracy_score,
        skm.matthews_corrcoef,
        partial(skm.precision_score, pos_label=0, average="binary", zero_division=np.nan),
        partial(partial(skm.fbeta_score, beta=1), beta=2),
        partial(skm.fbeta_score, beta=0),
        partial(skm.recall_score, zero_division="warn"),
    ],
)
def test_counted_metrics_equal_scikit_learn(metric):
    y, d = np.random.default_rng(0).integers(2, size=(2, 60))
    groups = np.arange(60) % 3
    assert recognise(metric) is not None
    expected = [metric(y[groups == g], d[groups == g]) for g in range(3)]
    np.testing.assert_allclose(build(metric, y, d, groups).by_group, expected, atol=1e-12)


def test_lookalikes_and_other_settings_are_called():
    def accuracy_score(y_true, y_pred):
        return 42

    assert build(accuracy_score).overall == 42
    assert build(partial(skm.accuracy_score, normalize=False)).overall == 4
    with pytest.raises(TypeError, match="beta"):
        build(skm.fbeta_score)


def test_accuracy_takes_any_classes_but_not_scores_or_another_coding():
    assert build(skm.accuracy_score, list("xyzz"), list("xyzx")).by_group.tolist() == [1, 0.5]
    with pytest.raises(ValueError, match="threshold"):
        build(skm.accuracy_score, y_pred=[0.9, 0.8, 0.2, 0.1])
    with pytest.raises(ValueError, match="none in common"):
        build(skm.accuracy_score, y_pred=list("1000"))


def test_pos_label_serves_all_counted_metrics_unless_they_bind_their_own():
    metrics = {
        "yes": selection_rate,
        "no": partial(selection_rate, pos_label="n"),
        "precision": skm.precision_score,
    }
    frame = build(metrics, list("ynyn"), list("yyyn"), pos_label="y")
    assert frame.overall.tolist() == [0.75, 0.25, 2 / 3]


def test_pos_label_is_never_dropped_for_a_known_metric_that_is_called():
    metric = partial(skm.precision_score, labels=[0, 1])
    assert build(metric, [0, 1, 0, 1], [0, 0, 0, 1], pos_label=0).overall == pytest.approx(2 / 3)


def test_predictions_with_several_columns():
    scores = np.array([[0.1, 0.9], [0.8, 0.2], [0.5, 0.5], [0.5, 0.5]])
    frame = build(partial(skm.log_loss, labels=[0, 1]), y_pred=scores, n_resamples=5)
    assert frame.by_group["b"] == pytest.approx(np.log(2))
    assert frame.intervals()["high"].notna().all()


def test_results_that_are_not_numbers():
    matrix = partial(skm.confusion_matrix, labels=[0, 1])
    frame = build({"matrix": matrix, "rate": selection_rate})
    assert frame.by_group.loc["b", "matrix"].tolist() == [[2, 0], [0, 0]]
    assert frame.overall["matrix"].tolist() == [[3, 0], [0, 1]]
    assert build(matrix).overall.shape == (2, 2)
    np.testing.assert_array_equal(frame.difference(), [np.nan, 0.5])
    with pytest.raises(ValueError, match="'matrix' does not return one number"):
        frame.group_min()


def test_too_small_follows_the_denominator_and_the_weights():
    y = [1] * 5 + [0] * 35 + [1] * 30 + [0] * 10
    data = {"y_true": y, "y_pred": y, "groups": ["a"] * 40 + ["b"] * 40}
    metrics = {"rate": selection_rate, "tpr": true_positive_rate}
    assert build(metrics, **data).too_small.to_numpy().tolist() == [[False, True], [False, False]]
    assert build(metrics, **data, min_size=41).too_small.all(axis=None)
    weights = {"sample_weight": [0.1] * 79 + [100]}
    assert build(selection_rate, **data, sample_params=weights).too_small.tolist() == [False, True]


def test_a_frame_pickles_without_its_functions():
    frame = build({"mean": lambda y, d: d.mean(), "rate": selection_rate}, n_resamples=20)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(frame)).intervals(), frame.intervals())
    assert "4 rows" in repr(frame)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metrics": {}}, ValueError, "empty"),
        ({"metrics": [count]}, TypeError, "dictionary of functions"),
        ({"n_resamples": 0}, ValueError, "n_resamples"),
        ({"ci_quantiles": [2.5, 97.5]}, ValueError, "ci_quantiles"),
        ({"sample_params": {"rat": {}}}, ValueError, "Did you mean 'rate'"),
        ({"sample_params": {"sample_weight": Y}}, ValueError, "such as {'rate'"),
        ({"groups": {"s": Y}, "control_features": {"s": Y}}, ValueError, "called 's'"),
        ({"metrics": skm.log_loss, "y_pred": [[0.5, np.nan]] * 4}, ValueError, "4 missing"),
        ({"metrics": skm.roc_auc_score, "y_pred": [0.5, None, 0, 1]}, ValueError, "missing"),
    ],
)
def test_bad_settings(options, error, message):
    with pytest.raises(error, match=message):
        build(**{"metrics": {"rate": selection_rate}} | options)


def test_bad_requests():
    frame = build(selection_rate)
    with pytest.raises(ValueError, match="Did you mean 'to_overall'"):
        frame.difference("overall")
    with pytest.raises(ValueError, match="Did you mean 'difference'"):
        frame.intervals("differences")
    with pytest.raises(ValueError, match="confidence"):
        frame.intervals(confidence=95)
