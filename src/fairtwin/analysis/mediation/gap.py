"""Split the gap between groups into direct, indirect and spurious effects: mediation analysis."""

import warnings
from collections.abc import Hashable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_frame, as_list, listing, require_columns, require_count
from fairtwin._core.clusters import cluster_keys, column_or_values
from fairtwin._core.kinds import Kind, learn_columns
from fairtwin._core.models import Scorer, with_permuted
from fairtwin._core.outcomes import as_binary, as_scores, as_weights, is_amount
from fairtwin._core.progress import with_progress
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.types import Estimator, Frame, Label, Model, Names, Reference, Vector
from fairtwin._core.undefined import warn_undefined
from fairtwin.analysis.adequacy import require_confidence
from fairtwin.analysis.cohort import warn_of_omitted
from fairtwin.analysis.mediation.effects import Mediation
from fairtwin.analysis.mediation.nuisance import FEWEST_ROWS, Learners
from fairtwin.analysis.mediation.result import GapDecomposition
from fairtwin.analysis.mediation.roles import PLACES, Blocks, Roles
from fairtwin.analysis.mediation.sample import OUTCOME, RELABELLED, SCORE, CodedRows
from fairtwin.counterfactuals import Naive
from fairtwin.graph import CausalGraph, GraphLike


class OverlapWarning(UserWarning):
    """Much of a group has no counterpart in the reference group, so effects are extrapolated."""


def decompose_gap(
    data: Frame,
    *,
    graph: GraphLike,
    sensitive: Names,
    reference: Reference,
    outcome: Hashable = None,
    model: Model | None = None,
    pos_label: Label = None,
    blocks: Blocks | None = None,
    split_tiers: bool = False,
    sample_weight: Hashable | Vector = None,
    clusters: Hashable | Vector = None,
    kinds: Mapping[Hashable, Kind] | None = None,
    linear: bool = False,
    regressor: "Estimator | None" = None,
    classifier: "Estimator | None" = None,
    n_repeats: int = 1,
    confidence: float = 0.95,
    progress: bool | None = None,
    random_state: Seed = 0,
) -> GapDecomposition:
    r"""Split a gap in an outcome, or in a model's scores, by where it comes from.

    Let :math:`Z` be the confounders, or variables that the group :math:`S` does not cause, and
    :math:`W_1, \dots, W_K` the mediators in causal order. With 1 for the reference group and

    .. math:: t_k = E\big[E(Y \mid S = 1, Z, W_{\le k}) \mid S = 0\big],

    the direct effect is :math:`t_K - E(Y \mid S = 0)`, the indirect effect :math:`t_0 - t_K`, and
    the spurious effect :math:`E(Y \mid S = 1) - t_0`. They sum to the gap exactly. The paths that
    leave the group through :math:`W_k`, wherever they go next, carry :math:`t_{k-1} - t_k`.

    These are causal effects if nothing unrecorded drives two of the group, the mediators and the
    outcome; the result's ``sensitivity`` says how strong such a cause would have to be. "Direct"
    covers every mediator that the table lacks. Each :math:`t_k` is estimated by a doubly robust,
    cross-fitted method with calibrated weights, whose influence function gives the intervals.
    Time is linear in the rows.

    Parameters
    ----------
    data : DataFrame
        People of every group. Values may be missing at random, apart from the group and the
        outcome. If being missing means something, such as "no spouse", fill in a value for that.
    graph : CausalGraph, or anything that it accepts
        The assumed causes. Mediators share a tier if :meth:`~fairtwin.CausalGraph.from_tiers` put
        them in one, or else if they are equally far down the graph.
    sensitive, reference
        The columns that hold the group, and the group with which the others are compared.
    outcome : str, optional
        The column whose gap is split: an amount, or one of two labels.
    model : fitted estimator, pipeline or function, optional
        Split the gap in its scores instead. With ``outcome`` too, the result's ``added_by_model``
        compares the two splits.
    pos_label : label, optional
        The label whose rate or score is split. An outcome in words needs it, and one in numbers is
        otherwise averaged. A classifier scores its second class by default, as in ``classes_``.
    blocks : dict, optional
        Mediators that count as one path, under a name for each set. The rest of a tier is one path.
    split_tiers : bool
        Whether each mediator of a tier is a path of its own. That assumes that they cause each
        other in the order listed, or not at all, and share no unrecorded cause.
    sample_weight : str or array-like, optional
        The rows' sampling weights, or their column.
    clusters : str or array-like, optional
        A label shared by rows that were sampled together, such as one employee's years, or its
        column. Exact copies of a row count as one person anyway, unless chance explains them.
    kinds : dict, optional
        ``"nominal"`` for categories that are coded as numbers.
    linear : bool
        Whether to use plain linear regressions, which gives the Oaxaca-Blinder decomposition.
    regressor, classifier : scikit-learn estimators, optional
        Learners for the outcome's mean and for the group. Copies are fitted to standardised numbers
        and indicators of labels. The default is ridge regression with forward selection.
    n_repeats : int
        How often to repeat the cross-fitting with new folds. Estimates are averaged, and their
        variance is added to the standard errors.
    confidence : float
        The share of samples in which an interval should cover the truth.
    progress : bool, optional
        Whether to show a progress bar. By default, long work shows one in a terminal.
    random_state : int, RandomState or None
        Seeds the folds.

    Warns
    -----
    OverlapWarning
        If over 5% of a group hold a label that the reference group lacks, or lie where it is 20
        times rarer.
    UndefinedMetricWarning
        If the data cannot support an interval, which is then NaN.

    References
    ----------
    Plečko and Bareinboim (2024), *Causal Fairness Analysis*. These are their x-specific effects,
    with signs turned so that they add.

    Examples
    --------
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 20_000)
    >>> gap = decompose_gap(
    ...     people.frame, graph=people.graph, sensitive="s", reference=1, outcome="test"
    ... )
    >>> gap.effects["estimate"].round(1).to_dict()
    {'total': 1.3, 'direct': 0.5, 'indirect': 0.8, 'spurious': 0.0}
    """
    require_confidence(confidence)
    if outcome is None and model is None:
        raise ValueError("Set outcome to the column whose gap is to be split, or pass a model.")
    require_count("n_repeats", n_repeats, 1)
    frame, learners = as_frame(data), Learners(regressor, classifier, linear)
    weights = as_weights(column_or_values(frame, sample_weight, "sample_weight"))
    weights = np.ones(len(frame)) if weights is None else weights
    labels = column_or_values(frame, clusters, "clusters")
    keys = None if labels is None else cluster_keys(labels)[weights > 0]
    frame, weights = frame[weights > 0], weights[weights > 0]
    if callable(reference) or "continuous" in map((kinds or {}).get, as_list(sensitive)):
        raise ValueError(
            f"decompose_gap needs groups. Cut {sensitive!r} into bands with pandas.cut."
        )
    naive = Naive(sensitive=sensitive, reference=reference, outcome=outcome).fit(frame)
    groups, index = naive.groups_.encode(frame), naive.groups_.index
    if (sizes := np.bincount(groups)).min() < FEWEST_ROWS:
        raise ValueError(
            f"The group {index.tolist()[sizes.argmin()]!r} has {sizes.min()} rows, and needs "
            f"{FEWEST_ROWS}. Merge it with another or drop it."
        )
    roles = Roles.read(frame, CausalGraph(graph), naive, blocks or {}, split_tiers)

    if model is None:
        require_columns(frame, [outcome])
        target, targets = OUTCOME, {OUTCOME: _read_outcome(frame[outcome], pos_label)}
        measure = f"mean {outcome}" if pos_label is None else f"rate of {outcome} = {pos_label}"
    else:
        scorer = Scorer(model, pos_label)
        warn_of_omitted(naive, scorer, frame, CausalGraph(graph))
        target, targets = SCORE, _read_scores(scorer, frame, naive, roles.columns)
        measure = f"mean score for the class {scorer.pos_label}" if scorer.classes else "mean score"
        with suppress(KeyError, ValueError):  # Only added_by_model needs it, and will say so.
            targets[OUTCOME] = _read_outcome(frame[outcome], pos_label)
    rows = CodedRows(_read_columns(frame, roles, kinds), targets, groups, weights, keys)
    fit = Mediation(rows, roles, target, learners, n_repeats, as_seed(random_state))
    ends = [roles.confounders, roles.columns]  # Sensitivity needs the variances of these two.
    between = [names for at in PLACES for step in roles.steps(at).values() for names in step]
    distinct = {frozenset(names): names for names in between + ends}
    jobs = [(names, group) for names in distinct.values() for group in range(1, len(index))]
    for names, group in with_progress(jobs, "Adjusting", len(jobs), progress):
        fit.adjusted(names, group, variances=names in ends)
    gap = GapDecomposition(fit, index, measure, confidence)
    fit.release()
    if gap.notes:
        warn_undefined(" ".join(gap.notes))
    if len(poor := gap.overlap[gap.overlap["poor"]]):
        warnings.warn(
            f"Up to {poor['unmatched'].max():.0%} of {listing(poor.index)} have next to no "
            "counterpart in the reference group, or among the complete rows. Their effects are "
            "extrapolated from the others', which the intervals take to be right.",
            OverlapWarning,
            stacklevel=2,
        )
    return gap


def _read_columns(
    frame: pd.DataFrame, roles: Roles, kinds: Mapping[Hashable, Kind] | None
) -> dict[Hashable, tuple[np.ndarray, int]]:
    """Code each column. Binary ones are nominal, as is a set of dummies, under its first name."""
    columns = {}
    for name, column in learn_columns(frame, roles.columns, kinds, allow_missing=True).items():
        values = column.encode(frame[name])
        if not column.n_labels and len(distinct := np.unique(values[~np.isnan(values)])) == 2:
            columns[name] = np.where(np.isnan(values), np.nan, values == distinct[1]), 2
        else:
            columns[name] = values, column.n_labels
    for members in roles.dummies:
        flags = np.array([columns.pop(name)[0] for name in members])
        held = flags == 1
        codes = np.where(held.any(axis=0), held.argmax(axis=0), len(members) + flags.sum(axis=0))
        columns[members[0]] = codes, int(np.nanmax(codes)) + 1
    return columns


def _read_outcome(values: pd.Series, pos_label: Label) -> np.ndarray:
    if pos_label is None and (values.infer_objects().dtype.kind in "iuf" or is_amount(values)):
        return as_scores(values, "outcome")
    return 1.0 * as_binary(values, "outcome", pos_label)


def _read_scores(
    scorer: Scorer, frame: pd.DataFrame, naive: Naive, names: list[Hashable]
) -> dict[str, np.ndarray]:
    """Return the scores and, if the model reads only the graph, those with the group changed.

    It reads only the graph if permuting all other columns leaves its scores as they were.
    """
    others = frame.columns.difference([*names, *naive.groups_.columns, *naive.mirrors_], False)
    scores = scorer(frame)
    if np.allclose(scorer(with_permuted(frame, others)), scores, rtol=1e-9, atol=0):
        return {SCORE: scores, RELABELLED: scorer(naive.relabel(frame))}
    return {SCORE: scores}
