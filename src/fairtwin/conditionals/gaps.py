"""Let a model read parents of which some are missing."""

from dataclasses import replace

import numpy as np

from fairtwin._core.imputation import Imputer
from fairtwin.conditionals.base import Sample

_FEWEST_GAPS, _ENOUGH_ROWS, _LEAST_TRUST = 3, 300, 0.04


class Gaps:
    """Fill in missing parents, and tell the model which they were.

    A missing number is guessed from the other parents, which keeps their own effects as they are
    in complete rows. It also raises a flag that is a parent of its own, and a missing label is one
    more label. Where the training rows had next to no gap, there is no flag, and the commonest
    label stands in.
    """

    def __init__(self, sample: Sample) -> None:
        labels, gaps = np.array(sample.parent_labels, dtype=int), np.isnan(sample.parents)
        seen = gaps.sum(axis=0) >= _FEWEST_GAPS
        # A parent that these rows all lack is a constant to them.
        self._absent = gaps.all(axis=0)
        known = np.where(self._absent, 0, sample.parents) if self._absent.any() else sample.parents
        self._imputer = Imputer(known, sample.parent_labels, sample.groups)
        self._flagged = np.flatnonzero(seen & (labels == 0))
        self._stand_ins = np.array(labels, dtype=float)
        for at in np.flatnonzero(~seen & (labels > 0)):
            codes = sample.parents[~gaps[:, at], at].astype(int)
            self._stand_ins[at] = np.bincount(codes, minlength=1).argmax()
        self._labels = (*(labels + (seen & (labels > 0))).tolist(), *[2] * len(self._flagged))

    def __call__(self, parents: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Return complete parents for any rows, followed by the flags."""
        gaps = np.isnan(parents)
        if gaps.any():
            filled = self._imputer.expected(parents, np.broadcast_to(groups, len(parents)))
            parents = np.where(np.isnan(filled), self._stand_ins, filled)
        return np.hstack([parents, gaps[:, self._flagged]]) if len(self._flagged) else parents

    def training(self, sample: Sample) -> Sample:
        """Complete the training rows. The more were complete, the less the others count."""
        parents, weights = self(sample.parents, sample.groups), sample.weights
        guessed = np.isnan(sample.parents[:, self._flagged]).any(axis=1)
        if guessed.any() and (complete := np.sum(~guessed)) > _ENOUGH_ROWS:
            # A curve through guesses is a little off, and that must fade as rows grow.
            trust = np.where(guessed, max(_ENOUGH_ROWS / complete, _LEAST_TRUST), 1.0)
            weights = trust if weights is None else trust * weights
        flagged = replace(sample, parent_labels=self._labels, n_flags=len(self._flagged))
        return replace(flagged, parents=parents, weights=weights)
