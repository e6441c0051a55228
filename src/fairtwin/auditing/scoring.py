"""Everyone's score: from the user's model, from a column, or from the book's two baselines."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing, plain
from fairtwin._core.spelling import nearest_spelling
from fairtwin.auditing.columns import find_label
from fairtwin.auditing.models import Scorer, model_columns
from fairtwin.auditing.samples import hold_out
from fairtwin.auditing.study import Study
from fairtwin.classifiers import fit_baselines


@dataclass(frozen=True, eq=False)
class Scoring:
    """The scores under audit.

    Attributes
    ----------
    frame : pandas.DataFrame
        The study's rows, with every column that a model may read.
    truth : pandas.Series
        Whether each row's outcome is ``positive``.
    training, judged : pandas.Series
        Which rows may be learnt from, and which are reported on.
    models : dict
        A function from rows to scores for each model. It is empty for a column of scores.
    scores : dict
        Each model's scores for the judged rows.
    """

    frame: pd.DataFrame
    truth: pd.Series
    positive: Any
    threshold: float
    training: pd.Series
    judged: pd.Series
    models: dict[str, Callable[[pd.DataFrame], pd.Series]]
    scores: dict[str, pd.Series]


def score_study(
    study: Study,
    data: Any,
    *,
    model: Any,
    scores: Hashable,
    features: Sequence[Hashable] | None,
    positive: Any,
    threshold: float | None,
    random_state: int,
) -> Scoring:
    """Score the rows. The arguments are those of :func:`fairtwin.audit`."""
    frame, outcome = study.frame.drop(columns=[study.outcome]), study.frame[study.outcome]
    positive = _find_positive(outcome, positive)
    truth = (outcome == positive).astype(bool)
    training = judged = pd.Series(True, index=frame.index)
    models: dict[str, Callable[[pd.DataFrame], pd.Series]] = {}
    if model is not None:
        frame, models["model"] = _adapt(model, study, frame, data, features, positive)
    elif scores is None:
        judged = hold_out(study, truth, random_state)
        training = ~judged
        models = _baselines(study, truth, training)
    found = {name: scorer(frame[judged]) for name, scorer in models.items()} or {
        "scores": _read_scores(study.frame[study.columns.name(scores)], outcome, positive)
    }
    threshold = _check_threshold(threshold, next(iter(found.values())))
    return Scoring(frame, truth, positive, threshold, training, judged, models, found)


def _adapt(
    model: Any, study: Study, frame: pd.DataFrame, data: Any, features: Any, positive: Any
) -> tuple[pd.DataFrame, Scorer]:
    """Work out which columns the model takes, and in what kind of table."""
    columns = study.columns
    if reads := model_columns(model):
        return frame, Scorer(model, positive, {columns.name(name): name for name in reads})
    if hasattr(model, "n_features_in_"):
        if len(as_list(features)) != model.n_features_in_:
            raise ValueError(
                f"The model was fitted on {model.n_features_in_} columns without names. List them "
                "in `features`, in the same order."
            )
        order = {columns.name(name): name for name in features}
        return frame, Scorer(model, positive, order, pd.DataFrame.to_numpy)
    # A function may read any column but the outcome.
    distinct = [name for name in columns.names if columns.names.count(name) == 1]
    names = {columns.name(name): name for name in distinct if columns.name(name) != study.outcome}
    for name in names.keys() - set(frame):
        frame[name] = columns.read_anyhow(name).take(study.kept)
    convert = None
    if columns.table is None and not isinstance(data, pd.DataFrame):
        convert = partial(_convert, backend=nw.get_native_namespace(data).__name__)
    return frame, Scorer(model, positive, names, convert)


def _convert(frame: pd.DataFrame, backend: Any) -> Any:
    table = nw.from_native(frame.reset_index(drop=True)).to_arrow()
    return nw.from_arrow(table, backend=backend).to_native()


def _baselines(study: Study, truth: pd.Series, training: pd.Series) -> dict[str, Any]:
    if not study.features:
        raise ValueError("No column is left to predict from. Add features, or set `scores`.")
    if study.groups[~training].nunique() < 2:
        raise ValueError(
            f"{len(truth):,} rows are too few to fit baselines on some and judge them on the rest. "
            "Add rows, or set `model` or `scores`."
        )
    nominal = [name for name in study.features if study.columns.kinds.get(name) == "nominal"]
    X = study.frame.loc[training, [*study.sensitive, *study.features]]
    X = X.astype(dict.fromkeys([*study.sensitive, *nominal], "category"))
    # scikit-learn would take a name that is a number for a position.
    names: dict[Any, Any] = {name: str(name) for name in X}
    hidden = [names[name] for name in study.sensitive]
    fitted = fit_baselines(X.rename(columns=names), truth[training], sensitive=hidden)
    return {name: Scorer(model, True, names) for name, model in fitted.items()}


def _check_threshold(threshold: Any, scores: pd.Series) -> float:
    if threshold is None and not scores.between(0, 1).all():
        raise ValueError(
            f"The scores run from {scores.min():g} to {scores.max():g}, so they are not "
            "probabilities. Set `threshold` to the score above which a decision is positive."
        )
    threshold = 0.5 if threshold is None else threshold
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise ValueError(f"`threshold` must be a finite number, not {threshold!r}.")
    return float(threshold)


def _find_positive(outcome: pd.Series, positive: Any) -> Any:
    """Check that the outcome has two values, and return the one that scores predict."""
    counts = outcome.value_counts()
    labels = [plain(label) for label in counts.index[counts > 0]]
    if len(labels) != 2:
        raise ValueError(
            f"The outcome {outcome.name!r} needs two values but has {len(labels):,}: "
            f"{listing(labels)}. Recode it as a yes or a no."
        )
    if positive is None and set(labels) != {0, 1}:
        raise ValueError(
            f"The outcome {outcome.name!r} holds {listing(sorted(labels, key=str))}. Set "
            "`positive` to the one that a high score predicts."
        )
    return find_label(1 if positive is None else positive, outcome, "The positive outcome")


def _read_scores(scores: pd.Series, outcome: pd.Series, positive: Any) -> pd.Series:
    """Read a column of scores, or of decisions in the outcome's own labels."""
    labels = [plain(label) for label in outcome.unique()]
    if scores.dtype.kind != "f" and scores.nunique() <= 2:
        found = {each: nearest_spelling(plain(each), labels) for each in scores.unique()}
        if set(found.values()) <= set(labels):
            return scores.isin([each for each in found if found[each] == positive]).astype(float)
    if scores.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {scores.name!r} holds {listing(scores.unique(), 3)}. Scores must be numbers, "
            f"or decisions labelled like the outcome ({listing(labels)})."
        )
    return scores.astype(float)
