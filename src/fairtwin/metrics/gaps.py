"""Group fairness criteria, each as one number.

With more than two groups, a gap is that between the two furthest apart. A gap that rests on an
undefined rate is NaN, with a warning that names the group.
"""

from collections.abc import Callable, Iterable

import numpy as np

from fairtwin._core.checks import require_choice
from fairtwin._core.types import Features, Label, Vector
from fairtwin.metrics.frame import MetricFrame
from fairtwin.metrics.rates import false_positive_rate, selection_rate, true_positive_rate

Metric = Callable[..., float]

_DOCSTRING = """{summary}

Parameters
----------
y_true, y_pred : array-like
    Outcomes and decisions. ``y_true`` may be ``None`` only for demographic parity.
sensitive_features : column, table or dict of columns
    The groups. Several features give all their intersections.
method : {{"between_groups", "to_overall"}}
    Whether groups are compared with each other, or with all rows together.
sample_weight : array-like, optional
    A weight for each row.
pos_label : optional
    The positive label. It is needed unless labels are booleans, 0 and 1, or -1 and 1.

Examples
--------
>>> {name}([1, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0], sensitive_features=list("aabbbb"))
0.5
"""


def _gap_in_rate(name: str, rate: Metric, compare: Callable, summary: str) -> Metric:
    """Make the public function ``name``, which compares the groups on one rate."""

    def gap(
        y_true: Vector,
        y_pred: Vector,
        *,
        sensitive_features: Features,
        method: str = "between_groups",
        sample_weight: Vector | None = None,
        pos_label: Label = None,
    ) -> float:
        frame = _frame([rate], y_true, y_pred, sensitive_features, sample_weight, pos_label)
        return compare(frame, method).item()

    return _documented(gap, name, summary)


def _gap_in_odds(name: str, compare: Callable, worst: Callable, summary: str) -> Metric:
    """Make the public function ``name``, which compares both true and false positive rates."""

    def gap(
        y_true: Vector,
        y_pred: Vector,
        *,
        sensitive_features: Features,
        method: str = "between_groups",
        sample_weight: Vector | None = None,
        agg: str = "worst_case",
        pos_label: Label = None,
    ) -> float:
        require_choice("agg", agg, ["worst_case", "mean"])
        rates = true_positive_rate, false_positive_rate
        frame = _frame(rates, y_true, y_pred, sensitive_features, sample_weight, pos_label)
        gaps = compare(frame, method).to_numpy()
        return float(worst(gaps) if agg == "worst_case" else gaps.mean())

    return _documented(gap, name, f'{summary}\n\nWith ``agg="mean"`` it is the mean of the two.')


def _documented(gap: Metric, name: str, summary: str) -> Metric:
    gap.__name__ = gap.__qualname__ = name
    gap.__doc__ = _DOCSTRING.format(name=name, summary=summary)
    return gap


demographic_parity_difference = _gap_in_rate(
    "demographic_parity_difference",
    selection_rate,
    MetricFrame.difference,
    "Compute the gap in selection rate, which is 0 when all groups are selected equally often.",
)
demographic_parity_ratio = _gap_in_rate(
    "demographic_parity_ratio",
    selection_rate,
    MetricFrame.ratio,
    "Divide the lowest selection rate by the highest. The four-fifths rule asks for 0.8.",
)
equal_opportunity_difference = _gap_in_rate(
    "equal_opportunity_difference",
    true_positive_rate,
    MetricFrame.difference,
    "Compute the gap in true positive rate.",
)
equal_opportunity_ratio = _gap_in_rate(
    "equal_opportunity_ratio",
    true_positive_rate,
    MetricFrame.ratio,
    "Divide the lowest true positive rate by the highest.",
)
equalized_odds_difference = _gap_in_odds(
    "equalized_odds_difference",
    MetricFrame.difference,
    np.max,
    "Compute the larger of the gaps in true and in false positive rate.",
)
equalized_odds_ratio = _gap_in_odds(
    "equalized_odds_ratio",
    MetricFrame.ratio,
    np.min,
    "Compute the smaller of the ratios of true and of false positive rates.",
)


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
    The other arguments are those of :func:`demographic_parity_difference`.

    Examples
    --------
    >>> conditional_demographic_parity_difference(
    ...     None, [1, 0, 1, 1], sensitive_features=list("abab"), control_features=list("xxyy")
    ... )
    0.5
    """
    if control_features is None:
        raise ValueError("control_features is None. Pass the strata to compare groups within.")
    rates, strata = [selection_rate], control_features
    frame = _frame(rates, y_true, y_pred, sensitive_features, sample_weight, pos_label, strata)
    occupied = frame.sizes.to_numpy().reshape(len(frame.overall), -1).any(axis=1)
    return float(frame.difference(method).to_numpy()[occupied].mean())


def _frame(
    rates: Iterable[Metric],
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
