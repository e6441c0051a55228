"""The book's two baseline classifiers, and one way to ask any model for scores."""

from collections.abc import Hashable

import pandas as pd
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairtwin._core.checks import as_frame, as_list, require_aligned, require_columns, require_known
from fairtwin._core.kinds import holds_amounts
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_weights, is_amount
from fairtwin._core.types import Frame, Label, Model, Names, Vector

_MOST_GROUPS = 20  # A sensitive column with more values than this is a measurement.


def fit_baselines(
    X: Frame,
    y: Vector,
    *,
    sensitive: Names,
    sample_weight: Vector | None = None,
) -> dict[str, Pipeline]:
    """Fit a logistic regression with the sensitive attribute, and one without it.

    Numbers are standardised and labels one-hot encoded, as are groups that are numbered. Missing
    values get an indicator. scikit-learn's default ridge penalty keeps a rare category's
    coefficient finite, and a category unseen in training contributes zero.

    Parameters
    ----------
    X : DataFrame
        The features and the sensitive columns, without the outcome.
    y : array-like
        The outcome. An amount gets linear regressions.
    sensitive : str or list of str
        The columns that the unaware model may not read.
    sample_weight : array-like, optional
        The rows' weights.

    Returns
    -------
    dict
        Fitted pipelines under ``"aware"`` and ``"unaware"``. Both take the same frames.
    """
    frame, hidden = as_frame(X), as_list(sensitive)
    require_columns(frame, hidden)
    for name, values in frame.items():
        require_known(values if name in hidden else values.dropna())
    require_aligned(X=X, y=y, sample_weight=sample_weight)
    if unnamed := [name for name in frame.columns if not isinstance(name, str)]:
        raise ValueError(
            f"scikit-learn would take the column name {unnamed[0]!r} for a position. "
            "Give the columns text names, for example with X.rename(columns=str)."
        )
    weights = as_weights(sample_weight)
    scaled = None if weights is None else weights / weights.mean()
    models = {
        "aware": _regression(frame, hidden, is_amount(y)),
        "unaware": _regression(frame.drop(columns=hidden), [], is_amount(y)),
    }
    with config_context(enable_metadata_routing=False):
        for model in models.values():
            model.fit(frame, y, **{f"{model.steps[-1][0]}__sample_weight": scaled})
    return models


def _regression(frame: pd.DataFrame, sensitive: list[Hashable], linear: bool) -> Pipeline:
    groups = [name for name in sensitive if frame[name].nunique() <= _MOST_GROUPS]
    numbers = list(frame.drop(columns=groups).select_dtypes(["number", "bool"]).columns)
    numbers += [name for name in frame.columns.drop(groups) if holds_amounts(frame[name])]
    labels = [column for column in frame.columns if column not in numbers]
    scaler = StandardScaler()
    if frame[numbers].isna().any(axis=None):
        scaler = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), scaler)
    one_hot = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
    steps = [("numbers", scaler, numbers), ("labels", one_hot, labels)]
    return make_pipeline(
        ColumnTransformer(steps, verbose_feature_names_out=False).set_output(transform="default"),
        Ridge() if linear else LogisticRegression(solver="newton-cholesky", tol=1e-8),
    )


def predict_scores(model: Model, X: Frame, *, pos_label: Label = None) -> pd.Series:
    """Score each row of ``X`` with a fitted model, a pipeline or a plain function.

    A model that was fitted on named columns is handed just those, in its own order and with the
    categories that it knows. This holds for scikit-learn, LightGBM, XGBoost and CatBoost.

    Parameters
    ----------
    model : estimator, booster or function
        A binary classifier gives a probability, or else its decisions as 0 and 1. Any other
        estimator gives its ``predict``.
    X : DataFrame
        The rows.
    pos_label : label, optional
        The class whose probability is wanted: by default, the second.

    Examples
    --------
    >>> import pandas as pd
    >>> predict_scores(lambda rows: rows["x"] / 10, pd.DataFrame({"x": [1, 5]})).tolist()
    [0.1, 0.5]
    """
    frame = as_frame(X)
    return pd.Series(Scorer(model, pos_label)(frame), index=frame.index, name="score")
