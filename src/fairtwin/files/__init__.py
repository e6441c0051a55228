"""Users' files: tables as people save them, graphs, models, and output that is whole or absent."""

from fairtwin.files.graphs import read_graph
from fairtwin.files.models import load_model
from fairtwin.files.output import atomic_write
from fairtwin.files.reading import read_table
from fairtwin.files.table import Table
from fairtwin.files.writing import escape_formula, write_table

__all__ = [
    "Table",
    "atomic_write",
    "escape_formula",
    "load_model",
    "read_graph",
    "read_table",
    "write_table",
]
