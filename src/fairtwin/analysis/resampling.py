"""Refit a twin method to bootstrap resamples for intervals, or to permuted groups for placebos."""

import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri, stdtrit

from fairtwin._core.checks import require_count
from fairtwin._core.clusters import FEWEST_CLUSTERS, codes_by_content
from fairtwin._core.draws import make_unique, row_keys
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
            clusters = make_unique(training.index_keys)
        return cls(keys, training.groups, weights, clusters)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Resample the clusters within their strata, and count how often each row is taken."""
        drawn = np.concatenate([rng.choice(each, len(each)) for each in self.strata])
        return np.bincount(drawn, minlength=self.clusters.max() + 1)[self.clusters]

    def mix(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a factor for each row's weight, so that the moved groups' shares vary as by chance.

        Stratifying holds them fixed, which would narrow the interval of a mean over several groups.
        """
        factors, moved = np.ones(self.clusters.max() + 1), self.strata[1:-1]
        for stratum in filter(len, moved) if len(moved) > 1 else ():
            factors[stratum] = rng.gamma(len(stratum)) / len(stratum)
        return factors[self.clusters]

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
    """A refitted method without its training rows, and its ``number`` among the refits."""

    def __init__(self, number: int, method: TwinMethod) -> None:
        del method.training_
        self.number, self.method = number, method
        self._cache: dict[tuple, pd.DataFrame] = {}

    def twins(self, cohort: Cohort, rows: np.ndarray) -> pd.DataFrame:
        """Return the twins of some of the cohort's people. The latest ones are cached."""
        method, people = self.method, cohort.people.take(rows)
        if (key := (cohort.fingerprint, rows.tobytes())) in self._cache:
            for name, values in self._cache[key].items():
                people[name] = values.array
            return people
        twins, cells = method.transform(people), len(rows) * len(method.variables_)
        # A function as the reference may read columns that the key does not cover.
        if (self.number + 1) * cells <= _KEPT_CELLS and not callable(method.reference):
            changed = [*method.groups_.columns, *method.mirrors_, *method.variables_]
            self._cache = {key: twins.filter(changed)}
        return twins


class Refitter:
    """Make a method's refits in parallel, and cache them on the method for later analyses.

    The parameters are those of :func:`~fairtwin.analysis.counterfactual_intervals`.
    """

    def __init__(
        self, method: TwinMethod, seed: Seed, n_jobs: int | None, progress: bool | None = None
    ) -> None:
        self.method, self.seed, self.n_jobs, self.progress = method, as_seed(seed), n_jobs, progress
        self.design = SamplingDesign.fitted_by(method)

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
        method, training = self.method, self.method.training_
        seen = np.flatnonzero(cohort.sources >= 0)

        def job(number: int, refit: Refit | None) -> tuple[Refit, Any]:
            donors = self.design.permute(np.random.default_rng([self.seed, number, 1]))
            permuted, frame = training.frame.copy(deep=False), cohort.frame.copy(deep=False)
            for name in [*method.groups_.columns, *method.mirrors_]:
                permuted[name] = labels = training.frame[name].array.take(donors)
                if name in frame:
                    frame[name] = replace_rows(frame[name], seen, labels.take(cohort.sources[seen]))
            if refit is None:
                arguments = permuted[training.read], None, training.weights, training.clusters
                refit = Refit(number, method.unfitted().fit(*arguments))
            return refit, measure(refit.method, frame, permuted)

        return self.map("Fitting placebos", count, job)


def quietly(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call ``work`` without warnings of extrapolation, which the caller reports itself."""
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        return work(*arguments)


class Bootstrap:
    """Resample both the training rows and the cohort, and refit the method.

    A person or cluster that is in both is drawn once for both. Without a ``cohort``, the people are
    taken as fixed, and only the fit is uncertain.

    Attributes
    ----------
    problems : set of str
        The reasons for which intervals have been withheld.
    """

    def __init__(
        self, refitter: Refitter, n_resamples: int, confidence: float, cohort: Cohort | None = None
    ) -> None:
        require_count("n_resamples", n_resamples, FEWEST_RESAMPLES)
        require_confidence(confidence)
        self._refitter, self._fitted, self._rare = refitter, refitter.design, _rare_sets(refitter)
        self._count, self._confidence, self._cohort = n_resamples, confidence, cohort
        self.problems: set[str] = set()
        if cohort is not None:
            if (clusters := cohort.clusters) is None:
                clusters = make_unique(cohort.index_keys)
            self._studied = SamplingDesign(cohort.keys, cohort.groups, cohort.counts, clusters)
            self._sources, known = cohort.sources, cohort.method.training_.clusters
            if known is not None and cohort.clusters is not None:
                names, first = np.unique(known, return_index=True)
                same = pd.Index(names).get_indexer(cohort.clusters)
                self._sources = np.where(same >= 0, first[same], self._sources)
            self._few = self.n_people() < FEWEST_CLUSTERS

    def n_people(self, group: int | None = None) -> float:
        """Return the cohort's effective number of clusters, in one moved group or in all."""
        return self._studied.size(self._studied.sides(group)[1])

    def run(self, measure: Callable[..., Any]) -> list[Any]:
        """Call ``measure`` on each :class:`Refit`.

        With a cohort, it also gets the drawn people's positions in ``people``, and their weights.
        """
        return self._refitter.map("Refitting", self._count, partial(self._job, measure))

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

    def _job(self, measure: Callable, number: int, refit: Refit | None) -> tuple[Refit, Any]:
        method, cohort = self._refitter.method, self._cohort
        rng = np.random.default_rng([self._refitter.seed, number])
        counts = self._fitted.draw(rng)
        if refit is None:
            training, taken = method.training_, counts.copy()
            for rows in self._rare:
                taken[rows[:2]] += not counts[rows].any()
            rows = np.arange(len(taken)).repeat(taken)
            weights = None if training.weights is None else training.weights[rows]
            refit = Refit(number, method.refit(training.frame[training.read].take(rows), weights))
        if cohort is None:
            return refit, measure(refit)
        times = np.where(self._sources >= 0, counts[self._sources], self._studied.draw(rng))
        weights = (times * cohort.counts * self._studied.mix(rng))[cohort.moved]
        # Too few people to resample are taken as fixed.
        if self._few or not weights.any():
            weights = cohort.counts[cohort.moved]
        return refit, measure(refit, np.flatnonzero(weights), weights[weights > 0])


def _rare_sets(refitter: Refitter) -> list[np.ndarray]:
    """List the small sets of rows that a refit needs, and that a resample might miss.

    They are the groups, the rows with each label, and a group's non-missing rows in each column.
    """
    method, fitted = refitter.method, refitter.design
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
