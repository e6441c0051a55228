"""The cross-fitted nuisance models: for the outcome, the group, and whether a row is complete."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairtwin._core.checks import listing
from fairtwin._core.clusters import as_codes
from fairtwin._core.types import Estimator
from fairtwin.analysis.mediation.regression import Fit, Terms, cross_fit
from fairtwin.analysis.mediation.sample import N_FOLDS, CodedRows

FEWEST_ROWS = 10
#: A column is a fixed effect if it has too many labels, or too few reference rows for each.
#: One with only a few labels never is.
_MOST_LABELS, _ROWS_PER_LABEL, _FEW_LABELS = 50, 30, 5
_LEAST_PROBABILITY = 1e-6
#: The inverse probability weight of a complete row is capped at this many times the average.
_MOST_REWEIGHTING = 25
#: A label's mean is shrunk as if it had this many more rows at the mean of all.
_PRIOR_ROWS = 2


@dataclass(frozen=True)
class Learners:
    """The user's choice of models: scikit-learn estimators, linear models, or else the default."""

    regressor: "Estimator | None" = None
    classifier: "Estimator | None" = None
    linear: bool = False

    def __post_init__(self) -> None:
        for name, method in [("regressor", "predict"), ("classifier", "predict_proba")]:
            if (learner := getattr(self, name)) is None:
                continue
            if self.linear:
                raise ValueError(f"linear=True fixes the models, so leave {name} unset.")
            if isinstance(learner, type) or not hasattr(learner, method):
                raise TypeError(
                    f"{name} must be a scikit-learn estimator with {method}, not {learner!r:.60}."
                )


class Nuisances:
    """Fit the models for any set of columns, over one set of folds.

    Attributes
    ----------
    fit : callable
        The default learner, on these folds.
    fixed_effects : list
        The columns with too many labels to cross-fit. Only the models for missing values see
        them, by target encoding.
    """

    def __init__(self, rows: CodedRows, learners: Learners, folds: np.ndarray) -> None:
        self.rows, self.learners, self._folds = rows, learners, folds
        self.fit = partial(cross_fit, folds=folds, clusters=rows.clusters)
        most = np.clip(np.sum(rows.groups == 0) // _ROWS_PER_LABEL, _FEW_LABELS, _MOST_LABELS)
        self.fixed_effects = [name for name, (_, count) in rows.columns.items() if count > most]
        self._terms = {
            name: Terms.of(*column, learners.linear)
            for name, column in rows.columns.items()
            if name not in self.fixed_effects
        }
        missing = {name: np.isnan(values).sum() for name, (values, _) in rows.columns.items()}
        self._incomplete = sorted(filter(missing.get, missing), key=missing.__getitem__)
        self._propensities: dict[tuple, np.ndarray] = {(): np.ones(len(rows))}

    def terms(self, names: Sequence[Hashable], more: Sequence[np.ndarray] = ()) -> Terms:
        """Gather the terms of some columns, and of ``more`` values."""
        wanted = set(names)
        parts = [terms for name, terms in self._terms.items() if name in wanted]
        return Terms.join([*parts, *map(Terms.of, more)], len(self.rows))

    def regress(self, terms: Terms, target: np.ndarray, weights: np.ndarray, custom: bool) -> Fit:
        """Predict ``target`` at every row, with the user's regressor if ``custom``."""
        if custom and len(terms.linear) > 1:
            found = self._custom_fit(self.learners.regressor, terms, target, weights)
            return Fit(found, found, [])
        flexible = not self.learners.linear and len(terms.linear) > 1
        fit = self.fit(terms, target, weights, select=flexible, all_kinds=flexible)
        if not flexible or len(terms.linear) <= 2:
            return fit
        # A smooth function of the fit stands in for a link, such as the logarithm for pay.
        link = self.fit(self.terms([], [fit.fitted]), target - fit.held_out, weights)
        return Fit(*map(add, fit, link)) if link.chosen else fit

    def density_ratio(
        self, terms: Terms, moved: np.ndarray, reference: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Estimate a group's density over the reference group's, and list the terms selected."""
        if len(terms.linear) == 1:
            return np.ones(len(moved)), []
        in_group, weights = 1 * (moved > 0), moved + reference
        if self.learners.classifier is None:
            fit = self.fit(terms, 1.0 * in_group, weights, logistic=True)
            # An outlier's held-out odds can be extreme, so they are capped by the fitted ones.
            odds, chosen = np.minimum(fit.held_out, fit.fitted), fit.chosen
        else:
            found = self._custom_fit(self.learners.classifier, terms, in_group, weights)
            odds, chosen = logit(found), []
        limit = -logit(_LEAST_PROBABILITY)
        return np.exp(odds.clip(-limit, limit)) * reference.sum() / moved.sum(), chosen

    def completeness(self, names: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
        """Tell which rows have all of ``names``, and estimate each one's probability of that.

        It is a product over the incomplete columns, the least missing first. A factor may depend on
        the group, the outcome, the complete columns and the columns before it.
        """
        rows, complete = self.rows, np.ones(len(self.rows), dtype=bool)
        before: tuple[Hashable, ...] = ()
        for name in (each for each in self._incomplete if each in names):
            known = complete & ~np.isnan(rows.columns[name][0])
            if np.bincount(rows.groups, known).min() < FEWEST_ROWS:
                raise ValueError(
                    f"A group has fewer than {FEWEST_ROWS} rows with a value in all of "
                    f"{listing([name, *before])}. Take the emptiest of these out of the graph."
                )
            if (*before, name) not in self._propensities:
                terms = self._observed_terms(before, 1.0 * known, rows.weights * complete)
                propensity = self._propensities[before].copy()
                for group in np.unique(rows.groups[complete & ~known]):
                    weights = rows.weights_in(group) * complete
                    odds = self.fit(terms, 1.0 * known, weights, logistic=True).held_out
                    least = np.average(known, weights=weights) / _MOST_REWEIGHTING
                    propensity *= np.where(rows.groups == group, expit(odds).clip(least), 1)
                self._propensities[*before, name] = propensity
            complete, before = known, (*before, name)
        return complete, self._propensities[before]

    def impute(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Predict ``values`` from what every row has: the outcome and the complete columns."""
        return self.fit(self._observed_terms((), values, weights), values, weights).held_out

    def _observed_terms(
        self, more: Sequence[Hashable], values: np.ndarray, weights: np.ndarray
    ) -> Terms:
        """Gather terms for the targets, the complete columns and the columns ``more``."""
        rows, targets = self.rows, list(self.rows.targets.values())
        names = [name for name in rows.columns if name not in self._incomplete or name in more]
        means = [
            self._label_means(rows.columns[name][0], *each)
            for name in self.fixed_effects
            if name in names
            for each in [(values, weights), *((target, rows.weights) for target in targets)]
        ]
        return self.terms(names, targets + means)

    def _label_means(
        self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Target-encode: give each row its label's shrunken, centred mean in the other folds."""
        codes = as_codes(labels)
        cells = codes * N_FOLDS + self._folds
        if len(np.unique(cells)) == codes.max() + 1:  # The labels are clusters, so split them.
            cells = codes * N_FOLDS + np.arange(len(codes)) % N_FOLDS
        sums, sizes = (
            np.bincount(codes, each)[codes] - np.bincount(cells, each)[cells]
            for each in (weights * (values - np.average(values, weights=weights)), weights)
        )
        return sums / (sizes + _PRIOR_ROWS)

    def _custom_fit(
        self, learner: Estimator, terms: Terms, target: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Cross-fit a scikit-learn estimator on standardised numbers and indicators of labels."""
        features, predictions = terms.linear[1:].T, np.empty(len(target))
        if hasattr(learner, "predict_proba") and len(np.unique(target)) > 2:
            raise ValueError(
                "regressor can be a classifier only for an outcome of two values. Pass a regressor."
            )
        for fold in np.unique(self._folds):
            train, test = (self._folds != fold) & (weights > 0), self._folds == fold
            if not np.ptp(target[train]):  # There is nothing to learn, and many learners refuse.
                predictions[test] = target[train][0]
                continue
            weighting = _weight_argument(learner, weights[train])
            fitted = clone(learner).fit(features[train], target[train], **weighting)
            if hasattr(fitted, "predict_proba"):
                predictions[test] = fitted.predict_proba(features[test]) @ fitted.classes_
            else:
                predictions[test] = np.ravel(fitted.predict(features[test]))
        return predictions


def _weight_argument(learner: Estimator, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Pass unequal weights on, if the learner takes them. The estimate is weighted either way."""
    prefix = ""
    while isinstance(learner, Pipeline):
        name, learner = learner.steps[-1]
        prefix += f"{name}__"
    if np.ptp(weights) and has_fit_parameter(learner, "sample_weight"):
        return {f"{prefix}sample_weight": weights / weights.mean()}
    return {}
