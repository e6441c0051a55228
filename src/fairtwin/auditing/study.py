"""The people and the question, checked once, before any long work."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing
from fairtwin._core.groups import Groups
from fairtwin.auditing.columns import Columns, find_label, why_no_feature
from fairtwin.files import read_graph
from fairtwin.graph import CausalGraph

#: The most groups and features that an audit takes.
MAX_GROUPS = 20
MAX_FEATURES = 100


@dataclass(frozen=True, eq=False)
class Study:
    """Complete, typed rows, and the part that each column plays.

    Attributes
    ----------
    columns : Columns
        The data as it came.
    kept : ndarray
        The positions of the rows that are used.
    frame : pandas.DataFrame
        Those rows, in the columns that are used.
    groups : pandas.Series
        Each row's group, as a category whose first label is the reference group.
    features : list
        The columns that describe a person, apart from their group.
    notes : list of str
        What was left out or tidied.
    """

    columns: Columns
    kept: np.ndarray
    frame: pd.DataFrame
    groups: pd.Series
    sensitive: list[Hashable]
    reference: list[Any]
    outcome: Hashable
    features: list[Hashable]
    graph: CausalGraph | None
    resolving: list[Hashable]
    notes: list[str]

    @property
    def described(self) -> list[Hashable]:
        """The features, and any further variables of the graph."""
        nodes = self.graph.nodes if self.graph else []
        special = [*self.sensitive, self.outcome]
        return [name for name in dict.fromkeys([*self.features, *nodes]) if name not in special]

    def rows(self, index: pd.Index) -> pd.Index:
        """Translate the frame's labels into what the user calls those rows."""
        return self.columns.rows[self.columns.index.get_indexer(index)]


def prepare(
    data: Any,
    *,
    sensitive: Any,
    reference: Any,
    outcome: Hashable = None,
    graph: Any = None,
    features: Sequence[Hashable] | None = None,
    ignore: Sequence[Hashable] = (),
    resolving: Sequence[Hashable] = (),
    kinds: Mapping[Hashable, Any] | None = None,
    drop_missing: bool = False,
    model_reads: Sequence[Hashable] | None = None,
    also: Sequence[Hashable] = (),
) -> Study:
    """Choose, read and check the columns. The arguments are those of :func:`fairtwin.audit`.

    ``model_reads`` names the columns that a model was fitted on. ``also`` names further columns
    to read, such as the outcome or the scores, which are never features.
    """
    columns = Columns(data)
    if not len(columns.index):
        raise ValueError("The table has no rows.")
    # The model's spelling of a name comes first, since it is the one that cannot bend.
    reads = [columns.name(name) for name in as_list(model_reads)]
    sensitive = [columns.name(name) for name in as_list(sensitive)]
    outcome = None if outcome is None else columns.name(outcome)
    also = [columns.name(name) for name in also]
    graph = _match_graph(graph, columns, sensitive)
    ignored = [columns.name(name) for name in as_list(ignore)]
    columns.declare(kinds or {})
    if outcome in sensitive:
        raise ValueError(f"{outcome!r} cannot be both the outcome and sensitive.")
    if also.count(outcome) > 1:
        raise ValueError(f"{outcome!r} cannot be both the outcome and the scores.")
    if outcome in reads or outcome in map(columns.name, as_list(features)):
        raise ValueError(f"{outcome!r} is the outcome, so the model may not read it as a feature.")

    special = [*sensitive, outcome, *also]
    nodes = [node for node in (graph.nodes if graph else []) if node not in special]
    if clash := [name for name in ignored if name in nodes]:
        raise ValueError(f"{listing(clash)} cannot be both ignored and in the graph.")
    chosen = [columns.name(name) for name in as_list(features)]
    for name in dict.fromkeys([*nodes, *chosen]):
        if name not in special and (why := why_no_feature(columns.read(name), chosen=True)):
            place = "the graph" if name in nodes else "`features`"
            raise ValueError(f"Column {name!r} {why}. Take it out of {place}, or recode it.")
    if features is None:
        found = reads or nodes or map(columns.name, dict.fromkeys(columns.names))
        chosen = [name for name in found if name not in [*special, *ignored]]
        chosen = [name for name in chosen if name in nodes or _usable(name, columns, bool(reads))]
    features = [name for name in dict.fromkeys(chosen) if name not in [*special, *ignored]]
    if (count := len({*features, *nodes})) > MAX_FEATURES:
        raise ValueError(
            f"There are {count:,} features; the limit is {MAX_FEATURES}. Name fewer in `features`."
        )

    used = list(dict.fromkeys([*sensitive, *features, *nodes, *reads, *also]))
    labelled = [*sensitive, outcome]
    frame = pd.DataFrame({name: columns.read(name, as_labels=name in labelled) for name in used})
    kept = np.flatnonzero(columns.complete(used, drop_missing))
    frame = frame.take(kept) if len(kept) < len(frame) else frame
    frame = frame.astype(_plain_types(frame) if columns.table else {})
    reference, groups = _find_groups(frame, sensitive, reference)
    return Study(
        columns=columns,
        kept=kept,
        frame=frame,
        groups=groups,
        sensitive=sensitive,
        reference=reference,
        outcome=outcome,
        features=features,
        graph=graph,
        resolving=[columns.name(name) for name in as_list(resolving)],
        notes=columns.notes,
    )


def _match_graph(graph: Any, columns: Columns, sensitive: list[Hashable]) -> CausalGraph | None:
    """Read the graph, and spell its variables as the columns are spelt."""
    if graph is None:
        return None
    graph = read_graph(graph) if isinstance(graph, str | PathLike) else CausalGraph(graph)
    try:
        names = {node: columns.name(node) for node in graph.nodes}
    except ValueError as error:
        raise ValueError(f"The graph does not fit the data. {error}") from None
    graph = CausalGraph([(names[a], names[b]) for a, b in graph.edges], nodes=names.values())
    for name in sensitive:
        if name not in graph:
            raise ValueError(
                f"The graph does not mention {name!r}. Add an arrow from it to each column that "
                "it affects."
            )
    if not graph.descendants(*sensitive):
        columns.notes.append(
            f"No arrow leaves {listing(sensitive)}, so twins differ in nothing else. Check that "
            "each arrow runs from the cause (parent) to the effect (child)."
        )
    return graph


def _usable(name: Hashable, columns: Columns, model_reads_it: bool) -> bool:
    """Tell whether a column that the user did not choose can be a feature, and note why not."""
    why = why_no_feature(columns.read(name), chosen=False)
    if why:
        fate = "is the same for a person and their twin" if model_reads_it else "was left out"
        columns.notes.append(f"Column {name!r} {fate}, because it {why}.")
    return why is None


def _plain_types(frame: pd.DataFrame) -> dict[Hashable, str]:
    """With no gaps left, give a file's columns the types that ``pandas.read_csv`` would."""
    plain = {"Int64": "int64", "boolean": "bool"}
    return {name: plain[dtype.name] for name, dtype in frame.dtypes.items() if dtype.name in plain}


def _find_groups(
    frame: pd.DataFrame, sensitive: list[Hashable], reference: Any
) -> tuple[list[Any], pd.Series]:
    if isinstance(reference, Mapping):
        reference = [reference[name] for name in sensitive if name in reference]
    if not sensitive or len(as_list(reference)) != len(sensitive):
        raise ValueError(
            f"`reference` needs one value for each sensitive column ({listing(sensitive)}), "
            f"but is {reference!r}."
        )
    for name in sensitive:
        _require_few_groups(frame[name].nunique(), [name])
    reference = [
        find_label(value, frame[name], "The reference group")
        for name, value in zip(sensitive, as_list(reference), strict=True)
    ]
    groups, numbers = Groups.with_reference(frame, sensitive, reference)
    _require_few_groups(len(groups.labels), sensitive)
    names = [
        " / ".join(
            value if isinstance(value, str) else f"{name} = {value}"
            for name, value in zip(sensitive, as_list(label), strict=True)
        )
        for label in groups.labels
    ]
    labels = pd.Categorical.from_codes(numbers, names)
    return reference, pd.Series(labels, index=frame.index, name="group")


def _require_few_groups(count: int, sensitive: list[Hashable]) -> None:
    if count > MAX_GROUPS:
        raise ValueError(
            f"There are {count:,} groups in {listing(sensitive)}; the limit is {MAX_GROUPS}. "
            "Merge them into fewer, such as age bands, or choose another sensitive column."
        )
