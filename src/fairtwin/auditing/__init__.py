"""One call from a table, and perhaps a model, to a report.

The audit flows one way. A table and a ``Question`` give one ``Description``. The public functions
of :mod:`fairtwin.analysis` turn that into comparisons, and every sentence, table and gate reads
those.
"""

from fairtwin.auditing.description import Question
from fairtwin.auditing.results import Audit
from fairtwin.auditing.run import audit
from fairtwin.auditing.twins import twin_table

__all__ = ["Audit", "Question", "audit", "twin_table"]
