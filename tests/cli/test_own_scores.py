"""For a model trained on pandas.read_csv of a file, the command's scores are the model's own."""

import json
import os
import sys
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairtwin.cli import app


def text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def categories(X):
    return X.astype(dict.fromkeys(text_columns(X), "category"))


def pipeline(X, y):
    encode = (OneHotEncoder(handle_unknown="ignore"), text_columns(X))
    columns = make_column_transformer(encode, remainder=SimpleImputer())
    model = make_pipeline(columns, LogisticRegression()).fit(X, y)
    return model, model.predict_proba(X)[:, 1]


def on_categories(make):
    def train(X, y):
        model = make().fit(categories(X), y)
        return model, model.predict_proba(categories(X))[:, 1]

    return train


def booster(X, y):
    options = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    model = lightgbm.train(options, lightgbm.Dataset(categories(X), y), 5)
    return model, model.predict(categories(X))


def catboost(X, y):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(8, cat_features=text_columns(X), **options).fit(X, y)
    return model, model.predict_proba(X)[:, 1]


def function(X, y):
    rates = {name: y.groupby(X[name]).mean() for name in text_columns(X)}

    def model(rows):
        return sum(rows[name].map(rate).fillna(0.5) for name, rate in rates.items()) / len(rates)

    return model, model(X)


TRAINERS = {
    "pipeline": pipeline,
    "histogram": on_categories(lambda: HistGradientBoostingClassifier(max_iter=5)),
    "lightgbm": on_categories(
        lambda: lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    ),
    "booster": booster,
    "xgboost": on_categories(
        lambda: xgboost.XGBClassifier(n_estimators=5, enable_categorical=True)
    ),
    "catboost": catboost,
    "function": function,
}


def write_people(path, separator=",", mixed_case=False, gaps=False, none=False, order=range(5)):
    rng = np.random.default_rng(0)
    man, job = rng.random(300) < 0.5, rng.choice(["care", "sales", "None" if none else "law"], 300)
    size = rng.normal(man).round(3)
    y = rng.random(300) < expit(2 * man + size + 2 * (job == "sales") - 2)
    sex = np.where(man, "Male", "Female")
    columns = {
        "loan size": np.where(gaps & (rng.random(300) < 0.05), "", size.astype(str)),
        "sex": np.where(mixed_case & (rng.random(300) < 0.2), np.char.lower(sex), sex),
        "job": job,
        "years": rng.integers(9, size=300).astype(str),
        "y": (1 * y).astype(str),
    }
    table = np.array([[name, *values] for name, values in columns.items()])[list(order)]
    path.write_text("".join(separator.join(row) + "\n" for row in table.T))


def command(folder, model, *options):
    sys.modules["trained"] = SimpleNamespace(model=model)
    line = "audit people.csv --sensitive sex --reference Male --outcome y --model trained:model"
    line += " --methods naive --resamples 0 --drop-missing --out report.json"
    os.chdir(folder)
    return CliRunner().invoke(app, [*line.split(), *options], catch_exceptions=False)


@pytest.fixture(autouse=True)
def restore(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "trained", None)


def read(path):
    X = pd.read_csv(path)
    named = {name.strip(): name for name in X}
    return X.drop(columns=named["y"]), X[named["y"]], X[named["sex"]].str.strip().str.title()


@pytest.mark.parametrize("train", TRAINERS.values(), ids=TRAINERS)
@settings(
    max_examples=12,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    separator=st.sampled_from([",", ", "]),
    mixed_case=st.booleans(),
    gaps=st.booleans(),
    none=st.booleans(),
    orders=st.tuples(*[st.permutations(range(5))] * 2),
)
def test_scores_are_the_models_own_or_the_cause_is_named(
    tmp_path, train, separator, mixed_case, gaps, none, orders
):
    path = tmp_path / "people.csv"
    none &= train is not catboost  # It takes no missing label.
    gaps &= separator == "," or train is not TRAINERS["histogram"]  # Too many labels for it.
    write_people(path, separator, mixed_case, gaps, none, orders[0])
    X, y, sex = read(path)
    model, own = train(X, y)
    if separator == ",":  # With spaces, the first column is spelt unlike the others.
        write_people(path, separator, mixed_case, gaps, none, orders[1])
    done = command(tmp_path, model)
    if done.exit_code:
        spaced_gaps = gaps and separator != ","  # pandas reads those numbers as text.
        assert mixed_case or spaced_gaps, done.output
        assert done.exit_code == 2 and any(name.strip() in done.output for name in X)
        return
    size = pd.to_numeric(X.filter(like="loan").iloc[:, 0], errors="coerce")
    means = pd.DataFrame(json.loads((tmp_path / "report.json").read_text())["means"])
    kept = size.notna() | (means["n"].sum() == len(X))
    expected = pd.Series(own)[kept].groupby(sex).mean()
    assert means.set_index("sex" if "sex" in means else "group")["score"].to_dict() == (
        pytest.approx(expected.to_dict(), abs=1e-6)
    )


@pytest.mark.parametrize("train", TRAINERS.values(), ids=TRAINERS)
@pytest.mark.parametrize("trained_on", [",", ", "])
def test_spaces_after_commas_cannot_hide_a_bias_from_the_gate(tmp_path, train, trained_on):
    write_people(tmp_path / "people.csv", trained_on)
    model = train(*read(tmp_path / "people.csv")[:2])[0]
    write_people(tmp_path / "people.csv", ", ")
    assert command(tmp_path, model, "--fail-above", "0.2").exit_code == 3


def test_a_label_that_the_model_does_not_know_is_an_error(tmp_path):
    write_people(path := tmp_path / "people.csv")
    model = pipeline(*read(path)[:2])[0]
    path.write_text(path.read_text().replace("Female", "Woman"))
    done = command(tmp_path, model)
    assert done.exit_code == 2 and "'Woman', which the model does not know" in done.output
