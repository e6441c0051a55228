"""Cut a numeric sensitive column into groups, without losing the number that a model reads."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list
from fairtwin._core.draws import row_keys, uniform
from fairtwin._core.spelling import fold
from fairtwin._core.types import Label

_NUMBER = r"(-?\d+(?:\.\d+)?)"


@dataclass(frozen=True, eq=False)
class Bands:
    """A number as its band, which is the group, and its place within that band, which stays.

    So a twin gets the number that holds the same place in the reference band.

    Attributes
    ----------
    name : hashable
        The column.
    edges : ndarray
        The least value of each band but the first.
    values : ndarray
        The column's values, sorted.
    """

    name: Hashable
    edges: np.ndarray
    values: np.ndarray

    @classmethod
    def learn(cls, values: pd.Series, edges: float | Sequence[float]) -> Self:
        """Check the edges against the column."""
        if values.dtype.kind not in "iuf":
            raise ValueError(f"Column {values.name!r} holds no numbers, so it has no `bands`.")
        cuts = pd.to_numeric(pd.Series(as_list(edges)), errors="coerce").to_numpy(dtype=float)
        if not len(cuts) or not np.isfinite(cuts).all():
            raise ValueError(
                f"The `bands` of {values.name!r} are cut at numbers, not at {edges!r}."
            )
        bands = cls(values.name, np.unique(cuts), np.sort(values.to_numpy()))
        if not (sizes := np.diff(bands._ends)).all():
            raise ValueError(
                f"Nobody's {values.name!r} is {bands.labels[sizes.argmin()]}: it runs from "
                f"{values.min():g} to {values.max():g}. Change `bands`."
            )
        return bands

    @property
    def labels(self) -> list[str]:
        """The bands' names, from the lowest."""
        edges = [f"{edge:.12g}" for edge in self.edges]
        inner = [f"{low} to under {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over"]

    @property
    def place(self) -> str:
        """The name of the column of places."""
        return f"{self.name} within its band"

    def label(self, spelt: Label) -> Label:
        """Find the band meant by its name, by ``<40`` or ``40+``, or by a number in it."""
        text = fold(spelt).replace(" ", "")
        if (found := re.fullmatch(f"<{_NUMBER}", text)) and float(found[1]) == self.edges[0]:
            return self.labels[0]
        if found := re.fullmatch(rf"(?:>=)?{_NUMBER}\+?", text):
            return self.labels[np.searchsorted(self.edges, float(found[1]), "right")]
        return spelt

    def split(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Replace the numbers by their bands, and add the places. Equal numbers draw for theirs."""
        numbers, frame = frame[self.name].to_numpy(), frame.copy(deep=False)
        band = np.searchsorted(self.edges, numbers, "right")
        first, last = (np.searchsorted(self.values, numbers, side) for side in ("left", "right"))
        among_equals = uniform(row_keys([frame.index]), 0, self.place).clip(1e-6, 1 - 1e-6)
        position = first + (last - first) * among_equals - self._ends[band]
        frame[self.place] = position / np.diff(self._ends)[band]
        frame[self.name] = pd.Categorical.from_codes(band, self.labels, ordered=True)
        return frame

    def restore(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Undo :meth:`split`, for people or their twins."""
        band = pd.Index(self.labels).get_indexer(frame[self.name].astype(object))
        steps = frame[self.place].to_numpy() * np.diff(self._ends)[band]
        frame = frame.drop(columns=self.place)
        frame[self.name] = self.values[self._ends[band] + steps.astype(int)]
        return frame

    @property
    def _ends(self) -> np.ndarray:
        return np.r_[0, np.searchsorted(self.values, self.edges), len(self.values)]
