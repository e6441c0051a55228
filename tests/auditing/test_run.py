import json

import fairlearn.metrics
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from fairtwin import SequentialTransport
from fairtwin.analysis import flip_probabilities
from fairtwin.auditing.twins import FIT_ROWS

NAIVE = {"methods": ["naive"]}


def headline(result, topic):
    return next(finding for finding in result.findings if finding.topic == topic)


def test_gaps_agree_with_fairlearn(result, staff):
    decided = 0.4 + 0.1 * (staff["sex"] == "M") + 0.05 * staff["skill"] > 0.5
    for gap in ("demographic_parity", "equal_opportunity", "equalized_odds"):
        theirs = getattr(fairlearn.metrics, f"{gap}_difference")
        ours = result.gaps.xs("model").loc[gap]
        expected = theirs(staff["hired"], decided, sensitive_features=staff["sex"])
        assert ours["low"] < ours["estimate"] == pytest.approx(expected)
        assert ours["high"] > expected


def test_the_known_effect_is_recovered_and_split(result):
    terms = result.decomposition.loc[("model", "F")]
    assert terms.to_dict() == pytest.approx({"direct": 0.1, "skill": 0.05, "team": 0}, abs=0.008)
    change = result.counterfactual.xs("demographic_parity", level="metric").xs("model")
    assert change.loc["naive", "estimate"] == pytest.approx(0.1)
    main = change.loc["sequential_transport"]
    assert main["estimate"] == pytest.approx(terms.sum(), abs=1e-3)
    assert main["low"] < 0.15 < main["high"]
    assert result.notes == []
    assert headline(result, "sources").headline.startswith("Of the model's inputs, “sex”")


def test_twins_and_flips_are_those_of_the_library(result, staff):
    edges = result.settings["graph"]
    method = SequentialTransport(graph=edges, sensitive="sex", reference="M")
    twins, women = method.fit_transform(staff), staff["sex"] == "F"
    pd.testing.assert_series_equal(result.twins[result.method]["skill"], twins["skill"][women])
    people = flip_probabilities(
        method, lambda rows: 0.4 + 0.1 * (rows["sex"] == "M") + 0.05 * rows["skill"], staff
    )
    listed = result.flips.xs("model")[["score", "twin_score", "flip_probability"]].sort_index()
    expected = people[people["flip_probability"] >= 0.05]
    pd.testing.assert_frame_equal(listed, expected, check_names=False)
    share = f"{100 * people['flip_probability'].mean():.1f} percentage points"
    assert share in headline(result, "flips").headline


def test_no_flip_seen_is_not_certainty(result):
    limits = result.counterfactual.xs("flipped_to_negative", level="metric").iloc[-1]
    assert limits["estimate"] == 0 < limits["high"]


def test_a_model_blind_to_the_group_and_its_effects_shows_no_change(ask):
    found = ask(model=lambda rows: rows["age"] / 80, n_resamples=10)
    assert found.flips.empty
    assert headline(found, "twin_score").status == headline(found, "decisions").status == "unclear"


def test_polars_files_and_repeated_labels_give_the_same_answer(ask, staff, tmp_path):
    staff.to_csv(tmp_path / "staff.csv", index=False)
    before, expected = staff.copy(), ask()

    def from_polars(rows):
        return 0.4 + 0.1 * (rows["sex"] == "M").cast(int) + rows.get_column("skill") / 20

    for found in [
        ask(pl.from_pandas(staff), model=from_polars),
        ask(tmp_path / "staff.csv"),
        ask(staff.set_axis([0, 1] * 600)),
        ask(staff.set_index(["id", "age"], drop=False).rename_axis(["a", "b"])),
    ]:
        pd.testing.assert_frame_equal(found.counterfactual, expected.counterfactual)
        assert len(found.flips) == len(expected.flips)
        assert found.diagnostics.ranks.index.equals(found.twins["naive"].index)
    pd.testing.assert_frame_equal(staff, before)


def test_scores_alone_give_group_metrics_and_no_twins(ask, staff):
    scored = staff.assign(score=staff["age"] / 80, said=np.where(staff["age"] > 40, "y", "n"))
    found = ask(scored, model=None, scores="score")
    assert found.method is None and found.twins == {} and not found.calibration.empty
    worded = scored.assign(hired=np.where(staff["hired"], "y", "n"))
    decisions = ask(worded, model=None, scores="said", pos_label="y")
    pd.testing.assert_frame_equal(*(f.gaps.drop("mean_score", level=1) for f in (decisions, found)))
    assert decisions.calibration.empty


def test_without_a_graph_transport_runs_only_when_asked_for(ask):
    found = ask(graph=None)
    assert list(found.twins) == ["naive"] and found.split.empty
    found = ask(graph=None, methods=["optimal_transport"])
    assert list(found.twins) == ["naive", "optimal_transport"]
    assert found.settings["features"] == ["age", "skill", "team"]
    assert any("'id' was left out" in note for note in found.notes)
    assert found.decomposition.sum(axis=1).item() == pytest.approx(0.15, abs=0.01)


def test_samples_are_stated_and_everyone_keeps_a_twin(ask, staff, monkeypatch):
    monkeypatch.setitem(FIT_ROWS, "optimal_transport", 200)
    found = ask(graph=None, methods=["optimal_transport"], n_resamples=10)
    assert len(found.twins["optimal_transport"]) == (staff["sex"] == "F").sum()
    assert sum("To save time" in note for note in found.notes) == 1
    limits = found.counterfactual.dropna()
    assert limits["estimate"].between(limits["low"], limits["high"]).all()


@pytest.mark.parametrize("labels", [("no", "yes"), ("refused", "hired"), (1, 0)])
def test_a_classifier_is_asked_for_the_positive_outcome(ask, staff, labels):
    data = staff.assign(hired=np.take(labels, staff["hired"]))
    keep = make_column_transformer(("passthrough", ["skill"]))
    for last in (LogisticRegression(), LinearSVC()):
        model = make_pipeline(keep, last).fit(data.drop(columns="hired"), data["hired"])
        means = ask(data, model=model, pos_label=labels[1], **NAIVE).means["score"].xs("model")
        assert means["M"] > means["F"] + 0.1


def test_a_model_fitted_on_an_array_takes_features_in_order(ask, staff):
    columns = ["skill", "age"]
    model = LogisticRegression().fit(staff[columns].to_numpy(), staff["hired"])
    with pytest.raises(ValueError, match="2 columns without names"):
        ask(model=model)
    means = ask(model=model, features=columns, **NAIVE).means["score"].xs("model")
    own = pd.Series(model.predict_proba(staff[columns].to_numpy())[:, 1]).groupby(staff["sex"])
    assert means.to_dict() == pytest.approx(own.mean().to_dict())


def test_intersections_and_a_group_too_small_for_twins(ask, staff):
    data = staff.assign(sex=["X"] * 9 + staff["sex"].tolist()[9:], old=staff["age"] > 40)
    data.loc[:8, ["old", "hired"]] = [[row < 3, 0] for row in range(9)]
    edges = [("sex", "skill"), ("old", "skill")]
    found = ask(data, sensitive=["sex", "old"], reference=["M", True], graph=edges)
    moved = found.counterfactual_by_group.index.unique("group")
    assert set(moved) == {"F / old = False", "F / old = True", "M / old = False"}
    assert any("Twins need 10 people" in note for note in found.notes)
    assert any("fewer than 5 people" in note for note in found.notes)
    assert json.loads(found.to_json(), parse_constant=pytest.fail)["groups"]
    assert found.flip_shares.index.unique("group").tolist() == moved.tolist()


def test_resolving_columns_and_ordered_labels(ask):
    found = ask(resolving=["skill"], kinds={"team": ["care", "sales"]})
    assert found.decomposition.columns.tolist() == ["direct", "team"]
    assert (found.flips["twin's team"] >= found.flips["own team"]).all()


def test_rows_that_the_model_cannot_score_are_counted_or_dropped_and_stated(ask, staff):
    holed = staff.assign(skill=staff["skill"].mask(staff.index.isin([4, 9])), id=None)
    with pytest.raises(ValueError, match=r"2 of 1,200 rows \(2 in 'skill'\), first in row 4"):
        ask(holed)
    found = ask(holed, drop_missing=True, **NAIVE)
    assert found.settings["rows_used"] == 1198
    assert "2 of 1,200 rows were left out" in found.to_html()


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"pos_label": 0}, "score lower on average"),
        ({"graph": [("skill", "sex")]}, "No arrow leaves 'sex'"),
        ({"threshold": 0.1}, "everyone gets the same decision"),
        ({"graph": [("sex", "team")]}, "model reads “skill”, which the graph leaves out"),
    ],
)
def test_likely_slips_are_noted(ask, changes, note):
    assert note in repr(ask(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sensitive": "Sex"}, "Did you mean 'sex'"),
        ({"reference": "Man"}, "'Man' is not in column 'sex'"),
        ({"reference": ["M", "F"]}, "one value for each"),
        ({"sensitive": ["sex", "sex"], "reference": ["M", "M"]}, "one value for each"),
        ({"outcome": "age", "pos_label": 30, "graph": None}, "needs two values but has 40"),
        ({"outcome": "team"}, "Set `pos_label`"),
        ({"outcome": "sex"}, "both `outcome` and `sensitive`"),
        ({"features": ["skill", "hired"]}, "may not read it"),
        ({"sensitive": "age", "reference": 30}, "40 groups .* limit is 20"),
        ({"graph": [("sex", "skil")]}, "Did you mean 'skill'"),
        ({"graph": [("age", "skill")]}, "does not mention 'sex'"),
        ({"graph": [("sex", "id")]}, "'id' looks like an identifier"),
        ({"ignore": ["skill"]}, "both ignored and in the graph"),
        ({"graph": None, "methods": ["fairadapt"]}, "needs a causal graph"),
        ({"methods": ["sequential"]}, "Did you mean 'sequential_transport'"),
        ({"kinds": {"team": ["care"]}}, "leaves out 'sales'"),
        ({"kinds": {"team": "ordinal"}}, "lists its labels from lowest to highest"),
        ({"scores": "skill"}, "not both"),
        ({"model": "skill"}, "set `scores`"),
        ({"model": None, "scores": "skill"}, "Set `threshold`"),
        ({"model": None, "scores": "team"}, "Set `pos_label`"),
        ({"model": None, "scores": "hired"}, "both `outcome` and `scores`"),
        ({"model": lambda rows: rows["hired"]}, "model failed .* KeyError: 'hired'"),
        ({"model": LogisticRegression()}, "not fitted"),
        ({"n_resamples": 5}, "10 or more"),
        ({"model": None, "outcome": None}, "nothing to audit"),
        ({"sample_weight": "age", "exposure": "age"}, "not both"),
    ],
)
def test_mistakes_are_named(ask, changes, message):
    with pytest.raises(ValueError, match=message):
        ask(**changes)


def test_a_word_among_numbers_in_a_frame_is_found(ask, staff):
    with pytest.raises(ValueError, match="row 7 has 'forty'"):
        ask(staff.assign(age=staff["age"].astype(str).mask(staff.index == 7, "forty")))


def test_too_many_features_are_refused(ask, staff):
    wide = staff.join(pd.DataFrame(0.5, staff.index, [f"x{n}" for n in range(100)]))
    with pytest.raises(ValueError, match="103 features; the limit is 100"):
        ask(wide, graph=None)
