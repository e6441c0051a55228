"""The audit itself."""

import hashlib
import warnings
from collections.abc import Hashable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from typing import Any

import narwhals as nw
import pandas as pd

from fairtwin._core.checks import as_list, to_backend
from fairtwin._core.models import Scorer
from fairtwin._core.strays import StrayValueWarning
from fairtwin._core.types import Frame, Label, Model, Names, Reference
from fairtwin.auditing.cautions import cautions, undefined_rates
from fairtwin.auditing.description import Description, describe
from fairtwin.auditing.group_stage import compare_groups
from fairtwin.auditing.methods import choose_methods
from fairtwin.auditing.progress import Progress
from fairtwin.auditing.question import Question
from fairtwin.auditing.renderings import Audit
from fairtwin.auditing.results import Parts
from fairtwin.auditing.scoring import Scoring, score_rows
from fairtwin.auditing.twin_stage import Effort, compare_twins
from fairtwin.files import Table, read_table
from fairtwin.graph import GraphLike
from fairtwin.metrics import UndefinedMetricWarning


def audit(
    data: Frame | Table | str | PathLike[str],
    *,
    sensitive: Names,
    reference: Reference,
    outcome: Hashable,
    positive: Label = None,
    model: Model | None = None,
    scores: Hashable = None,
    threshold: float | None = None,
    graph: "GraphLike | str | PathLike[str] | None" = None,
    methods: Sequence[str] | None = None,
    features: Sequence[Hashable] | None = None,
    ignore: Sequence[Hashable] = (),
    resolving: Sequence[Hashable] = (),
    kinds: Mapping[Hashable, Any] | None = None,
    drop_missing: bool = False,
    n_resamples: int = 100,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
    title: str | None = None,
) -> Audit:
    """Compare how a model treats groups of people, and how it treats each person and their twin.

    Parameters
    ----------
    data : DataFrame, path or Table
        One row for each person: a pandas or polars frame, the path of a CSV, TSV, Excel or
        Parquet file, or what :func:`fairtwin.files.read_table` returns.
    sensitive : str or list of str
        The column that holds the group, or several whose combinations are the groups.
    reference : value or tuple
        The group with which the others are compared: one value for each sensitive column.
    outcome : str
        The column of what really happened. It must have two values.
    positive : value, optional
        The outcome that a high score predicts. It is needed unless that is 1 or ``True``.
    model : estimator, pipeline or function, optional
        The fitted model. A function gets every column but the outcome, in the kind of frame that
        was passed, and returns a score for each row. With neither this nor ``scores``, logistic
        regressions with and without the group are fitted on 70% of the rows and judged on the rest.
    scores : str, optional
        A column of scores or decisions already made. It gives the group metrics, but no twins.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1.
    graph : CausalGraph, list of arrows or path, optional
        What causes what. Without it, twins come from the methods that need none.
    methods : list of str, optional
        Any of ``"naive"``, ``"optimal_transport"``, ``"fairadapt"`` and
        ``"sequential_transport"``. By default, the first with the last if there is a graph, and
        with the second if not. The findings rest on the chosen method that is latest in this list.
    features : list of str, optional
        The columns that describe a person. By default, those that the model was fitted on, or
        else those of the graph, or else all but identifiers and dates.
    ignore : list of str
        Columns that are not features.
    resolving : list of str
        Columns whose dependence on the group is accepted, so that twins keep them.
    kinds : dict, optional
        ``"continuous"``, ``"ordinal"`` or ``"nominal"`` by column, or its labels from lowest to
        highest.
    drop_missing : bool
        Whether to leave out rows that lack a value in a column used. The report then says so.
    n_resamples : int
        The number of refits behind the twins' intervals: 10 or more, or 0 for no intervals.
    n_jobs : int, optional
        Processes for those refits. The result does not depend on it.
    progress : bool
        Whether to show progress on a terminal or in a notebook.
    random_state : int
        The seed of every random choice.
    title : str, optional
        The report's heading.

    Returns
    -------
    Audit
        The findings and the tables behind them. It displays in a notebook, and writes HTML or JSON.

    Examples
    --------
    >>> from fairtwin.datasets import load_law
    >>> law = load_law()
    >>> result = audit(
    ...     law.frame,
    ...     sensitive="race",
    ...     reference="White",
    ...     outcome="above_median",
    ...     graph=law.graph,
    ...     model=lambda rows: rows["LSAT"] / 48,
    ...     threshold=0.75,
    ...     n_resamples=0,
    ... )
    >>> result.decomposition.loc[("model", "Black")].round(1).to_dict()
    {'direct': 0.0, 'UGPA': 0.0, 'LSAT': 0.2}
    """
    if model is not None and scores is not None:
        raise ValueError("Set `model` or `scores`, not both. Only a model can score twins.")
    if scores is not None and (methods or pd.api.types.is_list_like(scores)):
        raise ValueError("`scores` is the name of a column, and gives no twins for `methods`.")
    chosen = choose_methods(methods, has_graph=graph is not None)
    question = Question(
        sensitive=sensitive,
        reference=reference,
        outcome=outcome,
        scores=scores,
        graph=graph if scores is None else None,
        features=features if scores is None else [],
        ignore=ignore,
        resolving=resolving,
        kinds=kinds,
        drop_missing=drop_missing,
    )
    if isinstance(data, str | PathLike):
        data = read_table(data, expect=[*as_list(sensitive), outcome])
    scorer = None if model is None else _scorer(model, data)
    with Progress(progress) as shown, warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)  # Given once, below.
        warnings.simplefilter("ignore", StrayValueWarning)  # Among the notes.
        effort = Effort(n_resamples, n_jobs, random_state, shown)
        study = describe(data, question, scorer)
        if methods is None and graph is None and not study.features:
            chosen = ["naive"]
        shown.step(f"Scoring {len(study.frame):,} rows")
        scoring = score_rows(study, scorer, positive, threshold, random_state)
        groups, group_notes = compare_groups(study, scoring, random_state)
        twins, twin_notes = compare_twins(study, scoring, chosen, effort)
    notes = [*study.notes, *group_notes, *twin_notes, *cautions(study, scoring, twins)]
    if undefined := undefined_rates(groups):
        notes.append(undefined)
        warnings.warn(undefined, UndefinedMetricWarning, stacklevel=2)
    settings = _settings(study, scoring, model) | {
        "methods": list(twins.twins) if twins else [],
        "drop_missing": drop_missing,
        "n_resamples": n_resamples if twins else 0,
        "random_state": random_state,
        "version": version("fairtwin"),
    }
    title = title or "Fairness audit" + (f" of {study.file.name}" if study.file else "")
    return Audit(title, settings, notes, Parts(study, scoring, groups, twins))


def _scorer(model: Model, data: Any) -> Scorer:
    """Adapt the model. A function gets the kind of table that the user passed."""
    try:
        scorer = Scorer(model)
    except TypeError as error:
        raise ValueError(f"{error} For a column of scores, set `scores`.") from None
    if scorer.width or isinstance(data, Table | pd.DataFrame):
        return scorer
    backend, ask = (
        nw.get_native_namespace(data).__name__,
        getattr(model, scorer.method or "__call__"),
    )
    return Scorer(lambda rows: ask(to_backend(rows, backend)))


def _settings(study: Description, scoring: Scoring, model: Model | None) -> dict[str, Any]:
    if study.file:
        with study.file.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256")
    else:
        checksum = hashlib.sha256(repr(list(study.frame.columns)).encode())
        checksum.update(pd.util.hash_pandas_object(study.frame, index=False).to_numpy().tobytes())
    return {
        "file": study.file.name if study.file else None,
        "sha256": checksum.hexdigest(),
        "rows_read": len(study.labels),
        "rows_used": len(study.frame),
        "rows_judged": int(scoring.test.sum()),
        "sensitive": study.sensitive,
        "reference": study.reference,
        "outcome": study.outcome,
        "positive": scoring.positive,
        "model": None if model is None else getattr(model, "__name__", type(model).__name__),
        "scores": study.scores,
        "threshold": scoring.threshold,
        "features": study.features,
        "graph": study.graph.edges if study.graph else None,
        "resolving": study.resolving,
        "kinds": {str(name): kind for name, kind in study.kinds.items()},
    }
