"""The refits of a fitted method, which every interval shares, and the limits read off them."""

import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri, stdtrit

from fairtwin._core.checks import require_count
from fairtwin._core.clusters import FEWEST_CLUSTERS, codes_by_content
from fairtwin._core.draws import make_unique, row_keys
from fairtwin._core.progress import with_progress
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.undefined import warn_undefined
from fairtwin.analysis.adequacy import (
    Adequacy,
    effective_clusters,
    require_confidence,
    skewness,
)
from fairtwin.analysis.cohort import Cohort, content_keys
from fairtwin.counterfactuals import ExtrapolationWarning, TwinMethod

FEWEST_RESAMPLES = 10
#: A method keeps refits up to this many bytes, and as many cells of their twins. It remakes others.
_KEPT_BYTES, _KEPT_CELLS = 400e6, 10e6
#: A resample could miss a set of fewer rows altogether.
_RARE = 30


class SamplingDesign:
    """Clusters of rows, numbered by their values, and sorted into strata by their groups.

    Attributes
    ----------
    clusters : ndarray
        Each row's cluster. Without clusters, each row is one.
    strata : list of ndarray
        The clusters with a weight that lie within each group, and last those that span groups.
    """

    def __init__(
        self, keys: np.ndarray, groups: np.ndarray, weights: np.ndarray, clusters: np.ndarray
    ) -> None:
        self.groups, self.weights = groups, weights
        self.clusters = codes_by_content(
            clusters, keys + row_keys([weights / (weights.max() or 1)])
        )
        held = pd.Series(groups).groupby(self.clusters).agg(["min", "max"]).to_numpy()
        strata = np.where(held[:, 0] == held[:, 1], held[:, 0], groups.max() + 1)
        strata[np.bincount(self.clusters, weights) == 0] = -1
        self.strata = [np.flatnonzero(strata == each) for each in range(groups.max() + 2)]

    @classmethod
    def fitted_by(cls, method: TwinMethod) -> "SamplingDesign":
        """Describe the rows that ``method`` was fitted on."""
        training = method.training_
        keys = content_keys(method, training.frame, list(method.columns_))
        weights = np.ones(len(keys)) if training.weights is None else training.weights
        clusters = (
            make_unique(training.index_keys) if training.clusters is None else training.clusters
        )
        return cls(keys, method.groups_.encode(training.frame), weights, clusters)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Resample the clusters within their strata, and count how often each row is taken."""
        drawn = np.concatenate([rng.choice(each, len(each)) for each in self.strata])
        return np.bincount(drawn, minlength=self.clusters.max() + 1)[self.clusters]

    def size(self, rows: np.ndarray) -> float:
        """Count the effective clusters among ``rows``."""
        return effective_clusters(self.weights[rows], self.clusters[rows])


@dataclass(eq=False)
class Refit:
    """A method fitted again, and the twins that it was last asked for."""

    method: TwinMethod
    kept: dict[bytes, pd.DataFrame] = field(default_factory=dict)

    def twins(self, people: pd.DataFrame, key: bytes | None) -> pd.DataFrame:
        """Transform ``people``, or recall the columns that changed for the same ``key``."""
        method = self.method
        if key not in self.kept:
            twins = method.transform(people)
            changed = [*method.groups_.columns, *method.mirrors_, *method.variables_]
            self.kept = {} if key is None else {key: twins[[n for n in changed if n in twins]]}
            return twins
        twins = people.copy(deep=False)
        for name, values in self.kept[key].items():
            twins[name] = values.array
        return twins


@dataclass(frozen=True, eq=False)
class Resample:
    """One refit, and the people who were drawn with it.

    Attributes
    ----------
    number : int
        Its place in turn.
    method : TwinMethod
        The refitted method.
    rows, weights : ndarray
        The positions of the drawn people among the moved ones, and what each weighs in all.
    twins : callable
        Returns their twins.
    """

    number: int
    method: TwinMethod
    rows: np.ndarray
    weights: np.ndarray
    twins: Callable[[], pd.DataFrame]


@dataclass(frozen=True)
class Refitter:
    """Run a measure on each of a method's refits, making those that it does not yet have."""

    method: TwinMethod
    seed: int
    n_jobs: int | None
    progress: bool | None

    def map(
        self, kind: str, count: int, job: Callable[[int, Refit | None], tuple[Refit, Any]]
    ) -> np.ndarray:
        """Stack the results of ``job``, which gets each number and any refit kept under it."""
        cache = self.method.training_.refits
        if cache.get("seed") != self.seed:
            cache.clear()
            cache["seed"] = self.seed
        kept, results, size = cache.setdefault(kind, {}), [], 0
        tasks = (delayed(quietly)(job, number, kept.get(number)) for number in range(count))
        done = Parallel(self.n_jobs, return_as="generator")(tasks)
        for number, (refit, result) in enumerate(with_progress(done, kind, count, self.progress)):
            if not number:
                with suppress(pickle.PicklingError, AttributeError, TypeError):
                    size = len(pickle.dumps(refit.method))
            if (number + 1) * size <= _KEPT_BYTES:
                kept[number] = refit
            results.append(result)
        return np.array(results)

    def generator(self, *stream: int) -> np.random.Generator:
        """Give the random numbers of one refit, which do not depend on how many there are."""
        return np.random.default_rng([self.seed, *stream])


def quietly(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call ``work`` without warnings of extrapolation, which the caller reports itself."""
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        return work(*arguments)


def as_refit(method: TwinMethod) -> Refit:
    """Wrap a refitted method, without its copy of the rows."""
    del method.training_
    return Refit(method)


class Bootstrap:
    """Resample the fitted rows and the people asked about, and refit the method.

    Someone who is in both is drawn once for both, and so are the rows of a cluster. The parameters
    are those of :func:`~fairtwin.analysis.counterfactual_intervals`. Without a ``cohort``, the
    question is about given people, and only the fit is uncertain.

    Attributes
    ----------
    refitter : Refitter
        Makes and keeps the refits.
    problems : set of str
        The reasons for which intervals have been withheld.
    """

    def __init__(
        self,
        method: TwinMethod,
        cohort: Cohort | None,
        n_resamples: int,
        confidence: float,
        n_jobs: int | None,
        progress: bool | None,
        random_state: Seed,
    ) -> None:
        require_count("n_resamples", n_resamples, FEWEST_RESAMPLES)
        require_confidence(confidence)
        self.refitter = Refitter(method, as_seed(random_state), n_jobs, progress)
        self._count, self._confidence, self._cohort = n_resamples, confidence, cohort
        self._fitted = SamplingDesign.fitted_by(method)
        self.problems: set[str] = set()
        self._rare = _rare_sets(method, self._fitted)
        if cohort is not None:
            labels = row_keys([cohort.frame.index])
            clusters = make_unique(labels) if cohort.clusters is None else cohort.clusters
            self._asked = SamplingDesign(cohort.keys, cohort.groups, cohort.counts, clusters)
            self._sources, known = cohort.sources, method.training_.clusters
            if known is not None and cohort.clusters is not None:
                names, first = np.unique(known, return_index=True)
                same = pd.Index(names).get_indexer(cohort.clusters)
                self._sources = np.where(same >= 0, first[same], self._sources)
            self._key = (cohort.keys + labels)[cohort.moved]
            self._dtypes = repr(cohort.frame.dtypes.filter(method.training_.read).tolist()).encode()
            self._few = self._asked.size(cohort.moved) < FEWEST_CLUSTERS

    def n_people(self, group: int | None = None) -> float:
        """Count the effective people, or clusters, asked about in one moved group or all."""
        return self._asked.size(_sides(self._asked, group)[1])

    def run(self, measure: Callable[[Resample], Any]) -> np.ndarray:
        """Stack what ``measure`` makes of each resample."""
        return self.refitter.map("Refitting", self._count, partial(self._job, measure))

    def limits(
        self,
        draws: np.ndarray,
        estimate: np.ndarray,
        values: np.ndarray | None = None,
        group: int | None = None,
    ) -> np.ndarray:
        """Give symmetric bootstrap limits, or NaN and a warning if the data cannot support any.

        They lie as far on either side of ``estimate`` as the ``draws`` stray from it, so a bias of
        the refits widens them. For a mean, ``values`` are the cohort's, whose skewness counts.
        ``group`` names one moved group in place of all.
        """
        adequacy, confidence = self._adequacy(values, group), self._confidence
        margin = np.full(estimate.shape, np.nan)
        if adequacy.problem:
            if adequacy.problem not in self.problems:
                warn_undefined(f"An interval is NaN, because {adequacy.problem}.")
            self.problems.add(adequacy.problem)
        elif (known := np.isnan(draws - estimate).mean(axis=0) <= (1 - confidence) / 2).any():
            distances = np.abs(draws - estimate)[:, known]
            if (len(draws) + 1) * (1 - confidence) > 1 - 1e-9:
                margin[known] = np.nanquantile(distances, confidence, 0, method="weibull")
            else:  # Too few draws to reach the tail, so take them to be normal.
                spread = np.sqrt(np.nanmean(distances**2, axis=0))
                margin[known] = stdtrit(len(draws), (1 + confidence) / 2) * spread
            # A bootstrap of few clusters is too narrow, as the normal is beside Student's t.
            margin *= adequacy.critical_value(confidence) / ndtri((1 + confidence) / 2)
            margin *= np.sqrt(adequacy.n_clusters / (adequacy.n_clusters - 1))
        return np.array([estimate - margin, estimate + margin])

    def _adequacy(self, values: np.ndarray | None, group: int | None) -> Adequacy:
        one, other = map(self._fitted.size, _sides(self._fitted, group))
        if self._cohort is None:
            return Adequacy.of(one, other, 0)
        asked, skew = self._asked, 0.0
        if values is not None:
            skew = skewness(values, _sides(asked, group), asked.weights, asked.clusters)
        found, people = Adequacy.of(one, other, skew), self.n_people(group)
        if people < FEWEST_CLUSTERS:
            return found
        return Adequacy(min(found.n_clusters, people), found.skewness)

    def _job(
        self, measure: Callable[[Resample], Any], number: int, refit: Refit | None
    ) -> tuple[Refit, Any]:
        rng, method, cohort = self.refitter.generator(number), self.refitter.method, self._cohort
        counts = self._fitted.draw(rng)
        if refit is None:
            training, taken = method.training_, counts.copy()
            for rows in self._rare:
                taken[rows[:2]] += not counts[rows].any()
            rows = np.arange(len(taken)).repeat(taken)
            weights = None if training.weights is None else training.weights[rows]
            refit = as_refit(method.refit(training.frame[training.read].take(rows), weights))
        if cohort is None:
            nobody = np.empty(0)
            return refit, measure(Resample(number, refit.method, nobody, nobody, pd.DataFrame))
        times = np.where(self._sources >= 0, counts[self._sources], self._asked.draw(rng))
        weights = (times * cohort.counts)[cohort.moved]
        # A few people are no sample of anything, so the interval is about them.
        if self._few or not weights.any():
            weights = cohort.counts[cohort.moved]
        rows = np.flatnonzero(weights)
        small = len(rows) * len(method.variables_) * self._count <= _KEPT_CELLS
        key = self._key[rows].tobytes() + self._dtypes if small else None
        if callable(method.reference):  # It may read columns that the key does not hold.
            key = None
        twins = partial(refit.twins, cohort.people.take(rows), key)
        return refit, measure(Resample(number, refit.method, rows, weights[rows], twins))


def _sides(design: SamplingDesign, group: int | None) -> list[np.ndarray]:
    """Mark the reference group, and one moved group or all. With one group, both are everybody."""
    groups = design.groups
    return [groups == 0, groups >= min(groups.max(), 1) if group is None else groups == group]


def _rare_sets(method: TwinMethod, fitted: SamplingDesign) -> list[np.ndarray]:
    """List the small sets of rows that no refit can do without, and a resample could miss.

    They are the groups, the holders of a label, and those of a group who have a value at all.
    """
    order = np.argsort(fitted.clusters, kind="stable")
    order = order[fitted.weights[order] > 0]
    members = [order[fitted.groups[order] == group] for group in range(len(method.groups_))]
    sets = list(members)
    for name, column in method.columns_.items():
        codes = column.encode(method.training_.frame[name])
        sets += [rows[~np.isnan(codes[rows])] for rows in members]
        if column.levels is not None:
            sets += [order[at] for at in pd.Series(order).groupby(codes[order]).indices.values()]
    return [rows for rows in sets if 0 < len(np.unique(fitted.clusters[rows])) < _RARE]
