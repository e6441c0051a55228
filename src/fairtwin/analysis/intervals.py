"""The counterfactual metrics under refits: to bootstrap resamples, or with other graphs."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairtwin._core.checks import require_aligned
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_truth, is_amount, settle_threshold
from fairtwin._core.seeds import Seed
from fairtwin._core.twin_metrics import compare_scores, warn_if_undefined
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.cohort import Cohort, warn_of_omitted
from fairtwin.analysis.flips import by_name
from fairtwin.analysis.resampling import Bootstrap, Refit, Refitter
from fairtwin.counterfactuals import TwinMethod

#: The metrics, for each model's name and group's number. The group ``None`` pools them all.
Results = dict[tuple[Any, int | None], dict[str, float]]

#: How the names of the metrics that cannot be negative begin.
_NOT_NEGATIVE = "class_balance|mean_absolute|flipped"
_MEANS = ["demographic_parity", "mean_absolute_change"]
_PLACEBOS = 3


def counterfactual_intervals(
    method: TwinMethod,
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector | None = None,
    *,
    sample_weight: Vector | None = None,
    clusters: Hashable | Vector = None,
    model_draws: Sequence[Model | Mapping[Any, Model]] = (),
    by_group: bool = False,
    n_resamples: int = 200,
    confidence: float = 0.95,
    threshold: float | None = None,
    pos_label: Label = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Put bootstrap intervals on the counterfactual metrics, refitting the twins each time.

    The rows that the method was fitted on are resampled within their groups, in whole clusters. The
    method caches its refits, so later analyses can reuse them. The intervals cover the sampling
    error of the twins and of the people who are scored. They take the graph as given, and by
    default the model too.

    Errors in the twins flip decisions even between equal groups. So the lower limits of the flips
    and of the mean absolute change allow for a placebo: the same analysis with the groups permuted.

    Parameters
    ----------
    method : twin method
        If it is not fitted, a copy is fitted to ``X``.
    model : fitted estimator, pipeline or function, or a dict of them
        Several models share the refits.
    X, y : DataFrame and array-like
        The people to score, and their outcomes: binary, amounts or none. See
        :func:`~fairtwin.metrics.counterfactual_metrics` for what each gives.
    sample_weight, clusters : array-like, optional
        The weights and clusters of the rows of ``X``. Rows that ``fit`` saw keep those that they
        had there, and new rows take their clusters from the same column.
    model_draws : list, optional
        Other versions of ``model``, such as its fits to bootstrap resamples. The refits take them
        in turn, so that the intervals cover the model's own uncertainty.
    by_group : bool
        Whether to give each moved group's metrics too, after those of ``"all"`` of them.
    n_resamples : int
        The number of refits: 10 or more. If they are too few to reach the tail (under 19, at 95%),
        the limits come from their spread and Student's t.
    confidence : float
        The share of samples in which an interval should cover the truth.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1. It must
        be given if the model's own ``predict`` cuts elsewhere.
    pos_label : label, optional
        The positive outcome, where outcomes are not 0 and 1. A classifier scores that class.
    n_jobs : int, optional
        Processes for joblib. The result does not depend on it.
    progress : bool, optional
        Whether to show a progress bar. By default, long work shows one in a terminal.
    random_state : int, RandomState or None
        Seeds the resamples. Analyses with the same seed share their refits.

    Returns
    -------
    pandas.DataFrame
        ``estimate``, ``low``, ``high`` and ``placebo`` for each metric, or each model and metric.
        ``net_flips`` is the share flipped to positive less that flipped to negative. An interval is
        NaN, with a warning, if the data cannot support it, or if its metric is undefined in more
        resamples than one tail would hold.
    """
    method.require_groups("counterfactual_intervals")
    if not hasattr(method, "training_"):
        method = clone(method).fit(X, None, sample_weight, clusters)
    cohort = Cohort(method, X, sample_weight, clusters)
    refitter = Refitter(method, random_state, n_jobs, progress)
    bootstrap = Bootstrap(refitter, n_resamples, confidence, cohort)
    metrics = _CohortMetrics(cohort, model, y, threshold, pos_label, by_group)
    estimates, draws = metrics.estimate(), bootstrap.run(partial(metrics.resample, model_draws))
    placebos, tables = refitter.placebos(cohort, _PLACEBOS, metrics.placebo), {}
    for case, estimate in estimates.items():
        name, group = case
        table = pd.DataFrame({"estimate": estimate, "low": np.nan, "high": np.nan})
        table["placebo"] = pd.DataFrame([each.get(case, {}) for each in placebos]).mean()
        refits, means = pd.DataFrame([each[case] for each in draws]), table.index.isin(_MEANS)
        for rows, values in [(means, metrics.scores[name]), (~means, None)]:
            drawn, known = refits.to_numpy()[:, rows], table["estimate"].to_numpy()[rows]
            table.loc[rows, ["low", "high"]] = bootstrap.limits(drawn, known, values, group).T
        tables[case] = _corrected(table, bootstrap.n_people(group), confidence)
    table = metrics.stack(tables)
    if not bootstrap.problems:
        warn_if_undefined(table["low"])
    return table


def _corrected(table: pd.DataFrame, n_people: float, confidence: float) -> pd.DataFrame:
    """Correct the limits of the unsigned metrics, which estimation error can only inflate.

    Each lower limit is reduced by the placebo's value, but not below the limit of the signed metric
    that bounds it: the mean change, or the net flips.
    """
    low, high, noise = table["low"].copy(), table["high"].copy(), table["placebo"].fillna(0)
    drift = abs(noise["demographic_parity"])
    least = max(low["demographic_parity"], -high["demographic_parity"]) - drift
    floors, has_flips = {"mean_absolute_change": least}, "net_flips" in table.index
    if has_flips:
        low["net_flips"] -= max(noise["net_flips"], 0)
        high["net_flips"] -= min(noise["net_flips"], 0)
        floors.update(flipped_to_positive=low["net_flips"], flipped_to_negative=-high["net_flips"])
    for name, floor in floors.items():
        low[name] = np.maximum(low[name] - noise[name], floor)
    low[low.index.str.match(_NOT_NEGATIVE) & (low < 0)] = 0.0
    if has_flips:
        # If nobody flips, no resample does. Use the Clopper-Pearson limit for a count of zero.
        unseen = 1 - ((1 - confidence) / 2) ** (1 / n_people)
        flips = low.index.str.startswith("flipped")
        low[flips], high[flips] = low[flips].clip(0, 1 - unseen), high[flips].clip(unseen, 1)
        if low["net_flips"] == high["net_flips"] == 0:
            low["net_flips"], high["net_flips"] = -unseen, unseen
        low["net_flips"] = np.clip(low["net_flips"], -1, 1 - unseen)
        high["net_flips"] = np.clip(high["net_flips"], unseen - 1, 1)
    return table.assign(low=low, high=high)


def compare_graphs(
    method: TwinMethod,
    graphs: Mapping[Hashable, Any],
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector | None = None,
    *,
    sample_weight: Vector | None = None,
    threshold: float | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Compute the counterfactual metrics under each of several causal graphs.

    ``method`` is a causal method whose other settings, and fitted rows, are kept. ``graphs`` maps
    names to graphs. The other parameters are those of :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        One row for each metric, and one column for each graph.
    """
    if "graph" not in method.get_params():
        raise ValueError(f"{type(method).__name__} uses no graph. Pass a causal method.")
    rows, weights, clusters = X, sample_weight, None
    if training := getattr(method, "training_", None):
        rows, weights, clusters = training.frame, training.weights, training.clusters
    columns = {}
    for name, graph in graphs.items():
        other = method.unfitted().set_params(graph=graph).fit(rows, None, weights, clusters)
        metrics = _CohortMetrics(Cohort(other, X, sample_weight), model, y, threshold, pos_label)
        found = metrics.estimate().items()
        kept = {case: pd.Series(each).drop("net_flips", errors="ignore") for case, each in found}
        columns[name] = metrics.stack(kept)
    table = pd.DataFrame(columns)
    warn_if_undefined(table.sum(axis=1, skipna=False))
    return table


class _CohortMetrics:
    """Compute a cohort's metrics, with the same models and threshold for every refit.

    Attributes
    ----------
    scores : dict
        Each model's scores of all the cohort's rows.
    """

    def __init__(
        self,
        cohort: Cohort,
        model: Model | Mapping[Any, Model],
        y: Vector | None,
        threshold: float | None,
        pos_label: Label,
        by_group: bool = False,
    ) -> None:
        require_aligned(X=cohort.frame, y=y)
        used = {"model": isinstance(model, Mapping), "group": by_group}
        self._cohort, self._unused = cohort, [level for level in used if not used[level]]
        self._labels: dict[int | None, Hashable] = {None: "all"}
        for code in np.unique(cohort.groups[cohort.moved]) if by_group else ():
            self._labels[code] = cohort.method.groups_.labels[code]
        self._models, self.scores = {}, {}
        for name, each in by_name(model).items():
            if y is None or is_amount(y, pos_label):
                scorer = Scorer(each, pos_label)
            else:
                scorer, positive = Scorer(each), 1 if pos_label is None else pos_label
                scorer = scorer.for_outcome(y, positive, partial(scorer, cohort.frame))
            warn_of_omitted(cohort.method, scorer, cohort.frame)
            self._models[name], self.scores[name] = scorer, scorer(cohort.frame)
        scores = np.concatenate(list(self.scores.values()))
        self._threshold = settle_threshold(threshold, scores, y, pos_label)
        if threshold is None and self._threshold is not None:
            for name, scorer in self._models.items():
                scorer.require_default_threshold(cohort.frame, self.scores[name])
        self._truth = as_truth(y, "y", pos_label, self._threshold)

    def estimate(self) -> Results:
        """Compute the metrics with the cohort's own method."""
        cohort, rows = self._cohort, self._cohort.moved
        pairs = self._score_pairs(rows, cohort.method.transform(cohort.people))
        return self._compare(pairs, rows, cohort.groups[rows], cohort.counts[rows])

    def resample(
        self, model_draws: Sequence[Any], refit: Refit, drawn: np.ndarray, weights: np.ndarray
    ) -> Results:
        """Compute them for one bootstrap replicate."""
        rows, twins = self._cohort.moved[drawn], refit.twins(self._cohort, drawn)
        if model_draws:
            models, pairs = by_name(model_draws[refit.number % len(model_draws)]), {}
            both = pd.concat([self._cohort.frame.take(rows), twins], ignore_index=True)
            for name, model in self._models.items():
                pairs[name] = np.split(Scorer(models[name], model.pos_label)(both), 2)
        else:
            pairs = self._score_pairs(rows, twins)
        return self._compare(pairs, rows, self._cohort.groups[rows], weights)

    def placebo(self, method: TwinMethod, frame: pd.DataFrame, _: pd.DataFrame) -> Results:
        """Compute them for one placebo, with everyone scored as in the reference group."""
        groups = method.groups_.encode(frame)
        if not len(rows := np.flatnonzero(groups)):
            return {}
        own, twins = method.relabel(frame.take(rows)), method.transform(frame.take(rows))
        pairs = {name: [model(own), model(twins)] for name, model in self._models.items()}
        return self._compare(pairs, rows, groups[rows], self._cohort.counts[rows])

    def stack(self, tables: Mapping[tuple, Any]) -> Any:
        """Join the cases' tables, with index levels for the model and the group where needed."""
        cases = ((name, self._labels[code], table) for (name, code), table in tables.items())
        keys = [(name, group, metric) for name, group, table in cases for metric in table.index]
        index = pd.MultiIndex.from_tuples(keys, names=["model", "group", "metric"])
        return pd.concat(tables.values()).set_axis(index.droplevel(self._unused))

    def _score_pairs(self, rows: np.ndarray, twins: pd.DataFrame) -> dict[Any, list]:
        return {name: [self.scores[name][rows], each(twins)] for name, each in self._models.items()}

    def _compare(
        self, pairs: Mapping[Any, list], rows: np.ndarray, groups: np.ndarray, weights: np.ndarray
    ) -> Results:
        truth, results = None if self._truth is None else self._truth[rows], {}
        for (name, (own, twin)), code in product(pairs.items(), self._labels):
            counted = weights if code is None else weights * (groups == code)
            results[name, code] = found = compare_scores(truth, own, twin, self._threshold, counted)
            if self._threshold is not None:
                found["net_flips"] = found["flipped_to_positive"] - found["flipped_to_negative"]
        return results
