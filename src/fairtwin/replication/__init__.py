"""The published recipes, quirks included. They serve only to reproduce published tables."""

from fairtwin.replication.credit import compare_credit, published_credit, published_credit_model
from fairtwin.replication.loans import compare_loans, published_loans
from fairtwin.replication.optimal import published_optimal_transport
from fairtwin.replication.regressions import published_models, published_rows
from fairtwin.replication.sequential import RULES, published_sequential_transport
from fairtwin.replication.studies import (
    Rows,
    Study,
    published_network,
    published_pipeline,
    published_study,
)
from fairtwin.replication.tables import compare_cells, published_table

__all__ = [
    "RULES",
    "Rows",
    "Study",
    "compare_cells",
    "compare_credit",
    "compare_loans",
    "published_credit",
    "published_credit_model",
    "published_loans",
    "published_models",
    "published_network",
    "published_optimal_transport",
    "published_pipeline",
    "published_rows",
    "published_sequential_transport",
    "published_study",
    "published_table",
]
