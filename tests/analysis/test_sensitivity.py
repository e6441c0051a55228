"""The bounds for an unmeasured confounder, against DoubleML, closed forms and planted causes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairtwin import CausalGraph
from fairtwin.analysis import decompose_gap
from fairtwin.plots import plot_sensitivity


def world(n=20_000, seed=0, on_group=0.0, on_mediator=0.0, on_outcome=0.0):
    """The direct effect is 0.5 and the indirect 0.6. ``u`` is the confounder."""
    rng = np.random.default_rng(seed)
    z, u = rng.normal(size=(2, n))
    s = 1 * (rng.random(n) < expit(0.5 * z + on_group * u))
    w = 0.6 * s + on_mediator * u + rng.normal(size=n)
    y = 0.5 * s + w + 0.5 * z + on_outcome * u + rng.normal(size=n)
    return pd.DataFrame({"s": s, "z": z, "u": u, "w": w, "y": y})


def split(frame, tiers="s, z < w < y", **options):
    graph = CausalGraph.from_tiers(tiers)
    return decompose_gap(frame, graph=graph, sensitive="s", reference=1, outcome="y", **options)


@pytest.fixture(scope="module")
def gap():
    return split(world(6000))


@pytest.mark.parametrize("own_learners", [False, True])
def test_it_agrees_with_doubleml(own_learners):
    doubleml = pytest.importorskip("doubleml")
    frame, learners = world(6000), (LinearRegression(), LogisticRegression())
    data = doubleml.DoubleMLData(frame.assign(moved=1 - frame["s"]), "y", "moved", ["z", "w"])
    theirs = doubleml.DoubleMLIRM(data, *learners, score="ATTE", draw_sample_splitting=False)
    rows = np.arange(len(frame))
    theirs.set_sample_splitting([(rows[rows % 5 != k], rows[rows % 5 == k]) for k in range(5)])
    found = theirs.fit().sensitivity_analysis(0.04, 0.03, level=0.975).sensitivity_params
    ours = split(
        frame,
        **dict(zip(["regressor", "classifier"], learners, strict=True)) if own_learners else {},
    )
    bounds, robustness = ours.bounds(0.04, 0.03).loc["direct"], ours.sensitivity.loc["direct"]
    assert ours.effects.at["direct", "standard_error"] == pytest.approx(theirs.se[0], rel=0.05)
    # Their effect is that of being in the moved group, so its sign is the opposite.
    expected = [found[kind][end][0] for kind in ("theta", "ci") for end in ("upper", "lower")]
    assert list(-bounds[["least", "most", "low", "high"]]) == pytest.approx(expected, abs=0.01)
    assert robustness["robustness_value"] == pytest.approx(found["rv"][0], abs=0.006)
    assert robustness["robustness_value_interval"] == pytest.approx(found["rva"][0], abs=0.006)
    benchmark = theirs.sensitivity_benchmark(["z"]).iloc[0]
    strength = ours.benchmark("z", direct_only=True)
    assert list(strength) == pytest.approx(list(benchmark[["cf_y", "cf_d"]]), abs=0.02)


def test_the_scale_has_its_closed_form():
    frame = world().eval(
        "z = u"
    )  # Now z is noise, and the mean square of the weights is exp(0.36).
    scale = split(frame, "s < w < y").sensitivity.at["direct", "bias_scale"]
    share, slope = 0.5, np.ptp(world().groupby("s")["z"].mean())
    residual = 1 + 0.25 * (1 - slope**2 / 4)
    assert scale == pytest.approx(np.sqrt(residual * (1 + np.exp(0.36)) / share), rel=0.03)


def test_chance_in_the_tails_does_not_pass_for_a_strong_benchmark():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        z, s = rng.normal(size=2000), rng.random(2000)
        s, (w, y) = 1 * (s < expit(0.6 * z)), rng.normal(size=(2, 2000))
        w += 0.6 * s + 0.4 * z
        found = split(pd.DataFrame({"s": s, "z": z, "w": w, "y": w + z + y}))
        assert found.benchmark("z", direct_only=True)["group_r2"] < 0.25
        # The log odds have a variance of about 2 * 0.6**2, and the residuals one of 1.
        expected = np.sqrt(2 * (1 + np.exp(0.72)))
        assert found.sensitivity.at["direct", "bias_scale"] == pytest.approx(expected, rel=0.12)


@pytest.mark.parametrize(
    "planted", [(0.8, 0, 0.8), (0, 0.8, 0.8), (0.6, -0.6, -0.8), (-0.5, 0.5, 1)]
)
def test_bounds_hold_the_truth_behind_a_planted_confounder(planted):
    frame = world(20_000, 1, *planted)
    short, long = split(frame), split(frame, "s, z, u < w < y")
    gains = long.benchmark("u", direct_only=True)
    shares = gains / (1 + gains)  # Of the short models' variance, and of the long weights'.
    bounds, truth = (
        short.bounds(**shares, causes_group=bool(planted[0])),
        pd.Series({"direct": 0.5, "indirect": 0.6}),
    )
    assert not truth.between(short.effects["low"][1:3], short.effects["high"][1:3]).all()
    assert truth.between(bounds["low"][1:3], bounds["high"][1:3]).all()
    # The bound is not much wider than this confounder needs.
    assert bounds.at["direct", "most"] - bounds.at["direct", "estimate"] < 2.5 * abs(
        bounds.at["direct", "estimate"] - 0.5
    )


def test_robustness_values_are_where_the_bounds_reach_zero(gap):
    for effect, row in gap.sensitivity.iterrows():
        for column, end, causes_group in [
            ("robustness_value", "least", True),
            ("robustness_value_interval", "low", True),
            ("robustness_value_mediators", "least", False),
        ]:
            bounds = gap.bounds(row[column], row[column], causes_group=causes_group)
            assert bounds.at[effect, end] == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(gap.bounds(0, 0.5).iloc[:, :3], gap.effects.iloc[:, :3])
    assert gap.bounds(0.5, 0.5).loc["total", "least":].tolist() == [gap.effects.iat[0, 0]] * 2


def test_nothing_hidden_can_bias_a_known_models_direct_effect():
    found = split(world(2000), model=lambda rows: expit(rows["s"] + rows["w"] + rows["z"]))
    assert found.sensitivity["robustness_value"].tolist() == [1, pytest.approx(0.2, abs=0.15)]
    assert found.sensitivity.at["indirect", "robustness_value_mediators"] == 1
    with pytest.raises(ValueError, match="benchmark cannot be 'w'"):
        found.benchmark("w")


def test_bad_strengths_are_named(gap):
    for shares, message in [((4, 0.1), "outcome_r2 must be a share"), ((0.1, 1), "below 1")]:
        with pytest.raises(ValueError, match=message):
            gap.bounds(*shares)
    assert gap.benchmark("z", times=3).tolist() == pytest.approx(list(3 * gap.benchmark("z")))


def test_the_plots_zero_contour_passes_through_the_robustness_value(gap):
    ax = plot_sensitivity(gap, benchmarks={"z": gap.benchmark("z")})
    (zero,) = (each for each in ax.collections if list(getattr(each, "levels", ())) == [0])
    points, value = zero.get_paths()[0].vertices, gap.sensitivity.at["direct", "robustness_value"]
    assert np.abs(points - value).max(axis=1).min() < 0.01
    assert "z" in [text.get_text() for text in ax.texts]


def test_the_default_benchmark_covers_a_confounder_as_strong_in_every_row():
    rng = np.random.default_rng(0)
    z, u, noise, error = rng.normal(size=(4, 8000))
    s = 1 * (rng.random(8000) < expit((z + u) / 2))
    w = s + (z + u) / 2 + noise  # Given w, neither z nor u tells the groups apart.
    found = split(pd.DataFrame({"s": s, "z": z, "w": w, "y": w + 0.3 * (z + u) + error}))
    total = found.effects.at["total", "estimate"]
    truth = pd.Series({"direct": 0, "indirect": 1, "spurious": total - 1})
    bounds = found.bounds(**found.benchmark("z"))[1:]
    assert truth.between(bounds["least"], bounds["most"]).all()
    narrow = found.bounds(**found.benchmark("z", direct_only=True))
    assert narrow.at["indirect", "low"] > truth["indirect"]
