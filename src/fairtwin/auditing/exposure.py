"""Tell whether predictions of a count are totals, or rates for each unit of exposure."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import variation

from fairtwin._core.checks import plain
from fairtwin._core.spelling import fold
from fairtwin.auditing.description import Description

#: The standard errors by which one reading must fit better, and by which a misfit is beyond doubt.
_EVIDENCE, _BEYOND_DOUBT = 2, 4
#: Rates may grow with the exposure, up to this elasticity.
_MOST_ELASTICITY = 0.1
#: Predictions that sum to this many times the count, or its inverse, are in another unit.
_OTHER_UNIT = 3


def is_exposure(weights: pd.Series, scores: pd.Series, outcome: pd.Series | None) -> bool:
    """Tell whether weights are an exposure: by their name, or because a count grows with them."""
    if outcome is None or outcome.min() != 0 or (outcome % 1).any():
        return False
    return _for_rates(weights, scores, outcome) > _EVIDENCE or "expos" in fold(weights.name)


def are_totals(
    exposure: pd.Series,
    scores: pd.Series,
    outcome: pd.Series | None,
    reads_exposure: Callable[[], bool],
) -> bool:
    """Tell totals from rates, and raise if the predictions could be either, or are neither."""
    for_rates = 0.0 if outcome is None else _for_rates(exposure, scores, outcome)
    if abs(for_rates) > _EVIDENCE:
        totals = for_rates < 0
    elif outcome is not None and exposure.nunique() == 1:
        totals = abs(_misfit(outcome, scores)) < abs(_misfit(outcome, scores * exposure))
    else:  # Few counts say little, but predicted totals themselves grow with the exposure.
        totals = _poisson_evidence(scores.clip(lower=0), exposure, exposure**0) > 0
        if not totals and _grow_with(exposure, scores) and reads_exposure():
            raise _ambiguous(exposure, "grow with it, but far less than in proportion")
    if outcome is not None:
        _require_level(exposure, scores, outcome.dropna(), totals)
    return totals


def require_exposure_for_counts(study: Description) -> None:
    """Raise if a row with no exposure has events, which leaving it out would lose."""
    if study.is_amount:
        counts, exposure = study.columns.read(study.outcome), study.columns.read(study.weights)
        if (wrong := (exposure == 0) & counts.notna() & (counts != 0)).any():
            raise ValueError(
                f"{wrong.sum():,} row(s) have some {study.outcome!r} but an exposure of 0 in "
                f"{study.weights!r}, first in row {plain(study.columns.rows[wrong.argmax()])!r}. "
                "No rate can count them. Correct their exposure, or delete those rows."
            )


def _require_level(
    exposure: pd.Series, scores: pd.Series, outcome: pd.Series, totals: bool
) -> None:
    """Check a reading of the predictions against the sum of the outcome."""
    expected = scores if totals else scores * exposure
    if abs(_misfit(outcome, expected)) < _BEYOND_DOUBT:
        return
    predicted, actual = expected[outcome.index].sum(), outcome.sum()
    if not totals and abs(_misfit(outcome, scores)) < _EVIDENCE:
        raise _ambiguous(exposure, f"hardly grow with it, yet sum to the actual {outcome.name!r}")
    if not actual / _OTHER_UNIT < predicted < actual * _OTHER_UNIT:
        raise ValueError(
            f"With the exposure {exposure.name!r}, the predictions come to {predicted:,.0f} in "
            f"all, but {outcome.name!r} to {actual:,.0f}. Give the exposure in the unit of the "
            "predicted rates, such as years. If they predict something else, leave out `outcome`."
        )


def _ambiguous(exposure: pd.Series, reason: str) -> ValueError:
    return ValueError(
        f"The predictions may be totals or rates for each unit of {exposure.name!r}: they "
        f"{reason}. If they are totals, divide them by it. If they are rates, multiply them by it."
    )


def _grow_with(exposure: pd.Series, scores: pd.Series) -> bool:
    """Tell whether the scores clearly grow with the exposure, as a premium with a fee does."""
    if min(scores.nunique(), exposure.nunique()) == 1:
        return False
    correlation = scores.corr(exposure)
    elasticity = correlation * variation(scores) / variation(exposure)
    return elasticity > _MOST_ELASTICITY and correlation * np.sqrt(len(scores)) > _BEYOND_DOUBT


def _misfit(outcome: pd.Series, expected: pd.Series) -> float:
    """Give the outcome's sum less the expected one, in standard errors of at least Poisson's."""
    errors = (outcome - expected).dropna()
    return errors.sum() / np.sqrt(max(errors @ errors, expected[errors.index].sum()) or 1)


def _for_rates(exposure: pd.Series, scores: pd.Series, outcome: pd.Series) -> float:
    """Weigh the evidence that the count follows score times exposure, and not the score alone."""
    return _poisson_evidence(outcome[scores > 0].dropna(), scores * exposure, scores)


def _poisson_evidence(counts: pd.Series, one: pd.Series, other: pd.Series) -> float:
    """Test whether ``counts`` are more nearly proportional to ``one`` than to ``other``.

    Returns the log-likelihood ratio of the two Poisson models, in standard errors.
    """
    one, other = (each[counts.index] / each[counts.index].sum() for each in (one, other))
    gains = counts * np.log(one / other).round(9)
    return gains.sum() / (np.linalg.norm(gains) or 1)
