"""Hand a user's model the names, labels and types that it saw in training."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing, to_backend
from fairtwin._core.models import Scorer
from fairtwin._core.spelling import nearest_spelling
from fairtwin._core.types import Label, Model
from fairtwin.auditing.description import ROW, Description, Question
from fairtwin.auditing.groups import Bands
from fairtwin.files import Table

#: For each tidied label, its spellings in the user's data, with the commonest first.
Spellings = dict[Label, list[Label]]

#: The rows in a batch on which a model is tried.
BATCH = 200
_UNHEARD_OF = "a label that no model knows"


class ModelError(ValueError):
    """The user's model raised an error."""


@dataclass(frozen=True)
class ModelAdapter:
    """A model as a function of the audit's tidied rows, which explains in one line when it fails.

    Attributes
    ----------
    scorer : callable
        The model, as a function of its own columns.
    names : dict
        The columns to hand over, each with the name by which the model knows it.
    labels : dict
        For some columns, the model's spelling of each label.
    dtypes : dict
        The types that some columns must be given back.
    markers : dict
        For some columns of numbers, the one that stood for a missing value.
    bands : tuple of Bands
        The sensitive columns that were cut into bands, whose numbers the model gets back.
    """

    scorer: Callable[[pd.DataFrame], Any]
    names: Mapping[Hashable, Hashable]
    labels: Mapping[Hashable, Mapping[Label, Label]]
    dtypes: Mapping[Hashable, Any]
    markers: Mapping[Hashable, float]
    bands: tuple[Bands, ...] = ()

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        """Score each row."""
        for each in self.bands:
            frame = each.restore(frame)
        rows = frame[list(self.names)].copy(deep=False)
        rows = rows.fillna(self.markers) if self.markers else rows
        for name, spelling in self.labels.items():
            rows[name] = rows[name].astype(object).map(spelling)
        rows = rows.astype(self.dtypes).set_axis(list(self.names.values()), axis=1)
        if ROW in frame:
            rows.index = pd.Index(frame[ROW].array)
        try:
            return pd.Series(self.scorer(rows), frame.index, name="score")
        except Exception as error:
            raise ModelError(
                f"The model failed on the columns {listing(rows.columns, 12)}: "
                f"{type(error).__name__}: {error}"
            ) from error

    def attempt(self, frame: pd.DataFrame) -> pd.Series | None:
        """Score each row, or give ``None`` if the model cannot."""
        try:
            return self(frame)
        except ValueError:
            return None


def as_scorer(model: Model, data: Any, question: Question) -> Scorer:
    """Wrap the user's model. A function gets the kind of table that the user passed."""
    try:
        pos_label = question.pos_label if question.outcome is None else None
        scorer = Scorer(model, pos_label, features=as_list(question.features))
    except TypeError as error:
        raise ValueError(f"{error} For a column of scores, set `scores`.") from None
    if scorer.width or isinstance(data, Table | pd.DataFrame):
        return scorer
    backend = nw.get_native_namespace(data).__name__
    ask = getattr(model, scorer.method or "__call__")
    return Scorer(lambda rows: ask(to_backend(rows, backend)))


def adapt(scorer: Scorer, study: Description) -> ModelAdapter:
    """Find how to give a model the tidied rows, so that it scores them as it would the originals.

    Where the model lists its labels, it gets those. Elsewhere it gets the original spellings or
    the tidied ones, whichever it responds to. If that cannot be told, it is an error.
    """
    inputs, table = study.inputs, study.columns.table
    headers = [table.pandas_names[table.position(name)] if table else name for name in inputs]
    tidy = dict(zip(inputs, scorer.names or inputs, strict=True))
    own = dict(zip(inputs, scorer.names or headers, strict=True))
    known = scorer.labels(inputs.rename(columns=tidy)) if scorer.width else {}
    labels, respelt, dtypes, markers = {}, {}, {}, {}
    for name, values in inputs.items():
        original = study.columns.original(name).take(study.positions).set_axis(inputs.index)
        if tidy[name] in known:
            spelling = _as_known(name, _spellings(values, original), known[tidy[name]])
            if any(label != spelt for label, spelt in spelling.items()):
                labels[name] = spelling
        elif original.dtype.kind not in "iuf" and not _same(values, original):
            respelt[name] = original
        elif scorer.width and values.dtype == "category" != original.dtype:
            dtypes[name] = original.dtype
        elif len(written := original[values.isna()].unique()) == 1 and pd.notna(written[0]):
            markers[name] = written[0]
    tidied = ModelAdapter(scorer, tidy, labels, dtypes, markers)
    if not respelt and tidy == own:
        return tidied
    return _choose_spelling(tidied, own, inputs, pd.DataFrame(respelt, inputs.index))


def unscorable_columns(scorer: Scorer, study: Description) -> list[Hashable]:
    """List the columns in which the model cannot take the missing values that the table has."""
    blanks = study.inputs.isna()
    if not blanks.any(axis=None):
        return []
    # Every other blank is filled, so that a failure has one cause.
    model, filled, failing = adapt(scorer, study), study.inputs.ffill().bfill(), []
    if model.attempt(filled.head(BATCH)) is None:
        return []
    for name in blanks.columns[blanks.any()]:
        rows = filled[blanks[name]].head(BATCH)
        rows[name] = study.inputs[name]
        if model.attempt(pd.concat([rows, filled.head(BATCH)], ignore_index=True)) is None:
            failing.append(name)
    return failing


def _choose_spelling(
    tidied: ModelAdapter, headers: dict, inputs: pd.DataFrame, originals: pd.DataFrame
) -> ModelAdapter:
    """Pick the spelling under which the model runs, and does not take labels for unknown ones."""
    commonest = {
        name: {label: each[0] for label, each in _spellings(inputs[name], values).items()}
        for name, values in originals.items()
    }
    exact = replace(tidied, names=headers)
    as_written = replace(exact, labels={**tidied.labels, **commonest})
    others = inputs.drop(columns=originals.columns)
    masked = others.join(originals.map(lambda _: _UNHEARD_OF))
    own, plain = exact.attempt(others.join(originals)), tidied.attempt(inputs)
    if own is None or _agree(own, plain):
        return tidied  # If it fails too, it says why when it is called.
    if _agree(own, as_written.attempt(inputs)):
        if plain is None or _agree(plain, tidied.attempt(masked)):
            return as_written
        if _agree(own, exact.attempt(masked)):
            return tidied
    raise ValueError(
        f"The model's scores depend on how the labels of {listing(originals.columns)} are spelt, "
        "and the file spells some in several ways or with stray spaces. Give each label one "
        "spelling, in the file and in the model."
    )


def _agree(scores: pd.Series, others: pd.Series | None) -> bool:
    return others is not None and np.allclose(scores, others, rtol=1e-9, atol=0)


def _same(values: pd.Series, original: pd.Series) -> bool:
    """Tell whether reading left a column's values as the user's own program would see them."""
    if values.equals(original):
        return True
    known = values.notna() & original.notna()
    same = values[known].astype(object) == original[known].astype(object)
    return bool(same.all() and values.isna().equals(original.isna()))


def _spellings(values: pd.Series, original: pd.Series) -> Spellings:
    pairs = pd.DataFrame({"tidy": values.astype(object), "own": original.astype(object)})
    found: Spellings = {}
    for label, spelt in pairs.value_counts(dropna=False).index:
        found.setdefault(label, []).append(spelt)
    return found


def _as_known(name: Hashable, spellings: Spellings, known: list[Label]) -> dict[Label, Label]:
    """Match each label of a column with one that the model knows."""
    matched = {}
    for label, written in spellings.items():
        # pandas reads some words, such as None, as missing, and so the model learnt them.
        hits = [each for each in written if each in known] or [e for e in written if pd.isna(e)]
        if len(hits := list(dict.fromkeys(hits))) > 1:
            raise ValueError(
                f"Column {name!r} spells one label as {listing(hits)}, which the model takes for "
                "different ones. Give it one spelling, and train the model on that."
            )
        matched[label] = hits[0] if hits else nearest_spelling(label, known)
        if not hits and matched[label] not in known:
            raise ValueError(
                f"Column {name!r} holds {label!r}, which the model does not know. It was fitted on "
                f"{listing(known)}. Recode those rows or leave them out."
            )
    return matched
