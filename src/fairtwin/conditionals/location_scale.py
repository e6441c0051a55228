"""A continuous variable as a centre plus a spread times noise, on a scale that suits it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin._core.rounding import on_grid
from fairtwin.conditionals.arrays import combine, quantiles
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Persons, Sample
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.learners import Regressor
from fairtwin.conditionals.smoother import FEW_UPDATES, UPDATES, Prior, Smoother
from fairtwin.conditionals.support import Support
from fairtwin.conditionals.transformation import Transformation, choose_scale

#: The fit stops when a round changes the residuals by less than this share, or after these rounds.
_TOLERANCE, _MOST_ROUNDS = 0.06, 4
#: Fitted spreads are clipped at these quantiles.
_SPREADS = [0.001, 0.999]
#: A learner is trained on at most this many rows.
_LEARNER_ROWS = 100_000
#: The score uses a second function of the residual beyond this many rows, and a third beyond this.
_ROWS_FOR_TWO, _ROWS_FOR_THREE = 60, 400
#: Residuals are clipped at this many units, or under least squares at this many.
_CLIP, _HUBER = 1e3, 4
#: A normal score beyond this has a rank of 0 or 1 in floating point.
_FAR = 8.0
#: A Cramér-von Mises distance that is seldom exceeded if the groups' noise has one shape.
_CHANCE_DISTANCE = 0.15
#: A smaller group than this always takes the pooled shape.
_FEWEST_ROWS = 20
#: This slope keeps the pieces strictly increasing when residuals tie.
_RAMP = 1e-9
_RAREST, _TINY, _RIDGE = 1e-15, 1e-9, 1e-6

#: Common slopes and a shift for each group: a twin keeps the person's residual.
LINE = Prior(lines=0.0, own_lines=0.0, others=0.0, most_own=Term.CONSTANT)
ADDITIVE = Prior(lines=0.0, own_lines=0.5, others=1.2)
#: The spread is harder to estimate than the centre, so its terms need more evidence.
SPREAD = Prior(lines=1.0, own_lines=2.5, others=2.0, own_constants=1.0, most=Term.FINE_CURVE)


@dataclass
class _FisherScoring:
    """Fisher scoring for the centre and the log spread of ``values``, under unknown noise.

    Each step estimates the likelihood score from the residuals themselves. So it is close to
    least squares for normal noise, and robust and efficient for skewed or heavy-tailed noise.
    """

    values: np.ndarray
    centre: np.ndarray | float
    log_spread: np.ndarray | float
    weights: np.ndarray | None
    #: Whether the centre is Huber's robust mean, in place of the maximum likelihood location.
    least_squares: bool
    #: The part of the centre that a learner supplies.
    offset: np.ndarray | float = 0.0

    def residuals(self) -> np.ndarray:
        """Return each row's distance from the centre, in units of the spread."""
        return (self.values - self.centre) * np.exp(-self.log_spread)

    def for_centre(self) -> tuple[np.ndarray, np.ndarray | float]:
        """Return the working response for the centre, and its precision."""
        step, information = self._step(for_spread=False)
        spread = np.exp(self.log_spread)
        return self.centre + spread * step, information / spread**2

    def for_spread(self) -> tuple[np.ndarray, float]:
        """Return the working response for the log spread, and its precision."""
        step, information = self._step(for_spread=True)
        return self.log_spread + step, information

    def _step(self, for_spread: bool) -> tuple[np.ndarray, float]:
        """Return each row's Newton step, and the information that one row carries.

        The likelihood score is projected on a few functions of the residual. Integration by parts
        gives the projection from their derivatives, with no need to estimate a density.
        """
        residuals = self.residuals()
        unit = 2 * quantiles(np.abs(residuals), 0.5) + _TINY
        r = (residuals / unit).clip(-_CLIP, _CLIP)
        q = 1 / (1 + r * r)
        if for_spread:
            shapes = [(np.log(q), -2 * r * q), (r * r, 2 * r), (q, -2 * r * q * q)]
        elif self.least_squares:
            shapes = [(r.clip(-_HUBER, _HUBER), 1.0 * (np.abs(r) < _HUBER))]
        else:
            root = np.sqrt(q)
            shapes = [(r * root, q * root), (r, np.ones(len(r))), (q, -2 * r * q * q)]
        shapes = shapes[: 1 + (len(r) > _ROWS_FOR_TWO) + (len(r) > _ROWS_FOR_THREE)]
        centred = np.array([each - np.average(each, weights=self.weights) for each, _ in shapes])
        slopes = np.array([slope @ r if for_spread else slope.sum() / unit for _, slope in shapes])
        gram = np.vecdot(centred[:, None], centred)
        weights = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), slopes)
        information = max(weights @ slopes / len(r), _RIDGE)
        return weights @ centred / information, float(information)


class LocationScale(Fitted):
    """Fit ``g(x) = centre(parents) + spread(parents) * noise`` in all groups together.

    Centre and log spread are penalised regressions, updated in turn. The noise has one shape in
    each group.

    Parameters
    ----------
    sample : Sample
        The rows of the variable's body.
    support : Support
        Says how the values were rounded.
    basis : Basis
        The terms of the parents.
    scale : Transformation or None
        The function ``g``. With ``None``, it is chosen by likelihood.
    priors : tuple
        The priors of the centre and the log spread. Without the second, all have the same noise.
    learner : Regressor, optional
        A flexible regression that is added to the centre.
    """

    def __init__(
        self,
        sample: Sample,
        support: Support,
        basis: Basis,
        scale: Transformation | None,
        priors: tuple[Prior, Prior | None],
        learner: Regressor | None = None,
    ) -> None:
        self._support, self._basis, self._learner = support, basis, learner
        (self._centre, self._spread), smoother = priors, Smoother(basis, sample)
        cells = support.cell(sample.values)
        # The first round only gives starting values: it takes few updates, and selects no terms.
        if scale is None:
            self._scale, *start = choose_scale(cells, smoother.design, basis.terms, sample)
            fit = self._scoring(cells, sample, *start)
            self._round(fit, smoother, [None, None], FEW_UPDATES)
        else:
            self._scale = scale
            fit = self._scoring(cells, sample, 0.0, 0.0)
            rough = replace(fit, least_squares=True)
            coefficients = smoother.fit(self._centre, *rough.for_centre(), updates=FEW_UPDATES)[0]
            rough.centre = smoother.predict(coefficients)
            if learner is not None:
                self._train(learner, rough, coefficients[:, 0], sample)
            fit.centre, fit.offset = rough.centre, rough.offset
        self._variances: list[Any] = [None, None]
        for _ in range(_MOST_ROUNDS):
            before = fit.residuals()
            self._variances = self._round(fit, smoother, [self._variances[0], None], UPDATES)
            if np.abs(fit.residuals() - before).mean() < _TOLERANCE * np.abs(before).mean():
                break
        self._store(fit, sample)

    def _update(self, sample: Sample) -> None:
        """Take one more round from this fit."""
        smoother, cells = Smoother(self._basis, sample), self._support.cell(sample.values)
        centre, log_spread = map(smoother.predict, self._coefficients.swapaxes(0, 1))
        fit = self._scoring(cells, sample, centre, log_spread.clip(*self._limits))
        starts = [None if v is None else self._basis.reopened(v) for v in self._variances]
        if self._learner is not None:
            fit.centre += self._learner(sample.parents, sample.groups)
            self._train(self._learner, fit, self._coefficients[:, 0, 0], sample)
        elif starts[0] is not None:
            # A group's shift that is shrunk to zero in every resample would give an interval of no
            # width. With a learner it stays shrunk, since a refit also completes the first fit.
            starts[0][1, 0] = np.inf
        self._round(fit, smoother, starts, FEW_UPDATES)
        self._store(fit, sample)

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> "Rounded":
        """Return the distribution in ``group`` for each row of ``parents``."""
        centre, log_spread = combine(self._basis(parents), self._coefficients[group]).T
        if self._learner is not None:
            centre = centre + self._learner(parents, np.full(len(parents), group))
        spread = np.exp(log_spread.clip(*self._limits))
        return Rounded(self._support, self._scale, centre, spread, self._noise[group])

    def count_terms(self) -> tuple[int, int, int]:
        """Count the coefficients in use, the centre's curves, and its interactions."""
        kinds, (common, own) = self._basis.kinds, self._variances[0] > 0
        curves = np.sum(common & np.isin(kinds, [Term.TRANSFORMED, Term.CURVE, Term.FINE_CURVE]))
        pairs = max(np.sum(common & (kinds == kind)) for kind in (Term.PRODUCT, Term.SURFACE))
        return int(np.count_nonzero(self._coefficients)), int(curves), int(pairs + own[1:].any())

    def _scoring(
        self, cells: tuple, sample: Sample, centre: Any, log_spread: Any
    ) -> _FisherScoring:
        # Groups seldom differ in a discrete variable by a pure shift, so the line matches means.
        means = self._spread is None and self._support.discrete
        return _FisherScoring(
            self._scale.dequantise(*cells), centre, log_spread, sample.weights, means
        )

    def _train(
        self, learner: Regressor, fit: _FisherScoring, shifts: np.ndarray, sample: Sample
    ) -> None:
        """Fit the learner to the centre less each group's shift, which the smoother keeps."""
        (target, precision), shifts = fit.for_centre(), shifts[sample.groups]
        weights = on_grid(precision / np.mean(precision) * sample.counts)
        working = replace(sample, values=target - shifts, weights=weights)
        self._learner = learner.trained(working.thinned(_LEARNER_ROWS))
        fit.offset = self._learner(sample.parents, sample.groups)
        fit.centre = fit.offset + shifts

    def _round(self, fit: _FisherScoring, smoother: Smoother, starts: list, updates: int) -> list:
        """Update the centre and then the spread, and return their new prior variances."""
        target, precision = fit.for_centre()
        centre, for_centre = smoother.fit(
            self._centre, target - fit.offset, precision, starts[0], updates
        )
        fit.centre = fit.offset + smoother.predict(centre)
        spread, for_spread = np.zeros_like(centre), None
        if self._spread is not None:
            spread, for_spread = smoother.fit(self._spread, *fit.for_spread(), starts[1], updates)
            fitted = smoother.predict(spread)
            fit.log_spread = fitted.clip(*quantiles(fitted, _SPREADS))
        self._coefficients = np.stack([centre, spread], axis=1)
        return [for_centre, for_spread]

    def _store(self, fit: _FisherScoring, sample: Sample) -> None:
        """Keep the lines and the other terms in use, and learn the shape of the noise."""
        self._basis, self._coefficients = self._basis.in_use(self._coefficients)
        self._limits = np.min(fit.log_spread), np.max(fit.log_spread)
        residuals = replace(sample, values=fit.residuals())
        self._noise = _fit_noise(residuals, pooled_only=self._spread is None)


@dataclass(frozen=True)
class Rounded(Distribution):
    """For each of some rows, a continuous distribution that is rounded to a support's body."""

    support: Support
    scale: Transformation
    centre: np.ndarray
    spread: np.ndarray
    noise: Transformation

    def below(self, points: np.ndarray) -> np.ndarray:
        """Return each row's probability of falling below its point, before the rounding."""
        return ndtr(self.noise((self.scale(points) - self.centre) / self.spread))

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of falling below each value, and of not exceeding it."""
        low, high = self.support.cell(values)
        below = self.below(low)
        if high is low:
            return below, below
        first, last = values <= self.support.lows[0], values >= self.support.highs[-1]
        # The end values take whatever falls beyond them.
        return np.where(first, 0.0, below), np.where(last, 1.0, self.below(high))

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Return the least value whose ``cdf`` reaches each rank."""
        scores = ndtri(ranks.clip(_RAREST, 1 - _RAREST))
        points = self.scale.inverse(self.centre + self.spread * self.noise.inverse(scores))
        return self.support.snap(points).clip(self.support.lows[0], self.support.highs[-1])


def _fit_noise(residuals: Sample, pooled_only: bool) -> list[Transformation]:
    """Map each group's residuals to standard normal scores.

    A group keeps the pooled shape until its own residuals clearly depart from it. Errors in a
    shared shape cancel in the transport, which applies it once in each direction.
    """
    size = len(residuals.values)
    edge = ndtri(1 - 0.5 / max(size, 2))
    scores = np.linspace(-edge, edge, 3 + 2 * int(size ** (1 / 3)))
    pooled = quantiles(residuals.values, ndtr(scores), residuals.weights)
    shapes = []
    for _, rows in residuals.by_group():
        own, points = residuals.take(rows), pooled
        if _FEWEST_ROWS <= (count := len(own.values)) < size and not pooled_only:
            even = (np.arange(count) + 0.5) / count
            found = quantiles(own.values, np.r_[even, ndtr(scores)], own.weights)
            ranks = ndtr(np.interp(found[:count], pooled + _RAMP * scores, scores))
            distance = own.counts.sum() * np.mean((ranks - even) ** 2)
            share = max(0.0, 1 - _CHANCE_DISTANCE * (1 - count / size) / distance)
            points = pooled + share * (found[count:] - pooled)
        points = points + _RAMP * scores
        middle = len(points) // 2
        ends = points[[0, -1]] + 2 * (points[[0, -1]] - points[middle]) * (_FAR / edge - 1)
        shapes.append(Transformation(np.r_[ends[0], points, ends[1]], np.r_[-_FAR, scores, _FAR]))
    return shapes
