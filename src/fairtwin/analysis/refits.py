"""Fit a twin method again, on resamples or other graphs, to see how much its answer moves."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairtwin._core.checks import require_aligned
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_truth, effective_size, is_amount, settle_threshold
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.resampling import Bootstrap, Cohort, Resample, as_samples, moved_rows
from fairtwin.counterfactuals import TwinMethod
from fairtwin.metrics import compare_scores, warn_if_undefined

#: How the names of the metrics that cannot be negative begin.
NOT_NEGATIVE = "class_balance|mean_absolute|flipped"


def counterfactual_intervals(
    method: TwinMethod,
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector | None = None,
    *,
    fit_on: Frame | None = None,
    sample_weight: Vector | None = None,
    fit_weight: Vector | None = None,
    model_draws: Sequence[Model | Mapping[Any, Model]] = (),
    by_group: bool = False,
    n_resamples: int = 200,
    confidence: float = 0.95,
    threshold: float | None = None,
    pos_label: Label = None,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
) -> pd.DataFrame:
    """Put bootstrap intervals on the counterfactual metrics, refitting the twins each time.

    People are resampled within their groups. The intervals cover the sampling error of the twins
    and of the people who are scored. They take the graph as given, and by default the model.

    Parameters
    ----------
    method : twin method
        Fitted or not; copies of it are fitted.
    model : fitted estimator, pipeline or function, or a dict of them
        Several models share the refits.
    X, y : DataFrame and array-like
        The people to score, and their outcomes: binary, amounts or none. See
        :func:`~fairtwin.metrics.counterfactual_metrics` for what each gives.
    fit_on : DataFrame, optional
        Other people on whom to fit the twins, such as the training rows. By default, ``X``.
    sample_weight, fit_weight : array-like, optional
        The weights of the rows of ``X``, and of ``fit_on``.
    model_draws : list, optional
        What ``model`` might have been with other training rows, such as fits to resamples. The
        refits take them in turn, so that the intervals cover the model's own uncertainty.
    by_group : bool
        Whether to give each moved group's metrics too, after those of ``"all"`` of them.
    n_resamples : int
        The number of refits: 10 or more. If they are too few to reach the tails (under 39, at 95%),
        the limits come from their spread and Student's t.
    confidence : float
        The share of samples in which an interval should cover the truth.
    threshold : float, optional
        The score above which a decision is positive: 0.5 by default, except for amounts.
    pos_label : label, optional
        The positive outcome, where outcomes are not 0 and 1. A classifier scores that class.
    n_jobs : int, optional
        Processes for joblib. The result does not depend on it.
    progress : bool
        Whether to show a progress bar.
    random_state : int
        Seeds the resamples.

    Returns
    -------
    pandas.DataFrame
        ``estimate``, ``low`` and ``high`` for each metric, or each model and metric. An interval is
        NaN, with a warning, if its metric is undefined in more resamples than one tail would hold.
    """
    bootstrap = Bootstrap(n_resamples, confidence, n_jobs, progress, random_state)
    people, training = as_samples(X, sample_weight, fit_on, fit_weight)
    comparison = _Comparison(model, people, y, threshold, pos_label, model_draws, by_group)
    fitted = clone(method).fit(training.frame, sample_weight=training.weights)
    estimate = comparison.measure(fitted)
    draws = bootstrap.run(comparison.resample, fitted, training, people)
    low, high = bootstrap.limits(draws, estimate.to_numpy())
    table = pd.DataFrame({"estimate": estimate, "low": low, "high": high})

    names = table.index.get_level_values("metric")
    table.loc[names.str.match(NOT_NEGATIVE) & (low < 0), "low"] = 0.0
    # No resample shows a flip if the rows have none, yet so few rows cannot rule one out.
    size = effective_size(people.counts[fitted.moves(people.frame).to_numpy()])
    flips, unseen = names.str.startswith("flipped"), 1 - ((1 - confidence) / 2) ** (1 / size)
    table.loc[flips, "high"] = table.loc[flips, "high"].clip(unseen, 1)
    table.loc[flips, "low"] = table.loc[flips, "low"].clip(upper=1 - unseen)
    warn_if_undefined(table["low"])
    return table


def compare_graphs(
    method: TwinMethod,
    graphs: Mapping[Hashable, Any],
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector | None = None,
    *,
    fit_on: Frame | None = None,
    sample_weight: Vector | None = None,
    fit_weight: Vector | None = None,
    threshold: float | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Compute the counterfactual metrics under each of several causal graphs.

    ``method`` is a causal method whose other settings are kept, and ``graphs`` maps names to
    graphs. The other parameters are those of :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        One row for each metric, and one column for each graph.
    """
    if "graph" not in method.get_params():
        raise ValueError(f"{type(method).__name__} uses no graph. Pass a causal method.")
    people, training = as_samples(X, sample_weight, fit_on, fit_weight)
    comparison, columns = _Comparison(model, people, y, threshold, pos_label), {}
    for name, graph in graphs.items():
        other = clone(method).set_params(graph=graph)
        columns[name] = comparison.measure(other.fit(training.frame, None, training.weights))
    table = pd.DataFrame(columns)
    warn_if_undefined(table.sum(axis=1, skipna=False))
    return table


def by_name(model: Model | Mapping[Any, Model]) -> Mapping[Any, Model]:
    """Read one model or several as a dict. One alone goes under the empty name."""
    return model if isinstance(model, Mapping) else {"": model}


class _Comparison:
    """The people, models and threshold that stay the same from one refit to the next."""

    def __init__(
        self,
        model: Model | Mapping[Any, Model],
        people: Cohort,
        y: Vector | None,
        threshold: float | None,
        pos_label: Label,
        model_draws: Sequence[Model | Mapping[Any, Model]] = (),
        by_group: bool = False,
    ) -> None:
        self._by_group = by_group
        require_aligned(X=people.frame, y=y)
        self._people, self._several, self._draws = people, isinstance(model, Mapping), model_draws
        self._models, self._scores = {}, {}
        for name, each in by_name(model).items():
            if y is None or is_amount(y, pos_label):
                scorer = Scorer(each, pos_label)
            else:
                scorer, positive = Scorer(each), 1 if pos_label is None else pos_label
                scorer = scorer.towards(y, positive, partial(scorer, people.frame))
            self._models[name], self._scores[name] = scorer, scorer(people.frame)
        scores = np.concatenate(list(self._scores.values()))
        self._threshold = settle_threshold(threshold, scores, y, pos_label)
        self._truth = as_truth(y, "y", pos_label, self._threshold)

    def measure(self, method: TwinMethod) -> pd.Series:
        people = moved_rows(method, self._people.frame)
        twins, subsets = method.transform(people), self._subsets(method, people)
        rows = np.flatnonzero(method.moves(self._people.frame))
        metrics: dict[tuple, float] = {}
        for name, model in self._models.items():
            for group, found in self._compare(
                subsets, rows, self._scores[name][rows], model(twins)
            ):
                metrics |= {(name, group, metric): value for metric, value in found.items()}
        index = pd.MultiIndex.from_tuples(metrics, names=["model", "group", "metric"])
        unused = ["model"] * (not self._several) + ["group"] * (not self._by_group)
        return pd.Series(metrics.values(), index.droplevel(unused))

    def resample(self, resample: Resample) -> list[float]:
        rows = resample.moved
        metrics: list[float] = []
        people = self._people.frame.take(rows).reset_index(drop=True)  # Each copy draws afresh.
        twins, subsets = resample.method.transform(people), self._subsets(resample.method, people)
        both = pd.concat([people, twins], ignore_index=True) if self._draws else twins
        for name, model in self._models.items():
            if self._draws:
                drawn = by_name(self._draws[resample.number % len(self._draws)])[name]
                own, twin = np.split(Scorer(drawn, model.pos_label)(both), 2)
            else:
                own, twin = self._scores[name][rows], model(twins)
            for _, found in self._compare(subsets, rows, own, twin):
                metrics += found.values()
        return metrics

    def _subsets(self, method: TwinMethod, people: pd.DataFrame) -> list[tuple]:
        """Select all the moved ``people`` and, if that is wanted, each group of them."""
        subsets: list[tuple[Hashable, Any]] = [("all", slice(None))]
        if self._by_group:
            codes, labels = method.groups_.encode(people), method.groups_.labels
            subsets += [(labels[code], codes == code) for code in np.unique(codes)]
        return subsets

    def _compare(
        self, subsets: list[tuple], rows: np.ndarray, own: np.ndarray, twin: np.ndarray
    ) -> Iterator[tuple[Hashable, dict[str, float]]]:
        for group, at in subsets:
            truth = None if self._truth is None else self._truth[rows[at]]
            weights = self._people.counts[rows[at]]
            yield group, compare_scores(truth, own[at], twin[at], self._threshold, weights)
