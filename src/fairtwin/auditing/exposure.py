"""Tell whether predictions of a count are totals, or rates for each unit of exposure."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.stats import linregress

from fairtwin._core.checks import plain
from fairtwin._core.spelling import fold
from fairtwin.auditing.description import Description

#: The standard errors by which one reading must fit better, and by which a misfit is beyond doubt.
_EVIDENCE, _BEYOND_DOUBT = 2, 4
#: The most elasticity that rates have, and the least that totals have, with a fee and without.
_OF_RATES, _OF_FEES, _OF_TOTALS = 0.1, 0.5, 0.9
#: Predictions that sum to this many times the count, or its inverse, are in another unit.
_OTHER_UNIT = 3


def is_exposure(weights: pd.Series, scores: pd.Series, outcome: pd.Series | None) -> bool:
    """Tell whether weights are an exposure: by their name, or because a count grows with them."""
    if outcome is None or outcome.min() != 0 or (outcome % 1).any():
        return False
    return _for_rates(weights, scores, outcome) > _EVIDENCE or "expos" in fold(weights.name)


def are_totals(
    exposure: pd.Series, scores: pd.Series, outcome: pd.Series | None, reads_exposure: bool | None
) -> bool:
    """Tell totals from rates. Raise unless there is evidence for one, and none for the other.

    ``reads_exposure`` says whether the model reacts to the exposure, if it can be called.
    """
    misfits = [0.0, 0.0]  # Of the outcome's sum, if the scores are rates and if they are totals.
    if outcome is not None:
        misfits = [abs(_misfit(outcome, each)) for each in (scores * exposure, scores)]
    if exposure.nunique() == 1:  # Both readings give the same ratios between groups.
        return misfits[1] < misfits[0]
    low, high = _elasticity(exposure, scores)
    if reads_exposure and low > _OF_FEES:
        return True
    votes = {False} if reads_exposure is False else set()
    if (low < _OF_RATES) != (high > _OF_TOTALS):
        votes.add(high > _OF_TOTALS)
    if outcome is not None and abs(for_rates := _for_rates(exposure, scores, outcome)) > _EVIDENCE:
        votes.add(for_rates < 0)
    if min(misfits) < _EVIDENCE < abs(misfits[0] - misfits[1]):
        votes.add(misfits[1] < misfits[0])
    if len(votes) != 1:
        raise ValueError(
            "The data do not show whether the predictions are totals, or rates for each unit of "
            f"{exposure.name!r}. Name that column in `exposure`, and set `predicts` to 'totals' "
            "or 'rates'."
        )
    return bool(votes.pop())


def require_same_unit(expected: pd.Series, outcome: pd.Series, exposure: Hashable) -> None:
    """Raise if the expected counts are far too many or too few to be predictions of the outcome."""
    predicted, actual = expected[outcome.notna()].sum(), outcome.sum()
    is_near = actual / _OTHER_UNIT < predicted < actual * _OTHER_UNIT
    if not is_near and abs(_misfit(outcome, expected)) > _BEYOND_DOUBT:
        raise ValueError(
            f"With the exposure {exposure!r}, the predictions come to {predicted:,.0f} in all, "
            f"but {outcome.name!r} to {actual:,.0f}. Give the exposure in the unit of the "
            "predicted rates, such as years. If they predict something else, leave out `outcome`."
        )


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


def _elasticity(exposure: pd.Series, scores: pd.Series) -> tuple[float, float]:
    """Give wide confidence limits for the scores' elasticity: 1 if proportional, 0 if flat."""
    line = linregress(exposure / exposure.mean(), scores / (scores.mean() or 1))
    margin = _BEYOND_DOUBT * np.nan_to_num(line.stderr)
    return line.slope - margin, line.slope + margin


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
