"""Results for given people, averaged over the distribution of each person's twin."""

import base64
import html
import io
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_frame
from fairtwin._core.models import Scorer
from fairtwin._core.seeds import Seed
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin._core.wording import number, percent, quoted
from fairtwin.analysis.cohort import Cohort, content_keys, moved_rows, warn_of_omitted
from fairtwin.analysis.decomposition import Decomposition, decompose
from fairtwin.analysis.resampling import Bootstrap, Refit, Refitter, quietly
from fairtwin.counterfactuals import GraphWalk, TwinMethod

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["changes", "stays", "cannot tell"]
_CORRELATIONS = np.r_[100, 99, 97, 95:-1:-5] / 100
#: The most cells of twins that are held at once, whatever the width of the table.
CELLS_AT_ONCE = 2_000_000
#: At each point of a score curve, distinct people share this many draws, and each has at least one.
_CURVE_DRAWS = 2000


def flip_probabilities(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    threshold: float | None = None,
    rank_correlation: float | np.ndarray = 1.0,
    pos_label: Label = None,
    n_draws: int = 100,
    n_resamples: int = 0,
    model_draws: Sequence[Model] = (),
    confidence: float = 0.95,
    n_jobs: int | None = None,
    progress: bool | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Give each person's mean twin score, and the probability that their decision would change.

    Ties, nominal variables and split matches make a twin random. This averages over the draws, so
    a person's result depends on their values alone. Under optimal transport the twins are the real
    people among whom the plan splits a person. A naive twin is not random.

    Parameters
    ----------
    method : fitted twin method
        Any of the four.
    model : fitted estimator, pipeline or function
        Scores a frame, as in :func:`fairtwin.classifiers.predict_scores`.
    X : DataFrame
        People. Those in the reference group are left out of the result.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1. It must
        be given if the model's own ``predict`` cuts elsewhere.
    rank_correlation : float, or an array with one for each moved row
        How far ranks are preserved, from 1 (exactly) to 0 (not at all).
        See :meth:`~fairtwin.counterfactuals.TwinMethod.sample`.
    pos_label : label, optional
        The class that a classifier scores: by default, its second.
    n_draws : int
        The twins drawn for each person. With 100, a probability's standard error is at most 0.05.
    n_resamples : int
        The number of bootstrap refits for the confidence limits, or 0 for no limits.
    model_draws, confidence, n_jobs, progress, random_state
        As in :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        ``score``, ``twin_score`` and ``flip_probability`` for each moved row. With refits, the last
        two each have a ``_low`` and a ``_high``. With a continuous attribute, ``outside_support``
        marks the rows whose twins are extrapolations.

    Examples
    --------
    Half the women, and three quarters of the men, work full time.

    >>> import pandas as pd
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
    warn_of_omitted(method, scorer, people)
    own = scorer(people)
    threshold = scorer.threshold(threshold, people, own)

    def measure(fitted: TwinMethod, score: Scorer = scorer) -> np.ndarray:
        drawn = _twin_scores(fitted, score, people, n_draws, rank_correlation)
        accepted = (own if score is scorer else score(people)) > threshold
        flipped = (drawn > threshold) != accepted[:, None]
        return np.array([drawn.mean(axis=1), flipped.mean(axis=1)])

    def remeasure(refit: Refit) -> np.ndarray:
        if not model_draws:
            return measure(refit.method)
        drawn = model_draws[refit.number % len(model_draws)]
        return measure(refit.method, Scorer(drawn, pos_label))

    estimates = measure(method)
    table = pd.DataFrame({"score": own, "twin_score": estimates[0]}, people.index)
    table["flip_probability"] = estimates[1]
    if n_resamples:
        refitter = Refitter(method, random_state, n_jobs, progress)
        bootstrap = Bootstrap(refitter, n_resamples, confidence)
        limits = bootstrap.limits(bootstrap.run(remeasure), estimates)
        table["twin_score_low"], table["twin_score_high"] = limits[:, 0]
        table["flip_probability_low"], table["flip_probability_high"] = limits[:, 1].clip(0, 1)
    if isinstance(method, GraphWalk) and method.is_continuous:
        table["outside_support"] = method.outside_support(people).to_numpy()
    return table


def score_curve(
    method: GraphWalk,
    model: Model,
    X: Frame,
    values: Vector,
    *,
    pos_label: Label = None,
    sample_weight: Vector | None = None,
    n_resamples: int = 0,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Give the mean score of the twins of ``X`` at each of ``values`` of a continuous attribute.

    ``X`` is one row or many. The method's own ``reference`` is ignored. The limits take these
    people as fixed, and cover the error of the fit. The other parameters are those of
    :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        For each value: ``twin_score``; ``naive_score``, where only the attribute changes; and the
        share of people who are ``outside_support`` there. With refits, ``low`` and ``high``.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairtwin import SequentialTransport
    >>> people = pd.DataFrame({"age": range(20, 60), "years": range(40)})
    >>> settings = {"sensitive": "age", "reference": 45, "kinds": {"age": "continuous"}}
    >>> method = SequentialTransport(graph=[("age", "years")], **settings).fit(people)
    >>> score_curve(method, lambda rows: rows["years"], people[:1], [30, 50])
         twin_score  naive_score  outside_support
    age
    30         10.0          0.0              0.0
    50         30.0          0.0              0.0
    """
    if not isinstance(method, GraphWalk):
        raise ValueError(f"{type(method).__name__} needs groups. Pass a causal method.")
    index, scorer = pd.Index(values, name=method.groups_.columns[0]), Scorer(model, pos_label)
    settings = [method.with_reference(value) for value in index]
    cohort = Cohort(method, X, sample_weight)
    # Equal rows get equal draws, so only the distinct ones reduce the Monte Carlo error.
    n_draws = max(_CURVE_DRAWS // len(np.unique(cohort.keys)), 1)
    keys = content_keys(method, cohort.people, list(cohort.people))
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    people, counts = cohort.people.take(first), np.bincount(which, cohort.counts)

    def measure(fitted: TwinMethod) -> np.ndarray:
        each = map(cast(GraphWalk, fitted).with_reference, index)
        scores = [_twin_scores(one, scorer, people, n_draws).mean(axis=1) for one in each]
        return np.average(scores, 1, counts)

    curve = pd.DataFrame({"twin_score": measure(method)}, index)
    naive = [scorer(each.relabel(people)) for each in settings]
    curve["naive_score"] = np.average(naive, 1, counts)
    outside = [each.outside_support(people) for each in settings]
    curve["outside_support"] = np.average(outside, 1, counts)
    if n_resamples:
        bootstrap = Bootstrap(Refitter(method, random_state, n_jobs), n_resamples, confidence)
        draws = bootstrap.run(lambda refit: measure(refit.method))
        curve["low"], curve["high"] = bootstrap.limits(draws, curve["twin_score"].to_numpy())
    return curve


def _twin_scores(
    method: TwinMethod, model: Scorer, people: pd.DataFrame, n_draws: int, correlation: Any = 1.0
) -> np.ndarray:
    """Score a sample of each person's twins in batches, and return a column for each draw."""
    n_draws = n_draws if method.variables_ else min(n_draws, 1)
    if not callable(method.reference) and (read := model.columns(list(people.columns))) is not None:
        needed = {*read, *method.groups_.columns, *method.columns_}
        people = people[[name for name in people if name in needed]]
    step, scores = max(CELLS_AT_ONCE // (max(n_draws, 1) * people.shape[1]), 1), []
    for start in range(0, len(people), step):
        rows = slice(start, start + step)
        own = correlation[rows] if np.ndim(correlation) else correlation
        twins = quietly(partial(method.sample, rank_correlation=own), people.iloc[rows], n_draws)
        scores.append(model(twins.reset_index(drop=True)))
    return np.concatenate(scores).reshape(-1, n_draws)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The result of :func:`explain`. It prints as sentences, and shows its figure in a notebook.

    Attributes
    ----------
    person : pandas.Series
        The person's row.
    score, threshold : float
        Their own score, and the score above which a decision is positive.
    twins : pandas.DataFrame
        A sample of the person's twins, with ranks preserved.
    twin_scores : ndarray
        The scores of those twins.
    steps : Decomposition
        The change from the person's score to the mean twin score, split by variable.
    curve : pandas.DataFrame
        The columns of :func:`flip_probabilities` by rank correlation, from 1 down to 0, and the
        ``verdict`` at each. The two ranks are joined by a Gaussian copula, and other couplings
        could give other verdicts.
    outside_support : bool or None
        With a continuous attribute, whether the twins are extrapolations, as the method's
        ``outside_support`` defines them. The verdict is then ``"cannot tell"``.
    """

    person: pd.Series
    score: float
    threshold: float
    twins: pd.DataFrame
    twin_scores: np.ndarray
    steps: Decomposition
    curve: pd.DataFrame
    outside_support: bool | None = None

    @property
    def verdict(self) -> Verdict:
        """One of ``"changes"``, ``"stays"`` and ``"cannot tell"``, if ranks are preserved."""
        return self.curve["verdict"].iloc[0]

    @property
    def lost_at(self) -> float | None:
        """The highest rank correlation that gives another verdict, or ``None`` if none does."""
        lost = self.curve.index[self.curve["verdict"] != self.verdict]
        return float(lost[0]) if len(lost) and self.verdict != "cannot tell" else None

    def plot(self, **options: Any) -> "Figure":
        """Draw the figure. The options are those of :func:`fairtwin.plots.plot_explanation`."""
        from fairtwin.plots import plot_explanation  # Loads matplotlib.

        return plot_explanation(self, **options)

    def __repr__(self) -> str:
        kept, free = self.curve.iloc[0], self.curve.iloc[-1]
        decision = "positive" if self.score > self.threshold else "negative"
        low, high = map(number, np.quantile(self.twin_scores, [0.05, 0.95]))
        spread = f", and nine in ten score {low} to {high}" if low != high else ""
        sure = ""
        if pd.notna(kept.get("flip_probability_low")):
            least, most = (percent(kept[f"flip_probability_{end}"]) for end in ("low", "high"))
            sure = f" (plausibly {least} to {most})" if least != most else ", in every refit"
        lines = [
            f"Row {self.person.name} scores {number(self.score)}, so the decision is {decision}.",
            f"Their twins score {number(kept['twin_score'])} on average{spread}.",
            *self._main_steps(),
            f"The probability of another decision is {percent(kept['flip_probability'])}{sure}.",
        ]
        if self.outside_support:
            rare = f"Their own {self._cause} or their twins' is very rare among people like them"
            lines.append(f"{rare}, so this extrapolates.")
        if self.verdict == "cannot tell":
            lines.append("Verdict: we cannot tell whether the decision would change.")
        else:
            would = "would change" if self.verdict == "changes" else "would stay the same"
            if self.lost_at is None:
                lines.append(f"Verdict: the decision {would}, at any rank correlation from 1 to 0.")
            else:
                lines.append(f"Verdict: the decision {would}, if ranks are kept.")
                lines.append(f"That verdict is lost at a rank correlation of {self.lost_at:g}.")
        if free["flip_probability"] != kept["flip_probability"]:
            share = percent(free["flip_probability"])
            lines.append(f"If ranks meant nothing, the probability would be {share}.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        import matplotlib.pyplot as plt

        figure, png = self.plot(), io.BytesIO()
        figure.savefig(png, format="png", dpi=120)
        plt.close(figure)
        words = html.escape(repr(self)).replace("\n", " ")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        return f'<p>{words}</p><img src="{source}" alt="The same, drawn." style="max-width: 100%">'

    @property
    def _cause(self) -> str:
        return "the group" if self.outside_support is None else quoted(self.steps.groups.columns[0])

    def _main_steps(self) -> list[str]:
        terms = self.steps.mean()
        terms = terms[terms.abs() > 0.02 * terms.abs().sum()]
        parts = [
            f"{number(terms[name], '+')} "
            + (f"from {self._cause} itself" if name == "direct" else f"through {quoted(name)}")
            for name in terms.abs().nlargest(3).index
        ]
        return [f"The largest steps are {', '.join(parts)}."] if parts else []


def explain(
    method: TwinMethod,
    model: Model,
    X: Frame,
    person: Hashable | Frame,
    *,
    threshold: float | None = None,
    certainty: float = 0.9,
    pos_label: Label = None,
    n_draws: int = 200,
    n_resamples: int = 50,
    model_draws: Sequence[Model] = (),
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Explanation:
    """Say whether one person's decision would change in the reference group, why, and how surely.

    Parameters
    ----------
    method : fitted twin method
        Any of the four.
    model : fitted estimator, pipeline or function
        Scores a frame, as in :func:`fairtwin.classifiers.predict_scores`.
    X : DataFrame
        A table in which to look ``person`` up.
    person : row label or DataFrame
        A label in ``X``, or a table of one row.
    certainty : float
        The verdict is ``"changes"`` if the probability of another decision is at least this, even
        at its lower limit. It is ``"stays"`` if the probability of the same decision is.
    threshold, pos_label, n_draws, n_resamples
        As in :func:`flip_probabilities`.
    model_draws, confidence, n_jobs, random_state
        As in :func:`counterfactual_intervals`.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairtwin import SequentialTransport
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 2000)
    >>> method = SequentialTransport(graph=people.graph, sensitive="s", reference=1)
    >>> person = pd.DataFrame({"s": [0], "grade": [0.0], "test": [0.0]})
    >>> model = lambda rows: rows["grade"]
    >>> found = explain(method.fit(people.frame), model, people.frame, person, threshold=0.5)
    >>> found.verdict, round(found.lost_at, 1)
    ('changes', 0.9)
    """
    if not 0.5 < certainty < 1:
        raise ValueError(f"certainty must be between 0.5 and 1, not {certainty!r}.")
    row, scorer = moved_rows(method, _one_row(as_frame(X), person)), Scorer(model, pos_label)
    own = scorer(row)
    threshold = scorer.threshold(threshold, row, own)
    curve = flip_probabilities(
        method,
        model,
        row.take(np.zeros(len(_CORRELATIONS), dtype=int)),
        threshold=threshold,
        rank_correlation=_CORRELATIONS,
        pos_label=pos_label,
        n_draws=n_draws,
        n_resamples=n_resamples,
        model_draws=model_draws,
        confidence=confidence,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    curve = curve.drop(columns="score").set_axis(pd.Index(_CORRELATIONS, name="rank_correlation"))
    outside = bool(curve.pop("outside_support").any()) if method.is_continuous else None
    chances = curve.filter(like="flip_probability")
    least, most = chances.min(axis=1, skipna=False), chances.max(axis=1, skipna=False)
    sure = [least >= certainty, 1 - most >= certainty]
    verdicts = np.select(sure, ["changes", "stays"], "cannot tell")
    curve["verdict"] = "cannot tell" if outside else verdicts

    twins = quietly(method.sample, row, n_draws).reset_index(drop=True)
    same = row.take(np.zeros(n_draws, dtype=int)).reset_index(drop=True)
    each = decompose(method, scorer, same, twins=twins, sample_weight=np.ones(n_draws))
    steps = Decomposition(
        pd.DataFrame([each.terms.mean()], row.index),
        pd.Series(own, row.index, name="score"),
        pd.Series(each.twin_score.mean(), row.index, name="twin_score"),
        row[method.groups_.columns],
    )
    scores = each.twin_score.to_numpy()
    return Explanation(row.iloc[0], own[0], threshold, twins, scores, steps, curve, outside)


def _one_row(frame: pd.DataFrame, person: Any) -> pd.DataFrame:
    if isinstance(person, pd.Series):
        rows = person.to_frame().T.infer_objects()
    elif hasattr(person, "columns"):
        rows = as_frame(person)
    else:
        rows = frame[frame.index.isin([person])]
    if len(rows) != 1:
        raise ValueError(
            f"person matches {len(rows):,} rows. Pass a label that occurs once in X, or one row."
        )
    return rows
