"""Refit a twin method on resamples of its rows, and read limits off the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import stdtrit
from tqdm import tqdm

from fairtwin._core.checks import as_frame, require_aligned
from fairtwin._core.draws import row_keys
from fairtwin._core.outcomes import as_weights
from fairtwin._core.types import Frame, Vector
from fairtwin.counterfactuals import TwinMethod

FEWEST_RESAMPLES = 10


@dataclass(frozen=True, eq=False)
class Cohort:
    """Some people, and their weights if they have any."""

    frame: pd.DataFrame
    weights: np.ndarray | None

    @property
    def counts(self) -> np.ndarray:
        """The weights, or ones."""
        return np.ones(len(self.frame)) if self.weights is None else self.weights

    def members(self, method: TwinMethod) -> list[np.ndarray]:
        """List the positions of each group's weighty rows, in an order set by their values.

        Members of the reference group with a label that ``fit`` did not see are left out.
        """
        groups, usable = method.groups_.encode(self.frame), self.counts > 0
        columns = [method.columns_[n] for n in sorted(method.columns_, key=str) if n in self.frame]
        for column in columns:
            if column.levels is not None:
                values = self.frame[column.name]
                usable &= (groups > 0) | (values.isin(column.levels) | values.isna()).to_numpy()
        rows = np.flatnonzero(usable)
        codes = (column.encode(self.frame[column.name].take(rows)) for column in columns)
        order = rows[np.argsort(row_keys([groups[rows], *codes]), kind="stable")]
        return [order[groups[order] == group] for group in range(len(method.groups_))]


def as_samples(
    X: Frame,
    sample_weight: Vector | None,
    fit_on: Frame | None = None,
    fit_weight: Vector | None = None,
) -> tuple[Cohort, Cohort]:
    """Read the people to score and those to fit on, who are by default the same object."""
    require_aligned(X=X, sample_weight=sample_weight)
    people = Cohort(as_frame(X), as_weights(sample_weight))
    if fit_on is None or fit_on is X:
        if fit_weight is not None:
            raise ValueError("fit_weight goes with fit_on. Pass the weights of X as sample_weight.")
        return people, people
    require_aligned(fit_on=fit_on, fit_weight=fit_weight)
    return people, Cohort(as_frame(fit_on), as_weights(fit_weight, "fit_weight"))


def moved_rows(method: TwinMethod, X: Frame) -> pd.DataFrame:
    """Keep the people outside the reference group, of whom there must be some."""
    frame = as_frame(X)
    people = frame[method.moves(frame).to_numpy()]
    if people.empty:
        raise ValueError(
            f"Every row is in the reference group {method.reference!r}, so nobody has a twin."
        )
    return people


def training_members(method: TwinMethod, training: Cohort) -> list[np.ndarray]:
    """Do as :meth:`Cohort.members`, for rows that must hold every group."""
    members = training.members(method)
    for label, rows in zip(method.groups_.labels, members, strict=True):
        if not len(rows):
            raise ValueError(
                f"Refits need the rows that the method was fitted on, but none here is in the "
                f"group {label!r}. Pass those rows as fit_on."
            )
    return members


class Resample(NamedTuple):
    """A refitted method, the positions of the moved people drawn with it, and its place in turn."""

    method: TwinMethod
    moved: np.ndarray
    number: int


@dataclass(frozen=True)
class Bootstrap:
    """The settings of :func:`~fairtwin.analysis.counterfactual_intervals` that all refits share."""

    n_resamples: int
    confidence: float
    n_jobs: int | None
    progress: bool
    random_state: int

    def __post_init__(self) -> None:
        if not isinstance(self.n_resamples, Integral) or self.n_resamples < FEWEST_RESAMPLES:
            raise ValueError(
                f"n_resamples must be a whole number of {FEWEST_RESAMPLES} or more, not "
                f"{self.n_resamples!r}."
            )
        require_confidence(self.confidence)

    def run(
        self,
        measure: Callable[[Resample], Any],
        method: TwinMethod,
        training: Cohort,
        people: Cohort,
    ) -> np.ndarray:
        """Resample people within their groups, refit, and stack what ``measure`` makes of each."""
        members = training_members(method, training)
        others = None if people is training else people.members(method)
        job = _Refit(
            measure, method, training, members, others, _rare_sets(method, training, members)
        )
        seeds = np.random.SeedSequence(self.random_state).spawn(self.n_resamples)
        jobs = Parallel(self.n_jobs, return_as="generator")(
            map(delayed(job), range(len(seeds)), seeds)
        )
        return np.array(list(tqdm(jobs, "Refitting", len(seeds), disable=not self.progress)))

    def limits(self, draws: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """Return lower and upper limits, which are NaN where too many ``draws`` are undefined."""
        tail = (1 - self.confidence) / 2
        known = (np.isnan(draws).mean(axis=0) <= tail) & ~np.isnan(estimate)
        limits = np.full((2, *estimate.shape), np.nan)
        if known.any():
            limits[:, known] = reach(draws[:, known], tail)
        return np.array([np.minimum(limits[0], estimate), np.maximum(limits[1], estimate)])


def require_confidence(confidence: float) -> None:
    """Raise unless ``confidence`` is a share."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")


def reach(draws: np.ndarray, tail: float) -> np.ndarray:
    """Give the values that one more draw would fall below, and above, with probability ``tail``.

    Weibull's plotting positions give them for any distribution, if the draws reach that far out.
    Fewer draws need a normal one.

    Examples
    --------
    >>> reach(np.arange(1.0, 40), 0.025)
    array([ 1., 39.])
    """
    count = len(draws)
    if (count + 1) * tail > 1 - 1e-9:
        return np.nanquantile(draws, [tail, 1 - tail], 0, method="weibull")
    margin = stdtrit(count - 1, 1 - tail) * np.nanstd(draws, 0, ddof=1) * np.sqrt(1 + 1 / count)
    low, high = np.nanmean(draws, 0) - margin, np.nanmean(draws, 0) + margin
    return np.array([np.fmin(low, np.nanmin(draws, 0)), np.fmax(high, np.nanmax(draws, 0))])


@dataclass(frozen=True, eq=False)
class _Refit:
    measure: Callable[[Resample], Any]
    method: TwinMethod
    training: Cohort
    members: list[np.ndarray]
    others: list[np.ndarray] | None
    rare: list[np.ndarray]

    def __call__(self, number: int, seed: np.random.SeedSequence) -> Any:
        rng = np.random.default_rng(seed)
        drawn = [rng.choice(rows, len(rows)) for rows in self.members]
        people = drawn if self.others is None else [rng.choice(r, len(r)) for r in self.others]
        rows, weights = np.concatenate(drawn), self.training.weights
        taken = np.bincount(rows, minlength=len(self.training.frame))
        rows = np.concatenate([rows, *(each[:2] for each in self.rare if not taken[each].any())])
        frame = self.training.frame.take(rows)
        method = self.method.refit(frame, None if weights is None else weights[rows])
        return self.measure(Resample(method, np.concatenate(people[1:]), number))


def _rare_sets(method: TwinMethod, training: Cohort, members: Sequence[np.ndarray]) -> list:
    """List the small sets of rows that no refit can do without, and a resample could miss.

    They are the holders of a label, and those of a group who have a value that most lack.
    """
    sets, order = [], np.concatenate(members)
    for name, column in method.columns_.items():
        codes = column.encode(training.frame[name])
        sets += [rows[~np.isnan(codes[rows])] for rows in members]
        if column.levels is not None:
            sets += [
                order[at] for at in pd.Series(codes[order]).groupby(codes[order]).indices.values()
            ]
    return [rows for rows in sets if 0 < len(rows) < 30]
