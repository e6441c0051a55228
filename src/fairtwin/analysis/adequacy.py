"""Whether a sample can support a confidence interval for a difference of means."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import sem

from fairtwin._core.clusters import FEWEST_CLUSTERS
from fairtwin._core.outcomes import effective_size

#: Beyond this skewness of an estimate, too many samples hold none of the large values.
_MOST_SKEWNESS = 0.5
#: The largest share of a group for which an estimate may be extrapolated.
_MOST_UNMATCHED = 1 / 3


def require_confidence(confidence: float) -> None:
    """Raise unless ``confidence`` is a share."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")


def effective_clusters(weights: np.ndarray, clusters: np.ndarray) -> float:
    """Return the number of equal clusters that would give as precise a mean."""
    return effective_size(np.bincount(clusters, weights))


def skewness(
    values: np.ndarray, sides: list[np.ndarray], weights: np.ndarray, clusters: np.ndarray
) -> float:
    """Estimate the skewness of the clusters' means, pooled over two groups' masks of rows.

    Pooling protects a small group that happens to hold no large value. If that group is constant,
    and one rare event would outweigh the other's standard error, it is taken to have missed one.
    """
    means = []
    for rows in sides:
        totals, sums = (np.bincount(clusters[rows], x[rows]) for x in (weights, weights * values))
        means.append(sums[totals > 0] / totals[totals > 0])
    pooled = np.concatenate([each - each.mean() for each in means if len(each)])
    if pooled.std() <= 1e-12 * np.abs(values).max():
        return 0.0
    small, large = sorted(means, key=len)
    events = np.abs(large - np.median(large))
    if len(set(small)) == 1 and np.average(events, weights=events) / len(small) > sem(large):
        return float(np.sqrt(len(small)))
    return float(np.mean((pooled / pooled.std()) ** 3))


@dataclass(frozen=True)
class Adequacy:
    """How far the normal approximation can be trusted for two groups.

    Attributes
    ----------
    n_clusters : float
        The effective number of independent people, or clusters, in the smaller group.
    skewness : float
        The skewness of the sampling distribution of the difference between the groups' means.
    unmatched : float
        The share of the moved group for whom the estimate is extrapolated.
    """

    n_clusters: float
    skewness: float = 0.0
    unmatched: float = 0.0

    @classmethod
    def of(cls, one: float, other: float, skewness: float) -> Self:
        """Judge two groups of these effective sizes, whose values have this ``skewness``."""
        scale = abs(one**-2 - other**-2) / (1 / one + 1 / other) ** 1.5
        return cls(min(one, other), abs(skewness) * scale)

    @property
    def problem(self) -> str | None:
        """Why there can be no interval, or ``None`` if there can."""
        size = f"{self.n_clusters:,.0f} independent people or clusters"
        if round(self.n_clusters, 6) < FEWEST_CLUSTERS:
            return f"a group counts as only {size}, and needs {FEWEST_CLUSTERS}"
        if self.skewness > _MOST_SKEWNESS:
            return (
                f"the mean hangs on rare or very large values, of which {size} hold too few. "
                "Get more rows, or study a capped amount or its logarithm"
            )
        if self.unmatched > _MOST_UNMATCHED:
            return f"{self.unmatched:.0%} of the group have no counterpart in the reference group"
        return None

    def critical_value(self, confidence: float, freedom: float = np.inf) -> float:
        """Give Student's quantile plus an Edgeworth term for skewness, or NaN for no interval."""
        level = (1 + confidence) / 2
        z, freedom = ndtri(level), max(min(freedom, self.n_clusters - 1), 1)
        widening = self.skewness**2 * z * max(z**4 + 2 * z**2 - 3, 0) / 18
        return np.nan if self.problem else float(stdtrit(freedom, level) + widening)
