"""No result depends on how labels are spelt, on the order of columns, or on the kind of table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import fairtwin
from fairtwin import analysis, metrics, mitigation
from fairtwin.classifiers import fit_baselines, predict_scores
from fairtwin.conditionals import Forest

pytestmark = [
    pytest.mark.filterwarnings("ignore::fairtwin.metrics.UndefinedMetricWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

rng = np.random.default_rng(0)
S = np.arange(600) % 3 > 0
FEATURES = pd.DataFrame({"test": rng.normal(S), "talk": rng.normal(size=600)})
SCORE = expit(1.5 * FEATURES.sum(axis=1) - 1).to_numpy()
Y = rng.random(600) < SCORE
EDGES = [("s", "test"), ("s", "talk"), ("test", "talk")]
BASE = LogisticRegression(solver="newton-cholesky", tol=1e-10, class_weight="balanced")


@dataclass
class Coding:
    outcomes: tuple = (0, 1)
    groups: tuple = (0, 1)
    order: tuple = ("test", "talk", "s")
    kind: str = "pandas"

    def __post_init__(self):
        self.pos = {"pos_label": self.outcomes[1]}
        self.y, self.decided = (self.vector(self.outcomes, each) for each in (Y, SCORE > 0.5))
        self.s, self.score = self.vector(self.groups, S), self.vector(SCORE, np.arange(600))
        self.frame = FEATURES.assign(s=np.take(self.groups, 1 * S))[list(self.order)]
        self.X = self.table(self.frame)
        self.features = self.table(self.frame.drop(columns="s"))
        if self.kind == "numpy":
            self.features = self.features.to_numpy()
        self.by = {"sensitive_features": self.s}
        self.who = {"sensitive": "s", "reference": self.groups[1]}

    def vector(self, labels, codes):
        values = np.take(labels, 1 * codes)
        return {"numpy": np.asarray, "pandas": pd.Series, "polars": pl.Series}[self.kind](values)

    def table(self, frame):
        return pl.from_pandas(frame) if self.kind == "polars" else frame

    def model(self):
        return fit_baselines(self.X, self.y, sensitive="s")["aware"]

    def method(self):
        return fairtwin.SequentialTransport(graph=EDGES, **self.who)

    def in_order(self, table):
        """List a table's numbers with the moved group first."""
        return np.concatenate([np.ravel(table.loc[[group]]) for group in self.groups])


codings = st.builds(
    Coding,
    st.sampled_from([(1, 0), ("no", "yes"), ("denied", "approved"), (2, 1), (True, False)]),
    st.sampled_from([("f", "m"), ("z", "a"), (5, 3), (True, False)]),
    st.permutations(["test", "talk", "s"]),
    st.sampled_from(["numpy", "pandas", "polars"]),
)


def twins(kind, **options):
    return lambda c: kind(**c.who, **options).fit_transform(c.X)[["test", "talk"]]


def rate(function):
    return lambda c: function(c.y, c.decided, **c.pos)


def gap(function, **options):
    return lambda c: function(c.y, c.decided, **c.by, **c.pos, **options)


def intervention(model):
    def scores(c):
        fitted = model.set_params(**c.pos).fit(c.features, c.y, **c.by)
        at = fitted.classes_.tolist().index(c.outcomes[1])
        return fitted.predict_proba(c.features, **c.by)[:, at]

    return scores


def twin_classifier(c):
    fitted = mitigation.TwinClassifier(BASE, c.method(), **c.pos).fit(c.X, c.y)
    return fitted.predict(c.X) == c.outcomes[1]


def audit(c):
    data = c.table(c.frame.assign(y=np.asarray(c.y)))
    asked = {"outcome": "y", "pos_label": c.outcomes[1], "graph": EDGES, "n_resamples": 0}
    found = fairtwin.audit(data, model=c.model(), **c.who, **asked)
    return np.r_[found.gaps["estimate"], found.counterfactual["estimate"]]


def table(c):
    score, y = pd.Series(SCORE), pd.Series(np.asarray(c.y))
    return metrics.counterfactual_table(y, score, {"twin": score[~S] ** 0.5}, **c.pos)


EXACT = {
    "Naive": twins(fairtwin.Naive),
    "OptimalTransport": twins(fairtwin.OptimalTransport),
    "FairAdapt": twins(fairtwin.FairAdapt, graph=EDGES, conditional=Forest(n_estimators=5)),
    "SequentialTransport": twins(fairtwin.SequentialTransport, graph=EDGES),
    "audit": audit,
    "predict_scores": lambda c: predict_scores(c.model(), c.X, **c.pos),
    "decompose": lambda c: analysis.decompose(c.method().fit(c.X), c.model(), c.X, **c.pos).terms,
    **{
        name: lambda c, name=name: getattr(analysis, name)(
            c.method().fit(c.X), c.model(), c.X, **c.pos
        )
        for name in ("flip_probabilities", "flip_bounds", "placebo_flips")
    },
    "explain": lambda c: analysis.explain(
        c.method().fit(c.X), c.model(), c.X, 0, n_resamples=10, **c.pos
    ).curve.drop(columns="verdict"),
    "decompose_gap": lambda c: (
        analysis.decompose_gap(
            c.table(c.frame.assign(y=np.asarray(c.y))), graph=EDGES, outcome="y", **c.who, **c.pos
        ).effects
    ),
    "TwinRegressor": lambda c: (
        mitigation.TwinRegressor(Ridge(), c.method()).fit(c.X, c.score).predict(c.X)
    ),
    "diagnose": lambda c: analysis.diagnose(c.method().fit(c.X), c.X).table["value"],
    "compare_graphs": lambda c: analysis.compare_graphs(
        c.method(), {"one": EDGES}, c.model(), c.X, c.y, **c.pos
    ),
    "counterfactual_intervals": lambda c: analysis.counterfactual_intervals(
        c.method(), c.model(), c.X, c.y, n_resamples=10, **c.pos
    ),
    "counterfactual_metrics": lambda c: metrics.counterfactual_metrics(
        c.y, c.score, SCORE**0.5, **c.pos
    ),
    "compare_groups": lambda c: c.in_order(
        analysis.compare_groups(c.score, **c.by).by_group.rename_axis("group")
    ),
    "counterfactual_table": table,
    **{name: rate(getattr(metrics, name)) for name in metrics.__all__ if name.endswith("_rate")},
    **{
        name: gap(getattr(metrics, name))
        for name in metrics.__all__
        if name.startswith(("demographic", "equal"))
    },
    "conditional_demographic_parity_difference": gap(
        metrics.conditional_demographic_parity_difference, control_features=np.arange(600) < 250
    ),
    "confusion_counts": lambda c: c.in_order(gap(metrics.confusion_counts)(c)),
    "MetricFrame": lambda c: c.in_order(
        metrics.MetricFrame(
            metrics=metrics.true_positive_rate, y_true=c.y, y_pred=c.decided, **c.by, **c.pos
        ).by_group
    ),
    **{
        name: lambda c, name=name: c.in_order(getattr(metrics, name)(c.y, c.score, **c.by, **c.pos))
        for name in ("calibration_curves", "roc_curves", "threshold_sweep")
    },
    "calibration_difference": lambda c: metrics.calibration_difference(
        c.y, c.score, **c.by, **c.pos
    ),
    "matching_threshold": lambda c: metrics.matching_threshold(
        c.y, c.score, **c.by, **c.pos, group=c.groups[0], reference=c.groups[1]
    ),
    "TwinClassifier": twin_classifier,
    **{
        name: intervention(getattr(mitigation, name)(BASE))
        for name in ("Unawareness", "Reweighing", "GroupThresholds", "RejectOption")
    },
}
# These draw, start from random weights or stop at a tolerance, so only their means must agree.
DRAWN = {
    "FeatureRepair": intervention(mitigation.FeatureRepair(BASE)),
    "ScoreRepair": intervention(mitigation.ScoreRepair(BASE)),
    "CalibratedOdds": intervention(mitigation.CalibratedOdds(BASE, tolerance=0.05)),
    "Reductions": intervention(mitigation.Reductions(BASE, tolerance=0.05, max_iter=6)),
    "PrejudiceRemover": intervention(mitigation.PrejudiceRemover()),
    "FairRepresentation": intervention(mitigation.FairRepresentation()),
    "AdversarialDebiasing": intervention(mitigation.AdversarialDebiasing(n_steps=200)),
}


@pytest.mark.parametrize("name", EXACT | DRAWN)
def test_a_result_does_not_depend_on_the_coding(name):
    call = (EXACT | DRAWN)[name]
    expected = np.asarray(call(Coding()), dtype=float)

    @settings(max_examples=4, phases=[Phase.generate])
    @given(codings)
    def check(coding):
        found = np.asarray(call(coding), dtype=float)
        if name in EXACT:
            np.testing.assert_allclose(found, expected, atol=1e-6)
        else:
            for rows in (S, ~S, Y):
                assert found[rows].mean() == pytest.approx(expected[rows].mean(), abs=0.05)

    check()


def test_every_public_estimator_and_function_is_covered():
    modules = (fairtwin, analysis, metrics, mitigation)
    names = {name for module in modules for name in module.__all__}
    without_labels = {"CausalGraph", "Decomposition", "Diagnostics", "Intervention"}
    without_labels |= {"Explanation", "GapDecomposition", "OverlapWarning"}
    without_labels |= {"GroupComparison", "score_curve"}
    without_labels |= {"count", "mean_prediction", "UndefinedMetricWarning"}
    assert names - {*EXACT, *DRAWN} == without_labels | {"UnreachableToleranceError"}
