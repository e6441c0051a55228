"""Fit and move the variables one at a time, in the order of a graph, for both causal methods."""

import warnings
from collections.abc import Container, Hashable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import (
    as_frame,
    as_list,
    require_choice,
    require_columns,
    require_complete,
    suggest,
)
from fairtwin._core.draws import row_keys
from fairtwin._core.dummies import dummy_codes, find_dummies
from fairtwin._core.kinds import Column, Kind, learn_columns, replace_rows
from fairtwin._core.types import Frame, Names, Reference, Vector
from fairtwin.conditionals import Additive, Conditional, Distribution, Forest, Hybrid, Linear
from fairtwin.counterfactuals.base import RandomStreams, TrainingSet, TwinMethod
from fairtwin.counterfactuals.compositions import find_remainders
from fairtwin.counterfactuals.continuous import Continuum, ExtrapolationWarning, Target
from fairtwin.counterfactuals.copies import Encoded, FittingRows
from fairtwin.counterfactuals.steps import Step
from fairtwin.counterfactuals.thresholds import find_thresholds
from fairtwin.graph import CausalGraph, GraphLike

CONDITIONALS = {"hybrid": Hybrid, "additive": Additive, "forest": Forest, "linear": Linear}

#: The most groups, and the fewest rows in a group, for which distributions are fitted.
MAX_GROUPS, MIN_GROUP_ROWS = 50, 2


@dataclass(kw_only=True, eq=False, repr=False)
class GraphWalk(TwinMethod):
    """Move each descendant of the sensitive attribute in causal order, keeping its rank.

    Attributes
    ----------
    graph_ : CausalGraph
        The graph.
    steps_ : dict
        A :class:`Step` for each variable that moves. Dummy columns of one label share a step, under
        the tuple of their names.
    attribute_ : Step
        For a continuous attribute only: the model of it given its own causes.
    """

    graph: GraphLike
    sensitive: Names
    reference: Reference
    outcome: Hashable = None
    resolving: Names = ()
    kinds: Mapping[Hashable, Kind] | None = None
    conditional: str | Conditional = "hybrid"
    random_state: int = 0

    def ranks(self, X: Frame) -> pd.DataFrame:
        """Return each moved person's conditional rank in each variable that has an order.

        A rank is the share of people with the same group and parents who have a lower value.
        Ties are broken at random, by the same draw that ``transform`` uses.
        """
        frame = as_frame(X)
        frame = frame[self.moves(frame).to_numpy()]
        groups, values = self.groups_.encode(frame), self._encode(frame)
        ranks, streams = {}, RandomStreams(self.seed_)
        for name, step, keys in self._present_steps(frame, values, streams):
            if not step.column.n_labels:
                ranks[name] = step.ranks(values, groups, streams.draw(keys, name))
        return pd.DataFrame(ranks, index=frame.index)

    def law(self, variable: Hashable, X: Frame) -> Distribution:
        """Return the fitted conditional distribution of ``variable`` for rows of one group.

        It has ``cdf(values)`` and ``quantile(ranks)``, which take one number for each row. For a
        nominal variable it has ``probabilities``, in the order of ``columns_[variable].levels``.
        ``variable`` must be one that moves, or a continuous sensitive attribute.
        """
        check_is_fitted(self, "n_features_in_")
        require_choice("variable", variable, self._models())
        frame, step = as_frame(X), self._models()[variable]
        laws = np.unique(step.laws[self.groups_.encode(frame)])
        if len(laws) != 1:
            raise ValueError("law() takes one or more rows, all from the same group.")
        require_columns(frame, [parent.name for parent in step.parents])
        values = {parent.name: parent.encode(frame[parent.name]) for parent in step.parents}
        return step.model.law(step.inputs(values, np.arange(len(frame))), laws[0])

    def with_reference(self, reference: Target) -> Self:
        """Return a copy that gives a continuous attribute another value. It needs no new fit."""
        other = copy(self)
        other.groups_, other.reference = replace(self._continuum(), target=reference), reference
        other.kinds = {**(self.kinds or {}), self.groups_.columns[0]: "continuous"}
        if hasattr(self, "training_"):
            other.training_ = replace(self.training_, refits={})
        return other

    def outside_support(self, X: Frame) -> pd.Series:
        """Flag the people whose twin is an extrapolation, under a continuous attribute.

        The twin's value is flagged if under one in a thousand people with the same parents of the
        attribute lie beyond it, or if it is outside the fitted values or in a wide gap between
        them. So is a value too near a jump for the data to tell on which side it lies, and a new
        person whose own value is far from all the fitted ones. ``transform`` warns of these cases.
        """
        frame = as_frame(X)
        flags = self._unsupported(frame, self._continuum().targets(frame))
        return pd.Series(flags, frame.index, name="outside_support")

    def _unsupported(self, frame: pd.DataFrame, targets: np.ndarray) -> np.ndarray:
        name = self.groups_.columns[0]
        flags = self._continuum().unsupported(frame, self.law(name, frame), targets)
        moves = targets != frame[name].to_numpy(float)
        for threshold in (each for step in self.steps_.values() for each in step.thresholds):
            flags |= moves & (threshold.low < targets) & (targets < threshold.high)
        return flags

    def relabel(self, X: Frame) -> pd.DataFrame:
        """Set the sensitive attribute to the reference, and nothing else: the naive twin."""
        frame = super().relabel(X)
        if self.is_continuous:
            name, targets = self.groups_.columns[0], self._continuum().targets(frame)
            frame[name] = replace_rows(frame[name], np.arange(len(frame)), targets)
        return frame

    def refit(self, X: Frame, sample_weight: Vector | None = None) -> Self:
        """Return a copy fitted to a resample, with the same choice of models."""
        check_is_fitted(self, "n_features_in_")
        frame, other = as_frame(X), copy(self)
        groups = self.groups_.encode(frame)
        training = TrainingSet.of(frame, groups, self._weights(X, groups, sample_weight), None)
        require_columns(frame, self.columns_)
        values = self._encode(frame)
        # A resample's duplicates are not merged, so that it keeps the size of the sample.
        fitting = FittingRows(training, self.columns_, values, merge=False)
        other.steps_ = {
            name: replace(step, model=step.model.refit(step.sample(values, fitting)))
            for name, step in self.steps_.items()
        }
        other._keep(training)
        return other

    def _learn_groups(self, frame: pd.DataFrame) -> np.ndarray:
        if self.is_continuous:
            self.groups_, self.mirrors_ = Continuum.of(frame, self.sensitive, self.reference), {}
            return self.groups_.encode(frame)
        require_columns(frame, names := as_list(self.sensitive))
        if names and (count := len(frame[names].drop_duplicates())) > MAX_GROUPS:
            raise ValueError(
                f"{self.sensitive!r} has {count:,} groups; the limit is {MAX_GROUPS}. Merge the "
                f"small ones or, for a number, pass kinds={{{names[0]!r}: 'continuous'}}."
            )
        sizes = np.bincount(groups := super()._learn_groups(frame))
        if sizes.min() < MIN_GROUP_ROWS:
            raise ValueError(
                f"The group {self.groups_.labels[sizes.argmin()]!r} of {self.sensitive!r} has only "
                f"{sizes.min()} row, which gives no rank. Merge it with another or drop it."
            )
        return groups

    def _continuum(self) -> Continuum:
        check_is_fitted(self, "groups_")
        if not isinstance(self.groups_, Continuum):
            raise ValueError(
                f"This needs a continuous attribute, but {self.sensitive!r} holds groups. If it is "
                "a number, declare it in kinds."
            )
        return self.groups_

    def _models(self) -> dict[Hashable, Step]:
        """Return the steps, preceded by that of a continuous attribute."""
        own = {self.groups_.columns[0]: self.attribute_} if self.is_continuous else {}
        return own | self.steps_

    def _fit(self, training: TrainingSet) -> None:
        frame, sensitive, outcomes = training.frame, self.groups_.columns, as_list(self.outcome)
        graph = CausalGraph(self.graph).around([*sensitive, *self.mirrors_])
        self.graph_ = _without_mirrors(graph, self.mirrors_, sensitive)
        require_columns(frame, [name for name in outcomes if name not in self.graph_])
        causes = {name: self.graph_.parents(name) for name in self._moving()}
        own_causes = {}
        if self.is_continuous:
            parents = self.graph_.parents(sensitive[0])
            own_causes[sensitive[0]] = [p for p in parents if p in frame and p not in outcomes]
        self._learn_columns(frame, own_causes | causes)
        sets, template = [tuple(each) for each in find_dummies(frame, causes)], self._template()
        incomplete = {name for name in causes if frame[name].hasnans}
        self.steps_ = {}
        for name, parents in _with_dummy_sets(causes, sets).items():
            column = _dummy_column(frame, name) if name in sets else self.columns_[name]
            # The attribute is a proxy for a missing parent that it affects.
            proxies = [p for p in sensitive if p not in parents and incomplete & set(parents)]
            self.steps_[name] = step = self._step(column, parents, proxies, clone(template))
            step.dummies = name if name in sets else ()
            self.variables_ += step.dummies or [name]
        for name, parents in own_causes.items():
            self.attribute_ = self._step(self.columns_[name], parents, [], Additive())
        self._fit_models(training, merge=template.takes_weights)

    def _fit_models(self, training: TrainingSet, merge: bool) -> None:
        """Fit each step's model. ``merge`` says whether duplicate rows become one weighted row."""
        values = self._encode(training.frame)
        fitting = FittingRows(training, self.columns_, values, merge)
        numeric = {name: values[name] for name, c in self.columns_.items() if c.levels is None}
        causes = {name: [each.name for each in step.parents] for name, step in self.steps_.items()}
        remainders = find_remainders(causes, numeric, fitting.rows)
        for name, step in self.steps_.items():
            observed = fitting.rows[~np.isnan(values[name][fitting.rows])]
            step.laws = _pool_unobserved(name, step.laws, training.groups[observed])
            step.remainder = remainders.get(name)
            if self.is_continuous and (attribute := self.groups_.columns[0]) in causes[name]:
                sample, parent = step.sample(values, fitting), causes[name].index(attribute)
                step.thresholds = find_thresholds(sample, parent, attribute)
        for step in self._models().values():
            step.model = step.model.fit(step.sample(values, fitting))

    def _learn_columns(self, frame: pd.DataFrame, causes: dict[Hashable, list]) -> None:
        """Describe the modelled variables and their parents, apart from the group's columns."""
        read = set(causes).union(*causes.values()) - set(self.groups_.reference)
        names = [name for name in self.graph_.nodes if name in read]
        for name in names:
            if name not in frame:
                raise ValueError(
                    f"The graph has {name!r}, but the table has no such column. "
                    f"{suggest(name, frame.columns)} If it is the outcome, pass outcome={name!r}."
                )
        self.columns_ = learn_columns(frame, names, self.kinds, allow_missing=True)

    def _step(self, column: Column, parents: list, proxies: list, model: Conditional) -> Step:
        """Set up a step whose model conditions on ``parents`` and on ``proxies`` for them."""
        given = [*parents, *proxies]
        others = [self.columns_[name] for name in given if name not in self.groups_.reference]
        moving = [*self.groups_.columns, *self.variables_]  # Its parents have come before it.
        fixed = [at for at, parent in enumerate(others) if parent.name not in moving]
        return Step(column, others, model, self._laws(given), self._laws(parents) == 0, fixed)

    def _laws(self, parents: list[Hashable]) -> np.ndarray:
        """Number the groups by their values of the sensitive columns among ``parents``."""
        levels = [at for at, name in enumerate(self.groups_.reference) if name in parents]
        keys = [tuple(as_list(label)[at] for at in levels) for label in self.groups_.labels]
        return np.array([list(dict.fromkeys(keys)).index(key) for key in keys], dtype=np.int8)

    def _move(self, frame: pd.DataFrame, groups: np.ndarray, streams: RandomStreams) -> Encoded:
        encoded = self._encode(frame)
        people = {name: streams.repeat(values) for name, values in encoded.items()}
        targets = {name: streams.repeat(values) for name, values in self._targets(frame).items()}
        twins, groups = people | targets, streams.repeat(groups)
        for name, step, keys in self._present_steps(frame, encoded, streams):
            twins[name] = step.move(people, twins, groups, streams, keys)
            for code, dummy in enumerate(step.dummies):
                known = ~np.isnan(people[name] + people[dummy])
                twins[dummy] = np.where(known, twins[name] == code, people[dummy])
        return targets | {name: twins[name] for name in self.variables_ if name in twins}

    def _targets(self, frame: pd.DataFrame) -> Encoded:
        """Return the twins' values of a continuous attribute, and warn of any extrapolation."""
        if not self.is_continuous:
            return {}
        name, targets = self.groups_.columns[0], self._continuum().targets(frame)
        if self._unsupported(frame, targets).any():
            message = (
                f"Some twins or their people have a value of {name!r} that nobody like them has, "
                "or one at which another column jumps. Those twins are extrapolations, and "
                "method.outside_support(X) tells which they are."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=5)
        return {name: targets}

    def needed_columns(self) -> list[Hashable]:
        """List the columns that ``transform`` requires: the steps' parents, and any dummies."""
        read = {parent.name for step in self._models().values() for parent in step.parents}
        read.update(name for step in self.steps_.values() for name in step.dummies)
        return [name for name in self.columns_ if name in read]

    def _present_steps(
        self, frame: pd.DataFrame, values: Encoded, streams: RandomStreams
    ) -> Iterator[tuple[Hashable, Step, np.ndarray]]:
        """Yield each step that ``frame`` has, with random keys that ignore any optional column."""
        keys = streams.keys(frame, [values[name] for name in self.needed_columns()])
        for name, step in self.steps_.items():
            if name in values:
                yield name, step, keys + row_keys([values[name]])

    def _moving(self) -> list[Hashable]:
        """List the sensitive columns' descendants along paths with no resolving variable."""
        sensitive, outcomes = self.groups_.columns, as_list(self.outcome)
        resolving = as_list(self.resolving)
        for role, names in [("sensitive column", sensitive), ("resolving variable", resolving)]:
            for name in names:
                if name not in self.graph_:
                    hint = suggest(name, self.graph_.nodes)
                    raise ValueError(f"The {role} {name!r} is not in the graph. {hint}")
        moving: list[Hashable] = []
        for name in self.graph_.descendants(*sensitive):
            parents = self.graph_.parents(name)
            if name in [*sensitive, *resolving, *outcomes]:
                continue
            if read := [parent for parent in parents if parent in outcomes]:
                raise ValueError(
                    f"The outcome {read[0]!r} is a parent of {name!r}, but is never read. "
                    "Remove that arrow, or leave outcome unset so that it moves too."
                )
            if any(parent in moving or parent in sensitive for parent in parents):
                moving.append(name)
        return moving

    def _template(self) -> Conditional:
        if isinstance(self.conditional, Conditional):
            return self.conditional
        require_choice("conditional", self.conditional, CONDITIONALS)
        model = CONDITIONALS[self.conditional]()
        seeded = "random_state" in model.get_params()
        return model.set_params(random_state=self.seed_) if seeded else model

    def _encode(self, frame: pd.DataFrame) -> Encoded:
        """Encode the columns as numbers. A childless one, such as an outcome, may be absent."""
        require_columns(frame, self.needed_columns())
        if not any(name in frame for name in self.variables_):
            require_columns(frame, self.variables_)
        present = [column for name, column in self.columns_.items() if name in frame]
        values = {column.name: column.encode(frame[column.name]) for column in present}
        for name, step in self.steps_.items():
            if not step.model.takes_missing:
                require_complete(frame, [parent.name for parent in step.parents])
            if step.dummies:
                table = np.column_stack([values[dummy] for dummy in step.dummies])
                values[name] = dummy_codes(table, step.dummies, step.column.n_labels)
        return values


def _without_mirrors(graph: CausalGraph, mirrors: Container, sensitive: list) -> CausalGraph:
    """Remove the columns that only encode the group, and give their arrows to ``sensitive``."""
    if not any(name in mirrors for name in graph.nodes):
        return graph
    edges = [
        (cause, child)
        for parent, child in graph.edges
        for cause in (sensitive if parent in mirrors else [parent])
        if child not in mirrors and not (parent in mirrors and child in sensitive)
    ]
    return CausalGraph(edges, [name for name in graph.nodes if name not in mirrors])


def _with_dummy_sets(causes: dict[Hashable, list], sets: list[tuple]) -> dict[Hashable, list]:
    """Replace each set of dummies by one variable with all their parents, in causal order."""
    graph = nx.DiGraph((parent, name) for name, parents in causes.items() for parent in parents)
    place, merged = {name: at for at, name in enumerate(causes)}, dict(causes)
    for members in sets:
        graph.add_edges_from((members, member) for member in members)
        later = nx.descendants(graph, members)
        parents = (parent for member in members for parent in merged.pop(member))
        merged[members] = [parent for parent in dict.fromkeys(parents) if parent not in later]
        graph.remove_edges_from(
            [(parent, member) for member in members for parent in causes[member]]
        )
        graph.add_edges_from((parent, members) for parent in merged[members])
        place[members] = min(place[member] for member in members)
    order = nx.lexicographical_topological_sort(graph, key=lambda name: place.get(name, -1))
    return {name: merged[name] for name in order if name in merged}


def _dummy_column(frame: pd.DataFrame, dummies: tuple) -> Column:
    """Describe a set of dummies as one nominal column. Rows of zeros are one more label."""
    has_base_label = not frame[list(dummies)].dropna().any(axis=1).all()
    return Column(dummies, "nominal", pd.Index(range(len(dummies) + has_base_label)))


def _pool_unobserved(name: Hashable, laws: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give the reference group's distribution to any group with too few observed values."""
    enough = np.bincount(laws[groups], minlength=laws.max() + 1) >= MIN_GROUP_ROWS
    if not enough[0]:
        raise ValueError(
            f"Column {name!r} is missing for (nearly) all of the reference group, so twins can "
            "have no value there. Take it out of the graph."
        )
    return ((enough.cumsum() - 1) * enough)[laws].astype(np.int8)
