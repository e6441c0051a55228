"""Estimates that carry their influence values, so that any sum of them has a standard error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairtwin.analysis.adequacy import Adequacy

#: Estimates that differ by less than this share are equal.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Linearised:
    """An estimate with its influence values, for each repeat of the cross-fitting.

    Attributes
    ----------
    values : ndarray of shape (n_repeats,)
    influence : ndarray of shape (n_repeats, n_clusters)
        Each cluster's contribution to the error of the estimate, to first order.
    """

    values: np.ndarray
    influence: np.ndarray

    @classmethod
    def of(cls, value: float, influence: np.ndarray, clusters: np.ndarray) -> Self:
        """Sum the rows' influence values within their clusters."""
        return cls(np.array([value]), np.bincount(clusters, influence)[None])

    @classmethod
    def stack(cls, repeats: Sequence[Self]) -> Self:
        """Gather the estimates from several sets of folds."""
        values = np.concatenate([each.values for each in repeats])
        return cls(values, np.concatenate([each.influence for each in repeats]))

    def __add__(self, other: Self) -> Self:
        cancel = np.isclose(self.values, -other.values, rtol=_ROUNDING, atol=0)
        values = np.where(cancel, 0.0, self.values + other.values)
        return type(self)(values, self.influence + other.influence)

    def __sub__(self, other: Self) -> Self:
        return self + other * -1.0

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.values * factor, self.influence * factor)

    def geometric_mean(self, other: Self) -> Self:
        """Give the square root of the product, with influence values by the delta method."""
        root = np.sqrt(self.values * other.values)
        influence = self.influence * other.values[:, None] + other.influence * self.values[:, None]
        return type(self)(root, influence / (2 * root[:, None] + 1e-300))

    @property
    def value(self) -> float:
        """The mean over the repeats. Unlike a median, it keeps the parts summing to the whole."""
        return float(self.values.mean())

    @property
    def standard_error(self) -> float:
        """The root of the repeats' mean variance plus the variance between them."""
        return float(np.sqrt(np.square(self.influence).sum(axis=1).mean() + self.values.var()))

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's degrees of freedom, which are few if few clusters carry the error."""
        squares = np.square(self.influence).mean(axis=0)
        unevenness = np.square(squares / (squares.sum() or 1)).sum() - 1 / len(squares)
        return 2 / unevenness if unevenness > 0 else np.inf

    def limits(self, adequacy: Adequacy, confidence: float) -> tuple[float, float]:
        """Give the confidence interval."""
        margin = adequacy.critical_value(confidence, self.degrees_of_freedom) * self.standard_error
        return self.value - margin, self.value + margin

    def ratio_limits(
        self, whole: Self, adequacy: Adequacy, confidence: float
    ) -> tuple[float, float]:
        """Give Fieller's interval for the share of ``whole``: NaN, if that may be zero."""
        freedom = min(self.degrees_of_freedom, whole.degrees_of_freedom)
        critical = adequacy.critical_value(confidence, freedom)
        own, other = self.standard_error**2, whole.standard_error**2
        covariance = (own + other - (self - whole).standard_error ** 2) / 2
        # The shares r for which self - r * whole may be zero lie between a quadratic's roots.
        a = whole.value**2 - critical**2 * other
        b = self.value * whole.value - critical**2 * covariance
        c = self.value**2 - critical**2 * own
        root = np.sqrt(max(b**2 - a * c, 0))
        return ((b - root) / a, (b + root) / a) if a > 0 else (np.nan, np.nan)
