"""Any metric, split by group."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing, require_choice
from fairtwin._core.clusters import FEWEST_CLUSTERS
from fairtwin._core.groups import as_cells
from fairtwin._core.outcomes import as_weights
from fairtwin._core.types import Features, Label, Metrics, Vector
from fairtwin._core.undefined import warn_undefined
from fairtwin._core.vectors import as_array, check_rows
from fairtwin.metrics.arguments import name_metrics, split_params, with_pos_label
from fairtwin.metrics.counts import Tally, read_counts, tally
from fairtwin.metrics.estimates import (
    MIN_SIZE,
    CalledEstimate,
    ClusteredEstimate,
    CountedEstimate,
    Estimate,
    Resampling,
    is_small,
    with_totals,
)
from fairtwin.metrics.formulas import known_name, recognise
from fairtwin.metrics.summaries import GAPS, SUMMARIES, summarise, summary_limit

_QUANTILES = [0.025, 0.975]


class MetricFrame:
    """Evaluate metrics for each group, and measure the gaps between the groups.

    The arguments and results are those of fairlearn's class of the same name, except that its
    ``n_boot`` is ``n_resamples``. The rates of this package, and scikit-learn's accuracy,
    precision, recall, F-scores, balanced accuracy, Jaccard score and Matthews correlation, come
    from the confusion counts. Any other function is called once for each cell (a group within a
    stratum), with numpy arrays.

    A cell with no rows is NaN, and gaps ignore it. A metric that is undefined for a cell that has
    rows is NaN with a warning, and so is every gap that depends on it.

    Parameters
    ----------
    metrics : callable or dict of callables
        Functions of ``(y_true, y_pred)``. Bind other settings with ``functools.partial``.
        With one function, results lose their dimension for the metrics.
    y_true, y_pred : array-like
        Outcomes and predictions, as lists, numpy arrays, or pandas or polars series.
    sensitive_features : column, table or dict of columns
        The groups. Several features give all their intersections.
    control_features : column, table or dict of columns, optional
        Strata. Groups are compared within each, and ``overall`` is given for each.
    sample_params : dict, optional
        Arguments with one value for each row, such as ``{"sample_weight": weights}``. With a
        dictionary of metrics, a dictionary of those under the metrics' names.
    clusters : array-like, optional
        A label shared by rows that were sampled together, such as one person's applications.
        Intervals then resample whole clusters. A cell with fewer than five has none.
    n_resamples : int, optional
        The number of resamples behind intervals. Metrics of the confusion counts use 2,000 unless
        told otherwise; other functions have intervals only if it is given.
    ci_quantiles : list of float, optional
        The quantiles that the ``_ci`` members give, by default 0.025 and 0.975.
    random_state : int, Generator, RandomState or None
        The source of the resamples.
    pos_label : optional
        The positive label for all metrics that take one and do not bind their own.
    min_size : int
        A value that rests on fewer rows is flagged in :attr:`too_small`.

    Examples
    --------
    >>> from fairtwin.metrics import selection_rate
    >>> frame = MetricFrame(
    ...     metrics=selection_rate,
    ...     y_true=None,
    ...     y_pred=[0, 0, 0, 0, 0, 1, 1, 1, 0, 0],
    ...     sensitive_features={"sex": list("fffffmmmmm")},
    ... )
    >>> frame.difference()
    0.6
    >>> frame.intervals().round(2)
                        estimate   low  high    n  too_small
    metric         sex
    selection_rate f         0.0  0.00  0.52  5.0       True
                   m         0.6  0.15  0.95  5.0       True
    """

    def __init__(
        self,
        *,
        metrics: Metrics,
        y_true: Vector,
        y_pred: Vector,
        sensitive_features: Features,
        control_features: Features | None = None,
        sample_params: Mapping[Any, Any] | None = None,
        clusters: Vector | None = None,
        n_resamples: int | None = None,
        ci_quantiles: Sequence[float] | None = None,
        random_state: Any = 0,
        pos_label: Label = None,
        min_size: int = MIN_SIZE,
    ) -> None:
        named = name_metrics(metrics)
        params = split_params(sample_params, named, single=not isinstance(metrics, Mapping))
        check_rows(
            y_true=y_true,
            y_pred=y_pred,
            sensitive_features=sensitive_features,
            control_features=control_features,
            clusters=clusters,
            **{f"{key} of {name}": params[name][key] for name in named for key in params[name]},
        )
        cells = as_cells(sensitive_features, control_features)
        resampling = Resampling(cells, n_resamples, random_state, clusters)
        rows = np.bincount(cells.codes, minlength=len(cells.index))
        self._set_up(metrics, resampling, rows, ci_quantiles, min_size)
        from_tally = CountedEstimate if clusters is None else ClusteredEstimate
        tallies: dict[Hashable, Tally] = {}
        for name, metric in named.items():
            formula, weights = recognise(metric, pos_label), params[name].get("sample_weight")
            only_weights = params[name].keys() <= {"sample_weight"}
            if known_name(metric) == "count" and not params[name]:
                self._estimates[name] = self._row_counts()
            elif formula is not None and only_weights and formula.takes(y_true, y_pred):
                if (key := (formula.reads, formula.pos_label, id(weights))) not in tallies:
                    (truth, decisions), weights = formula.read(y_true, y_pred), as_weights(weights)
                    tallies[key] = tally(cells.codes, len(rows), truth, decisions, weights)
                self._estimates[name] = from_tally(formula, tallies[key], resampling)
            else:
                inputs = {"y_true": y_true, "y_pred": y_pred, **params[name]}
                arrays = {k: None if v is None else as_array(v, k) for k, v in inputs.items()}
                metric = with_pos_label(metric, pos_label)
                self._estimates[name] = CalledEstimate(metric, arrays, resampling)
        self._warn_of_undefined_cells()

    @classmethod
    def from_counts(
        cls,
        counts: pd.DataFrame | Iterable[pd.DataFrame],
        *,
        metrics: Metrics,
        control_levels: Hashable | Sequence[Hashable] = None,
        n_resamples: int | None = None,
        ci_quantiles: Sequence[float] | None = None,
        random_state: Any = 0,
        min_size: int = MIN_SIZE,
    ) -> Self:
        """Build the frame, intervals included, from confusion counts in place of rows.

        Parameters
        ----------
        counts : DataFrame or iterable of DataFrames
            Tables from :func:`confusion_counts`. Counts under the same label are added up.
        metrics : callable or dict of callables
            Functions of the confusion counts. The positive label is the one they were counted with.
        control_levels : str or list of str, optional
            The levels of the index that are control features. The others are sensitive.
        n_resamples, ci_quantiles, random_state, min_size
            As for the class.

        Examples
        --------
        >>> from fairtwin.metrics import confusion_counts, true_positive_rate
        >>> monday = confusion_counts([1, 1], [1, 0], sensitive_features=["a", "b"])
        >>> tuesday = confusion_counts([1, 0], [1, 0], sensitive_features=["b", "b"])
        >>> MetricFrame.from_counts([monday, tuesday], metrics=true_positive_rate).difference()
        0.5
        """
        self = cls.__new__(cls)
        cells, counted = read_counts(counts, control_levels)
        resampling = Resampling(cells, n_resamples, random_state)
        self._set_up(metrics, resampling, counted.rows, ci_quantiles, min_size)
        for name, metric in name_metrics(metrics).items():
            if known_name(metric) == "count":
                self._estimates[name] = self._row_counts()
            elif (formula := recognise(metric)) is None:
                raise ValueError(
                    f"The metric {name!r} is not a known function of the confusion counts. "
                    "Build the MetricFrame from the rows instead."
                )
            elif formula.pos_label is not None:
                raise ValueError(
                    f"The metric {name!r} binds pos_label={formula.pos_label!r}, but counts have "
                    "no labels. Pass it to confusion_counts instead."
                )
            else:
                self._estimates[name] = CountedEstimate(formula, counted, resampling)
        self._warn_of_undefined_cells()
        return self

    @property
    def overall(self) -> Any:
        """The metrics on all rows, or on each stratum if there are control features."""
        return self._present("overall", {name: e.values for name, e in self._estimates.items()})

    @property
    def by_group(self) -> Any:
        """The metrics for each cell."""
        return self._present("by_group", {name: e.values for name, e in self._estimates.items()})

    @property
    def sizes(self) -> pd.Series:
        """The number of rows in each cell."""
        return pd.Series(self._rows.flatten(), index=self._index, name="rows")

    @property
    def too_small(self) -> Any:
        """Whether each value of :attr:`by_group` rests on fewer than ``min_size`` rows.

        What counts is the metric's own denominator: for a true positive rate, the positive
        outcomes. With weights it is the effective number of rows.
        """
        small = {name: is_small(e.sizes, self.min_size) for name, e in self._estimates.items()}
        return self._present("by_group", small)

    @property
    def sensitive_levels(self) -> list[Hashable]:
        """The names of the sensitive features."""
        return list(self._index.names[len(self.control_levels or ()) :])

    @property
    def control_levels(self) -> list[Hashable] | None:
        """The names of the control features, if there are any."""
        return None if self._strata is None else list(self._strata.names)

    def group_min(self, errors: str = "raise") -> Any:
        """Find the smallest value among the groups.

        A metric that does not return numbers is an error, or NaN with ``errors="coerce"``.
        """
        return self._present("group_min", self._summary("group_min", "between_groups", errors))

    def group_max(self, errors: str = "raise") -> Any:
        """Find the largest value among the groups. ``errors`` is as for :meth:`group_min`."""
        return self._present("group_max", self._summary("group_max", "between_groups", errors))

    def difference(self, method: str = "between_groups", errors: str = "coerce") -> Any:
        """Find the largest gap between groups, or (``"to_overall"``) from the overall value."""
        return self._present("difference", self._summary("difference", method, errors))

    def ratio(self, method: str = "between_groups", errors: str = "coerce") -> Any:
        """Find the smallest ratio between groups, or (``"to_overall"``) with the overall value."""
        return self._present("ratio", self._summary("ratio", method, errors))

    def intervals(
        self, of: str = "by_group", method: str = "between_groups", confidence: float | None = None
    ) -> pd.DataFrame:
        """Tabulate results with their confidence intervals, in one layout whatever the arguments.

        The interval of a gap is corrected for multiple comparisons, and includes a difference of 0
        or a ratio of 1 when the data cannot tell the groups apart.

        Parameters
        ----------
        of : {"by_group", "overall", "group_min", "group_max", "difference", "ratio"}
            The result to tabulate.
        method : {"between_groups", "to_overall"}
            The kind of difference or ratio.
        confidence : float, optional
            The confidence level, such as 0.9. By default the limits are the outermost
            ``ci_quantiles``, or else those of 95%.

        Returns
        -------
        DataFrame
            Indexed by metric, then by cell or stratum. Beside ``estimate``, ``low`` and ``high``
            stand ``n``, the rows on which the value rests (for a summary, in its smallest group),
            and ``too_small``.
        """
        require_choice("of", of, ["by_group", "overall", *SUMMARIES])
        quantiles = [min(self._quantiles), max(self._quantiles)]
        if confidence is not None:
            if not 0 < confidence < 1:
                raise ValueError(f"confidence must lie between 0 and 1, not be {confidence!r}.")
            quantiles = [(1 - confidence) / 2, (1 + confidence) / 2]
        elif not quantiles[0] < 0.5 < quantiles[1]:
            quantiles = _QUANTILES
        index, tables = self._index if of == "by_group" else self._strata, {}
        for name, limits in self._limits(of, method, [0.5, *quantiles]).items():
            sizes = self._estimates[name].sizes * 1.0
            if of in SUMMARIES:
                sizes = summarise(sizes, self._rows > 0, "group_min", False)
            estimate, low, high, sizes = (_select(of, each) for each in (*limits, sizes))
            columns = {"estimate": estimate, "low": low, "high": high, "n": np.nan_to_num(sizes)}
            columns["too_small"] = is_small(sizes, self.min_size)
            tables[name] = pd.DataFrame(columns, index)
        table = pd.concat(tables, names=["metric"])
        return table.droplevel(-1) if index is None else table

    @property
    def overall_ci(self) -> list[Any]:
        """The limits of :attr:`overall`, one for each of ``ci_quantiles``."""
        return self._listed("overall")

    @property
    def by_group_ci(self) -> list[Any]:
        """The limits of :attr:`by_group`, one for each of ``ci_quantiles``."""
        return self._listed("by_group")

    def group_min_ci(self) -> list[Any]:
        """List the limits of :meth:`group_min`, one for each of ``ci_quantiles``."""
        return self._listed("group_min")

    def group_max_ci(self) -> list[Any]:
        """List the limits of :meth:`group_max`, one for each of ``ci_quantiles``."""
        return self._listed("group_max")

    def difference_ci(self, method: str = "between_groups") -> list[Any]:
        """List the limits of :meth:`difference`, one for each of ``ci_quantiles``."""
        return self._listed("difference", method)

    def ratio_ci(self, method: str = "between_groups") -> list[Any]:
        """List the limits of :meth:`ratio`, one for each of ``ci_quantiles``."""
        return self._listed("ratio", method)

    def __repr__(self) -> str:
        return f"MetricFrame of {self._rows.sum():,} rows\n{self.by_group!r}"

    def _set_up(
        self, metrics: Metrics, resampling: Resampling, rows: np.ndarray, quantiles: Any, size: int
    ) -> None:
        """Check and store what both constructors are given. ``rows`` counts each cell's rows."""
        self.n_resamples, self.ci_quantiles, self.min_size = resampling.n_resamples, quantiles, size
        self._quantiles = as_list(quantiles) or _QUANTILES
        if not all(isinstance(q, Real) and 0 < float(q) < 1 for q in self._quantiles):
            raise ValueError(f"ci_quantiles must lie between 0 and 1, not be {quantiles!r}.")
        cells = resampling.cells
        cells.require_groups(rows)
        self._index, self._strata, self._rows = cells.index, cells.strata, rows.reshape(cells.shape)
        self._too_few_clusters = _select("by_group", resampling.too_few) & (rows > 0)
        self._single = not isinstance(metrics, Mapping)
        self._estimates: dict[Any, Estimate] = {}

    def _row_counts(self) -> Estimate:
        rows = with_totals(self._rows)
        return Estimate(rows if rows.all() else np.where(rows, rows, np.nan), rows)

    def _warn_of_undefined_cells(self) -> None:
        found = []
        for name, estimate in self._estimates.items():
            undefined = (pd.isna(estimate.values[:, :-1]) & (self._rows > 0)).ravel()
            if undefined.any():
                found.append(f"{name} is undefined for {listing(self._index[undefined])}")
        if found:
            warn_undefined(
                f"{'; '.join(found)} (by {listing(self._index.names)}). It is NaN there, and so is "
                "any gap that depends on it. Merge small groups, or evaluate on more rows."
            )

    def _summary(self, kind: str, method: str, errors: str) -> dict[Any, np.ndarray]:
        """Give one of ``SUMMARIES`` for each metric and stratum, and warn where it is NaN."""
        require_choice("method", method, ["between_groups", "to_overall"])
        require_choice("errors", errors, ["raise", "coerce"])
        occupied, results, notes = self._rows > 0, {}, []
        compared = occupied.sum(axis=1) > 1
        alone = occupied.any(axis=1) & ~compared
        if kind in GAPS and alone.any():
            groups = self._index[(occupied & alone[:, None]).ravel()]
            notes.append(f"there is no other group to compare with {listing(groups)}")
        for name, estimate in self._estimates.items():
            if errors == "raise" and estimate.values.dtype == object:
                raise ValueError(
                    f"The metric {name!r} does not return one number, so groups cannot be ranked "
                    "by it. Leave it out, or pass errors='coerce' to get NaN."
                )
            results[name] = summarise(estimate.numbers, occupied, kind, method == "to_overall")
            zero = compared & ((estimate.numbers[:, :-1] == 0) | ~occupied).all(axis=1)
            if kind == "ratio" and zero.any():
                where = "" if self._strata is None else f" of {listing(self._strata[zero])}"
                notes.append(f"{name} is zero for every group{where}")
        if notes:
            warn_undefined(f"The {kind} is NaN where {'; '.join(notes)}.")
        return results

    def _limits(self, of: str, method: str, quantiles: Sequence[float]) -> dict[Any, np.ndarray]:
        """Give each metric's limits, by quantile and stratum. The quantile 0.5 is the estimate."""
        summaries = self._summary(of, method, "coerce") if of in SUMMARIES else {}
        if lacking := [name for name, e in self._estimates.items() if not e.has_intervals]:
            warn_undefined(
                f"The limits of {listing(lacking)} are NaN. Intervals for a function of the rows "
                "need it to be called many times: ask for that with n_resamples=1000."
            )
        if len(few := self._index[self._too_few_clusters]):
            warn_undefined(
                f"Limits that rest on {listing(few)} are NaN: an interval needs "
                f"{FEWEST_CLUSTERS} clusters. Merge small groups, or evaluate on more clusters."
            )
        results, to_overall = {}, method == "to_overall"
        for name, estimate in self._estimates.items():
            if of in SUMMARIES:
                values = summaries[name]
                limits = np.full((len(quantiles), len(values)), np.nan)
                for at in np.flatnonzero(~np.isnan(values)).tolist():
                    kept = np.append(self._rows[at] > 0, True)
                    low, high = (draws[:, kept] for draws in estimate.draws(at))
                    limits[:, at] = [summary_limit(low, high, of, to_overall, q) for q in quantiles]
            else:
                values, limits = estimate.numbers, estimate.limits(quantiles)
            limits[np.equal(quantiles, 0.5)] = values
            results[name] = np.where(np.isnan(values), np.nan, limits)
        return results

    def _listed(self, of: str, method: str = "between_groups") -> list[Any]:
        limits = self._limits(of, method, self._quantiles)
        by_quantile = zip(*limits.values(), strict=True)
        return [self._present(of, dict(zip(limits, each, strict=True))) for each in by_quantile]

    def _present(self, of: str, results: dict[Any, np.ndarray]) -> Any:
        """Return the metrics' results as fairlearn does: a table, a series or one number."""
        index = self._index if of == "by_group" else self._strata
        if index is not None:
            table = pd.DataFrame({name: _select(of, each) for name, each in results.items()}, index)
            return table.iloc[:, 0] if self._single else table
        values = {name: _select(of, each).item() for name, each in results.items()}
        return next(iter(values.values())) if self._single else pd.Series(values)


def _select(of: str, values: np.ndarray) -> np.ndarray:
    """Take the groups' columns of an estimate, or the overall one. A summary is left whole."""
    if of in SUMMARIES:
        return values
    return values[:, :-1].ravel() if of == "by_group" else values[:, -1]
