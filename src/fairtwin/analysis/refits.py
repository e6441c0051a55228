"""Fit a twin method again, on resamples or other graphs, to see how much its answer moves."""

from collections.abc import Hashable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tqdm import tqdm

from fairtwin._core.checks import as_frame, require_aligned
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import as_binary
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.decomposition import moved_rows
from fairtwin.counterfactuals import TwinMethod
from fairtwin.metrics import compare_scores, warn_if_undefined


def counterfactual_intervals(
    method: TwinMethod,
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector,
    *,
    fit_on: Frame | None = None,
    n_resamples: int = 200,
    confidence: float = 0.95,
    threshold: float = 0.5,
    pos_label: Label = None,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
) -> pd.DataFrame:
    """Put bootstrap intervals on the counterfactual metrics, refitting the twins each time.

    People are resampled within their groups. The intervals cover the sampling error of the twins
    and of the people who are scored. They take the model and the graph as given.

    Parameters
    ----------
    method : twin method
        Fitted or not; copies of it are fitted.
    model : fitted estimator, pipeline or function, or a dict of them
        Several models share the refits.
    X, y : DataFrame and array-like
        The people to score, and their outcomes.
    fit_on : DataFrame, optional
        Other people on whom to fit the twins, such as the training rows. By default, ``X``.
    n_resamples : int
        The number of refits.
    confidence : float
        The share of samples in which an interval should cover the truth.
    threshold : float
        The score above which a decision is positive.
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
    if not isinstance(n_resamples, Integral) or n_resamples < 10:
        raise ValueError(f"n_resamples must be a whole number of 10 or more, not {n_resamples!r}.")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")
    comparison = _Comparison(model, X, y, fit_on, threshold, pos_label)
    fitted = clone(method).fit(comparison.training)
    estimate = comparison.measure(fitted)
    strata = [fitted.groups_.encode(rows) for rows in (comparison.training, comparison.people)]
    labels = [
        comparison.training[name].factorize()[0]
        for name, column in fitted.columns_.items()
        if column.levels is not None
    ]
    jobs = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(comparison.resample)(fitted, *strata, labels, seed)
        for seed in np.random.SeedSequence(random_state).spawn(n_resamples)
    )
    draws = pd.DataFrame(list(tqdm(jobs, "Refitting", total=n_resamples, disable=not progress)))
    tail = (1 - confidence) / 2
    # Weibull's plotting positions keep the coverage when resamples are few.
    limits = np.full((2, len(estimate)), np.nan)
    known = ((draws.isna().mean() <= tail) & estimate.notna()).to_numpy()
    limits[:, known] = np.nanquantile(draws.loc[:, known], [tail, 1 - tail], 0, method="weibull")
    table = pd.DataFrame({"estimate": estimate, "low": limits[0], "high": limits[1]})
    # No resample shows a flip if the rows have none, yet so few rows cannot rule one out.
    flips = table.index.get_level_values("metric").str.startswith("flipped")
    unseen = 1 - tail ** (1 / np.count_nonzero(strata[1]))  # Clopper and Pearson's limit.
    table.loc[flips, "high"] = table.loc[flips, "high"].clip(lower=unseen)
    table.loc[flips, "low"] = table.loc[flips, "low"].clip(upper=1 - unseen)
    warn_if_undefined(table["low"])
    return table


def compare_graphs(
    method: TwinMethod,
    graphs: Mapping[Hashable, Any],
    model: Model | Mapping[Any, Model],
    X: Frame,
    y: Vector,
    *,
    fit_on: Frame | None = None,
    threshold: float = 0.5,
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
    comparison = _Comparison(model, X, y, fit_on, threshold, pos_label)
    table = pd.DataFrame(
        {
            name: comparison.measure(clone(method).set_params(graph=graph).fit(comparison.training))
            for name, graph in graphs.items()
        }
    )
    warn_if_undefined(table.sum(axis=1, skipna=False))
    return table


class _Comparison:
    """The people, models and threshold that stay the same from one refit to the next."""

    def __init__(
        self,
        model: Model | Mapping[Any, Model],
        X: Frame,
        y: Vector,
        fit_on: Frame,
        threshold: float,
        pos_label: Label,
    ) -> None:
        self.people = as_frame(X)
        require_aligned(X=X, y=y)
        self.training = self.people if fit_on is None or fit_on is X else as_frame(fit_on)
        self._truth, self._threshold = as_binary(y, "y", pos_label), threshold
        self._several = isinstance(model, Mapping)
        positive = 1 if pos_label is None else pos_label
        self._models = {
            name: Scorer(each).towards(y, positive, partial(Scorer(each), self.people))
            for name, each in (model if isinstance(model, Mapping) else {"": model}).items()
        }
        self._scores = {name: each(self.people) for name, each in self._models.items()}

    def measure(self, method: TwinMethod, rows: np.ndarray | None = None) -> pd.Series:
        if rows is None:
            people, rows = (
                moved_rows(method, self.people),
                np.flatnonzero(method.moves(self.people)),
            )
        else:
            people = self.people.take(rows).reset_index(drop=True)  # Each copy draws afresh.
        twins, metrics = method.transform(people), {}
        for name, model in self._models.items():
            own, twin = self._scores[name][rows], model(twins)
            metrics[name] = pd.Series(compare_scores(self._truth[rows], own, twin, self._threshold))
        if self._several:
            return pd.concat(metrics, names=["model", "metric"])
        return metrics[""].rename_axis("metric")

    def resample(
        self,
        method: TwinMethod,
        training_groups: np.ndarray,
        groups: np.ndarray,
        labels: list[np.ndarray],
        seed: np.random.SeedSequence,
    ) -> pd.Series:
        rng = np.random.default_rng(seed)
        drawn = _within(training_groups, rng)
        rows = drawn if self.training is self.people else _within(groups, rng)
        # A rare label can miss a resample. One row that has it keeps its holders movable.
        for codes in labels:
            absent = np.setdiff1d(codes, codes[drawn])
            drawn = np.r_[drawn, np.unique(codes, return_index=True)[1][absent]]
        return self.measure(method.refit(self.training.take(drawn)), rows[groups[rows] > 0])


def _within(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw positions with replacement, keeping each group's size."""
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return np.concatenate([rng.choice(rows, len(rows)) for rows in members])
