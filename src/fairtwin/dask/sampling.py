"""Fit on a sample that holds every group and label, whatever the partitions."""

from collections.abc import Hashable, Sequence

import dask.dataframe as dd
import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, require_columns, require_count
from fairtwin._core.draws import row_keys, uniform
from fairtwin._core.kinds import MAX_LEVELS
from fairtwin._core.types import Names
from fairtwin.counterfactuals import OptimalTransport, TwinMethod
from fairtwin.dask.rows import label_rows, plain_text, require_dask

#: The rows that a sample keeps of even the smallest group, if it has so many.
_GROUP_ROWS = 1000


def sample(
    rows: dd.DataFrame,
    n_rows: int = 100_000,
    *,
    sensitive: Names = None,
    labelled: Sequence[Hashable] = (),
    random_state: int = 0,
) -> pd.DataFrame:
    """Draw a random sample into memory, with every group and label in it.

    A simple random sample can miss a rare category, which a method fitted on it would then refuse.
    So this one adds a row for each category that it missed, and oversamples small groups to 1,000
    rows each. Small groups are thus over-represented: use the sample to fit, and measure on all
    rows.

    Parameters
    ----------
    rows : dask.dataframe.DataFrame
        The people.
    n_rows : int
        The size before those rows are added.
    sensitive : str or list of str, optional
        The columns whose combinations are the groups.
    labelled : list of str
        Columns of categories that are coded as numbers.
    random_state : int
        With each row's index label and numbers, this decides whether it is drawn.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import pandas as pd
    >>> people = pd.DataFrame({"town": ["Leeds"] * 999 + ["Rye"]})
    >>> sample(dd.from_pandas(people, npartitions=4), 10)["town"].value_counts().to_dict()
    {'Leeds': 10, 'Rye': 1}
    """
    require_count("n_rows", n_rows)
    require_dask(rows)
    require_columns(rows, [*as_list(sensitive), *as_list(labelled)])
    text = rows._meta.select_dtypes(["object", "string", "category"]).columns
    numbers, groups = rows._meta.select_dtypes("number").columns, as_list(sensitive)

    def keep(part: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows with the smallest random keys: overall, by group and by category.

        This is bottom-k sampling, so the same function samples a partition and merges the samples.
        """
        keys = row_keys([part.index, *(part[name] for name in numbers)])
        part = part.take(np.argsort(uniform(keys, random_state, "sample"), kind="stable"))
        kept = np.arange(len(part)) < n_rows
        if groups:
            people = part[groups].reset_index(drop=True)
            places = people.groupby(groups, dropna=False, observed=True).cumcount().to_numpy()
            kept |= places < min(n_rows, _GROUP_ROWS)
        for name in [*text, *as_list(labelled)]:
            kept[np.flatnonzero(~part[name].duplicated())[:MAX_LEVELS]] = True
        return part[kept]

    rows = label_rows(rows)
    return plain_text(rows.reduction(keep, meta=rows._meta, split_every=4).compute())


def fit(
    method: TwinMethod, rows: dd.DataFrame, n_rows: int | None = None, *, random_state: int = 0
) -> TwinMethod:
    """Fit ``method`` on a :func:`sample` of ``rows``, and return it.

    The sample has 100,000 rows unless ``n_rows`` says otherwise, or 10,000 for optimal transport,
    whose cost grows faster than its rows.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import pandas as pd
    >>> from fairtwin import Naive
    >>> rows = dd.from_pandas(pd.DataFrame({"sex": list("FFMM")}), npartitions=2)
    >>> fit(Naive(sensitive="sex", reference="M"), rows).groups_.labels
    ['M', 'F']
    """
    if n_rows is None:
        n_rows = 10_000 if isinstance(method, OptimalTransport) else 100_000
    kinds = getattr(method, "kinds", None) or {}
    labelled = [name for name, kind in kinds.items() if kind == "nominal"]
    groups = () if method.is_continuous else method.sensitive
    drawn = sample(rows, n_rows, sensitive=groups, labelled=labelled, random_state=random_state)
    return method.fit(drawn)
