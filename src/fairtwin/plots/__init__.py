"""Figures from computed results. Each function takes ``ax`` and returns it."""

from fairtwin.plots.diagnostics import plot_diagnostics
from fairtwin.plots.estimates import (
    TWIN_METRIC_NAMES,
    plot_counterfactual_intervals,
    plot_estimates,
)
from fairtwin.plots.explanation import plot_explanation, plot_rank_sensitivity, plot_waterfall
from fairtwin.plots.gap import plot_gap, plot_sensitivity
from fairtwin.plots.graph import plot_graph
from fairtwin.plots.groups import (
    plot_before_after,
    plot_before_after_panels,
    plot_calibration_curves,
    plot_confusion_matrices,
    plot_metric_frame,
    plot_roc_curves,
    plot_threshold_sweep,
)
from fairtwin.plots.scores import plot_methods, plot_score_curve, plot_scores, plot_scores_by_model
from fairtwin.plots.style import GROUP_COLOURS, METHOD_NAMES, PALETTE, STYLE

__all__ = [
    "GROUP_COLOURS",
    "METHOD_NAMES",
    "PALETTE",
    "STYLE",
    "TWIN_METRIC_NAMES",
    "plot_before_after",
    "plot_before_after_panels",
    "plot_calibration_curves",
    "plot_confusion_matrices",
    "plot_counterfactual_intervals",
    "plot_diagnostics",
    "plot_estimates",
    "plot_explanation",
    "plot_gap",
    "plot_graph",
    "plot_methods",
    "plot_metric_frame",
    "plot_rank_sensitivity",
    "plot_roc_curves",
    "plot_score_curve",
    "plot_scores",
    "plot_scores_by_model",
    "plot_sensitivity",
    "plot_threshold_sweep",
    "plot_waterfall",
]
