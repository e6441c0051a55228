"""Work that both environments do with the same code. ``metrics`` is ours or fairlearn's."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, log_loss

SWEPT = ["selection_rate", "true_positive_rate", "false_positive_rate"]
RATES = [*SWEPT, "true_negative_rate", "false_negative_rate", "mean_prediction", "count"]
GAPS = [
    f"{criterion}_{summary}"
    for criterion in ("demographic_parity", "equal_opportunity", "equalized_odds")
    for summary in ("difference", "ratio")
]


class Given(ClassifierMixin, BaseEstimator):
    """A fitted model whose only feature is its score, so that no time goes into scoring."""

    classes_ = np.array([0, 1])

    def fit(self, X, y):
        """Learn nothing."""
        return self

    def predict_proba(self, X):
        """Return the scores."""
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def __sklearn_is_fitted__(self):
        return True


def four_metrics(metrics):
    """Name the metrics of every MetricFrame here."""
    return {name: getattr(metrics, name) for name in SWEPT} | {"accuracy": accuracy_score}


def _frame(metrics, data, /, **settings):
    settings = {"metrics": four_metrics(metrics), "y_pred": data.decision, **settings}
    return metrics.MetricFrame(y_true=data.y, sensitive_features=data.features, **settings)


def frame(metrics, data):
    """Return each cell's metrics, and the gaps."""
    found = _frame(metrics, data)
    return [found.by_group.to_numpy(), found.difference().to_numpy()]


def own_function(metrics, data):
    """Return a metric that is no function of the confusion counts, for each cell."""
    return _frame(metrics, data, metrics=log_loss, y_pred=data.score).by_group.to_numpy()


def intervals(metrics, data, **resampling):
    """Return the lower and upper limits of each cell's metrics, after those of the gaps."""
    found = _frame(metrics, data, ci_quantiles=[0.025, 0.975], random_state=0, **resampling)
    found.difference_ci()
    return np.array(found.by_group_ci, dtype=float)


def rates(metrics, data):
    """Return each rate on all rows."""
    return [getattr(metrics, name)(data.y, data.decision) for name in RATES]


def gaps(metrics, data):
    """Return each gap between two groups."""
    inputs = {"y_true": data.y, "y_pred": data.decision, "sensitive_features": data.group}
    return [getattr(metrics, name)(**inputs) for name in GAPS]


def conditional_gap(metrics, data):
    """Return the mean gap in selection rate within regions, by fairlearn's route to it."""
    return np.mean(
        metrics.MetricFrame(
            metrics=metrics.selection_rate,
            y_true=data.y,
            y_pred=data.decision,
            sensitive_features=data.group,
            control_features=data.features["region"],
        ).difference()
    )
