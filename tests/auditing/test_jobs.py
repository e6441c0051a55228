"""Decisions with no outcome, payrolls and counts, each against a plain computation."""

import numpy as np
import pandas as pd
import pytest

from fairtwin import CausalGraph, audit
from fairtwin.auditing import Question, twin_table
from fairtwin.files import read_table

WHO = {"sensitive": "sex", "reference": "M"}


@pytest.fixture(scope="module")
def payroll():
    """Men get 2,000 more outright, and 3,000 more through the job."""
    rng, size = np.random.default_rng(0), 4001
    man = rng.random(size) < 0.5
    senior = rng.random(size) < 0.3 + 0.3 * man
    pay = 40_000 + 2000 * man + 10_000 * senior + rng.normal(0, 3000, size)
    jobs = np.where(senior, "senior", "junior")
    return pd.DataFrame({"sex": np.where(man, "M", "F"), "job": jobs, "pay": pay.round()})


def test_a_payroll_gets_the_figures_of_the_directive(payroll):
    payroll = payroll.assign(job=payroll["job"].mask(payroll.index == 0, "chief"))
    found = audit(payroll, **WHO, outcome="pay", by="job")
    for statistic, measure in [("mean", "mean_outcome"), ("median", "median")]:
        women, men = payroll.groupby("sex")["pay"].agg(statistic)
        words = f"{statistic} gap is {men - women:,.0f}: the {statistic} of the “F” group is "
        assert f"{words}{1 - women / men:.1%} lower" in found.summary["outcome"].how_much
        for job in ("junior", "senior"):
            women, men = payroll[payroll["job"] == job].groupby("sex")["pay"].agg(statistic)
            assert found.by["ratio"][job, measure, "F", "M"] == pytest.approx(women / men)
    shares = pd.crosstab(payroll["sex"], pd.qcut(payroll["pay"], 4), normalize="columns")
    np.testing.assert_allclose(found.quarters.loc[["F", "M"]], shares, atol=0.002)
    assert "chief" not in found.to_html() + found.to_json()
    assert "score" not in repr(found)


def test_equal_pay_on_a_boundary_is_shared_between_quarters():
    table = pd.DataFrame({"sex": list("FM" * 8), "pay": [10, 20] + [20] * 12 + [20, 30]})
    found = audit(table, **WHO, outcome="pay", kinds={"pay": "continuous"})
    assert found.quarters.loc["F"].tolist() == pytest.approx([0.625, 0.5, 0.5, 0.375])


@pytest.mark.parametrize("how", [{"features": ["job"]}, {"graph": [("sex", "job")]}])
def test_the_explained_part_of_a_pay_gap(payroll, how):
    found = audit(payroll, **WHO, outcome="pay", **how)
    for part, truth in {"direct": 2000, "indirect": 3000}.items():
        assert found.split.at[part, "low"] < truth < found.split.at[part, "high"]
    explained = f"explain {found.split.at['indirect', 'share']:.0%}"
    assert explained in found.summary["outcome"].through


def test_an_identifier_that_repeats_is_not_passed_over():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        people = pd.DataFrame({"who": range(100), "sex": rng.choice(["F", "M"], 100)})
        years = people.assign(pay=rng.normal(50, 10, 100)).loc[people.index.repeat(8)]
        years["pay"] += rng.normal(size=800)
        found = audit(years, **WHO, outcome="pay")
        assert found.settings["clusters"] == "who"
        alarms += found.findings[0].status == "difference"
    assert alarms <= 3


def test_applicants_all_count_though_only_the_hired_have_an_outcome():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], 1000)})
    table["hired"] = np.where(rng.random(1000) < 0.2 + 0.2 * (table["sex"] == "M"), "yes", "no")
    table["stayed"] = np.where(table["hired"] == "yes", rng.integers(2, size=1000), np.nan)
    rates = table["hired"].eq("yes").groupby(table["sex"]).mean().to_dict()
    for outcome in (None, "stayed"):
        found = audit(table, **WHO, scores="hired", pos_label="yes", outcome=outcome)
        assert found.impact["rate"].xs("scores").to_dict() == pytest.approx(rates)
    errors = found.comparisons.xs("true_positive_rate")
    assert errors["value"].isna().all() and "missing more often" in errors["reason"].iloc[0]


@pytest.mark.parametrize(
    ("outcome", "predicts", "option"),
    [
        ("claims", "rate", "exposure"),
        ("claims", "total", "exposure"),
        ("claims", "rate", "sample_weight"),
        ("frequency", "rate", "sample_weight"),
    ],
)
def test_counts_with_their_exposure_however_they_are_given(outcome, predicts, option):
    rng, size = np.random.default_rng(0), 20_000
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], size), "power": rng.normal(size=size)})
    man = table["sex"] == "M"
    table["years"], table["power"] = rng.uniform(0.05, 1 - 0.4 * man), table["power"] + man
    rate = np.exp(-2 + 0.2 * table["power"])
    table["claims"] = rng.poisson(table["years"] * rate * (1 + 0.3 * man)).clip(0, 3)
    table["frequency"] = table["claims"] / table["years"]

    def model(rows):
        return np.exp(-2 + 0.2 * rows["power"]) * (rows["years"] if predicts == "total" else 1)

    asked = {"graph": CausalGraph.from_tiers("sex < power"), "welcome": False, option: "years"}
    found = audit(table, **WHO, outcome=outcome, model=model, **asked)
    sums = table.assign(expected=rate * table["years"]).groupby("sex").sum()
    actual = found.groups["estimate"].xs("model").xs("calibration")
    assert actual.to_dict() == pytest.approx((sums["claims"] / sums["expected"]).to_dict())
    women, men = sums["expected"] / sums["years"]
    assert f"a ratio of {women / men:.2f}" in found.summary["model"].how_much
    assert found.summary["model"].who == "The “M” group is worse off than the “F” group."
    assert "withheld" not in repr(found)


def test_the_group_that_is_named_is_the_one_that_was_tested():
    groups = np.repeat(["M", "F", "X"], [1000, 1000, 25])
    hired = np.r_[np.arange(1000) < 500, np.arange(1000) < 480, np.arange(25) < 2]
    found = audit(
        pd.DataFrame({"sex": groups, "hired": hired}), **WHO, scores="hired", welcome=True
    )
    assert found.summary["scores"].who == "The “X” group is worse off than the “M” group."


def test_a_model_adds_to_the_outcomes_own_split(payroll):
    def model(rows):
        return 40_000 + 5000 * (rows["sex"] == "M") + 10_000 * (rows["job"] == "senior")

    direct = audit(payroll, **WHO, outcome="pay", model=model, graph=[("sex", "job")]).split
    direct = direct.loc["direct"]
    assert direct["estimate"] == pytest.approx(5000)
    assert direct["added_low"] < 3000 < direct["added_high"]


@pytest.mark.parametrize("welcome", [True, False])
def test_a_true_model_adds_nothing_whichever_group_is_worse_off(payroll, welcome):
    def model(rows):
        return 40_000 + 2000 * (rows["sex"] == "M") + 10_000 * (rows["job"] == "senior")

    asked = {"model": model, "graph": [("sex", "job")], "welcome": welcome}
    found = audit(payroll, **WHO, outcome="pay", **asked)
    assert (found.split["low"] <= found.split["high"]).all()
    assert [each.status for each in found.findings if each.topic == "added"] == ["unclear"]


@pytest.mark.parametrize("column", ["email", "first name", "title", "bonus"])
def test_other_columns_that_repeat_or_are_blank_are_no_identifiers(payroll, column, tmp_path):
    rng, man = np.random.default_rng(1), payroll["sex"] == "M"
    letters = np.array([a + b for a in "abcdefg" for b in "hijklmn"])
    values = {
        "email": pd.Series(payroll.index).map("p{}@x".format).where(rng.random(4001) < 0.3),
        "first name": payroll["sex"] + rng.choice(letters, 4001),
        "title": payroll["sex"] + payroll["job"] + rng.choice(letters[:9], 4001),
        "bonus": 0.25 + man + 2 * rng.integers(30, size=4001),
    }
    payroll.assign(**{column: values[column]}).to_csv(tmp_path / "pay.csv", index=False)
    assert audit(tmp_path / "pay.csv", **WHO, outcome="pay").settings["clusters"] is None


def test_people_who_cross_a_band_still_count_once():
    rng = np.random.default_rng(0)
    years = pd.DataFrame({"id": np.arange(100).repeat(8), "pay": rng.normal(size=800)})
    years["age"] = rng.integers(22, 58, 100).repeat(8) + np.tile(np.arange(8), 100)
    found = audit(years, sensitive="age", bands={"age": 40}, reference=30, outcome="pay")
    assert found.settings["clusters"] == "id"


def test_one_persons_many_rows_are_not_five_people(payroll):
    payroll = payroll[:300].assign(id=range(300))
    payroll.loc[:1, ["sex", "job", "pay"]] = [["F", "chief", 111_222], ["M", "chief", 123_456]]
    payroll.loc[2, ["sex", "pay"]] = "X", 45_678
    found = audit(payroll.loc[payroll.index.repeat(12)], **WHO, outcome="pay", by="job")
    report = (found.to_html() + found.to_json()).replace(",", "")
    assert not any(cell in report for cell in ("chief", "111222", "123456", "45678"))


def test_two_codes_are_decisions_and_the_positive_one_is_asked_for(payroll):
    coded = payroll.assign(hired=1 + (payroll["job"] == "junior"))
    with pytest.raises(ValueError, match=r"holds 1, 2\. Set `pos_label`"):
        audit(coded, **WHO, scores="hired")
    assert "“F” group is worse off" in repr(audit(coded, **WHO, scores="hired", pos_label=1))


@pytest.mark.parametrize(("column", "by"), [("job", "job"), ("job_code", None)])
def test_jobs_that_are_coded_as_numbers_are_labels(column, by):
    rng = np.random.default_rng(0)
    scale, man = rng.uniform(30, 90, 60), rng.random(4000) < 0.5
    job = np.argsort(scale)[(rng.beta(2 + man, 2) * 60).astype(int)]
    table = pd.DataFrame({"sex": np.where(man, "M", "F"), column: job, "pay": scale[job]})
    found = audit(table, **WHO, outcome="pay", graph=[("sex", column)], by=by)
    assert abs(found.split.at["direct", "share"]) < 0.02


def test_twins_change_a_code_for_as_few_people_as_they_can(tmp_path):
    """A ninth of women move from job 1 to job 9. Keeping ranks would move nearly everyone."""
    rng = np.random.default_rng(0)
    man, job = rng.random(4000) < 0.5, rng.integers(1, 10, 4000)
    table = pd.DataFrame({"sex": np.where(man, "M", "F"), "job_code": job + 8 * (man & (job == 1))})
    table.to_csv(tmp_path / "staff.csv", index=False)
    question = Question(**WHO, graph=[("sex", "job_code")])
    twins = twin_table(read_table(tmp_path / "staff.csv"), question)[0]
    changed = twins.read("job_code")[0].to_numpy(int) != table["job_code"]
    assert changed[~man].mean() == pytest.approx(1 / 9, abs=0.05)


@pytest.mark.parametrize("totals", [True, False])
def test_predicted_totals_are_told_from_rates_without_an_outcome(totals):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], 1000)})
    table["years"] = rng.uniform(0.1, 1 + (table["sex"] == "M"))
    table["expected"] = rng.uniform(0.3, 0.5, 1000) * (table["years"] if totals else 1)
    found = audit(table, **WHO, scores="expected", exposure="years")
    assert found.means["score"].tolist() == pytest.approx([0.4, 0.4], abs=0.01)


def test_rows_of_subtotals_are_refused(payroll, tmp_path):
    named = payroll[:100].assign(name=[f"p{n}" if n % 50 else "Total" for n in range(100)])
    named.to_csv(tmp_path / "pay.csv", index=False)
    with pytest.raises(ValueError, match=r"Row 2 of pay\.csv says 'Total'"):
        audit(tmp_path / "pay.csv", **WHO, outcome="pay")


def test_twins_that_keep_every_column_fail_no_check(payroll):
    asked = {"graph": [("sex", "job")], "resolving": ["job"]}
    found = audit(payroll, **WHO, model=lambda rows: 1.0 * (rows["job"] == "senior"), **asked)
    assert "caution" not in found.comparisons["verdict"].array


@pytest.mark.parametrize("years", ["varied", "constant"])
@pytest.mark.parametrize("totals", [True, False])
def test_few_claims_do_not_hide_whether_predictions_are_totals(totals, years):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"sex": rng.choice(["F", "M"], 1000)})
        whole = rng.random(1000) < np.where(table["sex"] == "M", 0.9, 0.6)
        table["years"] = (
            np.where(whole, 1, rng.uniform(0.1, 1, 1000)) if years == "varied" else 0.25
        )
        rate = rng.uniform(0.15, 0.25, 1000)
        table["claims"] = rng.poisson(rate * table["years"])
        table["p"] = rate * (table["years"] if totals else 1)
        found = audit(table, **WHO, outcome="claims", scores="p", exposure="years")
        assert found.means["score"].tolist() == pytest.approx([0.2, 0.2], abs=0.005)


def test_the_split_does_not_depend_on_what_is_welcome(payroll):
    asked = {"outcome": "pay", "graph": [("sex", "job")]}
    wanted, feared = (audit(payroll, **WHO, **asked, welcome=each) for each in (True, False))
    pd.testing.assert_frame_equal(wanted.split, feared.split)


def test_ratings_are_amounts_once_ordered_and_their_codes_for_unknown_stop_the_audit(payroll):
    rating = np.digitize(payroll["pay"], [40_000, 44_000, 48_000, 52_000]) + 1
    words = ["bad", "poor", "fair", "good", "great"]
    worded = payroll.assign(rating=np.take(words, rating - 1))
    found = audit(worded, **WHO, outcome="rating", kinds={"rating": words})
    assert found.means["score"].iloc[0] == pytest.approx(rating[payroll["sex"] == "M"].mean())
    rating[:200] = np.resize([8, 9], 200)
    with pytest.raises(ValueError, match="holds 8 and 9"):
        audit(payroll.assign(rating=rating), **WHO, outcome="rating")


def test_grades_that_differ_by_a_final_zero_stay_apart(payroll, tmp_path):
    payroll.assign(job=np.resize(["1.1", "1.2", "1.10"], 4001)).to_csv(tmp_path / "pay.csv")
    found = audit(tmp_path / "pay.csv", **WHO, outcome="pay", by="job", graph=[("sex", "job")])
    assert set(found.by.index.unique("category")) == {"1.1", "1.2", "1.10"}


def test_small_numbers_with_no_outcome_are_compared_as_amounts(payroll):
    found = audit(payroll.assign(interest=payroll["pay"] / 1e6), **WHO, scores="interest")
    assert "“F” group is worse off" in found.summary["scores"].who


@pytest.mark.parametrize("how", [{"kinds": {"claims": "continuous"}}, {"exposure": "years"}])
def test_counts_held_as_categories_keep_their_values(how):
    table = pd.DataFrame({"sex": ["F", "M"] * 60, "claims": [0, 0, 2, 2, 4, 7] * 20, "years": 1})
    found = audit(table.astype({"claims": "category"}), **WHO, outcome="claims", **how)
    assert found.means["score"].xs("outcome").to_dict() == pytest.approx({"F": 2, "M": 3})


@pytest.mark.parametrize("how", [{"exposure": "exposure"}, {"sample_weight": "exposure"}])
def test_claims_with_no_exposure_are_not_dropped_in_silence(how):
    table = pd.DataFrame({"sex": ["F", "M"] * 60, "claims": [0, 0, 1, 1, 2, 2] * 20, "rate": 1.5})
    asked = WHO | how | {"outcome": "claims", "scores": "rate"}
    found = audit(table.assign(exposure=1.0 * (table.index != 0)), **asked)
    assert found.means.at[("scores", "F"), "outcome_rate"] == pytest.approx(60 / 59)
    with pytest.raises(ValueError, match=r"1 row\(s\) have some 'claims' .* first in row 4"):
        audit(table.assign(exposure=1.0 * ~table.index.isin([0, 4])), **asked)


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:", "F Total", "Subtotal"])
def test_rows_of_totals_are_no_group_unless_declared_one(payroll, label):
    table = payroll.assign(sex=payroll["sex"].mask(payroll.index % 400 == 7, label))
    with pytest.raises(ValueError, match=f"holds '{label}', which marks a row of totals"):
        audit(table, **WHO, outcome="pay")
    found = audit(table, **WHO, outcome="pay", kinds={"sex": "nominal"})
    assert found.means.at[("outcome", label), "n"] == 10


def test_the_check_on_twins_takes_numeric_codes_as_labels_as_the_split_does():
    """The region alone sets the score, so the group has no effect and twins do not move."""
    rng = np.random.default_rng(0)
    scale, man = rng.uniform(30, 90, 150), rng.random(3000) < 0.5
    region = np.argsort(scale)[(rng.beta(2 + man, 2) * 150).astype(int)]
    table = pd.DataFrame({"sex": np.where(man, "M", "F"), "region_code": region})
    graph = CausalGraph.from_tiers("region_code < sex")
    found = audit(table, **WHO, model=lambda rows: scale[rows["region_code"]], graph=graph)
    twins = found.comparisons.loc["twin_score", "F", "M"]
    assert (twins["verdict"], twins["difference"]) == ("measured", 0)


@pytest.fixture(scope="module")
def lapsing():
    """Men's policies are shorter, and nothing else differs."""
    rng = np.random.default_rng(0)
    man = rng.random(2000) < 0.5
    years = np.where(rng.random(2000) < 0.7 - 0.35 * man, 1, rng.uniform(0.1, 1, 2000))
    mileage = rng.normal(12, 3, 2000)
    return pd.DataFrame({"sex": np.where(man, "M", "F"), "mileage": mileage, "years": years})


@pytest.mark.parametrize("fee", [0, 30])
def test_a_fee_for_short_policies_is_not_called_a_use_of_the_group(lapsing, fee):
    def tariff(rows):
        return fee + 25 * rows["mileage"] * rows["years"]

    found = audit(lapsing, **WHO, model=tariff, graph=[("sex", "mileage")], exposure="years")
    assert "use of “sex” itself" not in repr(found) or not fee
    assert ("reads “years”, which the graph leaves out" in repr(found)) == bool(fee)


def test_premiums_that_are_mostly_a_fee_are_not_taken_for_rates(lapsing):
    def tariff(rows):
        return 120 + 100 * rows["years"]

    for how in [{"model": tariff}, {"scores": "premium"}]:
        with pytest.raises(ValueError, match="set `predicts`"):
            audit(lapsing.assign(premium=tariff), **WHO, **how, exposure="years")
    found = audit(lapsing, **WHO, model=tariff, exposure="years", predicts="totals")
    sums = lapsing.assign(premium=tariff).groupby("sex").sum()
    assert found.means.loc["model", "score"].to_dict() == pytest.approx(
        (sums["premium"] / sums["years"]).to_dict()
    )


def test_a_rate_that_only_goes_with_the_exposure_is_a_rate(lapsing):
    table = lapsing.assign(mileage=lapsing["mileage"] + 5 * lapsing["years"])
    found = audit(table, **WHO, model=lambda rows: rows["mileage"], exposure="years")
    assert "behave like rates" in found.notes[0]


def test_a_rate_that_seems_proportional_to_the_exposure_is_not_divided_by_it(lapsing):
    table = lapsing.assign(mileage=lapsing["mileage"] * lapsing["years"])
    with pytest.raises(ValueError, match="set `predicts`"):
        audit(table, **WHO, model=lambda rows: rows["mileage"], exposure="years")


def test_predictions_that_do_not_add_up_to_the_claims_are_refused(lapsing):
    claims = np.random.default_rng(1).poisson(2 * lapsing["years"])
    table = lapsing.assign(claims=claims, days=365 * lapsing["years"])
    shape = lapsing["mileage"] ** 0.01
    asked = {**WHO, "outcome": "claims", "scores": "predicted"}
    with pytest.raises(ValueError, match="in the unit of the predicted rates"):
        audit(table.assign(predicted=2 * shape), **asked, exposure="days")
    flat = shape / shape.mean() * claims.mean()
    with pytest.raises(ValueError, match="set `predicts`"):
        audit(table.assign(predicted=flat), **asked, exposure="years")
    for predicts, expected in [("totals", flat), ("rates", flat * table["years"])]:
        result = audit(table.assign(predicted=flat), **asked, exposure="years", predicts=predicts)
        found, women = result.groups.loc["scores", "calibration", "F"], table["sex"] == "F"
        assert found["estimate"] == pytest.approx(claims[women].sum() / expected[women].sum())


def test_the_split_names_its_pair_and_a_gap_that_runs_the_other_way(payroll):
    underpaid = payroll.assign(pay=payroll["pay"] - 4000 * (payroll["sex"] == "M"))
    means = underpaid.groupby(["sex", "job"])["pay"].mean()
    for reference in "FM":
        found = audit(
            underpaid, sensitive="sex", reference=reference, outcome="pay", graph=[("sex", "job")]
        )
        direct = found.split.loc["direct"]
        assert (direct["higher"], direct["lower"]) == ("M", "F")
        assert direct["low"] < (means["M"] - means["F"]).mean() < direct["high"]
        assert "other way: it is in favour of the “F” group" in found.summary["outcome"].through


def test_a_bonus_that_most_women_lack_has_a_median_gap(payroll):
    earners = payroll["pay"] > payroll["pay"].quantile(0.55)
    bonuses = payroll.assign(pay=payroll["pay"].where(earners, 0))
    women, men = bonuses.groupby("sex")["pay"].median()
    found = audit(bonuses, **WHO, outcome="pay").comparisons.loc["median", "F", "M"]
    assert women == 0 < men and found["difference"] == pytest.approx(-men)
