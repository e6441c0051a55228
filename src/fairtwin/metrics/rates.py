"""Rates of one set of rows, with the arguments that fairlearn gives them.

A rate with nothing to divide by is NaN, with a warning. ``pos_label`` is needed unless the labels
are booleans, 0 and 1, or -1 and 1. Scores in place of decisions are an error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairtwin._core.outcomes import as_scores, as_weights
from fairtwin._core.types import Label, Vector
from fairtwin._core.undefined import warn_undefined
from fairtwin._core.vectors import check_rows
from fairtwin.metrics.counts import tally
from fairtwin.metrics.formulas import FORMULAS


def selection_rate(
    y_true: Vector, y_pred: Vector, *, pos_label: Label = None, sample_weight: Vector | None = None
) -> float:
    """Compute the share of decisions that are positive. ``y_true`` is unused and may be ``None``.

    Examples
    --------
    >>> selection_rate(None, ["yes", "no", "no", "no"], pos_label="yes")
    0.25
    """
    return _rate("selection_rate", y_true, y_pred, sample_weight, pos_label)


def _rate_by_outcome(name: str, outcome: str, decision: str) -> Callable[..., float]:
    """Make the public function ``name``: the share of one outcome that gets one decision."""

    def rate(
        y_true: Vector, y_pred: Vector, sample_weight: Vector | None = None, pos_label: Label = None
    ) -> float:
        return _rate(name, y_true, y_pred, sample_weight, pos_label)

    hits, misses = map(str.upper, FORMULAS[name].parts)
    rate.__name__ = rate.__qualname__ = name
    rate.__doc__ = f"""Compute the share of {outcome} outcomes that get a {decision} decision.

    That is {hits} / ({hits} + {misses}).

    Examples
    --------
    >>> {name}([1, 1, 0, 0], [1, 0, 1, 0])
    0.5
    """
    return rate


true_positive_rate = _rate_by_outcome("true_positive_rate", "positive", decision="positive")
false_positive_rate = _rate_by_outcome("false_positive_rate", "negative", decision="positive")
true_negative_rate = _rate_by_outcome("true_negative_rate", "negative", decision="negative")
false_negative_rate = _rate_by_outcome("false_negative_rate", "positive", decision="negative")


def count(y_true: Vector, y_pred: Vector) -> int:
    """Count the rows.

    Examples
    --------
    >>> count([0, 1, 1], [1, 1, 1])
    3
    """
    check_rows(y_true=y_true, y_pred=y_pred)
    return len(y_pred)


def mean_prediction(y_true: Vector, y_pred: Vector, sample_weight: Vector | None = None) -> float:
    """Average the predictions, which may be scores. ``y_true`` is unused and may be ``None``.

    Examples
    --------
    >>> mean_prediction(None, [0.25, 0.75])
    0.5
    """
    check_rows(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    scores, weights = as_scores(y_pred, "y_pred"), as_weights(sample_weight)
    if weights is not None and not weights.any():
        warn_undefined("mean_prediction is NaN, because every weight is zero.")
        return np.nan
    return float(np.average(scores, weights=weights))


def _rate(
    name: str, y_true: Vector, y_pred: Vector, sample_weight: Vector, pos_label: Label
) -> float:
    check_rows(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    formula = replace(FORMULAS[name], pos_label=pos_label)
    truth, decisions = formula.read(y_true, y_pred)
    counted = tally(np.zeros(len(decisions), int), 1, truth, decisions, as_weights(sample_weight))
    value = float(formula(counted.sums[0]))
    if np.isnan(value):
        warn_undefined(f"{name} is NaN, because {' + '.join(formula.parts).upper()} is zero.")
    return value
