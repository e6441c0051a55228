"""A causal graph from a file of arrows."""

from os import PathLike

import pandas as pd

from fairtwin._core.spelling import STRING
from fairtwin.files.cells import read_labels
from fairtwin.files.reading import read_table
from fairtwin.graph import CausalGraph


def read_graph(path: str | PathLike[str], *, encoding: str = "utf-8") -> CausalGraph:
    r"""Read a table with the columns ``parent`` and ``child``, and one arrow in each row.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "graph.csv")
    ...     _ = path.write_text("parent,child\nsex,hours\nhours,pay\n")
    ...     read_graph(path)
    CausalGraph([('sex', 'hours'), ('hours', 'pay')])
    """
    table = read_table(path, expect=["parent", "child"], encoding=encoding)
    try:
        ends = [table.cells[table.position(name)] for name in ("parent", "child")]
    except ValueError as error:
        raise ValueError(f"A graph needs the columns 'parent' and 'child', but {error}") from None
    # Spellings are merged across both columns, or a cycle could hide behind a capital letter.
    names, _ = read_labels(pd.concat(ends).astype(STRING).fillna(""))
    if names.isna().any():
        raise ValueError(
            f"Row {names.index[names.isna()].min()} of {table.path.name} lacks a parent or a "
            "child. Each row is one arrow, and needs both."
        )
    rows = len(table.cells)
    return CausalGraph(zip(names.iloc[:rows], names.iloc[rows:], strict=True))
