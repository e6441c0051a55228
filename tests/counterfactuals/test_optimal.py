import pickle
import subprocess
import sys

import numpy as np
import ot
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone

from fairtwin import OptimalTransport
from fairtwin.datasets import load_adult, load_law

both_twins = pytest.mark.parametrize("twin", ["mean", "match"])


def method(**options):
    return OptimalTransport(sensitive="s", reference="b", **options)


def people(n=300, seed=0, groups="ab"):
    rng = np.random.default_rng(seed)
    s = rng.choice(list(groups), n)
    lift = s == "b"
    return pd.DataFrame(
        {
            "s": s,
            "x": rng.normal(lift, 1).round(1),
            "count": rng.poisson(1 + lift),
            "job": np.where(rng.random(n) < 0.3 + 0.3 * lift, "x", rng.choice(["y", "z"], n)),
            "flag": rng.random(n) < 0.3 + 0.4 * lift,
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), ["lo", "mid", "hi"], True),
        }
    )


def test_the_mean_twin_is_the_barycentric_map_of_the_dense_plan():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(size=(300, 2)), rng.gamma(2, size=(451, 2))]) * [1, 50]
    frame = pd.DataFrame(values, columns=["u", "v"]).assign(s=["a"] * 300 + ["b"] * 451)
    scaled = values / values.std(axis=0)
    plan = ot.emd([], [], cdist(scaled[:300], scaled[300:], "sqeuclidean"))
    twins = method().fit_transform(frame)
    np.testing.assert_allclose(twins[["u", "v"]][:300], 300 * plan @ values[300:])
    assert_frame_equal(twins[300:], frame[300:])


def test_the_cost_scales_numbers_and_counts_a_changed_label_once():
    frame = people()
    numbers = frame[["x", "count", "flag"]].assign(grade=frame["grade"].cat.codes).astype(float)
    numbers, jobs = (numbers / numbers.std(ddof=0)).to_numpy(), frame["job"].to_numpy()
    a = (frame["s"] == "a").to_numpy()
    costs = cdist(numbers[a], numbers[~a], "sqeuclidean") + (jobs[a, None] != jobs[~a])
    assert method().fit(frame).cost_ == pytest.approx(ot.emd2([], [], costs))
    assert method().fit(frame.assign(x=frame["x"] * 1e6 + 5)).cost_ == pytest.approx(
        ot.emd2([], [], costs)
    )


def test_law_reaches_the_cost_of_the_published_plan():
    fitted = OptimalTransport(sensitive="race", reference="White", scale=False).fit(load_law().X)
    assert fitted.cost_ == pytest.approx(67.2230608, abs=1e-7)


def test_new_rows_follow_the_gaussian_map():
    rng = np.random.default_rng(0)
    stretch = np.array(
        [[1.5, 0.5], [0.5, 0.8]]
    )  # Symmetric and positive, so it is the optimal map.
    values = np.vstack([rng.normal(size=(1500, 2)), rng.normal(size=(2000, 2)) @ stretch + 3])
    fitted = method(scale=False).fit(pd.DataFrame(values).assign(s=["a"] * 1500 + ["b"] * 2000))
    new = rng.normal(size=(500, 2))
    twins = fitted.transform(pd.DataFrame(new).assign(s="a"))
    assert abs(twins[[0, 1]] - (new @ stretch + 3)).mean(axis=None) < 0.12


@both_twins
@settings(derandomize=True, deadline=None, max_examples=10)
@given(seed=st.integers(0, 1000))
def test_a_twin_depends_on_neither_batch_nor_order(twin, seed):
    frame = people(160, seed, "abc")
    train = frame[:110]
    twins = method(twin=twin).fit(train).transform(frame)
    refitted = method(twin=twin).fit(train.sample(frac=1, random_state=seed).iloc[:, ::-1])
    for rows in (frame[::-1], frame[100:120], frame[3:4], frame[-1:]):
        assert_frame_equal(
            refitted.transform(rows), twins.loc[rows.index], check_dtype=False, check_exact=True
        )


def test_equal_people_get_equal_mean_twins():
    frame = people()[["s", "count", "job"]]
    twins = method().fit_transform(frame)
    assert twins.groupby([frame[name] for name in frame]).nunique().eq(1).all(axis=None)


def test_mean_twins_keep_labels_bounds_and_constants():
    frame = people().assign(constant=0.1)
    twins = method().fit(frame).transform(people(seed=1).assign(constant=0.1))
    assert (twins.dtypes == frame.dtypes).drop("count").all()
    assert set(twins["job"]) == {"x", "y", "z"}
    assert twins["count"].min() == 0
    assert (twins["constant"] == 0.1).all()


def test_matched_twins_are_real_people_in_the_reference_proportions():
    frame = people(6000)[["s", "count", "job", "flag"]]
    moved, reference = frame[frame["s"] == "a"], frame[frame["s"] == "b"]
    twins = method(twin="match").fit(frame).transform(moved)
    assert (twins.dtypes == frame.dtypes).all()
    assert set(twins.itertuples(index=False)) <= set(reference.itertuples(index=False))
    for name in ["count", "job", "flag"]:
        gaps = twins[name].value_counts(normalize=True) - reference[name].value_counts(
            normalize=True
        )
        assert gaps.abs().max() < 0.025
    assert not twins.equals(method(twin="match", random_state=1).fit(frame).transform(moved))


def test_matched_twins_keep_the_zeros_of_capital_gain():
    frame = load_adult().frame[["sex", "capital_gain"]]
    fitted = OptimalTransport(sensitive="sex", reference="Female", twin="match").fit(frame)
    gains, men = fitted.transform(frame)["capital_gain"], frame["sex"] == "Male"
    assert gains.min() == 0
    assert (gains[men] == 0).mean() == pytest.approx((gains[~men] == 0).mean(), abs=0.005)


@both_twins
def test_nobody_moves_between_identical_groups(twin):
    half = people(400)
    frame = pd.concat([half.assign(s="a"), half.assign(s="b")])
    fitted = method(twin=twin).fit(frame)
    assert fitted.cost_ == 0
    assert_frame_equal(fitted.transform(frame), frame.assign(s="b"), check_exact=True)


def test_each_intersection_has_its_own_plan():
    frame = pd.DataFrame(
        {"s": list("aaaabbbb"), "t": [0, 0, 1, 1] * 2, "x": [0, 1, 11, 10, 20, 21, 30, 31]}
    )
    fitted = OptimalTransport(sensitive=["s", "t"], reference=("b", 1), scale=False).fit(frame)
    assert fitted.transform(frame)["x"].tolist() == [30, 31, 31, 30, 30, 31, 30, 31]
    assert fitted.costs_ == {("a", 0): 900, ("a", 1): 400, ("b", 0): 100}
    assert fitted.cost_ == pytest.approx(1400 / 3)


def test_the_outcome_and_unlisted_columns_are_neither_read_nor_changed():
    frame = people().assign(y=np.nan)
    before = frame.copy()
    fitted = method(outcome="y").fit(frame)
    assert_frame_equal(fitted.transform(frame), method().fit_transform(people()).assign(y=np.nan))
    assert "y" not in fitted.transform(people())
    twins = method(columns=["x"]).fit_transform(frame)
    assert_frame_equal(twins.drop(columns=["s", "x"]), frame.drop(columns=["s", "x"]))
    assert_frame_equal(frame, before)


def test_numbers_declared_nominal_are_never_averaged():
    frame = pd.DataFrame({"s": list("abbb"), "code": [1, 2, 2, 8]})
    assert method().fit_transform(frame)["code"][0] == 4
    assert method(kinds={"code": "nominal"}).fit_transform(frame)["code"][0] == 2


def test_it_survives_cloning_and_pickling():
    fitted = clone(method(twin="match")).fit(people())
    new = people(seed=1)
    assert_frame_equal(pickle.loads(pickle.dumps(fitted)).transform(new), fitted.transform(new))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"twin": "matched"}, "Did you mean 'match'"),
        ({"scale": "no"}, "scale cannot be 'no'"),
        ({"columns": ["x", "s"]}, "columns includes 's'"),
        ({"columns": ["x"], "outcome": "x"}, "columns includes 'x'"),
        ({"columns": []}, "no column to transport"),
        ({"columns": ["jobs"]}, "Did you mean 'job'"),
        ({"outcome": "flags"}, "Did you mean 'flag'"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        method(**options).fit(people())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.inf}, "'x' has .* infinite"),
        ({"x": 1e300}, "'x' has the value 1e.300"),
        ({"job": "w"}, "'job' has the value 'w'"),
        ({"s": "c"}, "group 'c' of 's' was not seen"),
    ],
)
def test_bad_rows_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        method().fit(people()).transform(people().assign(**change))


def test_only_distinct_rows_count_towards_a_refusal():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 2)), columns=["u", "v"])
    frame["s"] = np.resize(["a", "b"], len(frame))
    with pytest.raises(ValueError, match=r"100,000 distinct rows.*sample.*SequentialTransport"):
        method().fit(frame)
    assert method().fit(frame.round()).cost_ < 0.05


def test_the_solver_library_loads_only_when_needed():
    code = "import sys; from fairtwin import OptimalTransport; sys.exit('ot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
