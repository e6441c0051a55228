"""The rows, baseline and measures of *Machine Learning Bias Mitigation*.

That is the comparison of ten interventions by the Centre for Data Ethics and Innovation.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from fairtwin import metrics
from fairtwin._core.checks import require_choice
from fairtwin.datasets import load_table, make_recruiting
from fairtwin.graph import CausalGraph

#: The assumed parents of each of Adult's variables.
_ADULT = {
    "marital_status": ["sex", "race", "age"],
    "relationship": ["sex", "age", "marital_status"],
    "education": ["sex", "race", "age", "native_country", "marital_status"],
    "occupation": ["sex", "race", "education", "marital_status"],
    "workclass": ["sex", "age", "occupation"],
    "hours_per_week": ["sex", "age", "marital_status", "occupation"],
    "capital_gain": ["sex", "age", "marital_status", "education"],
    "capital_loss": ["sex", "age", "marital_status", "education"],
}
_ADULT["income"] = ["sex", "race", "age", "native_country", *_ADULT]


@dataclass(frozen=True, eq=False)
class Rows:
    """The training, validation or test rows of a study.

    Attributes
    ----------
    X : DataFrame
        The features, with sex and race among them.
    y, groups, strata : Series
        The outcome, the group, and the stratum within which conditional parity is measured: a band
        of weekly hours in Adult, and of years of experience in recruiting.
    """

    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series
    strata: pd.Series

    def take(self, positions: np.ndarray | slice) -> Self:
        """Keep the rows at some positions."""
        return type(self)(*(part.iloc[positions] for part in vars(self).values()))

    def measure(self, decisions: np.ndarray) -> pd.Series:
        """Return the accuracy and the four gaps of some decisions."""
        given: dict[str, Any] = {
            "y_true": self.y,
            "y_pred": decisions,
            "sensitive_features": self.groups,
        }
        return pd.Series(
            {
                "accuracy": np.mean(decisions == self.y),
                "demographic_parity": metrics.demographic_parity_difference(**given),
                "conditional_demographic_parity": metrics.conditional_demographic_parity_difference(
                    **given, control_features=self.strata
                ),
                "equalized_odds": metrics.equalized_odds_difference(**given),
                "equal_opportunity": metrics.equal_opportunity_difference(**given),
            }
        )

    def frame(self, decisions: np.ndarray, conditional: bool = False) -> metrics.MetricFrame:
        """Return each group's rates, within each stratum if asked."""
        rates = {"selected": metrics.selection_rate}
        if not conditional:
            rates |= {"tpr": metrics.true_positive_rate, "fpr": metrics.false_positive_rate}
        return metrics.MetricFrame(
            metrics=rates,
            y_true=self.y,
            y_pred=decisions,
            sensitive_features=self.groups,
            control_features=self.strata if conditional else None,
        )


@dataclass(frozen=True, eq=False)
class Study:
    """A data set's training, validation and test rows, and what is needed to build twins.

    The published comparison has no causal graph: that of Adult is this book's assumption.
    """

    train: Rows
    validation: Rows
    test: Rows
    sensitive: str
    reference: Hashable
    graph: CausalGraph

    def rehearsal(self) -> Self:
        """Make a smaller study that leaves the test rows untouched.

        A quarter of the training rows become its validation rows, and the original validation rows
        become its test rows.
        """
        cut = len(self.train.y) * 3 // 4
        train, validation = self.train.take(slice(cut)), self.train.take(slice(cut, None))
        return replace(self, train=train, validation=validation, test=self.validation)


def published_study(dataset: str, attribute: str | None = None, random_state: int = 0) -> Study:
    """Prepare and divide a data set as the published comparison of interventions does.

    Adult has the published rows: 24,129 to train, 6,033 to validate and 15,060 to test.
    Recruiting has 6,000, 2,000 and 2,000, drawn afresh, as the published sample had no seed.

    Parameters
    ----------
    dataset : {"adult", "recruiting"}
        The data.
    attribute : {"sex", "race"}, optional
        The groups to compare: by default sex in Adult and race in recruiting.
    random_state : int
        The seed of the recruiting data.

    Examples
    --------
    >>> published_study("recruiting").validation.X.shape
    (2000, 13)
    """
    require_choice("dataset", dataset, ["adult", "recruiting"])
    attribute = attribute or ("sex" if dataset == "adult" else "race")
    require_choice("attribute", attribute, ["sex", "race"])
    return _adult(attribute) if dataset == "adult" else _recruiting(attribute, random_state)


def _adult(attribute: str) -> Study:
    table = load_table("adult").drop(columns=["fnlwgt", "education_num"])
    table = table[~table.isin(["?"]).any(axis=1)]
    X = table.drop(columns=["income", "uci_file"])
    country = X["native_country"]
    X["native_country"] = country.where(country.isin(["United-States", "Mexico"]), "Other")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    groups, reference = table["sex"], "Male"
    if attribute == "race":
        groups, reference = table["race"].where(table["race"] == "White", "Other"), "White"
    labels = ["1-30", "31-40", "41-50", "51+"]
    bands = pd.cut(X["hours_per_week"], [0, 30, 40, 50, np.inf], labels=labels)
    rows = Rows(X, (table["income"] == ">50K").astype(int), groups.astype("category"), bands)
    held_out = (table["uci_file"] == "test").to_numpy()
    parts = train_test_split(np.flatnonzero(~held_out), test_size=0.2, random_state=42)
    train, validation, test = map(rows.take, [*parts, np.flatnonzero(held_out)])
    graph = CausalGraph((parent, child) for child in _ADULT for parent in _ADULT[child])
    return Study(train, validation, test, attribute, reference, graph)


def _recruiting(attribute: str, random_state: int) -> Study:
    data = make_recruiting(10_000, random_state, sensitive=attribute)
    X = data.frame.drop(columns="hired").astype({"race": "category", "sex": "category"})
    labels = ["0-2", "3-5", "6-9", "10+"]
    bands = pd.cut(X["years_experience"], [-1, 2, 5, 9, np.inf], labels=labels)
    rows = Rows(X, data.y, X[attribute], bands)
    train, validation, test = map(rows.take, np.split(np.arange(len(X)), [6_000, 8_000]))
    assert data.graph is not None
    return Study(train, validation, test, attribute, data.reference, data.graph)


def published_pipeline(classifier: BaseEstimator) -> Pipeline:
    """Put the study's encoding before a classifier: numbers standardised, labels one-hot.

    Columns are picked by type, so the pipeline still works when an intervention drops some.
    """
    one_hot = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
    steps = [
        ("numbers", StandardScaler(), make_column_selector(dtype_include="number")),
        ("labels", one_hot, make_column_selector(dtype_exclude="number")),
    ]
    columns = ColumnTransformer(steps, verbose_feature_names_out=False)
    columns.set_output(transform="default")
    # A network reads batches of rows, which is quicker when each row lies together in memory.
    return make_pipeline(columns, FunctionTransformer(np.ascontiguousarray), classifier)


def published_network(random_state: int = 0) -> Pipeline:
    """Make the study's baseline, unfitted: two hidden layers of 100, with early stopping."""
    return published_pipeline(
        MLPClassifier((100, 100), early_stopping=True, random_state=random_state)
    )
