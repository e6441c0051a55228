"""What a chapter needs: ways to put results on its page, and the set-up that chapters share.

Everything goes into the notebook's own outputs, so running a chapter writes no other file.
Importing the package gives matplotlib the book's style.
"""

import matplotlib.pyplot as plt

from fairtwin.chapter.comparisons import beside_published, beside_twins, score_all, titled
from fairtwin.chapter.exhibits import show_figure, show_table
from fairtwin.chapter.experiments import NOTIONS, Experiment, Rehearsal, small_booster
from fairtwin.chapter.figures import show_methods, show_rates
from fairtwin.chapter.results import claim, emit, record
from fairtwin.chapter.setups import COLUMN_NAMES, law_school
from fairtwin.plots import STYLE

plt.rcParams.update(STYLE)

__all__ = [
    "COLUMN_NAMES",
    "NOTIONS",
    "Experiment",
    "Rehearsal",
    "beside_published",
    "beside_twins",
    "claim",
    "emit",
    "law_school",
    "record",
    "score_all",
    "show_figure",
    "show_methods",
    "show_rates",
    "show_table",
    "small_booster",
    "titled",
]
