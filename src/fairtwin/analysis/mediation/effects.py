"""Combine adjusted gaps into effects and paths, and into the scales of their bias."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fairtwin._core.threads import one_thread
from fairtwin.analysis.adequacy import Adequacy, effective_clusters, skewness
from fairtwin.analysis.mediation.adjustment import Adjustment
from fairtwin.analysis.mediation.influence import Linearised
from fairtwin.analysis.mediation.nuisance import Learners, Nuisances
from fairtwin.analysis.mediation.roles import Roles
from fairtwin.analysis.mediation.sample import RELABELLED, SCORE, CodedRows

Groups = Sequence[int]


class AdjustedGap(NamedTuple):
    """The results of an :class:`Adjustment` over all repeats. ``variances`` may be left empty."""

    gap: Linearised
    unmatched: float
    effective_rows: float
    variances: list[Linearised]


@dataclass
class Mediation:
    """Estimate each adjusted gap in ``target`` once, when it is first needed, and combine them.

    Methods that take ``groups`` average over those groups, by their weight.
    """

    rows: CodedRows
    roles: Roles
    target: str
    learners: Learners
    n_repeats: int
    seed: int
    _models: list[Nuisances] = field(default_factory=list, init=False)
    _gaps: dict[tuple, AdjustedGap] = field(default_factory=dict, init=False)

    def release(self) -> None:
        """Free the models' terms, which take several times the table's memory."""
        self._models = []

    def is_known(self, names: Sequence[Hashable]) -> bool:
        """Tell whether the target is a known function of the group and the columns ``names``."""
        every_column = len(names) == len(self.roles.columns)
        return every_column and self.target == SCORE and RELABELLED in self.rows.targets

    def adjusted(
        self, names: Sequence[Hashable], group: int, variances: bool = False
    ) -> AdjustedGap:
        """Adjust one group's gap for the columns ``names``, with or without the variances."""
        key = frozenset(names), group
        if key not in self._gaps or (variances and not self._gaps[key].variances):
            with one_thread():
                self._gaps[key] = self._estimate(names, group, variances)
        return self._gaps[key]

    def effects(self, groups: Groups) -> dict[Hashable, Linearised]:
        """Split the gap into its three parts."""
        total = self._pooled([self._raw_gap(group) for group in groups], groups)
        causal = self._gap(self.roles.confounders, groups)
        direct = self._gap(self.roles.columns, groups)
        indirect, spurious = causal - direct, total - causal
        return {"total": total, "direct": direct, "indirect": indirect, "spurious": spurious}

    def paths(self, groups: Groups, place: str = "estimate") -> dict[Hashable, Linearised]:
        """Give each path's effect: how much the gap falls when its mediators are adjusted for."""
        return {
            block: self._gap(before, groups) - self._gap(after, groups)
            for block, (before, after) in self.roles.steps(place).items()
        }

    def bias_scales(self, groups: Groups, causes_group: bool) -> dict[Hashable, Linearised]:
        """Give each effect's scale of bias. The indirect effect has those of both adjusted gaps."""

        def scale(names: list[Hashable]) -> Linearised:
            variances = (self.adjusted(names, group, True).variances for group in groups)
            return self._pooled([Linearised.geometric_mean(*each) for each in variances], groups)

        causal, direct = scale(self.roles.confounders) * causes_group, scale(self.roles.columns)
        indirect = (causal + direct) * bool(self.roles.tiers)
        return {"total": causal * 0, "direct": direct, "indirect": indirect, "spurious": causal}

    def gains(self, dropped: list, names: list, groups: Groups) -> np.ndarray:
        """Give the relative changes in both variances that ``dropped`` make, among ``names``."""
        short, long = (
            np.array([[v.value for v in self.adjusted(each, g, True).variances] for g in groups])
            for each in ([name for name in names if name not in dropped], names)
        )
        self.release()
        ratios = np.array([short[:, 0] / long[:, 0].clip(1e-300), long[:, 1] / short[:, 1]])
        return ratios @ self.rows.shares(groups) - 1

    def adequacies(self, groups: Groups) -> dict[Hashable, Adequacy]:
        """Judge whether the data can support an interval for each effect."""
        rows, sides = self.rows, [self.rows.groups == 0, np.isin(self.rows.groups, groups)]
        one, other = (effective_clusters(rows.weights[at], rows.clusters[at]) for at in sides)
        skew = skewness(rows.targets[self.target], sides, rows.weights, rows.clusters)

        def unmatched(names: list[Hashable]) -> float:
            if self.learners.linear or self.is_known(names):  # Neither relies on overlap.
                return 0.0
            return rows.shares(groups) @ [self.adjusted(names, group).unmatched for group in groups]

        causal, direct = unmatched(self.roles.confounders), unmatched(self.roles.columns)
        shares = {"total": 0, "direct": direct, "indirect": max(causal, direct), "spurious": causal}
        total = Adequacy.of(one, other, skew)
        return {name: replace(total, unmatched=share) for name, share in shares.items()}

    def _raw_gap(self, group: int) -> Linearised:
        rows, values = self.rows, self.rows.targets[self.target]
        return rows.mean(values, rows.weights_in(0)) - rows.mean(values, rows.weights_in(group))

    def _gap(self, names: list[Hashable], groups: Groups) -> Linearised:
        if self.is_known(names):
            change = self.rows.targets[RELABELLED] - self.rows.targets[SCORE]
            gaps = [self.rows.mean(change, self.rows.weights_in(group)) for group in groups]
        else:
            gaps = [self.adjusted(names, g).gap if names else self._raw_gap(g) for g in groups]
        return self._pooled(gaps, groups)

    def _pooled(self, estimates: list[Linearised], groups: Groups) -> Linearised:
        """Average over the groups, allowing for the sampling error in their shares of the rows."""
        rows = self.rows
        pooled = reduce(add, map(Linearised.__mul__, estimates, rows.shares(groups)))
        if len(groups) == 1:
            return pooled
        own = np.zeros(rows.groups.max() + 1)
        own[list(groups)] = [each.value for each in estimates]
        mix = rows.mean(own[rows.groups], rows.weights * np.isin(rows.groups, groups))
        return Linearised(pooled.values, pooled.influence + mix.influence)

    def _estimate(self, names: Sequence[Hashable], group: int, variances: bool) -> AdjustedGap:
        if not self._models:
            folds = (self.rows.folds(self.seed, repeat) for repeat in range(self.n_repeats))
            self._models = [Nuisances(self.rows, self.learners, each) for each in folds]
        # A constant or a known function leaves no residual, so only its overlap is measured.
        values = self.rows.targets[self.target]
        values = values * (np.ptp(values) > 0 and not self.is_known(names))
        names = [name for name in self.rows.columns if name in names]
        found = (Adjustment(models, names, values, group) for models in self._models)
        parts = [(each.gap, each.overlap, each.variances() if variances else ()) for each in found]
        gaps, overlaps, moments = zip(*parts, strict=True)
        unmatched, effective_rows = np.mean(overlaps, axis=0)
        stacked = [Linearised.stack(each) for each in zip(*moments, strict=True)]
        return AdjustedGap(Linearised.stack(gaps), unmatched, effective_rows, stacked)
