"""Twins of tables that lack values, or whose rows have weights."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.base import clone

import fairtwin.dask
from fairtwin import FairAdapt, OptimalTransport, SequentialTransport
from fairtwin.analysis import diagnose
from fairtwin.conditionals import Conditional, Forest
from fairtwin.datasets import make_population

GROUPS = {"sensitive": "s", "reference": 1}
KINDS = pytest.mark.parametrize("kind", [SequentialTransport, FairAdapt, OptimalTransport])


def build(kind, graph):
    options = {"twin": "match"} if kind is OptimalTransport else {"graph": graph}
    if kind is FairAdapt:
        options["conditional"] = Forest(n_estimators=20)
    return kind(**GROUPS, **options)


def holed(frame, share=0.2):
    gaps = np.random.default_rng(1).random(frame.shape) < share
    return frame.mask(gaps & (frame.columns != "s"))


@KINDS
def test_gaps_stay_and_twins_still_match_the_reference_group(kind):
    people = make_population("categories", 4000)
    frame = holed(people.frame)
    method = build(kind, people.graph).fit(frame)
    twins, moved = method.transform(frame), frame["s"] == 0
    assert twins.isna().equals(frame.isna()) and twins.dtypes.equals(frame.dtypes)
    for name in ("years", "pay"):
        assert ks_2samp(twins[name][moved].dropna(), frame[name][~moved].dropna()).statistic < 0.06
    pd.testing.assert_frame_equal(method.transform(frame[::-7]), twins[::-7])
    assert kind is not SequentialTransport or diagnose(method, frame).table["passed"].all()


@pytest.mark.parametrize("name", ["curved", "heavy_tailed", "shifting_shape"])
def test_a_fifth_missing_costs_little_where_the_parents_are_known(name):
    errors = np.zeros(2)
    for seed in range(3):
        people = make_population(name, 5000, seed)
        frame, method = holed(people.frame), build(SequentialTransport, people.graph)
        found = [clone(method).fit_transform(each) for each in (frame, people.frame)]
        for column in people.graph.descendants("s"):
            known = frame[[column, *people.graph.parents(column)]].notna().all(axis=1)
            true = people.twins[column][known]
            errors += [(each[column] - true).abs().mean() / true.std() for each in found]
    assert errors[0] < 1.6 * errors[1]


def test_children_are_moved_knowing_what_is_missing():
    rng = np.random.default_rng(0)
    s, x, lost = np.arange(6000) % 2, rng.normal(size=6000), rng.random(6000) < 0.3
    y = x * ~lost + 3 * s * lost + rng.normal(size=6000) / 3
    frame = pd.DataFrame({"s": s, "x": np.where(lost, np.nan, x), "y": y})
    twins = build(SequentialTransport, [("s", "y"), ("x", "y")]).fit_transform(frame)
    change = (twins["y"] - y)[s == 0].groupby(lost[s == 0]).mean()
    assert change.tolist() == pytest.approx([0, 3], abs=0.15)


def test_totals_bounds_dummies_and_types_survive_gaps():
    rng, s = np.random.default_rng(0), np.arange(2000) % 2
    frame = pd.DataFrame({"s": s, "a": rng.poisson(30 + 9 * s), "b": rng.poisson(20, 2000)})
    frame["total"], frame["flag"] = frame["a"] + frame["b"], rng.random(2000) < 0.3 + 0.4 * s
    frame = holed(frame).convert_dtypes()
    jobs = pd.get_dummies(rng.binomial(2, 0.3 + 0.4 * s), "job", dtype=float)
    frame = frame.join(jobs.mask(pd.Series(rng.random(2000) < 0.1), axis=0))
    graph = [("a", "total"), ("b", "total"), *(("s", n) for n in ["a", "b", "flag", *jobs])]
    twins = build(SequentialTransport, graph).fit_transform(frame)
    assert twins.isna().equals(frame.isna()) and twins.dtypes.equals(frame.dtypes)
    assert (twins["a"] + twins["b"] - twins["total"]).dropna().eq(0).all()
    assert twins[list(jobs)].dropna().sum(axis=1).eq(1).all()
    totals = twins["total"].groupby(s).mean()
    assert totals[0] == pytest.approx(totals[1], abs=1)


@KINDS
def test_new_rows_may_lack_what_fit_never_did_also_on_dask(kind):
    people = make_population("categories", 1500)
    method, frame = build(kind, people.graph).fit(people.frame), holed(people.frame)
    twins = method.transform(frame)
    assert twins.isna().equals(frame.isna())
    assert twins["pay"].mean() == pytest.approx(people.twins["pay"].mean(), rel=0.06)
    parts = fairtwin.dask.transform(method, dd.from_pandas(frame, npartitions=3)).compute()
    pd.testing.assert_series_equal(parts["pay"], twins["pay"])


def test_a_column_that_a_whole_group_lacks():
    frame = make_population("linear", 400).frame
    method = build(SequentialTransport, [("s", "grade"), ("s", "test"), ("grade", "test")])
    lacking = frame.assign(grade=frame["grade"].where(frame["s"] == 1))
    assert method.fit_transform(lacking).isna().equals(lacking.isna())
    with pytest.raises(ValueError, match=r"'grade' is missing for .* the reference group"):
        method.fit(frame.assign(grade=frame["grade"].where(frame["s"] == 0)))


@KINDS
@pytest.mark.parametrize("name", ["curved", "multimodal"])
def test_weights_undo_a_biased_sample(kind, name):
    people = make_population(name, 9000)
    last = people.frame.columns[-1]
    high = people.frame[last] > people.frame[last].median()
    odds = np.where(high == people.frame["s"], 0.25, 1.0)
    kept = np.random.default_rng(1).random(9000) < odds
    frame, weights = people.frame[kept], 1 / odds[kept]
    moved, spread = (frame["s"] == 0).to_numpy(), frame[last].std()
    true = people.frame.query("s == 1")[last].mean()
    errors = [
        np.average(
            build(kind, people.graph).fit(frame, None, w).transform(frame)[last],
            weights=weights * moved,
        )
        - true
        for w in (weights, None)
    ]
    assert abs(errors[0]) < min(0.12 * spread, abs(errors[1]) / 2)


def test_whole_weights_give_the_plan_of_repeated_rows():
    frame = make_population("linear", 300).frame
    weights = np.arange(300) % 4
    weighted = OptimalTransport(**GROUPS).fit(frame, sample_weight=weights)
    repeated = OptimalTransport(**GROUPS).fit(frame.loc[frame.index.repeat(weights)])
    assert weighted.cost_ == pytest.approx(repeated.cost_)
    pd.testing.assert_frame_equal(*(m.transform(frame[weights > 0]) for m in (weighted, repeated)))


def test_the_scale_of_weights_means_nothing():
    people = make_population("curved", 600)
    weights, method = 1 + np.arange(600) % 3, build(SequentialTransport, people.graph)
    same, plain = (
        method.fit_transform(people.frame, sample_weight=w) for w in (np.full(600, 7), None)
    )
    pd.testing.assert_frame_equal(same, plain)
    pd.testing.assert_frame_equal(
        *(method.fit_transform(people.frame, sample_weight=w) for w in (weights, 1024 * weights))
    )


def test_a_model_of_ones_own_must_say_that_it_copes():
    people = make_population("linear", 100)
    method = SequentialTransport(graph=people.graph, conditional=Conditional(), **GROUPS)
    with pytest.raises(ValueError, match="cannot use sample_weight"):
        method.fit(people.frame, sample_weight=np.arange(100))
    with pytest.raises(ValueError, match=r"'grade' has .* missing"):
        method.fit(holed(people.frame))


@pytest.mark.parametrize("noise", [1, 0.05], ids=["loose", "close"])
def test_a_missing_confounder_does_not_move_with_the_group(noise):
    """The groups differ in z, which alone causes y. So nobody's y changes."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    rows = pd.DataFrame({"z": z, "s": rng.logistic(1.5 * z) > 0, "y": rng.normal(2 * z, noise)})
    rows.loc[::4, "z"] = np.nan
    graph = [("z", "s"), ("z", "y"), ("s", "y")]
    twins = SequentialTransport(graph=graph, sensitive="s", reference=True).fit_transform(rows)
    moves = (twins["y"] - rows["y"])[::4][~rows["s"][::4]]
    assert moves.mean() == pytest.approx(0, abs=0.15)
