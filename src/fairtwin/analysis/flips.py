"""Whose decision would change, over the whole distribution of each person's twin."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from fairtwin._core.checks import as_list
from fairtwin._core.kinds import learn_columns
from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import require_threshold
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.resampling import Bootstrap, Cohort, Resample, as_samples, moved_rows
from fairtwin.counterfactuals import GraphWalk, TwinMethod

_TWINS_AT_ONCE = 200_000
_STRATUM_ROWS, _MOST_STRATA = 200, 30


def flip_probabilities(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    threshold: float | None = None,
    rank_correlation: float = 1.0,
    pos_label: Label = None,
    n_draws: int = 100,
    n_resamples: int = 0,
    fit_on: Frame | None = None,
    fit_weight: Vector | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
) -> pd.DataFrame:
    """Give each person's mean twin score, and the probability that their decision would change.

    Ties, labels and shared matches leave a twin partly to chance. This averages over that chance,
    so a person's result depends on their values alone. Under optimal transport the twins are the
    real people among whom the plan shares a person out. A naive twin leaves nothing to chance.

    Parameters
    ----------
    method : fitted twin method
        Any of the four.
    model : fitted estimator, pipeline or function
        Scores a frame, as in :func:`fairtwin.classifiers.predict_scores`.
    X : DataFrame
        People. Those in the reference group are left out of the result.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1.
    rank_correlation : float
        How firmly people keep their ranks, from 1 to 0.
        See :meth:`~fairtwin.counterfactuals.TwinMethod.sample`.
    pos_label : label, optional
        The class that a classifier scores: by default, its second.
    n_draws : int
        The twins drawn for each person. With 100, a probability's standard error is at most 0.05.
    n_resamples : int
        The refits behind the limits, or 0 for none.
    fit_on, fit_weight : DataFrame and array-like, optional
        The rows that ``method`` was fitted on, if not ``X``, and their weights, for refits.
    confidence, n_jobs, progress, random_state
        As in :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        ``score``, ``twin_score`` and ``flip_probability`` for each moved row. With refits, the last
        two each have a ``_low`` and a ``_high``.

    Examples
    --------
    Half the women, and three quarters of the men, work full time.

    >>> from fairtwin import SequentialTransport
    >>> full_time = [0, 1] * 1000 + [0, 1, 1, 1] * 500
    >>> people = pd.DataFrame({"sex": ["F"] * 2000 + ["M"] * 2000, "full_time": full_time})
    >>> method = SequentialTransport(graph=[("sex", "full_time")], sensitive="sex", reference="M")
    >>> flip_probabilities(method.fit(people), lambda rows: rows["full_time"], people[:2]).round(1)
       score  twin_score  flip_probability
    0    0.0         0.5               0.5
    1    1.0         1.0               0.0
    """
    people, scorer = moved_rows(method, X), Scorer(model, pos_label)
    own = scorer(people)
    threshold = require_threshold(threshold, own)

    def measure(fitted: TwinMethod) -> np.ndarray:
        drawn = draw_scores(fitted, scorer, people, n_draws, rank_correlation)
        return summarise_draws(own, drawn, threshold)

    estimates = measure(method)
    table = pd.DataFrame({"score": own, "twin_score": estimates[0]}, people.index)
    table["flip_probability"] = estimates[1]
    if n_resamples:
        bootstrap = Bootstrap(n_resamples, confidence, n_jobs, progress, random_state)
        training = as_samples(X if fit_on is None else fit_on, fit_weight)[0]
        limits = flip_limits(
            bootstrap, lambda each: measure(each.method), method, training, estimates
        )
        table = table.assign(**limits)
    return table


def flip_bounds(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    threshold: float | None = None,
    pos_label: Label = None,
    sample_weight: Vector | None = None,
) -> pd.DataFrame:
    """Bound the share of each group whose decision would change, whoever becomes which twin.

    If a share ``p`` of people is accepted and ``q`` of their twins, between ``|q - p|`` and
    ``min(p + q, 2 - p - q)`` flip: the bounds of Fréchet. They need the graph, but not that ranks
    are kept. They are tightened by taking them within strata of the graph's variables that the
    group cannot reach. They leave out sampling error. The parameters are those of
    :func:`flip_probabilities`, and the rows' weights.

    Returns
    -------
    pandas.DataFrame
        For each moved group: the shares ``accepted`` and ``twins_accepted``, the share ``flipped``
        if ranks are kept, and its bounds ``least`` and ``most``.
    """
    everyone, scorer = as_samples(X, sample_weight)[0], Scorer(model, pos_label)
    people = moved_rows(method, everyone.frame)
    own = scorer(people)
    threshold = require_threshold(threshold, own)
    after = scorer(method.transform(with_copies(people)[0])).reshape(len(people), -1) > threshold
    weights = everyone.counts[method.moves(everyone.frame).to_numpy()]
    return bound_flips(method, people, own > threshold, after.mean(axis=1), weights)


def bound_flips(
    method: TwinMethod,
    people: pd.DataFrame,
    before: np.ndarray,
    after: np.ndarray,
    weights: np.ndarray,
) -> pd.DataFrame:
    """Compute :func:`flip_bounds` from decisions and the twins' probabilities of acceptance."""
    groups, table, fixed = method.groups_.encode(people), {}, []
    if isinstance(method, GraphWalk):
        sensitive = method.groups_.columns
        others = [*sensitive, *method.graph_.descendants(*sensitive), *as_list(method.outcome)]
        fixed = [name for name in method.graph_.nodes if name not in others and name in people]
        fixed = [name for name in fixed if people[name].notna().any()]
    roots = [each.encode(people[n]) for n, each in learn_columns(people, fixed, gaps=True).items()]
    for group in np.unique(groups):
        rows = groups == group
        p, q, shares = before[rows], after[rows], weights[rows] / weights[rows].sum()
        strata = np.zeros(len(p), dtype=int)
        if roots:
            tree = DecisionTreeRegressor(
                min_samples_leaf=_STRATUM_ROWS, max_leaf_nodes=_MOST_STRATA, random_state=0
            )
            features = np.column_stack(roots)[rows]
            strata = tree.fit(features, np.rint(100 * (p + q))).apply(features)
        size, own, twins = (np.bincount(strata, shares * each) for each in (1, p, q))
        table[group] = {
            "accepted": own.sum(),
            "twins_accepted": twins.sum(),
            "flipped": shares @ np.abs(q - p),
            "least": np.abs(twins - own).sum(),
            "most": np.minimum(own + twins, 2 * size - own - twins).sum(),
        }
    return pd.DataFrame(table.values(), method.groups_.index[list(table)])


def sample_in_batches(
    method: TwinMethod,
    people: pd.DataFrame,
    n_draws: int,
    rank_correlation: float | np.ndarray = 1.0,
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """Yield some people's positions and their twins, a bounded number at a time."""
    step = max(_TWINS_AT_ONCE // max(n_draws, 1), 1)
    for start in range(0, len(people), step):
        rows, kept = slice(start, start + step), rank_correlation
        kept = kept[rows] if isinstance(kept, np.ndarray) and kept.ndim else kept
        twins = method.sample(people.iloc[rows], n_draws, rank_correlation=kept)
        yield rows, twins.reset_index(drop=True)


def draw_scores(
    method: TwinMethod,
    model: Scorer,
    people: pd.DataFrame,
    n_draws: int,
    rank_correlation: float | np.ndarray,
) -> np.ndarray:
    """Score each person's twins, with a column for each draw."""
    n_draws = n_draws if method.variables_ else min(n_draws, 1)
    batches = sample_in_batches(method, people, n_draws, rank_correlation)
    return np.concatenate([model(twins) for _, twins in batches]).reshape(-1, n_draws)


def with_copies(people: pd.DataFrame, total: int = 20_000) -> tuple[pd.DataFrame, pd.Index]:
    """Repeat each row up to 100 times, so that draws average out of a group's figures.

    Returns about ``total`` rows or more under new labels, and the label of each one's original.
    """
    rows = np.arange(len(people)).repeat(np.clip(total // len(people), 1, 100))
    return people.take(rows).reset_index(drop=True), people.index[rows]


def summarise_draws(own: np.ndarray, drawn: np.ndarray, threshold: float) -> np.ndarray:
    """Stack each person's mean twin score on the share of their twins who get another decision."""
    flipped = (drawn > threshold) != (own > threshold).reshape(len(drawn), -1)
    return np.array([drawn.mean(axis=1), flipped.mean(axis=1)])


def flip_limits(
    bootstrap: Bootstrap,
    measure: Callable[[Resample], np.ndarray],
    method: TwinMethod,
    training: Cohort,
    estimates: np.ndarray,
) -> dict[str, np.ndarray]:
    """Put limits from refits on the two rows of :func:`summarise_draws`."""
    low, high = bootstrap.limits(bootstrap.run(measure, method, training, training), estimates)
    # Smoothing pulls refits further the way it pulled the fit, so reach as far on either side.
    margin = np.maximum(estimates[0] - low[0], high[0] - estimates[0])
    return {
        "twin_score_low": estimates[0] - margin,
        "twin_score_high": estimates[0] + margin,
        "flip_probability_low": low[1].clip(0, 1),
        "flip_probability_high": high[1].clip(0, 1),
    }
