"""What is under audit: a model, which is checked by calling it, or a column of the table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import require_threshold, settle_threshold
from fairtwin._core.spelling import fold, nearest_spelling
from fairtwin._core.types import Label
from fairtwin.auditing.columns import find_label
from fairtwin.auditing.description import Description
from fairtwin.auditing.feed import ROW, make_feed
from fairtwin.auditing.question import Question

Function = Callable[[pd.DataFrame], pd.Series]

#: The rows in a batch on which a model is tried.
_BATCH = 200
#: A change is rounding if it is under this share of the scores' spread, and if precision allows.
_UNSEEN, _SINGLE, _DOUBLE = 1e-3, 1e-5, 1e-12
#: The standard errors by which one reading of the exposure must fit better than the other.
_EVIDENCE = 2


@dataclass(frozen=True, eq=False)
class Scoring:
    """The figures under audit.

    Attributes
    ----------
    source : {"model", "scores", "outcome"}
        Where they come from.
    frame : pandas.DataFrame
        The rows, with every column that a model may read.
    scores : pandas.Series
        Each row's score, recorded amount, or decision as 0 or 1.
    outcome : pandas.Series or None
        What the scores predict: an amount, or 1 where the outcome is ``positive``. NaN is unknown.
    threshold : float or None
        The score above which a decision is positive. Amounts need have none.
    model : callable or None
        The model, as a function of rows like those of ``frame``.
    recorded : label or None
        The label of a positive decision, if decisions were read from a column.
    per_exposure : bool
        Whether scores and outcomes are for each unit of the weights.
    """

    source: str
    frame: pd.DataFrame
    scores: pd.Series
    outcome: pd.Series | None = None
    positive: Label = None
    threshold: float | None = None
    model: Function | None = None
    recorded: Label = None
    per_exposure: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def decisions(self) -> pd.Series | None:
        """Each row's decision as 0 or 1, if there are decisions."""
        return None if self.threshold is None else self.audited()

    def audited(self, scores: pd.Series | None = None) -> pd.Series:
        """Turn the rows' scores, or others, into decisions if there are any."""
        scores = self.scores if scores is None else scores
        return scores if self.threshold is None else 1.0 * (scores > self.threshold)

    @property
    def decides_alike(self) -> bool:
        """Whether there are decisions, and everyone gets the same one."""
        return self.decisions is not None and self.decisions.nunique() == 1

    @property
    def is_graded(self) -> bool:
        """Whether the scores say more than a decision."""
        return not self.scores.isin([0, 1]).all()

    @property
    def truth(self) -> pd.Series | None:
        """1 where the outcome is positive, as an amount is above the threshold, and 0 elsewhere."""
        if self.outcome is None or self.threshold is None:
            return None
        if self.positive is not None:
            return self.outcome
        return (1.0 * (self.outcome > self.threshold)).where(self.outcome.notna())

    def changed(self, scores: pd.Series) -> np.ndarray:
        """Tell which of some rows' scores differ from their own by more than rounding."""
        change = np.abs(scores - self.scores[scores.index]).to_numpy()
        size = self.scores.abs().max()
        return change > np.clip(_UNSEEN * self.scores.std(), _DOUBLE * size, _SINGLE * size)


def score_rows(
    study: Description, question: Question, model: Scorer | None, threshold: float | None
) -> Scoring:
    """Score the rows, or read the column that is under audit."""
    frame, positive, outcome = study.frame, None, None
    column = study.outcome if study.scores is None else study.scores
    if study.outcome is not None and (model or study.scores is not None):
        given = frame[study.outcome]
        if not study.is_amount:
            # Beside decisions in words, an outcome of 0 and 1 needs no label of its own.
            in_words = not model and frame[column].dtype.kind not in "biuf"
            unneeded = in_words and given.dropna().isin([0, 1]).all()
            positive = _find_positive(given, None if unneeded else question.positive)
            given = (given == positive).where(given.notna())
        outcome = given.astype(float)
    if model:
        scoring = _ask_model(study, model, outcome, threshold)
    else:
        scoring = _read_column(study, column, outcome, positive, question.positive, threshold)
    if scoring.outcome is not None:
        scoring = replace(scoring, positive=positive)
    scores, is_regressor = scoring.scores.to_numpy(), model and model.method and not model.classes
    if scoring.positive is not None:
        return replace(scoring, threshold=require_threshold(scoring.threshold, scores))
    if scoring.threshold is not None or not (study.is_amount or is_regressor or question.exposure):
        cut = replace(scoring, threshold=settle_threshold(scoring.threshold, scores))
        # Numbers that all lie on one side of a default threshold may be no probabilities.
        scoring = scoring if cut.decides_alike and scoring.threshold is None else cut
    return _with_exposure(study, scoring, declared=question.exposure is not None)


def _read_column(
    study: Description,
    name: Hashable,
    outcome: pd.Series | None,
    positive: Label,
    asked: Label,
    threshold: float | None,
) -> Scoring:
    """Read numbers, or decisions: in the outcome's labels, or in two of their own."""
    values, source = study.frame[name], "outcome" if study.scores is None else "scores"
    is_number, held = values.dtype.kind in "biuf", [plain(each) for each in values.unique()[:3]]
    if positive is not None and values.dtype.kind != "f" and len(held) <= 2:
        labels = [plain(label) for label in study.frame[study.outcome].dropna().unique()]
        meant = {each: nearest_spelling(each, labels) for each in held}
        if set(meant.values()) <= set(labels):
            chosen = values.isin([each for each in held if meant[each] == positive])
            return Scoring(source, study.frame, 1.0 * chosen, outcome, None, 0.5, None, positive)
    if source == "outcome":
        is_decision = not study.is_amount
    else:
        is_decision = not is_number or (set(held) <= {0, 1} and threshold is None)
        if outcome is None and threshold is None and len(held) == 2:
            is_decision = is_decision or not (values % 1).any()
    if not is_decision:
        return Scoring(source, study.frame, values.astype(float), outcome, None, threshold)
    if source == "scores" and set(held) <= {0, 1} and (positive is not None or len(held) == 1):
        label: Label = 1
    else:
        label = _find_positive(values, asked)
    outcome = None if study.is_amount else outcome  # A decision predicts no amount.
    return Scoring(source, study.frame, 1.0 * (values == label), outcome, None, 0.5, None, label)


def _ask_model(
    study: Description, model: Scorer, outcome: pd.Series | None, threshold: float | None
) -> Scoring:
    frame = study.frame.drop(columns=[study.outcome], errors="ignore")
    frame = frame.join(study.inputs.drop(columns=frame.columns, errors="ignore"))
    own_labels = study.file is None and study.labels.is_unique and study.labels.nlevels == 1
    frame[ROW] = study.labels if own_labels else study.positions
    feed = replace(make_feed(model, study.inputs, study.originals), bands=study.bands)
    if outcome is not None and not study.is_amount:
        known = outcome.notna()
        given = study.frame[study.outcome][known]
        model = model.for_outcome(given, given[outcome == 1].iloc[0], lambda: feed(frame[known]))
    elif study.is_amount and model.classes:
        raise ValueError(
            f"The model predicts {listing(model.classes)}, but the outcome {study.outcome!r} is "
            "an amount. Name the outcome that it was trained on."
        )
    feed = replace(feed, scorer=model)
    scoring = Scoring("model", frame, feed(frame), outcome, None, threshold, feed)
    if threshold is None and model.method:
        scoring = _with_own_decisions(scoring, replace(feed, scorer=model.decisions))
    _require_own_scores(scoring, study.groups)
    return scoring


def _with_own_decisions(scoring: Scoring, predict: Function) -> Scoring:
    """Find the threshold that gives the model's own decisions, or else audit those as scores."""
    decisions, scores = predict(scoring.frame), scoring.scores
    if decisions.isna().all():  # It gives probabilities only.
        return scoring
    if decisions.equals(scores > 0.5):
        return replace(scoring, threshold=0.5)
    refused = np.max(scores[~decisions].to_numpy(), initial=min(scores.min(), 0) - 1)
    accepted = np.min(scores[decisions].to_numpy(), initial=max(scores.max(), 1) + 1)
    if refused < accepted:
        shortest = (round((refused + accepted) / 2, digits) for digits in count())
        threshold = next(each for each in shortest if refused <= each < accepted)
        note = f"The model's own decisions are those of a threshold of {threshold:g}."
        return replace(scoring, threshold=float(threshold), notes=[note])
    note = "No one threshold gives the model's own decisions, so those stand in for its scores."
    return replace(
        scoring,
        scores=1.0 * decisions,
        threshold=0.5,
        model=lambda rows: 1.0 * predict(rows),
        notes=[note],
    )


def _require_own_scores(scoring: Scoring, groups: pd.Series) -> None:
    """Check that a row's score depends on that row alone. Twins are scored in other batches."""
    assert scoring.model is not None
    frame, stride = scoring.frame, len(scoring.frame) // _BATCH + 2
    batches = {"some of the rows": frame.index[::stride], "in reverse": frame.index[::-stride]}
    for group, rows in groups.groupby(groups, observed=True).groups.items():
        batches[f"the group {group!r} alone"] = rows[:_BATCH]
    for name, rows in batches.items():
        if len(rows) > 1 and scoring.changed(scoring.model(frame.loc[rows])).any():
            raise ValueError(
                f"The model gives the same person another score when it is called again ({name}), "
                "so it cannot score twins. Either it is random, or it depends on the other rows, "
                "as get_dummies or standardising its input would. Use a fitted pipeline, or "
                "put its scores in a column and set `scores`."
            )


def _with_exposure(study: Description, scoring: Scoring, declared: bool) -> Scoring:
    """Divide counts by their exposure, and the scores too if they are totals and not rates.

    Beside a count, weights are an exposure too if they are called so, or if the count follows
    weight times score better than the score alone.
    """
    exposure, outcome, scores = study.weights, scoring.outcome, scoring.scores
    if exposure is None:
        return scoring
    by_counts, is_count = 0.0, False
    if outcome is not None:
        by_counts = _follows(outcome[scores > 0].dropna(), scores * exposure, scores)
        is_count = outcome.min() == 0 and not (outcome % 1).any()
    if not (declared or (is_count and (by_counts > _EVIDENCE or "expos" in fold(exposure.name)))):
        return scoring
    # Few counts say little, but predicted totals themselves grow with the exposure.
    totals = _follows(scores.clip(lower=0), exposure, exposure**0) > 0
    if abs(by_counts) > _EVIDENCE:
        totals = by_counts < 0
    elif outcome is not None and exposure.nunique() == 1:
        misses = [abs(outcome.mean() - each.mean()) for each in (scores, scores * exposure)]
        totals = misses[0] < misses[1]
    model, totals = scoring.model, totals or scoring.source == "outcome"
    note = f"Figures are for each unit of the exposure {exposure.name!r}."
    if scoring.source != "outcome":
        follows = "totals, which were divided by it" if totals else "rates for each unit of it"
        note += f" The predictions behave like {follows}."
    return replace(
        scoring,
        scores=scores / exposure if totals else scores,
        outcome=None if outcome is None else outcome / exposure,
        model=(lambda rows: model(rows) / rows[exposure.name]) if model and totals else model,
        per_exposure=True,
        notes=[note],
    )


def _follows(counts: pd.Series, one: pd.Series, other: pd.Series) -> float:
    """Say by how many standard errors ``counts`` are more in proportion to one than the other."""
    one, other = (each[counts.index] / each[counts.index].sum() for each in (one, other))
    gains = counts * np.log(one / other).round(9)  # In the Poisson log-likelihood.
    return gains.sum() / (np.linalg.norm(gains) or 1)


def unscorable_columns(study: Description, model: Scorer) -> list[Hashable]:
    """List the columns in which the model cannot take the missing values that the table has."""
    blanks = study.inputs.isna()
    if not blanks.any(axis=None):
        return []
    feed = make_feed(model, study.inputs, study.originals)
    # Every other blank is filled, so that a failure has one cause.
    filled, failing = study.inputs.ffill().bfill(), []
    if not feed.takes(filled.head(_BATCH)):
        return []
    for name in blanks.columns[blanks.any()]:
        rows = filled[blanks[name]].head(_BATCH)
        rows[name] = study.inputs[name]
        if not feed.takes(pd.concat([rows, filled.head(_BATCH)], ignore_index=True)):
            failing.append(name)
    return failing


def _find_positive(values: pd.Series, positive: Label) -> Label:
    """Check that outcomes or decisions have two values, and return the positive one."""
    labels = sorted((plain(label) for label in values.dropna().unique()), key=str)
    if len(labels) != 2:
        raise ValueError(
            f"Column {values.name!r} needs two values but has {len(labels):,}: {listing(labels)}. "
            "Recode it as a yes or a no. If the outcome is an amount or a rating, leave `positive` "
            "unset, and in `kinds` call it continuous or list its labels from lowest to highest."
        )
    if positive is None and set(labels) != {0, 1}:
        raise ValueError(
            f"Column {values.name!r} holds {listing(labels)}. Set `positive` to the one that "
            "counts as a positive decision, or that a high score predicts."
        )
    return find_label(1 if positive is None else positive, values, "The positive label")
