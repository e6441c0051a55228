"""Check and tidy the metrics that a MetricFrame is given, and their arguments."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fairtwin._core.checks import suggest
from fairtwin._core.types import Label, Metrics


def name_metrics(metrics: Metrics) -> dict[Any, Callable[..., Any]]:
    """Read one function, or a dictionary of them, as a dictionary."""
    function: Any = metrics
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", "metric")
    named = dict(metrics) if isinstance(metrics, Mapping) else {name: metrics}
    if not named:
        raise ValueError("metrics is empty. Pass a function, or a dictionary of functions.")
    for metric in named.values():
        if not callable(metric):
            raise TypeError(
                f"metrics must be a function or a dictionary of functions, but has {metric!r}."
            )
    return named


def with_pos_label(metric: Callable[..., Any], pos_label: Label) -> Callable[..., Any]:
    """Bind ``pos_label`` to a function that takes one and has none bound yet."""
    if pos_label is None or "pos_label" in getattr(metric, "keywords", ()):
        return metric
    takes_one = "pos_label" in inspect.signature(metric).parameters
    return partial(metric, pos_label=pos_label) if takes_one else metric


def split_params(given: Any, metrics: dict[Any, Any], single: bool) -> dict[Any, dict[str, Any]]:
    """Group the per-row arguments by metric name, dropping those that are ``None``."""
    given = {} if given is None else given
    nested = dict.fromkeys(metrics, given) if single else given
    if not isinstance(nested, Mapping) or not all(isinstance(p, Mapping) for p in nested.values()):
        shape = "{'sample_weight': weights}"
        shape = shape if single else f"{{{next(iter(metrics))!r}: {shape}}}"
        raise ValueError(f"sample_params must be a dictionary such as {shape}.")
    for name in nested:
        if name not in metrics:
            raise ValueError(f"sample_params names no metric in {name!r}. {suggest(name, metrics)}")
    return {
        name: {key: values for key, values in nested.get(name, {}).items() if values is not None}
        for name in metrics
    }
