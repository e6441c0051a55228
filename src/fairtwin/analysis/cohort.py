"""The people whom an analysis studies, and which of them were among the training rows."""

import warnings
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_frame, listing, require_aligned
from fairtwin._core.clusters import cluster_keys, column_or_values
from fairtwin._core.draws import make_unique, row_keys
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_weights
from fairtwin._core.types import Frame, Vector
from fairtwin.counterfactuals import TwinMethod
from fairtwin.graph import CausalGraph

#: Under a new index, rows are matched on the columns that the method reads and this many others.
_MORE_COLUMNS = 20
#: If this share of the training rows are distinct, values alone identify a person.
_MOSTLY_DISTINCT = 0.9
#: If only some rows match, their number must exceed chance by this many standard deviations.
_BEYOND_CHANCE = 4


def moved_rows(method: TwinMethod, X: Frame) -> pd.DataFrame:
    """Return the rows outside the reference group, and raise if there are none."""
    frame = as_frame(X)
    people = frame[method.moves(frame).to_numpy()]
    if people.empty:
        raise ValueError(
            f"Every row is in the reference group {method.reference!r}, so nobody has a twin."
        )
    return people


def warn_of_omitted(
    method: TwinMethod, scorer: Scorer, frame: pd.DataFrame, graph: CausalGraph | None = None
) -> None:
    """Warn if a model was fitted on columns that the graph lacks: by default, the method's."""
    if graph := getattr(method, "graph_", graph):
        inputs, known = scorer.columns(list(frame.columns)) or [], [*graph.nodes, *method.mirrors_]
        if omitted := [name for name in inputs if name not in known]:
            warnings.warn(
                f"The model was fitted on {listing(omitted)}, which the graph leaves out. Twins "
                "miss any effect through such a column, and decompose_gap counts it as direct. "
                "Add it to the graph.",
                stacklevel=3,
            )


class Cohort:
    """The rows of an analysis. Those that ``fit`` saw keep their weights and clusters.

    Attributes
    ----------
    frame, people : pandas.DataFrame
        All the rows, and those that get a twin.
    groups : ndarray
        Each row's group number.
    moved : ndarray
        The positions of ``people`` in ``frame``.
    weights : ndarray or None
        Each row's weight, if the rows are weighted.
    counts : ndarray
        The weights, or else ones.
    """

    def __init__(
        self,
        method: TwinMethod,
        X: Frame,
        sample_weight: Vector | None = None,
        clusters: Hashable | Vector = None,
    ) -> None:
        require_aligned(X=X, sample_weight=sample_weight)
        self.method, self.frame = method, as_frame(X)
        self.people, self.groups = moved_rows(method, self.frame), method.groups_.encode(self.frame)
        self.moved = np.flatnonzero((self.groups > 0) | method.is_continuous)
        self._labels = column_or_values(self.frame, clusters, "clusters")
        self.weights, fitted = as_weights(sample_weight), method.training_.weights
        if self.weights is None and fitted is not None and (seen := self.sources >= 0).any():
            if not seen.all():
                raise ValueError(
                    f"The method was fitted with weights, but {np.sum(~seen):,} of the "
                    f"{len(seen):,} rows of X are new or changed, and have none. "
                    "Pass sample_weight for all rows."
                )
            self.weights = fitted[self.sources] if fitted[self.sources[self.moved]].any() else None
        self.counts = np.ones(len(self.frame)) if self.weights is None else self.weights

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of the values that the method reads in each row."""
        read = [name for name in self.method.training_.read if name in self.frame]
        return content_keys(self.method, self.frame, read)

    @cached_property
    def fingerprint(self) -> bytes:
        """All that the people's twins depend on: their values, index labels and dtypes."""
        dtypes = self.frame.dtypes.filter(self.method.training_.read).tolist()
        return (self.keys + self.index_keys)[self.moved].tobytes() + repr(dtypes).encode()

    @cached_property
    def index_keys(self) -> np.ndarray:
        """A hash of each row's index label."""
        return row_keys([self.frame.index])

    @cached_property
    def sources(self) -> np.ndarray:
        """Each row's position among the training rows, or -1 for a new person.

        Rows are matched on their index label and values or, where that finds more, on values alone.
        """
        method, training = self.method, self.method.training_
        read = [name for name in training.read if name in self.frame]
        more = [name for name in training.frame if name in self.frame and name not in read]
        theirs, ours = content_keys(method, training.frame, read), self.keys
        found = _positions(ours + self.index_keys, theirs + training.index_keys)
        sizes = np.bincount(training.groups)[self.groups]
        sharing = pd.Series(theirs).value_counts().reindex(ours, fill_value=0).to_numpy()
        found = _unless_chance(found, sharing / sizes)
        for names in (read + more[:_MORE_COLUMNS], read):
            if (found >= 0).all():
                break
            theirs, ours = (content_keys(method, x, names) for x in (training.frame, self.frame))
            alike = pd.Index(theirs).duplicated(keep=False).mean()
            by_values = _unless_chance(_positions(ours, theirs), np.full(len(ours), alike))
            whole = len(self.moved) == method.moves(training.frame).sum() and by_values.min() >= 0
            if whole or len(np.unique(theirs)) >= _MOSTLY_DISTINCT * len(theirs):
                found = max(found, by_values, key=lambda each: np.sum(each >= 0))
        return found

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """A key for each row's cluster, if there are clusters."""
        training, labels = self.method.training_, self._labels
        seen = self.sources[self.moved] >= 0
        if training.clusters is None:
            if labels is not None and seen.all():
                raise ValueError(
                    "The method was fitted on these rows without their clusters, so its refits "
                    "would split them. Pass clusters to fit."
                )
        elif seen.all():
            return np.where(self.sources >= 0, training.clusters[self.sources], self.keys)
        elif labels is None:
            if training.cluster_column is None or training.cluster_column not in self.frame:
                raise ValueError(
                    "The method was fitted with clusters, and X has new rows. Pass their clusters."
                )
            labels = self.frame[training.cluster_column]
        return None if labels is None else cluster_keys(labels)


def content_keys(method: TwinMethod, frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    """Hash each row's group and its values of ``names``. Labels count by their codes."""
    columns = [method.groups_.encode(frame)]
    for name in sorted(names, key=str):
        values, described = frame[name], method.columns_.get(name)
        if described is not None and described.levels is not None:
            columns.append(described.levels.get_indexer(values))
        elif name not in method.groups_.reference:
            with suppress(TypeError):  # Lists and the like have no hash.
                columns.append(row_keys([values]))
    return row_keys(columns)


def _unless_chance(found: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Discard a partial matching, unless it has more matches than their ``chances`` explain."""
    limit = chances.sum() + _BEYOND_CHANCE * np.sqrt(chances @ (1 - chances))
    return found if found.min() >= 0 or np.sum(found >= 0) > limit else np.full(len(found), -1)


def _positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    return pd.Index(make_unique(among)).get_indexer(make_unique(keys))
