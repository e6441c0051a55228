"""Linear or logistic ridge regression that can take on more terms, and test which are needed."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from fairtwin._core.clusters import as_codes

#: Terms, each with the score statistic that it must reach.
Candidates = list[tuple[np.ndarray, float]]
_NEWTON_STEPS, _LARGEST_STEP, _TOLERANCE = 25, 4.0, 0.02
_PENALTY_RANGE = (1e-3, 1e5)


class StepwiseRidge:
    """A ridge regression whose penalties are estimated, and to which terms can be added.

    The terms of a block share a penalty, which maximises the marginal likelihood (MacKay, 1992).
    Any other term has a penalty of 1. An array of terms has a column for each row of the table.

    Parameters
    ----------
    linear : ndarray
        The intercept, and then the linear terms, which are the first block.
    rows : ndarray
        The rows to fit, to which ``target``, ``weights`` and ``clusters`` belong.

    Attributes
    ----------
    terms, coefficients : list of ndarray, ndarray
        The model's terms, and a coefficient for each. A list grows without copying them.
    residuals : ndarray
        The fitted rows' residuals, times their weights.
    clusters : sparse array or None
        Which cluster each fitted row is in, if any rows share one.
    """

    def __init__(
        self,
        linear: np.ndarray,
        rows: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        clusters: np.ndarray,
        logistic: bool,
    ) -> None:
        self.rows, self.target, self.weights, self._logistic = rows, target, weights, logistic
        self.clusters = None
        if np.bincount(clusters).max() > 1:
            places = np.arange(len(rows)), as_codes(clusters)
            self.clusters = sparse.csr_array((np.ones(len(rows)), places))
        self.terms, self._design = list(linear), linear.take(rows, 1)
        self.coefficients = np.zeros(len(linear))
        self._blocks, self._penalties = [slice(1, len(linear))], np.ones(len(linear))
        self._penalties[0] = _PENALTY_RANGE[0]
        self._fit()

    def extend(self, terms: np.ndarray, block: bool = False) -> None:
        """Standardise and add ``terms``, and fit again."""
        terms = terms - terms.mean(axis=1, keepdims=True, dtype=float)
        terms /= terms.std(axis=1, keepdims=True).clip(1e-12)
        if block:
            self._blocks.append(slice(len(self.terms), len(self.terms) + len(terms)))
        self.terms += list(terms)
        self._design = np.vstack([self._design, terms.take(self.rows, 1)])
        self.coefficients = np.r_[self.coefficients, np.zeros(len(terms))]
        self._penalties = np.r_[self._penalties, np.ones(len(terms))]
        self._fit()

    def strongest(self, count: int, among: int | None = None) -> np.ndarray:
        """Give the positions of the terms that move the fit most, apart from the intercept."""
        strength = np.abs(self.coefficients[:among]) * np.sqrt(self._gram.diagonal()[:among])
        return 1 + np.argsort(-strength[1:].round(9), kind="stable")[:count]

    def strongest_linear(self, count: int) -> np.ndarray:
        """Give the strongest linear terms, each signed so that its coefficient is positive."""
        best = self.strongest(count, self._blocks[0].stop)
        return np.array([self.terms[at] * np.copysign(1, self.coefficients[at]) for at in best])

    def select(self, candidates: Candidates, count: int) -> bool:
        """Add up to ``count`` terms by forward selection, and tell whether any passed its test."""
        if not candidates:
            return False
        terms, thresholds = map(np.array, zip(*candidates, strict=True))
        net, chosen = self.residualised(terms.take(self.rows, 1)), []
        parts, gram = self.scores(net), net * self._curvature @ net.T
        scores, covariance, floor = parts.sum(axis=1), parts @ parts.T, 1e-6 * (1 + gram.diagonal())
        for _ in range(count):
            # Where one class is rare, a logit's residuals can all be small and of one sign.
            variances = np.maximum(covariance.diagonal(), self._logistic * gram.diagonal())
            passes = scores**2 > thresholds**2 * (variances + floor)
            if not passes.any():
                break
            chosen.append(at := (passes * scores**2 / (gram.diagonal() + floor)).round(6).argmax())
            sweep = np.eye(len(terms))
            sweep[:, at] -= gram[at] / gram[at, at]
            scores, (gram, covariance) = sweep @ scores, sweep @ [gram, covariance] @ sweep.T
        if chosen:
            seen = terms[chosen].take(self.rows, 1)  # No term extrapolates beyond these rows.
            self.extend(terms[chosen].clip(seen.min(axis=1)[:, None], seen.max(axis=1)[:, None]))
        return bool(chosen)

    def residualised(self, terms: np.ndarray) -> np.ndarray:
        """Regress ``terms``, given on the fitted rows, on the model's, and return the residuals."""
        moments = self._design @ (terms * self._curvature).T
        slopes = np.linalg.solve(self._gram + np.diag(self._penalties), moments)
        return terms - slopes.T @ self._design

    def scores(self, terms: np.ndarray) -> np.ndarray:
        """Give each cluster's contribution to the score of ``terms``, given on the fitted rows."""
        parts = terms * self.residuals
        return parts if self.clusters is None else parts @ self.clusters

    def leave_out(self, rows: np.ndarray) -> np.ndarray:
        """Give the coefficients without some rows: exactly, or for a logit by one Newton step."""
        part = self._design.compress(rows, 1)
        hessian = self._gram + np.diag(self._penalties) - part * self._curvature[rows] @ part.T
        gradient = self._gradient() - part @ self.residuals[rows]
        return self.coefficients + np.linalg.solve(hessian, gradient)

    def _gradient(self) -> np.ndarray:
        return self._design @ self.residuals - self._penalties * self.coefficients

    def _fit(self) -> None:
        """Alternate Newton steps for the coefficients with updates of the penalties."""
        self._update(gram=True)
        for _ in range(_NEWTON_STEPS):
            factor = cho_factor(self._gram + np.diag(self._penalties), check_finite=False)
            inverse = cho_solve(factor, np.eye(len(self._gram)), check_finite=False)
            step = inverse @ self._gradient()
            change = np.sqrt(self.weights @ (step @ self._design) ** 2 / self.weights.sum())
            self.coefficients += step / max(change / _LARGEST_STEP, 1)
            self._update(gram=self._logistic and change > _TOLERANCE)
            if change < _TOLERANCE:
                break
            noise = 1 if self._logistic else np.mean(self.residuals**2 / self.weights)
            for block in self._blocks:
                freedom = np.sum(1 - (inverse.diagonal() * self._penalties)[block])
                size = np.sum(self.coefficients[block] ** 2) + 1e-12
                self._penalties[block] = np.clip(noise * freedom / size, *_PENALTY_RANGE)

    def _update(self, gram: bool) -> None:
        index = self.coefficients @ self._design
        means = expit(index) if self._logistic else index
        self.residuals = self.weights * (self.target - means)
        if gram:
            self._curvature = self.weights * (means * (1 - means) + 1e-6 if self._logistic else 1)
            scaled = self._design * np.sqrt(self._curvature)
            self._gram = scaled @ scaled.T
