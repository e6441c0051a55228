"""How a model treats people and their twins."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing
from fairtwin.analysis import (
    Decomposition,
    Diagnostics,
    counterfactual_intervals,
    decompose,
    diagnose,
)
from fairtwin.auditing.description import Description
from fairtwin.auditing.group_stage import MIN_SHOWN
from fairtwin.auditing.methods import MIN_GROUP, build_method
from fairtwin.auditing.progress import Progress
from fairtwin.auditing.samples import sample
from fairtwin.auditing.scoring import Scoring
from fairtwin.counterfactuals import TwinMethod
from fairtwin.metrics import counterfactual_metrics

#: The most rows of each group on which a method is fitted, where its cost grows too fast for all.
FIT_ROWS = {"optimal_transport": 4_000, "fairadapt": 50_000}
#: The same for the refits behind an interval, and for the diagnostics.
REFIT_ROWS = {
    "naive": 5_000,
    "optimal_transport": 1_000,
    "fairadapt": 1_000,
    "sequential_transport": 5_000,
}
CHECKED_ROWS = 20_000

_NOT_NEGATIVE = "class_balance|mean_absolute|flipped"


@dataclass(frozen=True, eq=False)
class TwinResults:
    """Twins by each method, and what each model makes of them. :class:`Audit` has the details."""

    method: str
    people: pd.DataFrame
    twins: dict[str, pd.DataFrame]
    scores: dict[str, dict[str, pd.Series]]
    metrics: pd.DataFrame
    by_group: pd.DataFrame
    decompositions: dict[str, Decomposition]
    diagnostics: Diagnostics | None
    stray_flips: dict[str, float]


@dataclass(frozen=True)
class Effort:
    """How the twins' refits are run, and where progress is shown."""

    n_resamples: int
    n_jobs: int | None
    random_state: int
    progress: Progress

    def __post_init__(self) -> None:
        count = self.n_resamples
        if not isinstance(count, Integral) or not (count == 0 or count >= 10):
            raise ValueError(f"The number of resamples is 0, or 10 or more, not {count!r}.")


def compare_twins(
    study: Description, scoring: Scoring, methods: list[str], effort: Effort
) -> tuple[TwinResults | None, list[str]]:
    """Build twins by each method, and return them with notes on what was left out.

    The last method's are also decomposed, checked and given an interval.
    """
    if not (scoring.models and methods):
        return None, []
    progress, random_state = effort.progress, effort.random_state
    usable, notes = _large_enough(study, scoring)
    moved = usable & scoring.test & (study.groups.cat.codes > 0)
    if not moved.any():
        return None, notes
    people, training = scoring.frame[moved], scoring.training & usable
    twins = {}
    for name in methods:
        progress.step(f"Building twins by {name}")
        rows = sample(study, training, FIT_ROWS.get(name, len(training)), random_state)
        if rows.sum() < training.sum():
            notes.append(
                f"To save time, {name} was fitted on a random {FIT_ROWS[name]:,} rows of each "
                "larger group. Everyone still has a twin."
            )
        method = build_method(name, study, random_state).fit(study.frame[rows])
        twins[name] = method.transform(people)

    progress.step("Scoring the twins")
    scores = {
        model: {name: scorer(frame) for name, frame in twins.items()}
        for model, scorer in scoring.models.items()
    }
    metrics, by_group = _tabulate(scoring, scores, study.groups[moved])
    decompositions = {
        model: decompose(method, scorer, people, twins=twins[name])
        for model, scorer in scoring.models.items()
    }
    diagnostics = None
    checked = sample(study, usable & scoring.test, CHECKED_ROWS, random_state)
    if name != "naive":
        progress.step("Checking the twins")
        diagnostics = diagnose(method, study.frame[checked], random_state=random_state)
    stray = (
        _stray_flips(study, scoring, checked, random_state) if name == "optimal_transport" else {}
    )
    progress.clear()
    if effort.n_resamples:
        limits, more = _intervals(name, method, study, scoring, usable, effort)
        metrics, notes = _with_limits(metrics, name, limits), notes + more
    found = TwinResults(
        name, people, twins, scores, metrics, by_group, decompositions, diagnostics, stray
    )
    return found, notes


def _large_enough(study: Description, scoring: Scoring) -> tuple[pd.Series, list[str]]:
    """Mark the rows of the groups that can have twins: none, if the reference group cannot."""
    sizes = study.groups[scoring.training].value_counts(sort=False)
    reported = study.groups[scoring.test].value_counts(sort=False)
    small = sizes.index[(sizes < MIN_GROUP) | (reported < MIN_SHOWN)]
    note = (
        f"Twins need {MIN_GROUP} rows of a group to learn from and {MIN_SHOWN} to report on, so "
        f"there are none for {'anyone' if sizes.index[0] in small else listing(small)}"
        + (f": the reference group has {sizes.iloc[0]}." if sizes.index[0] in small else ".")
    )
    return ~study.groups.isin(small) & (sizes.index[0] not in small), [note] if len(small) else []


def _stray_flips(
    study: Description, scoring: Scoring, rows: pd.Series, random_state: int
) -> dict[str, float]:
    """Match half the reference group to the other half, and find the share of decisions that flip.

    Nobody has an exact match, so decisions flip even where the group makes no difference.
    """
    home = scoring.frame[rows & (study.groups.cat.codes == 0)]
    if len(home) < 2 * MIN_GROUP:
        return {}
    home = home.sample(min(len(home), FIT_ROWS["optimal_transport"]), random_state=random_state)
    half = "half of the reference group"
    home = home.assign(**{half: np.arange(len(home)) % 2})
    method = build_method("optimal_transport", study, random_state)
    people = home[home[half] == 1]
    twins = method.set_params(sensitive=half, reference=0).fit(home).transform(people)
    return {
        model: ((scorer(people) > scoring.threshold) != (scorer(twins) > scoring.threshold)).mean()
        for model, scorer in scoring.models.items()
    }


def _tabulate(
    scoring: Scoring, scores: dict[str, dict[str, pd.Series]], groups: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    truth, overall, by_group = scoring.truth.loc[groups.index], {}, {}
    for model, by_method in scores.items():
        own = scoring.scores[model].loc[groups.index]
        for method, twin in by_method.items():
            overall[model, method] = counterfactual_metrics(truth, own, twin, scoring.threshold)
            for group, rows in groups.groupby(groups, observed=True).indices.items():
                outcome, before, after = (values.iloc[rows] for values in (truth, own, twin))
                means = {"n": len(rows), "score": before.mean(), "twin_score": after.mean()}
                metrics = counterfactual_metrics(outcome, before, after, scoring.threshold)
                by_group[model, method, group] = means | metrics.to_dict()
    estimates = pd.concat(overall, names=["model", "method", "metric"])
    table = pd.DataFrame.from_dict(by_group, orient="index")
    return (
        estimates.to_frame("estimate").assign(low=np.nan, high=np.nan),
        table.rename_axis(["model", "method", "group"]),
    )


def _intervals(
    name: str,
    method: TwinMethod,
    study: Description,
    scoring: Scoring,
    usable: pd.Series,
    effort: Effort,
) -> tuple[pd.DataFrame, list[str]]:
    """Refit one method, on a sample of any large group, and note if there was one."""
    wanted = [scoring.test & usable, scoring.training & usable]
    test, training = (sample(study, rows, REFIT_ROWS[name], effort.random_state) for rows in wanted)
    found = counterfactual_intervals(
        method,
        scoring.models,
        scoring.frame[test],
        scoring.truth[test],
        fit_on=None if test.equals(training) else study.frame[training],
        threshold=scoring.threshold,
        n_resamples=effort.n_resamples,
        n_jobs=effort.n_jobs,
        progress=effort.progress.shown,
        random_state=effort.random_state,
    )
    note = (
        f"To save time, the twins' interval rests on a random {REFIT_ROWS[name]:,} rows of each "
        "larger group, which makes it wider than all the rows would."
    )
    return found, [] if test.equals(wanted[0]) and training.equals(wanted[1]) else [note]


def _with_limits(metrics: pd.DataFrame, name: str, found: pd.DataFrame) -> pd.DataFrame:
    """Fill in one method's limits. Those from a sample are moved onto the full estimate."""
    metrics = metrics.copy()
    rows = metrics.index.get_level_values("method") == name
    estimate = metrics.loc[rows, "estimate"].droplevel("method")
    limits = found[["low", "high"]].add(estimate - found["estimate"], axis=0).loc[estimate.index]
    names = estimate.index.get_level_values("metric")
    floor = np.where(names.str.match(_NOT_NEGATIVE), 0, -np.inf)
    metrics.loc[rows, "low"] = np.maximum(np.minimum(limits["low"], estimate).to_numpy(), floor)
    metrics.loc[rows, "high"] = np.maximum(limits["high"], estimate).to_numpy()
    return metrics
