"""Everyone's score: from the user's model, from a column, or from the book's two baselines."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import require_threshold
from fairtwin._core.spelling import nearest_spelling
from fairtwin._core.types import Label
from fairtwin.auditing.baselines import Baseline, fit_both
from fairtwin.auditing.columns import find_label
from fairtwin.auditing.description import Description
from fairtwin.auditing.feed import ROW, make_feed
from fairtwin.auditing.samples import hold_out


@dataclass(frozen=True, eq=False)
class Scoring:
    """The scores under audit.

    Attributes
    ----------
    frame : pandas.DataFrame
        The study's rows, with every column that a model may read.
    outcome : pandas.Series
        Each row's amount, or else 1 where its outcome is ``positive`` and 0 elsewhere.
    threshold : float or None
        The score above which a decision is positive. An amount need have none.
    training, test : pandas.Series
        Which rows may be learnt from, and which are reported on.
    models : dict
        A function from rows to scores for each model. It is empty for a column of scores.
    plausible : dict
        For each baseline, the fits that other training rows might have given.
    scores : dict
        Each model's scores for the test rows.
    """

    frame: pd.DataFrame
    outcome: pd.Series
    positive: Label
    threshold: float | None
    training: pd.Series
    test: pd.Series
    models: dict[str, Callable[[pd.DataFrame], pd.Series]]
    plausible: dict[str, Baseline]
    scores: dict[str, pd.Series]

    @property
    def truth(self) -> pd.Series | None:
        """Whether each outcome is positive, as an amount is above the threshold."""
        if self.positive is not None:
            return self.outcome == 1
        return None if self.threshold is None else self.outcome > self.threshold


def score_rows(
    study: Description, model: Scorer | None, positive: Label, threshold: float | None, seed: int
) -> Scoring:
    """Score the rows. ``positive`` and ``threshold`` are those of :func:`fairtwin.audit`."""
    frame, given = study.frame.drop(columns=[study.outcome]), study.frame[study.outcome]
    if study.is_amount:
        outcome = given.astype(float)
    else:
        positive = _find_positive(given, positive)
        outcome = (given == positive).astype(float)
    training = test = pd.Series(True, index=frame.index)
    models: dict[str, Callable[[pd.DataFrame], pd.Series]] = {}
    plausible = {}
    if model is not None:
        frame = frame.join(study.inputs.drop(columns=frame.columns, errors="ignore"))
        labels = study.labels.index
        own = study.file is None and labels.is_unique and labels.nlevels == 1
        frame[ROW] = labels if own else study.positions
        feed = replace(make_feed(model, study.inputs, study.originals), bands=study.bands)
        if study.is_amount and model.classes:
            raise ValueError(
                f"The model predicts {listing(model.classes)}, but the outcome {given.name!r} is "
                "an amount. Name the outcome that it was trained on."
            )
        scorer = model.towards(given, positive, lambda: feed(frame))
        models["model"] = replace(feed, scorer=scorer)
    elif study.scores is None:
        test = hold_out(study, outcome * (not study.is_amount), seed)
        training = ~test
        _require_enough(study, test)
        rows = frame[training].sort_index()
        models |= (fitted := fit_both(study, outcome, rows))
        y, counts = (each.loc[rows.index].to_numpy() for each in (outcome, study.counts))
        plausible = {name: each.plausible(rows, y, counts, seed) for name, each in fitted.items()}
    found = {name: scorer(frame[test]) for name, scorer in models.items()} or {
        "scores": _read_scores(study.frame[study.scores], given, positive)
    }
    if threshold is not None or not study.is_amount:
        threshold = require_threshold(threshold, next(iter(found.values())).to_numpy())
    return Scoring(frame, outcome, positive, threshold, training, test, models, plausible, found)


def unscorable_columns(study: Description, model: Scorer) -> list[Hashable]:
    """List the columns in which the model cannot take the missing values that the table has."""
    gaps = study.inputs.isna()
    if not gaps.any(axis=None):
        return []
    feed = make_feed(model, study.inputs, study.originals)
    # Every other gap is filled, so that a failure has one cause.
    filled, failing = study.inputs.ffill().bfill(), []
    if not feed.takes(filled.head(5)):
        return []
    for name in gaps.columns[gaps.any()]:
        rows = filled[gaps[name]].head(50)
        rows[name] = study.inputs[name]
        failing += [] if feed.takes(rows) else [name]
    return failing


def _require_enough(study: Description, test: pd.Series) -> None:
    if not study.features:
        raise ValueError("No column is left to predict from. Add features, or set `scores`.")
    if study.groups[test].nunique() < 2:
        raise ValueError(
            f"{len(test):,} rows are too few to fit baselines on some and judge them on the rest. "
            "Add rows, or set `model` or `scores`."
        )


def _find_positive(outcome: pd.Series, positive: Label) -> Label:
    """Check that the outcome has two values, and return the one that scores predict."""
    counts = outcome.value_counts()
    labels = [plain(label) for label in counts.index[counts > 0]]
    if len(labels) != 2:
        raise ValueError(
            f"The outcome {outcome.name!r} needs two values but has {len(labels):,}: "
            f"{listing(labels)}. Recode it as a yes or a no. If it is an amount, leave `positive` "
            "unset and call it continuous in `kinds`."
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
    if positive is not None and scores.dtype.kind != "f" and scores.nunique() <= 2:
        found = {each: nearest_spelling(plain(each), labels) for each in scores.unique()}
        if set(found.values()) <= set(labels):
            return scores.isin([each for each in found if found[each] == positive]).astype(float)
    if scores.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {scores.name!r} holds {listing(scores.unique(), 3)}. Scores must be numbers, "
            f"or decisions labelled like the outcome ({listing(labels)})."
        )
    return scores.astype(float)
