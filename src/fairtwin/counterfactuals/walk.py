"""The walk over a causal graph that serves both sequential transport and fairadapt."""

import warnings
from collections.abc import Container, Hashable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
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
from fairtwin._core.kinds import Kind, learn_columns, replace_rows
from fairtwin._core.outcomes import effective_size
from fairtwin._core.types import Frame, Names, Vector
from fairtwin.conditionals import (
    Additive,
    Conditional,
    Distribution,
    Forest,
    Hybrid,
    Linear,
    Sample,
)
from fairtwin.counterfactuals.base import TwinMethod
from fairtwin.counterfactuals.compositions import Room, find_rooms
from fairtwin.counterfactuals.continuous import Continuum, ExtrapolationWarning, Target
from fairtwin.counterfactuals.copies import FittingRows, find_people
from fairtwin.counterfactuals.couplings import carry, rank
from fairtwin.counterfactuals.streams import Draw, RandomStreams
from fairtwin.graph import CausalGraph, GraphLike

CONDITIONALS = {"hybrid": Hybrid, "additive": Additive, "forest": Forest, "linear": Linear}

#: The most groups, and the fewest rows in one, for which laws are fitted.
MAX_GROUPS, MIN_GROUP_ROWS = 50, 2

_ROWS_AT_ONCE = 16_384


@dataclass
class Step:
    """One variable on the walk.

    Attributes
    ----------
    parents : list
        Its parents, apart from the columns that hold the group.
    laws : ndarray
        For each group, which of the model's laws it follows. Groups that agree on the variable's
        sensitive parents share one. The reference group's is 0.
    unaffected : ndarray
        For each group, whether it agrees with the reference group on those parents.
    model : Conditional
        The fitted model.
    n_labels : int
        The number of its labels if it is nominal, and otherwise 0.
    dummies : tuple
        The 0/1 columns that together hold it, if it is not one column.
    room : Room or None
        If it is a part of a whole, what the earlier parts leave. Its model gets that as a parent.
    """

    parents: list[Hashable]
    laws: np.ndarray
    unaffected: np.ndarray
    model: Conditional
    n_labels: int
    dummies: tuple[Hashable, ...]
    room: Room | None = None

    def inputs(self, values: dict[Hashable, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Gather the parents of some rows for the model, with a column for each."""
        table = np.empty((len(self.parents) + (self.room is not None), len(rows)))
        for column, name in zip(table, self.parents, strict=False):
            values[name].take(rows, out=column)
        if self.room is not None:
            table[-1] = self.room(values, rows)
        return table.T

    def batches(self, groups: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the rows with a value that follow each law, a bounded number at a time."""
        laws, most = self.laws[groups], _ROWS_AT_ONCE // (1 + self.n_labels // 100)
        for law in np.flatnonzero(np.bincount(laws)):
            rows = np.flatnonzero((laws == law) & ~np.isnan(values))
            for start in range(0, len(rows), most):
                yield int(law), rows[start : start + most]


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
    resolving: Names
    kinds: Mapping[Hashable, Kind] | None
    conditional: str | Conditional
    random_state: int

    def ranks(self, X: Frame) -> pd.DataFrame:
        """Return the rank that each moved person keeps, for each variable that has an order.

        A rank is the share of people with the same group and parents who have a lower value.
        Among equal values it is drawn, and it is the same draw that ``transform`` uses.
        """
        frame = as_frame(X)
        frame = frame[self.moves(frame).to_numpy()]
        groups, values = self.groups_.encode(frame), self._encode(frame)
        ranks, streams = {}, RandomStreams(self.seed_)
        for name, step, draw in self._present_steps(frame, values, streams):
            if not step.n_labels:
                ranks[name], places = np.full(len(frame), np.nan), draw(name)
                for law, rows in step.batches(groups, values[name]):
                    own = values[name][rows]
                    factual = step.model.law(step.inputs(values, rows), law, own)
                    ranks[name][rows] = rank(factual, own, places[rows])
        return pd.DataFrame(ranks, index=frame.index)

    def law(self, variable: Hashable, X: Frame) -> Distribution:
        """Return the fitted law of ``variable`` given each row's parents, for rows of one group.

        The law has ``cdf(values)`` and ``quantile(ranks)``, which take one number for each row. For
        a nominal variable it has ``probabilities``, in the order of ``columns_[variable].levels``.
        ``variable`` is one that moves, or a continuous attribute.
        """
        check_is_fitted(self, "n_features_in_")
        require_choice("variable", variable, self._models())
        frame, step = as_frame(X), self._models()[variable]
        laws = np.unique(step.laws[self.groups_.encode(frame)])
        if len(laws) != 1:
            raise ValueError("law() takes one or more rows, all from the same group.")
        require_columns(frame, step.parents)
        values = {name: self.columns_[name].encode(frame[name]) for name in step.parents}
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
        """Tell whose twin gets a value of a continuous attribute that nobody like them has.

        People are alike if they agree in the attribute's parents. A value is flagged if under one
        in a thousand such people lie beyond it, or if it is outside the fitted values or in a wide
        gap between them. So is a new person whose own value is far from all the fitted ones. The
        twin is then an extrapolation, and ``transform`` warns of it.
        """
        frame, continuum = as_frame(X), self._continuum()
        law = self.law(continuum.columns[0], frame)
        flags = continuum.unsupported(frame, law, continuum.targets(frame))
        return pd.Series(flags, frame.index, name="outside_support")

    def relabel(self, X: Frame) -> pd.DataFrame:
        """Give everyone the reference and change nothing else: the naive twin."""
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
        weights = self._weights(X, groups, sample_weight)
        values = self._encode(frame)
        # A resample's copies stay apart, so that it holds as much evidence as the sample did.
        people = self._people(frame, values, groups, weights, None, merge=False)
        other.steps_ = {
            name: replace(step, model=step.model.refit(sample))
            for name, step, sample in self._samples(self.steps_, values, groups, people)
        }
        other._remember(frame, weights)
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
        """Give the steps, after that of a continuous attribute."""
        own = {self.groups_.columns[0]: self.attribute_} if self.is_continuous else {}
        return own | self.steps_

    def _fit(
        self,
        frame: pd.DataFrame,
        groups: np.ndarray,
        weights: np.ndarray | None,
        clusters: np.ndarray | None,
    ) -> None:
        sensitive = self.groups_.columns
        graph = CausalGraph(self.graph).around([*sensitive, *self.mirrors_])
        self.graph_ = _without_mirrors(graph, self.mirrors_, sensitive)
        require_columns(frame, [name for name in as_list(self.outcome) if name not in self.graph_])
        causes = {name: self.graph_.parents(name) for name in self._moving()}
        read = {*causes, *(parent for parents in causes.values() for parent in parents)}
        grouping = list(self.groups_.reference)
        if self.is_continuous:
            known = [name for name in frame if name not in as_list(self.outcome)]
            parents = [name for name in self.graph_.parents(sensitive[0]) if name in known]
            self.attribute_ = Step(parents, np.zeros(1, int), np.ones(1, bool), Additive(), 0, ())
            read |= {*sensitive, *parents}
        names = [name for name in self.graph_.nodes if name in read and name not in grouping]
        for name in names:
            if name not in frame:
                raise ValueError(
                    f"The graph has {name!r}, but the table has no such column. "
                    f"{suggest(name, frame.columns)} If it is the outcome, pass outcome={name!r}."
                )
        self.columns_ = learn_columns(frame, names, self.kinds, allow_missing=True)
        sets = [tuple(each) for each in find_dummies(frame, causes)]
        template, self.steps_ = self._template(), {}
        for name, parents in _merged(causes, sets).items():
            at = [position for position, column in enumerate(grouping) if column in parents]
            seen = [tuple(as_list(label)[i] for i in at) for label in self.groups_.labels]
            laws = np.array([list(dict.fromkeys(seen)).index(key) for key in seen], dtype=np.int8)
            parents = [parent for parent in parents if parent not in grouping]
            unaffected = laws == 0
            # Where a cause that moves is missing, the group has to stand in for it.
            if any(parent in causes and frame[parent].hasnans for parent in parents):
                laws = np.arange(len(laws), dtype=np.int8)
            dummies = next((each for each in sets if each == name), ())
            n_labels = self.columns_[name].n_labels if not dummies else len(dummies)
            n_labels += bool(dummies) and not frame[list(dummies)].dropna().any(axis=1).all()
            self.steps_[name] = Step(parents, laws, unaffected, clone(template), n_labels, dummies)
        self.variables_ = [
            each for name, step in self.steps_.items() for each in step.dummies or [name]
        ]
        values = self._encode(frame)
        merge = template.takes_weights
        people = self._people(frame, values, groups, weights, clusters, merge)
        amounts = {
            name: values[name] for name, each in self.columns_.items() if each.levels is None
        }
        causes = {name: step.parents for name, step in self.steps_.items()}
        rooms = find_rooms(causes, amounts, people.rows)
        for name, step in self.steps_.items():
            usable = people.rows[~np.isnan(values[name][people.rows])]
            step.laws = self._laws_with_rows(name, step.laws, groups[usable])
            step.room = rooms.get(name)
        for _, step, sample in self._samples(self._models(), values, groups, people):
            step.model = step.model.fit(sample)

    def _laws_with_rows(self, name: Hashable, laws: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Let a group that all but lacks a variable follow the reference group's law."""
        enough = np.bincount(laws[groups], minlength=laws.max() + 1) >= MIN_GROUP_ROWS
        if not enough[0]:
            raise ValueError(
                f"Column {name!r} is missing for (nearly) all of the reference group, so twins can "
                "have no value there. Take it out of the graph."
            )
        return ((enough.cumsum() - 1) * enough)[laws].astype(np.int8)

    def _people(
        self,
        frame: pd.DataFrame,
        values: dict[Hashable, np.ndarray],
        groups: np.ndarray,
        weights: np.ndarray | None,
        clusters: np.ndarray | None,
        merge: bool,
    ) -> FittingRows:
        require_columns(frame, self.columns_)
        columns = [values[name] for name in self.columns_]
        measured = [column.levels is None for column in self.columns_.values()]
        return find_people(columns, measured, groups, weights, clusters, merge)

    def _samples(
        self,
        steps: dict[Hashable, Step],
        values: dict[Hashable, np.ndarray],
        groups: np.ndarray,
        people: FittingRows,
    ) -> Iterator[tuple[Hashable, Step, Sample]]:
        """Yield each step with the rows to fit it on."""
        for name, step in steps.items():
            own = people.take(~np.isnan(values[name])[people.rows])
            if people.merged:
                own = own.once_if_constant(values[name], groups)
            own = own.take(np.argsort(step.laws[groups[own.rows]], kind="stable"))
            rows, laws = own.rows, step.laws[groups[own.rows]].astype(np.intp)
            labels = [self.columns_[each].n_labels for each in step.parents]
            sample = Sample(
                values=values[name][rows],
                parents=step.inputs(values, rows),
                groups=laws,
                n_groups=int(step.laws.max()) + 1,
                n_labels=step.n_labels,
                parent_labels=tuple(labels if step.room is None else [*labels, 0]),
                weights=None if own.weights is None else _as_effective(own.weights, laws),
                clusters=own.clusters,
            )
            if sample.weights is not None and not step.model.takes_weights:
                raise ValueError(f"{type(step.model).__name__} cannot use sample_weight.")
            yield name, step, sample

    def _move(
        self, frame: pd.DataFrame, groups: np.ndarray, streams: RandomStreams
    ) -> dict[Hashable, np.ndarray]:
        people = self._encode(frame)
        factual = {name: streams.repeat(values) for name, values in people.items()}
        given = {name: streams.repeat(values) for name, values in self._given(frame).items()}
        twins, groups = factual | given, streams.repeat(groups)
        kept = streams.correlations(len(frame))
        for name, step, draw in self._present_steps(frame, people, streams):
            twins[name] = factual[name].copy()
            names = [name, f"{name}/new"][: 1 + bool(step.n_labels or kept is not None)]
            draws = np.array([draw(stream) for stream in names])
            for law, rows in step.batches(groups, factual[name]):
                own = factual[name][rows]
                before, after = (step.inputs(each, rows) for each in (factual, twins))
                laws = step.model.law(before, law, own), step.model.law(after, 0)
                model = None if step.n_labels else step.model
                new = carry(model, *laws, own, draws[:, rows], None if kept is None else kept[rows])
                if not step.dummies and (levels := self.columns_[name].levels) is not None:
                    new = new.clip(0, len(levels) - 1)
                if step.room is not None:
                    new = np.fmin(new, after[:, -1])
                # The same law and the same parents give the same value, to the last digit.
                same = ((before == after) | (np.isnan(before) & (law == 0))).all(axis=1)
                twins[name][rows] = np.where(same & step.unaffected[groups[rows]], own, new)
            for code, dummy in enumerate(step.dummies):
                known = ~np.isnan(factual[name] + factual[dummy])
                twins[dummy] = np.where(known, twins[name] == code, factual[dummy])
        return given | {name: twins[name] for name in self.variables_ if name in twins}

    def _given(self, frame: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        """Give the twins' values of a continuous attribute, and warn if some are not credible."""
        if not self.is_continuous:
            return {}
        name, targets = self.groups_.columns[0], self._continuum().targets(frame)
        if self._continuum().unsupported(frame, self.law(name, frame), targets).any():
            message = (
                f"Some twins or their people have a value of {name!r} that nobody like them has, "
                "so the twins are extrapolations. method.outside_support(X) tells which."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=5)
        return {name: targets}

    def needed_columns(self) -> list[Hashable]:
        """List the columns on which other columns' twins depend."""
        read = {name for step in self._models().values() for name in [*step.parents, *step.dummies]}
        return [name for name in self.columns_ if name in read]

    def _present_steps(
        self, frame: pd.DataFrame, values: dict[Hashable, np.ndarray], streams: RandomStreams
    ) -> Iterator[tuple[Hashable, Step, Draw]]:
        """Yield the steps whose columns are there, with draws that do not hang on which are."""
        keys = streams.keys(frame, [values[name] for name in self.needed_columns()])
        for name, step in self.steps_.items():
            if name in values:
                yield name, step, partial(streams.draw, keys + row_keys([values[name]]))

    def _moving(self) -> list[Hashable]:
        """List what the sensitive columns reach without passing through a resolving variable."""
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

    def _encode(self, frame: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        """Turn the columns into numbers. One with no effects, such as an outcome, may be absent."""
        require_columns(frame, self.needed_columns())
        if not any(name in frame for name in self.variables_):
            require_columns(frame, self.variables_)
        present = [column for name, column in self.columns_.items() if name in frame]
        values = {column.name: column.encode(frame[column.name]) for column in present}
        for name, step in self.steps_.items():
            if not step.model.takes_missing:
                require_complete(frame, step.parents)
            if step.dummies:
                table = np.column_stack([values[dummy] for dummy in step.dummies])
                values[name] = dummy_codes(table, step.dummies, step.n_labels)
        return values


def _without_mirrors(graph: CausalGraph, mirrors: Container, sensitive: list) -> CausalGraph:
    """Let the sensitive columns take over the effects of the columns that only repeat them."""
    if not any(name in mirrors for name in graph.nodes):
        return graph
    edges = [
        (cause, child)
        for parent, child in graph.edges
        for cause in (sensitive if parent in mirrors else [parent])
        if child not in mirrors and not (parent in mirrors and child in sensitive)
    ]
    return CausalGraph(edges, [name for name in graph.nodes if name not in mirrors])


def _merged(causes: dict[Hashable, list], sets: list[tuple]) -> dict[Hashable, list]:
    """Make one variable of each set of dummies, with the parents of all, and restore the order."""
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


def _as_effective(weights: np.ndarray, laws: np.ndarray) -> np.ndarray | None:
    """Scale each law's weights to sum to its effective size. Equal weights count as none."""
    scaled = np.empty(len(weights))
    for law in np.unique(laws):
        own = weights[laws == law]
        scaled[laws == law] = own * effective_size(own) / own.sum()
    return None if np.allclose(scaled, 1) else scaled
