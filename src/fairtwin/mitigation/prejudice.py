"""Logistic regression with a penalty on what it reveals of the group (Kamishima et al., 2012)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit, rel_entr

from fairtwin._core.design import Design
from fairtwin._core.threads import one_thread
from fairtwin.mitigation.base import Intervention, require_between, warn_if_constant
from fairtwin.mitigation.optimiser import minimise
from fairtwin.mitigation.people import People


@dataclass(eq=False, repr=False, kw_only=True)
class PrejudiceRemover(Intervention):
    """Penalise the information that predictions carry about the group (Kamishima et al., 2012).

    Each group has its own logistic regression. Together they minimise the mean log loss, plus
    ``strength`` times the mutual information between the group and a decision drawn with the
    predicted probability, plus a ridge penalty. That information is zero when the groups' mean
    scores agree; the shares of scores above 0.5 then usually lie close, but need not be equal.

    Numbers are standardised and labels one-hot encoded. Intercepts are not penalised. Time is
    linear in the rows.

    Parameters
    ----------
    strength : float
        The paper's eta. At 0 the groups' regressions are ordinary ones.
    C : float
        The inverse of the ridge penalty, as in ``LogisticRegression``.
    max_iter : int
        The maximum number of L-BFGS iterations.
    sensitive, pos_label : optional
        See :class:`Intervention`.

    Attributes
    ----------
    coef_ : DataFrame
        Each group's ``intercept`` and its weights on the encoded features.
    information_ : float
        The mutual information on the training rows, in nats.

    Examples
    --------
    >>> from fairtwin.datasets import make_recruiting
    >>> data = make_recruiting(2000)
    >>> model = PrejudiceRemover(strength=100, sensitive="race").fit(data.X, data.y)
    >>> model.information_ < 1e-4
    True
    """

    strength: float = 10.0
    C: float = 1.0
    max_iter: int = 5000

    def _fit(self, people: People) -> None:
        require_between("strength", self.strength, 0)
        require_between("C", self.C, 1e-12)
        counts = self._outcome_counts(people, (0, 1))
        self._design = Design(people.frame, people.group_columns())
        X, ridge = self._matrix(people), 1 / (self.C * counts.sum())
        members = people.members.values()
        blocks = [X[rows] for rows in members]
        # In coordinates that whiten each group's features, L-BFGS needs a tenth of the steps.
        with one_thread():
            bases = np.array([_whitener(block, len(X), ridge) for block in blocks])
        loss = partial(
            prejudice_loss,
            blocks=blocks,
            labels=[people.y[rows] for rows in members],
            strength=self.strength,
            ridge=ridge,
            counts=[people.frequencies[rows] for rows in members],
        )

        def whitened(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss(np.einsum("gij,gj->gi", bases, point.reshape(len(bases), -1)))
            return value, np.einsum("gij,gi->gj", bases, gradient).ravel()

        start = np.zeros(bases.shape[0] * bases.shape[1])
        result = minimise(whitened, start, self.max_iter, ftol=1e-12, gtol=1e-6)
        weights = np.einsum("gij,gj->gi", bases, result.x.reshape(len(bases), -1))
        self.coef_ = pd.DataFrame(weights, self.groups_, ["intercept", *self._design.names])
        self.n_iter_ = result.nit
        scores = expit(np.einsum("ij,ij->i", X, weights[people.groups]))
        sizes = counts.sum(axis=1)
        self.information_ = _information(
            np.bincount(people.groups, people.frequencies * scores) / sizes, sizes
        )[0]
        warn_if_constant((scores > 0.5).mean(), "Lower the strength, or use GroupThresholds.")

    def _matrix(self, people: People) -> np.ndarray:
        return np.column_stack([np.ones(len(people.groups)), self._design.matrix(people.frame)])

    def _scores(self, people: People) -> np.ndarray:
        logits = self._matrix(people) @ self.coef_.to_numpy().T
        return expit(logits[np.arange(len(logits)), people.groups])


def prejudice_loss(
    weights: np.ndarray,
    blocks: list[np.ndarray],
    labels: list[np.ndarray],
    strength: float,
    ridge: float,
    counts: list[np.ndarray],
) -> tuple[float, np.ndarray]:
    """Return the objective and its gradient.

    Each group has a row of coefficients in ``weights``, and its rows' features, outcomes and
    sample weights in ``blocks``, ``labels`` and ``counts``.
    """
    sizes = np.array([each.sum() for each in counts])
    logits = [block @ row for block, row in zip(blocks, weights, strict=True)]
    scores = [expit(each) for each in logits]
    means = np.array([n @ each for n, each in zip(counts, scores, strict=True)]) / sizes
    information, slopes = _information(means, sizes)
    log_loss, gradient = 0.0, np.empty_like(weights)
    for group, (z, p, y, n) in enumerate(zip(logits, scores, labels, counts, strict=True)):
        log_loss += n @ (np.logaddexp(0, z) - z * y)
        gradient[group] = n * (p - y + strength * slopes[group] * p * (1 - p)) @ blocks[group]
    gradient /= sizes.sum()
    gradient[:, 1:] += ridge * weights[:, 1:]
    penalty = strength * information + ridge / 2 * (weights[:, 1:] ** 2).sum()
    return log_loss / sizes.sum() + penalty, gradient


def _information(means: np.ndarray, sizes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mutual information, and n times its derivative in one score of each group."""
    means, shares = means.clip(1e-12, 1 - 1e-12), sizes / sizes.sum()
    overall = shares @ means
    divergences = rel_entr(means, overall) + rel_entr(1 - means, 1 - overall)
    return float(shares @ divergences), logit(means) - logit(overall)


def _whitener(block: np.ndarray, n_rows: int, ridge: float) -> np.ndarray:
    """Return a preconditioner: the inverse square root of the Hessian, taking p(1 - p) as 0.1."""
    values, vectors = np.linalg.eigh(0.1 * block.T @ block / n_rows)
    return vectors / np.sqrt(values.clip(0) + ridge + 1e-9)
