"""Numbered figures and tables, with their captions and downloads."""

import base64
import io
import re
from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairtwin._core.checks import as_list
from fairtwin.chapter.results import emit
from fairtwin.files import escape_formula


def show_figure(figure: Figure | Axes, name: str, caption: str, alt: str) -> None:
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
    drawing = figure.figure
    assert isinstance(drawing, Figure)
    files = {
        "png": _render(drawing, format="png", dpi=160),
        "pdf": _render(drawing, format="pdf", dpi=200, metadata={"CreationDate": None}),
    }
    plt.close(drawing)
    emit(
        {"image/png": files["png"], "text/plain": alt},
        {"kind": "figure", "name": name, "caption": caption, "alt": alt, "files": files},
        **{"image/png": {"width": 700}},
    )
    _caption(name, caption)


def show_table(
    table: pd.DataFrame,
    name: str,
    caption: str,
    formats: str | Mapping[Hashable, str] = "{:.3f}",
    data: pd.DataFrame | None = None,
) -> None:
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
    data : DataFrame, optional
        The numbers for the CSV file, where ``table`` holds them as text.
    """
    _check_name(name, "tab")
    labelled = _has_labels(table)
    specs = dict.fromkeys(table.columns, formats) if isinstance(formats, str) else formats
    text = table.astype(object).apply(
        lambda column: column.map(lambda value: _cell(value, specs.get(column.name, "{:.3f}")))
    )
    _caption(name, caption)
    emit(
        {"text/html": text.to_html(index=labelled, border=0)},
        {
            "kind": "table",
            "name": name,
            "caption": caption,
            "rows": _rows(text, labelled),
            "stubs": text.index.nlevels if labelled else 0,
            "files": {"csv": base64.b64encode(_csv(table if data is None else data)).decode()},
        },
    )


def _check_name(name: str, prefix: str) -> None:
    if not re.fullmatch(rf"{prefix}-[a-z0-9_-]+", name):
        raise ValueError(
            f"The name {name!r} must start with '{prefix}-', and go on in lower-case letters, "
            "digits and hyphens: it becomes an anchor and a file name."
        )


def _has_labels(table: pd.DataFrame) -> bool:
    return not isinstance(table.index, pd.RangeIndex) or table.index.name is not None


def _header(column: Hashable) -> str:
    return ", ".join(filter(None, map(str, as_list(column))))


def _csv(table: pd.DataFrame) -> bytes:
    """Write unrounded values under one row of names, with counts as whole numbers."""
    flat = table.set_axis(list(map(_header, table.columns)), axis=1)
    if _has_labels(table):
        names = [name or f"label {at + 1}" for at, name in enumerate(table.index.names)]
        flat = flat.rename_axis(names).reset_index(allow_duplicates=True)
    cells = flat.to_numpy(dtype=object).tolist()
    rows = [
        [int(v) if isinstance(v, float) and v.is_integer() else v for v in row] for row in cells
    ]
    safe = [list(map(escape_formula, row)) for row in [flat.columns, *rows]]
    return pd.DataFrame(safe).to_csv(index=False, header=False, lineterminator="\n").encode()


def _caption(name: str, caption: str) -> None:
    """Show a caption in Jupyter. The site drops it for a numbered one."""
    emit({"text/markdown": caption}, {"kind": "caption", "name": name, "caption": caption})


def _cell(value: object, spec: str) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if pd.api.types.is_float(value):
        # A true minus sign, and none on a value that rounds to zero.
        text = re.sub(r"^-(?=[0.]+%?$)", "", spec.format(value))
        return re.sub(r"^-", "\N{MINUS SIGN}", text)
    return f"{value:,}" if pd.api.types.is_integer(value) else str(value)


def _rows(text: pd.DataFrame, labelled: bool) -> list[list[str]]:
    """Flatten a table into a header and rows, blanking outer index labels that repeat."""
    header = list(map(_header, text.columns))
    if not labelled:
        return [header, *text.to_numpy().tolist()]
    rows = [[*(str(name or "") for name in text.index.names), *header]]
    above: list[Hashable] = []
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
