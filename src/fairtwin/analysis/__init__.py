"""Analyses of twins and of gaps between groups: decompositions, intervals and diagnostics."""

from fairtwin.analysis.contrasts import GroupComparison, compare_groups
from fairtwin.analysis.decomposition import Decomposition, decompose
from fairtwin.analysis.diagnostics import Diagnostics, diagnose
from fairtwin.analysis.flips import flip_bounds, placebo_flips
from fairtwin.analysis.individuals import Explanation, explain, flip_probabilities, score_curve
from fairtwin.analysis.intervals import compare_graphs, counterfactual_intervals
from fairtwin.analysis.mediation.gap import OverlapWarning, decompose_gap
from fairtwin.analysis.mediation.result import GapDecomposition

__all__ = [
    "Decomposition",
    "Diagnostics",
    "Explanation",
    "GapDecomposition",
    "GroupComparison",
    "OverlapWarning",
    "compare_graphs",
    "compare_groups",
    "counterfactual_intervals",
    "decompose",
    "decompose_gap",
    "diagnose",
    "explain",
    "flip_bounds",
    "flip_probabilities",
    "placebo_flips",
    "score_curve",
]
