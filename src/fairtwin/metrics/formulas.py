"""Metrics as formulas on the confusion counts, and how to recognise a function as one of them."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fairtwin._core.outcomes import as_binaries, label_codes
from fairtwin._core.types import Label, Vector
from fairtwin._core.vectors import as_column
from fairtwin.metrics.counts import OUTCOMES


def proportion(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Compute a plain proportion, the one kind of metric that has an exact interval."""
    return hits / (hits + misses)


def _fbeta(tp: np.ndarray, fn: np.ndarray, fp: np.ndarray, beta: float = 1.0) -> np.ndarray:
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


def _balanced(tn: np.ndarray, fp: np.ndarray, fn: np.ndarray, tp: np.ndarray) -> np.ndarray:
    return (proportion(tp, fn) + proportion(tn, fp)) / 2


def _matthews(tn: np.ndarray, fp: np.ndarray, fn: np.ndarray, tp: np.ndarray) -> np.ndarray:
    # Floats, because a product of four counts can overflow an integer.
    return (tp * tn - fp * fn) / np.sqrt(1.0 * (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


@dataclass(frozen=True)
class Formula:
    """A metric that depends on the rows only through their confusion counts.

    Attributes
    ----------
    parts : tuple of str
        The sums of outcomes that it reads, such as ``("tp", "fn")`` or ``("tp+fp", "tn+fn")``.
    function : callable
        The metric, given those sums. By default, the first one's share of the two.
    reads : {"both", "decisions", "agreement"}
        What matters in a row: outcome and decision, the decision alone, or whether they agree.
    pos_label, zero_division
        The positive label, and the value of 0 / 0.
    any_classes : bool
        Whether the original function also accepts labels other than two numeric classes.
    """

    parts: tuple[str, ...]
    function: Callable[..., np.ndarray] = proportion
    reads: str = "both"
    pos_label: Label = None
    zero_division: float = np.nan
    any_classes: bool = False

    def parts_of(self, counts: Any) -> list[np.ndarray]:
        """Add up the four counts, each a number or an array, into the :attr:`parts`."""
        named = dict(zip(OUTCOMES, counts, strict=True))
        return [reduce(np.add, (named[name] for name in part.split("+"))) for part in self.parts]

    def of_parts(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        """Evaluate the metric on the result of :meth:`parts_of`."""
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self.function(*parts)
        if np.isnan(self.zero_division):
            return values
        return np.where(np.isnan(values), self.zero_division, values)

    def __call__(self, counts: Any) -> np.ndarray:
        """Evaluate the metric on the four counts."""
        return self.of_parts(self.parts_of(counts))

    def takes(self, y_true: Vector, y_pred: Vector) -> bool:
        """Say whether the formula applies to these labels. If not, the function is called."""
        if not self.any_classes:
            return True
        columns = as_column(y_true, "y_true"), as_column(y_pred, "y_pred")
        labels = {label for column in columns for label in label_codes(column)[1]}
        return (
            labels <= {0, 1} or labels <= {-1, 1} or (len(labels) < 3 and self.pos_label in labels)
        )

    def read(self, y_true: Vector, y_pred: Vector) -> list[Any]:
        """Turn outcomes and decisions into booleans, as far as this metric looks at them."""
        if self.reads == "decisions":
            return [False, *as_binaries({"y_pred": y_pred}, self.pos_label, one_against_rest=True)]
        if self.reads == "agreement":
            return [True, _agreement(y_true, y_pred)]
        return as_binaries({"y_true": y_true, "y_pred": y_pred}, self.pos_label)


def _agreement(y_true: Vector, y_pred: Vector) -> np.ndarray:
    """Say where the decision equals the outcome, for any number of classes."""
    truth, classes = label_codes(as_column(y_true, "y_true"))
    decisions, answers = label_codes(as_column(y_pred, "y_pred"))
    position = {label: code for code, label in enumerate(classes)}
    if len(classes) + len(answers) > 2 and not position.keys() & set(answers):
        raise ValueError(
            f"y_true has labels such as {classes[0]!r} and y_pred such as {answers[0]!r}, with "
            "none in common. Code them alike."
        )
    return np.array([position.get(label, -1) for label in answers])[decisions] == truth


#: Formulas, under the names of their functions here and in fairlearn, or in scikit-learn.
FORMULAS = {
    "selection_rate": Formula(("tp+fp", "tn+fn"), reads="decisions"),
    "true_positive_rate": Formula(("tp", "fn")),
    "false_positive_rate": Formula(("fp", "tn")),
    "true_negative_rate": Formula(("tn", "fp")),
    "false_negative_rate": Formula(("fn", "tp")),
    "accuracy_score": Formula(("tp+tn", "fp+fn"), reads="agreement"),
    "zero_one_loss": Formula(("fp+fn", "tp+tn"), reads="agreement"),
    "precision_score": Formula(("tp", "fp")),
    "recall_score": Formula(("tp", "fn")),
    "jaccard_score": Formula(("tp", "fp+fn")),
    "f1_score": Formula(("tp", "fn", "fp"), _fbeta),
    "fbeta_score": Formula(("tp", "fn", "fp"), _fbeta),
    "balanced_accuracy_score": Formula(tuple(OUTCOMES), _balanced, any_classes=True),
    "matthews_corrcoef": Formula(tuple(OUTCOMES), _matthews, any_classes=True),
}
_MODULES = ("fairtwin.metrics.rates", "fairlearn.metrics", "sklearn.metrics")
_DEFAULTS = {"average": "binary", "normalize": True, "adjusted": False, "zero_division": "warn"}


def known_name(metric: Any) -> str | None:
    """Name a function of this package, fairlearn or scikit-learn, without importing those."""
    name = getattr(metric, "__name__", "")
    functions = (getattr(sys.modules.get(module), name, None) for module in _MODULES)
    return name if any(metric is function for function in functions) else None


def recognise(metric: Callable[..., Any], pos_label: Label = None) -> Formula | None:
    """Find the formula that gives the same answers as ``metric``, if there is one.

    ``pos_label`` applies unless the metric is a ``functools.partial`` that binds its own.
    """
    options: dict[str, Any] = {}
    while isinstance(metric, partial) and not metric.args:
        options, metric = metric.keywords | options, metric.func
    if (name := known_name(metric)) not in FORMULAS:
        return None
    options = {
        key: value for key, value in options.items() if (key, value) not in _DEFAULTS.items()
    }
    formula = replace(FORMULAS[name], pos_label=options.pop("pos_label", pos_label))
    fill = options.get("zero_division")
    if fill in (0, 1) or (isinstance(fill, float) and np.isnan(fill)):
        formula = replace(formula, zero_division=options.pop("zero_division"))
    if name == "fbeta_score":
        if not 0 <= options.get("beta", -1) < np.inf:
            return None
        formula = replace(formula, function=partial(_fbeta, beta=options.pop("beta")))
    return None if options else formula  # Any other option needs the function itself.
