import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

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
        scores = Scorer(default).towards(outcome, bad, lambda: Scorer(default)(NUMBERS))(NUMBERS)
        assert scores == pytest.approx(default.predict_proba(NUMBERS)[:, 1])
        with pytest.raises(UnknownClassError, match="Which of the model's classes"):
            Scorer(default).towards(outcome, good, lambda: Scorer(default)(NUMBERS))
