"""Keep a variable's relations with its parents, whatever model describes the rest."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import logistic

from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Learn, Persons, Sample
from fairtwin.conditionals.distributions import Derived, Labels, Pieces, either
from fairtwin.conditionals.formulas import Equation, robust_sd
from fairtwin.conditionals.support import Support

_BELOW, _EQUAL, _ABOVE = range(3)
#: The model for rows that lack a parent gets all rows of a group with fewer such rows than this.
_FEWEST_INCOMPLETE = 10
#: The excess over a formula gets a model if each group has this many rows above it.
_FEWEST_EXCEEDING = 100
#: A missing parent gets its group's mean if that is this many standard errors from everyone's.
_CLEAR_DIFFERENCE = 2
#: Every side that is possible keeps this much probability, and ranks stay this far from 0 and 1.
_LEAST = 1e-12


class Identity(Fitted):
    """A variable that always equals a formula of its parents.

    If some training rows lack a parent of the formula, ``learn`` fits a fallback model for them.
    """

    def __init__(self, sample: Sample, formula: Equation, learn: Learn | None) -> None:
        self._formula, self._n_labels = formula, sample.n_labels
        self.fallback = None if learn is None else learn(self._incomplete(sample))

    def _update(self, sample: Sample) -> None:
        self.fallback = self.fallback and self.fallback.refit(self._incomplete(sample))

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return a point mass for each row. Without a fallback, it is NaN where undefined."""
        points = self._formula(parents, group)

        def interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            side = _side(values, points, self._formula.tolerance)
            return 1.0 * (side == _ABOVE), 1.0 * (side != _BELOW)

        exact: Distribution = Derived(interval, lambda _: points.copy())
        if self._n_labels:
            exact = Labels(1.0 * (points[:, None] == np.arange(self._n_labels)))
        if self.fallback is None:
            return exact
        return either(np.isnan(points), self.fallback.law(parents, group, people), exact)

    def _incomplete(self, sample: Sample) -> Sample:
        undefined = np.isnan(self._formula(sample.parents, sample.groups))
        return sample.take_or_group(undefined, _FEWEST_INCOMPLETE)


class Detrended(Fitted):
    """A model of the residual from ``trend``, as for a call's end given its start.

    No model of the whole variable would resolve so small a residual.

    Someone who lacks a parent of the trend gets a logistic distribution, as wide as the variable's
    own, around the trend at that parent's mean. A twin gets the reference group's mean
    only if the parent moves.
    """

    def __init__(self, trend: Equation, support: Support, learn: Learn, sample: Sample) -> None:
        self._trend, self._support, self._means = trend, support, _parent_means(sample)
        self.model, self._width = learn(self._residuals(sample)), robust_sd(sample.values) or 1.0
        self._width *= np.sqrt(3) / np.pi  # The logistic then has that standard deviation.

    def _update(self, sample: Sample) -> None:
        self.model = self.model.refit(self._residuals(sample))

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        is_fixed = np.isin(np.arange(parents.shape[1]), people.fixed)
        means = np.where(is_fixed, self._means[people.group], self._means[group])
        trend = np.nan_to_num(self._trend(np.where(np.isnan(parents), means, parents), group))
        rounded, nearest = self._support.grid.nearest, self._support.nearest
        if people.values is not None:
            people = people._replace(values=rounded(people.values - trend))
        residual = self.model.law(parents, group, people)
        law = Derived(
            lambda values: residual.interval(rounded(values - trend)),
            lambda ranks: nearest(trend + residual.quantile(ranks)),
        )
        if not (unknown := np.isnan(self._trend(parents, group))).any():
            return law
        wide = logistic(law.quantile(np.full(len(parents), 0.5)), self._width)
        vague = Derived(
            lambda values: (wide.cdf(values),) * 2,
            lambda ranks: nearest(wide.ppf(ranks.clip(_LEAST, 1 - _LEAST))),
        )
        return either(unknown, vague, law)

    def _residuals(self, sample: Sample) -> Sample:
        values = sample.values - self._trend(sample.parents, sample.groups)
        residuals = replace(sample, values=self._support.grid.nearest(np.nan_to_num(values)))
        return residuals.take_or_group(~np.isnan(values), 1)


def _parent_means(sample: Sample) -> np.ndarray:
    """Give each parent's mean in each group, or everyone's where the two do not clearly differ."""
    parents, means = np.ma.masked_invalid(sample.parents), []
    pooled, numeric = parents.mean(axis=0), np.equal(sample.parent_labels, 0)
    for _, rows in sample.by_group():
        own, count = parents[rows].mean(axis=0), np.maximum(parents[rows].count(axis=0), 1)
        error = parents.std(axis=0) * np.sqrt(1 / count - 1 / len(parents))
        clear = (abs(own - pooled) > _CLEAR_DIFFERENCE * error).filled(False)
        means.append(np.ma.where(clear & numeric, own, pooled))
    return np.ma.array(means).filled(0)


class Bounded(Fitted):
    """A variable that stays between some parents, or that often equals a formula of them.

    One model gives the probabilities of being below the formula, at it and above it. Another,
    fitted to the rows that are not at it, is truncated to each side and to the bounds. Where a
    minority exceed the formula, as by rounding up a bill, a third describes the excess.

    Parameters
    ----------
    sample : Sample
        The training rows.
    formula : Equation or None
        What the variable often equals.
    bounds : tuple of dict
        The parents that are floors, and those that are caps, each with a constant to add to it.
    support : Support
        The variable's values.
    learn, learn_plain : callable
        Fit a model to rows of the variable, and to rows of anything derived from it.
    """

    def __init__(
        self,
        sample: Sample,
        formula: Equation | None,
        bounds: tuple[dict[int, float], dict[int, float]],
        support: Support,
        learn: Learn,
        learn_plain: Learn,
    ) -> None:
        self._formula, self._bounds = formula, bounds
        self._tolerance = 0.0 if formula is None else formula.tolerance
        self._has_excess, learners = False, {"rest": learn, "side": learn_plain}
        if formula is not None:
            results, (low, high) = formula(sample.parents, sample.groups), support.values[[0, -1]]
            sides = _side(sample.values, results, formula.tolerance)
            self._seen = np.unique(sides)
            # If the formula ever fell beyond an end of the range, that end is a real limit.
            self._possible = (
                low if (results < low).any() else -np.inf,
                high if (results > high).any() else np.inf,
            )
            exceeding = np.bincount(sample.groups, sides == _ABOVE)
            some = exceeding.min() >= _FEWEST_EXCEEDING and 2 * exceeding.sum() < len(sides)
            if some and not (support.listed or support.detrended):
                self._has_excess, support = True, Support(sample.values, sample.values - results)
                learners["excess"] = partial(Detrended, formula, support, learn_plain)
        self._support = support
        self._models = {name: learners[name](rows) for name, rows in self._split(sample).items()}

    def _update(self, sample: Sample) -> None:
        parts = self._split(sample)
        self._models = {name: model.refit(parts[name]) for name, model in self._models.items()}

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        floors, caps = (parents[:, [*each]] + [*each.values()] for each in self._bounds)
        floor = np.fmax.reduce(floors, axis=1, initial=-np.inf)
        cap = np.fmin.reduce(caps, axis=1, initial=np.inf)
        least, most = self._support.at_least(floor), self._support.at_most(cap)
        shares, results = np.zeros((len(parents), 3)), np.full(len(parents), np.nan)
        if self._formula is not None:
            results = self._formula(parents, group)
            sided = people
            if people.values is not None:
                sides = _side(people.values, results, self._tolerance)
                sided = people._replace(values=np.searchsorted(self._seen, sides))
            shares[:, self._seen] = self._models["side"].law(parents, group, sided).probabilities
            possible = (results >= self._possible[0]) & (results <= self._possible[1])
            shares[:, _EQUAL] = (shares[:, _EQUAL] + _LEAST) * possible
        # Where the formula is undefined, every value counts as below it.
        split = np.nan_to_num(results, nan=np.inf)
        under = np.minimum(most, self._support.at_most(split, strictly=True))
        over = np.maximum(least, self._support.at_least(split, strictly=True))
        ends = np.array([[least, results, over], [under, results, most]])
        shares[:, ::2] = (shares[:, ::2] + _LEAST) * (ends[0, ::2] <= ends[1, ::2]).T
        # If a bound lies beyond every value seen, the twin takes the bound.
        stuck = ~shares.any(axis=1)
        ends[:, _EQUAL, stuck] = np.where(np.isinf(least), floor, np.minimum(least, cap))[stuck]
        shares[stuck, _EQUAL] = 1.0
        shares /= shares.sum(axis=1, keepdims=True)
        rest = self._models["rest"].law(parents, group, people)
        excess = self._models["excess"].law(parents, group, people) if self._has_excess else None
        ends, ranks = ends.swapaxes(1, 2), np.zeros((2, *shares.shape))
        for at, law in [(_BELOW, rest), (_ABOVE, excess or rest)]:
            if shares[:, at].any():
                low, high = np.where(shares[:, at] > 0, ends[:, :, at], 0)
                ranks[:, :, at] = law.interval(low)[0], law.cdf(high)
        classify = partial(_side, results=ends[0, :, _EQUAL], tolerance=self._tolerance)

        def within(sides: np.ndarray) -> Distribution:
            return rest if excess is None else either(sides == _ABOVE, excess, rest)

        return Pieces(shares, classify, ends, ranks, within, self._tolerance, (floor, cap))

    def _split(self, sample: Sample) -> dict[str, Sample]:
        """Return the rows for each model. The model of sides gets them as labels."""
        if (formula := self._formula) is None:
            return {"rest": sample}
        sides = _side(sample.values, formula(sample.parents, sample.groups), formula.tolerance)
        labels = np.searchsorted(self._seen, sides).astype(float)
        wanted = {"rest": sides != _EQUAL}
        if self._has_excess:
            wanted = {"rest": sides == _BELOW, "excess": sides == _ABOVE}
        parts = {name: sample.take_or_group(rows, 2) for name, rows in wanted.items()}
        return parts | {"side": replace(sample, values=labels, n_labels=len(self._seen))}


def _side(values: np.ndarray, results: np.ndarray, tolerance: float) -> np.ndarray:
    """Tell whether each value is below, at or above the formula's result."""
    unequal = np.where(values > results, _ABOVE, _BELOW)
    return np.where(np.abs(values - results) <= tolerance, _EQUAL, unequal)
