"""The report's tables, as text."""

from math import isnan
from typing import Any, NamedTuple

import pandas as pd

from fairtwin._core.wording import number, quoted
from fairtwin.auditing.comparisons import FOUR_FIFTHS, Comparison, Measure
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.words import Format, capital, figure, percent, ratio, span, whole_percents

#: The most people that a report lists, when it is asked to.
MOST_PEOPLE = 200

_DASH = "\N{EN DASH}"
_ACCURACY = {
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "precision": "Precision",
    "accuracy": "Accuracy",
    "mean_error": "Mean error",
    "mean_absolute_error": "Mean size of the error",
    "calibration": "Actual over expected",
}
_TWINS = {
    "direct_score": "Change in score, group alone",
    "direct_flips": "Decisions that flip, group alone",
    "twin_score": "Change in score, twins",
    "net_flips": "Net change in positive decisions, points",
}
_MOST_PROXIES = 8


class Grid(NamedTuple):
    """A table whose first column names the rows. A line break starts a cell's small print."""

    header: list[str]
    rows: list[list[str]]


def _grid(first: str, columns: dict[str, Any]) -> Grid:
    """Lay out columns that each map the rows' names to text. The first one sets the rows."""
    labels = list(next(iter(columns.values())).keys())
    rows = [[str(row), *(each.get(row, _DASH) for each in columns.values())] for row in labels]
    return Grid([first, *columns], rows)


def _cell(value: float, low: float, high: float, write: Format, mark: str = "") -> str:
    if isnan(value):
        return _DASH
    return write(value) + mark + ("" if isnan(low) else f"\n{span(low, high, write)}")


def _cells(table: pd.DataFrame, write: Format) -> dict[Any, str]:
    return {
        name: _cell(row.estimate, row.low, row.high, write, "*" if row.get("too_small") else "")
        for name, row in table.iterrows()
    }


def _gap_columns(found: Evidence, measures: dict[str, Measure]) -> dict[str, dict[str, str]]:
    """Give each group's gap to the reference group, and its ratio."""
    words, reference, columns = found.words, found.study.reference_group, {}

    def less_one(value: float) -> str:
        return percent(value - 1)

    for name, title in [(found.subject, "Gap"), ("median", "Gap in the median")]:
        if name in measures:
            pairs, (write, unit) = measures[name].against(reference), words.gap(name)
            columns[title + ", points" * bool(unit)] = {
                group: _cell(pair.difference, pair.low, pair.high, write)
                for group, pair in pairs.items()
            }
            if "median" in measures and words.has_ratios:
                columns[f"{title}, percent"] = _ratios(pairs, less_one)
            elif not unit and words.has_ratios:
                columns["Ratio"] = _ratios(pairs, ratio)
    if rates := measures.get(found.welcomed):
        pairs = rates.against(rates.highest)
        columns["Impact ratio"] = _ratios(pairs, ratio) | {rates.highest: "1\nthe highest"}
        columns["Four fifths"] = {group: _four_fifths(pair) for group, pair in pairs.items()}
    return columns


def _ratios(pairs: dict[str, Comparison], write: Format) -> dict[str, str]:
    return {name: _cell(p.ratio, p.ratio_low, p.ratio_high, write) for name, p in pairs.items()}


def _four_fifths(pair: Comparison) -> str:
    if isnan(pair.ratio):
        return _DASH
    sure = pair.ratio_low >= FOUR_FIFTHS or pair.ratio_high < FOUR_FIFTHS
    side = "Below" if round(pair.ratio, 12) < FOUR_FIFTHS else "Not below"
    return side if sure else f"{side}\nnot surely"


def of_groups(found: Evidence, measures: dict[str, Measure], include_rows: bool) -> Grid:
    """Give each group a row: its size, its figure, and how that compares."""
    subject, words = measures[found.subject], found.words
    title = "Positive decisions" if words.is_rate(found.subject) else f"Mean {words.amount}"
    sizes, counted = subject.table["rows"], "People" if found.study.clusters is None else "Rows"
    columns = {
        counted: sizes[sizes > 0].map("{:,.0f}".format),
        title: _cells(subject.shown(include_rows), words.value(found.subject)),
    }
    return _grid("Group", columns | _gap_columns(found, measures))


def of_categories(found: Evidence) -> Grid | None:
    """Repeat that within each category, for the groups that are large enough there."""
    grids = {name: of_groups(found, each, False) for name, each in found.by.items()}
    rows = [
        [f"{name}\n{group}", *cells]
        for name, grid in grids.items()
        for group, *cells in grid.rows
        if cells[1] != _DASH
    ]
    first = f"{quoted(found.study.by)} and group"
    return Grid([first, *next(iter(grids.values())).header[1:]], rows) if rows else None


def of_split(found: Evidence) -> Grid | None:
    """Tabulate the parts of the gap, beside the outcome's own."""
    if (split := found.split) is None or split.parts.empty:
        return None
    write, unit = found.words.gap(split.pair.measure)
    parts, paths = split.parts, split.paths if len(split.paths) > 1 else split.paths[:0]
    shares = pd.concat([whole_percents(parts["share"].drop("total")), 100 * paths["share"]])
    # The whole gap's interval is the summary's.
    parts = parts.assign(low=parts["low"].drop("total"))
    at = parts.index.get_indexer(["indirect"])[0] + 1
    table = pd.concat([parts[:at], paths, parts[at:]])
    titles = {"total": "The whole gap"} | {name: f"… through {name}" for name in paths.index}
    if found.study.graph is None:
        titles |= {"indirect": "Explained", "direct": "Unexplained"}
    columns = {"Size" + ", points" * bool(unit): _cells(table, write)}
    if split.pair.verdict != "unclear" and split.pair.difference:
        columns["Share"] = {name: figure(share, 0, ()) + "%" for name, share in shares.items()}
    if "added" in parts:
        added = parts.assign(
            estimate=parts["added"], low=parts["added_low"], high=parts["added_high"]
        )
        columns[f"In the actual {found.words.outcome}"] = parts["outcome"].map(write)
        columns["Added by the predictions"] = _cells(added, write)
    header, rows = _grid("Part", columns)
    return Grid(header, [[titles.get(name, capital(name)), *cells] for name, *cells in rows])


def of_quarters(shares: pd.DataFrame) -> Grid | None:
    """Tabulate each group's share of each quarter."""
    if shares.empty:
        return None
    return _grid("Group", {capital(str(name)): each.map(percent) for name, each in shares.items()})


def of_accuracy(found: Evidence, include_rows: bool) -> Grid | None:
    """Set the predictions against the outcome in each group."""
    if found.scoring.outcome is None:
        return None
    words = found.words
    actual = capital(words.happened) if words.is_rate("mean_outcome") else f"Mean {words.outcome}"
    columns = {
        title: _cells(found.measures[name].shown(include_rows), words.value(name))
        for name, title in ({"mean_outcome": actual} | _ACCURACY).items()
        if name in found.measures
    }
    return _grid("Group", columns)


def of_twins(found: Evidence) -> Grid | None:
    """Give each group's change, from people to their twins in the reference group."""
    has_twins = found.twins is not None and found.twins.name != "naive"
    columns: dict[str, dict[str, str]] = {}
    for pair in found.changes:
        wanted = found.reads_group if pair.measure.startswith("direct") else has_twins
        if wanted and pair.verdict != "caution" and pair.other == found.study.reference_group:
            write = found.words.gap(pair.measure)[0]
            cell = _cell(-pair.difference, -pair.high, -pair.low, write)
            if pair.measure == "direct_flips":
                cell = percent(pair.difference)
            columns.setdefault(_TWINS[pair.measure], {})[pair.group] = cell
    return _grid("Group", columns) if columns else None


def of_proxies(proxies: pd.Series) -> Grid | None:
    """Rank the columns that stand in for the group."""
    proxies = proxies.head(_MOST_PROXIES)
    return None if proxies.empty else _grid("Column", {"Association": proxies.map("{:.2f}".format)})


def of_people(flips: pd.DataFrame) -> Grid | None:
    """List the people whose decision may flip."""
    if flips.empty:
        return None
    moving = [name.removeprefix("own ") for name in flips if name.startswith("own ")]
    rows = []
    for (_, label), row in flips.head(MOST_PEOPLE).astype(object).iterrows():
        pairs = {n: (_value(row[f"own {n}"]), _value(row[f"twin's {n}"])) for n in moving}
        changes = "; ".join(f"{_value(n)}: {a} → {b}" for n, (a, b) in pairs.items() if a != b)
        figures = [*map(number, row[["score", "twin_score"]]), f"{row['flip_probability']:.0%}"]
        rows.append([_value(label), _value(row["group"]), *figures, changes])
    header = ["Row", "Group", "Score", "Twins' mean score", "Probability of a flip", "Such a twin"]
    return Grid(header, rows)


def _value(value: Any) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())
