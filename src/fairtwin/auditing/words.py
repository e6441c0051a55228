"""The names, units and digits in which one audit speaks."""

import re
from collections.abc import Callable, Hashable, Sequence
from math import floor, isinf, isnan, log10

import pandas as pd

from fairtwin._core.wording import quoted
from fairtwin.auditing.comparisons import FOUR_FIFTHS
from fairtwin.auditing.description import Description
from fairtwin.auditing.scoring import Scoring

Format = Callable[[float], str]

#: How the names of the measures that are shares of people end.
_RATES = ("_rate", "_flips", "precision", "accuracy")
_MOST_DECIMALS, _MOST_NAMES = 12, 4


def figure(value: float, decimals: int, apart_from: Sequence[float] = (0,)) -> str:
    """Write a number, with more decimals if it would otherwise look like one that it is not.

    Examples
    --------
    >>> figure(0.7996, 2, [0.8]), figure(0.00004, 1), figure(1234.5678, 0)
    ('0.7996', '0.00004', '1,235')
    """
    while decimals < _MOST_DECIMALS and any(
        round(value, decimals) == each != round(value, _MOST_DECIMALS) for each in apart_from
    ):
        decimals += 1
    return f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def points(share: float) -> str:
    """Write a share in hundredths."""
    return figure(100 * share, 1, (0, 100))


def percent(share: float) -> str:
    """Write a share in percent."""
    return points(share) + "%"


def ratio(value: float) -> str:
    """Write a ratio, so that its side of 1 and of four fifths shows."""
    return "infinity" if isinf(value) else figure(value, 2, (0, FOUR_FIFTHS, 1))


def whole_percents(shares: pd.Series) -> pd.Series:
    """Round shares to whole percents that keep their sum, by the largest remainders."""
    floors = (100 * shares).round(6) // 1
    short = round(100 * shares.sum() - floors.sum())
    return floors + ((100 * shares - floors).rank(method="first", ascending=False) <= short)


def span(low: float, high: float, write: Format) -> str:
    """Write the limits of an interval."""
    return f"{write(low)} to {write(high)}"


def with_interval(value: float, low: float, high: float, write: Format, unit: str = "") -> str:
    """Write an estimate, and its interval if it has one."""
    return write(value) + unit + ("" if isnan(low) else f" (95% interval {span(low, high, write)})")


def the_group(label: str) -> str:
    """Name a group in a sentence."""
    if code := re.fullmatch(r"([^/]+) = (\S+)", label):
        return f"the group whose {quoted(code[1])} is {code[2]}"
    return f"the {quoted(label)} group"


def names(labels: Sequence[Hashable], write: Callable[..., str] = quoted) -> str:
    """List a few names, and count the rest."""
    shown = [write(each) for each in labels]
    if len(shown) > _MOST_NAMES + 1:
        shown = [*shown[:_MOST_NAMES], f"{len(shown) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def capital(text: str) -> str:
    """Start a sentence."""
    return text[:1].upper() + text[1:]


class Words:
    """What the audit's figures are called.

    Attributes
    ----------
    amount : str
        What the scores are, such as ``predicted “pay”``.
    outcome : str
        What they predict.
    event, happened, did_not_happen : str
        Clauses which say that a decision is positive, that the outcome is, and that it is not.
    sensitive : str
        The columns that hold the group.
    has_ratios : bool
        Whether amounts start from zero, so that a percentage of one means something.
    """

    def __init__(self, study: Description, scoring: Scoring) -> None:
        self._scoring, self.sensitive = scoring, names(study.sensitive)
        column = quoted(study.outcome if study.scores is None else study.scores)
        unit = f" per unit of {quoted(study.weights)}" if scoring.per_exposure else ""
        self.has_ratios = bool(scoring.scores.quantile(0.05) >= 0)
        self._size = scoring.scores.abs().mean()
        above = f"above {scoring.threshold or 0:,.12g}"
        self.outcome = quoted(study.outcome) + unit
        positive = above if scoring.positive is None else _label(scoring.positive)
        self.happened = f"{self.outcome} is {positive}"
        self.did_not_happen = f"{self.outcome} is not {positive}"
        predicts_amount = scoring.outcome is not None and scoring.positive is None
        if predicts_amount:
            self.amount = f"predicted {self.outcome}"
        else:
            self.amount = ("score" if scoring.model else column) + unit
        if scoring.model and scoring.positive is not None:
            label = "" if scoring.positive == 1 else f" to be {_label(scoring.positive)}"
            self.event = f"the model predicts {self.outcome}{label}"
        else:
            subject = f"the {self.amount}" if scoring.model or predicts_amount else self.amount
            value = above if scoring.recorded is None else _label(scoring.recorded)
            self.event = f"{subject} is {value}"

    def is_rate(self, measure: str) -> bool:
        """Tell whether a measure is a share of people."""
        return measure.endswith(_RATES) or (
            measure == "mean_outcome" and self._scoring.positive is not None
        )

    def value(self, measure: str) -> Format:
        """Give the way to write a measure: amounts get three or four digits of their usual size."""
        if self.is_rate(measure):
            return percent
        if measure == "calibration":
            return lambda value: figure(value, 2)
        outcome = self._scoring.outcome if measure == "mean_outcome" else None
        size = (self._size if outcome is None else outcome.abs().mean()) or 1
        decimals = max((3 if size >= 1 else 2) - floor(log10(size)), 0)
        return lambda value: figure(value, decimals)

    def gap(self, measure: str) -> tuple[Format, str]:
        """Give the way to write a difference in a measure, and its unit."""
        return (
            (points, " percentage points") if self.is_rate(measure) else (self.value(measure), "")
        )


def _label(label: Hashable) -> str:
    return quoted(label) if isinstance(label, str) else str(label).removesuffix(".0")
