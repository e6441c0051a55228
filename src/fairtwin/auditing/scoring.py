"""Everyone's score: from the user's model, from a column, or from the book's two baselines."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.models import Scorer
from fairtwin._core.spelling import nearest_spelling
from fairtwin._core.types import Label
from fairtwin.auditing.columns import find_label
from fairtwin.auditing.description import Description
from fairtwin.auditing.feed import Feed, make_feed
from fairtwin.auditing.samples import hold_out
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
    training, test : pandas.Series
        Which rows may be learnt from, and which are reported on.
    models : dict
        A function from rows to scores for each model. It is empty for a column of scores.
    scores : dict
        Each model's scores for the test rows.
    """

    frame: pd.DataFrame
    truth: pd.Series
    positive: Label
    threshold: float
    training: pd.Series
    test: pd.Series
    models: dict[str, Callable[[pd.DataFrame], pd.Series]]
    scores: dict[str, pd.Series]


def score_rows(
    study: Description, model: Scorer | None, positive: Label, threshold: float | None, seed: int
) -> Scoring:
    """Score the rows. ``positive`` and ``threshold`` are those of :func:`fairtwin.audit`."""
    frame, outcome = study.frame.drop(columns=[study.outcome]), study.frame[study.outcome]
    positive = _find_positive(outcome, positive)
    truth = (outcome == positive).astype(bool)
    training = test = pd.Series(True, index=frame.index)
    models: dict[str, Callable[[pd.DataFrame], pd.Series]] = {}
    if model is not None:
        frame = frame.join(study.inputs.drop(columns=frame.columns, errors="ignore"))
        feed = make_feed(model, study.inputs, study.originals)
        scorer = model.towards(outcome, positive, lambda: feed(frame))
        models["model"] = replace(feed, scorer=scorer)
    elif study.scores is None:
        test = hold_out(study, truth, seed)
        training = ~test
        models = _baselines(study, truth, training)
    found = {name: scorer(frame[test]) for name, scorer in models.items()} or {
        "scores": _read_scores(study.frame[study.scores], outcome, positive)
    }
    threshold = _check_threshold(threshold, next(iter(found.values())))
    return Scoring(frame, truth, positive, threshold, training, test, models, found)


def _baselines(study: Description, truth: pd.Series, training: pd.Series) -> dict[str, Callable]:
    if not study.features:
        raise ValueError("No column is left to predict from. Add features, or set `scores`.")
    if study.groups[~training].nunique() < 2:
        raise ValueError(
            f"{len(truth):,} rows are too few to fit baselines on some and judge them on the rest. "
            "Add rows, or set `model` or `scores`."
        )
    nominal = [name for name in study.features if study.kinds.get(name) == "nominal"]
    X = study.frame.loc[training, [*study.sensitive, *study.features]]
    X = X.astype(dict.fromkeys([*study.sensitive, *nominal], "category"))
    # scikit-learn would take a name that is a number for a position.
    names: dict[Hashable, Hashable] = {name: str(name) for name in X}
    hidden = [names[name] for name in study.sensitive]
    fitted = fit_baselines(X.rename(columns=names), truth[training], sensitive=hidden)
    return {name: Feed(Scorer(model, True), names) for name, model in fitted.items()}


def _check_threshold(threshold: float | None, scores: pd.Series) -> float:
    if threshold is None and not scores.between(0, 1).all():
        raise ValueError(
            f"The scores run from {scores.min():g} to {scores.max():g}, so they are not "
            "probabilities. Set `threshold` to the score above which a decision is positive."
        )
    threshold = 0.5 if threshold is None else threshold
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise ValueError(f"`threshold` must be a finite number, not {threshold!r}.")
    return float(threshold)


def _find_positive(outcome: pd.Series, positive: Label) -> Label:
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


def _read_scores(scores: pd.Series, outcome: pd.Series, positive: Label) -> pd.Series:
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
