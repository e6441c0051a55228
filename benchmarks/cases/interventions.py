"""Interventions beside their peers, on the published split of Adult, by sex."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.case import Case, Target, Verdict, ours, peer
from benchmarks.checks import same_numbers
from fairtwin import metrics, mitigation
from fairtwin.replication import published_pipeline, published_study


def adult(n_train=None):
    """Encode the rows, and score them with a logistic regression fitted on the training rows."""
    study = published_study("adult")
    model = published_pipeline(LogisticRegression(max_iter=1000)).fit(study.train.X, study.train.y)
    names = ["sex" if n.endswith("sex_Male") else n for n in model[0].get_feature_names_out()]

    def part(rows, size=None):
        X = pd.DataFrame(model[0].transform(rows.X), columns=names)[:size]
        y, score = rows.y.to_numpy()[:size], model.predict_proba(rows.X)[:size, 1].astype(float)
        return SimpleNamespace(X=X, y=y, score=score, group=X["sex"].to_numpy(int))

    return SimpleNamespace(
        train=part(study.train, n_train), validation=part(study.validation), test=part(study.test)
    )


def feldman(data):
    """Repair the training and test features."""
    repair = mitigation.FeatureRepair(sensitive="sex")
    return lambda: [repair.fit_transform(data.train.X), repair.transform(data.test.X)]


def reweighing(data):
    """Weigh the training rows, for a model that takes no time."""
    model, rows = mitigation.Reweighing(DummyClassifier(), sensitive="sex"), data.train
    return lambda: model.fit(rows.X, rows.y).weights_.to_numpy()[rows.group, rows.y]


def trained(data, method, **settings):
    """Fit on the training rows, and decide on the test rows."""
    model = getattr(mitigation, method)(sensitive="sex", **settings)
    return lambda: model.fit(data.train.X, data.train.y).predict(data.test.X)


def _adjust(rule, data):
    rule.fit(data.validation.score, data.validation.y, sensitive_features=data.validation.group)
    return rule.predict(data.test.score, sensitive_features=data.test.group)


def reject_option(data):
    """Search with aif360's objective and bound, on a finer grid."""
    rule = mitigation.RejectOption("precomputed", tolerance=0.05, objective="balanced_accuracy")
    return lambda: _adjust(rule, data)


def pleiss(data):
    """Return each group's share of withheld scores, after deciding on the test rows."""
    rule = mitigation.CalibratedOdds("precomputed")
    return lambda: (_adjust(rule, data), rule.withheld_.to_numpy())[1]


def _accuracy_and_gap(rows, decisions):
    decisions = np.ravel(decisions).astype(int)
    gap = metrics.demographic_parity_difference(rows.y, decisions, sensitive_features=rows.group)
    return (decisions == rows.y).mean(), gap


def _not_beaten(data, mine, theirs):
    """Pass if we narrow the gap, and the peer is not better in one way and as good in the other."""
    (accuracy, gap), (their_accuracy, their_gap), (_, before) = (
        _accuracy_and_gap(data.test, each) for each in (mine, theirs, data.test.score > 0.5)
    )
    # The allowances are about two standard errors on the test rows.
    beaten = (their_accuracy > accuracy + 0.006 and their_gap <= gap) or (
        their_gap < gap - 0.014 and their_accuracy >= accuracy
    )
    evidence = (
        f"Test accuracy {accuracy:.3f} and parity gap {gap:.3f}; "
        f"the peer's {their_accuracy:.3f} and {their_gap:.3f}."
    )
    return Verdict(gap < before and not beaten, evidence)


def _after_training(data, *repaired):
    fit = LogisticRegression(max_iter=1000).fit
    return _not_beaten(data, *(fit(X, data.train.y).predict(test) for X, test in repaired))


def _case(name, title, mine, check, faster, data=adult, theirs=None):
    theirs = theirs or peer("aif360", f"aif360.{name.replace('-', '_')}")
    return Case(f"mitigation-{name}", title, data, mine, [theirs], check, Target(faster=faster))


CASES = [
    _case("feldman", "`FeatureRepair` (Feldman), Adult", ours(feldman), _after_training, 20),
    _case("reweighing", "`Reweighing`, Adult", ours(reweighing), same_numbers, 2),
    _case(
        "zemel",
        "`FairRepresentation` (Zemel), 8,000 rows of Adult",
        # aif360 averages the parity term over the 5 prototypes, and doubles the reconstruction.
        ours(trained, method="FairRepresentation", strength=25 / 5, reconstruction=0.02),
        _not_beaten,
        5,
        data=partial(adult, 8_000),
    ),
    _case(
        "kamishima",
        "`PrejudiceRemover` (Kamishima), 8,000 rows of Adult",
        ours(trained, method="PrejudiceRemover", strength=10),
        _not_beaten,
        10,
        data=partial(adult, 8_000),
    ),
    _case(
        "reductions",
        "`Reductions` (Agarwal), which calls fairlearn, 8,000 rows of Adult",
        ours(trained, method="Reductions", estimator=LogisticRegression(max_iter=1000)),
        _not_beaten,
        2,
        data=partial(adult, 8_000),
        theirs=peer("fairlearn", "fairlearn.reductions", tolerance=0.01),
    ),
    _case("reject-option", "`RejectOption`, Adult", ours(reject_option), _not_beaten, 50),
    _case("pleiss", "`CalibratedOdds` (Pleiss), Adult", ours(pleiss), same_numbers, 2),
]
