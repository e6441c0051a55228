"""The published recipes, quirks included. They serve only to reproduce published tables."""

from fairtwin.replication.studies import (
    Rows,
    Study,
    published_network,
    published_pipeline,
    published_study,
)
from fairtwin.replication.tables import published_table

__all__ = [
    "Rows",
    "Study",
    "published_network",
    "published_pipeline",
    "published_study",
    "published_table",
]
