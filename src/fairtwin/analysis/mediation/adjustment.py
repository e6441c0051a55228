"""The adjusted gap: what is left between two groups among people who are alike in some columns.

That is ``E[E(Y | reference, V) - Y | moved]``. Its estimate is the reference group's residuals,
weighted to resemble the moved group, less the moved group's residuals from the same regression. It
is right if either the regression or the weights are: augmented inverse probability weighting, with
cross-fitting. The weights are then calibrated, so that they balance the default regression's terms.
That regression then all but cancels from the estimate, which can use its fit to all rows. Standard
errors always come from held-out residuals.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from fairtwin._core.checks import listing
from fairtwin._core.outcomes import effective_size
from fairtwin.analysis.mediation.influence import Linearised
from fairtwin.analysis.mediation.nuisance import FEWEST_ROWS, Nuisances

#: Someone has no counterpart where the reference group, or a complete row, is this much rarer.
_RARER = 20
#: Ridge penalties, in rows, that keep a calibration solvable.
_NEGLIGIBLE, _LINEAR_PENALTY, _NONLINEAR_PENALTY = 1e-8, 0.05, 1.0
_MOST_LEVERAGE = 0.5
#: In a label's fixed effect, the moved group counts as at most this many reference rows.
_BORROWED_ROWS = 1.0
#: Labels get their own slopes on a column if its score reaches this. There are at most this many.
_SLOPES_SCORE, _MOST_SLOPES = 3.0, 2000


class Adjustment:
    """Compare one group with the reference group, adjusting for the columns ``names``.

    Rows that lack one of the columns are represented by those that have all, weighted by their
    inverse probability of being complete. People with a label that the reference group lacks are
    taken to have the same gap as the rest of their group.

    Attributes
    ----------
    gap : Linearised
        The adjusted gap in ``target``.
    overlap : tuple of float
        The share of the group without a counterpart, and the weighted reference's effective size.
    """

    def __init__(
        self, models: Nuisances, names: Sequence[Hashable], target: np.ndarray, group: int
    ) -> None:
        rows = self._rows = models.rows
        self._models, self._terms = models, models.terms(names)
        self._linear, custom = models.learners.linear, models.learners.regressor is not None
        complete, propensity = self._completeness = models.completeness(names)
        reference, moved = (rows.weights_in(each) * complete / propensity for each in (0, group))
        matched = self._matched(names, reference > 0, moved > 0)
        self._moved, self._reference = moved * matched, reference

        self._labels = self._indicators([name for name in names if name in models.fixed_effects])
        self._label_penalties = np.full(self._labels.shape[0], _NEGLIGIBLE)
        self._target, self._inflation = target, np.ones(len(rows))
        if self._labels.shape[0]:
            if custom:  # It may refuse residuals, so its predictions feed the default learner.
                found = models.regress(self._terms, target, reference, custom).held_out
                self._terms, custom = models.terms(names, [found]), False
            self._absorb_fixed_effects()

        fit = models.regress(self._terms, self._target, reference, custom)
        self._residuals = self._target - fit.held_out
        self._chosen = [fit.held_out / (fit.held_out.std() or 1)] if custom else fit.chosen
        ratio, chosen_for_ratio = models.density_ratio(self._terms, self._moved, reference)
        # The ratio is capped, so that the estimate cannot rest on a single row.
        self._ratio = ratio.clip(1 / _RARER**2, max(np.count_nonzero(reference) / _RARER, _RARER))
        start, linear, chosen = self._ratio, self._terms.linear, fit.chosen + chosen_for_ratio
        if self._linear:
            start, chosen = np.ones(len(rows)), []
        elif custom:
            linear, chosen = linear[:1], []
        weights = reference * self._calibrated(start, linear, *chosen)
        self.gap = self._gap(self._target - fit.fitted, weights, group)

        everyone = rows.weights_in(group)
        seldom_complete = propensity < np.average(propensity, weights=everyone) / _RARER
        lacking = np.average(~matched | (ratio > _RARER), weights=moved)
        unmatched = min(lacking + np.average(seldom_complete, weights=everyone), 1)
        self.overlap = unmatched, effective_size(weights)

    def variances(self) -> tuple[Linearised, Linearised]:
        """Estimate the outcome's residual variance, and the Riesz representer's second moment."""
        moved, reference, mean = self._moved, self._reference, self._rows.mean
        # The moved group's regression starts from the reference's terms, which spares a search.
        terms = self._terms._replace(linear=np.vstack([self._terms.linear, *self._chosen]))
        fit = self._models.fit(terms, self._target, moved, select=not self._linear)
        squares = np.where(moved > 0, self._target - fit.held_out, self._residuals) ** 2
        # Calibration to the outcome's terms would add noise, so only fixed effects are balanced.
        ratio = self._calibrated(self._ratio, self._terms.linear[:1])
        ratio = ratio.clip(ratio[reference > 0].min(), ratio[reference > 0].max())
        # The ratio's mean square equals its mean in the moved group. Blending both removes bias.
        square = mean(ratio, moved) * 2 - mean(ratio**2, reference)
        square = square if square.value >= 1 else mean(ratio, moved)  # The truth is at least 1.
        odds = moved.sum() / reference.sum()
        riesz = replace(square, values=square.values + 1 / odds) * (1 + odds)
        return mean(squares * self._inflation, moved + reference), riesz

    def _gap(self, errors: np.ndarray, calibrated: np.ndarray, group: int) -> Linearised:
        """Take the groups' difference in weighted mean ``errors``, with its influence values."""
        rows, value, influence = self._rows, 0.0, np.zeros(len(self._rows))
        complete, propensity = self._completeness
        for side, sign, weights in [(0, 1, calibrated), (group, -1, self._moved)]:
            shares = sign * weights / weights.sum()
            value += shares @ errors
            centre = np.average(self._residuals, weights=weights)
            part = shares * (self._residuals - centre) * self._inflation
            everyone = rows.weights_in(side)
            if not complete[everyone > 0].all():
                # The augmentation term, by which incomplete rows count through what they do have.
                mean = self._models.impute(part * propensity / rows.weights, everyone * complete)
                augmentation = everyone * (1 - complete / propensity) * mean
                value, part = value + augmentation.sum(), part + augmentation
            influence += part
        return Linearised.of(value, influence, rows.clusters)

    def _matched(
        self, names: Sequence[Hashable], reference: np.ndarray, moved: np.ndarray
    ) -> np.ndarray:
        """Tell whose labels occur in the reference group. A constant there counts as a label."""
        matched, lacking = np.ones(len(moved), dtype=bool), []
        for name in names:
            values, n_labels = self._rows.columns[name]
            seen = values[reference]
            if (n_labels or not np.ptp(seen)) and not (found := np.isin(values, seen))[moved].all():
                matched &= found
                lacking.append(name)
        if np.sum(matched & moved) < FEWEST_ROWS:
            raise ValueError(
                f"Next to nobody in a group shares their value of {listing(lacking)} with a member "
                "of the reference group, so the two cannot be compared. Merge its labels, or take "
                "it out of the graph."
            )
        return matched

    def _indicators(self, names: Sequence[Hashable]) -> sparse.csr_array:
        """Give a row of zeros and ones for each label of the columns ``names``."""
        blocks = [sparse.csr_array((0, len(self._rows)))]
        for name in names:
            values, n_labels = self._rows.columns[name]
            known = np.flatnonzero(~np.isnan(values))
            entries = np.ones(len(known)), (values[known].astype(int), known)
            blocks.append(sparse.csr_array(entries, (n_labels, len(values))))
        return sparse.vstack(blocks, format="csr")

    def _absorb_fixed_effects(self) -> None:
        """Subtract the labels' fixed effects and slopes from the target.

        The weights balance them, so their fit matters only for the standard errors. These need the
        reference group's own effects, so the moved group gets just enough weight to steady them.
        """
        weights = self._moved + self._reference
        dense = np.vstack([self._terms.linear, self._moved > 0])
        target = self._target - np.average(self._target, weights=weights)
        counts = self._labels.T @ (self._labels @ self._moved)
        if not self._linear:
            fitted = sum(self._solve(dense, weights, _LINEAR_PENALTY, weights * target))
            self._add_slopes(target - fitted, weights)
        weights = self._reference + self._moved / (1 + counts / _BORROWED_ROWS)
        self._inflation = self._leverage_correction(weights)
        self._target = target - self._solve(dense, weights, _LINEAR_PENALTY, weights * target)[1]

    def _leverage_correction(self, weights: np.ndarray) -> np.ndarray:
        """Give ``1 / (1 - leverage)``, which turns residuals into leave-one-out residuals."""
        squares = self._labels.power(2)
        leverage = weights * (squares.T @ (1 / (squares @ weights + self._label_penalties)))
        return 1 / (1 - leverage.clip(0, _MOST_LEVERAGE))

    def _add_slopes(self, residuals: np.ndarray, weights: np.ndarray) -> None:
        """Interact the labels with each column whose slope differs by label, by a score test."""
        labels, found = self._labels, []
        squares = (weights * residuals) ** 2 * self._leverage_correction(weights)
        for column in self._terms.linear[1:]:
            centres = labels @ (weights * column) / (labels @ weights + _NEGLIGIBLE)
            products = sparse.csr_array(labels * column - labels * centres[:, None])
            sums = products @ (weights * residuals)
            variances = products.power(2) @ squares
            varies = variances > _NEGLIGIBLE * np.average(residuals**2, weights=weights)
            excess = sums[varies] ** 2 / variances[varies] - 1
            if (score := excess.sum() / np.sqrt(2 * len(excess) or 1)) > _SLOPES_SCORE:
                found.append((score, products))
        found.sort(key=lambda each: -each[0])
        slopes = [products for _, products in found[: _MOST_SLOPES // labels.shape[0]]]
        self._labels = sparse.vstack([labels, *slopes], format="csr")
        added = np.full(len(slopes) * labels.shape[0], _NONLINEAR_PENALTY)
        self._label_penalties = np.r_[self._label_penalties, added]

    def _calibrated(self, ratio: np.ndarray, linear: np.ndarray, *chosen: np.ndarray) -> np.ndarray:
        """Calibrate the density ratio to balance the terms (Deville and Särndal, 1992)."""
        reference = self._reference
        ratio = ratio / np.average(ratio, weights=reference)
        dense = np.vstack([linear, *chosen])
        penalties = np.repeat([_LINEAR_PENALTY, _NONLINEAR_PENALTY], [len(linear), len(chosen)])
        shortfall = self._moved * reference.sum() / self._moved.sum() - reference * ratio
        penalty = _NEGLIGIBLE if self._linear else penalties
        ratio = ratio * (1 + sum(self._solve(dense, reference * ratio, penalty, shortfall)))
        return ratio / np.average(ratio, weights=reference)

    def _solve(
        self, dense: np.ndarray, weights: np.ndarray, penalty: np.ndarray | float, sums: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit ``sums / weights`` by ridge. Give the parts due to ``dense`` and to the labels."""
        rows = np.flatnonzero(weights)
        scaled, roots = dense.take(rows, 1), np.sqrt(weights[rows])
        scaled *= roots
        gram = scaled @ scaled.T + np.eye(len(dense)) * penalty
        if self._labels.shape[0]:
            labels = sparse.csr_array(self._labels[:, rows] * roots)
            across, within = labels @ scaled.T, (labels @ labels.T).toarray()
            gram = np.block([[gram, across.T], [across, within + np.diag(self._label_penalties)]])
        found = np.linalg.solve(gram, np.r_[dense @ sums, self._labels @ sums])
        return found[: len(dense)] @ dense, self._labels.T @ found[len(dense) :]
