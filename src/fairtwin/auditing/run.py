"""The audit itself."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from datetime import date
from importlib.metadata import version
from os import PathLike
from typing import Any

from fairtwin._core.checks import as_list, require_choice
from fairtwin._core.outliers import OutlierWarning
from fairtwin._core.types import Frame, Label, Model, Names, Reference
from fairtwin.analysis import OverlapWarning
from fairtwin.auditing.adapter import as_scorer, unscorable_columns
from fairtwin.auditing.description import Description, Question
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.results import Audit
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.twins import choose_methods
from fairtwin.files import Table, read_table
from fairtwin.graph import GraphLike
from fairtwin.metrics import UndefinedMetricWarning


def audit(
    data: Frame | Table | str | PathLike[str],
    *,
    sensitive: Names,
    reference: Reference,
    outcome: Hashable = None,
    pos_label: Label = None,
    model: Model | None = None,
    scores: Hashable = None,
    threshold: float | None = None,
    graph: "GraphLike | str | PathLike[str] | None" = None,
    methods: Sequence[str] | None = None,
    features: Sequence[Hashable] | None = None,
    ignore: Sequence[Hashable] = (),
    resolving: Sequence[Hashable] = (),
    kinds: Mapping[Hashable, Any] | None = None,
    bands: Mapping[Hashable, float | Sequence[float]] | None = None,
    sample_weight: Hashable = None,
    exposure: Hashable = None,
    predicts: str | None = None,
    clusters: Hashable = None,
    by: Hashable = None,
    welcome: bool | None = None,
    drop_missing: bool = False,
    n_resamples: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
    title: str | None = None,
) -> Audit:
    """Find who is worse off under a model, past decisions or a payroll, and through what.

    It audits the ``model``, or else the column ``scores``, or else the recorded ``outcome``.

    Parameters
    ----------
    data : DataFrame, path or Table
        One row for each person: a pandas or polars frame, the path of a file, or what
        :func:`fairtwin.files.read_table` returns.
    sensitive : str or list of str
        The column that holds the group, or several whose combinations are the groups.
    reference : value or tuple
        The group with which the others are compared: one value for each sensitive column.
    outcome : str, optional
        The column of what really happened: one of two labels, or an amount such as pay or a count.
        Beside a model or scores it may be left out, or be missing for some people.
    pos_label : value, optional
        The label of a positive decision, or of the outcome that a high score predicts. It is needed
        unless that is 1 or ``True``.
    model : estimator, pipeline or function, optional
        The fitted model. A function gets every column but the outcome, in the kind of frame that
        was passed, and returns a score for each row.
    scores : str, optional
        A column of scores or decisions already made. It gives no twins.
    threshold : float, optional
        The score above which a decision is positive. By default a classifier's decisions are its
        own, and other scores between 0 and 1 are cut at 0.5. Amounts are compared as they are.
    graph : CausalGraph, list of arrows or path, optional
        What causes what, most easily from :meth:`CausalGraph.from_tiers`. It splits the gap into
        direct, indirect and spurious parts, and gives causal twins.
    methods : list of str, optional
        Any of ``"naive"``, ``"optimal_transport"``, ``"fairadapt"`` and
        ``"sequential_transport"``. Naive twins are always built, and with a graph the default adds
        sequential transport. Of several, the findings use the one that is listed last here.
    features : list of str, optional
        The columns that describe a person. By default, those that the model was fitted on, or else
        those of the graph, or else for a function all but identifiers and dates. With neither a
        model nor a graph, the audit says how much of the gap these columns explain.
    ignore : list of str
        Columns that are not features.
    resolving : list of str
        Columns whose dependence on the group is accepted, so that twins keep them.
    kinds : dict, optional
        ``"continuous"``, ``"ordinal"`` or ``"nominal"`` by column, or its labels from lowest to
        highest.
    bands : dict, optional
        Where to cut a numeric sensitive column into groups. ``{"age": 40}`` gives ``"under 40"``
        and ``"40 and over"``. A twin keeps the person's quantile within the band.
    sample_weight : str, optional
        A column of sampling weights.
    exposure : str, optional
        In place of weights, a column of the time at risk over which the outcome was counted.
        Figures are then rates for each unit of it.
    predicts : {"rates", "totals"}, optional
        Whether the model or the scores give a rate for each unit of ``exposure``, or a row's total.
        By default that is inferred, and it is an error if the data do not settle it.
    clusters : str, optional
        A column that the rows of one person or household share. By default, any identifier whose
        values repeat, each within one group.
    by : str, optional
        A column, such as the job, within each of whose labels the groups are compared again.
    welcome : bool, optional
        Whether people want a positive decision, or a higher amount. It settles who is worse off,
        and which decisions the impact ratio counts. By default the report supposes so, and says so.
    drop_missing : bool
        Whether to leave out rows that lack the group, the figure under audit, the weight or the
        cluster, or that the model cannot score. Otherwise they are an error.
    n_resamples : int
        The bootstrap refits that give the twins' figures intervals and a placebo: 10 or more, or 0
        for none. The gap and its parts have intervals without them.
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
    ... )
    >>> result.decomposition.loc[("model", "Black")].round(1).to_dict()
    {'direct': 0.0, 'UGPA': 0.0, 'LSAT': 0.2}
    """
    if model is not None and scores is not None:
        raise ValueError("Set `model` or `scores`, not both. Only a model can score twins.")
    if model is None and scores is None and outcome is None:
        raise ValueError("There is nothing to audit. Set `model`, `scores` or `outcome`.")
    if model is None and methods:
        raise ValueError("`methods` builds twins, and only a `model` can score them.")
    require_choice("welcome", welcome, [None, True, False])
    require_choice("predicts", predicts, [None, "rates", "totals"])
    if predicts and exposure is None:
        raise ValueError("`predicts` describes predictions of a count. Set `exposure` too.")
    chosen = choose_methods(methods, has_graph=graph is not None)
    if features is None and graph is None and model is None:
        features = []
    arguments = locals()  # Each field of a question is the argument of that name.
    question = Question(**{field.name: arguments[field.name] for field in fields(Question)})
    if isinstance(data, str | PathLike):
        data = read_table(data, expect=[*as_list(sensitive), *as_list(outcome)])
    scorer = None if model is None else as_scorer(model, data, question)
    study = Description(data, question, scorer, needs_outcome=model is None and scores is None)
    if scorer and (unscorable := unscorable_columns(scorer, study)):
        study = Description(data, question, scorer, unscorable)
    refits = {"n_resamples": n_resamples, "n_jobs": n_jobs, "random_state": random_state}
    with warnings.catch_warnings():
        for said_in_the_report in (UndefinedMetricWarning, OutlierWarning, OverlapWarning):
            warnings.simplefilter("ignore", said_in_the_report)
        scoring = Scoring(study, scorer, threshold)
        found = Evidence(study, scoring, chosen, welcome, refits, progress)
    settings = found.settings() | {
        "model": None if model is None else getattr(model, "__name__", type(model).__name__),
        "n_resamples": n_resamples if found.twins else 0,
        "random_state": random_state,
        "version": version("fairtwin"),
        "date": date.today().isoformat(),
    }
    title = title or "Fairness audit" + (f" of {settings['file']}" if settings["file"] else "")
    return Audit(title, settings, list(found.notes()), found)
