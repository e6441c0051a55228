"""The additive model: penalised regressions for a centre, a spread and a few classes."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from fairtwin._core.draws import distinct_rows
from fairtwin.conditionals.base import Distribution, Sample, pick
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.location_scale import Continuous, LocationScale
from fairtwin.conditionals.logit import Logit
from fairtwin.conditionals.support import Support


class AdditiveFit:
    """A location-scale model for a variable's body, and a logit for its labels or heavy values.

    Parameters
    ----------
    sample : Sample
        The training rows.
    max_terms : int
        About the most terms in one regression. With 0, everything is linear.
    """

    def __init__(self, sample: Sample, max_terms: int) -> None:
        self.support = support = None if sample.n_labels else Support(sample.values)
        self._max_terms = max_terms
        self._body = self._logit = basis = None
        if support is not None and not support.spikes.all():
            body = self._body_of(sample, support)
            basis = self._basis(body)
            self._body = LocationScale(body, support, basis, flexible=max_terms > 0)
        self._n_classes = sample.n_labels if support is None else len(support.lows)
        if self._n_classes > 1:
            if basis is None or support is None or support.spikes.any():
                basis = self._basis(sample)
            else:
                basis = basis.keep(np.flatnonzero(basis.terms <= Term.PRODUCT))
            self._logit = Logit(basis, *self._counts(sample))

    def refit(self, sample: Sample) -> Self:
        """Return a copy fitted to a resample, with the same support, scale and curves."""
        other = copy(self)
        if self._body is not None and self.support is not None:
            body = self._body_of(sample, self.support)
            other._body = self._body.refit(body, self.support) if len(body.values) else self._body
        if self._logit is not None:
            other._logit = self._logit.refit(*other._counts(sample))
        return other

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        body = None if self._body is None else self._body.given(parents, group)
        if self._logit is None:
            return _Pieces(np.ones((len(parents), 1)), self.support, body, None)
        edges, offsets = self._body_share(body, len(parents))
        probabilities = self._logit.probabilities(parents, group, offsets)
        return _Pieces(probabilities, self.support, body, edges)

    def _basis(self, sample: Sample) -> Basis:
        budget = min(self._max_terms, len(sample.values) // 10)
        return Basis(sample.thinned(20_000).parents, sample.parent_labels, budget)

    @staticmethod
    def _body_of(sample: Sample, support: Support) -> Sample:
        in_body = ~support.spikes[support.classify(sample.values)]
        return sample if in_body.all() else sample.take(in_body)

    def _counts(self, sample: Sample) -> tuple[Sample, np.ndarray, np.ndarray | float]:
        """Give people with the same parents and group one column of counts, and of offsets."""
        support = self.support
        classes = sample.values.astype(int) if support is None else support.classify(sample.values)
        first, cell = distinct_rows([sample.groups, *sample.parents.T])
        size = len(first) * self._n_classes
        counts = np.bincount(classes * len(first) + cell, sample.weights, size)
        cells = replace(sample.take(first), weights=None)
        offsets: np.ndarray | float = 0.0
        if self._body is not None:
            bodies = (
                (self._body.given(cells.parents[rows], group), rows.stop - rows.start)
                for group, rows in cells.by_group()
            )
            offsets = np.vstack([self._body_share(*body)[1] for body in bodies]).T
        return cells, counts.reshape(self._n_classes, -1).astype(float), offsets

    def _body_share(self, body: Continuous | None, rows: int) -> tuple:
        """Return the body's cdf at the edges of the classes, and its log share of each class."""
        if body is None or self.support is None:
            return None, 0.0
        edges = np.zeros((rows, len(self.support.cuts) + 2))
        edges[:, -1] = 1.0
        for at, cut in enumerate(self.support.cuts, start=1):
            edges[:, at] = body.cdf(cut) if np.isfinite(cut) else float(cut > 0)
        return edges, np.where(self.support.spikes, 0.0, np.log(np.diff(edges) + 1e-5))


class _Pieces(Distribution):
    """Probabilities for ordered classes, with a continuous distribution inside the wide ones."""

    def __init__(
        self,
        probabilities: np.ndarray,
        support: Support | None,
        body: Continuous | None,
        edges: np.ndarray | None,
    ) -> None:
        self.probabilities, self._support = probabilities, support
        self._body, self._edges = body, edges

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        support, body = self._numeric(), self._body
        at = support.classify(values)
        least, most = support.lows[at], support.highs[at]
        below, upto = 1.0 * (values > most), 1.0 * (values >= most)
        if body is not None:
            low, high = support.cell(values)
            start, width = self._stretch(at)
            inner = ((body.cdf(low) - start) / width).clip(0, 1)
            outer = inner
            if high is not low:
                # The end values of a class take whatever the body puts beyond them.
                outer = ((body.cdf(high) - start) / width).clip(0, 1)
                outer = np.where((values == most) & (high > low), 1.0, outer)
                inner = np.where((values == least) & (high > low), 0.0, inner)
            spike = support.spikes[at]
            below, upto = np.where(spike, below, inner), np.where(spike, upto, outer)
        chance = pick(self.probabilities, at)
        before = pick(self.probabilities.cumsum(axis=1), at) - chance
        return before + chance * below, before + chance * upto

    def quantile(self, ranks: np.ndarray) -> np.ndarray:
        support, totals = self._numeric(), self.probabilities.cumsum(axis=1)
        at = (totals[:, :-1] < ranks[:, None]).sum(axis=1)
        if self._body is None:
            return support.lows[at]
        chance = pick(self.probabilities, at)
        share = (ranks - (pick(totals, at) - chance)) / np.maximum(chance, 1e-300)
        start, width = self._stretch(at)
        points = self._body.quantile(start + width * share.clip(0, 1))
        return support.snap(points).clip(support.lows[at], support.highs[at])

    def _stretch(self, at: np.ndarray) -> tuple:
        """Return the body's cdf where each row's class starts, and its share of that class."""
        if self._edges is None:
            return 0.0, 1.0
        start = pick(self._edges, at)
        return start, np.maximum(pick(self._edges, at + 1) - start, 1e-300)

    def _numeric(self) -> Support:
        if self._support is None:
            raise ValueError("A nominal variable has no order, so no ranks. Use probabilities.")
        return self._support
