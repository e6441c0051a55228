"""An audit in plain words: a summary in four answers, and a finding for each result.

A sentence says what was measured, never that a model is fair.
"""

from collections.abc import Iterator
from math import isnan
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairtwin._core.wording import quoted
from fairtwin.auditing.causes import Split
from fairtwin.auditing.comparisons import FOUR_FIFTHS, Comparison, Verdict
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.words import (
    Words,
    capital,
    figure,
    names,
    percent,
    ratio,
    span,
    the_group,
    whole_percents,
    with_interval,
)

#: The measures, beside the main one, that get a finding, and what each is called.
FURTHER = {
    "median": "the median",
    "mean_score": "the mean score",
    "mean_error": "the mean error",
    "true_positive_rate": "the true positive rate",
    "false_positive_rate": "the false positive rate",
    "calibration": "actual over expected",
}
_NO_GAP = "There is no clear gap to trace."

#: A finding's topic, status, headline and detail.
Part = tuple[str, Verdict, str, str]


class Finding(NamedTuple):
    """One result: what was audited, its topic, status, sentence and explanation."""

    model: str
    topic: str
    status: Verdict
    headline: str
    detail: str


class Summary(NamedTuple):
    """The results in a few sentences for each question."""

    who: str
    how_much: str
    how_sure: str
    through: str


def summarise(found: Evidence) -> Summary:
    """Answer four questions about one pair: who, by how much, how surely and through what."""
    pair = found.lead(found.subject)
    assert pair is not None  # Two groups are always large enough.
    how_much = [_levels(found, pair), _gap(found, pair)]
    if pair.verdict == "caution":
        who = f"The groups cannot be told apart, because {pair.reason}."
        return Summary(who, how_much[0], "Nothing was tested. Try another threshold.", _NO_GAP)
    if "median" in found.measures:
        how_much.append(_gap(found, found.measures["median"].pairs[pair.group, pair.other]))
    if found.welcomed in found.measures:
        how_much.append(_four_fifths(found, pair.group))
    through = [_through(found, pair)]
    through += [headline for topic, _, headline, _ in _of_split(found) if topic == "robustness"]
    if found.reads_group or (found.direct and found.split is None):
        through.append(_use_of_group(found))
    who = _nobody(found) if pair.verdict == "unclear" or not pair.difference else _who(found, pair)
    return Summary(who, " ".join(how_much), _how_sure(found, pair), "\n".join(through))


def _who(found: Evidence, pair: Comparison) -> str:
    words, reference = found.words, found.study.reference_group
    text = f"{the_group(pair.group)} is worse off than {the_group(pair.other)}"
    if found.welcome is None and words.is_rate(pair.measure):
        text = f"if it is welcome that {words.event}, {text}"
    elif found.welcome is None:
        text = f"if a higher {words.amount} is welcome, {text}"
    if pair.verdict == "measured":
        return f"{capital(text)} in these rows, but the data cannot say whether by chance."
    clear = [
        each
        for each in found.measures[pair.measure].known
        if each.verdict == "difference" and each.difference * pair.difference > 0
    ]
    text = f"{capital(text)}."
    if worse := [each.group for each in clear if each.other == pair.other and each is not pair]:
        text += f" So {'are' if len(worse) > 1 else 'is'} {names(worse, the_group)}."
    better = [each.other for each in clear if each.group == reference and each.other != pair.other]
    if better:
        text += f" {capital(the_group(reference))} is itself worse off than "
        text += f"{names(better, the_group)}."
    return text


def _nobody(found: Evidence) -> str:
    """Say that there is no clear gap, without hiding anything else that is clear."""
    words, measures = found.words, found.measures
    subject = f"the mean {words.amount}"
    if words.is_rate(found.subject):
        subject = f"how often {words.event}"
    text = f"No group is clearly worse off in {subject}."
    ways = [
        f"in {title}"
        for name, title in FURTHER.items()
        if name in measures and any(each.verdict == "difference" for each in measures[name].known)
    ]
    if any(each.verdict == "difference" for each in found.within_categories()):
        ways.append(f"within {quoted(found.study.by)}")
    if ways:
        text += f" But groups do differ {names(ways, str)}."
    if found.reads_group:
        text += f" The model does treat people differently by {words.sensitive} itself."
    return text


def _four_fifths(found: Evidence, worse_off: str) -> str:
    """Give the impact ratio of the group ``worse_off`` if it is too low, or else the lowest."""
    rates = found.measures[found.welcomed]
    known = [each for each in rates.against(rates.highest).values() if not isnan(each.ratio)]
    if not known:
        return "No group that is shown gets the welcome decision, so there is no impact ratio."
    below = [each.group for each in known if round(each.ratio, 12) < FOUR_FIFTHS]
    lowest = min(
        known, key=lambda each: (worse_off in below and each.group != worse_off, each.ratio)
    )
    size = with_interval(lowest.ratio, *lowest.ratio_limits, ratio, " times as often")
    verb = "is spared" if found.welcome is False else "gets"
    text = (
        f"{capital(the_group(lowest.group))} {verb} that decision {size} as "
        f"{the_group(lowest.other)}, which {verb} it most. This impact ratio is "
        f"{'below' if below else 'not below'} four fifths"
    )
    if lowest.ratio_low < FOUR_FIFTHS < lowest.ratio_high:
        text += ", though its interval spans that line"
    if others := [group for group in below if group != lowest.group]:
        text += f". The ratio is also below it for {names(others, the_group)}"
    return text + "."


def _how_sure(found: Evidence, pair: Comparison) -> str:
    if isnan(pair.low):
        return f"There is no confidence interval, because {pair.reason}."
    write, unit = found.words.gap(pair.measure)
    limits = span(*pair.size[1:], write) + unit
    text = f"The 95% confidence interval of the {'' if unit else 'mean '}gap is {limits}"
    if pair.verdict == "difference":
        text = f"Beyond chance. {text}."
    else:
        text = f"Within chance. {text}, so there may be no gap, or one that large."
    tested = {each.group for each in found.measures[pair.measure].known if not isnan(each.low)}
    if len(tested) > 2:
        text += f" It allows for the {len(tested)} groups that were compared."
    if rest := [group for group in found.study.group_names if group not in tested]:
        text += f" There are too few data for a verdict on {names(rest, the_group)}."
    return text


def _through(found: Evidence, pair: Comparison) -> str:
    split, has_gap = found.split, pair.verdict != "unclear" and pair.difference
    if split is None or split.parts.empty:
        if not has_gap:
            return _NO_GAP
        if split is None:
            return "To split the gap by its causes, give the order of the columns (tiers)."
        return "The gap could not be split into parts. The notes say why."
    parts = split.parts.drop("total").sort_values("estimate", ascending=False, kind="stable")
    if has_gap:
        return _shares(found, split, parts)
    # Shares of no gap would mean nothing, but it may hide parts of opposite sign.
    clear, (write, unit) = _significant(parts)["estimate"], found.words.gap(pair.measure)
    if not clear.min() < 0 < clear.max():
        return _NO_GAP
    sides = [
        f"{write(abs(value))}{unit} {'against' if value > 0 else 'in favour of'} "
        f"{the_group(pair.group)} {_source(found, str(name))}"
        for name, value in clear.items()
    ]
    return f"Parts of opposite sign offset each other. A gap of {'. One of '.join(sides)}."


def _shares(found: Evidence, split: Split, parts: pd.DataFrame) -> str:
    shares, clauses = whole_percents(parts["share"]), []
    for name, (low, high) in parts[["low", "high"]].iterrows():
        share = "none" if low == high == 0 else f"{figure(shares[name], 0)}%"
        clause = f"{share} {_source(found, str(name))}"
        clauses.append(f"{clause}, though that may be chance" if low < 0 < high else clause)
    text = f"Of the gap, {'; '.join(clauses)}."
    if (shares < 0).any():
        text += " A negative share narrows the gap."
    if parts["low"].hasnans:
        text += " Not every share has an interval, so they may be chance. The notes say why."
    columns = found.study.described
    paths = _significant(split.paths)["estimate"].sort_values(ascending=False)
    paths = paths.rename(lambda path: quoted(path) + ("" if path in columns else " together"))
    ways = {"widens": paths.index[paths > 0], "narrows": paths.index[paths < 0]}
    if found.study.graph and len(paths):
        routes = [
            f"{verb} through {names(list(way), str)}" for verb, way in ways.items() if len(way)
        ]
        text += f" The gap {', and '.join(routes)}."
    if "median" in found.measures:
        write = found.words.value(split.pair.measure)
        direct = parts.loc["direct"]
        left = with_interval(direct["estimate"], direct["low"], direct["high"], write)
        explained = figure(100 - shares["direct"], 0)
        text += f" So the recorded columns explain {explained}%, and leave {left} unexplained."
        if direct["high"] < 0:
            text += " Between people who are alike in them, the gap runs the other way: "
            text += f"it is in favour of {the_group(split.pair.group)}."
    return text


def _source(found: Evidence, part: str) -> str:
    """Say where one part of the gap comes from."""
    study, sensitive = found.study, found.words.sensitive
    if study.graph is None and part == "indirect":
        return f"goes with differences in {names(study.features)}"
    if study.graph is None:
        return f"remains between people who are alike in {names(study.features)}"
    if part == "spurious":
        source = f"comes from differences in {names(found.causes.confounders)}, which {sensitive} "
        source += "cannot cause"
    elif part == "indirect":
        source = f"comes through columns that {sensitive} may affect"
    elif found.knows_direct_part:
        source = f"comes from the model's use of {sensitive} itself"
    else:
        source = "remains between people who are alike in the graph's columns"
    return f"{source} (the {part} part)"


def find(found: Evidence) -> list[Finding]:
    """Put each result into words, starting with the subject of the summary."""
    shown = [name for name in found.measures if name in (found.subject, *FURTHER)]
    if "mean_score" in shown[1:] and not found.scoring.is_graded:
        shown.remove("mean_score")  # It is the rate of decisions again.
    if {"mean_error", "calibration"} <= set(shown):
        shown.remove("mean_error" if found.scoring.per_exposure else "calibration")
    parts = [_of_measure(found, name) for name in shown]
    parts += [*_of_split(found), *_of_categories(found), *_of_twins(found)]
    return [Finding(found.scoring.source, *each) for each in parts]


def _levels(found: Evidence, pair: Comparison) -> str:
    """Give both groups' figures."""
    words, write = found.words, found.words.value(pair.measure)
    opening = {
        "selection_rate": f"{words.event} for",
        "true_positive_rate": f"where {words.happened}, {words.event} for",
        "false_positive_rate": f"where {words.did_not_happen}, {words.event} for",
        "mean_error": f"on average, the {words.amount} less the actual one is",
        "calibration": f"actual over expected {words.outcome} is",
    }.get(pair.measure, f"the mean {words.amount} is")
    of = "of" if words.is_rate(pair.measure) else "in"
    return (
        f"{capital(opening)} {write(pair.value)} {of} {the_group(pair.group)}, and "
        f"{write(pair.other_value)} {of} {the_group(pair.other)}."
    )


def _gap(found: Evidence, pair: Comparison) -> str:
    """Give the gap. In amounts it is also a share of the reference group's, as a pay gap is."""
    words, (write, unit) = found.words, found.words.gap(pair.measure)
    statistic = "median" if pair.measure == "median" else "mean"
    if pair.group == found.study.reference_group:
        pair = found.measures[pair.measure].pairs[pair.other, pair.group]
    text = f"The {'' if unit else f'{statistic} '}gap is {write(abs(pair.difference))}{unit}"
    if not unit and pair.difference:
        way = "higher" if pair.difference > 0 else "lower"
        if words.has_ratios and not isnan(pair.ratio):
            way = f"{percent(abs(pair.ratio - 1))} {way}"
            if pair.other != found.study.reference_group:
                way += f" than that of {the_group(pair.other)}"
            if "median" not in found.measures:
                way += f", a ratio of {with_interval(pair.ratio, *pair.ratio_limits, ratio)}"
        text += f": the {statistic} of {the_group(pair.group)} is {way}"
    return text + "."


def _of_measure(found: Evidence, name: str) -> Part:
    topic = "decisions" if name == "selection_rate" else name
    title = FURTHER.get(name) if name != found.subject else None
    if (pair := found.lead(name)) is None:
        reason = next(iter(found.measures[name].pairs.values())).reason
        return topic, "caution", f"The groups cannot be compared in {title}.", f"{capital(reason)}."
    size = with_interval(*pair.size, *found.words.gap(name))
    detail = f"The gap in {title} is {size}." if title else f"The gap is {size}."
    if pair.reason:
        detail += f" There is no verdict, because {pair.reason}."
    return topic, pair.verdict, (_gap if name == "median" else _levels)(found, pair), detail


def _of_split(found: Evidence) -> Iterator[Part]:
    """Say how strong a hidden cause would have to be, and what the predictions add to the gap."""
    if (split := found.split) is None or split.parts.empty:
        return
    words, parts = found.words, split.parts
    causal = ["indirect"] if found.knows_direct_part else ["direct", "indirect"]
    values = _significant(parts).filter(causal, axis=0)["robustness_value"]
    if found.study.graph and len(values):
        subject = "the decision" if words.is_rate(split.pair.measure) else words.amount
        (name, value), *others = values.map(percent).items()
        headline = (
            f"To erase the {name} part, an unrecorded cause would have to explain {value} of the "
            f"remaining variation in both the group and {subject}"
        )
        headline += "".join(f"; for the {name} part, {value}" for name, value in others)
        yield "robustness", "measured", f"{headline}.", "That share is the robustness value."
    if "added" in parts:
        write, unit = words.gap(split.pair.measure)
        actual, added, low, high = parts.loc[
            "total", ["outcome", "added", "added_low", "added_high"]
        ]
        headline = (
            f"In the actual {words.outcome}, the gap is {write(abs(actual))}{unit}"
            f"{'' if actual >= 0 else ' the other way'}. The gap in the predictions "
            f"{'exceeds' if added >= 0 else 'falls short of'} that by "
        )
        pair = split.pair._replace(difference=added, low=low, high=high).judged()
        yield "added", pair.verdict, f"{headline}{with_interval(*pair.size, write, unit)}.", ""


def _of_categories(found: Evidence) -> Iterator[Part]:
    pairs, figure = found.within_categories(), "mean" if found.scoring.threshold is None else "rate"
    for group in dict.fromkeys(pair.group for pair in pairs):
        own = [pair for pair in pairs if pair.group == group]
        clear = [pair.difference for pair in own if pair.verdict == "difference"]
        lower = sum(pair.difference < 0 for pair in own)
        higher = sum(pair.difference > 0 for pair in own)
        headline = (
            f"Within {quoted(found.study.by)}, {the_group(group)} has a lower {figure} than "
            f"{the_group(own[0].other)} in {lower} and a higher one in {higher}, out of "
            f"{len(own)} that can be compared."
        )
        detail = (
            f"Taken one at a time, it is clearly lower in {sum(each < 0 for each in clear)} and "
            f"clearly higher in {sum(each > 0 for each in clear)}."
        )
        verdict = max((pair.verdict for pair in own), key=["unclear", "difference"].count)
        yield "by", "difference" if clear else verdict, f"{headline} {detail}", ""


def _use_of_group(found: Evidence) -> str:
    """Say what changing only the group does."""
    words = found.words
    if not found.reads_group:
        some = any(isnan(each.difference) for each in found.direct)
        where = " in the groups that are large enough to report" if some else ""
        return f"Changing only {words.sensitive} changes nobody's score{where}."
    change = found.lead_twins("direct_score")
    text = f"The model reads {words.sensitive} itself. With only that changed, "
    text += _change(words, change)
    for flips in found.direct:
        if flips[:3] == ("direct_flips", change.group, change.other):
            text += f", and {percent(flips.difference)} of them would get the other decision"
    return text + "."


def _change(words: Words, pair: Comparison) -> str:
    size = with_interval(*pair.size, words.value("mean_score"))
    return (
        f"the mean {words.amount} of {the_group(pair.group)} would be {size} "
        f"{'lower' if pair.difference > 0 else 'higher'} as members of {the_group(pair.other)}"
    )


def _of_twins(found: Evidence) -> Iterator[Part]:
    if found.direct:
        yield (
            "direct_use",
            "difference" if found.reads_group else "measured",
            _use_of_group(found),
            "",
        )
    if (twins := found.twins) is None or twins.name == "naive":
        return
    if twins.caution:
        yield "checks", "caution", "The twins' figures are withheld.", f"{capital(twins.caution)}."
        return
    if twins.diagnostics:
        headline = f"The twins passed all {len(twins.diagnostics.table)} checks."
        yield "checks", "measured", headline, "Checks can show twins to be wrong, but not right."
    words, change = found.words, found.lead_twins("twin_score")
    headline = f"Judged by their twins, {_change(words, change)}."
    yield "twin_score", change.verdict, headline, ""
    if found.scoring.threshold is not None:
        flips = found.lead_twins("net_flips")
        headline = (
            f"The share of {the_group(flips.group)} for whom {words.event} would be "
            f"{with_interval(*flips.size, *words.gap('net_flips'))} "
            f"{'lower' if flips.difference > 0 else 'higher'} among their twins."
        )
        yield "flips", flips.verdict, headline, "That is the net share of decisions that flip."
    terms = twins.decomposition.loc[change.group] * -np.sign(change.difference)
    if terms.max() > 0 and change.verdict != "unclear":
        carrier = words.sensitive if terms.idxmax() == "direct" else quoted(terms.idxmax())
        headline = f"Of the model's inputs, {carrier} does most to change the twins' mean score."
        yield "sources", "measured", headline, ""


def _significant(parts: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows whose interval excludes zero."""
    return parts[(parts["low"] > 0) | (parts["high"] < 0)]
