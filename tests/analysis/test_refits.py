"""A fitted method owns its resamples, and its intervals allow for how the rows were sampled."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit
from scipy.stats import norm

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import (
    compare_graphs,
    counterfactual_intervals,
    decompose,
    explain,
    flip_bounds,
    flip_probabilities,
    placebo_flips,
    resampling,
)
from fairtwin.conditionals import Forest
from fairtwin.metrics import UndefinedMetricWarning, counterfactual_metrics, counterfactual_table

GROUPS = {"sensitive": "s", "reference": 1}


def shifted(n=2000, shift=1.0, seed=0):
    rng = np.random.default_rng(seed)
    s = np.arange(n) % 2
    return pd.DataFrame({"s": s, "x": shift * s + rng.normal(size=n)})


def panel(seed=0, people=100, years=8):
    rng, person = np.random.default_rng(seed), np.arange(people).repeat(years)
    x = rng.normal(size=people)[person] + 0.2 * rng.normal(size=len(person))
    return pd.DataFrame({"s": person % 2, "x": x, "person": person + 1000 * seed})


def method(**options):
    return SequentialTransport(graph=[("s", "x")], **GROUPS, **options)


def x(rows):
    return rows["x"]


def interval(fitted, rows, **options):
    return decompose(fitted, x, rows, n_resamples=40, **options).intervals.loc["x"]


def width(row):
    return row["high"] - row["low"]


def test_refits_keep_the_weights_of_the_fit():
    frame = shifted(4000)
    weights = np.where(frame["s"] == 1, np.exp(0.5 * frame["x"]), 1)  # Tilts the mean by 0.5.
    found = interval(method().fit(frame, sample_weight=weights), frame)
    assert 1.35 < found["low"] < 1.5 < found["high"] < 1.65
    assert found["estimate"] == pytest.approx((found["low"] + found["high"]) / 2)


def test_refits_use_the_fitted_rows_and_not_those_asked_about():
    frame = shifted(4000)
    fitted = method().fit(frame)
    for asked in (frame[:120], shifted(120, seed=1), frame[:120].query("s == 0")):
        assert width(interval(fitted, asked)) == pytest.approx(3.92 / np.sqrt(1000), rel=0.4)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(300)])
def test_fitted_rows_keep_their_weights_under_any_index(rows):
    frame, weights = shifted(600), np.arange(600.0) % 7
    fitted, asked = method().fit(frame, sample_weight=weights), frame[rows].reset_index(drop=True)
    implied, given = (decompose(fitted, x, asked, sample_weight=w) for w in (None, weights[rows]))
    pd.testing.assert_series_equal(implied.weights, given.weights)
    assert decompose(fitted, x, shifted(600, seed=1)).weights is None


def test_a_person_from_a_weighted_fit_can_be_explained():
    frame = shifted(4000)
    weights = np.where(frame["s"] == 1, np.exp(0.5 * frame["x"]), 1)  # Tilts the mean by 0.5.
    fitted = method().fit(frame, sample_weight=weights)
    found = explain(fitted, x, frame, 0, threshold=0, n_resamples=0)
    assert found.steps.mean()["x"] == pytest.approx(1.5, abs=0.15)


def test_other_graphs_are_fitted_to_the_same_rows_and_weights():
    frame = shifted()
    fitted = method().fit(frame, sample_weight=np.exp(0.5 * frame["x"] * frame["s"]))
    asked = shifted(50, seed=1)
    found = compare_graphs(fitted, {"same": [("s", "x")]}, x, asked).at[
        "demographic_parity", "same"
    ]
    assert found == pytest.approx(decompose(fitted, x, asked).mean().sum())


def test_one_set_of_refits_serves_every_question(monkeypatch):
    frame, calls, refit = shifted(400), [], SequentialTransport.refit
    monkeypatch.setattr(SequentialTransport, "refit", lambda *a: calls.append(1) or refit(*a))
    fitted, asked = method().fit(frame), {"n_resamples": 12, "threshold": 0}
    first = counterfactual_intervals(fitted, x, frame, **asked)
    steps = decompose(fitted, x, frame, n_resamples=10)
    flip_bounds(fitted, x, frame, **asked)
    flip_probabilities(fitted, x, frame[:4], **asked)
    explain(fitted, x, frame, 0, **asked)
    assert len(calls) == 12
    pd.testing.assert_frame_equal(first, counterfactual_intervals(fitted, x, frame, **asked))
    afresh = decompose(fitted.fit(frame), x, frame, n_resamples=10)
    pd.testing.assert_frame_equal(steps.intervals, afresh.intervals)
    assert len(calls) == 22


def test_refits_that_are_too_large_to_keep_are_remade_alike(monkeypatch):
    frame = shifted(300)
    expected = interval(method().fit(frame), frame)
    monkeypatch.setattr(resampling, "_KEPT_BYTES", 1)
    fitted = method().fit(frame)
    pd.testing.assert_series_equal(interval(fitted, frame), expected)
    assert not fitted.training_.refits["Refitting"]


def test_later_changes_to_the_table_do_not_reach_the_refits():
    frame, weights = shifted(300), np.ones(300)
    expected, asked = interval(method().fit(frame, sample_weight=weights), frame), frame.copy()
    fitted = method().fit(frame, sample_weight=weights)
    frame.loc[:, "x"], weights[:] = 0.0, np.arange(300)
    pd.testing.assert_series_equal(interval(fitted, asked), expected)


def through_skops(fitted):
    saved = skops.io.dumps(fitted)
    trusted = [n for n in skops.io.get_untrusted_types(data=saved) if n.startswith("fairtwin.")]
    return skops.io.loads(saved, trusted=trusted)


@pytest.mark.parametrize(
    "restore", [lambda fitted: pickle.loads(pickle.dumps(fitted)), copy.deepcopy, through_skops]
)
def test_a_saved_method_gives_the_same_intervals_and_holds_no_unread_column(restore):
    frame = shifted(300).assign(name="Ann Lee", job=["a", "b", None] * 100)
    frame["grade"] = pd.Categorical(np.arange(300) % 5, ordered=True)
    frame.index = [f"passport {number}" for number in range(300)]
    graph = [("s", "x"), ("job", "x"), ("grade", "x")]
    fitted = SequentialTransport(graph=graph, **GROUPS).fit(frame)
    expected = decompose(fitted, x, frame, n_resamples=10).intervals
    saved = pickle.dumps(fitted)
    assert b"Ann Lee" not in saved and b"passport" not in saved
    found = decompose(restore(fitted), x, frame, n_resamples=10).intervals
    pd.testing.assert_frame_equal(found, expected)


def test_clusters_widen_intervals_to_those_of_the_people():
    frame = panel()
    by_name, by_values = (method().fit(frame, clusters=c) for c in ("person", frame["person"]))
    found = interval(by_name, frame)
    assert width(found) == pytest.approx(3.92 * np.sqrt(2 / 50), rel=0.3)
    assert width(found) > 2 * width(interval(method().fit(frame), frame))
    pd.testing.assert_series_equal(interval(by_values, frame[::-1]), found)


def test_clusters_cannot_be_forgotten():
    seen, new = panel(), panel(1)
    fitted = method().fit(seen, clusters=seen["person"])
    pd.testing.assert_series_equal(interval(fitted, new), interval(fitted, new, clusters="person"))
    with pytest.raises(ValueError, match="Pass their clusters"):
        interval(fitted, new.drop(columns="person"))
    with pytest.raises(ValueError, match="Pass clusters to fit"):
        interval(method().fit(seen), seen, clusters="person")
    with pytest.raises(ValueError, match="missing"):
        method().fit(seen, clusters=seen["person"].mask(seen.index == 3))


def test_the_estimator_gets_clusters_that_ignore_the_order_of_rows(monkeypatch):
    frame, given = panel(), []
    monkeypatch.setattr(Naive, "_fit", lambda *arguments: given.append(arguments[-1].clusters))
    for rows in (frame, frame[::-1]):
        Naive(**GROUPS).fit(rows, clusters=rows["person"].map("p{}".format))
    assert (given[0] == given[1][::-1]).all() and len(set(given[0])) == 100


def test_optimal_transport_does_not_move_the_cluster():
    assert OptimalTransport(**GROUPS).fit(panel(), clusters="person").variables_ == ["x"]


def test_a_placebo_moves_whole_clusters():
    frame = panel()
    plain, whole = (
        placebo_flips(method().fit(frame, clusters=c), x, frame, threshold=0, n_placebos=12)
        for c in (None, "person")
    )
    assert whole["placebo"].item() > 1.5 * plain["placebo"].item()


def test_too_few_clusters_or_large_amounts_give_no_interval():
    frame = panel(people=6, years=50)
    with pytest.warns(UndefinedMetricWarning, match="only 3 independent"):
        assert np.isnan(interval(method().fit(frame, clusters="person"), frame)["low"])
    rng = np.random.default_rng(0)
    claims = (rng.random(2000) < 0.03) * rng.lognormal(size=2000)
    frame = pd.DataFrame({"s": 1 * (np.arange(2000) >= 80), "x": claims})
    with pytest.warns(UndefinedMetricWarning, match="rare or very large"):
        found = counterfactual_intervals(method(), x, frame, n_resamples=10)
    assert found["low"].isna().all() and found["estimate"].notna().all()


@pytest.mark.parametrize(
    "fresh", [method(), OptimalTransport(**GROUPS), OptimalTransport(**GROUPS, twin="match")]
)
def test_flips_between_equal_groups_are_no_finding(fresh):
    names, alarms = ["x", *"abcde"], 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(500, 6)), columns=names)
        frame["s"] = 1 * (rng.random(500) < 0.75)
        found = counterfactual_intervals(
            fresh, lambda rows: expit(rows[names].sum(axis=1) - 1), frame, n_resamples=20
        )
        alarms += (found["low"].filter(regex="flipped|absolute") > 0).any()
    assert alarms <= 1


def test_real_flips_are_found_even_if_they_cancel():
    frame = shifted(shift=0).eval("x = x * (1 + 2 * s)")
    found = counterfactual_intervals(
        method(), lambda rows: np.sin(rows["x"]), frame, threshold=0, n_resamples=20
    )
    assert (found["low"].filter(like="flipped") > 0.05).all()
    assert found.at["net_flips", "low"] < 0 < found.at["net_flips", "high"]


def test_bounds_under_optimal_transport_hold_the_truth():
    rng = np.random.default_rng(0)
    s = 1 * (np.arange(3000) >= 300)
    frame = pd.DataFrame(rng.normal(size=(3000, 10)) + 0.3 * s[:, None]).assign(s=s)

    def model(rows):
        return rows[list(range(10))].sum(axis=1)

    fitted = OptimalTransport(**GROUPS).fit(frame)
    found = flip_bounds(fitted, model, frame, threshold=7, n_resamples=10).iloc[0]
    true = norm.sf(4 / np.sqrt(10)) - norm.sf(7 / np.sqrt(10))
    assert found["twins_accepted"] == pytest.approx((model(frame)[s == 1] > 7).mean(), abs=0.01)
    assert found["least_low"] < true < found["most_high"] and found["least_low"] > 0.04


def test_irrelevant_roots_do_not_tighten_the_bounds():
    frame, roots = shifted(4000, shift=0), list("abcde")
    frame[roots] = np.random.default_rng(1).normal(size=(4000, 5))
    graph = [(name, "x") for name in ["s", *roots]]
    fitted = SequentialTransport(graph=graph, **GROUPS, conditional="linear").fit(frame)
    found = flip_bounds(fitted, x, frame, threshold=0, n_resamples=20).iloc[0]
    assert found["most"] > 0.97 and found["least"] < 0.03
    assert (found["least_low"], found["most_high"]) == (0, 1)


def test_a_threshold_is_not_guessed():
    frame = shifted(200)
    scores, y = 600 + frame["x"], frame["x"] > 0
    calls = [
        lambda: counterfactual_intervals(method(), lambda rows: 600 + rows["x"], frame, y),
        lambda: compare_graphs(method(), {"a": [("s", "x")]}, lambda r: 600 + r["x"], frame, y),
        lambda: counterfactual_metrics(y, scores, scores),
        lambda: counterfactual_table(y, scores, {"twins": scores[:9]}),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="Set `threshold`"):
            call()
    nearly = counterfactual_metrics([0, 1, 1, 0], [-0.1, 1.1, 0.4, 0.6], [0.6, 1.2, 0.4, 0.6])
    assert nearly["flipped_to_positive"] == 0.25


def test_columns_that_nothing_reads_cost_little_memory():
    frame = pd.concat([shifted(600), pd.DataFrame(np.zeros((600, 1500)))], axis=1)
    fitted = method().fit(frame)
    tracemalloc.start()
    flip_probabilities(fitted, x, frame, threshold=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # All the twins at once would take 360 MB.


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)])
@pytest.mark.parametrize(
    "make",
    [
        method,
        lambda **o: OptimalTransport(**GROUPS, twin="match", **o),
        lambda **o: FairAdapt(
            graph=[("s", "x")], conditional=Forest(n_estimators=5), **GROUPS, **o
        ),
    ],
)
def test_a_seed_that_is_not_a_number_is_drawn_once_in_fit(make, seed):
    frame = shifted(300).round()
    one, other = (make(random_state=seed).fit(frame) for _ in range(2))
    assert one.transform(frame).equals(one.transform(frame))
    assert not one.transform(frame).equals(other.transform(frame))
    assert one.refit(frame).seed_ == one.seed_
    assert width(decompose(one, x, frame, n_resamples=10, random_state=seed).intervals.loc["x"]) > 0


def test_sampled_orders_follow_the_seed():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 5))).assign(s=[0, 1] * 30)
    fitted = OptimalTransport(**GROUPS).fit(frame)
    one, again, other = (
        decompose(
            fitted, lambda r: r[0] * r[1] * r[2], frame, split="shapley", n_orders=2, random_state=n
        ).terms
        for n in (0, 0, 1)
    )
    assert one.equals(again) and not np.allclose(one, other)


@pytest.mark.parametrize("digits", [9, 0])
def test_columns_that_nothing_reads_do_not_hide_the_weights(digits):
    frame = shifted(600).round(digits).assign(w=1.0 + np.arange(600) % 7, note=np.arange(600))
    fitted = method().fit(frame, sample_weight=frame["w"])
    for asked in (frame.assign(w=frame["w"] / 4), frame.replace({"note": {0: -1}})[:400]):
        found = decompose(fitted, x, asked).weights
        np.testing.assert_array_equal(found, frame["w"][found.index])


@pytest.mark.parametrize(("digits", "order"), [(9, 1), (9, -1), (0, 1)])
def test_a_mix_of_weighted_and_new_rows_needs_weights(digits, order):
    frame, new = shifted(600).round(digits), shifted(600, seed=1).round(digits)
    fitted = method().fit(frame, sample_weight=1 + np.arange(600) % 7)
    mixed = pd.concat([frame[::order], new[:1]], ignore_index=True)
    with pytest.raises(ValueError, match="1 of the 601 rows"):
        decompose(fitted, x, mixed)
    assert decompose(fitted, x, mixed, sample_weight=np.ones(601)).weights is not None
    assert decompose(fitted, x, new).weights is None  # Even if some match by chance.
