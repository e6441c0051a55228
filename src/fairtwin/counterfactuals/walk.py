"""The walk over a causal graph that serves both sequential transport and fairadapt."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import as_frame, as_list, require_choice, require_columns, suggest
from fairtwin._core.draws import row_keys, uniform
from fairtwin._core.kinds import Kind, learn_columns
from fairtwin.conditionals import Additive, Conditional, Distribution, Forest, Linear, Sample
from fairtwin.conditionals.base import pick
from fairtwin.counterfactuals.base import TwinMethod
from fairtwin.graph import CausalGraph

CONDITIONALS = {"additive": Additive, "forest": Forest, "linear": Linear}

#: The most groups, and the fewest rows in one, for which laws are fitted.
MAX_GROUPS, MIN_GROUP_ROWS = 50, 2

_ROWS_AT_ONCE = 16_384


@dataclass
class Step:
    """One variable on the walk.

    Attributes
    ----------
    parents : list
        Its parents, apart from the sensitive columns.
    laws : ndarray
        For each group, which of the model's laws it follows. Groups that agree on the variable's
        sensitive parents share one. The reference group's is 0.
    model : Conditional
        The fitted model.
    """

    parents: list[Hashable]
    laws: np.ndarray
    model: Conditional


class GraphWalk(TwinMethod):
    """Move each descendant of the sensitive attribute in causal order, keeping its rank.

    Attributes
    ----------
    graph_ : CausalGraph
        The graph.
    steps_ : dict
        A :class:`Step` for each variable that moves.
    """

    graph: Any
    resolving: Any
    kinds: Mapping[Hashable, Kind] | None
    conditional: str | Conditional
    random_state: int

    def ranks(self, X: Any) -> pd.DataFrame:
        """Return the rank that each moved person keeps, for each variable that has an order.

        A rank is the share of people with the same group and parents who have a lower value.
        Among equal values it is drawn, and it is the same draw that ``transform`` uses.
        """
        frame = as_frame(X)
        frame = frame[self.moves(frame).to_numpy()]
        groups, values = self.groups_.encode(frame), self._encode(frame)
        keys = row_keys([frame.index, *values.values()])
        ordered = [name for name in self.steps_ if self.columns_[name].kind != "nominal"]
        ranks = {name: np.empty(len(frame)) for name in ordered}
        for name in ordered:
            step = self.steps_[name]
            for law, rows in _batches(step.laws[groups]):
                own = values[name][rows]
                factual = step.model.law(_stack(values, step.parents, rows), law, own)
                ranks[name][rows] = self._rank(factual, own, keys[rows], name)
        return pd.DataFrame(ranks, index=frame.index)

    def law(self, variable: Hashable, X: Any) -> Distribution:
        """Return the fitted law of ``variable`` given each row's parents, for rows of one group.

        The law has ``cdf(values)`` and ``quantile(ranks)``, which take one number for each row. For
        a nominal variable it has ``probabilities``, in the order of ``columns_[variable].levels``.
        """
        check_is_fitted(self, "n_features_in_")
        require_choice("variable", variable, self.steps_)
        frame, step = as_frame(X), self.steps_[variable]
        laws = np.unique(step.laws[self.groups_.encode(frame)])
        if len(laws) != 1:
            raise ValueError("law() takes one or more rows, all from the same group.")
        values = self._encode(frame, step.parents)
        return step.model.law(_stack(values, step.parents, np.arange(len(frame))), laws[0])

    def _fit(self, frame: pd.DataFrame, groups: np.ndarray) -> None:
        self.graph_ = CausalGraph(self.graph)
        sensitive = self.groups_.columns
        self._check_groups(groups)
        require_columns(frame, [name for name in as_list(self.outcome) if name not in self.graph_])
        self.variables_ = self._moving()
        causes = {name: self.graph_.parents(name) for name in self.variables_}
        read = {*causes, *(parent for parents in causes.values() for parent in parents)}
        names = [name for name in self.graph_.nodes if name in read and name not in sensitive]
        for name in names:
            if name not in frame:
                raise ValueError(
                    f"The graph has {name!r}, but the table has no such column. "
                    f"{suggest(name, frame.columns)} If it is the outcome, pass outcome={name!r}."
                )
        self.columns_ = learn_columns(frame, names, self.kinds)
        values = self._encode(frame)
        # A canonical order makes the fit the same however the rows were shuffled or labelled.
        keys = row_keys([groups, *values.values()])
        shuffled = np.argsort(keys)
        template = self._template()
        self.steps_ = {}
        for name, parents in causes.items():
            at = [position for position, column in enumerate(sensitive) if column in parents]
            seen = [tuple(as_list(label)[i] for i in at) for label in self.groups_.labels]
            laws = np.array([list(dict.fromkeys(seen)).index(key) for key in seen], dtype=np.int8)
            parents = [parent for parent in parents if parent not in sensitive]
            rows = shuffled[np.argsort(laws[groups[shuffled]], kind="stable")]
            sample = Sample(
                values=values[name][rows],
                parents=_stack(values, parents, rows),
                groups=laws[groups[rows]].astype(np.intp),
                n_groups=int(laws.max()) + 1,
                n_labels=self._n_labels(name),
                parent_labels=tuple(map(self._n_labels, parents)),
            )
            self.steps_[name] = Step(parents, laws, clone(template).fit(sample))

    def _move(self, frame: pd.DataFrame, groups: np.ndarray) -> dict[Hashable, Any]:
        factual = self._encode(frame)
        keys = row_keys([frame.index, *factual.values()])
        twins = dict(factual)
        for name, step in self.steps_.items():
            twins[name] = factual[name].copy()
            for law, rows in _batches(step.laws[groups]):
                own = factual[name][rows]
                before, after = (_stack(each, step.parents, rows) for each in (factual, twins))
                source, target = step.model.law(before, law, own), step.model.law(after, 0)
                if self.columns_[name].kind == "nominal":
                    new = self._couple(source, target, own, keys[rows], name)
                else:
                    new = target.quantile(self._rank(source, own, keys[rows], name))
                # The same law and the same parents give the same value, to the last digit.
                twins[name][rows] = (
                    new if law else np.where((before == after).all(axis=1), own, new)
                )
        return {name: self.columns_[name].decode(twins[name]) for name in self.steps_}

    def _rank(
        self, law: Distribution, own: np.ndarray, keys: np.ndarray, name: Hashable
    ) -> np.ndarray:
        below, upto = law.interval(own)
        return below + (upto - below) * uniform(keys, self.random_state, name)

    def _couple(
        self,
        source: Distribution,
        target: Distribution,
        own: np.ndarray,
        keys: np.ndarray,
        name: Hashable,
    ) -> np.ndarray:
        """Change as few labels as will turn the source's chances into the target's."""
        label, before, after = own.astype(int), source.probabilities, target.probabilities
        stays = uniform(keys, self.random_state, name) * pick(before, label) < pick(after, label)
        surplus = np.maximum(after - before, 0).cumsum(axis=1)
        draw = uniform(keys, self.random_state, f"{name}/new") * surplus[:, -1]
        other = (surplus[:, :-1] < draw[:, None]).sum(axis=1)
        return np.where(stays | (surplus[:, -1] == 0), label, other)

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

    def _check_groups(self, groups: np.ndarray) -> None:
        sizes = np.bincount(groups)
        if len(sizes) > MAX_GROUPS:
            raise ValueError(
                f"{self.sensitive!r} has {len(sizes):,} groups; the limit is {MAX_GROUPS}. "
                "Merge the small ones."
            )
        if sizes.min() < MIN_GROUP_ROWS:
            raise ValueError(
                f"The group {self.groups_.labels[sizes.argmin()]!r} of {self.sensitive!r} has only "
                f"{sizes.min()} row, which gives no rank. Merge it with another or drop it."
            )

    def _template(self) -> Conditional:
        if isinstance(self.conditional, Conditional):
            return self.conditional
        require_choice("conditional", self.conditional, CONDITIONALS)
        model = CONDITIONALS[self.conditional]()
        seeded = "random_state" in model.get_params()
        return model.set_params(random_state=self.random_state) if seeded else model

    def _n_labels(self, name: Hashable) -> int:
        column = self.columns_[name]
        return len(column.levels) if column.levels is not None and column.kind == "nominal" else 0

    def _encode(self, frame: pd.DataFrame, names: Any = None) -> dict[Hashable, np.ndarray]:
        names = self.columns_ if names is None else names
        require_columns(frame, names)
        return {name: self.columns_[name].encode(frame[name]) for name in names}


def _stack(
    values: dict[Hashable, np.ndarray], names: list[Hashable], rows: np.ndarray
) -> np.ndarray:
    table = np.empty((len(names), len(rows)))
    for column, name in zip(table, names, strict=True):
        values[name].take(rows, out=column)
    return table.T


def _batches(laws: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the rows that follow each law, a bounded number at a time."""
    for law in np.flatnonzero(np.bincount(laws)):
        rows = np.flatnonzero(laws == law)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield int(law), rows[start : start + _ROWS_AT_ONCE]
