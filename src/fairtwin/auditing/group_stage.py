"""How a model treats the groups as they are."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
from sklearn.metrics import accuracy_score, precision_score

from fairtwin._core.checks import listing
from fairtwin.auditing.description import Description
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
}
_LIMITS = ["estimate", "low", "high"]


@dataclass(frozen=True, eq=False)
class GroupResults:
    """One model's rates, gaps and calibration. :class:`Audit` describes the tables.

    If some groups are too small to show, ``everyone`` holds the results that include them.
    """

    frame: MetricFrame
    rates: pd.DataFrame
    gaps: pd.DataFrame
    means: pd.DataFrame
    calibration: pd.DataFrame | None
    everyone: "GroupResults | None" = None

    def shown(self, include_rows: bool) -> "GroupResults":
        """Add the small groups' rates and means, if individuals may be seen."""
        if not (include_rows and self.everyone):
            return self
        return replace(self, rates=self.everyone.rates, means=self.everyone.means)


def compare_groups(
    study: Description, scoring: Scoring, random_state: int
) -> tuple[dict[str, GroupResults], list[str]]:
    """Return each model's results, and a note on the groups that are too small to show."""
    groups, truth = study.groups[scoring.test], scoring.truth[scoring.test]
    sizes = groups.value_counts(sort=False)
    small = sizes.index[sizes.between(1, MIN_SHOWN - 1)]
    if (sizes >= MIN_SHOWN).sum() < 2:
        raise ValueError(
            f"An audit needs two groups with {MIN_SHOWN} or more people to report on, but the "
            f"sizes are {sizes.to_dict()}. Add rows, or merge groups."
        )
    shown, results = ~groups.isin(small), {}
    for name, score in scoring.scores.items():
        measure = partial(_measure, threshold=scoring.threshold, random_state=random_state)
        results[name] = measure(truth[shown], score[shown], groups[shown])
        if len(small):
            results[name] = replace(results[name], everyone=measure(truth, score, groups))
    note = (
        f"Fewer than {MIN_SHOWN} people were judged in {listing(small)}. Figures would reveal "
        "their scores and outcomes, so they are in no gap, and are shown only with the rows."
    )
    return results, [note] if len(small) else []


def _measure(
    truth: pd.Series, score: pd.Series, groups: pd.Series, threshold: float, random_state: int
) -> GroupResults:
    """Measure each group's rates, and the widest gaps between them, with 95% intervals."""
    frame = MetricFrame(
        metrics=_METRICS,
        y_true=truth,
        y_pred=score > threshold,
        sensitive_features=groups,
        random_state=random_state,
    )
    gaps = frame.intervals("difference").loc[list(_GAPS), _LIMITS].rename(index=_GAPS)
    # The larger of two gaps lies within the larger limits if both do, so each gets half the risk.
    errors = frame.intervals("difference", confidence=0.975).loc[list(_GAPS)[1:], _LIMITS]
    gaps.loc["equalized_odds"] = errors.max(skipna=False)
    outcomes = MetricFrame(
        metrics=selection_rate, y_true=None, y_pred=truth, sensitive_features=groups
    ).intervals()
    means = outcomes.droplevel("metric").rename(columns={"estimate": "outcome_rate"})
    means.insert(0, "score", score.groupby(groups, observed=True).mean())
    bands = None
    if score.between(0, 1).all() and not score.isin([0, 1]).all():
        bands = calibration_curves(truth, score, sensitive_features=groups).astype({"n": int})
        bands = bands[bands["n"] >= MIN_BAND]
    return GroupResults(
        frame=frame,
        rates=frame.intervals().astype({"n": int}),
        gaps=gaps.rename_axis("gap"),
        means=means.astype({"n": int}),
        calibration=bands,
    )
