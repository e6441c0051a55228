"""Real data sets, simulated populations and published figures."""

from fairtwin.datasets.dataset import Dataset, load_measured, load_published, load_table
from fairtwin.datasets.loaders import load_adult, load_compas, load_credit, load_gss, load_law
from fairtwin.datasets.populations import POPULATIONS, Population, make_population
from fairtwin.datasets.recruiting import Recruiting, make_recruiting

__all__ = [
    "POPULATIONS",
    "Dataset",
    "Population",
    "Recruiting",
    "load_adult",
    "load_compas",
    "load_credit",
    "load_gss",
    "load_law",
    "load_measured",
    "load_published",
    "load_table",
    "make_population",
    "make_recruiting",
]
