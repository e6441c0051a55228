"""The default learner: ridge regression on every column, with further terms by forward selection.

Nonlinear terms and interactions are chosen by score tests, with a threshold that rises with the
number of candidates. In the outcome's regression they compete with three-way interactions and rules
from regression trees, and a block of random sigmoids may follow, for smooth interactions. The terms
and penalties are chosen once, and the coefficients are cross-fitted.
"""

from collections.abc import Sequence
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from fairtwin._core.clusters import as_codes
from fairtwin._core.outcomes import effective_size

#: Terms, each with the score statistic that it must reach.
Candidates = list[tuple[np.ndarray, float]]
#: Each numeric column has this many cosines, of which the smoothest few may enter interactions.
_COSINES, _SMOOTH_COSINES = 10, 2
#: Numbers are winsorised this many times the range of the middle 98% beyond that range.
_WINSOR_LIMIT = 3
#: Two-way interactions are sought among this many terms, and other kinds among the linear ones.
_MOST_FACTORS, _MOST_LINEAR = 32, 10
_ROUNDS, _TERMS_PER_ROUND, _ROWS_PER_TERM, _MOST_TERMS = 6, 8, 15, 48
#: The score statistics that a cosine or interaction, a rule, and the block of sigmoids must reach.
_TERM_SCORE, _RULE_SCORE, _BLOCK_SCORE = 2.5, 4.0, 2.0
#: A candidate is tested net of the other terms if its marginal score reaches this share of that.
_SCREEN = 0.8
#: A term that is left out biases an effect by about its squared score over the rows. So beyond this
#: many rows, thresholds can rise as their fourth root, and keep that a fixed part of the error.
_MANY_ROWS = 4000
#: Models are fitted to at most this many rows. Estimates, and the calibration, use all.
_MOST_ROWS = 40_000
_LEAVES, _LEAF_ROWS, _CONDITIONS, _SEARCH_ROWS = 12, 20, 3, 2000
_SIGMOIDS, _SIGMOIDS_PER_PAIR, _ROWS_PER_SIGMOID, _INPUTS_PER_SIGMOID = 160, 4, 6, 3.5
_NEWTON_STEPS, _LARGEST_STEP, _TOLERANCE = 25, 4.0, 0.02
_PENALTY_RANGE = (1e-3, 1e5)


class Terms(NamedTuple):
    """Centred basis functions of one or more columns, with one row for each function.

    Attributes
    ----------
    linear : ndarray
        Standardised numbers, and an indicator for each label.
    cosines : ndarray
        Cosines of a number, on a scale halfway between its values and its ranks.
    smooth : ndarray
        Which of the cosines are smooth enough to enter interactions.
    """

    linear: np.ndarray
    cosines: np.ndarray
    smooth: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, n_labels: int = 0, linear_only: bool = False) -> "Terms":
        """Expand one column. Its terms are 0 where it is missing."""
        known = ~np.isnan(values)
        seen, cosines = values[known], np.empty((0, known.sum()))
        if n_labels:
            linear = 1.0 * (seen == np.arange(n_labels == 2, n_labels)[:, None])
            linear -= linear.mean(axis=1, keepdims=True)
        else:
            low, high = np.quantile(seen, [0.01, 0.99])
            if (margin := _WINSOR_LIMIT * (high - low)) and not linear_only:
                seen = seen.clip(low - margin, high + margin)
            linear = (seen - seen.mean())[None] / (seen.std() or 1)
            if not linear_only:
                cosines = _cosines(seen, linear[0])
        full = np.zeros((len(linear), len(known))), np.zeros((len(cosines), len(known)), np.float32)
        full[0][:, known], full[1][:, known] = linear, cosines
        return cls(*full, np.arange(len(cosines)) < _SMOOTH_COSINES)

    @classmethod
    def join(cls, parts: Sequence["Terms"], n_rows: int) -> "Terms":
        """Put an intercept, and then several columns' terms, together."""
        intercept = cls(np.ones((1, n_rows)), np.empty((0, n_rows), np.float32), np.empty(0, bool))
        return cls(*map(np.concatenate, zip(intercept, *parts, strict=True)))


def _cosines(values: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Give cosines of rising frequency, orthogonal to each other and to the linear term."""
    count = min(_COSINES, len(np.unique(values)) - 2)
    if count < 1:
        return np.empty((0, len(values)))
    place = (rankdata(values) / (len(values) + 1) + (line - line.min()) / np.ptp(line)) / 2
    # The first cosine is nearly linear, so the second comes first.
    frequencies = np.r_[2, 1, 3 : _COSINES + 1][:count]
    waves = chebvander(np.cos(np.pi * place), _COSINES)[:, frequencies]  # Faster than np.cos.
    basis, sizes = np.linalg.qr(np.column_stack([np.ones(len(line)), line, waves]))
    distinct = np.abs(sizes.diagonal()[2:]) > 1e-6 * np.sqrt(len(line))
    return basis.T[2:][distinct] * np.sqrt(len(line))


class StepwiseRidge:
    """A ridge regression whose penalties are estimated, and to which terms can be added.

    The terms of a block share a penalty, which MacKay's updates set by empirical Bayes.
    Any other term has a penalty of 1. An array of terms has a column for each row of the table.

    Parameters
    ----------
    linear : ndarray
        The intercept, and then the linear terms, which are the first block.
    rows : ndarray
        The rows to fit, to which ``target``, ``weights`` and ``clusters`` belong.

    Attributes
    ----------
    terms, coefficients : list of ndarray, ndarray
        The model's terms, and a coefficient for each. A list grows without copying them.
    residuals : ndarray
        The fitted rows' residuals, times their weights.
    clusters : sparse array or None
        Which cluster each fitted row is in, if any rows share one.
    """

    def __init__(
        self,
        linear: np.ndarray,
        rows: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        clusters: np.ndarray,
        logistic: bool,
    ) -> None:
        self.rows, self.target, self.weights, self._logistic = rows, target, weights, logistic
        self.clusters = None
        if np.bincount(clusters).max() > 1:
            places = np.arange(len(rows)), as_codes(clusters)
            self.clusters = sparse.csr_array((np.ones(len(rows)), places))
        self.terms, self._design = list(linear), linear.take(rows, 1)
        self.coefficients = np.zeros(len(linear))
        self._blocks, self._penalties = [slice(1, len(linear))], np.ones(len(linear))
        self._penalties[0] = _PENALTY_RANGE[0]
        self._fit()

    def extend(self, terms: np.ndarray, block: bool = False) -> None:
        """Standardise and add ``terms``, and fit again."""
        terms = terms - terms.mean(axis=1, keepdims=True, dtype=float)
        terms /= terms.std(axis=1, keepdims=True).clip(1e-12)
        if block:
            self._blocks.append(slice(len(self.terms), len(self.terms) + len(terms)))
        self.terms += list(terms)
        self._design = np.vstack([self._design, terms.take(self.rows, 1)])
        self.coefficients = np.r_[self.coefficients, np.zeros(len(terms))]
        self._penalties = np.r_[self._penalties, np.ones(len(terms))]
        self._fit()

    def strongest(self, count: int, among: int | None = None) -> np.ndarray:
        """Give the positions of the terms that move the fit most, apart from the intercept."""
        strength = np.abs(self.coefficients[:among]) * np.sqrt(self._gram.diagonal()[:among])
        return 1 + np.argsort(-strength[1:].round(9), kind="stable")[:count]

    def strongest_linear(self, count: int) -> np.ndarray:
        """Give the strongest linear terms, each signed so that its coefficient is positive."""
        best = self.strongest(count, self._blocks[0].stop)
        return np.array([self.terms[at] * np.copysign(1, self.coefficients[at]) for at in best])

    def select(self, candidates: Candidates, count: int) -> bool:
        """Add up to ``count`` terms by forward selection, and tell whether any passed its test."""
        if not candidates:
            return False
        terms, thresholds = map(np.array, zip(*candidates, strict=True))
        net, chosen = self.residualised(terms.take(self.rows, 1)), []
        parts, gram = self.scores(net), net * self._curvature @ net.T
        scores, covariance, floor = parts.sum(axis=1), parts @ parts.T, 1e-6 * (1 + gram.diagonal())
        for _ in range(count):
            # Where one class is rare, a logit's residuals can all be small and of one sign.
            variances = np.maximum(covariance.diagonal(), self._logistic * gram.diagonal())
            passes = scores**2 > thresholds**2 * (variances + floor)
            if not passes.any():
                break
            chosen.append(at := (passes * scores**2 / (gram.diagonal() + floor)).round(6).argmax())
            sweep = np.eye(len(terms))  # Takes the chosen term out of the other candidates.
            sweep[:, at] -= gram[at] / gram[at, at]
            scores, (gram, covariance) = sweep @ scores, sweep @ [gram, covariance] @ sweep.T
        if chosen:
            seen = terms[chosen].take(self.rows, 1)  # No term extrapolates beyond these rows.
            self.extend(terms[chosen].clip(seen.min(axis=1)[:, None], seen.max(axis=1)[:, None]))
        return bool(chosen)

    def residualised(self, terms: np.ndarray) -> np.ndarray:
        """Regress ``terms``, given on the fitted rows, on the model's, and return the residuals."""
        moments = self._design @ (terms * self._curvature).T
        slopes = np.linalg.solve(self._gram + np.diag(self._penalties), moments)
        return terms - slopes.T @ self._design

    def scores(self, terms: np.ndarray) -> np.ndarray:
        """Give each cluster's contribution to the score of ``terms``, given on the fitted rows."""
        parts = terms * self.residuals
        return parts if self.clusters is None else parts @ self.clusters

    def leave_out(self, rows: np.ndarray) -> np.ndarray:
        """Give the coefficients without some rows: exactly, or for a logit by one Newton step."""
        part = self._design.compress(rows, 1)
        hessian = self._gram + np.diag(self._penalties) - part * self._curvature[rows] @ part.T
        gradient = self._gradient() - part @ self.residuals[rows]
        return self.coefficients + np.linalg.solve(hessian, gradient)

    def _gradient(self) -> np.ndarray:
        return self._design @ self.residuals - self._penalties * self.coefficients

    def _fit(self) -> None:
        """Alternate Newton steps for the coefficients with updates of the penalties."""
        self._update(gram=True)
        for _ in range(_NEWTON_STEPS):
            factor = cho_factor(self._gram + np.diag(self._penalties), check_finite=False)
            inverse = cho_solve(factor, np.eye(len(self._gram)), check_finite=False)
            step = inverse @ self._gradient()
            change = np.sqrt(self.weights @ (step @ self._design) ** 2 / self.weights.sum())
            self.coefficients += step / max(change / _LARGEST_STEP, 1)
            self._update(gram=self._logistic and change > _TOLERANCE)
            if change < _TOLERANCE:
                break
            noise = 1 if self._logistic else np.mean(self.residuals**2 / self.weights)
            for block in self._blocks:
                freedom = np.sum(1 - (inverse.diagonal() * self._penalties)[block])
                size = np.sum(self.coefficients[block] ** 2) + 1e-12
                self._penalties[block] = np.clip(noise * freedom / size, *_PENALTY_RANGE)

    def _update(self, gram: bool) -> None:
        index = self.coefficients @ self._design
        means = expit(index) if self._logistic else index
        self.residuals = self.weights * (self.target - means)
        if gram:
            self._curvature = self.weights * (means * (1 - means) + 1e-6 if self._logistic else 1)
            scaled = self._design * np.sqrt(self._curvature)
            self._gram = scaled @ scaled.T


class Fit(NamedTuple):
    """Predictions for every row: means, or for a logit the log odds of a 1.

    Attributes
    ----------
    held_out, fitted : ndarray of shape (n_rows,)
        From the fit to the other folds, and from the fit to all rows.
    chosen : list of ndarray
        The further terms that were selected.
    """

    held_out: np.ndarray
    fitted: np.ndarray
    chosen: list[np.ndarray]


def cross_fit(
    terms: Terms,
    target: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    clusters: np.ndarray,
    *,
    logistic: bool = False,
    select: bool = True,
    all_kinds: bool = False,
) -> Fit:
    """Regress ``target`` on the rows that have a weight, with and without each fold.

    Without ``select`` only linear terms are used. ``all_kinds`` also tries three-way interactions,
    rules and sigmoids. The score tests allow for ``clusters``.
    """
    rows, n_linear = np.flatnonzero(weights), len(terms.linear)
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    weights, target = weights[rows], target[rows]
    weights = weights * effective_size(weights) / weights.sum()
    centre, unit = (0.0, 1.0) if logistic else (target.mean(), target.std() or 1.0)
    target = (target - centre) / unit
    model = StepwiseRidge(terms.linear, rows, target, weights, clusters[rows], logistic)
    most_terms = n_linear + min(int(weights.sum() / _ROWS_PER_TERM), _MOST_TERMS)
    cosines = terms.cosines.take(rows, 1)
    for turn in range(_ROUNDS if select and n_linear > 1 else 0):
        found = _screened(model, np.ones((1, len(rows))), cosines)
        candidates = [(terms.cosines[at], threshold) for _, at, threshold in found]
        candidates += _two_way(model, terms)
        if all_kinds:
            candidates += _three_way(model) + _rules(model, turn)
        if not model.select(candidates, min(most_terms - len(model.terms), _TERMS_PER_ROUND)):
            break
    if all_kinds and n_linear > 2 and weights.sum() > _ROWS_PER_SIGMOID:
        _try_sigmoids(model)
    each = np.array([model.leave_out(folds[rows] == fold) for fold in range(folds.max() + 1)])
    held_out, fitted = np.zeros((2, len(folds)))
    for term, by_fold, coefficient in zip(model.terms, each.T, model.coefficients, strict=True):
        held_out += by_fold[folds] * term
        fitted += coefficient * term
    return Fit(centre + unit * held_out, centre + unit * fitted, model.terms[n_linear:])


def _threshold_factor(model: StepwiseRidge) -> float:
    """Give the factor by which the thresholds of the score tests rise in a large sample."""
    return max(model.weights.sum() / _MANY_ROWS, 1) ** 0.25


def _two_way(model: StepwiseRidge, terms: Terms) -> Candidates:
    """Screen the products of the model's strongest terms and the smooth cosines."""
    factors = [model.terms[at] for at in model.strongest(_MOST_FACTORS)]
    factors = [*factors, *compress(terms.cosines, terms.smooth)][:_MOST_FACTORS]
    seen = np.array([each.take(model.rows) for each in factors], np.float32)
    found = _screened(model, seen, seen)
    return [(factors[i] * factors[j], threshold) for i, j, threshold in found]


def _three_way(model: StepwiseRidge) -> Candidates:
    """Screen the products of three linear terms, which may matter where no product of two does."""
    linear = model.strongest_linear(_MOST_LINEAR)
    seen, (a, b) = linear.take(model.rows, 1).astype(np.float32), np.triu_indices(len(linear), 1)
    found = _screened(model, seen, seen[a] * seen[b])
    return [(linear[i] * linear[a[j]] * linear[b[j]], threshold) for i, j, threshold in found]


def _screened(model: StepwiseRidge, left: np.ndarray, right: np.ndarray) -> list[tuple]:
    """List the best products of a ``left`` and a ``right`` term, with the score they must reach."""
    weighted = (left * model.residuals).astype(np.float32)  # Precise enough for a short list.
    sums = weighted @ right.T
    if model.clusters is None:
        variances = weighted**2 @ (right**2).T
    else:
        variances = np.array([np.square(x * right @ model.clusters).sum(axis=1) for x in weighted])
    scores = np.abs(sums) / np.sqrt(variances + 1e-9)
    if left is right:
        scores = np.triu(scores)
    by_chance = np.sqrt(2 * np.log(np.count_nonzero(scores) + 1))  # The largest of so many normals.
    threshold = max(by_chance, _TERM_SCORE) * _threshold_factor(model)
    best = np.sort(np.argsort(-scores, axis=None)[: 2 * _TERMS_PER_ROUND])
    pairs = zip(*np.unravel_index(best, scores.shape), strict=True)
    return [(i, j, threshold) for i, j in pairs if scores[i, j] > _SCREEN * threshold]


def _rules(model: StepwiseRidge, turn: int) -> Candidates:
    """Grow a small tree. Each split gives rules from its last one, two and three conditions."""
    linear = model.strongest_linear(_MOST_LINEAR).astype(np.float32)
    # A tree sees half of the rows at most, so that the rest can tell a real rule from noise.
    some = slice(turn % 2, None, 2 + len(model.rows) // _SEARCH_ROWS)
    grower = DecisionTreeRegressor(
        max_leaf_nodes=_LEAVES, min_samples_leaf=_LEAF_ROWS, random_state=0
    )
    # Whole numbers sum exactly, so that every processor grows the same tree.
    target = model.residuals / model.weights if turn else model.target
    rounded = np.rint(1000 * target[some])
    tree = grower.fit(linear[:, model.rows[some]].T, rounded, check_input=False).tree_
    paths: dict[int, list[np.ndarray]] = {0: []}
    rules: list[np.ndarray] = []
    for node in np.flatnonzero(tree.children_left >= 0).tolist():
        below = linear[tree.feature[node]] <= tree.threshold[node]
        paths[tree.children_left[node]] = [below, *paths[node]]
        paths[tree.children_right[node]] = [~below, *paths[node]]
        rules += accumulate([below, *paths[node][: _CONDITIONS - 1]], np.logical_and)
    threshold = _RULE_SCORE * _threshold_factor(model)
    return [(rule, threshold) for rule in rules]


def _try_sigmoids(model: StepwiseRidge) -> None:
    """Add sigmoids of sparse random projections, if together they explain the residuals."""
    linear, rng = model.strongest_linear(_MOST_LINEAR), np.random.default_rng(0)
    most = int(model.weights.sum() / _ROWS_PER_SIGMOID)
    count = min(_SIGMOIDS, _SIGMOIDS_PER_PAIR * len(linear) ** 2, most)
    slopes, shifts = rng.normal(size=(count, len(linear))), rng.normal(size=(count, 1))
    slopes *= rng.random(slopes.shape) < _INPUTS_PER_SIGMOID / len(linear)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True).clip(1e-9)
    parts = model.scores(model.residualised(np.tanh(slopes @ linear.take(model.rows, 1) + shifts)))
    # A joint score test, standardised, in which directions of low variance count for less.
    variances, directions = np.linalg.eigh(parts @ parts.T)
    precisions = 1 / (variances + np.median(variances) + 1e-6)
    excess = precisions @ ((directions.T @ parts.sum(axis=1)) ** 2 - variances)
    spread = np.sqrt(2 * np.sum((precisions * variances) ** 2))
    if excess / _threshold_factor(model) ** 2 > _BLOCK_SCORE * spread + 1e-6:
        model.extend(np.tanh(slopes @ linear + shifts), block=True)
