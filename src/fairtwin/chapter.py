"""What a chapter needs to put numbers, figures and tables on its page.

Everything goes into the notebook's own outputs, so running a chapter writes no other file.
The site and the tests read it back from the metadata under the key ``fairtwin``.
"""

import base64
import io
import re
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from fairtwin._core.checks import as_list
from fairtwin.plots.style import STYLE

plt.rcParams.update(STYLE)

# myst-nb stores a glued value under this prefix, which hides it from the page.
_GLUE = "application/papermill.record/"


def record(name: str, value: Any, tolerance: float = 1e-6) -> None:
    """Make a number available to the prose and to the tests.

    The prose quotes it as ``{glue:text}`name:.2f```. The tests fail if it drifts from its stored
    expectation by more than ``tolerance``, which is absolute and must allow for another processor.
    """
    number = float(value)
    if pd.isna(number):
        raise ValueError(f"The number recorded as {name!r} is NaN.")
    _emit(
        {f"{_GLUE}text/plain": repr(number)},
        {"kind": "number", "name": name, "value": number, "tolerance": tolerance},
        scrapbook={"name": name, "mime_prefix": _GLUE},
    )


def claim(holds: Any, statement: str) -> None:
    """Check a statement on which the prose rests.

    A false claim fails ``make book``. In a rerun with other parameters it is only reported,
    since the reader may well have changed the answer on purpose.
    """
    note = "" if holds else f"With these settings, this no longer holds: {statement}"
    _emit({"text/plain": note}, {"kind": "claim", "name": statement, "holds": bool(holds)})


def show_figure(figure: Any, name: str, caption: str, alt: str) -> None:
    """Show a numbered figure, which the prose cites as ``{numref}`name```.

    Parameters
    ----------
    figure : matplotlib Figure or Axes
        The drawing. It is closed afterwards.
    name : str
        A lasting anchor that starts with ``fig-``, unique in the book. It also names the downloads.
    caption : str
        The figure's message, in MyST Markdown.
    alt : str
        What a reader who cannot see it would need.
    """
    _check_name(name, "fig")
    figure = figure if isinstance(figure, Figure) else figure.figure
    files = {
        "png": _render(figure, format="png", dpi=160),
        "pdf": _render(figure, format="pdf", dpi=200, metadata={"CreationDate": None}),
    }
    plt.close(figure)
    _emit(
        {"image/png": files["png"], "text/plain": alt},
        {"kind": "figure", "name": name, "caption": caption, "alt": alt, "files": files},
        **{"image/png": {"width": 700}},
    )
    _caption(name, caption)


def show_table(table: pd.DataFrame, name: str, caption: str, formats: Any = "{:.3f}") -> None:
    """Show a numbered table, which the prose cites as ``{numref}`name```.

    Parameters
    ----------
    table : DataFrame
        The values. Its index is shown unless it is an unnamed range; NaN is shown as a dash.
    name : str
        A lasting anchor that starts with ``tab-``, unique in the book. It also names the downloads.
    caption : str
        What the table holds, in MyST Markdown.
    formats : str or dict
        A format such as ``"{:.1%}"`` for all floats, or formats by column.
    """
    _check_name(name, "tab")
    labelled = not isinstance(table.index, pd.RangeIndex) or table.index.name is not None
    specs = formats if isinstance(formats, dict) else dict.fromkeys(table.columns, formats)
    text = table.astype(object).apply(
        lambda column: column.map(lambda value: _cell(value, specs.get(column.name, "{:.3f}")))
    )
    safe = table.astype(object).map(_disarm).rename(index=_disarm, columns=_disarm)
    safe.index.names = [_disarm(level) for level in safe.index.names]
    csv = safe.to_csv(index=labelled, lineterminator="\n").encode()
    _caption(name, caption)
    _emit(
        {"text/html": text.to_html(index=labelled, border=0)},
        {
            "kind": "table",
            "name": name,
            "caption": caption,
            "rows": _rows(text, labelled),
            "stubs": text.index.nlevels if labelled else 0,
            "files": {"csv": base64.b64encode(csv).decode()},
        },
    )


def show_interactive(figure: Any, name: str) -> None:
    """Show a plotly figure that works offline, in Jupyter as on the site.

    Parameters
    ----------
    figure : plotly Figure
        The drawing, with every state of its sliders and menus computed beforehand.
    name : str
        A lasting anchor that starts with ``fig-``, unique in the book.
    """
    _check_name(name, "fig")
    options = {
        "full_html": False,
        "div_id": name,
        "auto_play": False,
        "config": {"displayModeBar": False, "responsive": True},
    }
    # The notebook carries plotly's script; the site has one copy for all its pages.
    _emit(
        {"text/html": figure.to_html(include_plotlyjs=True, **options)},
        {
            "kind": "interactive",
            "name": name,
            "html": figure.to_html(include_plotlyjs=False, **options),
        },
    )


def _check_name(name: str, prefix: str) -> None:
    if not re.fullmatch(rf"{prefix}-[a-z0-9_-]+", name):
        raise ValueError(
            f"The name {name!r} must start with '{prefix}-', and go on in lower-case letters, "
            "digits and hyphens: it becomes an anchor and a file name."
        )


def _caption(name: str, caption: str) -> None:
    """Show a caption in Jupyter. The site drops it for a numbered one."""
    _emit({"text/markdown": caption}, {"kind": "caption", "name": name, "caption": caption})


def _cell(value: Any, spec: str) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if pd.api.types.is_float(value):
        # A true minus sign, and none on a value that rounds to zero.
        text = re.sub(r"^-(?=[0.]+%?$)", "", spec.format(value))
        return re.sub(r"^-", "\N{MINUS SIGN}", text)
    return f"{value:,}" if pd.api.types.is_integer(value) else str(value)


def _disarm(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d .,%]*$)", value)
    return f"'{value}" if risky else value


def _rows(text: pd.DataFrame, labelled: bool) -> list[list[str]]:
    """Flatten a table into a header and rows, blanking outer index labels that repeat."""
    header = [", ".join(filter(None, map(str, as_list(column)))) for column in text.columns]
    if not labelled:
        return [header, *text.to_numpy().tolist()]
    rows = [[*(str(name or "") for name in text.index.names), *header]]
    above: list[Any] = []
    for label, cells in zip(text.index, text.to_numpy().tolist(), strict=True):
        parts = as_list(label)
        stubs = [
            "" if parts[: level + 1] == above[: level + 1] and level < len(parts) - 1 else str(part)
            for level, part in enumerate(parts)
        ]
        rows.append([*stubs, *cells])
        above = parts
    return rows


def _render(figure: Figure, **options: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, bbox_inches="tight", **options)
    return base64.b64encode(buffer.getvalue()).decode()


def _emit(shown: dict[str, str], item: dict[str, Any], **metadata: Any) -> None:
    display(shown, raw=True, metadata={"fairtwin": item, **metadata})
