"""decompose_gap where rows are alike, clustered, or spread over many labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor

from fairtwin.analysis import OverlapWarning, decompose_gap

GRAPH = [("z", "s"), ("z", "m"), ("z", "y"), ("s", "m"), ("s", "y"), ("m", "y")]


def effects(frame, **options):
    asked = {"graph": GRAPH, "sensitive": "s", "reference": 1, "outcome": "y"}
    return decompose_gap(pd.DataFrame(frame), **asked | options).effects


def people(rng, n=400):
    s, z = rng.integers(0, 2, n), rng.integers(20, 65, n)
    m = np.round(12 + s + 2 * rng.normal(size=n))
    return pd.DataFrame({"s": s, "z": z, "m": m, "y": s + m + 0.1 * z + 3 * rng.normal(size=n)})


@pytest.mark.parametrize("kind", ["no work", "no work by age", "pay scale"])
def test_equal_rows_at_a_point_mass_or_on_a_scale_are_no_copies(kind):
    frame = people(np.random.default_rng(0), 2000)
    if kind == "pay scale":
        frame["y"] = np.sqrt(frame["z"]) + np.pi * frame["m"]
    else:
        frame["m"] += np.sin(frame.index)
        frame.loc[:600, ["m", "y"]] = 0
        frame["z"] *= kind == "no work by age"
    outcomes = frame.groupby("s")["y"]
    expected = np.sqrt((outcomes.var(ddof=0) / outcomes.size()).sum())
    assert effects(frame).at["total", "standard_error"] == pytest.approx(expected)


def test_uneven_copies_with_one_continuous_column_are_merged():
    frame, times = people(np.random.default_rng(0)), 1 + np.arange(400) % 7
    repeated = frame.loc[frame.index.repeat(times)]
    pd.testing.assert_frame_equal(effects(repeated), effects(frame, sample_weight=times))


def with_labels(kind, seed, n=3000):
    rng = np.random.default_rng(seed)
    z, s, (m, noise) = rng.integers(0, 60, n), rng.integers(0, 2, n), rng.normal(size=(2, n))
    odd = z % 2
    if kind == "slopes":
        m += 0.6 * s * (2 * odd - 1)
        y = 0.5 * s + m * (2 * odd - 1) + noise
    elif kind == "missing by label":
        y = m + s * odd + noise
        m[rng.random(n) < 0.1 + 0.5 * odd] = np.nan
    else:
        y = m + 0.5 * s + 2 * odd + noise
        m[rng.random(n) < np.where(s, 0.1, 0.7 * expit(2 * (y - 2 * odd) - 1))] = np.nan
    return {"z": z.astype(str), "s": s, "m": m, "y": y}


@pytest.mark.parametrize("kind", ["slopes", "missing by label", "missing by outcome"])
@pytest.mark.parametrize("clusters", [None, "z"])
def test_many_labels_may_set_slopes_and_who_is_missing(kind, clusters):
    tables = [with_labels(kind, seed) for seed in range(8)]
    found = [effects(each, clusters=clusters).at["direct", "estimate"] for each in tables]
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)


@pytest.mark.filterwarnings("error")
def test_a_persons_years_are_no_fresh_evidence_for_a_term():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        frame = people(rng).loc[np.arange(400).repeat(rng.integers(1, 8, 400))].reset_index()
        frame["y"] += rng.normal(size=len(frame))
        found, lines = (effects(frame, clusters="index", linear=each) for each in (False, True))
        assert found.at["direct", "standard_error"] < 1.2 * lines.at["direct", "standard_error"]


def test_curves_are_still_found_among_clusters():
    rng = np.random.default_rng(0)
    s, (z, m, noise) = np.arange(3000) % 2, rng.normal(size=(3, 3000))
    m *= 1 + 0.5 * s
    frame = {"s": s, "z": z, "m": m, "y": m**2 + 0.3 * noise}
    assert abs(effects(frame, clusters=np.arange(3000) % 40).at["direct", "estimate"]) < 0.05


@pytest.mark.parametrize("learner", [PoissonRegressor(), LogisticRegression()])
def test_learners_get_the_outcome_as_it_is_beside_many_labels(learner):
    frame = with_labels("slopes", 0)
    frame["y"] = 1 * (frame["y"] - 0.5 * frame["s"] > 0)
    direct = effects(frame, regressor=learner, confidence=0.99).loc["direct"]
    assert direct["low"] < 0 < direct["high"] < 0.08


@pytest.mark.parametrize("learner", [GammaRegressor(), LogisticRegression()])
def test_learners_are_not_fitted_to_an_exact_score(learner):
    frame = people(np.random.default_rng(0))
    found = effects(frame, model=lambda rows: 1.0 + (rows["m"] > 12), regressor=learner)
    assert found.at["direct", "estimate"] == 0


def test_a_constant_outcome_has_no_effects():
    assert (effects(people(np.random.default_rng(0)).assign(y=0.7)) == 0).all(axis=None)


def test_a_number_that_the_reference_group_never_has_is_no_direct_effect():
    rng = np.random.default_rng(0)
    s, (z, months, noise) = np.arange(2000) % 2, rng.normal(size=(3, 2000))
    leave = (1 - s) * (rng.random(2000) < 0.2) * np.round(6 + months)
    with pytest.warns(OverlapWarning, match="Up to (1[89]|2[012])%"):
        found = effects({"s": s, "z": z, "m": leave, "y": z - 0.3 * leave + 0.3 * noise})
    assert found["estimate"][1:3].tolist() == pytest.approx([0, 0.2 * 6 * 0.3], abs=0.05)


def test_the_spurious_effect_has_its_error_where_the_gap_differs_by_label():
    """Without noise it is the difference of two means of the reference group's pay by label."""
    rng = np.random.default_rng(0)
    z, s, m = rng.integers(0, 60, 6000), np.arange(6000) % 2, rng.normal(size=6000)
    pay = rng.normal(size=60)[z]
    found = effects({"s": s, "z": z.astype(str), "m": m, "y": s * pay + 0.05 * m})
    expected = pay.std() * np.sqrt(2 / 3000)
    assert found.at["spurious", "standard_error"] == pytest.approx(expected, rel=0.07)


def test_a_product_of_three_columns_is_found_without_any_of_two():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 3000))
    s = 1 * (rng.random(3000) < expit(np.tanh(a * b * c)))
    frame = {"s": s, "a": a, "b": b, "c": c, "y": 2 * a * b * c + 0.5 * noise}
    direct = effects(frame, graph=[(name, "y") for name in "abcs"]).loc["direct"]
    assert direct["low"] < 0 < direct["high"] < 0.08


def test_a_rule_on_three_columns_leaves_little_error():
    errors = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        s, (z, m, k) = np.arange(2000) % 2, rng.normal(size=(3, 2000))
        m, k = m + 0.7 * s + 0.4 * z, k + 0.4 * s
        frame = {"s": s, "z": z, "m": m, "k": k, "y": 1 * ((m > 0.3) & (k + z > 0))}
        errors.append(effects(frame, graph=[*GRAPH, ("s", "k"), ("k", "y")]).iat[1, 0])
    assert np.sqrt(np.mean(np.square(errors))) < 0.008
