"""Fill in the page. Jinja escapes every value, so users' names and labels stay text."""

from datetime import date
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from fairtwin.auditing.findings import MODEL_NAMES
from fairtwin.auditing.report import figures, grids
from fairtwin.auditing.results import Results
from fairtwin.auditing.samples import HELD_OUT
from fairtwin.plots import METHOD_NAMES

_STATUS = {
    "difference": ("Beyond chance", "luck in who is in the data would seldom give this."),
    "unclear": ("Within chance", "luck could explain this, though a real gap may hide in it."),
    "measured": ("Measured", "a description, with no test."),
    "caution": ("Caution", "a check failed, or there was nobody to measure."),
}


def render(result: Results, include_rows: bool) -> str:
    """Return the report's HTML."""
    folder = files(__package__)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    day = date.fromisoformat(result.settings["date"])
    sections = [
        {
            "key": model,
            "name": MODEL_NAMES.get(model),
            "summary": result.summary[model],
            "each_group": grids.of_each_group(result, model, include_rows),
            "impact": figures.of_impact(result, model),
            "findings": [each for each in result.findings if each.model == model],
            "group_figures": figures.of_groups(result, model),
            "group_tables": grids.of_groups(result, model, include_rows),
            "twin_figures": figures.of_twins(result, model),
            "twin_tables": grids.of_twins(result, model),
            "people": grids.of_people(result, model) if include_rows else [],
        }
        for model in result.parts.groups
    ]
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        style=(folder / "page.css").read_text("utf-8"),
        result=result,
        asked=result.settings,
        groups=list(result.parts.study.groups.cat.categories),
        sections=sections,
        general=[each for each in result.findings if not each.model],
        status=_STATUS,
        used={each.status for each in result.findings},
        date=f"{day.day} {day:%B %Y}",
        method=METHOD_NAMES.get(result.method or ""),
        held_out=HELD_OUT if "aware" in result.parts.groups else None,
        graph=figures.of_graph(result),
        proxies=grids.of_proxies(result),
        checks=grids.of_checks(result),
        settings=grids.of_settings(result),
        include_rows=include_rows,
    )
