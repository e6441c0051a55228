import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairtwin import OptimalTransport, SequentialTransport
from fairtwin import mitigation as m
from fairtwin.classifiers import predict_scores
from fairtwin.datasets import make_population

BASE = LogisticRegression(solver="newton-cholesky", tol=1e-10)
PEOPLE = make_population("linear", 1500)
X = PEOPLE.frame
PAY = 3e4 + 5e3 * (X["grade"] + X["test"] + np.random.default_rng(0).normal(size=1500))
Y, WEIGHTS = (
    PAY > 3.5e4,
    np.random.default_rng(1).integers(3, size=1500) * (1 + 2 * (X["test"] > 1)),
)
S = {"sensitive": "s"}


@pytest.mark.parametrize(
    "model",
    [
        m.Unawareness(BASE, **S),
        m.Reweighing(BASE, **S),
        m.GroupThresholds(BASE, **S),
        m.GroupThresholds(BASE, randomized=True, constraint="equalized_odds", **S),
        m.RejectOption(BASE, tolerance=0.05, **S),
        m.CalibratedOdds(BASE, tolerance=0.3, **S),
        m.ScoreRepair(BASE, **S),
        m.FeatureRepair(BASE, **S),
        m.PrejudiceRemover(**S),
        m.TwinClassifier(BASE, OptimalTransport(**S, reference=1)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_act_as_repeated_rows(model):
    rows = X.index.repeat(WEIGHTS)
    weighted, repeated, plain = (
        each.predict_proba(X[WEIGHTS > 0])[:, 1]
        for each in (
            clone(model).fit(X, Y, sample_weight=WEIGHTS),
            clone(model).fit(X.loc[rows], Y.loc[rows]),
            clone(model).fit(X, Y),
        )
    )
    assert np.abs(weighted - repeated).mean() < 0.1 * np.abs(plain - repeated).mean()


@pytest.mark.parametrize(
    "model", [m.AdversarialDebiasing(**S), m.FairRepresentation(**S), m.Reductions(BASE, **S)]
)
def test_the_others_say_that_they_cannot(model):
    with pytest.raises(ValueError, match="cannot use sample_weight"):
        model.fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("source", ["fresh", "frozen", "precomputed"])
def test_repaired_amounts_are_the_barycentre(source):
    line = LinearRegression().fit(X, PAY)
    given = {"fresh": LinearRegression(), "frozen": FrozenEstimator(line)}.get(source, source)
    rows, by = line.predict(X) if source == "precomputed" else X, {"sensitive_features": X["s"]}
    repair = m.ScoreRepair(given).fit(rows, PAY, **by)
    amounts = pd.Series(repair.predict(rows, **by))
    assert is_regressor(repair) and not hasattr(repair, "predict_proba")
    assert ks_2samp(*(each for _, each in amounts.groupby(X["s"]))).statistic < 0.01
    assert amounts.mean() == pytest.approx(PAY.mean(), rel=1e-3)
    assert 0.3 < repair.score(rows, PAY, **by) < line.score(X, PAY)


def test_a_regressor_on_twins_treats_true_twins_alike():
    method = SequentialTransport(graph=PEOPLE.graph, **S, reference=1)
    fair, plain = m.TwinRegressor(LinearRegression(), method), LinearRegression()
    changes = [
        (predict_scores(each.fit(X, PAY), PEOPLE.twins) - predict_scores(each, X)).abs().mean()
        for each in (fair, plain)
    ]
    assert changes[0] < 0.1 * changes[1]
