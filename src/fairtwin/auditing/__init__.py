"""One call from a table and a model to a report.

The audit flows one way. A table and a ``Question`` give one immutable ``Description``. From it the
stages (scoring, groups, twins) each return their results and notes. ``Results`` gathers them, and
``Audit`` renders them.
"""

from fairtwin.auditing.findings import beyond_placebo as beyond_placebo
from fairtwin.auditing.progress import Progress as Progress
from fairtwin.auditing.question import Question as Question
from fairtwin.auditing.renderings import Audit
from fairtwin.auditing.run import audit
from fairtwin.auditing.twin_table import twin_table as twin_table

__all__ = ["Audit", "audit"]
