"""One immutable description of a table, checked before any long work. Every stage reads it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing
from fairtwin._core.dummies import find_mirrors
from fairtwin._core.groups import Groups
from fairtwin._core.model_inputs import find_columns
from fairtwin._core.models import Scorer
from fairtwin._core.types import Frame, Label, Reference
from fairtwin.auditing.columns import Columns, find_label
from fairtwin.auditing.features import choose_features
from fairtwin.auditing.question import Question
from fairtwin.files import Table, read_graph
from fairtwin.graph import CausalGraph, GraphLike

#: The most groups that an audit takes.
MAX_GROUPS = 20


@dataclass(frozen=True, eq=False)
class Description:
    """Complete, typed rows, and the part that each column plays.

    Attributes
    ----------
    file : Path or None
        Where the table came from.
    labels : pandas.Series
        What the user calls each row that was read: its label in a frame, or its number in a file.
    frame : pandas.DataFrame
        The rows that are used, in the columns that are used.
    inputs : pandas.DataFrame
        The same rows in the columns that a model reads, in its order.
    originals : pandas.DataFrame
        The same again, with the names and labels that the user's own program would see.
    groups : pandas.Series
        Each row's group, as a category whose first label is the reference group.
    features : list
        The columns that describe a person, apart from their group.
    kinds : dict
        The kinds that the user declared.
    notes : tuple of str
        What was left out or tidied.
    """

    file: Path | None
    labels: pd.Series
    frame: pd.DataFrame
    inputs: pd.DataFrame
    originals: pd.DataFrame
    groups: pd.Series
    sensitive: list[Hashable]
    reference: list[Label]
    outcome: Hashable
    scores: Hashable
    features: list[Hashable]
    graph: CausalGraph | None
    resolving: list[Hashable]
    kinds: Mapping[Hashable, Any]
    notes: tuple[str, ...]

    @property
    def described(self) -> list[Hashable]:
        """The features, and any further variables of the graph."""
        nodes = self.graph.nodes if self.graph else []
        special = [*self.sensitive, self.outcome]
        return [name for name in dict.fromkeys([*self.features, *nodes]) if name not in special]

    def rows(self, index: pd.Index) -> pd.Index:
        """Translate the frame's labels into what the user calls those rows."""
        return self.labels.index[pd.Index(self.labels.to_numpy()).get_indexer(index)]


def describe(data: Frame | Table, question: Question, model: Scorer | None = None) -> Description:
    """Choose, read and check the columns that ``question`` and ``model`` need."""
    columns = Columns(data)
    if not len(columns.index):
        raise ValueError("The table has no rows.")
    reads = _model_columns(model, columns, question) if model else []
    sensitive = [columns.name(name) for name in as_list(question.sensitive)]
    outcome, scores = (
        None if name is None else columns.name(name) for name in (question.outcome, question.scores)
    )
    graph = _match_graph(question.graph, columns, sensitive)
    columns.declare(question.kinds or {})
    if outcome in sensitive:
        raise ValueError(f"{outcome!r} cannot be both the outcome and sensitive.")
    if scores is not None and scores == outcome:
        raise ValueError(f"{outcome!r} cannot be both the outcome and the scores.")
    if outcome in reads or outcome in map(columns.name, as_list(question.features)):
        raise ValueError(f"{outcome!r} is the outcome, so the model may not read it as a feature.")

    special = [name for name in [*sensitive, outcome, scores] if name is not None]
    nodes = [node for node in (graph.nodes if graph else []) if node not in special]
    features, notes = choose_features(columns, question, special, nodes, reads)
    used = list(dict.fromkeys([*sensitive, *features, *nodes, *reads, *special]))
    labelled = [*sensitive, outcome]
    frame = pd.DataFrame({name: columns.read(name, as_labels=name in labelled) for name in used})
    kept = np.flatnonzero(columns.complete(used, question.drop_missing))
    frame = _as_pandas_would(frame.take(kept) if len(kept) < len(frame) else frame, columns)
    reference, groups = _find_groups(frame, sensitive, question.reference)

    def with_others(names: list[Hashable]) -> pd.DataFrame:
        others = {name: columns.read_anyhow(name).take(kept) for name in names if name not in frame}
        return frame.join(_as_pandas_would(pd.DataFrame(others, frame.index), columns))

    wide = with_others(columns.with_few_values(3 * MAX_GROUPS))
    wide = wide.drop(columns=[name for name in special if name not in sensitive])
    codes = groups.cat.codes.to_numpy()
    if mirrors := list(find_mirrors(wide, dict(zip(sensitive, reference, strict=True)), codes)):
        frame, features = with_others(mirrors), [name for name in features if name not in mirrors]
        notes.append(f"The group is held again in {listing(mirrors)}, which changes with it.")
    if model and not reads:  # A function may read any column but the outcome.
        reads = [name for name in map(columns.name, columns.names) if name != outcome]
    inputs = with_others(reads)[reads]
    originals = {columns.header(name): columns.original(name).take(kept) for name in reads}
    if graph and not graph.descendants(*sensitive):
        notes.append(
            f"No arrow leaves {listing(sensitive)}, so twins differ in nothing else. Check that "
            "each arrow runs from the cause (parent) to the effect (child)."
        )
    return Description(
        file=columns.table.path if columns.table else None,
        labels=pd.Series(columns.index, columns.rows),
        frame=frame,
        inputs=inputs,
        originals=pd.DataFrame(originals, frame.index),
        groups=groups,
        sensitive=sensitive,
        reference=reference,
        outcome=outcome,
        scores=scores,
        features=features,
        graph=graph,
        resolving=[columns.name(name) for name in as_list(question.resolving)],
        kinds=columns.kinds,
        notes=(*notes, *columns.notes),
    )


def _model_columns(model: Scorer, columns: Columns, question: Question) -> list[Hashable]:
    """List the columns that a model was fitted on, in its order. A function names none."""
    if model.names is not None:
        headers = columns.table.pandas_names if columns.table else []
        found = find_columns(model.names, [*columns.names, *headers])
        return [columns.name(name) for name in found]
    if model.width not in (None, len(as_list(question.features))):
        raise ValueError(
            f"The model was fitted on {model.width} columns without names. List them in "
            "`features`, in the same order."
        )
    return [columns.name(name) for name in as_list(question.features) if model.width]


def _match_graph(
    graph: GraphLike, columns: Columns, sensitive: list[Hashable]
) -> CausalGraph | None:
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
    return graph


def _as_pandas_would(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Give a file's whole numbers and truth values the types that ``pandas.read_csv`` would."""
    plain = {"Int64": ("int64", "float64"), "boolean": ("bool", "object")}
    dtypes = {
        name: plain[values.dtype.name][values.hasnans]
        for name, values in frame.items()
        if columns.table and values.dtype.name in plain
    }
    return frame.astype(dtypes)


def _find_groups(
    frame: pd.DataFrame, sensitive: list[Hashable], reference: Reference
) -> tuple[list[Label], pd.Series]:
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
