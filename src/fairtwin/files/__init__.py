"""Read users' tables, graphs and models, and write output files atomically."""

from fairtwin.files.cells import read_amounts
from fairtwin.files.graphs import read_graph
from fairtwin.files.loading import load_model
from fairtwin.files.reading import read_table
from fairtwin.files.table import Table
from fairtwin.files.writing import atomic_write, escape_formula, require_writable, write_table

__all__ = [
    "Table",
    "atomic_write",
    "escape_formula",
    "load_model",
    "read_amounts",
    "read_graph",
    "read_table",
    "require_writable",
    "write_table",
]
