"""The base class of the twin methods, and the two records that it passes to their code."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import (
    COPY_ON_WRITE,
    as_frame,
    as_list,
    require_aligned,
    require_choice,
    require_columns,
    require_count,
    to_backend,
)
from fairtwin._core.clusters import cluster_keys, column_or_values
from fairtwin._core.draws import row_keys, stratified, uniform
from fairtwin._core.dummies import find_mirrors
from fairtwin._core.groups import Groups
from fairtwin._core.kinds import Column, replace_rows
from fairtwin._core.outcomes import as_weights
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.types import Frame, Names, Reference, Vector


@dataclass(eq=False, repr=False)
class TrainingSet:
    """The arguments of ``fit``, and the refits that have been made from them.

    A saved or deep-copied method keeps only the columns that it reads, a hash of the index, and no
    refits.

    Attributes
    ----------
    frame : pandas.DataFrame
        The rows.
    groups, weights, clusters : ndarray or None
        Each row's group number, its weight, and a hash of its cluster.
    cluster_column : hashable or None
        The column that held the clusters, if one did.
    read : list
        The columns that a refit needs.
    refits : dict
        The bootstrap and placebo fits. They are made on first use, and shared by all analyses.
    """

    frame: pd.DataFrame
    groups: np.ndarray
    weights: np.ndarray | None
    clusters: np.ndarray | None = None
    cluster_column: Hashable = None
    read: list[Hashable] = field(default_factory=list)
    refits: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, frame: pd.DataFrame, groups: np.ndarray, weights: np.ndarray | None, clusters: Any
    ) -> Self:
        """Copy the rows and weights, which the caller may change later, and read the clusters."""
        weights = None if weights is None else weights.copy()
        training = cls(frame.copy(deep=not COPY_ON_WRITE), groups, weights)
        if (labels := column_or_values(frame, clusters, "clusters")) is not None:
            training.clusters, name = cluster_keys(labels), getattr(labels, "name", None)
            if name in frame and np.array_equal(frame[name], np.asarray(labels)):
                training.cluster_column = name
        return training

    @cached_property
    def index_keys(self) -> np.ndarray:
        """A hash of each row's index label."""
        return row_keys([self.frame.index])

    def __getstate__(self) -> dict[str, Any]:
        columns = [_pack(self.frame[name]) for name in self.read]
        return vars(self) | {"frame": columns, "index_keys": self.index_keys, "refits": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns = dict(zip(state["read"], map(_unpack, state["frame"]), strict=True))
        vars(self).update(state, frame=pd.DataFrame(columns))


@dataclass(eq=False)
class RandomStreams:
    """Uniform random numbers for one twin of each person, or for a sample of their twins.

    Attributes
    ----------
    random_state : int
        The seed.
    n_draws : int
        The size of each person's sample. With 0 there is one twin, whose draws also depend on the
        index label, so that equal rows can get different twins.
    correlations : ndarray or None
        Each twin's rank correlation with its person, or ``None`` if all ranks are preserved.
    """

    random_state: int
    n_draws: int = 0
    correlations: np.ndarray | None = None

    def repeat(self, values: np.ndarray) -> np.ndarray:
        """Repeat each person's entry once for each of their twins."""
        return values.repeat(self.n_draws, axis=0) if self.n_draws else values

    def keys(self, frame: pd.DataFrame, columns: list[np.ndarray]) -> np.ndarray:
        """Hash each person's values into the key that determines their draws."""
        return row_keys(columns if self.n_draws else [frame.index, *columns])

    def draw(self, keys: np.ndarray, stream: Hashable) -> np.ndarray:
        """Draw a number in (0, 1) for each twin. Streams with different names are independent."""
        if self.n_draws:
            return stratified(keys, self.n_draws, self.random_state, stream)
        return uniform(keys, self.random_state, stream)


class TwinMethod(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Base of the transformers that move people into the reference group.

    A method supplies ``_fit``, which gets a ``TrainingSet``, and ``_move``, which takes all its
    random numbers from a ``RandomStreams``. Groups are numbered, and the reference group is 0.

    Attributes
    ----------
    groups_ : Groups
        The groups seen in ``fit``. With a continuous attribute, there is one group of everybody.
    mirrors_ : dict
        Other columns that encode the group, such as ``sex_F`` beside ``sex_M``, with the value
        that each has in the reference group. They change with the sensitive columns.
    variables_ : list
        The columns that may change, apart from the sensitive ones, in the order that they change.
    columns_ : dict
        The kind and the labels of each column that is read, apart from those of the group.
    seed_ : int
        The seed of every draw: ``random_state``, or a number that ``fit`` drew from it.
    training_ : TrainingSet
        The rows, weights and clusters of ``fit``, from which intervals refit the method.
    """

    sensitive: Names
    reference: Reference
    outcome: Any
    groups_: Groups
    mirrors_: dict[Hashable, Any]
    variables_: list[Hashable]
    columns_: dict[Hashable, Column]

    random_state: Seed = 0

    @property
    def is_continuous(self) -> bool:
        """Whether the sensitive attribute is continuous, rather than a set of groups."""
        kinds = getattr(self, "kinds", None) or {}
        declared = any(kinds.get(name) == "continuous" for name in as_list(self.sensitive))
        return declared or callable(self.reference)

    def require_groups(self, caller: str) -> None:
        """Raise if the sensitive attribute is continuous. The message names ``caller``."""
        if self.is_continuous:
            raise ValueError(
                f"{caller} needs groups, but {self.sensitive!r} is continuous. Cut it into bands "
                "with pandas.cut, and make one of them the reference."
            )

    def fit(
        self,
        X: Frame,
        y: Vector | None = None,
        sample_weight: Vector | None = None,
        clusters: Hashable | Vector = None,
    ) -> Self:
        """Estimate the map from each group to the reference group.

        Parameters
        ----------
        X : DataFrame
            People of every group, from pandas or polars.
        y : ignored
            Twins never depend on the outcome.
        sample_weight : array-like, optional
            How many people each row stands for. Twins then match the weighted reference group.
        clusters : str or array-like, optional
            A label shared by rows that were sampled together, such as one employee's years, or the
            column that holds it. Folds and resamples keep a cluster whole.
        """
        frame = as_frame(X)
        if set(as_list(self.outcome)) & set(as_list(self.sensitive)):
            raise ValueError(f"{self.outcome!r} cannot be both the outcome and sensitive.")
        groups = self._learn_groups(frame)
        self.variables_, self.columns_ = [], {}
        self.seed_ = as_seed(self.random_state)
        training = TrainingSet.of(frame, groups, self._weights(X, groups, sample_weight), clusters)
        self._fit(training)
        self._keep(training)
        self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        self.n_features_in_ = frame.shape[1]
        return self

    def _learn_groups(self, frame: pd.DataFrame) -> np.ndarray:
        """Set ``groups_`` and ``mirrors_``, and return each row's group number."""
        self.require_groups(type(self).__name__)
        self.groups_, groups = Groups.with_reference(frame, self.sensitive, self.reference)
        others = frame.drop(columns=as_list(self.outcome), errors="ignore")
        self.mirrors_ = find_mirrors(others, self.groups_.reference, groups)
        return groups

    def transform(self, X: Frame) -> pd.DataFrame:
        """Replace each person outside the reference group by their twin.

        Parameters
        ----------
        X : DataFrame
            Any people, seen in ``fit`` or new.

        Returns
        -------
        pandas.DataFrame
            The same index and columns. Rows of the reference group are unchanged, and a missing
            value stays missing.
        """
        check_is_fitted(self, "n_features_in_")
        twins = self._twins(as_frame(X))
        if getattr(self, "_sklearn_output_config", {}).get("transform") == "polars":
            return to_backend(twins, "polars")
        return twins

    def sample(
        self, X: Frame, n_draws: int = 100, *, rank_correlation: float | Vector = 1.0
    ) -> pd.DataFrame:
        """Draw several twins for each person, where ``transform`` draws one.

        The draws depend on a row's values alone, so equal rows get equal ones.

        Parameters
        ----------
        X : DataFrame
            Any people, seen in ``fit`` or new.
        n_draws : int
            The number of twins for each person.
        rank_correlation : float, or one for each row
            How far ranks are preserved, from 1 (exactly, as in ``transform``) to 0 (not at all).
            For a numeric variable it is the correlation of a Gaussian copula between the two ranks.
            For a nominal one, or under optimal transport, it is the probability of the usual twin;
            otherwise the twin is drawn independently of the person. The twins as a group have the
            same distribution for any value, so it cannot be estimated from data.

        Returns
        -------
        pandas.DataFrame
            ``n_draws`` consecutive rows for each row of ``X``, under its index label.
        """
        check_is_fitted(self, "n_features_in_")
        frame = as_frame(X)
        require_count("n_draws", n_draws)
        given = np.asarray(rank_correlation)
        if given.dtype.kind not in "iuf" or not ((given >= 0) & (given <= 1)).all():
            raise ValueError(f"rank_correlation must be from 0 to 1, not {rank_correlation!r}.")
        if given.ndim:
            require_aligned(X=frame, rank_correlation=rank_correlation)
        return self._twins(frame, n_draws, np.broadcast_to(given.astype(float), len(frame)))

    def _twins(
        self, frame: pd.DataFrame, n_draws: int = 0, correlations: np.ndarray | None = None
    ) -> pd.DataFrame:
        require_columns(frame, self.needed_columns())
        groups = self.groups_.encode(frame)
        moves = (groups > 0) | self.is_continuous
        streams = RandomStreams(self.seed_, n_draws)
        if correlations is not None and (correlations[moves] < 1).any():
            streams.correlations = streams.repeat(correlations[moves])
        moved, rows = np.flatnonzero(moves), np.flatnonzero(streams.repeat(moves))
        if n_draws:
            twins = frame.take(streams.repeat(np.arange(len(frame))))
        else:
            twins = frame.copy(deep=not COPY_ON_WRITE)
        if not len(moved):
            return twins
        people = frame if len(moved) == len(frame) else frame.take(moved)
        for name, new in self._move(people, groups[moved], streams).items():
            known = streams.repeat(people[name].notna().to_numpy())
            values = self.columns_[name].decode(new[known])
            twins[name] = replace_rows(twins[name], rows[known], values)
        return self._relabelled(twins, rows)

    def relabel(self, X: Frame) -> pd.DataFrame:
        """Put everyone in the reference group and change nothing else: the naive twin."""
        frame = as_frame(X).copy(deep=not COPY_ON_WRITE)
        return self._relabelled(frame, np.flatnonzero(self.moves(frame)))

    def _relabelled(self, frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        for name, value in (self.groups_.reference | self.mirrors_).items():
            if name in frame:
                frame[name] = replace_rows(frame[name], rows, np.full(len(rows), value, object))
        return frame

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose ``"pandas"``, the default, or ``"polars"`` for what ``transform`` returns.

        Columns keep their own names and order. scikit-learn's version would name them by position.
        """
        require_choice("transform", transform, [None, "default", "pandas", "polars"])
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # The name that clone copies.
        return self

    def moves(self, X: Frame) -> pd.Series:
        """Flag the rows of ``X`` that get a twin: all except those of the reference group."""
        check_is_fitted(self, "n_features_in_")
        frame = as_frame(X)
        moves = (self.groups_.encode(frame) > 0) | self.is_continuous
        return pd.Series(moves, index=frame.index, name="moves")

    def refit(self, X: Frame, sample_weight: Vector | None = None) -> Self:
        """Return a copy fitted to a resample of the training rows, as a bootstrap needs."""
        return self.unfitted().fit(X, sample_weight=sample_weight)

    def unfitted(self) -> Self:
        """Return an unfitted copy with the same settings, which will make the same draws."""
        other = clone(self)
        if "random_state" in other.get_params(deep=False):
            other.random_state = getattr(self, "seed_", self.random_state)
        return other

    def _keep(self, training: TrainingSet) -> None:
        """Store the training set, and note which of its columns a refit needs."""
        named = [*as_list(self.outcome), *(getattr(self, "kinds", None) or ())]
        read = {*self.groups_.columns, *self.mirrors_, *self.columns_, *named}
        training.read = [name for name in training.frame if name in read]
        self.training_ = training

    def needed_columns(self) -> list[Hashable]:
        """List the columns that ``transform`` requires, apart from the sensitive ones."""
        return self.variables_

    def _weights(self, X: Frame, groups: np.ndarray, given: Vector | None) -> np.ndarray | None:
        require_aligned(X=X, sample_weight=given)
        weights = as_weights(given)
        if weights is not None and not (totals := np.bincount(groups, weights)).all():
            raise ValueError(
                f"Every row of the group {self.groups_.labels[totals.argmin()]!r} has a weight of "
                "0. Leave the group out."
            )
        return weights

    def _fit(self, training: TrainingSet) -> None:
        """Learn what ``_move`` needs. By default, that is nothing."""

    def _move(
        self, frame: pd.DataFrame, groups: np.ndarray, streams: RandomStreams
    ) -> dict[Hashable, np.ndarray]:
        """Return the twins' encoded values of each column in ``variables_``, one for each draw."""
        return {}


def _pack(column: pd.Series) -> list:
    """Convert a column to numpy arrays and lists, since skops cannot save pandas types."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return [column.to_numpy()]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [column.cat.codes.to_numpy(), column.cat.categories.tolist(), column.cat.ordered]
    codes, labels = column.factorize()
    return [codes, labels.tolist(), None]


def _unpack(packed: list) -> Any:
    if len(packed) == 1:
        return packed[0]
    codes, labels, ordered = packed
    if ordered is None:
        return pd.array(labels).take(codes, allow_fill=True)
    return pd.Categorical.from_codes(codes, labels, ordered)
