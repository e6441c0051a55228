"""decompose_gap on awkward tables, and what it gives a paper."""

import pickle
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_ind
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from benchmarks import awkward
from fairtwin import CausalGraph
from fairtwin.analysis import OverlapWarning, decompose_gap
from fairtwin.metrics import UndefinedMetricWarning

pytestmark = pytest.mark.filterwarnings("ignore::fairtwin.analysis.OverlapWarning")


def split(table, frame=None, **changes):
    return decompose_gap(table.frame if frame is None else frame, **table.question | changes)


def make(name="plain", seed=0, **options):
    build = awkward.TABLES.get(name) or getattr(awkward, name)
    return build(np.random.default_rng(seed), **options)


@pytest.mark.filterwarnings("ignore::fairtwin.metrics.UndefinedMetricWarning")
@pytest.mark.parametrize("name", [name for name in awkward.TABLES if name != "rare_80_of_2000"])
def test_intervals_cover_on_awkward_tables(name):
    tables = [make(name, seed) for seed in range(16)]
    found = pd.concat([split(table, confidence=0.99).effects[1:3] for table in tables])
    errors = (found["estimate"] - [tables[0].direct, tables[0].indirect] * 16).to_numpy()
    assert (abs(errors) > found["high"] - found["estimate"]).sum() <= 4 < found["high"].count()
    assert abs(errors[::2].mean()) < found["standard_error"].iloc[::2].mean()


def test_rare_amounts_in_a_small_group_get_a_reason_in_place_of_an_interval():
    with pytest.warns(UndefinedMetricWarning, match="rare or very large") as caught:
        gap = split(make("rare_80_of_2000"))
    assert len(caught) == 1 and gap.notes[0] in repr(gap) and "rare" in gap.to_latex()
    for table in (gap.effects, gap.paths, gap.shares, gap.bounds(0.1, 0.1)):
        assert table["estimate"].notna().all() and table[["low", "high"]].isna().all(axis=None)


def test_groups_that_barely_meet_get_no_interval_for_the_direct_effect():
    table = make()
    with pytest.warns(UndefinedMetricWarning, match="no counterpart"):
        gap = split(table, table.frame.eval("w = w + 5 * s"))
    assert gap.effects["low"].isna().tolist() == [False, True, True, False]


def test_overlap_is_counted_from_the_labels_however_they_are_coded():
    table = make("labels_200")
    own, reference = (rows["w"] for _, rows in table.frame.groupby("s"))
    with pytest.warns(OverlapWarning):
        gap = split(table)
    assert gap.overlap["unmatched"].item() == pytest.approx((~own.isin(reference)).mean())
    table.frame = pd.get_dummies(table.frame, columns=["w"])
    graph = [
        (a, b) for name in table.frame.filter(like="w_") for a, b in [("s", name), (name, "y")]
    ]
    dummies = decompose_gap(table.frame, graph=graph, sensitive="s", reference=1, outcome="y")
    np.testing.assert_allclose(dummies.effects["estimate"], gap.effects["estimate"], atol=1e-6)


def test_mediators_of_one_tier_are_one_path():
    rng = np.random.default_rng(0)
    s, common = np.arange(4000) % 2, 1.5 * rng.normal(size=4000)
    a, b = (sign * s + common + rng.normal(size=4000) for sign in (1, -1))
    frame = pd.DataFrame({"s": s, "a": a, "b": b, "y": a + b + rng.normal(size=4000)})
    for graph in (CausalGraph.from_tiers("s < a, b < y"), ["sa", "sb", "ay", "by"]):
        graph = list(map(tuple, graph)) if isinstance(graph, list) else graph
        paths = decompose_gap(frame, graph=graph, sensitive="s", reference=1, outcome="y").paths
        assert paths.index.tolist() == ["a, b"] and paths["low"].item() < 0 < paths["high"].item()


@pytest.mark.parametrize("digits", [9, 0])
def test_copies_of_the_table_change_nothing(digits):
    table = make(n=600)
    frame = table.frame.round(digits)
    twice = pd.concat([frame, frame]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(split(table, twice).effects, split(table, frame).effects)


def test_copies_of_some_rows_stay_in_one_fold():
    table = make(n=600)
    learner = {"regressor": ExtraTreesRegressor(10, random_state=0)}  # It would recall a copy.
    copies = 1 + (np.arange(600) < 300)
    repeated = split(table, table.frame.loc[table.frame.index.repeat(copies)], **learner)
    pd.testing.assert_frame_equal(
        repeated.effects, split(table, sample_weight=copies, **learner).effects
    )


@pytest.mark.parametrize("kind", ["flags", "score", "pay scale", "jobs", "heap"])
def test_people_who_are_merely_alike_count_separately(kind):
    table = make("labels_200") if kind == "jobs" else make()
    frame, options = table.frame, {}
    if kind == "flags":
        frame = (frame > 0).astype(int)
    elif kind == "jobs":
        frame = frame.assign(y=1 * (frame["y"] > 0))
    elif kind == "heap":
        frame = frame.round(2)
        frame.loc[:99, ["z", "w", "y"]] = 3
    else:
        frame = (2 * frame).round().assign(s=frame["s"]).eval("y = z + 1.001 * w + 0.01 * s")
        options = (
            {"model": lambda rows: rows.eval("z + 1.001 * w + 0.01 * s")} if kind == "score" else {}
        )
    test = ttest_ind(*(rows["y"] for _, rows in frame.groupby("s")), equal_var=False)
    total = split(table, frame, **options).effects.loc["total"]
    assert total["estimate"] / total["standard_error"] == pytest.approx(-test.statistic, rel=0.01)


def test_clustered_errors_are_those_of_the_clusters_means():
    table = make("panel_100_by_8")
    means = table.frame.groupby(["s", "id"])["y"].mean().groupby("s")
    gap = split(table)
    expected = np.sqrt((means.var(ddof=0) / 50).sum())
    assert gap.effects.at["total", "standard_error"] == pytest.approx(expected)
    renamed = table.frame[::-1].assign(id=lambda rows: rows["id"].map("p{}".format))
    pd.testing.assert_frame_equal(split(table, renamed).effects, gap.effects)
    with pytest.warns(UndefinedMetricWarning, match="only 2 independent"):
        assert split(table, clusters=table.frame["id"] % 4).effects["low"].isna().all()


def test_shares_have_fiellers_limits():
    table = make()
    gap = split(table, table.frame.eval("y = y + 0.5 * s"))
    shares, effects = gap.shares, gap.effects["estimate"]
    assert shares["estimate"][:3].tolist() == pytest.approx(list(effects[1:] / effects["total"]))
    true = 0.5 / (1.2 + np.ptp(table.frame.groupby("s")["z"].mean()))
    assert (
        true - 0.08 < shares.at["direct", "low"] < true < shares.at["direct", "high"] < true + 0.08
    )
    level = table.frame.assign(y=table.frame["y"] - effects["total"] * table.frame["s"])
    assert split(table, level.eval("y = y + 0.5 * s")).shares["low"].isna().all()


def test_repeats_steady_the_estimate_and_the_seed_matters():
    table, learner = make(n=300), {"regressor": ExtraTreesRegressor(3, random_state=0)}
    once, often = (
        np.std(
            [
                split(table, n_repeats=n, random_state=seed, **learner).effects.iat[1, 0]
                for seed in range(5)
            ]
        )
        for n in (1, 6)
    )
    assert 0 < often < once
    effects = split(table, n_repeats=3, random_state=None).effects["estimate"]
    assert effects[1:].sum() == pytest.approx(effects["total"])


def test_the_users_learners_are_the_ones_used():
    table = make(curved=True)
    blind = split(table, regressor=DummyRegressor(), classifier=DummyClassifier()).effects
    assert blind.at["direct", "estimate"] == pytest.approx(blind.at["total", "estimate"], abs=0.01)
    quadratic = make_pipeline(PolynomialFeatures(), LinearRegression())
    weights = 1 + np.arange(3000) % 3
    right = split(
        table, regressor=quadratic, classifier=DummyClassifier(), sample_weight=weights
    ).effects
    assert abs(right.at["direct", "estimate"]) < 0.06 and not hasattr(quadratic[-1], "coef_")


def test_what_a_model_adds_has_a_paired_interval():
    table = make()
    table.frame["copy"] = table.frame["y"]
    added = split(table, model=lambda rows: rows["copy"] + 0.1 * rows["s"]).added_by_model
    assert added["estimate"].tolist() == pytest.approx([0.1, 0.1, 0, 0], abs=1e-3)
    assert added["standard_error"].max() < 1e-3 < split(table).effects["standard_error"].min()
    gap = split(table, model=lambda rows: expit(rows["w"] + rows["s"]))
    pd.testing.assert_series_equal(
        gap.added_by_model["score"], gap.effects["estimate"], check_names=False
    )
    with pytest.raises(ValueError, match="both model and outcome"):
        _ = split(table).added_by_model


def test_a_result_can_be_saved_and_long_work_shows_progress(capsys):
    gap = split(make(n=300), progress=True)
    assert "2/2" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(gap)).benchmark("z").equals(gap.benchmark("z"))


def test_latex_holds_the_figures_and_keeps_names_as_text(tmp_path):
    table, name = make(), r"[R&D_%] \input{x} $~^<#"
    frame, graph = table.frame.rename(columns={"w": name}), [("s", name), (name, "y"), ("z", "y")]
    gap = split(table, frame, graph=graph)
    text = gap.to_latex(caption=name, label="tab:gap")
    assert r"\input" not in text and f"${gap.effects.at['indirect', 'estimate']:.3f}$" in text
    with pytest.raises(ValueError, match="label may hold only"):
        gap.to_latex(label="}")
    if shutil.which("pdflatex"):
        preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        page = preamble + text + r"\end{document}"
        (tmp_path / "page.tex").write_text(page)
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "page"], cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0 and b"Overfull" not in done.stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clusters": "nobody"}, "no column 'nobody'"),
        ({"clusters": [1, 2]}, "one entry for each row"),
        ({"n_repeats": 0}, "1 or more"),
        ({"random_state": "a"}, "random_state must be"),
        ({"classifier": LinearRegression()}, "predict_proba"),
        ({"classifier": LogisticRegression(), "linear": True}, "leave classifier unset"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        split(make(n=100), **changes)


def test_a_column_that_one_group_lacks_is_named():
    table = make(n=300)
    with pytest.raises(ValueError, match="a value in all of 'w'"):
        split(table, table.frame.assign(w=table.frame["w"].where(table.frame["s"] == 1)))


@pytest.mark.parametrize("shape", ["rules", "network", "products"])
def test_the_default_learner_follows_what_is_not_additive(shape):
    tables = [make("tangled", seed, shape=shape) for seed in range(4)]
    flexible, linear = (
        np.mean([split(table, linear=each).effects.at["direct", "estimate"] for table in tables])
        for each in (False, True)
    )
    assert abs(flexible - 0.3) < abs(linear - 0.3) / 2


def test_labels_that_cannot_be_balanced_together_do_not_spoil_the_robustness_value():
    table = make("labels_200")
    frame = table.frame.assign(w2=table.frame["w"].mask(table.frame.index % 97 == 0, "other"))
    frame.loc[frame.index[frame["s"] == 0][:20], "w2"] = frame["w"].mode()[0]
    one, both = (
        split(each).sensitivity["bias_scale"] for each in (table, awkward.Table(frame, 0, 0))
    )
    assert both["direct"] < 2 * one["direct"]


def test_learners_get_the_outcome_as_it_is():
    table = make()
    chosen, counts = (
        table.frame.assign(y=each)
        for each in (1 * (table.frame["y"] > 0), np.exp(table.frame["y"] / 3))
    )
    for frame, learner in [(chosen, LogisticRegression()), (counts, PoissonRegressor(alpha=0))]:
        direct = split(table, frame, regressor=learner, confidence=0.999).effects.loc["direct"]
        assert direct["low"] < 0 < direct["high"] < 0.1
    with pytest.raises(ValueError, match="Pass a regressor"):
        split(table, regressor=LogisticRegression())


@pytest.mark.parametrize("change", ["y = 3", "y = s", "y = 2 * w", "w = 1", "z = w", "w = w + 1e8"])
@pytest.mark.parametrize("linear", [False, True])
def test_degenerate_tables_give_finite_parts_that_sum_to_the_gap(change, linear):
    table = make(n=400)
    with warnings.catch_warnings(action="error"):
        gap = split(table, table.frame.eval(change), linear=linear)
        assert gap.to_latex() and repr(gap)
    effects = gap.effects["estimate"]
    assert np.isfinite(gap.effects).all(axis=None) and np.isfinite(gap.sensitivity).all(axis=None)
    assert effects[1:].sum() == pytest.approx(effects["total"], abs=1e-9)
    direct = {"y = 3": 0, "y = s": 1, "y = 2 * w": 0}.get(change)
    assert direct is None or effects["direct"] == pytest.approx(direct, abs=1e-3)


def two_groups(n_moved, n_reference):
    rng, n = np.random.default_rng(0), n_moved + n_reference
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["z", "w", "y"])
    question = {"graph": CausalGraph.from_tiers("s, z < w < y"), "sensitive": "s", "outcome": "y"}
    return frame.assign(s=1 * (np.arange(n) >= n_moved)), question | {"reference": 1}


def test_a_small_group_with_no_events_is_not_taken_to_be_certain():
    frame, question = two_groups(60, 2000)
    with pytest.warns(UndefinedMetricWarning, match="rare or very large"):
        found = decompose_gap(frame.eval("y = (y > 1.3) * s"), **question)
    assert found.effects["low"].isna().all()
    frame, question = two_groups(600, 2000)
    assert not decompose_gap(frame.eval("y = (y > 1.3) * s"), **question).notes


def test_rounding_is_no_effect():
    frame, question = two_groups(500, 500)
    for power in range(1, 6):
        found = decompose_gap(frame.assign(w=1, y=frame["y"] + frame["z"] * power), **question)
        indirect = found.effects.loc["indirect"]
        assert indirect["low"] <= indirect["estimate"] == 0 <= indirect["high"]


def test_what_a_model_adds_says_why_it_has_no_interval():
    frame, question = two_groups(60, 2000)
    frame["y"] = 1e4 * (frame["y"] > 2.5)
    found = decompose_gap(frame, model=lambda rows: rows["w"] + rows["z"], **question)
    with pytest.warns(UndefinedMetricWarning, match="model adds"):
        assert found.added_by_model["low"].isna().all()
