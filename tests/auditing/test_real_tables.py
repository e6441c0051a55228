"""Tables as they come: in any order, with gaps, weights, ages and amounts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import relative_risk
from sklearn.ensemble import HistGradientBoostingClassifier

from fairtwin import CausalGraph

NAIVE = {"methods": ["naive"]}
TIERS = CausalGraph.from_tiers([["sex", "age"], ["skill", "team"]])


def status(result, topic):
    return [each.status for each in result.findings if each.topic == topic]


@pytest.mark.parametrize("changes", [{}, {"graph": None, "methods": ["optimal_transport"]}])
def test_the_order_of_rows_changes_nothing(ask, staff, changes):
    coarse = staff.assign(skill=staff["skill"].round(), age=staff["age"] // 10)
    tables = [coarse, coarse.sort_values("skill").reset_index(drop=True)]
    one, other = (ask(each, n_resamples=10, **changes) for each in tables)
    lists = [
        found.flips.assign(id=table["id"][found.flips.index.get_level_values("row")].array)
        for found, table in zip((one, other), tables, strict=True)
    ]
    assert 0 < lists[0]["flip_probability"].min() < 0.9
    pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in lists))
    pd.testing.assert_frame_equal(one.counterfactual, other.counterfactual)
    assert one.findings == other.findings


def test_a_function_gets_the_users_own_index(ask, staff):
    named = staff.set_index("id")
    bonus = pd.Series(np.linspace(0, 0.2, len(named)), named.index)
    found = ask(named, model=lambda rows: bonus[rows.index] + 0.4)
    assert found.means["score"].xs("model")["F"] == pytest.approx(
        0.4 + bonus[named["sex"] == "F"].mean()
    )
    assert found.counterfactual.xs("mean_absolute_change", level="metric")["estimate"].max() == 0


def test_gaps_that_the_model_takes_keep_every_row(ask, staff):
    holed = staff.assign(skill=staff["skill"].mask(staff.index % 5 == 0))
    model = HistGradientBoostingClassifier(max_iter=10).fit(holed[["skill", "age"]], holed["hired"])
    found = ask(holed, model=model, drop_missing=True)
    twins = found.twins[found.method]
    assert found.settings["rows_used"] == 1200
    assert twins["skill"].isna().equals(holed["skill"][twins.index].isna())
    own = model.predict_proba(holed[["skill", "age"]])[twins.index, 1]
    assert found.means.loc[("model", "F"), "score"] == pytest.approx(own.mean())


def test_dropped_rows_are_reported_by_group(ask, staff):
    lost = (staff["sex"] == "F") & (staff.index % 4 == 0)
    holed = staff.assign(hired=staff["hired"].mask(lost), sex=staff["sex"].mask(staff.index == 1))
    with pytest.raises(ValueError, match="drop_missing"):
        ask(holed, model=None)
    found, women = ask(holed, drop_missing=True, model=None), (holed["sex"] == "F").sum()
    assert found.settings["rows_left_out"]["F"] == {"left_out": lost.sum(), "of": women}
    assert f"{lost.sum() / women:.1%} of 'F', 0.0% of 'M'" in repr(found)


def test_weights_give_the_rates_of_repeated_rows_and_honest_intervals(ask, staff):
    weights = staff.index % 3 * (1 + 4 * (staff["skill"] > 1))
    weighted = ask(staff.assign(w=weights), sample_weight="w", n_resamples=10)
    repeated = staff.loc[staff.index.repeat(weights)]
    repeated = ask(repeated.assign(id=range(len(repeated))), clusters="id", n_resamples=10)
    for name in ("groups", "gaps", "impact"):
        np.testing.assert_allclose(*(getattr(f, name)["estimate"] for f in (weighted, repeated)))
    np.testing.assert_allclose(weighted.means["score"], repeated.means["score"])
    for table in (lambda f: f.gaps.iloc[0], lambda f: f.counterfactual.dropna().iloc[0]):
        ours, theirs = table(weighted), table(repeated)
        assert ours["low"] < theirs["estimate"] < ours["high"]
        assert ours["high"] - ours["low"] > 1.5 * (theirs["high"] - theirs["low"])
    without_graph = ask(staff.assign(w=weights), sample_weight="w", graph=None)
    assert "w" not in without_graph.settings["features"]


@pytest.mark.parametrize("reference", ["under 40", "<40", 25])
def test_bands_move_the_number_that_the_model_reads(ask, staff, reference):
    found = ask(
        sensitive="age",
        reference=reference,
        bands={"age": 40},
        model=lambda rows: 0.9 - rows["age"] / 100,
        graph=CausalGraph.from_tiers([["sex", "age"], "skill"]),
    )
    older, twins = staff[staff["age"] >= 40], found.twins["sequential_transport"]
    assert found.means["score"].xs("model")["40 and over"] == pytest.approx(
        0.9 - older["age"].mean() / 100
    )
    assert set(twins) == set(staff) - {"hired"}
    assert (older["age"] - twins["age"]).between(18, 22).all()
    assert (older["skill"] - twins["skill"]).mean() == pytest.approx(1, abs=0.15)
    assert found.decomposition["direct"].item() == pytest.approx(0.2, abs=0.01)
    assert found.diagnostics.table["passed"].all()
    assert (found.flips["twin's age"] < 40).all() and found.explain(
        older.index[0], n_resamples=0
    ).person["age"] >= 40


@pytest.mark.parametrize("threshold", [None, 33_000])
def test_an_amount_is_audited(ask, staff, threshold):
    def pay(rows):
        return 30_000 + 2000 * (rows["sex"] == "M") + 3000 * rows["skill"]

    noise = np.random.default_rng(0).normal(0, 1000, 1200)
    data = staff.assign(hired=pay(staff) + noise)
    found = ask(data, model=pay, threshold=threshold, n_resamples=10)
    change = found.counterfactual.xs("demographic_parity", level="metric").iloc[1]
    assert 4200 < change["low"] < 5000 < change["high"] < 5800
    assert (
        status(found, "mean_score")[0] == "difference"
        and status(found, "mean_error")[0] == "unclear"
    )
    assert found.flips.empty == found.impact.empty == (threshold is None)
    assert "“F” group is worse off" in found.to_html(include_rows=True)
    assert json.loads(found.to_json(), parse_constant=pytest.fail)["summary"]


def test_a_stray_code_does_not_make_an_amount(ask, staff):
    with pytest.raises(ValueError, match="needs two values but has 3"):
        ask(staff.assign(hired=staff["hired"].mask(staff.index == 3, 99)))


def test_impact_ratios_agree_with_scipy_and_follow_what_is_welcome(ask, staff):
    picked = (staff["skill"] > 0.5).groupby(staff["sex"]).agg(["sum", "size"]).to_numpy().ravel()
    wanted, feared = (
        ask(model=lambda rows: 1.0 * (rows["skill"] > 0.5), welcome=each, graph=TIERS)
        for each in (True, False)
    )
    ours = wanted.impact.loc[("model", "F")]
    assert ours["estimate"] == pytest.approx(picked[0] / picked[1] / (picked[2] / picked[3]))
    theirs = relative_risk(*picked).confidence_interval()
    assert [ours["low"], ours["high"]] == pytest.approx(theirs, abs=0.01)
    assert wanted.summary["model"].who.startswith("The “F” group is worse off")
    assert feared.summary["model"].who.startswith("The “M” group is worse off")
    assert "widens through “skill, team” together" in wanted.summary["model"].through
    assert wanted.proxies.index[-1] == "age"


def test_a_failed_check_names_the_missing_arrow(ask):
    found = ask(graph=[("sex", "skill"), ("age", "team"), ("sex", "team")])
    assert "arrow from “age” to “skill”" in repr(found)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_weight": "skill", "graph": None}, "'skill' is negative in row"),
        ({"sample_weight": "team", "graph": None}, "must be numbers"),
        ({"sample_weight": [1, 2]}, "name of a column"),
        ({"bands": {"age": 40}}, "'age' is none"),
        ({"bands": {"sex": 40}}, "holds no numbers"),
        ({"sensitive": "age", "bands": {"age": 90}}, "Nobody's 'age' is 90 and over"),
        ({"sensitive": "age", "bands": {"age": "old"}}, "cut at numbers"),
    ],
)
def test_mistakes_are_named(ask, changes, message):
    with pytest.raises(ValueError, match=message):
        ask(**changes)
