"""Penalised least squares for several groups at once, with penalties chosen from the data."""

from dataclasses import dataclass

import numpy as np

from fairtwin.conditionals.base import Sample
from fairtwin.conditionals.basis import Basis, Term

_ROWS_AT_ONCE = 2048
#: The most evidence updates in a first fit, and in a refit, which starts near its answer.
UPDATES, FEW_UPDATES = 12, 4
#: The updates stop once no block's degrees of freedom change by this much.
_TOLERANCE = 0.25
#: Prior variances start at these multiples of the sampling variance, for lines and other terms.
_FIRST_FOR_LINES, _FIRST_FOR_OTHERS = 1e5, 100.0
#: The groups' departures start at this share of that.
_FIRST_SHARE = 0.1
#: A block is dropped below this multiple of the sampling variance, or these degrees of freedom.
_LEAST_VARIANCE, _LEAST_FREEDOM = 0.05, 0.02
#: The prior variance of the common constant.
_FLAT = 1e4
#: This share is added to the diagonal, so that collinear terms can be solved without noise.
_JITTER = 1e-7
_TINY = 1e-9


@dataclass(frozen=True)
class Prior:
    """Which terms a regression may use, and how much evidence each needs.

    A penalty of 0 keeps a term whose t statistic exceeds 1. With 1 it needs about 2.4.

    Attributes
    ----------
    lines, own_lines, others, own_constants : float
        The penalties for common lines, the groups' departures from them, all other terms, and the
        groups' departures from the constant.
    most, most_own : Term
        The most flexible kind of common term, and of departure.
    most_variance : float
        The largest prior variance of a block.
    """

    lines: float
    own_lines: float
    others: float
    own_constants: float = 0.0
    most: Term = Term.SURFACE
    most_own: Term = Term.SURFACE
    most_variance: float = _FLAT


class Smoother:
    """Regress a target on blocks of terms, sharing what the groups have in common.

    A group's coefficients are a common part plus a departure from it. Each block has one prior
    variance for the common part and one for the departures, set by MacKay's evidence updates. A
    block with little evidence drops out, so groups that are alike get the same fit, and a small
    group borrows from a large one. Time is linear in the rows and in the groups.

    Parameters
    ----------
    basis : Basis
        The terms, starting with the constant.
    sample : Sample
        Gives the parents, the groups, and any weights of the rows.
    """

    def __init__(self, basis: Basis, sample: Sample) -> None:
        self.design, self._blocks, self._kinds = basis(sample.parents), basis.blocks, basis.kinds
        self._counts, self._spans = sample.counts, sample.by_group()
        self._unweighted_grams: dict[bytes, np.ndarray] = {}

    def fit(
        self,
        prior: Prior,
        target: np.ndarray,
        precision: np.ndarray | float,
        variances: np.ndarray | None = None,
        updates: int = UPDATES,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit ``target``, whose noise has the given ``precision``, in at most so many ``updates``.

        ``variances`` from an earlier fit give a warm start, in which blocks at zero stay out and
        those at NaN start afresh. Those at infinity are not shrunk.

        Returns
        -------
        coefficients : ndarray of shape (n_groups, n_terms)
        variances : ndarray of shape (2, n_blocks)
        """
        # Variances have a row for the common parts, and one for the departures.
        is_line = self._kinds <= Term.LINE
        variances = np.full((2, len(is_line)), np.nan if variances is None else variances)
        variances[:, self._kinds > prior.most] = 0.0
        variances[1, (self._kinds > prior.most_own) | (len(self._spans) == 1)] = 0.0
        penalty = np.where(is_line, [[prior.lines], [prior.own_lines]], prior.others)
        penalty[:, 0] = 0.0, prior.own_constants
        flat = np.isinf(variances)
        flat[0, 0] = True
        columns = np.flatnonzero(np.count_nonzero(variances, axis=0)[self._blocks])
        grams, moments = self._normal_equations(target, precision, columns)
        blocks, largest = self._blocks[columns], np.full(variances.shape[1], _TINY)
        np.maximum.at(largest, blocks, np.einsum("gii->i", grams))
        first = np.where(is_line, _FIRST_FOR_LINES, _FIRST_FOR_OTHERS) / largest
        first = np.minimum(first, prior.most_variance) * [[1.0], [_FIRST_SHARE]]
        variances = np.where(np.isnan(variances), first, variances)
        before, members = np.zeros_like(variances), np.eye(len(largest))[blocks]
        pooled = grams.sum(axis=0)
        for _ in range(updates):
            variances[flat] = _FLAT
            estimate, by_term = _posterior(grams, pooled, moments, variances.take(blocks, 1))
            squares, freedom = by_term @ members
            if np.abs(freedom - before).max() < _TOLERANCE:
                break
            before = freedom
            fresh = np.minimum(squares / (freedom + penalty + _TINY), prior.most_variance)
            fading = (freedom < _LEAST_FREEDOM) & (fresh < variances)
            variances = np.where(fading | (fresh * largest < _LEAST_VARIANCE), 0.0, fresh)
        variances[flat] = _FLAT
        coefficients = np.zeros((len(self._spans), len(self.design)))
        coefficients[:, columns] = estimate
        return coefficients, variances

    def predict(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the fitted value of each training row."""
        return np.concatenate([coefficients[g] @ self.design[:, rows] for g, rows in self._spans])

    def _normal_equations(
        self, target: np.ndarray, precision: np.ndarray | float, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's ``X'WX`` and ``X'Wy``, for the terms in ``columns``."""
        weighted = target * precision * self._counts
        moments = np.array([self.design[:, rows] @ weighted[rows] for _, rows in self._spans])
        if not np.isfinite(moments).all():
            raise np.linalg.LinAlgError("The regression could not be solved.")
        if np.ndim(precision):
            return self._grams(precision * self._counts, columns), moments[:, columns]
        # Fits with one precision for every row share their Gram matrices, up to that factor.
        if (key := columns.tobytes()) not in self._unweighted_grams:
            self._unweighted_grams[key] = self._grams(self._counts, columns)
        return precision * self._unweighted_grams[key], moments[:, columns]

    def _grams(self, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        grams, roots = np.zeros((len(self._spans), len(columns), len(columns))), np.sqrt(weights)
        for group, span in self._spans:
            for start in range(span.start, span.stop, _ROWS_AT_ONCE):  # A few rows stay in cache.
                rows = slice(start, min(start + _ROWS_AT_ONCE, span.stop))
                piece = self.design[columns, rows]
                piece *= roots[rows]
                grams[group] += piece @ piece.T
        return grams


def _posterior(
    grams: np.ndarray, pooled: np.ndarray, moments: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for the common part by its Schur complement, and then for each group's departures.

    ``pooled`` is the sum of the groups' ``grams``. Returns each group's coefficients. Then, for
    each term's common part and for its departures, the sum of squares and the degrees of freedom.
    """
    common, own = variances[0].nonzero()[0], variances[1].nonzero()[0]
    common_prior, own_prior = 1 / variances[0][common], 1 / variances[1][own]
    rows, own_moments = grams.take(own, 1), moments.take(own, 1)
    inverse = np.linalg.inv(_with_prior(rows.take(own, 2), own_prior))
    cross = rows.take(common, 2)
    slopes = inverse @ cross  # Of the departures on the common part.
    stacked = slopes.reshape(-1, len(common))
    system = _with_prior(pooled.take(common, 0).take(common, 1), common_prior)
    covariance = np.linalg.inv(system - cross.reshape(stacked.shape).T @ stacked)
    shared = covariance @ (moments.sum(axis=0)[common] - own_moments.ravel() @ stacked)
    departures = np.vecdot(inverse, own_moments[:, None]) - slopes @ shared
    own_variance = (inverse.diagonal(0, 1, 2) + np.vecdot(slopes @ covariance, slopes)).sum(axis=0)

    estimate, by_term = np.zeros(moments.shape), np.zeros((2, *variances.shape))
    estimate[:, common] = shared
    estimate[:, own] += departures
    by_term[:, 0, common] = shared**2, 1 - common_prior * covariance.diagonal()
    by_term[:, 1, own] = (departures**2).sum(axis=0), len(grams) - own_prior * own_variance
    return estimate, np.maximum(by_term, 0)


def _with_prior(grams: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Add the prior precision to the diagonals, in place."""
    diagonals = np.einsum("...ii->...i", grams)
    diagonals += precision + _JITTER * diagonals
    return grams
