"""Twins, scores and group metrics for a Dask data frame. Needs the extra ``fairtwin[dask]``.

A fitted method moves each row on its own, and confusion counts add up, so each function here
works on one partition at a time. No result depends on where the partitions are cut.
"""

try:
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError("fairtwin.dask needs Dask. Install the extra: fairtwin[dask].") from error

from fairtwin.dask.counts import metric_frame
from fairtwin.dask.moving import score, transform
from fairtwin.dask.rows import label_rows
from fairtwin.dask.sampling import fit, sample

__all__ = ["fit", "label_rows", "metric_frame", "sample", "score", "transform"]
