"""A continuous variable as a centre plus a spread times noise, on a scale that suits it."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin.conditionals import warp
from fairtwin.conditionals.base import Sample
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.fisher import FisherScoring
from fairtwin.conditionals.jumps import find_jumps
from fairtwin.conditionals.noise import fit_scores
from fairtwin.conditionals.smoother import FEW_UPDATES, UPDATES, Smoother, combine
from fairtwin.conditionals.support import Support

# The evidence that lines, and other terms, need. The spread, being subtler, needs more.
_CENTRE_PENALTY, _SPREAD_PENALTY = (0.0, 1.2), (1.0, 2.0)
_MOST_ROUNDS = 4


class LocationScale:
    """Fit ``g(x) = centre(parents) + spread(parents) * noise`` in all groups together.

    The scale ``g`` is chosen by likelihood. Centre and log spread are penalised regressions,
    updated in turn. The noise has one shape in each group.

    Parameters
    ----------
    sample : Sample
        The rows of the variable's body.
    support : Support
        Says how the values were rounded.
    basis : Basis
        The terms of the parents.
    flexible : bool
        If false, the scale is the plain one and no thresholds are sought.
    """

    def __init__(self, sample: Sample, support: Support, basis: Basis, flexible: bool) -> None:
        design, cells = basis(sample.parents), support.cell(sample.values)
        options = warp.candidates(*cells)[: None if flexible else 1]
        self._warp, centre, spread = warp.choose(
            options, *cells, design, basis.terms, sample.groups, sample.n_groups
        )
        fit = FisherScoring(self._warp.spread_over(*cells), centre, spread, sample.weights)
        # The first round only brings the fit near, so it takes few updates.
        for_centre, for_spread = _smoothers(basis, design, sample, FEW_UPDATES)
        fit.update_centre(for_centre)
        if flexible and (jumps := find_jumps(sample, fit.residuals().clip(-10, 10))):
            basis = basis.with_jumps(jumps)
            design = basis(sample.parents)
            for_centre, for_spread = _smoothers(basis, design, sample, FEW_UPDATES)
            fit.update_centre(for_centre)
        fit.update_spread(for_spread)
        (for_centre, for_spread), variances = _smoothers(basis, design, sample), None
        for _ in range(_MOST_ROUNDS):
            before = fit.residuals()
            centre, variances = fit.update_centre(for_centre, variances)
            spread, spread_variances = fit.update_spread(for_spread)
            if np.abs(fit.residuals() - before).mean() < 0.06 * np.abs(before).mean():
                break
        self._variances = for_centre.reopened(variances), for_spread.reopened(spread_variances)
        self._store(basis, centre, spread, fit, sample)

    def refit(self, sample: Sample, support: Support) -> Self:
        """Return a copy that has taken one more round from this fit, on a resample."""
        smoothers = _smoothers(self._basis, self._basis(sample.parents), sample, FEW_UPDATES)
        centre, log_spread = (smoothers[part].predict(self._table[:, part]) for part in (0, 1))
        heights = self._warp.spread_over(*support.cell(sample.values))
        fit = FisherScoring(heights, centre, log_spread.clip(*self._limits), sample.weights)
        other = copy(self)
        centre = fit.update_centre(smoothers[0], self._variances[0])[0]
        spread = fit.update_spread(smoothers[1], self._variances[1])[0]
        other._store(self._basis, centre, spread, fit, sample)
        return other

    def given(self, parents: np.ndarray, group: int) -> "Continuous":
        """Return the distribution in ``group`` for each row of ``parents``."""
        centre, log_spread = combine(self._basis(parents), self._table[group]).T
        spread = np.exp(log_spread.clip(*self._limits))
        return Continuous(self._warp, centre, spread, self._scores[group])

    def _store(
        self,
        basis: Basis,
        centre: np.ndarray,
        spread: np.ndarray,
        fit: FisherScoring,
        sample: Sample,
    ) -> None:
        """Keep the lines and the other terms in use, and learn the shape of the noise."""
        table = np.stack([centre, spread], axis=1)
        used = np.flatnonzero(table.any(axis=(0, 1)) | (basis.terms <= Term.LINE))
        self._basis, self._table = basis.keep(used), np.ascontiguousarray(table[:, :, used])
        self._limits = fit.log_spread.min(), fit.log_spread.max()
        self._scores = fit_scores(replace(sample, values=fit.residuals()))


@dataclass(frozen=True)
class Continuous:
    """A continuous distribution for each of some rows."""

    scale: warp.Warp
    centre: np.ndarray
    spread: np.ndarray
    scores: warp.Warp

    def cdf(self, points: np.ndarray) -> np.ndarray:
        """Return each row's probability of falling below its point."""
        return ndtr(self.scores((self.scale(points) - self.centre) / self.spread))

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Invert :meth:`cdf`, within the range that was seen."""
        scores = ndtri(ranks.clip(1e-15, 1 - 1e-15))
        return self.scale.inverse(self.centre + self.spread * self.scores.inverse(scores))


def _smoothers(
    basis: Basis, design: np.ndarray, sample: Sample, updates: int = UPDATES
) -> tuple[Smoother, Smoother]:
    return (
        Smoother(basis, design, sample, _CENTRE_PENALTY, updates=updates),
        Smoother(basis, design, sample, _SPREAD_PENALTY, most=Term.RIPPLE, updates=updates),
    )
