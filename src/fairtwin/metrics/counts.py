"""Confusion counts for every cell (a group within a stratum), from one pass over the rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing, require_columns, suggest
from fairtwin._core.groups import Cells, as_cells
from fairtwin._core.outcomes import as_binaries, as_weights
from fairtwin._core.types import Features, Label, Vector
from fairtwin._core.vectors import check_rows

#: The four outcomes, in the order of ``2 * y_true + y_pred``.
OUTCOMES = ["tn", "fp", "fn", "tp"]
_SQUARES = [f"{outcome}_squares" for outcome in OUTCOMES]


class Tally(NamedTuple):
    """The confusion counts of every cell.

    Attributes
    ----------
    sums, squares : ndarray of shape (cells, 4)
        The sums of weights, and of squared weights, for TN, FP, FN and TP.
    rows : ndarray of shape (cells,)
        The numbers of rows.
    keys, weights : ndarray or None
        Each row's place in the flattened ``sums``, and its weight, if the rows are at hand.
    """

    sums: np.ndarray
    squares: np.ndarray
    rows: np.ndarray
    keys: Any = None
    weights: np.ndarray | None = None


def tally(codes: Any, n_cells: int, truth: Any, decisions: Any, weights: Any = None) -> Tally:
    """Count boolean outcomes and decisions in the cells numbered by ``codes``."""
    keys = 4 * codes + (2 * np.asarray(truth, np.uint8) + np.asarray(decisions, np.uint8))

    def add(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(keys, values, minlength=4 * n_cells).reshape(n_cells, 4)

    counts = add(None)
    sums, squares = (counts, counts) if weights is None else (add(weights), add(weights**2))
    return Tally(sums, squares, counts.sum(axis=1), keys, weights)


def confusion_counts(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    control_features: Features | None = None,
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Count the true and false negatives and positives of each group.

    Every column adds up across batches of rows. Combine tables with ``a.add(b, fill_value=0)``
    or pass them all to :meth:`MetricFrame.from_counts`.

    Parameters
    ----------
    y_true, y_pred : array-like
        Outcomes and decisions, with two labels.
    sensitive_features, control_features : column, table or dict of columns
        The features whose combinations make the cells.
    sample_weight : array-like, optional
        A weight for each row.
    pos_label : optional
        The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.

    Returns
    -------
    DataFrame
        ``tn``, ``fp``, ``fn`` and ``tp`` for each cell that has rows. With weights these are sums
        of weights, followed by the sums of squared weights (``tn_squares`` and so on) and ``rows``.

    Examples
    --------
    >>> confusion_counts([1, 0, 1, 1], [1, 1, 0, 1], sensitive_features={"sex": list("ffmm")})
         tn  fp  fn  tp
    sex
    f     0   1   0   1
    m     0   0   1   1
    """
    check_rows(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
    )
    cells = as_cells(sensitive_features, control_features)
    truth, decisions = as_binaries({"y_true": y_true, "y_pred": y_pred}, pos_label)
    counted = tally(cells.codes, len(cells.index), truth, decisions, as_weights(sample_weight))
    table = pd.DataFrame(counted.sums, index=cells.index, columns=OUTCOMES)
    if sample_weight is not None:
        table[_SQUARES], table["rows"] = counted.squares, counted.rows
    return table[counted.rows > 0]


def read_counts(
    counts: pd.DataFrame | Iterable[pd.DataFrame], control_levels: Any = None
) -> tuple[Cells, Tally]:
    """Add up tables from :func:`confusion_counts`, filling absent cells with zeros."""
    tables = [counts] if isinstance(counts, pd.DataFrame) else list(counts)
    if not all(isinstance(table, pd.DataFrame) for table in tables):
        raise TypeError("counts must be a pandas table from confusion_counts, or a list of them.")
    if not any(len(table) for table in tables):
        raise ValueError("counts is empty. A metric needs at least one row.")
    names = list(tables[0].index.names)
    for table in tables:
        if list(table.index.names) != names:
            raise ValueError(
                f"One table is indexed by {listing(names)} and another by "
                f"{listing(table.index.names)}. Count every batch with the same features."
            )
    table = pd.concat(tables)
    weighted = _SQUARES[0] in table.columns
    columns = [*OUTCOMES, *_SQUARES, "rows"] if weighted else OUTCOMES
    require_columns(table, columns)
    values = table[columns].to_numpy(dtype=float, na_value=np.nan)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(
            "counts holds a missing, infinite or negative value. Add tables with "
            "a.add(b, fill_value=0) and not a + b, and weight all of them or none."
        )
    if not weighted:  # Every weight is 1, and so is its square.
        values = np.column_stack([values, values, values.sum(axis=1)])
    sums, squares, rows = np.split(values, [4, 8], axis=1)
    if not weighted and (sums % 1).any():
        raise ValueError(
            "counts holds fractions. For weights, keep every column of "
            "confusion_counts(..., sample_weight=...)."
        )
    # The effective number of rows can never exceed the real one.
    if ((sums**2 / squares.clip(min=1e-200)).sum(axis=1) > rows[:, 0] * (1 + 1e-6)).any():
        raise ValueError(
            "counts has more weight than its rows can carry. When adding tables, weight all of "
            "them or none."
        )

    names = [f"sensitive_feature_{i}" if name is None else name for i, name in enumerate(names)]
    features = {name: table.index.get_level_values(i) for i, name in enumerate(names)}
    for name in as_list(control_levels):
        if name not in names:
            raise ValueError(f"counts has no index level {name!r}. {suggest(name, names)}")
    controls = {name: features.pop(name) for name in as_list(control_levels)}
    cells = as_cells(features, controls or None)
    totals = np.zeros((len(cells.index), values.shape[1]))
    np.add.at(totals, cells.codes, values)
    return cells, Tally(totals[:, :4], totals[:, 4:8], totals[:, 8].astype(int))
