"""Held-out rows and samples that keep every group and every label."""

import numpy as np
import pandas as pd

from fairtwin._core.draws import row_keys, uniform
from fairtwin.auditing.description import Description

HELD_OUT = 0.3


def hold_out(study: Description, truth: pd.Series, random_state: int) -> pd.Series:
    """Mark a share of each group and outcome, leaving one row of each label to train on."""
    draws = _draws(study.frame.index, random_state, "held out")
    strata = draws.groupby([study.groups, truth], observed=True)
    held = strata.rank(method="first") <= (HELD_OUT * strata.transform("size")).round()
    return ~_with_every_label(study, ~held)


def sample(study: Description, rows: pd.Series, most: int, random_state: int) -> pd.Series:
    """Narrow the marked ``rows`` to about ``most`` from each group."""
    if study.groups[rows].value_counts().max() <= most:
        return rows
    draws = _draws(study.frame.index, random_state, "sample").where(rows)
    return _with_every_label(
        study, draws.groupby(study.groups, observed=True).rank() <= most, among=rows
    )


def _draws(index: pd.Index, random_state: int, stream: str) -> pd.Series:
    return pd.Series(uniform(row_keys([index]), random_state, stream), index=index)


def _with_every_label(
    study: Description, rows: pd.Series, among: pd.Series | None = None
) -> pd.Series:
    """Add a row for each label that ``rows`` lack, since twins cannot start from an unseen one."""
    marked = rows.to_numpy(copy=True)
    allowed = np.arange(len(rows)) if among is None else np.flatnonzero(among)
    allowed = allowed[np.argsort(rows.index[allowed])]
    for name in study.described:
        values = study.frame[name]
        if values.dtype.kind in "iuf" and study.kinds.get(name) != "nominal":
            values = values.isna()
        codes = values.factorize()[0]
        labels, first = np.unique(codes[allowed], return_index=True)
        marked[allowed[first[~np.isin(labels, codes[marked])]]] = True
    return pd.Series(marked, index=rows.index)
