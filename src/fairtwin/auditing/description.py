"""What a user asks of a table, and the checked description of it that every stage reads."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing
from fairtwin._core.dummies import find_mirrors
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import is_amount
from fairtwin._core.types import Frame, Label, Names, Reference
from fairtwin.auditing import groups, rows
from fairtwin.auditing.columns import Columns, name_suggests, repeats_outcome, why_no_feature
from fairtwin.files import Table, read_graph
from fairtwin.graph import CausalGraph, GraphLike

MAX_FEATURES = 100
#: A figure for fewer people than this would say too much about each of them.
MIN_SHOWN = 5
#: The column in which a row, and any twin or copy of it, carries its label in the user's table.
ROW = "label of the row"

_NUMBER = r"\W*\d[\d\W]*"


@dataclass(frozen=True, kw_only=True)
class Question:
    """Which column is which, as the user spelt it. The fields are :func:`fairtwin.audit`'s."""

    sensitive: Names
    reference: Reference
    outcome: Hashable = None
    scores: Hashable = None
    graph: "GraphLike | str | PathLike[str] | None" = None
    features: Sequence[Hashable] | None = None
    ignore: Sequence[Hashable] = ()
    resolving: Sequence[Hashable] = ()
    kinds: Mapping[Hashable, str | Sequence[Label]] | None = None
    bands: Mapping[Hashable, float | Sequence[float]] | None = None
    sample_weight: Hashable = None
    exposure: Hashable = None
    predicts: str | None = None
    clusters: Hashable = None
    by: Hashable = None
    pos_label: Label = None
    drop_missing: bool = False


class Description:
    """The rows that an audit uses, and the part that each column plays.

    Making one chooses, reads and checks the columns that ``question`` and ``model`` need, before
    any long work. ``unscorable`` are those in which the model cannot take a missing value.

    Attributes
    ----------
    columns : Columns
        The whole table.
    positions : ndarray
        Where the rows that are used stand in it.
    labels : pandas.Index
        What the user calls each of those: its label in a frame, or its number in a file.
    frame : pandas.DataFrame
        The rows that are used, in the columns that are used. Their order comes from their values,
        so no result depends on the table's own.
    inputs : pandas.DataFrame
        The same rows in the columns that a model reads, in its order.
    groups : pandas.Series
        Each row's group, as a category whose first label is the reference group.
    sensitive, resolving : list
        Those columns of the question, as ``frame`` spells them.
    outcome, scores, weights, clusters, by : hashable
        Likewise, or ``None``. ``weights`` is the column of sampling weights or of the exposure.
    people : pandas.Series
        Each row's cluster, or its own number if there are no clusters.
    features : list
        The columns that describe a person, apart from their group.
    mirrors : list
        The columns that only repeat the group.
    is_amount : bool
        Whether the outcome is an amount.
    bands : tuple of Bands
        The sensitive columns that ``frame`` holds as bands.
    left_out : dict
        For each group, the rows that were left out and the rows that it had, if any were.
    notes : list of str
        What was left out or tidied.
    """

    def __init__(
        self,
        data: Frame | Table,
        question: Question,
        model: Scorer | None = None,
        unscorable: Sequence[Hashable] = (),
        *,
        needs_outcome: bool = False,
    ) -> None:
        self.question, self.columns = question, Columns(data)
        self.notes: list[str] = []
        if not len(self.columns.rows):
            raise ValueError("The table has no rows.")
        self._fitted_on = self._model_columns(model) if model else []
        self._find_roles()
        self.graph = None if question.graph is None else self._match_graph(question.graph)
        self._nodes = [n for n in self.graph.nodes if n not in self._special] if self.graph else []
        self.columns.declare(question.kinds or {})
        for name in (self.clusters, self.by):
            if name not in [None, *self._fitted_on]:
                self.columns.read(name, as_labels=True)
        self.features = self._choose_features()
        self.is_amount = self._outcome_is_amount()
        notes_on_rows = self._take_rows(unscorable, needs_outcome)
        inputs = self._fitted_on
        if model and not inputs:  # A function may read any column but the outcome.
            inputs = [n for n in self.columns.find(self.columns.names) if n != self.outcome]
        self.inputs = self.columns.take(inputs, self.positions)
        self._find_groups()
        self._find_people()
        self.resolving = self.columns.find(question.resolving)
        self.notes += [*self.columns.notes, *notes_on_rows]

    @property
    def described(self) -> list[Hashable]:
        """The features, and any further variables of the graph."""
        nodes = self.graph.nodes if self.graph else []
        special = [*self.sensitive, self.outcome, self.scores, *(b.place for b in self.bands)]
        return [name for name in dict.fromkeys([*self.features, *nodes]) if name not in special]

    @property
    def kinds(self) -> dict[Hashable, Any]:
        """The declared kinds of those columns. Otherwise a code, such as a job's, is nominal."""
        named = self.described
        codes = [name for name in named if name_suggests(name, "code")]
        declared = {name: kind for name, kind in self.columns.kinds.items() if name in named}
        return dict.fromkeys(codes, "nominal") | declared

    @property
    def reference_group(self) -> str:
        """The name of the reference group."""
        return self.groups.cat.categories[0]

    @property
    def group_names(self) -> list[str]:
        """The groups, and then any whose rows were all left out."""
        return list(dict.fromkeys([*self.groups.cat.categories, *self.left_out]))

    def labels_of(self, group: str) -> list[Label]:
        """Give a group's value in each sensitive column."""
        first = self.groups.eq(group).idxmax()
        return [self.frame.at[first, name] for name in self.sensitive]

    def count_people(self, *within: pd.Series) -> pd.Series:
        """Count each group's clusters, or else its rows, within the labels of any columns."""
        return self.people.groupby([*within, self.groups], observed=True).nunique()

    def weights_of(self, rows: pd.Index) -> np.ndarray | None:
        """Give the weights of some rows, if there are weights."""
        return None if self.weights is None else self.frame[self.weights].to_numpy(float)[rows]

    def design(self, rows: pd.Index) -> dict[str, Any]:
        """Give the sampling design of some rows, as ``sample_weight`` and ``clusters``."""
        clusters = None if self.clusters is None else self.people.to_numpy()[rows]
        return {"sample_weight": self.weights_of(rows), "clusters": clusters}

    def as_in_table(self, rows: Any) -> Any:
        """Put some rows, or a column of them, in the order and under the labels of the user's."""
        return rows.set_axis(self.labels[rows.index]).iloc[self.positions[rows.index].argsort()]

    def restored(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give people or twins the numbers that their bands stand for, and only real columns."""
        rows = rows.drop(columns=ROW, errors="ignore")
        return reduce(lambda frame, bands: bands.restore(frame), self.bands, rows)

    def _model_columns(self, model: Scorer) -> list[Hashable]:
        """List the columns that a model was fitted on, in its order. A function names none."""
        if model.names is None and model.width not in (None, len(as_list(self.question.features))):
            raise ValueError(
                f"The model was fitted on {model.width} columns without names. List them in "
                "`features`, in the same order."
            )
        headers = self.columns.table.pandas_names if self.columns.table else []
        return self.columns.find(model.columns([*self.columns.names, *headers]))

    def _find_roles(self) -> None:
        """Find the columns that the question names, and check that none has two roles."""
        question, columns = self.question, self.columns
        if question.sample_weight is not None and question.exposure is not None:
            raise ValueError(
                "Set `sample_weight` or `exposure`, not both: the exposure is the weight."
            )
        self.sensitive, found = _given(*columns.find(question.sensitive)), {}
        weights = "sample_weight" if question.exposure is None else "exposure"
        for role in ["outcome", "scores", weights, "clusters", "by"]:
            if pd.api.types.is_list_like(name := getattr(question, role)):
                raise ValueError(f"`{role}` is the name of a column. Add its values to the table.")
            found[role] = None if name is None else columns.name(name)
        roles = [*found.items(), *(("sensitive", name) for name in self.sensitive)]
        for (role, name), (other_role, other) in combinations(roles, 2):
            if name is not None and name == other and (role, other_role) != ("clusters", "by"):
                raise ValueError(f"{name!r} cannot be both `{role}` and `{other_role}`.")
        self.outcome, self.scores, self.weights, self.clusters, self.by = found.values()
        if self.outcome in [*self._fitted_on, *columns.find(question.features)]:
            raise ValueError(
                f"{self.outcome!r} is the outcome, so the model may not read it as a feature."
            )
        self._special = _given(*self.sensitive, self.outcome, self.scores, self.weights)
        self._edges = {columns.name(name): each for name, each in (question.bands or {}).items()}
        if others := [name for name in self._edges if name not in self.sensitive]:
            raise ValueError(
                f"`bands` cuts a sensitive column into groups, and {others[0]!r} is none."
            )

    def _match_graph(self, graph: GraphLike) -> CausalGraph:
        """Read the graph, and spell its variables as the columns are spelt."""
        graph = read_graph(graph) if isinstance(graph, str | PathLike) else CausalGraph(graph)
        try:
            names = {node: self.columns.name(node) for node in graph.nodes}
        except ValueError as error:
            raise ValueError(f"The graph does not fit the data. {error}") from None
        tiers = [[names[node] for node in tier] for tier in graph.tiers]
        graph = CausalGraph([(names[a], names[b]) for a, b in graph.edges], names.values(), tiers)
        for name in self.sensitive:
            if name not in graph:
                raise ValueError(
                    f"The graph does not mention {name!r}. Add an arrow from it to each column "
                    "that it affects, or put it in a tier."
                )
        return graph.around(self.sensitive)

    def _choose_features(self) -> list[Hashable]:
        """Check the features that the user named, or else pick them, noting any passed over."""
        columns, nodes, fitted_on = self.columns, self._nodes, self._fitted_on
        ignored, chosen = columns.find(self.question.ignore), columns.find(self.question.features)
        if clash := [name for name in ignored if name in nodes]:
            raise ValueError(f"{listing(clash)} cannot be both ignored and in the graph.")
        special = self._special + ([] if self.clusters in fitted_on + nodes else [self.clusters])
        for name in [*nodes, *chosen]:
            if name not in special and (why := why_no_feature(columns.read(name), chosen=True)):
                place = "the graph" if name in nodes else "`features`"
                raise ValueError(f"Column {name!r} {why}. Take it out of {place}, or recode it.")
        if by_default := self.question.features is None:
            chosen = fitted_on or nodes or columns.find(columns.names)
        chosen = [name for name in dict.fromkeys(chosen) if name not in special + ignored]
        for name in [name for name in chosen if by_default and name not in nodes]:
            why = why_no_feature(columns.read(name), chosen=False)
            may_leak = not why and not fitted_on and self.outcome is not None
            if may_leak and repeats_outcome(*map(columns.read_leniently, (name, self.outcome))):
                why = f"repeats the outcome {self.outcome!r}"
            if why:
                fate = "is the same for a person and their twin" if fitted_on else "was left out"
                self.notes.append(f"Column {name!r} {fate}, because it {why}.")
                chosen.remove(name)
        if (count := len({*chosen, *nodes})) > MAX_FEATURES:
            raise ValueError(
                f"There are {count:,} features; the limit is {MAX_FEATURES}. Name fewer in "
                "`features`."
            )
        return chosen

    def _outcome_is_amount(self) -> bool:
        question, columns, outcome = self.question, self.columns, self.outcome
        if outcome is None or (question.pos_label is not None and question.scores is None):
            return False
        if (kind := columns.kinds.get(outcome)) or question.exposure is not None:
            return columns.read(outcome).nunique() > 2 if kind == "ordinal" else kind != "nominal"
        # A word among many numbers is a slip in an amount, which reading it as one will name.
        values = pd.Series(columns.read_leniently(outcome).dropna().unique())
        if values.dtype.kind in "iuf" or values.astype(str).str.fullmatch(_NUMBER).mean() > 0.5:
            return len(values) > 2 and is_amount(columns.read(outcome).dropna())
        return False

    def _take_rows(self, unscorable: Sequence[Hashable], needs_outcome: bool) -> list[str]:
        """Read and check the columns in use, and keep the usable rows. Return notes on the rest."""
        columns, special = self.columns, self._special
        used = _given(*self.sensitive, *self.features, *self._nodes, *self._fitted_on, *special)
        as_labels = [name for name in self.sensitive if name not in self._edges]
        as_labels += [] if self.is_amount else [self.outcome]
        as_labels += [name for name in (self.clusters, self.by) if name not in self._fitted_on]
        names = _given(*used, self.clusters, self.by)
        table = pd.DataFrame({n: columns.read(n, as_labels=n in as_labels) for n in names})
        numbers = [name for name in [*special, *self._nodes] if name not in as_labels]
        columns.require_no_missing_codes(table[numbers])
        rows.require_valid(table, columns, self.weights)
        for name in self.sensitive:
            if name not in columns.kinds:
                groups.require_no_totals(table[name])
        outcome = self.outcome if needs_outcome else None
        needed = _given(*self.sensitive, outcome, self.scores, self.weights, self.clusters)
        drop_missing = self.question.drop_missing
        lost, notes = rows.unusable_rows(columns, needed, unscorable, self.weights, drop_missing)
        self.left_out: dict[str, dict[str, int]] = {}
        if lost.any():
            self.left_out = groups.count_left_out(table[self.sensitive], self._edges, lost)
            shares = (f"{n['left_out'] / n['of']:.1%} of {g!r}" for g, n in self.left_out.items())
            notes[-1] += f" In all, that is {', '.join(shares)}."
        kept = np.flatnonzero(~lost)
        tie_breakers = (each.take(kept) for each in columns.others(used))
        self.positions = kept[rows.order_rows(table[used].take(kept), special, tie_breakers)]
        self.labels, self.frame = columns.rows[self.positions], columns.take(names, self.positions)
        is_rating = self.is_amount and columns.kinds.get(self.outcome) == "ordinal"
        if is_rating and (rating := self.frame[self.outcome]).dtype == "category":
            self.frame[self.outcome] = rating.cat.codes.where(rating.notna()) + 1
        return notes

    def _find_groups(self) -> None:
        """Cut numbers into bands, name the groups, and find the columns that repeat them."""
        sensitive = self.sensitive
        self.bands = tuple(groups.Bands.learn(self.frame[n], e) for n, e in self._edges.items())
        for bands in self.bands:
            self.frame = bands.split(self.frame)
            if self.graph:  # The place within a band affects whatever the number does.
                arrows = [(bands.place, b) for a, b in self.graph.edges if a == bands.name]
                self.graph = self.graph.edit(add=arrows)
        self.reference, self.groups = groups.find_groups(
            self.frame[sensitive], self.question.reference, self.bands
        )
        few = self.columns.with_few_values(3 * groups.MAX_GROUPS)
        more = self.columns.take([name for name in few if name not in self.frame], self.positions)
        wide = self.frame.join(more).drop(columns=_given(self.outcome, self.scores, self.weights))
        reference = dict(zip(sensitive, self.reference, strict=True))
        self.mirrors = list(find_mirrors(wide, reference, self.groups.cat.codes.to_numpy(int)))
        if self.mirrors:
            self.frame = self.frame.join(more.filter(self.mirrors))
            self.features = [name for name in self.features if name not in self.mirrors]
            self.notes.append(
                f"The group is held again in {listing(self.mirrors)}, which changes with it."
            )
        if self.graph and not self.graph.descendants(*sensitive):
            self.notes.append(
                f"No arrow leaves {listing(sensitive)}, so the group is taken to affect nothing. "
                "Check that each arrow runs from the cause (parent) to the effect (child)."
            )

    def _find_people(self) -> None:
        """Take the user's clusters, or else those of an identifier that repeats."""
        if self.clusters is not None:
            self.people = self.frame[self.clusters]
            return
        unused = self.columns.unparsed(
            _given(*self._special, *self._nodes, *self._fitted_on, self.by)
        )
        candidates = (each.take(self.positions).set_axis(self.frame.index) for each in unused)
        found = rows.find_identifier(candidates, self.groups.cat.codes.to_numpy(int))
        self.people = self.frame.index.to_series() if found is None else found
        if found is not None:
            self.clusters = found.name
            self.notes.append(
                f"Values of {found.name!r} repeat, so rows that share one count as one person. "
                "Set `clusters` to choose another column."
            )


def _given(*names: Hashable) -> list[Hashable]:
    """List the names that are not ``None``, once each."""
    return [name for name in dict.fromkeys(names) if name is not None]
