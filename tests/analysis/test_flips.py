"""One person's twin as a distribution, against closed forms and true twins."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, norm

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import (
    counterfactual_intervals,
    explain,
    flip_bounds,
    flip_probabilities,
    placebo_flips,
)
from fairtwin.analysis.resampling import Bootstrap, Refitter
from fairtwin.conditionals import Forest
from fairtwin.datasets import make_population

GROUPS = {"sensitive": "s", "reference": 1}


def fitted(people):
    return SequentialTransport(graph=people.graph, **GROUPS).fit(people.frame)


def grade(rows):
    return rows["grade"]


@pytest.fixture(scope="module")
def linear():
    people = make_population("linear", 20_000)
    return people.frame, fitted(people)


@pytest.mark.parametrize("rho", [0.95, 0.7, 0.0])
def test_a_gaussian_twin_follows_the_copula(linear, rho):
    own = np.array([-1.0, -0.4, 0.3, 1.2])
    people = pd.DataFrame({"s": 0, "grade": own, "test": 0.0})
    found = flip_probabilities(
        linear[1], grade, people, threshold=0.5, rank_correlation=rho, n_draws=1000
    )
    accepted = norm.sf(0.5, 1 + rho * own, np.sqrt(1 - rho**2))
    np.testing.assert_allclose(found["twin_score"], 1 + rho * own, atol=0.06)
    np.testing.assert_allclose(found["flip_probability"], abs(accepted - (own > 0.5)), atol=0.04)


@pytest.mark.parametrize("rho", [1.0, 0.5, 0.0])
def test_a_label_mixes_the_least_change_with_a_free_draw(rho):
    jobs = np.r_[
        np.repeat(list("abc"), [2400, 1200, 400]), np.repeat(list("abc"), [1200, 1200, 1600])
    ]
    frame = pd.DataFrame({"s": np.repeat([0, 1], 4000), "job": jobs})
    method = SequentialTransport(graph=[("s", "job")], **GROUPS).fit(frame)
    shares = method.sample(frame[:1], 4000, rank_correlation=rho)["job"].value_counts(
        normalize=True
    )
    expected = rho * np.array([0.5, 0, 0.5]) + (1 - rho) * np.array([0.3, 0.3, 0.4])
    np.testing.assert_allclose(shares.reindex(list("abc"), fill_value=0), expected, atol=0.025)


@pytest.mark.parametrize("name", ["zero_inflated", "debts"])
@pytest.mark.parametrize("kind", [SequentialTransport, OptimalTransport])
def test_the_correlation_leaves_the_twins_distribution_alone(name, kind):
    people = make_population(name, 3000)
    method = fitted(people) if kind is SequentialTransport else kind(**GROUPS).fit(people.frame)
    moved = people.frame.query("s == 0")
    kept, free = (method.sample(moved, 10, rank_correlation=rho) for rho in (1, 0.3))
    assert (kept != free).any(axis=1).mean() > 0.5
    assert all(ks_2samp(kept[column], free[column]).statistic < 0.04 for column in kept)
    assert (
        name != "debts"
        or ((free["payment"] <= free["bill"]) & (free["bill"] <= free["limit"])).all()
    )


def test_probabilities_are_calibrated_and_beat_a_single_draw():
    def model(rows):
        return 1.0 * (rows["visits"] + 2 * rows["rating"] > 10)

    people = make_population("counts", 6000, 3)
    method, own = fitted(people), model(people.frame.query("s == 0"))
    found = flip_probabilities(method, model, people.frame)["flip_probability"]
    true = model(people.twins) != own
    drawn = model(method.transform(people.frame).loc[own.index]) != own
    assert ((found - true) ** 2).mean() < 0.6 * (drawn != true).mean()
    assert (found - true).groupby(pd.cut(found, 3), observed=True).mean().abs().max() < 0.06


@pytest.mark.parametrize("kind", [Naive, OptimalTransport, FairAdapt, SequentialTransport])
def test_a_persons_probability_is_their_own(kind):
    people = make_population("counts", 500)
    options = {"graph": people.graph} if issubclass(kind, SequentialTransport) else {}
    options |= {"conditional": Forest(n_estimators=5)} if kind is FairAdapt else {}
    method = kind(**GROUPS, **options).fit(people.frame)

    def ask(rows):
        return flip_probabilities(method, lambda x: (x["rating"] + x["s"]) / 6, rows).to_numpy()

    moved = people.frame.query("s == 0")
    np.testing.assert_allclose(ask(moved[::-3].reset_index(drop=True)), ask(moved)[::-3])
    assert 0 < ask(moved)[:, 2].mean() < 1


def test_one_persons_limits_hold_the_truth():
    people = make_population("linear", 1000)
    method, person = fitted(people), pd.DataFrame({"s": [0], "grade": [-0.5], "test": [0.0]})
    asked = {"threshold": 0.5, "n_resamples": 40}
    found = flip_probabilities(method, grade, person, **asked).iloc[0]
    assert 0.2 < found["twin_score_low"] < 0.5 < found["twin_score_high"] < 0.8
    assert (found["flip_probability_low"], found["flip_probability_high"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Set `threshold`"),
        ({"threshold": 0, "rank_correlation": 1.2}, "from 0 to 1"),
        ({"threshold": 0, "n_draws": 0}, "1 or more"),
        ({"threshold": 0, "n_resamples": 3}, "10 or more"),
    ],
)
def test_bad_settings_are_named(linear, options, message):
    with pytest.raises(ValueError, match=message):
        flip_probabilities(linear[1], grade, linear[0][:50], **options)


def test_the_bounds_are_frechets(linear):
    found = flip_bounds(linear[1], grade, linear[0], threshold=1, n_resamples=0).iloc[0]
    p, q = norm.sf(1), 0.5
    assert found.tolist() == pytest.approx([p, q, q - p, q - p, p + q], abs=0.02)


def test_what_cannot_move_tightens_the_bounds():
    people = make_population({"age": lambda u: u, "pay": lambda u, s: u + 0.2 * s}, 8000)
    found = flip_bounds(fitted(people), lambda x: (9 * x["age"] + x["pay"]) / 10, people.frame)
    assert found["least"].item() <= found["flipped"].item() + 1e-12 < found["most"].item() < 0.25


def test_a_placebo_shows_what_equal_groups_show_and_not_the_models_bias():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 8))).assign(s=np.arange(800) % 2)
    method = OptimalTransport(**GROUPS, twin="match").fit(frame)

    def blind(rows):
        return rows[list(range(8))].sum(axis=1)

    placebo = placebo_flips(method, blind, frame, threshold=0).iloc[0]
    real = flip_bounds(method, blind, frame, threshold=0)["flipped"].item()
    assert (
        0.1 < placebo["placebo"] == pytest.approx(real, abs=0.05) and real < placebo["placebo_high"]
    )
    biased = placebo_flips(method, lambda x: blind(x) + 9 * (x["s"] - 1), frame, threshold=0)
    assert biased["placebo"].item() == placebo["placebo"]


@pytest.mark.parametrize("count", [10, 20, 39, 100])
def test_few_resamples_still_give_the_stated_level(linear, count):
    draws = np.random.default_rng(0).normal(size=(count, 4000))
    bootstrap = Bootstrap(Refitter(linear[1], 0, None), count, 0.95)
    low, high = bootstrap.limits(draws, np.zeros(4000))
    assert np.mean(norm.cdf(high) - norm.cdf(low)) == pytest.approx(0.95, abs=0.01)


def test_a_models_own_uncertainty_widens_the_interval(linear):
    rows = linear[0][:500]
    draws = [lambda x, b=b: x["grade"] + b * x["s"] for b in np.linspace(-2, 2, 20)]
    given, doubted = (
        counterfactual_intervals(linear[1], grade, rows, n_resamples=20, model_draws=each).iloc[0]
        for each in ([], draws)
    )
    assert doubted["low"] < 0 < 0.6 < given["low"]


def test_verdicts_and_where_they_are_lost(linear):
    def ask(own):
        person = pd.DataFrame({"s": [0], "grade": [own], "test": [0.0]})
        return explain(linear[1], grade, linear[0], person, threshold=0.5, n_resamples=10)

    found, rho = ask(0.2), np.arange(100, -1, -1) / 100
    exact = rho[norm.sf(0.5, 1 + 0.2 * rho, np.sqrt(1 - rho**2) + 1e-9) < 0.9][0]
    assert found.verdict == "changes" and found.lost_at == pytest.approx(exact, abs=0.06)
    assert f"lost at a rank correlation of {found.lost_at:g}" in repr(found)
    assert found.steps.terms.sum(axis=1).item() == pytest.approx(found.twin_scores.mean() - 0.2)
    shift = ask(-0.5).twin_scores.mean() + 0.5
    assert [ask(own).verdict for own in (-2.0, 0.5 - shift)] == ["stays", "cannot tell"]
    assert len(found.plot().axes) == 3 and "<img" in found._repr_html_()
    with pytest.raises(ValueError, match="matches 0 rows"):
        explain(linear[1], grade, linear[0], "nobody")


def test_a_new_label_in_the_reference_group_stops_nothing():
    people = make_population("categories", 600)
    method, seen = fitted(people), people.frame
    stranger = seen[seen["s"] == 1][:1].assign(trade="astronaut").set_axis([600])
    for ask in (placebo_flips, partial(counterfactual_intervals, n_resamples=10)):
        found, expected = (
            ask(method, lambda rows: 1.0 * (rows["pay"] > 2), table)
            for table in (pd.concat([seen, stranger]), seen)
        )
        pd.testing.assert_frame_equal(found, expected)
