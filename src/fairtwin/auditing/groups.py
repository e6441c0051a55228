"""The groups that an audit compares: labels of the sensitive columns, or bands of numbers."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing
from fairtwin._core.draws import row_keys, uniform
from fairtwin._core.groups import Groups
from fairtwin._core.spelling import fold
from fairtwin._core.types import Label, Reference
from fairtwin.auditing.columns import find_label

#: The most groups that an audit takes.
MAX_GROUPS = 20

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_TOTAL = r"\b(sub)?totals?\b"


@dataclass(frozen=True, eq=False)
class Bands:
    """A numeric column as its band, which is the group, and its quantile within that band.

    A twin keeps that quantile, or "place", and so gets a number that a model can read.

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
        """Replace the numbers by their bands, and add the places. Ties are broken at random."""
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


def find_groups(
    labels: pd.DataFrame, reference: Reference, bands: Sequence[Bands]
) -> tuple[list[Label], pd.Series]:
    """Return the reference's value in each of the sensitive columns, and each row's group."""
    sensitive = list(labels)
    if isinstance(reference, Mapping):
        reference = [reference[name] for name in sensitive if name in reference]
    if not sensitive or len(as_list(reference)) != len(sensitive):
        raise ValueError(
            f"`reference` needs one value for each sensitive column ({listing(sensitive)}), "
            f"but is {reference!r}."
        )
    if (count := len(labels.drop_duplicates())) > MAX_GROUPS:
        raise ValueError(
            f"There are {count:,} groups in {listing(sensitive)}; the limit is {MAX_GROUPS}. "
            "Merge them, cut numbers with `bands`, or choose another sensitive column."
        )
    asked = dict(zip(sensitive, as_list(reference), strict=True))
    asked |= {each.name: each.label(asked[each.name]) for each in bands}
    reference = [find_label(asked[name], labels[name], "The reference group") for name in asked]
    groups, numbers = Groups.with_reference(labels, sensitive, reference)
    names = [_group_name(sensitive, label) for label in groups.labels]
    return reference, pd.Series(pd.Categorical.from_codes(numbers, names), name="group")


def count_left_out(
    labels: pd.DataFrame, edges: Mapping, lost: pd.Series
) -> dict[str, dict[str, int]]:
    """Count the rows that each group had ``left_out``, and ``of`` how many."""
    sensitive, known = list(labels), labels.dropna()
    for name in edges:
        known = Bands.learn(known[name], edges[name]).split(known)
    cells = lost[known.index].groupby([known[name] for name in sensitive], observed=True)
    counts = cells.agg(left_out="sum", of="size").to_dict("index")
    return {_group_name(sensitive, label): each for label, each in counts.items()}


def require_no_totals(labels: pd.Series) -> None:
    """Raise if a label is a spreadsheet's word for a total, such as "Total" or "Male Total"."""
    for label in labels.dropna().unique():
        if isinstance(label, str) and re.search(_TOTAL, fold(label)):
            raise ValueError(
                f"Column {labels.name!r} holds {label!r}, which marks a row of totals, not a "
                "person. Delete such rows. If it is a real label, give the column's kind"
                " in `kinds`."
            )


def _group_name(sensitive: list[Hashable], label: Label) -> str:
    pairs = zip(sensitive, as_list(label), strict=True)
    return " / ".join(
        value if isinstance(value, str) else f"{name} = {value}" for name, value in pairs
    )
