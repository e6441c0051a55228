"""An audit in four sentences: who is worse off, by how much, how surely, and through what."""

from typing import NamedTuple

import pandas as pd

from fairtwin._core.wording import number, percent, quoted
from fairtwin.auditing.description import Description
from fairtwin.auditing.findings import the_group
from fairtwin.auditing.group_stage import GroupResults
from fairtwin.auditing.impact import FOUR_FIFTHS
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.twin_stage import TwinResults


class Summary(NamedTuple):
    """One model's results in a sentence or two for each question."""

    who: str
    how_much: str
    how_sure: str
    through: str


def summarise(
    study: Description,
    scoring: Scoring,
    groups: dict[str, GroupResults],
    twins: TwinResults | None,
    model: str,
    welcome: bool | None,
    proxies: pd.Series,
) -> Summary:
    """Compare the worst-off group with the reference or, if it is that, with the best-off."""
    results, reference = groups[model], study.groups.cat.categories[0]
    if results.impact is None:
        table, gap, good = results.rates.loc["mean_score"], "mean_score", "a high score"
        welfare = table["estimate"] * (-1 if welcome is False else 1)
    else:
        table, gap, good = results.impact, "demographic_parity", "a positive decision"
        welfare = table["rate"]
    solid = welfare[~table["too_small"]]
    welfare = (solid if len(solid) > 1 else welfare).dropna().sort_values(kind="stable")
    worst, best = welfare.index[[0, -1]]
    other = reference if reference in welfare.index[1:] else best

    clear = results.gaps.loc[gap, "low"] > 0
    who = f"{the_group(worst)} is worse off than {the_group(other)}"
    if not clear:
        who = f"no group is clearly worse off, though {the_group(worst)} comes last in these rows"
    if welfare[worst] == welfare[best]:
        who = "no group is worse off than another"
    who = f"if {good} is welcome, {who}" if welcome is None and clear else who
    how_sure = (
        "Beyond chance: luck in who is in the data would seldom give such a gap."
        if clear
        else "Within chance: luck in who is in the data could explain the gap."
    )
    if results.impact is None:
        own, theirs = table.loc[[worst, other], "estimate"]
        low, high = (number(results.gaps.loc[gap, end]) for end in ("low", "high"))
        how_much = f"Its scores average {number(own)}, against {number(theirs)}."
        how_sure += f" The widest gap is plausibly {low} to {high}."
    else:
        how_much, more = _ratio(results.impact, worst, other, reference, welcome)
        how_sure += more
    moved = other if worst == reference else worst
    through = (
        _through(study, twins, model, moved, proxies)
        if clear
        else "There is no clear gap to trace."
    )
    return Summary(f"{who[0].upper()}{who[1:]}.", how_much, how_sure, through)


def _ratio(
    impact: pd.DataFrame, worst: str, other: str, reference: str, welcome: bool | None
) -> tuple[str, str]:
    own, theirs = impact.loc[[worst, other], "rate"]
    decision = "negative" if welcome is False else "positive"
    how_much = (
        f"It gets a {decision} decision in {percent(own)} of cases, against {percent(theirs)}."
    )
    if not theirs:
        return how_much, ""
    side = "below" if round(own / theirs, 12) < FOUR_FIFTHS else "not below"
    how_much += f" That is a ratio of {own / theirs:.2f} (the impact ratio), {side} four fifths."
    if other == reference:
        low, high = impact.loc[worst, ["low", "high"]]
    elif worst == reference and own:
        low, high = 1 / impact.loc[other, ["high", "low"]]
    else:
        return how_much, ""
    return how_much, f" The ratio is plausibly {low:.2f} to {high:.2f}."


def _through(
    study: Description, twins: TwinResults | None, model: str, group: str, proxies: pd.Series
) -> str:
    steps = twins.decompositions[model] if twins else None
    rows = None if steps is None else (study.groups.loc[steps.terms.index] == group)
    if twins is None or steps is None or rows is None or not rows.any():
        strong = proxies.index[proxies > 0.1][:2]
        hint = f" The groups differ most in {' and '.join(map(quoted, strong))}."
        return "Only twins could say, and there are none." + hint * bool(len(strong))
    weights = study.counts.loc[rows.index][rows]
    terms = weights @ steps.terms[rows] / weights.sum()
    change = terms.sum()
    largest = (terms * change).nlargest(2)
    main = largest.index[largest > 0.15 * change**2]
    if abs(change) <= 1e-9 * steps.score.abs().max() or not len(main):
        return "Twins score the same, so the gap lies in columns that they keep."
    ways = " and ".join(
        "the model's use of the group itself" if name == "direct" else quoted(name) for name in main
    )
    caution = twins.diagnostics and not twins.diagnostics.table["passed"].all()
    return (
        f"It comes mostly through {ways}. In the reference group, people of {the_group(group)} "
        f"would score {number(abs(change))} {'more' if change > 0 else 'less'}."
    ) + " These twins failed a check." * bool(caution)
