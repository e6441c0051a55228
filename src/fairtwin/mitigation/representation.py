"""Represent people by prototypes whose use does not depend on the group (Zemel et al., 2013)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import require_count
from fairtwin._core.design import Design
from fairtwin.mitigation.base import Preprocessor, require_between, warn_if_constant
from fairtwin.mitigation.optimiser import minimise_reproducibly
from fairtwin.mitigation.people import People

#: The absolute value in the parity term is rounded off within this distance of zero.
_SMOOTHING = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class FairRepresentation(Preprocessor):
    """Learn prototypes to which every group belongs in the same proportions (Zemel et al., 2013).

    A person's memberships are the softmax of minus their squared distances to the prototypes,
    with a learnt weight for each feature. Their score is the mean of the prototypes' scores. The
    loss is the mean log loss, plus ``reconstruction`` times the mean squared error of rebuilding
    a feature from the prototypes, plus ``strength`` times the sum, over prototypes and groups, of
    the distance between the group's mean membership and the groups' average.

    Numbers are standardised and labels one-hot encoded. The group is read only if it is a column
    of ``X``. The loss is not convex, so the fit depends on ``random_state``.

    Parameters
    ----------
    n_prototypes : int
        The size of the representation.
    strength : float
        The weight of parity. It plays the part of the paper's A_z, on another scale: the paper sums
        its other two losses over rows, and these are means.
    reconstruction : float
        The weight of the reconstruction error. It is the paper's A_x, likewise rescaled.
    max_iter : int
        The maximum number of L-BFGS iterations.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        The seed of the starting prototypes.

    Attributes
    ----------
    prototypes_ : DataFrame
        The prototypes, in the encoded features.
    prototype_scores_ : ndarray
        Each prototype's score.

    Examples
    --------
    >>> from fairtwin.datasets import make_recruiting
    >>> data = make_recruiting(1000)
    >>> memberships = FairRepresentation(sensitive="race").fit_transform(data.X, data.y)
    >>> means = memberships.groupby(data.X["race"]).mean()
    >>> bool(means.diff().abs().max(axis=None) < 0.02)
    True
    """

    n_prototypes: int = 5
    strength: float = 1.0
    reconstruction: float = 0.01
    max_iter: int = 5000
    random_state: int = 0

    _reads_groups = False
    _takes_weights = False

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that ``transform`` returns."""
        check_is_fitted(self)
        return np.array([f"prototype_{k}" for k in range(len(self.prototypes_))], dtype=object)

    def _fit(self, people: People) -> None:
        require_count("n_prototypes", self.n_prototypes, 2)
        require_between("strength", self.strength, 0)
        require_between("reconstruction", self.reconstruction, 0)
        self._design = Design(people.frame)
        X, y = self._design.matrix(people.frame), people.y
        members = people.groups == np.arange(len(self.groups_))[:, None]
        loss = partial(
            representation_loss,
            X=X,
            y=y,
            averages=members / members.sum(axis=1, keepdims=True),
            strength=self.strength,
            reconstruction=self.reconstruction,
        )
        # Starting along the line from the negatives' mean to the positives' keeps the prototypes
        # from merging into one, which is perfectly fair and useless.
        along = np.linspace(-1, 1, self.n_prototypes)
        noise = np.random.default_rng(self.random_state).normal(size=(len(along), X.shape[1]))
        prototypes = np.outer(along, X[y].mean(axis=0) - X[~y].mean(axis=0)) / 2 + 0.05 * noise
        start = np.concatenate([prototypes.ravel(), np.zeros(X.shape[1]), 2 * along])
        result = minimise_reproducibly(loss, start, self.max_iter, ftol=1e-6)
        prototypes, self._importance, self.prototype_scores_ = _unpack(result.x, X.shape[1])
        self.prototypes_ = pd.DataFrame(prototypes, columns=self._design.names)
        self.n_iter_ = result.nit
        scores = self.prototype_scores_ @ _memberships(X, prototypes, self._importance)
        warn_if_constant((scores > 0.5).mean(), "Lower the strength, or use GroupThresholds.")

    def _transform(self, people: People) -> Any:
        names = self.get_feature_names_out()
        table = pd.DataFrame(self._memberships(people).T, people.frame.index, names)
        return people.without([], table)

    def _memberships(self, people: People) -> np.ndarray:
        X = self._design.matrix(people.frame)
        return _memberships(X, self.prototypes_.to_numpy(), self._importance)

    def _scores(self, people: People) -> np.ndarray:
        return self.prototype_scores_ @ self._memberships(people)


def representation_loss(
    point: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    averages: np.ndarray,
    strength: float,
    reconstruction: float,
) -> tuple[float, np.ndarray]:
    """Return the objective, less a constant, and its gradient.

    ``point`` holds the prototypes, the features' log weights and the prototypes' logits.
    Each row of ``averages`` takes one group's mean.
    """
    n_rows, n_features = X.shape
    prototypes, importance, values = _unpack(point, n_features)
    weighted = prototypes * importance
    # One pass over X gives the products that the distances and the reconstruction need.
    near, overlap = np.split(np.vstack([weighted, prototypes]) @ X.T, 2)
    M = softmax(2 * near - (weighted * prototypes).sum(axis=1)[:, None], axis=0)

    scores = (values @ M).clip(1e-12, 1 - 1e-12)
    likelihood = np.where(y, scores, 1 - scores)
    d_scores = np.where(y, -1, 1) / (likelihood * n_rows)

    rebuilt = prototypes @ prototypes.T @ M
    per_cell = reconstruction / X.size

    means = M @ averages.T
    distances = means - means.mean(axis=1, keepdims=True)
    smooth = np.hypot(distances, _SMOOTHING)
    signs = distances / smooth

    value = (
        -np.log(likelihood).mean()
        + per_cell * np.vdot(M, rebuilt - 2 * overlap)
        + strength * (smooth - _SMOOTHING).sum()
    )
    d_M = (
        np.outer(values, d_scores)
        + 2 * per_cell * (rebuilt - overlap)
        + strength * (signs - signs.mean(axis=1, keepdims=True)) @ averages
    )
    d_logits = M * (d_M - (M * d_M).sum(axis=0))
    d_logits_X, M_X = np.split(np.vstack([d_logits, M]) @ X, 2)
    totals = d_logits.sum(axis=1)[:, None]
    d_prototypes = 2 * importance * (d_logits_X - totals * prototypes)
    d_prototypes += 2 * per_cell * (M @ M.T @ prototypes - M_X)
    d_importance = (weighted * (2 * d_logits_X - totals * prototypes)).sum(axis=0)
    d_values = M @ d_scores * values * (1 - values)
    return value, np.concatenate([d_prototypes.ravel(), d_importance, d_values])


def _unpack(point: np.ndarray, n_features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = (len(point) - n_features) // (n_features + 1)
    prototypes, log_importance, logits = np.split(point, [count * n_features, -count])
    return prototypes.reshape(count, -1), np.exp(log_importance), expit(logits)


def _memberships(X: np.ndarray, prototypes: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """Return one row for each prototype. A person's squared norm cancels in the softmax."""
    weighted = prototypes * importance
    return softmax(2 * weighted @ X.T - (weighted * prototypes).sum(axis=1)[:, None], axis=0)
