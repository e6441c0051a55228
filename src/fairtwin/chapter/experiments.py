"""One protocol for every intervention: where it is fitted, and how its setting is chosen."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairtwin.classifiers import predict_scores
from fairtwin.mitigation import Intervention
from fairtwin.replication import Rows, Study, published_network, published_study

#: The four notions of fairness that are measured, with their names in tables.
NOTIONS = {
    "demographic_parity": "parity",
    "conditional_demographic_parity": "conditional parity",
    "equalized_odds": "equalised odds",
    "equal_opportunity": "equal opportunity",
}


class Experiment:
    """A study and its fitted baseline, on which interventions are tried.

    Post-processors, made with ``estimator="precomputed"``, learn from the baseline's scores of the
    validation rows. All others learn from the training rows.

    Parameters
    ----------
    study : Study
        The rows.
    baseline : Pipeline, optional
        A fitted model. By default the published network is trained.
    random_state : int
        The seed of that network.
    """

    def __init__(
        self, study: Study, baseline: Pipeline | None = None, random_state: int = 0
    ) -> None:
        self.study = study
        self.baseline = baseline or published_network(random_state).fit(
            study.train.X, study.train.y
        )
        self._scores: dict[Rows, pd.Series] = {}

    def scores(self, rows: Rows) -> pd.Series:
        """Return the baseline's scores."""
        if rows not in self._scores:
            self._scores[rows] = predict_scores(self.baseline, rows.X)
        return self._scores[rows]

    def fit(self, model: Intervention) -> Intervention:
        """Fit a clone of an intervention."""
        rows = self.study.validation if _takes_scores(model) else self.study.train
        given = {"sensitive_features": rows.groups}
        if getattr(model, "constraint", None) == "conditional_demographic_parity":
            given["control_features"] = rows.strata
        return clone(model).fit(self._input(model, rows), rows.y, **given)

    def decide(self, model: Intervention | None, rows: Rows) -> np.ndarray:
        """Return the decisions of a fitted intervention, or of the baseline for ``None``."""
        if model is None:
            return (self.scores(rows) > 0.5).to_numpy(dtype=int)
        return model.predict(self._input(model, rows), sensitive_features=rows.groups)

    def measure(self, model: Intervention | None, rows: Rows | None = None) -> pd.Series:
        """Return the accuracy and the gaps, by default on the study's test rows."""
        rows = rows or self.study.test
        return rows.measure(self.decide(model, rows))

    def rates(self, model: Intervention) -> pd.DataFrame:
        """Tabulate each group's rates on the test rows, before and after, with intervals."""
        rows = self.study.test
        stages = {"before": None, "after": model}
        frames = {stage: rows.frame(self.decide(each, rows)) for stage, each in stages.items()}
        return pd.concat({stage: frame.intervals() for stage, frame in frames.items()})

    def _input(self, model: Intervention, rows: Rows) -> pd.Series | pd.DataFrame:
        return self.scores(rows) if _takes_scores(model) else rows.X


def _takes_scores(model: Intervention) -> bool:
    return getattr(model, "estimator", None) == "precomputed"


class Rehearsal(dict[str, Experiment]):
    """Experiments on "adult" and "recruiting", scored on validation rows and not on test rows."""

    def __init__(self, random_state: int = 0) -> None:
        for name in ("adult", "recruiting"):
            study = published_study(name, random_state=random_state).rehearsal()
            self[name] = Experiment(study, random_state=random_state)

    def fit(self, model: Intervention) -> dict[str, Intervention]:
        """Fit a clone of an intervention on each experiment."""
        return {name: experiment.fit(model) for name, experiment in self.items()}

    def measure(self, models: Mapping[str, Intervention] | None = None) -> pd.DataFrame:
        """Measure fitted interventions, or else the baselines, with a row for each data set."""
        given = models or {}
        return pd.DataFrame({name: self[name].measure(given.get(name)) for name in self}).T

    def rates(self, models: Mapping[str, Intervention]) -> dict[str, pd.DataFrame]:
        """Tabulate each data set's rates, under a title that gives the change in accuracy."""
        tables = {}
        for name, experiment in self.items():
            before, after = (experiment.measure(each)["accuracy"] for each in (None, models[name]))
            title = f"{name.capitalize()}: accuracy {before:.3f} \N{RIGHTWARDS ARROW} {after:.3f}"
            tables[title] = experiment.rates(models[name])
        return tables


def small_booster(random_state: int = 0) -> Pipeline:
    """Make 40 boosted trees on the labels' codes: a model quick enough to refit tens of times.

    It stands in for the forest of 500 trees that the study gives to the method of Agarwal et al.
    """
    trees = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.25,
        max_depth=4,
        early_stopping=False,
        random_state=random_state,
    )
    return make_pipeline(FunctionTransformer(_codes), trees)


def _codes(X: pd.DataFrame) -> np.ndarray:
    columns = (column for _, column in X.items())
    return np.column_stack([c.cat.codes if c.dtype == "category" else c for c in columns])
