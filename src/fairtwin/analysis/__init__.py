"""Questions to ask of twins: why scores change, how surely, and whether to believe it."""

from fairtwin.analysis.decomposition import Decomposition, decompose
from fairtwin.analysis.decomposition import moved_rows as moved_rows
from fairtwin.analysis.diagnostics import Diagnostics, diagnose
from fairtwin.analysis.refits import compare_graphs, counterfactual_intervals

__all__ = [
    "Decomposition",
    "Diagnostics",
    "compare_graphs",
    "counterfactual_intervals",
    "decompose",
    "diagnose",
]
