"""Compare groups on a rate, a mean or a median, with intervals for every pair."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

from fairtwin._core.checks import require_choice, require_known
from fairtwin._core.clusters import as_codes, cluster_keys
from fairtwin._core.outcomes import as_scores, as_weights, effective_size, exact_limit
from fairtwin._core.types import Vector
from fairtwin._core.vectors import as_column, check_rows
from fairtwin.analysis.adequacy import Adequacy, require_confidence

#: A difference below this share of the values is rounding.
_ROUNDING = 1e-9
#: A median's limits must leave this many people beyond them, or they are just the extremes.
_FEWEST_BEYOND = 1.5


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """What :func:`compare_groups` found. Limits are NaN where the data cannot support them.

    Attributes
    ----------
    by_group : pandas.DataFrame
        Each group's ``estimate`` with its confidence limits ``low`` and ``high``, its numbers of
        ``rows`` and of ``clusters``, and ``n``, its effective sample size.
    pairs : pandas.DataFrame
        For each ``group`` and ``other`` group: the ``difference``, which is the first less the
        second, with ``low`` and ``high``; the ``ratio`` with ``ratio_low`` and ``ratio_high``; and
        the ``problem`` for which there are no limits, if any.
    pair_confidence : float
        The level that each pair's interval needs so that all hold together.
    """

    by_group: pd.DataFrame
    pairs: pd.DataFrame
    pair_confidence: float


def compare_groups(
    values: Vector,
    *,
    sensitive_features: Vector,
    statistic: Literal["mean", "median"] = "mean",
    denominator: Vector | None = None,
    sample_weight: Vector | None = None,
    clusters: Vector | None = None,
    confidence: float = 0.95,
) -> GroupComparison:
    """Give each group's rate, mean or median, and the difference and ratio for every pair.

    A rate has the limits of Clopper and Pearson for its effective number of rows, a mean has
    Student's, and a median has Woodruff's. Where values are often zero, as claims are, a mean's
    upper limit allows for the events that a group may have missed by chance. A pair's limits
    combine those of its groups by the method of variance estimates recovery (MOVER), so its ratio
    excludes 1 exactly when its difference excludes 0. They hold for all pairs at once, by Tukey's
    rule: equal groups raise a false alarm in one sample in twenty, whichever pair is picked.

    Parameters
    ----------
    values : array-like
        An amount for each row, or 0 and 1 for a rate.
    sensitive_features : array-like
        Each row's group.
    statistic : {"mean", "median"}
        What to compare.
    denominator : array-like, optional
        Compare the sum of ``values`` over the sum of these, such as actual over expected claims.
    sample_weight, clusters : array-like, optional
        The rows' weights, and a label shared by rows that were sampled together.
    confidence : float
        The share of samples in which the intervals should cover the truth.

    Examples
    --------
    >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
    >>> found = compare_groups(hired, sensitive_features=["F"] * 100 + ["M"] * 100)
    >>> found.pairs.filter(like="ratio").loc["F", "M"].round(2).tolist()
    [0.6, 0.41, 0.87]
    """
    require_choice("statistic", statistic, ["mean", "median"])
    require_confidence(confidence)
    if statistic == "median" and denominator is not None:
        raise ValueError("A median takes no denominator. Divide the values by it first.")
    optional = {"denominator": denominator, "sample_weight": sample_weight, "clusters": clusters}
    check_rows(values=values, sensitive_features=sensitive_features, **optional)
    top, weights = as_scores(values, "values"), as_weights(sample_weight)
    weights = np.ones(len(top)) if weights is None else weights
    bottom = np.ones(len(top)) if denominator is None else as_scores(denominator, "denominator")
    is_rate = statistic == "mean" and denominator is None and np.isin(top, (0, 1)).all()
    labels = as_column(sensitive_features, "sensitive_features").reset_index(drop=True)
    require_known(labels)
    data = pd.DataFrame({"top": top, "bottom": bottom, "weight": weights})[weights > 0]
    if clusters is not None:
        data["key"] = cluster_keys(clusters)[weights > 0]
    kind = "rate" if is_rate else statistic
    groups = {label: _Group(kind, rows) for label, rows in data.groupby(labels, observed=True)}

    # Skewness is pooled, since a small group may happen to hold none of the large values.
    deviations = np.concatenate([each.influence * len(each.influence) for each in groups.values()])
    varies = deviations.std() > _ROUNDING * np.abs(top).mean()
    skewness = stats.skew(deviations) if varies and statistic == "mean" and not is_rate else 0.0
    # The size-weighted mean of the clusters' totals: how large an event a group may have missed.
    totals = np.concatenate([each.totals for each in groups.values()])
    event = np.average(totals, weights=totals) if totals.min() >= 0 < totals.max() else 0.0
    by_group = {}
    for label, group in groups.items():
        adequacy = Adequacy(group.n_clusters, abs(skewness) / np.sqrt(group.n_clusters))
        below, above = group.margins(adequacy, confidence, event)
        limits = group.estimate - below, group.estimate + above
        counts = group.size, len(group.values), len(group.influence)
        by_group[label] = group.estimate, *limits, *counts
    tested = sum(not Adequacy(each.n_clusters).problem for each in groups.values())
    level = _tukey_level(confidence, tested)
    pairs = [
        {"group": a, "other": b} | _contrast(groups[a], groups[b], skewness, event, level)
        for a, b in permutations(groups, 2)
    ]
    columns = ["difference", "low", "high", "ratio", "ratio_low", "ratio_high", "problem"]
    figures = ["estimate", "low", "high", "n", "rows", "clusters"]
    table = pd.DataFrame(by_group.values(), by_group, figures).rename_axis("group")
    contrasts = pd.DataFrame(pairs, columns=["group", "other", *columns])
    return GroupComparison(table, contrasts.set_index(["group", "other"]), level)


class _Group:
    """One group's estimate, with the influence value of each of its clusters."""

    def __init__(self, kind: str, rows: pd.DataFrame) -> None:
        values, bottom, weights = (rows[name].to_numpy() for name in ("top", "bottom", "weight"))
        self.kind, self.values, self.weights = kind, values, weights
        self.keys = np.unique(rows["key"]) if "key" in rows else None
        codes = as_codes(rows["key"].to_numpy()) if "key" in rows else np.arange(len(rows))
        self.n_clusters = effective_size(np.bincount(codes, weights))
        # Woodruff's interval for a median inverts that for the share of people below it.
        top = 1.0 * (values < self.quantile(0.5)) if kind == "median" else values
        total = weights @ bottom or np.nan
        mean = weights @ top / total
        self.estimate = self.quantile(0.5) if kind == "median" else mean
        self.influence = np.bincount(codes, weights * (top - mean * bottom)) / total
        self.variance, self.size = self.influence @ self.influence, effective_size(weights)
        self.totals = np.nan_to_num(np.bincount(codes, weights * top) / total * len(self.influence))
        if kind != "mean":
            varies = np.ptp(top) and self.variance
            effective = mean * (1 - mean) / self.variance if varies else self.n_clusters
            self.size = min(self.size, effective)

    def quantile(self, share: float) -> float:
        """Give a weighted quantile: midway between two values, if it falls between them."""
        shares = np.clip(share * np.array([1 - _ROUNDING, 1 + _ROUNDING]), 0, 1)
        return np.quantile(self.values, shares, weights=self.weights, method="inverted_cdf").mean()

    def margins(self, adequacy: Adequacy, confidence: float, event: float) -> tuple[float, float]:
        """Say how far the confidence limits lie below and above the estimate."""
        tail, estimate, size = (1 - confidence) / 2, self.estimate, self.size
        if self.kind == "rate" and self.keys is None:
            widening = 1.0  # These limits are exact for any number of rows.
        elif adequacy.problem:
            return np.nan, np.nan
        else:
            critical = adequacy.critical_value(confidence)
            critical *= np.sqrt(self.n_clusters / (self.n_clusters - 1))
            widening = critical / -ndtri(tail)
        if self.kind == "mean":
            unseen = -np.log(tail) * event * np.mean(self.totals == 0) / len(self.totals)
            return (margin := critical * np.sqrt(self.variance)), max(margin, unseen)
        if self.kind == "median":
            width = critical / (2 * np.sqrt(size))
            if 0.5 - width < _FEWEST_BEYOND / size:
                return np.nan, np.nan
            return estimate - self.quantile(0.5 - width), self.quantile(0.5 + width) - estimate
        hits, misses = np.array([estimate, 1 - estimate]) * size / widening**2
        low, high = (exact_limit(hits, misses, quantile) for quantile in (tail, 1 - tail))
        return estimate - low, high - estimate

    def correlation(self, other: "_Group") -> float:
        """Give the correlation of two groups' estimates, from the clusters that they share."""
        if self.keys is None or other.keys is None or not self.variance * other.variance:
            return 0.0
        _, own, theirs = np.intersect1d(self.keys, other.keys, True, return_indices=True)
        covariance = self.influence[own] @ other.influence[theirs]
        return covariance / np.sqrt(self.variance * other.variance)


def _contrast(one: _Group, other: _Group, skewness: float, event: float, level: float) -> dict:
    """Combine two groups' limits into those of their difference and their ratio."""
    adequacy = Adequacy.of(one.n_clusters, other.n_clusters, skewness)
    first, second, correlation = one.estimate, other.estimate, one.correlation(other)
    if np.isclose(first, second, rtol=_ROUNDING, atol=0):
        first = second
    has_ratio = first >= 0 and second > 0
    found = {"difference": first - second, "ratio": first / second if has_ratio else np.nan}
    (down, up), (other_down, other_up) = (g.margins(adequacy, level, event) for g in (one, other))
    if adequacy.problem or np.isnan(down + other_down):
        cause = "is too small to bound its median" if one.kind == "median" else "has no denominator"
        return found | {"problem": adequacy.problem or f"a group {cause}"}

    def margin(own: float, theirs: float) -> float:
        return np.sqrt(max(own**2 + theirs**2 - 2 * correlation * own * theirs, 0))

    def least_ratio(top: float, fall: float, bottom: float, rise: float) -> float:
        """Solve ``top - r * bottom = margin(fall, r * rise)`` for ``r``."""
        if (constant := top**2 - fall**2) <= 0:
            return 0.0
        middle = top * bottom - correlation * fall * rise
        root = np.sqrt(max(middle**2 - constant * (bottom**2 - rise**2), 0))
        return constant / (middle + root)

    found["low"] = first - second - margin(down, other_up)
    found["high"] = first - second + margin(up, other_down)
    if has_ratio:
        inverse = least_ratio(second, other_down, first, up) if first or up else np.inf
        found["ratio_low"] = least_ratio(first, down, second, other_up)
        found["ratio_high"] = 1 / inverse if inverse else np.inf
    return found | {"problem": ""}


@cache
def _tukey_level(confidence: float, n_groups: int) -> float:
    """Give the confidence level for each pair at which all pairs' intervals hold together."""
    if n_groups < 3:
        return confidence
    critical = stats.studentized_range.ppf(confidence, n_groups, np.inf) / np.sqrt(2)
    return float(2 * ndtr(critical) - 1)
