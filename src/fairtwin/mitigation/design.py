"""A design matrix and an optimiser, for the interventions that have a model of their own."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from fairtwin._core.kinds import learn_columns
from fairtwin._core.threads import one_thread


class Design:
    """Centre every column, and standardise numbers. Labels become indicators.

    Indicators are not rescaled, so that a penalty on weights holds rare labels back most.

    Attributes
    ----------
    names : list of str
        The name of each column of the matrix.
    """

    def __init__(self, frame: pd.DataFrame, hidden: Iterable[Hashable] = ()) -> None:
        self._columns = list(learn_columns(frame, frame.columns.drop(list(hidden))).values())
        if not self._columns:
            raise ValueError("X has no feature besides the group. Add some.")
        self.names = [
            name
            for column in self._columns
            for name in (
                [str(column.name)]
                if column.levels is None
                else [f"{column.name}={level}" for level in column.levels]
            )
        ]
        raw = self._raw(frame)
        self._centre = raw.mean(axis=0)
        unscaled = ((raw == 0) | (raw == 1)).all(axis=0) | (np.ptp(raw, axis=0) == 0)
        self._scale = np.where(unscaled, 1, raw.std(axis=0))

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode any rows."""
        raw = self._raw(frame)
        raw -= self._centre
        raw /= self._scale
        return raw

    def _raw(self, frame: pd.DataFrame) -> np.ndarray:
        blocks = []
        for column in self._columns:
            values = column.encode(frame[column.name])
            levels = column.levels
            blocks.append(values if levels is None else values == np.arange(len(levels))[:, None])
        return np.vstack(blocks, dtype=float).T


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    max_iter: int,
    **options: float,
) -> Any:
    """Run L-BFGS on a function that returns its value and gradient. It converges or raises."""
    options = {"maxiter": max_iter, "maxfun": 5 * max_iter, "maxcor": 20, **options}
    with one_thread():
        result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        raise RuntimeError(
            f"The fit had not converged after {result.nit:,} steps ({result.message}). "
            "Raise max_iter, or lower the strength."
        )
    return result
