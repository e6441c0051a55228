"""Turn a table into a design matrix."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from fairtwin._core.kinds import learn_columns


class Design:
    """Centre every column, and standardise numbers. Labels become indicators.

    Indicators are not rescaled, so that a ridge penalty shrinks rare labels most.

    Attributes
    ----------
    names : list of str
        The name of each column of the matrix.
    """

    def __init__(self, frame: pd.DataFrame, hidden: Iterable[Hashable] = ()) -> None:
        self._columns = list(learn_columns(frame, frame.columns.drop(list(hidden))).values())
        if not self._columns:
            raise ValueError("X has no feature besides the group. Add some.")
        self.names = []
        for column in self._columns:
            if column.levels is None:
                self.names.append(str(column.name))
            else:
                self.names += [f"{column.name}={level}" for level in column.levels]
        raw = self._raw(frame)
        self._centre = raw.mean(axis=0)
        unscaled = ((raw == 0) | (raw == 1)).all(axis=0) | (np.ptp(raw, axis=0) == 0)
        self._scale = np.where(unscaled, 1, raw.std(axis=0))

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """Build the design matrix of any rows, with the means and scales of the training rows."""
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
