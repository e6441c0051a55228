"""Classifiers with a threshold of their own, or with classes in words."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from fairtwin import Naive, analysis
from fairtwin.mitigation import ScoreRepair

RNG = np.random.default_rng(0)
X = pd.DataFrame({"s": RNG.integers(0, 2, 600), "x": RNG.normal(size=600)})
Y = (X["s"] + X["x"] + RNG.logistic(size=600) > 1).astype(int)
MODEL = FixedThresholdClassifier(LogisticRegression(), threshold=0.25).fit(X, Y)
METHOD = Naive(sensitive="s", reference=1).fit(X)
BETWEEN = X.index[(X["s"] == 0) & (abs(MODEL.predict_proba(X)[:, 1] - 0.4) < 0.05)][0]


@pytest.mark.parametrize(
    "ask",
    [
        analysis.flip_probabilities,
        analysis.flip_bounds,
        analysis.placebo_flips,
        analysis.counterfactual_intervals,
        partial(analysis.explain, person=BETWEEN),
    ],
)
def test_flips_are_not_counted_at_a_threshold_that_the_model_does_not_use(ask):
    with pytest.raises(ValueError, match="own `predict` does not cut"):
        ask(METHOD, MODEL, X)


def test_with_its_threshold_the_flips_are_the_models_own():
    people = X[X["s"] == 0]
    flipped = MODEL.predict(people) != MODEL.predict(people.assign(s=1))
    found = analysis.flip_probabilities(METHOD, MODEL, X, threshold=0.25)
    assert flipped.any() and found["flip_probability"].tolist() == flipped.tolist()


def test_a_tie_at_one_half_is_no_other_threshold():
    tied = DummyClassifier().fit(X[:2], [0, 1])
    assert not analysis.flip_probabilities(METHOD, tied, X, pos_label=0)["flip_probability"].any()


def test_a_repair_of_no_strength_keeps_the_models_decisions():
    repair = ScoreRepair(MODEL, strength=0, sensitive="s").fit(X, Y)
    np.testing.assert_array_equal(repair.predict(X), MODEL.predict(X))


def test_a_split_of_scores_names_the_class():
    model = LogisticRegression().fit(X, Y.map({1: "Approved", 0: "Denied"}))
    asked = {"graph": [("s", "x")], "sensitive": "s", "reference": 1, "model": model}
    for label, named, sign in [(None, "Denied", -1), ("Approved", "Approved", 1)]:
        gap = analysis.decompose_gap(X, **asked, pos_label=label)
        assert np.sign(gap.effects.at["total", "estimate"]) == sign
        for text in (repr(gap), gap.to_latex()):
            assert f"The gap in the mean score for the class {named}: 1 less 0." in text
