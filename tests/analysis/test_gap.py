"""Splitting a gap, and a change of score, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from sklearn.linear_model import LinearRegression

from fairtwin import CausalGraph, Naive, SequentialTransport
from fairtwin.analysis import OverlapWarning, counterfactual_intervals, decompose, decompose_gap
from fairtwin.datasets import load_table, make_population
from fairtwin.plots import plot_gap

GROUPS = {"sensitive": "s", "reference": 1}
EQUATIONS = {
    "age": lambda u: ndtri(u),
    "s": lambda u, age: 1 * (u < expit(0.5 * age)),
    "school": lambda u, s, age: 0.5 * s + 0.3 * age + ndtri(u),
    "hours": lambda u, s, school: 0.4 * s + 0.6 * school + ndtri(u),
    "pay": lambda u, s, age, school, hours: s + 2 * age + school + 2 * hours + ndtri(u),
}
PEOPLE = make_population(EQUATIONS, 8000)
DATA = PEOPLE.frame


def split(data=DATA, **changes):
    return decompose_gap(data, **{"graph": PEOPLE.graph, "outcome": "pay", **GROUPS} | changes)


def holds(table, values):
    return (table["low"] <= values).all() and (table["high"] >= values).all()


@pytest.mark.parametrize("linear", [False, True])
def test_the_linear_closed_form(linear):
    found, older = split(linear=linear, confidence=0.99), np.ptp(DATA.groupby("s")["age"].mean())
    parts = [1, 0.5 * (1 + 2 * 0.6) + 0.4 * 2, older * (2 + 0.3 * 2.2)]
    assert holds(found.effects, [sum(parts), *parts]) and holds(found.paths, [1.1, 0.8])
    assert (found.effects["high"] - found.effects["low"]).max() < 0.7
    effects = found.effects["estimate"]
    assert effects["total"] == pytest.approx(np.ptp(DATA.groupby("s")["pay"].mean()))
    assert effects.iloc[1:].sum() == pytest.approx(effects["total"])
    assert found.paths["estimate"].sum() == pytest.approx(effects["indirect"])


def test_the_linear_case_is_oaxaca_blinder():
    data = DATA.eval("pay = pay + school * hours + age**2")
    others, home = (rows for _, rows in data.groupby("s"))
    columns = ["age", "school", "hours"]
    line = LinearRegression().fit(home[columns], home["pay"])
    unexplained = line.predict(others[columns]).mean() - others["pay"].mean()
    assert split(data, linear=True).effects.at["direct", "estimate"] == pytest.approx(unexplained)


def test_it_agrees_with_the_twins_and_is_exact_for_a_model():
    def model(rows):
        return expit(rows["school"] * rows["hours"] / 2 + rows["age"])

    found = split(model=model).effects
    assert found.loc["direct"].abs().max() < 1e-12
    method = SequentialTransport(graph=PEOPLE.graph, outcome="pay", **GROUPS)
    twins = counterfactual_intervals(method, model, DATA, n_resamples=10).iloc[0]
    true = (model(PEOPLE.twins) - model(DATA)).mean()
    assert holds(found.loc["indirect"], true) and holds(twins, true)


def test_a_model_that_reads_beyond_the_graph_is_regressed():
    found = split(DATA.assign(extra=DATA["s"] * 2.0 + DATA.index % 7), model=lambda x: x["extra"])
    assert holds(found.effects.loc["direct"], 2)


def test_reordering_a_tier_is_reported_and_a_block_is_immune():
    one, other = (
        split(graph=CausalGraph.from_tiers([["s", "age"], tier, "pay"]), split_tiers=True)
        for tier in (["school", "hours"], ["hours", "school"])
    )
    pd.testing.assert_frame_equal(one.effects, other.effects)
    assert one.paths.at["school", "if_last"] == pytest.approx(other.paths.at["school", "estimate"])
    assert one.paths.at["hours", "if_first"] > one.paths.at["hours", "estimate"] + 0.5
    block = split(blocks={"both": ["school", "hours"]}).paths.loc["both"]
    assert block[:3].tolist() == pytest.approx(one.effects.loc["indirect"][:3].tolist())
    assert len(plot_gap(one).patches) == 6


def test_weights_act_as_repeats():
    weights = 1 + 4 * (DATA["school"] > 0)
    weighted = split(DATA.assign(w=weights), sample_weight="w", linear=True).effects
    repeated = split(DATA.loc[DATA.index.repeat(weights)], linear=True).effects
    np.testing.assert_allclose(weighted, repeated)
    assert holds(split(sample_weight=weights).effects, repeated["estimate"])


def test_several_groups_labels_and_missing_values():
    third = (DATA["s"] == 0) & (DATA.index % 2 == 0)
    data = DATA.assign(s=DATA["s"].mask(third, 2), pay=DATA["pay"] - 3 * third)
    data["age"] = data["age"].mask(DATA.index % 50 == 0)
    found = split(data, confidence=0.999)
    assert holds(found.effects_by_group.xs("direct", level="effect"), [1, 4])
    assert holds(found.effects.loc["direct"], 2.5)
    worded = split(DATA.assign(pay=np.where(DATA["pay"] > 0, "high", "low")), pos_label="high")
    total = np.ptp((DATA["pay"] > 0).groupby(DATA["s"]).mean())
    assert worded.effects.at["total", "estimate"] == pytest.approx(total)


def test_the_order_of_rows_changes_nothing():
    pd.testing.assert_frame_equal(split(DATA[::-1]).paths, split().paths)


def test_poor_overlap_is_reported():
    with pytest.warns(OverlapWarning, match="no counterpart"):
        found = split(DATA.assign(hours=DATA["hours"] + 4 * DATA["s"]))
    assert found.overlap["poor"].item() and not split().overlap["poor"].item()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": None}, "Set outcome"),
        ({"outcome": "Pay"}, "Did you mean 'pay'"),
        ({"graph": [("age", "pay")]}, "not in the graph"),
        ({"blocks": {"b": ["age"]}}, "does not affect"),
        ({"blocks": {"a": ["hours"], "b": ["hours"]}}, "in the blocks 'a', 'b'"),
        ({"sample_weight": -(DATA["age"] ** 2)}, "negative"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        split(**changes)


@pytest.fixture(scope="module")
def method():
    return SequentialTransport(graph=PEOPLE.graph, outcome="pay", **GROUPS).fit(DATA)


@pytest.mark.parametrize("n_orders", [64, 2])
def test_shapley_halves_an_interaction(method, n_orders):
    own = DATA.query("s == 0")
    twin = method.transform(own)
    terms = decompose(
        method, lambda x: x["school"] * x["hours"], own, split="shapley", n_orders=n_orders
    ).terms
    expected = (twin["school"] - own["school"]) * (twin["hours"] + own["hours"]) / 2
    np.testing.assert_allclose(terms["school"], expected, atol=1e-9)
    np.testing.assert_allclose(terms["direct"], 0, atol=1e-9)


def test_blocks_and_intervals_of_the_twins_steps(method):
    def model(rows):
        return rows["s"] + rows["school"] + 2 * rows["hours"]

    found = decompose(method, model, DATA, blocks={"both": ["hours", "school"]}, n_resamples=10)
    assert found.terms.columns.tolist() == ["direct", "both"]
    assert holds(found.intervals.round(9), [1, 1.9])


def test_a_continuous_attribute_is_sent_to_bands_and_categorical_amounts_are_read():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"s": rng.integers(2, size=200), "pay": rng.normal(50, 5, 200)})
    asked = {"graph": [("s", "pay")], "sensitive": "s", "reference": 1, "outcome": "pay"}
    with pytest.raises(ValueError, match="into bands"):
        decompose_gap(table, **asked, kinds={"s": "continuous"})
    gap = decompose_gap(table.astype({"pay": "category"}), **asked).effects["estimate"]
    assert gap["total"] == pytest.approx(table.groupby("s")["pay"].mean().diff()[1])


def test_one_resume_sent_to_several_employers_is_no_copied_record():
    resumes = load_table("resumes")
    entries = resumes.columns.drop(["ethnicity", "gender", "city", "call"])
    called = (resumes["call"] == "yes").groupby(resumes["ethnicity"])
    gap = decompose_gap(
        resumes,
        graph=CausalGraph.from_tiers([["ethnicity"], list(entries)]),
        sensitive="ethnicity",
        reference=called.mean().idxmax(),
        outcome="call",
        pos_label="yes",
    )
    by_hand = np.sqrt((called.var() / called.size()).sum())
    assert gap.effects.at["total", "standard_error"] == pytest.approx(by_hand, rel=0.02)


def test_a_pooled_gap_gives_each_groups_own():
    data = pd.DataFrame({"s": np.repeat([1, 2, 3], 100), "pay": np.tile(np.arange(100.0), 3)})
    data["pay"] += data["s"].map({1: 0, 2: -5, 3: 5})
    gap = split(data, graph=[("s", "pay")])
    assert "pooled. Taken singly, it is 5.000 for 2, and $-$5.000 for 3." in gap.to_latex()


def test_a_models_column_outside_the_graph_is_named():
    data = DATA[:500].assign(overtime=DATA["hours"] - 1)
    model = LinearRegression().fit(data[["age", "overtime"]], data["pay"])
    method = SequentialTransport(graph=PEOPLE.graph, outcome="pay", **GROUPS).fit(data)
    with pytest.warns(UserWarning, match="fitted on 'overtime', which the graph leaves out"):
        decompose(method, model, data)
    with pytest.warns(UserWarning, match="fitted on 'overtime', which the graph leaves out"):
        split(data, model=model)


def test_a_pooled_effect_allows_for_chance_in_the_sizes_of_the_groups():
    data = DATA[:2000].assign(s=np.random.default_rng(0).integers(1, 4, 2000))
    change = data["s"].map({1: 0.0, 2: -3.0, 3: 1.0})

    def model(rows):
        return rows["hours"] - rows["s"].map({1: 0, 2: -3, 3: 1})

    direct, by_hand = split(data, model=model).effects.loc["direct"], change[data["s"] != 1]
    assert direct["estimate"] == pytest.approx(by_hand.mean())
    assert direct["standard_error"] == pytest.approx(by_hand.sem(), rel=0.01)

    twins = counterfactual_intervals(Naive(**GROUPS).fit(data), model, data)
    low, high = twins.loc["demographic_parity", ["low", "high"]]
    assert (high - low) / 2 == pytest.approx(1.96 * by_hand.sem(), rel=0.2)
