"""The report's tables, as text."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from fairtwin.auditing.findings import number, select
from fairtwin.auditing.results import Results
from fairtwin.plots import METHOD_NAMES

#: The most people that a report lists for one model, when it is asked to.
MOST_PEOPLE = 200

_DASH = "\N{EN DASH}"
_RATES = {
    "selection_rate": "Positive decision",
    "true_positive_rate": "Rightly picked (true positive rate)",
    "false_positive_rate": "Wrongly picked (false positive rate)",
    "precision": "Picks that are right (precision)",
    "accuracy": "Decisions that are right (accuracy)",
}
_GAPS = {
    "demographic_parity": "Positive decisions (demographic parity)",
    "equal_opportunity": "Rightly picked (equal opportunity)",
    "false_positive_rate": "Wrongly picked (false positive rate)",
    "equalized_odds": "The larger of those two (equalised odds)",
}


class Grid(NamedTuple):
    """A table whose first column names the rows. A line break starts a cell's small print."""

    caption: str
    header: list[str]
    rows: list[list[str]]


def _share(value: float) -> str:
    return f"{value:.1%}"


def _points(value: float) -> str:
    return f"{100 * value:z.1f}".replace("-", "\N{MINUS SIGN}")


_TWIN_METRICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "demographic_parity": ("Mean change in score (demographic parity)", number),
    "mean_absolute_change": ("Mean size of the change, up or down", number),
    "flipped_to_positive": ("Decision turns positive", _share),
    "flipped_to_negative": ("Decision turns negative", _share),
    "equal_opportunity": ("Change in rightly picked, in points (equal opportunity)", _points),
    "class_balance_fpr": ("Wrongly picked, twins ÷ people (class balance)", number),
    "class_balance_fnr": ("Wrongly passed over, twins ÷ people (class balance)", number),
    "equal_treatment": ("Change in the ratio of the two errors (equal treatment)", number),
}


def _interval(row: Any, spell: Callable[[float], str], value: str = "estimate") -> str:
    if pd.isna(row[value]):
        return _DASH
    text = spell(row[value]) + "*" * bool(row.get("too_small"))
    return text if pd.isna(row["low"]) else f"{text}\n{spell(row['low'])} to {spell(row['high'])}"


def of_groups(result: Results, model: str, include_rows: bool) -> list[Grid]:
    """Tabulate one model's rates and gaps."""
    results = result.parts.groups[model].shown(include_rows)
    means, rates = results.means[results.means["n"] > 0], results.rates
    rows = [
        [
            str(group),
            f"{row['n']:,}",
            _interval(row, _share, "outcome_rate"),
            number(row["score"]),
            *(_interval(rates.xs(metric).loc[group], _share) for metric in _RATES),
        ]
        for group, row in means.iterrows()
    ]
    return [
        Grid(
            "Each group, with plausible ranges. A star marks a rate that rests on fewer than "
            f"{results.frame.min_size} people, and a dash one that rests on none.",
            ["Group", "People", "Outcome happened", "Mean score", *_RATES.values()],
            rows,
        ),
        Grid(
            "The widest gap between two groups.",
            ["Rate", "Gap in percentage points"],
            [[name, _interval(results.gaps.loc[gap], _points)] for gap, name in _GAPS.items()],
        ),
    ]


def of_twins(result: Results, model: str) -> list[Grid]:
    """Tabulate the counterfactual metrics of one model by method, and by group if need be."""
    if result.method is None:
        return []
    metrics, methods = select(result.counterfactual, model), result.settings["methods"]
    grids = [
        Grid(
            "People against their twins. With no effect of the group, the two ratios (÷) would be "
            "1 and all else 0. A dash marks a division by zero.",
            ["Measure", *(METHOD_NAMES[method] for method in methods)],
            [
                [name, *(_interval(metrics.xs(method).loc[key], spell) for method in methods)]
                for key, (name, spell) in _TWIN_METRICS.items()
            ],
        )
    ]
    groups = select(result.counterfactual_by_group, model, result.method)
    if len(groups) > 1:
        scores, flips = ["score", "twin_score"], ["flipped_to_positive", "flipped_to_negative"]
        rows = [
            [str(group), f"{row['n']:,.0f}", *map(number, row[scores]), *map(_share, row[flips])]
            for group, row in groups.iterrows()
        ]
        header = ["Group", "People", "Mean score", "Twins' mean score"]
        header += [_TWIN_METRICS[key][0] for key in flips]
        grids.append(Grid("Each group against its twins.", header, rows))
    return grids


def of_people(result: Results, model: str) -> list[Grid]:
    """List the people whose decision flips under one model."""
    if result.flips.empty or model not in result.flips.index.unique("model"):
        return []
    flips = result.flips.xs(model)
    shown = flips.head(MOST_PEOPLE).reset_index().rename(columns={"twin_score": "twin's score"})
    caption = (
        f"People whose decision flips: {len(shown):,} of {len(flips):,}, largest change first."
    )
    rows = [[_value(value) for value in row] for row in shown.itertuples(index=False)]
    return [Grid(caption, [name[0].upper() + name[1:] for name in shown], rows)]


def _value(value: Any) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())


def of_checks(result: Results) -> Grid | None:
    """Tabulate the diagnostics."""
    if result.diagnostics is None:
        return None
    rows = [
        [
            row.check.capitalize() + ("" if row.variable == "all" else f"\n{_value(row.variable)}"),
            "Passed" if row.passed else "Failed",
            number(row.value),
            number(row.limit),
        ]
        for row in result.diagnostics.table.reset_index().itertuples()
    ]
    caption = "A check fails if its value is above its limit. The findings explain any failure."
    return Grid(caption, ["Check", "Result", "Value", "Limit"], rows)


def of_settings(result: Results) -> dict[str, str]:
    """Spell out what is needed to repeat the audit."""
    asked = result.settings

    def names(values: Any) -> str:
        return ", ".join(map(str, values))

    source = "the file" if asked["file"] else "the values in the columns used"
    settings = {
        "File": asked["file"],
        f"SHA-256 of {source}": asked["sha256"],
        "Rows": f"{asked['rows_read']:,} read, {asked['rows_used']:,} used, "
        f"{asked['rows_judged']:,} judged",
        "Sensitive column": names(asked["sensitive"]),
        "Reference group": names(asked["reference"]),
        "Positive outcome": f"{asked['outcome']} = {asked['positive']}",
        "Model": asked["model"],
        "Column of scores": asked["scores"],
        "Threshold": f"{asked['threshold']:g}",
        "Features": names(asked["features"]),
        "Graph": "; ".join(f"{parent} → {child}" for parent, child in asked["graph"] or ()),
        "Resolving columns": names(asked["resolving"]),
        "Declared kinds": names(f"{name}: {kind}" for name, kind in asked["kinds"].items()),
        "Twin methods": names(METHOD_NAMES[method] for method in asked["methods"]),
        "Refits for the twins' interval": asked["n_resamples"],
        "Seed": str(asked["random_state"]),
        "Software": f"fairtwin {asked['version']}",
    }
    return {name: str(value) for name, value in settings.items() if value}
