"""Fit a few models of one variable, and weigh them by how well they predict held-out people."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.special import softmax

from fairtwin.conditionals.additive import AdditiveFit
from fairtwin.conditionals.arrays import pick
from fairtwin.conditionals.base import Fitted, Learn, Sample
from fairtwin.conditionals.basis import Basis
from fairtwin.conditionals.blend import Blend
from fairtwin.conditionals.learners import BoostedTrees, Regressor, SmoothNetwork
from fairtwin.conditionals.location_scale import LINE, SPREAD, LocationScale
from fairtwin.conditionals.misfit import Misfit
from fairtwin.conditionals.mixture_network import MixtureNetwork
from fairtwin.conditionals.support import Support
from fairtwin.conditionals.transformation import Transformation, identity_scale, log_scale

#: One person in this many is held out, or fewer if that would be over this many rows.
_HELD_OUT_EVERY, _MOST_HELD_OUT = 3, 3000
#: The fewest rows for any model but the line, for a learner, and for the mixture network.
_FOR_CURVES, _FOR_LEARNERS, _FOR_MIXTURE = 24, 150, 400
#: The line is not tried if the additive model gains this much more log likelihood than its terms.
_HOPELESS = 5
#: It stands alone if that gain is below this, which chance often gives.
_NEGLIGIBLE = 7
#: Groups differ in amounts more often by a ratio than by a sum, which is worth this much.
_LOG_HEAD_START = 4
#: The gain is read from a few rows if it is then this many standard errors, or else from more.
_QUICK_ROWS, _CLEAR, _MOST_SCORED = 1500, 3, 50_000
#: Below this many rows the test of misfit is weak, so any curve or interaction calls for learners.
_WEAK_TEST = 1000
#: Beyond it, the network needs this much misfit in the centre, or this many interactions.
_CENTRE_MISFIT, _INTERACTIONS = 5, 3
#: It also needs at most this many inputs. The trees need this much misfit in steps.
_MOST_INPUTS, _STEP_MISFIT = 30, 2
#: With this much misfit in steps, and less in smooth changes, the network is not tried.
_PLAINLY_STEPS = 30
#: The misfit that calls for the mixture network, and the steps of training that each unit earns.
#: Labels and discrete values misfit in ways that the test sees only in part, so they need less.
_FOR_CONTINUOUS, _FOR_DISCRETE = (20, 2.5), (8, 15.0)
#: Beyond this many rows it needs twice that misfit. The additive model then keeps its terms in the
#: contest, unless it meets the line.
_MANY_ROWS = 5000

#: A number is scored by the probability of its bin, among this many equally likely ones.
_BINS = 16
#: No bin or label counts as less likely than this.
_LEAST_PROBABILITY = 1e-6
#: The weights that a candidate may take from the plainer ones, and the prior probability of none.
_WEIGHTS, _PRIOR_OF_NONE = np.linspace(0, 1, 11), 0.65
#: A candidate with less weight than this is dropped.
_LEAST_WEIGHT = 0.2


def fit_hybrid(sample: Sample, support: Support | None, max_terms: int) -> Fitted:
    """Fit the additive model, and weigh it against each other candidate that could help."""
    size = sample.size
    learn: dict[str, Learn] = {
        "additive": partial(AdditiveFit, support=support, max_terms=max_terms)
    }
    additive = AdditiveFit(sample, support, max_terms)
    fitted: dict[str, Fitted] = {"additive": additive}
    misfit = Misfit(additive, sample) if size >= _FOR_LEARNERS else None
    if support is not None and additive.body is not None and not support.masses.any():
        n_terms, curves, interactions = additive.body.count_terms()
        line = fit_line(sample, support)
        gain = _gain(additive, line, sample) if size >= _FOR_CURVES else 0.0
        # On a panel's own rows a model can gain by knowing its people, so that proves nothing.
        if gain < _HOPELESS + n_terms or sample.clusters is not None:
            scale, line, gain = _plain_or_logged(line, gain, sample, support)
            plain: dict[str, Learn] = {"line": partial(fit_line, support=support, scale=scale)}
            learn, fitted = plain if gain < _NEGLIGIBLE else plain | learn, {"line": line} | fitted
        if "additive" not in learn:  # Its terms are then chance's work, and call for no learner.
            curves = interactions = 0
        for name, learner in _learners(sample, misfit, curves, interactions).items():
            learn[name] = partial(fit_line, support=support, learner=learner)
    if size > _MANY_ROWS and "line" not in learn:
        learn["additive"] = additive.refit
    contest = Contest(sample, support, fitted)
    discrete = support is None or support.discrete
    least, steps = _FOR_DISCRETE if discrete else _FOR_CONTINUOUS
    if size > _MANY_ROWS:
        least *= 2
    total = misfit.total if misfit and size >= _FOR_MIXTURE and contest.held.any() else 0.0
    if len(learn) > 1 or total >= least:
        contest.enter(learn)
    if total >= least and contest.weights.keys() - fitted.keys():
        total = Misfit(contest.blend(), sample).total
    if total >= least:
        # Rounded up to a power of the root of 2, the steps do not hang on the test's last digits.
        steps = 2 ** (np.ceil(2 * np.log2(steps * total)) / 2)
        contest.enter(
            {"mixture": lambda _: MixtureNetwork(sample, contest.held, support, steps)}, discrete
        )
    return contest.blend()


def fit_line(
    sample: Sample,
    support: Support,
    learner: Regressor | None = None,
    scale: Transformation | None = None,
) -> Fitted:
    """Fit common slopes and a shift for each group. With a ``learner``, spreads vary too."""
    scale = scale or identity_scale(support.cell(sample.values))
    priors = LINE, None if learner is None else SPREAD
    return LocationScale(sample, support, Basis(sample, budget=0), scale, priors, learner)


def _plain_or_logged(
    line: Fitted, gain: float, sample: Sample, support: Support
) -> tuple[Transformation | None, Fitted, float]:
    """Put the line of a skewed amount on the log scale, unless the rows speak against that.

    Returns the scale, the line, and what is left of the additive model's ``gain`` over it.
    """
    if (scale := log_scale(support.cell(sample.values))) is not None:
        logged = fit_line(sample, support, scale=scale)
        if (better := _gain(logged, line, sample)) > -_LOG_HEAD_START:
            return scale, logged, gain - max(better, 0)
    return None, line, gain


def _gain(model: Fitted, line: Fitted, sample: Sample) -> float:
    """Return a model's gain in log likelihood over the line, on rows that both were fitted to."""
    for most in (_QUICK_ROWS, _MOST_SCORED):
        rows = sample.thinned(most)
        gains = np.log(np.divide(*_probabilities([model, line], rows)))
        if len(gains) == len(sample.values) or gains.mean() > _CLEAR * gains.std() / np.sqrt(most):
            break
    return sample.size * np.average(gains, weights=rows.weights)


def _learners(
    sample: Sample, misfit: Misfit | None, curves: int, interactions: int
) -> dict[str, Regressor]:
    """Choose the flexible regressions that quick signs say could improve the centre."""
    size, n_inputs = sample.size, sum(max(count, 1) for count in sample.parent_labels)
    chosen: dict[str, Regressor] = {}
    if misfit is None or not n_inputs:
        return chosen
    unsure, steps = size < _WEAK_TEST and curves + interactions > 0, misfit.steps()
    smooth = misfit.centre > _CENTRE_MISFIT or interactions >= _INTERACTIONS
    smooth &= steps < max(misfit.centre, _PLAINLY_STEPS)
    if n_inputs <= _MOST_INPUTS and (unsure or smooth):
        chosen["network"] = SmoothNetwork(sample)
    if unsure or steps > _STEP_MISFIT:
        chosen["trees"] = BoostedTrees(sample)
    return chosen


class Contest:
    """Models that are fitted without some people, and weighed by how well they predict them.

    Parameters
    ----------
    sample : Sample
        All the rows.
    support : Support or None
        The values of a numeric variable.
    fitted : dict
        Models that have been fitted to all the rows. The first stands if no other is entered.

    Attributes
    ----------
    held : ndarray of bool
        The rows that are held out.
    weights : dict
        The weight of each model that has any.
    """

    def __init__(self, sample: Sample, support: Support | None, fitted: dict) -> None:
        self._sample, self._support, self._fitted = sample, support, dict(fitted)
        self.held = sample.held_out(_HELD_OUT_EVERY, _MOST_HELD_OUT)
        self.weights = {next(iter(fitted)): 1.0}
        self._trials: dict[str, Fitted] = {}

    def enter(self, learn: Mapping[str, Learn], likely: bool = False) -> None:
        """Add models, from the plainest up. If they are ``likely`` to help, their prior is flat."""
        if not self.held.any():
            return
        training, held_out = self._sample.take(~self.held), self._sample.take(self.held)
        self._trials |= {name: each(training) for name, each in learn.items()}
        judge = list(self._trials).index("additive") if "additive" in self._trials else 0
        found = _probabilities(list(self._trials.values()), held_out, judge)
        doubts = [0.0 if likely and name in learn else _PRIOR_OF_NONE for name in self._trials]
        weights = zip(self._trials, weigh(found, held_out.counts, doubts), strict=True)
        self.weights = {name: weight for name, weight in weights if weight}

    def blend(self) -> Blend:
        """Fit the models that have weight to all the rows, and mix them."""
        for name in self.weights.keys() - self._fitted.keys():
            self._fitted[name] = self._trials[name].refit(self._sample)
        models = {name: self._fitted[name] for name in self.weights}
        return Blend(models, self.weights, self._support)


def weigh(probabilities: np.ndarray, counts: np.ndarray, doubts: list[float]) -> list[float]:
    """Weigh models by the probabilities that each gave to some held-out rows.

    Each model in turn takes a share from the mixture of those before it. The share is its posterior
    mean, under a prior that favours none. So a plainer model stays until the rows speak against it.

    Examples
    --------
    >>> weigh(np.array([[0.5] * 100, [0.5] * 100, [0.8] * 100]), np.ones(100), [0.5] * 3)
    [0.0, 0.0, 1.0]
    """
    weights = np.ones(1)
    for at in range(1, len(probabilities)):
        ratios = probabilities[at] / (weights @ probabilities[:at])
        gains = np.log1p(np.outer(_WEIGHTS, ratios - 1)) * counts
        prior = (1 - doubts[at]) / len(_WEIGHTS) + doubts[at] * (_WEIGHTS == 0)
        share = _WEIGHTS @ softmax(gains.sum(axis=1) + np.log(prior))
        weights = np.r_[(1 - share) * weights, share].round(2)
        weights[weights < _LEAST_WEIGHT] = 0.0
        weights /= weights.sum()
    return weights.tolist()


def _probabilities(models: list[Fitted], sample: Sample, judge: int = 0) -> np.ndarray:
    """Give each model's probability of each row's label, or of its bin under model ``judge``."""

    def score(rows: Sample, group: int) -> np.ndarray:
        laws = [model.law(rows.parents, group) for model in models]
        if rows.n_labels:
            return np.transpose([pick(law.probabilities, rows.values.astype(int)) for law in laws])
        bins = np.minimum((laws[judge].interval(rows.values)[0] * _BINS).astype(int), _BINS - 1)
        low, high = (laws[judge].quantile(edge / _BINS) for edge in (bins, bins + 1))
        upto = np.where(bins == _BINS - 1, 1.0, [law.cdf(high) for law in laws])
        return (upto - np.where(bins == 0, 0.0, [law.cdf(low) for law in laws])).T

    return np.maximum(sample.evaluate(score).T, _LEAST_PROBABILITY)
