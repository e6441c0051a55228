"""Fisher scoring for a centre and a log spread, under noise of unknown law."""

import numpy as np

from fairtwin.conditionals.base import quantiles
from fairtwin.conditionals.smoother import Smoother


class FisherScoring:
    """Improve a rough centre and log spread of ``heights``, one regression at a time.

    Each step uses the likelihood score that the residuals themselves suggest. So it is close to
    least squares for normal noise, and robust and efficient for skewed or heavy-tailed noise.
    """

    def __init__(
        self,
        heights: np.ndarray,
        centre: np.ndarray,
        log_spread: np.ndarray,
        weights: np.ndarray | None,
    ) -> None:
        self._weights = weights
        self._heights, self.centre, self.log_spread = heights, centre, log_spread

    def residuals(self) -> np.ndarray:
        """Return each row's distance from the centre, in units of the spread."""
        return (self._heights - self.centre) * np.exp(-self.log_spread)

    def update_centre(
        self, smoother: Smoother, variances: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take a step, and return what :meth:`Smoother.fit` does."""
        step, information = self._step(for_spread=False)
        spread = np.exp(self.log_spread)
        fit = smoother.fit(self.centre + spread * step, information / spread**2, variances)
        self.centre = smoother.predict(fit[0])
        return fit

    def update_spread(
        self, smoother: Smoother, variances: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Do the same for the log spread. The most extreme spreads are reined in."""
        step, information = self._step(for_spread=True)
        fit = smoother.fit(self.log_spread + step, np.full(len(step), information), variances)
        fitted = smoother.predict(fit[0])
        self.log_spread = fitted.clip(*quantiles(np.sort(fitted), [0.001, 0.999]))
        return fit

    def _step(self, for_spread: bool) -> tuple[np.ndarray, float]:
        """Return each row's Newton step, and the information that one row carries.

        The likelihood score is projected on a few functions of the residual. Integration by parts
        gives the projection from their derivatives, with no need to estimate a density.
        """
        residuals = self.residuals()
        unit = 2 * quantiles(np.sort(np.abs(residuals)), 0.5) + 1e-9
        r = (residuals / unit).clip(-1e3, 1e3)
        q = 1 / (1 + r * r)
        if for_spread:
            shapes = [(np.log(q), -2 * r * q), (r * r, 2 * r), (q, -2 * r * q * q)]
        else:
            root = np.sqrt(q)
            shapes = [(r * root, q * root), (r, np.ones(len(r))), (q, -2 * r * q * q)]
        shapes = shapes[: 1 + (len(r) > 60) + (len(r) > 400)]
        values = np.array([value - np.average(value, weights=self._weights) for value, _ in shapes])
        slopes = np.array([slope @ r if for_spread else slope.sum() / unit for _, slope in shapes])
        weights = np.linalg.solve(values @ values.T + 1e-6 * np.eye(len(values)), slopes)
        information = max(weights @ slopes / len(r), 1e-6)
        return weights @ values / information, float(information)
