"""Choose the candidate models of one variable, sparing those that quick tests say cannot help."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairtwin.conditionals.additive import AdditiveFit
from fairtwin.conditionals.arrays import spread_evenly
from fairtwin.conditionals.base import Fitted, Learn, Sample
from fairtwin.conditionals.basis import Basis
from fairtwin.conditionals.learners import BoostedTrees, Regressor, SmoothNetwork
from fairtwin.conditionals.location_scale import LINE, SPREAD, LocationScale
from fairtwin.conditionals.mixture import Inputs, MixtureNetwork
from fairtwin.conditionals.stacking import HELD_OUT, Blend, bin_probabilities, stack
from fairtwin.conditionals.support import Support
from fairtwin.conditionals.transformation import Transformation, identity_scale, log_scale

#: The fewest rows for any model but the line, for a learner, and for the mixture network.
_FOR_CURVES, _FOR_LEARNERS, _FOR_MIXTURE = 24, 150, 400
#: The line is not tried if the additive model's gain in log likelihood exceeds its number of
#: coefficients by this much.
_DECISIVE_GAIN = 5
#: The line replaces the additive model if that gain is below this, which chance often gives.
_NEGLIGIBLE_GAIN = 7
#: Groups differ in amounts more often by a ratio than by a sum, so a logarithm may lose this much.
_LOG_HEAD_START = 4
#: The gain is estimated from this many rows if it is this many standard errors, or else from more.
_QUICK_ROWS, _CLEAR, _MOST_SCORED = 1500, 3, 50_000
#: Below this many rows the score test is weak, so any curve or interaction calls for both learners.
_WEAK_TEST = 1000
#: Beyond it, the network needs this much misfit in the centre, or this many interactions.
_CENTRE_MISFIT, _INTERACTIONS = 5, 3
#: It also needs at most this many inputs. The trees need this much misfit in step functions.
_MOST_INPUTS, _STEP_MISFIT = 30, 2
#: With this much misfit in step functions, and less in smooth ones, the network is not tried.
_PLAINLY_STEPS = 30
#: The misfit that calls for the mixture network, and the steps of training for each unit of it.
#: Labels and discrete values misfit in ways that the test sees only in part, so they need less.
_FOR_CONTINUOUS, _FOR_DISCRETE = (20, 2.5), (8, 15.0)
#: Beyond this many rows it needs twice that misfit. The additive model is then only refitted
#: without the held-out people, keeping its terms, unless the line is a candidate.
_MANY_ROWS = 5000

#: The score test uses at most this many rows, and this many at a time.
_TESTED_ROWS, _ROWS_AT_ONCE = 100_000, 1024
#: The cosines of the ranks that are tested. The first sees the centre, and the others the shape.
_ORDERS = 6
#: The most random features, the mean number of inputs in each, and the spread of its frequencies.
_FEATURES, _INPUTS_A_FEATURE, _FREQUENCY = 128, 3, 0.85
#: Few inputs need few features: this many times more for each.
_FEATURES_AN_INPUT = 4
#: The ridge penalty on the features, for each row.
_RIDGE = 1e-4
#: The standard deviation of the thresholds of the random step functions.
_CUTS = 0.7
_TINY = 1e-9


def fit_hybrid(sample: Sample, support: Support | None, max_terms: int) -> Blend:
    """Fit the additive model, and weigh it against each other candidate that could help."""
    size, additive = sample.size, AdditiveFit(sample, support, max_terms)
    fitted: dict[str, Fitted] = {"additive": additive}
    learn: dict[str, Learn] = {}
    learn["additive"] = partial(AdditiveFit, support=support, max_terms=max_terms)
    test = ScoreTest(sample) if size >= _FOR_LEARNERS else None
    misfit = test.misfit(additive) if test else np.zeros(1)
    if support is not None and additive.body is not None and not support.masses.any():
        n_terms, curves, interactions = additive.body.count_terms()
        line = fit_line(sample, support)
        gain = _gain(additive, line, sample) if size >= _FOR_CURVES else 0.0
        # On a panel's own rows a model can gain by knowing its people, so that proves nothing.
        if gain < _DECISIVE_GAIN + n_terms or sample.clusters is not None:
            scale, fitted["line"], gain = _plain_or_logged(line, gain, sample, support)
            learn = {"line": partial(fit_line, support=support, scale=scale), **learn}
            if gain < _NEGLIGIBLE_GAIN:  # Its terms were then selected by chance.
                del learn["additive"]
                curves = interactions = 0
        if test and sample.parent_labels:
            learners = _learners(sample, misfit[0], test.step_misfit(), curves, interactions)
            for name, learner in learners.items():
                learn[name] = partial(fit_line, support=support, learner=learner)
    if size > _MANY_ROWS and "line" not in learn:
        learn["additive"] = additive.refit

    discrete = support is None or support.discrete
    least, steps = _FOR_DISCRETE if discrete else _FOR_CONTINUOUS
    if size > _MANY_ROWS:
        least *= 2
    total = misfit.sum() if size >= _FOR_MIXTURE else 0.0
    weights, held = {next(iter(learn)): 1.0}, sample.held_out(*HELD_OUT)
    if held.any() and (len(learn) > 1 or total >= least):
        training = sample.take(~held)
        trials = {name: each(training) for name, each in learn.items()}
        weights = stack(trials, fitted, sample)
        if test and total >= least and weights.keys() - {"line", "additive"}:
            total = test.misfit(Blend(fitted, weights, support)).sum()
        if total >= least:
            # Rounding up to a power of the root of 2 makes the steps the same on all processors.
            steps = 2 ** (np.ceil(2 * np.log2(steps * total)) / 2)
            trials["mixture"] = MixtureNetwork(sample, held, support, steps)
            weights = stack(trials, fitted, sample, flat_prior=discrete)
    return Blend(fitted, weights, support)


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
    """Put the line of a skewed amount on the log scale, unless that fits clearly worse.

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
        gains = np.log(np.divide(*bin_probabilities([model, line], rows)))
        if len(gains) == len(sample.values) or gains.mean() > _CLEAR * gains.std() / np.sqrt(most):
            break
    return sample.size * np.average(gains, weights=rows.weights)


def _learners(
    sample: Sample, centre: float, steps: float, curves: int, interactions: int
) -> dict[str, Regressor]:
    """Choose learners by the additive model's terms, and its misfit in the centre and in steps."""
    chosen: dict[str, Regressor] = {}
    unsure = sample.size < _WEAK_TEST and curves + interactions > 0
    smooth = centre > _CENTRE_MISFIT or interactions >= _INTERACTIONS
    smooth &= steps < max(centre, _PLAINLY_STEPS)
    if sum(max(count, 1) for count in sample.parent_labels) <= _MOST_INPUTS and (unsure or smooth):
        chosen["network"] = SmoothNetwork(sample)
    if unsure or steps > _STEP_MISFIT:
        chosen["trees"] = BoostedTrees(sample)
    return chosen


class ScoreTest:
    """Estimate a model's *misfit*: the log likelihood that a richer one would gain on its rows.

    Under the right model, cosines of the ranks, or the labels less their probabilities, are
    unrelated to every function of the parents and the group. They are regressed on random Fourier
    features of those, or on random step functions, and what chance would explain is subtracted.
    """

    def __init__(self, sample: Sample) -> None:
        # An imputed parent always misfits a little, and no model can mend that.
        complete = sample.take(sample.unflagged())
        self._sample = sample = complete.thinned(_TESTED_ROWS)
        inputs = Inputs(sample)(sample.parents, sample.groups)
        self._inputs = np.asarray(inputs if len(inputs) else [sample.groups], dtype=np.float32)
        self._scale, width = complete.size / len(sample.values), len(self._inputs)
        rng, count = np.random.default_rng(0), min(_FEATURES, 2 * _FEATURES_AN_INPUT**width)
        frequencies = _FREQUENCY * rng.normal(size=(count, width))
        used = rng.random((count, width)) * width < _INPUTS_A_FEATURE
        self._frequencies = np.float32(frequencies * used)
        self._phases = np.float32(rng.uniform(0, 2 * np.pi, (count, 1)))
        self._pairs = rng.integers(width, size=(2, count))
        self._cuts = np.float32(rng.normal(0, _CUTS, (2, count, 1)))

    def misfit(self, model: Fitted) -> np.ndarray:
        """Return the smooth misfit for each label or cosine. The first cosine's is the centre's."""
        self._residuals = _residuals(model, self._sample).astype(np.float32)
        self._residuals *= self._sample.counts[:, None]
        self._residuals /= np.sqrt(np.mean(self._residuals**2, axis=0)) + _TINY
        return self._gains(lambda rows: np.cos(self._frequencies @ rows + self._phases))

    def step_misfit(self) -> float:
        """Return the last model's misfit in step functions of a number's centre."""
        return self._gains(lambda rows: np.float32((rows[self._pairs] > self._cuts).all(axis=0)))[0]

    def _gains(self, features: Callable) -> np.ndarray:
        """Regress the residuals on features of the inputs, and subtract what chance explains."""
        gram, moments, size = np.zeros(1), np.zeros(1), len(self._residuals)
        for start in range(0, size, _ROWS_AT_ONCE):
            design = features(self._inputs[:, start : start + _ROWS_AT_ONCE])
            gram = gram + design @ design.T
            moments = moments + design @ self._residuals[start : start + _ROWS_AT_ONCE]
        inverse = np.linalg.inv(gram + _RIDGE * size * np.eye(len(gram)))
        explained, freedom = (moments * (inverse @ moments)).sum(axis=0), np.vdot(inverse, gram)
        return self._scale * np.maximum(explained - freedom - np.sqrt(2 * freedom), 0) / 2


def _residuals(model: Fitted, sample: Sample) -> np.ndarray:
    """Return each row's label less its probabilities, or the cosines of its rank."""
    if sample.n_labels:
        held = sample.values[:, None] == np.arange(sample.n_labels)
        return held - sample.evaluate(lambda rows, g: model.law(rows.parents, g).probabilities)
    below, upto = sample.evaluate(
        lambda rows, group: np.transpose(model.law(rows.parents, group).interval(rows.values))
    ).T
    ranks = [spread_evenly(below[rows], upto[rows]) for _, rows in sample.by_group()]
    angles = np.float32(np.pi * np.concatenate(ranks))
    return np.cos(np.outer(angles, np.arange(1, _ORDERS + 1, dtype=np.float32)))
