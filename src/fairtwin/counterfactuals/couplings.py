"""Carry a value from the distribution in which it arose into another."""

import numpy as np
from scipy.special import ndtr, ndtri

from fairtwin.conditionals import Conditional, Distribution

_RAREST = 1e-6


def rank(law: Distribution, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rank each value. ``places``, from 0 to 1, say where it stands among equal ones."""
    below, upto = law.interval(values)
    return below + (upto - below) * places


def carry(
    model: Conditional | None,
    source: Distribution,
    target: Distribution,
    values: np.ndarray,
    draws: np.ndarray,
    correlations: np.ndarray | None,
) -> np.ndarray:
    """Return what ``values`` become, by their ranks under ``model`` or, without one, as labels.

    ``draws`` has two rows of uniform numbers. Numbers that all keep their ranks need only one.
    """
    if model is None:
        return _carry_labels(source, target, values.astype(int), draws, correlations)
    ranks = rank(source, values, draws[0])
    if correlations is not None:
        # A Gaussian copula. The twin is that of a peer who holds the new rank.
        scores = correlations * ndtri(ranks.clip(_RAREST, 1 - _RAREST))
        scores += np.sqrt(1 - correlations**2) * ndtri(draws[1])
        ranks = np.where(correlations == 1, ranks, ndtr(scores))
        peers = source.quantile(ranks)
        values = np.where((correlations == 1) | np.isnan(peers), values, peers)
    return model.counterparts(values, ranks, source, target)


def _carry_labels(
    source: Distribution,
    target: Distribution,
    labels: np.ndarray,
    draws: np.ndarray,
    correlations: np.ndarray | None,
) -> np.ndarray:
    """Change as few labels as will turn the source's probabilities into the target's."""
    before, after = source.probabilities, target.probabilities
    held, surplus = (np.arange(len(labels)), labels), np.maximum(after - before, 0)
    kept = np.ones(len(labels)) if correlations is None else correlations
    stays = draws[0] * before[held] < kept * after[held]
    if correlations is not None:
        free = draws[0] > kept
        stays, surplus = stays & ~free, np.where(free[:, None], after, surplus)
    totals = surplus.cumsum(axis=1)
    others = (totals[:, :-1] < (draws[1] * totals[:, -1])[:, None]).sum(axis=1)
    return np.where(stays | (totals[:, -1] == 0), labels, others)
