import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from fairtwin.chapter import Experiment
from fairtwin.datasets import make_recruiting
from fairtwin.mitigation import GroupThresholds, RejectOption, Unawareness
from fairtwin.replication import published_pipeline, published_study
from tests.definitions import definitions

chapter = definitions("benchmark")


@pytest.fixture(scope="module")
def experiment():
    study = published_study("recruiting")
    return Experiment(
        study, published_pipeline(LogisticRegression()).fit(study.train.X, study.train.y)
    )


def test_adult_has_the_published_rows_and_features():
    study = published_study("adult")
    parts = study.train, study.validation, study.test
    assert [len(rows.y) for rows in parts] == [24_129, 6_033, 15_060]
    assert published_pipeline(None)[0].fit_transform(study.train.X).shape[1] == 63
    assert "Armed-Forces" not in set(study.validation.X["occupation"])
    rehearsal = study.rehearsal()
    used = pd.concat([rehearsal.train.y, rehearsal.validation.y, rehearsal.test.y]).index
    assert used.is_unique and set(used) == {*study.train.y.index, *study.validation.y.index}


def test_the_measures_by_hand_lie_within_their_intervals(experiment):
    rows = experiment.study.validation
    decisions = experiment.decide(None, rows)
    selected = pd.Series(decisions, rows.y.index)

    def gaps(within):
        return selected.groupby([within, rows.groups]).mean().unstack().diff(axis=1)["White"].abs()

    expected = {
        "demographic_parity": gaps(rows.y * 0).item(),
        "conditional_demographic_parity": gaps(rows.strata).mean(),
        "equalized_odds": gaps(rows.y).max(),
        "equal_opportunity": gaps(rows.y)[1],
    }
    found = rows.measure(decisions)
    for notion, gap in expected.items():
        limits = chapter.gap_intervals(rows, decisions, notion)
        assert found[notion] == pytest.approx(gap)
        assert limits["gap_low"] < gap < limits["gap_high"] < gap + 0.15
        assert limits["accuracy_low"] < found["accuracy"] < limits["accuracy_high"]


def test_trials_use_validation_rows_and_skip_only_unreachable_tolerances(experiment):
    unreachable = RejectOption("precomputed", "equalized_odds", 0, threshold=0.5)
    trials = chapter.try_all(
        experiment, [("a", "", GroupThresholds("precomputed")), ("b", "", unreachable)]
    )
    assert trials["intervention"].tolist() == ["a"]
    assert trials.loc[0, "demographic_parity"] == pytest.approx(trials.loc[0, "model"].gap_)
    with pytest.raises(ValueError, match="tolerance must be"):
        chapter.try_all(experiment, [("c", "", GroupThresholds("precomputed", tolerance=-1))])


def test_only_a_model_of_what_race_cannot_reach_never_flips(experiment):
    twins, rows = make_recruiting().twins, experiment.study.validation
    blind = experiment.fit(Unawareness(published_pipeline(LogisticRegression())))
    assert (
        chapter.flip_shares(experiment, None, rows, twins)["twin_only"]
        > chapter.flip_shares(experiment, blind, rows, twins)["twin_only"]
        > 0.1
    )
    study = experiment.study.train
    unreached = published_pipeline(LogisticRegression()).fit(
        study.X[["sex", "it_skills", "quality_cv"]], study.y
    )
    assert (
        chapter.flip_shares(experiment, None, rows, twins).sum()
        > chapter.flip_shares(Experiment(experiment.study, unreached), None, rows, twins).sum()
        == 0
    )


def test_the_chosen_trial_has_most_room_on_its_nearer_aim():
    aims = chapter.published_aims()
    assert len(aims) == 39
    aim = aims.query("dataset == 'adult' and intervention == 'kamishima'").iloc[0]
    assert [aim["gap"], aim["loss"]] == pytest.approx([0.059, (0.853 - 0.806) / 2])
    trials = pd.DataFrame(
        {
            "intervention": ["kamishima"] * 3 + ["zemel"],
            "notion": "any",
            "demographic_parity": np.array([0.1, 0.05, 0.0, 0.0]),
            "accuracy": [0.85, 0.835, 0.8, 0.85],
        }
    )
    assert chapter.choose_trial(aim, trials, 0.85) == 1


def test_the_frontier_is_the_best_accuracy_at_each_gap_or_less():
    trials = pd.DataFrame(
        {
            "intervention": ["hardt", "mine", "hardt"],
            "gap": [0.3, 0.2, 0.1],
            "accuracy": [0.9, 0.7, 0.8],
        }
    )
    ax = chapter.plot_frontier(trials, "gap", Figure().subplots())
    lines = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert lines["Frontier"] == [[0.1, 0.8], [0.2, 0.8], [0.3, 0.9]]
    assert lines["mine"] == [[0.2, 0.7]]
