"""Ten million rows through Dask, on two workers with a memory limit, beside all in memory."""

from pathlib import Path
from types import SimpleNamespace

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

from benchmarks.case import Case, Target, ours
from benchmarks.checks import same_numbers
from benchmarks.inputs import build, world
from benchmarks.shared import four_metrics
from fairtwin import SequentialTransport, dask, metrics
from fairtwin.datasets import make_population

_FILES, _ROWS, _LIMIT = 40, 250_000, 750_000_000
#: A worker pauses at 80% of its limit, and may never resume. So it gets the guide's limit.
_WORKER_LIMIT = "1GB"
_GROUPS = ["s", "town"]


def folder():
    """Write the people as Parquet files that store no index."""
    Path("people").mkdir()
    for number in range(_FILES):
        people = make_population("categories", _ROWS, random_state=number).frame
        people["y"] = people["years"] > 12
        people.to_parquet(f"people/{number:02}.parquet", index=False)
    return SimpleNamespace(method=build(SequentialTransport, world("categories", 1)))


def _model(rows):
    return expit(rows["pay"] - 2 + (rows["trade"] == "law"))


def on_two_workers(data):
    """Start a cluster, fit on a sample, then move, score and count every row."""

    def work():
        limits = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": _WORKER_LIMIT}
        local = {"host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**limits, **local) as cluster, Client(cluster):
            rows = dask.label_rows(dd.read_parquet("people"))
            scored = dask.score(dask.fit(data.method, rows), _model, rows)
            found = dask.metric_frame(
                scored.assign(decision=scored["twin_score"] > 0.5),
                metrics=four_metrics(metrics),
                y_true="y",
                y_pred="decision",
                sensitive_features=_GROUPS,
            )
        return [found.by_group, found.sizes]

    return work


def in_memory(data):
    """Do the same on one pandas frame. Dask only draws the sample, so that it is the same."""

    def work():
        people = pd.read_parquet("people")
        method = dask.fit(data.method, dd.from_pandas(people, npartitions=1))
        _model(people)
        found = metrics.MetricFrame(
            metrics=four_metrics(metrics),
            y_true=people["y"],
            y_pred=_model(method.transform(people)) > 0.5,
            sensitive_features=people[_GROUPS],
        )
        return [found.by_group, found.sizes]

    return work


CASES = [
    Case(
        "dask",
        f"Fit, move, score and count {_FILES * _ROWS:,} rows of `categories`, on two workers",
        folder,
        ours(on_two_workers),
        [ours(in_memory, "one pandas frame")],
        same_numbers,
        Target(memory=_LIMIT),
        wall=True,
    )
]
