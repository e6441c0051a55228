from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from fairtwin._core.models import Scorer, UnknownClassError

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
catboost = pytest.importorskip("catboost")

rng = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "loan size": rng.normal(size=400),
        "job": rng.choice(["clerk", "nurse", "smith"], 400),
        "region": rng.choice([10, 20, 30], 400),
        "grade": rng.choice([4, 5, 6], 400),
        "children": rng.integers(0, 3, 400),
    }
)
TYPED = PLAIN.astype(
    {
        "job": pd.CategoricalDtype(["smith", "clerk", "nurse"]),
        "region": "category",
        "grade": pd.CategoricalDtype([6, 5, 4], ordered=True),
    }
)
NUMBERS = PLAIN[["loan size", "children"]]
SIGNAL = PLAIN["loan size"] + (PLAIN["job"] == "nurse") + (PLAIN["region"] == 20)
Y = (SIGNAL + (PLAIN["grade"] == 6) + rng.normal(size=400) > 1).astype(int)
LIGHT = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 10, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def light():
    return lightgbm.LGBMClassifier(**LIGHT)


def extreme():
    return xgboost.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)


def pipeline(columns=("job", "region")):
    encoder = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = columns if isinstance(columns, slice) else list(columns)
    steps = make_column_transformer((encoder, columns), remainder="passthrough")
    return make_pipeline(steps, LogisticRegression())


CASES = {
    "lightgbm": (light, TYPED, None),
    "lightgbm booster": (light, TYPED, lambda m: m.booster_),
    "lightgbm text": (
        light,
        TYPED,
        lambda m: lightgbm.Booster(model_str=m.booster_.model_to_string()),
    ),
    "lightgbm in a pipeline": (lambda: make_pipeline(light()), TYPED, None),
    "lightgbm searched": (lambda: GridSearchCV(light(), {"max_depth": [3]}, cv=2), TYPED, None),
    "lightgbm calibrated": (lambda: CalibratedClassifierCV(light(), cv=2), TYPED, None),
    "lightgbm frozen": (light, TYPED, FrozenEstimator),
    "xgboost": (extreme, TYPED, None),
    "xgboost booster": (extreme, TYPED, lambda m: m.get_booster()),
    "catboost": (lambda: catboost.CatBoostClassifier(cat_features=[1, 2], **CAT), PLAIN, None),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=10), TYPED, None),
    "pipeline": (pipeline, PLAIN, None),
    "bound method": (pipeline, PLAIN, lambda m: m.predict_proba),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_gives_its_own_scores_whatever_the_order_and_dtypes_of_the_columns(case):
    make, training, unwrap = CASES[case]
    fitted = make().fit(training, Y)
    own, model = fitted.predict_proba(training)[:, 1], unwrap(fitted) if unwrap else fitted
    for table in (PLAIN, TYPED, PLAIN.astype({"children": "category", "job": "category"})):
        shuffled = table.iloc[:, ::-1].assign(unread="x")
        assert Scorer(model)(shuffled) == pytest.approx(own)
        assert Scorer(model, 0)(shuffled) == pytest.approx(1 - own, abs=1e-6)
    assert Scorer(model)(PLAIN.iloc[[7]]) == pytest.approx(own[[7]])


@pytest.mark.parametrize("case", [case for case in CASES if case != "catboost"])
def test_a_label_in_another_spelling_is_refused(case):
    make, training, unwrap = CASES[case]
    fitted = make().fit(training, Y)
    scorer = Scorer(unwrap(fitted) if unwrap else fitted)
    assert sorted(scorer.labels(PLAIN)["job"]) == ["clerk", "nurse", "smith"]
    with pytest.raises(ValueError, match=r"' Nurse', which the model knows only as 'nurse'"):
        scorer(PLAIN.replace("nurse", " Nurse"))


@pytest.mark.parametrize(
    "columns", [[1, 2], slice(1, 3), slice("job", "region"), [False, True, True, False, False]]
)
def test_labels_are_found_however_a_pipeline_picks_its_columns(columns):
    labels = Scorer(pipeline(columns).fit(PLAIN, Y)).labels(PLAIN)
    assert labels == {"job": ["clerk", "nurse", "smith"], "region": [10, 20, 30]}


@pytest.mark.parametrize(
    "make", [light, extreme, lambda: catboost.CatBoostClassifier(**CAT), LogisticRegression]
)
def test_a_model_without_names_takes_columns_by_position(make):
    model = make().fit(NUMBERS.to_numpy(), Y)
    assert Scorer(model).names is None
    assert Scorer(model)(NUMBERS) == pytest.approx(model.predict_proba(NUMBERS.to_numpy())[:, 1])
    with pytest.raises(ValueError, match="2 columns without names, but the table has 5"):
        Scorer(model)(PLAIN)


def test_catboosts_general_class_gives_probabilities():
    model = catboost.CatBoost({"loss_function": "Logloss", **CAT}).fit(NUMBERS, Y)
    own = model.predict(NUMBERS, prediction_type="Probability")
    assert Scorer(model, 0)(NUMBERS) == pytest.approx(own[:, 0])


def test_decisions_and_margins_rise_with_the_positive_class():
    model = LinearSVC().fit(NUMBERS, Y.map({1: "approved", 0: "denied"}))
    margins = Scorer(model, "approved", margins=True)(NUMBERS)
    assert margins == pytest.approx(-model.decision_function(NUMBERS))
    assert (Scorer(model, "approved")(NUMBERS) == (margins > 0)).all()


def test_a_model_in_other_codes_than_the_outcome_is_not_guessed_at():
    default = LogisticRegression().fit(NUMBERS, Y)
    for outcome, bad, good in [(Y + 1, 2, 1), (Y.map({0: "good", 1: "bad"}), "bad", "good")]:
        scores = Scorer(default).for_outcome(outcome, bad, lambda: Scorer(default)(NUMBERS))(
            NUMBERS
        )
        assert scores == pytest.approx(default.predict_proba(NUMBERS)[:, 1])
        with pytest.raises(UnknownClassError, match="Which of the model's classes"):
            Scorer(default).for_outcome(outcome, good, lambda: Scorer(default)(NUMBERS))


def thresholded():
    for threshold in (0.2, 0.8):
        yield FixedThresholdClassifier(pipeline(), threshold=threshold).fit(PLAIN, Y), PLAIN
    yield FixedThresholdClassifier(light().fit(TYPED, Y), threshold=0.3), TYPED
    yield TunedThresholdClassifierCV(light(), scoring="f1", cv=2).fit(TYPED, Y), TYPED
    for outcome in (Y, Y == 1, Y.map({0: "no", 1: "yes"})):
        model = catboost.CatBoostClassifier(cat_features=[1, 2], **CAT).fit(PLAIN, outcome)
        model.set_probability_threshold(0.4)
        yield model, PLAIN


def test_decisions_follow_the_threshold_that_a_model_keeps():
    for model, training in thresholded():
        own = model.predict(training).astype(str) == str(model.classes_[1])
        assert (own != (Scorer(model)(PLAIN) > 0.5)).any()
        assert (Scorer(model).decisions(PLAIN.iloc[:, ::-1]) == own).all()
        assert (Scorer(model, model.classes_[0]).decisions(PLAIN) == ~own).all()


def test_regressors_functions_and_boosters_have_no_decisions():
    for model in [
        DecisionTreeRegressor().fit(NUMBERS, Y),
        lambda rows: rows["children"] > 0,
        light().fit(NUMBERS, Y).booster_,
        extreme().fit(NUMBERS, Y).get_booster(),
        catboost.CatBoost({"loss_function": "Logloss", **CAT}).fit(NUMBERS, Y),
    ]:
        assert Scorer(model).decisions(NUMBERS) is None


@pytest.mark.parametrize(
    "towns",
    [
        ["Bern", "Genève", "Zürich"],
        ["Zürich", "Bern", "Lyon", "Ägeri"],
        ["Bern", "Malmö"],
        ["Казань", "Москва", "Омск", "Самара"],
        ["京都", "大阪", "札幌", "東京"],
    ],
)
def test_xgboost_gives_its_own_scores_for_labels_beyond_ascii(towns):
    town = pd.Categorical.from_codes(np.arange(400) % len(towns), towns)
    table = NUMBERS.assign(town=town)
    model = extreme().fit(table, Y ^ (town.codes % 2))
    own, text = model.predict_proba(table)[:, 1], table.astype({"town": object})
    assert Scorer(model)(table) == pytest.approx(own)
    assert Scorer(model.get_booster())(text) == pytest.approx(own)
    assert Scorer(model).labels(text) == {"town": towns}
    for at, name in enumerate(towns):
        assert Scorer(model)(table.iloc[[at]]) == pytest.approx(own[[at]])
        if name in ("Москва", "大阪", "札幌", "東京"):  # Lost, and as long as each other.
            with pytest.raises(ValueError, match="XGBoost has lost its label"):
                Scorer(model)(text.iloc[[at]])
        else:
            assert Scorer(model)(text.iloc[[at]]) == pytest.approx(own[[at]])


def test_two_outputs_are_not_taken_for_two_classes():
    for second in (SIGNAL, 1 - Y):
        with pytest.raises(ValueError, match="one finite number for each row"):
            Scorer(DecisionTreeRegressor().fit(NUMBERS, np.c_[Y, second]))(NUMBERS)
    with pytest.raises(ValueError, match="one finite number for each row"):
        Scorer(lambda rows: rows)(NUMBERS)
    model = LogisticRegression().fit(NUMBERS, Y)
    scores = Scorer(lambda rows: model.predict_proba(rows), 0)(NUMBERS)
    assert scores == pytest.approx(model.predict_proba(NUMBERS)[:, 0])


def test_a_model_without_classes_does_not_ignore_the_label_0():
    entropy = lightgbm.LGBMRegressor(objective="cross_entropy", **LIGHT).fit(NUMBERS, Y)
    logistic = xgboost.XGBRegressor(objective="reg:logistic", n_estimators=5).fit(NUMBERS, Y)
    for model in (entropy, entropy.booster_, logistic, logistic.get_booster()):
        scores = Scorer(model, 1)(NUMBERS)
        assert scores[Y == 1].mean() > scores[Y == 0].mean()
        for scorer in (Scorer(model, 0), Scorer(model).for_outcome(Y, 0, scores.copy)):
            with pytest.raises(UnknownClassError, match="keeps no classes"):
                scorer(NUMBERS)


def test_columns_go_by_the_names_of_the_model_or_else_of_the_caller():
    sm = pytest.importorskip("statsmodels.api")
    features = ["children", "loan size"]
    named, unnamed = (sm.OLS(SIGNAL, x).fit() for x in (PLAIN[features], PLAIN[features].values))
    own = named.fittedvalues.to_numpy()
    assert Scorer(named)(PLAIN) == pytest.approx(own)
    for model in (unnamed, SimpleNamespace(predict=lambda rows: rows.values @ unnamed.params)):
        assert Scorer(model, features=features)(PLAIN) == pytest.approx(own)
    constant = sm.Logit(Y, sm.add_constant(PLAIN[features])).fit(disp=False)
    assert Scorer(constant)(PLAIN) == pytest.approx(constant.predict())
    formula = sm.OLS.from_formula("y ~ children + job", PLAIN.assign(y=SIGNAL)).fit()
    assert Scorer(formula, features=features)(PLAIN) == pytest.approx(formula.fittedvalues.values)
