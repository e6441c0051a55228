"""The comparisons of the groups as they are. Every sentence, table and gate reads these records."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from math import isnan, nan
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fairtwin.analysis import compare_groups
from fairtwin.auditing.description import MIN_SHOWN, Description
from fairtwin.auditing.scoring import Scoring

Verdict = Literal["difference", "unclear", "measured", "caution"]

CONFIDENCE = 0.95
#: The ratio below which the four-fifths rule of thumb sees adverse impact.
FOUR_FIFTHS = 0.8
#: A figure that rests on fewer people than this is marked as too small to judge.
MIN_SOLID = 30
#: A thinner band of scores would show little but single people's scores and outcomes.
MIN_BAND = 10
SAME_DECISION = "everyone gets the same decision"
#: The confidence at which values are taken to be missing more often in one group than in another.
_BEYOND_DOUBT = 0.999
_COUNTS = ["n", "rows", "clusters"]


class Comparison(NamedTuple):
    """One measure of one group beside another, or beside its twins in the other group.

    ``difference`` is ``value`` less ``other_value``, and ``ratio`` their quotient. The verdict is
    "difference" beyond chance and "unclear" within it. It is "measured" without an interval, and
    "caution" if there is no figure to trust. ``reason`` then says why.
    """

    measure: str
    group: str
    other: str
    value: float = nan
    other_value: float = nan
    difference: float = nan
    low: float = nan
    high: float = nan
    ratio: float = nan
    ratio_low: float = nan
    ratio_high: float = nan
    verdict: Verdict = "caution"
    reason: str = ""

    @property
    def ratio_limits(self) -> tuple[float, float]:
        """The confidence limits of the ratio."""
        return self.ratio_low, self.ratio_high

    @property
    def size(self) -> tuple[float, float, float]:
        """The difference and its limits, turned so that the difference is positive."""
        if self.difference < 0:
            return -self.difference, -self.high, -self.low
        return self.difference, self.low, self.high

    def too_small(self, group: str, fewest: int = MIN_SHOWN) -> "Comparison":
        """Say that there is no figure, because one of the groups is too small."""
        return self._replace(reason=f"“{group}” has fewer than {fewest} such people")

    def judged(self) -> "Comparison":
        """Read the verdict off the interval."""
        if isnan(self.low):
            return self._replace(verdict="measured")
        return self._replace(verdict="unclear" if self.low <= 0 <= self.high else "difference")


@dataclass(frozen=True, eq=False)
class Measure:
    """One measure in every group.

    Attributes
    ----------
    table : pandas.DataFrame
        :attr:`GroupComparison.by_group`, for every group however small.
    pairs : dict
        The comparison for each ordered pair of groups.
    level : float
        The confidence of each pair's interval.
    """

    table: pd.DataFrame
    pairs: dict[tuple[str, str], Comparison]
    level: float

    def shown(self, include_rows: bool = False) -> pd.DataFrame:
        """Give the groups' figures, but not those that would say too much of a few people."""
        table = self.table.assign(too_small=self.table["n"].round(6) < MIN_SOLID)
        if not include_rows:
            table.loc[table["clusters"] < MIN_SHOWN, ["estimate", "low", "high"]] = nan
        return table.assign(n=table["n"].round().astype(int)).drop(columns=["rows", "clusters"])

    @property
    def known(self) -> list[Comparison]:
        """The comparisons that have a figure."""
        return [each for each in self.pairs.values() if not isnan(each.difference)]

    def lead(self, reference: str, welcome: bool = True) -> Comparison | None:
        """Pick the pair to speak of, with the group that is worse off first.

        Of the significant gaps, one in favour of the reference group comes first, and then the one
        whose confidence limit is furthest from zero. Of the others, the nearest to significance.
        """

        def rank(pair: Comparison) -> tuple:
            assured = -pair.high if welcome else pair.low
            if pair.verdict == "difference":
                return 2, pair.other == reference, assured
            if pair.verdict == "unclear":
                gap = abs(pair.difference)
                return 1, gap / (gap - assured or 1), pair.other == reference
            return 0, abs(pair.difference), pair.other == reference

        worse = (each for each in self.known if each.difference * (1 if welcome else -1) <= 0)
        return max(worse, key=rank, default=None)

    @property
    def highest(self) -> str:
        """The group whose figure is highest, of those that are shown."""
        return self.shown()["estimate"].idxmax()

    def against(self, other: str) -> dict[str, Comparison]:
        """Give each group's comparison with one other."""
        return {group: pair for (group, second), pair in self.pairs.items() if second == other}


def measure(
    name: str, study: Description, values: pd.Series, caution: str = "", **settings: Any
) -> Measure:
    """Compare the groups on the rows that have ``values``. A ``caution`` withholds all verdicts."""
    values, groups = values.dropna(), study.group_names
    table, found, level = pd.DataFrame(), {}, CONFIDENCE
    if len(values):
        members, design = study.groups[values.index], study.design(values.index)
        compared = compare_groups(values, sensitive_features=members, **design, **settings)
        table, level = compared.by_group, compared.pair_confidence
        found = compared.pairs.to_dict("index")
    table = table.reindex(
        pd.Index(groups, name="group"), columns=["estimate", "low", "high", *_COUNTS]
    )
    table = table.fillna(dict.fromkeys(_COUNTS, 0))
    estimates, sizes, pairs = table["estimate"].to_dict(), table["clusters"].to_dict(), {}
    for group, other in permutations(groups, 2):
        pair = Comparison(name, group, other)
        if sizes[fewest := min(group, other, key=sizes.__getitem__)] < MIN_SHOWN:
            pair = pair.too_small(fewest)
        else:
            figures = found[group, other]
            pair = pair._replace(reason=figures.pop("problem"), **figures).judged()
            if settings.get("statistic") != "median":  # A median is one person's own value.
                pair = pair._replace(value=estimates[group], other_value=estimates[other])
        pairs[group, other] = pair._replace(verdict="caution", reason=caution) if caution else pair
    return Measure(table, pairs, level)


def main_measures(
    study: Description, scoring: Scoring, rows: pd.Index, confidence: float = CONFIDENCE
) -> dict[str, Measure]:
    """Measure the decisions, or else the amounts. The first measure is the audit's subject."""
    values, caution = scoring.audited()[rows], SAME_DECISION if scoring.decides_alike else ""
    compare = partial(measure, study=study, caution=caution, confidence=confidence)
    if scoring.threshold is not None:
        rates = {"selection_rate": values, "rejection_rate": 1 - values}
        return {name: compare(name, values=each) for name, each in rates.items()}
    name = "mean_outcome" if scoring.source == "outcome" else "mean_score"
    found = {name: compare(name, values=values)}
    is_recorded = scoring.model is None and scoring.outcome is None and not scoring.per_exposure
    shares = (scoring.scores != 0).groupby(study.groups, observed=True).mean()
    if is_recorded and shares.max() > 0.5:  # Otherwise every group's median is 0.
        found["median"] = compare("median", values=values, statistic="median")
    return found


def further_measures(study: Description, scoring: Scoring) -> dict[str, Measure]:
    """Measure the scores behind the decisions, and how well they predict the outcome."""
    scores, outcome, decisions = scoring.scores, scoring.outcome, scoring.audited()
    values: dict[str, pd.Series] = {"mean_score": scores} if scoring.threshold is not None else {}
    if outcome is not None:
        values["mean_outcome"] = outcome
    if outcome is not None and scoring.positive is None:
        values |= {"mean_error": scores - outcome, "mean_absolute_error": (scores - outcome).abs()}
    found = {name: measure(name, study, each) for name, each in values.items()}
    if (truth := scoring.truth) is not None:
        caution = SAME_DECISION if scoring.decides_alike else ""
        one_sided = decisions[truth.notna()].nunique() == 1  # As when only the hired have one.
        if not caution and (one_sided or share_differs(truth.isna(), decisions)):
            caution = "the outcome is missing more often after one decision than after the other"
            truth = truth * nan
        values = {
            "true_positive_rate": decisions.where(truth == 1),
            "false_positive_rate": decisions.where(truth == 0),
            "precision": truth.where(decisions == 1),
            "accuracy": (1.0 * (decisions == truth)).where(truth.notna()),
        }
        found |= {name: measure(name, study, each, caution) for name, each in values.items()}
    in_its_units = scores.mean() > 0 if scoring.positive is None else scores.between(0, 1).all()
    if outcome is not None and outcome.min() >= 0 and scoring.is_graded and in_its_units:
        expected = scores[outcome.notna()]
        found["calibration"] = measure("calibration", study, outcome, denominator=expected)
    return found


def share_differs(flags: pd.Series, groups: pd.Series) -> bool:
    """Tell whether the share of rows that are flagged differs between groups, beyond doubt."""
    if not flags.any():
        return False
    found = compare_groups(flags, sensitive_features=groups, confidence=_BEYOND_DOUBT)
    return bool((found.pairs["low"] > 0).any())


def by_category(study: Description, scoring: Scoring) -> dict[str, dict[str, Measure]]:
    """Repeat the main measures within each label of ``by`` where two groups can be compared."""
    labels = study.frame[study.by]
    large = study.count_people(labels) >= MIN_SHOWN
    n_large = large.groupby(level=0, observed=True).sum()
    shown, rows = n_large.index[n_large > 1], labels.groupby(labels, observed=True).groups
    confidence = CONFIDENCE ** (1 / max(len(shown), 1))  # Šidák's rule: all hold together.
    return {str(each): main_measures(study, scoring, rows[each], confidence) for each in shown}


def quarters(study: Description, amounts: pd.Series) -> pd.DataFrame:
    """Give each group's share of each quarter of the people, from the lowest amounts up.

    People with equal amounts on a boundary are divided between its two sides in proportion.
    """
    weights = pd.Series(study.weights_of(amounts.index), amounts.index, float).fillna(1.0)
    held = weights.groupby([amounts, study.groups], observed=True).sum().unstack(fill_value=0)
    below = np.vstack([np.zeros(held.shape[1]), held.cumsum()]) / weights.sum()
    edges = [np.interp(np.linspace(0, 1, 5), below.sum(axis=1), each) for each in below.T]
    table = pd.DataFrame(4 * np.diff(edges), held.columns, ["lowest", "second", "third", "highest"])
    return table[study.count_people()[table.index] >= MIN_SHOWN]


def widest(measures: Iterable[Measure]) -> dict[str, float]:
    """Give the largest difference between two groups, with simultaneous confidence limits."""
    figures = []
    for each in measures:
        figures += [(pair.difference, pair.low, pair.high) for pair in each.known] or [(nan,) * 3]
    return dict(zip(["estimate", "low", "high"], np.max(figures, axis=0).clip(0), strict=True))
