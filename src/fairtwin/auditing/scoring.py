"""What is under audit: a model, which is checked by calling it, or a column of the table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin._core.models import Scorer, with_permuted
from fairtwin._core.outcomes import implied_threshold, require_threshold, settle_threshold
from fairtwin._core.spelling import nearest_spelling
from fairtwin._core.types import Label
from fairtwin.auditing.adapter import BATCH, ModelAdapter, adapt
from fairtwin.auditing.columns import find_label
from fairtwin.auditing.description import ROW, Description
from fairtwin.auditing.exposure import (
    are_totals,
    is_exposure,
    require_exposure_for_counts,
    require_same_unit,
)

#: A change of score is rounding error if it is under this share of the scores' standard deviation.
_ROUNDING = 1e-3
#: That tolerance stays between these shares of the largest score: double and single precision.
_DOUBLE, _SINGLE = 1e-12, 1e-5


class Scoring:
    """The figures under audit: a model's scores of the rows, or else a column of the table.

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

    def __init__(self, study: Description, model: Scorer | None, threshold: float | None) -> None:
        self._study, self.frame, self.threshold = study, study.frame, threshold
        self.source = "model" if model else "outcome" if study.scores is None else "scores"
        self.outcome: pd.Series | None = None
        self.model: Callable[[pd.DataFrame], pd.Series] | None = None
        self.positive: Label = None
        self.recorded: Label = None
        self.per_exposure = False
        self.notes: list[str] = []
        if study.outcome is not None and self.source != "outcome":
            self._read_outcome()
        if model:
            self._ask_model(model)
        else:
            self._read_column()
        if self.positive is not None:
            self.threshold = require_threshold(self.threshold, self.scores.to_numpy())
            return
        is_regressor = model and model.method and not model.classes
        is_amount = study.is_amount or is_regressor or study.question.exposure is not None
        if (given := self.threshold) is not None or not is_amount:
            self.threshold = settle_threshold(given, self.scores.to_numpy())
        # Numbers that all lie on one side of a default threshold may be no probabilities.
        if given is None and self.decides_alike:
            self.threshold = None
        if study.weights is not None:
            self._divide_by_exposure(study.frame[study.weights].astype(float))

    def audited(self, scores: pd.Series | None = None) -> pd.Series:
        """Turn the rows' scores, or others, into decisions if there are any."""
        scores = self.scores if scores is None else scores
        return scores if self.threshold is None else 1.0 * (scores > self.threshold)

    @property
    def decides_alike(self) -> bool:
        """Whether there are decisions, and everyone gets the same one."""
        return self.threshold is not None and self.audited().nunique() == 1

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
        return change > np.clip(_ROUNDING * self.scores.std(), _DOUBLE * size, _SINGLE * size)

    def _read_outcome(self) -> None:
        study, outcome = self._study, self.frame[self._study.outcome]
        if not study.is_amount:
            # Beside decisions in words, an outcome of 0 and 1 needs no label of its own.
            in_words = self.source == "scores" and self.frame[study.scores].dtype.kind not in "biuf"
            unneeded = in_words and outcome.dropna().isin([0, 1]).all()
            self.positive = _find_positive(outcome, None if unneeded else study.question.pos_label)
            outcome = (outcome == self.positive).where(outcome.notna())
        self.outcome = outcome.astype(float)

    def _read_column(self) -> None:
        """Read numbers, or decisions: in the outcome's labels, or in two of their own."""
        study, is_outcome = self._study, self.source == "outcome"
        values = self.frame[study.outcome if is_outcome else study.scores]
        held = [plain(each) for each in values.unique()[:3]]
        if self.positive is not None and values.dtype.kind != "f" and len(held) <= 2:
            labels = [plain(label) for label in self.frame[study.outcome].dropna().unique()]
            meant = {each: nearest_spelling(each, labels) for each in held}
            if set(meant.values()) <= set(labels):
                chosen = values.isin([each for each in held if meant[each] == self.positive])
                self.scores, self.threshold, self.recorded = 1.0 * chosen, 0.5, self.positive
                return
        is_binary = set(held) <= {0, 1}
        if is_outcome:
            is_decision = not study.is_amount
        else:
            is_decision = values.dtype.kind not in "biuf" or (is_binary and self.threshold is None)
            if self.outcome is None and self.threshold is None and len(held) == 2:
                is_decision = is_decision or not (values % 1).any()
        if not is_decision:
            self.scores = values.astype(float)
            return
        if not is_outcome and is_binary and (self.positive is not None or len(held) == 1):
            self.recorded = 1
        else:
            self.recorded = _find_positive(values, study.question.pos_label)
        self.scores, self.threshold = 1.0 * (values == self.recorded), 0.5
        if study.is_amount:  # A decision predicts no amount.
            self.outcome = None

    def _ask_model(self, scorer: Scorer) -> None:
        study = self._study
        frame = study.frame.drop(columns=[study.outcome], errors="ignore")
        self.frame = frame = frame.join(study.inputs.drop(columns=frame.columns, errors="ignore"))
        own_labels = (
            not study.columns.table and study.labels.is_unique and study.labels.nlevels == 1
        )
        frame[ROW] = study.labels if own_labels else study.positions
        adapter = replace(adapt(scorer, study), bands=study.bands)
        if self.positive is not None:
            known = study.frame[study.outcome].dropna()
            rows = frame.loc[known.index]
            scorer = scorer.for_outcome(known, self.positive, lambda: adapter(rows))
        elif study.is_amount and scorer.classes:
            raise ValueError(
                f"The model predicts {listing(scorer.classes)}, but the outcome {study.outcome!r} "
                "is an amount. Name the outcome that it was trained on."
            )
        self.model = replace(adapter, scorer=scorer)
        self.scores = self.model(frame)
        if self.threshold is None and scorer.method:
            self._follow_decisions(replace(adapter, scorer=scorer.decisions))
        self._require_independent_scores()

    def _follow_decisions(self, predict: ModelAdapter) -> None:
        """Find the threshold that gives the model's own decisions, or else audit those."""
        decisions, scores = predict(self.frame), self.scores
        if decisions.isna().all():  # It gives probabilities only.
            return
        self.threshold = implied_threshold(scores.to_numpy(), decisions.to_numpy())
        if self.threshold is None:
            self.threshold = 0.5
            self.scores, self.model = 1.0 * decisions, lambda rows: 1.0 * predict(rows)
            self.notes.append(
                "No one threshold gives the model's own decisions, so they replace its scores."
            )
        elif self.threshold != 0.5:
            self.notes.append(
                f"The model's own decisions are those of a threshold of {self.threshold:g}."
            )

    def _require_independent_scores(self) -> None:
        """Check that a row's score depends on that row alone. Twins are scored in other batches."""
        assert self.model is not None
        frame, groups, stride = self.frame, self._study.groups, len(self.frame) // BATCH + 2
        batches = {"some of the rows": frame.index[::stride], "in reverse": frame.index[::-stride]}
        for group, rows in groups.groupby(groups, observed=True).groups.items():
            batches[f"the group {group!r} alone"] = rows[:BATCH]
        for name, rows in batches.items():
            if len(rows) > 1 and self.changed(self.model(frame.loc[rows])).any():
                raise ValueError(
                    "The model gives the same person another score when it is called again "
                    f"({name}), so it cannot score twins. Either it is random, or it depends on "
                    "the other rows, as get_dummies or standardising its input would. Use a "
                    "fitted pipeline, or put its scores in a column and set `scores`."
                )

    def _divide_by_exposure(self, exposure: pd.Series) -> None:
        """Divide counts by their exposure, and the scores too if they are totals and not rates."""
        outcome, scores, model, name = self.outcome, self.scores, self.model, exposure.name
        if self._study.question.exposure is None and not is_exposure(exposure, scores, outcome):
            return
        require_exposure_for_counts(self._study)
        said = "totals" if self.source == "outcome" else self._study.question.predicts
        totals = said == "totals"
        if said is None:
            shuffled = with_permuted(self.frame, [name])
            reads = bool(self.changed(model(shuffled)).any()) if model else None
            totals = are_totals(exposure, scores, outcome, reads)
        if outcome is not None:
            require_same_unit(scores if totals else scores * exposure, outcome, name)
        if totals:
            self.scores = scores / exposure
            self.model = (lambda rows: model(rows) / rows[name]) if model else None
        self.outcome, self.per_exposure = None if outcome is None else outcome / exposure, True
        note = f"Figures are for each unit of the exposure {name!r}."
        if self.source != "outcome":
            like = "totals, which were divided by it" if totals else "rates for each unit of it"
            note += f" The predictions {'are' if said else 'behave like'} {like}."
        self.notes.append(note)


def _find_positive(values: pd.Series, positive: Label) -> Label:
    """Check that outcomes or decisions have two values, and return the positive one."""
    labels = sorted((plain(label) for label in values.dropna().unique()), key=str)
    if len(labels) != 2:
        raise ValueError(
            f"Column {values.name!r} needs two values but has {len(labels):,}: {listing(labels)}. "
            "Recode it as a yes or a no. If the outcome is an amount or a rating, leave out "
            "`pos_label`, and in `kinds` call it continuous or list its labels, the lowest first."
        )
    if positive is None and set(labels) != {0, 1}:
        raise ValueError(
            f"Column {values.name!r} holds {listing(labels)}. Set `pos_label` to the one that "
            "counts as a positive decision, or that a high score predicts."
        )
    return find_label(1 if positive is None else positive, values, "The positive label")
