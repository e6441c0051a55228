"""Weigh a few models of one variable by how well they predict held-out people, and mix them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fairtwin.conditionals.arrays import bisect, pick
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Persons, Sample
from fairtwin.conditionals.distributions import Labels
from fairtwin.conditionals.support import Support

#: One person in this many is held out, or fewer if that would be over this many rows.
HELD_OUT = 3, 3000
#: A number is scored by the probability of its bin, among this many equally likely ones.
_BINS = 16
#: No bin or label counts as less likely than this.
_LEAST_PROBABILITY = 1e-6
#: The weights that a candidate may take from the simpler ones, and the prior probability of none.
_WEIGHTS, _PRIOR_OF_NONE = np.linspace(0, 1, 11), 0.65
#: A candidate with less weight than this is dropped.
_LEAST_WEIGHT = 0.2


class Blend(Fitted):
    """Some models, whose distribution functions are averaged with ``weights`` that sum to 1."""

    def __init__(self, models: dict, weights: dict[str, float], support: Support | None) -> None:
        self.models = {name: models[name] for name in weights}
        self.weights, self.support = weights, support

    def _update(self, sample: Sample) -> None:
        self.models = {name: each.refit(sample) for name, each in self.models.items()}

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        laws = [
            (self.weights[k], each.law(parents, group, people)) for k, each in self.models.items()
        ]
        if self.support is None:
            return Labels(np.sum([weight * law.probabilities for weight, law in laws], axis=0))
        return laws[0][1] if len(laws) == 1 else _Blended(laws, self.support)


@dataclass(frozen=True)
class _Blended(Distribution):
    laws: list[tuple[float, Distribution]]
    support: Support

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [weight * np.array(law.interval(values)) for weight, law in self.laws]
        below, upto = np.sum(parts, axis=0)
        return below, upto

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        """Search the values seen that lie between the models' own quantiles, then interpolate."""
        values, bracket = self.support.values, [law.quantile(ranks) for _, law in self.laws]
        least, most = np.min(bracket, axis=0), np.max(bracket, axis=0)
        at = bisect(
            np.searchsorted(values, least),
            np.searchsorted(values, most),
            lambda at: self.cdf(values.take(at, mode="clip")) >= ranks,
        )
        if self.support.discrete:
            return values[at]
        padded = np.r_[-np.inf, values, np.inf]
        low, high = np.maximum(padded[at], least), np.minimum(padded[at + 1], most)
        start, (stop, _) = self.cdf(low), self.interval(high)
        inside = (start < ranks) & (ranks < stop)
        between = low + (high - low) * (ranks - start) / np.where(inside, stop - start, 1)
        return np.where(inside, self.support.nearest(between), np.where(ranks <= start, low, high))


def stack(
    trials: dict[str, Fitted], fitted: dict[str, Fitted], sample: Sample, flat_prior: bool = False
) -> dict[str, float]:
    """Weigh ``trials``, which were fitted without the held-out people, from the simplest up.

    Each that gets weight is refitted to all of ``sample`` and put in ``fitted``, unless it is there
    already. With ``flat_prior``, the prior does not favour leaving out the last one.
    """
    held_out = sample.take(sample.held_out(*HELD_OUT))
    judge = list(trials).index("additive") if "additive" in trials else 0
    priors = [_PRIOR_OF_NONE] * (len(trials) - 1) + [0.0 if flat_prior else _PRIOR_OF_NONE]
    shares = weigh(bin_probabilities([*trials.values()], held_out, judge), held_out.counts, priors)
    weights = {name: share for name, share in zip(trials, shares, strict=True) if share}
    fitted |= {name: trials[name].refit(sample) for name in weights if name not in fitted}
    return weights


def weigh(probabilities: np.ndarray, counts: np.ndarray, priors: list[float]) -> list[float]:
    """Weigh models by the probabilities that each gave to some held-out rows.

    Each model in turn takes a share from the mixture of those before it. The share is its posterior
    mean, under a prior with the mass ``priors`` at zero. So a simpler model stays by default.

    Examples
    --------
    >>> weigh(np.array([[0.5] * 100, [0.5] * 100, [0.8] * 100]), np.ones(100), [0.5] * 3)
    [0.0, 0.0, 1.0]
    """
    weights = np.ones(1)
    for at in range(1, len(probabilities)):
        ratios = probabilities[at] / (weights @ probabilities[:at])
        gains = np.log1p(np.outer(_WEIGHTS, ratios - 1)) * counts
        prior = (1 - priors[at]) / len(_WEIGHTS) + priors[at] * (_WEIGHTS == 0)
        share = _WEIGHTS @ softmax(gains.sum(axis=1) + np.log(prior))
        weights = np.r_[(1 - share) * weights, share].round(2)
        weights[weights < _LEAST_WEIGHT] = 0.0
        weights /= weights.sum()
    return weights.tolist()


def bin_probabilities(models: list[Fitted], sample: Sample, judge: int = 0) -> np.ndarray:
    """Give each model's probability of each row's label, or of its bin under ``models[judge]``."""

    def score(rows: Sample, group: int) -> np.ndarray:
        laws = [model.law(rows.parents, group) for model in models]
        if rows.n_labels:
            return np.transpose([pick(law.probabilities, rows.values.astype(int)) for law in laws])
        bins = np.minimum((laws[judge].interval(rows.values)[0] * _BINS).astype(int), _BINS - 1)
        low, high = (laws[judge].quantile(edge / _BINS) for edge in (bins, bins + 1))
        upto = np.where(bins == _BINS - 1, 1.0, [law.cdf(high) for law in laws])
        return (upto - np.where(bins == 0, 0.0, [law.cdf(low) for law in laws])).T

    return np.maximum(sample.evaluate(score).T, _LEAST_PROBABILITY)
