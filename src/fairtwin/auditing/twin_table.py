"""A file of people, with each replaced by their twin."""

import warnings
from dataclasses import replace

import pandas as pd

from fairtwin._core.checks import listing
from fairtwin.analysis import diagnose
from fairtwin.auditing.cautions import stray_values
from fairtwin.auditing.description import describe
from fairtwin.auditing.findings import describe_checks
from fairtwin.auditing.methods import CAUSAL, MIN_GROUP, NO_GRAPH, build_method, choose_methods
from fairtwin.auditing.question import Question
from fairtwin.auditing.samples import sample
from fairtwin.files import Table

_CHECKED_ROWS = 10_000


def twin_table(
    table: Table, question: Question, method: str | None, random_state: int
) -> tuple[Table, list[str]]:
    """Replace each person outside the reference group by their twin.

    Returns
    -------
    twins : Table
        The same rows and columns. Columns that cannot move are exactly as they came.
    notes : list of str
        What was done. A failed check of the twins is a warning.
    """
    has_graph = question.graph is not None
    name = choose_methods(method, has_graph)[-1]
    if name == "naive" or name in CAUSAL:
        question = replace(question, features=[])
    study = describe(table, replace(question, needs_outcome=False))
    fitted = build_method(name, study, random_state).fit(
        study.frame, None, study.weights_of(study.frame)
    )
    changed = [*study.sensitive, *fitted.mirrors_, *fitted.variables_]
    after, before = (
        study.restored(each).set_axis(study.positions)
        for each in (fitted.transform(study.frame), study.frame)
    )
    twins = table.with_values(after[changed], before)
    sizes = study.groups.value_counts(sort=False)
    notes = [*study.notes, *([NO_GRAPH] if method is None and not has_graph else [])]
    if name != "naive":
        notes += [
            f"The group {group!r} has only {size} row(s), too few for twins that can be trusted."
            for group, size in sizes[sizes < MIN_GROUP].items()
        ]
    if name in CAUSAL:  # Optimal transport warns of these itself.
        notes += stray_values(study)
    if name != "naive" and min(sizes.iloc[0], sizes.iloc[1:].sum()) >= MIN_GROUP:
        rows = sample(study, pd.Series(True, study.frame.index), _CHECKED_ROWS, random_state)
        checked = study.frame[rows].sort_index()
        weights = study.weights_of(checked)
        checks = diagnose(fitted, checked, sample_weight=weights, random_state=random_state)
        _, status, headline, detail = describe_checks(checks)
        if status == "caution":
            warnings.warn(f"{headline} {detail}", stacklevel=2)
        else:
            notes.append(headline)
    notes.append(
        f"Moved {sizes.iloc[1:].sum():,} of {sizes.sum():,} people into {sizes.index[0]!r} by "
        f"{name}. The columns that can change are {listing(changed, 20)}."
    )
    return twins, notes
