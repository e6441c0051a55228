"""The coverage and width of 95% intervals on awkward tables, over 200 samples of each."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.awkward import TABLES
from benchmarks.case import Experiment
from fairtwin import SequentialTransport
from fairtwin.analysis import counterfactual_intervals, decompose_gap
from fairtwin.metrics import MetricFrame, selection_rate

SAMPLES, RESAMPLES = range(5001, 5201), 20
#: The column that twins move in each table, and the true mean change. A blank does not change.
MOVES = {
    "mediator_30_missing": ("w", 0.7 * 0.7),
    "panel_100_by_8": ("w", 0.5),
    "survey_weights": ("w", 0.7),
    "skewed_200_of_2000": ("y", 0.0),
    "small_group": ("w", 0.7),
}


def effects(name, table, seed):
    """Split the gap."""
    found = decompose_gap(table.frame, **table.question, random_state=seed).effects
    return found.loc[["direct", "indirect"]].assign(truth=[table.direct, table.indirect])


def twins(name, table, seed):
    """Move one column, and score people by it."""
    (column, truth), frame = MOVES[name], table.frame
    method = SequentialTransport(graph=[("s", column)], sensitive="s", reference=1)
    weights = frame.get(table.options.get("sample_weight"))
    method.fit(frame, sample_weight=weights, clusters=table.options.get("clusters"))
    found = counterfactual_intervals(
        method,
        lambda rows: rows[column].fillna(0) - 10,  # Not a probability, so there is no threshold.
        frame,
        n_resamples=RESAMPLES,
        random_state=seed,
    )
    return found.loc[["demographic_parity"]].assign(truth=truth)


def rates(name, table, seed):
    """Select by the part of the outcome that has one distribution in both groups, about 0."""
    frame = table.frame
    found = MetricFrame(
        metrics=selection_rate,
        y_true=None,
        y_pred=frame["y"] - frame["w"] > 0,
        sensitive_features=frame["s"],
        clusters=frame["id"],
        random_state=seed,
    )
    rows = [found.intervals()[:1].assign(truth=0.5), found.intervals("difference").assign(truth=0)]
    return pd.concat(rows).set_axis(["selection_rate", "difference"])


def summary(question, name, bench):
    """Yield the share of samples with an interval, and among those its coverage and mean width."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        runs = [question(name, TABLES[name](np.random.default_rng(n)), n) for n in SAMPLES]
    for measure, each in pd.concat(runs).groupby(level=0, sort=False):
        given = each.dropna(subset="low")
        yield {
            "measure": measure,
            "truth": each["truth"].iloc[0],
            "bias": (each["estimate"] - each["truth"]).mean(),
            "spread": each["estimate"].std(),
            "given": len(given) / len(each),
            "coverage": given["truth"].between(given["low"], given["high"]).mean(),
            "width": (given["high"] - given["low"]).mean(),
        }


EXPERIMENTS = [
    Experiment("intervals", f"{question.__name__}-{name}", partial(summary, question, name))
    for question, names in {
        effects: TABLES,
        twins: MOVES,
        rates: ["panel_100_by_8", "firms_12"],
    }.items()
    for name in names
]
