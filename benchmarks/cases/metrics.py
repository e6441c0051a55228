"""Metrics beside fairlearn's, and curves beside scikit-learn's."""

from functools import partial

import numpy as np

from benchmarks import shared
from benchmarks.case import Case, Target, Verdict, ours, peer
from benchmarks.checks import growth, same_numbers
from benchmarks.inputs import scored
from fairtwin import metrics

_THRESHOLDS = np.arange(1, 10) / 10


def group_metrics(data, work, **options):
    """Do the shared ``work`` with our metrics."""
    return lambda: getattr(shared, work)(metrics, data, **options)


def from_counts(data):
    """Count ten batches, and merge them."""

    def work():
        size = len(data.y) // 10
        counts = [
            metrics.confusion_counts(
                data.y[rows], data.decision[rows], sensitive_features=data.features[rows]
            )
            for rows in (slice(k * size, (k + 1) * size) for k in range(10))
        ]
        found = metrics.MetricFrame.from_counts(counts, metrics=shared.four_metrics(metrics))
        return [found.by_group.to_numpy(), found.difference().to_numpy()]

    return work


def conditional_gap(data):
    """Average the gap over regions."""
    return lambda: metrics.conditional_demographic_parity_difference(
        data.y,
        data.decision,
        sensitive_features=data.group,
        control_features=data.features["region"],
    )


def _on_scores(function, data, **options):
    return function(data.y, data.score, sensitive_features=data.group, **options)


def sweep(data, thresholds):
    """Tabulate each group's rates, threshold by threshold."""
    table = partial(_on_scores, metrics.threshold_sweep, data, thresholds=thresholds)
    return lambda: table()[shared.SWEPT].swaplevel().sort_index().to_numpy()


def roc(data):
    """Trace both groups' curves."""
    rates = ["false_positive_rate", "true_positive_rate"]
    return lambda: _on_scores(metrics.roc_curves, data)[rates].to_numpy()


def matching(data):
    """Match the women's true positive rate to the men's."""
    groups = {"group": "female", "reference": "male"}
    return lambda: _on_scores(metrics.matching_threshold, data, **groups).rate


def calibration(data):
    """Return the curves and their mean gap."""
    return lambda: [
        _on_scores(metrics.calibration_curves, data)[["outcome_rate", "score"]].to_numpy(),
        _on_scores(metrics.calibration_difference, data),
    ]


def twin_metrics(data):
    """Return the five published counterfactual metrics."""
    return lambda: metrics.counterfactual_metrics(data.y, data.score, data.twin_score)[:5]


def twin_table(data):
    """Lay out one method's metrics, with the women as the moved group."""
    twins = {"method": data.twin_score[data.group == "female"]}
    return lambda: metrics.counterfactual_table(data.y, data.score, twins)["method"]


def _true_mean_change(data, mine):
    change = (data.twin_score - data.score)[data.group == "female"].mean()
    return same_numbers(data, mine["demographic_parity"], change)


def _similar_limits(data, mine, theirs):
    """Compare loosely: our limits are analytic, and the peer's come from few resamples."""
    overlap = (np.maximum(mine[0], theirs[0]) <= np.minimum(mine[1], theirs[1])).mean()
    width = np.median(np.diff(mine, axis=0)) / np.median(np.diff(theirs, axis=0))
    evidence = f"{overlap:.0%} of intervals overlap; ours are {width:.2f} times as wide."
    return Verdict(overlap == 1 and 0.75 < width < 1.5, evidence)


def _case(name, title, n_rows, mine, theirs, faster, check=same_numbers):
    rows, target = partial(scored, n_rows), Target(faster=faster)
    name, title = f"metrics-{name}-{n_rows}", f"{title}, {n_rows:,} rows"
    return Case(name, title, rows, mine, [theirs], check, target)


def _fairlearn(work, **options):
    return peer("fairlearn", "fairlearn.group_metrics", work=work, **options)


def _alike(work):
    return ours(group_metrics, work=work), _fairlearn(work)


def _scikit_learn(function):
    return ours(function), peer("scikit-learn", f"sklearn.{function.__name__}")


_FRAME = "`MetricFrame`, 4 metrics in 36 cells"
_SWEEP = [
    ours(sweep, thresholds=_THRESHOLDS),
    peer("fairlearn", "fairlearn.sweep", thresholds=_THRESHOLDS),
]
_COUNTS = [ours(from_counts), _fairlearn("frame")]
_CONDITIONAL = [ours(conditional_gap), _fairlearn("conditional_gap")]

CASES = [
    _case("frame", _FRAME, 15_000, *_alike("frame"), 10),
    _case("frame", _FRAME, 1_000_000, *_alike("frame"), 50),
    _case(
        "intervals",
        f"{_FRAME}, intervals from 25 resamples",
        15_000,
        ours(group_metrics, work="intervals", n_resamples=25),
        _fairlearn("intervals", n_boot=25),
        100,
        _similar_limits,
    ),
    _case("counts", "The same without intervals, merged from 10 batches", 1_000_000, *_COUNTS, 50),
    _case("function", "`MetricFrame` of log loss", 100_000, *_alike("own_function"), 2),
    _case("rates", "The seven rates and counts", 1_000_000, *_alike("rates"), 10),
    _case("gaps", "The six differences and ratios", 2_000, *_alike("gaps"), 10),
    _case("gaps", "The six differences and ratios", 200_000, *_alike("gaps"), 10),
    _case("conditional", "Conditional demographic parity", 200_000, *_CONDITIONAL, 10),
    _case("sweep", "`threshold_sweep`, 9 thresholds", 15_000, *_SWEEP, 10),
    _case("roc", "`roc_curves`", 15_000, *_scikit_learn(roc), 2),
    _case("roc", "`roc_curves`", 1_000_000, *_scikit_learn(roc), 2),
    _case("matching", "`matching_threshold`", 1_000_000, *_scikit_learn(matching), 2),
    _case("calibration", "Calibration curves and gap", 1_000_000, *_scikit_learn(calibration), 2),
    _case("twins", "`counterfactual_metrics`", 1_000_000, *_scikit_learn(twin_metrics), 2),
    growth(
        "metrics-table", "`counterfactual_table`", scored, 1_000_000, twin_table, _true_mean_change
    ),
]
