"""Group fairness criteria, each as one number.

With more than two groups, a gap is that between the two furthest apart. A gap that rests on an
undefined rate is NaN, with a warning that names the group.
"""

from collections.abc import Callable, Iterable
from textwrap import dedent, indent
from typing import Any, TypeVar

import numpy as np

from fairtwin._core.checks import require_choice
from fairtwin._core.types import Features, Label, Vector
from fairtwin.metrics.frame import MetricFrame
from fairtwin.metrics.rates import false_positive_rate, selection_rate, true_positive_rate

_Gap = TypeVar("_Gap", bound=Callable[..., float])

_ODDS = (true_positive_rate, false_positive_rate)

_PARAMETERS = """\
Parameters
----------
y_true, y_pred : array-like
    Outcomes and decisions. Demographic parity does not read ``y_true``, which may be ``None``.
sensitive_features : column, table or dict of columns
    The groups. Several features give all their intersections.
method : {"between_groups", "to_overall"}
    Whether groups are compared with each other, or with all rows together.
sample_weight : array-like, optional
    A weight for each row.
pos_label : optional
    The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.
"""


def _documented(gap: _Gap) -> _Gap:
    """Insert the parameters that all gaps share before the docstring's examples."""
    summary, _, body = (gap.__doc__ or "").partition("\n")
    body = dedent(body).replace("Examples\n", f"{_PARAMETERS}\nExamples\n")
    gap.__doc__ = f"{summary}\n{indent(body, '    ')}"
    return gap


@_documented
def demographic_parity_difference(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Compute the gap in selection rate, which is 0 when all groups are selected equally often.

    Examples
    --------
    >>> demographic_parity_difference(None, [1, 1, 1, 0], sensitive_features=list("aabb"))
    0.5
    """
    frame = _frame([selection_rate], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return frame.difference(method).item()


@_documented
def demographic_parity_ratio(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Divide the lowest selection rate by the highest. The four-fifths rule asks for 0.8.

    Examples
    --------
    >>> demographic_parity_ratio(None, [1, 1, 1, 0], sensitive_features=list("aabb"))
    0.5
    """
    frame = _frame([selection_rate], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return frame.ratio(method).item()


@_documented
def equal_opportunity_difference(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Compute the gap in true positive rate.

    Examples
    --------
    >>> equal_opportunity_difference([1, 1, 1], [1, 1, 0], sensitive_features=list("abb"))
    0.5
    """
    frame = _frame(
        [true_positive_rate], y_true, y_pred, sensitive_features, sample_weight, pos_label
    )
    return frame.difference(method).item()


@_documented
def equal_opportunity_ratio(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Divide the lowest true positive rate by the highest.

    Examples
    --------
    >>> equal_opportunity_ratio([1, 1, 1], [1, 1, 0], sensitive_features=list("abb"))
    0.5
    """
    frame = _frame(
        [true_positive_rate], y_true, y_pred, sensitive_features, sample_weight, pos_label
    )
    return frame.ratio(method).item()


@_documented
def equalized_odds_difference(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    agg: str = "worst_case",
    pos_label: Label = None,
) -> float:
    """Compute the larger of the gaps in true and in false positive rate.

    With ``agg="mean"`` it is the mean of the two.

    Examples
    --------
    >>> equalized_odds_difference([1, 0, 1, 0], [1, 0, 1, 1], sensitive_features=list("aabb"))
    1.0
    """
    frame = _frame(_ODDS, y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return _combine(frame.difference(method), agg, np.max)


@_documented
def equalized_odds_ratio(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    agg: str = "worst_case",
    pos_label: Label = None,
) -> float:
    """Compute the smaller of the ratios of true and of false positive rates.

    With ``agg="mean"`` it is the mean of the two.

    Examples
    --------
    >>> equalized_odds_ratio([1, 0, 1, 0], [1, 0, 1, 1], sensitive_features=list("aabb"))
    0.0
    """
    frame = _frame(_ODDS, y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return _combine(frame.ratio(method), agg, np.min)


@_documented
def conditional_demographic_parity_difference(
    y_true: Vector,
    y_pred: Vector,
    *,
    sensitive_features: Features,
    control_features: Features,
    method: str = "between_groups",
    sample_weight: Vector | None = None,
    pos_label: Label = None,
) -> float:
    """Average the gap in selection rate over the strata of ``control_features``.

    Every stratum that has rows counts equally, whatever its size. Cut a number into bands first,
    with ``pandas.cut``. A stratum that holds only one group has no gap, and makes the result NaN.

    Examples
    --------
    >>> conditional_demographic_parity_difference(
    ...     None, [1, 0, 1, 1], sensitive_features=list("abab"), control_features=list("xxyy")
    ... )
    0.5
    """
    if control_features is None:
        raise ValueError("control_features is None. Pass the strata to compare groups within.")
    frame = _frame(
        [selection_rate],
        y_true,
        y_pred,
        sensitive_features,
        sample_weight,
        pos_label,
        control_features,
    )
    occupied = frame.sizes.to_numpy().reshape(len(frame.overall), -1).any(axis=1)
    return float(frame.difference(method).to_numpy()[occupied].mean())


def _frame(
    rates: Iterable[Callable[..., float]],
    y_true: Vector,
    y_pred: Vector,
    sensitive_features: Features,
    sample_weight: Vector,
    pos_label: Label,
    control_features: Features | None = None,
) -> MetricFrame:
    metrics = {rate.__name__: rate for rate in rates}
    return MetricFrame(
        metrics=metrics,
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_params={name: {"sample_weight": sample_weight} for name in metrics},
        pos_label=pos_label,
    )


def _combine(gaps: Any, agg: str, worst: Callable[[np.ndarray], Any]) -> float:
    require_choice("agg", agg, ["worst_case", "mean"])
    return float(worst(gaps.to_numpy()) if agg == "worst_case" else gaps.to_numpy().mean())
