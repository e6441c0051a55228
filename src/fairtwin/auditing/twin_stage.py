"""How a model treats people and their twins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing
from fairtwin.analysis import (
    Decomposition,
    Diagnostics,
    bound_flips,
    decompose,
    diagnose,
    with_copies,
)
from fairtwin.auditing.description import Description
from fairtwin.auditing.doubts import Effort, add_intervals, count_placebo_flips
from fairtwin.auditing.group_stage import MIN_SHOWN
from fairtwin.auditing.methods import FIT_ROWS, MIN_GROUP, build_method
from fairtwin.auditing.samples import sample
from fairtwin.auditing.scoring import Scoring
from fairtwin.counterfactuals import TwinMethod
from fairtwin.metrics import compare_scores

CHECKED_ROWS = 20_000
#: The label under which the moved groups are pooled. No group has it.
EVERYONE = ""


@dataclass(frozen=True, eq=False)
class TwinResults:
    """Twins by each method, and what each model makes of them. :class:`Audit` has the details.

    Attributes
    ----------
    fitted : TwinMethod
        The last method, fitted on the rows ``training``.
    scores : dict
        By model and method, the scores of several twins of each person.
    metrics : pandas.DataFrame
        By model, method, group and metric. The group ``EVERYONE`` pools the others.
    flips : pandas.DataFrame
        By model and group, the share of flips with its bounds and its placebo.
    """

    method: str
    fitted: TwinMethod
    training: pd.Series
    people: pd.DataFrame
    twins: dict[str, pd.DataFrame]
    scores: dict[str, dict[str, pd.Series]]
    metrics: pd.DataFrame
    by_group: pd.DataFrame
    flips: pd.DataFrame | None
    decompositions: dict[str, Decomposition]
    diagnostics: Diagnostics | None


def compare_twins(
    study: Description, scoring: Scoring, methods: list[str], effort: Effort
) -> tuple[TwinResults | None, list[str]]:
    """Build twins by each method, and return them with notes on what was left out.

    The last method's are also decomposed, checked, given intervals and set beside a placebo.
    """
    if not (scoring.models and methods):
        return None, []
    progress, random_state = effort.progress, effort.random_state
    usable, notes = _large_enough(study, scoring)
    moved = usable & scoring.test & (study.groups.cat.codes > 0)
    if not moved.any():
        return None, notes
    people, training = scoring.frame[moved], scoring.training & usable
    copies, origin = with_copies(people.sort_index())

    twins, drawn = {}, {}
    for name in methods:
        progress.step(f"Building twins by {name}")
        rows = sample(study, training, FIT_ROWS.get(name, len(training)), random_state)
        if rows.sum() < training.sum():
            notes.append(
                f"To save time, {name} was fitted on a random {FIT_ROWS[name]:,} rows of each "
                "larger group. Everyone still has a twin."
            )
        learnt = study.frame[rows].sort_index()
        method = build_method(name, study, random_state).fit(learnt, None, study.weights_of(learnt))
        drawn[name] = method.transform(copies)
        first = drawn[name].iloc[:: len(copies) // len(people)]
        twins[name] = first.set_axis(origin.unique()).loc[people.index]

    progress.step("Scoring the twins")
    scores = {
        model: {name: scorer(frame).set_axis(origin) for name, frame in drawn.items()}
        for model, scorer in scoring.models.items()
    }
    metrics, by_group = _tabulate(study, scoring, scores)
    weights = study.weights_of(origin.to_series())
    decompositions = {
        model: _by_person(
            decompose(
                method,
                scorer,
                copies,
                twins=drawn[name],
                split="shapley",
                n_orders=2,
                sample_weight=weights,
            ),
            origin,
        )
        for model, scorer in scoring.models.items()
    }
    diagnostics = flips = None
    if name != "naive":
        progress.step("Checking the twins")
        checked = sample(study, usable & scoring.test, CHECKED_ROWS, random_state)
        checked = study.frame[checked].sort_index()
        diagnostics = diagnose(
            method, checked, sample_weight=study.weights_of(checked), random_state=random_state
        )
    if scoring.threshold is not None:
        progress.step("Counting flips between random groups")
        last = {model: each[name] for model, each in scores.items()}
        flips = _bounds(study, scoring, method, people.sort_index(), last)
        placebo = count_placebo_flips(name, method, study, scoring, usable, effort)
        flips[placebo.columns] = placebo.to_numpy()
    progress.clear()
    if effort.n_resamples:
        metrics, more = add_intervals(metrics, name, method, study, scoring, usable, effort)
        notes += more
    parts = people, twins, scores, metrics, by_group, flips, decompositions, diagnostics
    return TwinResults(name, method, rows, *parts), notes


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


def _tabulate(
    study: Description, scoring: Scoring, scores: dict[str, dict[str, pd.Series]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    metrics, by_group = {}, {}
    for model, by_method in scores.items():
        for method, drawn in by_method.items():
            index = drawn.index.unique()
            groups, twin = study.groups.loc[index], drawn.to_numpy().reshape(len(index), -1)
            own, weights = (
                each.loc[index].to_numpy() for each in (scoring.scores[model], study.counts)
            )
            truth = None if scoring.truth is None else scoring.truth.loc[index].to_numpy()
            subsets = {EVERYONE: slice(None), **groups.groupby(groups, observed=True).indices}
            for group, rows in subsets.items():
                known = None if truth is None else truth[rows]
                found = compare_scores(
                    known, own[rows], twin[rows], scoring.threshold, weights[rows]
                )
                metrics[model, method, group] = pd.Series(found)
                if group != EVERYONE:
                    score = np.average(own[rows], weights=weights[rows])
                    means = {"score": score, "twin_score": score + found["demographic_parity"]}
                    by_group[model, method, group] = {"n": len(own[rows])} | means | found
    estimates = pd.concat(metrics, names=["model", "method", "group", "metric"])
    table = pd.DataFrame.from_dict(by_group, orient="index")
    return (
        estimates.to_frame("estimate").assign(low=np.nan, high=np.nan),
        table.rename_axis(["model", "method", "group"]),
    )


def _by_person(steps: Decomposition, origin: pd.Index) -> Decomposition:
    """Average each person's copies."""
    terms, score, twin_score = (
        part.groupby(origin).mean() for part in (steps.terms, steps.score, steps.twin_score)
    )
    weights = None if steps.weights is None else steps.weights.groupby(origin).first()
    return Decomposition(terms, score, twin_score, steps.groups.groupby(origin).first(), weights)


def _bounds(
    study: Description,
    scoring: Scoring,
    method: TwinMethod,
    people: pd.DataFrame,
    scores: dict[str, pd.Series],
) -> pd.DataFrame:
    names = study.groups.loc[people.index].drop_duplicates().sort_values().astype(str)
    weights, tables = study.counts.loc[people.index].to_numpy(), {}
    for model, drawn in scores.items():
        before = scoring.scores[model].loc[people.index].to_numpy() > scoring.threshold
        after = (drawn.to_numpy() > scoring.threshold).reshape(len(people), -1).mean(axis=1)
        tables[model] = bound_flips(method, people, before, after, weights).set_axis(names)
    return pd.concat(tables, names=["model", "group"])
