"""The counterfactual tables printed by Fernandes Machado, Charpentier and Gallic."""

import numpy as np
import pandas as pd
from scipy.stats import t as student

from fairtwin._core.checks import require_aligned, require_choice
from fairtwin.datasets import load_published

_ROWS = {
    "n_obs": "n",
    "TPR": "tpr",
    "FPR": "fpr",
    "c_demog_parity": "demographic_parity",
    "c_eq_op": "equal_opportunity",
    "class_bal_fnr": "class_balance_fnr",
    "c_eq_treatment": "equal_treatment",
}
_COLUMNS = {
    "S=0": "factual",
    "Naive": "naive",
    "OT": "optimal_transport",
    "Fairadapt": "fairadapt",
    "Seq": "sequential_transport",
    "S=1": "reference",
}
#: Half a unit of the last printed digit, and a little more: 0.625 was printed as 0.62.
_ROUNDING = 0.0051


def published_table(dataset: str, model: str) -> pd.DataFrame:
    """Return a printed table in the layout of :func:`fairtwin.metrics.counterfactual_table`.

    Parameters
    ----------
    dataset : {"law", "adult", "compas"}
        Table 12.1, 13.1 or 14.1 of the online companion to Fernandes Machado et al. (2025).
    model : {"aware", "unaware"}
        The classifier.

    Returns
    -------
    pandas.DataFrame
        The figures as printed, to two decimals, and NaN where none is printed.

    Examples
    --------
    >>> published_table("law", "aware").loc["tpr"]
    factual                 0.00
    naive                   0.15
    optimal_transport       0.64
    fairadapt               0.66
    sequential_transport    0.68
    reference               0.65
    Name: tpr, dtype: float64
    """
    cells = load_published("counterfactual")
    require_choice("dataset", dataset, cells["dataset"].unique())
    require_choice("model", model, cells["model"].unique())
    cells = cells[(cells["dataset"] == dataset) & (cells["model"] == model)]
    table = cells.pivot(index="metric", columns="column", values="value")
    table = table.loc[list(_ROWS), list(_COLUMNS)].rename(index=_ROWS, columns=_COLUMNS)
    return table.rename_axis(index=None, columns=None)


def compare_cells(printed: pd.Series, runs: pd.DataFrame) -> pd.DataFrame:
    """Judge figures printed to two decimals against repeated runs of their recipe.

    A cell is *reproduced* if every run rounds to it, *within noise* if it lies in the 95%
    prediction interval for one more run, widened for rounding, and otherwise *different*.

    Parameters
    ----------
    printed : Series
        The figures.
    runs : DataFrame
        The same cells, with a column for each run. NaN marks a run that did not compute a cell.

    Returns
    -------
    pandas.DataFrame
        Columns ``printed``, ``ours`` (the mean), ``low``, ``high``, ``runs`` and ``verdict``.

    Examples
    --------
    >>> runs = pd.DataFrame([[0.301, 0.302], [0.29, 0.32], [0.501, 0.502]])
    >>> compare_cells(pd.Series([0.3, 0.3, 0.3]), runs)["verdict"].tolist()
    ['reproduced', 'within noise', 'different']
    """
    require_aligned(printed=printed, runs=runs)
    count, mean = runs.count(axis=1), runs.mean(axis=1)
    if (lacking := (count < 2) | printed.isna()).any():
        raise ValueError(f"The cell {lacking.idxmax()!r} needs a printed figure and two runs.")
    reach = student.ppf(0.975, count - 1) * runs.std(axis=1) * np.sqrt(1 + 1 / count) + _ROUNDING
    exact = runs.sub(printed, axis=0).abs().max(axis=1) <= _ROUNDING
    near = (mean - printed).abs() <= reach
    return pd.DataFrame(
        {
            "printed": printed,
            "ours": mean,
            "low": mean - reach,
            "high": mean + reach,
            "runs": count,
            "verdict": np.select([exact, near], ["reproduced", "within noise"], "different"),
        }
    )
