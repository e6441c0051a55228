"""Read outcomes, decisions, scores and weights, and choose the positive label and threshold."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain, require_known, suggest
from fairtwin._core.kinds import holds_amounts
from fairtwin._core.types import Label, Vector
from fairtwin._core.vectors import as_column, factorize

_MOST_CODES = 5  # An outcome with more distinct numbers than this is always an amount.
_NEARLY_ALL = 0.95
_DIGITS = 17  # The most that a float holds.


def as_binary(values: Vector, name: str, pos_label: Label = None) -> np.ndarray:
    """Read outcomes or decisions as booleans that are true for ``pos_label``.

    Without ``pos_label`` the values must be booleans, 0 and 1, or -1 and 1.

    Examples
    --------
    >>> as_binary(["yes", "no"], "y_pred", pos_label="yes")
    array([ True, False])
    """
    return as_binaries({name: values}, pos_label)[0]


def as_binaries(
    inputs: Mapping[str, Vector], pos_label: Label = None, *, one_against_rest: bool = False
) -> list[np.ndarray]:
    """Read several inputs, such as outcomes and decisions, that must share their two labels.

    With ``one_against_rest`` and a ``pos_label``, any number of other labels count as negative.
    """
    columns = [as_column(values, name) for name, values in inputs.items()]
    if (pos_label is None or pos_label == 1) and all(map(_is_zero_one, columns)):
        return [column.to_numpy() == 1 for column in columns]
    coded = [label_codes(column) for column in columns]
    labels = list(dict.fromkeys(label for _, found in coded for label in found))
    subject = " and ".join(dict.fromkeys(repr(column.name) for column in columns))
    if len(labels) > 2 and (pos_label is None or not one_against_rest):
        raise ValueError(
            f"Found {len(labels):,} labels in {subject}: {listing(labels)}. This metric needs two, "
            "coded alike in outcomes and decisions. Recode them, or apply a threshold to scores."
        )
    if pos_label is None:
        if not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            raise ValueError(
                f"Found the labels {listing(labels)} in {subject}. Say which is the positive one, "
                f"for example with pos_label={labels[0]!r}."
            )
        pos_label = 1
    elif pos_label not in labels and not _could_be_negative(labels, pos_label):
        raise ValueError(
            f"pos_label={pos_label!r} does not occur in {subject}. {suggest(pos_label, labels)}"
        )
    return [np.array([label == pos_label for label in found])[codes] for codes, found in coded]


def label_codes(column: pd.Series) -> tuple[np.ndarray, list[Label]]:
    """Number the labels in a column of outcomes or decisions, and refuse scores."""
    codes, found = factorize(column)
    labels = found.tolist()
    for label in labels:
        if isinstance(label, Real) and label % 1:
            raise ValueError(
                f"Column {column.name!r} holds {label:g}, which is a score and not a label. "
                "Apply a threshold first, for example score > 0.5."
            )
    return codes, labels


def as_scores(values: Vector, name: str = "y_score") -> np.ndarray:
    """Read finite numbers as floats."""
    column = as_column(values, name).infer_objects()
    require_known(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if column.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {column.name!r} must hold numbers, but it has type {column.dtype} and starts "
            f"with {plain(column.iloc[0])!r}. Convert it, for example with pandas.to_numeric."
        )
    return column.to_numpy(dtype=float)


def as_weights(values: Vector | None, name: str = "sample_weight") -> np.ndarray | None:
    """Read sample weights, which may be ``None``."""
    if values is None:
        return None
    weights = as_scores(values, name)
    if weights.min() < 0:
        raise ValueError(f"{name} holds {weights.min():g}. Weights cannot be negative.")
    return weights


def is_amount(values: Vector, pos_label: Label = None) -> bool:
    """Tell whether an outcome is an amount, count or rating, and not 0/1 with codes such as 9."""
    column = as_column(values, "y").infer_objects()
    if pos_label is not None or not (column.dtype.kind in "iuf" or holds_amounts(column)):
        return False
    found = set(column.dropna().unique()[: _MOST_CODES + 1])
    counted = 1 not in found or found >= {0, 1, 2} or found >= {1, 2, 3, 4}
    return len(found) > (2 if counted else _MOST_CODES)


def as_truth(
    values: Vector | None, name: str, pos_label: Label, threshold: float | None
) -> np.ndarray | None:
    """Mark the positive outcomes. An amount is positive above a threshold, if there is one."""
    if values is None:
        return None
    if not is_amount(values, pos_label):
        return as_binary(values, name, pos_label)
    return None if threshold is None else as_scores(values, name) > threshold


def settle_threshold(
    threshold: float | None, scores: np.ndarray, y: Vector | None = None, pos_label: Label = None
) -> float | None:
    """Check a threshold. The default is 0.5 for probabilities, and otherwise ``None``.

    If ``y`` is an amount, its scores are never probabilities. If it is binary they must be, so it
    is an error unless nearly all lie between -0.5 and 1.5.

    Examples
    --------
    >>> settle_threshold(None, np.array([0.1, 0.3])), settle_threshold(None, np.array([900, 1200]))
    (0.5, None)
    """
    if threshold is not None:
        if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
            raise ValueError(f"`threshold` must be a finite number, not {threshold!r}.")
        return float(threshold)
    if y is None:
        return 0.5 if ((scores >= 0) & (scores <= 1)).all() else None
    if is_amount(y, pos_label):
        return None
    if np.mean(np.abs(scores - 0.5) <= 1) >= _NEARLY_ALL:  # As a linear probability model gives.
        return 0.5
    return require_threshold(None, scores)


def require_threshold(threshold: float | None, scores: np.ndarray) -> float:
    """Return :func:`settle_threshold`, and raise if the scores have no default."""
    if (threshold := settle_threshold(threshold, scores)) is None:
        raise ValueError(
            f"The scores run from {scores.min():g} to {scores.max():g}, so they are not "
            "probabilities. Set `threshold` to the score above which a decision is positive."
        )
    return threshold


def implied_threshold(scores: np.ndarray, decisions: np.ndarray) -> float | None:
    """Find a threshold that gives the decisions, if there is one: 0.5, or else the shortest.

    Examples
    --------
    >>> implied_threshold(np.array([0.18, 0.23, 0.6]), np.array([False, True, True]))
    0.2
    """
    refused = np.max(scores[~decisions], initial=scores.min(initial=0) - 1)
    accepted = np.min(scores[decisions], initial=scores.max(initial=1) + 1)
    if refused >= accepted:
        return None
    rounded = [round((refused + accepted) / 2, digits) for digits in range(_DIGITS)]
    return float(next(each for each in [0.5, *rounded, refused] if refused <= each < accepted))


def effective_size(weights: np.ndarray) -> float:
    """Return the effective sample size of weighted rows (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def exact_limit(hits: np.ndarray, misses: np.ndarray, quantile: float) -> np.ndarray:
    """Give the Clopper-Pearson limit of the proportion ``hits / (hits + misses)``.

    Examples
    --------
    >>> exact_limit(np.array([0]), np.array([5]), 0.975).round(3)
    array([0.522])
    """
    from scipy.special import betaincinv

    if quantile < 0.5:
        return np.where(hits > 0, betaincinv(hits, misses + 1, quantile), 0.0)
    return np.where(misses > 0, betaincinv(hits + 1, misses, quantile), 1.0)


def _is_zero_one(column: pd.Series) -> bool:
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return False
    values = column.to_numpy()
    return values.dtype.kind == "b" or bool(((values == 0) | (values == 1)).all())


def _could_be_negative(labels: list[Label], pos_label: Label) -> bool:
    """Tell a batch with no positive row from a ``pos_label`` of the wrong type or spelling."""
    return (
        len(labels) == 1
        and isinstance(labels[0], str) == isinstance(pos_label, str)
        and str(labels[0]).strip().casefold() != str(pos_label).strip().casefold()
    )
