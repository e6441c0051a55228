"""An audit as one self-contained page, for a reader who is no statistician.

Jinja escapes every value, so users' names and labels stay text.
"""

from datetime import date
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from fairtwin.auditing.comparisons import MIN_BAND, MIN_SOLID
from fairtwin.auditing.description import MIN_SHOWN
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.report import figures, tables
from fairtwin.plots import METHOD_NAMES


def render(result: Any, found: Evidence, include_rows: bool) -> str:
    """Return the HTML of ``result``, which is the :class:`Audit` of what was ``found``."""
    folder = files(__package__)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    day, (summary,) = date.fromisoformat(result.settings["date"]), result.summary.values()
    said = " ".join(summary)
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        style=(folder / "page.css").read_text("utf-8"),
        result=result,
        asked=result.settings,
        found=found,
        words=found.words,
        date=f"{day.day} {day:%B %Y}",
        summary=summary,
        findings=[each for each in result.findings[1:] if each.headline not in said],
        chart=figures.of_groups(found),
        calibration=figures.of_calibration(result.calibration, found),
        graph=figures.of_graph(found),
        groups=tables.of_groups(found, found.measures, include_rows),
        categories=tables.of_categories(found),
        split=tables.of_split(found),
        quarters=tables.of_quarters(result.quarters),
        accuracy=tables.of_accuracy(found, include_rows),
        twins=tables.of_twins(found),
        proxies=tables.of_proxies(result.proxies),
        people=tables.of_people(result.flips) if include_rows else None,
        method_names=METHOD_NAMES,
        fewest={"shown": MIN_SHOWN, "solid": MIN_SOLID, "band": MIN_BAND},
        include_rows=include_rows,
    )
