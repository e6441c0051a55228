"""The report's tables, as text."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from fairtwin._core.wording import number
from fairtwin.auditing.findings import select
from fairtwin.auditing.group_stage import MIN_SOLID
from fairtwin.auditing.impact import FOUR_FIFTHS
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
}
_AMOUNTS = {"mean_error": "Mean error", "mean_absolute_error": "Mean size of the error"}
_MOST_PROXIES = 8


class Grid(NamedTuple):
    """A table whose first column names the rows. A line break starts a cell's small print."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    wraps: bool = False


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


def _ratio(value: float) -> str:
    return f"{value:.2f}" if value < float("inf") else "any"


def of_each_group(result: Results, model: str, include_rows: bool) -> Grid:
    """Give each group a row: how it fares beside the reference group, and what its twins show."""
    results, twins = result.parts.groups[model].shown(include_rows), result.parts.twins
    means, impact = results.means[results.means["n"] > 0], results.impact
    columns = {"People": means["people"].map("{:,}".format)}
    caption = "Small print gives the plausible range."
    if impact is None:
        columns["Mean score"] = _intervals(results.rates.loc["mean_score"], number)
    else:
        decision = "Negative" if result.settings["welcome"] is False else "Positive"
        columns[f"{decision} decision"] = impact["rate"].map(_share)
        columns["Impact ratio"] = _intervals(impact, _ratio)
        columns["Four fifths"] = impact.apply(_four_fifths, axis=1)
        caption += (
            f" The impact ratio divides a group's share of {decision.lower()} decisions by the "
            "reference group's. Below four fifths, a common rule of thumb sees adverse impact."
        )
    if twins:
        changes = select(twins.metrics, model, twins.method).xs(
            "demographic_parity", level="metric"
        )
        columns["Twins' change in score"] = _intervals(changes, lambda value: number(value, "+"))
    if twins and twins.flips is not None:
        flips = twins.flips.xs(model).map(_share)
        columns |= {"Decisions that flip": flips["flipped"], "In a placebo": flips["placebo"]}
        caption += (
            " A decision flips if the twin gets the other one. A placebo repeats the analysis on "
            "groups dealt at random: its flips are noise."
        )
    if means["too_small"].any():
        caption += f" A star marks a figure that rests on fewer than {MIN_SOLID} people."
    reference = result.parts.study.groups.cat.categories[0]
    rows = [
        [f"{group}\nreference" if group == reference else str(group)]
        + [column.get(group, _DASH) for column in columns.values()]
        for group in means.index
    ]
    return Grid(caption, ["Group", *columns], rows)


def _intervals(table: pd.DataFrame, spell: Callable[[float], str], value: str = "estimate") -> dict:
    return {group: _interval(row, spell, value) for group, row in table.iterrows()}


def _four_fifths(row: pd.Series) -> str:
    if pd.isna(row["low"]):
        return _DASH
    below = round(row["estimate"], 12) < FOUR_FIFTHS
    unsure = row["low"] < FOUR_FIFTHS <= row["high"]
    return ("Below" if below else "Not below") + "\nmay be chance" * bool(unsure)


def of_proxies(result: Results) -> Grid | None:
    """Rank the columns that stand in for the group."""
    proxies, twins = result.proxies.head(_MOST_PROXIES), result.parts.twins
    if proxies.empty:
        return None
    header, rows = ["Column", "Association"], [[_value(n), f"{v:.2f}"] for n, v in proxies.items()]
    caption = (
        "Association runs from 0 (a column says nothing of the group) to 1 (it gives it away)."
    )
    if twins and twins.method != "naive":
        caption += (
            " Beside it stands the part of the twins' change in score that the column carries."
        )
        for model, steps in twins.decompositions.items():
            header.append("Change in score" + f" ({model})" * (len(twins.decompositions) > 1))
            for row, term in zip(rows, steps.mean().reindex(proxies.index), strict=True):
                row.append("does not move" if pd.isna(term) else number(term, "+"))
    return Grid(caption, header, rows)


def of_groups(result: Results, model: str, include_rows: bool) -> list[Grid]:
    """Tabulate one model's rates and gaps."""
    results, amount = result.parts.groups[model].shown(include_rows), result.parts.study.is_amount
    means, rates = results.means[results.means["n"] > 0], results.rates
    outcome, spell = ("Mean outcome", number) if amount else ("Outcome happened", _share)
    columns = {
        outcome: _intervals(means, spell, "outcome_rate"),
        "Mean score": means["score"].map(number),
    }
    for metric, name in (_AMOUNTS | _RATES).items():
        if metric in rates.index.unique("metric"):
            columns[name] = _intervals(rates.xs(metric), number if metric in _AMOUNTS else _share)
    grids = [
        Grid(
            "Each group, with plausible ranges. A star marks a rate that rests on fewer than "
            f"{MIN_SOLID} people, and a dash one that rests on none.",
            ["Group", *columns],
            [[str(group), *(each[group] for each in columns.values())] for group in means.index],
        )
    ]
    if results.impact is not None:
        rows = [[name, _interval(results.gaps.loc[gap], _points)] for gap, name in _GAPS.items()]
        caption = "The widest gap between two groups. Equalised odds is the larger of the last two."
        grids.append(Grid(caption, ["Rate", "Gap in percentage points"], rows))
    return grids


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
                if key in metrics.index.unique("metric")
            ],
        )
    ]
    return grids


def of_people(result: Results, model: str) -> list[Grid]:
    """List the people whose decision may flip under one model."""
    if result.flips.empty or model not in result.flips.index.unique("model"):
        return []
    flips = result.flips.xs(model)
    moving = [name.removeprefix("own ") for name in flips if name.startswith("own ")]
    rows = []
    for label, row in flips.head(MOST_PEOPLE).astype(object).iterrows():
        pairs = {
            name: (_value(row[f"own {name}"]), _value(row[f"twin's {name}"])) for name in moving
        }
        changes = "; ".join(f"{_value(n)}: {a} → {b}" for n, (a, b) in pairs.items() if a != b)
        figures = [*map(number, row[["score", "twin_score"]]), f"{row['flip_probability']:.0%}"]
        rows.append([_value(label), _value(row["group"]), *figures, changes])
    caption = (
        f"People whose decision may flip: {len(rows):,} of {len(flips):,}, the likeliest first."
    )
    header = [
        "Row",
        "Group",
        "Score",
        "Twins' mean score",
        "Probability of a flip",
        "A typical twin",
    ]
    return [Grid(caption, header, rows, wraps=True)]


def _value(value: Any) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())


def of_checks(result: Results) -> Grid | None:
    """Tabulate the diagnostics."""
    if result.diagnostics is None:
        return None
    rows = [
        [
            row.check.capitalize()
            + ("" if row.variable == "all" else f"\n{_value(row.variable)}")
            + (f", against {_value(row.against)}" if row.against != "" else ""),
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

    arrows = () if asked["tiers"] else asked["graph"]
    source = "the file" if asked["file"] else "the values in the columns used"
    settings = {
        "File": asked["file"],
        f"SHA-256 of {source}": asked["sha256"],
        "Rows": f"{asked['rows_read']:,} read, {asked['rows_used']:,} used, "
        f"{asked['rows_judged']:,} judged",
        "Sensitive column": names(asked["sensitive"]),
        "Reference group": names(asked["reference"]),
        "Outcome": f"{asked['outcome']}"
        + f" = {asked['positive']}" * (asked["positive"] is not None),
        "Weights": asked["weights"],
        "Bands cut at": names(f"{name}: {names(edges)}" for name, edges in asked["bands"].items()),
        "Model": asked["model"],
        "Column of scores": asked["scores"],
        "Threshold": None if asked["threshold"] is None else f"{asked['threshold']:g}",
        "Features": names(asked["features"]),
        "Tiers, from the earliest": " < ".join(map(names, asked["tiers"])),
        "Graph": "; ".join(f"{parent} → {child}" for parent, child in arrows or ()),
        "Resolving columns": names(asked["resolving"]),
        "Declared kinds": names(f"{name}: {kind}" for name, kind in asked["kinds"].items()),
        "Twin methods": names(METHOD_NAMES[method] for method in asked["methods"]),
        "Refits for the twins' interval": asked["n_resamples"],
        "Seed": str(asked["random_state"]),
        "Software": f"fairtwin {asked['version']}",
    }
    return {name: str(value) for name, value in settings.items() if value}
