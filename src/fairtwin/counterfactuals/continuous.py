"""A continuous sensitive attribute: each twin's value of it, and a check for extrapolation."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import iqr

from fairtwin._core.checks import as_list, require_aligned, require_complete, require_known
from fairtwin._core.groups import Groups
from fairtwin._core.kinds import replace_rows
from fairtwin._core.types import Label, Names, Vector
from fairtwin._core.vectors import as_column
from fairtwin.conditionals import Distribution

#: A number, or a function from a table to a number for each row.
Target = float | Callable[[pd.DataFrame], Vector]

#: A value is outside the support if its conditional tail probability is below this,
_RARE = 1e-3
#: or if the nearest fitted value is further away than this many interquartile ranges.
_NEAR = 0.1
#: The same limit for a person's own value. It is wider, since any new sample has a few extremes.
_NEAR_OWN = 0.5


class ExtrapolationWarning(UserWarning):
    """A twin or a person has a value of a continuous attribute that nobody like them has."""


@dataclass(frozen=True, eq=False)
class Continuum(Groups):
    """Stands in for the groups if the sensitive attribute is continuous: everyone is in group 0.

    Attributes
    ----------
    target : float or callable
        What the attribute is set to.
    seen : ndarray
        Its distinct values in ``fit``, in order.
    """

    target: Target
    seen: np.ndarray

    def __post_init__(self) -> None:
        target = self.target
        if not (callable(target) or (isinstance(target, Real) and np.isfinite(float(target)))):
            raise ValueError(
                f"{self.columns[0]!r} is continuous, so reference must be a number, or a function "
                f"of the rows, and not {target!r}."
            )

    @classmethod
    def of(cls, frame: pd.DataFrame, sensitive: Names, target: Any) -> Self:
        """Describe the column ``sensitive``, which must hold numbers that vary."""
        name, *others = as_list(sensitive)
        if others:
            raise ValueError(
                "A continuous attribute must be the only sensitive column. To cross it with "
                "another, cut it into bands with pandas.cut."
            )
        require_complete(frame, [name])
        if frame[name].dtype.kind not in "iuf" or frame[name].nunique() < 2:
            raise ValueError(f"Column {name!r} must hold numbers that vary, to be continuous.")
        return cls(pd.Index(["all"], name=name), target, np.unique(frame[name].to_numpy(float)))

    @property
    def reference(self) -> dict[Hashable, Label]:
        """Nothing, since there is no reference group."""
        return {}

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Put every row in group 0."""
        require_complete(frame, self.columns)
        return np.zeros(len(frame), dtype=np.intp)

    def targets(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the attribute's value for each row's twin."""
        if not callable(self.target):
            return np.full(len(frame), float(self.target))
        if frame.empty:
            return np.empty(0)
        given = self.target(frame.copy())
        values = as_column(given, "The result of reference").rename("reference")
        require_aligned(X=frame, reference=given)
        if values.dtype.kind not in "iuf":
            raise ValueError(f"reference must give numbers, but gave the type {values.dtype}.")
        # Check that the batch plays no part: repeat two rows beside the extreme fitted values.
        name = self.columns[0]
        rows = [frame[name].argmin(), frame[name].argmax()]
        probe = frame.take(rows * 2)
        probe[name] = replace_rows(probe[name], np.array([2, 3]), self.seen[[0, -1]])
        targets, again = values.to_numpy(float), pd.Series(self.target(probe)).to_numpy(float)
        if not np.allclose(targets[rows], again[:2], equal_nan=True):
            raise ValueError(
                "reference must give each row a number that depends on that row alone. Compute "
                "any mean, spread or random draw beforehand, outside the function."
            )
        require_known(values)
        return targets

    def unsupported(
        self, frame: pd.DataFrame, law: Distribution, targets: np.ndarray
    ) -> np.ndarray:
        """Flag the rows that move from or to an unseen value, or into a far tail of ``law``."""
        ends = np.array([frame[self.columns[0]].to_numpy(float), targets])
        after = self.seen.searchsorted(ends).clip(1, len(self.seen) - 1)
        own, new = np.minimum(ends - self.seen[after - 1], self.seen[after] - ends) / iqr(self.seen)
        unseen = (new < 0) | (new > _NEAR) | (np.abs(own) > _NEAR_OWN)
        below, upto = law.interval(targets)
        return (targets != ends[0]) & (unseen | (np.minimum(upto, 1 - below) < _RARE))
