"""Fit a twin method again, on resamples or other graphs, to see how much its answer moves."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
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
from fairtwin.analysis.cohort import Cohort
from fairtwin.analysis.placebo import Placebo, by_name, run_placebos
from fairtwin.analysis.resampling import Bootstrap, Resample
from fairtwin.counterfactuals import TwinMethod

#: How the names of the metrics that cannot be negative begin.
NOT_NEGATIVE = "class_balance|mean_absolute|flipped"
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
    method keeps its refits, so a later question costs no more of them. The intervals cover the
    sampling error of the twins and of the people who are scored. They take the graph as given, and
    by default the model.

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
        What ``model`` might have been with other training rows, such as fits to resamples. The
        refits take them in turn, so that the intervals cover the model's own uncertainty.
    by_group : bool
        Whether to give each moved group's metrics too, after those of ``"all"`` of them.
    n_resamples : int
        The number of refits: 10 or more. If they are too few to reach the tail (under 19, at 95%),
        the limits come from their spread and Student's t.
    confidence : float
        The share of samples in which an interval should cover the truth.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1.
    pos_label : label, optional
        The positive outcome, where outcomes are not 0 and 1. A classifier scores that class.
    n_jobs : int, optional
        Processes for joblib. The result does not depend on it.
    progress : bool, optional
        Whether to show a progress bar. By default, long work shows one in a terminal.
    random_state : int, RandomState or None
        Seeds the resamples. Questions with the same seed share their refits.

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
    bootstrap = Bootstrap(method, cohort, n_resamples, confidence, n_jobs, progress, random_state)
    comparison = _Measurer(model, cohort, y, threshold, pos_label, model_draws, by_group)
    estimate, draws = comparison.measure(method), bootstrap.run(comparison.resample)
    placebos = run_placebos(bootstrap.refitter, cohort, _PLACEBOS, comparison.placebo)
    table = pd.DataFrame({"estimate": estimate, "low": np.nan, "high": np.nan})
    table["placebo"] = pd.DataFrame(placebos).mean().to_numpy()
    blocks = [(name, group) for name in comparison.scores for group in comparison.groups.values()]
    parts = []
    for at, (name, group) in zip(np.split(np.arange(len(table)), len(blocks)), blocks, strict=True):
        part = table.iloc[at].droplevel(["model", "group"]).copy()
        means = part.index.isin(_MEANS)
        for rows, values in [(means, comparison.scores[name]), (~means, None)]:
            known = part["estimate"].to_numpy()[rows]
            limits = bootstrap.limits(draws[:, at[rows]], known, values, group)
            part.loc[rows, ["low", "high"]] = limits.T
        parts.append(_within_range(part, bootstrap.n_people(group), confidence))
    table = pd.concat(parts).set_axis(comparison.labels(table.index))
    if not bootstrap.problems:
        warn_if_undefined(table["low"])
    return table


def _within_range(table: pd.DataFrame, n_people: float, confidence: float) -> pd.DataFrame:
    """Correct the limits of the metrics that cannot be negative, and which noise only inflates.

    Each is at least its own lower limit less the placebo's value, and at least the signed metric
    that it contains.
    """
    low, high, noise = table["low"].copy(), table["high"].copy(), table["placebo"].fillna(0)
    drift = abs(noise["demographic_parity"])
    least = max(low["demographic_parity"], -high["demographic_parity"]) - drift
    floors = {"mean_absolute_change": least}
    if "net_flips" in table.index:
        low["net_flips"] -= max(noise["net_flips"], 0)
        high["net_flips"] -= min(noise["net_flips"], 0)
        floors |= {
            "flipped_to_positive": low["net_flips"],
            "flipped_to_negative": -high["net_flips"],
        }
    for name, floor in floors.items():
        low[name] = np.maximum(low[name] - noise[name], floor)
    low[low.index.str.match(NOT_NEGATIVE) & (low < 0)] = 0.0
    if "net_flips" in table.index:
        # No resample shows a flip if the rows have none, yet so few rows cannot rule one out.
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
        comparison = _Measurer(model, Cohort(other, X, sample_weight), y, threshold, pos_label)
        found = comparison.measure(other).drop("net_flips", level="metric", errors="ignore")
        columns[name] = found.set_axis(comparison.labels(found.index))
    table = pd.DataFrame(columns)
    warn_if_undefined(table.sum(axis=1, skipna=False))
    return table


class _Measurer:
    """The people, models and threshold that stay the same from one refit to the next.

    Attributes
    ----------
    scores : dict
        Each model's scores of all the cohort's rows.
    groups : dict
        The number of each group that is reported, under its label. ``None`` pools them.
    """

    def __init__(
        self,
        model: Model | Mapping[Any, Model],
        cohort: Cohort,
        y: Vector | None,
        threshold: float | None,
        pos_label: Label,
        model_draws: Sequence[Model | Mapping[Any, Model]] = (),
        by_group: bool = False,
    ) -> None:
        require_aligned(X=cohort.frame, y=y)
        self._cohort, self._draws = cohort, model_draws
        used = {"model": isinstance(model, Mapping), "group": by_group}
        self._unused = [level for level, wanted in used.items() if not wanted]
        self.groups: dict[Hashable, int | None] = {"all": None}
        for code in np.unique(cohort.groups[cohort.moved]) if by_group else ():
            self.groups[cohort.method.groups_.labels[code]] = code
        self._models, self.scores = {}, {}
        for name, each in by_name(model).items():
            if y is None or is_amount(y, pos_label):
                scorer = Scorer(each, pos_label)
            else:
                scorer, positive = Scorer(each), 1 if pos_label is None else pos_label
                scorer = scorer.for_outcome(y, positive, partial(scorer, cohort.frame))
            self._models[name], self.scores[name] = scorer, scorer(cohort.frame)
        scores = np.concatenate(list(self.scores.values()))
        self._threshold = settle_threshold(threshold, scores, y, pos_label)
        self._truth = as_truth(y, "y", pos_label, self._threshold)

    def labels(self, index: pd.MultiIndex) -> pd.Index:
        """Drop the levels that have only one value."""
        return index.droplevel(self._unused)

    def measure(self, method: TwinMethod) -> pd.Series:
        """Compute the metrics by model and group."""
        rows, twins = self._cohort.moved, method.transform(self._cohort.people)
        pairs = {
            name: (self.scores[name][rows], each(twins)) for name, each in self._models.items()
        }
        found = self._compare(pairs, rows, self._cohort.groups[rows], self._cohort.counts[rows])
        index = pd.MultiIndex.from_tuples(found, names=["model", "group", "metric"])
        self._count = len(found)
        return pd.Series(found.values(), index)

    def resample(self, resample: Resample) -> list[float]:
        """Do the same for one resample."""
        rows, twins, pairs = self._cohort.moved[resample.rows], resample.twins(), {}
        for name, model in self._models.items():
            if self._draws:
                drawn = by_name(self._draws[resample.number % len(self._draws)])[name]
                both = pd.concat([self._cohort.frame.take(rows), twins], ignore_index=True)
                pairs[name] = tuple(np.split(Scorer(drawn, model.pos_label)(both), 2))
            else:
                pairs[name] = self.scores[name][rows], model(twins)
        return [*self._compare(pairs, rows, self._cohort.groups[rows], resample.weights).values()]

    def placebo(self, placebo: Placebo) -> list[float]:
        """Do the same for one placebo, with everyone scored as in the reference group."""
        groups = placebo.method.groups_.encode(placebo.frame)
        if not len(rows := np.flatnonzero(groups)):
            return [np.nan] * self._count
        people = placebo.frame.take(rows)
        own, twins = placebo.method.relabel(people), placebo.method.transform(people)
        pairs = {name: (model(own), model(twins)) for name, model in self._models.items()}
        return [*self._compare(pairs, rows, groups[rows], self._cohort.counts[rows]).values()]

    def _compare(
        self, pairs: Mapping[Any, tuple], rows: np.ndarray, groups: np.ndarray, weights: np.ndarray
    ) -> dict[tuple, float]:
        truth = None if self._truth is None else self._truth[rows]
        metrics: dict[tuple, float] = {}
        for name, (own, twin) in pairs.items():
            for label, code in self.groups.items():
                counted = weights if code is None else weights * (groups == code)
                found = compare_scores(truth, own, twin, self._threshold, counted)
                if self._threshold is not None:
                    found["net_flips"] = found["flipped_to_positive"] - found["flipped_to_negative"]
                metrics |= {(name, label, metric): value for metric, value in found.items()}
        return metrics
