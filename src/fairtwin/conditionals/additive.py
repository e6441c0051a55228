"""The default conditional model, and its linear special case."""

from typing import Self

import numpy as np

from fairtwin._core.draws import row_keys
from fairtwin._core.threads import one_thread
from fairtwin.conditionals.base import Conditional, Distribution, Sample, pick
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.location_scale import Continuous, LocationScale
from fairtwin.conditionals.logit import Logit
from fairtwin.conditionals.screening import pair_strengths
from fairtwin.conditionals.support import Support


class Additive(Conditional):
    """Smooth penalised regressions for a variable's centre, spread, shape and point masses.

    A nominal variable gets a multinomial logit. A numeric one gets a centre, a spread and noise
    whose shape may vary with the parents, on a scale chosen by likelihood. Values that many
    people share, such as zero or 40 hours, get chances of their own from a logit. Every part is
    a sum of curves and pairwise surfaces in the parents, fitted to all groups together, and
    shrunk towards the simpler model as far as the evidence allows.

    Values drawn from the model lie within the range, and on the grid, of those seen in ``fit``.
    Time and memory are linear in the rows, and nothing is random.

    Parameters
    ----------
    max_terms : int
        About the most terms in one regression. Small samples get fewer.
    max_rows : int
        Beyond this many rows, an evenly spaced sample is used, which keeps small groups whole.
    """

    _flexible = True

    def __init__(self, *, max_terms: int = 130, max_rows: int = 300_000) -> None:
        self.max_terms = max_terms
        self.max_rows = max_rows

    def fit(self, sample: Sample) -> Self:
        """Learn the variable's law in every group."""
        with one_thread():
            return self._fit(sample)

    def _fit(self, sample: Sample) -> Self:
        self.support_ = None if sample.n_labels else Support(sample.values)
        sample = sample.thinned(self.max_rows)
        self.body_ = self.logit_ = None
        classes, n_classes = sample.values.astype(int), sample.n_labels
        if (support := self.support_) is not None:
            classes, n_classes = support.classify(sample.values), len(support.lows)
            if (in_body := ~support.spikes[classes]).any():
                body = sample if in_body.all() else sample.take(in_body)
                self.body_ = LocationScale(body, support, self._basis(body), self._flexible)
        if n_classes > 1:
            self.logit_ = self._fit_logit(sample, classes, n_classes)
        return self

    def law(self, parents: np.ndarray, group: int, own: np.ndarray | None = None) -> Distribution:
        """Return the law in ``group`` for each row of ``parents``."""
        body = None if self.body_ is None else self.body_.given(parents, group)
        if self.logit_ is None:
            return _Pieces(np.ones((len(parents), 1)), self.support_, body, None)
        edges, offsets = self._body_share(body, len(parents))
        return _Pieces(self.logit_.chances(parents, group, offsets), self.support_, body, edges)

    def _basis(self, sample: Sample) -> Basis:
        rows = len(sample.values)
        budget = min(self.max_terms, rows // 10, 1200 // sample.n_groups) if self._flexible else 0
        few = sample.thinned(20_000)
        return Basis(few.parents, sample.parent_labels, budget, pair_strengths(few))

    def _fit_logit(self, sample: Sample, classes: np.ndarray, n_classes: int) -> Logit:
        # People with the same parents and group share one row of counts.
        _, first, cell = np.unique(
            row_keys([sample.groups, *sample.parents.T]), return_index=True, return_inverse=True
        )
        counts = np.bincount(cell * n_classes + classes, minlength=len(first) * n_classes)
        order = np.argsort(first)
        cells, counts = sample.take(first[order]), counts.reshape(-1, n_classes)[order]
        basis, offsets = self._basis(sample), None
        if self.body_ is not None:
            laws = (
                (self.body_.given(parents, group), len(parents))
                for group in range(sample.n_groups)
                for parents in [cells.parents[cells.groups == group]]
            )
            offsets = np.vstack([self._body_share(*law)[1] for law in laws])
            if self.support_ is not None and not self.support_.spikes.any():
                basis = basis.keep(np.flatnonzero(basis.terms <= Term.PRODUCT))
        return Logit(basis, cells.parents, cells.groups, sample.n_groups, 1.0 * counts, offsets)

    def _body_share(self, body: Continuous | None, rows: int) -> tuple:
        """Return the body's cdf at the edges of the classes, and its log chance of each class."""
        if body is None or self.support_ is None:
            return None, 0.0
        edges = np.zeros((rows, len(self.support_.cuts) + 2))
        edges[:, -1] = 1.0
        for at, cut in enumerate(self.support_.cuts, start=1):
            edges[:, at] = body.cdf(cut) if np.isfinite(cut) else float(cut > 0)
        return edges, np.where(self.support_.spikes, 0.0, np.log(np.diff(edges) + 1e-5))


class Linear(Additive):
    """:class:`Additive` with straight lines only: no curves, products or change of scale.

    The centre, the log spread and any log odds are linear in the parents, and the noise has one
    shape in each group. Ranges, grids and point masses are still respected.
    """

    _flexible = False


class _Pieces(Distribution):
    """Chances for a row of ordered classes, with a continuous law inside the wide ones."""

    def __init__(
        self,
        probabilities: np.ndarray,
        support: Support | None,
        body: Continuous | None,
        edges: np.ndarray | None,
    ) -> None:
        self.probabilities, self._support, self._body, self._edges = (
            probabilities,
            support,
            body,
            edges,
        )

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
                outer = np.where(values == most, 1.0, (body.cdf(high) - start) / width).clip(0, 1)
                inner = np.where(values == least, 0.0, inner)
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
