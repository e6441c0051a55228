"""Move and score one partition at a time."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import as_list, listing, plain, require_columns
from fairtwin._core.models import Scorer
from fairtwin._core.types import Label, Model
from fairtwin.counterfactuals import TwinMethod
from fairtwin.dask.rows import label_rows, plain_text, require_dask


def transform(method: TwinMethod, rows: dd.DataFrame) -> dd.DataFrame:
    """Lazily replace each person outside the reference group by their twin.

    The values are those of ``method.transform`` on all rows at once. Types are settled in
    advance, so that partitions agree: integers that may turn fractional become floats, and a
    categorical column that moves gets every label seen in fitting.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import pandas as pd
    >>> from fairtwin import OptimalTransport
    >>> people = pd.DataFrame({"sex": list("FFMMMM"), "hours": [20, 30, 30, 35, 40, 50]})
    >>> method = OptimalTransport(sensitive="sex", reference="M").fit(people)
    >>> transform(method, dd.from_pandas(people, npartitions=3)).compute()["hours"].tolist()
    [32.5, 45.0, 30.0, 35.0, 40.0, 50.0]
    """
    rows = _checked(method, rows)
    dtypes = _twin_dtypes(method, rows._meta)
    return _map_shared(rows, partial(_move, deepcopy(method), dtypes), rows._meta.astype(dtypes))


def score(
    method: TwinMethod,
    model: Model,
    rows: dd.DataFrame,
    *,
    names: tuple[Hashable, Hashable] = ("score", "twin_score"),
    pos_label: Label = None,
) -> dd.DataFrame:
    """Lazily add each person's score, and their twin's, as two columns called ``names``.

    ``model`` is a fitted estimator or a function of a pandas frame, and must score each row on its
    own. People of the reference group are their own twins. A classifier scores the class
    ``pos_label``, which is by default its second.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import pandas as pd
    >>> from fairtwin import Naive
    >>> people = pd.DataFrame({"sex": ["F", "M"]})
    >>> method = Naive(sensitive="sex", reference="M").fit(people)
    >>> rows = dd.from_pandas(people, npartitions=2)
    >>> score(method, lambda part: 0.4 + 0.2 * (part["sex"] == "M"), rows).compute()
      sex  score  twin_score
    0   F    0.4         0.6
    1   M    0.6         0.6
    """
    rows = _checked(method, rows)
    scorer = Scorer(deepcopy(model), pos_label)
    require_columns(rows, scorer.columns(list(rows.columns)) or [])
    if taken := [name for name in names if name in rows.columns]:
        raise ValueError(
            f"There is already a column {listing(taken)}. Choose two others with names=."
        )
    method = deepcopy(method)  # The work is lazy, and the caller may fit the method again.

    def add_scores(part: pd.DataFrame) -> pd.DataFrame:
        people, scored = plain_text(part), part.copy(deep=False)
        own = scorer(people) if len(part) else np.empty(0)
        twin = own.copy()
        if len(part) and (moved := method.moves(people).to_numpy()).any():
            twin[moved] = scorer(method.transform(people[moved]))
        scored[names[0]], scored[names[1]] = own, twin
        return scored

    return _map_shared(rows, add_scores, add_scores(rows._meta))


def _map_shared(rows: dd.DataFrame, work: Callable, meta: pd.DataFrame) -> dd.DataFrame:
    """Apply ``work`` to each partition. A worker's tasks share one copy of the method in it."""
    return rows.map_partitions(_apply, delayed(work, traverse=False), meta=meta)


def _apply(part: pd.DataFrame, work: Callable) -> pd.DataFrame:
    return work(part)


def _checked(method: TwinMethod, rows: dd.DataFrame) -> dd.DataFrame:
    """Validate the input before any worker sees it, and give the rows their index labels."""
    check_is_fitted(method, "n_features_in_")
    require_dask(rows)
    require_columns(rows, [*method.groups_.columns, *method.needed_columns()])
    return label_rows(rows)


def _twin_dtypes(method: TwinMethod, meta: pd.DataFrame) -> dict[Hashable, Any]:
    """Choose a type for each column that moves, wide enough for any partition's twins."""
    levels = {name: method.columns_[name].levels for name in method.variables_ if name in meta}
    for at, name in enumerate(method.groups_.columns):
        levels[name] = pd.Index([as_list(label)[at] for label in method.groups_.labels]).unique()
    averages = getattr(method, "twin", None) == "mean"
    dtypes = {}
    for name, seen in levels.items():
        dtype = meta[name].dtype
        if isinstance(dtype, pd.CategoricalDtype) and seen is not None:
            known = dtype.categories if dd.utils.has_known_categories(meta[name]) else seen[:0]
            dtypes[name] = pd.CategoricalDtype(known.union(seen, sort=False), dtype.ordered)
        elif dtype.kind in "iub" and seen is None:
            whole = method.columns_[name].kind != "continuous"
            if not whole or (averages and dtype.kind != "b"):
                dtypes[name] = np.dtype(float)
    return dtypes


def _move(method: TwinMethod, dtypes: dict[Hashable, Any], part: pd.DataFrame) -> pd.DataFrame:
    twins = method.transform(part) if len(part) else part.copy(deep=False)
    for name, column in twins.items():
        dtype = dtypes.get(name, part[name].dtype)
        if name in dtypes and isinstance(dtype, pd.CategoricalDtype):
            unseen = column[column.notna() & ~column.isin(dtype.categories)]
            if len(unseen):
                raise ValueError(
                    f"Column {name!r} has the value {plain(unseen.iloc[0])!r}, which fit did not "
                    "see. Fit with fairtwin.dask.fit, whose sample holds every label."
                )
            twins[name] = column.cat.set_categories(dtype.categories, dtype.ordered)
        elif name in dtypes:
            twins[name] = column.astype(dtype)
        elif column.dtype != dtype:
            raise ValueError(
                f"The twins of {name!r} do not fit its type, {dtype}. Convert it to floats first."
            )
    return twins
