"""Twins for a continuous attribute, against closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import (
    compare_graphs,
    counterfactual_intervals,
    decompose,
    diagnose,
    explain,
    flip_bounds,
    flip_probabilities,
    placebo_flips,
    score_curve,
)
from fairtwin.counterfactuals import ExtrapolationWarning
from fairtwin.plots import plot_score_curve

pytestmark = pytest.mark.filterwarnings("error::fairtwin.counterfactuals.ExtrapolationWarning")

GRAPH = [("z", "s"), ("z", "x"), ("s", "x"), ("x", "w")]
SETTINGS = {"graph": GRAPH, "sensitive": "s", "reference": 0.5, "kinds": {"s": "continuous"}}


def draw(n_rows, seed=0):
    """z confounds s and x. The slope of x in s is 2, and that of w in x is -1."""
    z, *noise = np.random.default_rng(seed).normal(size=(4, n_rows))
    z = z.clip(-2, 2)
    s = z / 2 + noise[0]
    x = 2 * s + 3 * z + noise[1]
    return pd.DataFrame({"z": z, "s": s, "x": x, "w": noise[2] - x})


def model(rows):
    return rows["s"] + 3 * rows["x"] + rows["w"]


@pytest.fixture(scope="module")
def people():
    return draw(3000)


@pytest.fixture(scope="module")
def method(people):
    return SequentialTransport(**SETTINGS).fit(people)


@pytest.mark.parametrize(("kind", "most"), [(SequentialTransport, 0.05), (FairAdapt, 0.3)])
def test_twins_of_new_people_follow_the_equations(people, kind, most):
    new = draw(500, 1)
    twins, shift = kind(**SETTINGS).fit(people).transform(new), 2 * (0.5 - new["s"])
    assert (twins["s"] == 0.5).all() and twins["z"].equals(new["z"])
    assert (twins["x"] - new["x"] - shift).abs().mean() < most
    assert (twins["w"] - new["w"] + shift).abs().mean() < 1.5 * most


def test_a_rank_is_kept_where_the_spread_grows_with_the_attribute():
    rng = np.random.default_rng(0)
    s, noise = rng.uniform(0, 2, 5000), rng.normal(size=5000)
    people = pd.DataFrame({"s": s, "x": s**2 + np.exp(s / 2) * noise})
    method = SequentialTransport(**SETTINGS | {"graph": [("s", "x")], "reference": 1.5})
    assert np.abs(method.fit_transform(people)["x"] - 2.25 - np.exp(0.75) * noise).mean() < 0.1


def test_a_function_of_the_rows_may_read_any_column(people):
    rows = people.assign(step=np.where(people["s"] > 0, -0.5, 0.5))
    method = SequentialTransport(graph=GRAPH, sensitive="s", reference=lambda r: r.s + r.step)
    rows = rows[(rows["s"] - rows["z"] / 2).abs() < 2].head(200)
    twins = method.fit(people).transform(rows)
    assert twins["s"].equals(rows["s"] + rows["step"])
    assert np.allclose(twins["x"] - rows["x"], 2 * rows["step"], atol=0.1)
    fitted = LinearRegression().fit(rows[["x"]], rows["x"])
    flips = flip_probabilities(method, fitted, rows, threshold=0, n_draws=2)
    assert np.allclose(flips["twin_score"], twins["x"])
    assert method.with_reference(0.5).transform(rows[:1])["s"].item() == 0.5


def test_at_her_own_value_a_person_is_her_own_twin(method, people):
    pd.testing.assert_frame_equal(method.with_reference(lambda r: r["s"]).transform(people), people)


def test_a_twin_does_not_depend_on_the_batch_or_on_being_saved(method, people):
    twins = method.transform(people)
    saved = skops.io.dumps(method)
    trusted = skops.io.get_untrusted_types(data=saved)
    for each in (method, pickle.loads(pickle.dumps(method)), skops.io.loads(saved, trusted)):
        pd.testing.assert_frame_equal(each.transform(people[::-7]), twins[::-7])


def test_another_reference_equals_a_new_fit_and_has_its_own_refits(method, people):
    decompose(method, model, people[:100], n_resamples=10)
    other, fresh = method.with_reference(-0.5), clone(method).set_params(reference=-0.5)
    found, wanted = (
        decompose(each, model, people[:100], n_resamples=10) for each in (other, fresh.fit(people))
    )
    pd.testing.assert_frame_equal(found.intervals, wanted.intervals)
    assert method.reference == 0.5


def test_whole_numbers_labels_and_missing_values_stay_so():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 4000)
    people = pd.DataFrame({"age": age, "jobs": rng.poisson(age / 10), "born": 2000 - age})
    people["home"] = np.where(rng.random(4000) < age / 100, "own", "rent")
    people["pay"] = np.where(rng.random(4000) < 0.1, np.nan, age + rng.normal(size=4000))
    graph = [("age", name) for name in people.columns[1:]]
    method = SequentialTransport(
        graph=graph, sensitive="age", reference=60, kinds={"age": "continuous"}
    )
    twins = method.fit_transform(people)
    assert twins.dtypes.equals(people.dtypes) and twins.isna().equals(people.isna())
    assert (twins["born"] == 1940).all()
    assert twins["jobs"].mean() == pytest.approx(6, abs=0.2)
    assert (twins["home"] == "own").mean() == pytest.approx(0.6, abs=0.04)


def test_decompose_gives_the_products_of_the_slopes(method, people):
    found, change = decompose(method, model, people, n_resamples=20), 0.5 - people["s"]
    assert np.allclose(found.terms["direct"], change)
    wanted = change.mean() * np.array([1, 6, -2])
    assert np.allclose(found.mean(), wanted, rtol=0.03)
    # The direct term is a plain mean, whose standard error is known.
    width = found.intervals.loc["direct", "high"] - wanted[0]
    assert width == pytest.approx(1.96 * change.sem(), rel=0.5)
    graphs = compare_graphs(method, {"same": GRAPH}, model, people)
    assert graphs.loc["demographic_parity", "same"] == pytest.approx(found.mean().sum())


def test_flip_probabilities_follow_the_gaussian_copula(method):
    her = pd.DataFrame({"z": [0.0], "s": -0.5, "x": 0.0, "w": 0.0})
    found = flip_probabilities(
        method, lambda r: r["x"], her, threshold=1.2, rank_correlation=0.6, n_draws=2000
    )
    assert found["flip_probability"].item() == pytest.approx(norm.sf(1.2, 1.6, 0.8), abs=0.04)
    assert not found["outside_support"].item()


def test_a_value_that_nobody_like_her_has_is_flagged(method, people):
    rows = pd.DataFrame({"z": [-2.0, 2.0], "s": 0.0, "x": 0.0, "w": 0.0})
    high = method.with_reference(2.8)  # 3.8 and 1.8 deviations from the means of people like them.
    assert high.outside_support(rows).tolist() == [True, False]
    with pytest.warns(ExtrapolationWarning, match="nobody like them"):
        high.transform(rows)
    assert flip_probabilities(high, model, rows, threshold=1)["outside_support"].tolist() == [1, 0]
    far, near = (explain(high, model, rows, row, threshold=1, n_resamples=10) for row in (0, 1))
    assert (far.verdict, near.verdict) == ("cannot tell", "changes")
    assert "extrapolates" in repr(far) and "extrapolates" not in repr(near)
    assert "group" not in repr(near)
    checks = diagnose(method.with_reference(3.5), people)
    assert not checks.table.loc[("outside support", "all"), "passed"]


def test_holes_and_values_beyond_the_range_are_flagged():
    rng = np.random.default_rng(0)
    s = rng.uniform(0, 1, 2000) + 10 * (rng.random(2000) < 0.4)
    people = pd.DataFrame({"s": s, "x": s + rng.normal(size=2000)})
    method = SequentialTransport(**SETTINGS | {"graph": [("s", "x")]}).fit(people)
    curve = score_curve(method, lambda r: r["x"], people[:1], [-0.1, 0.5, 5.5, 10.5, 11.1])
    assert curve["outside_support"].tolist() == [1, 0, 1, 0, 1]


def test_a_new_person_far_from_the_fitted_values_is_flagged(method, people):
    rows = pd.DataFrame({"z": 0.0, "s": [people["s"].max() + 0.01, 9, -9], "x": 0.0, "w": 0.0})
    assert method.outside_support(rows).tolist() == [False, True, True]
    assert explain(method, model, rows, 1, threshold=1, n_resamples=0).verdict == "cannot tell"


def test_a_common_value_is_not_flagged_where_most_people_have_zero():
    rng = np.random.default_rng(0)
    s = rng.exponential(size=2000) * (rng.random(2000) < 0.2)
    people = pd.DataFrame({"s": s, "x": s + rng.normal(size=2000)})
    method = SequentialTransport(**SETTINGS | {"graph": [("s", "x")]}).fit(people)
    assert not method.outside_support(people).any()


def test_diagnose_passes_a_right_graph_and_fails_one_without_the_confounder(method, people):
    checks = diagnose(method, draw(2000, 1))
    assert checks.table["passed"].all() and len(checks.outside_support) == 2000
    assert {"resemblance", "mean", "ranks and parents"} <= set(checks.table.index.unique("check"))
    wrong = clone(method).set_params(graph=[edge for edge in GRAPH if edge != ("z", "x")])
    passed = diagnose(wrong.fit(people), people).table["passed"]
    assert not passed["ranks and non-parents", "x"] and not passed["resemblance", "all"]


def test_the_score_curve_is_a_line_of_the_total_slope(method, people):
    rows, values = people[:50], np.array([-1.0, 0.0, 1.0, 9.0])
    curve = score_curve(method, model, rows, values, n_resamples=20)
    own, change = model(rows).mean(), values - rows["s"].mean()
    assert np.allclose(curve["naive_score"], own + change)
    assert np.allclose(curve["twin_score"][:3], own + 5 * change[:3], atol=0.15)
    assert ((curve["high"] - curve["low"]).iloc[:3].between(1e-3, 0.6)).all()
    twins, naive, outside = plot_score_curve(curve).lines
    assert np.array_equal(twins.get_ydata(), curve["twin_score"])
    assert np.array_equal(naive.get_ydata(), curve["naive_score"])
    assert list(outside.get_xdata()) == [9]


@pytest.mark.parametrize("question", [counterfactual_intervals, flip_bounds, placebo_flips])
def test_what_needs_groups_points_to_bands(method, people, question):
    with pytest.raises(ValueError, match=f"{question.__name__} needs groups.*bands"):
        question(method, model, people)


@pytest.mark.parametrize(
    ("unfitted", "message"),
    [
        (Naive(sensitive="s", reference=lambda r: r["s"]), "Naive needs groups.*bands"),
        (OptimalTransport(sensitive="s", reference=0, kinds=SETTINGS["kinds"]), "needs groups"),
        (SequentialTransport(**SETTINGS | {"kinds": None}), "kinds={'s': 'continuous'}"),
        (SequentialTransport(**SETTINGS | {"sensitive": ["s", "z"]}), "only sensitive column"),
        (SequentialTransport(**SETTINGS | {"reference": "old"}), "must be a number"),
        (SequentialTransport(**SETTINGS | {"reference": np.nan}), "must be a number"),
    ],
)
def test_bad_settings_are_named(people, unfitted, message):
    with pytest.raises(ValueError, match=message):
        unfitted.fit(people)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (lambda r: r["s"].mean(), "result of reference"),
        (lambda r: r["s"].sort_values(), "indexes of X and reference disagree"),
        (lambda r: r["s"].mask(r.index == 0), "'reference' has 1 missing"),
        (lambda r: r["s"] + r["z"].std(), "that row alone"),
        (lambda r: r["s"].clip(upper=r["s"].quantile(0.9)), "that row alone"),
        (lambda r: r["s"].astype(str), "must give numbers"),
    ],
)
def test_a_bad_function_is_named(method, people, reference, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method.with_reference(reference).transform(people)


def test_a_function_of_the_batch_is_refused_for_one_person_too(method, people):
    """Alone she has no spread, and would be her own twin."""
    with pytest.raises(ValueError, match="that row alone"):
        explain(
            method.with_reference(lambda r: r["s"] + np.std(r["s"])), model, people, 0, threshold=1
        )


def test_a_missing_attribute_and_a_curve_over_groups_are_errors(method, people):
    with pytest.raises(ValueError, match="'s' has 1 missing"):
        method.transform(people.assign(s=people["s"].shift()))
    rows = people[:200].assign(s=people["s"] > 0)
    grouped = SequentialTransport(graph=GRAPH, sensitive="s", reference=True).fit(rows)
    with pytest.raises(ValueError, match="needs a continuous attribute"):
        score_curve(grouped, model, rows, [0, 1])


def by_age(rows, graph, reference, **fitting):
    settings = {"sensitive": "age", "reference": reference, "kinds": {"age": "continuous"}}
    return SequentialTransport(graph=graph, **settings).fit(rows, **fitting)


def test_a_missing_mediator_still_passes_on_the_effect():
    rng = np.random.default_rng(1)
    age = rng.integers(20, 70, 2000)
    x = age / 5 + rng.normal(size=2000)
    rows = pd.DataFrame({"age": age, "x": x, "y": 2 * x + rng.normal(size=2000)})
    rows.loc[::4, "x"] = np.nan
    method = by_age(rows, [("age", "x"), ("x", "y")], lambda each: each["age"] + 5)
    lacking = rows[::4].query("age < 60")
    assert (method.transform(lacking)["y"] - lacking["y"]).mean() == pytest.approx(2, abs=0.2)


def test_everyone_retires_at_the_threshold_and_nobody_before():
    rng = np.random.default_rng(1)
    age = rng.integers(18, 80, 2000)
    hours = np.where(age < 65, rng.normal(40, 5, 2000).round(), 0)
    status = np.where(age < 65, rng.choice(["work", "study"], 2000), "retired")
    rows = pd.DataFrame({"age": age, "hours": hours, "status": status})
    method = by_age(rows, [("age", "hours"), ("age", "status")], 65)
    for value, retired in [(64, 0), (65, 1)]:
        twins = method.with_reference(value).transform(rows)
        assert (twins["hours"] == 0).mean() == pytest.approx(retired, abs=0.005)
        assert (twins["status"] == "retired").mean() == pytest.approx(retired, abs=0.005)


def test_a_jump_is_found_and_a_smooth_curve_has_none():
    rng = np.random.default_rng(1)
    age, noise = rng.integers(20, 80, 2000), rng.normal(size=2000)
    rows = pd.DataFrame({"age": age, "jump": noise + (age >= 65), "smooth": noise + np.log(age)})
    method = by_age(rows, [("age", "jump"), ("age", "smooth")], 65)
    moves = method.transform(rows) - method.with_reference(64).transform(rows)
    assert moves["jump"].mean() == pytest.approx(1, abs=0.2)
    assert not method.steps_["smooth"].thresholds


def test_a_curve_over_many_equal_rows_has_enough_draws():
    """Given her own y, a twin's probability of 1 follows from the two fitted ones."""
    rng = np.random.default_rng(1)
    age = rng.integers(20, 70, 3000)
    rows = pd.DataFrame({"age": age, "y": 1 * (rng.random(3000) < (age - 10) / 80)})
    method = by_age(rows, [("age", "y")], 65)
    own, new = (1 - method.law("y", rows.assign(age=at)).cdf(np.zeros(3000)) for at in (age, 65))
    exact = np.where(rows["y"], np.minimum(1, new / own), np.maximum(0, (new - own) / (1 - own)))
    curve = score_curve(method, lambda each: each["y"], rows, [65])
    assert curve.at[65, "twin_score"] == pytest.approx(exact.mean(), abs=0.005)


def test_an_attribute_that_clusters_share_passes_unless_the_graph_is_wrong():
    rng, firm = np.random.default_rng(1), np.arange(300).repeat(10)
    age = rng.normal(45, 10, 300)[firm]
    y = age / 5 + rng.normal(size=300)[firm] + rng.normal(size=3000)
    rows = pd.DataFrame({"age": age, "y": y, "w": y + rng.normal(size=3000)})
    right, wrong = ([("age", "y"), (cause, "w")] for cause in ("y", "age"))
    assert diagnose(by_age(rows, right, 45, clusters=firm), rows).table["passed"].all()
    assert not diagnose(by_age(rows, wrong, 45, clusters=firm), rows).table["passed"].all()


def test_a_twin_right_at_a_threshold_between_fractions_is_flagged():
    rng = np.random.default_rng(1)
    age = rng.uniform(18, 80, 2000)
    rows = pd.DataFrame({"age": age, "hours": rng.normal(40 - 20 * (age >= 65), 3)})
    method = by_age(rows, [("age", "hours")], 65)
    assert method.outside_support(rows).all()
    assert not method.with_reference(66).outside_support(rows).any()


def test_a_jump_in_one_job_is_found():
    rng = np.random.default_rng(1)
    job, age = rng.choice(list("abcdefgh"), 2000), rng.integers(18, 81, 2000)
    rows = pd.DataFrame({"job": job, "age": age, "y": rng.normal(8 * (age >= 55) * (job == "a"))})
    method = by_age(rows, [("age", "y"), ("job", "y")], 56)
    curve = score_curve(method, lambda each: each["y"], rows[job == "a"], [53, 56])
    assert curve["twin_score"].tolist() == pytest.approx([0, 8], abs=0.5)


def test_a_missing_confounder_does_not_move_with_the_attribute():
    rng = np.random.default_rng(1)
    z = rng.normal(size=2000)
    rows = pd.DataFrame({"z": z, "age": rng.normal(45 + 10 * z, 5), "y": rng.normal(3 * z)})
    rows.loc[::4, "z"] = np.nan
    method = by_age(rows, [("z", "age"), ("z", "y"), ("age", "y")], lambda each: each["age"] + 5)
    lacking = rows[::4].query("age < 55")
    assert (method.transform(lacking)["y"] - lacking["y"]).mean() == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_panel_passes_the_checks_of_its_ranks(seed):
    rng, person = np.random.default_rng(seed), np.arange(200).repeat(10)
    age = rng.integers(20, 60, 200)[person] + np.arange(2000) % 10
    rows = pd.DataFrame(
        {"age": age, "y": rng.normal(age / 10 + rng.normal(0, 2, 200)[person], 0.5)}
    )
    checks = diagnose(by_age(rows, [("age", "y")], 45, clusters=person), rows)
    assert checks.table["passed"].all()


def _at_age(people, column, reference):
    method = SequentialTransport(
        graph=[("age", column)], sensitive="age", reference=reference, kinds={"age": "continuous"}
    )
    return method.fit(people).transform(people)[column]


def test_the_tail_of_a_log_normal_moves_but_a_code_stays():
    rng = np.random.default_rng(0)
    age, luck = np.r_[65, rng.integers(18, 66, 1999)], np.r_[4, rng.normal(size=1999)]
    people = pd.DataFrame({"age": age, "savings": np.exp(6 + 0.08 * age + 1.5 * luck)})
    people.loc[1, ["age", "savings"]] = [60, 1e12]
    twins = _at_age(people, "savings", 25)
    assert twins[0] < people.at[0, "savings"] / 4 and twins[1] == 1e12


@pytest.mark.filterwarnings("ignore::fairtwin.counterfactuals.ExtrapolationWarning")
def test_a_minimum_wage_that_starts_at_an_age_is_not_paid_below_it():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 66, 4000)
    wage = np.exp(2.7 - 0.5 * np.exp(-(age - 18) / 8) + rng.normal(0, 0.3, 4000)).round(2)
    people = pd.DataFrame({"age": age, "wage": np.maximum(wage, np.where(age < 21, 8.6, 11.44))})
    assert (_at_age(people, "wage", 20) == 11.44).mean() < 0.02
