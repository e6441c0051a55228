"""The groups that one or more sensitive columns define."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, plain, require_columns, suggest
from fairtwin._core.kinds import Column


class Groups:
    """Number the groups seen in ``frame``, with the reference group as 0.

    Attributes
    ----------
    columns : list
        The sensitive columns.
    reference : dict
        The reference group's value in each of them.
    labels : list
        Each group's value, or its tuple of values where there are several columns.
    """

    def __init__(self, frame: pd.DataFrame, sensitive: Any, reference: Any) -> None:
        self.columns: list[Hashable] = as_list(sensitive)
        require_columns(frame, self.columns)
        if isinstance(reference, dict):
            reference = [reference[name] for name in self.columns if name in reference]
        if not self.columns or len(as_list(reference)) != len(self.columns):
            raise ValueError(
                f"reference needs one value for each sensitive column ({self.columns}), "
                f"but is {reference!r}."
            )
        if frame.empty:
            raise ValueError("The table has no rows to fit on.")
        self._coders = [Column.learn(frame[name], "nominal") for name in self.columns]
        self._levels = [coder.levels.tolist() for coder in self._coders]  # type: ignore[union-attr]
        positions = []
        for name, levels, value in zip(self.columns, self._levels, as_list(reference), strict=True):
            if value not in levels:
                raise ValueError(
                    f"The reference group {value!r} is not in column {name!r}. "
                    f"{suggest(value, levels)}"
                )
            positions.append(levels.index(value))
        self._shape = [len(levels) for levels in self._levels]
        home, seen = np.ravel_multi_index(positions, self._shape), np.unique(self._cells(frame))
        if home not in seen:
            raise ValueError(f"No row is in the reference group {reference!r}. Choose another.")
        if len(seen) == 1:
            raise ValueError(
                f"Every row is in the reference group {reference!r} of {sensitive!r}. "
                "Fit on rows from at least two groups."
            )
        self._seen = pd.Index([home, *seen[seen != home]])
        self.labels = [self._label(cell) for cell in self._seen]
        self.reference = dict(zip(self.columns, as_list(self.labels[0]), strict=True))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return each row's group number."""
        require_columns(frame, self.columns)
        cells = self._cells(frame)
        numbers = self._seen.get_indexer(cells)
        if (numbers < 0).any():
            raise ValueError(
                f"The group {self._label(cells[numbers.argmin()])!r} of {self.columns} was not "
                "seen in fit. Fit on rows that include it."
            )
        return numbers

    def _cells(self, frame: pd.DataFrame) -> np.ndarray:
        codes = [coder.encode(frame[coder.name]).astype(np.intp) for coder in self._coders]
        return np.asarray(np.ravel_multi_index(codes, self._shape))

    def _label(self, cell: int) -> Any:
        positions = np.unravel_index(cell, self._shape)
        values = tuple(plain(each[at]) for each, at in zip(self._levels, positions, strict=True))
        return values if len(values) > 1 else values[0]
