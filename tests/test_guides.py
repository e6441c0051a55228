"""Run the guide's pages, and check what their prose says of the results."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

GUIDE = Path(__file__).parents[1] / "book" / "guide"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run_page(name):
        page, names = (GUIDE / f"{name}.md").read_text("utf-8"), {}
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
        return names

    monkeypatch.chdir(tmp_path)
    yield run_page
    plt.close("all")


def test_the_paper_reports_what_it_finds_and_saves_its_exhibits(run):
    found = run("paper")
    changes, shares, trade_off = found["changes"], found["gap"].shares, found["trade_off"]
    assert found["checks"].table["passed"].all()
    assert changes.at["demographic_parity", "high"] < 0
    assert abs(shares.at["direct", "estimate"]) < 0.15
    assert shares.at["indirect", "estimate"] > 0.5
    assert found["gap"].paths["estimate"].abs().idxmax() == "priors_count"

    by_sex = found["bounds"].loc["indirect"]
    by_age = found["gap"].bounds(**found["gap"].benchmark("age")).loc["indirect"]
    assert by_sex["high"] < 0
    assert by_age["high"] - by_age["low"] > 2 * (by_sex["high"] - by_sex["low"])

    assert trade_off["Parity gap"].is_monotonic_decreasing
    assert trade_off["Accuracy"].max() - trade_off["Accuracy"].min() < 0.02
    assert f"{found['gap'].effects.iat[0, 0]:.3f}" in Path("effects.tex").read_text("utf-8")
    assert f"{trade_off.at[0, 'Parity gap']:.3f}" in Path("trade_off.tex").read_text("utf-8")
    assert Path("effects.pdf").read_bytes().startswith(b"%PDF")


def test_the_pay_gap_is_the_tables_own_and_twins_follow_a_cut_in_pay(run):
    found = run("pay")
    result, ratios = found["result"], found["gaps"]["ratio"]
    pay = found["staff"].groupby("sex")["income"].agg(["mean", "median"])
    assert list(ratios) == pytest.approx(list(pay.loc["Female"] / pay.loc["Male"]))
    assert (ratios < 1).all()
    assert result.quarters.at["Female", "highest"] < 0.5
    assert result.split.at["direct", "share"] > 0.5
    fall = found["twins_pay_after_cut"].median() / found["twins_pay"].median()
    assert fall == pytest.approx(0.5, abs=0.1)
    assert "income" in Path("pay_gap.html").read_text("utf-8")


def test_the_pricing_check_finds_the_planted_proxy_and_removes_it(run):
    found = run("pricing")
    result, after = found["result"], found["after"]
    assert list(result.proxies.index[:2]) == ["engine", "mileage"]
    assert result.split.at["direct", "estimate"] == 0
    assert (result.split.loc[["through mileage", "through engine"], "low"] > 0).all()
    assert result.split.at["direct", "outcome"] > result.split.at["total", "outcome"] / 2
    assert result.split.at["indirect", "added_low"] > 0

    before, left = (each.decomposition.loc["model", "Male"] for each in (result, after))
    assert abs(left["engine"]) < -before["engine"] / 2
    assert left["mileage"] < before["mileage"] / 2 < 0
    was, now = (each.comparisons.loc["calibration", "Male", "Female"] for each in (result, after))
    assert now["value"] > was["value"] > 1 > was["other_value"] > now["other_value"]


def test_the_analyses_agree_with_each_other_and_with_the_means(run):
    found = run("analysis")
    women, men = found["gss"].frame.groupby("sex")["income"].mean()
    assert found["incomes"].pairs.at[("Male", "Female"), "difference"] == pytest.approx(men - women)
    assert found["gap"].effects.at["total", "estimate"] == pytest.approx(men - women)
    assert (found["strength"] > 0).all()

    steps, change = found["steps"].intervals["estimate"], found["metrics"].iat[0, 0]
    assert steps["income"] == pytest.approx(change)
    assert (steps.drop("income") == 0).all()
    assert found["by_graph"].iat[0, 0] == pytest.approx(change)
    limits = found["limits"].loc["Female"]
    assert limits["least"] <= limits["flipped"] <= limits["most"]


def test_group_thresholds_keep_the_tolerance_that_the_guide_states(run):
    assert run("interventions")["fair"].gap_ <= 0.02


def test_counts_in_batches_give_the_rates_of_the_whole_table(run):
    found = run("group_metrics")
    test = found["test"]
    whole = found["flagged"][test.y == 0].groupby(test.X["race"]).mean()
    assert found["total"].by_group.to_dict() == pytest.approx(whole.to_dict())
