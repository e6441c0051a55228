"""The additive model: a location-scale regression, and a logit for labels or heavy values."""

from dataclasses import replace

import numpy as np

from fairtwin._core.draws import distinct_rows
from fairtwin.conditionals.arrays import combine, softmax
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Persons, Sample
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.distributions import Labels, Pieces
from fairtwin.conditionals.location_scale import ADDITIVE, SPREAD, LocationScale, Rounded
from fairtwin.conditionals.smoother import FEW_UPDATES, UPDATES, Prior, Smoother
from fairtwin.conditionals.support import Support
from fairtwin.conditionals.transformation import identity_scale

#: Each term of a regression needs this many rows.
_ROWS_A_TERM = 10
#: This is added to the body's probability of each class, so that the logit can still raise it.
_LEAST_SHARE = 1e-5

_LOGIT = Prior(lines=0.7, own_lines=0.7, others=2.0, most_variance=25.0)
_LINEAR_LOGIT = replace(_LOGIT, most=Term.LINE)
#: The most cycles through the classes in a first fit, and in a refit.
_MOST_CYCLES, _FURTHER_CYCLES = 12, 2
#: The fit stops when a cycle moves it by under this many squared standard errors for each class.
_TOLERANCE = 1.5
#: A group that lacks a class, of which it should have had this many rows, gets these log odds.
_SURELY_SEEN, _NEVER = 4, -30.0
#: This many rows are added to each class for the starting values.
_ADDED_ROWS = 0.1
#: A step that changes some log odds by this much is halved, down to this share, while that gains
#: this much log likelihood.
_LONG_STEP, _SHORTEST, _CLEAR_GAIN = 1.5, 0.01, 2
_LARGEST_LOG_ODDS, _TINY = 60, 1e-12


class AdditiveFit(Fitted):
    """A location-scale model for a variable's body, and a logit for its labels or its classes.

    The logit is ``log p_k = offset_k + f_k(parents, group)``, up to a constant. The offsets are the
    body's log probabilities, so the penalised ``f_k`` shrink to zero wherever the body is right.

    Parameters
    ----------
    sample : Sample
        The training rows.
    support : Support or None
        The values of a numeric variable.
    max_terms : int
        About the most terms in one regression. With 0, everything is linear.

    Attributes
    ----------
    body : LocationScale or None
        The model of the values that are not point masses.
    """

    def __init__(self, sample: Sample, support: Support | None, max_terms: int) -> None:
        self._support, self.body = support, None
        self._n_classes = sample.n_labels if support is None else len(support.lows)
        basis = for_logit = Basis(sample, min(max_terms, sample.size // _ROWS_A_TERM))
        if support is not None and len((body := _body_of(sample, support)).values):
            if support.masses.any():
                basis = Basis(body, min(max_terms, body.size // _ROWS_A_TERM))
            else:  # The logit then only corrects the body, with fewer terms.
                for_logit = basis.keep(basis.terms <= Term.PRODUCT)
            scale = None if max_terms else identity_scale(support.cell(body.values))
            self.body = LocationScale(body, support, basis, scale, (ADDITIVE, SPREAD))
        if self._n_classes > 1:
            self._basis = for_logit
            self._fit_logit(sample, first=True)

    def _update(self, sample: Sample) -> None:
        if self.body is not None and self._support is not None:
            body = _body_of(sample, self._support)
            self.body = self.body.refit(body) if len(body.values) else self.body
        if self._n_classes > 1:
            self._fit_logit(sample, first=False)

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        body = None if self.body is None else self.body.law(parents, group)
        if self._n_classes == 1 and body is not None:
            return body
        shares = np.ones((len(parents), 1))
        ranks, offsets = (
            (np.zeros((2, 1, self._n_classes)), 0.0) if body is None else _ranks_of_classes(body)
        )
        if self._n_classes > 1:
            scores = combine(self._basis(parents), self._coefficients[group]).T.copy()
            shares = softmax(scores + offsets + self._barred[:, group, None]).T
        if (support := self._support) is None:
            return Labels(np.ascontiguousarray(shares))
        ends = np.array([support.lows, support.highs])[:, None]
        return Pieces(shares, support.classify, ends, ranks, lambda _: body)

    def _tabulate(self, sample: Sample) -> tuple[Sample, np.ndarray, np.ndarray]:
        """Return the distinct rows of parents and group, and each class's counts and offsets."""
        support = self._support
        classes = sample.values.astype(int) if support is None else support.classify(sample.values)
        first, which = distinct_rows([sample.groups, *sample.parents.T])
        counts = np.bincount(
            classes * len(first) + which, sample.counts, len(first) * self._n_classes
        )
        distinct, counts = replace(sample.take(first), weights=None), counts.reshape(-1, len(first))
        offsets = np.zeros(counts.shape)
        if self.body is not None:
            for group, rows in distinct.by_group():
                offsets[:, rows] = _ranks_of_classes(self.body.law(distinct.parents[rows], group))[
                    1
                ]
        return distinct, counts, offsets

    def _start_logit(self, distinct: Sample, counts: np.ndarray, offsets: np.ndarray) -> None:
        """Bar each group from the classes that it never takes, and match the classes' totals."""
        totals = counts.sum(axis=1)
        by_group = np.column_stack([counts[:, rows].sum(axis=1) for _, rows in distinct.by_group()])
        expected = np.outer(totals, by_group.sum(axis=0)) / totals.sum()
        self._barred = np.where((by_group == 0) & (expected > _SURELY_SEEN), _NEVER, 0.0)
        odds = np.exp(self._barred[:, distinct.groups] + offsets) @ counts.sum(axis=0)
        self._coefficients = np.zeros((distinct.n_groups, len(totals), len(self._basis.terms)))
        self._coefficients[:, :, 0] = np.log(totals + _ADDED_ROWS) - np.log(odds + _ADDED_ROWS)
        # Classes are updated from the rarest up. Of two, only the rarer needs coefficients.
        order = np.argsort(totals, kind="stable")[: len(totals) - (len(totals) <= 2)]
        self._variances = dict.fromkeys(order.tolist(), np.array(np.nan))

    def _fit_logit(self, sample: Sample, first: bool) -> None:
        """Cycle through the classes, taking a penalised Newton step for each."""
        distinct, counts, offsets = self._tabulate(sample)
        if first:
            self._start_logit(distinct, counts, offsets)
        smoother, people = Smoother(self._basis, distinct), counts.sum(axis=0)
        coefficients = self._coefficients.swapaxes(0, 1).copy()
        variances = {k: self._basis.reopened(each) for k, each in self._variances.items()}
        base = self._barred.take(distinct.groups, axis=1) + offsets
        scores = np.array([smoother.predict(each) for each in coefficients])
        odds = np.exp((base + scores).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        # A class with no offsets starts far from its answer, so the first cycle is only a start.
        cold_start = not offsets.any(axis=1).all()
        cycles, updates = (_MOST_CYCLES, UPDATES) if first else (_FURTHER_CYCLES, FEW_UPDATES)
        for cycle in range(cycles):
            moved, total, starting = 0.0, odds.sum(axis=0), cold_start and cycle == 0
            prior, most = (_LINEAR_LOGIT, 1) if first and starting else (_LOGIT, updates)
            for k in variances:
                others = np.maximum(total - odds[k], _TINY * total)
                share = odds[k] / (odds[k] + others)
                weights = np.maximum(people * share * (1 - share), _TINY)
                target = scores[k] + (counts[k] - people * share) / weights
                # A first fit selects its terms afresh in each of its first two cycles.
                start = None if first and cycle < 2 else variances[k]
                new, variances[k] = smoother.fit(prior, target, weights, start, most)
                change = smoother.predict(new) - scores[k]
                step = _step_size(np.log(odds[k] / others), change, counts[k], people)
                coefficients[k] += step * (new - coefficients[k])
                scores[k] += step * change
                odds[k] = np.exp((base[k] + scores[k]).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
                total = others + odds[k]
                moved += weights @ (step * change) ** 2
            if not starting and moved < _TOLERANCE * len(variances):
                break
        self._basis, self._coefficients = self._basis.in_use(coefficients.swapaxes(0, 1))
        self._variances = variances


def _body_of(sample: Sample, support: Support) -> Sample:
    """Keep the rows that are not at a point mass."""
    in_body = ~support.masses[support.classify(sample.values)]
    return sample if in_body.all() else sample.take(in_body)


def _ranks_of_classes(body: Rounded) -> tuple[np.ndarray, np.ndarray]:
    """Return the body's cdf at both ends of each class, and the logit's offsets."""
    cuts, order = body.support.cuts, np.argsort(body.centre)
    # Interpolation is several times as fast for rows that are nearly in order.
    in_order = replace(body, centre=body.centre[order], spread=body.spread[order])
    edges = np.zeros((len(cuts) + 2, len(order)))
    edges[-1] = 1.0
    for row, cut in zip(edges[1:], cuts, strict=False):
        row[order] = in_order.below(cut) if np.isfinite(cut) else float(cut > 0)
    offsets = np.log(np.diff(edges, axis=0) + _LEAST_SHARE)
    offsets[body.support.masses] = 0.0
    return np.array([edges[:-1], edges[1:]]).mT, offsets


def _step_size(
    log_odds: np.ndarray, change: np.ndarray, count: np.ndarray, people: np.ndarray
) -> float:
    """Halve a Newton step while a shorter one fits clearly better."""

    def likelihood(step: float) -> float:
        trial = log_odds + step * change
        return count @ trial - people @ (np.maximum(trial, 0) + np.log1p(np.exp(-np.abs(trial))))

    step = 1.0
    if np.abs(change).max() > _LONG_STEP:
        best = likelihood(step)
        while step > _SHORTEST and (shorter := likelihood(step / 2)) > best + _CLEAR_GAIN:
            step, best = step / 2, shorter
    return step
