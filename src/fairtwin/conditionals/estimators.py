"""The conditional models that come with the library, and what they all guarantee."""

from copy import copy
from functools import partial
from typing import Self

import numpy as np

from fairtwin._core.outliers import usual_range
from fairtwin._core.threads import one_thread
from fairtwin.conditionals.additive import AdditiveFit
from fairtwin.conditionals.base import Conditional, Distribution, Fitted, Learn, Persons, Sample
from fairtwin.conditionals.candidates import fit_hybrid, fit_line
from fairtwin.conditionals.distributions import Pieces
from fairtwin.conditionals.forest import ForestFit
from fairtwin.conditionals.formulas import Equation, Sum, find_bounds, find_formula, find_trend
from fairtwin.conditionals.mixture import MixtureNetwork
from fairtwin.conditionals.nesting import fit_heaped, with_nesting
from fairtwin.conditionals.parents import MOST_LABELS, Prepared
from fairtwin.conditionals.relations import Bounded, Detrended, Identity
from fairtwin.conditionals.stacking import HELD_OUT, Blend, stack
from fairtwin.conditionals.support import Support

#: No sample can estimate a rank that is nearer to 0 or 1 than this share of one row, or than this.
_RAREST_ROWS, _RAREST = 0.25, 1e-6
#: An outlier that this many rows hold is modelled as any other value is.
_RARE_ROWS = 8
#: In a smaller group than this, a forest has to beat the line on held-out people.
_FOR_A_FOREST = 100
#: A network that is the only model holds out one person in this many, or about this many rows.
_STOPPING_EVERY, _MOST_STOPPING = 8, 4000


class _Estimator(Conditional):
    """Base of the built-in models, which makes sure that a twin is a possible person.

    Exact relations with the parents are found and kept. An outlier takes no part in the fit, and
    its holder keeps it. Someone beyond the range of the data keeps her distance from it.
    """

    takes_missing = takes_weights = True
    #: Whether the model looks up its training rows by their values, which must then stay as given.
    _remembers_rows = False
    #: A trend in the parents is subtracted if its residuals have under this share of the spread.
    _most_left = 0.1

    def fit(self, sample: Sample) -> Self:
        """Learn the variable's distribution in every group."""
        self._rarest = max(_RAREST_ROWS / len(sample.values), _RAREST)
        self.weights_: dict[str, float] = {}
        self._outliers = _rare_outliers(sample)
        with one_thread():
            self.model_ = self._fit_with_relations(self._without_outliers(sample))
        return self

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample, with the same choice of model."""
        other = copy(self)
        with one_thread():
            other.model_ = self.model_.refit(self._without_outliers(sample))
        return other

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        with one_thread():
            return self.model_.law(parents, group, Persons(own))

    def twin_law(
        self, parents: np.ndarray, own_parents: np.ndarray, own_group: int, fixed: list[int]
    ) -> Distribution:
        """Return the twins' distribution. A missing fixed parent is imputed as for the person."""
        with one_thread():
            return self.model_.law(parents, 0, Persons(None, own_parents, own_group, tuple(fixed)))

    def counterparts(
        self, values: np.ndarray, ranks: np.ndarray, source: Distribution, target: Distribution
    ) -> np.ndarray:
        """Keep each rank or, in the far tails, the distance from the last estimable quantile."""
        usual, support = ranks.clip(self._rarest, 1 - self._rarest), self._support
        twins, (low, high) = target.quantile(usual), support.values[[0, -1]]
        if isinstance(self.model_, Identity) and self.model_.fallback is None:
            below, upto = source.interval(values)
            carried = support.grid.nearest(twins + (values - source.quantile(usual)))
            twins = np.where(below == upto, carried, twins)
        elif (extreme := (values < low) | (values > high) | (usual != ranks)).any():
            carried = twins + (values - source.quantile(usual))
            beyond = ((values < low) & (carried < low)) | ((values > high) & (carried > high))
            carried = np.where(beyond, support.grid.nearest(carried), support.nearest(carried))
            twins = np.where(extreme, carried, twins)
        # Someone with a value that nobody showed keeps it, unless her quantile changes.
        if support.discrete and (unseen := support.nearest(values) != values).any():
            twins = np.where(unseen & (twins == source.quantile(usual)), values, twins)
        # A formula is undefined for someone who lacks a parent that every fitted row had.
        twins = np.where(np.isnan(twins) | np.isin(values, self._outliers), values, twins)
        return twins.clip(*target.limits) if isinstance(target, Pieces) else twins

    def _without_outliers(self, sample: Sample) -> Sample:
        usual = ~np.isin(sample.values, self._outliers)
        return sample if usual.all() else sample.take(usual)

    def _fit_with_relations(self, sample: Sample) -> Fitted:
        """Fit a model to whatever the variable's relations with its parents leave open."""
        learn_plain = partial(Prepared, learn=self._learn, cross_fit=not self._remembers_rows)
        learn: Learn = learn_plain
        formula = find_formula(sample)
        self._support = support = Support(sample.values)
        if formula is not None:
            undefined = np.isnan(formula(sample.parents, sample.groups))
            undefined &= np.isnan(sample.parents).any(axis=1)
            if (formula.holds(sample) | undefined).all():
                return Identity(sample, formula, learn if undefined.any() else None)
        if sample.n_labels:
            return with_nesting(learn(sample), sample)
        # A point mass, such as 0 for a call that is still open, need not follow the trend.
        mass = support.heaviest()
        others = sample.take(sample.values != mass)
        coarse = support.heaped or (support.listed and mass is not None)
        if not coarse and (trend := find_trend(others, self._most_left)) is not None:
            residuals = others.values - trend(others.parents, others.groups)
            self._support = support = Support(sample.values, residuals)
            learn = partial(Detrended, trend, support, learn)
            if mass is not None:
                formula = Equation(Sum([], np.c_[mass]), support.grid)
        elif support.discrete and mass is None and not self._remembers_rows:
            learn = partial(fit_heaped, learn=learn)
        bounds = find_bounds(sample)
        if formula is None and not any(bounds):
            return learn(sample)
        return Bounded(sample, formula, bounds, support, learn, learn_plain)

    def _learn(self, sample: Sample) -> Fitted:
        raise NotImplementedError


def _rare_outliers(sample: Sample) -> np.ndarray:
    """List the outliers that are too rare to be a point mass, if every group can spare them."""
    low, high = usual_range(sample.values, allow_skew=True)
    far = (sample.values < low) | (sample.values > high)
    values, counts = np.unique(sample.values[far], return_counts=True)
    spared = np.bincount(sample.groups, ~far).min() > len(values)
    return values[(counts < _RARE_ROWS) & spared]


class Additive(_Estimator):
    """Smooth penalised regressions for a variable's centre, spread and point masses.

    A nominal variable gets a multinomial logit. A numeric one gets a centre and a spread, on a
    scale chosen by likelihood. Values that many people share, such as zero or 40 hours, get
    probabilities of their own from a logit. Every part is a sum of curves and pairwise surfaces in
    the parents, fitted to all groups together, and shrunk towards the simpler model as far as the
    evidence allows. A variable with over 30 labels gets the network of :class:`Hybrid`.

    Parameters
    ----------
    max_terms : int
        About the most terms in one regression. Small samples get fewer.
    max_rows : int
        Beyond this many rows, an evenly spaced sample is used, which keeps small groups whole.
    """

    def __init__(self, *, max_terms: int = 130, max_rows: int = 300_000) -> None:
        self.max_terms = max_terms
        self.max_rows = max_rows

    def fit(self, sample: Sample) -> Self:
        """Learn the variable's distribution in every group."""
        return super().fit(sample.thinned(self.max_rows))

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample, with the same choice of model."""
        few = len(sample.values) <= self.max_rows
        return super().refit(sample) if few else Conditional.refit(self, sample)

    def _learn(self, sample: Sample) -> Fitted:
        if sample.n_labels > MOST_LABELS:
            return MixtureNetwork(sample, sample.held_out(_STOPPING_EVERY, _MOST_STOPPING), None)
        return self._regress(sample, None if sample.n_labels else Support(sample.values))

    def _regress(self, sample: Sample, support: Support | None) -> Fitted:
        return AdditiveFit(sample, support, self.max_terms)


class Linear(Additive):
    """:class:`Additive` with straight lines only: no curves, products or change of scale.

    The centre, the log spread and any log odds are linear in the parents, and the noise has one
    shape in each group. Point masses and exact relations are still respected.
    """

    def _regress(self, sample: Sample, support: Support | None) -> Fitted:
        return AdditiveFit(sample, support, 0)


class Hybrid(Additive):
    """A few candidate models, weighed by how well they predict held-out people. The default.

    The plainest is a line with common slopes, whose twin keeps each person's residual. Next comes
    :class:`Additive`. Where a quick test finds structure that it missed, a small neural network
    and boosted trees are tried for the centre, and a mixture density network for the whole
    distribution. The parameters are those of :class:`Additive`. Time and memory are linear in the
    rows, and the fit is the same on every run.

    Attributes
    ----------
    weights_ : dict
        The weights of those among ``"line"``, ``"additive"``, ``"network"``, ``"trees"`` and
        ``"mixture"`` that have any. It is empty if a formula gives the variable in every row.
    """

    def _regress(self, sample: Sample, support: Support | None) -> Fitted:
        blend = fit_hybrid(sample, support, self.max_terms)
        self.weights_ = self.weights_ or blend.weights
        return blend


class Forest(_Estimator):
    """One quantile regression forest for each group (Meinshausen, 2006), as fairadapt uses.

    A row's distribution is that of the people who share its leaves. A training row is ranked by
    the trees that did not see it. A variable with many values is cut into at most about 256 bins,
    and within a bin the distribution is taken not to depend on the parents.

    A twin's value is one that the reference group showed, with two exceptions for numbers. If the
    variable follows its parents closely, the forest describes the residual from a line. And if a
    group has under 100 rows, the forest is weighed against a line, as in :class:`Hybrid`, unless
    ``min_samples_leaf`` is set.

    Parameters
    ----------
    n_estimators : int
        The trees in each forest.
    min_samples_leaf : int, optional
        The fewest people in a leaf. By default, each forest takes the size with the best
        out-of-bag score.
    random_state : int
        Seeds the forests.
    """

    _remembers_rows = True
    #: Trees follow a steep slope badly, so even a loose trend is subtracted for them.
    _most_left = 0.45

    def __init__(
        self, *, n_estimators: int = 100, min_samples_leaf: int | None = None, random_state: int = 0
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _learn(self, sample: Sample) -> Fitted:
        sizes = [self.min_samples_leaf] * sample.n_groups
        grow = partial(
            ForestFit, leaf_sizes=sizes, n_trees=self.n_estimators, seed=self.random_state
        )
        support = None if sample.n_labels else Support(sample.values)
        small = self.min_samples_leaf is None and np.bincount(sample.groups).min() < _FOR_A_FOREST
        if not small or support is None or support.masses.any():
            return grow(sample)
        fitted, held = {"line": fit_line(sample, support)}, sample.held_out(*HELD_OUT)
        if not held.any():
            return fitted["line"]
        trials = {
            "line": fit_line(training := sample.take(~held), support),
            "forest": grow(training),
        }
        return Blend(fitted, stack(trials, fitted, sample), support)
