"""What every intervention promises."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from fairtwin import CausalGraph, SequentialTransport
from fairtwin import mitigation as m
from fairtwin.metrics import demographic_parity_difference, equalized_odds_difference

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:fairlearn")

BASE = LogisticRegression(solver="newton-cholesky")
TRANSPORT = SequentialTransport(
    graph=CausalGraph([("group", "test")]), sensitive="group", reference=1
)
# Each method at a strong setting, and the change that makes it weak.
METHODS = {
    "unawareness": (m.Unawareness(BASE, tolerance=0.3), {"tolerance": 1}),
    "features": (m.FeatureRepair(BASE), {"strength": 0.3}),
    "reweighing": (m.Reweighing(BASE, strength=1.5), {"strength": 0.5}),
    "representation": (m.FairRepresentation(n_prototypes=3), {"strength": 0.05}),
    "prejudice": (m.PrejudiceRemover(strength=100), {"strength": 1}),
    "adversarial": (m.AdversarialDebiasing(n_steps=400, batch_size=200), {"strength": 0.1}),
    "reductions": (m.Reductions(BASE, max_iter=6), {"tolerance": 0.3}),
    "thresholds": (m.GroupThresholds(BASE), {"tolerance": 0.3}),
    "randomized": (m.GroupThresholds(BASE, randomized=True), {"tolerance": 0.3}),
    "reject": (m.RejectOption(BASE), {"tolerance": 0.3}),
    "scores": (m.ScoreRepair(BASE), {"strength": 0.3}),
    "calibrated": (m.CalibratedOdds(BASE, false_positive_cost=0.5), None),
    "twins": (m.TwinClassifier(BASE, TRANSPORT), {"strength": 0.3}),
}
GROUP_BASED = [name for name in METHODS if name != "twins"]
FOR_PARITY = [name for name in METHODS if name != "calibrated"]


def fresh(name, **settings):
    return clone(METHODS[name][0]).set_params(**settings)


def fit(model, data):
    return model.fit(data.X, data.y, sensitive_features=data.s)


def parity(model, data):
    decisions = model.predict(data.X, sensitive_features=data.s)
    return demographic_parity_difference(None, decisions, sensitive_features=data.s)


@pytest.fixture(scope="module")
def fitted(people):
    before = people.X.copy(), people.y.copy(), people.s.copy()
    models = {name: fit(fresh(name), people) for name in METHODS}
    assert all(a.equals(b) for a, b in zip(before, (people.X, people.y, people.s), strict=True))
    return models


def test_every_public_estimator_is_covered():
    covered = {type(model).__name__ for model, _ in METHODS.values()}
    assert covered == set(m.__all__) - {
        "Intervention",
        "TwinRegressor",
        "UnreachableToleranceError",
    }


@pytest.mark.parametrize("name", FOR_PARITY)
def test_a_stronger_setting_narrows_the_gap_on_new_people(name, fitted, people, strangers):
    weak = fit(fresh(name, **METHODS[name][1]), people)
    assert parity(fitted[name], strangers) < 0.08 < 0.15 < parity(weak, strangers)
    assert fitted[name].score(strangers.X, strangers.y, sensitive_features=strangers.s) > 0.64


@pytest.mark.parametrize("name", FOR_PARITY)
def test_three_groups(name, make_people):
    model = fresh(name, tolerance=0.03) if name == "reject" else fresh(name)
    fit(model, make_people(3000, "abc"))
    new = make_people(10_000, "abc", seed=1)
    assert np.ptp(new.y.groupby(new.s).mean()) > 0.3
    assert parity(model, new) < 0.12


@pytest.mark.parametrize("name", METHODS)
def test_a_decision_survives_repeats_batches_and_pickling(name, fitted, strangers):
    model, X, s = fitted[name], strangers.X, strangers.s
    decisions = model.predict(X, sensitive_features=s)
    again = pickle.loads(pickle.dumps(model))
    backwards = again.predict(X.iloc[::-1, ::-1].assign(extra=1), sensitive_features=s.iloc[::-1])
    np.testing.assert_array_equal(backwards[::-1], decisions)
    for rows in (np.flatnonzero(s == "b"), [7]):
        batch = model.predict(X.iloc[rows], sensitive_features=s.iloc[rows])
        np.testing.assert_array_equal(batch, decisions[rows])
    np.testing.assert_allclose(model.predict_proba(X, sensitive_features=s).sum(axis=1), 1)


@pytest.mark.parametrize("name", GROUP_BASED)
def test_pipelines_and_cross_validation_route_the_groups(name, make_people):
    data = make_people(600)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), fresh(name))
        scores = cross_val_score(
            pipeline,
            data.X,
            data.y,
            params={"sensitive_features": data.s},
            cv=2,
            error_score="raise",
        )
    assert scores.min() > 0.6


@pytest.mark.parametrize("name", METHODS)
def test_text_labels_need_a_positive_one_and_then_give_the_same_decisions(name, fitted, people):
    y = people.y.map({1: "accept", 0: "refuse"})
    with pytest.raises(ValueError, match="pos_label"):
        fresh(name).fit(people.X, y, sensitive_features=people.s)
    model = fresh(name, pos_label="accept").fit(people.X, y, sensitive_features=people.s)
    given = {"X": people.X, "sensitive_features": people.s}
    assert model.classes_.tolist() == ["accept", "refuse"]
    np.testing.assert_array_equal(model.predict(**given) == "accept", fitted[name].predict(**given))
    np.testing.assert_allclose(
        model.predict_proba(**given)[:, 0], fitted[name].predict_proba(**given)[:, 1], atol=1e-6
    )


@pytest.mark.parametrize("name", GROUP_BASED)
def test_bad_input_is_named(name, fitted, people):
    X, y, s = people.X, people.y, people.s
    for args, message in [
        ((X, y, s.iloc[::-1]), "indexes of .* disagree"),
        ((X, y, s.mask(s.index == 100)), "'s' has 1 missing"),
        ((X, y, ["a"] * len(s)), "at least two groups"),
        ((X, y, None), "sensitive_features="),
        ((X, y, X["test"]), "pandas.cut"),
        ((X, people.chance, s), "threshold"),
        ((X, y * 0, s), "only one label"),
    ]:
        with pytest.raises(ValueError, match=message):
            fresh(name).fit(*args[:2], sensitive_features=args[2])
    setting = next(iter(METHODS[name][1] or ["tolerance"]))
    model = fresh(name, **{setting: -1})
    with pytest.raises(ValueError, match=f"{setting} must be a number"):
        fit(model, people)
    with pytest.raises(NotFittedError):
        model.predict(X, sensitive_features=s)
    with pytest.raises(ValueError, match="no column 'interview'"):
        fitted[name].predict(X.drop(columns="interview"), sensitive_features=s)


@pytest.mark.parametrize(
    "name", ["features", "prejudice", "thresholds", "reject", "scores", "calibrated"]
)
def test_an_unseen_group_is_refused(name, fitted, people):
    with pytest.raises(ValueError, match="group 'c' of 's' was not seen"):
        fitted[name].predict(people.X, sensitive_features=people.s.replace("a", "c"))


@pytest.mark.parametrize("kind", [np.asarray, pl.from_pandas, sparse.csr_array])
@pytest.mark.parametrize("name", ["features", "prejudice", "calibrated", "unawareness"])
def test_rows_without_labels_keep_their_draws(name, kind, people):
    s = people.s.to_numpy()
    model = fresh(name).fit(kind(people.X), people.y.to_list(), sensitive_features=s)
    decisions = model.predict(kind(people.X), sensitive_features=s)
    backwards = model.predict(kind(people.X.iloc[::-1]), sensitive_features=s[::-1])
    np.testing.assert_array_equal(backwards[::-1], decisions)
    assert model.score(kind(people.X), people.y.to_list(), sensitive_features=s) > 0.6


def test_a_named_column_serves_scorers_that_pass_no_groups(people):
    model = m.GroupThresholds(BASE, sensitive="group")
    search = GridSearchCV(model, {"tolerance": [0.01, 1]}, scoring="f1", cv=2).fit(
        people.X, people.y
    )
    assert search.best_params_ == {"tolerance": 1}


def test_intersections_are_groups(people):
    s = pd.DataFrame({"s": people.s, "tall": people.X["interview"] > 0})
    model = m.GroupThresholds(BASE, tolerance=0.02).fit(people.X, people.y, sensitive_features=s)
    decisions = model.predict(people.X, sensitive_features=s[["tall", "s"]])
    assert len(model.groups_) == 4
    assert demographic_parity_difference(None, decisions, sensitive_features=s) <= 0.02 + 1e-12


@pytest.mark.parametrize("name", ["thresholds", "reject", "scores", "calibrated"])
def test_a_frozen_estimator_is_not_refitted(name, people, strangers):
    base = clone(BASE).fit(strangers.X[["test", "interview"]], strangers.y)
    weights = base.coef_.copy()
    model = fit(fresh(name, estimator=FrozenEstimator(base)), people)
    np.testing.assert_array_equal(model.estimator_.coef_, weights)


@pytest.mark.parametrize("name", ["unawareness", "features", "reweighing", "reductions", "twins"])
def test_a_method_that_retrains_refuses_a_frozen_estimator(name, people):
    with pytest.raises(ValueError, match="FrozenEstimator"):
        fit(fresh(name, estimator=FrozenEstimator(clone(BASE).fit(people.X, people.y))), people)


@pytest.mark.parametrize("name", ["reweighing", "reductions"])
def test_a_method_that_weights_refuses_an_estimator_that_cannot(name, people):
    with pytest.raises(ValueError, match="no sample_weight"):
        fit(fresh(name, estimator=make_pipeline(StandardScaler(), KNeighborsClassifier())), people)


def test_a_model_that_memorises_is_judged_on_held_out_scores(fitted, people, strangers):
    forest = RandomForestClassifier(20, random_state=0)
    settings = {"constraint": "equalized_odds", "randomized": True}
    fooled = m.GroupThresholds(FrozenEstimator(clone(forest).fit(people.X, people.y)), **settings)
    honest = m.GroupThresholds(forest, **settings)
    X, y, s = strangers.X, strangers.y, strangers.s
    gaps = [
        equalized_odds_difference(
            y, fit(model, people).predict(X, sensitive_features=s), sensitive_features=s
        )
        for model in (honest, fooled)
    ]
    assert gaps[0] < 0.06 < 0.12 < gaps[1]
    assert honest.cross_fitted_ and not fitted["thresholds"].cross_fitted_


def test_margins_serve_thresholds_but_not_methods_that_need_probabilities(people):
    assert parity(fit(m.GroupThresholds(LinearSVC()), people), people) <= 0.01 + 1e-12
    with pytest.raises(ValueError, match="needs probabilities"):
        fit(m.RejectOption(LinearSVC()), people)


def test_importing_loads_no_heavy_library():
    code = "import sys, fairtwin.mitigation; print({'matplotlib', 'ot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
