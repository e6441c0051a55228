"""The results in plain words. A finding says what was measured, and never that a model is fair."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from fairtwin._core.types import Label
from fairtwin.analysis import Decomposition, Diagnostics
from fairtwin.auditing.description import Description
from fairtwin.auditing.group_stage import GroupResults
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.twin_stage import TwinResults

MODEL_NAMES = {
    "aware": "Aware baseline: it reads the group",
    "unaware": "Unaware baseline: it does not read the group",
}

Status = Literal["difference", "unclear", "measured", "caution"]

#: What a failed check means.
_CHECKS = {
    "outside support": "many twins are unlike anyone in the reference group",
    "resemblance": "twins can be told apart from real members of the reference group",
    "mean": "the twins' mean is not the reference group's",
    "tails": "twins have too many extreme values, or too few",
    "uniform ranks": "the fitted distribution is off",
    "ranks and parents": "the dependence on its causes is fitted poorly",
    "ranks and non-parents": "an arrow may be missing from the graph",
}


class Finding(NamedTuple):
    """One result: its model (empty if it concerns all), topic, status, sentence and explanation."""

    model: str
    topic: str
    status: Status
    headline: str
    detail: str


def find(
    study: Description, scoring: Scoring, groups: dict[str, GroupResults], twins: TwinResults | None
) -> list[Finding]:
    """Put the results into words, model by model."""
    happened = outcome_words(study, scoring)
    findings = []
    for model, results in groups.items():
        parts = [_decisions(results, happened[0]), *_errors(results, happened)]
        if results.calibration is not None:
            parts.append(_calibration(results))
        if twins:
            steps = twins.decompositions[model]
            parts += [_change(study, twins, model), _flips(twins, model, scoring.threshold)]
            parts += _sources(steps, study) if twins.method != "naive" else []
        findings += [Finding(model, *part) for part in parts]
    if twins and twins.diagnostics:
        findings.append(Finding("", *describe_checks(twins.diagnostics)))
    return findings


def outcome_words(study: Description, scoring: Scoring) -> tuple[str, str]:
    """Say that the outcome is positive, and that it is not."""
    outcome, positive = _name(study.outcome), _name(scoring.positive)
    return f"{outcome} is {positive}", f"{outcome} is not {positive}"


def percent(share: float) -> str:
    """Write a share to the nearest point, without rounding a few to none or nearly all to all.

    Examples
    --------
    >>> percent(0.312), percent(0.003), percent(0.0)
    ('31%', 'under 1%', '0%')
    """
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def number(value: float, sign: str = "") -> str:
    """Write a score, or a change of score, to a sensible precision."""
    text = f"{value:{sign}z,.{3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def _name(label: Label) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{label}\N{RIGHT DOUBLE QUOTATION MARK}"


def _group(label: Label) -> str:
    return f"the {_name(label)} group"


def _compare(
    results: GroupResults, metric: str, gap: str
) -> tuple[Status, str, str, list[Any]] | None:
    """Describe the lowest and highest group on one rate, and how sure the gap between them is."""
    rates, limits = results.rates.loc[metric].dropna(subset="estimate"), results.gaps.loc[gap]
    if len(rates) < 2:
        return None
    # A handful of people would otherwise always be the extreme, and hide the groups that matter.
    solid = rates[~rates["too_small"]]
    shown = (solid if len(solid) > 1 else rates).sort_values("estimate").iloc[[0, -1]]
    shares = " and ".join(f"{percent(v)} of {_group(g)}" for g, v in shown["estimate"].items())
    size = "widest gap between any two groups" if len(rates) > 2 else "gap"
    if np.isnan(limits["estimate"]):
        return "caution", shares, "Another group has no such people to compare.", list(shown.index)
    estimate, low, high = (f"{100 * limits[key]:.1f}" for key in ("estimate", "low", "high"))
    detail = f"The {size} is {estimate} percentage points, and plausibly {low} to {high}."
    if limits["low"] == 0:
        detail += " Chance alone could explain it."
    if len(small := rates.index[rates["too_small"]]):
        detail += f" There are few such people in {', '.join(map(_name, small))}."
    return "difference" if limits["low"] > 0 else "unclear", shares, detail, list(shown.index)


def _decisions(results: GroupResults, happened: str) -> tuple[str, Status, str, str]:
    compared = _compare(results, "selection_rate", "demographic_parity")
    assert compared is not None  # There are always two groups, and this rate is always defined.
    status, shares, detail, shown = compared
    real = " and ".join(percent(results.means.loc[group, "outcome_rate"]) for group in shown)
    detail += f" For comparison, {happened} for {real} of those groups."
    return "decisions", status, f"A positive decision goes to {shares}.", detail


def _errors(
    results: GroupResults, happened: tuple[str, str]
) -> Iterator[tuple[str, Status, str, str]]:
    for metric, gap, who, verb in [
        ("true_positive_rate", "equal_opportunity", happened[0], "rightly picks"),
        ("false_positive_rate", "false_positive_rate", happened[1], "wrongly picks"),
    ]:
        opening = f"Among people for whom {who}"
        if compared := _compare(results, metric, gap):
            status, shares, detail, _ = compared
            yield metric, status, f"{opening}, the model {verb} {shares}.", detail
        else:
            detail = "Fewer than two groups have such people."
            yield metric, "caution", f"{opening}, the groups cannot be compared.", detail


def _calibration(results: GroupResults) -> tuple[str, Status, str, str]:
    means = results.means[results.means["n"] > 0]
    tests = [
        binomtest(round(rate * n), n, score).pvalue
        for rate, n, score in zip(means["outcome_rate"], means["n"], means["score"], strict=True)
    ]
    # The risk of a false alarm is shared among the groups.
    off = means[np.less(tests, 0.05 / len(means))]
    if off.empty:
        return (
            "calibration",
            "unclear",
            "Each group's average score is in line with what really happened.",
            "Read as probabilities, the scores match each group's rate of outcomes within chance.",
        )
    group = (off["score"] - off["outcome_rate"]).abs().idxmax()
    score, rate = off.loc[group, ["score", "outcome_rate"]]
    others = ", ".join(map(_name, off.index.drop(group)))
    return (
        "calibration",
        "difference",
        f"Read as probabilities, scores are too {'high' if score > rate else 'low'} for "
        f"{_group(group)}.",
        f"They average {score:.1%}, while the outcome happened for {rate:.1%}."
        + (f" They are off by less for {others}." if others else ""),
    )


def _change(study: Description, twins: TwinResults, model: str) -> tuple[str, Status, str, str]:
    groups = select(twins.by_group, model, twins.method)
    change = select(twins.metrics, model, twins.method).loc["demographic_parity"]
    means = np.average(groups[["score", "twin_score"]], axis=0, weights=groups["n"])
    moved = _group(groups.index[0]) if len(groups) == 1 else f"{len(groups)} other groups"
    headline = (
        f"People in {moved} score {number(means[0])} on average, and their twins in "
        f"{_group(study.groups.cat.categories[0])} score {number(means[1])}."
    )
    detail = f"The change is {number(change['estimate'], '+')}"
    status: Status = "measured"
    if not np.isnan(change["low"]):
        detail += f", and plausibly {number(change['low'], '+')} to {number(change['high'], '+')}"
        if not change["low"] <= 0 <= change["high"]:
            status = "difference"
        elif len(groups) == 1:  # With several groups, opposite changes may cancel.
            status = "unclear"
    if len(groups) > 1:
        changes = groups["demographic_parity"].sort_values().iloc[[0, -1]]
        ends = " to ".join(f"{number(v, '+')} for {_name(g)}" for g, v in changes.items())
        detail += f". By group it runs from {ends}"
    rests = "the causal graph being right"
    if twins.method == "naive":
        rests = "the group affecting no other column, which is seldom so"
    elif twins.method == "optimal_transport":
        rests = "every difference between the groups being an effect of the group"
    return "twin_score", status, headline, f"{detail}. This rests on {rests}."


def _flips(twins: TwinResults, model: str, threshold: float) -> tuple[str, Status, str, str]:
    steps = twins.decompositions[model]
    caveat = "Any one person's twin is less certain than these totals."
    if twins.method == "optimal_transport":
        caveat = "Matches are inexact, so trust the balance of the two more than their sum."
    if model in twins.stray_flips:
        stray = percent(twins.stray_flips[model])
        caveat += f" Even between random halves of the reference group, {stray} of decisions flip."
    before, after = steps.score > threshold, steps.twin_score > threshold
    up, down = int((after & ~before).sum()), int((before & ~after).sum())
    return (
        "flips",
        "measured",
        f"The decision would change for {up + down:,} of the {len(before):,} people who have a "
        f"twin ({percent((up + down) / len(before))}).",
        f"It would turn positive for {up:,} and negative for {down:,}. {caveat}",
    )


def _sources(steps: Decomposition, study: Description) -> Iterator[tuple[str, Status, str, str]]:
    # A model that sums in parallel differs from itself in the last digits.
    reacts = (steps.terms.abs() > 1e-9 * steps.score.abs().max()).any()
    if not reacts.any():
        return
    means = steps.mean()
    order = means.abs().sort_values(ascending=False, kind="stable").index
    parts = ", ".join(
        f"{number(means[term], '+')} "
        + ("from the group itself" if term == "direct" else f"through {_name(term)}")
        for term in order[:4]
        if abs(means[term]) >= 0.0005
    )
    reads = "reads" if reacts["direct"] else "does not react to"
    yield (
        "sources",
        "measured",
        "The largest part of the change comes "
        + ("from the group itself." if order[0] == "direct" else f"through {_name(order[0])}."),
        f"The model {reads} {' and '.join(map(_name, study.sensitive))} directly."
        + (f" The main parts are {parts}." if parts else ""),
    )


def describe_checks(diagnostics: Diagnostics) -> tuple[str, Status, str, str]:
    """Give the topic, status, headline and detail of the finding on the twins' checks."""
    table = diagnostics.table
    failed = table.index[~table["passed"]].to_frame(index=False)
    if failed.empty:
        detail = "The checks can show twins to be wrong, but no check can show them to be right."
        return "checks", "measured", f"The twins passed all {len(table)} checks.", detail
    reasons = []
    for check, rows in failed.groupby("check", sort=False):
        names = ", ".join(map(_name, rows["variable"]))
        about = f"for {names}, " if check not in ("outside support", "resemblance") else ""
        reasons.append(about + _CHECKS.get(str(check), str(check)))
    detail = "; ".join(reasons)
    return (
        "checks",
        "caution",
        f"The twins failed {len(failed)} of {len(table)} checks, so read their results with care.",
        f"{detail[0].upper()}{detail[1:]}.",
    )


def select(table: pd.DataFrame, *labels: Any) -> pd.DataFrame:
    """Take the rows under some outer index labels, keeping their order."""
    for label in labels:
        table = table.xs(label)
    return table
