"""Choose the columns that describe a person, leaving out those that cannot."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing
from fairtwin._core.dummies import is_function_of
from fairtwin._core.kinds import MAX_LEVELS
from fairtwin.auditing.columns import Columns
from fairtwin.auditing.question import Question

MAX_FEATURES = 100

_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])((u*id|identifier)([\W_]|$)|(index|key)$)|^unnamed|^__index|^column \d+$)"
    r"|[a-z](Id|ID)$|^(id|Id|ID)[A-Z][a-z]"
)
_SERIAL_NAME = re.compile(r"(?i:[\W_](no|nr|num|number|code|ref)\.?$)|[a-z](No|Nr|Number)$")
_MOST_OUTCOME_CODES = 10


def choose_features(
    columns: Columns, question: Question, special: list, nodes: list, reads: list
) -> tuple[list[Hashable], list[str]]:
    """Return the features, and a note on each column that was passed over.

    ``special`` columns are never features. ``nodes`` are the graph's other variables, and
    ``reads`` the columns that a model was fitted on.
    """
    ignored = [columns.name(name) for name in as_list(question.ignore)]
    if clash := [name for name in ignored if name in nodes]:
        raise ValueError(f"{listing(clash)} cannot be both ignored and in the graph.")
    chosen = [columns.name(name) for name in as_list(question.features)]
    for name in dict.fromkeys([*nodes, *chosen]):
        if name not in special and (why := why_no_feature(columns.read(name), chosen=True)):
            place = "the graph" if name in nodes else "`features`"
            raise ValueError(f"Column {name!r} {why}. Take it out of {place}, or recode it.")
    if question.features is None:
        chosen = reads or nodes or [columns.name(name) for name in columns.names]
    chosen = [name for name in dict.fromkeys(chosen) if name not in [*special, *ignored]]
    notes, guessed = (
        [],
        [name for name in chosen if question.features is None and name not in nodes],
    )
    for name in guessed:
        why = why_no_feature(columns.read(name), chosen=False)
        if not (why or reads) and question.outcome is not None:
            why = _gives_away(columns.read(name), columns, columns.name(question.outcome))
        if why:
            fate = "is the same for a person and their twin" if reads else "was left out"
            notes.append(f"Column {name!r} {fate}, because it {why}.")
            chosen.remove(name)
    if (count := len({*chosen, *nodes})) > MAX_FEATURES:
        raise ValueError(
            f"There are {count:,} features; the limit is {MAX_FEATURES}. Name fewer in `features`."
        )
    return chosen, notes


def _gives_away(values: pd.Series, columns: Columns, outcome: Hashable) -> str | None:
    """Say so if a column of a few codes fixes the outcome, as ``reject`` does ``approve``."""
    truth = columns.read_anyhow(outcome)
    known = np.asarray(values.notna() & truth.notna())
    codes, found = values[known].factorize()
    if 1 < len(found) <= _MOST_OUTCOME_CODES and is_function_of(truth[known], codes):
        return f"repeats the outcome {outcome!r}"
    return None


def holds_dates(values: pd.Series) -> bool:
    """Tell whether a column holds dates or times, as such or as text."""
    first = values.dropna().head(100).astype("str")
    return values.dtype.kind in "mM" or bool(first.str.fullmatch(_DATE).all())


def why_no_feature(values: pd.Series, *, chosen: bool) -> str | None:
    """Say why a column cannot describe a person, if it cannot.

    Whole numbers are suspected of being identifiers only if the user has not ``chosen`` them.
    """
    if values.dtype.kind == "f" and values.notna().any():
        return None
    if values.dtype.kind in "iu" and chosen:
        return None
    rows, distinct = values.count(), values.nunique()
    if not rows:
        return "has no values"
    if values.dtype.kind in "iu":
        counts_rows = distinct == rows and int(values.max()) - int(values.min()) < 2 * rows
        serial = distinct > rows / 2 and _SERIAL_NAME.search(str(values.name))
        suspect = distinct > 20 and (counts_rows or serial or _ID_NAME.search(str(values.name)))
        return "looks like an identifier" if suspect else None
    if holds_dates(values):
        return "holds dates or times, not a number such as days"
    if distinct > max(20, rows / 2):
        return f"looks like an identifier, with {distinct:,} different labels in {rows:,} rows"
    if distinct > MAX_LEVELS:
        return f"has {distinct:,} different labels, and the limit is {MAX_LEVELS}"
    return None
