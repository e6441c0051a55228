"""An audit as one self-contained page, for a reader who is no statistician.

Its tables are frames of text, in which a line break starts a cell's small print. Jinja escapes
every value, so users' names and labels stay text.
"""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Callable
from datetime import date
from functools import partial
from importlib.resources import files
from math import isnan
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairtwin import plots
from fairtwin._core.wording import number, quoted
from fairtwin.auditing.comparisons import FOUR_FIFTHS, MIN_BAND, MIN_SOLID, Comparison, Measure
from fairtwin.auditing.description import MIN_SHOWN
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.words import Format, capital, figure, percent, ratio, span, whole_percents

#: The most people that a report lists, when it is asked to.
MOST_PEOPLE = 200
_MOST_PROXIES, _MOST_IN_GRAPH = 8, 30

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
#: A figure's width in inches, which fits a phone.
_WIDTH = 4.5
# Text stays text in the SVG, so the reader's own fonts draw any script.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "fairtwin", "text.usetex": False}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def render(result: Any, found: Evidence, include_rows: bool) -> str:
    """Return the HTML of ``result``, which is the :class:`Audit` of what was ``found``."""
    proxies = result.proxies.head(_MOST_PROXIES).map("{:.2f}".format).rename_axis("Column")
    tables = {
        "groups": _groups_table(found, found.measures, include_rows),
        "categories": _categories_table(found),
        "split": _split_table(found),
        "quarters": result.quarters.map(percent).rename(columns=capital).rename_axis("Group"),
        "accuracy": _accuracy_table(found, include_rows),
        "twins": _twins_table(found),
        "proxies": proxies.to_frame("Association"),
        "people": _people_table(result.flips) if include_rows else pd.DataFrame(),
    }
    folder, environment = (
        files(__package__),
        Environment(autoescape=True, undefined=StrictUndefined),
    )
    day, (summary,) = date.fromisoformat(result.settings["date"]), result.summary.values()
    return environment.from_string((folder / "report.html").read_text("utf-8")).render(
        {
            name: table.fillna(_DASH).reset_index().to_dict("records")
            for name, table in tables.items()
        },
        style=(folder / "report.css").read_text("utf-8"),
        result=result,
        asked=result.settings,
        found=found,
        words=found.words,
        date=f"{day.day} {day:%B %Y}",
        summary=summary,
        findings=[each for each in result.findings[1:] if each.headline not in " ".join(summary)],
        chart=_groups_figure(found),
        calibration=_calibration_figure(result.calibration, found),
        graph=_graph_figure(found),
        method_names=plots.METHOD_NAMES,
        fewest={"shown": MIN_SHOWN, "solid": MIN_SOLID, "band": MIN_BAND},
        include_rows=include_rows,
    )


def _groups_table(
    found: Evidence, measures: dict[str, Measure], include_rows: bool
) -> pd.DataFrame:
    """Give each group a row: its size, its figure, its gap to the reference, and its ratio."""
    subject, words, reference = measures[found.subject], found.words, found.study.reference_group
    sizes, counted = subject.table["rows"], "People" if found.study.clusters is None else "Rows"
    table = sizes[sizes > 0].map("{:,.0f}".format).rename_axis("Group").to_frame(counted)
    title = "Positive decisions" if words.is_rate(found.subject) else f"Mean {words.amount}"
    table[title] = _cells(subject.shown(include_rows), words.value(found.subject))
    for name, title in [(found.subject, "Gap"), ("median", "Gap in the median")]:
        if name in measures:
            pairs, (write, unit) = measures[name].against(reference), words.gap(name)
            gaps = {group: _cell(p.difference, p.low, p.high, write) for group, p in pairs.items()}
            table[f"{title}, points" if unit else title] = gaps
            if "median" in measures and words.has_ratios:
                table[f"{title}, percent"] = _ratios(pairs, lambda value: percent(value - 1))
            elif not unit and words.has_ratios:
                table["Ratio"] = _ratios(pairs, ratio)
    if rates := measures.get(found.welcomed):
        pairs = rates.against(rates.highest)
        table["Impact ratio"] = _ratios(pairs, ratio) | {rates.highest: "1\nthe highest"}
        table["Four fifths"] = {group: _four_fifths(pair) for group, pair in pairs.items()}
    return table


def _categories_table(found: Evidence) -> pd.DataFrame:
    """Repeat that within each category, for the groups that are large enough there."""
    if not found.by:
        return pd.DataFrame()
    table = pd.concat({name: _groups_table(found, each, False) for name, each in found.by.items()})
    table.index = table.index.map("\n".join).rename(f"{quoted(found.study.by)} and group")
    return table[table.iloc[:, 1] != _DASH]


def _split_table(found: Evidence) -> pd.DataFrame:
    """Tabulate the parts of the gap, beside the outcome's own."""
    if (split := found.split) is None or split.parts.empty:
        return pd.DataFrame()
    write, unit = found.words.gap(split.pair.measure)
    parts, paths = split.parts, split.paths if len(split.paths) > 1 else split.paths[:0]
    paths = paths.rename("… through {}".format)
    parts = parts.assign(low=parts["low"].drop("total"))  # The summary has that interval.
    at = parts.index.get_indexer(["indirect"])[0] + 1
    sizes = _cells(pd.concat([parts[:at], paths, parts[at:]]), write)
    table = sizes.rename_axis("Part").to_frame("Size, points" if unit else "Size")
    if split.pair.verdict != "unclear" and split.pair.difference:
        shares = pd.concat([whole_percents(parts["share"].drop("total")), 100 * paths["share"]])
        table["Share"] = shares.map(lambda share: figure(share, 0, ()) + "%")
    if "added" in parts:
        added = parts.assign(estimate=parts.added, low=parts.added_low, high=parts.added_high)
        table[f"In the actual {found.words.outcome}"] = parts["outcome"].map(write)
        table["Added by the predictions"] = _cells(added, write)
    titles = {} if found.study.graph else {"indirect": "Explained", "direct": "Unexplained"}
    return table.rename(titles | {"total": "The whole gap"}).rename(capital)


def _accuracy_table(found: Evidence, include_rows: bool) -> pd.DataFrame:
    """Set the predictions against the outcome in each group."""
    words = found.words
    actual = capital(words.happened) if words.is_rate("mean_outcome") else f"Mean {words.outcome}"
    columns = {
        title: _cells(found.measures[name].shown(include_rows), words.value(name))
        for name, title in ({"mean_outcome": actual} | _ACCURACY).items()
        if name in found.measures and found.scoring.outcome is not None
    }
    return pd.DataFrame(columns).rename_axis("Group")


def _twins_table(found: Evidence) -> pd.DataFrame:
    """Give each group's change, from people to their twins in the reference group."""
    has_twins = found.twins is not None and found.twins.name != "naive"
    columns: dict[str, dict[str, str]] = {}
    for pair in found.changes:
        wanted = found.reads_group if pair.measure.startswith("direct") else has_twins
        if wanted and pair.verdict != "caution" and pair.other == found.study.reference_group:
            cell = _cell(-pair.difference, -pair.high, -pair.low, found.words.gap(pair.measure)[0])
            if pair.measure == "direct_flips":
                cell = percent(pair.difference)
            columns.setdefault(_TWINS[pair.measure], {})[pair.group] = cell
    return pd.DataFrame(columns).rename_axis("Group")


def _people_table(flips: pd.DataFrame) -> pd.DataFrame:
    """List the people whose decision may flip."""
    moving = [name.removeprefix("own ") for name in flips if name.startswith("own ")]
    rows = []
    for (_, label), row in flips.head(MOST_PEOPLE).astype(object).iterrows():
        pairs = {n: (_value(row[f"own {n}"]), _value(row[f"twin's {n}"])) for n in moving}
        changes = "; ".join(f"{_value(n)}: {a} → {b}" for n, (a, b) in pairs.items() if a != b)
        figures = [*map(number, row[["score", "twin_score"]]), f"{row['flip_probability']:.0%}"]
        rows.append([_value(label), _value(row["group"]), *figures, changes])
    header = ["Row", "Group", "Score", "Twins' mean score", "Probability of a flip", "Such a twin"]
    return pd.DataFrame(rows, columns=header).set_index("Row")


def _value(value: Any) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())


def _cell(value: float, low: float, high: float, write: Format, mark: str = "") -> str:
    if isnan(value):
        return _DASH
    return write(value) + mark + ("" if isnan(low) else f"\n{span(low, high, write)}")


def _cells(table: pd.DataFrame, write: Format) -> pd.Series:
    def cell(row: pd.Series) -> str:
        return _cell(row.estimate, row.low, row.high, write, "*" if row.get("too_small") else "")

    return table.apply(cell, axis=1)


def _ratios(pairs: dict[str, Comparison], write: Format) -> dict[str, str]:
    return {name: _cell(p.ratio, p.ratio_low, p.ratio_high, write) for name, p in pairs.items()}


def _four_fifths(pair: Comparison) -> str:
    if isnan(pair.ratio):
        return _DASH
    sure = pair.ratio_low >= FOUR_FIFTHS or pair.ratio_high < FOUR_FIFTHS
    side = "Below" if round(pair.ratio, 12) < FOUR_FIFTHS else "Not below"
    return side if sure else f"{side}\nnot surely"


def _groups_figure(found: Evidence) -> str:
    """Draw each group's rate or mean, in the outcome's own name and unit."""
    words, is_rate = found.words, found.words.is_rate(found.subject)
    table = found.measures[found.subject].shown().dropna(subset="estimate")
    table = table.sort_values("estimate", ascending=False, kind="stable")
    title = f"Share for whom {words.event}" if is_rate else capital(f"mean {words.amount}")

    def plot(ax: Axes) -> None:
        plots.plot_estimates(table.rename(_wrap), ax=ax)
        for row, (value, high) in enumerate(table[["estimate", "high"]].to_numpy()):
            at, text = (max(value, high), row), words.value(found.subject)(value)
            ax.annotate(text, at, (6, 0), textcoords="offset points", va="center")
        low, high = ax.get_xlim()
        low = 0 if is_rate or words.has_ratios else low
        ax.set_xlim(low, high + 0.2 * (high - low))
        ax.set_xlabel(_wrap(title, 40).replace("$", r"\$"))
        ax.locator_params(axis="x", nbins=4)
        ax.xaxis.set_major_formatter(
            lambda x, _: f"{100 * x:g}%" * int(x <= 1) if is_rate else f"{x:,.10g}"
        )

    lines = max(_wrap(label).count("\n") + 1 for label in table.index)
    return _draw(plot, 1.2 + (0.22 + 0.14 * lines) * len(table))


def _calibration_figure(calibration: pd.DataFrame, found: Evidence) -> str | None:
    """Draw what a score means in each group."""
    if calibration.empty:
        return None
    curves, first = calibration.droplevel("model"), found.study.reference_group
    reference = _wrap(first, 24) if first in curves.index.unique(0) else None
    curves = curves.rename(partial(_wrap, width=24), level=0)
    return _draw(partial(plots.plot_calibration_curves, curves, reference=reference), 3.9)


def _graph_figure(found: Evidence) -> str | None:
    """Draw the assumed causes, if there are few enough to see. Tiers are listed instead."""
    study, graph = found.study, found.study.graph
    if graph is None or graph.tiers or (size := len(graph.nodes)) > _MOST_IN_GRAPH:
        return None
    roles = {name: getattr(study, name) for name in ("sensitive", "outcome", "resolving")}
    plot = partial(plots.plot_graph, graph, **roles)
    return _draw(plot, 2.9 if size <= 5 else 0.6 + 0.55 * size, width=5.8)


def _draw(plot: Callable[..., Any], height: float, width: float = _WIDTH) -> str:
    with rc_context(plots.STYLE | _SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas, svg = Figure(figsize=(width, height)), io.StringIO()
        plot(ax=canvas.subplots())
        canvas.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    data = base64.b64encode(_NOT_XML.sub("", svg.getvalue()).encode()).decode()
    return f"data:image/svg+xml;base64,{data}"


def _wrap(label: str, width: int = 18) -> str:
    return textwrap.fill(label, width, max_lines=4, placeholder="\N{HORIZONTAL ELLIPSIS}")
