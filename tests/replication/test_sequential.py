import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.definitions import definitions

chapter = definitions("replication")
RULES = chapter.RULES
GRAPH = [("s", "job"), ("s", "pay"), ("age", "pay"), ("job", "pay"), ("s", "y")]


def people(n=400):
    rng = np.random.default_rng(0)
    s = rng.integers(2, size=n)
    age = rng.normal(40 + 5 * s, 10).round()
    job = np.where(rng.random(n) < 0.3 + 0.3 * s, "x", "z")
    pay = rng.normal(age / 10 + s + (job == "x")).round(1)
    return pd.DataFrame({"s": s, "age": age, "job": job, "pay": pay, "y": np.nan})


def twins_of(frame, graph=GRAPH, **options):
    return chapter.published_sequential_transport(
        frame, graph=graph, sensitive="s", reference=1, outcome="y", **options
    )


def gower(person, pool, span):
    return (abs(pool["age"] - person["age"]) / span + (pool["job"] != person["job"])) / 2


def test_blocks_agree_with_the_rules_applied_person_by_person(monkeypatch):
    monkeypatch.setattr(chapter, "BLOCK", 2000)
    frame = people()
    source, target = frame[frame["s"] == 0], frame[frame["s"] == 1].sort_values("pay")
    twins = twins_of(frame).loc[source.index]
    ages = np.quantile(target["age"], source["age"].rank(method="max", pct=True))
    np.testing.assert_allclose(twins["age"], ages)
    for row, person in source.iterrows():
        far = gower(person, source, np.ptp(source["age"]))
        rank = min(np.average(source["pay"] <= person["pay"], weights=far), 1 - 1e-8)
        near = (gower(twins.loc[row], target, np.ptp([*ages, *target["age"]])) + 1e-8) ** -2
        copy = 1 + (near.sum() - 1) * rank
        at = np.searchsorted(near.cumsum(), [copy // 1, copy // 1 + 1]).clip(max=len(target) - 1)
        expected = np.interp(copy % 1, [0, 1], target["pay"].iloc[at])
        assert twins.loc[row, "pay"] == pytest.approx(expected)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_changes_the_twins_and_leaves_the_rest(rule):
    frame = people()
    twins = twins_of(frame, change=[rule])
    assert not twins.equals(twins_of(frame))
    assert_frame_equal(twins[frame["s"] == 1], frame[frame["s"] == 1])
    assert twins["age"].equals(frame["age"]) == (rule == "roots")
    assert_frame_equal(frame, people())


def test_changed_ties_give_a_count_the_reference_distribution():
    frame = pd.DataFrame({"s": [0] * 2000 + [1] * 2000, "n": ([0] * 1800 + [1] * 200) * 2})
    frame.loc[3600:, "n"] = 1
    assert twins_of(frame, [("s", "n")])["n"][:2000].mean() == 1
    spread = twins_of(frame, [("s", "n")], change=["ties"])
    assert spread["n"][:2000].mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("change", "kept"), [((), 0.3 * 0.6 + 0.7 * 0.4), (["labels"], 0.7)])
def test_labels_follow_the_reference_group_under_both_rules(change, kept):
    frame = people(8000)
    moved = frame["s"] == 0
    jobs = twins_of(frame, [("s", "job"), ("age", "job")], change=change)["job"][moved]
    assert (jobs == "x").mean() == pytest.approx(0.6, abs=0.03)
    assert (jobs == frame["job"][moved]).mean() == pytest.approx(kept, abs=0.03)


def test_with_every_rule_changed_it_nears_the_gaussian_closed_form():
    frame = people(3000)
    moved = frame["s"] == 0
    twins = twins_of(frame, change=RULES)
    truth = frame["pay"] + 1 + (twins["job"] == "x") - (frame["job"] == "x")
    assert (twins["pay"] - truth)[moved].abs().mean() < 0.3


def test_no_matrix_of_all_pairs_is_held():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 2)), columns=["u", "v"])
    tracemalloc.start()
    twins_of(frame.assign(s=frame.index % 2), [("s", "u"), ("u", "v")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 5000 * 8 / 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"rules from .*'ties'.*not \['tie'\]"):
        twins_of(people(), change=["tie"])
    with pytest.raises(ValueError, match="two groups, but 's' has 3"):
        twins_of(people().assign(s=np.arange(400) % 3))
    with pytest.raises(ValueError, match=r"'pay' has .* missing"):
        twins_of(people().assign(pay=np.nan))
