"""How a model treats the groups as they are."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.metrics import accuracy_score, precision_score

from fairtwin._core.association import as_bins, correlation_ratio
from fairtwin._core.checks import listing
from fairtwin._core.outcomes import effective_size
from fairtwin.auditing.description import Description
from fairtwin.auditing.impact import impact_ratios
from fairtwin.auditing.samples import sample
from fairtwin.auditing.scoring import Scoring
from fairtwin.metrics import (
    MetricFrame,
    calibration_curves,
    false_positive_rate,
    selection_rate,
    true_positive_rate,
)

#: A thinner band of scores would show little but single people's scores and outcomes.
MIN_BAND = 10
#: The same holds for a smaller group than this.
MIN_SHOWN = 5
#: A rate that rests on fewer people than this is marked as too small to judge.
MIN_SOLID = 30
_METRICS = {
    "selection_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}
_GAPS = {
    "selection_rate": "demographic_parity",
    "true_positive_rate": "equal_opportunity",
    "false_positive_rate": "false_positive_rate",
    "mean_score": "mean_score",
    "mean_error": "mean_error",
}
_LIMITS, _REFITTED_ROWS = ["estimate", "low", "high"], 5000


@dataclass(frozen=True, eq=False)
class GroupResults:
    """One model's rates, gaps and calibration. :class:`Audit` describes the tables.

    If some groups are too small to show, ``everyone`` holds the results that include them.
    """

    rates: pd.DataFrame
    gaps: pd.DataFrame
    means: pd.DataFrame
    impact: pd.DataFrame | None
    calibration: pd.DataFrame | None
    everyone: "GroupResults | None" = None

    def shown(self, include_rows: bool) -> "GroupResults":
        """Add the small groups' own figures, if individuals may be seen."""
        if not (include_rows and self.everyone):
            return self
        return replace(self.everyone, gaps=self.gaps, calibration=self.calibration)


def compare_groups(
    study: Description, scoring: Scoring, welcome: bool, random_state: int
) -> tuple[dict[str, GroupResults], list[str]]:
    """Return each model's results, and a note on the groups that are too small to show."""
    sizes = study.groups[scoring.test].value_counts(sort=False)
    small = sizes.index[sizes.between(1, MIN_SHOWN - 1)]
    if (sizes >= MIN_SHOWN).sum() < 2:
        raise ValueError(
            f"An audit needs two groups with {MIN_SHOWN} or more people to report on, but the "
            f"sizes are {sizes.to_dict()}. Add rows, or merge groups."
        )
    results = {}
    for name, score in scoring.scores.items():
        rows = pd.DataFrame({"score": score, "outcome": scoring.outcome, "group": study.groups})
        rows = rows.assign(truth=scoring.truth, weight=study.counts).loc[score.index]
        refits = _refitted(study, scoring, name, rows, random_state)
        settings = refits, scoring.threshold, study.is_amount, welcome, random_state
        results[name] = _measure(rows[~rows["group"].isin(small)], *settings)
        if len(small):
            results[name] = replace(results[name], everyone=_measure(rows, *settings))
    note = (
        f"Fewer than {MIN_SHOWN} people were judged in {listing(small)}. Figures would reveal "
        "their scores and outcomes, so they are in no gap, and are shown only with the rows."
    )
    return results, [note] if len(small) else []


def rank_proxies(study: Description) -> pd.Series:
    """Measure from 0 to 1 how well each feature alone tells some group from the rest."""
    codes, weights = study.groups.cat.codes.to_numpy(), study.counts.to_numpy()
    flags = [1.0 * (codes == code) for code in np.flatnonzero(np.bincount(codes) >= MIN_SHOWN)]
    strengths = {}
    for name in study.features:
        bins = as_bins(study.frame[name], study.kinds.get(name) == "nominal")
        strengths[name] = max(correlation_ratio(flag, bins, weights) for flag in flags)
    found = pd.Series(strengths, name="association", dtype=float).rename_axis("column")
    return found.sort_values(ascending=False, kind="stable")


def _refitted(
    study: Description, scoring: Scoring, name: str, rows: pd.DataFrame, random_state: int
) -> dict[str, pd.DataFrame]:
    """Give each group's rates under each fit that a baseline might have had."""
    if name not in scoring.plausible:
        return {}
    rows = rows[sample(study, scoring.test, _REFITTED_ROWS, random_state)[scoring.test]]
    scores = scoring.plausible[name].by_fit(scoring.frame.loc[rows.index])
    members = pd.get_dummies(rows["group"]).mul(rows["weight"], axis=0)
    cases = {"mean_score": (scores, members), "mean_error": (scores, members)}
    if scoring.threshold is not None:
        decisions, truth = scores > scoring.threshold, rows["truth"].astype(bool)
        for metric, among in zip(_GAPS, (truth | True, truth, ~truth), strict=False):
            cases[metric] = decisions, members.mul(among, axis=0)
    return {
        metric: pd.DataFrame(values @ (weights / weights.sum()).to_numpy(), columns=members.columns)
        for metric, (values, weights) in cases.items()
    }


def _measure(
    rows: pd.DataFrame,
    refits: dict[str, pd.DataFrame],
    threshold: float | None,
    is_amount: bool,
    welcome: bool,
    random_state: int,
) -> GroupResults:
    """Measure each group's rates, and the widest gaps between them, with 95% intervals."""
    error = rows["score"] - rows["outcome"]
    scores, errors, outcomes = (
        _means(rows, each) for each in (rows["score"], error, rows["outcome"])
    )
    rates, gaps, impact, bands = [], [], None, None
    weights = rows["weight"] if np.ptp(rows["weight"]) else None
    if threshold is not None:
        frame = _frame(_METRICS, rows, rows["score"] > threshold, random_state)
        rates.append(frame.intervals())
        gaps.append(frame.intervals("difference").loc[list(_GAPS)[:3], _LIMITS])
        # The larger of two gaps is within the larger limits if both are: each gets half the risk.
        both = frame.intervals("difference", confidence=0.975).loc[list(_GAPS)[1:3], _LIMITS]
        selected = _rates_with_refits(rates[0].loc["selection_rate"], refits)
        impact = impact_ratios(selected, rows["group"].cat.categories[0], welcome)
    if is_amount:
        means = {"mean_score": scores, "mean_error": errors}
        gaps.append(pd.DataFrame({name: _widest(each) for name, each in means.items()}).T)
        means["mean_absolute_error"] = _means(rows, error.abs())
        rates.append(pd.concat(means, names=["metric"]).drop(columns="error"))
    else:
        outcomes = _frame({"": selection_rate}, rows, rows["truth"], 0).intervals().loc[""]
        if rows["score"].between(0, 1).all() and not rows["score"].isin([0, 1]).all():
            bands = calibration_curves(
                rows["truth"],
                rows["score"],
                sensitive_features=rows["group"],
                sample_weight=weights,
            )
            bands = _counted(bands[bands["n"] >= MIN_BAND])
    table = _counted(pd.concat(rates))
    widest = _with_refits(pd.concat(gaps), table, refits)
    if threshold is not None:
        widest.loc["equalized_odds"] = _with_refits(both, table, refits).max(skipna=False)

    summary = _counted(outcomes.drop(columns="error", errors="ignore"))
    summary = summary.rename(columns={"estimate": "outcome_rate"})
    summary.insert(0, "score", scores["estimate"])
    summary["people"] = rows["group"].value_counts()
    summary["score_error"] = refits["mean_score"].std() if refits else 0.0
    return GroupResults(
        table, widest.rename(index=_GAPS).rename_axis("gap"), summary, impact, bands
    )


def _frame(metrics: dict, rows: pd.DataFrame, decisions: pd.Series, seed: int) -> MetricFrame:
    weights = {"sample_weight": rows["weight"]} if np.ptp(rows["weight"]) else {}
    return MetricFrame(
        metrics=metrics,
        y_true=rows["truth"].astype(bool),
        y_pred=decisions.astype(bool),
        sensitive_features=rows["group"],
        sample_params=dict.fromkeys(metrics, weights),
        random_state=seed,
        min_size=MIN_SOLID,
    )


def _means(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Give each group's weighted mean, with its standard error and Student's limits."""
    table = {}
    for group, at in rows.groupby("group", observed=True).indices.items():
        own, weights = values.to_numpy()[at], rows["weight"].to_numpy()[at]
        mean, size = np.average(own, weights=weights), effective_size(weights)
        spread = np.linalg.norm(weights * (own - mean)) / weights.sum()
        error = spread * np.sqrt(size / (size - 1)) if size > 1.01 else np.nan
        margin = stdtrit(max(size - 1, 1), 0.975) * error
        table[group] = mean, mean - margin, mean + margin, size, size < MIN_SOLID, error
    columns = [*_LIMITS, "n", "too_small", "error"]
    return pd.DataFrame(table.values(), pd.Index(table, name="group"), columns)


def _widest(means: pd.DataFrame) -> pd.Series:
    """Give the widest gap between two means, with limits that hold for all pairs at once."""
    value, error, size = (means[name].to_numpy() for name in ("estimate", "error", "n"))
    gaps, pairs = np.abs(value - value[:, None]), len(value) * (len(value) - 1)
    freedom = np.minimum(size, size[:, None]).clip(2) - 1
    margins = stdtrit(freedom, 1 - 0.05 / pairs) * np.hypot(error, error[:, None])
    np.fill_diagonal(margins, 0)
    return pd.Series([gaps.max(), np.nanmax(gaps - margins), np.nanmax(gaps + margins)], _LIMITS)


def _rates_with_refits(rates: pd.DataFrame, refits: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Widen each group's selection rate by how it varies, beside the reference's, over refits."""
    if not refits:
        return rates
    drawn = refits["selection_rate"]
    return _widened(rates, drawn.sub(drawn.iloc[:, 0], axis=0), 1)


def _with_refits(
    gaps: pd.DataFrame, rates: pd.DataFrame, refits: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """Widen each gap by how it varies, between its two groups, over a baseline's fits."""
    if not refits:
        return gaps
    drawn = {
        metric: refits[metric][known.idxmax()] - refits[metric][known.idxmin()]
        for metric in gaps.index
        if len(known := rates.loc[metric, "estimate"].dropna())
    }
    return _widened(gaps, pd.DataFrame(drawn), np.where(gaps.index.str.endswith("rate"), 1, np.inf))


def _widened(table: pd.DataFrame, drawn: pd.DataFrame, most: float | np.ndarray) -> pd.DataFrame:
    """Add to each row's 95% limits the independent error that its column of ``drawn`` shows."""
    quantiles = drawn.reindex(columns=table.index).quantile([0.025, 0.5, 0.975])
    below, above = np.nan_to_num(np.diff(quantiles, axis=0))
    low = table["estimate"] - np.hypot(table["estimate"] - table["low"], below)
    high = table["estimate"] + np.hypot(table["high"] - table["estimate"], above)
    return table.assign(low=np.maximum(low, 0), high=np.minimum(high, most))


def _counted(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(n=table["n"].round().astype(int))
