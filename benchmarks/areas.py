"""The areas of the table, in order, and the long runs."""

from benchmarks.cases import (
    analysis,
    book,
    commands,
    interventions,
    metrics,
    partitioned,
    thresholds,
    training,
    transport,
    twins,
)
from benchmarks.experiments.twins import EXPERIMENTS

__all__ = ["AREAS", "EXPERIMENTS"]

AREAS = {
    "Causal twins": twins.CASES,
    "Optimal transport": transport.CASES,
    "Analysis of twins": analysis.CASES,
    "Metrics": metrics.CASES,
    "Interventions": [*interventions.CASES, *thresholds.CASES, *training.CASES],
    "The audit and the command": commands.CASES,
    "Dask": partitioned.CASES,
    "The book": book.CASES,
}
