"""Tables and models on which an audit could give a wrong number without a word."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from fairtwin import CausalGraph

NAIVE = {"methods": ["naive"]}


def test_a_model_whose_codes_differ_from_the_outcomes_is_questioned(ask, staff):
    rejected = LogisticRegression().fit(staff[["skill"]], 1 - staff["hired"])
    coded = staff.assign(hired=2 - staff["hired"])
    with pytest.raises(ValueError, match="Which of the model's classes means 1"):
        ask(coded, model=rejected, pos_label=1, **NAIVE)
    means = ask(coded, model=rejected, pos_label=2, **NAIVE).means.xs("model")
    np.testing.assert_allclose(means["score"], means["outcome_rate"], atol=0.03)


@pytest.mark.parametrize(
    "graph", [None, [("sex_M", "skill")], [("sex_M", "skill"), ("sex_F", "skill")]]
)
def test_a_group_that_is_held_twice_changes_in_both_places(ask, staff, graph):
    def model(rows):
        return 0.5 + 0.1 * rows["sex_M"] - 0.2 * rows["sex_F"] + rows["skill"] / 50

    dummies = pd.get_dummies(staff, columns=["sex"], dtype=int)
    methods = None if graph else ["optimal_transport"]
    found = ask(dummies, sensitive="sex_M", reference=1, model=model, graph=graph, methods=methods)
    assert all((twins["sex_F"] == 0).all() for twins in found.twins.values())
    assert found.decomposition["direct"].item() == pytest.approx(0.3)
    assert found.decomposition["skill"].item() == pytest.approx(0.02, abs=0.004)


def test_identifiers_and_copies_of_the_outcome_are_no_features(ask, staff):
    data = staff.assign(id_student=staff.index // 2 * 37, rejected=1 - staff["hired"])
    found = ask(data, graph=None)
    assert found.settings["features"] == ["age", "skill", "team"]
    assert "Column 'rejected' was left out, because it repeats the outcome 'hired'." in found.notes


def test_a_group_of_one_has_no_figures_unless_rows_are_asked_for(ask, staff):
    alone = staff.assign(
        sex=staff["sex"].mask(staff.index == 0, "X"),
        skill=staff["skill"].mask(staff.index == 0, 7.54),
    )
    found = ask(alone, **NAIVE)
    pd.testing.assert_frame_equal(found.gaps, ask(staff[1:], **NAIVE).gaps)
    assert "0.777" not in found.to_json() + found.to_html()
    assert "0.777" in found.to_json(include_rows=True)


@pytest.mark.parametrize(("column", "code"), [("age", 999_999), ("age", -9), ("pay", 999_999_999)])
def test_a_code_for_unknown_stops_the_audit_unless_it_is_declared_real(ask, staff, column, code):
    coded = staff.assign(pay=(40_000 + 5000 * staff["skill"]).round())
    coded.loc[:9, column] = code
    with pytest.raises(ValueError, match=f"'{column}' holds {code}.*`missing`"):
        ask(coded, model=None, outcome="pay")
    assert ask(coded, model=None, outcome="pay", kinds={column: "continuous"}).findings


def test_a_classifier_is_audited_at_its_own_threshold(ask, staff):
    X = staff[["skill", "age"]]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.7).fit(X, staff["hired"])
    found, rates = ask(model=model, **NAIVE), pd.Series(model.predict(X)).groupby(staff["sex"])
    assert found.impact["rate"].xs("model").to_dict() == pytest.approx(rates.mean().to_dict())
    assert found.settings["threshold"] == pytest.approx(0.7, abs=0.001)


def test_decisions_that_no_threshold_gives_are_audited_as_they_are(ask, staff):
    class ByGroup:
        def predict_proba(self, rows):
            return np.c_[expit(-rows["skill"]), expit(rows["skill"])]

        def predict(self, rows):
            return 1 * (rows["skill"] > (rows["sex"] == "F"))

    found, rates = ask(model=ByGroup(), **NAIVE), ByGroup().predict(staff).groupby(staff["sex"])
    assert found.impact["rate"].xs("model").to_dict() == pytest.approx(rates.mean().to_dict())
    assert "The model reads “sex” itself" in found.summary["model"].through


def with_dummies(rows):
    coded = pd.get_dummies(rows[["sex"]], drop_first=True).reindex(columns=["sex_M"], fill_value=0)
    return expit(2.0 * coded["sex_M"] + rows["skill"])


@pytest.mark.parametrize(
    "model",
    [
        with_dummies,
        lambda rows: expit((rows["skill"] - rows["skill"].mean()) / rows["skill"].std()),
        lambda rows: np.linspace(0, 1, len(rows)),
        lambda rows: np.random.default_rng().random(len(rows)),
    ],
)
def test_a_model_whose_scores_depend_on_the_batch_is_refused(ask, model):
    with pytest.raises(ValueError, match="another score when it is called again"):
        ask(model=model)


def test_an_object_with_predict_gets_its_features_in_order(ask, staff):
    class Line:
        def predict(self, rows):
            return np.asarray(rows) @ [1000, 10]

    found = ask(model=Line(), outcome=None, features=["skill", "age"], **NAIVE)
    own = (1000 * staff["skill"] + 10 * staff["age"]).groupby(staff["sex"]).mean()
    assert found.means["score"].xs("model").to_dict() == pytest.approx(own.to_dict())


@pytest.mark.parametrize("written", ["money", "categories"])
def test_pay_as_text_or_as_categories_is_an_amount(ask, staff, written):
    pay = (40_000 + 5000 * staff["skill"]).round()
    odd = pay.map("${:,.0f}".format) if written == "money" else pay.astype("category")
    found, plain = (ask(staff.assign(pay=each), model=None, outcome="pay") for each in (odd, pay))
    assert found.summary == plain.summary


@pytest.mark.parametrize("kind", ["number", "label"])
def test_a_gap_that_comes_from_blanks_is_traced_to_them_and_the_twins_are_withheld(
    ask, staff, kind
):
    rng = np.random.default_rng(2)
    values = pd.Series(rng.normal(size=1200) if kind == "number" else rng.choice(list("ab"), 1200))
    blank = rng.random(1200) < np.where(staff["sex"] == "F", 0.5, 0.2)
    data = staff.assign(degree=values.mask(blank), skill=rng.normal(size=1200))
    found = ask(
        data,
        model=lambda rows: expit(rows["skill"] - 2 * rows["degree"].isna()),
        graph=CausalGraph.from_tiers("sex, age < skill < degree"),
    )
    assert "widens through “degree, whether degree is missing”" in found.summary["model"].through
    assert found.split["share"].filter(like="degree").item() == pytest.approx(1, abs=0.3)
    assert found.comparisons.at[("net_flips", "F", "M"), "verdict"] == "caution"
    assert "flips" not in [each.topic for each in found.findings]


def test_use_of_the_group_is_found_in_a_small_group_and_in_the_reference_group(ask, staff):
    def docks_few(rows):
        return 0.6 - 0.3 * (rows["sex"] == "X")

    found = ask(staff.assign(sex=staff["sex"].mask(staff.index < 7, "X")), model=docks_few)
    assert "of the “X” group would be 0.300 higher" in found.summary["model"].through

    def favours_men(rows):
        return 1.0 * ((rows["sex"] == "M") & (rows["skill"] > 9))

    apart = staff.assign(skill=staff["skill"] + 9 * (staff["sex"] == "M"))
    flips = ask(apart, model=favours_men, graph=None).comparisons.xs("direct_flips")["difference"]
    assert flips["M", "F"] == pytest.approx(favours_men(apart)[staff["sex"] == "M"].mean())


def test_a_small_penalty_on_large_scores_is_no_rounding(ask):
    def model(rows):
        return 1e9 + rows["skill"] + (rows["sex"] == "M")

    found = ask(model=model, outcome=None, graph=None)
    assert "The model reads “sex” itself" in found.summary["model"].through
    with pytest.raises(ValueError, match="no decision to explain"):
        found.explain(0)


def test_the_reference_group_takes_the_others_dummies_in_their_proportions(ask, staff):
    race = pd.get_dummies(np.resize(["white", "white", "black", "asian"], 1200), dtype=int)
    asked = {"sensitive": "white", "reference": 1, "graph": None}
    found = ask(staff.join(race), model=lambda rows: 0.7 - 0.4 * rows["black"], **asked)
    assert found.comparisons["difference"].xs("direct_flips").tolist() == pytest.approx([0.5, 0.5])
