"""The published training rows and logistic regressions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairtwin._core.checks import require_columns
from fairtwin._core.kinds import Column, learn_columns
from fairtwin.datasets import Dataset


def published_rows(n_rows: int, seed: int = 2025) -> np.ndarray:
    """Draw the published training rows: 70% of ``n_rows``, with replacement.

    These are the positions, less one, that R 3.6 or later gives for ``set.seed(seed)`` and
    ``sample(n_rows, floor(0.7 * n_rows), replace = TRUE)``.

    Examples
    --------
    >>> published_rows(19_567)[:3].tolist()
    [15244, 931, 18368]
    """
    if not 2 <= n_rows < 2**31:
        raise ValueError(f"n_rows must be at least 2 and below 2**31, not {n_rows!r}.")
    # R fills its Mersenne Twister from a linear congruential sequence, less the first 51 values.
    sequence = [seed]
    for _ in range(51 + 624):
        sequence.append((69069 * sequence[-1] + 1) % 2**32)
    twister = np.random.MT19937()
    twister.state = {
        "bit_generator": "MT19937",
        "state": {"key": np.array(sequence[-624:], dtype=np.uint32), "pos": 624},
    }
    # A draw joins the top halves of successive words, and is rejected if it is too large.
    bits, wanted = (int(n_rows) - 1).bit_length(), int(0.7 * n_rows)
    places = 2 ** (16 * np.arange(bits // 16, -1, -1))
    rows = np.empty(0, dtype=np.int64)
    while len(rows) < wanted:
        halves = twister.random_raw((wanted, len(places))).astype(np.int64) >> 16
        draws = (halves @ places) % 2**bits
        rows = np.concatenate([rows, draws[draws < n_rows]])
    return rows[:wanted]


@dataclass(frozen=True, eq=False)
class Regression:
    """A fitted logistic regression. Call it on a frame for the scores.

    Attributes
    ----------
    coefficients : pandas.Series
        The intercept, then one for each number and each label but the first, in the data's units.
    columns : dict
        The columns that it reads.
    """

    coefficients: pd.Series
    columns: dict[Hashable, Column]

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's probability of the outcome 1."""
        return expit(model_matrix(frame, self.columns)[self.coefficients.index] @ self.coefficients)


def published_models(
    data: Dataset, rows: Sequence[int] | np.ndarray | None = None
) -> dict[str, Regression]:
    """Fit the published logistic regressions: unpenalised, unscaled, main effects only.

    As in R, a term that earlier terms determine on the training rows is left out.

    Parameters
    ----------
    data : Dataset
        The people.
    rows : sequence of int, optional
        The positions of the training rows; by default :func:`published_rows`.

    Returns
    -------
    dict
        The models under ``"aware"`` and ``"unaware"``.

    Examples
    --------
    >>> from fairtwin.datasets import load_law
    >>> published_models(load_law())["unaware"].coefficients.round(4).to_dict()
    {'intercept': -4.5586, 'UGPA': 0.5704, 'LSAT': 0.0729}
    """
    train = data.frame.take(published_rows(len(data.frame)) if rows is None else rows)
    models = {}
    for name, inputs in {"aware": data.X.columns, "unaware": data.features}.items():
        columns = learn_columns(data.frame, inputs)
        terms = _independent(model_matrix(train, columns))
        # A label with one outcome has no finite coefficient; a finer tolerance would chase it.
        fit = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
        fit.fit(terms.to_numpy(), train[data.outcome])
        models[name] = Regression(pd.Series(fit.coef_[0], index=terms.columns), columns)
    return models


def model_matrix(frame: pd.DataFrame, columns: dict[Hashable, Column]) -> pd.DataFrame:
    """Code columns as R does: an intercept, numbers, and a dummy for each label but the first."""
    require_columns(frame, columns)
    terms: dict[Hashable, float | np.ndarray] = {"intercept": 1.0}
    for name, column in columns.items():
        values = column.encode(frame[name])
        if column.levels is None:
            terms[name] = values
        else:
            for code, level in enumerate(column.levels[1:], start=1):
                terms[f"{name}={level}"] = values == code
    return pd.DataFrame(terms, index=frame.index, dtype=float)


def _independent(terms: pd.DataFrame) -> pd.DataFrame:
    gram, kept = terms.T.to_numpy() @ terms.to_numpy(), []
    for at, size in enumerate(gram.diagonal().copy()):
        if gram[at, at] > 1e-10 * size:
            kept.append(at)
            gram -= np.outer(gram[at], gram[at]) / gram[at, at]
    return terms.iloc[:, kept]
