"""Refit a twin method to bootstrap resamples for intervals, or to permuted groups for placebos."""

import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri, stdtrit

from fairtwin._core.checks import require_count
from fairtwin._core.clusters import FEWEST_CLUSTERS, codes_by_content
from fairtwin._core.draws import row_keys, told_apart
from fairtwin._core.kinds import replace_rows
from fairtwin._core.progress import with_progress
from fairtwin._core.seeds import Seed, as_seed
from fairtwin._core.undefined import warn_undefined
from fairtwin.analysis.adequacy import Adequacy, effective_clusters, require_confidence, skewness
from fairtwin.analysis.cohort import Cohort, content_keys
from fairtwin.counterfactuals import ExtrapolationWarning, TwinMethod

FEWEST_RESAMPLES = 10
#: A method caches refits up to this many bytes, and their twins up to this many cells.
_KEPT_BYTES, _KEPT_CELLS = 400e6, 10e6
#: A resample might miss a set of rows altogether, if it has fewer clusters than this.
_RARE = 30


class SamplingDesign:
    """The clusters and strata of a stratified cluster bootstrap. Groups are the strata.

    Attributes
    ----------
    clusters : ndarray
        Each row's cluster, numbered by content. Without clusters, each row is its own.
    strata : list of ndarray
        The clusters of positive weight within each group and, last, those that span groups.
    """

    def __init__(
        self, keys: np.ndarray, groups: np.ndarray, weights: np.ndarray, clusters: np.ndarray
    ) -> None:
        contents = keys + row_keys([weights / (weights.max() or 1)])
        self.groups, self.weights = groups, weights
        self.clusters = codes_by_content(clusters, contents)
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
        if (clusters := training.clusters) is None:
            clusters = told_apart(training.index_keys)
        return cls(keys, training.groups, weights, clusters)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Resample the clusters within their strata, and count how often each row is taken."""
        drawn = np.concatenate([rng.choice(each, len(each)) for each in self.strata])
        return np.bincount(drawn, minlength=self.clusters.max() + 1)[self.clusters]

    def sides(self, group: int | None) -> list[np.ndarray]:
        """Mask the reference group, and one moved group or all. A lone group is on both sides."""
        moved = self.groups >= min(self.groups.max(), 1) if group is None else self.groups == group
        return [self.groups == 0, moved]

    def size(self, rows: np.ndarray) -> float:
        """Return the effective number of clusters among ``rows``."""
        return effective_clusters(self.weights[rows], self.clusters[rows])

    def permute(self, rng: np.random.Generator) -> np.ndarray:
        """Permute the group labels, and return the row from which each row takes its label.

        Clusters that lie within one group swap labels as wholes. In the others, the rows do.
        """
        clusters, pure = self.clusters, np.sort(np.concatenate(self.strata[:-1]))
        order, donors = np.lexsort([self.groups, clusters]), np.empty(len(clusters), dtype=int)
        donors[order] = order[np.lexsort([rng.random(len(order)), clusters[order]])]
        partners = np.full(clusters.max() + 1, -1)
        partners[pure] = np.unique(clusters, return_index=True)[1][rng.permutation(pure)]
        return np.where(partners[clusters] >= 0, partners[clusters], donors)


class Refit:
    """A refitted method, without its training rows, and a cache of its latest twins."""

    def __init__(self, method: TwinMethod) -> None:
        del method.training_
        self.method = method
        self._cache: dict[bytes, pd.DataFrame] = {}

    def twins(self, people: pd.DataFrame, key: bytes | None) -> pd.DataFrame:
        """Transform ``people``, or reuse the columns that were cached under the same ``key``."""
        method = self.method
        if key not in self._cache:
            twins = method.transform(people)
            changed = [*method.groups_.columns, *method.mirrors_, *method.variables_]
            self._cache = {} if key is None else {key: twins.filter(changed)}
            return twins
        twins = people.copy(deep=False)
        for name, values in self._cache[key].items():
            twins[name] = values.array
        return twins


@dataclass(frozen=True, eq=False)
class Resample:
    """One bootstrap replicate: a refitted method, and the people who were drawn with it.

    Attributes
    ----------
    number : int
        Its position among the replicates.
    method : TwinMethod
        The refitted method.
    rows, weights : ndarray
        The positions of the drawn people among the moved ones, and the total weight of each.
    twins : callable
        Returns their twins.
    """

    number: int
    method: TwinMethod
    rows: np.ndarray
    weights: np.ndarray
    twins: Callable[[], pd.DataFrame]


@dataclass
class Refitter:
    """Make a method's refits in parallel, and cache them on the method for later analyses."""

    method: TwinMethod
    seed: int
    n_jobs: int | None = None
    progress: bool | None = None

    def map(self, kind: str, count: int, job: Callable[..., tuple[Refit, Any]]) -> list[Any]:
        """Call ``job`` with each number and its cached refit, if any. It returns a refit too."""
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
        return results

    def placebos(self, cohort: Cohort, count: int, measure: Callable[..., Any]) -> list[Any]:
        """Fit ``count`` times with the group labels permuted, and call ``measure`` on each fit.

        It gets the method, the cohort's rows and the training rows, both with the permuted labels.
        """
        method, seen = self.method, np.flatnonzero(cohort.sources >= 0)
        training, design = method.training_, SamplingDesign.fitted_by(method)
        read, weights, clusters = training.read, training.weights, training.clusters

        def job(number: int, refit: Refit | None) -> tuple[Refit, Any]:
            donors = design.permute(np.random.default_rng([self.seed, number, 1]))
            permuted, frame = training.frame.copy(deep=False), cohort.frame.copy(deep=False)
            for name in [*method.groups_.columns, *method.mirrors_]:
                permuted[name] = labels = training.frame[name].array.take(donors)
                if name in frame:
                    frame[name] = replace_rows(frame[name], seen, labels.take(cohort.sources[seen]))
            refit = refit or Refit(method.unfitted().fit(permuted[read], None, weights, clusters))
            return refit, measure(refit.method, frame, permuted)

        return self.map("Fitting placebos", count, job)


def quietly(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call ``work`` without warnings of extrapolation, which the caller reports itself."""
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        return work(*arguments)


class Bootstrap:
    """Resample both the training rows and the cohort, and refit the method.

    A person or cluster that is in both is drawn once for both. The parameters are those of
    :func:`~fairtwin.analysis.counterfactual_intervals`. Without a ``cohort``, the people are taken
    as fixed, and only the fit is uncertain.

    Attributes
    ----------
    refitter : Refitter
        Makes and caches the refits.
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
            clusters = told_apart(labels) if cohort.clusters is None else cohort.clusters
            self._studied = SamplingDesign(cohort.keys, cohort.groups, cohort.counts, clusters)
            self._sources, known = cohort.sources, method.training_.clusters
            if known is not None and cohort.clusters is not None:
                names, first = np.unique(known, return_index=True)
                same = pd.Index(names).get_indexer(cohort.clusters)
                self._sources = np.where(same >= 0, first[same], self._sources)
            self._key = (cohort.keys + labels)[cohort.moved]
            self._dtypes = repr(cohort.frame.dtypes.filter(method.training_.read).tolist()).encode()
            self._few = self._studied.size(cohort.moved) < FEWEST_CLUSTERS

    def n_people(self, group: int | None = None) -> float:
        """Return the cohort's effective number of clusters, in one moved group or in all."""
        return self._studied.size(self._studied.sides(group)[1])

    def run(self, measure: Callable[[Resample], Any]) -> list[Any]:
        """Call ``measure`` on each resample."""
        return self.refitter.map("Refitting", self._count, partial(self._job, measure))

    def limits(
        self, draws: Any, estimate: np.ndarray, values: Any = None, group: int | None = None
    ) -> np.ndarray:
        """Return symmetric bootstrap limits, or NaN with a warning if the data are inadequate.

        The margin is a quantile of the ``draws``' distances from ``estimate``, so bias widens it.
        For a mean, pass the cohort's ``values``, whose skewness widens it too. ``group`` selects
        one moved group.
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
            # With few clusters the bootstrap is too narrow: apply the corrections of a t interval.
            margin *= adequacy.critical_value(confidence) / ndtri((1 + confidence) / 2)
            margin *= np.sqrt(adequacy.n_clusters / (adequacy.n_clusters - 1))
        return np.array([estimate - margin, estimate + margin])

    def _adequacy(self, values: np.ndarray | None, group: int | None) -> Adequacy:
        one, other = map(self._fitted.size, self._fitted.sides(group))
        if self._cohort is None:
            return Adequacy.of(one, other, 0)
        studied, skew = self._studied, 0.0
        if values is not None:
            skew = skewness(values, studied.sides(group), studied.weights, studied.clusters)
        found, people = Adequacy.of(one, other, skew), self.n_people(group)
        if people < FEWEST_CLUSTERS:
            return found
        return Adequacy(min(found.n_clusters, people), found.skewness)

    def _job(
        self, measure: Callable[[Resample], Any], number: int, refit: Refit | None
    ) -> tuple[Refit, Any]:
        method, cohort = self.refitter.method, self._cohort
        rng = np.random.default_rng([self.refitter.seed, number])
        counts = self._fitted.draw(rng)
        if refit is None:
            training, taken = method.training_, counts.copy()
            for rows in self._rare:
                taken[rows[:2]] += not counts[rows].any()
            rows = np.arange(len(taken)).repeat(taken)
            weights = None if training.weights is None else training.weights[rows]
            refit = Refit(method.refit(training.frame[training.read].take(rows), weights))
        if cohort is None:
            nobody = np.empty(0)
            return refit, measure(Resample(number, refit.method, nobody, nobody, pd.DataFrame))
        times = np.where(self._sources >= 0, counts[self._sources], self._studied.draw(rng))
        weights = (times * cohort.counts)[cohort.moved]
        # Too few people to resample are taken as fixed.
        if self._few or not weights.any():
            weights = cohort.counts[cohort.moved]
        rows = np.flatnonzero(weights)
        small = len(rows) * len(method.variables_) * self._count <= _KEPT_CELLS
        key = self._key[rows].tobytes() + self._dtypes if small else None
        if callable(method.reference):  # It may read columns that the key does not hold.
            key = None
        twins = partial(refit.twins, cohort.people.take(rows), key)
        return refit, measure(Resample(number, refit.method, rows, weights[rows], twins))


def _rare_sets(method: TwinMethod, fitted: SamplingDesign) -> list[np.ndarray]:
    """List the small sets of rows that a refit needs, and that a resample might miss.

    They are the groups, the rows with each label, and a group's non-missing rows in each column.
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
